# SPDX-License-Identifier: BSD-3-Clause
"""Labs for the builds that have a Debian root of their own: a newer DPDK, and aarch64."""

import re

import tree
from lab import Lab

AARCH64 = tree.BUILD / "aarch64"


def in_root(build):
    """The words that run a command in the root of this build."""
    return [tree.ROOT / "devtools/in-root", build]


def dpdk_version(build):
    """The upstream version of the DPDK that apt listed for this root, such as "24.11.8"."""
    return re.match(r"[\d.]+", (build / "version").read_text())[0]


class RootLab(Lab):
    """The simulator, OpenSM and each command run in the root of `build`."""

    def __init__(self, *options, build):
        self._emulator = ["qemu-aarch64"] if build == AARCH64 else []
        super().__init__(*options, build=build, inside=[*in_root(build), *self._emulator])

    def __enter__(self):
        super().__enter__()
        # The preload library needs the root's libc, so no program outside may load it.
        preload = f"LD_PRELOAD={self.env.pop('LD_PRELOAD')}"
        setter = [*self._emulator, "-E"] if self._emulator else ["env"]
        self.prefix = [*in_root(self.build), *setter, preload]
        return self

    def own_name(self, name):
        return name
