# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""The lab's InfiniBand fabric, as OpenSM, infiniband-diags and tshark see it."""

import re
import time

import pytest

import tree
from lab import Lab, wait_until

PORT = "/sys/class/infiniband/mlx5_2/ports/1"
GUID = 0x0002c903001be002
# perfquery's name, the name in sysfs, and the width in PortCounters.
ERROR_COUNTERS = [
    ("SymbolErrorCounter", "symbol_error", 16),
    ("LinkErrorRecoveryCounter", "link_error_recovery", 8),
    ("LinkDownedCounter", "link_downed", 8),
    ("PortRcvErrors", "port_rcv_errors", 16),
    ("PortRcvRemotePhysicalErrors", "port_rcv_remote_physical_errors", 16),
    ("PortRcvSwitchRelayErrors", "port_rcv_switch_relay_errors", 16),
    ("PortXmitDiscards", "port_xmit_discards", 16),
    ("PortXmitConstraintErrors", "port_xmit_constraint_errors", 8),
    ("PortRcvConstraintErrors", "port_rcv_constraint_errors", 8),
    ("LocalLinkIntegrityErrors", "local_link_integrity_errors", 4),
    ("ExcessiveBufferOverrunErrors", "excessive_buffer_overrun_errors", 4),
    ("VL15Dropped", "VL15_dropped", 16),
    ("PortXmitWait", "port_xmit_wait", 32),
]


class Fabric(Lab):
    def tool(self, name, *words, **options):
        """Run one of infiniband-diags on mlx5_2, with a long timeout unless `words` set one."""
        return self.run(name, "-C", "mlx5_2", "-P", 1, "-t", 20000, *words, **options)

    def fields(self, *command):
        return dict(re.findall(r"(?m)^\s*(\w+):?\.+(.*)$", self.tool(*command)))

    def gets_no_answer(self, name, *words):
        return "failed" in self.tool(name, "-t", 20, *words, status=None)

    def read(self, *names):
        return self.run("cat", *(f"{PORT}/{name}" for name in names)).strip()

    def watch(self):
        """Return a function that waits for the next events of mlx5_2, which must be these."""
        watcher = self.start("ibv_asyncwatch", "-d", "mlx5_2")
        watcher.expect("async event FD")
        seen = []

        def expect(*names):
            def events():
                return re.findall(r"IBV_EVENT_(\w+) ", watcher.output)

            seen.extend(names)
            wait_until(lambda: len(events()) >= len(seen), explain=events)
            assert events() == seen

        return expect


@pytest.fixture
def lab():
    with Fabric() as running:
        yield running


@pytest.mark.parametrize("group", ["mad-layer", "mad-layer-grh", "fabric"])
def test_umad_keeps_the_rules_of_kernel_and_firmware(any_build, group):
    with Lab(build=any_build) as lab:
        output = lab.run(any_build / "test/unit/sim/test-sim-mads", group, "mlx5_2", "mlx5_3")
    assert "[  PASSED  ]" in output


def test_command_starts_in_a_subnet_that_is_up(lab):
    for lid in 2, 3, 4:
        status = lab.run("ibstat", f"mlx5_{lid}", 1)
        for line in "State: Active", "Rate: 400", f"Base lid: {lid}\n", "SM lid: 4\n":
            assert line in status
    assert "SMINFO_MASTER" in lab.tool("sminfo")
    assert "SMINFO_MASTER" in lab.tool("sminfo", "-D", "0,1,3")
    assert re.findall(r'(?m)^\[(\d)\].*"ibex-sim (mlx5_\d)" lid (\d) 4xNDR',
                      lab.tool("ibnetdiscover")) == [
        (str(lid - 1), f"mlx5_{lid}", str(lid)) for lid in (2, 3, 4)]
    # The one complaint is of the LID that a new ConnectX shows.
    log = lab.run("cat", f"{lab.env['IBEX_SIM_LAB']}/opensm/log")
    assert set(re.findall(r"ERR \w+", log)) == {"ERR 0F04"}


def test_sa_answers_in_one_segment_and_in_many(lab):
    assert len(re.findall("PortInfoRecord dump", lab.tool("saquery", "PIR"))) == 13
    path = lab.fields("saquery", "PR", "--slid", 2, "--dlid", 3)
    assert (path["dgid"], path["pkey"], path["mtu"]) == ("fe80::2:c903:1b:e003", "0xFFFF", "0x85")
    assert lab.fields("saquery", "-g")["MGID"] == "ff12:401b:ffff::ffff:ffff"


