# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""What only a real kernel can show."""

import pytest

import tree
from guest import GuestTestpmd
from lab import vdev_arguments

HOTPLUG = [tree.BUILD / "test/guest/test-hotplug", "--in-memory", "--no-pci", "--iova-mode=va"]
HOSTS = ["left", "right"]


def test_hot_plugged_huge_pages_get_keys_on_the_direct_path(guest):
    output = guest.run(tree.BUILD / "app/sim/ibex-sim", "run", "--no-sm", "--",
                       *HOTPLUG, *vdev_arguments(["dev=mlx5_0", "dev=mlx5_1"]))
    assert "3 rounds passed" in output
    assert "ibex-sim:" not in output


def test_hot_plugged_huge_pages_are_pinned_and_released_on_soft_roce(guest):
    assert "3 rounds passed" in guest.run(*HOTPLUG, *vdev_arguments(["dev=rxe0", "dev=rxe1"]))


@pytest.fixture(scope="module")
def hosts(guest):
    """Two namespaces, 192.0.2.1 and .2, each behind a tap that stock testpmd joins to a port."""
    ports = []
    for end, host in enumerate(HOSTS):
        mac = f"02:00:00:00:00:0{end + 1}"
        ports += [f"net_tap{end},iface={host},mac={mac}", f"dev=rxe{end},mac={mac}"]
    guest.modprobe("tun")
    testpmd = GuestTestpmd(guest, "router", "--no-huge", "-m", "256", "--lcores=(0,1)@0",
                           *vdev_arguments(ports))
    testpmd("start")
    for number, host in enumerate(HOSTS, 1):
        guest.shell(f"ip netns add {host} && ip link set {host} netns {host} && "
                    f"ip -n {host} link set {host} up && "
                    f"ip -n {host} address add 192.0.2.{number}/24 dev {host} && "
                    f"ip -n {host} address add 2001:db8::{number}/64 dev {host} nodad && "
                    f"ip -n {host} route add default dev {host} && ip netns exec {host} "
                    "sh -c 'echo 0 >/proc/sys/net/ipv4/icmp_echo_ignore_broadcasts'")
    yield guest
    testpmd.quit()


def ping(hosts, *arguments):
    """Ask from the left until the right answers."""
    hosts.wait_until(f"ip netns exec left busybox ping -c 2 -i 0.2 -W 1 {' '.join(arguments)} | "
                     "grep -E 'bytes from (192.0.2.2|2001:db8::2):'")


def test_a_ping_that_gets_no_answer_fails_and_leaves_the_guest_usable(hosts):
    with pytest.raises(AssertionError, match="ended with 1"):
        hosts.wait_until("ip netns exec left busybox ping -c 1 -W 1 192.0.2.3", timeout=1)
    assert hosts.shell("echo ready") == "ready\n"


def test_arp_and_unicast_cross_soft_roce(hosts):
    ping(hosts, "192.0.2.2")
    assert "lladdr" in hosts.shell("ip -n left neighbor show 192.0.2.2")


def test_fragments_of_full_size_cross_soft_roce(hosts):
    ping(hosts, "-s", "8000", "192.0.2.2")


def test_neighbour_discovery_crosses_soft_roce(hosts):
    ping(hosts, "2001:db8::2")


def test_broadcast_crosses_soft_roce(hosts):
    ping(hosts, "192.0.2.255")


def test_multicast_crosses_soft_roce_once_igmp_has_joined(hosts):
    hosts.shell("ip -n right address add 239.1.2.3/32 dev right autojoin")
    ping(hosts, "239.1.2.3")


def test_linux_passes_the_tests_of_the_models_mad_layer(guest):
    guest.modprobe("ib_umad")
    assert "[  PASSED  ]" in guest.run(tree.BUILD / "test/unit/sim/test-sim-mads",
                                       "mad-layer-grh", "rxe0", "rxe1")
