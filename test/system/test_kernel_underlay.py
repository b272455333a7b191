# SPDX-License-Identifier: BSD-3-Clause
"""Hardware offloads on the QPN of a kernel interface, with Linux's ib_ipoib as the peer.

    guest's tap0  ---  testpmd, on the child ibu of ib0 (mlx5_2)  ---  ib1 (mlx5_3), in a namespace
"""

import contextlib
import itertools
import re
import signal
import socket
import struct
import sys

import pytest

import tree
from hosts import INTERFACE, KernelHost, Namespace, stream
from lab import Lab, wait_until
from test_dts import toeplitz

pytestmark = pytest.mark.full

QUEUES = 4
MAC = "02:00:00:00:00:01"
TSO_SEGMENT_SIZE = 300
PARTITIONS = ("Default=0x7fff,ipoib: ALL=full;\nblue=0x0001,ipoib: ALL=full;\n"
              "red=0x0002,ipoib: ALL=limited;\ngreen=0x0003,ipoib: ALL=full;\n"
              "jumbo=0x0004,ipoib,mtu=5: ALL=full;\n")
FLOWS, ROUNDS = 16, 3
FIRST_PORT, DISCARD_PORT = 5000, 9
# Flow N has N bytes more than flow 0, so that testpmd's report of a frame tells its flow.
FIRST_PAYLOAD = 200
SEND_FLOWS = f"""
import socket, sys
family = socket.AF_INET6 if ":" in sys.argv[1] else socket.AF_INET
for flow in {ROUNDS} * list(range({FLOWS})):
    with socket.socket(family, socket.SOCK_DGRAM) as sender:
        sender.bind(("", {FIRST_PORT} + flow))
        sender.sendto(bytes({FIRST_PAYLOAD} + flow), (sys.argv[1], {DISCARD_PORT}))
"""
SEND_BAD_UDP = """
import socket, sys
socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_UDP).sendto(
    bytes.fromhex("1388 0009 0064 0bad").ljust(100, b"\\0"), (sys.argv[1], 0))
"""
TCP_DATA = "import random, socket, sys; data = random.Random(1).randbytes(500000)\n"
SEND_TCP = TCP_DATA + "socket.create_connection((sys.argv[1], 5201)).sendall(data)"
RECEIVE_TCP = TCP_DATA + """
server = socket.create_server(("", 5201), family=socket.AF_INET6, dualstack_ipv6=True)
print("listening")
assert server.accept()[0].makefile("rb").read() == data
"""


def assert_tcp_carries(client, server, version="ipv4"):
    receiver = server.start(sys.executable, "-BSc", RECEIVE_TCP)
    receiver.expect("listening")
    client.run(sys.executable, "-BSc", SEND_TCP, getattr(server, version))
    receiver.wait()
    assert server.run("nstat", "-asz", "TcpInCsumErrors").split()[2] == "0"


def add_child(lab, name, *options, parent="ib0"):
    lab.run("sh", "-c", f"ip link add link {parent} name {name} type ipoib {' '.join(options)} && "
            f"sysctl -qw net.ipv6.conf.{name}.disable_ipv6=1 && ip link set {name} up")


def kernel_address(lab, netdev):
    return lab.run("cat", f"/sys/class/net/{netdev}/address").strip()


