# SPDX-License-Identifier: BSD-3-Clause
"""Replay a capture through two ports of stock dpdk-testpmd, and show what became of it."""

import argparse
import sys
from pathlib import Path

import lab
import replay
import tree

TARGETS = ["app/sim/ibex-sim", "drivers/net/ibex/librte_net_ibex.so"]


def describe(frames: list[bytes]) -> str:
    return f"{len(frames):,} frames, {sum(map(len, frames)):,} bytes"


def show_xstats(title: str, xstats: dict[str, int]) -> None:
    print(f"\n{title}, the xstats that are not 0:")
    for name, value in xstats.items():
        if value != 0:
            print(f"  {name:32}{value:>14,}")


def show_ethernet(host: lab.Host, frames: list[bytes], devices: list[str]) -> bool:
    sender, receiver = devices
    result = replay.replay(host, frames, (f"dev={sender}", f"dev={receiver}"))
    expected = replay.on_the_wire(frames)
    padded = sum(replay.SHORTEST <= len(frame) < replay.PADDED_LENGTH for frame in frames)
    intact: bool = result.arrived == expected

    print(f"Sent:     {describe(frames)}, from {sender} ({result.tx_mode})")
    print(f"Arrived:  {describe(result.arrived)}, at {receiver} ({result.rx_mode})")
    if padded:
        print(f"Padded:   {padded:,} short frames, to {replay.PADDED_LENGTH} bytes")
    if len(expected) < len(frames):
        print(f"Refused:  {len(frames) - len(expected):,} frames that are not "
              f"{replay.SHORTEST} to {replay.LONGEST:,} bytes long")
    print("Compared:", "the same, byte for byte and in order" if intact else "NOT the same")
    show_xstats(sender, result.sender)
    show_xstats(receiver, result.receiver)
    return intact


def load(capture: Path) -> list[bytes]:
    try:
        frames: list[bytes] = replay.read_frames(capture)
    except OSError as error:
        sys.exit(f"demo: cannot read {capture}: {error.strerror}")
    except ValueError as error:
        sys.exit(f"demo: cannot replay {capture}: {error}")
    if not frames:
        sys.exit(f"demo: {capture} holds no frames: name another capture, or none")
    return frames


def main() -> int:
    parser = argparse.ArgumentParser(prog="devtools/demo", description=__doc__)
    parser.add_argument("capture", nargs="?", type=Path, metavar="CAPTURE",
                        help="Ethernet frames in pcap or pcapng (default: generated traffic)")
    parser.add_argument("--devices", nargs=2, metavar=("FROM", "TO"),
                        help="use two Ethernet adapters of this machine, cabled to each other, "
                        f"and set their MTU to {replay.MTU} (default: software adapters)")
    arguments = parser.parse_args()
    frames = load(arguments.capture) if arguments.capture else replay.generate_frames()
    print("Building (the first time takes a minute or two)", flush=True)
    tree.run(tree.ROOT / "devtools/build", *TARGETS, timeout=None)

    if arguments.devices:
        with lab.Host() as host:
            return 0 if show_ethernet(host, frames, arguments.devices) else 1
    with lab.Lab() as host:
        print("== Ethernet: dpdk-testpmd forwards through net_ibex, on software adapters\n")
        return 0 if show_ethernet(host, frames, ["mlx5_0", "mlx5_1"]) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except AssertionError as failure:
        sys.exit(f"demo: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
