# SPDX-License-Identifier: BSD-3-Clause
"""Counterparts of the suites of DPDK's DTS. A test's name starts with that of its suite."""

import re

import dpkt
import pytest

from lab import wait_until
from testbed import ADAPTERS, Testbed, ethernet, ip_packet, mac_bytes, plain, corrupt

pytestmark = pytest.mark.parametrize("adapter", ADAPTERS)

OTHER_MAC = "02:00:00:00:00:07"
GROUP_MAC = "01:00:5e:00:00:07"
MULTI_SEGS = "--tx-offloads=0x8000"


def assert_forwards(bed, count=100):
    frames = [plain() for _ in range(count)]
    assert bed.exchange(*frames) == frames


def flows(count):
    return [ethernet(ip_packet(host=i % 250 + 1, port=1000 + i)) for i in range(count)]


def busy_queues(bed, way):
    return {int(match[1]) for name, value in bed.dut.xstats(0).items()
            if value and (match := re.fullmatch(rf"{way}_q(\d+)_packets", name))}


def test_port_control(adapter):
    """Unlike DTS, this leaves the link up at a stop: it is the kernel's too."""
    with Testbed(adapter) as bed:
        bed("start")
        assert_forwards(bed)
        bed("stop", "port stop all", "port start all", "start")
        assert_forwards(bed)
        bed("stop", "port stop all", "port close all")
        assert bed.dut.telemetry("/ethdev/list") == []


@pytest.mark.both_kernels(only={"adapter": "direct"})
def test_port_stats(adapter):
    with Testbed(adapter) as bed:
        bed("start")
        assert_forwards(bed, 3)
        bed("clear port stats all")
        bed.exchange(plain(100), plain(1000))
        bed("stop")
        stats = bed.dut.telemetry("/ethdev/stats,0")
        assert [stats[name] for name in ("ipackets", "opackets", "ibytes", "obytes")] == \
            [2, 2, 1100, 1100]
        assert [bed.dut.xstats(0)[name] for name in ("rx_q0_packets", "tx_q0_bytes")] == [2, 1100]
        assert [stats[name] for name in ("imissed", "ierrors", "oerrors")] == [0, 0, 0]


@pytest.mark.parametrize("way", ["rx", "tx"])
def test_queue_toggle(adapter, way):
    with Testbed(adapter) as bed:
        for commands in ([f"port 0 {way}q 0 stop"],
                         ["port stop all", f"port 0 {way}q 0 deferred_start on", "port start all"]):
            bed(*commands, "clear port stats all", "start")
            assert "queue state: stopped" in bed(f"show {way}q info 0 0")
            arrived = bed.numbers("counter", "mlx5_0")["rx_packets_phy"]
            bed.tester.send(plain())
            wait_until(lambda: bed.numbers("counter", "mlx5_0")["rx_packets_phy"] > arrived)
            bed("stop")
            assert bed.dut.xstats(0)[f"{way}_good_packets"] == 0
            bed(f"port 0 {way}q 0 start", "start")
            # The first frame may have waited in another ring.
            marker = plain()
            bed.tester.send(marker)
            assert bed.tester.receive() == [marker] or bed.tester.receive() == [marker]
            assert_forwards(bed, 10)
            bed("stop")


@pytest.mark.parametrize("way", ["rx", "tx"])
def test_dynamic_queue_conf(adapter, way):
    stopped, queues = {1, 2, 5}, set(range(8))
    with Testbed(adapter, "--rxq=8", "--txq=8") as bed:
        bed(*(f"port 0 {way}q {queue} stop" for queue in stopped), "start")
        bed.tester.send(*flows(100))
        wait_until(lambda: busy_queues(bed, way) >= queues - stopped)
        bed("stop")
        assert busy_queues(bed, way) == queues - stopped

        # DTS sets the queues up again while the port runs. net_ibex does not offer that.
        assert "QUEUE_SETUP" not in bed.info()["Device capabilities"]
        for queue in stopped:
            bed(f"port config 0 {way}q {queue} ring_size 128")
            assert "Failed" in bed.dut(f"port 0 {way}q {queue} setup")
        bed("port stop 0", "port start 0")
        for queue in stopped:
            assert bed.info(f"show {way}q info 0 {queue}")[f"Number of {way.upper()}Ds"] == "128"
        bed("start")
        bed.tester.send(*flows(100))
        wait_until(lambda: busy_queues(bed, way) == queues)


