# SPDX-License-Identifier: BSD-3-Clause
"""devtools/check-layers, on a small project that each test writes and compiles."""

import json
import runpy

import pytest

import tree

DRIVER = "drivers/net/ibex"
TABLE = [["./"], ["eth/", "ipoib/"], ["port/"], ["public.h"]]
PROJECT = {
    f"{DRIVER}/public.h": "",
    f"{DRIVER}/top.c": '#include "eth/eth.h"\nint top(void) { return eth(); }',
    f"{DRIVER}/eth/eth.h": '#include "port/port.h"\nint eth(void);',
    f"{DRIVER}/eth/eth.c": '#include "eth.h"\nint eth(void) { return port(); }',
    f"{DRIVER}/port/port.h": '#include <library.h>\n#include "public.h"\nint port(void);',
    f"{DRIVER}/port/port.c": '#include <unistd.h>\n#include "port.h"\n'
                             "int port(void) { return library() + close(9); }",
    "lib/ibmgmt/library.h": "int library(void);",
    "lib/ibmgmt/library.c": "int library(void) { return 0; }",
    "app/sim/lab/ibex_sim_step.h": "",
    "app/sim/hooks.c": "int close(int fd) { return fd; }",
    "app/bench/main.c": "#include <ibex_sim_step.h>\n#include <library.h>",
}


@pytest.fixture
def check(tmp_path):
    """Return the errors for PROJECT with some files added."""
    script = runpy.run_path(str(tree.ROOT / "devtools/check-layers"))
    script["LAYERS"].clear()
    script["LAYERS"][DRIVER] = TABLE

    def run(added):
        files, build, entries = PROJECT | added, tmp_path / "build", []
        build.mkdir()
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        for number, name in enumerate(name for name in files if name.endswith(".c")):
            command = (f"cc -g -I../{DRIVER} -I../lib/ibmgmt -I../app/sim -I../app/sim/lab "
                       f"-o {number}.o -c ../{name}")
            tree.run(*command.split(), cwd=build)
            entries.append({"directory": str(build), "command": command, "file": f"../{name}",
                            "output": f"{number}.o"})
        (build / "compile_commands.json").write_text(json.dumps(entries))
        return script["check"](tmp_path, build, [tmp_path])
    return run


def test_uses_of_lower_rows_and_of_replaced_libc_functions_pass(check):
    assert check({}) == []


@pytest.mark.parametrize("file, line, message", [
    (f"{DRIVER}/port/new.h", '#include "eth/eth.h"',
     '"port/" may not use "eth/", which lies above'),
    (f"{DRIVER}/port/new.h", "# include <eth/eth.h>", '"port/" may not use "eth/"'),
    (f"{DRIVER}/ipoib/new.h", '#include "../eth/eth.h"', '"eth/", which lies on the same row'),
    ("lib/ibmgmt/new.h", "#include <public.h>", f"lib/ibmgmt may not use {DRIVER}"),
    ("app/sim/new.h", "#include <library.h>", "app/sim may not use lib/ibmgmt"),
    (f"{DRIVER}/new.h", "#include <ibex_sim_step.h>", f"{DRIVER} may not use app/sim"),
], ids=["up", "angle-brackets", "sideways", "library", "from-sim", "to-sim"])
def test_a_wrong_include_is_named_with_its_line_and_layers(check, file, line, message):
    error, = check({file: f"#ifdef ANOTHER_CPU\n{line}\n#endif"})
    assert error.startswith(f"{file}:2: includes ") and message in error


@pytest.mark.parametrize("file, message", [
    (f"{DRIVER}/port/new.c", '"port/" may not use "eth/", which lies above'),
    ("lib/ibmgmt/new.c", f"lib/ibmgmt may not use {DRIVER}"),
], ids=["up", "library"])
def test_a_local_declaration_does_not_hide_a_wrong_call(check, file, message):
    error, = check({file: "int eth(void);\nint new(void)\n{ return eth(); }"})
    assert error.startswith(f"{file}:3: uses eth, which {DRIVER}/eth/eth.c defines")
    assert message in error


@pytest.mark.parametrize("file", [f"{DRIVER}/misc/new.h", f"{DRIVER}/eth/more/new.h", "lib/new.h"])
def test_a_file_in_no_listed_folder_is_an_error(check, file):
    error, = check({file: ""})
    assert error.startswith(f"{file}:1: this file is in no layer")
