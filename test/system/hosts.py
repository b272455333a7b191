# SPDX-License-Identifier: BSD-3-Clause
"""Linux hosts on the lab's cables: each is a network namespace with one interface."""

import contextlib
import json
import re
import sys
import tempfile

import tree
from lab import DEADLINE_S, wait_until

INTERFACE = "tap0"


def link_address(process, port):
    """The 20 bytes under which peers reach an IPoIB port of a DPDK program."""
    text = wait_until(lambda: process.telemetry(f"/ibex/port,{port}").get("LinkAddress"))
    return bytes.fromhex(text.replace(":", ""))


def queue_packets(process, port, queues):
    xstats = process.telemetry(f"/ethdev/xstats,{port}")
    return [xstats[f"rx_q{queue}_packets"] for queue in range(queues)]


class Namespace:
    """Host N has the addresses 10.0.0.N/24 and fd00::N/64. It needs no root."""

    def __init__(self, lab, number, interface, ipv4=None, ipv6=None):
        self.lab = lab
        self.interface = interface
        self.ipv4 = ipv4 or f"10.0.0.{number}"
        self.ipv6 = ipv6 or f"fd00::{number}"
        in_guest = bool(lab.prefix)
        holder = lab.start("unshare", *([] if in_guest else ["--map-root-user"]), "--net",
                           "sh", "-c", "echo made $$; exec cat")
        self.pid = holder.expect(r"made (\d+)\n")[1]
        self._enter = ["nsenter", f"--target={self.pid}", "--net",
                       *([] if in_guest else ["--user", "--preserve-credentials"])]

    def _add_addresses(self):
        self.ip_batch(f"address add {self.ipv4}/24 dev {self.interface}",
                      f"address add {self.ipv6}/64 dev {self.interface} nodad")

    def _state(self):
        return self.run("ip", "-statistics", "address")

    def run(self, *command, **options):
        """As tree.run(), on this host, where the lab's adapters do not show."""
        return self.lab.run("env", "-u", "LD_PRELOAD", *self._enter, *command, **options)

    def start(self, *command):
        return self.lab.start(*self._enter, "env", "-u", "LD_PRELOAD", *command)

    def ip(self, words):
        return json.loads(self.run("ip", "-json", *words.split()) or "null")

    def ip_batch(self, *lines):
        """Several commands of `ip` in one process, which is slow to start in a guest."""
        self.run("ip", "-batch", "-", input="\n".join(lines) + "\n")

    def mac_of(self, address):
        return self.ip(f"neighbour show {address}")[0]["lladdr"]

    def counter(self, name):
        return int(self.run("nstat", "-asz", name).split()[2])

    def stop_neighbour_timers(self):
        """From now on, an entry that is wrong stays so until the neighbour itself corrects it."""
        self.run("sysctl", *(f"net.{version}.neigh.{self.interface}.{timer}"
                             for version in ("ipv4", "ipv6")
                             for timer in ("base_reachable_time_ms=86400000",
                                           "delay_first_probe_time=86400")))

    def answers(self, address, *options):
        return " 1 received" in self.run("ping", "-n", "-c1", "-W0.3", *options, address,
                                         status=None)

    def reach(self, address, *options, timeout=DEADLINE_S):
        wait_until(lambda: self.answers(address, *options), timeout,
                   lambda: f"no answer from {address}:\n{self._state()}")

    def ping(self, address, *options):
        """Wait for a first answer, and then require twenty pings in a row to be answered."""
        self.reach(address, *options)
        output = self.run("ping", "-n", "-c20", "-i0.005", f"-w{DEADLINE_S}", *options, address)
        answered = sorted(map(int, re.findall(r"icmp_seq=(\d+) ttl", output)))
        assert answered[:20] == list(range(1, 21)) and "wrong data" not in output, output


