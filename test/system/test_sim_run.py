# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""ibex-sim as a launcher: its options, its control commands, and what a run leaves behind."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

import tree
from lab import Lab, wait_until

SIM = tree.BUILD / "app/sim/ibex-sim"
NOBODY = 65534
SET_MTU = """
import fcntl, socket, struct, sys
SIOCSIFMTU = 0x8922
request = struct.pack("16si20x", b"enp240s0np0", int(sys.argv[1]))
fcntl.ioctl(socket.socket(socket.AF_UNIX), SIOCSIFMTU, request)
"""


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("command, status", [
    (["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill -TERM $$"], 143), (["no-such-program"], 127)])
def test_run_ends_with_the_status_of_its_command(command, status):
    tree.run(SIM, "run", "--", *command, status=status)


@pytest.mark.parametrize("words, message", [
    (["run"], "no command to run"),
    (["run", "--profile", "cx4lx", "true"], "write mlx5_0=cx4lx"),
    (["run", "--profile", "mlx5_0=cx9", "true"], "choose from: cx4lx"),
    (["run", "--hide", "eth0=uverbs", "true"], "choose from: mlx5_0"),
    (["run", "--memlock", "-1", "true"], "must be a number"),
    (["run", SIM, "ctl", "cable", "mlx5_0"], "usage: ibex-sim ctl cable"),
    (["run", SIM, "ctl", "fail", "mlx5_0", "reg_mr", "EWHAT"], "is no errno"),
])
def test_bad_arguments_get_the_hint(words, message):
    assert message in tree.run(SIM, *words, status=2)


@pytest.mark.parametrize("victim", ["launcher", "group"])
def test_killed_run_leaves_nothing_behind(victim):
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [SIM, "run", "--", "sh", "-c", "setsid sleep 100 & echo $! $$ $PPID; wait"],
            env={**os.environ, "TMPDIR": folder}, stdout=subprocess.PIPE,
            start_new_session=True) as launcher:
        pids = [int(word) for word in launcher.stdout.readline().split()]
        assert len(pids) == 3 and os.listdir(folder)
        (os.kill if victim == "launcher" else os.killpg)(launcher.pid, signal.SIGKILL)
        wait_until(lambda: not any(map(is_running, pids)))
        assert not os.listdir(folder)


def test_labs_do_not_see_each_other():
    with Lab() as first, Lab() as second:
        first.ctl("CABLE", "MLX5-0", "Down")
        assert "PORT_DOWN" in first.run("ibv_devinfo", "-d", "mlx5_1")
        assert "PORT_ACTIVE" in second.run("ibv_devinfo", "-d", "mlx5_1")


def test_lab_needs_no_root():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        for name in "ibex-sim", "libibex-sim-preload.so":
            shutil.copy(SIM.parent / name, folder)
        output = tree.run(f"{folder}/ibex-sim", "run", "--", "ibv_devinfo", "-d", "mlx5_2",
                          cwd=folder, user=NOBODY if os.getuid() == 0 else None)
    assert "PORT_ACTIVE" in output


def test_valgrind_runs_programs_in_a_lab():
    with Lab("--step") as lab:
        assert "[  PASSED  ]" in lab.run("valgrind", "--tool=none", "-q",
                                         tree.BUILD / "test/unit/sim/test-sim-verbs", "wqes",
                                         "mlx5_0", "mlx5_1")


def test_parts_of_a_device_can_be_withheld():
    port = "/sys/class/infiniband/mlx5_1/ports/1"
    with Lab("--hide", "mlx5_0=uverbs", "--hide", "mlx5_1=counters", "--vfio", "mlx5_3") as lab:
        lab.run("ibv_devinfo", "-d", "mlx5_0", status=255)
        assert "mlx5_3" not in lab.run("ibv_devices")
        assert "vfio-pci" in lab.run("readlink", "/sys/bus/pci/devices/0000:f3:00.0/driver")
        lab.run("test", "-e", f"{port}/counters", status=1)
        assert lab.run("cat", f"{port}/hw_counters/out_of_buffer") == "0\n"


def test_netdev_takes_an_mtu_in_range_from_an_administrator():
    with Lab() as lab:
        lab.run(sys.executable, "-c", SET_MTU, 9000)
        assert "Invalid argument" in lab.run(sys.executable, "-c", SET_MTU, 9979, status=1)
        assert lab.run("cat", "/sys/class/net/enp240s0np0/mtu") == "9000\n"
    with Lab("--no-cap-net-admin") as lab:
        assert "not permitted" in lab.run(sys.executable, "-c", SET_MTU, 9000, status=1)


def test_objects_of_a_killed_process_are_freed():
    with Lab() as lab:
        process = lab.start("unshare", "-rn", "ibv_ud_pingpong", "-d", "mlx5_2")
        process.expect("local address")
        assert lab.numbers("objects", "mlx5_2")["qp"] == 1
        process.popen.kill()
        wait_until(lambda: lab.numbers("objects", "mlx5_2")["context"] == 0)


def test_idle_device_thread_sleeps():
    with Lab() as lab:
        process = lab.start("unshare", "-rn", "ibv_ud_pingpong", "-d", "mlx5_2")
        process.expect("local address")
        thread, = (task for task in Path(f"/proc/{process.popen.pid}/task").iterdir()
                   if task.name != str(process.popen.pid))
        states = []
        for _ in range(200):
            states.append((thread / "stat").read_text().rsplit(") ", 1)[1][0])
            time.sleep(0.001)
        # A spinning thread is always runnable, whatever the load, and so never shows "S".
        assert "S" in states
