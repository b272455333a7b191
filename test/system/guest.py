# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The ibex authors

"""Debian's own kernel in QEMU, with the host's files read-only and no network device.

    with Guest() as guest:
        guest.add_soft_roce_pair()
        guest.run("ibv_devinfo")
"""

import contextlib
import re
import shlex
import tempfile

import tree
from lab import ANY_PROMPT, Lab, Process

# Everything is emulated, and the host may be busy too.
DEADLINE_S = 300
# Debian 12 has Linux 6.1 under this name, and 6.12 under another, which ibex-sim prefers.
OLD_KERNEL = "linux-image-amd64"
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
    """A root shell on the guest's console. `devices` are more of QEMU's arguments."""

    def __init__(self, *devices):
        self._unfinished = None
        self.kernel = tempfile.mkdtemp(dir=Lab.writable)
        tree.run(tree.ROOT / "app/sim/guest/ibex-sim-kernel", self.kernel, OLD_KERNEL, timeout=900)
        # The kernel hands init the settings that it does not know, as its environment.
        settings = f'console=ttyS0 loglevel=3 panic=-1 mitigations=off PS1="{PROMPT}"'
        super().__init__([
            "qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-cpu", "max", "-m", "1536",
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-kernel", f"{self.kernel}/vmlinuz", "-initrd", f"{self.kernel}/initrd",
            "-append", settings, *devices,
            "-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
        ])

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.callback(self.close)
            self.expect(PROMPT)
            self.shell(" && ".join(SET_UP.strip().splitlines()))
            stack.pop_all()
        return self

    def __exit__(self, *exception):
        self.close()

    def expect(self, pattern, start=0, timeout=DEADLINE_S):
        return super().expect(pattern, start, timeout)

    def shell(self, line, status=0):
        """Return the output of a line of shell. It must end with `status`, unless that is None."""
        # The tests share the guest. Once a line hangs, later ones fail at once and do not wait.
        assert self._unfinished is None, f"the guest's shell is stuck in: {self._unfinished}"
        start = len(self.output)
        self._unfinished = line
        self.type(f"{line}; echo status=$?\n")
        end = self.expect(f"status=(\\d+)\n{PROMPT}", start)
        self._unfinished = None
        # The first line is the terminal's echo.
        output = self.output[start:end.start()].partition("\n")[2]
        assert status in (None, int(end[1])), f"{line} ended with {end[1]}:\n{output}"
        return output

    def run(self, *command, status=0):
        return self.shell(shlex.join(map(str, command)), status)

    @contextlib.contextmanager
    def inside(self, *command):
        """Inside the `with` block, lines go to a shell that runs under this command."""
        start = len(self.output)
        self.type(shlex.join([*map(str, command), "sh"]) + "\n")
        self.expect(PROMPT, start)
        try:
            yield
        finally:
            start = len(self.output)
            self.type("exit\n")
            self.expect(PROMPT, start)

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

    def install(self, folder):
        """Lay what `meson install` gives over the guest's /usr. `folder` is one of the host's."""
        tree.run("meson", "install", "-C", tree.BUILD, "--no-rebuild", "--destdir", folder)
        self.modprobe("overlay")
        self.run("mount", "-t", "overlay", "-o", f"lowerdir={folder}/usr:/usr", "installed", "/usr")
        # ldconfig cannot write its cache here, so the path is set instead.
        library = next(folder.rglob("librte_ibmgmt.so"))
        self.run("export", f"LD_LIBRARY_PATH=/{library.parent.relative_to(folder)}")

    def wait_until(self, line, timeout=DEADLINE_S * 2 // 3):
        """Repeat a line of shell until it succeeds. The guest gives up before the host does."""
        self.shell(f"(end=$(($(date +%s) + {timeout})); until {line}; do "
                   'test "$(date +%s)" -lt $end || exit 1; sleep 0.2; done)')


class RealKernelGuest(Guest):
    """The same shell as the command of `ibex-sim run --real-kernel`, which takes the `options`."""

    def __init__(self, *options):
        self._unfinished = None
        self.kernel = "/"
        Process.__init__(self, [tree.BUILD / "app/sim/ibex-sim", "run", "--real-kernel", *options,
                                "--", "sh", "-c", f"stty sane && PS1='{PROMPT}' exec sh +m"])

    def __enter__(self):
        self.expect(PROMPT)
        self.run("sysctl", "net.ipv6.conf.all.disable_ipv6=1")
        return self

    def __exit__(self, *exception):
        with contextlib.closing(self):
            self.type("exit 0\n")
            self.wait()


class GuestTestpmd:
    """testpmd in the guest's background. Calling it with a line runs that command."""

    def __init__(self, guest, name, *eal, options=(), program=("dpdk-testpmd",), pci=False):
        self.guest = guest
        self.input, self.log = f"/run/{name}.in", f"/run/{name}.log"
        command = ["nice", "-n", "5", "stdbuf", "-oL", *map(str, program),
                   *([] if pci else ["--no-pci"]), *eal, "--", "-i", "--total-num-mbufs=4096",
                   "--no-mlockall", "--disable-link-check", *options]
        # The pipe is opened for writing too, so testpmd sees no EOF after each command.
        guest.shell(f"mkfifo {self.input} && "
                    f"{{ {shlex.join(command)} <>{self.input} >{self.log} 2>&1 & }}")
        self.pid = int(guest.shell("echo $!"))
        self.prompts = 0
        self._await_prompt()

    def _await_prompt(self):
        self.prompts += 1
        count = f"grep -Pzo {shlex.quote(ANY_PROMPT)} {self.log} | grep -zc ''"
        self.guest.wait_until(f"{{ test $({count}) -ge {self.prompts} || ! kill -0 {self.pid}; }}")
        parts = re.split(ANY_PROMPT, self.output)
        assert len(parts) > self.prompts, f"testpmd has ended:\n{self.output}"
        return parts[self.prompts - 1]

    @property
    def output(self):
        return self.guest.run("cat", self.log)

    def __call__(self, line):
        self.guest.shell(f"echo {shlex.quote(line)} >{self.input}")
        return self._await_prompt()

    def quit(self):
        self.guest.shell(f"echo quit >{self.input} && wait {self.pid}")
