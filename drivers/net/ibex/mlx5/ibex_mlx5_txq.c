/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A direct Ethernet Tx queue outside its fast paths: tunnel offloads, the slow path that takes any
 * packet, and the queue's operations.
 */

#include "ibex_mlx5.h"
#include "port/ibex_raw.h"

/* The most that any adapter needs inline: the outer and inner headers, up to TCP. */
#define MAX_INLINE_SIZE 160U

static bool
tunnel_has_udp(uint64_t flags)
{
	uint64_t tunnel = flags & RTE_MBUF_F_TX_TUNNEL_MASK;

	return tunnel != 0 && tunnel != RTE_MBUF_F_TX_TUNNEL_GRE &&
	       tunnel != RTE_MBUF_F_TX_TUNNEL_IPIP && tunnel != RTE_MBUF_F_TX_TUNNEL_IP;
}

/*
 * The adapter's own parser knows few tunnels, and only on their usual UDP ports. So the WQE always
 * gives the header offsets, which is called the software parser.
 */
uint64_t
ibex_mlx5_tx_tunnel_offloads(const struct rte_mbuf *packet, uint64_t flags)
{
	bool tso = (flags & RTE_MBUF_F_TX_TCP_SEG) != 0;
	uint32_t vlan_length = ibex_tx_vlan_length(flags);
	uint32_t inner_l3 = vlan_length + ibex_tx_l3_offset(packet, flags);
	union wqe_offloads offloads = {.word = 0};

	if (tso || (flags & RTE_MBUF_F_TX_OUTER_IP_CKSUM) != 0)
		offloads.checksums |= MLX5_ETH_WQE_L3_CSUM;
	if (tso || (flags & RTE_MBUF_F_TX_IP_CKSUM) != 0)
		offloads.checksums |= WQE_INNER_L3_CHECKSUM;
	if (tso || (flags & RTE_MBUF_F_TX_L4_MASK) != 0) {
		offloads.checksums |= WQE_INNER_L4_CHECKSUM;
		offloads.inner_l4_offset = (inner_l3 + packet->l3_len) / 2;
	}
	if ((offloads.checksums & ~MLX5_ETH_WQE_L3_CSUM) == 0)
		return offloads.word;

	offloads.inner_l3_offset = inner_l3 / 2;
	if ((flags & RTE_MBUF_F_TX_IPV6) != 0)
		offloads.parser_flags |= WQE_PARSER_INNER_IPV6;
	if (tso)
		offloads.mss = rte_cpu_to_be_16(packet->tso_segsz);
	else if ((flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_UDP_CKSUM)
		offloads.parser_flags |= WQE_PARSER_INNER_UDP;
	/* An application that wants no outer offload may count all outer headers in l2_len. */
	if (packet->outer_l2_len == 0)
		return offloads.word;
	offloads.outer_l3_offset = (vlan_length + packet->outer_l2_len) / 2;
	if ((flags & RTE_MBUF_F_TX_OUTER_IPV6) != 0)
		offloads.parser_flags |= WQE_PARSER_OUTER_IPV6;
	if (tunnel_has_udp(flags)) {
		offloads.outer_l4_offset = offloads.outer_l3_offset + packet->outer_l3_len / 2;
		offloads.parser_flags |= WQE_PARSER_OUTER_UDP;
	}
	return offloads.word;
}

/* Write an Ethernet segment and its inline header, which take `count` segments and may wrap. */
static void
write_eth_seg(struct ibex_sq *sq, uint64_t offloads, const struct ibex_tx_header *header,
	      unsigned int inline_size, unsigned int count)
{
	union wqe_seg segs[1 + WQE_SEGS(IBEX_MAX_TX_HEADER)];

	/* A frame shorter than the minimum is padded, as the wire would pad it. */
	memset(segs, 0, 2 * sizeof(*segs));
	memcpy((uint8_t *)segs + offsetof(struct wqe_eth_seg, inline_start), header->bytes,
	       header->length);
	segs[0].eth.offloads = offloads;
	segs[0].eth.inline_size = rte_cpu_to_be_16(inline_size);
	for (unsigned int i = 0; i < count; i++)
		*ibex_sq_seg(sq, 1 + i) = segs[i];
}

int
ibex_mlx5_tx_post_one(struct ibex_mlx5_txq *q, struct rte_mbuf *packet)
{
	struct ibex_sq *sq = &q->sq;
	uint64_t flags = ibex_tx_flags(&sq->txq, packet);
	bool tso = (flags & RTE_MBUF_F_TX_TCP_SEG) != 0;
	uint64_t software =
		!tso && (flags & q->software_flags) != 0 ? flags & IBEX_TX_CHECKSUMS : 0;
	unsigned int inline_size = q->inline_size;
	struct ibex_tx_header header;
	struct ibex_sg_list list;
	unsigned int eth_ds;
	int ret = ibex_tx_check_or_drop(&sq->txq, packet, flags, software);

	if (ret < 0)
		return 0;
	if (packet->pkt_len <= q->max_inline_packet)
		inline_size = RTE_MIN(packet->pkt_len + RTE_VLAN_HLEN, IBEX_MAX_TX_HEADER);
	ibex_tx_header_build(packet, flags, software, inline_size, &header);
	ret = ibex_tx_build_sg_list(&sq->txq, packet, header.replaced, &list);
	if (ret < 0)
		return ret == -EAGAIN ? ret : 0;

	inline_size = RTE_MAX(header.length, RTE_MIN(q->inline_size, WQE_INLINE_L2_SIZE));
	eth_ds = WQE_SEGS(offsetof(struct wqe_eth_seg, inline_start) + inline_size);
	if (1 + eth_ds + list.count > ibex_sq_avail_wqebbs(sq) * WQEBB_SEGS)
		return -ENOBUFS;
	write_eth_seg(sq, software == 0 ? tx_wqe_offloads(packet, flags) : 0, &header, inline_size,
		      eth_ds);
	ibex_sq_post_sg_list(sq, tso ? MLX5_OPCODE_TSO : MLX5_OPCODE_SEND, packet, &list,
			     1 + eth_ds);
	ibex_tx_count_added(&sq->txq, packet, flags);
	return 0;
}

/* Enough WQEBBs for `descriptors` typical packets. Longer WQEs fill the ring sooner. */
static uint32_t
wqebbs_wanted(const struct ibex_mlx5_txq *q)
{
	const unsigned int tso_wqebbs = 2;
	uint32_t each = rte_align32pow2(1 + q->max_inline_packet / MLX5_SEND_WQE_BB);

	if ((q->sq.txq.offload_flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
		each = RTE_MAX(each, tso_wqebbs);
	return RTE_MIN(q->sq.txq.queue.descriptors * each, (uint32_t)IBEX_MAX_DESCRIPTORS);
}

int
ibex_mlx5_txq_create(struct ibex_txq *txq)
{
	struct ibex_mlx5_txq *q = container_of(txq, struct ibex_mlx5_txq, sq.txq);
	struct ibex_port *port = txq->queue.port;
	struct ibv_qp_cap cap = {.max_send_sge = 1};
	struct ibex_sq *sq = &q->sq;
	int ret;

	if (port->min_inline_size > MAX_INLINE_SIZE)
		return PORT_ERROR(port, EOPNOTSUPP, "inline the %u bytes that the adapter wants",
				  port->min_inline_size);
	q->enhanced_mpw = port->enhanced_mpw;
	q->inline_size = port->min_inline_size;
	q->max_inline_packet = port->tx_inline_size;
	/*
	 * The adapter writes only one L4 checksum for each packet, and finds a tunnel's inner
	 * headers only with the software parser.
	 */
	q->software_flags =
		RTE_MBUF_F_TX_OUTER_UDP_CKSUM | (port->dev->software_parser ? 0 : IBEX_TX_TUNNEL);

	/* libmlx5 allots one WQEBB to a work request with one SGE. Longer WQEs take several. */
	cap.max_send_wr = wqebbs_wanted(q);
	ret = ibex_sq_create_cq(sq, cap.max_send_wr);
	if (ret == 0)
		ret = ibex_raw_qp_create(port, sq->cq.verbs, cap, 0, &sq->qp);
	if (ret == 0)
		ret = ibex_sq_map(sq);
	if (ret < 0)
		ibex_sq_destroy(txq);
	return ret;
}

int
ibex_mlx5_txq_restart(struct ibex_txq *txq)
{
	struct ibex_sq *sq = ibex_sq_of(txq);

	if (ibex_queue_should_log_restart(&txq->queue))
		ibex_sq_log_error(sq);
	return ibex_raw_qp_make_ready(txq->queue.port, sq->qp);
}
