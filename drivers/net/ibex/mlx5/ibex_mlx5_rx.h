/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The Rx burst function of the direct Ethernet datapath. Each instruction set compiles this file,
 * and supplies rx_fill(), rx_fill_array() and rx_write_wqes().
 *
 * The WQ and its CQ have the same size, a power of two. The adapter fills WQEs in order, and each
 * takes one CQ entry, compressed or not. Three indexes into the WQ run free in 32 bits, so their
 * unsigned differences are counts even across a wrap:
 *
 *   delivered <= decoded <= posted <= delivered + size
 *
 *   [delivered, decoded)        The mbuf's fields are set, and it waits to be returned.
 *   [decoded, posted)           The adapter owns the WQE, or its CQE has not been read.
 *   [posted, delivered + size)  The mbuf has gone to the application. The WQE awaits a refill.
 *
 * Mini-CQEs are decoded eight at a time, so up to seven packets stay decoded between bursts. More
 * stay if a scattered frame waits for mbufs. The CQ's consumer index is updated only with a refill,
 * and before the WQ's doorbell record, so the CQ cannot overrun.
 */

#ifndef IBEX_MLX5_RX_H
#define IBEX_MLX5_RX_H

#include "ibex_mlx5.h"
#include "port/ibex_rx.h"

/* Each uncompressed CQE is a cache line of its own, which is prefetched this many CQEs ahead. */
#define RX_CQES_AHEAD 16

/* Set an mbuf's fields from a table entry, and from the hash and length that the adapter wrote. */
static __rte_always_inline void rx_fill(struct rte_mbuf *mbuf, const struct rx_rearm *rearm,
					const rte_be32_t *hash, const rte_be32_t *length);

/* The same for a full array of mini-CQEs. Returns the sum of their lengths. */
static __rte_always_inline uint32_t rx_fill_array(struct rte_mbuf *const *mbufs,
						  const struct rx_rearm *rearm,
						  const struct mini_cqe *minis);

/* Write RX_REFILL_BATCH WQEs, for buffers that lie `offset` bytes into their mbufs. */
static __rte_always_inline void rx_write_wqes(struct mlx5_wqe_data_seg *wqes,
					      struct rte_mbuf *const *mbufs, uint32_t offset,
					      uint32_t buffer_size, rte_be32_t lkey);

static __rte_always_inline const struct rx_rearm *
rx_lookup_rearm(const struct ibex_mlx5_rxq *q, const struct cqe *cqe)
{
	unsigned int checks = cqe->checks & (MLX5_CQE_L3_OK | MLX5_CQE_L4_OK);

	return &q->rearm_table[(cqe->headers & RX_REARM_HEADERS_MASK) |
			       checks >> RX_REARM_CHECKS_SHIFT |
			       (cqe->rss_hash_type != 0 ? RX_REARM_HASHED : 0)];
}

/*
 * The OR of some CQEs' fields. It shows whether any of them has a tunnel, a stripped VLAN tag or a
 * flow tag, which the lookup table does not cover. The first two are the same bit of their bytes.
 */
struct rx_offload_bits {
	uint8_t bits;
	rte_be32_t flow_tags;
};

static __rte_always_inline void
rx_offload_bits_add(struct rx_offload_bits *seen, const struct cqe *cqe)
{
	RTE_BUILD_BUG_ON(CQE_TUNNEL_FOUND != CQE_HEADERS_VLAN_STRIPPED);
	seen->bits |= cqe->tunnel | cqe->headers;
	seen->flow_tags |= cqe->opcode_qpn;
}

static __rte_always_inline bool
rx_offload_bits_any(const struct rx_offload_bits *seen)
{
	return (seen->bits & CQE_TUNNEL_FOUND) != 0 ||
	       (seen->flow_tags & RTE_BE32(CQE_FLOW_TAG_MASK)) != 0;
}

