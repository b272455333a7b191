# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""Reference programs, which others wrote, run unchanged on the model's queues."""

import re

import pytest

from lab import Lab, eal_arguments, wait_until

# net_mlx4 counts ports from 0.
PCI = {"mlx5_0": "0000:f0:00.0", "mlx5_1": "0000:f1:00.0", "mlx4_0": "f5:00.0,port=1"}
# Their handshake is by TCP, so each pair gets a loopback interface of its own.
SERVER_AND_CLIENT = """
ip link set lo up
first=$1; shift
"$@" -d $first & server=$!
until ss -Hltn | grep -q .; do kill -0 $server || exit; sleep 0.02; done
"$@" -d mlx5_3 127.0.0.1 && wait $server
"""


def stock_testpmd(lab, *devices, devargs="", options=(), inside=()):
    eal = eal_arguments(pci=True)
    eal += [f"--allow={lab.own_name(PCI[device])}{devargs}"
            for device in devices]
    return lab.start_testpmd([*inside, "dpdk-testpmd", *eal, "--no-shconf", "--no-telemetry", "--",
                              "--total-num-mbufs=8192", "--no-mlockall", "--disable-link-check",
                              *options])


def run_pair(lab, *command, server="mlx5_2"):
    return lab.run("unshare", "-rn", "sh", "-c", SERVER_AND_CLIENT, "sh", server, *command)


def test_ibv_devinfo_shows_each_adapter():
    with Lab("--profile", "mlx5_1=cx4lx") as lab:
        output = lab.run("ibv_devinfo", "-v")
    assert "ibex-sim:" not in output
    found = re.findall(r"(?s)hca_id:\s+(\w+).*?part_id:\s+(\d+).*?state:\s+(\w+).*?layer:\s+(\w+)",
                       output)
    assert {("mlx5_0", "4125", "PORT_ACTIVE", "Ethernet"),
            ("mlx5_1", "4117", "PORT_ACTIVE", "Ethernet"),
            ("mlx5_2", "4129", "PORT_ACTIVE", "InfiniBand")} <= set(found)


def test_ethtool_shows_link_and_counters():
    with Lab() as lab:
        lab.ctl("counter", "mlx5_0", "rx_crc_errors_phy", 77)
        assert "rx_crc_errors_phy: 77\n" in lab.run("ethtool", "-S", "enp240s0np0")
        assert "Speed: 100000Mb/s" in lab.run("ethtool", "enp240s0np0")
        lab.ctl("cable", "mlx5_1", "down")
        assert "Link detected: no" in lab.run("ethtool", "enp240s0np0")


@pytest.mark.parametrize("profile, tx_mode", [
    ([], "Enhanced MPW"),
    (["--profile", "mlx5_0=cx4lx", "--profile", "mlx5_1=cx4lx"], "No MPW + INLINE"),
], ids=["cx6dx", "cx4lx"])
@pytest.mark.both_kernels
def test_net_mlx5_forwards_without_loss(profile, tx_mode):
    with Lab(*profile) as lab:
        testpmd = stock_testpmd(lab, "mlx5_0", "mlx5_1")
        assert "Burst mode: Vector" in testpmd("show rxq info 0 0")
        assert f"Burst mode: {tx_mode}" in testpmd("show txq info 0 0")
        testpmd("start tx_first")
        wait_until(lambda: testpmd.xstats(0)["rx_good_packets"] > 5000)
        testpmd("set fwd rxonly")
        testpmd("stop")
        testpmd("start")

        def all_arrived():
            ports = [testpmd.xstats(0), testpmd.xstats(1)]
            return all(ours["tx_good_bytes"] == ours["tx_unicast_bytes"] ==
                       theirs["rx_unicast_bytes"] == theirs["rx_good_bytes"]
                       for ours, theirs in (ports, ports[::-1]))

        wait_until(all_arrived, explain=lambda: testpmd.output[-5000:])
        assert "ibex-sim:" not in testpmd.quit()
        assert set(lab.numbers("objects", "mlx5_0").values()) == {0}
    assert lab.complaints == []


def test_net_mlx4_forwards_through_the_loopback_plug():
    with Lab("--no-sm") as lab:
        testpmd = stock_testpmd(lab, "mlx4_0",
                                options=["--rxq=4", "--txq=4", "--txonly-multi-flow"])
        assert "Link speed: 40 Gbps" in testpmd("show port info 0")
        testpmd("set txpkts 64,100,300")
        testpmd("start tx_first")
        wait_until(lambda: testpmd.xstats(0)["rx_good_packets"] > 5000)
        for line in "stop", "set fwd rxonly", "set flush_rx off", "start":
            testpmd(line)
        wait_until(lambda: (xstats := testpmd.xstats(0))["rx_good_bytes"] ==
                   xstats["tx_good_bytes"] == xstats["rx_good_packets"] * 464)
        assert all(testpmd.xstats(0)[f"rx_q{queue}_packets"] > 0 for queue in range(4))
        assert "ibex-sim:" not in testpmd.quit()
        assert set(lab.numbers("objects", "mlx4_0").values()) == {0}


def test_cable_joins_processes_in_different_network_namespaces():
    with Lab() as lab:
        receiver = stock_testpmd(lab, "mlx5_1", inside=["unshare", "-rn"],
                                 options=["--forward-mode=rxonly", "--rxq=4", "--txq=4",
                                          "--rss-udp"])
        sender = stock_testpmd(lab, "mlx5_0",
                               options=["--forward-mode=rxonly", "--txonly-multi-flow"])
        receiver("start")
        sender("start tx_first 4")
        wait_until(lambda: receiver.xstats(0)["rx_good_packets"] == 4 * 32)
        assert all(receiver.xstats(0)[f"rx_q{queue}_packets"] > 0 for queue in range(4))


@pytest.mark.parametrize("server", ["mlx5_2", "mlx4_0"])
@pytest.mark.parametrize("options", [["-s", 2048], ["--events", "-g", 0]], ids=["poll", "events"])
def test_ibv_ud_pingpong_gets_its_payloads_back(options, server):
    with Lab() as lab:
        output = run_pair(lab, "ibv_ud_pingpong", "--chk", "-n", 50, *options, server=server)
        assert output.count("50 iters in") == 2
        assert "invalid data" not in output and "ibex-sim:" not in output
        assert lab.numbers("counter", server)["rx_vport_rdma_unicast_packets"] >= 50


@pytest.mark.parametrize("options", [[], ["--use-srq"], ["--mcg"]],
                         ids=["own-queue", "srq", "multicast"])
def test_ib_send_bw_runs_over_ud(options):
    with Lab() as lab:
        # With its GRH this fills an MTU, to which newer releases round the buffers of an SRQ.
        output = run_pair(lab, "ib_send_bw", "-c", "UD", "-F", "-s", 984, "-m", 1024, "-n", 400,
                          *options)
        assert len(re.findall(r"(?m)^ 984 +400 ", output)) == 2
        assert lab.numbers("counter", "mlx5_2")["out_of_buffer"] == 0
