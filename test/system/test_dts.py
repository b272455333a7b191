# SPDX-License-Identifier: BSD-3-Clause
"""Counterparts of the suites of DPDK's DTS. A test's name starts with that of its suite."""

import re

import dpkt
import pytest

from lab import wait_until
from rig import ADAPTERS, Rig, ethernet, ip_packet, mac_bytes, plain, spoil

pytestmark = pytest.mark.parametrize("adapter", ADAPTERS)

OTHER_MAC = "02:00:00:00:00:07"
GROUP_MAC = "01:00:5e:00:00:07"
MULTI_SEGS = "--tx-offloads=0x8000"


def assert_forwards(rig, count=100):
    frames = [plain() for _ in range(count)]
    assert rig.exchange(*frames) == frames


def flows(count):
    return [ethernet(ip_packet(host=i % 250 + 1, port=1000 + i)) for i in range(count)]


def busy_queues(rig, way):
    return {int(match[1]) for name, value in rig.dut.xstats(0).items()
            if value and (match := re.fullmatch(rf"{way}_q(\d+)_packets", name))}


def test_port_control(adapter):
    """Unlike DTS, this leaves the link up at a stop: it is the kernel's too."""
    with Rig(adapter) as rig:
        rig("start")
        assert_forwards(rig)
        rig("stop", "port stop all", "port start all", "start")
        assert_forwards(rig)
        rig("stop", "port stop all", "port close all")
        assert rig.dut.telemetry("/ethdev/list") == []


def test_port_stats(adapter):
    with Rig(adapter) as rig:
        rig("start")
        assert_forwards(rig, 3)
        rig("clear port stats all")
        rig.exchange(plain(100), plain(1000))
        rig("stop")
        stats = rig.dut.telemetry("/ethdev/stats,0")
        assert [stats[name] for name in ("ipackets", "opackets", "ibytes", "obytes")] == \
            [2, 2, 1100, 1100]
        assert [rig.dut.xstats(0)[name] for name in ("rx_q0_packets", "tx_q0_bytes")] == [2, 1100]
        assert [stats[name] for name in ("imissed", "ierrors", "oerrors")] == [0, 0, 0]


@pytest.mark.parametrize("way", ["rx", "tx"])
def test_queue_toggle(adapter, way):
    with Rig(adapter) as rig:
        for commands in ([f"port 0 {way}q 0 stop"],
                         ["port stop all", f"port 0 {way}q 0 deferred_start on", "port start all"]):
            rig(*commands, "clear port stats all", "start")
            assert "queue state: stopped" in rig(f"show {way}q info 0 0")
            arrived = rig.numbers("counter", "mlx5_0")["rx_packets_phy"]
            rig.tester.send(plain())
            wait_until(lambda: rig.numbers("counter", "mlx5_0")["rx_packets_phy"] > arrived)
            rig("stop")
            assert rig.dut.xstats(0)[f"{way}_good_packets"] == 0
            rig(f"port 0 {way}q 0 start", "start")
            # The first frame may have waited in another ring.
            marker = plain()
            rig.tester.send(marker)
            assert rig.tester.receive() == [marker] or rig.tester.receive() == [marker]
            assert_forwards(rig, 10)
            rig("stop")


@pytest.mark.parametrize("way", ["rx", "tx"])
def test_dynamic_queue_conf(adapter, way):
    stopped, queues = {1, 2, 5}, set(range(8))
    with Rig(adapter, "--rxq=8", "--txq=8") as rig:
        rig(*(f"port 0 {way}q {queue} stop" for queue in stopped), "start")
        rig.tester.send(*flows(100))
        wait_until(lambda: busy_queues(rig, way) >= queues - stopped)
        rig("stop")
        assert busy_queues(rig, way) == queues - stopped

        # DTS sets the queues up again while the port runs. net_ibex does not offer that.
        assert "QUEUE_SETUP" not in rig.info()["Device capabilities"]
        for queue in stopped:
            rig(f"port config 0 {way}q {queue} ring_size 128")
            assert "Failed" in rig.dut(f"port 0 {way}q {queue} setup")
        rig("port stop 0", "port start 0")
        for queue in stopped:
            assert rig.info(f"show {way}q info 0 {queue}")[f"Number of {way.upper()}Ds"] == "128"
        rig("start")
        rig.tester.send(*flows(100))
        wait_until(lambda: busy_queues(rig, way) == queues)


