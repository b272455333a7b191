# SPDX-License-Identifier: BSD-3-Clause
"""What a port does through the kernel's interface, checked against ethtool and to net_mlx5."""

import re

import pytest

from lab import Lab
from test_sim_reference_programs import stock_testpmd

NETDEVS = {"mlx5": "enp240s0np0", "net_mlx5": "enp240s0np0", "mlx4": "enp245s0d1"}
DRIVERS = pytest.mark.parametrize("driver", NETDEVS)


def start(lab, driver):
    if driver == "net_mlx5":
        return stock_testpmd(lab, "mlx5_0")
    return lab.testpmd("dev=mlx5_0" if driver == "mlx5" else "dev=mlx4_0,port=2")


@DRIVERS
def test_flow_control_is_what_ethtool_shows(driver):
    with Lab("--no-sm") as lab:
        testpmd = start(lab, driver)
        for rx, tx in ("on", "off"), ("on", "on"), ("off", "on"), ("off", "off"):
            testpmd(f"set flow_ctrl rx {rx} 0")
            testpmd(f"set flow_ctrl tx {tx} 0")
            assert re.search(f"RX:\\s+{rx}\nTX:\\s+{tx}", lab.run("ethtool", "-a", NETDEVS[driver]))
            assert re.search(f"Rx pause: {rx}\\s+Tx pause: {tx}", testpmd("show port 0 flow_ctrl"))
        assert "return code = -22" in testpmd("set flow_ctrl autoneg on 0")


@DRIVERS
def test_the_module_eeprom_is_what_ethtool_dumps(driver):
    with Lab("--no-sm") as lab:
        ours = re.findall(r"(?m)^[0-9A-F]{8}:((?: [0-9A-F]{2}){16})",
                          start(lab, driver)("show port 0 module_eeprom"))
        theirs = re.findall(r"(?m)^0x\w{4}:(.*)",
                            lab.run("ethtool", "-m", NETDEVS[driver], "hex", "on"))
        assert len(ours) == 40
        assert bytes.fromhex("".join(ours)) == bytes.fromhex("".join(theirs))
        decoded = lab.run("ethtool", "-m", NETDEVS[driver])
        for field in "QSFP28", "100G Base-CR4", "Copper cable,? unequalized", ": CABLE-1M":
            assert re.search(field, decoded)


@DRIVERS
def test_speed_capabilities_and_speed_follow_the_kernel(driver):
    with Lab("--no-sm") as lab:
        netdev = NETDEVS[driver]
        modes = lab.run("ethtool", netdev).split("Advertised")[0]
        lab.run("ethtool", "-s", netdev, "speed", 10000, "autoneg", "off")
        testpmd = start(lab, driver)
        speeds = re.search(r"Device speed capability:(.*)", testpmd("show device info all"))[1]
        theirs = sorted(re.findall(r"(\d+)000base", modes), key=int)
        assert re.findall(r"(\d+) Gbps", speeds) == theirs != []
        assert "Link speed: 10 Gbps" in testpmd("show port info 0")


@DRIVERS
def test_only_the_standard_udp_ports_of_tunnels_can_be_added(driver):
    with Lab("--no-sm") as lab:
        testpmd = start(lab, driver)
        assert ["error" in testpmd(f"port config 0 udp_tunnel_port add {tunnel}") for tunnel in (
            "vxlan 4789", "vxlan-gpe 4790", "vxlan 4790", "geneve 6081")] == [
                False, False, True, True]


def test_what_needs_cap_net_admin_says_so():
    with Lab("--no-sm", "--no-cap-net-admin") as lab:
        testpmd = start(lab, "mlx5")
        for line in "set flow_ctrl rx on 0", "show port 0 module_eeprom", "set link-down port 0":
            assert "CAP_NET_ADMIN" in testpmd(line)
        assert "Rx pause: off" in testpmd("show port 0 flow_ctrl")
