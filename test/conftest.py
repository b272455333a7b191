# SPDX-License-Identifier: BSD-3-Clause
"""What every test shares: the tiers, the closing line, and the fixtures that find things."""

import pytest

import tree
from guest import Guest
from lab import Lab


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="add the tests marked full")
    parser.addoption("--long", action="store_true", help="add those, and the tests marked long")
    parser.addoption("--newer", metavar="SUITE",
                     help="test the build of devtools/build --newer=SUITE as the newer DPDK")


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("both_kernels"):
        tier = pytest.mark.full if marker.kwargs.get("core") else pytest.mark.long
        metafunc.parametrize("kernel", ["stand-in", pytest.param("real", marks=tier)],
                             indirect=True)


def applies(item):
    """A real kernel gets only the parameters that the marker names, if it names any."""
    marker = item.get_closest_marker("both_kernels")
    return (marker is None or item.callspec.params["kernel"] != "real"
            or marker.kwargs.get("only", {}).items() <= item.callspec.params.items())


def is_in_tier(item, options):
    if item.get_closest_marker("long"):
        return options.long
    if item.get_closest_marker("full") or "guest" in item.fixturenames:
        return options.full or options.long
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Select the tier's tests. A group has one worker and takes longest, so it starts first."""
    items[:] = filter(applies, items)
    config.hook.pytest_deselected(
        items=[item for item in items if not is_in_tier(item, config.option)])
    items[:] = [item for item in items if is_in_tier(item, config.option)]
    for item in items:
        if "guest" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("guest"))
    items.sort(key=lambda item: item.get_closest_marker("xdist_group") is None)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if (reporter is None or hasattr(config, "workerinput") or config.option.collectonly
            or config.option.help):
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)

    line = f"{count('passed')} passed, {count('failed', 'error')} failed"
    print(line + (f", {count('skipped')} skipped" if count("skipped") else ""))


@pytest.fixture(scope="module", autouse=True)
def kernel(request, tmp_path_factory):
    """Which kernel a Lab has. A Lab that outlives its test must depend on this fixture."""
    Lab.real_kernel = getattr(request, "param", None) == "real"
    Lab.writable = tmp_path_factory.getbasetemp()


@pytest.fixture(scope="session")
def shared_data():
    """Public data, which is no part of the project and may lie beside the checkout."""
    if not tree.SHARED_DATA.is_dir():
        pytest.skip(f"{tree.SHARED_DATA} is absent")
    return tree.SHARED_DATA


@pytest.fixture(scope="session", params=[pytest.param("plain", marks=pytest.mark.long),
                                         "sanitized"])
def any_build(request):
    """Each build folder in turn."""
    return tree.BUILD if request.param == "plain" else tree.SANITIZED


@pytest.fixture(scope="session")
def newer(pytestconfig):
    """The build folder of the newer DPDK."""
    suite = pytestconfig.option.newer
    return tree.BUILD / (f"newer-{suite}" if suite else "newer")


@pytest.fixture(scope="session")
def guest(tmp_path_factory):
    """One QEMU guest for all, as it is slow to start: with huge pages, rxe0, rxe1 and ibex."""
    with Guest() as running:
        running.install(tmp_path_factory.mktemp("installed"))
        running.shell("echo 256 >/proc/sys/vm/nr_hugepages && mkdir /dev/hugepages && "
                      "mount -t hugetlbfs huge /dev/hugepages")
        running.add_soft_roce_pair()
        yield running
