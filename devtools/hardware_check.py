# SPDX-License-Identifier: BSD-3-Clause
"""Check the driver and the counters on the adapters that you name, and write a report for a bug.

It sends a few hundred packets from made-up addresses, and touches no other adapter.
"""

import argparse
import ipaddress
import platform
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import lab
import mgmt
import tree
from counter_names import MLX5_CORE
from hardware_traffic import Port, ask, send_across

TARGETS = ["app/testpmd/ibex-testpmd", "test/bad-key"]
# PerfMgt's names for the kernel's files.
PERF_FILES = {"PortXmitData": "port_xmit_data", "PortRcvData": "port_rcv_data",
              "PortXmitPkts": "port_xmit_packets", "PortRcvPkts": "port_rcv_packets"}


class Skip(Exception):
    """A check cannot run. The message says what it needs."""


class Checker:
    def __init__(self, host: lab.Host, report: TextIO) -> None:
        self.host = host
        self.report = report
        self.console = host.testpmd(program=mgmt.TESTPMD)
        self.failures = 0

    def show(self, command: str) -> str:
        """Run a command of ibex-testpmd, and put its output into the report."""
        output: str = self.console(command)
        print(f"\ntestpmd> {command}\n{output}", file=self.report)
        assert "error: " not in output, output.strip()
        return output

    def run(self, title: str, check: Callable[[lab.Host], str]) -> None:
        try:
            with lab.Host() as host:
                result, finding = "ok", check(host)
        except Skip as skip:
            result, finding = "skipped", f"it needs {skip}"
        except (AssertionError, OSError) as failure:
            result, finding = "FAILED", str(failure)
            self.failures += 1
        print(f"{result:8}{title}: {finding.splitlines()[0]}", flush=True)
        print(f"{result:8}{title}: {finding}", file=self.report, flush=True)

    def find(self, name: str) -> Port:
        reply = self.console.telemetry(f"/ibex/port,{name}")
        assert "error" not in reply, mgmt.error_of(reply)
        is_mlx5 = "mlx5_core" in self.console(f"ibex doctor {reply['Port']}")
        return Port(reply["Port"], reply.get("Netdev", ""), reply["LinkLayer"] == "Ethernet",
                    ["direct", "verbs"] if is_mlx5 else ["verbs"])

    def doctor(self, port: Port, _: lab.Host) -> str:
        self.show(f"ibex show port {port.name}")
        output = self.show(f"ibex doctor {port.name}")
        failed = re.findall(r"(?m)^ +\S+ +(\S+) +FAILED +(.*)", output)
        assert not failed, "\n".join(map(": ".join, failed))
        return f"warnings: {mgmt.fields(output)['Warnings']}"

    def kernels_counters(self, port: Port) -> dict[str, int]:
        if port.is_ethernet:
            theirs = mgmt.fields(self.host.run("ethtool", "-S", port.netdev))
            return {ours: theirs[name] for ours, name in MLX5_CORE.items()
                    if name in theirs}
        device, number = port.name.split("/")
        folder = f"/sys/class/infiniband/{device}/ports/{number}/counters"
        return {ours: int(self.host.run("cat", f"{folder}/{name}"))
                for ours, name in PERF_FILES.items()}

    def counters(self, port: Port, _: lab.Host) -> str:
        """Each counter that ibex decodes itself must lie between two readings of the kernel's."""
        self.show(f"ibex show counters {port.name}")
        before = self.kernels_counters(port)
        if port.is_ethernet:
            rows = mgmt.counters(self.console, port.name)
            ours = {name: row["Value"] for name, row in rows.items()
                    if row["Source"] in ("devx", "fwctl") and row["Unit"] != "percent"}
            read = ", ".join(sorted({row["Source"] for name, row in rows.items() if name in ours}))
        else:
            ours, read = mgmt.fields(self.show(f"ibex perf {port.name}")), "PerfMgt"
        after = self.kernels_counters(port)
        names = sorted(ours.keys() & before.keys())
        if not names:
            raise Skip("a source besides the kernel's own: DEVX or fwctl")
        wrong = [f"{name} is {ours[name]}, not {before[name]} to {after[name]}" for name in names
                 if not before[name] <= ours[name] <= after[name]]
        assert not wrong, "\n".join(wrong)
        return f"{len(names)} counters from {read} agree with the kernel's"

    def registers(self, port: Port, _: lab.Host) -> str:
        rows = mgmt.counters(self.console, port.name)
        if not port.is_ethernet or not any(row["Source"] == "fwctl" for row in rows.values()):
            raise Skip("an Ethernet port with fwctl")
        for register, name in ("PPCNT", "rx_phy_packets"), ("MPCNT", "tx_pci_fatal_errors"):
            assert rows.get(name, {}).get("Source") == "fwctl", f"fwctl does not give {register}"
        return "fwctl gives both"

    def other_vports(self, port: Port, _: lab.Host) -> str:
        def vf(number: int) -> Any:
            return self.console.telemetry(f"/ibex/vfs,{port.name},{number}")

        if "direct" not in port.datapaths or "error" in vf(0):
            raise Skip("an mlx5 function with VFs")
        self.show(f"ibex show vfs {port.name}")
        assert "RxVportDown" in vf(0), "the PF cannot read the discards of VF 0"
        return "the PF reads those of VF 0"

    def diagnostics(self, port: Port, wanted: bool, _: lab.Host) -> str:
        if not wanted:
            raise Skip("--diagnostics")
        self.show(f"ibex diagnostics {port.name} all")
        try:
            # Two samples, from which a reader can tell counts from levels and from noise.
            samples = [{name: row for name, row in mgmt.counters(self.console, port.name).items()
                        if name.startswith("diag_")} for _sample in range(2)]
        finally:
            self.show(f"ibex diagnostics {port.name} off")
        assert samples[0] and all(row["State"] == "ok" for row in samples[1].values()), \
            f"they are not all readable: {samples[1]}"
        return f"{len(samples[0])} are readable\n" + "\n".join(
            f"{name}: {[sample[name]['Value'] for sample in samples]}" for name in samples[0])


