# SPDX-License-Identifier: BSD-3-Clause
"""The driver on a newer DPDK and on aarch64. test_guest_secondary.py adds secondary processes."""

import platform
import shutil

import pytest

import test_ethernet_api
import test_ipoib_api
import test_pci
import tree
from roots import AARCH64, RootLab, dpdk_version

# A case is a suite, and its datapath unless that is the direct one.
QUICK = ["bursts", "keys", "lifecycle", "stats", "recovery", "port", "flows", "rx_offloads",
         "tx_offloads", "ipoib_packets", "ipoib_rx", "ipoib_tx", "ipoib_offloads", "ipoib_queues",
         "bursts-verbs", "ipoib_packets-verbs"]
SLOW = ["property", "steering", "reset", "monitors", "device", "limits", "ipoib_neighbors",
        "ipoib_local", "ipoib_fabric", "ipoib_groups", "ipoib_paths", "ipoib_filter",
        "ipoib_sharing", "ipoib_parsers", "ipoib_recovery", "rx_offloads-verbs",
        "tx_offloads-verbs", "ipoib_tx-verbs", "ipoib_queues-verbs"]
# This suite's shell commands must see the simulator, and the aarch64 root has a native shell.
NATIVE = ["vf"]


def long(*cases):
    return [pytest.param(case, marks=pytest.mark.long) for case in cases]


def run_case(build, machine, case):
    suite, _, datapath = case.partition("-")
    needs_sm = suite.startswith(("ipoib", "reset", "limits"))
    run_suite = test_ipoib_api.run_suite if needs_sm else test_ethernet_api.run_suite
    output = run_suite(build, suite, datapath=datapath or "direct", lab_class=RootLab)
    assert f"DPDK {dpdk_version(build)} on {machine}\n" in output


@pytest.mark.full
@pytest.mark.parametrize("case", QUICK + long(*SLOW, *NATIVE))
def test_a_suite_on_the_newer_dpdk(newer, case):
    run_case(newer, platform.machine(), case)


@pytest.mark.long
@pytest.mark.parametrize("case", QUICK + SLOW)
def test_a_suite_on_aarch64(case):
    run_case(AARCH64, "aarch64", case)


@pytest.mark.full
@pytest.mark.parametrize("program", ["stock", *long("ibex")])
def test_testpmd_of_the_newer_dpdk_forwards_on_both_links_by_pci_address(newer, program):
    functions = [test_pci.ETHERNET, test_pci.FAR_ETHERNET, test_pci.INFINIBAND,
                 test_pci.FAR_INFINIBAND]
    path = "dpdk-testpmd" if program == "stock" else newer / "app/testpmd/ibex-testpmd"
    with RootLab(build=newer) as lab:
        testpmd = test_pci.start(lab, *(f"{name},driver=ibex" for name in functions[:2]),
                                 *functions[2:], program=path)
        release = testpmd.telemetry("/info")["version"]
        assert release == f"DPDK {dpdk_version(newer)}"
        assert tuple(map(int, release.split()[1].split(".")[:2])) >= tree.DPDK_RELEASE
        assert test_pci.drivers(testpmd) == dict.fromkeys(functions, test_pci.IBEX)
        test_pci.assert_a_burst_arrives(testpmd, 0, 1)
        test_pci.assert_a_burst_arrives(testpmd, 2, 3)
        if program == "ibex":
            assert "Active" in testpmd("ibex show port 2")
        testpmd.quit()


@pytest.mark.parametrize("arguments, cause", [
    (["--newer=../x"], "is no Debian suite"),
    (["--newer", "-Ddpdk_source=."], "name the top folder of DPDK's source"),
], ids=["suite", "source"])
def test_a_root_is_refused_with_the_cause(tmp_path, arguments, cause):
    shutil.copytree(tree.ROOT / "devtools", tmp_path / "devtools")
    assert cause in tree.run("devtools/make-root", *arguments, cwd=tmp_path, status=1)
    assert not (tmp_path / "build").exists()


def test_without_a_mirror_each_suite_is_named_and_no_root_is_left(tmp_path):
    shutil.copytree(tree.ROOT / "devtools", tmp_path / "devtools")
    (tmp_path / "sources.list").write_text(f"deb file:{tmp_path}/empty stable main\n")
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{tmp_path}/sources.list"; Dir::Etc::SourceParts "/dev/null";\n')
    output = tree.run("env", f"APT_CONFIG={tmp_path}/apt.conf", "devtools/make-root", "--newer",
                      cwd=tmp_path, status=1)
    assert "testing (no DPDK is listed" in output and "stable (no DPDK is listed" in output
    assert [path for path in (tmp_path / "build").iterdir() if path.is_dir()] == []
