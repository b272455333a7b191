# SPDX-License-Identifier: BSD-3-Clause
"""Linux's own IP stack, behind a tap and stock testpmd at each end of an InfiniBand link."""

import sys
import time

import pytest

import tree
from hosts import LinuxHost, assert_tcp_carries, lease, link_address, stream
from lab import Lab

DATAPATHS = ["direct", "verbs"]
PARTITION = "Default=0x7fff,ipoib: ALL=full;\nblue=0x0001,ipoib: {members};\n"


def host_pair(lab, devargs, first="mlx5_2"):
    return LinuxHost(lab, 1, f"dev={first},{devargs}"), LinuxHost(lab, 2, f"dev=mlx5_3,{devargs}")


@pytest.mark.parametrize("device, datapath", [("mlx5_2", "direct"), ("mlx5_2", "verbs"),
                                              ("mlx4_0", "verbs")], scope="class")
class TestTwoHosts:
    @pytest.fixture(scope="class")
    def network(self, device, datapath):
        with Lab() as lab:
            a, b = host_pair(lab, f"datapath={datapath}", device)
            assert a.testpmd.telemetry("/ibex/port,0")["Datapath"] == datapath
            yield lab, a, b
            for host in a, b:
                assert "ibex-sim:" not in host.testpmd.quit()

    def test_ping_and_ping_6(self, network):
        _, a, b = network
        for size in "0", "1400", "8000":
            a.ping(b.ipv4, "-s", size)
            b.ping(a.ipv6, "-s", size)
        assert b.mac_of(a.ipv4) == b.mac_of(a.ipv6)

    def test_a_dhcp_lease(self, network):
        assert lease(*network[1:]) == "10.0.0.77"

    def test_multicast_streams(self, network):
        _, a, b = network
        stream(a, b, "239.129.1.2")
        stream(b, a, "ff15::abcd:1:2")

    def test_a_stack_that_sends_no_mld_is_solicited(self, network):
        _, a, b = network
        addresses = "fd00::1:77", "fd00::2:77"
        stack = b.start(sys.executable, "-BS", tree.ROOT / "test/system/silent_stack.py",
                        b.interface, *addresses)
        for address in addresses:
            a.ping(address)
        stack.popen.terminate()

    def test_an_iperf3_transfer(self, network):
        _, a, b = network
        assert_tcp_carries(a, b, megabytes=32)


@pytest.mark.parametrize("datapath", DATAPATHS, scope="class")
class TestHealing:
    @pytest.fixture(scope="class")
    def network(self, datapath, tmp_path_factory):
        partitions = tmp_path_factory.mktemp("sm") / "partitions.conf"
        partitions.write_text(PARTITION.format(members="ALL=full"))
        with Lab("--partitions", partitions) as lab:
            a, b = host_pair(lab, f"datapath={datapath},pkey=0x8001")
            a.reach(b.ipv4)
            yield lab, a, b, b.mac_of(a.ipv4)

    @staticmethod
    def assert_heals(network):
        """Ping with the hosts' neighbour caches, and then without, which needs multicast."""
        _, a, b, mac = network
        a.ping(b.ipv4)
        for host in a, b:
            host.ip("neighbour flush all")
        b.ping(a.ipv4)
        a.ping(b.ipv6)
        assert b.mac_of(a.ipv4) == mac

    def test_ping_resumes_within_5_s_of_opensms_return(self, network):
        lab, a, b, _ = network
        lab.ctl("sm", "stop")
        # With no subnet manager, a port that loses its link cannot come back.
        lab.ctl("cable", "mlx5_2", "down")
        lab.ctl("cable", "mlx5_2", "up")
        a.testpmd.wait_for_link(0, "DOWN")
        assert not a.answers(b.ipv4)
        lab.ctl("sm", "start")
        returned = time.monotonic()
        a.reach(b.ipv4)
        assert time.monotonic() - returned < 5
        self.assert_heals(network)

    def test_after_an_sm_restart(self, network):
        network[0].ctl("sm", "restart")
        self.assert_heals(network)

    def test_after_a_lid_change(self, network):
        network[0].ctl("lid", "mlx5_2", "77")
        self.assert_heals(network)

    def test_after_the_p_key_moves_in_its_table(self, network):
        network[0].ctl("pkeys", "mlx5_2", "ffff", "0", "0", "8001")
        self.assert_heals(network)

    def test_after_the_partition_was_taken_away(self, network):
        lab, a, b, _ = network
        partitions = lab.folder / "partitions.conf"
        partitions.write_text(PARTITION.format(members="0x0002c903001be003=full"))
        lab.ctl("partitions", partitions)
        a.testpmd.wait_for_link(0, "DOWN")
        a.testpmd.expect("0x8001")
        assert not a.answers(b.ipv4)
        partitions.write_text(PARTITION.format(members="ALL=full"))
        lab.ctl("partitions", partitions)
        self.assert_heals(network)

    def test_after_a_pulled_cable(self, network):
        lab, a, b, _ = network
        lab.ctl("cable", "mlx5_3", "down")
        b.testpmd.wait_for_link(0, "DOWN")
        assert not a.answers(b.ipv4)
        lab.ctl("cable", "mlx5_3", "up")
        lab.ctl("sm", "wait")
        self.assert_heals(network)


