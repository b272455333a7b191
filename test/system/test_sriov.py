# SPDX-License-Identifier: BSD-3-Clause
"""Virtual functions and `ibex reset`, checked against `ip link`, `devlink` and sysfs."""

import json
import re

import pytest

from lab import Lab, wait_until
from mgmt import TESTPMD, error_of, fields

PCI = "/sys/bus/pci/devices"
NODE, PORT = "0x0002c90300aa0001", "0x0002c90300aa0002"


@pytest.fixture(scope="module")
def lab(kernel):
    with Lab("--profile", "mlx5_2=ipoib") as lab:
        yield lab


@pytest.fixture(scope="module")
def testpmd(lab):
    return lab.testpmd(program=TESTPMD)


@pytest.fixture
def console(lab, testpmd):
    """Four fresh VFs on mlx5_0, and four on mlx5_2."""
    lab.ctl("fail", "mlx5_2", "none")
    clear_guids(lab, "ibp242s0")
    for device in "mlx5_0", "mlx5_2":
        lab.ctl("fail", device, "none")
        change(testpmd, f"vf count {device} 0")
    for device in "mlx5_0", "mlx5_2":
        change(testpmd, f"vf count {device} 4")
    return testpmd


def clear_guids(lab, netdev):
    """The GUIDs of a VF outlast it."""
    zero = ":".join(["00"] * 8)
    lab.run("ip", "-batch", "-", input="".join(
        f"link set {lab.own_name(netdev)} vf {row['vf']} {kind} {zero}\n"
        for row in ip_vfs(lab, netdev) for kind in ["node_guid", "port_guid"]))


def change(testpmd, words):
    """Run a write command that must succeed."""
    output = testpmd(f"ibex {words}")
    assert "error:" not in output and "ibex-sim:" not in output, output


def error_from(testpmd, words):
    """Run a command that must fail, and return its error message."""
    message, = re.findall(r"(?m)^error: (.*)$", testpmd(f"ibex {words}"))
    return message


def vf(testpmd, port, number):
    return fields(testpmd(f"ibex show vfs {port} {number}"))


def ip_vfs(lab, netdev):
    return json.loads(lab.run("ip", "-j", "link", "show", "dev", lab.own_name(netdev)))[0].get(
        "vfinfo_list", [])


def write(lab, path, text, **options):
    return lab.run("sh", "-c", lab.own_name(f"echo {text} >{path}"), **options)


@pytest.mark.both_kernels
def test_vfs_are_listed_and_appear_as_devices(lab, console):
    listed = console.telemetry("/ibex/vfs,mlx5_0")
    pf = lab.own_name("0000:f0:00.0")
    assert (listed["Count"], len(ip_vfs(lab, "enp240s0np0"))) == (4, 4)
    assert listed["Limit"] == (8 if lab.real_kernel else 512)
    for number, row in listed["VFs"].items():
        link = lab.run("readlink", f"{PCI}/{pf}/virtfn{number}")
        assert link == f"../{row['PciAddress']}\n"
        assert (row["Driver"], row["MAC"]) == ("mlx5_core", "unassigned")
        assert row["Device"] in lab.run("ibv_devices")
        assert row["ActiveMAC"].lower() in lab.run("ip", "link", "show", row["Netdev"])
    assert f"name its PF, {pf}" in error_of(console.telemetry(f"/ibex/vfs,{row['Device']}"))


@pytest.mark.both_kernels
def test_ip_link_shows_what_ibex_sets(lab, console):
    change(console, "vf set mlx5_0 2 mac 02:00:00:aa:bb:cc vlan 300 trust on link disable")
    shown = ip_vfs(lab, "enp240s0np0")
    assert shown[2].items() >= {"address": "02:00:00:aa:bb:cc", "vlan_list": [{"vlan": 300}],
                                "trust": True, "link_state": "disable"}.items()
    change(console, "vf set mlx5_0 2 mac none vlan 0 trust off link auto")
    assert {**ip_vfs(lab, "enp240s0np0")[2], "vf": 1} == shown[1]
    change(console, f"vf set mlx5_2 1 node_guid {NODE} port_guid {PORT} link enable")
    assert re.search("vf 1 .*NODE_GUID 00:02:c9:03:00:aa:00:01, PORT_GUID 00:02:c9:03:00:aa:00:02, "
                     "link-state enable", lab.run("ip", "link", "show", lab.own_name("ibp242s0")))


