# SPDX-License-Identifier: BSD-3-Clause
"""Linux's own ib_ipoib as the peer of ibex, on another adapter and on ibex's own port."""

import contextlib
import re
import sys

import pytest

from hosts import KernelHost, LinuxHost, assert_tcp_carries, dhcp_server, lease, stream
from lab import Lab, wait_until
from mgmt import TESTPMD

pytestmark = pytest.mark.full

# mtu=5 is OpenSM's code for 4,096 bytes. An enhanced child receives in its parent's buffers.
PARTITIONS = "Default=0x7fff,ipoib,mtu=5: ALL=full;\nblue=0x0001,ipoib,mtu=5: ALL=full;\n"
BASIC = ["--profile", "mlx5_2=basic-ipoib", "--profile", "mlx5_3=basic-ipoib"]
NETDEVS = {"own_port": "ib0", "other_adapter": "ib1"}
MTU = 4092
FULL_MEMBER, SEND_ONLY_FULL_MEMBER = 1, 8
IPV4_AND_ICMP_BYTES = 28
# Debian 12's small DHCP clients do not know InfiniBand. This asks as RFC 4390 says: hardware type
# 32, no hardware address, the broadcast flag and a client identifier. It prints the offer.
DISCOVER = """
import select, socket, sys
client = socket.socket(type=socket.SOCK_DGRAM)
client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, sys.argv[1].encode())
client.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
client.bind(("", 68))
request = bytes.fromhex("01200000 12345678 0000 8000").ljust(236, b"\\0")
while not select.select([client], [], [], 1)[0]:
    client.sendto(request + bytes.fromhex("63825363 350101 3d05ff00000001 ff"), ("<broadcast>", 67))
print(socket.inet_ntoa(client.recv(1500)[16:20]))
"""


@pytest.mark.parametrize("mode", [
    pytest.param("enhanced", marks=pytest.mark.xdist_group("slow")),
    *(pytest.param(mode, marks=[pytest.mark.long, pytest.mark.xdist_group(mode)])
      for mode in ["datagram", "connected"])], scope="class")
class TestPeer:
    @pytest.fixture(scope="class")
    def network(self, mode, tmp_path_factory):
        partitions = tmp_path_factory.mktemp("sm") / "partitions.conf"
        partitions.write_text(PARTITIONS)
        with Lab("--real-kernel", "--partitions", partitions,
                 *([] if mode == "enhanced" else BASIC)) as lab:
            for netdev in NETDEVS.values():
                lab.run("ip", "link", "add", "link", netdev, f"{netdev}.blue", "type", "ipoib",
                        "pkey", "0x8001")
                if mode == "connected":
                    lab.run("ip", "link", "set", netdev, "type", "ipoib", "mode", "connected")
                # Only an enhanced interface has the queues of mlx5_core, and so their counters.
                assert ("tx0_packets" in lab.run("ethtool", "-S", netdev)) == (mode == "enhanced")
            peers = {place: KernelHost(lab, number, netdev)
                     for number, (place, netdev) in enumerate(NETDEVS.items(), 2)}
            ours = LinuxHost(lab, 1, "dev=mlx5_2")
            yield lab, ours, peers
            ours.testpmd.quit()
        assert lab.complaints == []

    @pytest.fixture(params=NETDEVS)
    def pair(self, request, network):
        _, ours, peers = network
        return ours, peers[request.param]

    @staticmethod
    def assert_each_resolves_the_other(ours, peer):
        for asker, other in (ours, peer), (peer, ours):
            for host in asker, other:
                host.ip("neighbour flush all")
            asker.ping(other.ipv4)
            asker.ping(other.ipv6)

    def test_arp_and_nd(self, pair):
        ours, peer = pair
        self.assert_each_resolves_the_other(ours, peer)
        address = ours.testpmd.telemetry("/ibex/port,0")["LinkAddress"]
        assert peer.mac_of(ours.ipv4) == peer.mac_of(ours.ipv6) == address

    @pytest.mark.long
    def test_dhcp_with_either_as_the_server(self, pair):
        ours, peer = pair
        assert lease(peer, ours) == "10.0.0.77"
        with dhcp_server(ours):
            assert peer.run(sys.executable, "-BSc", DISCOVER, peer.interface) == "10.0.0.77\n"

    @pytest.mark.long
    def test_multicast(self, pair):
        ours, peer = pair
        stream(ours, peer, "239.129.1.2")
        stream(peer, ours, "239.129.1.3")
        stream(ours, peer, "ff15::abcd:1:2")
        stream(peer, ours, "ff15::abcd:1:3")

    def test_tcp(self, pair):
        assert_tcp_carries(*pair, megabytes=8)
        assert_tcp_carries(*pair[::-1], megabytes=8)

    @pytest.mark.long
    def test_a_partition_carries_4092_bytes_and_only_its_own_traffic(self, network):
        """testpmd answers for any address here, since DPDK's tap takes no jumbo frame."""
        lab, ours, peers = network
        # A polling lcore takes half of the guest's time.
        ours.testpmd("stop")
        blue = lab.testpmd("dev=mlx5_2,pkey=0x8001", options=[
            "--forward-mode=icmpecho", f"--max-pkt-len={MTU + 18}", "--mbuf-size=4608"])
        blue("start")
        for number, (place, netdev) in enumerate(NETDEVS.items(), 4):
            KernelHost(lab, number, f"{netdev}.blue").ping(
                "10.0.0.99", "-Mdo", f"-s{MTU - IPV4_AND_ICMP_BYTES}")
            assert not peers[place].answers("10.0.0.99", "-W3")
        blue.quit()
        ours.testpmd("start")

    @pytest.mark.long
    def test_after_an_sm_restart(self, network):
        lab, ours, peers = network
        lab.ctl("sm", "restart")
        for peer in peers.values():
            self.assert_each_resolves_the_other(ours, peer)