/* Decode up to `wanted` uncompressed CQEs, without wrapping either ring. Returns their bytes. */
static __rte_always_inline uint32_t
rx_decode_uncompressed(struct ibex_mlx5_rxq *q, uint32_t wanted)
{
	uint32_t first_entry = q->cq.index & q->mask;
	uint32_t first_elt = q->decoded & q->mask;
	uint32_t limit = RTE_MIN(wanted, q->mask + 1 - RTE_MAX(first_entry, first_elt));
	const union cq_entry *entry = &q->cq.entries[first_entry];
	struct rte_mbuf *const *elts = &q->elts[first_elt];
	uint8_t owner = ibex_cq_owner(&q->cq, q->cq.index);
	struct rx_offload_bits seen = {0};
	uint64_t flags = 0;
	uint32_t bytes = 0;
	uint32_t count = 0;

	/* The caller has checked the first CQE. */
	do {
		const struct rx_rearm *rearm;

		rte_prefetch0(entry + RX_CQES_AHEAD);
		rte_io_rmb();
		rearm = rx_lookup_rearm(q, &entry->cqe);
		rx_offload_bits_add(&seen, &entry->cqe);
		flags |= rearm->ol_flags;
		bytes += rte_be_to_cpu_32(entry->cqe.byte_count);
		rx_fill(elts[count], rearm, &entry->cqe.rss_hash, &entry->cqe.byte_count);
		entry++;
	} while (++count < limit &&
		 ibex_cqe_is_ok_uncompressed(ibex_cqe_op_own(&entry->cqe), owner));

	if (rx_offload_bits_any(&seen) || q->rxq.timestamp_flag != 0)
		ibex_mlx5_rx_fill_offloads(q, entry - count, elts, count);
	q->undelivered_flags |= flags;
	q->cq.index += count;
	q->decoded += count;
	return bytes;
}

/*
 * Decode the session's next array of mini-CQEs, and return their bytes. The adapter has skipped
 * most of a session's entries, and filled the others with mini-CQEs. Each must be invalidated, or
 * its stale owner bit could make it look like a new CQE on a later lap.
 */
static __rte_always_inline uint32_t
rx_decode_minis(struct ibex_mlx5_rxq *q, const struct mini_cqe *minis)
{
	uint32_t first_entry = q->cq.index & q->mask;
	uint32_t first_elt = q->decoded & q->mask;
	uint32_t count = RTE_MIN(q->session_left, MINI_CQES_PER_ARRAY);
	uint32_t bytes = 0;

	if (likely(count == MINI_CQES_PER_ARRAY &&
		   RTE_MAX(first_entry, first_elt) + MINI_CQES_PER_ARRAY - 1 <= q->mask)) {
		union cq_entry *entries = &q->cq.entries[first_entry];

		bytes = rx_fill_array(&q->elts[first_elt], q->session_rearm, minis);
		for (uint32_t i = 0; i < MINI_CQES_PER_ARRAY; i++)
			entries[i].cqe.op_own = CQE_INVALIDATED;
	} else {
		for (uint32_t i = 0; i < count; i++) {
			bytes += rte_be_to_cpu_32(minis[i].byte_count);
			rx_fill(q->elts[(first_elt + i) & q->mask], q->session_rearm,
				&minis[i].rss_hash, &minis[i].byte_count);
		}
		for (uint32_t i = 0; i < count; i++)
			ibex_cq_entry(&q->cq, first_entry + i)->cqe.op_own = CQE_INVALIDATED;
	}
	if (unlikely(q->session_flow_tag != IBEX_FLOW_TAG_NONE))
		for (uint32_t i = 0; i < count; i++)
			ibex_rx_set_mark(q->elts[(first_elt + i) & q->mask], q->session_flow_tag);
	q->session_left -= count;
	q->cq.index += count;
	q->decoded += count;
	return bytes;
}