def test_port_restart_config_persistency(adapter):
    def settings():
        return rig("show port info 0") + rig("show port 0 flow_ctrl") + rig("show port 0 macs")

    with Rig(adapter) as rig:
        for change in ("port config mtu 0 800", "set promisc 0 off", "vlan set filter on 0",
                       f"mac_addr set 0 {OTHER_MAC}", "set allmulti 0 on", "set flow_ctrl rx on 0",
                       "set flow_ctrl tx on 0"):
            before = settings()
            rig(change)
            changed = settings()
            rig("port stop all", "port start all")
            assert before != changed == settings(), change
        rig("start")
        assert rig.passes(plain(814, destination=OTHER_MAC))
        assert rig.passes(plain(destination=GROUP_MAC))
        assert not rig.passes(plain(destination="02:00:00:00:00:08"))


def assert_mtu(rig, mtu):
    """The adapter allows for one VLAN tag, whether there is one or not."""
    assert rig.passes(plain(mtu + 14)) and rig.passes(plain(mtu + 14, vlan=1))
    assert not rig.passes(plain(mtu + 14 + 9))


def test_mtu(adapter):
    with Rig(adapter, "--mbuf-size=9600", "--max-pkt-len=9018") as rig:
        rig(*(f"port config mtu {port} 9100" for port in rig.ports[1:]), "start")
        assert_mtu(rig, int(rig.info()["MTU"]))
        for mtu in 1500, 2400, 4800, 9000:
            rig(f"port config mtu 0 {mtu}")
            assert_mtu(rig, mtu)


def test_buffer_scatter(adapter):
    with Rig(adapter, "--mbuf-size=2048", "--max-pkt-len=9018", "--enable-scatter",
             MULTI_SEGS) as rig:
        rig("start")
        room = int(rig.info("show rxq info 0 0")["RX buffer size"])
        for length in (room * rooms + extra for rooms in (1, 4) for extra in (-1, 0, 1, 4, 5)):
            frame = plain(length)
            (report,), returned = rig.received(frame)
            assert returned == [frame] and f"nb_segs={-(-length // room)} " in report


def test_promisc_support(adapter):
    with Rig(adapter) as rig:
        own = rig.info()["MAC address"]
        rig("start")
        for promiscuous, all_multicast in ("off", "off"), ("on", "off"), ("off", "on"):
            rig(f"set promisc 0 {promiscuous}", f"set allmulti 0 {all_multicast}")
            assert rig.passes(plain(destination=own))
            assert rig.passes(plain(destination=OTHER_MAC)) == (promiscuous == "on")
            assert rig.passes(plain(destination=GROUP_MAC)) == ("on" in (promiscuous,
                                                                         all_multicast))


def test_mac_filter(adapter):
    with Rig(adapter) as rig:
        own = rig.info()["MAC address"]
        rig("set promisc 0 off", "start")
        for command, address in ("mac_addr", OTHER_MAC), ("mcast_addr", GROUP_MAC):
            assert not rig.passes(plain(destination=address))
            rig(f"{command} add 0 {address}")
            assert rig.passes(plain(destination=address))
            rig(f"{command} remove 0 {address}")
            assert not rig.passes(plain(destination=address))

        assert "error" in rig.dut("mac_addr add 0 00:00:00:00:00:00")
        assert "error" in rig.dut(f"mac_addr remove 0 {own}")
        room = int(rig.info()["Maximum number of MAC addresses"]) - 1
        addresses = [f"02:00:00:01:{i // 256:02x}:{i % 256:02x}" for i in range(room)]
        rig(*(f"mac_addr add 0 {address}" for address in [addresses[0], *addresses]))
        assert "No space left" in rig.dut(f"mac_addr add 0 {OTHER_MAC}")
        assert rig.passes(plain(destination=own)) and rig.passes(plain(destination=addresses[-1]))


