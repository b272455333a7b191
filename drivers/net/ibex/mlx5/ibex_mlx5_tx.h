/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The transmit burst. It is compiled once for each instruction set, which supplies tx_pack(). */

#ifndef IBEX_MLX5_TX_H
#define IBEX_MLX5_TX_H

#include "ibex_mlx5.h"

/* The packets of one WQE are freed together, so a longer one would hold more mbufs back. */
#define MPW_MAX_PACKETS 32U
#define MPW_TITLE_UNITS 2U

struct tx_totals {
	uint64_t bytes;
	uint64_t needs_care; /* nonzero if ibex_sq_needs_care() is for any packet */
};

/*
 * Write a data segment for each of some leading packets that tx_is_simple() accepts, and store the
 * packets in `held`. Returns how many, which may be none: the caller goes on one at a time.
 */
static __rte_always_inline unsigned int tx_pack(const struct ibex_sq *sq, union wqe_unit *data,
						struct rte_mbuf **held,
						struct rte_mbuf *const *packets, unsigned int count,
						struct tx_totals *totals, bool fast_free);

/* One segment, of a length that may be sent, under one key. */
static __rte_always_inline bool
tx_is_simple(struct ibex_txq *txq, const struct rte_mbuf *mbuf, uint32_t min_length)
{
	return mbuf->nb_segs == 1 && mbuf->data_len - min_length <= txq->max_length - min_length &&
	       ibex_key_covers(&txq->queue.keys, rte_pktmbuf_mtod(mbuf, uintptr_t), mbuf->data_len);
}

static __rte_always_inline void
tx_account(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int count,
	   const struct tx_totals *totals, bool fast_free)
{
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, count);
	ibex_queue_count(&sq->txq.queue, IBEX_BYTES, totals->bytes);
	if (fast_free)
		sq->pool = packets[0]->pool;
	else if (unlikely(totals->needs_care != 0))
		ibex_sq_take_care(sq, packets[count - 1]);
}

/* Post leading simple packets in one multi-packet WQE that wraps neither ring. Returns how many. */
static __rte_always_inline unsigned int
tx_post_mpw(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int wanted,
	    bool fast_free)
{
	unsigned int first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	unsigned int first_held = sq->packet_head & sq->packet_mask;
	unsigned int wqebbs = RTE_MIN(ibex_sq_free_wqebbs(sq), sq->wqebb_mask + 1 - first_wqebb);
	union wqe_unit *wqe = &sq->units[first_wqebb * WQEBB_UNITS];
	union wqe_unit *data = &wqe[MPW_TITLE_UNITS];
	struct rte_mbuf **held = &sq->packets[first_held];
	struct tx_totals totals = {0};
	unsigned int count;

	if (unlikely(wqebbs == 0))
		return 0;
	wanted = RTE_MIN(wanted, MPW_MAX_PACKETS);
	wanted = RTE_MIN(wanted, wqebbs * WQEBB_UNITS - MPW_TITLE_UNITS);
	wanted = RTE_MIN(wanted, sq->packet_mask + 1 - first_held);
	for (unsigned int unit = 0; unit < wanted; unit += WQEBB_UNITS)
		rte_prefetch0_write(&data[unit]);

	for (count = tx_pack(sq, data, held, packets, wanted, &totals, fast_free); count < wanted;
	     count++) {
		struct rte_mbuf *mbuf = packets[count];

		if (unlikely(!tx_is_simple(&sq->txq, mbuf, RTE_ETHER_HDR_LEN)))
			break;
		totals.bytes += mbuf->data_len;
		if (!fast_free)
			totals.needs_care |= ibex_sq_needs_care(sq, mbuf);
		ibex_wqe_set_data(&data[count], rte_pktmbuf_mtod(mbuf, uintptr_t), mbuf->data_len,
				  sq->txq.queue.keys.lkey);
		held[count] = mbuf;
	}
	if (unlikely(count == 0))
		return 0;

	wqe[1].eth = (struct wqe_eth_seg){0};
	ibex_sq_commit(sq, count > 1 ? WQE_OPCODE_ENHANCED_MPW : MLX5_OPCODE_SEND,
		       MPW_TITLE_UNITS + count, count);
	tx_account(sq, packets, count, &totals, fast_free);
	return count;
}

/* Post leading simple packets in a block each, with the Ethernet header inline. */
static __rte_always_inline unsigned int
tx_post_sends(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int wanted,
	      bool fast_free)
{
	struct tx_totals totals = {0};
	unsigned int count;

	wanted = RTE_MIN(wanted, ibex_sq_free_wqebbs(sq));
	for (count = 0; count < wanted; count++) {
		union wqe_unit *wqe = &sq->units[(sq->wqebb_head & sq->wqebb_mask) * WQEBB_UNITS];
		struct rte_mbuf *mbuf = packets[count];
		const char *frame = rte_pktmbuf_mtod(mbuf, const char *);

		if (unlikely(!tx_is_simple(&sq->txq, mbuf, WQE_INLINE_L2_SIZE + 1)))
			break;
		totals.bytes += mbuf->data_len;
		if (!fast_free)
			totals.needs_care |= ibex_sq_needs_care(sq, mbuf);
		wqe[1].eth = (struct wqe_eth_seg){.inline_size = RTE_BE16(WQE_INLINE_L2_SIZE)};
		memcpy(RTE_PTR_ADD(&wqe[1], offsetof(struct wqe_eth_seg, inline_start)), frame,
		       WQE_INLINE_L2_SIZE);
		ibex_wqe_set_data(&wqe[3], (uintptr_t)frame + WQE_INLINE_L2_SIZE,
				  mbuf->data_len - WQE_INLINE_L2_SIZE, sq->txq.queue.keys.lkey);
		sq->packets[sq->packet_head & sq->packet_mask] = mbuf;
		ibex_sq_commit(sq, MLX5_OPCODE_SEND, WQEBB_UNITS, 1);
	}
	if (likely(count > 0))
		tx_account(sq, packets, count, &totals, fast_free);
	return count;
}

static __rte_always_inline uint16_t
tx_burst(struct ibex_mlx5_txq *q, struct rte_mbuf **packets, unsigned int wanted, bool fast_free)
{
	struct ibex_sq *sq = &q->sq;
	unsigned int taken = 0;

	if (!ibex_sq_is_ready(sq))
		return 0;
	ibex_sq_prefetch(sq);
	/* A CQE is usually a cache miss, so it waits until after the doorbell if there is room. */
	if (unlikely(wanted > RTE_MIN(ibex_sq_free_packets(sq), ibex_sq_free_wqebbs(sq)))) {
		ibex_sq_poll(sq);
		if (ibex_queue_state(&sq->txq.queue) != IBEX_QUEUE_RUNNING)
			return 0;
		wanted = RTE_MIN(wanted, ibex_sq_free_packets(sq));
	}

	while (taken < wanted) {
		unsigned int posted = 0;

		if (likely(q->enhanced_mpw))
			posted = tx_post_mpw(sq, &packets[taken], wanted - taken, fast_free);
		else if (q->inline_size <= WQE_INLINE_L2_SIZE)
			posted = tx_post_sends(sq, &packets[taken], wanted - taken, fast_free);
		if (unlikely(posted == 0)) {
			if (ibex_mlx5_tx_post_one(q, packets[taken]) < 0)
				break;
			posted = 1;
		}
		taken += posted;
	}
	ibex_sq_ring(sq);
	ibex_sq_poll(sq);
	return taken;
}

#endif /* IBEX_MLX5_TX_H */
