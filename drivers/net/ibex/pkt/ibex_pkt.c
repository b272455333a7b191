/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Software parsing of IP and tunnel headers, and software checksums. */

#include <rte_ether.h>
#include <rte_geneve.h>
#include <rte_ip.h>
#include <rte_net.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "ibex_verify.h"

/* The parser looks at this many bytes of a tunnel's payload. */
#define MAX_INNER_HEADERS 256U

#define TUNNEL_WORD_SIZE 4
#define GRE_OPTIONAL_WORDS 0xb0 /* checksum, key and sequence number */
#define GENEVE_OPTION_WORDS 0x3f

/* The first four bytes of both a GRE header and a GENEVE header. */
struct tunnel_start {
	uint8_t flags[2];
	rte_be16_t ether_type;
};

bool
ibex_pkt_read(const struct rte_mbuf *packet, uint32_t offset, uint32_t length, void *copy)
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

struct ibex_pkt_headers
ibex_pkt_parse_outer(const struct rte_mbuf *packet)
{
	struct rte_net_hdr_lens lengths = {0};
	uint32_t type = rte_net_get_ptype(
		packet, &lengths, RTE_PTYPE_L2_MASK | RTE_PTYPE_L3_MASK | RTE_PTYPE_L4_MASK);

	return (struct ibex_pkt_headers){type, lengths.l2_len, lengths.l3_len};
}

/* Returns the offset of a tunnel's payload, or 0 if the packet is not a tunnel. */
static uint32_t
find_payload(const struct rte_mbuf *packet, const struct ibex_pkt_headers *outer,
	     rte_be16_t *ether_type)
{
	uint32_t offset = outer->l3_offset + outer->l3_length;
	struct tunnel_start start;
	struct rte_udp_hdr udp;

	if ((outer->type & RTE_PTYPE_L4_MASK) == 0) {
		uint32_t type =
			rte_net_get_ptype(packet, NULL, RTE_PTYPE_ALL_MASK) & RTE_PTYPE_TUNNEL_MASK;

		if ((type != RTE_PTYPE_TUNNEL_GRE && type != RTE_PTYPE_TUNNEL_NVGRE) ||
		    !ibex_pkt_read(packet, offset, sizeof(start), &start))
			return 0;
		*ether_type = start.ether_type;
		return offset + sizeof(start) +
		       TUNNEL_WORD_SIZE * __builtin_popcount(start.flags[0] & GRE_OPTIONAL_WORDS);
	}
	if ((outer->type & RTE_PTYPE_L4_MASK) != RTE_PTYPE_L4_UDP ||
	    !ibex_pkt_read(packet, offset, sizeof(udp), &udp))
		return 0;
	offset += sizeof(udp);
	*ether_type = RTE_BE16(RTE_ETHER_TYPE_TEB);
	if (udp.dst_port == RTE_BE16(RTE_VXLAN_DEFAULT_PORT))
		return offset + sizeof(struct rte_vxlan_hdr);
	if (udp.dst_port != RTE_BE16(RTE_GENEVE_DEFAULT_PORT) ||
	    !ibex_pkt_read(packet, offset, sizeof(start), &start))
		return 0;
	*ether_type = start.ether_type;
	return offset + sizeof(struct rte_geneve_hdr) +
	       TUNNEL_WORD_SIZE * (start.flags[0] & GENEVE_OPTION_WORDS);
}

/*
 * rte_net_get_ptype() starts at an Ethernet header, so it parses a copy that begins with one. If
 * the tunnel carries bare IP, the 14 bytes before that stand in, with the EtherType overwritten.
 */
