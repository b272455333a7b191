# SPDX-License-Identifier: BSD-3-Clause
"""Alias GUIDs on a simulated ConnectX-3, checked against OpenSM, saquery and the port's table."""

import re
import time

import pytest

import mgmt
from lab import Lab, eal_arguments, wait_until

NO_SRIOV = ["--profile", "mlx4_0=no-sriov"]
LID = 5
OWN_GUID = "0x0002c903001be011"
GUID, OTHER_GUID = "0x0202c90300000a01", "0x0202c90300000a02"
# This is the switch's GUID, so the SA knows it but no port of the host has it.
REMOTE_GUID = "0x0002c903001be100"
IOV = "/sys/class/infiniband/mlx4_0/iov/ports/1"


class GuidHost:
    """ibex-testpmd in a simulator instance. Calling it runs an `ibex guid` command."""

    def __init__(self, lab):
        self.lab = lab
        self.testpmd = lab.testpmd(program=mgmt.TESTPMD)

    def __call__(self, words, port="mlx4_0"):
        verb, rest = words.split(maxsplit=1)
        return self.testpmd(f"ibex guid {verb} {port} {rest}")

    def entries(self, port="mlx4_0"):
        return {int(index): row for page in mgmt.pages(self.testpmd, f"/ibex/guids,{port}")
                for index, row in page["Guids"].items() if index != "0"}

    def wait_for(self, index, port="mlx4_0", **wanted):
        """Wait until the entry has these fields, and return it."""
        def matching():
            entry = self.entries(port).get(index, {})
            return entry.items() >= wanted.items() and entry

        return wait_until(matching, explain=lambda: str(self.entries(port)))

    def assigned(self):
        return {index: row["Active"] for index, row in self.entries().items()
                if row["State"] == "assigned"}

    def known_to_sa(self, lid=LID):
        text = self.lab.run("saquery", "-C", "mlx5_3", "GIR", lid, status=None)
        return {int(block) * 8 + int(slot): guid
                for block, guids in re.findall(r"(?s)Block\.+(\d+)(.*?GUID 7\.+\w+)", text)
                for slot, guid in re.findall(r"GUID (\d)\.+(0x\w+)", guids)
                if int(guid, 16) != 0 and (block, slot) != ("0", "0")}

    def in_table(self, folder="/sys/class/infiniband/mlx4_0/ports/1"):
        lines = self.lab.run("sh", "-c", f"for n in $(seq 127); do read -r gid <{folder}/gids/$n;"
                                         " echo $gid; done").split()
        guids = ["0x" + line.replace(":", "")[16:] for line in lines]
        return {index: guid for index, guid in enumerate(guids, 1) if int(guid, 16) != 0}

    def sa_requests(self):
        return self.lab.numbers("mads", "mlx4_0")["sa_sent"]

    def vf_events(self):
        events = self.testpmd.telemetry("/ibex/events,mlx4_0")["Events"].values()
        return [(row["Index"], row["Old"], row["New"]) for row in events
                if row["Event"] == "vf_state"]


@pytest.fixture
def plain():
    """The ConnectX-3 without SR-IOV, where the library asks the SA itself."""
    with Lab(*NO_SRIOV) as lab:
        yield GuidHost(lab)


@pytest.fixture
def master():
    """The ConnectX-3 as an SR-IOV master, where the kernel asks the SA."""
    with Lab() as lab:
        yield GuidHost(lab)


def test_127_aliases_take_16_requests_and_are_back_within_5_s_of_a_restart(plain):
    assert plain("set 1-127 sm").count(" assigned") == 127
    assert plain.sa_requests() == 16
    plain("set 8-15 random")
    plain(f"set 127 {GUID}")
    aliases = plain.assigned()
    assert len(set(aliases.values())) == 127 and aliases[127] == GUID
    assert all(int(aliases[index], 16) >> 56 & 3 == 2 for index in range(8, 16))
    assert plain.known_to_sa() == plain.in_table() == aliases

    # A loaded machine can stall any one round.
    def back_in_time():
        plain.lab.ctl("sm", "restart")
        start = time.monotonic()
        wait_until(lambda: plain.known_to_sa() == aliases)
        return time.monotonic() - start < 5

    assert any(back_in_time() for _ in range(3))
    wait_until(lambda: plain.assigned() == plain.in_table() == aliases)

    assert "Guids: none" in plain("del 1-127")
    assert plain.known_to_sa() == plain.in_table() == {}


