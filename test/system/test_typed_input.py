# SPDX-License-Identifier: BSD-3-Clause
"""Ports, GUIDs, MACs and command files, as people type them and as other programs print them."""

import ctypes
import re
import subprocess

import pytest

import mgmt
from lab import Lab, eal_arguments
from mgmt import TESTPMD, fields

GUID = "0x0002c90300aa0002"


@pytest.fixture(scope="module")
def lab():
    with Lab("--profile", "mlx5_2=ipoib") as lab:
        yield lab


@pytest.fixture(scope="module")
def console(lab):
    testpmd = lab.testpmd("dev=mlx5_0/1", "dev=mlx5_1:1", program=TESTPMD)
    for device in "mlx5_0", "mlx5_2":
        assert "error" not in testpmd(f"ibex vf count {device} 1")
    return testpmd


def vf_field(console, port, name):
    return fields(console(f"ibex show vfs {port} 0"))[name]


@pytest.mark.parametrize("text, port", [
    ("0", "mlx5_0/1"), ("1", "mlx5_1/1"), ("mlx5_2:1", "mlx5_2/1"), ("mlx4_0:2", "mlx4_0/2"),
    ("mlx5_2:", "mlx5_2/1"), ("mlx4_0/2:", "mlx4_0/2"), ("'mlx5_2'", "mlx5_2/1"),
    ("enp240s0np0:", "mlx5_0/1"), ("enp240s0np0@if7:", "mlx5_0/1"), ("0000:f0:00.0:1", "mlx5_0/1"),
    ("pci/0000:f0:00.0", "mlx5_0/1"), ("pci/0000:f0:00.0/65535:", "mlx5_0/1"),
    ("pci/0000:f1:00.0/131071", "mlx5_1/1"), ("0x0002c903001be003", "mlx5_3/1"),
    ("00:02:c9:03:00:1b:e0:03", "mlx5_3/1")])
def test_a_port_is_named_as_other_tools_print_it(console, text, port):
    assert fields(console(f"ibex show port {text}")).get("Port") == port
    assert console.telemetry(f"/ibex/port,{text}").get("Port") == port


def test_a_devlink_index_is_the_port_on_a_connectx3(console):
    address = fields(console("ibex show port mlx4_0"))["PciAddress"]
    assert fields(console(f"ibex show port pci/{address}/2")).get("Port") == "mlx4_0/2"


@pytest.mark.parametrize("text, cause", [
    ("mlx5_2:2", "mlx5_2 has no port 2"), ("mlx5_2:0", "ports count from 1"),
    ("pci/0000:f0:00.0/1", "a representor's port"), ("pci/0000:f0:00.0/x", "not the index"),
    ("auxiliary/mlx5_core.sf.9", "has no RDMA device"), ("0002090300100003", "no port .* GUID")])
def test_a_name_that_leads_to_no_port_is_refused(console, text, cause):
    assert re.fullmatch(f"error: .*{cause}.*\n", console(f"ibex show port {text}"))


def test_an_auxiliary_devlink_port_is_the_rdma_device_beside_it():
    with mgmt.Sysfs() as host:
        host.write(state="4: ACTIVE", link_layer="InfiniBand")
        function = host.folder / "sys/devices/function"
        for folder in "infiniband/files0", "mlx5_core.eth.0":
            (function / folder).mkdir(parents=True)
        (bus := host.folder / "sys/bus/auxiliary/devices").mkdir(parents=True)
        (bus / "mlx5_core.eth.0").symlink_to(function / "mlx5_core.eth.0")
        with mgmt.Shell(host) as shell:
            assert shell("port", "auxiliary/mlx5_core.eth.0/65535")["Port"] == "files0/1"


def test_a_netdev_is_found_by_its_alternative_name():
    with mgmt.Sysfs() as host:
        host.write(state="4: ACTIVE", link_layer="InfiniBand")
        (host.devices / "files0/device/net/lo").mkdir(parents=True)
        text = host.run("unshare", "--map-root-user", "--net", "sh", "-c",
                        'ip link property add dev lo altname ibs7 && exec "$@"', "sh",
                        host.build / mgmt.SHELL, *eal_arguments(16), input="port ibs7\nquit\n")
    assert "Port: files0/1" in text


@pytest.mark.parametrize("dest", [
    "2c903001be003", "(2c903001be003)", '"H-0002c903001be003"', "2:c903:1b:e003",
    "00-02-c9-03-00-1b-e0-03", "00:02:c9:03:00:1b:e0:03,", "fe80::2:c903:1b:e003",
    "fe80:0000:0000:0000:0002:c903:001b:e003",
    "00:00:01:07:fe:80:00:00:00:00:00:00:00:02:c9:03:00:1b:e0:03"])