def test_every_kind_of_route_reaches_the_node(lab):
    for route in "3", "-D 0,1,2", "-c 1 0,2", f"-G {GUID + 1:#x}":
        node = lab.fields("smpquery", "nodeinfo", *route.split())
        assert (int(node["PortGuid"], 16), node["VendorId"]) == (GUID + 1, "0x0002c9")


def test_without_sm_ports_stay_in_init_and_a_users_opensm_follows_traps():
    with Fabric("--no-sm") as lab:
        assert lab.read("state", "lid", "sm_lid") == "2: INIT\n0xffff\n0x0"
        assert "ibex-sim switch" in lab.tool("smpquery", "-D", "nodedesc", "0,1")
        assert "not running" in lab.ctl("sm", "wait", status=1)
        lab.env.update(OSM_CACHE_DIR=str(lab.folder), OSM_TMP_DIR=str(lab.folder))
        opensm = lab.start("opensm", "-F", "/dev/null", "-g", hex(GUID + 1), "--sweep", 0,
                           "-f", "stdout", "-d2")
        opensm.expect("SUBNET UP")
        for change, state in ("down", "1: DOWN"), ("up", "4: ACTIVE"):
            start = len(opensm.output)
            lab.ctl("cable", "mlx5_2", change)
            opensm.expect("(?s)Link state change.*SUBNET UP", start)
            assert lab.read("state") == state


@pytest.mark.both_kernels
def test_changes_raise_the_events_that_mlx5_ib_raises(lab):
    expect = lab.watch()
    lab.ctl("cable", "mlx5_2", "down")
    expect("PORT_ERR")
    assert lab.read("phys_state", "counters/link_downed") == "2: Polling\n1"
    lab.ctl("sm", "wait")
    lab.ctl("cable", "mlx5_2", "up")
    expect("PORT_ERR", "CLIENT_REREGISTER", "PORT_ACTIVE")
    lab.ctl("sm", "restart")
    expect("CLIENT_REREGISTER")
    lab.ctl("lid", "mlx5_2", "0x4d")
    expect("LID_CHANGE", "CLIENT_REREGISTER")
    assert "mlx5_2" in lab.run("smpquery", "-C", "mlx5_3", "nodedesc", 77)
    lab.ctl("lid", "mlx5_4", 9)
    expect("CLIENT_REREGISTER")
    assert lab.read("lid", "sm_lid") == "0x4d\n0x9"


def test_link_that_flaps_faster_than_opensm_takes_traps_comes_back():
    with Fabric("--sm-options", "--sweep 0") as lab:
        for _ in range(12):
            lab.ctl("cable", "mlx5_2", "down")
            lab.ctl("cable", "mlx5_2", "up")
            lab.ctl("sm", "wait")
            assert lab.read("state") == "4: ACTIVE"


def test_stopped_sm_leaves_ports_active_and_the_sa_silent(lab):
    lab.ctl("sm", "stop")
    assert lab.read("state") == "4: ACTIVE"
    assert "NodeRecord" not in lab.tool("saquery", "-t", 20, status=None)
    lab.ctl("sm", "start")
    assert "NodeRecord" in lab.tool("saquery")


def test_partitions_can_be_given_changed_and_reordered(tmp_path):
    file = tmp_path / "partitions.conf"
    file.write_bytes(b"Default=0x7fff,ipoib:ALL=limited,SELF=full;\r\n\r\nblue=0x123:ALL=full;\r\n")
    table = [f"pkeys/{index}" for index in range(3)]
    with Fabric("--partitions", file) as lab:
        expect = lab.watch()
        assert lab.read(*table).split() == ["0x7fff", "0x8123", "0x0000"]
        assert lab.gets_no_answer("perfquery", 3)
        file.write_text("Default=0x7fff,ipoib:ALL=full;\nblue=0x123:ALL=limited;")
        lab.ctl("partitions", file.name, cwd=tmp_path)
        expect("PKEY_CHANGE")
        assert lab.read(*table).split() == ["0xffff", "0x0123", "0x0000"]
        assert "PortXmitData" in lab.tool("perfquery", 3)
        lab.ctl("pkeys", "mlx5_2", "FFFF", "0", "0x123")
        expect("PKEY_CHANGE")
        assert "0xffff 0x0000 0x0123" in lab.tool("smpquery", "pkeys", 2)


