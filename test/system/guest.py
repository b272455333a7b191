# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""Debian's own kernel in QEMU, with the host's files read-only and no network device.

    with Guest() as guest:
        guest.add_soft_roce_pair()
        guest.run("ibv_devinfo")
"""

import contextlib
import shlex

import tree
from lab import Process, wait_until

# Everything is emulated, and the host may be busy too.
DEADLINE_S = 300
PROMPT = "guest-ready> "

SET_UP = """
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /run
mkdir /dev/shm
export TMPDIR=/run
ip link set lo up
"""


class Guest(Process, contextlib.AbstractContextManager):
    """A root shell on the guest's console."""

    def __init__(self):
        self.kernel = tree.run(tree.ROOT / "devtools/guest-kernel", timeout=900).splitlines()[-1]
        # The kernel hands init the settings that it does not know, as its environment.
        settings = f'console=ttyS0 loglevel=3 panic=-1 mitigations=off PS1="{PROMPT}"'
        super().__init__([
            "qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-cpu", "max", "-m", "1536",
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-kernel", f"{self.kernel}/vmlinuz", "-initrd", f"{self.kernel}/initrd",
            "-append", settings,
            "-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
        ])

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.callback(self.close)
            self.expect(PROMPT)
            self.shell(" && ".join(SET_UP.strip().splitlines()))
            self.run("export", f"LD_LIBRARY_PATH={tree.BUILD / 'drivers/net/ibex'}")
            stack.pop_all()
        return self

    def __exit__(self, *exception):
        self.close()

    def expect(self, pattern, start=0, timeout=DEADLINE_S):
        return super().expect(pattern, start, timeout)

    def shell(self, line, status=0):
        """Return the output of a line of shell. It must end with `status`, unless that is None."""
        start = len(self.output)
        self.type(f"{line}; echo status=$?\n")
        output, actual = self.expect(f"(?s)\n(.*?)status=(\\d+)\n{PROMPT}", start).groups()
        assert status in (None, int(actual)), f"{line} ended with {actual}:\n{output}"
        return output

    def run(self, *command, status=0):
        return self.shell(shlex.join(map(str, command)), status)

    def modprobe(self, *modules):
        self.run("modprobe", "-d", self.kernel, "-a", *modules)

    def add_soft_roce_pair(self):
        """rxe0 and rxe1, on the two ends of a virtual cable."""
        self.modprobe("crc32_generic", "veth", "rdma_rxe")
        self.shell("ip link add cable0 mtu 4200 type veth peer name cable1 mtu 4200")
        for end in range(2):
            self.shell(f"echo 0 >/proc/sys/net/ipv6/conf/cable{end}/accept_dad && "
                       f"ip link set cable{end} up && "
                       f"rdma link add rxe{end} type rxe netdev cable{end}")

    def wait_until(self, line):
        """Repeat a line of shell until it succeeds."""
        wait_until(lambda: self.shell(f"{line} && echo done", None).endswith("done\n"), DEADLINE_S,
                   lambda: f"{line} keeps failing:\n{self.output[-4000:]}")
