# SPDX-License-Identifier: BSD-3-Clause
"""Stock testpmd forwards whole captures through the driver."""

import collections
import re
import json
from pathlib import Path

import pytest

import replay
from lab import Lab, wait_until

# These xstats count the same packets again, at the physical port or by priority.
SAME_PACKETS = r"_phy|_(prio\d|vport)_(packets|bytes)|received_bits"
HAS_AVX2 = " avx2" in Path("/proc/cpuinfo").read_text()
BEST = "Vector AVX2" if HAS_AVX2 else "Scalar"


def profile(name):
    return ["--profile", f"mlx5_0={name}", "--profile", f"mlx5_1={name}"]


# The lab's options, EAL's, and the burst modes that must then be chosen for Tx and Rx.
PATHS = pytest.mark.parametrize("lab_options, eal, modes", [
    pytest.param([], [], (f"{BEST}, enhanced MPW", BEST), id="vector"),
    pytest.param([], ["--force-max-simd-bitwidth=64"], ("Scalar, enhanced MPW", "Scalar"),
                 id="scalar"),
    pytest.param(profile("cx4lx"), [], ("Scalar, inline header", BEST), id="cx4lx"),
])


def totals(frames, way):
    """Compute the counters that an adapter must show from the frames alone."""
    counts = collections.Counter()
    for frame in replay.on_the_wire(frames):
        cast = "broad" if frame[:6] == b"\xff" * 6 else "multi" if frame[0] & 1 else "uni"
        counts[f"{way}_{cast}cast_packets"] += 1
        counts[f"{way}_{cast}cast_bytes"] += len(frame)
    for prefix in f"{way}_good", f"{way}_q0":
        counts[f"{prefix}_packets"] = len(frames)
        counts[f"{prefix}_bytes"] = sum(
            map(len, frames if way == "tx" else replay.on_the_wire(frames)))
    return counts


def assert_faithful(result, frames):
    assert result.arrived == [frame.ljust(60, b"\0") for frame in frames]
    for xstats, way in (result.sender, "tx"), (result.receiver, "rx"):
        expected = totals(frames, way)
        assert {name: xstats[name] for name in expected} == expected
        assert [name for name, value in xstats.items() if value != 0 and name not in expected
                and not re.search(SAME_PACKETS, name)] == []


@PATHS
def test_public_captures_come_out_byte_for_byte(shared_data, lab_options, eal, modes):
    captures = sorted((shared_data / "ethernet").glob("*.pcap"))
    assert captures
    frames = [frame for capture in captures for frame in replay.read_frames(capture)]
    with Lab("--no-sm", "--strict-doorbell", *lab_options) as lab:
        result = replay.replay(lab, frames, eal=eal)
    assert (result.tx_mode, result.rx_mode) == modes
    assert_faithful(result, frames)


@PATHS
def test_generated_traffic_comes_out_byte_for_byte(lab_options, eal, modes):
    frames = replay.generate_frames(20000) + [bytes(range(length)) for length in range(14, 70)]
    with Lab("--no-sm", "--strict-doorbell", *lab_options) as lab:
        result = replay.replay(lab, frames, eal=eal)
    assert (result.tx_mode, result.rx_mode) == modes
    assert_faithful(result, frames)


def test_the_verbs_datapath_forwards_alike():
    frames = replay.generate_frames() + [bytes(range(length)) for length in range(14, 70)]
    with Lab("--no-sm", *profile("cx4lx")) as lab:
        result = replay.replay(lab, frames, [f"dev=mlx5_{i},datapath=verbs" for i in (0, 1)])
    assert (result.tx_mode, result.rx_mode) == ("Verbs", "Verbs")
    assert_faithful(result, frames)


def test_without_devx_the_driver_inlines_to_be_safe():
    frames = replay.generate_frames(100)
    with Lab("--no-sm", *profile("cx4lx"), *profile("no-devx")) as lab:
        result = replay.replay(lab, frames)
    assert result.tx_mode == "Scalar, inline header"
    assert result.arrived == frames


def test_the_build_runs_on_a_cpu_without_avx():
    frames = replay.generate_frames(100)
    with Lab("--no-sm") as lab:
        # The software adapter belongs in the emulated program, not in the emulator.
        preload = lab.env.pop("LD_PRELOAD")
        emulator = ["qemu-x86_64", "-cpu", "Nehalem", "-E", f"LD_PRELOAD={preload}"]
        result = replay.replay(lab, frames, inside=emulator)
    assert (result.tx_mode, result.rx_mode) == ("Scalar, enhanced MPW", "Scalar")
    assert_faithful(result, frames)


# The software adapter's name for each pair of QUERY_VPORT_COUNTER, and the driver's.
VPORT_NAMES = {
    f"{way}_vport_{theirs}_{unit}": f"{way}_{ours}_{unit}"
    for way in ("rx", "tx") for unit in ("packets", "bytes")
    for theirs, ours in [("error", "vport_error"), ("unicast", "unicast"),
                         ("multicast", "multicast"), ("broadcast", "broadcast"),
                         ("rdma_unicast", "ib_unicast"), ("rdma_multicast", "ib_multicast")]
}


def test_all_24_vport_counters_show_in_testpmd_and_dpdk_telemetry():
    names = {**VPORT_NAMES, "out_of_buffer": "rx_out_of_buffer"}
    expected = {name: (2**33 if name in VPORT_NAMES.values() else 0) + 1000 + i
                for i, name in enumerate(names.values())}
    with Lab("--no-sm") as lab:
        testpmd = lab.testpmd("dev=mlx5_0")
        for theirs, ours in names.items():
            lab.ctl("counter", "mlx5_0", theirs, expected[ours])
        wait_until(lambda: expected.items() <= testpmd.xstats(0).items(),
                   explain=lambda: testpmd.xstats(0))
        output = lab.run("dpdk-telemetry.py", input="/ethdev/xstats,0\n", env=testpmd.env)
    reply = json.loads(output.splitlines()[-1])["/ethdev/xstats"]
    assert expected.items() <= reply.items()
    assert reply["rx_missed_errors"] == expected["rx_out_of_buffer"]


def test_counters_mean_what_they_mean_in_net_mlx5():
    """Both drivers watch one adapter while a third port sends to it."""
    with Lab("--no-sm") as lab:
        testpmd = lab.testpmd("dev=mlx5_1", "dev=mlx5_0", eal=["-a", "f1:00.0"], pci=True)
        for line in "set fwd rxonly", "set eth-peer 2 ff:ff:ff:ff:ff:ff", "start tx_first", "stop":
            testpmd(line)

        def shared():
            theirs, ours = testpmd.xstats(0), testpmd.xstats(1)
            return {name: (theirs[name], ours[name])
                    for name in theirs.keys() & ours.keys() & set(VPORT_NAMES.values())}

        wait_until(lambda: all(theirs == ours for theirs, ours in shared().values()),
                   explain=shared)
        assert len(shared()) >= 12
        assert shared()["rx_broadcast_bytes"] == (32 * 64, 32 * 64)