@pytest.mark.parametrize("text, message", [
    ("blue=0x123 ALL=full", "line 1: no partition definition"),
    ("\nblue=0x123:ALL=fulll;", "line 2: unrecognized port flag 'fulll'")])
def test_fault_in_a_partition_file_is_named(lab, text, message):
    assert message in lab.ctl("partitions", "/dev/stdin", input=text, status=1)
    lab.ctl("partitions", "/dev/null")
    assert message in tree.run(lab.sim, "run", "--partitions", "/dev/stdin", "--", "true",
                               input=text, status=125)


def test_sm_options_reach_opensm():
    with Fabric("--sm-options", "--lmc 2  --qos",
                "--sm-options=--subnet_prefix=0xfec0000000000007") as lab:
        assert lab.read("lid_mask_count", "gids/0") == "2\nfec0:0000:0000:0007:0002:c903:001b:e002"
        lid = int(lab.fields("smpquery", "-D", "portinfo", "0,1,2")["Lid"])
        assert "mlx5_3" in lab.tool("smpquery", "nodedesc", lid + 3)
        assert "| 0| 1| 2| 3| 4| 5| 6| 7| 0| 1|" in lab.tool("smpquery", "sl2vl", lid)


@pytest.mark.parametrize("protection", [0, 1, 2])
def test_mkey_protects_as_far_as_its_level_says(tmp_path, protection):
    (tmp_path / "opensm.conf").write_text(f"m_key 0x1234\nm_key_protection_level {protection}\n")
    with Fabric("--sm-options", f"--config {tmp_path}/opensm.conf") as lab:
        query = ["smpquery", "-K", "-D", "portinfo", "0,1,2"]
        if protection == 2:
            assert lab.gets_no_answer(*query)
        else:
            assert int(lab.fields(*query)["Mkey"], 16) == [0x1234, 0][protection]
        port = lab.fields(*query, "-y", "0x1234")
        assert int(port["Mkey"], 16) == 0x1234
        assert (port["MkeyViolations"] != "0") == (protection == 2)
        lab.ctl("sm", "restart")


def test_mkey_protection_ends_with_its_lease(tmp_path):
    (tmp_path / "opensm.conf").write_text(
        "m_key 0x1234\nm_key_protection_level 2\nm_key_lease_period 1\n")
    with Fabric("--sm-options", f"--config {tmp_path}/opensm.conf") as lab:
        lab.ctl("sm", "stop")
        wait_until(lambda: not lab.gets_no_answer("smpquery", "-D", "nodedesc", "0,1"))
        port = lab.fields("smpquery", "-D", "portinfo", "0,1", 0)
        assert port["ProtectBits"] == "0" and port["MkeyViolations"] != "0"


@pytest.mark.parametrize("width, speed, rate, lane", [
    ("1x", "sdr", "2.5", "2.5"), ("2x", "ddr", "10", "5.0"), ("4x", "qdr", "40", "10.0"),
    ("8x", "fdr10", "80", "10.0"), ("12x", "fdr", "168", "14.0625"),
    ("1X", "EDR", "25", "25.78125"), ("2X", "HDR", "100", "53.125"), ("2X", "NDR", "200", "106.25"),
    ("4X", "XDR", "800", "106.25")])
def test_link_runs_at_every_width_and_speed(lab, width, speed, rate, lane):
    lab.ctl("link", "mlx5_2", width, speed)
    lab.ctl("sm", "wait")
    assert lab.read("rate") == f"{rate} Gb/sec ({width.upper()} {speed.upper()})"
    assert f"active_width:\t\t{width.upper()} " in lab.run("ibv_devinfo", "-v", "-d", "mlx5_2")
    for end in [2], [1, 1]:
        port = lab.fields("smpquery", "portinfo", *end)
        active = port["LinkSpeedExtActive" if float(lane) > 10 else "LinkSpeedActive"]
        assert (port["LinkWidthActive"], active) == (width.upper(), f"{lane} Gbps")
        fdr10 = lab.fields("smpquery", "mlnxextportinfo", *end)["LinkSpeedActive"]
        assert int(fdr10, 16) == (speed == "fdr10")


