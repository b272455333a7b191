# SPDX-License-Identifier: BSD-3-Clause
"""Finding a port's netdev, checked against `rdma link`; and two processes on one netdev."""

import json
import re

import pytest

import tree
from lab import Lab, wait_until
from mgmt import Shell, Sysfs
from test_ethernet_api import run_suite

PF = "0000:f0:00.0"
NETDEV = "enp240s0np0"


def rdma_netdevs(lab):
    """Port -> netdev."""
    return {f"{link['ifname']}/{link['port']}": link["netdev"]
            for link in json.loads(lab.run("rdma", "-j", "link")) if "netdev" in link}


def enter_switchdev(lab):
    """The uplink gets a name that sorts after those of the representors."""
    lab.run("sh", "-c", f"echo 2 >/sys/bus/pci/devices/{PF}/sriov_numvfs")
    lab.run("devlink", "dev", "eswitch", "set", f"pci/{PF}", "mode", "switchdev")
    lab.run("ip", "link", "set", NETDEV, "name", "uplink")


def enslave(lab, netdev):
    lab.run("ip", "link", "set", netdev, "down")
    lab.run("ip", "link", "set", netdev, "master", "bond0")


def test_ports_follow_share_and_restore_their_netdevs():
    run_suite(tree.SANITIZED, "netdev", ["--profile", "mlx5_1=few-vfs"])


@pytest.mark.both_kernels
def test_the_larger_mtu_of_another_process_stays():
    with Lab("--no-sm") as lab:
        def mtu():
            return int(lab.run("cat", f"/sys/class/net/{NETDEV}/mtu"))

        large, small = lab.testpmd("dev=mlx5_0"), lab.testpmd("dev=mlx5_0")
        large("port config mtu 0 2000")
        assert "failed" not in small("port config mtu 0 1400")
        assert mtu() == 2000
        small.quit()
        assert mtu() == 2000
        large.quit()
        assert mtu() == 1500


def test_in_switchdev_mode_a_pf_is_its_uplink_and_a_representor_is_refused():
    with Lab("--no-sm", "--profile", "mlx5_0=few-vfs") as lab, Shell(lab) as shell:
        enter_switchdev(lab)
        netdevs = rdma_netdevs(lab)
        assert (netdevs["mlx5_0/10"], netdevs["mlx5_0/3"]) == ("uplink", "enp240s0r1")
        for name in "mlx5_0", "mlx5_0/1", "mlx5_0/10", "uplink", PF:
            port = shell("port", name)
            assert (port["Port"], port["Netdev"], port["LinkState"]) == \
                ("mlx5_0/10", "uplink", "Active")
        for name in "enp240s0r1", "ENP240S0R1", "mlx5_0/3":
            assert "enp240s0r1 is a representor (pf0vf1)" in shell.error("port", name)
        assert "port 5 is not its uplink" in shell.error("port", "mlx5_0/5")
        assert re.findall(r"mlx5_0/\d+", shell.text("devices")) == ["mlx5_0/10"]
        assert "enp240s0v1" in shell.text("vfs", "mlx5_0")


def test_an_uplink_beyond_the_ports_of_verbs_is_managed_but_not_driven():
    with Lab("--no-sm") as lab, Shell(lab) as shell:
        enter_switchdev(lab)
        assert shell("port", "mlx5_0")["Netdev"] == rdma_netdevs(lab)["mlx5_0/514"] == "uplink"
        assert "the uplink is port 514" in lab.testpmd("dev=mlx5_0").output


@pytest.mark.both_kernels
def test_a_bonded_port_keeps_its_own_netdev():
    with Lab("--no-sm") as lab, Shell(lab) as shell:
        lab.run("ip", "link", "add", "bond0", "type", "bond")
        lab.run("ip", "link", "set", NETDEV, "master", "bond0", status=2)
        enslave(lab, NETDEV)
        wait_until(lambda: "bond0" in lab.run(
            "cat", "/sys/class/infiniband/mlx5_0/ports/1/gid_attrs/ndevs/0", status=None))
        for name in "mlx5_0", "bond0":
            assert shell("port", name)["Netdev"] == rdma_netdevs(lab)["mlx5_0/1"] == NETDEV
        enslave(lab, "enp241s0np0")
        assert "choose from mlx5_0/1, mlx5_1/1" in shell.error("port", "bond0")


def test_without_rdma_netlink_the_gid_table_names_the_netdev_of_soft_roce():
    with Sysfs() as host, Shell(host) as shell:
        host.write(link_layer="Ethernet")
        host.write("gid_attrs/ndevs", **{"0": "lo"})
        assert "lo" in shell.text("devices").split()