def test_vlan_filter(adapter):
    with Rig(adapter) as rig:
        own = rig.info()["MAC address"]
        rig("set promisc 0 off", "vlan set filter on 0", "rx_vlan add 1 0", "start")
        marker = plain(destination=own, vlan=1)
        assert rig.exchange(marker) == [marker]
        assert not rig.passes(plain(destination=own, vlan=2), marker)
        rig("rx_vlan add 2 0")
        assert rig.passes(plain(destination=own, vlan=2), marker)
        rig("rx_vlan rm 2 0")
        assert not rig.passes(plain(destination=own, vlan=2), marker)


def test_vlan_strip_and_insert(adapter):
    with Rig(adapter) as rig:
        frame = plain(100, vlan=7)
        rig("vlan set strip on 0", "start")
        (report,), returned = rig.received(frame)
        assert returned == [frame[:12] + frame[16:]] and "VLAN tci=0x7" in report
        rig("stop", "vlan set strip off 0")
        rig("port stop 0", "tx_vlan set 0 7", "port start 0", "set fwd mac", "start")
        assert rig.exchange(frame[:12] + frame[16:])[0][12:] == frame[12:]


def test_checksum_offload(adapter):
    kinds = [(version, transport, vlan) for version in (4, 6)
             for transport in (dpkt.udp.UDP, dpkt.tcp.TCP) for vlan in (None, 3)]
    with Rig(adapter, "--enable-rx-cksum") as rig:
        rig("start")
        for version, transport, vlan in kinds:
            for bad in [None, "L4"] + ["IP"] * (version == 4):
                packet = ip_packet(version, transport)
                frame = ethernet(spoil(packet, bad) if bad else packet, vlan=vlan)
                (report,), _ = rig.received(frame)
                assert f"L3_IPV{version}" in report and f"L4_{transport.__name__}" in report
                assert (f"RX_{bad}_CKSUM_BAD" if bad else "RX_L4_CKSUM_GOOD") in report
                assert ("CKSUM_BAD" in report) == bool(bad)

        rig("stop", "port stop 0", *(f"csum set {layer} hw 0" for layer in ("ip", "udp", "tcp")),
            "port start 0", "set fwd csum", "csum mac-swap off 0", "start")
        for version, transport, vlan in kinds:
            packet = ip_packet(version, transport)
            good = ethernet(packet, vlan=vlan)
            spoilt = spoil(packet, "L4")
            spoilt = ethernet(spoil(spoilt, "IP") if version == 4 else spoilt, vlan=vlan)
            assert rig.exchange(spoilt)[0][12:] == good[12:]
        # Only mlx4's looped port has received what it sent. Behind a bad IPv4 header the lengths
        # are in doubt, so the transport's checksum is unknown.
        bad = re.search(r"(?s)for port 0.*?Bad-ipcsum: (\d+) +Bad-l4csum: (\d+)", rig("stop"))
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
            (report,), _ = rig.received(frame)
            expected = toeplitz(key, frame[26:38 if with_ports else 34])
            assert int(re.search(r"Receive queue=(\w+)", report)[1], 16) == \
                table[expected % len(table)]
            assert adapter != "direct" or f"RSS hash={expected:#x} " in report

    with Rig(adapter, "--rxq=4", "--txq=4", "--rss-udp") as rig:
        rig("start")
        key = mac_bytes(rig("show port 0 rss-hash key").split()[-1])
        size = int(rig.info()["Redirection table size"])
        table = [i % 4 for i in range(size)]
        assert_steered(key, True, table)
        key = bytes(range(7, 7 + 5 * len(key), 5))
        rig(f"port config 0 rss-hash-key ipv4-udp {key.hex()}")
        assert_steered(key, True, table)
        rig("port config all rss ip")
        assert_steered(key, False, table)
        if adapter == "mlx4":
            # Its table is a range of consecutive queues.
            assert "Bad redirection table" in rig.dut("port config 0 rss reta (0,3)")
            return
        table = [3 - i // 2 % 4 for i in range(size)]
        for first in range(0, size, 8):
            rig("port config 0 rss reta "
                + ",".join(f"({i},{table[i]})" for i in range(first, first + 8)))
        assert_steered(key, False, table)


def test_speed_capabilities(adapter):
    with Rig(adapter) as rig:
        gbps = 40 if adapter == "mlx4" else 100
        assert rig.info()["Link speed"] == f"{gbps} Gbps"
        assert f" {gbps} Gbps" in rig("show device info all").split("Device speed capability:")[1]
