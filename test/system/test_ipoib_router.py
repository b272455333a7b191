# SPDX-License-Identifier: BSD-3-Clause
"""The router of doc/infiniband.md, whose commands are taken from that page."""

import os
import re
import shlex

import tree
from hosts import INTERFACE, LinuxHost, link_address
from lab import Lab

# The InfiniBand host is itself behind a tap, so it needs a MAC that stands for the router.
ROUTER_ALIAS = "02:00:00:00:02:01"


def test_unchanged_l3fwd_routes_between_ethernet_and_infiniband():
    page = (tree.ROOT / "doc/infiniband.md").read_text()
    recipe = page.split("\n## An Ethernet-to-InfiniBand router\n")[1]
    _, routes4, routes6, router_command, _, on_ethernet, on_infiniband = \
        re.findall(r"(?s)```\w*\n(.*?)```", recipe)
    with Lab() as lab:
        left = LinuxHost(lab, 1, "dev=mlx5_1", ipv4="10.0.1.2", ipv6="fd01::2")
        right = LinuxHost(lab, 2, "dev=mlx5_3", ipv4="10.0.2.2", ipv6="fd02::2",
                          program=tree.BUILD / "app/testpmd/ibex-testpmd")
        (lab.folder / "routes4").write_text(routes4)
        (lab.folder / "routes6").write_text(routes6)
        (lab.folder / "build").symlink_to(tree.BUILD)
        cpus = ",".join(map(str, os.sched_getaffinity(0)))
        router = lab.start(
            "env", "-C", lab.folder, f"ETHERNET_HOST={left.mac}",
            f"IB_HOST={link_address(right.testpmd, 0).hex(':')}", "sh", "-c",
            "exec env " + router_command.replace("-l 0", shlex.quote(f"--lcores=0@({cpus})")))
        router.expect("entering main loop")

        right.testpmd(f"ibex neighbor add 0 {ROUTER_ALIAS} {link_address(router, 1).hex(':')}")
        for host, mac, commands in ((left, "02:00:00:00:01:01", on_ethernet),
                                    (right, ROUTER_ALIAS, on_infiniband)):
            host.run("env", f"DEV={INTERFACE}", f"ROUTER={mac}", "sh", "-ec", commands)
        left.ping(right.ipv4, "-s", "1472")
        right.ping(left.ipv6, "-s", "1452")

        xstats = router.telemetry("/ethdev/xstats,1")
        assert xstats["tx_good_packets"] >= 40 and xstats["rx_good_packets"] >= 40
        router.popen.terminate()
        assert "Bye" in router.wait()
