# SPDX-License-Identifier: BSD-3-Clause
"""The traffic of hardware-check. A port sends from a file and receives into another, so that
nothing it hears on a live network is ever sent on."""

import ipaddress
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import dpkt

import lab
import mgmt
import replay

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

TIMEOUT_S = 20
FRAMES = 400
EXPERIMENTAL_PROTOCOL = 253
NEIGHBOR_SOLICITATION, NEIGHBOR_ADVERTISEMENT = 135, 136
SOURCE_LINK_ADDRESS = b"\1\1"


@dataclass
class Port:
    name: str
    netdev: str
    is_ethernet: bool
    datapaths: list[str]

    def devargs(self, datapath: str) -> str:
        device, number = self.name.split("/")
        return f"dev={device},port={number},datapath={datapath}"


def new_mac() -> bytes:
    return b"\2" + os.urandom(5)


class End:
    """testpmd on one port. It sends `frames` once it is started."""

    def __init__(self, host: lab.Host, port: Port, datapath: str, mac: bytes, frames: list[bytes],
                 devargs: str = "") -> None:
        folder = Path(tempfile.mkdtemp(dir=host.folder))
        self.sink = folder / "out.pcap"
        replay.write_frames(folder / "in.pcap", frames)
        self.testpmd = host.testpmd(
            f"{port.devargs(datapath)},mac={mac.hex()}{devargs}",
            f"net_pcap0,rx_pcap={folder}/in.pcap,tx_pcap={self.sink}", program=mgmt.TESTPMD,
            options=["--no-flush-rx", "--rxd=2048", "--txd=2048"])
        self.testpmd("set promisc 0 off")
        assert 0 in self.testpmd.telemetry("/ethdev/list") and \
            self.testpmd.telemetry("/ethdev/info,0")["name"] == "net_ibex0", self.testpmd.output
        self.testpmd.wait_for_link(0)

    def received(self) -> list[bytes]:
        try:
            frames: list[bytes] = replay.read_frames(self.sink)
        except ValueError:  # testpmd is in the middle of writing
            return []
        return frames

    def await_neighbor(self) -> None:
        lab.wait_until(lambda: "reachable" in self.testpmd("ibex show neighbors 0").split(),
                       TIMEOUT_S, lambda: "the SA gives no path to the peer")

    def reset(self) -> None:
        reply = self.testpmd("ibex reset 0")
        assert "error:" not in reply, reply
        self.testpmd.expect("Port 0: reset event")
        self.testpmd("port stop 0")
        lab.wait_until(lambda: "diag=" not in self.testpmd("port reset 0"),
                       explain=lambda: self.testpmd.output)
        self.testpmd("port start 0")
        self.testpmd("set promisc 0 off")
        self.testpmd.wait_for_link(0)


def numbered_packets() -> list[bytes]:
    """IP packets of many lengths, each unlike any other."""
    return [bytes(dpkt.ip.IP(src=bytes([192, 0, 2, 1]), dst=bytes([192, 0, 2, 2]), ttl=1,
                             p=EXPERIMENTAL_PROTOCOL, data=os.urandom(26 + 7 * serial % 950)))
            for serial in range(FRAMES)]


def send_across(host: lab.Host, sender: Port, receiver: Port, datapath: str,
                reset: bool = False) -> str:
    """Every packet must arrive unchanged and in order, and both adapters must count them."""
    macs, packets = (new_mac(), new_mac()), numbered_packets()
    far = End(host, receiver, datapath if datapath in receiver.datapaths else "auto", macs[1], [])
    neighbor = "" if sender.is_ethernet else \
        f",neighbor={macs[1].hex()}@{far.testpmd.telemetry('/ibex/port,0')['LinkAddress']}"
    near = End(host, sender, datapath, macs[0],
               [macs[1] + macs[0] + b"\x08\0" + packet for packet in packets], neighbor)
    if reset:
        near.reset()
        far.testpmd.wait_for_link(0)
    if neighbor:
        near.await_neighbor()
    before = [mgmt.counters(end.testpmd, 0) for end in (near, far)]
    far.testpmd("start")
    near.testpmd("start")

    def arrived() -> list[bytes]:
        return [frame[14:] for frame in far.received() if frame[:6] == macs[1]]

    def drops() -> str:
        return "".join(end.testpmd("ibex show drops 0") for end in (near, far))

    lab.wait_until(lambda: len(arrived()) >= FRAMES, TIMEOUT_S, lambda: (
        f"{len(arrived())} of {FRAMES} packets arrived: are the ports on one link?\n{drops()}"))
    assert arrived() == packets, "packets arrived changed, doubled or out of order"

    def counted(end: End, way: str, first: dict[str, dict[str, int]]) -> list[str]:
        now = mgmt.counters(end.testpmd, 0)
        return [name for name, row in first.items() if name.startswith(way)
                and now[name]["Unit"] == "packets" and now[name]["Value"] - row["Value"] >= FRAMES]

    names = [lab.wait_until(lambda: counted(end, way, first), TIMEOUT_S,
                            lambda: f"no {way} counter of the adapter saw the packets")[0]
             for end, way, first in zip((near, far), ("tx", "rx"), before)]
    near.testpmd.quit()
    far.testpmd.quit()
    return f"{FRAMES} packets, counted in {' and '.join(names)}"


def request_frame(mac: bytes, address: Address) -> bytes:
    """An ARP probe, which claims no address, or a neighbour solicitation to the address's group."""
    if address.version == 4:
        return b"\xff" * 6 + mac + b"\x08\6" + bytes(dpkt.arp.ARP(sha=mac, tpa=address.packed))
    group = ipaddress.IPv6Address("ff02::1:ff00:0").packed[:13] + address.packed[13:]
    message = dpkt.icmp6.ICMP6(type=NEIGHBOR_SOLICITATION,
                               data=bytes(4) + address.packed + SOURCE_LINK_ADDRESS + mac)
    packet = dpkt.ip6.IP6(src=b"\xfe\x80" + bytes(8) + mac, dst=group, hlim=255,
                          nxt=dpkt.ip.IP_PROTO_ICMP6, plen=len(message), data=message)
    return b"\x33\x33" + group[12:] + mac + b"\x86\xdd" + bytes(packet)


def is_answer(frame: bytes, address: Address) -> bool:
    packet = dpkt.ethernet.Ethernet(frame).data
    if isinstance(packet, dpkt.arp.ARP):
        return bool(packet.op == dpkt.arp.ARP_OP_REPLY and packet.spa == address.packed)
    return bool(isinstance(packet, dpkt.ip6.IP6) and isinstance(packet.data, dpkt.icmp6.ICMP6)
                and packet.data.type == NEIGHBOR_ADVERTISEMENT
                and bytes(packet.data.data)[4:20] == address.packed)


def ask(host: lab.Host, port: Port, address: Address) -> str:
    mac = new_mac()
    end = End(host, port, "auto", mac, [request_frame(mac, address)])
    end.testpmd("start")
    answers = lab.wait_until(
        lambda: [frame for frame in end.received() if is_answer(frame, address)], TIMEOUT_S,
        lambda: f"no answer:\n{end.testpmd('ibex show drops 0')}")
    end.testpmd.quit()
    return f"answered as {answers[0][6:12].hex(':')}"
