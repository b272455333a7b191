/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Software TSO, which changes the headers as an adapter's does. */

#include <rte_ip.h>
#include <rte_tcp.h>

#include "ibex_port.h"
#include "ibex_segmenter.h"
#include "pkt/ibex_sum.h"

static bool
is_tso(const struct ibex_segmenter *segmenter)
{
	return (segmenter->flags & RTE_MBUF_F_TX_TCP_SEG) != 0;
}

int
ibex_segmenter_init(struct ibex_segmenter *segmenter, struct ibex_txq *txq, struct rte_mbuf *packet,
		    uint64_t flags, bool writes_checksums)
{
	int ret;

	segmenter->packet = packet;
	segmenter->flags = flags;
	segmenter->writes_checksums = writes_checksums;
	segmenter->frames_left = ibex_tx_segment_count(packet, flags);
	segmenter->payload_done = 0;
	segmenter->next_sge = 0;
	ibex_tx_header_build(packet, flags, writes_checksums ? flags & IBEX_TX_CHECKSUMS : 0,
			     RTE_ETHER_HDR_LEN, &segmenter->header);
	ret = ibex_tx_build_sges(txq, packet, segmenter->header.replaced, segmenter->sges,
				 is_tso(segmenter) ? RTE_DIM(segmenter->sges) :
						     txq->queue.port->max_tx_segments);
	segmenter->sge_count = RTE_MAX(ret, 0);
	return RTE_MIN(ret, 0);
}

bool
ibex_segmenter_fits(const struct ibex_segmenter *segmenter, unsigned int most_sges)
{
	const uint32_t mss = segmenter->packet->tso_segsz;
	unsigned int in_frame = 0;
	uint32_t filled = 0;

	if (segmenter->sge_count <= most_sges || !is_tso(segmenter))
		return segmenter->sge_count <= most_sges;
	for (unsigned int i = 0; i < segmenter->sge_count; i++) {
		if (++in_frame > most_sges)
			return false;
		filled += segmenter->sges[i].length;
		if (filled >= mss) {
			filled %= mss;
			in_frame = filled != 0;
		}
	}
	return true;
}

/* Take this many bytes off the front of the payload. Returns the number of their SGEs. */
static unsigned int
take_payload(struct ibex_segmenter *segmenter, uint32_t length, struct ibv_sge *sges)
{
	unsigned int count = 0;

	segmenter->length = segmenter->header.length + length;
	segmenter->payload_done += length;
	while (length > 0) {
		struct ibv_sge *rest = &segmenter->sges[segmenter->next_sge];
		const uint32_t part = RTE_MIN(length, rest->length);

		sges[count++] = (struct ibv_sge){rest->addr, part, rest->lkey};
		rest->addr += part;
		rest->length -= part;
		segmenter->next_sge += rest->length == 0;
		length -= part;
	}
	return count;
}

/* The unfolded sum of a TCP header and its payload. A part at an odd offset has swapped bytes. */
static uint64_t
tcp_sum(const struct rte_tcp_hdr *tcp, uint32_t offset, const struct ibv_sge *sges,
	unsigned int count)
{
	uint64_t sum = ibex_sum_words((const uint8_t *)tcp, offset);

	for (unsigned int i = 0; i < count; offset += sges[i++].length) {
		const uint16_t part =
			ibex_sum((const void *)(uintptr_t)sges[i].addr, sges[i].length);

		sum += offset % 2 == 0 ? part : rte_bswap16(part);
	}
	return sum + RTE_BE16(IPPROTO_TCP) + rte_cpu_to_be_16(offset);
}

/* Fit the IP header to the latest frame. Returns the unfolded sum of its addresses. */
static uint64_t
update_ip(struct ibex_segmenter *segmenter, bool is_first)
{
	const struct rte_mbuf *packet = segmenter->packet;
	const uint16_t length = segmenter->length - packet->l2_len;
	uint8_t *header = &segmenter->header.bytes[packet->l2_len];
	struct rte_ipv6_hdr *ipv6 = (void *)header;
	struct rte_ipv4_hdr *ipv4 = (void *)header;

	if ((segmenter->flags & RTE_MBUF_F_TX_IPV6) != 0) {
		ipv6->payload_len = rte_cpu_to_be_16(length - sizeof(*ipv6));
		return ibex_sum_words(header + offsetof(struct rte_ipv6_hdr, src_addr),
				      2 * sizeof(ipv6->src_addr));
	}
	ipv4->total_length = rte_cpu_to_be_16(length);
	ipv4->packet_id = rte_cpu_to_be_16(rte_be_to_cpu_16(ipv4->packet_id) + !is_first);
	ipv4->hdr_checksum = 0;
	if (segmenter->writes_checksums)
		ipv4->hdr_checksum = ~ibex_sum_fold(ibex_sum_words(header, packet->l3_len));
	return ibex_sum_words(header + offsetof(struct rte_ipv4_hdr, src_addr),
			      2 * sizeof(ipv4->src_addr));
}

/* Only the first segment keeps CWR (RFC 3168, 6.1.2), and only the last keeps FIN and PSH. */
static void
update_tcp(struct ibex_segmenter *segmenter, struct rte_tcp_hdr *tcp, bool is_first)
{
	if (is_first) {
		segmenter->tcp_flags = tcp->tcp_flags;
	} else {
		segmenter->tcp_flags &= ~RTE_TCP_CWR_FLAG;
		tcp->sent_seq = rte_cpu_to_be_32(rte_be_to_cpu_32(tcp->sent_seq) +
						 segmenter->packet->tso_segsz);
	}
	tcp->tcp_flags = segmenter->tcp_flags;
	if (segmenter->frames_left > 0)
		tcp->tcp_flags &= ~(RTE_TCP_FIN_FLAG | RTE_TCP_PSH_FLAG);
	tcp->cksum = 0;
}

unsigned int
ibex_segmenter_next(struct ibex_segmenter *segmenter, struct ibv_sge *sges)
{
	const struct rte_mbuf *packet = segmenter->packet;
	const bool is_first = segmenter->payload_done == 0;
	const uint32_t left =
		packet->pkt_len - segmenter->header.replaced - segmenter->payload_done;
	struct rte_tcp_hdr *tcp;
	unsigned int count;
	uint64_t addresses;

	segmenter->frames_left--;
	if (!is_tso(segmenter))
		return take_payload(segmenter, left, sges);
	count = take_payload(segmenter, RTE_MIN(left, (uint32_t)packet->tso_segsz), sges);
	tcp = (void *)&segmenter->header.bytes[packet->l2_len + packet->l3_len];
	addresses = update_ip(segmenter, is_first);
	update_tcp(segmenter, tcp, is_first);
	if (segmenter->writes_checksums)
		tcp->cksum = ~ibex_sum_fold(addresses + tcp_sum(tcp, packet->l4_len, sges, count));
	return count;
}
