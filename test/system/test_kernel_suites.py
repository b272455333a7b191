# SPDX-License-Identifier: BSD-3-Clause
"""The suites of test/unit/driver and test/unit/sim on Linux's own drivers, several to a guest."""

import pytest

import tree
from lab import Lab, eal_arguments, wait_until
from test_sim_verbs import ETHERNET, INFINIBAND, run_group

# The model names each rule that is broken. Tests cause these on purpose.
EXPECTED = ["longer than the WQE's buffers", "is in ERR, not in RTR"]


def guest(name, tier, datapath, suites, options=""):
    return pytest.param(datapath, suites.split(), options.split(), id=name, marks=tier)


@pytest.mark.parametrize("datapath, suites, options", [
    guest("core", [pytest.mark.full, pytest.mark.xdist_group("slow")], "direct",
          "bursts recovery port tx_offloads ipoib_packets"),
    *(guest(name, pytest.mark.long, *rest) for name, *rest in [
        ("datapath", "direct", "keys property rx_offloads", "--no-sm"),
        ("cx4lx", "direct", "bursts tx_offloads",
         "--no-sm --profile mlx5_0=cx4lx --profile mlx5_1=cx4lx"),
        ("control", "direct", "lifecycle device stats monitors", "--no-sm"),
        ("functions", "direct", "netdev vf", "--no-sm"),
        ("rules", "direct", "flows steering", "--no-sm"),
        ("full_filter", "direct", "full_filter", "--no-sm"),
        ("many_flows", "direct", "many_flows", "--no-sm"),
        ("full_table", "direct", "full_table", "--no-sm"),
        ("verbs", "verbs", "bursts keys recovery port rx_offloads tx_offloads lifecycle",
         "--no-sm"),
        ("ipoib", "direct", "ipoib_neighbors ipoib_groups ipoib_recovery ipoib_sharing"),
        ("ipoib_fabric", "direct", "ipoib_fabric ipoib_paths"),
        ("ipoib_queues", "direct", "ipoib_queues ipoib_local"),
        ("ipoib_verbs", "verbs", "ipoib_packets ipoib_neighbors ipoib_recovery"),
        ("reset", "direct", "reset"),
        ("limits", "auto", "limits"),
        ("rings", "direct", "rings"),
    ])])
def test_the_drivers_suites(monkeypatch, datapath, suites, options):
    monkeypatch.setattr(Lab, "real_kernel", True)
    with Lab("--step", "--strict-doorbell", *options) as lab:
        lab.env["IBEX_TEST_DATAPATH"] = datapath
        for suite in suites:
            assert "[       OK ]" in lab.run(tree.BUILD / "test/unit/driver/test-driver",
                                             *eal_arguments(768 if suite == "rings" else 256),
                                             "--", suite, timeout=1800)
    assert [line for line in lab.complaints if not any(text in line for text in EXPECTED)] == []


@pytest.mark.long
def test_the_rules_of_kernel_and_adapter(monkeypatch):
    monkeypatch.setattr(Lab, "real_kernel", True)
    with Lab("--step") as lab:
        # mlx5_ib may miss a link's first loss, and the netdevs have sent IPv6 while booting.
        for state, carrier in ("down", "0\n"), ("up", "1\n"):
            lab.ctl("cable", "mlx5_0", state)
            wait_until(lambda: lab.run("cat", "/sys/class/net/enp240s0np0/carrier",
                                       "/sys/class/net/enp241s0np0/carrier") == 2 * carrier)
        for device in ETHERNET:
            for name, value in lab.numbers("counter", device).items():
                if value != 0:
                    lab.ctl("counter", device, name, 0)
        for group in "ethernet", "mlx5-ethernet", "loopback", "wqes":
            run_group(lab, group, *ETHERNET)
        for group in "datagrams", "mlx5-datagrams":
            run_group(lab, group, *INFINIBAND)