class Underlay(Namespace):
    """The guest's own network stack, behind a tap and a port that borrows the QPN of ibu."""

    def __init__(self, lab):
        self.lab, self.interface, self._enter = lab, INTERFACE, []
        self.ipv4, self.ipv6 = "10.0.0.1", "fd00::1"
        # ib0 is in this namespace too, and must not answer for the tap's address.
        lab.run("sysctl", "net.ipv4.conf.all.arp_ignore=1")
        add_child(lab, "ibu")
        self.peer = KernelHost(lab, 2, "ib1")
        self.testpmd = lab.testpmd(
            f"dev=mlx5_2,underlay=ibu,mac={MAC}", f"net_tap0,iface={INTERFACE},mac={MAC}",
            options=[f"--rxq={QUEUES}", f"--txq={QUEUES}", "--rss-udp", "--enable-rx-cksum",
                     "--forward-mode=csum", "--no-flush-rx", "--disable-device-start"])
        for line in ("port config 0 rx_offload rss_hash on", "csum set ip hw 0",
                     "csum set tcp hw 0", "csum set udp hw 0", f"tso set {TSO_SEGMENT_SIZE} 0",
                     "csum mac-swap off 0", "csum mac-swap off 1", "port start all", "start"):
            self.testpmd(line)
        self.testpmd.wait_for_link(0)
        self._add_addresses()

    def _state(self):
        counts = {name: value for name, value in self.testpmd.xstats(0).items() if value}
        return f"{self.testpmd.output}\n{counts}"

    def port(self, number=0):
        return self.testpmd.telemetry(f"/ibex/port,{number}")

    def xstat(self, name):
        return self.testpmd.telemetry("/ethdev/xstats,0")[name]

    @contextlib.contextmanager
    def broken(self, fault):
        self.lab.ctl("underlay", "mlx5_2", fault)
        try:
            yield
        finally:
            self.lab.ctl("underlay", "mlx5_2", "works")

    def restart(self, *lines):
        for line in "stop", "port stop 0", *lines, "port start 0", "start":
            assert "Fail" not in self.testpmd(line)
        self.testpmd.wait_for_link(0)

    @contextlib.contextmanager
    def without_tso(self):
        """With TSO, testpmd asks for UDP to be segmented too, and so drops it."""
        self.restart("tso set 0 0")
        try:
            yield
        finally:
            self.restart(f"tso set {TSO_SEGMENT_SIZE} 0")

    def reports(self, script, address, lengths, count):
        """Run a script on the peer. Return testpmd's reports of the frames with these lengths."""
        def found():
            reports = re.findall(r"(?s)port 0/queue \d+: received.*?(?=port \d/queue|\Z)",
                                 self.testpmd.output[start:])
            return [frame for frame in re.findall(r"(?s)src=.*?ol_flags:[^\n]*\n", "".join(reports))
                    if int(re.search(r"length=(\d+)", frame)[1]) in lengths]

        self.peer.reach(address)
        self.testpmd("set verbose 1")
        start = len(self.testpmd.output)
        self.peer.run(sys.executable, "-BSc", script, address)
        wait_until(lambda: len(found()) >= count, explain=lambda: self.testpmd.output[start:])
        self.testpmd("set verbose 0")
        assert len(found()) == count
        return found()

    def rss_key(self):
        return bytes.fromhex(re.search(r"\b[0-9A-F]{80}\b",
                                       self.testpmd("show port 0 rss-hash key"))[0])

    def assert_steered(self, version="ipv4", with_ports=True, table=range(QUEUES)):
        """Each packet has its flow's Toeplitz hash, and is on that queue. Return the queues."""
        family, ip_header = (socket.AF_INET, 20) if version == "ipv4" else (socket.AF_INET6, 40)
        addresses = b"".join(socket.inet_pton(family, getattr(host, version))
                             for host in (self.peer, self))
        first, key, queues = 14 + ip_header + 8 + FIRST_PAYLOAD, self.rss_key(), set()
        for report in self.reports(SEND_FLOWS, getattr(self, version),
                                   range(first, first + FLOWS), FLOWS * ROUNDS):
            flow = int(re.search(r"length=(\d+)", report)[1]) - first
            ports = struct.pack("!HH", FIRST_PORT + flow, DISCARD_PORT)
            expected = toeplitz(key, addresses + ports * with_ports)
            assert f"RSS hash={expected:#x} " in report
            assert f"Receive queue={table[expected % len(table)]:#x}\n" in report
            assert "RX_L4_CKSUM_GOOD" in report
            queues.add(table[expected % len(table)])
        return queues

    def attach(self, devargs):
        """Probe a further port, and return the output. A port that opens is number 2."""
        return self.testpmd(f"port attach net_ibex2,{devargs}")

    @contextlib.contextmanager
    def further_port(self, devargs):
        self.testpmd("stop")
        assert "Port 2 is attached" in self.attach(devargs)
        try:
            yield
        finally:
            for line in "port stop 2", "port detach 2", "start":
                self.testpmd(line)


