/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The receive burst. It is compiled once for each instruction set, which supplies these three. */

#ifndef IBEX_MLX5_RX_H
#define IBEX_MLX5_RX_H

#include "ibex_mlx5.h"
#include "port/ibex_rx.h"

/* Uncompressed CQEs take a cache line each, which is asked for this far ahead. */
#define RX_CQES_AHEAD 16

/* Set an mbuf's fields from its kind, and the hash and length that the adapter wrote. */
static __rte_always_inline void rx_fill(struct rte_mbuf *mbuf, const struct rx_rearm *kind,
					const rte_be32_t *hash, const rte_be32_t *length);

/* The same for a full slot of mini-CQEs. Returns the sum of their lengths. */
static __rte_always_inline uint32_t rx_fill_slot(struct rte_mbuf *const *mbufs,
						 const struct rx_rearm *kind,
						 const struct mini_cqe *minis);

/* Write RX_REFILL_BATCH WQEs, for buffers that lie `offset` bytes into their mbufs. */
static __rte_always_inline void rx_write_wqes(struct mlx5_wqe_data_seg *wqes,
					      struct rte_mbuf *const *mbufs, uint32_t offset,
					      uint32_t room, rte_be32_t lkey);

static __rte_always_inline const struct rx_rearm *
rx_kind(const struct ibex_mlx5_rxq *q, const struct cqe *cqe)
{
	unsigned int checks = cqe->checks & (MLX5_CQE_L3_OK | MLX5_CQE_L4_OK);

	return &q->kinds[(cqe->headers & RX_KIND_HEADERS_MASK) | checks >> RX_KIND_CHECKS_SHIFT |
			 (cqe->rss_hash_type != 0 ? RX_KIND_HASHED : 0)];
}

/* Gathers whether any of some CQEs tells more than a kind: of a tunnel, a VLAN tag or a rule. */
struct rx_extras {
	uint8_t bits;
	rte_be32_t tags;
};

static __rte_always_inline void
rx_extras_add(struct rx_extras *extras, const struct cqe *cqe)
{
	RTE_BUILD_BUG_ON(CQE_TUNNEL_FOUND != CQE_HEADERS_VLAN_STRIPPED);
	extras->bits |= cqe->tunnel | cqe->headers;
	extras->tags |= cqe->opcode_qpn;
}

static __rte_always_inline bool
rx_extras_any(const struct rx_extras *extras)
{
	return (extras->bits & CQE_TUNNEL_FOUND) != 0 ||
	       (extras->tags & RTE_BE32(CQE_FLOW_TAG_MASK)) != 0;
}

/* Decode up to `wanted` uncompressed CQEs, not past either ring's end. Returns their bytes. */
static __rte_always_inline uint32_t
rx_decode_plain(struct ibex_mlx5_rxq *q, uint32_t wanted)
{
	uint32_t first_slot = q->cq.index & q->mask;
	uint32_t first_head = q->decoded & q->mask;
	uint32_t limit = RTE_MIN(wanted, q->mask + 1 - RTE_MAX(first_slot, first_head));
	const union cq_entry *slot = &q->cq.entries[first_slot];
	struct rte_mbuf *const *heads = &q->heads[first_head];
	uint8_t owner = ibex_cq_owner(&q->cq, q->cq.index);
	struct rx_extras extras = {0};
	uint64_t flags = 0;
	uint32_t bytes = 0;
	uint32_t count = 0;

	/* The caller has seen the first. */
	do {
		const struct rx_rearm *kind;

		rte_prefetch0(slot + RX_CQES_AHEAD);
		rte_io_rmb();
		kind = rx_kind(q, &slot->cqe);
		rx_extras_add(&extras, &slot->cqe);
		flags |= kind->ol_flags;
		bytes += rte_be_to_cpu_32(slot->cqe.byte_count);
		rx_fill(heads[count], kind, &slot->cqe.rss_hash, &slot->cqe.byte_count);
		slot++;
	} while (++count < limit &&
		 ibex_cqe_is_ok_uncompressed(ibex_cqe_op_own(&slot->cqe), owner));

	if (rx_extras_any(&extras) || q->rxq.timestamp_flag != 0)
		ibex_mlx5_rx_annotate(q, slot - count, heads, count);
	q->undelivered_flags |= flags;
	q->cq.index += count;
	q->decoded += count;
	return bytes;
}

