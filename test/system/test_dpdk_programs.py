# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's own examples and its performance autotest, unchanged."""

import re

import pytest

import tree
from lab import Lab, eal_arguments, vdev_arguments, wait_until
from testbed import ADAPTERS, TESTER_MAC, Tester, ethernet, ip_packet, mac_bytes, plain


def command(program, ports):
    return [program, "-d", "librte_net_ibex.so", *eal_arguments(512), *vdev_arguments(ports)]


def start(lab, example, ports, *options):
    process = lab.start(*command(tree.BUILD / f"test/dpdk-{example}", ports), "--",
                        f"-p{2**len(ports) - 1:#x}", *options)
    process.expect("entering main loop")
    return process


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_l2fwd(adapter):
    ports = ADAPTERS[adapter]
    with Lab("--no-sm") as lab:
        tester = Tester(lab)
        l2fwd = start(lab, "l2fwd", ports, "-q2", "-P", "-T0")
        frames = [plain(length) for length in range(60, 1515, 13)]
        tester.send(*frames)
        returned = tester.receive(len(frames))
        assert [frame[12:] for frame in returned] == [frame[12:] for frame in frames]
        assert {frame[:6].hex() for frame in returned} == {f"02000000000{len(ports) - 1}"}
        l2fwd.popen.terminate()
        assert "Bye" in l2fwd.wait()


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_l3fwd(adapter):
    """Two queues under RSS. Packets leave by the port under test, whichever they came in by."""
    ports = ADAPTERS[adapter]
    with Lab("--no-sm") as lab:
        tester = Tester(lab)
        (lab.folder / "4").write_text("R10.0.1.0/24 0\n")
        (lab.folder / "6").write_text("Rfd01:0:0:0:0:0:0:0/64 0\n")
        # mlx4's looped port would route its own packets for ever, so they go to another MAC.
        l3fwd = start(lab, "l3fwd", ports,
                      "--config=" + ",".join(f"({port},{queue},1)" for port in range(len(ports))
                                             for queue in range(2)),
                      f"--rule_ipv4={lab.folder}/4", f"--rule_ipv6={lab.folder}/6",
                      f"--eth-dest=0,{TESTER_MAC}")
        frames = [ethernet(ip_packet(version, host=host), "00:02:c9:1b:e0:00")
                  for version in (4, 6) for host in range(1, 51)]
        tester.send(*frames)
        if adapter == "mlx4":
            wait_until(lambda: lab.numbers("counter", "mlx4_0/2")["tx_packets_phy"] == len(frames))
        else:
            returned = tester.receive(len(frames))
            assert {frame[-50:] for frame in returned} == {frame[-50:] for frame in frames}
            assert {frame[:6] for frame in returned} == {mac_bytes(TESTER_MAC)}
        xstats = l3fwd.telemetry(f"/ethdev/xstats,{len(ports) - 1}")
        assert xstats["rx_q0_packets"] and xstats["rx_q1_packets"]
        l3fwd.popen.terminate()
        assert "Bye" in l3fwd.wait()


def test_pmd_perf_autotest():
    """It forwards two seconds of line rate, so the link is slowed. The cable returns its frames."""
    with Lab("--no-sm") as lab:
        lab.run("ethtool", "-s", "enp240s0np0", "speed", "1000", "autoneg", "off")
        lab.env["DPDK_TEST"] = "pmd_perf_autotest"
        output = lab.run(*command("dpdk-test", ["dev=mlx5_0", "dev=mlx5_1"]), timeout=600)
    assert "Test OK" in output and "ibex-sim:" not in output
    assert int(re.search(r"(\d+) packet, ", output)[1]) >= 2 * 2 * 1488095
