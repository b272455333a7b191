# SPDX-License-Identifier: BSD-3-Clause
"""The test bed: stock testpmd under test, and a tester in plain verbs that sees each frame return.

Port 0 is the one under test. On mlx5 it is cabled to the tester, and sends back what it receives.
mlx4_0's Ethernet port is looped back instead, so a frame reaches it through port 1, leaves, comes
in again and returns through port 1. Either way a frame passes port 0 once in each direction.
"""

import itertools
import re
import sys

import dpkt

import tree
from lab import Lab, wait_until

ADAPTERS = {
    "direct": ["dev=mlx5_0"],
    "verbs": ["dev=mlx5_0,datapath=verbs"],
    "mlx4": ["dev=mlx4_0,port=2", "dev=mlx5_0"],
}
BROADCAST = "ff:ff:ff:ff:ff:ff"
TESTER_MAC = "02:00:00:00:00:7e"
RAISE_MTU = """import fcntl, socket, struct
SIOCSIFMTU = 0x8922
fcntl.ioctl(socket.socket(), SIOCSIFMTU, struct.pack("16si20x", b"enp241s0np0", 9900))"""

_serials = itertools.count(1)


def mac_bytes(text):
    return bytes.fromhex(text.replace(":", ""))


def ethernet(payload, destination=BROADCAST, vlan=None):
    ether_type = {dpkt.ip.IP: "0800", dpkt.ip6.IP6: "86dd", bytes: "88b5"}[type(payload)]
    tag = "" if vlan is None else f"8100{vlan:04x}"
    return (mac_bytes(destination) + mac_bytes(TESTER_MAC) + bytes.fromhex(tag + ether_type)
            + bytes(payload))


def unique(length):
    """Bytes that no other call returns."""
    return (next(_serials).to_bytes(4, "big") * length)[:length]


def plain(length=64, **header):
    """A frame of this length, not counting any VLAN tag."""
    return ethernet(unique(length - 14), **header)


def ip_packet(version=4, transport=dpkt.udp.UDP, host=1, port=1000, length=50):
    """dpkt computes the checksums when the packet is converted to bytes."""
    segment = transport(sport=port, dport=2000, data=unique(length))
    protocol = dpkt.ip.IP_PROTO_UDP if transport is dpkt.udp.UDP else dpkt.ip.IP_PROTO_TCP
    if transport is dpkt.udp.UDP:
        segment.ulen = len(segment)
    if version == 4:
        return dpkt.ip.IP(src=bytes([10, 0, 0, host]), dst=bytes([10, 0, 1, 1]), p=protocol,
                          data=segment)
    return dpkt.ip6.IP6(src=b"\xfd" + bytes(14) + bytes([host]), dst=b"\xfd\1" + bytes(14),
                        nxt=protocol, hlim=64, plen=len(segment), data=segment)


def corrupt(packet, layer):
    """Make the packet's "IP" or "L4" checksum wrong."""
    bytes(packet)
    part = packet if layer == "IP" else packet.data
    part.sum = part.sum % 0xfffe + 1
    return packet


class Tester:
    """The far end of mlx5_0's cable."""

    __test__ = False

    def __init__(self, lab):
        lab.run(sys.executable, "-Sc", RAISE_MTU)
        self.peer = lab.start(tree.BUILD / "test/verbs-peer", "mlx5_1")
        self._read = self.peer.expect("address .*\n").end()

    def send(self, *frames):
        for frame in frames:
            self.peer.type(frame.hex() + "\n")

    def receive(self, count=1):
        frames = []
        for _ in range(count):
            match = self.peer.expect(r"received (\w+)\n", self._read)
            self._read = match.end()
            frames.append(bytes.fromhex(match[1]))
        return frames


class Testbed(Lab):
    """Calling it runs commands of testpmd, and returns what the last one printed."""

    __test__ = False

    def __init__(self, adapter, *options):
        super().__init__("--no-sm", "--strict-doorbell")
        self.adapter = adapter
        self.device = "mlx4_0/2" if adapter == "mlx4" else "mlx5_0"
        self.ports = range(len(ADAPTERS[adapter]))
        self._options = ["--no-flush-rx", *options]

    def __enter__(self):
        super().__enter__()
        try:
            self.tester = Tester(self)
            self.dut = self.testpmd(*ADAPTERS[self.adapter], options=self._options)
        except BaseException:
            self.close()
            raise
        self.push(self._finish)
        return self

    def _finish(self, failure, *_):
        if failure:
            print(self.dut.output)
        else:
            assert "ibex-sim:" not in self.dut.quit()

    def __call__(self, *lines):
        for line in lines:
            output = self.dut(line)
            assert not re.search(r"(?i)fail|error[: ]|not supported|invalid|bad arg|not found|must",
                                 output) or line.startswith(("show", "stop")), f"{line}\n{output}"
        return output

    def info(self, command="show port info 0"):
        return {name.strip(): value.strip()
                for name, value in re.findall(r"(?m)^([^:\n]+):(.*)$", self(command))}

    def exchange(self, *frames):
        """Return what comes back for these frames, in any order."""
        self.tester.send(*frames)
        return self.tester.receive(len(frames))

    def passes(self, frame, marker=None):
        """Whether a frame comes back. A marker frame follows it, so no timeout is needed."""
        marker = marker or plain()
        self.tester.send(frame, marker)
        if self.tester.receive() == [marker]:
            return False
        assert self.tester.receive() == [marker]
        return True

    def received(self, *frames):
        """Return testpmd's verbose report of each frame on port 0, and the frames that return."""
        self("set verbose 1")
        start = len(self.dut.output)
        returned = self.exchange(*frames)

        def reports():
            bursts = re.findall(r"(?s)port 0/queue \d+: received \d+ packets\n(.*?)(?=port \d|\Z)",
                                self.dut.output[start:])
            found = re.findall(r"(?s)src=.*?ol_flags:[^\n]*\n", "".join(bursts))
            return found if len(found) == len(frames) else None

        found = wait_until(reports)
        self("set verbose 0")
        return found, returned
