/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A send ring: WQEs, the doorbell, completions and the mbufs in flight, whatever the WQEs hold. */

#ifndef IBEX_MLX5_SQ_H
#define IBEX_MLX5_SQ_H

#include "ibex_mlx5_cq.h"
#include "port/ibex_tx.h"

/* What a completion needs to know of a WQE, whose own cache lines the adapter has taken. */
struct wqe_info {
	uint16_t first_packet;
	uint16_t next_wqebb;
};

/* Each process maps the doorbell registers at addresses of its own. */
extern volatile uint64_t *ibex_doorbells[] __attribute__((visibility("hidden")));

/* Both rings' indexes run free in 16 bits, as the adapter's WQE counter does. */
struct ibex_sq {
	struct ibex_txq txq;

	union wqe_seg *segs;
	uint16_t wqebb_head;
	uint16_t wqebb_tail;
	uint16_t wqebb_mask;
	uint16_t wqebb_at_doorbell; /* the head at the last doorbell */
	uint32_t qpn_shifted;
	union wqe_seg *last_wqe;
	struct wqe_info *wqe_info; /* by the WQEBB where a WQE starts */

	struct rte_mbuf **packets;
	uint16_t packet_head;
	uint16_t packet_tail;
	uint16_t packet_mask;

	/*
	 * An mbuf that is posted with one reference, one segment and its own buffer can change no
	 * more, and goes back to `pool` untouched. The oldest `careful` packets may be otherwise.
	 */
	uint16_t slow_free_count;
	struct rte_mempool *pool;

	/* What was posted since a completion was last asked for, and how much is let gather. */
	uint32_t unsignalled_mbufs;
	uint16_t completion_threshold;
	uint16_t wqebb_signalled;

	volatile rte_be32_t *dbrec;
	struct ibex_cq cq;
	struct ibv_qp *qp;
	struct cqe error; /* the CQE that failed the queue */
	/* An error CQE has said that nothing was sent from the oldest packet on. */
	bool rest_is_unsent;
};

/* To create a send queue, create its CQ, then sq->qp with `wqebbs` basic blocks, then map it. */
int ibex_sq_create_cq(struct ibex_sq *sq, uint32_t wqebbs);
int ibex_sq_map(struct ibex_sq *sq);

/* Operations of struct ibex_txq_ops. A stop waits a bounded time for the packets in flight. */
void ibex_sq_destroy(struct ibex_txq *txq);
int ibex_sq_start(struct ibex_txq *txq);
void ibex_sq_stop(struct ibex_txq *txq);

void ibex_sq_log_error(const struct ibex_sq *sq);
struct ibex_tx_ring_info ibex_sq_describe(const struct ibex_txq *txq);

/* Finish a WQE whose first `units` are written, and for which there is room. */
void ibex_sq_post_sg_list(struct ibex_sq *sq, uint8_t opcode, struct rte_mbuf *packet,
			  const struct ibex_sg_list *gather, unsigned int units);

/* The ethdev operations, for any queue that starts with a struct ibex_sq. */
int ibex_sq_cleanup(void *txq, uint32_t most);
int ibex_sq_descriptor_status(void *txq, uint16_t offset);

/* The slow halves of the inline functions below. */
bool ibex_sq_resume(struct ibex_sq *sq);
void ibex_sq_complete(struct ibex_sq *sq);

static inline bool
ibex_sq_is_ready(struct ibex_sq *sq)
{
	const struct ibex_queue *queue = &sq->txq.queue;

	return likely(ibex_queue_state(queue) == IBEX_QUEUE_RUNNING &&
		      !ibex_mr_cache_is_stale(&queue->mr_cache)) ||
	       ibex_sq_resume(sq);
}

static inline void
ibex_sq_poll(struct ibex_sq *sq)
{
	if (ibex_cq_peek(&sq->cq) != NULL)
		ibex_sq_complete(sq);
}

/* The lines that end a burst were last touched by the adapter: have them arrive meanwhile. */
static inline void
ibex_sq_prefetch(const struct ibex_sq *sq)
{
	rte_prefetch0_write((const void *)sq->dbrec);
	rte_prefetch0(ibex_cq_entry(&sq->cq, sq->cq.index));
	rte_prefetch0_write((const void *)sq->cq.dbrec);
}

/* One block stays free, for `extents` to have a slot for the next WQE. */
static inline unsigned int
ibex_sq_avail_wqebbs(const struct ibex_sq *sq)
{
	return sq->wqebb_mask - (uint16_t)(sq->wqebb_head - sq->wqebb_tail);
}

static inline unsigned int
ibex_sq_avail_packets(const struct ibex_sq *sq)
{
	return sq->packet_mask + 1U - (uint16_t)(sq->packet_head - sq->packet_tail);
}

/* Unit `unit` of the next WQE, which may run on at the ring's start. */
static inline union wqe_seg *
ibex_sq_seg(const struct ibex_sq *sq, unsigned int unit)
{
	return &sq->segs[(sq->wqebb_head * WQEBB_SEGS + unit) &
			 (sq->wqebb_mask * WQEBB_SEGS + WQEBB_SEGS - 1)];
}

