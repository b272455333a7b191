# SPDX-License-Identifier: BSD-3-Clause
"""The example gateway between two Linux hosts, on either kernel."""

import re
import signal

import tree
from hosts import assert_tcp_carries
from lab import eal_arguments, vdev_arguments

ETHERNET_HOST = {"ipv4": "10.0.1.2", "ipv6": "fd01::2"}
INFINIBAND_HOST = {"ipv4": "10.0.2.2", "ipv6": "fd02::2"}
ADDRESSES = ["--ethernet=10.0.1.1/24", "--ethernet=fd01::1/64",
             "--infiniband=10.0.2.1/24", "--infiniband=fd02::1/64"]
PORTS = ["dev=mlx5_0", "dev=mlx5_2"]
IPOIB_MTU = 2044
LCORES = 2


def command(*options, ports=PORTS, cpus=None):
    return [tree.BUILD / "app/example/ibex-gateway", *eal_arguments(cpus=cpus),
            *vdev_arguments(ports), "--", *options]


class Gateway:
    def __init__(self, process):
        self.process = process
        process.expect(f"Ethernet is up, with MTU \\d+ and {LCORES} Rx queues")
        process.expect(f"InfiniBand is up, with MTU {IPOIB_MTU} and {LCORES} Rx queues")

    def _report(self, number):
        start = len(self.process.output)
        self.process.popen.send_signal(number)
        text = self.process.expect("(?s)forwarded .*\nInfiniBand: received", start)[0]
        return {name: int(count) for name, count in re.findall(r"(?m)^(\w+) +(\d+)  ", text)}

    def counters(self):
        return self._report(signal.SIGUSR1)

    def stop(self):
        """Return the counters that it prints at its end."""
        counters = self._report(signal.SIGINT)
        self.process.wait()
        return counters


def add_routes(left, right):
    """With its true MSS, the Ethernet host would keep TCP below both MTUs without any ICMP.

    It announces that of jumbo frames instead, as a host would that lies beyond a further router.
    """
    left.ip_batch("route replace 10.0.2.0/24 via 10.0.1.1 advmss 8960",
                  "route replace fd02::/64 via fd01::1 advmss 8940")
    right.ip_batch("route replace 10.0.1.0/24 via 10.0.2.1", "route replace fd01::/64 via fd02::1")


def assert_tcp_finds_the_path_mtu(left, right, version, megabytes):
    def path_mtu():
        route, = right.ip(f"route get {getattr(left, version)}")
        return route.get("metrics", [{}])[0].get("mtu")

    right.ip(f"-{version[-1]} route flush cache")
    assert path_mtu() is None
    assert_tcp_carries(right, left, megabytes, version)
    assert path_mtu() == 1500
    assert_tcp_carries(left, right, megabytes, version)
