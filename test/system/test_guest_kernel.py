# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""What only a real kernel can show. One guest serves all tests, as it takes a while to start."""

import pytest

import tree
from guest import Guest
from lab import vdev_arguments

HOTPLUG = [tree.BUILD / "test/guest/test-hotplug", "--in-memory", "--no-pci", "--iova-mode=va"]


@pytest.fixture(scope="module")
def guest():
    with Guest() as running:
        running.shell("echo 64 >/proc/sys/vm/nr_hugepages")
        running.add_soft_roce_pair()
        yield running


def test_hot_plugged_huge_pages_get_keys_on_the_direct_path(guest):
    output = guest.run(tree.BUILD / "app/sim/ibex-sim", "run", "--",
                       *HOTPLUG, *vdev_arguments(["dev=mlx5_0", "dev=mlx5_1"]))
    assert "3 rounds passed" in output
    assert "ibex-sim:" not in output
