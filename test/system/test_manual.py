# SPDX-License-Identifier: BSD-3-Clause
"""The commands of the README and of doc/ work as they stand, and their links lead somewhere."""

import os
import re
import shlex

import pytest

import mgmt
import tree
from lab import PROMPT, Host, Lab, Testpmd

PAGES = [tree.ROOT / "README.md", *sorted((tree.ROOT / "doc").glob("*.md"))]
# The ports of the testpmd that a page's examples take for granted.
PORTS = {"infiniband.md": ["dev=mlx5_2"], "management.md": []}
# test_install.py runs this page's, on the installed files.
NEEDS_INSTALLING = "install.md"
ASKS_ABOUT_A_DEVICE = r"ibex (show devices|doctor$|[a-z ]+ mlx\d)"
REFUSAL = r"(?m)^error:|Bad arguments|not found|Caught|Fail\b|Invalid"


def examples():
    """Each block's lines of shell, and what it types into testpmd."""
    for page in PAGES:
        for number, block in enumerate(re.findall(r"(?ms)^```\w*\n(.*?)^```", page.read_text())):
            shell = block.split(PROMPT)[0]
            typed = re.findall(f"(?m)^{PROMPT}(.*)", block)
            if not re.search(r"ibex-sim run|fabric\.sh", shell) or "example" in shell:
                shell = ""
            if (shell or typed) and page.name != NEEDS_INSTALLING:
                yield pytest.param(page.name, shell, typed, id=f"{page.stem}-{number}")


def type_in(testpmd, lines):
    for line in lines:
        output = testpmd(line)
        assert not re.search(REFUSAL, output), f"{line}\n{output}"
    testpmd.quit()


@pytest.mark.full
@pytest.mark.parametrize("page, shell, typed", list(examples()))
def test_an_example_works(page, shell, typed):
    if not shell:
        with Lab() as lab:
            type_in(lab.testpmd(*PORTS.get(page, ["dev=mlx5_0"]), program=mgmt.TESTPMD), typed)
        return
    with Host() as host:
        for name in "app", "build", "devtools":
            (host.folder / name).symlink_to(tree.ROOT / name)
        host.env.update(PATH=f"{tree.BUILD}/app/sim:{host.env['PATH']}",
                        RUNTIME_DIRECTORY=str(host.folder))
        del host.env["LD_LIBRARY_PATH"]
        # Two lcores on any number of CPUs, and no locked memory, as in all the tests.
        cpus = ",".join(map(str, os.sched_getaffinity(0)))
        shell = shell.replace("--no-huge", "--no-huge " + shlex.quote(f"--lcores=(0,1)@({cpus})"))
        command = ["env", "-C", host.folder, "sh", "-ec",
                   shell.replace(" -i\n", " --no-mlockall -i\n")]
        if not typed:
            # ibqueryerrors ends with 1 when it finds the errors that its example plants.
            assert host.run(*command, status=int("ibqueryerrors" in shell), timeout=900)
            return
        testpmd = Testpmd(command, host.env)
        host.callback(testpmd.close)
        testpmd.expect(PROMPT)
        # A started port takes traffic from the host, so an example that only asks opens none.
        if all(re.match(ASKS_ABOUT_A_DEVICE, line) for line in typed):
            assert "Number of available ports: 0" in testpmd("show port summary all")
        type_in(testpmd, typed)


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", page.read_text())}


def test_links_lead_somewhere_and_the_readme_leads_to_every_page():
    linked = set()
    for page in PAGES:
        for name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / name).resolve() if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page, name)
            if page == PAGES[0]:
                linked.add(target)
    assert set(PAGES[1:]) <= linked
