# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""Secondary processes, which need huge pages. They run in a guest, on the installed driver."""

import re

import pytest

import tree
from guest import DEADLINE_S, PROMPT, GuestTestpmd, RealKernelGuest
from lab import vdev_arguments, wait_until
from roots import dpdk_version, in_root

pytestmark = pytest.mark.full

# The model insists on a write to the doorbell.
LAB_OPTIONS = ["--strict-doorbell"]
EAL = ["--iova-mode=va"]
VERBS_PORT = 2


def add_plugin(guest, build):
    """Lay the built driver over the plugin folder of the root that the guest's shell is in."""
    folder, = (build / "root").glob("usr/lib/*/dpdk/pmds-*")
    folder = f"/{folder.relative_to(build / 'root')}"
    guest.run("mount", "-t", "overlay", "-o", f"lowerdir={build}/drivers/net/ibex:{folder}",
              "plugin", folder)


@pytest.fixture(scope="module", params=[
    pytest.param("stand-in", marks=pytest.mark.xdist_group("guest")),
    pytest.param("newer", marks=pytest.mark.xdist_group("guest")),
    pytest.param("real", marks=[pytest.mark.long, pytest.mark.xdist_group("secondary")])])
def machine(request, tmp_path_factory):
    if request.param == "real":
        with RealKernelGuest(*LAB_OPTIONS) as guest:
            guest.install(tmp_path_factory.mktemp("installed"))
            yield guest
    elif request.param == "newer":
        guest, build = request.getfixturevalue("guest"), request.getfixturevalue("newer")
        # A bash script does not pass the prompt on.
        with guest.inside(*in_root(build), "env", f"PS1={PROMPT}"):
            add_plugin(guest, build)
            # The other run has left its pipes and logs there.
            guest.run("mount", "-t", "tmpfs", "tmpfs", "/run")
            # EAL gives its version before it misses the primary.
            assert f"DPDK {dpdk_version(build)}" in guest.run("dpdk-proc-info", "-v", status=None)
            with guest.inside(build / "app/sim/ibex-sim", "run", *LAB_OPTIONS, "--"):
                yield guest
    else:
        guest = request.getfixturevalue("guest")
        with guest.inside(tree.BUILD / "app/sim/ibex-sim", "run", *LAB_OPTIONS, "--"):
            yield guest


@pytest.fixture(scope="module")
def primary(machine):
    """Ports 0 and 1 are cabled to each other, and ports 3 and 4 are on InfiniBand."""
    ports = ["dev=mlx5_0", "dev=mlx5_1", "dev=mlx5_0,datapath=verbs,mac=02:00:00:00:00:02",
             "dev=mlx5_2", "dev=mlx5_3"]
    testpmd = GuestTestpmd(machine, "primary", *EAL, "--lcores=(0,1)@0", *vdev_arguments(ports),
                           options=["--portlist=0,1", "--forward-mode=rxonly"])
    testpmd(f"set promisc {VERBS_PORT} off")
    yield testpmd
    testpmd.quit()
    assert "ibex-sim:" not in testpmd.output


@pytest.fixture(scope="module")
def secondary(machine, primary):
    testpmd = GuestTestpmd(machine, "secondary", *EAL, "--proc-type=secondary", "--lcores=(2,3)@0",
                           options=["--portlist=0,1", "--forward-mode=rxonly"])
    yield testpmd
    testpmd.quit()


def packets(text):
    """Received and sent, by port."""
    return [(int(rx), int(tx))
            for rx, tx in re.findall(r"(?s)RX-packets: +(\d+).*?TX-packets: +(\d+)", text)]


def exchange_a_burst(testpmd, observer, first_port=0):
    """Have one process send a burst each way and receive it, as another sees it."""
    testpmd("clear port stats all")
    testpmd("start tx_first")
    wait_until(lambda: packets(observer("show port stats all"))[first_port:][:2] == [(32, 32)] * 2,
               DEADLINE_S, lambda: testpmd.output + observer.output)
    testpmd("stop")


def proc_info(machine, *options):
    return machine.run("dpdk-proc-info", "--no-pci", *EAL, "--", *options)


