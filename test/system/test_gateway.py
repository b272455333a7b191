# SPDX-License-Identifier: BSD-3-Clause
"""app/example's gateway between two Linux hosts. test_kernel_applications.py has it on ib_ipoib."""

import contextlib
import re
import socket
import struct
import sys
from types import SimpleNamespace

import pytest

import gateway
import tree
from gateway import ADDRESSES, ETHERNET_HOST, INFINIBAND_HOST, IPOIB_MTU, Gateway
from hosts import INTERFACE, LinuxHost, queue_packets
from lab import Lab, wait_until

VERSIONS = ["ipv4", "ipv6"]
OWN = {"ipv4": ("10.0.1.1", "10.0.2.1"), "ipv6": ("fd01::1", "fd02::1")}
PING_HEADERS = {"ipv4": 28, "ipv6": 48}
ETHERNET_MAC = "02:00:00:00:01:01"
ROUTES = ["--route=10.0.0.0/8,10.0.1.2", "--route=10.9.0.0/16,10.0.2.2", "--route=::/0,fd01::2",
          "--route=fd09::/16,fd02::2"]
SEND_FRAMES = """
import socket, sys
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
for frame in sys.stdin:
    link.sendto(bytes.fromhex(frame), (sys.argv[1], 0))
"""


@contextlib.contextmanager
def start_network(*options):
    with Lab() as lab:
        def start(ports=(f"dev=mlx5_0,mac={ETHERNET_MAC}", "dev=mlx5_2")):
            return Gateway(lab.start(*gateway.command(*ADDRESSES, *options, ports=ports)))

        left, right = (LinuxHost(lab, number, f"dev={device}", **addresses,
                                 options=["--mbuf-size=4608"])
                       for number, device, addresses in [(1, "mlx5_1", ETHERNET_HOST),
                                                         (2, "mlx5_3", INFINIBAND_HOST)])
        right.ip(f"link set {INTERFACE} mtu {IPOIB_MTU}")
        gateway.add_routes(left, right)
        network = SimpleNamespace(lab=lab, left=left, right=right, start=start, gateway=start())
        yield network
        network.gateway.stop()


def ping_once(host, address, *options):
    return host.run("ping", "-n", "-c1", "-W30", *options, address, status=None)


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    return struct.pack("!H", -total % 0xffff)


def frame(ether_type, payload, to=ETHERNET_MAC):
    return bytes.fromhex(f"{to}02:00:00:00:00:01{ether_type:04x}".replace(":", "")) + payload


def ipv4(source="10.0.1.2", to="10.0.2.2", payload=bytes(8), protocol=17, ttl=64, first=0x45,
         length=None, offset=0):
    start = struct.pack("!BxH2xHBB", first, length or 20 + len(payload), offset, ttl, protocol)
    addresses = socket.inet_aton(source) + socket.inet_aton(to)
    return frame(0x0800, start + checksum(start + addresses) + addresses + payload)


def ipv6(source="fd01::2", to="fd02::2", payload=bytes(8), protocol=17, hops=64, length=None):
    addresses = b"".join(socket.inet_pton(socket.AF_INET6, address) for address in (source, to))
    if protocol == socket.IPPROTO_ICMPV6:
        pseudo_header = addresses + struct.pack("!HH", len(payload), protocol)
        payload = payload[:2] + checksum(pseudo_header + payload) + payload[4:]
    return frame(0x86dd, struct.pack("!B3xHBB", 0x60, length or len(payload), protocol, hops)
                 + addresses + payload)


def solicitation(options=b"", hops=255):
    message = b"\x87" + bytes(7) + socket.inet_pton(socket.AF_INET6, "fd01::1") + options
    return ipv6(to="fd01::1", payload=message, protocol=socket.IPPROTO_ICMPV6, hops=hops)


def send(host, frames):
    host.run(sys.executable, "-BSc", SEND_FRAMES, INTERFACE,
             input="".join(f"{frame.hex()}\n" for frame in frames))


def growth(network, frames, name):
    """Send frames from the Ethernet host, wait for all in one counter, and say how each grew."""
    def grown():
        return {key: count - before[key] for key, count in network.gateway.counters().items()}

    before = network.gateway.counters()
    send(network.left, frames)
    wait_until(lambda: grown()[name] >= len(frames), explain=grown)
    return grown()