def test_port_restart_config_persistency(adapter):
    def settings():
        return bed("show port info 0") + bed("show port 0 flow_ctrl") + bed("show port 0 macs")

    with Testbed(adapter) as bed:
        for change in ("port config mtu 0 800", "set promisc 0 off", "vlan set filter on 0",
                       f"mac_addr set 0 {OTHER_MAC}", "set allmulti 0 on", "set flow_ctrl rx on 0",
                       "set flow_ctrl tx on 0"):
            before = settings()
            bed(change)
            changed = settings()
            bed("port stop all", "port start all")
            assert before != changed == settings(), change
        bed("start")
        assert bed.passes(plain(814, destination=OTHER_MAC))
        assert bed.passes(plain(destination=GROUP_MAC))
        assert not bed.passes(plain(destination="02:00:00:00:00:08"))


def assert_mtu(bed, mtu):
    """The adapter allows for one VLAN tag, whether there is one or not."""
    assert bed.passes(plain(mtu + 14)) and bed.passes(plain(mtu + 14, vlan=1))
    assert not bed.passes(plain(mtu + 14 + 9))


@pytest.mark.both_kernels(only={"adapter": "direct"})
def test_mtu(adapter):
    with Testbed(adapter, "--mbuf-size=9600", "--max-pkt-len=9018") as bed:
        bed(*(f"port config mtu {port} 9100" for port in bed.ports[1:]), "start")
        assert_mtu(bed, int(bed.info()["MTU"]))
        for mtu in 1500, 2400, 4800, 9000:
            bed(f"port config mtu 0 {mtu}")
            assert_mtu(bed, mtu)


def test_buffer_scatter(adapter):
    with Testbed(adapter, "--mbuf-size=2048", "--max-pkt-len=9018", "--enable-scatter",
                 MULTI_SEGS) as bed:
        bed("start")
        room = int(bed.info("show rxq info 0 0")["RX buffer size"])
        for length in (room * rooms + extra for rooms in (1, 4) for extra in (-1, 0, 1, 4, 5)):
            frame = plain(length)
            (report,), returned = bed.received(frame)
            assert returned == [frame] and f"nb_segs={-(-length // room)} " in report


def test_promisc_support(adapter):
    with Testbed(adapter) as bed:
        own = bed.info()["MAC address"]
        bed("start")
        for promiscuous, all_multicast in ("off", "off"), ("on", "off"), ("off", "on"):
            bed(f"set promisc 0 {promiscuous}", f"set allmulti 0 {all_multicast}")
            assert bed.passes(plain(destination=own))
            assert bed.passes(plain(destination=OTHER_MAC)) == (promiscuous == "on")
            assert bed.passes(plain(destination=GROUP_MAC)) == ("on" in (promiscuous,
                                                                         all_multicast))


@pytest.mark.both_kernels(only={"adapter": "direct"})
def test_mac_filter(adapter):
    with Testbed(adapter) as bed:
        own = bed.info()["MAC address"]
        bed("set promisc 0 off", "start")
        for command, address in ("mac_addr", OTHER_MAC), ("mcast_addr", GROUP_MAC):
            assert not bed.passes(plain(destination=address))
            bed(f"{command} add 0 {address}")
            assert bed.passes(plain(destination=address))
            bed(f"{command} remove 0 {address}")
            assert not bed.passes(plain(destination=address))

        assert "error" in bed.dut("mac_addr add 0 00:00:00:00:00:00")
        assert "error" in bed.dut(f"mac_addr remove 0 {own}")
        room = int(bed.info()["Maximum number of MAC addresses"]) - 1
        addresses = [f"02:00:00:01:{i // 256:02x}:{i % 256:02x}" for i in range(room)]
        bed(*(f"mac_addr add 0 {address}" for address in [addresses[0], *addresses]))
        assert "No space left" in bed.dut(f"mac_addr add 0 {OTHER_MAC}")
        assert bed.passes(plain(destination=own)) and bed.passes(plain(destination=addresses[-1]))


@pytest.mark.both_kernels(only={"adapter": "direct"})
def test_vlan_filter(adapter):
    with Testbed(adapter) as bed:
        own = bed.info()["MAC address"]
        bed("set promisc 0 off", "vlan set filter on 0", "rx_vlan add 1 0", "start")
        marker = plain(destination=own, vlan=1)
        assert bed.exchange(marker) == [marker]
        assert not bed.passes(plain(destination=own, vlan=2), marker)
        bed("rx_vlan add 2 0")
        assert bed.passes(plain(destination=own, vlan=2), marker)
        bed("rx_vlan rm 2 0")
        assert not bed.passes(plain(destination=own, vlan=2), marker)


