/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Helpers of the IPoIB tests: a peer that uses plain verbs, and packets that are written out byte
 * by byte, so that neither shares code with the driver.
 */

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

/* Start a port and wait for its link. Without RSS it gets only one Rx queue. */
uint16_t ipoib_port_start(const char *devargs, const struct settings *settings);
void await_link(uint16_t port, bool up);
struct rte_pmd_ibex_link_address address_of_port(uint16_t port);

/*
 * Start `receiver` and the peer. Also start `sender` on the peer's device, because the peer does
 * not talk to the SA and needs a port that joins the broadcast group for it.
 */
void ipoib_start(const char *more_devargs, const struct settings *settings);

/* Advance the clock that the driver's IPoIB timeouts use. */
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
const char *twin_device(void);
/* Choose the host that peer_address and the peer_*() functions refer to. */
void peer_select(enum peer_name name);

/* Here a struct frame holds an Ethernet frame, or a datagram that starts with its IPoIB header. */
void put(struct frame *frame, const void *bytes, uint32_t length);
#define PUT(frame, ...) \
	put(frame, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))
void start_frame(struct frame *frame, const struct rte_ether_addr *to,
		 const struct rte_ether_addr *from, uint16_t type);
void start_datagram(struct frame *datagram, uint16_t type);

/* Append an IP packet with correct checksums. `to` is its destination, of 4 or 16 bytes. */
void put_ipv4(struct frame *frame, const uint8_t *to, uint8_t protocol, const struct frame *l4);
void put_ipv6(struct frame *frame, const uint8_t *to, uint8_t protocol, const struct frame *l4);
/* Append a UDP packet over IPv4 of `length` bytes in all, with a payload derived from `serial`. */
void put_udp(struct frame *frame, const uint8_t *to, uint32_t length, uint32_t serial);

void peer_send(const struct frame *datagram);
/* Send to any LID and link address, with a GRH if asked. */
void peer_send_to(const struct frame *datagram, uint16_t lid,
		  const struct rte_pmd_ibex_link_address *address, bool with_grh);
void peer_broadcast(const struct frame *datagram);
void peer_send_udp(uint32_t length, uint32_t serial);
/* Make the peer send an ARP request, with `as` as the sender's link address. */
void peer_send_arp(const struct rte_pmd_ibex_link_address *as);
/* The same with the peer's real address. Returns the MAC that the port gives the peer. */
struct rte_ether_addr peer_introduce(void);
/* Assert that this is the peer's next datagram. Returns whether it had a GRH, as multicast has. */
bool peer_expect(const struct frame *datagram);
/* The same for any datagram, which is stored. */
bool peer_receive(struct frame *datagram);
void peer_expect_udp(uint32_t length, uint32_t serial);
void peer_expect_nothing(void);
/*
 * Assert that a frame to this MAC reaches the peer, and that the peer's packets have it as source.
 */
void assert_peer_is(const struct rte_ether_addr *mac);

struct rte_mbuf *packet_udp(const struct rte_ether_addr *to, uint32_t length, uint32_t serial);
void transmit(uint16_t port, uint16_t queue, struct rte_mbuf *packet);
void transmit_udp(uint16_t port, const struct rte_ether_addr *to, uint32_t length, uint32_t serial);
struct rte_mbuf *await_packet(uint16_t port);
struct rte_mbuf *await_packet_on(uint16_t port, uint16_t queue);
void await_frame(uint16_t port, const struct frame *frame);
/* Assert that the port's next frame is that UDP packet. Returns its source MAC. */
struct rte_ether_addr await_udp(uint16_t port, uint32_t length, uint32_t serial);
/* Poll the port's Rx queue and step the adapters until an xstat has this value. */
void await_xstat(uint16_t port, const char *name, uint64_t value);

/* Returns the output of `ibex show <name>`, which is valid until the next call. */
const char *command_output(const char *name, uint16_t port);
unsigned int count_of(const char *text, const char *part);

extern const uint8_t some_ip[4];

#endif /* IPOIB_PEER_H */
