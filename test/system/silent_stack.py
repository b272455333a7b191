# SPDX-License-Identifier: BSD-3-Clause
"""usage: silent_stack.py INTERFACE ADDRESS...

An IPv6 stack that answers solicitations and pings, and sends neither MLD nor unasked ND. It starts
with one empty packet from each address to all nodes.
"""

import socket
import struct
import sys

ETH_P_IPV6 = 0x86dd
NO_NEXT_HEADER = 59
ECHO_REQUEST, ECHO_REPLY, SOLICITATION, ADVERTISEMENT = 128, 129, 135, 136
SOLICITED_AND_OVERRIDE = 0x60


def packed(address):
    return socket.inet_pton(socket.AF_INET6, address)


def with_checksum(source, destination, message):
    data = source + destination + struct.pack("!II", len(message), socket.IPPROTO_ICMPV6) + message
    total = int.from_bytes(data + bytes(len(data) % 2), "big") % 0xffff
    return message[:2] + struct.pack("!H", -total % 0xffff) + message[4:]


def main(interface, *texts):
    addresses = [packed(text) for text in texts]
    link = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ETH_P_IPV6))
    link.bind((interface, ETH_P_IPV6))
    own_mac = link.getsockname()[4]

    def send(mac, source, destination, protocol, payload):
        header = struct.pack("!IHBB", 6 << 28, len(payload), protocol, 255) + source + destination
        link.sendto(header + payload, (interface, ETH_P_IPV6, 0, 0, mac))

    for address in addresses:
        send(bytes.fromhex("333300000001"), address, packed("ff02::1"), NO_NEXT_HEADER, b"")
    while True:
        packet, (*_, mac) = link.recvfrom(2048)
        peer, destination, message = packet[8:24], packet[24:40], packet[40:]
        if packet[6] != socket.IPPROTO_ICMPV6:
            continue
        if message[0] == SOLICITATION and message[8:24] in addresses:
            source = message[8:24]
            reply = (struct.pack("!B3xB3x", ADVERTISEMENT, SOLICITED_AND_OVERRIDE) + source
                     + bytes([2, 1]) + own_mac)
        elif message[0] == ECHO_REQUEST and destination in addresses:
            source, reply = destination, bytes([ECHO_REPLY, 0, 0, 0]) + message[4:]
        else:
            continue
        send(mac, source, peer, socket.IPPROTO_ICMPV6, with_checksum(source, peer, reply))


if __name__ == "__main__":
    main(*sys.argv[1:])