def test_vlan_strip_and_insert(adapter):
    with Testbed(adapter) as bed:
        frame = plain(100, vlan=7)
        bed("vlan set strip on 0", "start")
        (report,), returned = bed.received(frame)
        assert returned == [frame[:12] + frame[16:]] and "VLAN tci=0x7" in report
        bed("stop", "vlan set strip off 0")
        bed("port stop 0", "tx_vlan set 0 7", "port start 0", "set fwd mac", "start")
        assert bed.exchange(frame[:12] + frame[16:])[0][12:] == frame[12:]


def test_checksum_offload(adapter):
    kinds = [(version, transport, vlan) for version in (4, 6)
             for transport in (dpkt.udp.UDP, dpkt.tcp.TCP) for vlan in (None, 3)]
    with Testbed(adapter, "--enable-rx-cksum") as bed:
        bed("start")
        for version, transport, vlan in kinds:
            for bad in [None, "L4"] + ["IP"] * (version == 4):
                packet = ip_packet(version, transport)
                frame = ethernet(corrupt(packet, bad) if bad else packet, vlan=vlan)
                (report,), _ = bed.received(frame)
                assert f"L3_IPV{version}" in report and f"L4_{transport.__name__}" in report
                assert (f"RX_{bad}_CKSUM_BAD" if bad else "RX_L4_CKSUM_GOOD") in report
                assert ("CKSUM_BAD" in report) == bool(bad)

        bed("stop", "port stop 0", *(f"csum set {layer} hw 0" for layer in ("ip", "udp", "tcp")),
            "port start 0", "set fwd csum", "csum mac-swap off 0", "start")
        for version, transport, vlan in kinds:
            packet = ip_packet(version, transport)
            good = ethernet(packet, vlan=vlan)
            corrupted = corrupt(packet, "L4")
            corrupted = ethernet(corrupt(corrupted, "IP") if version == 4 else corrupted, vlan=vlan)
            assert bed.exchange(corrupted)[0][12:] == good[12:]
        # Only mlx4's looped port has received what it sent. Behind a bad IPv4 header the lengths
        # are in doubt, so the transport's checksum is unknown.
        bad = re.search(r"(?s)for port 0.*?Bad-ipcsum: (\d+) +Bad-l4csum: (\d+)", bed("stop"))
        assert bad.groups() == (("0", "0") if adapter == "mlx4" else ("4", "4"))


def toeplitz(key, data):
    bits = int.from_bytes(key, "big")
    result = 0
    for i in range(8 * len(data)):
        if data[i // 8] & 0x80 >> i % 8:
            result ^= bits >> (8 * len(key) - 32 - i) & 0xffffffff
    return result


def test_rss(adapter):
    """Each frame's queue follows from the key, the hash types and the table, as they change."""
    def assert_steered(key, with_ports, table):
        for frame in flows(12):
            (report,), _ = bed.received(frame)
            expected = toeplitz(key, frame[26:38 if with_ports else 34])
            assert int(re.search(r"Receive queue=(\w+)", report)[1], 16) == \
                table[expected % len(table)]
            assert adapter != "direct" or f"RSS hash={expected:#x} " in report

    with Testbed(adapter, "--rxq=4", "--txq=4", "--rss-udp") as bed:
        bed("start")
        key = mac_bytes(bed("show port 0 rss-hash key").split()[-1])
        size = int(bed.info()["Redirection table size"])
        table = [i % 4 for i in range(size)]
        assert_steered(key, True, table)
        key = bytes(range(7, 7 + 5 * len(key), 5))
        bed(f"port config 0 rss-hash-key ipv4-udp {key.hex()}")
        assert_steered(key, True, table)
        bed("port config all rss ip")
        assert_steered(key, False, table)
        if adapter == "mlx4":
            # Its table is a range of consecutive queues.
            assert "Bad redirection table" in bed.dut("port config 0 rss reta (0,3)")
            return
        table = [3 - i // 2 % 4 for i in range(size)]
        for first in range(0, size, 8):
            bed("port config 0 rss reta "
                + ",".join(f"({i},{table[i]})" for i in range(first, first + 8)))
        assert_steered(key, False, table)


def test_speed_capabilities(adapter):
    with Testbed(adapter) as bed:
        gbps = 40 if adapter == "mlx4" else 100
        assert bed.info()["Link speed"] == f"{gbps} Gbps"
        assert f" {gbps} Gbps" in bed("show device info all").split("Device speed capability:")[1]