def test_ibportstate_disables_and_narrows_a_link(lab):
    lab.ctl("sm", "stop")
    lab.tool("ibportstate", "-D", "0,1", 2, "disable")
    assert "Polling" in lab.run("ibstat", "mlx5_3")
    lab.tool("ibportstate", "-D", "0,1", 2, "width", 1)
    lab.tool("ibportstate", "-D", "0,1", 2, "enable")
    port = lab.fields("smpquery", "-D", "portinfo", "0,1,2")
    assert (port["LinkState"], port["LinkWidthActive"]) == ("Initialize", "1X")
    assert "failed" in lab.tool("ibportstate", "-D", "0,1", 2, "active", status=None)


def test_description_reaches_sysfs_smps_and_the_sa(lab):
    text = 'a "host" ' + "x" * 55
    lab.ctl("description", "mlx5_2", text)
    assert lab.read("../../node_desc") == text
    assert text[:63] in lab.tool("smpquery", "nodedesc", 2)
    wait_until(lambda: text[:63] in lab.tool("saquery", 2))


@pytest.mark.both_kernels
def test_perfquery_agrees_with_sysfs_saturates_and_resets(lab):
    for number, (_, name, _) in enumerate(ERROR_COUNTERS, 1):
        lab.ctl("counter", "mlx5_2", name, number)
    expected = [str(number) for number in range(1, len(ERROR_COUNTERS) + 1)]
    assert lab.read(*(f"counters/{name}" for _, name, _ in ERROR_COUNTERS)).split() == expected
    for form in [], ["-x"]:
        shown = lab.fields("perfquery", *form, 2, 1)
        assert [shown[field] for field, _, _ in ERROR_COUNTERS] == expected
    lab.tool("perfquery", "-R", 2, 1, "0x2")
    assert lab.read("counters/symbol_error", "counters/link_error_recovery") == "1\n0"

    for name in [name for _, name, _ in ERROR_COUNTERS] + ["port_xmit_data"]:
        lab.ctl("counter", "mlx5_2", name, 178791657177235)
    narrow, wide = lab.fields("perfquery", 2, 1), lab.fields("perfquery", "-x", 2, 1)
    for field, _, bits in ERROR_COUNTERS + [("PortXmitData", None, 32)]:
        assert (int(narrow[field]), wide[field]) == (2**bits - 1, "178791657177235")
    lab.tool("perfquery", "-R", 2, 1)
    assert set(lab.read("counters/port_xmit_data", "counters/port_xmit_wait").split()) == {"0"}


def test_ibqueryerrors_finds_a_switch_ports_errors(lab):
    lab.ctl("counter", "switch/2", "symbol_error", 70)
    lab.ctl("counter", "switch/3", "symbol_error", 7)
    report = lab.tool("ibqueryerrors", status=1)
    assert re.findall(r"port (\w+): \[SymbolErrorCounter == (\d+)", report) == [
        ("ALL", "77"), ("2", "70"), ("3", "7")]


def test_switch_counts_what_it_cannot_deliver(lab):
    lab.ctl("sm", "stop")
    lab.ctl("cable", "mlx5_3", "down")
    for lid, port, field in (3, 2, "PortXmitDiscards"), (99, 1, "PortRcvSwitchRelayErrors"):
        before = lab.numbers("mads", "mlx5_2")["pma_sent"]
        assert lab.gets_no_answer("perfquery", lid, 1)
        tries = lab.numbers("mads", "mlx5_2")["pma_sent"] - before
        assert int(lab.fields("perfquery", 1, port)[field]) == tries > 0


def test_traffic_shows_alike_in_counters_and_capture(tmp_path):
    capture = tmp_path / "fabric.pcap"
    with Fabric("--capture", capture) as lab:
        lab.tool("saquery", "PIR")
        lab.tool("perfquery", "-x", "-R", 2, 1)
        # The two find each other over TCP, on a loopback of their own.
        lab.run("unshare", "-rn", "sh", "-ec", """
            ip link set lo up
            ibv_ud_pingpong -d mlx5_3 -s 1001 -n 50 &
            until ss -Hltn | grep -q .; do sleep 0.02; done
            ibv_ud_pingpong -d mlx5_2 -s 1001 -n 50 127.0.0.1
            wait""")
        words = 50 * (8 + 12 + 8 + 1004 + 4) // 4
        shown = lab.fields("perfquery", "-x", 2, 1)
        assert [shown[f"Port{name}"] for name in ("XmitData", "RcvData", "UnicastRcvPkts")] == \
            lab.read(*(f"counters/{name}" for name in (
                "port_xmit_data", "port_rcv_data", "unicast_rcv_packets"))).split() == \
            [str(words), str(words), "50"]
        assert lab.numbers("counter", "mlx5_2")["tx_vport_rdma_unicast_bytes"] == 4 * words
    rows = [line.split("\t") for line in tree.run(
        "tshark", "-r", capture, "-T", "fields", "-e", "infiniband.lrh.slid",
        "-e", "infiniband.lrh.pktlen", "-e", "_ws.col.Info").splitlines() if "\t" in line]
    assert sum(int(length) for slid, length, _ in rows if slid == "2" and length != "72") == words
    summaries = "\n".join(summary for _, _, summary in rows)
    for text in "SubnSet(PortInfo)", "SubnAdmGetTableResp(PortInfoRecord)", "PortCountersExtended":
        assert text in summaries