@pytest.mark.xdist_group("gateway")
class TestRouting:
    @pytest.fixture(scope="class")
    def network(self):
        with start_network(*ROUTES) as network:
            yield network

    @pytest.mark.parametrize("version", VERSIONS)
    def test_it_answers_pings_for_each_address_from_both_sides(self, network, version):
        for host in network.left, network.right:
            for address in OWN[version]:
                host.ping(address, "-s1400")

    @pytest.mark.parametrize("version", VERSIONS)
    def test_tcp_crosses_both_ways_by_path_mtu_discovery(self, network, version):
        gateway.assert_tcp_finds_the_path_mtu(network.left, network.right, version, megabytes=4)

    @pytest.mark.parametrize("version, address", [("ipv4", "10.0.2.7/24"), ("ipv6", "fd02::7/64")])
    def test_the_first_packet_waits_for_a_silent_neighbour(self, network, version, address):
        network.right.reach(getattr(network.left, version))
        network.right.ip(f"address add {address} dev {INTERFACE}"
                         + (" nodad preferred_lft 0" if version == "ipv6" else ""))
        assert "ttl=63" in ping_once(network.left, address.split("/")[0])

    @pytest.mark.parametrize("address", ["10.9.0.1", "fd09::1"])
    def test_the_longest_prefix_gives_the_next_hop(self, network, address):
        network.right.ip_batch("link set lo up", f"address add {address} dev lo")
        network.left.ip(f"route add {address} via {OWN[VERSIONS[':' in address]][0]}")
        network.left.ping(address)

    def test_an_ipv6_default_route_is_none_for_ipv4(self, network):
        network.left.ip("route add 192.0.2.0/24 via 10.0.1.1")
        assert "From 10.0.1.1 icmp_seq=1 Destination Net Unreachable" \
            in ping_once(network.left, "192.0.2.1")

    @pytest.mark.parametrize("version", VERSIONS)
    def test_the_last_hop_is_reported(self, network, version):
        assert re.search(f"From {OWN[version][1]} icmp_seq=1 Time .*exceeded",
                         ping_once(network.right, getattr(network.left, version), "-t1"))
        network.right.ping(getattr(network.left, version), "-t2")

    @pytest.mark.parametrize("version", VERSIONS)
    def test_one_byte_above_the_mtu_is_too_big(self, network, version):
        address, size = getattr(network.left, version), 1500 - PING_HEADERS[version]
        network.right.ip(f"-{version[-1]} route flush cache")
        network.right.ping(address, "-Mdo", f"-s{size}")
        assert re.search(f"From {OWN[version][1]} .*mtu ?= ?1500",
                         ping_once(network.right, address, "-Mdo", f"-s{size + 1}"))

    @pytest.mark.parametrize("options", [["-s2000"], ["-s5000"], ["-s1900", "-R"]],
                             ids=["whole", "fragments", "options"])
    def test_ipv4_without_df_is_fragmented(self, network, options):
        network.right.ip("-4 route flush cache")
        before = network.gateway.counters()["fragmented"]
        network.right.ping(network.left.ipv4, "-Mdont", *options)
        assert network.gateway.counters()["fragmented"] >= before + 20

    @pytest.mark.parametrize("address", ["10.0.2.99", "fd02::99"])
    def test_an_absent_host_is_asked_for_three_times_and_reported(self, network, address):
        def asked():
            return network.right.testpmd.xstats(0)["rx_good_packets"]

        before = asked()
        assert re.search("(Host|Address) [uU]nreachable", ping_once(network.left, address))
        # The host is not in the IPv6 address's solicited-node group.
        assert ":" in address or asked() >= before + 3

    def test_eight_packets_wait_for_a_neighbour(self, network):
        before = network.gateway.counters()
        send(network.left, [ipv4(to="10.0.2.98")] * 20)
        wait_until(lambda: network.gateway.counters()["drop_unresolved"]
                   == before["drop_unresolved"] + 8)
        assert network.gateway.counters()["drop_hold_full"] == before["drop_hold_full"] + 12

    def test_errors_are_limited_in_rate(self, network):
        def limited():
            grown = growth(network, [ipv4(ttl=1)] * 400, "drop_hop_limit")
            assert grown["icmp_errors"] + grown["icmp_rate_limited"] == 400
            return grown["icmp_errors"] and grown["icmp_rate_limited"]

        wait_until(limited)

    def test_no_error_is_sent_about_an_error_or_a_later_fragment(self, network):
        grown = growth(network, [
            ipv4(ttl=1, protocol=socket.IPPROTO_ICMP, payload=b"\3" + bytes(35)),
            ipv4(ttl=1, offset=100),
            ipv6(hops=1, protocol=socket.IPPROTO_ICMPV6, payload=b"\1" + bytes(55)),
            ipv6(hops=1, protocol=socket.IPPROTO_DSTOPTS,
                 payload=b"\x3a" + bytes(7) + b"\1" + bytes(55))], "drop_hop_limit")
        assert grown["icmp_errors"] == grown["icmp_rate_limited"] == 0

    @pytest.mark.parametrize("counter, frames", [
        ("drop_malformed", [
            ipv4(first=0x44), ipv4(first=0x55), ipv4(first=0x4f), ipv4(length=500), ipv4(length=19),
            ipv4()[:24] + b"\0\1" + ipv4()[26:], ipv6(length=500), ipv6()[:14] + bytes(48),
            ipv4(to="10.0.1.1", protocol=socket.IPPROTO_ICMP, payload=b"\x08" + bytes(7)),
            solicitation(hops=254), solicitation(b"\1" + bytes(7)),
            solicitation(b"\1\2" + bytes(6)), solicitation()[:-1] + b"\7",
            frame(0x0806, bytes(28))]),
        ("drop_not_routable", [
            ipv4(to="10.0.2.255"), ipv4(source="10.0.1.255"), ipv4(source="127.0.0.1"),
            ipv4(to="239.1.1.1"), ipv4(source="0.0.0.0"), ipv4(to="169.254.0.1"),
            b"\xff" * 6 + ipv4()[6:], ipv6(source="fe80::1"), ipv6(to="ff15::1"),
            ipv6(to="::ffff:10.0.2.2"), ipv6(source="::")])], ids=["malformed", "not_routable"])
    def test_a_bad_packet_is_counted_and_goes_no_further(self, network, counter, frames):
        grown = growth(network, frames, counter)
        assert (grown[counter], grown["forwarded"], grown["icmp_errors"]) == (len(frames), 0, 0)

    def test_ethernet_flows_spread_over_the_lcores(self, network):
        network.left.reach(network.right.ipv4)
        before = queue_packets(network.gateway.process, 0, gateway.LCORES)
        growth(network, [ipv4(payload=struct.pack("!4H", port, 9, 8, 0)) for port in range(64)],
               "forwarded")
        after = queue_packets(network.gateway.process, 0, gateway.LCORES)
        assert all(now - then >= 16 for now, then in zip(after, before))

    def test_infiniband_hosts_spread_over_the_lcores(self, network):
        network.right.reach("10.0.2.1")
        second = LinuxHost(network.lab, 3, "dev=mlx5_4", ipv4="10.0.2.3", ipv6="fd02::3")
        second.reach("10.0.2.1")
        before = queue_packets(network.gateway.process, 1, gateway.LCORES)
        for host in network.right, second:
            host.ping("10.0.2.1")
        after = queue_packets(network.gateway.process, 1, gateway.LCORES)
        assert all(now - then >= 20 for now, then in zip(after, before))
        second.testpmd.quit()

    def test_hosts_follow_a_new_gateway_on_other_link_addresses(self, network):
        def entries():
            return [host.mac_of(address) for addresses in OWN.values()
                    for host, address in zip((network.left, network.right), addresses)]

        for version in VERSIONS:
            network.left.reach(getattr(network.right, version))
        before = entries()
        network.gateway.stop()
        network.gateway = network.start(["dev=mlx5_0", "dev=mlx5_4"])
        # The hosts send nothing meanwhile, so only an announcement can tell them.
        wait_until(lambda: not set(entries()) & set(before), explain=entries)
        for version in VERSIONS:
            network.left.ping(getattr(network.right, version))


