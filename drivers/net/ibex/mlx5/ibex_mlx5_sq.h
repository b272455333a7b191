/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A send ring: WQEs, the doorbell, completions and the mbufs in flight, whatever the WQEs hold. */

#ifndef IBEX_MLX5_SQ_H
#define IBEX_MLX5_SQ_H

#include "ibex_mlx5_cq.h"
#include "port/ibex_gather.h"

/* What a completion needs to know of a WQE, whose own cache lines the adapter has taken. */
struct wqe_extent {
	uint16_t first_packet;
	uint16_t next_wqebb;
};

/* Each process maps the doorbell registers at addresses of its own. */
extern volatile uint64_t *ibex_doorbells[] __attribute__((visibility("hidden")));

/* Both rings' indexes run free in 16 bits, as the adapter's WQE counter does. */
struct ibex_sq {
	struct ibex_txq txq;

	union wqe_unit *units;
	uint16_t wqebb_head;
	uint16_t wqebb_tail;
	uint16_t wqebb_mask;
	uint16_t wqebb_rung; /* the head at the last doorbell */
	uint32_t qpn_shifted;
	union wqe_unit *last_wqe;
	struct wqe_extent *extents; /* by the WQEBB where a WQE starts */

	struct rte_mbuf **packets;
	uint16_t packet_head;
	uint16_t packet_tail;
	uint16_t packet_mask;

	/*
	 * An mbuf that is posted with one reference, one segment and its own buffer can change no
	 * more, and goes back to `pool` untouched. The oldest `careful` packets may be otherwise.
	 */
	uint16_t careful;
	struct rte_mempool *pool;

	/* What was posted since a completion was last asked for, and how much is let gather. */
	uint32_t unsignalled_mbufs;
	uint16_t signal_mbufs;
	uint16_t wqebb_signalled;

	volatile rte_be32_t *record;
	struct ibex_cq cq;
	struct ibv_qp *qp;
	struct cqe error; /* the CQE that failed the queue */
	/* An error CQE has said that nothing was sent from the oldest packet on. */
	bool rest_is_unsent;
};

/* Create the CQ. The caller creates sq->qp on it with `wqebbs` basic blocks, then maps it. */
int ibex_sq_create(struct ibex_sq *sq, uint32_t wqebbs);
int ibex_sq_map(struct ibex_sq *sq);
void ibex_sq_destroy(struct ibex_sq *sq);
/* Destroy the QP and the CQ alone. The packets in flight wait for ibex_sq_reset(). */
void ibex_sq_abandon(struct ibex_txq *txq);

/* Let the adapter finish, within a bounded time, and free what is in flight. */
void ibex_sq_drain(struct ibex_sq *sq);

/* Empty both rings of a QP that was taken through RESET. `reason` counts what was not sent. */
void ibex_sq_reset(struct ibex_sq *sq, enum ibex_queue_counter reason);

void ibex_sq_log_error(const struct ibex_sq *sq);
struct ibex_tx_ring ibex_sq_describe(const struct ibex_txq *txq);

/* Finish a WQE whose first `units` are written, and for which there is room. */
void ibex_sq_post_gathered(struct ibex_sq *sq, uint8_t opcode, struct rte_mbuf *packet,
			   const struct ibex_gather *gather, unsigned int units);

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
	rte_prefetch0_write((const void *)sq->record);
	rte_prefetch0(ibex_cq_slot(&sq->cq, sq->cq.index));
	rte_prefetch0_write((const void *)sq->cq.record);
}

/* One block stays free, for `extents` to have a slot for the next WQE. */
static inline unsigned int
ibex_sq_free_wqebbs(const struct ibex_sq *sq)
{
	return sq->wqebb_mask - (uint16_t)(sq->wqebb_head - sq->wqebb_tail);
}

static inline unsigned int
ibex_sq_free_packets(const struct ibex_sq *sq)
{
	return sq->packet_mask + 1U - (uint16_t)(sq->packet_head - sq->packet_tail);
}

/* Unit `unit` of the next WQE, which may run on at the ring's start. */
static inline union wqe_unit *
ibex_sq_unit(const struct ibex_sq *sq, unsigned int unit)
{
	return &sq->units[(sq->wqebb_head * WQEBB_UNITS + unit) &
			  (sq->wqebb_mask * WQEBB_UNITS + WQEBB_UNITS - 1)];
}

static inline void
ibex_wqe_set_ctrl(union wqe_unit *wqe, uint16_t index, uint8_t opcode, uint32_t qpn_and_units)
{
	wqe->ctrl = (struct mlx5_wqe_ctrl_seg){
		.opmod_idx_opcode = rte_cpu_to_be_32(index << WQE_INDEX_SHIFT | opcode),
		.qpn_ds = rte_cpu_to_be_32(qpn_and_units),
		.fm_ce_se = WQE_COMPLETE_ON_FIRST_ERROR,
	};
}

static inline void
ibex_wqe_set_data(union wqe_unit *unit, uintptr_t address, uint32_t length, rte_be32_t lkey)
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

	sq->last_wqe = &sq->units[(index & sq->wqebb_mask) * WQEBB_UNITS];
	ibex_wqe_set_ctrl(sq->last_wqe, index, opcode, sq->qpn_shifted | units);
	sq->wqebb_head = index + (units + WQEBB_UNITS - 1) / WQEBB_UNITS;
	IBEX_SHOW(sq->packet_head, sq->packet_head + packets);
	sq->unsignalled_mbufs += packets;
	sq->extents[index & sq->wqebb_mask].next_wqebb = sq->wqebb_head;
	sq->extents[sq->wqebb_head & sq->wqebb_mask].first_packet = sq->packet_head;
}

/* Nonzero unless the mbuf may go back to sq->pool untouched. */
static inline uint64_t
ibex_sq_needs_care(const struct ibex_sq *sq, const struct rte_mbuf *mbuf)
{
	return (rte_mbuf_refcnt_read(mbuf) ^ 1U) |
	       (mbuf->ol_flags & (RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL)) |
	       ((uintptr_t)mbuf->pool ^ (uintptr_t)sq->pool);
}

/* Have everything in flight freed with care, and expect what follows from this mbuf's pool. */
static inline void
ibex_sq_take_care(struct ibex_sq *sq, const struct rte_mbuf *latest)
{
	sq->careful = sq->packet_head - sq->packet_tail;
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
ibex_sq_ring(struct ibex_sq *sq)
{
	uint16_t head = sq->wqebb_head;

	if (unlikely(head == sq->wqebb_rung))
		return;
	sq->wqebb_rung = head;
	if (sq->unsignalled_mbufs >= sq->signal_mbufs ||
	    (uint16_t)(head - sq->wqebb_signalled) > sq->wqebb_mask / 2)
		ibex_sq_signal_last(sq);

	/* The adapter may fetch a WQE once the record covers it, so finish them first. */
	rte_io_wmb();
	*sq->record = rte_cpu_to_be_32(head);
	/* The UAR is write-combining: fence before, for order, and after, or the write lingers. */
	rte_wmb();
	*ibex_doorbells[sq->txq.doorbell_slot] = sq->last_wqe->doorbell;
	rte_wmb();
}

#endif /* IBEX_MLX5_SQ_H */
