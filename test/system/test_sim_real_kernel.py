# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""ibex-sim run --real-kernel as a launcher, and its firmware as Linux's own drivers use it."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

import tree
from guest import OLD_KERNEL
from hosts import KernelHost, LinuxHost, assert_tcp_carries
from lab import Lab, Process, wait_until
from test_sim_run import SIM, is_running

RUN = [SIM, "run", "--real-kernel"]
NEAR, FAR = "enp240s0np0", "enp241s0np0"


@pytest.mark.parametrize("options, status, message", [
    (["--kernel", "no-such-file"], 125, "name a linux-image package, its .deb, or a vmlinuz"),
    (["--kernel", __file__], 125, "named vmlinuz-RELEASE"),
    (["--writable", __file__], 125, "name another with --writable"),
    (["--hide", "mlx5_0=uverbs"], 2, "stand-in"),
    (["--profile", "mlx4_0=no-sriov"], 2, "mlx"),
])
def test_bad_arguments_get_the_hint(options, status, message):
    assert message in tree.run(*RUN, *options, "--", "true", status=status)


@pytest.mark.full
@pytest.mark.parametrize("program, package", [("qemu-system-x86_64", "qemu-system-x86"),
                                              ("busybox", "busybox-static")])
def test_a_missing_program_is_named_with_its_package(tmp_path, program, package):
    for found in Path("/usr/bin").iterdir():
        if found.name != program:
            (tmp_path / found.name).symlink_to(found)
    output = tree.run(*RUN, "--", "true", status=125, env={**os.environ, "PATH": str(tmp_path)})
    assert f"{program} is not installed: install the package {package}" in output


@pytest.mark.full
def test_a_command_gets_its_input_folder_and_environment_and_writes_to_one_folder(tmp_path):
    here, results, scratch = (tmp_path / name for name in ["a folder", "results", "scratch"])
    for folder in here, results, scratch:
        folder.mkdir()
    script = """cat; echo "$(id -u) $PWD $WORDS" >&2; echo kept >../results/file
                ! touch lost 2>/dev/null && ! touch /usr/lost 2>/dev/null && exit 7"""
    data = os.urandom(1 << 20)
    done = subprocess.run([*RUN, "--no-sm", "--writable", results, "--", "sh", "-c", script],
                          input=data, capture_output=True, cwd=here, timeout=900,
                          env={**os.environ, "WORDS": "two\nlines", "TMPDIR": str(scratch)})
    assert done.stderr.decode().endswith(f"0 {here} two\nlines\n")
    assert (done.returncode, done.stdout) == (7, data)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [results / "file"]
    assert (results / "file").read_text() == "kept\n"


def descendants(pid):
    children = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        children = list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    return children + [later for child in children for later in descendants(child)]


@pytest.mark.parametrize("number, status", [
    pytest.param(signal.SIGTERM, 9, marks=pytest.mark.long),
    pytest.param(signal.SIGKILL, -signal.SIGKILL, marks=pytest.mark.full)])
def test_a_signal_ends_the_run_and_nothing_is_left(number, status):
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [*RUN, "--", "sh", "-c", "trap 'exit 9' TERM; echo ready; sleep 600 & wait"],
            env={**os.environ, "TMPDIR": folder}, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"ready\n"
        processes = descendants(run.pid)
        assert any("qemu" in Path(f"/proc/{pid}/comm").read_text() for pid in processes)
        run.send_signal(number)
        assert run.wait(60) == status
        wait_until(lambda: not any(map(is_running, processes)) and not os.listdir(folder))


@pytest.mark.parametrize("cue", [pytest.param("booting", marks=pytest.mark.full),
                                 pytest.param("ready", marks=pytest.mark.long)])
def test_ctrl_c_ends_the_boot_or_the_commands_whole_group(cue):
    script = 'stty sane && exec "$@" </dev/null'
    with contextlib.closing(Process(["setsid", "--ctty", "sh", "-c", script, "sh", *RUN, "--no-sm",
                                     "--", "sh", "-c", "echo ready; sleep 600; exit"])) as run:
        if cue == "ready":
            run.expect("ready", timeout=900)
        else:
            wait_until(lambda: len(descendants(run.popen.pid)) >= 2)
        run.type("\x03")
        assert ("ready" in run.wait(status=128 + signal.SIGINT)) == (cue == "ready")