def test_without_the_service_a_restart_loses_the_aliases(plain):
    plain(f"set 1 {GUID}")
    plain.testpmd.quit()
    assert plain.known_to_sa() == {1: GUID}
    plain.lab.ctl("sm", "restart")
    assert (plain.known_to_sa(), plain.in_table()) == ({}, {1: GUID})

    # The next process did not request the alias, but can delete it although OpenSM forgot it.
    host = GuidHost(plain.lab)
    assert host.entries()[1].items() >= {"Origin": "other", "State": "forgotten"}.items()
    host("del 1")
    wait_until(lambda: host.entries() == host.in_table() == host.known_to_sa() == {})


def test_an_alias_of_an_earlier_process_is_shown_as_the_sa_knows_it(plain):
    plain(f"set 1 {GUID}")
    plain(f"set 100 {OTHER_GUID}")
    plain.testpmd.quit()
    host = GuidHost(plain.lab)
    assert host.assigned() == {1: GUID, 100: OTHER_GUID}
    host.lab.ctl("sm", "stop")
    assert host.entries()[1].items() \
        >= {"State": "unconfirmed", "Cause": "no subnet manager answers"}.items()
    host.lab.ctl("sm", "start")
    assert [row["State"] for row in host.entries().values()] == ["forgotten"] * 2
    host(f"set 100 {OTHER_GUID}")
    assert host.assigned() == host.known_to_sa() == {100: OTHER_GUID}


def leave_forgotten_alias(lab, port, value):
    """Leave a GUID that the SA does not know in entry 1 of the port, and return it."""
    earlier = GuidHost(lab)
    earlier(f"set 1 {value}", port=port)
    guid = earlier.wait_for(1, port=port, State="assigned")["Active"]
    earlier.testpmd.quit()
    lab.ctl("sm", "restart")
    return guid


@pytest.mark.parametrize("kind", ["plain", "master"])
def test_an_alias_that_another_port_still_has_is_refused(request, kind):
    host = request.getfixturevalue(kind)
    leave_forgotten_alias(host.lab, "mlx5_2", GUID)
    assert "duplicate: entry 1 of mlx5_2/1 has it" in host(f"set 9 {GUID}")
    assert 9 not in host.entries()
    host.lab.ctl("cable", "mlx5_2", "down")
    assert "duplicate: entry 1 of mlx5_2/1 has it" in host(f"set 9 {GUID}")
    assert 9 not in host.entries()


@pytest.mark.parametrize("processes", [1, 2])
def test_an_alias_moves_only_after_its_port_has_given_it_up(plain, processes):
    other = plain if processes == 1 else GuidHost(plain.lab)
    other(f"set 1 {GUID}", port="mlx5_2")
    plain.lab.ctl("cable", "mlx5_2", "down")
    assert "mlx5_2/1 has it. Delete it there while that port is active" in plain(f"set 9 {GUID}")
    plain.lab.ctl("cable", "mlx5_2", "up")
    other("del 1", port="mlx5_2")
    wait_until(lambda: other.entries("mlx5_2") == {})
    plain(f"set 9 {GUID}")
    plain.lab.ctl("sm", "restart")
    wait_until(lambda: plain.known_to_sa() == plain.in_table() == {9: GUID})
    assert other.entries("mlx5_2") == {}


def test_a_pending_request_does_not_take_the_alias_of_a_port_that_is_down(plain):
    plain.lab.ctl("cable", "mlx4_0", "down")
    assert "pending" in plain(f"set 9 {GUID}")
    leave_forgotten_alias(plain.lab, "mlx5_2", GUID)
    plain.lab.ctl("cable", "mlx5_2", "down")
    plain.lab.ctl("cable", "mlx4_0", "up")
    wait_until(lambda: plain.entries()[9]["State"] != "pending")
    assert (plain.entries()[9]["State"], plain.in_table()) == ("declined", {})


@pytest.mark.parametrize("kind, port", [("plain", "mlx5_2"), ("master", "mlx5_2"),
                                        ("plain", "mlx4_0")])
def test_a_restarted_manager_does_not_get_to_choose_a_forgotten_alias(request, kind, port):
    host = request.getfixturevalue(kind)
    forgotten = leave_forgotten_alias(host.lab, port, "sm")
    host("set 9 sm")
    alias = host.wait_for(9, State="assigned")["Active"]
    assert alias != forgotten and host.known_to_sa()[9] == alias


