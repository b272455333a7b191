# SPDX-License-Identifier: BSD-3-Clause
"""Ports by PCI address, in programs that have net_mlx5 and net_mlx4 too."""

import re

import pytest

import mgmt
import tree
from lab import Lab, eal_arguments, wait_until

ETHERNET, FAR_ETHERNET = "0000:f0:00.0", "0000:f1:00.0"
INFINIBAND, FAR_INFINIBAND = "0000:f2:00.0", "0000:f3:00.0"
# Port 1 of this ConnectX-3 is InfiniBand, and port 2 is Ethernet.
MIXED = "0000:f5:00.0"
IBEX, MLX5, MLX4 = "net_ibex", "mlx5_pci", "net_mlx4"
# With this allow list, EAL finds nothing at its start.
NO_FUNCTION = "0000:00:00.0"


def start(lab, *allowed, vdevs=(), **arguments):
    eal = [f"--allow={lab.own_name(devargs)}" for devargs in allowed]
    return lab.testpmd(*vdevs, eal=eal, pci=True, **arguments)


def drivers(testpmd):
    """The driver of each port, by the port's name."""
    return {testpmd.telemetry(f"/ethdev/info,{port}")["name"]:
            re.search(r"Driver name: (\S+)", testpmd(f"show port info {port}"))[1]
            for port in testpmd.telemetry("/ethdev/list")}


def assert_a_burst_arrives(testpmd, *ports):
    """Each of the ports broadcasts one burst, and each gets one."""
    for port in ports:
        testpmd.wait_for_link(port)
        testpmd(f"set eth-peer {port} ff:ff:ff:ff:ff:ff")
    for line in f"set portlist {','.join(map(str, ports))}", "set fwd rxonly", \
            "clear port stats all", "start tx_first":
        testpmd(line)
    wait_until(lambda: all(testpmd.xstats(port)["rx_good_bytes"] >= 32 * 64 for port in ports),
               explain=lambda: testpmd.output[-5000:])
    testpmd("stop")


def assert_nothing_is_open(lab, *devices):
    for device in devices:
        assert set(lab.numbers("objects", device).values()) == {0}


@pytest.mark.parametrize("program", ["dpdk-testpmd", mgmt.TESTPMD], ids=["stock", "ibex"])
@pytest.mark.both_kernels(only={"program": "dpdk-testpmd"})
def test_named_functions_forward_on_both_links_beside_net_mlx5(program):
    with Lab() as lab:
        testpmd = start(lab, f"{ETHERNET},driver=ibex", FAR_ETHERNET, INFINIBAND, FAR_INFINIBAND,
                        program=program)
        assert drivers(testpmd) == {
            lab.own_name(ETHERNET): IBEX, lab.own_name(FAR_ETHERNET): MLX5,
            lab.own_name(INFINIBAND): IBEX, lab.own_name(FAR_INFINIBAND): IBEX}
        assert_a_burst_arrives(testpmd, 0, 1)
        assert_a_burst_arrives(testpmd, 2, 3)
        assert testpmd.telemetry(f"/ibex/port,{lab.own_name(INFINIBAND)}")["LinkAddress"]
        testpmd.quit()
        assert_nothing_is_open(lab, "mlx5_0")


def test_without_an_allow_list_ibex_takes_only_what_is_hot_plugged():
    with Lab("--no-sm") as lab:
        testpmd = start(lab, options=["--disable-device-start"])
        assert drivers(testpmd) == {ETHERNET: MLX5, FAR_ETHERNET: MLX5}
        testpmd(f"port attach {INFINIBAND}")
        assert f"{MLX5} holds the function: detach it" in \
            testpmd(f"port attach {ETHERNET},driver=ibex")
        assert drivers(testpmd) == {ETHERNET: MLX5, FAR_ETHERNET: MLX5, INFINIBAND: IBEX}
        testpmd("port detach 0")
        testpmd(f"port attach {ETHERNET},driver=ibex")
        assert drivers(testpmd) == {ETHERNET: IBEX, FAR_ETHERNET: MLX5, INFINIBAND: IBEX}


