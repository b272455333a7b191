/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_ether.h>
#include <rte_geneve.h>
#include <rte_ip.h>
#include <rte_net.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "ibex_layers.h"

/* How far into a tunnel its IP and transport headers are looked for. */
#define MAX_INNER_HEADERS 256U

#define TUNNEL_WORD_SIZE 4
#define GRE_OPTIONAL_WORDS 0xb0 /* checksum, key and sequence number */
#define GENEVE_OPTION_WORDS 0x3f

/* GRE's header starts so, and GENEVE's too. */
struct tunnel_start {
	uint8_t flags[2];
	rte_be16_t ether_type;
};

bool
ibex_packet_read(const struct rte_mbuf *packet, uint32_t offset, uint32_t length, void *copy)
{
	for (; packet != NULL && length > 0; packet = packet->next) {
		uint32_t skipped = RTE_MIN(offset, (uint32_t)packet->data_len);
		uint32_t part = RTE_MIN(length, packet->data_len - skipped);

		copy = mempcpy(copy, rte_pktmbuf_mtod_offset(packet, void *, skipped), part);
		offset -= skipped;
		length -= part;
	}
	return length == 0;
}

struct ibex_layers
ibex_layers_outer(const struct rte_mbuf *packet)
{
	struct rte_net_hdr_lens lengths = {0};
	uint32_t type = rte_net_get_ptype(
		packet, &lengths, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);

	return (struct ibex_layers){type, lengths.l2_len, lengths.l3_len};
}

/* Where a tunnel's payload starts, or 0 if the packet is no tunnel. */
static uint32_t
find_payload(const struct rte_mbuf *packet, const struct ibex_layers *outer, rte_be16_t *ether_type)
{
	uint32_t offset = outer->l3_offset + outer->l3_length;
	struct tunnel_start start;
	struct rte_udp_hdr udp;

	if ((outer->type & RTE_PTYPE_L4_MASK) == 0) {
		uint32_t type =
			rte_net_get_ptype(packet, NULL, RTE_PTYPE_ALL_MASK) & RTE_PTYPE_TUNNEL_MASK;

		if ((type != RTE_PTYPE_TUNNEL_GRE && type != RTE_PTYPE_TUNNEL_NVGRE) ||
		    !ibex_packet_read(packet, offset, sizeof(start), &start))
			return 0;
		*ether_type = start.ether_type;
		return offset + sizeof(start) +
		       TUNNEL_WORD_SIZE * __builtin_popcount(start.flags[0] & GRE_OPTIONAL_WORDS);
	}
	if ((outer->type & RTE_PTYPE_L4_MASK) != RTE_PTYPE_L4_UDP ||
	    !ibex_packet_read(packet, offset, sizeof(udp), &udp))
		return 0;
	offset += sizeof(udp);
	*ether_type = RTE_BE16(RTE_ETHER_TYPE_TEB);
	if (udp.dst_port == RTE_BE16(RTE_VXLAN_DEFAULT_PORT))
		return offset + sizeof(struct rte_vxlan_hdr);
	if (udp.dst_port != RTE_BE16(RTE_GENEVE_DEFAULT_PORT) ||
	    !ibex_packet_read(packet, offset, sizeof(start), &start))
		return 0;
	*ether_type = start.ether_type;
	return offset + sizeof(struct rte_geneve_hdr) +
	       TUNNEL_WORD_SIZE * (start.flags[0] & GENEVE_OPTION_WORDS);
}

/* DPDK's parser starts at an mbuf's Ethernet header, so it is given a copy that has one. */
bool
ibex_layers_inner(const struct rte_mbuf *packet, const struct ibex_layers *outer,
		  struct ibex_layers *inner)
{
	union {
		struct rte_ether_hdr ethernet;
		uint8_t bytes[MAX_INNER_HEADERS];
	} copy;
	struct rte_mbuf view = {.buf_addr = &copy, .nb_segs = 1};
	rte_be16_t ether_type;
	uint32_t offset = find_payload(packet, outer, &ether_type);
	bool bridged;

	if (offset == 0)
		return false;
	bridged = ether_type == RTE_BE16(RTE_ETHER_TYPE_TEB);
	if (!bridged)
		offset -= sizeof(copy.ethernet);
	if (offset + sizeof(copy.ethernet) > packet->pkt_len)
		return false;
	view.pkt_len = view.data_len = RTE_MIN(packet->pkt_len - offset, MAX_INNER_HEADERS);
	if (!ibex_packet_read(packet, offset, view.pkt_len, &copy))
		return false;
	if (!bridged)
		copy.ethernet.ether_type = ether_type;
	*inner = ibex_layers_outer(&view);
	inner->l3_offset += offset;
	return bridged || (inner->type & RTE_PTYPE_L3_MASK) != 0;
}

uint32_t
ibex_layers_type(const struct ibex_layers *layers)
{
	uint32_t l4 = layers->type & RTE_PTYPE_L4_MASK;

	if ((layers->type & RTE_PTYPE_L3_MASK) == 0)
		return RTE_PTYPE_L2_ETHER;
	if (l4 != RTE_PTYPE_L4_TCP && l4 != RTE_PTYPE_L4_UDP && l4 != RTE_PTYPE_L4_FRAG)
		l4 = RTE_PTYPE_L4_NONFRAG;
	return RTE_PTYPE_L2_ETHER | l4 |
	       (RTE_ETH_IS_IPV4_HDR(layers->type) ? RTE_PTYPE_L3_IPV4_EXT_UNKNOWN :
						    RTE_PTYPE_L3_IPV6_EXT_UNKNOWN);
}