@pytest.mark.xdist_group("gateway_options")
class TestOptions:
    @pytest.fixture(scope="class")
    def network(self):
        with start_network("--ethernet-mtu=4000", "--neighbor-lifetime=1") as network:
            network.left.ip(f"link set {INTERFACE} mtu 4000")
            network.left.testpmd("port config mtu 0 4000")
            yield network

    @pytest.mark.parametrize("version", VERSIONS)
    def test_a_jumbo_frame_is_too_big_for_the_partition(self, network, version):
        assert re.search(f"From {OWN[version][0]} .*mtu ?= ?{IPOIB_MTU}",
                         ping_once(network.left, getattr(network.right, version), "-Mdo", "-s3000"))

    @pytest.mark.parametrize("version", ["ipv4", pytest.param("ipv6", marks=pytest.mark.long)])
    def test_a_busy_neighbour_is_asked_again_and_loses_nothing(self, network, version):
        address = getattr(network.right, version)
        network.left.reach(address)
        before = network.gateway.counters()["consumed"]
        ping = network.left.start("ping", "-n", "-i0.05", address)
        # Each host answers at least twice.
        wait_until(lambda: network.gateway.counters()["consumed"] >= before + 8)
        ping.popen.terminate()
        answered = sorted(map(int, re.findall(r"icmp_seq=(\d+) ttl", ping.wait(None))))
        assert answered and answered == list(range(1, len(answered) + 1))

    @pytest.mark.parametrize("address, prefix", [
        ("10.0.1.8", "/24"), pytest.param("fd01::8", "/64 nodad", marks=pytest.mark.long)])
    def test_a_neighbour_that_has_gone_is_forgotten(self, network, address, prefix):
        network.left.ip(f"address add {address}{prefix} dev {INTERFACE} preferred_lft 0")
        network.right.reach(address)
        network.left.ip(f"address del {address}{prefix.split()[0]} dev {INTERFACE}")
        network.right.start("ping", "-n", "-i0.2", address).expect("(Host|Address) [uU]nreachable")