@pytest.mark.both_kernels
def test_ibex_shows_what_ip_link_sets(lab, console):
    lab.run(*"ip link set enp240s0np0 vf 3 mac 02:00:00:12:34:56 vlan 7 trust on state enable"
            .split())
    lab.run("ip", "link", "set", lab.own_name("ibp242s0"), "vf", 0,
            "port_guid", "11:22:33:44:55:66:77:88")
    lab.ctl("counter", vf(console, "mlx5_0", 3)["Device"], "tx_vport_unicast_bytes", 1 << 40)
    assert vf(console, "mlx5_0", 3).items() >= {
        "MAC": "02:00:00:12:34:56", "VLAN": 7, "Trust": "on", "Link": "enable",
        "TxBytes": 1 << 40, "RxBytes": 0}.items()
    infiniband = vf(console, "mlx5_2", 0)
    assert infiniband["PortGuid"] == "0x1122334455667788"
    assert not infiniband.keys() & {"MAC", "VLAN", "Trust", "RxDropped"}


@pytest.mark.parametrize("words, title, value", [
    ("mlx5_0 0 MAC 02-00-00-AB-CD-EF", "MAC", "02:00:00:AB:CD:EF"),
    ("mlx5_0 0 mac 0200.00ab.cdef", "MAC", "02:00:00:AB:CD:EF"),
    ("mlx5_0 0 mac 020000abcdef", "MAC", "02:00:00:AB:CD:EF"),
    ("enp240s0np0 0 Link DISABLE", "Link", "disable"),
    ("mlx5_0 0 vlan 010", "VLAN", 10),
    ("mlx5_2 0 node_guid 00:02:C9:03:00:AA:00:01", "NodeGuid", NODE),
    ("mlx5_2 0 port_guid 0002:c903:00aa:0002", "PortGuid", PORT),
])
def test_values_are_accepted_as_users_type_them(console, words, title, value):
    change(console, f"vf set {words}")
    assert vf(console, words.split()[0], 0)[title] == value


def test_each_bad_setting_is_rejected_with_its_reason_and_changes_nothing(lab, console):
    fresh = console.telemetry("/ibex/vfs,mlx5_2")["VFs"].values()
    assert [(row["NodeGuid"], row["ActivePortGuid"]) for row in fresh] == [("unassigned",) * 2] * 4
    change(console, f"vf set mlx5_2 0 port_guid {PORT}")
    change(console, f"vf set mlx5_2 0 node_guid {PORT} port_guid {PORT}")
    change(console, "vf set mlx5_0 0 mac 02:00:00:00:00:01")
    before = lab.run("ip", "link", "show")
    for words, reason in [
        (f"set mlx5_2 1 port_guid {PORT}", "duplicate: VF 0 has it"),
        (f"set mlx5_2 1 link enable node_guid {PORT}", "duplicate: VF 0 has it"),
        ("set mlx5_2 1 port_guid 0x0002c903001be003", "duplicate: mlx5_3/1 has it"),
        ("set mlx5_2 1 port_guid 0x0002c903001be100", "the fabric's port at LID 1 has it"),
        ("set mlx5_2 1 port_guid 00:02:c9:03:00:aa:00", "write all 16 digits"),
        ("set mlx5_2 1 port_guid 0x0002c90300aa00", "write all 16 digits"),
        ("set mlx5_2 1 port_guid 0xffffffffffffffff", "reserved"),
        (f"set mlx5_2 99 port_guid {NODE}", "no VF 99: its VFs are 0 to 3"),
        ("set mlx5_2 1 mac 02:00:00:00:00:09", "no mac: choose from link, node_guid, port_guid"),
        (f"set mlx5_0 1 port_guid {NODE}", "no port_guid: choose from mac, vlan, trust, link"),
        ("set mlx5_0 1 vlan 5 mac 02:00:00:00:00:01", "duplicate: VF 0 has it"),
        ("set mlx5_0 1 mac 00:02:c9:1b:e0:00", "duplicate: mlx5_0/1 has it"),
        ("set mlx5_0 1 mac 01:00:5e:00:00:01", "a group's"),
        ("set mlx5_0 1 mac 02:00:00:00:01", "not a MAC"),
        ("set mlx5_0 1 mac 2:0:0:0:0:0:0:1", "not a MAC"),
        ("set mlx5_0 1 vlan 4095", "from 1 to 4094"),
        ("set mlx5_0 1 vlan -1", "not a VLAN"),
        ("set mlx5_0 1 trust maybe", "choose from off, on"),
        ("set mlx5_0 1 colour red", "choose from mac, vlan"),
        ("set mlx5_0 1 vlan 5 trust", "trust needs a value"),
        ("set mlx5_0 1 vlan 5 vlan 6", "given twice"),
        ("set mlx5_0 one vlan 5", "not a VF"),
        ("set mlx5_1 0 vlan 5", "has no VFs"),
        ("count mlx5_0 513", "can have 512 VFs"),
        ("count mlx5_0 -1", "not a count"),
        ("count mlx4_0 2", "num_vfs=2"),
        ("rebind mlx5_0 4", "no VF 4"),
        ("pkey mlx5_2 0 1 1", "subnet manager's partition"),
        ("set mlx4_0/2 0 trust on", "no trust"),
    ]:
        assert reason in error_from(console, f"vf {words}")
    assert re.findall("vf .*", lab.run("ip", "link", "show")) == re.findall("vf .*", before)


