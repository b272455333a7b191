# SPDX-License-Identifier: BSD-3-Clause
"""TSO in stock testpmd, on packets that Linux captured before its own GSO. tshark checks it."""

import pytest

import replay
import tree
from lab import Lab, wait_until

MSS = 1200
# The sender and the receiver. No IPoIB neighbour has the captured MAC, so that goes by broadcast.
PAIRS = {"direct": ["dev=mlx5_0,datapath=direct", "dev=mlx5_1"],
         "verbs": ["dev=mlx5_0,datapath=verbs", "dev=mlx5_1"],
         "ipoib-direct": ["dev=mlx5_2,datapath=direct,unknown=broadcast", "dev=mlx5_3"],
         "ipoib-verbs": ["dev=mlx5_2,datapath=verbs,unknown=broadcast", "dev=mlx5_3"],
         "ipoib-mlx4": ["dev=mlx4_0,port=1,unknown=broadcast", "dev=mlx5_3"]}


def dissect(path, *fields):
    """A tuple for each frame. A field that occurs twice has both values, the outer first."""
    output = tree.run("sh", "-c", '"$@" 2>/dev/null', "sh", "tshark", "-r", path, "-Tfields",
                      "-otcp.relative_sequence_numbers:false", "-otcp.desegment_tcp_streams:false",
                      *(f"-o{layer}.check_checksum:true" for layer in ("ip", "tcp", "udp")),
                      *(f"-e{field}" for field in fields))
    # Newer releases spell truth values out.
    output = output.replace("True", "1").replace("False", "0")
    return [tuple(line.split("\t")) for line in output.splitlines()]


def segment(lab, capture, driver, tunnel):
    sink = lab.folder / "out.pcap"
    pcap = f"net_pcap0,rx_pcap={capture},tx_pcap={sink}"
    options = ["--port-topology=chained", "--no-flush-rx", "--disable-device-start",
               "--mbuf-size=9216", "--total-num-mbufs=4096"]
    if driver == "net_mlx5":
        testpmd = lab.testpmd(pcap, "dev=mlx5_1", options=options, eal=["-a", "0000:f0:00.0"],
                              pci=True)
        sender, source, receiver = range(3)
    else:
        testpmd = lab.testpmd(pcap, *PAIRS[driver], options=options)
        source, sender, receiver = range(3)
    # The last port has no such settings, so the segments reach the file as they are.
    for line in [f"csum set ip hw {sender}", f"csum set tcp hw {sender}",
                 f"csum mac-swap off {sender}", f"csum parse-tunnel on {sender}",
                 *([f"csum set outer-ip hw {sender}", f"csum set outer-udp hw {sender}"] * tunnel),
                 f"{'tunnel_tso' if tunnel else 'tso'} set {MSS} {sender}", "port start all",
                 f"set portlist {source},{sender}", "set fwd csum"]:
        testpmd(line)
    for port in sender, receiver:
        testpmd.wait_for_link(port)
    testpmd("start")
    wait_until(lambda: testpmd.xstats(sender)["tx_good_packets"] > 0,
               explain=lambda: testpmd.output)
    for line in "stop", f"set portlist {receiver},{source}", "set fwd io", "start":
        testpmd(line)
    wait_until(lambda: testpmd.xstats(source)["tx_good_packets"] >= 6,
               explain=lambda: testpmd.output)
    assert "ibex-sim:" not in testpmd.quit()
    return sink


@pytest.mark.parametrize("name, driver", [
    *(("gso-ipv4", driver) for driver in [*PAIRS, "net_mlx5"]),
    ("gso-ipv4-vxlan-ipv4", "direct"), ("gso-ipv4-vxlan-ipv4", "net_mlx5"),
])
def test_tshark_validates_the_segments(shared_data, name, driver):
    capture = shared_data / f"ethernet/{name}.pcap"
    tunnel = "vxlan" in name
    (start, payload), = dissect(capture, "tcp.seq", "tcp.payload")
    offsets = range(0, len(payload) // 2, MSS)
    with Lab("--strict-doorbell", *["--no-sm"] * ("ipoib" not in driver)) as lab:
        sink = segment(lab, capture, driver, tunnel)
        assert len(replay.read_frames(sink)) == len(offsets)
        assert dissect(sink, "tcp.seq", "tcp.payload", "tcp.flags.push", "ip.checksum.status",
                       "tcp.checksum.status", "_ws.malformed") == [
            (str(int(start) + offset), payload[2 * offset:2 * (offset + MSS)],
             str(int(offset == offsets[-1])), "1,1" if tunnel else "1", "1", "")
            for offset in offsets]
