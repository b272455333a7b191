/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Helpers of the IPoIB tests: ARP between the application and the peer, for hosts in 192.0.2.0/24.
 */

#ifndef IPOIB_ARP_H
#define IPOIB_ARP_H

#include "ipoib_peer.h"

#define REQUEST 1
#define REPLY 2
#define HOST(number) RTE_IPV4(192U, 0, 2, number)
#define OWN_IP HOST(1)
#define PEER_IP HOST(9)

typedef struct rte_pmd_ibex_link_address link_address_t;

#define assert_same_address(a, b) assert_memory_equal(&(a), &(b), sizeof(link_address_t))

/* An ARP packet on the wire. */
struct wire_arp {
	bool is_broadcast;
	uint16_t operation;
	link_address_t sender;
	uint32_t sender_ip;
	uint32_t target_ip;
};

/* The application sends ARP from `mac` through a port. */
void send_arp(uint16_t port, const struct rte_ether_addr *to, const struct rte_ether_addr *mac,
	      uint16_t operation, uint32_t sender_ip, uint32_t target_ip);
/* The peer sends ARP to own_address. */
void peer_arp(uint16_t operation, uint32_t sender_ip, uint32_t target_ip);
/* The peer's next datagram, which must be ARP. */
struct wire_arp peer_await_arp(void);
/* The same for an announcement of `ip`. Returns its link address. */
link_address_t peer_await_announcement(uint32_t ip, bool is_broadcast);
/* The same for the probe that precedes the announcements. This polls the port, as they need. */
void peer_await_probe(uint16_t port, uint32_t ip);
/* The peer asks for `ip`, and `receiver` answers from `mac`. Returns what the peer is given. */
link_address_t peer_resolve(uint32_t ip, const struct rte_ether_addr *mac);
/* Assert that the peer's packet to a link address arrives on this queue of a port, for this MAC. */
void assert_leads_to(const link_address_t *address, uint16_t port, uint16_t queue,
		     const struct rte_ether_addr *mac);
link_address_t address_of_queue(uint16_t port, uint16_t queue);

#endif /* IPOIB_ARP_H */
