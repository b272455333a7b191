# SPDX-License-Identifier: BSD-3-Clause
"""The feature table and ibex.ini match what the ports report, and cover net_mlx4's features."""

import configparser
import re
import zlib
from pathlib import Path

import dpkt
import pytest

import tree
from lab import Lab, eal_arguments, vdev_arguments
from testbed import ADAPTERS, Testbed, ethernet, ip_packet, plain, corrupt

# The columns of the table, in their order.
PORTS = ["dev=mlx5_0", "dev=mlx5_0,datapath=verbs", "dev=mlx4_0,port=2",
         "dev=mlx5_2", "dev=mlx5_2,datapath=verbs", "dev=mlx4_0,port=1"]
ARCHITECTURES = {"Power8", "x86-32"}
# The ethdev API does not reveal these rows.
NOT_REPORTED = {"SR-IOV", "Stats per queue", "Multiprocess aware"}

on_each_adapter = pytest.mark.parametrize("adapter", ADAPTERS)


def read_ini(path):
    parser = configparser.ConfigParser()
    parser.optionxform = str
    parser.read_string(path.read_text())
    return {(section, name): value
            for section in parser.sections() for name, value in parser[section].items()}


def dpdk_ini(name):
    options = (tree.BUILD / "options").read_text()
    return read_ini(Path(re.search("-Ddpdk_source=(.*)", options)[1])
                    / f"doc/guides/nics/features/{name}.ini")


def table():
    """Return each row's marks, one for each port."""
    page = (tree.ROOT / "doc/features.md").read_text()
    rows = re.findall(r"(?m)^\|([^|]+)\|((?:(?:Y|P|ignored|)\|){%d})$" % len(PORTS), page)
    return {name: marks.split("|")[:-1] for name, marks in rows}


@pytest.fixture
def ini():
    return read_ini(tree.ROOT / "doc/features/ibex.ini")


def test_the_ini_has_dpdks_names_and_every_row_of_net_mlx4(ini):
    assert ini.keys() <= dpdk_ini("default").keys()
    assert set(ini.values()) <= {"Y", "P"}
    assert [row for row, mark in dpdk_ini("mlx4").items()
            if row[1] not in ARCHITECTURES and ini.get(row) not in (mark, "Y")] == []


def test_the_ini_is_the_first_column(ini):
    listed = {name if section == "Features" else f"{section[:-1]} {name}": mark
              for (section, name), mark in ini.items()
              if not name.endswith(" doc") and name not in ("Linux", "x86-64")}
    assert listed == {name: marks[0] for name, marks in table().items() if marks[0]}


@pytest.mark.parametrize("column", range(len(PORTS)), ids=PORTS)
def test_a_port_offers_what_its_column_says_and_no_more(column):
    with Lab() as lab:
        output = lab.run(tree.BUILD / "test/list-features", *eal_arguments(),
                         *vdev_arguments([PORTS[column]]))
    reported = dict(re.findall(r"(?m)^(.*) = ([YPN])$", output))
    marks = {name: row[column] for name, row in table().items()}
    assert marks.keys() - reported.keys() == NOT_REPORTED
    # The API shows that a call succeeds, but not that it is ignored or how much a filter can match.
    for name, mark in marks.items():
        if mark == "ignored" or (mark and name.startswith(("rte_flow", "Allmulticast",
                                                           "Multicast"))):
            marks[name] = "Y"
    assert reported == {name: marks.get(name) or "N" for name in reported}


# The following tests cover the features of net_mlx4 for which DPDK's test suite (DTS) has none.

@on_each_adapter
def test_link_and_removal_events(adapter):
    with Testbed(adapter) as bed:
        for state, status in ("down", "DOWN"), ("up", "UP"):
            start = len(bed.dut.output)
            bed.ctl("cable", bed.device, state)
            bed.dut.expect("Port 0: link state change event", start)
            bed.dut.wait_for_link(0, status)
        bed.ctl("remove", bed.device.split("/")[0])
        bed.dut.expect("(?s)Port 0: device removal event.*Device is detached")


