# SPDX-License-Identifier: BSD-3-Clause
"""A ConnectX-8, whose port has several planes: its SMI and its GSI are two RDMA devices."""

from pathlib import Path

import pytest

from lab import Lab
from mgmt import TESTPMD, error_of, fields
from test_doctor import assert_problems, parse
from test_sweep import columns, sweep

HINT = "run 'rdma dev add smi_mlx5_2 type SMI parent mlx5_2'"


@pytest.fixture
def lab():
    with Lab("--profile", "mlx5_2=cx8") as lab:
        yield lab


def test_the_model_gives_each_device_one_queue_pair(lab):
    def tool(name, device, *words, **options):
        return lab.run(name, "-C", device, "-P", 1, *words, **options)

    lab.ctl("smi", "mlx5_2", "smi0")
    assert "ibex-sim switch" in tool("smpdump", "smi0", "--string", "-D", "0,1", "0x10")
    assert "NodeRecord" in tool("saquery", "mlx5_2", 1)
    # Newer releases of rdma-core pair the two devices. Before, smpquery wants both QPs on one.
    if "umad_get_smi_gsi_pair" in Path("/usr/include/infiniband/umad.h").read_text():
        assert "Switch" in tool("smpquery", "mlx5_2", "nodeinfo", 1)
    else:
        for device, refused_class in ("mlx5_2", 1), ("smi0", 3):
            assert f"client_register for mgmt {refused_class} failed" \
                in tool("smpquery", device, "nodeinfo", 1, status=255)
    assert "smi0" not in lab.run("ibv_devices")


def test_smps_follow_the_smi_device_as_it_comes_and_goes(lab):
    def describe_switch():
        return testpmd.telemetry("/ibex/smp,mlx5_2,nodedesc,0.1")

    testpmd = lab.testpmd(program=TESTPMD)
    lab.ctl("counter", "mlx5_3", "symbol_error", 7)
    assert HINT in testpmd("ibex sweep mlx5_2")
    assert_problems(testpmd, "mlx5_2", f"smi warning .*{HINT}")
    assert fields(testpmd("ibex perf mlx5_2 3 1"))["SymbolErrorCounter"] == 7

    lab.ctl("smi", "mlx5_2", "smi0")
    for port in "mlx5_2", "smi0":
        report = sweep(testpmd, port=port)
        assert (report["Adapters"], report["SlowLinks"], report["Unanswered"]) == (4, [], [])
        assert columns(report["Errors"], "NodeDesc", "Value") == [("ibex-sim mlx5_3", 7)]
    assert_problems(testpmd, "")

    lab.ctl("smi", "mlx5_2", "none")
    assert HINT in error_of(describe_switch())
    for name in "smi1", "smi2":
        lab.ctl("smi", "mlx5_2", name)
        assert describe_switch()["NodeDesc"] == "ibex-sim switch"
        lab.ctl("smi", "mlx5_2", "none")
    testpmd.quit()


def test_a_function_or_an_interface_names_the_port_and_not_its_smi_device():
    with Lab("--profile", "mlx5_2=cx8", "--profile", "mlx5_2=ipoib") as lab:
        lab.ctl("smi", "mlx5_2", "a_smi")
        testpmd = lab.testpmd(program=TESTPMD)
        for name in "0000:f2:00.0", "ibp242s0":
            assert parse(testpmd(f"ibex doctor {name}"))["mlx5_2/1", "smi"] \
                == ("ok", "SMPs leave by a_smi/1")
