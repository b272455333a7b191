/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * An mlx5 send queue, for any link type: its WQEs, its doorbell, its completions and the mbufs in
 * flight.
 *
 * There are two rings. The adapter's ring holds WQEs, from wqebb_tail up to wqebb_head, and
 * `packets` holds their mbufs, from packet_tail up to packet_head. All four indexes run free in 16
 * bits, as the adapter's WQE counter does. A difference is cast to uint16_t, which makes it a count
 * even across a wrap.
 *
 * Few WQEs request a completion. The adapter executes WQEs in order, so a CQE completes all that
 * precede its own, and wqe_info tells which packets those are. An error CQE names the first WQE
 * that was not sent.
 */

#ifndef IBEX_MLX5_SQ_H
#define IBEX_MLX5_SQ_H

#include "ibex_mlx5_cq.h"
#include "port/ibex_tx.h"

/* A CQE costs a write across PCIe, so one is requested only after this many mbufs. */
#define MBUFS_PER_COMPLETION 32U

/*
 * What a completion needs to know of a WQE. Reading the WQE itself would be a cache miss, since the
 * adapter has fetched it. The entry of the next WQE always has its first_packet set already.
 */
struct wqe_info {
	uint16_t first_packet;
	uint16_t next_wqebb;
};

/* The doorbell registers, by doorbell_index. Each process maps them at its own addresses. */
extern volatile uint64_t *ibex_doorbells[] __attribute__((visibility("hidden")));

struct ibex_sq {
	struct ibex_txq txq;

	union wqe_seg *segs;
	uint16_t wqebb_head;
	uint16_t wqebb_tail;
	uint16_t wqebb_mask;
	uint16_t wqebb_at_doorbell; /* wqebb_head at the last doorbell */
	uint32_t qpn_shifted; /* the QPN, placed as in a control segment's qpn_ds */
	union wqe_seg *last_wqe;
	struct wqe_info *wqe_info; /* indexed by the WQEBB where a WQE starts */

	struct rte_mbuf **packets;
	uint16_t packet_head;
	uint16_t packet_tail;
	uint16_t packet_mask;

	/*
	 * The bulk free returns mbufs to `pool` without reading them. That is safe for an mbuf of
	 * that pool that was posted with one reference, one segment and its own buffer, because
	 * nobody else can change it. The oldest slow_free_count packets may not meet these
	 * conditions, so they go through rte_pktmbuf_free_bulk().
	 */
	uint16_t slow_free_count;
	struct rte_mempool *pool;

	/* Request a completion after completion_threshold mbufs. */
	uint32_t unsignalled_mbufs;
	uint16_t completion_threshold;
	uint16_t wqebb_signalled; /* the head at the last such request */

