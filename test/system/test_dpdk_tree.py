# SPDX-License-Identifier: BSD-3-Clause
"""devtools/add-to-dpdk, and what DPDK's own build then makes of a copy of its source."""

import os
import re
import shutil

import pytest

import linking
import tree
from lab import Lab, wait_until

ADD = tree.ROOT / "devtools/add-to-dpdk"
LISTS = ["lib/meson.build", "drivers/net/meson.build"]
# Developer mode adds DPDK's checks of the exported symbols. The rest saves time.
OPTIONS = ["-Ddeveloper_mode=enabled", "-Denable_drivers=net/ibex", "-Denable_apps=test-pmd",
           "-Dtests=false", "-Doptimization=0", "-Dplatform=generic", "--libdir=lib",
           "-Ddisable_libs=bitratestats,flow_classify,gpudev,gro,gso,jobstats,kni,latencystats,"
           "metrics,node,pdump,pipeline,port,power,table,vhost"]


def builds_dpdk(test):
    return pytest.mark.full(pytest.mark.xdist_group("dpdk-tree")(test))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder with the tree in dpdk/, its installation in prefix/ and ninja's output in log."""
    folder = tmp_path_factory.mktemp("tree")
    shutil.copytree(tree.dpdk_source(), folder / "dpdk", symlinks=True)
    tree.run(ADD, "dpdk", cwd=folder)
    # DPDK needs pyelftools, which belongs to Debian's interpreter.
    options = {"cwd": folder / "dpdk", "env": {**os.environ, "PATH": "/usr/bin:/bin"}}
    tree.run("meson", "setup", "build", f"--prefix={folder}/prefix", *OPTIONS, **options)
    (folder / "log").write_text(tree.run("ninja", "-C", "build", "install", timeout=3000,
                                         **options))
    return folder


@builds_dpdk
def test_dpdk_builds_ibex_without_a_warning(built):
    steps = re.split(r"(?m)^\[\d+/\d+\] ", (built / "log").read_text())
    ours = [step for step in steps if re.match(r"Compiling .*(ibex|ibmgmt)", step)]
    assert len(ours) > 100 and [step for step in ours if "warning" in step] == []


@builds_dpdk
def test_its_testpmd_forwards_and_has_the_ibex_commands(built):
    with Lab() as lab:
        testpmd = lab.start_testpmd([built / "prefix/bin/dpdk-testpmd", *linking.EAL, "--",
                                     "--total-num-mbufs=8192", "--no-mlockall"])
        testpmd("start tx_first")
        wait_until(lambda: testpmd.xstats(1)["rx_good_packets"] > 1000)
        assert "NodeType: Switch" in testpmd("ibex smp mlx5_2 NodeInfo 0.1")
        testpmd.quit()


@builds_dpdk
@pytest.mark.parametrize("language", linking.COMPILERS)
def test_a_static_program_needs_only_its_libdpdk(built, tmp_path, language):
    tree.run(*linking.build_command(tmp_path, language, "--static libdpdk",
                                    "-DALLOW_EXPERIMENTAL_API"),
             env={**os.environ, "PKG_CONFIG_PATH": f"{built}/prefix/lib/pkgconfig"})
    linking.assert_forwards(tmp_path / "program")


@pytest.fixture
def skeleton(tmp_path):
    """What the script reads of DPDK's source."""
    for name in "VERSION", "lib/ethdev/rte_ethdev.h", *LISTS:
        (tmp_path / "my dpdk" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(f"{tree.dpdk_source()}/{name}", tmp_path / "my dpdk" / name)
    return tmp_path / "my dpdk"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_second_run_restores_the_copies_and_lists_nothing_twice(skeleton):
    tree.run(ADD, skeleton)
    first = contents(skeleton)
    (skeleton / "drivers/net/ibex/ibex_pci.c").write_text("an older release")
    tree.run(ADD, f"{skeleton}/")
    assert contents(skeleton) == first
    assert (skeleton / LISTS[1]).read_text().count("'ibex',") == 1


def test_a_tree_without_version_maps_gets_each_export_as_a_macro(skeleton):
    (skeleton / "lib/eal/common").mkdir(parents=True)
    (skeleton / "lib/eal/common/eal_export.h").touch()
    tree.run(ADD, skeleton)
    for folder, library in ("lib/ibmgmt", "ibmgmt"), ("drivers/net/ibex", "net_ibex"):
        symbols = tree.run("nm", "--dynamic", "--defined-only",
                           tree.BUILD / folder / f"librte_{library}.so")
        macros = re.findall(r"(?m)^RTE_EXPORT_(\w+)_SYMBOL\((\w+)(?:, \d+\.\d+)?\)$",
                            (skeleton / folder / "exports.c").read_text())
        assert macros and {(name, section) for section, name in macros} == set(
            re.findall(r"(\w+)@@(\w+)", symbols)) - {("INTERNAL",) * 2, ("EXPERIMENTAL",) * 2}


@pytest.mark.parametrize("name, text, cause", [
    ("VERSION", None, "no DPDK source tree"),
    ("VERSION", "21.11.9\n", "holds DPDK 21.11, but ibex needs 22.11"),
    (LISTS[1], "drivers = []\n", "add 'ibex' to it by hand"),
    (LISTS[0], "libraries = []\n", "add 'ibmgmt' to it by hand"),
])
def test_a_tree_that_is_refused_stays_as_it_was(skeleton, name, text, cause):
    (skeleton / name).unlink()
    if text is not None:
        (skeleton / name).write_text(text)
    before = contents(skeleton)
    assert cause in tree.run(ADD, skeleton, status=1)
    assert contents(skeleton) == before
