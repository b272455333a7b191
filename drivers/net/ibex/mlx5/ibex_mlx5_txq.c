/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A direct Tx queue outside its fast loops: start and stop, and packets that they cannot take. */

#include "ibex_mlx5.h"
#include "port/ibex_raw.h"

/* The most that any adapter wants inline: outer and inner headers up to TCP. */
#define MAX_INLINE_SIZE 160U

static bool
tunnel_has_udp(uint64_t flags)
{
	uint64_t tunnel = flags & RTE_MBUF_F_TX_TUNNEL_MASK;

	return tunnel != 0 && tunnel != RTE_MBUF_F_TX_TUNNEL_GRE &&
	       tunnel != RTE_MBUF_F_TX_TUNNEL_IPIP && tunnel != RTE_MBUF_F_TX_TUNNEL_IP;
}

/* By itself the adapter knows few tunnels, and those on their usual ports, so it is always told. */
uint64_t
ibex_mlx5_tx_tunnel_request(const struct rte_mbuf *packet, uint64_t flags)
{
	bool large = (flags & RTE_MBUF_F_TX_TCP_SEG) != 0;
	uint32_t tag = ibex_tx_vlan_length(flags);
	uint32_t inner_l3 = tag + ibex_tx_l3_offset(packet, flags);
	union wqe_offloads request = {.word = 0};

	if (large || (flags & RTE_MBUF_F_TX_OUTER_IP_CKSUM) != 0)
		request.checksums |= MLX5_ETH_WQE_L3_CSUM;
	if (large || (flags & RTE_MBUF_F_TX_IP_CKSUM) != 0)
		request.checksums |= WQE_INNER_L3_CHECKSUM;
	if (large || (flags & RTE_MBUF_F_TX_L4_MASK) != 0) {
		request.checksums |= WQE_INNER_L4_CHECKSUM;
		request.inner_l4_offset = (inner_l3 + packet->l3_len) / 2;
	}
	if ((request.checksums & ~MLX5_ETH_WQE_L3_CSUM) == 0)
		return request.word;

	request.inner_l3_offset = inner_l3 / 2;
	if ((flags & RTE_MBUF_F_TX_IPV6) != 0)
		request.parser_flags |= WQE_PARSER_INNER_IPV6;
	if (large)
		request.mss = rte_cpu_to_be_16(packet->tso_segsz);
	else if ((flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_UDP_CKSUM)
		request.parser_flags |= WQE_PARSER_INNER_UDP;
	/* An application that asks nothing of the outer headers may count them all as l2_len. */
	if (packet->outer_l2_len == 0)
		return request.word;
	request.outer_l3_offset = (tag + packet->outer_l2_len) / 2;
	if ((flags & RTE_MBUF_F_TX_OUTER_IPV6) != 0)
		request.parser_flags |= WQE_PARSER_OUTER_IPV6;
	if (tunnel_has_udp(flags)) {
		request.outer_l4_offset = request.outer_l3_offset + packet->outer_l3_len / 2;
		request.parser_flags |= WQE_PARSER_OUTER_UDP;
	}
	return request.word;
}

/* Write an Ethernet segment of `count` units, with the header in it. */
static void
write_eth_seg(struct ibex_sq *sq, uint64_t request, const struct ibex_tx_header *header,
	      unsigned int inline_size, unsigned int count)
{
	union wqe_seg units[1 + WQE_SEGS(IBEX_MAX_TX_HEADER)];

	/* A frame shorter than the minimum is padded, as the wire would pad it. */
	memset(units, 0, 2 * sizeof(*units));
	memcpy((uint8_t *)units + offsetof(struct wqe_eth_seg, inline_start), header->bytes,
	       header->length);
	units[0].eth.request = request;
	units[0].eth.inline_size = rte_cpu_to_be_16(inline_size);
	for (unsigned int i = 0; i < count; i++)
		*ibex_sq_seg(sq, 1 + i) = units[i];
}

int
ibex_mlx5_tx_post_one(struct ibex_mlx5_txq *q, struct rte_mbuf *packet)
{
	struct ibex_sq *sq = &q->sq;
	uint64_t flags = ibex_tx_flags(&sq->txq, packet);
	bool large = (flags & RTE_MBUF_F_TX_TCP_SEG) != 0;
	uint64_t software =
		!large && (flags & q->software_flags) != 0 ? flags & IBEX_TX_CHECKSUMS : 0;
	unsigned int inline_size = q->inline_size;
	struct ibex_tx_header header;
	struct ibex_sg_list gather;
	unsigned int eth_units;
	int ret = ibex_tx_check_or_drop(&sq->txq, packet, flags, software);

	if (ret < 0)
		return 0;
	if (packet->pkt_len <= q->whole_inline_size)
		inline_size = RTE_MIN(packet->pkt_len + RTE_VLAN_HLEN, IBEX_MAX_TX_HEADER);
	ibex_tx_header_build(packet, flags, software, inline_size, &header);
	ret = ibex_tx_build_sg_list(&sq->txq, packet, header.replaced, &gather);
	if (ret < 0)
		return ret == -EAGAIN ? ret : 0;

	inline_size = RTE_MAX(header.length, RTE_MIN(q->inline_size, WQE_INLINE_L2_SIZE));
	eth_units = WQE_SEGS(offsetof(struct wqe_eth_seg, inline_start) + inline_size);
	if (1 + eth_units + gather.count > ibex_sq_avail_wqebbs(sq) * WQEBB_SEGS)
		return -ENOBUFS;
	write_eth_seg(sq, software == 0 ? tx_request(packet, flags) : 0, &header, inline_size,
		      eth_units);
	ibex_sq_post_sg_list(sq, large ? MLX5_OPCODE_TSO : MLX5_OPCODE_SEND, packet, &gather,
			     1 + eth_units);
	ibex_tx_count_added(&sq->txq, packet, flags);
	return 0;
}

/* Enough for a ring of usual packets. Longer WQEs fill it sooner. */
static uint32_t
wqebbs_wanted(const struct ibex_mlx5_txq *q)
{
	const unsigned int tso_wqebbs = 2;
	uint32_t each = rte_align32pow2(1 + q->whole_inline_size / MLX5_SEND_WQE_BB);

	if ((q->sq.txq.offload_flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
		each = RTE_MAX(each, tso_wqebbs);
	return q->sq.txq.queue.descriptors * each;
}

int
ibex_mlx5_txq_create(struct ibex_txq *txq)
{
	struct ibex_mlx5_txq *q = container_of(txq, struct ibex_mlx5_txq, sq.txq);
	struct ibex_port *port = txq->queue.port;
	struct ibv_qp_cap room = {.max_send_sge = 1};
	struct ibex_sq *sq = &q->sq;
	int ret;

	if (port->min_inline_size > MAX_INLINE_SIZE)
		return PORT_ERROR(port, EOPNOTSUPP, "inline the %u bytes that the adapter wants",
				  port->min_inline_size);
	q->enhanced_mpw = port->enhanced_mpw;
	q->inline_size = port->min_inline_size;
	q->whole_inline_size = port->tx_inline_size;
	/* The adapter writes one transport checksum a packet, and must be told where a tunnel's is.
	 */
	q->software_flags =
		RTE_MBUF_F_TX_OUTER_UDP_CKSUM | (port->dev->software_parser ? 0 : IBEX_TX_TUNNEL);

	/* libmlx5 gives a request with one segment one block. Longer WQEs just take several. */
	room.max_send_wr = wqebbs_wanted(q);
	ret = ibex_sq_create_cq(sq, room.max_send_wr);
	if (ret == 0)
		ret = ibex_raw_qp_create(port, sq->cq.verbs, room, 0, &sq->qp);
	if (ret == 0)
		ret = ibex_sq_map(sq);
	if (ret < 0)
		ibex_sq_destroy(txq);
	return ret;
}

int
ibex_mlx5_txq_restart(struct ibex_txq *txq)
{
	struct ibex_sq *sq = container_of(txq, struct ibex_sq, txq);

	if (ibex_queue_should_log_restart(&txq->queue))
		ibex_sq_log_error(sq);
	return ibex_raw_qp_make_ready(txq->queue.port, sq->qp);
}
