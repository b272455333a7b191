# SPDX-License-Identifier: BSD-3-Clause
"""Run test/unit/faults and test/unit/soak."""

import os

import pytest

import tree
from lab import Lab, eal_arguments


@pytest.mark.parametrize("datapath", ["direct", "verbs"])
@pytest.mark.parametrize("link", ["ethernet", "ipoib"])
def test_a_step_that_fails_says_why_and_works_when_repeated(link, datapath):
    with Lab("--step", "--strict-doorbell", build=tree.SANITIZED) as lab:
        lab.env["IBEX_TEST_DATAPATH"] = datapath
        output = lab.run(tree.SANITIZED / "test/unit/faults/test-unwinding", *eal_arguments(),
                         "--", "unwinding", f"{link}_*", timeout=600)
    assert output.count("[       OK ]") == 2


@pytest.mark.long
@pytest.mark.parametrize("build, sim", [(tree.SANITIZED, tree.SANITIZED),
                                        (tree.BUILD / "tsan", tree.BUILD)], ids=["asan", "tsan"])
def test_soak(build, sim):
    with Lab(build=build, sim=sim / "app/sim/ibex-sim") as lab:
        output = lab.run(build / "test/unit/soak/test-soak", *eal_arguments(), "--", "soak",
                         timeout=600 + int(os.environ.get("IBEX_SOAK_SECONDS", 0)))
    assert "[       OK ]" in output
