/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A series of WQEs of one packet each, which wraps neither ring. It keeps the queue's indexes
 * apart until its end, as the compiler would read them again after every store to a WQE.
 */

#ifndef IBEX_MLX5_SERIES_H
#define IBEX_MLX5_SERIES_H

#include "ibex_mlx5_sq.h"

struct tx_series {
	union wqe_unit *wqe; /* the next */
	struct wqe_extent *extent;
	struct rte_mbuf **held;
	uint32_t wqebb;
	uint32_t packet;
	uint32_t qpn_shifted;
	/* What most packets have in common. */
	uintptr_t key_start;
	size_t key_length;
	rte_be32_t lkey;
	const struct rte_mempool *pool;
};

/* Begin with the key that was looked up last. Returns how many of the packets it can hold. */
static __rte_always_inline unsigned int
tx_series_begin(struct tx_series *series, const struct ibex_sq *sq, unsigned int wanted)
{
	unsigned int first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	unsigned int first_held = sq->packet_head & sq->packet_mask;

	*series = (struct tx_series){
		.wqe = &sq->units[first_wqebb * WQEBB_UNITS],
		.extent = &sq->extents[first_wqebb],
		.held = &sq->packets[first_held],
		.wqebb = sq->wqebb_head,
		.packet = sq->packet_head,
		.qpn_shifted = sq->qpn_shifted,
		.key_start = sq->txq.queue.mr_cache.start,
		.key_length = sq->txq.queue.mr_cache.safe_length,
		.lkey = sq->txq.queue.mr_cache.lkey,
		.pool = sq->pool,
	};
	return RTE_MIN(wanted, sq->packet_mask + 1 - first_held);
}

/* Whether the packet is one mbuf with one reference, from the expected pool. */
static __rte_always_inline bool
tx_series_is_ordinary(const struct tx_series *series, const struct rte_mbuf *mbuf)
{
	const uint16_t ones[] = {1, 1};

	RTE_BUILD_BUG_ON(offsetof(struct rte_mbuf, nb_segs) !=
			 offsetof(struct rte_mbuf, refcnt) + sizeof(ones[0]));
	return memcmp(RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, refcnt)), ones, sizeof(ones)) ==
		       0 &&
	       mbuf->pool == series->pool;
}

/* Write a data segment. Returns false if no one key covers it. */
static __rte_always_inline bool
tx_series_point(const struct tx_series *series, struct ibex_sq *sq, union wqe_unit *data,
		uintptr_t address, uint32_t length)
{
	rte_be32_t lkey = series->lkey;

	if (unlikely(address - series->key_start >= series->key_length)) {
		if (!ibex_mr_covers(&sq->txq.queue.mr_cache, address, length))
			return false;
		lkey = sq->txq.queue.mr_cache.lkey;
	}
	ibex_wqe_set_data(data, address, length, lkey);
	return true;
}

/* Finish the next WQE. */
static __rte_always_inline void
tx_series_add(struct tx_series *series, struct rte_mbuf *mbuf, uint8_t opcode, unsigned int units)
{
	unsigned int wqebbs = (units + WQEBB_UNITS - 1) / WQEBB_UNITS;

	ibex_wqe_set_ctrl(series->wqe, series->wqebb, opcode, series->qpn_shifted | units);
	series->wqebb += wqebbs;
	series->extent->first_packet = series->packet++;
	series->extent->next_wqebb = series->wqebb;
	series->extent += wqebbs;
	series->wqe += wqebbs * WQEBB_UNITS;
	*series->held++ = mbuf;
}

static __rte_always_inline void
tx_series_end(const struct tx_series *series, struct ibex_sq *sq, union wqe_unit *last)
{
	sq->last_wqe = last;
	sq->unsignalled_mbufs += (uint16_t)(series->packet - sq->packet_head);
	sq->wqebb_head = series->wqebb;
	IBEX_SHOW(sq->packet_head, series->packet);
	sq->extents[sq->wqebb_head & sq->wqebb_mask].first_packet = series->packet;
}

#endif /* IBEX_MLX5_SERIES_H */