bool
ibex_pkt_parse_inner(const struct rte_mbuf *packet, const struct ibex_pkt_headers *outer,
		     struct ibex_pkt_headers *inner)
{
	union {
		struct rte_ether_hdr ethernet;
		uint8_t bytes[MAX_INNER_HEADERS];
	} copy;
	struct rte_mbuf inner_mbuf = {.buf_addr = &copy, .nb_segs = 1};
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
	inner_mbuf.pkt_len = inner_mbuf.data_len =
		RTE_MIN(packet->pkt_len - offset, MAX_INNER_HEADERS);
	if (!ibex_pkt_read(packet, offset, inner_mbuf.pkt_len, &copy))
		return false;
	if (!bridged)
		copy.ethernet.ether_type = ether_type;
	*inner = ibex_pkt_parse_outer(&inner_mbuf);
	inner->l3_offset += offset;
	return bridged || (inner->type & RTE_PTYPE_L3_MASK) != 0;
}

uint32_t
ibex_pkt_ptype(const struct ibex_pkt_headers *headers)
{
	uint32_t l4 = headers->type & RTE_PTYPE_L4_MASK;

	if ((headers->type & RTE_PTYPE_L3_MASK) == 0)
		return RTE_PTYPE_L2_ETHER;
	if (l4 != RTE_PTYPE_L4_TCP && l4 != RTE_PTYPE_L4_UDP && l4 != RTE_PTYPE_L4_FRAG)
		l4 = RTE_PTYPE_L4_NONFRAG;
	return RTE_PTYPE_L2_ETHER | l4 |
	       (RTE_ETH_IS_IPV4_HDR(headers->type) ? RTE_PTYPE_L3_IPV4_EXT_UNKNOWN :
						     RTE_PTYPE_L3_IPV6_EXT_UNKNOWN);
}

#define IPV4_MAX_HEADER_LENGTH 60

struct transport {
	uint32_t offset;
	uint32_t length;
	uint32_t pseudo_header_sum;
	bool is_udp;
	bool may_omit_checksum;
};

/* rte_raw_cksum_mbuf() will not do: it loses carries in a segment that starts at an odd offset. */
uint16_t
ibex_pkt_raw_cksum(const struct rte_mbuf *packet, uint32_t offset, uint32_t length)
{
	uint32_t sum = 0;

	if (likely(packet != NULL && offset <= packet->data_len &&
		   length <= packet->data_len - offset))
		return ibex_sum(rte_pktmbuf_mtod_offset(packet, void *, offset), length);
	for (uint32_t done = 0; packet != NULL && done < length; packet = packet->next) {
		uint32_t skipped = RTE_MIN(offset, (uint32_t)packet->data_len);
		uint32_t part = RTE_MIN(length - done, packet->data_len - skipped);
		uint16_t partial = ibex_sum(rte_pktmbuf_mtod_offset(packet, void *, skipped), part);

		sum += done % 2 == 0 ? partial : rte_bswap16(partial);
		offset -= skipped;
		done += part;
	}
	return ibex_sum_fold(sum);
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
	sum += ibex_pkt_raw_cksum(packet, l4->offset, l4->length);
	return (sum & UINT16_MAX) + (sum >> 16) == IBEX_VALID_SUM ? RTE_MBUF_F_RX_L4_CKSUM_GOOD :
								    RTE_MBUF_F_RX_L4_CKSUM_BAD;
}