@pytest.mark.full
def test_a_warning_of_the_kernel_fails_the_run_with_its_text():
    # mlx5_ib warns if the firmware keeps a PD of its own.
    output = tree.run(*RUN, "--no-sm", "--", "sh", "-c",
                      f"{SIM} ctl fail mlx5_0 dealloc_pd && rmmod mlx5_ib", status=125, timeout=900)
    assert "the guest's kernel has warned or failed" in output
    assert re.search(r"WARNING: CPU.*\[(mlx5_ib|ib_core)\]", output), output


@pytest.mark.full
@pytest.mark.xdist_group("slow")
class TestDefaultLab:
    @pytest.fixture(scope="class")
    def lab(self):
        """The daemon, and so the firmware, runs under the sanitizers."""
        with Lab("--real-kernel", sim=tree.SANITIZED / "app/sim/ibex-sim") as lab:
            yield lab

    def test_it_has_the_mlx5_devices_and_no_other_network(self, lab):
        assert {link["ifname"]: link["state"] for link in json.loads(lab.run("rdma", "-j", "link"))
                } == {f"mlx5_{number}": "ACTIVE" for number in range(5)}
        assert {link["ifname"]: link["operstate"] for link in json.loads(lab.run("ip", "-j", "l"))
                } == {"lo": "UNKNOWN", **dict.fromkeys([NEAR, FAR, "ib0", "ib1", "ib2"], "UP")}
        assert lab.run("uname", "-nr").startswith(f"{os.uname().nodename} 6.12.")
        assert int(lab.run("cat", "/proc/sys/vm/nr_hugepages")) > 0

    def test_the_kernel_does_without_the_instruction_that_qemu_gets_wrong(self, lab):
        flags = lab.run("grep", "-m1", "^flags", "/proc/cpuinfo").split()
        assert "cx8" in flags and "cx16" not in flags

    def test_the_kernel_follows_cables_and_counters(self, lab):
        lab.ctl("counter", "mlx5_0", "rx_crc_errors_phy", 77)
        assert "rx_crc_errors_phy: 77\n" in lab.run("ethtool", "-S", NEAR)
        for state, carrier in ("down", "0\n"), ("up", "1\n"):
            for device, netdev in ("mlx5_1", NEAR), ("mlx5_2", "ib0"):
                lab.ctl("cable", device, state)
                wait_until(lambda: lab.run("cat", f"/sys/class/net/{netdev}/carrier") == carrier)

    def test_what_no_command_can_do_is_refused(self, lab):
        assert "no firmware command" in lab.ctl("fail", "mlx5_0", "reg_mr", status=2)
        assert "choose one" in lab.ctl("fail", "mlx5_0", "create_cq", "ENOSPC", status=2)

    def test_the_driver_recovers_from_two_fatal_errors(self, lab):
        for _ in range(2):
            lab.ctl("fatal", "mlx5_3")
            assert "mlx5_3" not in lab.run("rdma", "link")
            lab.ctl("restore", "mlx5_3")
            wait_until(lambda: "state ACTIVE" in lab.run("rdma", "link", "show", "mlx5_3/1"))

    def test_removed_adapters_return_in_any_order_under_their_names(self, lab):
        for verb, devices in ("remove", ["mlx5_0", "mlx5_1"]), ("restore", ["mlx5_1", "mlx5_0"]):
            for device in devices:
                lab.ctl(verb, device)
        links = json.loads(lab.run("rdma", "-j", "link"))
        assert {link["ifname"]: link.get("netdev") for link in links}.items() >= {
            "mlx5_0": NEAR, "mlx5_1": FAR}.items()

    def test_the_netdevs_carry_tcp(self, lab):
        assert_tcp_carries(KernelHost(lab, 1, NEAR), KernelHost(lab, 2, FAR), megabytes=8)


@pytest.mark.long
def test_what_the_firmware_lacks_is_refused_by_name():
    output = tree.run(*RUN, "--", "ibv_rc_pingpong", "-d", "mlx5_2", status=1, timeout=900)
    assert re.search("not modelled: connected queue pairs", output), output


@pytest.mark.long
def test_ibex_forwards_on_both_links_under_linux_6_1():
    with Lab("--real-kernel", "--kernel", OLD_KERNEL) as lab:
        assert lab.run("uname", "-r").startswith("6.1.")
        for number, device, own, netdev in (1, "mlx5_0", NEAR, FAR), (3, "mlx5_2", None, "ib1"):
            ours = LinuxHost(lab, number, f"dev={device}", netdev=own)
            peer = KernelHost(lab, number + 1, netdev)
            ours.ping(peer.ipv4, "-s1400")
            peer.ping(ours.ipv6, "-s1400")
            ours.testpmd.quit()
    assert lab.complaints == []