@pytest.fixture(scope="class")
def ours(tmp_path_factory):
    partitions = tmp_path_factory.mktemp("sm") / "partitions.conf"
    partitions.write_text(PARTITIONS)
    with Lab("--real-kernel", "--partitions", partitions,
             "--profile", "mlx5_4=basic-ipoib") as lab:
        underlay = Underlay(lab)
        yield underlay
        underlay.testpmd.quit()
        left = lab.numbers("objects", "mlx5_2")
        assert not any(left.values()), left
    # The kernel cannot destroy the QP of an interface that is deleted while a port sends from it.
    assert [line for line in lab.complaints if "other objects still use QP" not in line] == []


@pytest.mark.xdist_group("underlay")
class TestOffloads:
    def test_the_link_address_is_the_interfaces(self, ours):
        for version in "ipv4", "ipv6":
            ours.peer.ping(getattr(ours, version))
        assert (ours.peer.mac_of(ours.ipv4) == ours.peer.mac_of(ours.ipv6) ==
                ours.port()["LinkAddress"] == kernel_address(ours.lab, "ibu"))

    def test_the_flows_of_one_peer_spread_and_each_stays_on_its_queue(self, ours):
        assert ours.assert_steered() == set(range(QUEUES))

    def test_tcp_with_tso_and_checksums(self, ours):
        def frames():
            xstats = [ours.testpmd.telemetry(f"/ethdev/xstats,{port}") for port in range(2)]
            return xstats[1]["rx_good_packets"], xstats[0]["tx_good_packets"]

        before = frames()
        assert_tcp_carries(ours, ours.peer)
        from_tap, sent = (after - first for first, after in zip(before, frames()))
        assert sent > 3 * from_tap
        assert ours.peer.ip("-s link show ib1")[0]["stats64"]["rx"]["packets"] >= sent
        assert_tcp_carries(ours.peer, ours)
        assert ours.testpmd.telemetry("/ethdev/stats,0")["oerrors"] == 0

    def test_a_route_that_does_not_work_fails_the_start(self, ours):
        add_child(ours.lab, "broken")
        wait_until(lambda: ours.ip("link show broken")[0]["operstate"] == "UP")
        with ours.further_port("dev=mlx5_2,underlay=broken"):
            for fault, cause in [
                    ("no-steering", "a datagram to the port itself did not come back"),
                    ("no-hash", "does not hash flows"),
                    ("no-rx-checksum", "does not verify checksums"),
                    ("any-rx-checksum", "takes bad checksums for good"),
                    ("no-tx-checksum", "does not write checksums"),
                    ("no-tso", "a TSO packet failed: bad descriptor")]:
                with ours.broken(fault):
                    output = ours.testpmd("port start 2")
                assert re.search(f"underlay=broken: .*{cause}.*leave underlay= out", output), output
                assert "Fail to start port 2" in output
            assert "Fail" not in ours.testpmd("port start 2")
            ours.testpmd.wait_for_link(2)

    @pytest.mark.long
    def test_ipv6_has_rss_and_tso(self, ours):
        assert ours.assert_steered("ipv6") == set(range(QUEUES))
        assert_tcp_carries(ours, ours.peer, "ipv6")

    @pytest.mark.long
    def test_the_key_the_types_and_the_table_change_on_a_running_port(self, ours):
        old_key = ours.rss_key()
        ours.testpmd(f"port config 0 rss-hash-key ipv4-udp {bytes(range(7, 247, 6)).hex()}")
        assert ours.rss_key() != old_key
        ours.assert_steered()
        for version in "ipv4", "ipv6":
            ours.testpmd("port config all rss ip")
            assert len(ours.assert_steered(version, with_ports=False)) == 1
        ours.testpmd("port config all rss udp")
        for table in [3, 1], range(QUEUES):
            for first in range(0, 512, 8):
                ours.testpmd("port config 0 rss reta " + ",".join(
                    f"({i},{table[i % len(table)]})" for i in range(first, first + 8)))
            assert ours.assert_steered(table=table) == set(table)

    @pytest.mark.long
    def test_the_checksums_are_the_adapters(self, ours):
        def flags():
            return ours.reports(SEND_BAD_UDP, ours.ipv4, [14 + 20 + 100], 1)[0]

        def assert_peer_counts(counter):
            before = ours.peer.run("nstat", "-asz", counter).split()[2]
            ours.run(sys.executable, "-BSc", SEND_BAD_UDP, ours.peer.ipv4)
            wait_until(lambda: ours.peer.run("nstat", "-asz", counter).split()[2] != before)

        assert "RX_L4_CKSUM_BAD" in flags()
        with ours.broken("any-rx-checksum"):
            assert "RX_L4_CKSUM_GOOD" in flags()
        with ours.without_tso():
            ours.reach(ours.peer.ipv4)
            assert_peer_counts("UdpNoPorts")
            with ours.broken("no-tx-checksum"):
                assert_peer_counts("UdpInCsumErrors")

    @pytest.mark.long
    def test_multicast_that_the_kernel_has_joined_too_arrives_once(self, ours):
        ours.ip("address add 239.129.1.2/32 dev ibu autojoin")
        copies = ours.xstat("rx_ipoib_underlay_multicast_packets")
        stream(ours.peer, ours, "239.129.1.2")
        assert ours.xstat("rx_ipoib_underlay_multicast_packets") >= copies + 200
        ours.ip("address flush dev ibu")
        stream(ours.peer, ours, "ff15::abcd:1:2")

    @pytest.mark.long
    def test_its_own_multicast_does_not_come_back(self, ours):
        own = ours.xstat("rx_ipoib_own_multicast_packets")
        with ours.without_tso():
            stream(ours, ours.peer, "224.0.0.1")
        assert ours.xstat("rx_ipoib_own_multicast_packets") >= own + 100

    @pytest.mark.long
    def test_the_interface_gets_nothing_and_its_parent_keeps_its_own(self, ours):
        def received():
            return ours.ip("-s link show ibu")[0]["stats64"]["rx"]["packets"]

        before = received()
        ours.ip("address add 10.0.1.1/24 dev ib0")
        ours.peer.ip("address add 10.0.1.2/24 dev ib1")
        for address in "10.0.1.1", ours.ipv4:
            ours.peer.ping(address)
        assert ours.peer.mac_of("10.0.1.1") == kernel_address(ours.lab, "ib0")
        assert received() == before
        ours.ip("address del 10.0.1.1/24 dev ib0")
        ours.peer.ip("address del 10.0.1.2/24 dev ib1")

    @pytest.mark.long
    def test_a_further_mac_receives_beside_the_borrowed_qpn(self, ours):
        ours.ip(f"link add link {INTERFACE} name guest type macvlan")
        ours.ip("link set guest up")
        ours.ip("address add 10.0.2.1/24 dev guest")
        ours.peer.ip("address add 10.0.2.2/24 dev ib1")
        ours.peer.ping("10.0.2.1")
        assert ours.peer.mac_of("10.0.2.1") != ours.port()["LinkAddress"]
        ours.ip("link del guest")
        ours.peer.ip("address del 10.0.2.2/24 dev ib1")


