/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The transmit burst. It is compiled once for each instruction set, which supplies tx_pack(). */

#ifndef IBEX_MLX5_TX_H
#define IBEX_MLX5_TX_H

#include "ibex_mlx5.h"
#include "ibex_mlx5_series.h"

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
tx_is_simple(struct ibex_txq *txq, const struct rte_mbuf *mbuf)
{
	return mbuf->nb_segs == 1 &&
	       (uint32_t)mbuf->data_len - RTE_ETHER_HDR_LEN <=
		       txq->max_length - RTE_ETHER_HDR_LEN &&
	       ibex_mr_covers(&txq->queue.mr_cache, rte_pktmbuf_mtod(mbuf, uintptr_t),
			      mbuf->data_len);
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

static __rte_always_inline bool
tx_is_sctp(uint64_t flags)
{
	return (flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_SCTP_CKSUM;
}

/* The free units before the ring's end. */
static __rte_always_inline unsigned int
tx_unbroken_units(const struct ibex_sq *sq)
{
	return RTE_MIN(ibex_sq_free_wqebbs(sq),
		       sq->wqebb_mask + 1U - (sq->wqebb_head & sq->wqebb_mask)) *
	       WQEBB_UNITS;
}

/* Post leading simple packets in one multi-packet WQE that wraps neither ring. Returns how many. */
static __rte_always_inline unsigned int
tx_post_mpw(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int wanted,
	    uint64_t request, bool fast_free)
{
	unsigned int first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	unsigned int first_held = sq->packet_head & sq->packet_mask;
	unsigned int room = tx_unbroken_units(sq);
	union wqe_unit *wqe = &sq->units[first_wqebb * WQEBB_UNITS];
	union wqe_unit *data = &wqe[MPW_TITLE_UNITS];
	struct rte_mbuf **held = &sq->packets[first_held];
	struct tx_totals totals = {0};
	unsigned int count;

	if (unlikely(room == 0))
		return 0;
	wanted = RTE_MIN(wanted, MPW_MAX_PACKETS);
	wanted = RTE_MIN(wanted, room - MPW_TITLE_UNITS);
	wanted = RTE_MIN(wanted, sq->packet_mask + 1 - first_held);
	for (unsigned int unit = 0; unit < wanted; unit += WQEBB_UNITS)
		rte_prefetch0_write(&data[unit]);

	for (count = tx_pack(sq, data, held, packets, wanted, &totals, fast_free); count < wanted;
	     count++) {
		struct rte_mbuf *mbuf = packets[count];

		if (unlikely(!tx_is_simple(&sq->txq, mbuf)))
			break;
		totals.bytes += mbuf->data_len;
		if (!fast_free)
			totals.needs_care |= ibex_sq_needs_care(sq, mbuf);
		ibex_wqe_set_data(&data[count], rte_pktmbuf_mtod(mbuf, uintptr_t), mbuf->data_len,
				  sq->txq.queue.mr_cache.lkey);
		held[count] = mbuf;
	}
	if (unlikely(count == 0))
		return 0;

	wqe[1].eth = (struct wqe_eth_seg){.request = request};
	ibex_sq_commit(sq, count > 1 ? WQE_OPCODE_ENHANCED_MPW : MLX5_OPCODE_SEND,
		       MPW_TITLE_UNITS + count, count);
	tx_account(sq, packets, count, &totals, fast_free);
	return count;
}

/* The request of a packet that tx_post_sends() can take, or false. */
static __rte_always_inline bool
tx_request_of_send(const struct ibex_mlx5_txq *q, const struct rte_mbuf *mbuf, uint32_t tag,
		   uint64_t *request)
{
	uint64_t flags = mbuf->ol_flags & q->sq.txq.offload_flags;

	/* Without a tag, the packet is better off in a multi-packet WQE. */
	if (ibex_tx_tag_length(flags) != tag || tx_is_sctp(flags) ||
	    (flags & (q->software_flags | RTE_MBUF_F_TX_TCP_SEG)) != 0)
		return false;
	*request = tx_request(mbuf, flags);
	return true;
}

/* Post leading simple packets in a block each, with the Ethernet header and any tag inline. */
static __rte_always_inline unsigned int
tx_post_sends(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
	      bool offloads, uint32_t tag, bool fast_free)
{
	const uint32_t copied = WQE_INLINE_L2_SIZE - tag;
	struct ibex_sq *sq = &q->sq;
	/* With a tag, a whole unit of the frame is read. */
	const uint32_t shortest_rest = tag > 0 ? WQE_UNIT_SIZE - copied : 1;
	const uint32_t longest_rest = sq->txq.max_length - WQE_INLINE_L2_SIZE;
	uint64_t known_flags = UINT64_MAX, request = 0;
	struct tx_totals totals = {0};
	struct tx_series series;
	unsigned int count;

	wanted = tx_series_begin(&series, sq, RTE_MIN(wanted, tx_unbroken_units(sq) / WQEBB_UNITS));
	for (count = 0; count < wanted; count++) {
		union wqe_unit *wqe = series.wqe;
		uint8_t *copy = RTE_PTR_ADD(&wqe[1], offsetof(struct wqe_eth_seg, inline_start));
		struct rte_mbuf *mbuf = packets[count];
		const char *frame = rte_pktmbuf_mtod(mbuf, const char *);
		uint32_t rest = mbuf->data_len - copied;

		if (unlikely(mbuf->ol_flags != known_flags)) {
			if (offloads && !tx_request_of_send(q, mbuf, tag, &request))
				break;
			known_flags = (mbuf->ol_flags & IBEX_TX_TUNNEL) != 0 ? UINT64_MAX :
									       mbuf->ol_flags;
			totals.needs_care |= !RTE_MBUF_DIRECT(mbuf);
		}
		if (unlikely(!tx_series_is_ordinary(&series, mbuf))) {
			if (mbuf->nb_segs != 1)
				break;
			totals.needs_care = true;
		}
		if (unlikely(rest - shortest_rest > longest_rest - shortest_rest ||
			     !tx_series_point(&series, sq, &wqe[3], (uintptr_t)frame + copied,
					      rest)))
			break;
		totals.bytes += rest;
		wqe[1].eth = (struct wqe_eth_seg){.request = request,
						  .inline_size = RTE_BE16(WQE_INLINE_L2_SIZE)};
		if (tag > 0) {
			memcpy(copy, frame, WQE_UNIT_SIZE);
			ibex_tx_write_tag(copy, mbuf->vlan_tci);
			memcpy(copy + IBEX_VLAN_OFFSET + tag, frame + IBEX_VLAN_OFFSET,
			       copied - IBEX_VLAN_OFFSET);
		} else {
			memcpy(copy, frame, copied);
		}
		tx_series_add(&series, mbuf, MLX5_OPCODE_SEND, WQEBB_UNITS);
	}
	if (unlikely(count == 0))
		return 0;
	tx_series_end(&series, sq, series.wqe - WQEBB_UNITS);
	totals.bytes += count * WQE_INLINE_L2_SIZE;
	tx_account(sq, packets, count, &totals, fast_free);
	return count;
}

static __rte_always_inline unsigned int
tx_post_plain(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
	      bool fast_free)
{
	if (likely(q->enhanced_mpw))
		return tx_post_mpw(&q->sq, packets, wanted, 0, fast_free);
	if (q->inline_size <= WQE_INLINE_L2_SIZE)
		return tx_post_sends(q, packets, wanted, false, 0, fast_free);
	return 0;
}

/* Post some leading packets and return how many. If none, the first goes the slow way. */
typedef unsigned int (*tx_post_fn)(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets,
				   unsigned int wanted, bool fast_free);

static __rte_always_inline uint16_t
tx_burst(struct ibex_mlx5_txq *q, struct rte_mbuf **packets, unsigned int wanted, tx_post_fn post,
	 bool fast_free)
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
		unsigned int posted = post(q, &packets[taken], wanted - taken, fast_free);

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
