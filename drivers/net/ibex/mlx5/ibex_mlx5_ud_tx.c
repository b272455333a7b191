/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Direct transmission of IPoIB. */

#include "ibex_mlx5_ud.h"

/* A datagram's WQE: control and address vector fill one block, and the rest starts another. */
struct ud_wqe_start {
	union wqe_unit ctrl;
	struct mlx5_wqe_av av;
};

/* The frame is never written to, so the IPoIB header is inline. */
struct ud_inline_header {
	rte_be32_t size;
	struct ipoib_header header;
};

#define UD_TITLE_UNITS (WQEBB_UNITS + 1)
#define UD_WQEBBS 2U

/* Adapters take WQEs of 512 bytes at least. */
#define UD_MAX_SEGMENTS (512 / WQE_UNIT_SIZE - UD_TITLE_UNITS)

#define MIN_PLAIN_LENGTH (RTE_ETHER_HDR_LEN + IPOIB_PLAIN_BYTES)

static __rte_always_inline void
write_title(union wqe_unit *first_block, union wqe_unit *second_block,
	    const struct ipoib_route *route, rte_be16_t ether_type)
{
	((struct ud_wqe_start *)first_block)->av = route->av;
	*(struct ud_inline_header *)second_block = (struct ud_inline_header){
		RTE_BE32(MLX5_INLINE_SEG | sizeof(struct ipoib_header)), {ether_type, 0}};
}

/* Any frame. Returns false if it has to wait. */
static __rte_noinline bool
post_one(struct ibex_sq *sq, const struct ipoib_table *table, struct rte_mbuf *packet)
{
	struct ibex_gather gather;
	rte_be16_t ether_type;
	ipoib_index_t index = ipoib_tx_route(&sq->txq, packet, &ether_type);
	int ret;

	if (index == 0)
		return true;
	ret = ibex_txq_gather(&sq->txq, packet, RTE_ETHER_HDR_LEN, &gather);
	if (ret < 0)
		return ret != -EAGAIN;
	if (UD_TITLE_UNITS + gather.count > ibex_sq_free_wqebbs(sq) * WQEBB_UNITS)
		return false;
	write_title(ibex_sq_unit(sq, 0), ibex_sq_unit(sq, WQEBB_UNITS), &table->routes[index],
		    ether_type);
	ibex_sq_post_gathered(sq, packet, &gather, UD_TITLE_UNITS);
	return true;
}

/* Post leading unicast IP frames of one segment, wrapping neither ring. Returns how many. */
static __rte_always_inline unsigned int
post_plain(struct ibex_sq *sq, struct ipoib_table *table, struct rte_mbuf *const *packets,
	   unsigned int wanted)
{
	struct ibex_key_cache *keys = &sq->txq.queue.keys;
	unsigned int first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	unsigned int first_held = sq->packet_head & sq->packet_mask;
	unsigned int wqebbs = RTE_MIN(ibex_sq_free_wqebbs(sq), sq->wqebb_mask + 1 - first_wqebb);
	const uint32_t length_range =
		__atomic_load_n(&sq->txq.max_length, __ATOMIC_RELAXED) - MIN_PLAIN_LENGTH;
	const uint32_t qpn_and_units = sq->qpn_shifted | (UD_TITLE_UNITS + 1);
	union wqe_unit *wqe = &sq->units[first_wqebb * WQEBB_UNITS];
	struct wqe_extent *extent = &sq->extents[first_wqebb];
	struct rte_mbuf **held = &sq->packets[first_held];
	struct ipoib_route *route = NULL;
	uint16_t packet_index = sq->packet_head;
	uint16_t index = sq->wqebb_head;
	ipoib_key_t last_mac = 1;
	uint64_t needs_care = 0;
	uint64_t bytes = 0;
	unsigned int count;

	wanted = RTE_MIN(RTE_MIN(wanted, wqebbs / UD_WQEBBS), sq->packet_mask + 1 - first_held);
	for (count = 0; count < wanted; count++) {
		struct rte_mbuf *mbuf = packets[count];
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		uint32_t length = mbuf->data_len;
		rte_be16_t ether_type;
		rte_le64_t start;
		ipoib_key_t mac;

		if (unlikely(mbuf->nb_segs != 1 || length - MIN_PLAIN_LENGTH > length_range))
			break;
		memcpy(&start, frame, sizeof(start));
		memcpy(&ether_type, frame + 2 * RTE_ETHER_ADDR_LEN, sizeof(ether_type));
		if (unlikely(!ipoib_is_plain(ether_type, frame + RTE_ETHER_HDR_LEN) ||
			     !ibex_key_covers(keys, (uintptr_t)frame, length)))
			break;
		mac = rte_le_to_cpu_64(start) << IPOIB_KEY_SHIFT;
		if (mac != last_mac) {
			if (unlikely((mac & IPOIB_KEY_GROUP_BIT) != 0))
				break;
			route = &table->routes[ipoib_table_find(table, mac)];
			if (unlikely(!ipoib_route_is_ready(route)))
				break;
			ipoib_route_touch(route);
			last_mac = mac;
		}

		ibex_wqe_set_ctrl(wqe, index, MLX5_OPCODE_SEND, qpn_and_units);
		write_title(wqe, &wqe[WQEBB_UNITS], route, ether_type);
		ibex_wqe_set_data(&wqe[UD_TITLE_UNITS], (uintptr_t)frame + RTE_ETHER_HDR_LEN,
				  length - RTE_ETHER_HDR_LEN, keys->lkey);
		index += UD_WQEBBS;
		*extent = (struct wqe_extent){packet_index++, index};
		extent += UD_WQEBBS;
		wqe += UD_WQEBBS * WQEBB_UNITS;
		held[count] = mbuf;
		needs_care |= ibex_sq_needs_care(sq, mbuf);
		bytes += length;
	}
	if (unlikely(count == 0))
		return 0;

	sq->last_wqe = wqe - UD_WQEBBS * WQEBB_UNITS;
	sq->wqebb_head = index;
	sq->packet_head = packet_index;
	sq->unsignalled_mbufs += count;
	sq->extents[index & sq->wqebb_mask].first_packet = packet_index;
	if (unlikely(needs_care != 0))
		ibex_sq_take_care(sq, packets[count - 1]);
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, count);
	ibex_queue_count(&sq->txq.queue, IBEX_BYTES, bytes);
	return count;
}

