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
# DPDK needs pyelftools, which belongs to Debian's interpreter.
ENVIRONMENT = {**os.environ, "PATH": "/usr/bin:/bin"}

one_worker = pytest.mark.xdist_group("dpdk-tree")


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    """A folder with the tree in dpdk/, which is set up in build/ to install into prefix/."""
    folder = tmp_path_factory.mktemp("tree")
    shutil.copytree(tree.dpdk_source(), folder / "dpdk", symlinks=True)
    tree.run(ADD, "dpdk", cwd=folder)
    tree.run("meson", "setup", "build", "dpdk", f"--prefix={folder}/prefix", *OPTIONS, cwd=folder,
             env=ENVIRONMENT)
    return folder


def ninja(folder, *targets):
    return tree.run("ninja", "-C", folder / "build", *targets, env=ENVIRONMENT, timeout=3000)


@pytest.fixture(scope="module")
def built(configured):
    ninja(configured, "install")
    return configured


@one_worker
@pytest.mark.full
def test_dpdk_compiles_ibex_without_a_warning_and_accepts_its_exports(configured):
    output = ninja(configured, "lib/ibmgmt.sym_chk", "drivers/rte_net_ibex.sym_chk",
                   "../dpdk/drivers/net/ibex/ibex_testpmd.c^")
    assert output.count("Compiling") > 100 and "warning" not in output, output


@one_worker
@pytest.mark.long
def test_its_testpmd_forwards_and_has_the_ibex_commands(built):
    with Lab() as lab:
        testpmd = lab.start_testpmd([built / "prefix/bin/dpdk-testpmd", *linking.EAL, "--",
                                     "--total-num-mbufs=8192", "--no-mlockall"])
        testpmd("start tx_first")
        wait_until(lambda: testpmd.xstats(1)["rx_good_packets"] > 1000)
        assert "NodeType: Switch" in testpmd("ibex smp mlx5_2 NodeInfo 0.1")
        testpmd.quit()


@one_worker
@pytest.mark.long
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