def dissect(capture, display_filter, *fields):
    """Return the distinct rows of these fields. tshark reports a bad checksum as an error."""
    output = tree.run("sh", "-c", '"$@" 2>/dev/null', "-", "tshark", "-n", "-r", capture,
                      "-o", "ip.check_checksum:true", "-o", "udp.check_checksum:true",
                      "-Y", display_filter, "-Tfields", "-Eoccurrence=f",
                      *(f"-e{field}" for field in fields))
    return {tuple(line.split("\t")) for line in output.splitlines()}


@pytest.mark.parametrize("datapath", DATAPATHS)
def test_tshark_finds_the_wire_well_formed(tmp_path, datapath):
    capture, partitions = tmp_path / "wire.pcap", tmp_path / "partitions.conf"
    partitions.write_text(PARTITION.format(members="ALL=full"))
    with Lab("--capture", capture, "--partitions", partitions) as lab:
        a, b = host_pair(lab, f"datapath={datapath},pkey=0x8001")
        a.ping(b.ipv4)
        a.ping(b.ipv6)
        lease(a, b)
        stream(a, b, "239.129.1.2")
        of_a, of_b = (link_address(host.testpmd, 0).hex() for host in (a, b))

    ipoib = "infiniband.bth.destqp > 1"
    assert not dissect(capture, "_ws.malformed || _ws.expert.severity == error", "frame.number")
    assert not dissect(capture, f"{ipoib} && !(arp || ip || ipv6)", "frame.number")
    assert dissect(capture, ipoib, "infiniband.bth.p_key", "infiniband.deth.q_key") == {
        (str(0x8001), "0x0000000000000b1b")}
    assert dissect(capture, "infiniband.grh", "infiniband.bth.destqp") == {("0xffffff",)}
    for display_filter, mgid in [("arp || dhcp", "ff12:401b:8001::ffff:ffff"),
                                 ("ip.dst == 239.129.1.2", "ff12:401b:8001::f81:102"),
                                 ("ipv6.dst == ff02::1:ff00:2", "ff12:601b:8001::1:ff00:2")]:
        assert dissect(capture, f"infiniband.grh && ({display_filter})",
                       "infiniband.grh.dgid") == {(mgid,)}
    assert dissect(capture, "arp", "arp.hw.type", "arp.hw.size", "arp.src.proto_ipv4",
                   "arp.src.hw") == {("32", "20", a.ipv4, of_a), ("32", "20", b.ipv4, of_b)}
    assert dissect(capture, "icmpv6.opt.linkaddr && ipv6.src == fd00::/64", "ipv6.src",
                   "icmpv6.checksum.status", "icmpv6.opt.length", "icmpv6.opt.linkaddr") == {
        (a.ipv6, "1", "3", "0000" + of_a), (b.ipv6, "1", "3", "0000" + of_b)}
    assert dissect(capture, "dhcp", "dhcp.hw.type", "dhcp.hw.len", "dhcp.flags") == {
        ("0x20", "0", "0x8000")}
