# SPDX-License-Identifier: BSD-3-Clause
"""rte_flow in stock testpmd. DPDK's own drivers must steer the same frames alike."""

import ipaddress
import re
import struct
from dataclasses import dataclass, replace

import pytest

from lab import Lab, wait_until
from replay import write_frames
from test_sim_reference_programs import stock_testpmd

KEY = bytes(range(7, 247, 6))
PORT, GROUP = "02:00:00:00:00:02", "01:00:5e:00:00:09"
QUEUES = ["--rxq=8", "--txq=8", "--rxd=128", "--disable-rss", "--forward-mode=rxonly"]
TCP, UDP, VXLAN_PORT = 6, 17, 4789
DROPPED, FLAGGED = None, "flag"


@dataclass(frozen=True)
class Frame:
    mac: str = PORT
    vlan: int | None = None
    src: str = "192.0.2.1"
    dst: str = "192.0.2.2"
    tos: int = 0
    protocol: int = UDP
    sport: int = 1000
    dport: int = 2000
    vni: int = 0
    inner: "Frame | None" = None

    def hashed(self, ports):
        addresses = b"".join(ipaddress.ip_address(text).packed for text in (self.src, self.dst))
        return addresses + (struct.pack("!HH", self.sport, self.dport) if ports else b"")

    def encode(self, serial):
        """The serial number is the source MAC."""
        payload = struct.pack("!II", 1 << 27, self.vni << 8) + self.inner.encode(0) \
            if self.inner else bytes(32)
        size = 8 + len(payload)
        if ":" in self.src:
            ip = struct.pack("!HIHBB", 0x86dd, 6 << 28 | self.tos << 20, size, self.protocol, 64)
        else:
            ip = struct.pack("!HBBHIBBH", 0x0800, 0x45, self.tos, 20 + size, 0, 64,
                             self.protocol, 0)
        tag = b"" if self.vlan is None else struct.pack("!HH", 0x8100, self.vlan)
        return (bytes.fromhex(self.mac.replace(":", "")) + serial.to_bytes(6, "big") + tag + ip +
                self.hashed(ports=True) + struct.pack("!HH", size, 0) + payload)


def toeplitz(data):
    key, bits = int.from_bytes(KEY, "big"), int.from_bytes(data, "big")
    result = 0
    for position in range(8 * len(data)):
        if bits >> (8 * len(data) - 1 - position) & 1:
            result ^= key >> (8 * len(KEY) - 32 - position) & 0xffffffff
    return result


def rss(types, level=0):
    return f"rss level {level} types {types} end key {KEY.hex()} key_len 40 queues 4 5 6 7 end"


def by_rss(frame, hashed):
    return frame, 4 + toeplitz(hashed) % 4, None


def tunnel(vni, **inner):
    return Frame(dport=VXLAN_PORT, vni=vni, inner=Frame(**inner))


V6 = Frame(src="2001:db8::1", dst="2001:db8::2")
FLOWS = [Frame(src=f"198.51.100.{host}", dst="192.0.2.50", sport=host * 77, protocol=protocol)
         for host in range(1, 9) for protocol in (TCP, UDP)]