static __rte_always_inline unsigned int
transmit(struct ibex_sq *sq, struct ipoib_table *table, struct rte_mbuf **packets,
	 unsigned int wanted)
{
	unsigned int taken = 0;

	if (!ibex_sq_is_ready(sq))
		return 0;
	ibex_sq_prefetch(sq);
	if (unlikely(wanted > ibex_sq_free_wqebbs(sq) / UD_WQEBBS)) {
		ibex_sq_poll(sq);
		if (ibex_queue_state(&sq->txq.queue) != IBEX_QUEUE_RUNNING)
			return 0;
	}
	while (taken < wanted) {
		unsigned int posted = post_plain(sq, table, &packets[taken], wanted - taken);

		if (unlikely(posted == 0) && !post_one(sq, table, packets[taken]))
			break;
		taken += posted ?: 1;
	}
	ibex_sq_ring(sq);
	ibex_sq_poll(sq);
	return taken;
}

static uint16_t
tx_burst(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	const struct ibex_queue *queue = txq;
	struct ipoib_table *table = &queue->port->ipoib->table;

	ipoib_table_enter(table, queue->index);
	count = transmit(txq, table, packets, count);
	ipoib_table_exit(table, queue->index);
	return count;
}

static struct ibex_sq *
sq_of(struct ibex_txq *txq)
{
	return container_of(txq, struct ibex_sq, txq);
}

static void
txq_destroy(struct ibex_txq *txq)
{
	ibex_sq_destroy(sq_of(txq));
}

static int
txq_start(struct ibex_txq *txq)
{
	struct ibex_sq *sq = sq_of(txq);
	int ret;

	if (sq->qp != NULL)
		return 0;
	/* Every burst asks for a completion, so a reset for a moved P_Key knows what was sent. */
	sq->signal_mbufs = 1;
	sq->packet_mask = txq->queue.descriptors - 1;
	/* libmlx5 gives a request with one segment two blocks, so no more WQEs than this fit. */
	ret = ibex_cq_create(txq->queue.port, &sq->cq, txq->queue.descriptors, false);
	if (ret == 0)
		ret = ipoib_qp_create(txq, sq->cq.verbs, 1, &sq->qp);
	if (ret == 0)
		ret = ibex_sq_map(sq);
	if (ret == 0 && sq->wqebb_mask + 1U != txq->queue.descriptors * UD_WQEBBS)
		ret = ibex_refusal(txq->queue.port, EOPNOTSUPP, "map Tx queue %u",
				   txq->queue.index);
	if (ret < 0)
		txq_destroy(txq);
	return ret;
}

static void
txq_stop(struct ibex_txq *txq)
{
	ibex_sq_drain(sq_of(txq));
}

static int
txq_restart(struct ibex_txq *txq)
{
	struct ibex_sq *sq = sq_of(txq);

	if (!ipoib_qp_is_left_alone(txq))
		return -EAGAIN;
	if (ibex_cqe_is_error(&sq->error) && ibex_queue_should_log_restart(&txq->queue))
		ibex_sq_log_error(sq);
	sq->error.op_own = 0;
	return ipoib_qp_make_ready(txq);
}

static struct ibex_bursts
choose_bursts(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_bursts){ibex_mlx5_ud_rx, tx_burst, "Scalar, IPoIB", "Scalar, IPoIB"};
}

const struct ipoib_datapath ipoib_mlx5_datapath = {
	.ops.name = "direct",
	.ops.rxq_size = sizeof(struct ibex_mlx5_ud_rxq),
	.ops.txq_size = sizeof(struct ibex_sq),
	.ops.max_tx_segments = UD_MAX_SEGMENTS,
	.ops.rxq_start = ibex_mlx5_ud_rxq_start,
	.ops.rxq_stop = ibex_mlx5_ud_rxq_stop,
	.ops.rxq_restart = ibex_mlx5_ud_rxq_restart,
	.ops.txq_start = txq_start,
	.ops.txq_stop = txq_stop,
	.ops.txq_restart = txq_restart,
	.ops.choose_bursts = choose_bursts,
	.rxq_destroy = ibex_mlx5_ud_rxq_destroy,
	.txq_destroy = txq_destroy,
};