def test_ibex_declines_in_silence_and_opens_nothing():
    with Lab("--no-sm") as lab:
        testpmd = start(lab, NO_FUNCTION)
        testpmd("set log pmd.net.ibex 8")
        for devargs in (f"{INFINIBAND},driver=mlx5", f"{INFINIBAND},class=crypto",
                        f"{INFINIBAND},class=regex:vdpa", f"{ETHERNET},nonsense=1"):
            output = testpmd(f"port attach {devargs}")
            assert "Failed to attach" in output and "\n0000:" not in output
        calls = lab.numbers("calls", "mlx5_3")
        assert "Failed to attach" in testpmd(f"port attach {FAR_INFINIBAND},class=unknown")
        assert lab.numbers("calls", "mlx5_3") == calls
        assert drivers(testpmd) == {}


def test_net_mlx5_can_still_probe_its_function_again():
    with Lab("--no-sm") as lab:
        testpmd = start(lab, ETHERNET, options=["--disable-device-start"])
        testpmd("port close 0")
        testpmd(f"port attach {ETHERNET}")
        assert drivers(testpmd) == {ETHERNET: MLX5}


def test_each_way_to_name_the_driver_gives_a_port():
    with Lab("--no-sm") as lab:
        testpmd = start(lab, NO_FUNCTION)
        for devargs in (f"{ETHERNET},DRIVER=Ibex", f"pci:{ETHERNET},class=eth,driver=net_ibex",
                        f"bus=pci,addr={ETHERNET}/class=eth/driver=ibex,datapath=verbs"):
            testpmd(f"port attach {devargs}")
            assert drivers(testpmd) == {ETHERNET: IBEX}
            datapath = testpmd.telemetry("/ibex/port,0")["Datapath"]
            assert datapath == ("verbs" if "verbs" in devargs else "direct")
            testpmd("port detach 0")
        testpmd(f"port attach bus=pci,addr={INFINIBAND}/class=eth")
        assert drivers(testpmd) == {INFINIBAND: IBEX}
        assert_nothing_is_open(lab, "mlx5_0")


def test_a_two_port_function_gives_two_ports():
    both = {f"{MIXED}_port1": IBEX, f"{MIXED}_port2": IBEX}
    with Lab() as lab:
        testpmd = start(lab, INFINIBAND, MIXED)
        assert drivers(testpmd) == {INFINIBAND: IBEX, **both}
        assert_a_burst_arrives(testpmd, 0, 1)
        assert_a_burst_arrives(testpmd, 2)
        testpmd(f"port attach {MIXED}")
        assert drivers(testpmd) == {INFINIBAND: IBEX, **both}

        for line in "port stop all", "port close 1", f"port attach {MIXED}":
            testpmd(line)
        assert drivers(testpmd) == {INFINIBAND: IBEX, **both}
        testpmd("port detach 2")
        assert drivers(testpmd) == {INFINIBAND: IBEX}

        testpmd(f"port attach {MIXED},driver=ibex,port=2,mac=02:00:00:00:00:02")
        assert drivers(testpmd) == {INFINIBAND: IBEX, f"{MIXED}_port2": IBEX}
        assert "MAC address: 02:00:00:00:00:02" in testpmd("show port info 1")
        testpmd(f"port attach {MIXED},driver=ibex,port=1,unknown=broadcast")
        assert drivers(testpmd) == {INFINIBAND: IBEX, **both}


def test_each_port_of_a_function_may_have_its_own_allow_option():
    first, second = f"{MIXED},driver=ibex,port=1,pkey=0xffff", "F5:00.0,driver=ibex,port=2"
    with Lab() as lab:
        testpmd = start(lab, first, f"{second},mac=02:00:00:00:00:02", first)
        assert drivers(testpmd) == {f"{MIXED}_port1": IBEX, f"{MIXED}_port2": IBEX}
        assert "MAC address: 02:00:00:00:00:02" in testpmd("show port info 1")
        assert testpmd.quit().count("ignoring a second -a for the same port") == 1
        testpmd = start(lab, INFINIBAND, first, f"{second},mac=no")
        assert "mac=no is not valid" in testpmd.output and drivers(testpmd) == {INFINIBAND: IBEX}


