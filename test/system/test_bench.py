# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""ibex-bench runs to its end. No figure is judged here."""

import re
from xml.etree import ElementTree

import pytest

import tree

BENCH = tree.BUILD / "app/bench/ibex-bench"


def rows(output, title):
    """Our figure in each row of the table whose title starts so."""
    table = re.search(f"(?m)^{re.escape(title)}.*\n((  .*\n)+)", output)
    assert table, output
    return {label: float(figure)
            for label, figure in re.findall(r"(?m)^  (.*?) {2,}(-?[\d.]+) ", table[1])}


def test_ethernet_is_counted_and_timed_beside_net_mlx5(tmp_path):
    output = tree.run(BENCH, "--quick", "--profiles", tmp_path / "new", "Ethernet", timeout=600)
    assert "64 bytes, burst 32" in rows(output, "Ethernet, Rx + Tx: instructions")
    assert "1,500 bytes, burst 32" in rows(output, "Ethernet, Rx + Tx: cycles")
    assert "1,500 bytes, burst 32, TSO in three" in rows(output, "Ethernet, Rx + Tx: instructions")
    plot = ElementTree.fromstring(tree.run(tree.ROOT / "devtools/plot-bench", input=output))
    assert "64 bytes, burst 32" in plot.itertext()
    assert "a Tx descriptor" in rows(output, "Ethernet, memory")
    assert "ibex-sim:" not in output
    assert any("ibex_mlx5_rx_" in file.read_text() for file in (tmp_path / "new").iterdir())


def test_ipoib_is_counted_and_timed_beside_plain_verbs():
    output = tree.run(BENCH, "--quick", "ipoib", timeout=600)
    assert "64 bytes, burst 32" in rows(output, "IPoIB, Rx + Tx: instructions")
    assert "64 bytes, burst 32, 100 peers" in rows(output, "IPoIB, Rx + Tx: cycles")
    assert any(label.startswith("a neighbour") for label in rows(output, "IPoIB, memory"))
    assert "ibex-sim:" not in output


def test_counters_are_polled_beside_net_mlx5():
    output = tree.run(BENCH, "--quick", "counters", timeout=600)
    assert len(rows(output, "Cached counters: instructions")) == 2
    assert "xstats read between all bursts" in rows(output, "Ethernet, Rx + Tx: instructions")
    assert rows(output, "Polling xstats: samples").keys() == {"devx", "fwctl", "ethtool",
                                                              "hw_counters"}
    assert "all sources" in rows(output, "Polling xstats: kernel calls")
    assert "ibex-sim:" not in output


def test_the_payload_check_notices_damage():
    assert "2 test(s)" in tree.run(tree.BUILD / "test/unit/bench/test-bench")


@pytest.mark.parametrize("argument", ["--fast", "token-ring"])
def test_a_wrong_argument_points_to_the_help(argument):
    assert "ibex-bench --help" in tree.run(BENCH, argument, status=2)
