# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""The model's rules, through a plain verbs program (test/unit/sim) that steps it."""

import pytest

from lab import Lab

GROUPS = {
    "ethernet": [],
    "objects": [],
    "wqes": [],
    "strict": ["--strict-doorbell", "--compress-across-wrap"],
    "cx4lx": ["--profile", "mlx5_0=cx4lx"],
    "unprivileged": ["--no-cap-net-raw", "--memlock", "3000000"],
    "datagrams": [],
}


@pytest.mark.parametrize("group", GROUPS)
def test_model_keeps_the_rules_of_kernel_and_adapter(any_build, group):
    with Lab("--step", *GROUPS[group], build=any_build) as lab:
        lab.env["RDMAV_ALLOW_DISASSOC_DESTROY"] = "1"
        output = lab.run(any_build / "test/unit/sim/test-sim-verbs", group)
    assert "[  PASSED  ]" in output


def test_cqes_may_have_128_bytes():
    with Lab("--step") as lab:
        lab.env["MLX5_CQE_SIZE"] = "128"
        assert "[  PASSED  ]" in lab.run(lab.build / "test/unit/sim/test-sim-verbs", "datagrams")
