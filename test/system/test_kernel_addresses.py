# SPDX-License-Identifier: BSD-3-Clause
"""Which link addresses ib_ipoib holds for a port with two Rx queues, and where they lead."""

import pytest

from hosts import INTERFACE, KernelHost, LinuxHost, Namespace
from lab import Lab, wait_until

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("addresses")]

ABSENT = "10.0.0.200"


@pytest.fixture(scope="module")
def network():
    with Lab("--real-kernel") as lab:
        lab.run("ip", "link", "add", "link", "ib1", "child", "type", "ipoib")
        peers = [KernelHost(lab, number, netdev)
                 for number, netdev in enumerate(["ib0", "ib1", "child"], 2)]
        ours = LinuxHost(lab, 1, "dev=mlx5_2", options=["--rxq=2", "--txq=2"])
        for peer in peers:
            peer.stop_neighbour_timers()
        # The third peer is left for a test in which the port asks first.
        for peer in peers[:2]:
            peer.reach(ours.ipv4)
            peer.reach(ours.ipv6)
        yield ours, peers
        ours.testpmd.quit()
    assert lab.complaints == []


def queue_addresses(ours):
    rows = ours.testpmd.telemetry("/ibex/addresses,0")["LinkAddresses"].values()
    return [row["LinkAddress"] for row in rows if row["MAC"] == ours.mac]


def held(ours, peers):
    return [(peer.mac_of(ours.ipv4), peer.mac_of(ours.ipv6)) for peer in peers]


def assert_each_holds_its_own(ours, peers):
    expected = [(address, address) for address in queue_addresses(ours)]
    wait_until(lambda: held(ours, peers[:2]) == expected, explain=lambda: held(ours, peers[:2]))


def test_each_peer_sends_to_its_own_queue(network):
    ours, peers = network
    assert_each_holds_its_own(ours, peers)
    for queue, peer in enumerate(peers[:2]):
        ours.testpmd("clear port xstats 0")
        peer.ping(ours.ipv4)
        peer.ping(ours.ipv6)
        counts = ours.testpmd.xstats(0)
        assert counts[f"rx_q{queue}_packets"] >= 40 > counts[f"rx_q{1 - queue}_packets"]


def test_overheard_requests_move_no_peer(network):
    ours, peers = network
    monitor = peers[1].start("stdbuf", "-oL", "ip", "monitor", "neigh")
    mark = f"10.0.0.222 lladdr {queue_addresses(ours)[1]} dev ib1"
    wait_until(lambda: peers[1].ip_batch(f"neighbour add {mark}", f"neighbour del {mark}")
               or "10.0.0.222" in monitor.output)
    assert not ours.answers(ABSENT, "-W4")
    ours.ip("neighbour flush all")
    for peer in peers:
        ours.ping(peer.ipv4)
    # A solicitation must give a link address, so its own target does move for a moment.
    for peer in peers[0], peers[2]:
        ours.ping(peer.ipv6)
    assert_each_holds_its_own(ours, peers)
    peers[1].ip(f"neighbour add {mark.replace('222', '223')}")
    wait_until(lambda: "10.0.0.223" in monitor.output)
    assert queue_addresses(ours)[0] not in monitor.output
    monitor.popen.terminate()


@pytest.mark.parametrize("settings", ["proxy_arp=1 rp_filter=0", "proxy_arp=0 rp_filter=1"])
def test_a_proxy_and_a_strict_host_answer_the_requests(network, settings):
    ours, (peer, *_) = network
    behind = "10.0.0.201" if "proxy_arp=1" in settings else peer.ipv4
    peer.run("sysctl", "net.ipv4.ip_forward=1", "net.ipv4.neigh.ib0.proxy_delay=0",
             *(f"net.ipv4.conf.ib0.{setting}" for setting in settings.split()))
    peer.ip_batch("link set lo up", "route replace 10.0.0.201 dev lo")
    ours.ip("neighbour flush all")
    wait_until(lambda: ours.answers(behind, "-W2")
               or "lladdr" in ours.ip(f"neighbour show {behind}")[0])
    assert ours.mac_of(behind).startswith("1a:")


def test_a_gratuitous_arp_leaves_the_peers_spread(network):
    ours, peers = network
    before = ours.testpmd.telemetry("/ibex/port,0")["Announcements"]
    ours.run("busybox", "arping", "-U", "-c1", "-I", INTERFACE, ours.ipv4, status=None)
    wait_until(lambda: ours.testpmd.telemetry("/ibex/port,0")["Announcements"] >= before + 2)
    assert_each_holds_its_own(ours, peers)


def test_a_router_with_another_mac_gets_the_packets_for_beyond_it(network):
    """This is VRRP's setting. A macvlan interface takes only the frames that have its MAC."""
    ours, (peer, *_) = network
    router = Namespace(ours.lab, 50, "vrrp")
    ours.ip_batch(f"link add link {INTERFACE} vrrp address 00:00:5e:00:01:01 type macvlan",
                  f"link set vrrp netns {router.pid}")
    router.ip_batch("link set vrrp up", "link set lo up", "address add 10.0.0.50/24 dev vrrp",
                    "address add 10.9.0.1/32 dev lo")
    peer.ip("route add 10.9.0.0/24 via 10.0.0.50")
    peer.ping("10.9.0.1")
    peer.ping(ours.ipv4)


def test_peers_follow_a_reset_to_their_new_link_addresses(network):
    ours, peers = network
    before = queue_addresses(ours)
    # Another port takes the QPNs that the reset gives up, so that they cannot return by chance.
    for line in "stop", "port stop 0", "port reset 0":
        ours.testpmd(line)
    other = ours.lab.testpmd("dev=mlx5_2")
    for line in "port start 0", "start":
        ours.testpmd(line)
    ours.testpmd.wait_for_link(0)
    assert queue_addresses(ours) != before
    assert_each_holds_its_own(ours, peers)
    other.quit()
    for peer in peers[:2]:
        peer.ping(ours.ipv4)
        peer.ping(ours.ipv6)
