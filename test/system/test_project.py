# SPDX-License-Identifier: BSD-3-Clause
"""The scripts that a newcomer runs first."""

import ast
import gzip
import itertools
import os
import re
import shutil
import sys

import dpkt
import pytest

import replay
import tree
from lab import ANY_PROMPT, PROMPT, Lab

DEMO = tree.ROOT / "devtools/demo"
INTACT = "the same, byte for byte and in order"


def test_the_demo_runs_from_any_folder(tmp_path):
    output = tree.run(DEMO, cwd=tmp_path, timeout=900)
    assert re.search(r"Arrived: +2,000 frames", output) and INTACT in output
    assert re.search(r"rx_broadcast_packets +200\n", output)
    assert "NodeType: Switch" in output and re.search("SymbolErrorCounter.* 17", output)
    assert re.search("Returned: 60 frames.* the same payloads", output)
    assert list(tmp_path.iterdir()) == []


def test_the_demo_builds_every_program_that_the_readme_goes_on_with():
    targets = ast.literal_eval(
        re.search(r"(?m)^TARGETS = (.*)", (tree.ROOT / "devtools/demo.py").read_text())[1])
    commands = tree.run("ninja", "-C", tree.BUILD, "-t", "commands", *targets)
    linked = re.findall(r" -o (\S+)", commands)
    named = set(re.findall(r"build/(app/[\w/-]+)", (tree.ROOT / "README.md").read_text()))
    assert "app/testpmd/ibex-testpmd" in named and named <= set(linked)


@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer], ids=["pcap", "pcapng"])
def test_the_demo_replays_a_capture_and_accounts_for_odd_frames(tmp_path, writer):
    name = "my capture, 2nd=try.CAP"
    with (tmp_path / name).open("wb") as file:
        frames = [b"\2" * length for length in (100, 13, 42, 30000, 9018)]
        writer(file, snaplen=65535).writepkts([(0, frame) for frame in frames])
    output = tree.run(DEMO, name, cwd=tmp_path, timeout=900)
    assert re.search(r"Arrived: +3 frames, 9,178 bytes", output) and INTACT in output
    assert re.search(r"Padded: +1 .*\nRefused: +2 ", output)
    assert re.search(r"tx_too_short_errors +1\n +tx_too_long_errors +1\n", output)


@pytest.mark.parametrize("change, cause", [
    (lambda good: b"", "neither pcap nor pcapng"),
    (gzip.compress, "unpack it"),
    (lambda good: good[:24], "holds no frames"),
    (lambda good: good[:30], "cut short"),
    (lambda good: good[:20] + bytes([113, 0, 0, 0]) + good[24:], "link type is 113"),
], ids=["empty", "compressed", "no-frames", "cut", "cooked"])
def test_the_demo_says_why_it_cannot_replay_a_file(tmp_path, change, cause):
    path = tmp_path / "in.pcap"
    assert "No such file" in tree.run(DEMO, path, status=1)
    replay.write_frames(path, replay.generate_frames(1))
    path.write_bytes(change(path.read_bytes()))
    message, = tree.run(DEMO, path, status=1).splitlines()
    assert cause in message


def test_the_demo_touches_only_the_adapters_that_are_named():
    """An outer simulator instance stands in for the machine's own adapters."""
    with Lab("--no-sm") as lab:
        output = lab.run(DEMO, "--devices", "enp241s0np0", "mlx5_0", timeout=900)
        assert INTACT in output
        assert lab.numbers("counter", "mlx5_0")["rx_packets_phy"] == 2000
        calls = lab.numbers("calls", "mlx5_0")
        assert INTACT in lab.run(DEMO, timeout=900)
        assert lab.numbers("calls", "mlx5_0") == calls


def test_the_driver_loads_from_below_a_world_writable_folder(tmp_path):
    """EAL refuses the path of such a plugin."""
    tmp_path.chmod(0o777)
    build = tmp_path / "a checkout/build"
    for folder in "app/sim", "drivers/net/ibex", "lib/ibmgmt":
        shutil.copytree(tree.BUILD / folder, build / folder, ignore=shutil.ignore_patterns("*.p"))
    frames = replay.generate_frames(10)
    with Lab("--no-sm", build=build) as lab:
        assert replay.replay(lab, frames).arrived == frames


@pytest.mark.parametrize("script", ["build", "demo", "test"])
def test_without_root_a_script_prints_the_install_command(tmp_path, script):
    shutil.copytree(tree.ROOT / "devtools", tmp_path / "devtools")
    with (tmp_path / "devtools/packages.txt").open("a") as packages:
        packages.write("build ibex-absent-package\n")
    as_user = ["unshare", "--user", "--map-user=1000"] if os.geteuid() == 0 else []
    output = tree.run(*as_user, tmp_path / "devtools" / script, cwd="/", status=1)
    assert output.count("apt-get install") == 1
    assert output.endswith("--no-install-recommends ibex-absent-package\n")


def test_each_tier_adds_to_the_last_and_the_longest_has_every_test():
    outputs = [tree.run(sys.executable, "-B", "-m", "pytest", "--collect-only", "-q", *tier,
                        cwd=tree.ROOT) for tier in ([], ["--full"], ["--long"])]
    default, full, long = (set(re.findall(r"(?m)^test/.*::.*", output)) for output in outputs)
    assert default < full < long and "deselected" not in outputs[2]
    assert not any(re.search("@guest|test_install|test_an_example", test) for test in default)
    assert not any(re.search("test_soak|test_fuzz|test_endurance", test) for test in full)


def test_the_prompt_is_found_wherever_an_event_is_printed_into_it():
    reply = "rx_errors: 0\ntx_errors: 0\n"
    # testpmd's message is two writes, and each can follow any letter.
    for first, second in itertools.combinations_with_replacement(range(1, len(PROMPT)), 2):
        prompt = f"{PROMPT[:first]}\n{PROMPT[first:second]}Port 0: reset event\n{PROMPT[second:]}"
        assert re.split(ANY_PROMPT, reply + prompt) == [reply, ""]
        assert not re.search(ANY_PROMPT, reply + prompt[:-1])