/*
 * Decode the next slot of mini-CQEs of a run, and return their bytes. Every slot that the run
 * skipped or filled is invalidated, or it could pass for a CQE on a later lap.
 */
static __rte_always_inline uint32_t
rx_decode_minis(struct ibex_mlx5_rxq *q, const struct mini_cqe *minis)
{
	uint32_t first_slot = q->cq.index & q->mask;
	uint32_t first_head = q->decoded & q->mask;
	uint32_t count = RTE_MIN(q->run_left, MINI_CQES_PER_ARRAY);
	uint32_t bytes = 0;

	if (likely(count == MINI_CQES_PER_ARRAY &&
		   RTE_MAX(first_slot, first_head) + MINI_CQES_PER_ARRAY - 1 <= q->mask)) {
		union cq_entry *slots = &q->cq.entries[first_slot];

		bytes = rx_fill_slot(&q->heads[first_head], q->run_kind, minis);
		for (uint32_t i = 0; i < MINI_CQES_PER_ARRAY; i++)
			slots[i].cqe.op_own = CQE_INVALIDATED;
	} else {
		for (uint32_t i = 0; i < count; i++) {
			bytes += rte_be_to_cpu_32(minis[i].byte_count);
			rx_fill(q->heads[(first_head + i) & q->mask], q->run_kind,
				&minis[i].rss_hash, &minis[i].byte_count);
		}
		for (uint32_t i = 0; i < count; i++)
			ibex_cq_entry(&q->cq, first_slot + i)->cqe.op_own = CQE_INVALIDATED;
	}
	if (unlikely(q->run_tag != IBEX_FLOW_TAG_NONE))
		for (uint32_t i = 0; i < count; i++)
			ibex_rx_set_mark(q->heads[(first_head + i) & q->mask], q->run_tag);
	q->run_left -= count;
	q->cq.index += count;
	q->decoded += count;
	return bytes;
}

/*
 * All that the adapter has touched is a cache miss, and each would wait for the one before. So ask
 * at once for the mini-CQEs that a full burst may have, and for what the next refill writes. A
 * prefetch past the ring's end is merely useless.
 */
static __rte_always_inline void
rx_prefetch_minis(const union cq_entry *title)
{
	rte_prefetch0(&title[1]);
	for (unsigned int i = MINI_CQES_PER_ARRAY; i < RX_REFILL_BATCH; i += MINI_CQES_PER_ARRAY)
		rte_prefetch0(&title[i]);
}

static __rte_always_inline void
rx_prefetch_refill(const struct ibex_mlx5_rxq *q)
{
	const struct mlx5_wqe_data_seg *wqes = &q->wqes[q->posted & q->mask];

	for (unsigned int i = 0; i < RX_REFILL_BATCH; i += RTE_CACHE_LINE_SIZE / sizeof(*wqes))
		rte_prefetch0_write(&wqes[i]);
	rte_prefetch0_write((const void *)q->record);
	rte_prefetch0_write((const void *)q->cq.dbrec);
}

static __rte_always_inline void
rx_start_run(struct ibex_mlx5_rxq *q, const struct cqe *title)
{
	struct rx_extras extras = {0};

	q->run_left = rte_be_to_cpu_32(title->byte_count);
	q->run_kind = rx_kind(q, title);
	q->run_tag = IBEX_FLOW_TAG_NONE;
	rx_extras_add(&extras, title);
	if (rx_extras_any(&extras))
		ibex_mlx5_rx_annotate_run(q, title);
}

