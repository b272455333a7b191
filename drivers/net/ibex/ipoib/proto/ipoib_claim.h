/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What an ARP or ND packet says of its sender, in the packet's Ethernet form. */

#ifndef IPOIB_CLAIM_H
#define IPOIB_CLAIM_H

#include "ipoib_translate.h"

enum ipoib_claim_kind {
	IPOIB_CLAIM_REQUEST, /* It asks who has `other`. */
	IPOIB_CLAIM_REPLY, /* It tells `other` who has `own`. A gratuitous ARP request is one too.
			    */
	IPOIB_CLAIM_ROUTER, /* a router solicitation or advertisement */
};

/* An IPv4 address is held as a mapped one, ::ffff:a.b.c.d. */
struct ipoib_claim {
	enum ipoib_claim_kind kind;
	struct in6_addr own; /* unspecified in a probe for a duplicate address */
	struct in6_addr other;
	struct rte_ether_addr mac; /* of `own`; zero if the packet gives none */
	/* An ARP request has `mac` as its target's too. A real probe has zeros there. */
	bool is_disguised;
	bool tells_role; /* `is_router` is valid. */
	bool is_router;
};

/* Returns false if the packet is malformed, or is no such packet. */
bool ipoib_claim_read(rte_be16_t ether_type, const struct ipoib_packet *packet,
		      struct ipoib_claim *claim);

/* Store the IP addresses and the disguise of a claim in the ARP packet that it was read from. */
void ipoib_claim_rewrite_arp(const struct ipoib_claim *claim, struct ipoib_packet *packet);

/*
 * Write the multicast frame of a claim: a probe for `other`, or an announcement of `own`, which
 * must then equal `other`. Returns its length, which is below 128.
 */
uint32_t ipoib_claim_write(const struct ipoib_claim *claim, struct rte_ether_hdr *frame);

static inline struct in6_addr
ipoib_ip_of_ipv4(rte_be32_t address)
{
	return (struct in6_addr){.s6_addr32 = {0, 0, RTE_BE32(UINT16_MAX), address}};
}

static inline bool
ipoib_ip_is_unspecified(const struct in6_addr *ip)
{
	return IN6_IS_ADDR_V4MAPPED(ip) ? ip->s6_addr32[3] == 0 : IN6_IS_ADDR_UNSPECIFIED(ip);
}

#endif /* IPOIB_CLAIM_H */