def test_a_change_that_fails_halfway_is_rolled_back(lab, console):
    lab.ctl("fail", "mlx5_2", "set_vf", "EIO", 1)
    assert error_from(console, f"vf set mlx5_2 3 node_guid {NODE} port_guid {PORT}") == (
        "cannot set port_guid of VF 3 of mlx5_2/1 (Input/output error): "
        "the change of node_guid was undone")
    assert vf(console, "mlx5_2", 3)["NodeGuid"] == "unassigned"


def test_a_change_that_cannot_be_read_back_is_undone(lab, console):
    lab.ctl("fail", "mlx5_0", "get_vfs", "EIO", 1)
    assert "the change of vlan was undone" in error_from(console, "vf set mlx5_0 0 vlan 5")
    assert vf(console, "mlx5_0", 0)["VLAN"] == "none"


@pytest.mark.both_kernels
def test_guids_become_active_only_by_a_rebind_and_opensm_is_named(lab, console):
    assert "lacks a GUID" in vf(console, "mlx5_2", 0)["Diagnosis"]
    unbinds = lab.numbers("calls", "mlx5_2").get("unbind")
    change(console, f"vf set mlx5_2 0 node_guid {NODE} port_guid {PORT}")
    shown = vf(console, "mlx5_2", 0)
    assert (shown["PortGuid"], shown["ActivePortGuid"]) == (PORT, "unassigned")
    assert "ibex vf rebind" in shown["Diagnosis"]
    assert lab.numbers("calls", "mlx5_2").get("unbind") == unbinds
    change(console, "vf rebind mlx5_2 0")
    shown = vf(console, "mlx5_2", 0)
    assert (shown["ActiveNodeGuid"], shown["ActivePortGuid"], shown["LinkState"]) \
        == (NODE, PORT, "Down")
    assert "subnet manager must support virtualization" in shown["Diagnosis"]
    assert "0002:c903:00aa:0001" in lab.run("ibv_devinfo", "-d", shown["Device"])


@pytest.mark.both_kernels
def test_a_new_vf_has_the_guids_of_the_last_with_its_number(console):
    change(console, f"vf set mlx5_2 3 node_guid {NODE} port_guid {PORT}")
    for count in 0, 4:
        change(console, f"vf count mlx5_2 {count}")
    assert vf(console, "mlx5_2", 3).items() >= {"NodeGuid": NODE, "ActivePortGuid": PORT}.items()


def test_a_failed_rebind_says_what_is_left(lab, console):
    lab.ctl("fail", "mlx5_0", "bind")
    assert "no driver until it is rebound" in error_from(console, "vf rebind mlx5_0 1")
    assert vf(console, "mlx5_0", 1)["Driver"] == "none"
    change(console, "vf rebind mlx5_0 1")
    assert vf(console, "mlx5_0", 1)["Driver"] == "mlx5_core"


def test_a_new_count_keeps_the_settings_and_a_failed_one_is_undone(lab, console):
    change(console, "vf set mlx5_0 1 vlan 9 trust on")
    change(console, "vf count mlx5_0 2")
    settings = ip_vfs(lab, "enp240s0np0")
    assert [row["trust"] for row in settings] == [False, True]
    for fault in ("set_numvfs", "ENOMEM", 1), ("set_vf",):
        lab.ctl("fail", "mlx5_0", *fault)
        assert "it has 2 VFs again" in error_from(console, "vf count mlx5_0 6")
        assert ip_vfs(lab, "enp240s0np0") == settings
    writes = lab.numbers("calls", "mlx5_0")["set_numvfs"]
    change(console, "vf count mlx5_0 2")
    assert lab.numbers("calls", "mlx5_0")["set_numvfs"] == writes


def test_a_vf_that_is_bound_to_vfio_is_not_removed_or_rebound(lab, console):
    write(lab, "/sys/bus/pci/drivers/mlx5_core/unbind", "0000:f0:00.3")
    write(lab, "/sys/bus/pci/drivers/vfio-pci/bind", "0000:f0:00.3")
    for words in "count mlx5_0 0", "rebind mlx5_0 2":
        assert "VF 2 of mlx5_0/1 is bound to vfio-pci" in error_from(console, f"vf {words}")
    change(console, "vf set mlx5_0 2 vlan 3")
    shown = vf(console, "mlx5_0", 2)
    assert (shown["Driver"], shown["VLAN"], "ActiveMAC" in shown) == ("vfio-pci", 3, False)
    write(lab, "/sys/bus/pci/drivers/vfio-pci/unbind", "0000:f0:00.3")