static inline void
ibex_wqe_set_ctrl(union wqe_seg *wqe, uint16_t index, uint8_t opcode, uint32_t qpn_and_units)
{
	wqe->ctrl = (struct mlx5_wqe_ctrl_seg){
		.opmod_idx_opcode = rte_cpu_to_be_32(index << WQE_INDEX_SHIFT | opcode),
		.qpn_ds = rte_cpu_to_be_32(qpn_and_units),
		.fm_ce_se = WQE_COMPLETE_ON_FIRST_ERROR,
	};
}

static inline void
ibex_wqe_set_data(union wqe_seg *unit, uintptr_t address, uint32_t length, rte_be32_t lkey)
{
	unit->data.byte_count = rte_cpu_to_be_32(length);
	unit->data.lkey = lkey;
	unit->data.addr = rte_cpu_to_be_64(address);
}

/* Finish the next WQE, whose `packets` are already stored from packet_head on. */
static inline void
ibex_sq_commit(struct ibex_sq *sq, uint8_t opcode, unsigned int units, unsigned int packets)
{
	uint16_t index = sq->wqebb_head;

	sq->last_wqe = &sq->segs[(index & sq->wqebb_mask) * WQEBB_SEGS];
	ibex_wqe_set_ctrl(sq->last_wqe, index, opcode, sq->qpn_shifted | units);
	sq->wqebb_head = index + (units + WQEBB_SEGS - 1) / WQEBB_SEGS;
	IBEX_WRITE_ONCE(sq->packet_head, sq->packet_head + packets);
	sq->unsignalled_mbufs += packets;
	sq->wqe_info[index & sq->wqebb_mask].next_wqebb = sq->wqebb_head;
	sq->wqe_info[sq->wqebb_head & sq->wqebb_mask].first_packet = sq->packet_head;
}

/* Nonzero unless the mbuf may go back to sq->pool untouched. */
static inline uint64_t
ibex_sq_needs_slow_free(const struct ibex_sq *sq, const struct rte_mbuf *mbuf)
{
	return (rte_mbuf_refcnt_read(mbuf) ^ 1U) |
	       (mbuf->ol_flags & (RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL)) |
	       ((uintptr_t)mbuf->pool ^ (uintptr_t)sq->pool);
}

/* Have everything in flight freed with care, and expect what follows from this mbuf's pool. */
static inline void
ibex_sq_use_slow_free(struct ibex_sq *sq, const struct rte_mbuf *latest)
{
	sq->slow_free_count = sq->packet_head - sq->packet_tail;
	sq->pool = latest->pool;
}

static inline void
ibex_sq_signal_last(struct ibex_sq *sq)
{
	sq->last_wqe->ctrl.fm_ce_se = WQE_COMPLETE_ALWAYS;
	sq->unsignalled_mbufs = 0;
	sq->wqebb_signalled = sq->wqebb_head;
}

/* Hand the committed WQEs, if there are any, to the adapter. */
static inline void
ibex_sq_ring_doorbell(struct ibex_sq *sq)
{
	uint16_t head = sq->wqebb_head;

	if (unlikely(head == sq->wqebb_at_doorbell))
		return;
	sq->wqebb_at_doorbell = head;
	if (sq->unsignalled_mbufs >= sq->completion_threshold ||
	    (uint16_t)(head - sq->wqebb_signalled) > sq->wqebb_mask / 2)
		ibex_sq_signal_last(sq);

	/* The adapter may fetch a WQE once the record covers it, so finish them first. */
	rte_io_wmb();
	*sq->dbrec = rte_cpu_to_be_32(head);
	/* The UAR is write-combining: fence before, for order, and after, or the write lingers. */
	rte_wmb();
	*ibex_doorbells[sq->txq.doorbell_index] = sq->last_wqe->doorbell;
	rte_wmb();
}

struct tx_series {
	union wqe_seg *wqe; /* the next */
	struct wqe_info *extent;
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
		.wqe = &sq->segs[first_wqebb * WQEBB_SEGS],
		.extent = &sq->wqe_info[first_wqebb],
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
tx_series_point(const struct tx_series *series, struct ibex_sq *sq, union wqe_seg *data,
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
	unsigned int wqebbs = (units + WQEBB_SEGS - 1) / WQEBB_SEGS;

	ibex_wqe_set_ctrl(series->wqe, series->wqebb, opcode, series->qpn_shifted | units);
	series->wqebb += wqebbs;
	series->extent->first_packet = series->packet++;
	series->extent->next_wqebb = series->wqebb;
	series->extent += wqebbs;
	series->wqe += wqebbs * WQEBB_SEGS;
	*series->held++ = mbuf;
}

static __rte_always_inline void
tx_series_end(const struct tx_series *series, struct ibex_sq *sq, union wqe_seg *last)
{
	sq->last_wqe = last;
	sq->unsignalled_mbufs += (uint16_t)(series->packet - sq->packet_head);
	sq->wqebb_head = series->wqebb;
	IBEX_WRITE_ONCE(sq->packet_head, series->packet);
	sq->wqe_info[sq->wqebb_head & sq->wqebb_mask].first_packet = series->packet;
}

#endif /* IBEX_MLX5_SQ_H */