# Rules as priority, pattern and actions; frames with their queue and mark. Queue 0 gets the rest.
RULES = [
    (0, f"eth dst is {PORT} / ipv4 dst is 192.0.2.9 / udp dst is 53", "drop"),
    (1, f"eth dst is {PORT} / ipv4 dst is 192.0.2.9", "queue index 1"),
    (2, f"eth dst is {PORT} / vlan vid is 5", "queue index 2"),
    (2, f"eth dst is {PORT} / ipv4 / tcp src is 80", "queue index 3"),
    (2, f"eth dst is {PORT} / ipv4 dst is 192.0.2.50", rss("ipv4 ipv4-tcp")),
]
FRAMES = [
    (Frame(), 0, None),
    (Frame(dst="192.0.2.9", dport=53), DROPPED, None),
    (Frame(dst="192.0.2.9", dport=53, protocol=TCP), 1, None),
    (Frame(dst="192.0.2.9", vlan=5), 1, None),
    (Frame(dst="192.0.2.9", mac="02:00:00:00:00:03"), 0, None),
    (Frame(vlan=0xa005), 2, None),
    (Frame(vlan=6), 0, None),
    (Frame(sport=80, protocol=TCP), 3, None),
    (Frame(sport=80), 0, None),
    *(by_rss(frame, frame.hashed(ports=frame.protocol == TCP)) for frame in FLOWS),
]
MLX5_RULES = [
    (0, "eth / ipv4 src spec 203.0.113.0 src mask 255.255.255.128",
     "mark id 0 / count / queue index 1"),
    (0, "eth / ipv4 tos is 0xb8 / udp dst spec 4096 dst mask 0xf000", "flag / queue index 2"),
    (0, "eth / ipv4 proto is 132", "mark id 16000000 / queue index 3"),
    (1, "eth / ipv6 dst is 2001:db8::9 / tcp", "count / drop"),
    (1, "eth / ipv6 tc is 0x2e", "mark id 6 / queue index 1"),
    (1, "eth / ipv6 dst is 2001:db8::50", rss("ipv6 l3-src-only")),
    (1, "eth / ipv4 / udp / vxlan vni is 70000 / eth / ipv4 dst is 10.0.0.1", "queue index 2"),
    (2, "eth / ipv4 / udp / vxlan vni is 8", rss("ip udp", level=2)),
    (3, "eth / ipv4 / udp / vxlan", "mark id 4789 / queue index 3"),
]
MLX5_FRAMES = [
    (Frame(src="203.0.113.127"), 1, 0),
    (Frame(src="203.0.113.1"), 1, 0),
    (Frame(src="203.0.113.128"), 0, None),
    (Frame(tos=0xb8, dport=8191), 2, FLAGGED),
    (Frame(tos=0xb8, dport=8192), 0, None),
    (Frame(protocol=132), 3, 16000000),
    (replace(V6, dst="2001:db8::9", protocol=TCP), DROPPED, None),
    (replace(V6, dst="2001:db8::9"), 0, None),
    (replace(V6, tos=0x2e), 1, 6),
    *(by_rss(frame, frame.hashed(False)[:16])
      for frame in (Frame(src=f"2001:db8::{host}", dst="2001:db8::50") for host in range(8))),
    (tunnel(70000, dst="10.0.0.1"), 2, None),
    (tunnel(70000, dst="10.0.0.2"), 3, 4789),
    (tunnel(70001, dst="10.0.0.1"), 3, 4789),
    *(by_rss(replace(tunnel(8), inner=frame), frame.hashed(ports=frame.protocol == UDP))
      for frame in [*FLOWS, V6]),
]


def receiver(lab, driver):
    if driver == "net_mlx5":
        return stock_testpmd(lab, "mlx5_1", options=QUEUES)
    if driver == "net_mlx4":
        return stock_testpmd(lab, "mlx4_0", options=QUEUES)
    return lab.testpmd("dev=mlx4_0,port=2" if driver == "mlx4" else f"dev=mlx5_1,datapath={driver}",
                       options=QUEUES)


def command(verb, priority, pattern, actions):
    return (f"flow {verb} 0 priority {priority} ingress pattern {pattern} / end "
            f"actions {actions} / end")


def send(lab, device, frames):
    write_frames(lab.folder / "in.pcap", [frame.encode(1 + i) for i, frame in enumerate(frames)])
    sender = lab.testpmd(f"net_pcap0,rx_pcap={lab.folder / 'in.pcap'}", device,
                         options=["--no-flush-rx", "--disable-device-start"])
    for line in "flow isolate 1 1", "port start all", "start":
        sender(line)
    wait_until(lambda: sender.xstats(1)["tx_good_packets"] == len(frames))


