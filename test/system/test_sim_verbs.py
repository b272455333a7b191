# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""The model's rules, through a plain verbs program (test/unit/sim) that steps it."""

import pytest

from lab import Lab

ETHERNET, INFINIBAND, LOOP = ("mlx5_0", "mlx5_1"), ("mlx5_2", "mlx5_3"), ("mlx4_0/2", "mlx4_0/2")
RUNS = [
    ("ethernet", ETHERNET, []),
    ("ethernet", LOOP, []),
    ("mlx5-ethernet", ETHERNET, []),
    ("mlx4-rss", LOOP, []),
    ("mlx4-checksums", ("mlx4_0", "mlx4_0"), []),
    ("loopback", ETHERNET, []),
    ("objects", ETHERNET, []),
    ("wqes", ETHERNET, []),
    ("strict", ETHERNET, ["--strict-doorbell", "--compress-across-wrap"]),
    ("cx4lx", ETHERNET, ["--profile", "mlx5_0=cx4lx"]),
    ("unprivileged", INFINIBAND, ["--no-cap-net-raw", "--memlock", "3000000"]),
    ("datagrams", INFINIBAND, []),
    ("datagrams", ("mlx4_0", "mlx5_3"), []),
    ("datagrams", ("mlx5_2", "mlx4_0"), []),
    ("mlx5-datagrams", INFINIBAND, []),
]


def run_group(lab, *words, **variables):
    lab.env.update(RDMAV_ALLOW_DISASSOC_DESTROY="1", **variables)
    assert "[  PASSED  ]" in lab.run(lab.build / "test/unit/sim/test-sim-verbs", *words)


@pytest.mark.parametrize("group, ports, options", RUNS,
                         ids=["-".join([group, *ports]) for group, ports, _ in RUNS])
def test_model_keeps_the_rules_of_kernel_and_adapter(any_build, group, ports, options):
    with Lab("--step", *options, build=any_build) as lab:
        run_group(lab, group, *ports)


def test_cqes_may_have_128_bytes():
    with Lab("--step") as lab:
        run_group(lab, "datagrams", *INFINIBAND, MLX5_CQE_SIZE="128")
