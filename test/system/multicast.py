# SPDX-License-Identifier: BSD-3-Clause
"""usage: multicast.py send|receive GROUP INTERFACE

The sender numbers its datagrams and never ends. The receiver ends after 200 in unbroken order.
"""

import itertools
import socket
import struct
import sys
import time

PORT = 5004
RUN = 200


def main(role, group, interface):
    family = socket.AF_INET6 if ":" in group else socket.AF_INET
    index = socket.if_nametoindex(interface)
    stream = socket.socket(family, socket.SOCK_DGRAM)
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, interface.encode())
    if role == "send":
        for number in itertools.count():
            stream.sendto(number.to_bytes(4, "big") * 250, (group, PORT))
            time.sleep(0.002)

    packed = socket.inet_pton(family, group)
    if family == socket.AF_INET:
        stream.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP,
                          struct.pack("4s4xi", packed, index))
    else:
        stream.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP,
                          struct.pack("16si", packed, index))
    stream.bind(("", PORT))
    previous, run = None, 0
    while run < RUN:
        datagram = stream.recv(2000)
        assert datagram == datagram[:4] * 250
        number = int.from_bytes(datagram[:4], "big")
        previous, run = number, run + 1 if previous == number - 1 else 1


if __name__ == "__main__":
    main(*sys.argv[1:])
