# SPDX-License-Identifier: BSD-3-Clause
"""A short seeded run of each of libFuzzer's targets in test/fuzz."""

import re

import pytest

import tree

# Its runs, and functions that only a deep input reaches.
TARGETS = {
    "devargs": (100_000, {"parse_device", "parse_neighbor", "parse_pkey"}),
    "ipoib": (1_000_000, {"ipoib_arp_from_wire", "ipoib_nd_from_wire", "ipoib_snoop_igmp"}),
    "mad": (5_000, {"ibmgmt_value_print"}),
    "netlink": (10_000, {"read_config", "explain"}),
    "query": (10_000, {"render", "rte_ibmgmt_dest_parse"}),
}


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_does_harm(target, tmp_path):
    runs, deep = TARGETS[target]
    output = tree.run(tree.BUILD / f"fuzz/test/fuzz/fuzz-{target}", "-seed=1", f"-runs={runs}",
                      "-len_control=0", "-max_len=512", "-timeout=60", "-print_coverage=1",
                      cwd=tmp_path, timeout=600)
    assert deep - set(re.findall(r"(?m)^COVERED_FUNC: .* edges: \S+ (\w+) ", output)) == set()
