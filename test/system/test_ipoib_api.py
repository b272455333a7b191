# SPDX-License-Identifier: BSD-3-Clause
"""Run the IPoIB suites of test/unit/driver, on both datapaths; share a port with the kernel."""

import re

import pytest

import tree
from lab import Lab, eal_arguments, wait_until
from mgmt import TESTPMD


def run_suite(build, suite, datapath, memory_mb=256, lab_class=Lab):
    with lab_class("--step", "--strict-doorbell", build=build) as lab:
        lab.env["IBEX_TEST_DATAPATH"] = datapath
        output = lab.run(build / "test/unit/driver/test-driver", *eal_arguments(memory_mb), "--",
                         suite, timeout=600)
    assert "[       OK ]" in output
    complaints = [line for line in output.splitlines() if line.startswith("ibex-sim:")]
    # One test has a receive fail a QP between two of its states.
    if suite == "ipoib_fabric" and complaints:
        assert "is in ERR, not in RTR" in complaints.pop()
    assert complaints == []
    return output


@pytest.mark.parametrize("datapath", ["direct", "verbs"])
@pytest.mark.parametrize("suite", ["ipoib_packets", "ipoib_neighbors", "ipoib_fabric",
                                   "ipoib_queues", "ipoib_local",
                                   "ipoib_recovery", "ipoib_groups", "ipoib_paths", "reset",
                                   "ipoib_rx", "ipoib_tx", "ipoib_offloads"])
def test_ipoib(suite, datapath):
    run_suite(tree.SANITIZED, suite, datapath)


def test_each_limit_is_reached_and_then_refused():
    run_suite(tree.SANITIZED, "limits", "auto")


@pytest.mark.parametrize("datapath", ["direct", "verbs"])
def test_the_longest_and_shortest_rings_of_both_links(datapath):
    run_suite(tree.SANITIZED, "rings", datapath, memory_mb=768)


def test_memberships_are_shared_with_the_ports_other_users():
    run_suite(tree.SANITIZED, "ipoib_sharing", "auto")


def test_groups_follow_the_filter_and_the_addresses_in_use():
    run_suite(tree.SANITIZED, "ipoib_filter", "auto")


@pytest.mark.long
def test_a_flood_of_new_groups_loses_nothing():
    run_suite(tree.BUILD, "ipoib_flood", "auto")


def test_the_parsers_survive_fuzzing():
    run_suite(tree.SANITIZED, "ipoib_parsers", "auto")


def groups_at_the_sa(lab, prefix="ff12:401b:ffff::f01:"):
    return set(re.findall(prefix + r"(\w+)", lab.run("saquery", "-C", "mlx5_4", "-g")))


@pytest.mark.parametrize("namespace", ["own", "other"])
def test_a_group_that_the_kernels_ipoib_lists_is_not_left(tmp_path, namespace):
    listed = tmp_path / "dev_mcast"
    listed.write_text("2    eth0            1     0     01005e000001\n"
                      "4    ibp242s0        1     0     00ffffffff12401bffff0000000000000f010001\n")
    # No interface here has such an address, so the file is mounted over a process's own.
    script = {"own": 'mount --bind "$0" /proc/$$/net && exec "$@"',
              "other": 'unshare --net tail -f --pid $$ /dev/null & '
                       'mount --bind "$0" /proc/$!/net && exec "$@"'}[namespace]
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    with Lab("--profile", "mlx5_2=ipoib") as lab:
        testpmd = lab.testpmd("dev=mlx5_2", program=TESTPMD, inside=mount)
        for verb, remaining in ("join", {"1", "2"}), ("leave", {"1"}):
            for group in 1, 2:
                testpmd(f"ibex group {verb} 0 239.1.0.{group}")
            wait_until(lambda: groups_at_the_sa(lab) == remaining,
                       explain=lambda: groups_at_the_sa(lab))
        testpmd.quit()
        assert groups_at_the_sa(lab) == {"1"}
        # Every IPoIB interface is in the all-nodes group, also where no process shows its list.
        assert groups_at_the_sa(lab, "ff12:601b:ffff::") == {"1"}


@pytest.mark.parametrize("options", [[], ["--profile", "mlx5_2=ipoib"]], ids=["alone", "ib_ipoib"])
def test_the_next_run_leaves_the_groups_of_a_killed_process(tmp_path, options):
    joins = tmp_path / "joins"
    joins.write_text("".join(f"ibex group join 0 239.1.{group >> 8}.{group & 255}\n"
                             for group in range(2, 2001)))
    with Lab(*options) as lab:
        killed = lab.testpmd("dev=mlx5_2", program=TESTPMD, options=[
            "--forward-mode=txonly", "--eth-peer=0,01:00:5e:01:00:01",
            "--tx-ip=192.0.2.1,239.1.0.1", f"--cmdline-file={joins}"])
        killed("start")
        wait_until(lambda: len(groups_at_the_sa(lab)) == 2000)
        killed.popen.kill()
        killed.wait(None)

        clean = lab.testpmd("dev=mlx5_2", program=TESTPMD)
        clean.wait_for_link(0)
        clean.quit()
        assert groups_at_the_sa(lab) == set()
