# SPDX-License-Identifier: BSD-3-Clause
"""ibex as a subproject of another Meson project, and what that project installs."""

import os
import re

import pytest

import linking
import tree

PROJECT = """
project('appliance', 'c', 'cpp', default_options: ['werror=true', 'debug=false'])
foreach form, ibex: {
    'shared': [dependency('libibex', fallback: 'ibex'), dependency('libdpdk')],
    'static': [dependency('libibex', fallback: 'ibex', static: true),
               dependency('libdpdk', static: true)],
}
    foreach language: ['c', 'cpp']
        executable(form + '-' + language, 'both_links.' + language, dependencies: ibex)
    endforeach
endforeach
"""
FORMS = ["shared", "static"]

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("subproject")]


def write_project(folder):
    (folder / "meson.build").write_text(PROJECT)
    for language in linking.COMPILERS:
        linking.copy_source(folder, language)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The project, built with the subproject and installed into staged/."""
    folder = tmp_path_factory.mktemp("appliance")
    write_project(folder)
    tree.copy_checkout(folder / "subprojects/ibex")
    # The subproject finds DPDK's source by itself. This link spares it the download.
    (folder / "subprojects/ibex/build").mkdir()
    (folder / "subprojects/ibex/build/dpdk-named").symlink_to(tree.dpdk_source())
    tree.run("meson", "setup", "build", "--force-fallback-for=libibex", "--libdir=lib",
             f"--prefix={tmp_path_factory.getbasetemp()}/my prefix", cwd=folder)
    tree.run("meson", "install", "-C", "build", "--destdir", folder / "staged", cwd=folder,
             timeout=1800)
    return folder


@pytest.fixture(scope="module")
def prefix(project, tmp_path_factory):
    """The installed files in their place, with no link in DPDK's plugin folder."""
    folder = tmp_path_factory.getbasetemp() / "my prefix"
    folder.symlink_to(f"{project}/staged{folder}")
    return folder


@pytest.mark.parametrize("language", linking.COMPILERS)
@pytest.mark.parametrize("form", FORMS)
def test_a_program_of_the_project_forwards(project, form, language):
    linking.assert_linked(project / f"build/{form}-{language}", form)
    linking.assert_forwards(project / f"build/{form}-{language}")


def test_only_the_two_libraries_are_built(project):
    folder = project / "build/subprojects/ibex"
    assert {str(path.relative_to(folder).parents[-3]) for path in folder.rglob("*.o")} == {
        "drivers/net", "lib/ibmgmt"}


def test_nothing_is_installed_outside_the_prefix(project, prefix):
    files = [path for path in (project / "staged").rglob("*") if not path.is_dir()]
    assert {"librte_net_ibex.a", "librte_ibmgmt.so", "libibex.pc"} <= {path.name for path in files}
    assert [path for path in files if not path.is_relative_to(prefix.resolve())] == []


def test_without_downloads_the_message_names_the_option(project, tmp_path):
    output = tree.run("meson", "setup", tmp_path, "--force-fallback-for=libibex",
                      "--wrap-mode=nodownload", cwd=project, status=1)
    assert re.search("no source tree of DPDK .*-Dibex:dpdk_source=DIR", output)


def test_meson_links_both_forms_from_the_installed_pkg_config_file(prefix, tmp_path):
    write_project(tmp_path)
    tree.run("meson", "setup", "build", f"--pkg-config-path={prefix}/lib/pkgconfig", cwd=tmp_path)
    tree.run("ninja", "-C", "build", "shared-c", "static-c", cwd=tmp_path)
    for form in FORMS:
        linking.assert_linked(tmp_path / f"build/{form}-c", form)
        linking.assert_forwards(tmp_path / f"build/{form}-c", library_path=prefix / "lib")


@pytest.mark.parametrize("form, modules", [
    ("static", "--static libibex"), ("shared", "libibex"), ("shared", "libdpdk libibex")])
def test_pkg_config_finds_the_libraries_in_the_prefix(prefix, tmp_path, form, modules):
    tree.run(*linking.build_command(tmp_path, "c", modules),
             env={**os.environ, "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"})
    linking.assert_linked(tmp_path / "program", form)
    linking.assert_forwards(tmp_path / "program", library_path=prefix / "lib")