	volatile rte_be32_t *dbrec;
	struct ibex_cq cq;
	struct ibv_qp *qp;
	struct cqe error; /* the CQE that failed the queue */
	/* An error CQE has shown that no packet from packet_tail on was sent. */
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

/* Finish a WQE whose first `ds` segments are written. The caller has checked that it fits. */
void ibex_sq_post_sg_list(struct ibex_sq *sq, uint8_t opcode, struct rte_mbuf *packet,
			  const struct ibex_sg_list *list, unsigned int ds);
/* The same for a part of a packet, whose mbuf and counts go with the WQE of its last part. */
void ibex_sq_post_part(struct ibex_sq *sq, const struct ibex_sg_list *list, unsigned int ds);

/* The ethdev operations, for any queue that starts with a struct ibex_sq. */
int ibex_sq_cleanup(void *txq, uint32_t most);
int ibex_sq_descriptor_status(void *txq, uint16_t offset);

/* The slow paths of the inline functions below. */
bool ibex_sq_resume(struct ibex_sq *sq);
void ibex_sq_complete(struct ibex_sq *sq);
/* This also frees the mbufs that ibex_sq_poll_lazily() has left. */
void ibex_sq_complete_all(struct ibex_sq *sq);

static inline struct ibex_sq *
ibex_sq_of(struct ibex_txq *txq)
{
	return container_of(txq, struct ibex_sq, txq);
}

static inline bool
ibex_sq_is_ready(struct ibex_sq *sq)
{
	const struct ibex_queue *queue = &sq->txq.queue;

	return likely(ibex_queue_state(queue) == IBEX_QUEUE_RUNNING &&
		      !ibex_mr_cache_is_stale(&queue->mr_cache)) ||
	       ibex_sq_resume(sq);
}

/* Where the WQE of this CQE ends. */
static inline uint16_t
ibex_sq_wqebb_after(const struct ibex_sq *sq, const struct cqe *cqe)
{
	return sq->wqe_info[rte_be_to_cpu_16(cqe->wqe_counter) & sq->wqebb_mask].next_wqebb;
}

static inline void
ibex_sq_poll(struct ibex_sq *sq)
{
	if (ibex_cq_peek(&sq->cq) != NULL)
		ibex_sq_complete(sq);
}

/*
 * The same for a queue that requests a completion in every burst. It reads each CQE, but leaves the
 * mbufs until enough are in flight for a bulk free to pay.
 */
static inline void
ibex_sq_poll_lazily(struct ibex_sq *sq)
{
	const struct cqe *cqe = ibex_cq_peek(&sq->cq);

	if (cqe == NULL)
		return;
	if ((uint16_t)(sq->packet_head - sq->packet_tail) > MBUFS_PER_COMPLETION ||
	    ibex_cqe_is_error(cqe)) {
		ibex_sq_complete(sq);
		return;
	}
	sq->wqebb_tail = ibex_sq_wqebb_after(sq, cqe);
	sq->cq.index++;
	if (ibex_cq_peek(&sq->cq) != NULL)
		ibex_sq_complete(sq);
	else
		ibex_cq_update_ci(&sq->cq);
}

/* The end of a burst needs these lines, which the adapter touched last, so prefetch them early. */
static inline void
ibex_sq_prefetch(const struct ibex_sq *sq)
{
	rte_prefetch0_write((const void *)(uintptr_t)sq->dbrec);
	rte_prefetch0(ibex_cq_entry(&sq->cq, sq->cq.index));
	rte_prefetch0_write((const void *)(uintptr_t)sq->cq.dbrec);
}

/* One WQEBB always stays free, so that wqe_info has an entry for the next WQE. */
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

/* A segment of the next WQE, which may wrap round the end of the ring. */
static inline union wqe_seg *
ibex_sq_seg(const struct ibex_sq *sq, unsigned int seg)
{
	return &sq->segs[(sq->wqebb_head * WQEBB_SEGS + seg) &
			 (sq->wqebb_mask * WQEBB_SEGS + WQEBB_SEGS - 1)];
}

static inline void
ibex_wqe_set_ctrl(union wqe_seg *wqe, uint16_t index, uint8_t opcode, uint32_t qpn_ds)
{
	wqe->ctrl = (struct mlx5_wqe_ctrl_seg){
		.opmod_idx_opcode = rte_cpu_to_be_32(index << WQE_INDEX_SHIFT | opcode),
		.qpn_ds = rte_cpu_to_be_32(qpn_ds),
		.fm_ce_se = WQE_COMPLETE_ON_FIRST_ERROR,
	};
}

static inline void
ibex_wqe_set_data(union wqe_seg *seg, uintptr_t address, uint32_t length, rte_be32_t lkey)
{
	seg->data.byte_count = rte_cpu_to_be_32(length);
	seg->data.lkey = lkey;
	seg->data.addr = rte_cpu_to_be_64(address);
}

/* Finish the next WQE, of `ds` segments. Its `packets` mbufs are stored from packet_head on. */
static inline void
ibex_sq_commit(struct ibex_sq *sq, uint8_t opcode, unsigned int ds, unsigned int packets)
{
	uint16_t index = sq->wqebb_head;

	sq->last_wqe = &sq->segs[(index & sq->wqebb_mask) * WQEBB_SEGS];
	ibex_wqe_set_ctrl(sq->last_wqe, index, opcode, sq->qpn_shifted | ds);
	sq->wqebb_head = index + (ds + WQEBB_SEGS - 1) / WQEBB_SEGS;
	IBEX_WRITE_ONCE(sq->packet_head, sq->packet_head + packets);
	sq->unsignalled_mbufs += packets;
	sq->wqe_info[index & sq->wqebb_mask].next_wqebb = sq->wqebb_head;
	sq->wqe_info[sq->wqebb_head & sq->wqebb_mask].first_packet = sq->packet_head;
}

/* Nonzero if a single-segment mbuf cannot take the bulk free. It is computed without a branch. */
static inline uint64_t
ibex_sq_needs_slow_free(const struct ibex_sq *sq, const struct rte_mbuf *mbuf)
{
	return (rte_mbuf_refcnt_read(mbuf) ^ 1U) |
	       (mbuf->ol_flags & (RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL)) |
	       ((uintptr_t)mbuf->pool ^ (uintptr_t)sq->pool);
}

/* Use the slow free for all packets in flight, and expect later ones from this mbuf's pool. */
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

/*
 * Hand any new WQEs to the adapter. The last one requests a completion if enough mbufs, or half of
 * the WQEBBs, have been posted without one.
 */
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