def test_a_duplicate_is_declined_with_back_off(plain):
    plain(f"set 9 {OTHER_GUID}")
    assert re.search(rf"9 +admin +{REMOTE_GUID} +{OTHER_GUID} +declined .*another port",
                     plain(f"set 9 {REMOTE_GUID}"))
    # The declined entry does not delay the other entries of its block.
    assert "assigned" in plain("set 10 sm")
    before = plain.sa_requests()
    wait_until(lambda: plain.entries()[9].get("RetryMs", 0) > 2000)
    assert plain.sa_requests() - before <= 3
    assert plain.testpmd.output.count("alias GUID 9 was declined") == 1
    assert plain.known_to_sa()[9] == OTHER_GUID


def test_a_guid_that_another_port_got_first_is_declined_until_it_is_free(plain):
    plain.lab.ctl("cable", "mlx4_0", "down")
    assert "pending" in plain(f"set 9 {GUID}")
    leave_forgotten_alias(plain.lab, "mlx5_2", GUID)
    plain.lab.ctl("cable", "mlx4_0", "up")
    wait_until(lambda: plain.entries()[9]["State"] != "pending")
    assert (plain.entries()[9]["State"], plain.in_table()) == ("declined", {})
    plain("del 1", port="mlx5_2")
    plain.wait_for(9, State="assigned", Active=GUID)


def test_requests_wait_for_the_port_and_for_the_subnet_manager(plain):
    plain(f"set 1 {GUID}")
    plain.lab.ctl("cable", "mlx4_0", "down")
    wait_until(lambda: "port_down" in plain.testpmd("ibex show events mlx4_0"))
    assert re.search("pending +the port is not active", plain("set 2 sm"))
    plain.lab.ctl("cable", "mlx4_0", "up")
    wait_until(lambda: len(plain.assigned()) == 2 and plain.known_to_sa() == plain.assigned())

    plain.lab.ctl("sm", "stop")
    assert re.search("pending +no subnet manager answers", plain("set 3 random"))
    plain.lab.ctl("lid", "mlx4_0", 77)
    plain.lab.ctl("sm", "start")
    wait_until(lambda: len(plain.assigned()) == 3 and plain.known_to_sa(77) == plain.assigned())


def test_an_alias_that_somebody_deletes_comes_back(plain):
    plain(f"set 4 {GUID}")
    other = GuidHost(plain.lab)
    requests = plain.sa_requests()
    other.testpmd.type("ibex guid del mlx4_0 4\n")
    wait_until(lambda: plain.sa_requests() >= requests + 2)
    other.testpmd.popen.kill()
    wait_until(lambda: plain.known_to_sa() == plain.in_table() == plain.assigned() == {4: GUID})


@pytest.mark.both_kernels
def test_an_alias_of_a_connectx7_comes_back_after_a_deletion_and_an_sm_restart():
    def is_registered():
        return host.known_to_sa(lid=2) == {4: GUID}

    with Lab() as lab:
        host, other = GuidHost(lab), GuidHost(lab)
        host(f"set 4 {GUID}", port="mlx5_2")
        assert is_registered()
        requests = lab.numbers("mads", "mlx5_2")["sa_sent"]
        other.testpmd.type("ibex guid del mlx5_2 4\n")
        wait_until(lambda: lab.numbers("mads", "mlx5_2")["sa_sent"] >= requests + 2)
        other.testpmd.popen.kill()
        wait_until(is_registered)
        lab.ctl("sm", "restart")
        wait_until(is_registered)


def test_a_bad_request_is_rejected_and_changes_nothing(plain):
    plain(f"set 1 {GUID.upper()}")
    plain("set 2 02:02:C9:03:00:00:0A:02")
    requests = plain.sa_requests()
    for words, port, cause in [
            ("set 0 sm", "mlx4_0", "entry 0 is the port's own GUID"),
            ("del 0-127", "mlx4_0", "entry 0 is the port's own GUID"),
            ("set 128 sm", "mlx4_0", "entries 1 to 127"),
            ("set 1-500 sm", "mlx4_0", "entries 1 to 127"),
            ("set 8 sm", "mlx5_2", "entries 1 to 7"),
            ("set 3-1 sm", "mlx4_0", "neither an index"),
            ("del 3-", "mlx4_0", "neither an index"),
            ("set 3 0202:c903:0000", "mlx4_0", "a GUID of 8 bytes"),
            ("set 3 0x0", "mlx4_0", "neither all zeroes nor all ones"),
            ("set 3 0xffffffffffffffff", "mlx4_0", "neither all zeroes nor all ones"),
            (f"set 3 {GUID}", "mlx4_0", "already entry 1"),
            (f"set 3 {OWN_GUID}", "mlx4_0", "already entry 0"),
            ("set 3-4 0x123", "mlx4_0", "a range takes sm or random"),
            ("set 1 sm", "mlx4_0/2", "Ethernet")]:
        assert re.fullmatch(f"error: .*{cause}.*\n", plain(words, port))
    assert plain.assigned() == {1: GUID, 2: OTHER_GUID} and plain.sa_requests() == requests