@pytest.mark.long
@pytest.mark.xdist_group("underlay-faults")
class TestFaults:
    @pytest.mark.parametrize("devargs, message", [
        ("dev=mlx5_2,underlay=absent", "no such interface: load ib_ipoib"),
        ("dev=mlx5_2,underlay=lo", "it is no IPoIB interface"),
        ("dev=mlx5_2,underlay=ib2", "it is on another port than mlx5_2"),
        ("dev=mlx5_2,underlay=ib0,pkey=0x8001", "its P_Key is 0xffff, and not 0x8001"),
        ("dev=mlx5_4,underlay=ib2", "it does not run enhanced IPoIB"),
        ("dev=mlx5_2,underlay=ib0,datapath=verbs", "leave datapath=verbs out"),
        ("dev=mlx5_0,underlay=ib0", "underlay= is for IPoIB, but mlx5_0.* is an Ethernet port"),
        ("dev=mlx5_2,underlay=ibu", "another ibex port has borrowed its QPN"),
        ("dev=mlx5_2,underlay=a_name_of_16_bytes", "give the name of a kernel IPoIB interface"),
    ])
    def test_a_wrong_interface_is_refused(self, ours, devargs, message):
        output = ours.attach(devargs)
        assert re.search(message, output) and "Failed to attach" in output, output

    def test_connected_mode_is_refused(self, ours):
        ours.ip("link set ib2 type ipoib mode connected")
        assert "it is in connected mode" in ours.attach("dev=mlx5_4,underlay=ib2")
        ours.ip("link set ib2 type ipoib mode datagram")

    @pytest.mark.parametrize("netdev, inside, message", [
        ("ibu", [], "another ibex port has borrowed its QPN"),
        ("ib0", ["setpriv", "--bounding-set=-net_raw"], "underlay=ib0: .*with CAP_NET_RAW"),
    ], ids=["borrowed", "no_cap_net_raw"])
    def test_another_process_is_refused(self, ours, netdev, inside, message):
        command = ours.lab.testpmd_command(f"dev=mlx5_2,underlay={netdev}")
        process = ours.lab.start(*inside, *command)
        process.expect(message)
        process.popen.terminate()
        process.wait(None)

    def test_an_interface_must_be_up_only_for_the_start(self, ours):
        ours.ip("link add link ib0 name late type ipoib")
        with ours.further_port("dev=mlx5_2,underlay=late"):
            assert "it is down: run `ip link set late up`" in ours.testpmd("port start 2")
            ours.ip("link set late up")
            assert "Fail" not in ours.testpmd("port start 2")
            ours.testpmd.wait_for_link(2)

    def test_the_partition_is_the_interfaces(self, ours):
        add_child(ours.lab, "blue", "pkey 0x8001")
        with ours.further_port("dev=mlx5_2,underlay=blue"):
            ours.testpmd("port start 2")
            ours.testpmd.wait_for_link(2)
            assert int(str(ours.port(2)["PKey"]), 0) == 0x8001

    def test_a_limited_member_is_refused(self, ours):
        add_child(ours.lab, "red", "pkey 0x8002")
        with ours.further_port("dev=mlx5_2,underlay=red"):
            assert "make the port a full member" in ours.testpmd("port start 2")

    def test_the_link_follows_the_interface_down_and_up(self, ours):
        ours.peer.ping(ours.ipv4)
        ours.ping(ours.peer.ipv4)
        for _ in range(2):
            ours.ip("link set ibu down")
            ours.testpmd.wait_for_link(0, "DOWN")
            assert "run `ip link set ibu up`" in ours.port()["WaitingFor"]
            dropped = ours.xstat("tx_ipoib_link_down_errors")
            assert not ours.answers(ours.peer.ipv4)
            wait_until(lambda: ours.xstat("tx_ipoib_link_down_errors") > dropped)
            ours.ip("link set ibu up")
            ours.peer.ping(ours.ipv4)
        assert ours.assert_steered() == set(range(QUEUES))

    def test_an_interface_that_replaces_a_deleted_one_is_announced(self, ours):
        ours.peer.ping(ours.ipv4)
        old = ours.peer.mac_of(ours.ipv4)
        ours.ip("link del ibu")
        ours.testpmd.wait_for_link(0, "DOWN")
        assert "no such interface" in ours.port()["WaitingFor"]
        add_child(ours.lab, "ibu")
        new = kernel_address(ours.lab, "ibu")
        wait_until(lambda: ours.peer.mac_of(ours.ipv4) == new != old)
        assert ours.assert_steered() == set(range(QUEUES))
        assert_tcp_carries(ours, ours.peer)

    @pytest.mark.parametrize("fault", ["error-cqe", "error-event queue", "error-event cq"])
    @pytest.mark.parametrize("direction", ["rx", "tx"])
    def test_a_failed_queue_recovers(self, ours, direction, fault):
        def recovered():
            """The fault may hit the slow path, or a queue that then has no further burst."""
            ours.lab.ctl(command, "mlx5_2", direction, *kind)
            ours.peer.ping(ours.ipv4)
            return ours.xstat(f"{direction}_queue_recoveries") > recoveries

        command, *kind = fault.split()
        ours.peer.ping(ours.ipv4)
        recoveries = ours.xstat(f"{direction}_queue_recoveries")
        wait_until(recovered)
        assert ours.assert_steered() == set(range(QUEUES))

    def test_a_stopped_queue_gets_nothing_and_starts_again(self, ours):
        ours.peer.ping(ours.ipv4)
        for direction in "rxq", "txq":
            for verb in "stop", "start":
                ours.testpmd("stop")
                for queue in range(QUEUES):
                    ours.testpmd(f"port 0 {direction} {queue} {verb}")
                ours.testpmd("start")
                if verb == "stop":
                    assert not ours.peer.answers(ours.ipv4, "-W2")
            ours.peer.ping(ours.ipv4)

    def test_the_link_address_outlasts_new_queues(self, ours):
        for descriptors in 128, 512:
            ours.restart(f"port config 0 rxq 0 ring_size {descriptors}", "port config mtu 0 1400")
            assert ours.assert_steered() == set(range(QUEUES))
            assert ours.port()["LinkAddress"] == kernel_address(ours.lab, "ibu")

    @pytest.mark.parametrize("scatter", [True, False], ids=["chained", "too_long"])
    def test_4092_bytes_take_two_mbufs_or_are_counted(self, ours, scatter):
        name = f"jumbo{scatter:d}"
        add_child(ours.lab, name, "pkey 0x8004")
        add_child(ours.lab, f"far{scatter:d}", "pkey 0x8004", parent="ib2")
        peer = KernelHost(ours.lab, 5 + scatter, f"far{scatter:d}")
        peer.ip(f"link set far{scatter:d} mtu 4092")
        ours.testpmd("stop")
        echo = ours.lab.testpmd(f"dev=mlx5_2,underlay={name}", options=[
            "--forward-mode=icmpecho", *scatter * ["--enable-scatter", "--max-pkt-len=4110"]])
        echo("start")
        if scatter:
            peer.ping("10.0.0.99", "-Mdo", "-s4064")
        else:
            peer.reach("10.0.0.99")
            assert not peer.answers("10.0.0.99", "-Mdo", "-s4064")
            peer.ping("10.0.0.99", "-Mdo", "-s2016")
        xstats = echo.xstats(0)
        assert (xstats["rx_errors"], xstats["rx_queue_recoveries"]) == (not scatter, 0)
        echo.quit()
        ours.testpmd("start")

    def test_a_secondary_process_receives_and_sends(self, ours):
        def testpmd(*eal):
            return ours.lab.start_testpmd([
                "env", "RUNTIME_DIRECTORY=/tmp", "dpdk-testpmd", "-d", "librte_net_ibex.so",
                "--no-pci", "--iova-mode=va", *eal, "--", "--total-num-mbufs=4096",
                "--forward-mode=icmpecho"])

        add_child(ours.lab, "shared", "pkey 0x8001")
        add_child(ours.lab, "far", "pkey 0x8001", parent="ib2")
        peer = KernelHost(ours.lab, 3, "far")
        ours.testpmd("stop")
        primary = testpmd("--lcores=(0,1)@0", "--vdev=net_ibex0,dev=mlx5_2,underlay=shared")
        secondary = testpmd("--lcores=(2,3)@1", "--proc-type=secondary")
        assert not peer.answers("10.0.0.99")
        secondary("start")
        peer.ping("10.0.0.99")
        assert peer.mac_of("10.0.0.99") == kernel_address(ours.lab, "shared")
        for process in secondary, primary:
            process.quit()
        ours.testpmd("start")

    def test_l3fwd_power_is_woken_by_each_queue_and_by_multicast(self, ours):
        def assert_woken(queues, send):
            def woken_twice():
                send()
                return all(power.output[start:].count(f"rx interrupt on port 0 queue {queue}") >= 2
                           for queue in queues)

            # An lcore that is awake anyway reports nothing. A second time shows that it re-arms.
            start = len(power.output)
            wait_until(woken_twice, explain=lambda: power.output)

        add_child(ours.lab, "sleepy", "pkey 0x8003")
        add_child(ours.lab, "waker", "pkey 0x8003", parent="ib2")
        peer = KernelHost(ours.lab, 4, "waker")
        peer.run("sysctl", "net.ipv6.conf.waker.disable_ipv6=1")
        peer.ip(f"neighbour add 10.0.0.99 lladdr {kernel_address(ours.lab, 'sleepy')} dev waker")
        ours.testpmd("stop")
        power = ours.lab.start(
            tree.BUILD / "test/dpdk-l3fwd-power", "-d", "librte_net_ibex.so", "--no-pci",
            "--lcores=(0,1)@1", "--vdev=net_ibex0,dev=mlx5_2,underlay=sleepy", "--", "-p1",
            "--config=(0,0,0),(0,1,1)")
        power.expect("entering main (interrupt )?loop on lcore 1")
        assert_woken([0, 1], lambda: peer.run(sys.executable, "-BSc", SEND_FLOWS, "10.0.0.99"))
        assert_woken([0], lambda: peer.answers("224.0.0.1", "-Iwaker"))
        power.popen.send_signal(signal.SIGINT)
        assert "won't enable" not in power.wait()
        ours.testpmd("start")

    @pytest.mark.long
    def test_the_longest_rx_ring_fills_and_both_rings_wrap(self, ours):
        """Port 1 fills the Rx ring of port 0, which only then polls and returns the packets."""
        def run(port, mode, start, counter, count):
            for line in f"set portlist {port}", f"set fwd {mode}", start:
                testpmd(line)
            wait_until(lambda: testpmd.telemetry(f"/ethdev/xstats,{port}")[counter] == count,
                       explain=lambda: testpmd(f"show port xstats {port}"))
            testpmd("stop")

        longest, packets = 32768, 32768 - 32
        add_child(ours.lab, "longest", "pkey 0x8001")
        ours.testpmd("stop")
        testpmd = ours.lab.testpmd(
            "dev=mlx5_2,underlay=longest",
            f"dev=mlx5_3,pkey=0x8001,neighbor={MAC}@{kernel_address(ours.lab, 'longest')}",
            eal=["-m", "512"],
            options=[f"--rxd={longest}", f"--txd={longest}", "--total-num-mbufs=110000",
                     f"--eth-peer=1,{MAC}", "--port-topology=loop", "--no-flush-rx"])
        for port in 0, 1:
            testpmd.wait_for_link(port)
        testpmd("set burst tx delay 1000 retry 1000")
        for total in range(packets, 4 * packets, packets):
            run(1, "io retry", f"start tx_first {packets // 32}", "tx_good_packets", total)
            run(0, "macswap retry", "start", "tx_good_packets", total)
            run(1, "rxonly", "start", "rx_good_packets", total)
        testpmd.quit()
        ours.testpmd("start")

    def test_a_failed_command_leaks_nothing(self, ours):
        """Each command of a kind fails in turn, until the start has no more of them."""
        add_child(ours.lab, "unlucky")
        with ours.further_port("dev=mlx5_2,underlay=unlucky"):
            for line in "port start 2", "port stop 2":
                assert "Fail" not in ours.testpmd(line)
            objects = ours.lab.numbers("objects", "mlx5_2")
            for call in "create_qp", "create_flow":
                for skip in itertools.count():
                    ours.lab.ctl("fail", "mlx5_2", call, "ENOMEM", skip)
                    output = ours.testpmd("port start 2")
                    ours.testpmd("port stop 2")
                    if ours.lab.ctl("fail", "mlx5_2") != "none\n":
                        break
                    assert "Fail to start port 2" in output
                ours.lab.ctl("fail", "mlx5_2", "none")
                assert skip > 0 and "Fail" not in output
                assert ours.lab.numbers("objects", "mlx5_2") == objects

    def test_a_reset_finds_the_interface_that_returns(self, ours):
        ours.lab.ctl("fatal", "mlx5_2")
        ours.testpmd.wait_for_link(0, "DOWN")
        ours.lab.ctl("restore", "mlx5_2")
        for line in "stop", "port stop 0", "port reset 0":
            ours.testpmd(line)
        assert "no such interface" in ours.testpmd("port start 0")
        add_child(ours.lab, "ibu")
        for line in "port start 0", "start":
            assert "Fail" not in ours.testpmd(line)
        ours.peer.ping(ours.ipv4)
        assert ours.assert_steered() == set(range(QUEUES))