def test_mads_can_be_dropped_refused_and_delayed(lab):
    lab.ctl("drop-mads", "mlx5_3", "all", "PMA")
    assert lab.gets_no_answer("perfquery", 3, 1)
    assert "mlx5_3" in lab.tool("smpquery", "nodedesc", 3)
    lab.ctl("drop-mads", "mlx5_3", 0)
    lab.ctl("busy-mads", "mlx5_3", 1, "pma")
    assert "error status 0x1" in lab.tool("perfquery", "-e", 3, 1, status=None)
    before = lab.numbers("mads", "mlx5_3")
    lab.tool("perfquery", 3, 1)
    assert lab.numbers("mads", "mlx5_3")["pma_received"] == before["pma_received"] + 2
    lab.ctl("delay-mads", 100000)
    start = time.monotonic()
    lab.tool("smpquery", "-D", "nodedesc", "0,1")
    assert time.monotonic() - start >= 0.2


def test_virtual_function_has_no_smi_or_needs_a_grh():
    with Fabric("--profile", "mlx5_2=no-smi", "--profile", "mlx5_3=grh-required") as lab:
        assert lab.read("state") == "4: ACTIVE"
        assert "Invalid argument" in lab.tool("smpquery", "-D", "nodeinfo", 0, status=None)
        assert lab.gets_no_answer("smpquery", "nodeinfo", 4)
        assert "PortXmitData" in lab.tool("perfquery", 4, 1)
        assert "Invalid argument" in lab.tool("perfquery", "-C", "mlx5_3", 4, 1, status=None)


@pytest.mark.both_kernels
def test_sm_returns_with_its_device(lab):
    lab.ctl("remove", "mlx5_4")
    assert "not running" in lab.ctl("sm", "wait", status=1)
    lab.ctl("restore", "mlx5_4")
    lab.ctl("sm", "wait")
    assert len(re.findall("NodeRecord dump", lab.tool("saquery"))) == \
        (4 if lab.real_kernel else 5)


def test_bad_commands_get_the_hint(lab):
    for words, message in [
        ("lid mlx5_2 3", "mlx5_3 has LID 3"),
        ("lid mlx5_2 0xc000", "from 1 to 0xbfff"),
        ("lid mlx5_0 7", "is an Ethernet adapter"),
        ("link mlx5_2 3x edr", "choose from: 1X 2X 4X 8X 12X"),
        ("link switch 4x edr", "unknown device 'switch'"),
        ("pkeys mlx5_2 ffff 12345", "from 0 to 65535"),
        ("description switch " + "x" * 65, "holds 64 bytes"),
        ("counter switch/9", "from 0 to 8"),
        ("drop-mads switch some", "unless all"),
        ("partitions /nonexistent", "No such file"),
    ]:
        assert message in lab.ctl(*words.split(), status=2)
    assert lab.read("state", "lid", "pkeys/0") == "4: ACTIVE\n0x2\n0xffff"


@pytest.mark.parametrize("options, status, message", [
    (["--sm-options", "--no-such-option"], 125, "unrecognized option '--no-such-option'"),
    (["--vfio", "mlx5_4"], 125, "add --no-sm"),
    (["--partitions", "/"], 2, "Is a directory"),
    (["--capture", "/nonexistent/x.pcap"], 2, "cannot write the capture"),
    (["--profile", "mlx5_0=no-smi"], 2, "is for an InfiniBand adapter"),
])
def test_bad_options_get_the_hint(options, status, message):
    assert message in tree.run(Lab().sim, "run", *options, "--", "true", status=status)
