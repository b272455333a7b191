# SPDX-License-Identifier: BSD-3-Clause
"""Unmodified applications, with their default settings, against Linux's ib_ipoib in one guest.

    Ethernet host                 application                  InfiniBand host
    enp241s0np0  ------  mlx5_0, port 0   port 1, mlx5_2  ------  ib2
"""

import contextlib
import re
import signal
from types import SimpleNamespace

import pytest

import gateway
import tree
from hosts import BondHost, KernelHost, Namespace, queue_packets
from lab import Lab, vdev_arguments, wait_until

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("applications")]

# DPDK's examples send what leaves by port N to the MAC address 02:00:00:00:00:0N.
NEXT_HOPS = ["02:00:00:00:00:00", "02:00:00:00:00:01"]
ROUTER_MAC = "02:00:00:00:01:01"
IPV4_AND_ICMP_BYTES = 28


@pytest.fixture(scope="module")
def guest_network():
    with Lab("--real-kernel") as lab:
        # QEMU gives a CPU that polls half of its time, in long turns. On one CPU, and under `nice`,
        # the polling leaves the other commands several times as fast.
        lab.run("sh", "-c", "echo 0 >/sys/devices/system/cpu/cpu1/online")
        lab.cpus = "0"
        left = KernelHost(lab, 1, "enp241s0np0", **gateway.ETHERNET_HOST)
        right = KernelHost(lab, 2, "ib2", **gateway.INFINIBAND_HOST)
        left.ip(f"link set {left.interface} address {NEXT_HOPS[0]}")
        right.stop_neighbour_timers()
        yield lab, left, right
    assert lab.complaints == []


@pytest.fixture
def network(guest_network):
    """Every program that a test starts has ended before the next test, even after a failure."""
    def start(*command, host=None):
        process = (host or lab).start("nice", *command)
        programs.callback(end, process)
        return process

    lab, left, right = guest_network
    for host in left, right:
        host.ip_batch("neighbour flush all nud all", "route flush cache")
    with contextlib.ExitStack() as programs:
        yield SimpleNamespace(lab=lab, left=left, right=right, start=start,
                              at_end=programs.callback)


def end(process):
    process.popen.terminate()
    process.wait(None)


def start_example(network, name, lcores, *options):
    peer = network.right.ip("link show ib2")[0]["address"]
    ports = [f"dev=mlx5_0,mac={ROUTER_MAC}", f"dev=mlx5_2,neighbor={NEXT_HOPS[1]}@{peer}"]
    example = network.start(
        tree.BUILD / f"test/dpdk-{name}", "-d", "librte_net_ibex.so", "--no-pci",
        f"--lcores=(0-{lcores - 1})@0", *vdev_arguments(ports), "--", "-p3", *options)
    for lcore in range(lcores):
        example.expect(f"entering main (interrupt )?loop on lcore {lcore}")
    return example


def queue_addresses(example):
    """The link address of each Rx queue of the InfiniBand port."""
    table = example.telemetry("/ibex/addresses,1")["LinkAddresses"]
    return {row["Queue"]: row["LinkAddress"] for row in table.values()}


def route_through(network, left_subnet, right_subnet, link_addresses):
    """Give the hosts addresses that an example's built-in routes have, and static neighbours.

    The examples speak no ARP. The Ethernet host gets an address for each Rx queue of the InfiniBand
    port, and the other host sends to it through that queue. Return those addresses.
    """
    left, right = network.left, network.right
    targets = [f"{left_subnet}.{queue + 1}" for queue in link_addresses]
    left.ip_batch(*(f"address replace {target} dev {left.interface}" for target in targets),
                  f"neighbour replace 10.0.1.1 lladdr {ROUTER_MAC} dev {left.interface}",
                  f"route replace {right_subnet}.1 via 10.0.1.1")
    right.ip_batch(f"address replace {right_subnet}.1 dev ib2", *(
        line for (queue, link_address), target in zip(link_addresses.items(), targets) for line in (
            f"neighbour replace 10.0.2.{100 + queue} lladdr {link_address} dev ib2",
            f"route replace {target} via 10.0.2.{100 + queue} src {right_subnet}.1")))
    return targets