@pytest.mark.xdist_group("slow")
class TestSharedMemberships:
    """testpmd answers ARP and pings on the port of ib0. The peer asks once, and does not retry."""

    @staticmethod
    @contextlib.contextmanager
    def start_network(inside=()):
        with Lab("--real-kernel") as lab:
            peer = KernelHost(lab, 2, "ib1")
            peer.run("sysctl", "net.ipv4.neigh.ib1.mcast_solicit=1",
                     "net.ipv4.neigh.ib1.retrans_time_ms=10000")
            testpmd = lab.testpmd("dev=mlx5_2", program=TESTPMD, inside=inside,
                                  options=["--forward-mode=icmpecho"])
            testpmd("start")
            testpmd.wait_for_link(0)
            peer.reach("10.0.0.1")
            yield lab, testpmd, peer
            testpmd.quit()

    @pytest.fixture(scope="class")
    def network(self):
        with self.start_network() as network:
            yield network

    @staticmethod
    def assert_arp_is_answered_2_s_after(command, lab, peer):
        peer.ip("neighbour flush all")
        assert " 1 received" in lab.run("sh", "-c", f"{command} && sleep 2 && "
                                        f"nsenter -t {peer.pid} -n ping -n -c1 -W9 10.0.0.1")

    @staticmethod
    def join_states(lab, mgid):
        """Those that the SA has for the port. Only a trusted request is told of them."""
        guid = lab.run("cat", "/sys/class/infiniband/mlx5_2/ports/1/gids/0").strip()
        record = lab.run("saquery", "-C", "mlx5_4", "--smkey", "1", "MCMR", "--mgid", mgid,
                         "--gid", guid)
        return sum(int(state, 16) for state in re.findall(r"JoinState\.+(\w+)", record))

    def assert_arp_outlasts_ib0(self, lab, peer):
        # One round could pass by the port's periodic join.
        for _ in range(3):
            self.assert_arp_is_answered_2_s_after("ip link set ib0 down", lab, peer)
            lab.run("ip", "link", "set", "ib0", "up")
            wait_until(lambda: lab.run("cat", "/sys/class/net/ib0/carrier") == "1\n")

    @pytest.mark.long
    def test_a_port_in_a_container_joins_again_2_s_after_the_hosts_ib0_goes_down(self):
        container = ["unshare", "--net", "--mount", "sh", "-c",
                     'mount -t sysfs sysfs /sys && exec "$@"', "sh"]
        with self.start_network(container) as (lab, _, peer):
            self.assert_arp_outlasts_ib0(lab, peer)
            for _ in range(2):
                lab.run("sh", "-c", "ip link set ib0 down && sleep 2")
                assert self.join_states(lab, "ff12:401b:ffff::1") & FULL_MEMBER
                lab.run("ip", "link", "set", "ib0", "up")
                wait_until(lambda: lab.run("cat", "/sys/class/net/ib0/carrier") == "1\n")

    def test_arp_is_answered_2_s_after_ib0_goes_down(self, network):
        lab, _, peer = network
        self.assert_arp_outlasts_ib0(lab, peer)

    @pytest.mark.long
    def test_a_group_is_joined_again_2_s_after_the_kernel_has_left_it(self, network):
        lab, testpmd, _ = network
        for group in 1, 2:
            mgid = f"ff12:401b:ffff::f02:{group}"
            address = f"239.2.0.{group}/32 dev ib0 autojoin"
            lab.run("ip", "address", "add", *address.split())
            wait_until(lambda: self.join_states(lab, mgid) == FULL_MEMBER)
            testpmd(f"ibex group join 0 239.2.0.{group}")
            lab.run("sh", "-c", f"sleep 2 && ip address del {address} && sleep 2")
            assert self.join_states(lab, mgid) & FULL_MEMBER

    @pytest.mark.long
    def test_a_group_that_the_kernel_listens_to_outlasts_the_ports_leave(self, network):
        lab, testpmd, _ = network
        for group in 1, 2:
            testpmd(f"ibex group join 0 239.3.0.{group}")
        wait_until(lambda: self.join_states(lab, "ff12:401b:ffff::f03:2"))
        lab.run("ip", "address", "add", "239.3.0.1/32", "dev", "ib0", "autojoin")
        for group in 1, 2:
            testpmd(f"ibex group leave 0 239.3.0.{group}")
        wait_until(lambda: not self.join_states(lab, "ff12:401b:ffff::f03:2"))
        assert self.join_states(lab, "ff12:401b:ffff::f03:1") & FULL_MEMBER

    @pytest.mark.long
    def test_a_group_that_the_kernel_sends_to_outlasts_the_ports_leave(self, network):
        lab, _, peer = network
        mgid = "ff12:401b:ffff::f04:1"
        peer.ip("address add 239.4.0.1/32 dev ib1 autojoin")
        sender = lab.testpmd("dev=mlx5_2", options=[
            "--forward-mode=txonly", "--eth-peer=0,01:00:5e:04:00:01", "--burst=1",
            "--tx-ip=192.0.2.1,239.4.0.1"])
        sender("start")
        wait_until(lambda: self.join_states(lab, mgid) & SEND_ONLY_FULL_MEMBER)
        sender("stop")
        # Linux would take a group's address that another test has left as the ping's source.
        lab.run("ip", "-4", "address", "flush", "dev", "ib0")
        lab.run("ip", "address", "add", "192.0.2.2/24", "dev", "ib0")
        ping = lab.run("ping", "-c1", "-W1", "-Iib0", "239.4.0.1", status=None)
        assert "f04:1\n" in lab.run("cat", "/sys/kernel/debug/ipoib/ib0_mcg"), ping
        sender.quit()
        assert self.join_states(lab, mgid) & SEND_ONLY_FULL_MEMBER

    @pytest.mark.long
    def test_arp_is_answered_2_s_after_ib0_goes_down_in_a_container(self, network):
        lab, _, peer = network
        container = KernelHost(lab, 3, "ib0")
        for _ in range(2):
            self.assert_arp_is_answered_2_s_after(
                f"nsenter -t {container.pid} -n ip link set ib0 down", lab, peer)
            container.ip("link set ib0 up")
            wait_until(lambda: container.ip("link show ib0")[0]["operstate"] == "UP")
