# SPDX-License-Identifier: BSD-3-Clause
"""What an operator sees in stock testpmd when a port lacks something, changes, comes or goes."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import Lab, wait_until


def assert_forwards(testpmd, port=1):
    before = testpmd.xstats(port)["rx_good_packets"]
    testpmd("set fwd rxonly")
    testpmd("start tx_first")
    wait_until(lambda: testpmd.xstats(port)["rx_good_packets"] == before + 32)
    testpmd("stop")


@pytest.mark.parametrize("lab_options, cause, hint", [
    (["--hide", "mlx5_0=uverbs"], "uverbs", "ib_uverbs"),
    (["--no-cap-net-raw"], "Operation not permitted", "CAP_NET_RAW"),
    (["--memlock", "65536"], "Cannot allocate memory", "ulimit -l"),
    (["--vfio", "mlx5_0"], "vfio-pci", "mlx5_core"),
], ids=["uverbs", "cap_net_raw", "memlock", "vfio"])
def test_a_missing_prerequisite_gets_one_message_with_cause_and_hint(lab_options, cause, hint):
    with Lab("--no-sm", *lab_options) as lab:
        output = lab.run(*lab.testpmd_command("dev=0000:f0:00.0"), input="\n", status=None)
    message, = re.findall("(?m)^net_ibex0: .*", output)
    assert cause in message and hint in message


@pytest.mark.parametrize("part", ["umad", "counters", "hw_counters"])
def test_a_port_works_without(part):
    with Lab("--no-sm", "--hide", f"mlx5_0={part}", "--hide", f"mlx5_1={part}") as lab:
        testpmd = lab.testpmd("dev=mlx5_0", "dev=mlx5_1")
        assert_forwards(testpmd)
        assert ("rx_out_of_buffer" in testpmd.xstats(0)) == (part != "hw_counters")
        if part == "hw_counters":
            assert len(re.findall("mlx5_0/ports/1/hw_counters", testpmd.quit())) == 1


def test_cap_net_admin_is_needed_only_to_change_the_netdev():
    with Lab("--no-sm", "--no-cap-net-admin") as lab:
        testpmd = lab.testpmd("dev=mlx5_0", "dev=mlx5_1")
        assert_forwards(testpmd)
        assert "first run: ip link set enp240s0np0 mtu 2000" in testpmd("port config mtu 0 2000")


def test_ports_attach_and_detach_while_testpmd_runs():
    with Lab("--no-sm") as lab:
        testpmd = lab.testpmd("dev=mlx5_0")
        for _ in range(2):
            testpmd("port attach net_ibex1,dev=mlx5_1")
            testpmd("port start 1")
            assert_forwards(testpmd)
            testpmd("port stop 1")
            testpmd("port detach 1")
            assert not any(lab.numbers("objects", "mlx5_1").values())


def test_ports_close_and_detach_while_a_monitor_reads_their_xstats():
    def monitor():
        while not done.wait(0.001):
            replies.append(testpmd.telemetry("/ethdev/xstats,1"))

    done, replies = threading.Event(), []
    with Lab("--no-sm") as lab, ThreadPoolExecutor() as threads:
        testpmd = lab.testpmd("dev=mlx5_0")
        monitoring = threads.submit(monitor)
        try:
            for way in ["port close 1", "port detach 1"] * 6:
                testpmd("port attach net_ibex1,dev=mlx5_1")
                testpmd("port start 1")
                replies.clear()
                wait_until(lambda: any(replies))
                testpmd("port stop 1")
                testpmd(way)
                testpmd("device detach net_ibex1")
        finally:
            done.set()
        monitoring.result()
        testpmd.quit()


@pytest.mark.both_kernels
def test_testpmd_gets_link_events_and_detaches_a_removed_device():
    with Lab("--no-sm") as lab:
        testpmd = lab.testpmd("dev=mlx5_0", "dev=mlx5_1")
        lab.ctl("cable", "mlx5_0", "down")
        testpmd.expect("Port 1: link state change event")
        testpmd.wait_for_link(1, "DOWN")
        lab.ctl("cable", "mlx5_0", "up")
        testpmd.wait_for_link(1)
        assert_forwards(testpmd)

        lab.ctl("remove", "mlx5_1")
        testpmd.expect("Device is detached")
        assert testpmd.telemetry("/ethdev/list") == [0]
        assert testpmd.quit().count("device removal event") == 1


@pytest.mark.parametrize("allocation", ["anon", "xmem", "xbuf"])
def test_testpmds_kinds_of_mempool_forward(allocation):
    with Lab("--no-sm") as lab:
        testpmd = lab.testpmd("dev=mlx5_0", "dev=mlx5_1", options=[f"--mp-alloc={allocation}"])
        testpmd("start tx_first")
        wait_until(lambda: testpmd.xstats(1)["rx_good_packets"] > 20000)
        testpmd("stop")
        assert testpmd.xstats(0)["tx_errors"] == 0
        testpmd.quit()


def test_a_port_restarts_within_the_memlock_limit_while_its_sibling_is_on_the_failed_device():
    with Lab("--no-sm", "--memlock", "300000000") as lab:
        testpmd = lab.testpmd("dev=mlx5_0", "dev=mlx5_0,mac=02:00:00:00:00:01")
        lab.ctl("fatal", "mlx5_0")
        lab.ctl("restore", "mlx5_0")
        testpmd("port stop all")
        testpmd("port reset 0")
        assert "cannot" not in testpmd("port start 0")
        assert "context 2" in lab.ctl("objects", "mlx5_0")