def arrivals(testpmd):
    """Serial number, queue and mark of each frame that verbose testpmd has printed."""
    found = []
    for source, text, queue in re.findall(r"src=([0-9A-F:]{17})(.*?)Receive queue=(\w+)",
                                          testpmd.output):
        mark = re.search(r"FDIR matched (?:ID=(\w+))?", text)
        found.append((int(source.replace(":", ""), 16), int(queue, 0),
                      mark and (int(mark[1], 0) if mark[1] else FLAGGED)))
    return sorted(found, key=lambda arrival: arrival[0])


def check_steering(lab, driver, rules, frames):
    testpmd = receiver(lab, driver)
    for rule in rules:
        assert "created" in testpmd(command("create", *rule)), rule
    testpmd("set verbose 1")
    testpmd("start")
    send(lab, "dev=mlx4_0,port=2" if "mlx4" in driver else "dev=mlx5_0",
         [frame for frame, _, _ in frames])
    expected = [(1 + i, queue, mark) for i, (_, queue, mark) in enumerate(frames)
                if queue is not DROPPED]
    # This reads the output and types nothing, as the frames' reports would break up the prompt.
    wait_until(lambda: len(arrivals(testpmd)) >= len(expected),
               explain=lambda: str(arrivals(testpmd)))
    testpmd("stop")
    found = arrivals(testpmd)
    if driver == "net_mlx4":
        # net_mlx4 distributes unmatched frames over all queues, even without RSS.
        found = [(serial, frames[serial - 1][1] and queue, mark) for serial, queue, mark in found]
    assert found == expected
    return testpmd


@pytest.mark.parametrize("driver", ["mlx4", "net_mlx4"])
def test_rules_steer_frames_on_mlx4(driver):
    with Lab("--no-sm") as lab:
        assert "ibex-sim:" not in check_steering(lab, driver, RULES, FRAMES).quit()


@pytest.mark.parametrize("driver", ["direct", "verbs", "net_mlx5"])
def test_rules_steer_mark_and_count_frames_on_mlx5(driver):
    with Lab("--no-sm") as lab:
        frames = MLX5_FRAMES + FRAMES
        testpmd = check_steering(lab, driver, MLX5_RULES + RULES, frames)
        for rule, hits, size in (0, 2, 74), (3, 1, 94):
            assert re.search(f"hits: {hits}\\s+bytes: {hits * size}\\s",
                             testpmd(f"flow query 0 {rule} count"))
        assert lab.numbers("counter", "mlx5_1")["rx_flow_drops"] == 2
        assert "ibex-sim:" not in testpmd.quit()
        assert set(lab.numbers("objects", "mlx5_1").values()) == {0}


def test_a_rule_on_a_multicast_address_keeps_its_priority():
    with Lab("--no-sm") as lab:
        check_steering(lab, "direct", [(0, f"eth dst is {GROUP}", "queue index 1"),
                                       (1, "eth / ipv4", "queue index 2")],
                       [(Frame(mac=GROUP), 1, None), (Frame(), 2, None)])


