# SPDX-License-Identifier: BSD-3-Clause
"""A short seeded run of each of libFuzzer's targets in test/fuzz."""

import re

import dpkt
import pytest

import tree

DHCP = bytes([1, 1, 6]).ljust(236, b"\0") + bytes([99, 130, 83, 99, 53, 1, 1, 255])
DHCP_PACKET = bytes(dpkt.ip.IP(p=dpkt.ip.IP_PROTO_UDP, data=dpkt.udp.UDP(
    sport=68, dport=67, ulen=8 + len(DHCP), data=DHCP)))
REPLIES_OF_ONES = (b"\x20" + b"\1" * 64) * 7

# For each target: the number of runs, the seed inputs, and functions that the runs must reach.
TARGETS = {
    "devargs": (100_000, [b"dev=a,pkey=0x1,neighbor=@"], {"parse_pkey", "parse_mac"}),
    "ipoib": (200_000, [b"\xbc" + DHCP_PACKET], {"ipoib_arp_from_wire", "ipoib_dhcp_from_wire"}),
    "mad": (1_500, [bytes([command]) + REPLIES_OF_ONES for command in range(13)],
            {"decode_path", "ibmgmt_perf_decode", "ibmgmt_fabric_add"}),
    "netlink": (20_000, [], {"read_interface", "ibmgmt_netlink_get"}),
    "query": (3_000, [bytes([0x80 + endpoint]) + b"NI,0.1" for endpoint in range(16)],
              {"add_dict", "rte_ibmgmt_dest_parse"}),
}


@pytest.mark.long
@pytest.mark.parametrize("target", TARGETS)
def test_no_input_crashes_and_the_deep_functions_are_reached(target, tmp_path):
    runs, inputs, deep = TARGETS[target]
    for number, data in enumerate(inputs):
        (tmp_path / str(number)).write_bytes(data)
    output = tree.run(tree.BUILD / f"fuzz/test/fuzz/fuzz-{target}", "-seed=1", f"-runs={runs}",
                      "-len_control=0", "-max_len=512", "-timeout=60", "-print_coverage=1", ".",
                      cwd=tmp_path, timeout=600)
    assert deep - set(re.findall(r"(?m)^COVERED_FUNC: .* edges: \S+ (\w+) ", output)) == set()