def traffic(port: Port, peer: Port | None, datapath: str, reverse: bool, host: lab.Host) -> str:
    if peer is None:
        raise Skip("a PEER")
    if reverse:
        return send_across(host, peer, port, datapath if datapath in peer.datapaths else "auto")
    return send_across(host, port, peer, datapath)


def bad_key(port: Port, datapath: str, host: lab.Host) -> str:
    output = host.run(tree.BUILD / "test/bad-key", *lab.eal_arguments(),
                      *lab.vdev_arguments([port.devargs(datapath)]))
    return f"the queue recovered\n{output}"


def reset(port: Port, peer: Port | None, wanted: bool, host: lab.Host) -> str:
    if peer is None or not wanted:
        raise Skip("--reset and a PEER")
    return send_across(host, port, peer, "auto", reset=True)


def nobody_to_ask(_: lab.Host) -> str:
    raise Skip("--ask")


def check_all(checker: Checker, arguments: argparse.Namespace) -> None:
    port = checker.find(arguments.device)
    peer = checker.find(arguments.peer) if arguments.peer else None
    assert peer is None or peer.is_ethernet == port.is_ethernet, \
        f"{port.name} and {peer.name} have different link layers: name a PEER on DEVICE's link"
    for each in filter(None, (port, peer)):
        checker.run(f"doctor of {each.name}", partial(checker.doctor, each))
    for datapath in port.datapaths:
        checker.run(f"sending, {datapath}", partial(traffic, port, peer, datapath, False))
        checker.run(f"receiving, {datapath}", partial(traffic, port, peer, datapath, True))
        checker.run(f"a bad memory key, {datapath}", partial(bad_key, port, datapath))
    for address in arguments.ask:
        checker.run(f"{'ARP' if address.version == 4 else 'ND and multicast'} for {address}",
                    partial(ask, port=port, address=address))
    if not arguments.ask:
        checker.run("ARP, ND and multicast", nobody_to_ask)
    checker.run("counters", partial(checker.counters, port))
    checker.run("PPCNT and MPCNT", partial(checker.registers, port))
    checker.run("counters of another vport", partial(checker.other_vports, port))
    checker.run("diagnostic counters", partial(checker.diagnostics, port, arguments.diagnostics))
    checker.run("sending after a reset", partial(reset, port, peer, arguments.reset))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="devtools/hardware-check", description=__doc__)
    parser.add_argument("device", metavar="DEVICE",
                        help="an RDMA device (mlx5_0, mlx4_0/2), a netdev or a PCI address")
    parser.add_argument("peer", metavar="PEER", nargs="?",
                        help="another port of this machine on the same link, for traffic")
    parser.add_argument("--ask", metavar="IP", type=ipaddress.ip_address, action="append",
                        default=[], help="resolve this address of a host on the link, such as the "
                        "kernel's IPoIB interface on DEVICE; may be repeated")
    parser.add_argument("--diagnostics", action="store_true",
                        help="read the diagnostic counters, which taints the kernel")
    parser.add_argument("--reset", action="store_true",
                        help="reload DEVICE's function, which interrupts all its users")
    parser.add_argument("--report", metavar="FILE", type=Path, default=Path("ibex-report.txt"),
                        help="where the report goes (default: %(default)s)")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    print("Building (the first time takes a minute or two)", flush=True)
    tree.run(tree.ROOT / "devtools/build", *TARGETS, timeout=None)
    with arguments.report.open("w") as report, lab.Host() as host:
        print("hardware-check", *sys.argv[1:], file=report)
        print("Linux", platform.release(), platform.machine(), file=report)
        for module in "libdpdk", "libibverbs":
            print(module, host.run("pkg-config", "--modversion", module).strip(), file=report)
        checker = Checker(host, report)
        check_all(checker, arguments)
    print(f"Failed: {checker.failures}. The report is in {arguments.report}; "
          "it holds the adapters' addresses.")
    return 1 if checker.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (AssertionError, OSError) as failure:
        sys.exit(f"hardware-check: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
