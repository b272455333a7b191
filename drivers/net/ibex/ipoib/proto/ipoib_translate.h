/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Translation of the packets that hold link addresses, between their Ethernet and IPoIB forms, and
 * snooping of multicast reports. Any byte may come from an untrusted peer. This folder knows
 * neither mbufs nor the port, and reaches the neighbours only through callbacks, so it can be
 * fuzzed alone.
 */

#ifndef IPOIB_TRANSLATE_H
#define IPOIB_TRANSLATE_H

#include "ipoib_wire.h"

#define IPOIB_DHCP_EXCHANGES 256
#define IPOIB_ND_OPTION_UNIT 8U

/* The bytes after the link header. They are rewritten in place, and may grow to `capacity`. */
struct ipoib_packet {
	uint8_t *bytes;
	uint32_t length;
	uint32_t capacity;
};

/* What a translated DHCP request had, so that its replies can be translated back. */
struct ipoib_dhcp_exchange {
	bool used;
	bool added_client_id;
	rte_be16_t flags;
	rte_be32_t xid;
	struct rte_ether_addr mac;
};

struct ipoib_dhcp_history {
	unsigned int next;
	struct ipoib_dhcp_exchange exchanges[IPOIB_DHCP_EXCHANGES];
};

struct ipoib_translator {
	ipoib_address_t address; /* the port's own */

	/* The caller sets these for each ARP or ND packet. */
	ipoib_address_t local_address; /* A sent packet gives this as its sender's. */
	bool omits_option; /* A sent ND packet gives none. */
	struct rte_ether_addr local_mac; /* A received packet is for this MAC. */

	/* Returns the link address of the neighbour with this MAC, or NULL. */
	const ipoib_address_t *(*address_of)(struct ipoib_translator *translator,
					     const struct rte_ether_addr *mac);
	/*
	 * Get a peer's MAC, and learn the peer if it is new. `is_sender` if the packet came from
	 * it.
	 */
	int (*mac_of)(struct ipoib_translator *translator, const ipoib_address_t *peer,
		      bool is_sender, struct rte_ether_addr *mac);
	void (*subscribe)(struct ipoib_translator *translator, const ipoib_address_t *group,
			  bool wanted);

	/*
	 * These are separate, so that remote clients' requests cannot displace the application's.
	 */
	struct ipoib_dhcp_history local_clients;
	struct ipoib_dhcp_history remote_clients;
};

/*
 * Each returns 0, -EBADMSG for a malformed packet, -EMSGSIZE if the packet cannot grow enough, or
 * the error of mac_of(). After a failure the packet must be dropped.
 */
int ipoib_arp_to_wire(struct ipoib_translator *translator, struct ipoib_packet *packet);
int ipoib_arp_from_wire(struct ipoib_translator *translator, struct ipoib_packet *packet);
int ipoib_nd_to_wire(struct ipoib_translator *translator, struct ipoib_packet *packet);
int ipoib_nd_from_wire(struct ipoib_translator *translator, struct ipoib_packet *packet);
int ipoib_dhcp_to_wire(struct ipoib_translator *translator, struct ipoib_packet *packet);
int ipoib_dhcp_from_wire(struct ipoib_translator *translator, struct ipoib_packet *packet,
			 const struct rte_ether_addr *sender);

/* The size of an ND message of an ICMPv6 type, without its options. */
uint32_t ipoib_nd_size_before_options(uint8_t type);

/* Call subscribe() for each group that the application's report joins or leaves. */
void ipoib_snoop_igmp(struct ipoib_translator *translator, const struct ipoib_packet *packet);
void ipoib_snoop_mld(struct ipoib_translator *translator, const struct ipoib_packet *packet);

/* Change the size of the field at `at`, and move the rest of the packet. */
static inline int
ipoib_packet_resize(struct ipoib_packet *packet, uint8_t *at, uint32_t old_size, uint32_t new_size)
{
	if (packet->length - old_size + new_size > packet->capacity)
		return -EMSGSIZE;
	memmove(at + new_size, at + old_size, packet->bytes + packet->length - at - old_size);
	packet->length += new_size - old_size;
	return 0;
}

/*
 * Sum the bytes from `offset` on, and their length, which is all that changes in the pseudo-header.
 */
static inline uint32_t
ipoib_transport_sum(const struct ipoib_packet *packet, uint32_t offset)
{
	uint32_t length = packet->length - offset;

	return rte_raw_cksum(packet->bytes + offset, length) + rte_cpu_to_be_16(length);
}

/*
 * Update a checksum whose data went from one sum to another (RFC 1624). A wrong checksum stays
 * wrong, whereas computing it afresh would hide the damage.
 */
static inline rte_be16_t
ipoib_checksum_adjust(rte_be16_t checksum, uint32_t sum_before, uint32_t sum_after)
{
	const uint32_t terms[] = {(uint16_t)~checksum, ~sum_before, sum_after};

	return ~rte_raw_cksum(terms, sizeof(terms));
}

#endif /* IPOIB_TRANSLATE_H */