	/* The adapter may fetch a WQE once the doorbell record covers it, so finish them first. */
	rte_io_wmb();
	*sq->dbrec = rte_cpu_to_be_32(head);
	/*
	 * The UAR is write-combining memory. The first barrier orders the write after the doorbell
	 * record, and the second pushes it out of the processor's buffer.
	 */
	rte_wmb();
	*ibex_doorbells[sq->txq.doorbell_index] = sq->last_wqe->doorbell;
	rte_wmb();
}

/*
 * A batch of WQEs with one packet each, which wraps neither ring. It works on copies of the queue's
 * indexes, because the compiler would reload the originals after every store to a WQE.
 */
struct tx_batch {
	union wqe_seg *wqe; /* the next WQE */
	struct wqe_info *info;
	struct rte_mbuf **stored;
	uint32_t wqebb;
	uint32_t packet;
	uint32_t qpn_shifted;
	/* The MR and the pool that most packets are expected to have. */
	uintptr_t mr_start;
	size_t mr_length; /* the MR cache's safe_length, which leaves room for any segment */
	rte_be32_t lkey;
	const struct rte_mempool *pool;
};

/* Begin with the current MR. Returns how many packets fit before the end of sq->packets. */
static __rte_always_inline unsigned int
tx_batch_begin(struct tx_batch *batch, const struct ibex_sq *sq, unsigned int wanted)
{
	unsigned int first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	unsigned int first_packet = sq->packet_head & sq->packet_mask;

	*batch = (struct tx_batch){
		.wqe = &sq->segs[first_wqebb * WQEBB_SEGS],
		.info = &sq->wqe_info[first_wqebb],
		.stored = &sq->packets[first_packet],
		.wqebb = sq->wqebb_head,
		.packet = sq->packet_head,
		.qpn_shifted = sq->qpn_shifted,
		.mr_start = sq->txq.queue.mr_cache.start,
		.mr_length = sq->txq.queue.mr_cache.safe_length,
		.lkey = sq->txq.queue.mr_cache.lkey,
		.pool = sq->pool,
	};
	return RTE_MIN(wanted, sq->packet_mask + 1 - first_packet);
}

/*
 * Returns whether the packet has one segment and one reference, and comes from the expected pool.
 * refcnt and nb_segs are adjacent, so one comparison tests both. The caller tests RTE_MBUF_DIRECT.
 */
static __rte_always_inline bool
tx_batch_can_bulk_free(const struct tx_batch *batch, const struct rte_mbuf *mbuf)
{
	const uint16_t ones[] = {1, 1};

	RTE_BUILD_BUG_ON(offsetof(struct rte_mbuf, nb_segs) !=
			 offsetof(struct rte_mbuf, refcnt) + sizeof(ones[0]));
	return memcmp(RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, refcnt)), ones, sizeof(ones)) ==
		       0 &&
	       mbuf->pool == batch->pool;
}

/*
 * Write a data segment. Returns false if no single lkey covers it. An address below the MR makes
 * the unsigned difference huge, so one comparison tests both ends.
 */
static __rte_always_inline bool
tx_batch_set_data(const struct tx_batch *batch, struct ibex_sq *sq, union wqe_seg *data,
		  uintptr_t address, uint32_t length)
{
	rte_be32_t lkey = batch->lkey;

	if (unlikely(address - batch->mr_start >= batch->mr_length)) {
		if (!ibex_mr_covers(&sq->txq.queue.mr_cache, address, length))
			return false;
		lkey = sq->txq.queue.mr_cache.lkey;
	}
	ibex_wqe_set_data(data, address, length, lkey);
	return true;
}

/* Finish the batch's next WQE, which has `ds` segments. */
static __rte_always_inline void
tx_batch_add(struct tx_batch *batch, struct rte_mbuf *mbuf, uint8_t opcode, unsigned int ds)
{
	unsigned int wqebbs = (ds + WQEBB_SEGS - 1) / WQEBB_SEGS;

	ibex_wqe_set_ctrl(batch->wqe, batch->wqebb, opcode, batch->qpn_shifted | ds);
	batch->wqebb += wqebbs;
	batch->info->first_packet = batch->packet++;
	batch->info->next_wqebb = batch->wqebb;
	batch->info += wqebbs;
	batch->wqe += wqebbs * WQEBB_SEGS;
	*batch->stored++ = mbuf;
}

static __rte_always_inline void
tx_batch_end(const struct tx_batch *batch, struct ibex_sq *sq, union wqe_seg *last)
{
	sq->last_wqe = last;
	sq->unsignalled_mbufs += (uint16_t)(batch->packet - sq->packet_head);
	sq->wqebb_head = batch->wqebb;
	IBEX_WRITE_ONCE(sq->packet_head, batch->packet);
	sq->wqe_info[sq->wqebb_head & sq->wqebb_mask].first_packet = batch->packet;
}

#endif /* IBEX_MLX5_SQ_H */
