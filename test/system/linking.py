# SPDX-License-Identifier: BSD-3-Clause
"""Build both_links.c outside the checkout, and see it forward."""

import re
import shutil

import tree
from lab import Lab, eal_arguments

COMPILERS = {"c": "gcc", "cpp": "g++"}
# With net_mlx5 in the program, these also show that ibex is asked first.
FUNCTIONS = ["-a0000:f0:00.0,driver=ibex", "-a0000:f1:00.0,driver=ibex", "-a0000:f2:00.0",
             "-a0000:f3:00.0"]
EAL = eal_arguments(pci=True) + FUNCTIONS


def copy_source(folder, language):
    return shutil.copy(tree.ROOT / "test/system/both_links.c", folder / f"both_links.{language}")


def build_command(folder, language, pkg_config_arguments, flags=""):
    """A command that makes folder/program, with a linker that drops the unused libraries."""
    # As in a Makefile, the shell reads pkg-config's quoting.
    script = (rf'eval "set -- \"$1\" \"$2\" $(pkg-config --cflags --libs {pkg_config_arguments})"'
              f' && {COMPILERS[language]} -Wall -Wextra -Werror {flags} -Wl,--as-needed -o "$@"')
    return ["sh", "-c", script, "sh", folder / "program", copy_source(folder, language)]


def assert_linked(program, form):
    needed = re.findall(r"NEEDED.*\[(librte_\w+)", tree.run("readelf", "--dynamic", program))
    assert needed == [] if form == "static" else "librte_net_ibex" in needed


def assert_forwards(*command, library_path="", sim=None):
    with Lab(sim=sim) as lab:
        lab.env["LD_LIBRARY_PATH"] = str(library_path)
        program = lab.start(*command, *EAL)
        program.expect("Forwarded 32 packets")
        # Nothing calls the commands of either library: they register themselves.
        assert {"/ibex/sweep", "/ibex/queues"} <= set(program.telemetry("/"))
        program.type("\n")
        program.wait()
