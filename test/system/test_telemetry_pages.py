# SPDX-License-Identifier: BSD-3-Clause
"""Replies of several pages, and sweeps that several telemetry clients ask for at once."""

import json
import socket

import pytest

import ibsim
from lab import DEADLINE_S, wait_until
from mgmt import TESTPMD, Sysfs
from test_sweep import ERROR_COUNTERS, NODE_INFO, TAP, drop, set_counter, with_link

SWEEP = f"/ibex/sweep,{ibsim.DEVICE}"
HOSTS = 32


class Connection:
    """A client that stays connected, as dpdk-telemetry.py does."""

    def __init__(self, program):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(DEADLINE_S)
        self.socket.connect(f"{program.env['RUNTIME_DIRECTORY']}/dpdk/rte/dpdk_telemetry.v2")
        self.size = json.loads(self.socket.recv(1024))["max_output_len"]

    def __del__(self):
        self.socket.close()

    def __call__(self, request):
        self.socket.send(request.encode())
        return json.loads(self.socket.recv(self.size))[request.split(",")[0]]


def reconnecting(program):
    """A client that makes a connection for each request."""
    return program.telemetry


every_client = pytest.mark.parametrize("client", [Connection, reconnecting])


def finished(ask, options=""):
    return wait_until(lambda: (page := ask(f"{SWEEP}{options},0"))["State"] == "done" and page)


def later_pages(ask, first, options=""):
    return [ask(f"{SWEEP}{options},{page}") for page in range(1, first["Pages"])]


@pytest.fixture
def fabric(tmp_path):
    """A fabric whose report has several pages of errors, and one slow link."""
    errors = "".join(f"do {set_counter(f'host{number}', 1, counter, 1)}\n"
                     for number in range(HOSTS) for counter in ERROR_COUNTERS)
    topology = with_link(ibsim.fat_tree(2, 4, "HDR"), "host1", "leaf0", "1xHDR")
    with ibsim.Fabric(tmp_path, topology + errors) as fabric:
        yield fabric


@pytest.fixture
def testpmd(fabric):
    return fabric.testpmd(preload=[TAP], TAP_ENABLE_ALL="1")


def test_a_table_is_empty_only_when_no_row_is_to_come(testpmd):
    testpmd.telemetry(SWEEP + ",traffic")
    first = finished(testpmd.telemetry)
    pages = [first, *later_pages(testpmd.telemetry, first)]
    for table, rows in ("Errors", HOSTS * len(ERROR_COUNTERS)), ("SlowLinks", 1), ("Busiest", 20):
        counts = [len(page[table]) for page in pages]
        assert sum(counts) == rows
        assert list(map(bool, counts)) == sorted(map(bool, counts), reverse=True), table
    assert len(pages) > 3 and first["Unanswered"] == {}


def test_a_connection_reads_the_pages_of_one_reply_while_its_table_changes():
    def change_lid(lid, forgotten):
        sysfs.write(lid=lid)
        wait_until(lambda: testpmd.telemetry("/ibex/events,files0")["Forgotten"] == forgotten)

    with Sysfs() as sysfs:
        sysfs.write(state="4: ACTIVE")
        sysfs.write("pkeys", **{str(i): 0 for i in range(300)})
        testpmd = sysfs.testpmd(program=TESTPMD)
        ask = Connection(testpmd)
        ask("/ibex/events,files0")
        sysfs.write("pkeys", **{str(i): i + 1 for i in range(300)})
        change_lid(1, 301 - 256)
        first = ask("/ibex/events,files0")
        change_lid(2, 302 - 256)
        ask("/ibex/port,files0")
        rest = [ask(f"/ibex/events,files0,page={page}") for page in range(1, first["Pages"])]
        assert rest and [int(number) for page in [first, *rest] for number in page["Events"]] \
            == list(range(46, 302))
        # A page that is asked for again is read anew.
        assert ask("/ibex/events,files0,page=1")["Forgotten"] == 302 - 256


@every_client
def test_a_monitor_that_asks_now_and_then_reads_one_sweep(testpmd, client):
    ask = client(testpmd)
    ask(SWEEP)
    finished(ask)
    first = ask(SWEEP)
    # These two sweeps at the prompt outlast the one that the client has just started.
    for _ in range(2):
        testpmd(f"ibex sweep {ibsim.DEVICE} smps=1")
    assert {page["Sweep"] for page in [first, *later_pages(ask, first)]} == {1}
    assert finished(ask)["Sweep"] == 2


@every_client
def test_a_sweep_that_another_client_starts_does_not_enter_the_pages(testpmd, client):
    ask, other = client(testpmd), Connection(testpmd)
    ask(SWEEP)
    first = finished(ask)
    other(SWEEP + ",traffic")
    assert finished(other)["Sweep"] == 2
    assert {page["Sweep"] for page in later_pages(ask, first)} == {1}


@every_client
@pytest.mark.parametrize("repeated", [False, True], ids=["bare_pages", "pages_with_options"])
def test_two_clients_each_get_the_variant_that_they_asked_for(fabric, testpmd, client, repeated):
    quick, thorough = client(testpmd), client(testpmd)
    quick_options, thorough_options = (",known,traffic", ",smps=4") if repeated else ("", "")
    thorough(SWEEP)
    assert finished(thorough)["Adapters"] == HOSTS
    # Only a new discovery misses this host.
    fabric.console(drop("host9", NODE_INFO))
    assert quick(SWEEP + ",known,traffic")["State"] == "running"
    assert thorough(SWEEP)["State"] == "running"
    first = finished(thorough, thorough_options)
    assert first["Adapters"] == HOSTS - 1
    assert {page["Sweep"] for page in later_pages(thorough, first, thorough_options)} \
        == {first["Sweep"]}
    assert finished(quick, quick_options)["Busiest"]
    # Requests without options on new connections look alike, so one sweep must satisfy both.
    assert ("Busiest" in first) == (client is reconnecting and not repeated)


@pytest.mark.parametrize("first, second", [(",traffic", ",known"), (",known,traffic", "")])
def test_a_request_for_a_page_never_starts_a_sweep(testpmd, first, second):
    ask = reconnecting(testpmd)
    ask(SWEEP + first)
    # Page 1 tells when the sweep has ended, but the client still counts as waiting.
    wait_until(lambda: (ask(f"{SWEEP}{first},1") or {}).get("Sweep"))
    ask(SWEEP + second)
    finished(ask, second or ",smps=4")
    # This variant satisfies both requests, so no sweep is left to run once it is done.
    last = wait_until(lambda: (page := ask(f"{SWEEP},traffic,0") or {}).get("State") != "running"
                      and [page.get("Sweep")])
    page = ask(f"{SWEEP},0")
    assert [page["State"], page.get("Sweep")] == ["done", *last] and page["Busiest"]


def test_clients_that_take_turns_cause_one_sweep_each(testpmd):
    ask = reconnecting(testpmd)
    for number, options in enumerate([",traffic", ",known", ",known"], 1):
        ask(SWEEP + options)
        assert finished(ask, options)["Sweep"] == number