def test_net_mlx4_keeps_the_ethernet_port_that_it_is_given():
    with Lab("--no-sm") as lab:
        testpmd = start(lab, f"{MIXED},port=1")
        assert drivers(testpmd) == {"mlx4_0 port 2": MLX4}


def test_a_bad_devarg_gets_its_cause_and_no_port():
    with Lab("--no-sm", "--vfio", "mlx5_1") as lab:
        testpmd = start(lab, NO_FUNCTION)
        for devargs, message in [
                (f"{INFINIBAND},dev=mlx5_3", "the PCI address names the device: leave dev= out"),
                (f"{INFINIBAND},port=2", "mlx5_2 has no port 2"),
                (f"{INFINIBAND},class=eth:regex", "class=eth:regex is not valid: give eth"),
                (f"{ETHERNET},speed=1,driver=ibex", 'unknown argument "speed"'),
                (f"{ETHERNET},driver=ibex,representor=[0-1]", "name the VF itself"),
                (f"{FAR_ETHERNET},driver=ibex", "is bound to vfio-pci"),
                (f"{MIXED},driver=ibex,port=0", "give a port number from 1"),
                (f"{MIXED},driver=ibex,port=3", "mlx4_0 has no port 3"),
                (f"{MIXED},mac=02:00:00:00:00:01", "mac= is for one port"),
                (f"{MIXED},pkey=0x8001", "pkey= is for one port"),
                (f"{MIXED},underlay=ib0", "underlay= is for one port")]:
            assert message in testpmd(f"port attach {devargs}")
            assert drivers(testpmd) == {}


def test_a_function_that_ibex_holds_goes_to_no_second_driver():
    with Lab("--no-sm") as lab:
        testpmd = start(lab, f"{ETHERNET},driver=ibex", options=["--disable-device-start"])
        testpmd("port close 0")
        assert "driver=mlx5 is not valid" in testpmd(f"port attach {ETHERNET},driver=mlx5")
        testpmd(f"port attach {ETHERNET}")
        assert drivers(testpmd) == {ETHERNET: IBEX}


def test_a_vf_and_a_switchdev_uplink_give_one_port_each():
    vf = "0000:f1:00.1"
    with Lab("--no-sm", "--profile", "mlx5_1=few-vfs") as lab:
        lab.run("sh", "-c", f"echo 1 >/sys/bus/pci/devices/{FAR_ETHERNET}/sriov_numvfs")
        testpmd = start(lab, f"{ETHERNET},driver=ibex", f"{vf},driver=ibex")
        assert drivers(testpmd) == {ETHERNET: IBEX, vf: IBEX}
        assert_a_burst_arrives(testpmd, 0, 1)
        testpmd.quit()
        lab.run("devlink", "dev", "eswitch", "set", f"pci/{FAR_ETHERNET}", "mode", "switchdev")
        testpmd = start(lab, f"{ETHERNET},driver=ibex", f"{FAR_ETHERNET},driver=ibex")
        assert drivers(testpmd) == {ETHERNET: IBEX, FAR_ETHERNET: IBEX}
        assert_a_burst_arrives(testpmd, 0, 1)


def test_a_port_survives_a_reload_of_its_function():
    with Lab("--no-sm") as lab:
        testpmd = start(lab, f"{ETHERNET},driver=ibex", f"{FAR_ETHERNET},driver=ibex",
                        program=mgmt.TESTPMD)
        testpmd(f"ibex reset {ETHERNET}")
        testpmd.expect("reset the port")
        for line in "port stop 0", "port reset 0", "port start 0":
            testpmd(line)
        assert_a_burst_arrives(testpmd, 0, 1)


def test_mappings_and_failed_probes_of_a_two_port_function():
    eal = eal_arguments(pci=True)
    with Lab("--no-sm", "--step", build=tree.SANITIZED) as lab:
        assert "[       OK ]" in lab.run(tree.SANITIZED / "test/unit/driver/test-driver", *eal,
                                         f"--allow={NO_FUNCTION}", "--", "pci")


