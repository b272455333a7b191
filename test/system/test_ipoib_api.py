# SPDX-License-Identifier: BSD-3-Clause
"""Run the IPoIB suites of test/unit/driver, on both datapaths."""

import pytest

import tree
from lab import Lab, eal_arguments


def run_suite(build, suite, datapath):
    with Lab("--step", "--strict-doorbell", build=build) as lab:
        lab.env["IBEX_TEST_DATAPATH"] = datapath
        output = lab.run(build / "test/unit/driver/test-driver", *eal_arguments(), "--", suite,
                         timeout=600)
    assert "[       OK ]" in output
    assert [line for line in output.splitlines() if line.startswith("ibex-sim:")] == []


@pytest.mark.parametrize("datapath", ["direct", "verbs"])
@pytest.mark.parametrize("suite", ["ipoib_packets", "ipoib_neighbors", "ipoib_fabric", "reset"])
def test_ipoib(suite, datapath):
    run_suite(tree.SANITIZED, suite, datapath)


def test_each_limit_is_reached_and_then_refused():
    run_suite(tree.SANITIZED, "limits", "auto")


def test_the_parsers_survive_fuzzing():
    run_suite(tree.SANITIZED, "ipoib_parsers", "auto")
