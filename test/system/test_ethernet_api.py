# SPDX-License-Identifier: BSD-3-Clause
"""Run the suites of test/unit/driver, which use the driver through the ethdev API."""

import pytest

import tree
from lab import Lab, eal_arguments

SCALAR = ["--force-max-simd-bitwidth=64"]
CX4LX = ["--profile", "mlx5_0=cx4lx", "--profile", "mlx5_1=cx4lx"]
WRAPPING = ["--compress-across-wrap"]


def run_suite(build, suite, lab_options=(), eal=(), datapath="direct", lab_class=Lab):
    with lab_class("--no-sm", "--step", "--strict-doorbell", *lab_options, build=build) as lab:
        lab.env["IBEX_TEST_DATAPATH"] = datapath
        output = lab.run(build / "test/unit/driver/test-driver", *eal_arguments(), *eal, "--",
                         suite, timeout=600)
    assert "[       OK ]" in output
    # The model names each rule that is broken. Some tests send frames that are too long.
    assert [line for line in output.splitlines()
            if line.startswith("ibex-sim:") and "longer than the WQE's buffers" not in line] == []
    return output


@pytest.mark.parametrize("build, lab_options, eal", [
    pytest.param(tree.BUILD, [], [], id="vector"),
    pytest.param(tree.BUILD, [], SCALAR, id="scalar"),
    pytest.param(tree.BUILD, CX4LX, [], id="cx4lx"),
    pytest.param(tree.SANITIZED, [], [], id="sanitized"),
])
@pytest.mark.parametrize("suite", ["bursts", "keys"])
def test_datapath(build, suite, lab_options, eal):
    run_suite(build, suite, lab_options, eal)


@pytest.mark.parametrize("build, lab_options", [
    pytest.param(tree.BUILD, [], id="cx6dx"),
    pytest.param(tree.BUILD, CX4LX, id="cx4lx"),
    pytest.param(tree.SANITIZED, WRAPPING, id="sanitized"),
])
def test_random_traffic_arrives_alike_through_scalar_and_vector_bursts(build, lab_options):
    run_suite(build, "property", lab_options)


@pytest.mark.parametrize("suite", ["lifecycle", "steering", "stats", "vf", "monitors", "device"])
def test_control_path(suite):
    run_suite(tree.SANITIZED, suite)


@pytest.mark.parametrize("suite", ["bursts", "keys", "property", "lifecycle", "steering"])
def test_verbs_datapath(suite):
    run_suite(tree.SANITIZED if suite == "bursts" else tree.BUILD, suite, datapath="verbs")


@pytest.mark.long
def test_the_filter_can_be_filled_to_its_limit():
    run_suite(tree.BUILD, "full_filter")


@pytest.mark.long
def test_a_running_port_steers_by_65536_rules():
    run_suite(tree.BUILD, "many_flows")


@pytest.mark.parametrize("datapath", ["direct", "verbs", "mlx4"])
def test_recovery(datapath):
    # libmlx4 leaks when the kernel refuses it a WQ.
    run_suite(tree.BUILD if datapath == "mlx4" else tree.SANITIZED, "recovery", datapath=datapath)


def test_a_rule_is_refused_when_others_have_filled_its_table():
    run_suite(tree.SANITIZED, "full_table")


@pytest.mark.long
def test_endurance():
    run_suite(tree.BUILD, "endurance")


@pytest.mark.parametrize("suite, datapath", [
    ("port", "direct"), ("port", "verbs"), ("port", "mlx4"),
    ("flows", "direct"), ("flows", "mlx4"), ("steering", "mlx4"),
    ("rx_offloads", "direct"), ("rx_offloads", "verbs"), ("rx_offloads", "mlx4"),
    ("tx_offloads", "direct"), ("tx_offloads", "verbs"), ("tx_offloads", "mlx4"),
])
def test_port_operations_rules_and_offloads(suite, datapath):
    run_suite(tree.SANITIZED, suite, datapath=datapath)


@pytest.mark.parametrize("lab_options, eal", [([], SCALAR), (CX4LX, [])], ids=["scalar", "cx4lx"])
@pytest.mark.parametrize("suite", ["rx_offloads", "tx_offloads"])
def test_offloads_in_the_scalar_and_inlining_bursts(suite, lab_options, eal):
    run_suite(tree.BUILD, suite, lab_options, eal)