def test_a_destination_is_any_form_of_a_guid_or_a_gid(console, dest):
    assert fields(console(f"ibex smp mlx5_2 nodedesc {dest}")).get("NodeDesc") == "ibex-sim mlx5_3"


@pytest.mark.parametrize("text", ["0x2c90300aa0002", "2c90300aa0002", "(2c90300aa0002)",
                                  "2:c903:aa:2", "00:02:c9:03:00:aa:00:02,"])
def test_a_guid_is_written_as_other_tools_print_it(console, text):
    for value, shown in ("none", "unassigned"), (text, GUID):
        assert "error" not in console(f"ibex vf set mlx5_2 0 port_guid {value}")
        assert vf_field(console, "mlx5_2", "PortGuid") == shown


@pytest.mark.parametrize("command", ["guid set mlx4_0 5", "vf set mlx5_2 0 node_guid"])
@pytest.mark.parametrize("text, cause", [
    ("0x0202c9030000a01", "lost a digit"), ("0202c9030000a01", "lost a digit"),
    ("0202:c903:000:0a01", "lost a digit"), ("b859:9f03:00d:0a01", "lost a digit"),
    ("02:02:c9:3:00:00:0a:01", "lost a digit"), ("0x00202c90300000a01", "not a GUID"),
    ("b8599f001122", "not a GUID"), ("b8:59:9f:00", "not a GUID"),
    ("192.168.100.200", "not a GUID")])
def test_a_guid_with_a_digit_too_few_or_too_many_is_not_written(console, command, text, cause):
    assert re.fullmatch(f"error: .*{cause}.*\n", console(f"ibex {command} {text}"))


def test_a_mac_is_accepted_as_the_c_library_and_other_tools_print_it(console):
    libc = ctypes.CDLL(None)
    libc.ether_ntoa.restype = ctypes.c_char_p
    for text in (libc.ether_ntoa(bytes.fromhex("0200000bcdef")).decode(), "0x0200000bcdef",
                 "0200:000b:cdef", "020000-0bcdef", "02:00:00:0b:cd:ef,"):
        for value, shown in ("none", "unassigned"), (text, "02:00:00:0B:CD:EF"):
            assert "error" not in console(f"ibex vf set mlx5_0 0 mac {value}")
            assert vf_field(console, "mlx5_0", "MAC") == shown
        assert "IPoIB" in console(f"ibex neighbor del 0 {text}")


FIRST, LAST = "ibex smp mlx5_2 nodedesc 1", "ibex smp mlx5_2 nodedesc 0.1.2"


def descriptions(text):
    return re.findall(r"NodeDesc: ibex-sim (\w+)", text)


@pytest.mark.parametrize("content", [
    f"{FIRST}\n{LAST}".encode(),
    f"{FIRST}\r\n{LAST} # no newline".encode("utf-8-sig"),
    f"{FIRST}\r\n{LAST}".encode("utf-16"),
    f"{FIRST}\t# caf\u00e9?\n\t{LAST}\n".replace(" ", "\t").encode(),
], ids=["no-newline", "bom", "utf-16", "tabs"])
def test_every_line_of_a_loaded_file_runs(console, tmp_path, content):
    (tmp_path / "commands").write_bytes(content)
    text = console(f"load {tmp_path}/commands")
    assert descriptions(text) == ["switch", "mlx5_3"] and "error" not in text


def test_a_line_that_would_be_misread_is_reported_and_not_run(console, tmp_path):
    (tmp_path / "commands").write_text(
        f"ibex smp mlx5_2 nodedesc 0\u00a03\r\n\r\n{FIRST}{' ' * 500}2\r\n{LAST}\r\n")
    text = console(f"load {tmp_path}/commands")
    assert descriptions(text) == ["mlx5_3"]
    assert re.search("line 1 was not run.*not ASCII.*\n.*line 3 was not run.*too long", text)


def test_the_last_line_runs_from_the_option_from_a_nested_file_and_from_a_pipe(lab, tmp_path):
    (tmp_path / "inner").write_text(FIRST)
    (tmp_path / "outer").write_text(f"load {tmp_path}/inner\n{LAST}")
    command = lab.testpmd_command(program=TESTPMD,
                                  options=[f"--cmdline-file={tmp_path}/outer", "-i"])
    text = lab.run(*command, input=FIRST)
    assert descriptions(text) == ["switch", "mlx5_3", "switch"]
    (tmp_path / "outer").write_text(f"quit\n{LAST}")
    assert descriptions(lab.run(*command, stdin=subprocess.DEVNULL)) == []