class LinuxHost(Namespace):
    """Its interface is a tap, which stock testpmd joins to a port of ibex."""

    def __init__(self, lab, number, devargs, ipv4=None, ipv6=None, program="dpdk-testpmd",
                 netdev=None, options=()):
        """`netdev` is that of an Ethernet port under a real kernel, which testpmd must see."""
        super().__init__(lab, number, INTERFACE, ipv4, ipv6)
        if netdev is not None:
            lab.run("ip", "link", "set", netdev, "netns", self.pid)
        self.mac = f"02:00:00:00:00:{number:02x}"
        self.testpmd = lab.testpmd(f"{devargs},mac={self.mac}",
                                   f"net_tap0,iface={INTERFACE},mac={self.mac}", inside=self._enter,
                                   program=program, options=["--no-flush-rx", *options])
        self.testpmd("start")
        self.testpmd.wait_for_link(0)
        self._add_addresses()

    def _state(self):
        counts = {name: value for name, value in self.testpmd.xstats(0).items() if value}
        return f"{self.testpmd.output}\n{counts}"


class BondHost(LinuxHost):
    """The tap is joined to an active-backup net_bonding port, whose members are ports 0 and 1."""

    def __init__(self, lab, number, members, bond_options=(), ipv4=None, ipv6=None):
        Namespace.__init__(self, lab, number, INTERFACE, ipv4, ipv6)
        self.mac = f"02:00:00:00:00:{number:02x}"
        key = "member" if tree.DPDK_RELEASE >= (23, 11) else "slave"
        bond = ["net_bonding0", "mode=1", f"{key}=net_ibex0", f"{key}=net_ibex1", f"mac={self.mac}"]
        self.testpmd = lab.testpmd(*members, ",".join([*bond, *bond_options]),
                                   f"net_tap0,iface={INTERFACE},mac={self.mac}",
                                   inside=[*self._enter, "nice"],
                                   options=["--no-flush-rx", "--portlist=2,3"])
        self.testpmd("start")
        for port in range(3):
            self.testpmd.wait_for_link(port)
        self._add_addresses()

    def active_member(self):
        return int(re.search(r"Primary: \[(\d)\]", self.testpmd("show bonding config 2"))[1])


class KernelHost(Namespace):
    """Its interface is a netdev of the real kernel, which moves here."""

    def __init__(self, lab, number, interface, ipv4=None, ipv6=None):
        super().__init__(lab, number, interface, ipv4, ipv6)
        lab.run("ip", "link", "set", interface, "netns", self.pid)
        self.ip(f"link set {interface} up")
        wait_until(lambda: self.ip(f"link show {interface}")[0]["operstate"] == "UP")
        self._add_addresses()


def stream(sender, receiver, group):
    program = [sys.executable, "-BS", tree.ROOT / "test/system/multicast.py"]
    sending = sender.start(*program, "send", group, sender.interface)
    receiver.run(*program, "receive", group, receiver.interface)
    sending.popen.terminate()


@contextlib.contextmanager
def dhcp_server(host):
    """It leases 10.0.0.77."""
    leases = tempfile.mktemp(dir=host.lab.folder)
    dnsmasq = host.start("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--port=0", "--no-ping",
                         "--dhcp-range=10.0.0.77,10.0.0.77", "--pid-file=",
                         f"--dhcp-leasefile={leases}")
    dnsmasq.expect("IP range")
    yield
    dnsmasq.popen.terminate()
    dnsmasq.wait(None)


def lease(server, client):
    """Return the address that a client on a tap is given."""
    with dhcp_server(server):
        output = client.run("busybox", "udhcpc", "-i", INTERFACE, "-fqn", "-T1", "-t60",
                            "-s", "true")
    return output.split("lease of ")[1].split()[0]


def assert_tcp_carries(sender, receiver, megabytes, version="ipv4"):
    """The receiver is iperf3's client, so that the run ends only when all bytes have arrived."""
    address = getattr(sender, version)
    receiver.reach(address)
    iperf3 = sender.start("iperf3", "--server", "--one-off")
    iperf3.expect("Server listening")
    report = receiver.run("iperf3", "--client", address, "--reverse", "--bytes", f"{megabytes}M",
                          "--json")
    iperf3.wait()
    assert json.loads(report)["end"]["sum_received"]["bytes"] >= megabytes * 2**20
    assert receiver.counter("TcpInCsumErrors") == 0
