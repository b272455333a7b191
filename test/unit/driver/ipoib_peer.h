/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* For the IPoIB tests: a peer that is plain verbs, and packets written out byte by byte. */

#ifndef IPOIB_PEER_H
#define IPOIB_PEER_H

#include <infiniband/verbs.h>

#include <rte_pmd_ibex.h>

#include "harness.h"

#define IPOIB_TEST(function) cmocka_unit_test_setup_teardown(function, test_begin, ipoib_test_end)

#define OWN_LID 2
#define PEER_LID 3
#define BROADCAST_MLID 0xc000
#define ADDRESS_SIZE 20
#define TYPE_IPV4 0x0800
#define TYPE_ARP 0x0806
#define TYPE_IPV6 0x86dd

/* The port under test is `receiver`, on mlx5_2. The peer's device is mlx5_3. */
extern const struct rte_ether_addr own_mac, broadcast_mac;
extern struct rte_pmd_ibex_link_address own_address, peer_address;

int ipoib_test_end(void **state);

/* Start a port and wait for its link. */
uint16_t ipoib_port_start(const char *devargs, const struct settings *settings);
void await_link(uint16_t port, bool up);
struct rte_pmd_ibex_link_address address_of_port(uint16_t port);

/* Start `receiver`, the peer, and `sender`, which has the peer's device join the broadcast group.
 */
void ipoib_start(const char *more_devargs, const struct settings *settings);

/* Move the clock that the driver ages by. */
void skip_seconds(unsigned int seconds);
/* While the clock is frozen, only skip_seconds() moves it. The end of the test thaws it. */
void freeze_clock(void);
void thaw_clock(void);

/* The twin is a second host, on mlx4_0, that has the peer's QPN. */
enum peer_name {
	PEER,
	TWIN,
};

void twin_open(void);
/* Choose the host that peer_address and the functions named peer_*() stand for. */
void peer_select(enum peer_name name);

/* A frame here is an Ethernet frame, or a datagram that starts with its IPoIB header. */
void put(struct frame *frame, const void *bytes, uint32_t length);
#define PUT(frame, ...) \
	put(frame, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
void start_frame(struct frame *frame, const struct rte_ether_addr *to,
		 const struct rte_ether_addr *from, uint16_t type);
void start_datagram(struct frame *datagram, uint16_t type);

/* Append an IP packet with right checksums. `to` is its destination, of 4 or 16 bytes. */
void put_ipv4(struct frame *frame, const uint8_t *to, uint8_t protocol, const struct frame *l4);
void put_ipv6(struct frame *frame, const uint8_t *to, uint8_t protocol, const struct frame *l4);
/* A UDP packet over IPv4 of `length` bytes in all, whose payload follows from `serial`. */
void put_udp(struct frame *frame, const uint8_t *to, uint32_t length, uint32_t serial);

void peer_send(const struct frame *datagram);
void peer_broadcast(const struct frame *datagram);
void peer_send_udp(uint32_t length, uint32_t serial);
/* The peer asks for our address under the link address `as`. */
void peer_send_arp(const struct rte_pmd_ibex_link_address *as);
/* The same as itself. Returns the MAC that the port gives it. */
struct rte_ether_addr peer_introduce(void);
/* The next datagram that reaches the peer is this one. Returns whether it was multicast. */
bool peer_expect(const struct frame *datagram);
void peer_expect_udp(uint32_t length, uint32_t serial);
void peer_expect_nothing(void);
/* A frame to this MAC reaches the peer, and the peer's answer carries the MAC. */
void assert_peer_is(const struct rte_ether_addr *mac);

struct rte_mbuf *packet_udp(const struct rte_ether_addr *to, uint32_t length, uint32_t serial);
void transmit(uint16_t port, uint16_t queue, struct rte_mbuf *packet);
void transmit_udp(uint16_t port, const struct rte_ether_addr *to, uint32_t length, uint32_t serial);
struct rte_mbuf *await_packet(uint16_t port);
void await_frame(uint16_t port, const struct frame *frame);
/* The next frame holds that UDP packet. Returns its source. */
struct rte_ether_addr await_udp(uint16_t port, uint32_t length, uint32_t serial);
/* Keep the port's Rx queue and the adapters busy until an xstat has this value. */
void await_xstat(uint16_t port, const char *name, uint64_t value);

/* What a query prints. It is valid until the next call. */
const char *shown(const char *name, uint16_t port);
unsigned int count_of(const char *text, const char *part);

extern const uint8_t some_ip[4];

#endif /* IPOIB_PEER_H */