def test_without_ipoib_the_vfs_are_listed_but_cannot_be_set(testpmd):
    change(testpmd, "vf count mlx5_3 1")
    assert "PortGuid" not in vf(testpmd, "mlx5_3", 0)
    assert "modprobe ib_ipoib" in error_from(testpmd, f"vf set mlx5_3 0 port_guid {PORT}")
    change(testpmd, "vf count mlx5_3 0")


def test_a_connectx3_maps_pkey_indexes(lab, testpmd):
    entry = "/sys/class/infiniband/mlx4_0/iov/0000:f5:00.3/ports/1/pkey_idx/1"
    lab.ctl("pkeys", "mlx4_0", "ffff", "0", "0", "8123")
    assert list(testpmd.telemetry("/ibex/vfs,mlx4_0,2")["PKeys"]) == ["0"]
    change(testpmd, "vf pkey mlx4_0 2 1 3")
    assert testpmd.telemetry("/ibex/vfs,mlx4_0,2")["PKeys"]["1"] == {"PortIndex": 3, "PKey": 0x8123}
    for words in "2 128 1", "2 1 128":
        assert "128 is not an index" in error_from(testpmd, f"vf pkey mlx4_0 {words}")
    lab.ctl("fail", "mlx4_0", "set_vf")
    assert "nothing was changed" in error_from(testpmd, "vf pkey mlx4_0 2 1 5")
    assert lab.run("cat", entry) == "3\n"
    change(testpmd, "vf pkey mlx4_0 2 1 NONE")
    assert lab.run("cat", entry) == "none\n"


def test_a_connectx3_sets_ethernet_vfs_on_its_second_port(lab, testpmd):
    change(testpmd, "vf set mlx4_0/2 3 mac 02:00:00:00:04:03 vlan 4")
    assert ip_vfs(lab, "enp245s0d1")[3]["address"] == "02:00:00:00:04:03"
    assert "Trust" not in vf(testpmd, "mlx4_0/2", 3)


def test_missing_privilege_and_missing_sriov_are_named():
    with Lab("--no-sm", "--no-cap-net-admin", "--profile", "mlx4_0=no-sriov") as lab:
        testpmd = lab.testpmd(program=TESTPMD)
        assert "run as root): nothing was changed" in error_from(testpmd, "vf count mlx5_0 2")
        assert "CAP_NET_ADMIN" in error_from(testpmd, "reset mlx5_0")
        assert "SRIOV_EN=1" in error_from(testpmd, "show vfs mlx4_0")


def test_polling_a_pf_never_dumps_its_vfs(lab, console):
    stock = lab.testpmd("dev=mlx5_0")
    dumps = lab.numbers("calls", "mlx5_0")["get_vfs"]
    for request in "/ethdev/stats,0", "/ethdev/xstats,0", "/ibex/counters,0", "/ibex/port,0":
        assert stock.telemetry(request)
    assert lab.numbers("calls", "mlx5_0")["get_vfs"] == dumps
    assert stock.telemetry("/ibex/vfs,0")["Count"] == 4
    assert lab.numbers("calls", "mlx5_0")["get_vfs"] == dumps + 1
    stock.quit()


def forward(testpmd):
    """Return port 0's count of received packets, once that has risen."""
    def received():
        return testpmd.telemetry("/ethdev/stats,0")["ipackets"]

    before = received()
    testpmd("start tx_first")
    wait_until(lambda: received() > before + 1000)
    testpmd("stop")
    return received()


@pytest.mark.both_kernels
def test_testpmd_forwards_on_a_vf_and_again_after_each_kind_of_reset():
    with Lab("--no-sm") as lab:
        write(lab, f"{PCI}/0000:f0:00.0/sriov_numvfs", 1)
        testpmd = lab.testpmd("dev=enp240s0v0,mac=02:00:00:00:00:01", "dev=mlx5_1",
                              program=TESTPMD)
        total = forward(testpmd)
        for reset in (lambda: change(testpmd, "reset 0"),
                      lambda: lab.run("devlink", "dev", "reload",
                                      lab.own_name("pci/0000:f0:00.0"))):
            start = len(testpmd.output)
            reset()
            testpmd.expect("Port 0: reset event", start)
            for line in "port stop 0", "port reset 0", "port start 0":
                assert "ail" not in testpmd(line)
            assert testpmd.xstats(0)["rx_good_packets"] == total
            total = forward(testpmd)

        if not lab.real_kernel:
            lab.ctl("fail", "mlx5_1", "reload", "EBUSY")
            assert "Can't reload during firmware reset" in error_from(testpmd, "reset 1")
        lab.ctl("fatal", "mlx5_1")
        testpmd.expect("Port 1: reset event")
        testpmd("port stop 1")
        assert re.search("(?s)not back yet.*diag=-11", testpmd("port reset 1"))
        assert "ibex-sim:" not in testpmd.quit()