/*
 * Each cache line that the adapter has touched is a miss, and without prefetching the misses would
 * come one after another. So these two functions prefetch the mini-CQEs of a full burst, and the
 * lines that the next refill writes. A prefetch past the end of a ring is useless, but harmless.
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
	rte_prefetch0_write((const void *)(uintptr_t)q->dbrec);
	rte_prefetch0_write((const void *)(uintptr_t)q->cq.dbrec);
}

static __rte_always_inline void
rx_start_session(struct ibex_mlx5_rxq *q, const struct cqe *title)
{
	struct rx_offload_bits seen = {0};

	q->session_left = ibex_cqe_session_size(title);
	q->session_rearm = rx_lookup_rearm(q, title);
	q->session_flow_tag = IBEX_FLOW_TAG_NONE;
	rx_offload_bits_add(&seen, title);
	if (rx_offload_bits_any(&seen))
		ibex_mlx5_rx_fill_session_offloads(q, title);
}

/* Decode until `wanted` packets await delivery, or the adapter has no more. Returns their bytes. */
static __rte_always_inline uint64_t
rx_decode(struct ibex_mlx5_rxq *q, uint32_t wanted)
{
	uint64_t bytes = 0;
	uint32_t ready;

	while ((ready = q->decoded - q->delivered) < wanted) {
		const union cq_entry *entry = ibex_cq_entry(&q->cq, q->cq.index);

		if (q->session_left == 0) {
			const struct cqe *cqe = ibex_cq_peek(&q->cq);

			if (cqe == NULL)
				break;
			if (unlikely(ibex_cqe_is_error(cqe))) {
				/* The packets before the error are delivered first. */
				if (ready == 0)
					ibex_mlx5_rx_error(q, cqe);
				break;
			}
			rx_prefetch_refill(q);
			if (!ibex_cqe_is_title(cqe)) {
				bytes += rx_decode_uncompressed(q, wanted - ready);
				continue;
			}
			rx_prefetch_minis(entry);
			rx_start_session(q, cqe);
			entry = ibex_cq_entry(&q->cq, q->cq.index + 1);
		}
		q->undelivered_flags |= q->session_rearm->ol_flags;
		bytes += rx_decode_minis(q, entry->minis);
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

		if (unlikely(rte_mempool_get_bulk(q->rxq.pool, (void **)&q->elts[first],
						  RX_REFILL_BATCH) < 0)) {
			ibex_queue_count(&q->rxq.queue, IBEX_RX_NO_MBUF, RX_REFILL_BATCH);
			break;
		}
		if (likely(q->buffer_offset != 0))
			rx_write_wqes(&q->wqes[first], &q->elts[first], q->buffer_offset,
				      q->rxq.buffer_size, q->lkey);
		else
			ibex_mlx5_rx_write_wqes(q, first);
		q->posted += RX_REFILL_BATCH;
	} while (rx_needs_refill(q));

	/* The CQ has one entry for each WQE, so it cannot overrun if its index is updated first. */
	ibex_cq_update_ci(&q->cq);
	rte_io_wmb();
	*q->dbrec = rte_cpu_to_be_32(q->posted & UINT16_MAX);
}

static __rte_always_inline unsigned int
rx_deliver(struct ibex_mlx5_rxq *q, struct rte_mbuf **packets, unsigned int count)
{
	uint32_t first = q->delivered & q->mask;

	/* Scattered frames need chaining, and a BAD checksum flag needs verifying in software. */
	if (unlikely(q->seg_elts != NULL || (q->undelivered_flags & RX_CKSUM_UNVERIFIED) != 0))
		return ibex_mlx5_rx_deliver_slow(q, packets, count);
	if (likely(first + count <= q->mask + 1)) {
		memcpy(packets, &q->elts[first], count * sizeof(*packets));
	} else {
		for (unsigned int i = 0; i < count; i++)
			packets[i] = q->elts[(first + i) & q->mask];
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

	/*
	 * Bytes are counted on delivery, so those of the packets that stay decoded are carried
	 * over.
	 */
	bytes = q->undelivered_bytes + rx_decode(q, wanted);
	count = RTE_MIN(q->decoded - q->delivered, (uint32_t)wanted);
	if (count > 0) {
		count = rx_deliver(q, packets, count);
		q->undelivered_bytes = 0;
		for (uint32_t left = q->delivered; unlikely(left != q->decoded); left++)
			q->undelivered_bytes += q->elts[left & q->mask]->pkt_len;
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
