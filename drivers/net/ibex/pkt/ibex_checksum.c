/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "ibex_checksum.h"

#define IPV4_MAX_HEADER_LENGTH 60

/* What the ones' complement sum of intact data comes to. */
#define INTACT UINT16_MAX

struct transport {
	uint32_t offset;
	uint32_t length;
	uint32_t pseudo_header_sum;
	bool is_udp;
	bool may_omit_checksum;
};

/* Not rte_raw_cksum_mbuf(), which loses carries in a segment that starts at an odd offset. */
uint16_t
ibex_checksum_sum(const struct rte_mbuf *packet, uint32_t offset, uint32_t length)
{
	uint32_t sum = 0;

	for (uint32_t done = 0; packet != NULL && done < length; packet = packet->next) {
		uint32_t skipped = RTE_MIN(offset, (uint32_t)packet->data_len);
		uint32_t part = RTE_MIN(length - done, packet->data_len - skipped);
		uint16_t partial =
			rte_raw_cksum(rte_pktmbuf_mtod_offset(packet, void *, skipped), part);

		sum += done % 2 == 0 ? partial : rte_bswap16(partial);
		offset -= skipped;
		done += part;
	}
	return rte_raw_cksum(&sum, sizeof(sum));
}

static uint64_t
verify_transport(const struct rte_mbuf *packet, const struct transport *l4)
{
	size_t header_length = l4->is_udp ? sizeof(struct rte_udp_hdr) : sizeof(struct rte_tcp_hdr);
	uint32_t sum = l4->pseudo_header_sum;

	if (l4->length < header_length || l4->offset + l4->length > packet->pkt_len)
		return RTE_MBUF_F_RX_L4_CKSUM_BAD;
	if (l4->is_udp) {
		uint16_t checksum = 0;
		const void *field = rte_pktmbuf_read(
			packet, l4->offset + offsetof(struct rte_udp_hdr, dgram_cksum),
			sizeof(checksum), &checksum);

		if (field != NULL && memcmp(field, "\0", sizeof(checksum)) == 0)
			return l4->may_omit_checksum ? RTE_MBUF_F_RX_L4_CKSUM_GOOD :
						       RTE_MBUF_F_RX_L4_CKSUM_UNKNOWN;
	}
	sum += ibex_checksum_sum(packet, l4->offset, l4->length);
	return (sum & UINT16_MAX) + (sum >> 16) == INTACT ? RTE_MBUF_F_RX_L4_CKSUM_GOOD :
							    RTE_MBUF_F_RX_L4_CKSUM_BAD;
}

uint64_t
ibex_checksum_verify_layers(const struct rte_mbuf *packet, const struct ibex_layers *layers)
{
	uint32_t type = layers->type;
	struct transport l4 = {
		.offset = layers->l3_offset + layers->l3_length,
		.is_udp = (type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_UDP,
	};
	union {
		struct rte_ipv4_hdr v4;
		struct rte_ipv6_hdr v6;
		uint8_t bytes[IPV4_MAX_HEADER_LENGTH];
	} ip;
	uint64_t flags = 0;

	if (RTE_ETH_IS_IPV4_HDR(type)) {
		if (layers->l3_length < sizeof(ip.v4) ||
		    !ibex_packet_read(packet, layers->l3_offset, layers->l3_length, &ip) ||
		    rte_raw_cksum(&ip, layers->l3_length) != INTACT)
			return RTE_MBUF_F_RX_IP_CKSUM_BAD;
		flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD;
		l4.length = RTE_MAX(rte_be_to_cpu_16(ip.v4.total_length) - layers->l3_length, 0);
		l4.pseudo_header_sum = rte_ipv4_phdr_cksum(&ip.v4, 0);
		l4.may_omit_checksum = true;
	} else if ((type & RTE_PTYPE_L3_MASK) == RTE_PTYPE_L3_IPV6 &&
		   ibex_packet_read(packet, layers->l3_offset, sizeof(ip.v6), &ip)) {
		/* As the adapter does, call a header good that has no checksum to be bad. */
		flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD;
		/* Extension headers are left out: they may change the pseudo-header. */
		l4.length = rte_be_to_cpu_16(ip.v6.payload_len);
		l4.pseudo_header_sum = rte_ipv6_phdr_cksum(&ip.v6, 0);
	} else {
		return 0;
	}
	if (l4.is_udp || (type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_TCP)
		flags |= verify_transport(packet, &l4);
	return flags;
}

uint64_t
ibex_checksum_verify(const struct rte_mbuf *packet)
{
	struct ibex_layers layers = ibex_layers_outer(packet);

	return ibex_checksum_verify_layers(packet, &layers);
}

uint64_t
ibex_checksum_verify_tunnel(const struct rte_mbuf *packet, const struct ibex_layers *outer,
			    const struct ibex_layers *inner)
{
	uint64_t outside = ibex_checksum_verify_layers(packet, outer);
	uint64_t flags = ibex_checksum_verify_layers(packet, inner);

	if ((outside & RTE_MBUF_F_RX_IP_CKSUM_BAD) != 0)
		return flags | RTE_MBUF_F_RX_OUTER_IP_CKSUM_BAD;
	if ((outside & RTE_MBUF_F_RX_L4_CKSUM_BAD) != 0)
		return flags | RTE_MBUF_F_RX_OUTER_L4_CKSUM_BAD;
	/* As the adapter does, call GRE good: it has no UDP checksum to be bad. */
	if ((outside & RTE_MBUF_F_RX_L4_CKSUM_GOOD) != 0 || (outer->type & RTE_PTYPE_L4_MASK) == 0)
		return flags | RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD;
	return flags;
}
