/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Parsing a packet's headers and verifying its checksums in software, for when the adapter has not
 * done so. Nothing here uses the rest of the driver.
 */

#ifndef IBEX_PKT_H
#define IBEX_PKT_H

#include <rte_ip.h>
#include <rte_mbuf.h>

/* The parsed headers of one IP packet: the outer one, or the one inside a tunnel. */
struct ibex_pkt_headers {
	uint32_t type; /* as rte_net_get_ptype() gives it, up to L4 */
	uint32_t l3_offset;
	uint32_t l3_length;
};

/* Copy bytes that may be unaligned or span segments. Returns whether the packet has them all. */
bool ibex_pkt_read(const struct rte_mbuf *packet, uint32_t offset, uint32_t length, void *copy);

struct ibex_pkt_headers ibex_pkt_parse_outer(const struct rte_mbuf *packet);

/* Returns false unless the packet is VXLAN or GENEVE on its usual port, or GRE. */
bool ibex_pkt_parse_inner(const struct rte_mbuf *packet, const struct ibex_pkt_headers *outer,
			  struct ibex_pkt_headers *inner);

/* The packet type that an adapter would report, which is coarser than the parser's. */
uint32_t ibex_pkt_ptype(const struct ibex_pkt_headers *headers);

/* The packet type of a tunnel, from the types that its outer and inner packets would have alone. */
static inline uint32_t
ibex_pkt_tunnel_ptype(uint32_t outer, uint32_t inner)
{
	uint32_t type = RTE_PTYPE_L2_ETHER | (outer & RTE_PTYPE_L3_MASK) | RTE_PTYPE_TUNNEL_GRENAT;

	if ((inner & RTE_PTYPE_L3_MASK) == 0)
		return type;
	/* An inner L4 type is the outer one shifted left. The L3 types have no such rule. */
	return type | (inner & RTE_PTYPE_L4_MASK) * (RTE_PTYPE_INNER_L4_TCP / RTE_PTYPE_L4_TCP) |
	       (RTE_ETH_IS_IPV4_HDR(inner) ? RTE_PTYPE_INNER_L3_IPV4_EXT_UNKNOWN :
					     RTE_PTYPE_INNER_L3_IPV6_EXT_UNKNOWN);
}

static __rte_always_inline bool
ibex_ipv4_is_fragment(const struct rte_ipv4_hdr *ip)
{
	return (ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_OFFSET_MASK | RTE_IPV4_HDR_MF_FLAG)) !=
	       0;
}

/* The ones' complement sum of a part of a packet. */
uint16_t ibex_pkt_raw_cksum(const struct rte_mbuf *packet, uint32_t offset, uint32_t length);

/*
 * Returns a packet's RTE_MBUF_F_RX_*_CKSUM_* flags. A checksum that cannot be verified is UNKNOWN.
 */
uint64_t ibex_pkt_verify_cksums(const struct rte_mbuf *packet);
uint64_t ibex_pkt_verify_parsed(const struct rte_mbuf *packet,
				const struct ibex_pkt_headers *headers);

/* Returns those of the same flags that these RTE_ETH_RX_OFFLOAD_* ask for, and sums no more. */
uint64_t ibex_pkt_verify_wanted(const struct rte_mbuf *packet, uint64_t offloads);
/* Add that to the ol_flags of each packet. This is much faster for plain TCP and UDP. */
void ibex_pkt_verify_burst(struct rte_mbuf **packets, unsigned int count, uint64_t offloads);

/* Returns the same flags for the inner packet, and the OUTER flags for the outer one. */
uint64_t ibex_pkt_verify_tunnel(const struct rte_mbuf *packet, const struct ibex_pkt_headers *outer,
				const struct ibex_pkt_headers *inner);

#endif /* IBEX_PKT_H */