/* Decode until `wanted` packets await delivery, or the adapter has no more. Returns their bytes. */
static __rte_always_inline uint64_t
rx_decode(struct ibex_mlx5_rxq *q, uint32_t wanted)
{
	uint64_t bytes = 0;
	uint32_t ready;

	while ((ready = q->decoded - q->delivered) < wanted) {
		const union cq_entry *slot = ibex_cq_entry(&q->cq, q->cq.index);

		if (q->run_left == 0) {
			const struct cqe *cqe = ibex_cq_peek(&q->cq);

			if (cqe == NULL)
				break;
			if (unlikely(ibex_cqe_is_error(cqe))) {
				if (ready == 0)
					ibex_mlx5_rx_error(q, cqe);
				break;
			}
			rx_prefetch_refill(q);
			if (!ibex_cqe_is_title(cqe)) {
				bytes += rx_decode_plain(q, wanted - ready);
				continue;
			}
			rx_prefetch_minis(slot);
			rx_start_run(q, cqe);
			slot = ibex_cq_entry(&q->cq, q->cq.index + 1);
		}
		q->undelivered_flags |= q->run_kind->ol_flags;
		bytes += rx_decode_minis(q, slot->minis);
	}
	return bytes;
}

static __rte_always_inline bool
rx_needs_refill(const struct ibex_mlx5_rxq *q)
{
	return q->posted - q->delivered <= q->mask + 1 - RX_REFILL_BATCH;
}

static __rte_always_inline void
rx_refill(struct ibex_mlx5_rxq *q)
{
	do {
		uint32_t first = q->posted & q->mask;

		if (unlikely(rte_mempool_get_bulk(q->rxq.pool, (void **)&q->heads[first],
						  RX_REFILL_BATCH) < 0)) {
			ibex_queue_count(&q->rxq.queue, IBEX_RX_NO_MBUF, RX_REFILL_BATCH);
			break;
		}
		if (likely(q->buffer_offset != 0))
			rx_write_wqes(&q->wqes[first], &q->heads[first], q->buffer_offset,
				      q->rxq.buffer_size, q->lkey);
		else
			ibex_mlx5_rx_write_wqes(q, first);
		q->posted += RX_REFILL_BATCH;
	} while (rx_needs_refill(q));

	/* The CQ has one slot for each WQE, so it cannot overrun if its slots are given back first.
	 */
	ibex_cq_update_ci(&q->cq);
	rte_io_wmb();
	*q->record = rte_cpu_to_be_32(q->posted & UINT16_MAX);
}

static __rte_always_inline unsigned int
rx_deliver(struct ibex_mlx5_rxq *q, struct rte_mbuf **packets, unsigned int count)
{
	const uint64_t doubted = RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_BAD;
	uint32_t first = q->delivered & q->mask;

	if (unlikely(q->tails != NULL || (q->undelivered_flags & doubted) != 0))
		return ibex_mlx5_rx_deliver_slowly(q, packets, count);
	if (likely(first + count <= q->mask + 1)) {
		memcpy(packets, &q->heads[first], count * sizeof(*packets));
	} else {
		for (unsigned int i = 0; i < count; i++)
			packets[i] = q->heads[(first + i) & q->mask];
	}
	q->delivered += count;
	return count;
}

static __rte_always_inline uint16_t
rx_burst(struct ibex_mlx5_rxq *q, struct rte_mbuf **packets, uint16_t wanted)
{
	struct ibex_queue *queue = &q->rxq.queue;
	unsigned int count;
	uint64_t bytes;

	if (unlikely(ibex_queue_state(queue) != IBEX_QUEUE_RUNNING) && !ibex_mlx5_rx_resume(q))
		return 0;

	/* Bytes are counted on delivery: those of packets that stay behind wait in the queue. */
	bytes = q->undelivered_bytes + rx_decode(q, wanted);
	count = RTE_MIN(q->decoded - q->delivered, (uint32_t)wanted);
	if (count > 0) {
		count = rx_deliver(q, packets, count);
		q->undelivered_bytes = 0;
		for (uint32_t left = q->delivered; unlikely(left != q->decoded); left++)
			q->undelivered_bytes += q->heads[left & q->mask]->pkt_len;
		ibex_queue_count(queue, IBEX_PACKETS, count);
		ibex_queue_count(queue, IBEX_BYTES,
				 bytes - q->undelivered_bytes - count * q->rxq.crc_length);
	} else if (unlikely(ibex_queue_state(queue) != IBEX_QUEUE_RUNNING)) {
		return 0;
	}
	if (rx_needs_refill(q))
		rx_refill(q);
	return count;
}

#endif /* IBEX_MLX5_RX_H */