REFUSED_PATTERNS = {
    "direct": [
        ("eth / ipv4 / sctp", "item SCTP is not supported"),
        ("eth / ipv4 / gre", "item GRE is not supported"),
        ("eth / ipv4 / udp / geneve", "item GENEVE is not supported"),
        ("eth / ipv4 / udp / vxlan-gpe", "item VXLAN_GPE is not supported"),
        ("eth / ipv4 / udp dst is 8472 / vxlan vni is 1", "item VXLAN .*UDP port 8472"),
        ("eth / ipv6 / udp dst is 6081 / vxlan / eth / ipv4", "item VXLAN .*UDP port 6081"),
        ("eth / ipv4 / udp dst spec 4789 dst mask 0xff00 / vxlan vni is 1", "one whole UDP port"),
        ("eth / ipv4 ttl is 1", "item IPV4 can match only src, dst, proto and tos"),
        ("eth / ipv4 / tcp flags is 2", "item TCP can match only src and dst"),
        ("eth / ipv4 / udp dst spec 1 dst last 9 dst mask 0xffff", "item UDP cannot match a range"),
        ("eth / udp", "item UDP is out of place"),
        ("eth / vlan vid is 1 / vlan vid is 2", "item VLAN is out of place"),
        ("ipv4 / udp / vxlan / ipv4 / udp / vxlan", "item VXLAN is out of place"),
        ("eth / vlan / ipv4", "item VLAN cannot match just any tag"),
        ("eth type is 0x8100", "item ETH sees past VLAN tags"),
        ("eth type is 0x0806 / ipv4", "item IPV4 contradicts"),
        ("eth / ipv6 proto is 6 / udp", "item UDP contradicts"),
        ("eth / ipv4 proto spec 1 proto mask 1", "item IPV4 matches the next header's type whole"),
    ],
    "mlx4": [
        (f"eth dst is {PORT} / ipv6", "item IPV6 needs a ConnectX-4"),
        (f"eth src is {PORT}", "item ETH on a ConnectX-3 matches only a whole dst"),
        ("eth / ipv4", "item IPV4 on a ConnectX-3 matches only behind an eth item"),
        (f"eth dst is {PORT} / vlan pcp is 1", "item VLAN on a ConnectX-3 matches only a whole"),
        (f"eth dst is {PORT} / ipv4 dst spec 10.0.0.0 dst mask 255.0.0.0", "only whole addresses"),
        (f"eth dst is {PORT} / ipv4 / udp dst spec 8 dst mask 8", "only whole ports"),
    ],
}
REFUSED_ACTIONS = {
    "direct": [
        ("jump group 1", "action JUMP is not supported"),
        ("count", "a rule needs queue, rss or drop"),
        ("drop / queue index 1", "action QUEUE follows a queue, rss or drop"),
        ("flag / mark id 1 / drop", "action MARK follows a mark or flag"),
        ("mark id 16777214 / drop", "action MARK takes an id up to 16777213"),
        ("queue index 8", "action QUEUE names queue 8, but the port has 8"),
        ("rss queues end", "action RSS needs 1 to 512 queues"),
        ("rss func simple_xor queues 0 end", "action RSS hashes only by Toeplitz"),
        ("rss key 0102 queues 0 end", "action RSS needs a key of 40 bytes"),
        ("rss types sctp end queues 0 end", "action RSS cannot hash types"),
        ("rss level 2 queues 0 end", "action RSS needs a vxlan item"),
    ],
    "mlx4": [
        ("flag / drop", "action FLAG needs a ConnectX-4"),
        ("rss queues 0 1 2 end", "consecutive queues"),
        ("rss queues 1 2 end", "consecutive queues"),
    ],
}


@pytest.mark.parametrize("driver, priorities", [("direct", 4), ("mlx4", 4094)])
def test_anything_else_is_refused_by_name(driver, priorities):
    last = command("validate", priorities - 1, "eth", "drop")
    cases = [
        *((command("validate", 0, pattern, "drop"), why)
          for pattern, why in REFUSED_PATTERNS[driver]),
        *((command("create", 0, "eth", actions), why) for actions, why in REFUSED_ACTIONS[driver]),
        (command("validate", priorities, "eth", "drop"), f"from 0 to {priorities - 1}"),
        (last.replace("ingress", "egress"), "for ingress alone"),
        (last.replace("ingress", "group 1 ingress"), "only group 0"),
        (last, "validated"),
    ]
    with Lab("--no-sm") as lab:
        testpmd = receiver(lab, driver)
        for line, answer in cases:
            assert re.search(answer, testpmd(line)), line
        assert "ibex-sim:" not in testpmd.quit()


@pytest.mark.both_kernels
def test_two_rules_that_differ_only_in_their_actions_conflict():
    with Lab("--no-sm") as lab:
        testpmd = receiver(lab, "direct")
        assert "created" in testpmd(command("create", 0, "eth / ipv4", "drop"))
        assert "same pattern and priority has other actions" in testpmd(
            command("create", 0, "eth / ipv4", "queue index 1"))
