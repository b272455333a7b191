# SPDX-License-Identifier: BSD-3-Clause
"""A capture of Linux hosts on IPoIB, replayed to the driver by a plain verbs program."""

import dpkt
import pytest

import replay
import tree
from hosts import LinuxHost, link_address
from lab import Lab, wait_until

LINK_TYPE_IPOIB = 242
PSEUDO_HEADER = 40
ARP = b"\x08\x06"
MAC = bytes.fromhex("020000000001")
OUR_LID = "2"

# Offsets in an IPoIB packet that holds ARP.
OPERATION = slice(10, 12)
SENDER, SENDER_IP = slice(12, 32), slice(32, 36)
TARGET, TARGET_IP = slice(36, 56), slice(56, 60)

pytestmark = pytest.mark.parametrize("datapath", ["direct", "verbs"])


@pytest.fixture
def packets(shared_data):
    frames = replay.read_frames(shared_data / "ipoib/ipoib.pcap", LINK_TYPE_IPOIB)
    return [frame[PSEUDO_HEADER:] for frame in frames]


def start_peer(lab):
    peer = lab.start(tree.BUILD / "test/verbs-peer", "mlx5_3")
    return peer, bytes.fromhex(peer.expect(r"address (\w+)\n")[1])


def with_address(packet, field, address):
    """Replace the QPN and GID of a link address in the packet, and keep its flags."""
    return packet[:field.start + 1] + address[1:] + packet[field.stop:]


def test_captured_packets_arrive_as_ethernet_frames(packets, datapath):
    with Lab() as lab:
        sink = lab.folder / "out.pcap"
        testpmd = lab.testpmd(f"dev=mlx5_2,datapath={datapath},mac={MAC.hex()}",
                              f"net_pcap0,tx_pcap={sink}")
        testpmd.wait_for_link(0)
        testpmd("start")
        qpn = link_address(testpmd, 0)[1:4].hex()
        peer, _ = start_peer(lab)
        # ARP takes the slow path and could be overtaken, so each packet is sent alone.
        for count, packet in enumerate(packets, 1):
            peer.type(f"{OUR_LID} {qpn} {packet.hex()}\n")
            wait_until(lambda: testpmd.telemetry("/ethdev/stats,1")["opackets"] == count,
                       explain=lambda: testpmd.xstats(0))
        testpmd.quit()
        frames = replay.read_frames(sink)

    assert len(frames) == len(packets) == 30
    macs = {}
    for packet, frame in zip(packets, frames):
        assert frame[:6] == MAC and frame[6] & 3 == 2 and frame[12:14] == packet[:2]
        if packet[:2] != ARP:
            assert frame[14:] == packet[4:]
            continue
        arp = dpkt.arp.ARP(frame[14:])
        assert (arp.hrd, arp.pro, arp.hln, arp.pln) == (1, 0x800, 6, 4)
        assert arp.op == int.from_bytes(packet[OPERATION], "big")
        assert (arp.spa, arp.tpa) == (packet[SENDER_IP], packet[TARGET_IP])
        assert arp.sha == frame[6:12] == macs.setdefault(packet[SENDER], arp.sha)
    assert len(set(macs.values())) == 2


def test_our_arp_reply_has_the_layout_of_the_captured_one(packets, datapath):
    """The asker keeps its flag of connected mode, and is reached in datagram mode."""
    request, reply = [packet for packet in packets if packet[:2] == ARP][:2]
    ping = packets[0]
    assert request[SENDER][0] == 0x80
    with Lab() as lab:
        host = LinuxHost(lab, 1, f"dev=mlx5_2,datapath={datapath}", ipv4="192.168.56.24")
        ours = link_address(host.testpmd, 0)
        peer, theirs = start_peer(lab)
        peer.type(f"{OUR_LID} {ours[1:4].hex()} {with_address(request, SENDER, theirs).hex()}\n")
        answer = bytes.fromhex(peer.expect(r"received (0806\w+)\n")[1])
        peer.type(f"{OUR_LID} {ours[1:4].hex()} {ping.hex()}\n")
        echo = dpkt.ip.IP(bytes.fromhex(peer.expect(r"received 08000000(\w+)\n")[1]))

    assert ours[0] == 0 and ours[4:].hex() == "fe800000000000000002c903001be002"
    expected = bytearray(with_address(with_address(reply, SENDER, ours), TARGET, theirs))
    # We offer no connected mode, and keep no peer's flags.
    expected[SENDER.start] = expected[TARGET.start] = 0
    assert answer == expected
    assert echo.icmp.type == dpkt.icmp.ICMP_ECHOREPLY
    assert bytes(echo.icmp.data) == bytes(dpkt.ip.IP(ping[4:]).icmp.data)