@pytest.mark.parametrize("version", ["ipv4", pytest.param("ipv6", marks=pytest.mark.long)])
def test_the_gateway_carries_tcp_by_path_mtu_discovery(network, version):
    gateway.add_routes(network.left, network.right)
    router = gateway.Gateway(network.start(*gateway.command(*gateway.ADDRESSES, cpus="0")))
    gateway.assert_tcp_finds_the_path_mtu(network.left, network.right, version, megabytes=1)
    counters = router.stop()
    assert counters["drop_too_big"] and not counters["drop_malformed"]


@pytest.mark.long
def test_l3fwd_forwards_on_each_of_four_queues(network):
    l3fwd = start_example(network, "l3fwd", 4, "--config=" + ",".join(
        f"({port},{queue},{queue})" for port in range(2) for queue in range(4)))
    addresses = queue_addresses(l3fwd)
    assert list(addresses) == [0, 1, 2, 3]
    for queue, target in enumerate(route_through(network, "198.18.0", "198.18.1", addresses)):
        before = queue_packets(l3fwd, 1, 4)[queue]
        network.right.ping(target, "-s1472")
        assert queue_packets(l3fwd, 1, 4)[queue] >= before + 20
    l3fwd.popen.terminate()
    assert "Bye" in l3fwd.wait()


@pytest.mark.long
def test_l3fwd_power_is_woken_by_each_queue(network):
    power = start_example(network, "l3fwd-power", 2, "--config=(0,0,0),(1,0,0),(1,1,1)")
    targets = route_through(network, "1.1.1", "2.1.1", queue_addresses(power))
    assert len(targets) == 2
    for queue, target in enumerate(targets):
        def woken_twice():
            network.right.reach(target)
            return power.output[start:].count(f"rx interrupt on port 1 queue {queue}") >= 2

        start = len(power.output)
        # An lcore that is awake anyway reports nothing. A second time shows that it can re-arm.
        wait_until(woken_twice, explain=lambda: power.output)
        network.right.ping(target)
    power.popen.send_signal(signal.SIGINT)
    assert "won't enable" not in power.wait()


@pytest.mark.long
def test_ip_fragmentation_fragments_in_both_directions(network):
    left, right = network.left, network.right
    example = start_example(network, "ip_fragmentation", 2)
    target, = route_through(network, "100.10.0", "100.20.0", queue_addresses(example))
    # Neither host fragments, so what they reassemble is the example's work.
    left.ip(f"link set {left.interface} mtu {gateway.IPOIB_MTU}")
    network.at_end(left.ip, f"link set {left.interface} mtu 1500")
    before = [host.counter("IpReasmOKs") for host in (left, right)]
    right.ping(target, "-Mdont", f"-s{gateway.IPOIB_MTU - IPV4_AND_ICMP_BYTES}")
    assert all(host.counter("IpReasmOKs") >= count + 20
               for host, count in zip((left, right), before))


