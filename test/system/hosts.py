# SPDX-License-Identifier: BSD-3-Clause
"""Linux hosts on the lab's cables: a network namespace, whose tap stock testpmd joins to a port."""

import json
import re

import tree
from lab import DEADLINE_S, wait_until

INTERFACE = "tap0"


def link_address(process, port):
    """The 20 bytes under which peers reach an IPoIB port of a DPDK program."""
    text = wait_until(lambda: process.telemetry(f"/ibex/port,{port}").get("LinkAddress"))
    return bytes.fromhex(text.replace(":", ""))


class LinuxHost:
    """Host N has the addresses 10.0.0.N/24 and fd00::N/64. It needs no root."""

    def __init__(self, lab, number, devargs, ipv4=None, ipv6=None, program="dpdk-testpmd"):
        self.lab = lab
        self.mac = f"02:00:00:00:00:{number:02x}"
        self.ipv4 = ipv4 or f"10.0.0.{number}"
        self.ipv6 = ipv6 or f"fd00::{number}"
        holder = lab.start("unshare", "--map-root-user", "--net", "sh", "-c", "echo made; exec cat")
        holder.expect("made")
        self._enter = ["nsenter", f"--target={holder.popen.pid}", "--user", "--net",
                       "--preserve-credentials"]
        self.testpmd = lab.testpmd(f"{devargs},mac={self.mac}",
                                   f"net_tap0,iface={INTERFACE},mac={self.mac}",
                                   inside=self._enter, program=program, options=["--no-flush-rx"])
        self.testpmd("start")
        self.testpmd.wait_for_link(0)
        self.ip(f"address add {self.ipv4}/24 dev {INTERFACE}")
        self.ip(f"address add {self.ipv6}/64 dev {INTERFACE} nodad")

    def run(self, *command, **options):
        """As tree.run(), on this host, where the lab's adapters do not show."""
        return tree.run(*self._enter, *command, **options)

    def start(self, *command):
        return self.lab.start(*self._enter, "env", "-u", "LD_PRELOAD", *command)

    def ip(self, words):
        return json.loads(self.run("ip", "-json", *words.split()) or "null")

    def mac_of(self, address):
        return self.ip(f"neighbour show {address}")[0]["lladdr"]

    def answers(self, address, *options):
        return " 1 received" in self.run("ping", "-n", "-c1", "-W0.3", *options, address,
                                         status=None)

    def reach(self, address, *options, timeout=DEADLINE_S):
        wait_until(lambda: self.answers(address, *options), timeout, lambda: (
            f"no answer from {address}:\n{self.testpmd.output}\n"
            + str({name: value for name, value in self.testpmd.xstats(0).items() if value})))

    def ping(self, address, *options):
        """Wait for a first answer, and then require twenty pings in a row to be answered."""
        self.reach(address, *options)
        output = self.run("ping", "-n", "-c20", "-i0.005", f"-w{DEADLINE_S}", *options, address)
        answered = sorted(map(int, re.findall(r"icmp_seq=(\d+) ttl", output)))
        assert answered[:20] == list(range(1, 21)) and "wrong data" not in output, output