def test_it_resets_a_failed_adapter_and_answers_for_a_second_address():
    with start_network("--infiniband=10.0.2.7/24") as network:
        network.right.stop_neighbour_timers()
        network.right.reach("10.0.2.7")
        network.right.reach(network.left.ipv4)
        network.lab.ctl("fatal", "mlx5_2")
        network.lab.ctl("restore", "mlx5_2")
        network.gateway.process.expect("InfiniBand has been reset")
        network.right.reach(network.left.ipv4)
        network.right.reach("10.0.2.7")


@pytest.mark.parametrize("options, message", [
    ([], "give each port an address"),
    (["--ethernet=10.0.1.1/24"], "give each port an address"),
    (["--ethernet=10.0.1.1"], "--ethernet 10.0.1.1: give a prefix length"),
    (["--ethernet=10.0.1.1/33"], "give a prefix length"),
    (["--infiniband=10.0.1/24"], "no IPv4 or IPv6 address"),
    (["--infiniband=10.0.2.255/24"], "give a unicast address"),
    (["--infiniband=fe80::1/64"], "give a unicast address"),
    (["--ethernet=10.0.5.0/24"], "that is the subnet"),
    (["--ethernet=" + "1" * 200], "too long"),
    ([f"--ethernet=10.1.{subnet}.1/24" for subnet in range(17)], "a port can have 16 addresses"),
    ([*ADDRESSES, "--infiniband=10.0.1.9/24"], "the same prefix"),
    ([*ADDRESSES, "--route=0.0.0.0/0"], "give a next hop"),
    ([*ADDRESSES, "--route=0.0.0.0/0,10.0.3.1"], "another host in the subnet"),
    ([*ADDRESSES, "--route=0.0.0.0/0,10.0.1.1"], "another host in the subnet"),
    ([*ADDRESSES, "--route=::/0,10.0.1.2"], "both IPv4 or both IPv6"),
    ([*ADDRESSES, *(f"--route=11.{n}.0.0/16,10.0.1.2" for n in range(61))], "too many routes"),
    (["--ethernet-mtu=1279"], "give a number from 1280"),
    (["--neighbor-lifetime=-1"], "give a number from 1 "),
    (["--route"], "--route needs a value"),
    (["--bridge"], "--bridge is no option"),
    ([*ADDRESSES, "ib0"], "ib0 is no option"),
])
def test_a_bad_option_is_named_before_eal_starts(options, message):
    output = tree.run(*gateway.command(*options), status=2)
    assert message in output and len(output.splitlines()) == 1


def test_the_manuals_command_starts_it_and_the_page_has_every_option():
    page = (tree.ROOT / "doc/gateway.md").read_text()
    words = re.search(r"(?s)```sh\n(.*?)```", page)[1].replace("\\\n", "").split()
    program, *rest = gateway.command()
    assert [tree.ROOT / words[0], *words[1:3]] == [program, "-l", "0-1"]
    with Lab() as lab:
        lcores, = (word for word in rest if word.startswith("--lcores"))
        Gateway(lab.start(program, lcores, *words[3:])).stop()
    table = page.split("|Option of the gateway|")[1].split("\n\n")[0]
    assert set(re.findall(r"--\w[\w-]+", tree.run(program, "--help"))) \
        == set(re.findall(r"--\w[\w-]+", table))


def test_unsuitable_ports_are_refused_with_the_cure():
    with Lab() as lab:
        for ports, options, message in [
                (["dev=mlx5_0"], [], "needs 2 ports, and EAL found 1"),
                (["dev=mlx5_2", "dev=mlx5_0"], [], "name the Ethernet port first"),
                (gateway.PORTS, ["--ethernet-mtu=12000"], "allows an MTU of 9978")]:
            assert message in lab.run(*gateway.command(*ADDRESSES, *options, ports=ports), status=1)
