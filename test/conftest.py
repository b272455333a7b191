# SPDX-License-Identifier: BSD-3-Clause
"""What every test shares: the closing line, and the fixtures that find things."""

import pytest

import tree


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.option.collectonly or config.option.help:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)

    line = f"{count('passed')} passed, {count('failed', 'error')} failed"
    print(line + (f", {count('skipped')} skipped" if count("skipped") else ""))


@pytest.fixture(scope="session")
def shared_data():
    """Public data, which is no part of the project and may lie beside the checkout."""
    if not tree.SHARED_DATA.is_dir():
        pytest.skip(f"{tree.SHARED_DATA} is absent")
    return tree.SHARED_DATA


@pytest.fixture(scope="session", params=["plain", "sanitized"])
def any_build(request):
    """Each build folder in turn."""
    return tree.BUILD if request.param == "plain" else tree.SANITIZED