def test_the_c_interface(any_build):
    with Lab(*NO_SRIOV, build=any_build) as lab:
        text = lab.run(any_build / "test/guid_calls", *eal_arguments(16))
    assert "[  PASSED  ] 4 test(s)" in text


def test_on_a_master_the_kernel_registers_aliases_and_restores_them(master):
    assert "Through: kernel" in master(f"set 1 {GUID}")
    master("set 2 sm")
    master("set 100 random")
    aliases = master.assigned()
    assert list(aliases) == [1, 2, 100]
    assert master.known_to_sa() == master.in_table(IOV) == aliases
    assert master.lab.run("cat", f"{IOV}/admin_guids/2") == f"{int(aliases[2], 16):x}\n"
    assert master.lab.numbers("calls", "mlx4_0")["mad_open"] == 0

    master("del 100")
    assert master.lab.run("cat", f"{IOV}/admin_guids/100") == "ffffffffffffffff\n"
    del aliases[100]
    master.testpmd.quit()
    master.lab.ctl("sm", "restart")
    wait_until(lambda: master.known_to_sa() == aliases)


def test_on_a_master_a_duplicate_is_declined_and_a_sysfs_write_overrides_it(master):
    master(f"set 1 {REMOTE_GUID}")
    assert "Active" not in master.wait_for(1, State="declined", VFPort="pending")
    master.lab.run("sh", "-c", f"echo {OTHER_GUID} >{IOV}/admin_guids/1")
    master.wait_for(1, State="assigned", Origin="other", Active=OTHER_GUID, VFPort="up")


def test_on_a_master_an_alias_that_the_subnet_manager_forgot_is_deleted_too(master):
    master(f"set 7 {GUID}")
    master.lab.ctl("sm", "stop")
    master("del 7")
    master.lab.ctl("sm", "start")
    wait_until(lambda: 7 not in master.entries())
    assert master.in_table(IOV) == master.known_to_sa() == {}
    assert master.lab.run("cat", f"{IOV}/admin_guids/7") == "ffffffffffffffff\n"


def test_on_a_master_an_alias_whose_deletion_was_left_unfinished_shows_as_forgotten(master):
    master.lab.run("sh", "-c", f"echo {GUID} >{IOV}/admin_guids/7")
    master.wait_for(7, State="assigned")
    master.lab.ctl("sm", "stop")
    master.lab.run("sh", "-c", f"echo ffffffffffffffff >{IOV}/admin_guids/7")
    master.lab.ctl("sm", "start")
    assert master.entries()[7].items() >= {"Active": GUID, "State": "forgotten"}.items()


def test_each_change_of_a_vf_port_is_one_event(master):
    def expect(*events):
        seen.extend(events)
        wait_until(lambda: len(master.vf_events()) >= len(seen))
        assert master.vf_events() == seen

    seen = []
    assert [(row["VF"], row["VFPort"]) for row in master.entries().values()] \
        == [(vf, "pending") for vf in range(4)]
    master(f"set 2 {GUID}")
    expect((1, "pending", "up"))
    master(f"set 2 {OTHER_GUID}")
    master.lab.ctl("sm", "restart")
    master.lab.ctl("cable", "mlx4_0", "down")
    expect(*((vf, "up" if vf == 1 else "pending", "down") for vf in range(4)))
    master.lab.ctl("cable", "mlx4_0", "up")
    wait_until(lambda: len(master.vf_events()) == len(seen) + 5)
    assert sorted(master.vf_events()[len(seen):]) \
        == sorted([(vf, "down", "pending") for vf in range(4)] + [(1, "pending", "up")])
    seen = master.vf_events()
    master("del 2")
    expect((1, "up", "pending"))
