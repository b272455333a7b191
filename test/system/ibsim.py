# SPDX-License-Identifier: BSD-3-Clause
"""A reference fabric for the MAD client, simulated by stock ibsim and configured by stock OpenSM.

    with ibsim.Fabric(tmp_path, ibsim.fat_tree(1, 2)) as fabric:
        fabric.console('PerformanceSet "host3"[1] PortCounters.SymbolErrorCounter=7')
        fabric.run("perfquery", fabric.lids()["host3"], 1)
"""

import contextlib
import os
import re
import subprocess
import sysconfig
import tempfile
import time
import uuid

import lab
import tree

DEVICE = "ibsim0"
PRELOAD = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/umad2sim/libumad2sim.so"
TESTPMD = tree.BUILD / "app/testpmd/ibex-testpmd"
TIMEOUT_S = 120


def fat_tree(pods, half, speed="FDR"):
    """The text of a topology with pods * half * half adapters."""
    return tree.run(tree.ROOT / "devtools/fat-tree", pods, half, "--speed", speed)


def await_text(process, log, text, count=1):
    deadline = time.monotonic() + TIMEOUT_S
    while not log.exists() or log.read_text(errors="replace").count(text) < count:
        assert process.poll() is None and time.monotonic() < deadline, \
            f"no {text!r} from {process.args[0]}:\n{log.read_text(errors='replace')[-2000:]}"
        time.sleep(0.01)


class Fabric:
    """Programs attach at the node `host`, by default the topology's first, as does OpenSM."""

    def __init__(self, folder, topology, host=None, sm=True):
        self.folder = folder
        self.host = host
        self.socket_name = f"ibex-{uuid.uuid4().hex}"
        self.log = folder / "ibsim.log"
        self.prompts = 1
        self.sm = None
        self.cleanup = contextlib.ExitStack()
        (folder / "fabric.topo").write_text(topology, errors="surrogateescape")
        with self.log.open("w") as log:
            self.simulator = subprocess.Popen(
                ["ibsim", "-s", "-N", "4096", "-S", "512", "-P", "30000", "fabric.topo"],
                stdin=subprocess.PIPE, stdout=log, stderr=subprocess.STDOUT, text=True, cwd=folder,
                env=dict(os.environ, IBSIM_SOCKNAME=self.socket_name))
        try:
            self.console("#")
            if sm:
                self.start_sm()
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.cleanup.close()
        self.stop_sm()
        self.simulator.kill()
        self.simulator.communicate()

    def console(self, *commands):
        """Give ibsim commands, and wait until it has carried them out."""
        for command in commands:
            self.simulator.stdin.write(command + "\n")
            self.simulator.stdin.flush()
            self.prompts += 1
            await_text(self.simulator, self.log, "sim> ", self.prompts)

    def options(self, host=None, preload=()):
        """Return subprocess options for a client, which makes a sysfs tree in its own folder."""
        env = dict(os.environ, IBSIM_SOCKNAME=self.socket_name, OSM_CACHE_DIR=str(self.folder),
                   OSM_TMP_DIR=str(self.folder),
                   LD_PRELOAD=" ".join(str(library) for library in [*preload, PRELOAD]))
        if host or self.host:
            env["SIM_HOST"] = host or self.host
        return {"env": env, "cwd": self.folder}

    def run(self, *command, host=None, preload=(), **options):
        """As tree.run(), on the fabric."""
        return tree.run(*command, **self.options(host, preload), **options)

    def testpmd(self, host=None, preload=(), **variables):
        """ibex-testpmd at its prompt, with no ethdev port. It ends with the fabric."""
        env = {**self.options(host, preload)["env"], **variables,
               "RUNTIME_DIRECTORY": self.cleanup.enter_context(tempfile.TemporaryDirectory())}
        preloads = f"LD_PRELOAD={env.pop('LD_PRELOAD')}"
        testpmd = lab.Testpmd(["env", "-C", self.folder, preloads, TESTPMD, *lab.eal_arguments(64),
                               "--", "--total-num-mbufs=2048", "--no-mlockall", "-i"], env)
        self.cleanup.callback(testpmd.close)
        testpmd.expect(lab.ANY_PROMPT)
        return testpmd

    def start_sm(self, *arguments, host=None):
        log = self.folder / "opensm.log"
        log.write_text("")
        self.sm = subprocess.Popen(["opensm", "-d2", "-s", "0", "-f", log, *arguments],
                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                   **self.options(host))
        await_text(self.sm, log, "SUBNET UP")

    def stop_sm(self):
        """The ports keep their LIDs and the switches their routes."""
        if self.sm:
            self.sm.kill()
            self.sm.wait()
            self.sm = None

    def ports(self):
        """The ports that have a link: (description, port number) -> (LID, port GUID)."""
        pattern = r"^(?:CA|SW) +(\d+) +(\d+) +(0x\w+) .* - .*\( '(.*)' - '.*' \)$"
        return {(name, int(port)): (int(lid), int(guid, 16)) for lid, port, guid, name
                in re.findall(pattern, self.run("ibnetdiscover", "--ports"), re.M)}

    def lids(self):
        """Description -> LID."""
        return {name: lid for (name, _), (lid, _) in self.ports().items()}