class OpenVSwitch(Namespace):
    """Debian's Open vSwitch. The host's interface is the internal port of its one bridge."""

    FOLDER = "/run/openvswitch"

    def __init__(self, network, devargs):
        super().__init__(network.lab, 1, "br0", ipv4="10.0.2.1", ipv6="fd02::1")
        self.run("sh", "-c", f"rm -rf {self.FOLDER} && mkdir {self.FOLDER} && "
                             f"ovsdb-tool create {self.FOLDER}/conf.db")
        network.start("ovsdb-server", f"{self.FOLDER}/conf.db",
                      f"--remote=punix:{self.FOLDER}/db.sock", host=self).expect("ovsdb-server")
        self.vsctl("--no-wait --retry init -- set Open_vSwitch . other_config:dpdk-init=true",
                   'other_config:dpdk-extra="-d librte_net_ibex.so --no-pci"')
        self.daemon = network.start("/usr/lib/openvswitch-switch-dpdk/ovs-vswitchd-dpdk", host=self)
        self.vsctl("add-br br0 -- set bridge br0 datapath_type=netdev -- add-port br0 ib -- "
                   f"set interface ib type=dpdk options:dpdk-devargs=net_ibex0,{devargs}")
        self.ip("link set br0 up")
        self._add_addresses()

    def _state(self):
        return self.daemon.output + self.vsctl("list interface ib")

    def vsctl(self, words, *more):
        return self.run("ovs-vsctl", *words.split(), *more)


@pytest.mark.long
def test_open_vswitch_keeps_its_peer_through_an_mtu_change(network):
    peer = network.right
    switch = OpenVSwitch(network, "dev=mlx5_2")
    switch.stop_neighbour_timers()
    for address in switch.ipv4, switch.ipv6:
        peer.ping(address)
        # Neither a timer nor an announcement changes a permanent entry.
        peer.ip(f"neighbour change {address} lladdr {peer.mac_of(address)} dev ib2 nud permanent")
    full_size = ["-Mdo", f"-s{gateway.IPOIB_MTU - IPV4_AND_ICMP_BYTES}"]
    assert switch.ip("link show br0")[0]["mtu"] == 1500

    switch.vsctl(f"set interface ib mtu_request={gateway.IPOIB_MTU}")
    wait_until(lambda: switch.ip("link show br0")[0]["mtu"] == gateway.IPOIB_MTU,
               explain=switch._state)
    peer.ping(switch.ipv4, *full_size)
    peer.ping(switch.ipv6)
    switch.ping(peer.ipv4, *full_size)
    assert not re.search(r"\|(ERR|EMER)\|", switch.daemon.output), switch.daemon.output


@pytest.mark.long
@pytest.mark.parametrize("first_to_send", ["peer", "bond"])
@pytest.mark.parametrize("primary", [1, None])
def test_a_bond_carries_traffic_through_the_loss_of_either_cable(network, primary, first_to_send):
    """No neighbour timer runs on either host, so only the ports can repair a path."""
    def pull(member):
        network.at_end(cable, member, "up")
        cable(member, "down")

    def cable(member, state):
        network.lab.ctl("cable", members[member], state)
        if state == "up":
            network.lab.ctl("sm", "wait")

    def assert_carried_by(member):
        wait_until(lambda: bond.active_member() == member, explain=bond._state)
        before = bond.testpmd.xstats(member)
        hosts = (peer, bond) if first_to_send == "peer" else (bond, peer)
        for sender, receiver in hosts, hosts[::-1]:
            sender.ping(receiver.ipv4)
        hosts[0].ping(hosts[1].ipv6)
        after = bond.testpmd.xstats(member)
        assert all(after[name] >= before[name] + 60
                   for name in ("rx_good_packets", "tx_good_packets"))

    members, peer = ["mlx5_2", "mlx5_3"], network.right
    bond = BondHost(network.lab, 1, [f"dev={member}" for member in members],
                    [] if primary is None else [f"primary=net_ibex{primary}"],
                    ipv4="10.0.2.1", ipv6="fd02::1")
    network.at_end(end, bond.testpmd)
    bond.stop_neighbour_timers()
    first = bond.active_member() if primary is None else primary
    assert_carried_by(first)
    pull(first)
    assert_carried_by(1 - first)
    cable(first, "up")
    bond.testpmd.wait_for_link(first)
    if primary is None:
        assert_carried_by(1 - first)
        pull(1 - first)
    assert_carried_by(first)
    if primary is not None and first_to_send == "bond":
        # This member has heard the other's announcements while it stood by.
        pull(first)
        assert_carried_by(1 - first)