@pytest.mark.parametrize("theirs, ours, other_port", [
    (ETHERNET, "dev=mlx5_0", "dev=mlx5_1"),
    (f"{MIXED},port=1", "dev=mlx4_0/2", "dev=mlx4_0/1")], ids=["net_mlx5", "net_mlx4"])
def test_a_port_says_when_another_driver_has_started_its_function(theirs, ours, other_port):
    def warnings():
        return re.findall(r"(\w+): another driver has started the same function as port 0, .* "
                          f"-b {theirs.split(',')[0]}", testpmd.output)

    with Lab("--no-sm") as lab:
        testpmd = start(lab, theirs, vdevs=[ours, other_port], options=["--disable-device-start"])
        for line in "port start 1", "port start 2", "show port xstats 1":
            testpmd(line)
        assert warnings() == []
        testpmd("port start 0")
        wait_until(warnings, explain=lambda: testpmd.output)
        testpmd("port stop 1")
        testpmd("port start 1")
        wait_until(lambda: len(warnings()) > 1, explain=lambda: testpmd.output)
        testpmd.quit()
        assert warnings() == ["net_ibex0"] * 2


def test_two_ports_of_ibex_share_a_function_without_a_warning():
    with Lab("--no-sm") as lab:
        testpmd = start(lab, f"{ETHERNET},driver=ibex", FAR_ETHERNET, vdevs=["dev=mlx5_0"])
        assert_a_burst_arrives(testpmd, 2, 1)
        assert "another driver" not in testpmd.quit()


def open_vswitch(lab, eal, *devargs):
    """Debian's Open vSwitch, with one bridge over these ports. Return the driver of each."""
    def vsctl(words, *more):
        return lab.run("ovs-vsctl", "--timeout=60", *words.split(), *more)

    lab.env.update({f"OVS_{kind}DIR": str(lab.folder) for kind in ("RUN", "LOG", "DB", "SYSCONF")})
    lab.run("ovsdb-tool", "create")
    lab.start("ovsdb-server", f"--remote=punix:{lab.folder}/db.sock").expect("ovsdb-server")
    # Without --legacy-mem, Open vSwitch adds --in-memory, which needs huge pages.
    vsctl("--no-wait --retry init -- set Open_vSwitch . other_config:dpdk-init=true "
          "other_config:per-port-memory=true",
          f'other_config:dpdk-extra="-d librte_net_ibex.so --no-huge --legacy-mem -m 512 {eal}"')
    lab.start("nice", "unshare", "--map-root-user", "--net",
              "/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk").expect("DPDK Enabled - init")
    vsctl("add-br br0 -- set bridge br0 datapath_type=netdev")
    for port, text in enumerate(devargs):
        vsctl(f"add-port br0 p{port} -- set interface p{port} type=dpdk "
              f"options:dpdk-devargs={text}")
        vsctl(f"wait-until interface p{port} link_state=up")
    return [vsctl(f"get interface p{port} status:driver_name").strip()
            for port in range(len(devargs))]


def test_open_vswitch_bridges_ethernet_and_infiniband_by_pci_address():
    with Lab() as lab:
        assert open_vswitch(lab, f"-a {NO_FUNCTION}", f"{ETHERNET},driver=ibex",
                            INFINIBAND) == [IBEX, IBEX]
        assert_a_burst_arrives(lab.testpmd("dev=mlx5_1", "dev=mlx5_3"), 0, 1)


def test_open_vswitch_without_an_allow_list_has_ibex_only_on_infiniband():
    with Lab() as lab:
        assert open_vswitch(lab, "", f"{ETHERNET},driver=ibex", INFINIBAND) == [MLX5, IBEX]


def test_open_vswitch_finds_the_second_port_of_a_function_by_its_mac():
    with Lab() as lab:
        mac = lab.run("cat", "/sys/class/net/enp245s0d1/address").strip()
        assert open_vswitch(lab, f"-a {MIXED}", MIXED, f"class=eth,mac={mac}") == [IBEX, IBEX]
