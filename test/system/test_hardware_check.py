# SPDX-License-Identifier: BSD-3-Clause
"""devtools/hardware-check, with a lab around it in place of the machine's adapters."""

import re

import pytest

import tree
from hosts import LinuxHost
from lab import Lab


@pytest.fixture
def check(tmp_path):
    def results(lab, *arguments, status=0):
        output = lab.run(tree.ROOT / "devtools/hardware-check", *arguments, cwd=tmp_path,
                         status=status, timeout=900)
        found = re.findall(r"(?m)^(ok|skipped|FAILED) +(.*?): ", output)
        report = (tmp_path / "ibex-report.txt").read_text()
        assert all(title in report for _, title in found) and "ibex doctor" in report
        return {title: result for result, title in found}

    return results


def not_ok(results):
    return {title: result for title, result in results.items() if result != "ok"}


def test_ethernet_passes_and_no_other_adapter_is_touched(check):
    with Lab("--no-sm") as lab:
        lab.run("sh", "-c", "echo 1 >/sys/bus/pci/devices/0000:f0:00.0/sriov_numvfs")
        others = lab.numbers("calls", "mlx5_2")
        results = check(lab, "enp240s0np0", "MLX5_1", "--diagnostics", "--reset")
        assert len(results) == 14 and not_ok(results) == {"ARP, ND and multicast": "skipped"}
        assert lab.numbers("calls", "mlx5_2") == others


def test_infiniband_passes_beside_a_linux_host_on_the_same_port(check):
    with Lab() as lab:
        host = LinuxHost(lab, 1, "dev=mlx4_0")
        results = check(lab, "mlx4_0/1", "mlx5_3", "--ask", host.ipv4, "--ask", host.ipv6)
        assert len(results) == 12 and not_ok(results) == dict.fromkeys(
            ["PPCNT and MPCNT", "counters of another vport", "diagnostic counters",
             "sending after a reset"], "skipped")


def test_a_fault_fails_its_check_alone_and_nothing_is_tainted_unasked(check):
    with Lab("--no-sm", "--hide", "mlx5_0=mpcnt") as lab:
        results = check(lab, "mlx5_0", status=1)
        assert [title for title in results if results[title] == "FAILED"] == ["PPCNT and MPCNT"]
        calls = lab.numbers("calls", "mlx5_0")
        assert calls["fwctl_taint"] == calls["reload"] == 0


@pytest.mark.parametrize("arguments, cause", [
    (["mlx5_9"], "choose from mlx4_0"), (["mlx5_0", "mlx5_2"], "different link layers")])
def test_a_wrong_device_gets_its_cause(tmp_path, arguments, cause):
    with Lab("--no-sm") as lab:
        assert cause in lab.run(tree.ROOT / "devtools/hardware-check", *arguments, cwd=tmp_path,
                                status=1, timeout=900)