@pytest.mark.long
def test_a_secondary_finds_which_pci_functions_are_ibexs(machine):
    """This comes first, because the guest has too few huge pages for two primaries."""
    def drivers(testpmd):
        return re.findall(r"Device name: (\S+)\nDriver name: (\S+)", testpmd("show port info all"))

    ours, theirs, later = machine.shell(
        "basename -a $(realpath /sys/class/infiniband/mlx5_[012]/device)").split()
    eal, options = [*EAL, "--file-prefix=pci"], ["--forward-mode=rxonly", "--rxd=256"]
    primary = GuestTestpmd(machine, "pci-primary", *eal, "--lcores=(0,1)@0",
                           f"--allow={ours},driver=ibex", f"--allow={theirs}",
                           options=options, pci=True)
    secondary = GuestTestpmd(machine, "pci-secondary", *eal, "--proc-type=secondary",
                             "--lcores=(2,3)@0", options=options, pci=True)
    assert drivers(secondary) == [(ours, "net_ibex"), (theirs, "mlx5_pci")]
    exchange_a_burst(secondary, primary)
    assert "driver net_ibex" in machine.run("dpdk-proc-info", *eal, "--", "-p1", "--show-port")

    primary(f"port attach {later}")
    assert drivers(secondary)[2:] == [(later, "net_ibex")]
    primary("port detach 2")
    assert drivers(secondary)[2:] == []
    secondary.quit()
    primary.quit()
    machine.shell("rm -f /dev/hugepages/pcimap_*")


def test_a_secondary_sends_and_receives(primary, secondary):
    exchange_a_burst(secondary, primary)
    assert "Vector AVX2" in secondary("show rxq info 0 0")


def test_a_secondary_sends_and_receives_on_infiniband(primary, secondary):
    """The first burst waits for its paths on the slow path, and the second takes the fast loops."""
    for port, lid in (3, 2), (4, 3):
        wait_until(lambda: "Link status: up" in primary(f"show port info {port}"), DEADLINE_S)
        qpn = re.findall(r"link address 00:(..:..:..):", primary.output)[port - 3]
        secondary(f"set eth-peer {7 - port} 1e:{qpn}:00:{lid:02x}")
    secondary("set portlist 3,4")
    for _ in range(2):
        exchange_a_burst(secondary, primary, first_port=3)
    secondary("set portlist 0,1")


def test_a_secondary_is_given_the_primarys_device_info(primary, secondary):
    def limits(testpmd, port):
        return re.findall(r"(?m)^(?:Max|Min|Hash key|Redirection).*: .*\d",
                          testpmd(f"show port info {port}"))

    for port in 0, VERBS_PORT:
        assert limits(secondary, port) == limits(primary, port)
        assert "Max possible RX queues: 256" in limits(secondary, port)


def test_a_secondary_follows_a_restart_of_the_ports(primary, secondary):
    primary("port stop all")
    primary("port config all txd 1024")
    primary("port start all")
    exchange_a_burst(secondary, primary)


def test_the_primary_uses_the_same_queues_while_a_secondary_counts(primary, secondary):
    exchange_a_burst(primary, secondary)


def test_a_secondary_is_told_what_only_the_primary_can_do(secondary):
    assert "do it in the primary" in secondary("port config mtu 0 1400")
    secondary(f"set portlist {VERBS_PORT}")
    secondary("start")
    wait_until(lambda: "for verbs, use the primary" in secondary.output, DEADLINE_S)
    secondary("stop")
    secondary("set portlist 0,1")


def test_proc_info_shows_the_primarys_counters_and_ports(machine, primary):
    exchange_a_burst(primary, primary)
    output = proc_info(machine, "-p", "2", "--xstats", "--show-port")
    assert re.search(r"(?m)^rx_good_packets: 32$", output), output
    assert re.search(r"(?m)^rx_unicast_packets: 32$", output), output
    assert "net_ibex" in output and "Link up" in output


def test_dumpcap_captures_what_the_primary_receives(machine, primary):
    """doc/driver.md explains the preloaded library."""
    def captured():
        primary("start tx_first")
        primary("stop")
        return "Packets received" in machine.run("cat", "/run/dumpcap.log")

    machine.shell('{ LD_PRELOAD="librte_mempool_dpaa.so $LD_PRELOAD" dpdk-dumpcap -q -i net_ibex1 '
                  "-c 10 -P -w /run/capture.pcap >/run/dumpcap.log 2>&1 & }")
    machine.wait_until("grep -q -e File: -e exiting /run/dumpcap.log")
    wait_until(captured, DEADLINE_S, lambda: machine.run("cat", "/run/dumpcap.log"))
    output = machine.shell("wait $! && cat /run/dumpcap.log")
    assert re.search(r"Packets received/dropped on interface 'net_ibex1': [1-9]", output), output
    # testpmd's packets go from 198.18.0.1 to 198.18.0.2.
    capture = machine.shell("od -An -v -tx1 -N 2048 /run/capture.pcap | tr -d ' \\n'")
    assert capture.count("c6120001c6120002") >= 10
