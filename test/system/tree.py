# SPDX-License-Identifier: BSD-3-Clause
"""Where the built programs are, and how to run one to its end."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SANITIZED = BUILD / "sanitize"
SHARED_DATA = ROOT.parent / "shared" / "data"

# The reference programs live in sbin, which an ordinary user's PATH lacks.
os.environ["PATH"] += ":/usr/sbin:/sbin"
os.environ["XDG_CACHE_HOME"] = str(BUILD / "cache")
os.environ.setdefault("UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1")


def run(*command, status=0, timeout=120, **options):
    """Return the output of a command, stderr included. It must end with `status`, unless None."""
    done = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace", timeout=timeout,
                          **options)
    assert status is None or done.returncode == status, \
        f"{done.args} ended with {done.returncode}:\n{done.stdout}"
    return done.stdout


DPDK_RELEASE = tuple(map(int, run("pkg-config", "--modversion", "libdpdk").split(".")[:2]))