uint64_t
ibex_pkt_verify_parsed(const struct rte_mbuf *packet, const struct ibex_pkt_headers *headers)
{
	uint32_t type = headers->type;
	struct transport l4 = {
		.offset = headers->l3_offset + headers->l3_length,
		.is_udp = (type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_UDP,
	};
	union {
		struct rte_ipv4_hdr v4;
		struct rte_ipv6_hdr v6;
		uint8_t bytes[IPV4_MAX_HEADER_LENGTH];
	} ip;
	const bool has_sum = l4.is_udp || (type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_TCP;
	uint64_t flags = 0;

	if (RTE_ETH_IS_IPV4_HDR(type)) {
		if (headers->l3_length < sizeof(ip.v4) ||
		    !ibex_pkt_read(packet, headers->l3_offset, headers->l3_length, &ip) ||
		    rte_raw_cksum(&ip, headers->l3_length) != IBEX_VALID_SUM)
			return RTE_MBUF_F_RX_IP_CKSUM_BAD;
		flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD;
		l4.length = rte_be_to_cpu_16(ip.v4.total_length);
		l4.length -= RTE_MIN(l4.length, headers->l3_length);
		l4.pseudo_header_sum = rte_ipv4_phdr_cksum(&ip.v4, 0);
		l4.may_omit_checksum = true;
	} else if ((type & RTE_PTYPE_L3_MASK) == RTE_PTYPE_L3_IPV6 &&
		   ibex_pkt_read(packet, headers->l3_offset, sizeof(ip.v6), &ip)) {
		/*
		 * IPv6 has no header checksum. The adapter reports that as good, and so does this.
		 */
		flags = RTE_MBUF_F_RX_IP_CKSUM_GOOD;
		/*
		 * Packets with extension headers are skipped, as those may change the
		 * pseudo-header.
		 */
		l4.length = rte_be_to_cpu_16(ip.v6.payload_len);
		/* DPDK's function overflows an int for a protocol from 128 on. */
		l4.pseudo_header_sum = has_sum ? rte_ipv6_phdr_cksum(&ip.v6, 0) : 0;
	} else {
		return 0;
	}
	if (has_sum)
		flags |= verify_transport(packet, &l4);
	return flags;
}

uint64_t
ibex_pkt_verify_cksums(const struct rte_mbuf *packet)
{
	struct ibex_pkt_headers headers = ibex_pkt_parse_outer(packet);

	return ibex_pkt_verify_parsed(packet, &headers);
}

uint64_t
ibex_pkt_verify_wanted(const struct rte_mbuf *packet, uint64_t offloads)
{
	struct ibex_pkt_headers headers = ibex_pkt_parse_outer(packet);
	const uint64_t l4_offload = (headers.type & RTE_PTYPE_L4_MASK) == RTE_PTYPE_L4_UDP ?
					    RTE_ETH_RX_OFFLOAD_UDP_CKSUM :
					    RTE_ETH_RX_OFFLOAD_TCP_CKSUM;
	uint64_t flags;

	if ((offloads & l4_offload) == 0)
		headers.type &= ~RTE_PTYPE_L4_MASK;
	flags = ibex_pkt_verify_parsed(packet, &headers);
	if ((offloads & RTE_ETH_RX_OFFLOAD_IPV4_CKSUM) == 0)
		flags &= ~RTE_MBUF_F_RX_IP_CKSUM_MASK;
	return flags;
}

static __rte_noinline void
verify_burst_portable(struct rte_mbuf **packets, unsigned int count, uint64_t offloads)
{
	verify_burst(packets, count, offloads, ibex_sum_vectors);
}

void
ibex_pkt_verify_burst(struct rte_mbuf **packets, unsigned int count, uint64_t offloads)
{
	if ((offloads & VERIFY_L4_OFFLOADS) == 0)
		verify_burst(packets, count, offloads, NULL);
#ifdef RTE_ARCH_X86_64
	else if (ibex_may_use_avx2())
		ibex_pkt_verify_burst_avx2(packets, count, offloads);
#endif
	else
		verify_burst_portable(packets, count, offloads);
}

uint64_t
ibex_pkt_verify_tunnel(const struct rte_mbuf *packet, const struct ibex_pkt_headers *outer,
		       const struct ibex_pkt_headers *inner)
{
	uint64_t outer_flags = ibex_pkt_verify_parsed(packet, outer);
	uint64_t flags = ibex_pkt_verify_parsed(packet, inner);

	if ((outer_flags & RTE_MBUF_F_RX_IP_CKSUM_BAD) != 0)
		return flags | RTE_MBUF_F_RX_OUTER_IP_CKSUM_BAD;
	if ((outer_flags & RTE_MBUF_F_RX_L4_CKSUM_BAD) != 0)
		return flags | RTE_MBUF_F_RX_OUTER_L4_CKSUM_BAD;
	/* GRE has no UDP checksum. The adapter reports that as good, and so does this. */
	if ((outer_flags & RTE_MBUF_F_RX_L4_CKSUM_GOOD) != 0 ||
	    (outer->type & RTE_PTYPE_L4_MASK) == 0)
		return flags | RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD;
	return flags;
}