@on_each_adapter
def test_firmware_version(adapter):
    with Testbed(adapter) as bed:
        theirs = bed.run("ibv_devinfo", "-d", bed.device.split("/")[0])
        assert re.search(r"fw_ver:\s+(\S+)", theirs)[1] in bed.info()["Firmware-version"]


@on_each_adapter
def test_flow_control_reaches_the_netdev(adapter):
    with Testbed(adapter) as bed:
        netdev = bed.dut.telemetry("/ibex/port,0")["Netdev"]
        for rx, tx in ("on", "off"), ("off", "on"):
            bed(f"set flow_ctrl rx {rx} 0", f"set flow_ctrl tx {tx} 0")
            assert re.search(rf"RX:\s+{rx}\nTX:\s+{tx}", bed.run("ethtool", "-a", netdev))


@on_each_adapter
def test_keep_crc(adapter):
    with Testbed(adapter) as bed:
        bed("port stop 0", "port config 0 rx_offload keep_crc on", "port start 0", "start")
        frame = plain(100)
        assert bed.exchange(frame) == [frame + zlib.crc32(frame).to_bytes(4, "little")]
        bed("stop")
        assert bed.dut.xstats(0)["rx_good_bytes"] == len(frame)


@on_each_adapter
def test_inner_checksums(adapter):
    def in_vxlan(packet):
        udp = dpkt.udp.UDP(sport=5, dport=4789,
                           data=bytes.fromhex("0800000000000100") + ethernet(packet))
        udp.ulen = len(udp)
        frame = ethernet(dpkt.ip.IP(src=b"\12\0\0\1", dst=b"\12\0\0\2", p=17, data=udp))
        return frame[:40] + bytes(2) + frame[42:]

    with Testbed(adapter, "--enable-rx-cksum") as bed:
        bed("port stop 0", "csum parse-tunnel on 0", "csum mac-swap off 0",
            *(f"csum set {layer} hw 0" for layer in ("ip", "udp", "tcp", "outer-ip")),
            *(f"csum parse-tunnel on {port}" for port in bed.ports[1:]),
            "port start 0", "set fwd csum", "start")
        for transport in dpkt.udp.UDP, dpkt.tcp.TCP:
            packet = ip_packet(4, transport)
            good = in_vxlan(packet)
            (report,), (returned,) = bed.received(in_vxlan(corrupt(corrupt(packet, "L4"), "IP")))
            assert returned[12:] == good[12:]
            # The port was not asked to look into tunnels, and the outer packet is sound.
            assert "RX_L4_CKSUM_GOOD" in report


@on_each_adapter
def test_net_mlx4s_flow_items_and_actions(adapter):
    def queue_of(frame):
        return int(re.search(r"Receive queue=(\w+)", bed.received(frame)[0][0])[1], 16)

    with Testbed(adapter, "--rxq=4", "--txq=4", "--disable-rss") as bed:
        own = bed.info()["MAC address"]
        bed("set promisc 0 off", "start")
        for pattern, action in [
                ("ipv4 src is 10.0.0.9 / udp src is 7", "queue index 1"),
                ("ipv4 src is 10.0.0.9 / tcp src is 8", "rss queues 2 3 end types ipv4-tcp end"),
                ("vlan vid is 5", "queue index 3"), ("ipv4 src is 10.0.0.66", "drop")]:
            bed(f"flow create 0 ingress pattern eth dst is {own} / {pattern} / end "
                f"actions {action} / end")
        assert queue_of(ethernet(ip_packet(host=9, port=7), own)) == 1
        assert queue_of(ethernet(ip_packet(host=9, port=8), own)) == 0
        assert queue_of(ethernet(ip_packet(4, dpkt.tcp.TCP, host=9, port=8), own)) in (2, 3)
        assert queue_of(plain(destination=own, vlan=5)) == 3
        assert not bed.passes(ethernet(ip_packet(host=66), own))
        bed("flow flush 0")
        assert bed.passes(ethernet(ip_packet(host=66), own))
