# SPDX-License-Identifier: BSD-3-Clause
"""Send frames through two ports of stock testpmd, and collect what comes out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dpkt

import lab

MTU = 9000
PADDED_LENGTH = 60
SHORTEST, LONGEST = 14, MTU + 18
SENDER, RECEIVER = 1, 2


@dataclass
class Replay:
    arrived: list[bytes]
    sender: dict[str, int]
    receiver: dict[str, int]
    tx_mode: str
    rx_mode: str


def read_frames(path: Path, link_type: int = dpkt.pcap.DLT_EN10MB) -> list[bytes]:
    """The packets of a pcap or pcapng file. ValueError says why it holds none of that type."""
    with path.open("rb") as file:
        try:
            reader = dpkt.pcap.UniversalReader(file)
        except (ValueError, dpkt.Error) as error:
            raise ValueError("it is neither pcap nor pcapng (unpack it if compressed)") from error
        if reader.datalink() != link_type:
            raise ValueError(f"its link type is {reader.datalink()}, not {link_type}: "
                             "capture on one Ethernet interface")
        try:
            return [frame for _, frame in reader]
        except (ValueError, dpkt.Error) as error:
            raise ValueError("it is cut short: repair it with editcap") from error


def write_frames(path: Path, frames: list[bytes]) -> None:
    with path.open("wb") as file:
        dpkt.pcap.Writer(file, snaplen=2**18).writepkts((0, frame) for frame in frames)


def on_the_wire(frames: list[bytes]) -> list[bytes]:
    """What should arrive: the frames that Ethernet can carry, padded as an adapter pads them."""
    return [frame.ljust(PADDED_LENGTH, b"\0") for frame in frames
            if SHORTEST <= len(frame) <= LONGEST]


def replay(host: Any, frames: list[bytes], ports: tuple[str, str] = ("dev=mlx5_0", "dev=mlx5_1"),
           **arguments: Any) -> Replay:
    """Forward from a file to one port, over its cable to the other, and to a second file."""
    source, sink = host.folder / "in.pcap", host.folder / "out.pcap"
    write_frames(source, frames)
    # No frame is missed, as the Rx ring is larger than the Tx ring.
    testpmd = host.testpmd(f"net_pcap0,rx_pcap={source},tx_pcap={sink}", *ports, **arguments,
                           options=["--port-topology=chained", "--no-flush-rx", "--txd=256",
                                    "--rxd=4096", "--total-num-mbufs=16384", "--tx-offloads=0",
                                    "--disable-device-start"])
    for port in SENDER, RECEIVER:
        testpmd(f"port config {port} rx_offload scatter on")
        testpmd(f"port config {port} tx_offload multi_segs on")
        testpmd(f"port config mtu {port} {MTU}")
    assert "Fail" not in testpmd("port start all"), testpmd.output
    for port in SENDER, RECEIVER:
        testpmd.wait_for_link(port)
    for line in "set fwd io retry", "set burst tx delay 100 retry 100000", "start":
        testpmd(line)

    def unaccounted() -> int:
        sent, received = (testpmd.telemetry(f"/ethdev/stats,{port}") for port in (SENDER, RECEIVER))
        return int(len(frames) - sent["oerrors"] - received["ipackets"] - received["imissed"]
                   - received["ierrors"])

    while (left := unaccounted()) > 0:
        lab.wait_until(lambda: unaccounted() < left,
                       explain=lambda: f"{left} frames do not arrive: are the ports cabled?")
    testpmd("stop")

    def settled() -> list[dict[str, int]]:
        """The adapter's counters are sampled in the background."""
        both = [testpmd.xstats(port) for port in (SENDER, RECEIVER)]
        return both if all(
            sum(stats.get(f"{way}_{cast}cast_packets", len(frames))
                for cast in ("uni", "multi", "broad")) >= stats[f"{way}_good_packets"]
            for way, stats in zip(("tx", "rx"), both)) else []

    sender, receiver = lab.wait_until(settled)
    tx_mode, rx_mode = (testpmd(f"show {queue} 0").split("Burst mode: ")[1].strip()
                        for queue in (f"txq info {SENDER}", f"rxq info {RECEIVER}"))
    # This avoids `quit`, where EAL cancels a thread, which crashes qemu-user 7.2 with any driver.
    testpmd("port stop all")
    testpmd("port close all")
    return Replay(read_frames(sink), sender, receiver, tx_mode, rx_mode)


def generate_frames(count: int = 2000) -> list[bytes]:
    """UDP over IPv4, in the sizes of an Internet mix and a jumbo, to each kind of address."""
    lengths = [64] * 7 + [576] * 4 + [1500, MTU]
    destinations = ["020000000002"] * 8 + ["01005e000001", "ffffffffffff"]
    frames = []
    for serial in range(count):
        payload = (serial.to_bytes(4, "big") * MTU)[:lengths[serial % len(lengths)] - 28]
        udp = dpkt.udp.UDP(sport=1024 + serial % 100, dport=9, ulen=8 + len(payload), data=payload)
        ip = dpkt.ip.IP(src=bytes([192, 0, 2, 1]), dst=bytes([192, 0, 2, 2]),
                        p=dpkt.ip.IP_PROTO_UDP, data=udp)
        frames.append(bytes(dpkt.ethernet.Ethernet(
            dst=bytes.fromhex(destinations[serial % len(destinations)]),
            src=bytes.fromhex("020000000001"), data=ip)))
    return frames
