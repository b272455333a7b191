# SPDX-License-Identifier: BSD-3-Clause
"""The suites of test/unit/ibmgmt, and the documents that follow from the library."""

import re

import lab
import tree


def test_engine_attributes_and_agents_on_a_scripted_fabric():
    with lab.Host(tree.SANITIZED) as host:
        output = host.run(host.build / "test/unit/ibmgmt/test-ibmgmt", *lab.eal_arguments(16))
    assert output.count("[  PASSED  ]") == 3


def test_the_counter_reference_is_the_counter_table():
    tables = tree.run(tree.BUILD / "test/unit/ibmgmt/ibmgmt-counter-reference")
    names = re.findall(r"(?m)^\|`(\w+)`", tables)
    assert len(set(names)) == len(names) > 24
    assert (tree.ROOT / "doc/counter-reference.md").read_text() == tables, \
        "run build/test/unit/ibmgmt/ibmgmt-counter-reference > doc/counter-reference.md"


def test_the_library_exports_what_its_public_headers_declare():
    headers = "".join(path.read_text() for path in tree.ROOT.glob("lib/ibmgmt/rte_*.h"))
    symbols = tree.run("nm", "--dynamic", tree.BUILD / "lib/ibmgmt/librte_ibmgmt.so")
    declared = re.findall(r"__rte_experimental\s[^;(]*\b(rte_ibmgmt_\w+)\(", headers)
    assert sorted(declared) == sorted(re.findall(r"(\w+)@@EXPERIMENTAL", symbols)) != []


def test_the_manuals_example_runs(tmp_path):
    manual = (tree.ROOT / "doc/library.md").read_text()
    (tmp_path / "example.c").write_text(re.search(r"(?s)```c\n(.*?)```", manual)[1])
    library = tree.BUILD / "lib/ibmgmt"
    tree.run("cc", "-Wall", "-Werror", "-DALLOW_EXPERIMENTAL_API", "example.c", "-o", "example",
             f"-I{tree.ROOT}/lib/ibmgmt", f"-L{library}", f"-Wl,-rpath,{library}", "-lrte_ibmgmt",
             *tree.run("pkg-config", "--cflags", "--libs", "libdpdk").split(), cwd=tmp_path)
    with lab.Lab() as fabric:
        fabric.ctl("counter", "switch/2", "symbol_error", 7)
        output = fabric.run(tmp_path / "example")
    assert "port 1: 0 symbol errors\nport 2: 7 symbol errors\n" in output
