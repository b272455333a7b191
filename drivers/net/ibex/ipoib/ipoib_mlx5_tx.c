/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The direct Tx burst of IPoIB. It writes the WQEs of ipoib_mlx5_tx.h into the send ring of
 * mlx5/ibex_mlx5_sq.h, which also rings the doorbell and frees completed mbufs.
 *
 * The fast path, in this file, takes unicast IP frames of one segment that ask for no offload and
 * whose path is ready. ipoib_mlx5_tx_cksum.c takes the same frames if they ask for the usual
 * checksums, and ipoib_mlx5_tx_post_one() takes any frame.
 */

#include "ipoib_mlx5_tx.h"

/* Where a control segment has the two bytes of its big-endian index. */
#define INDEX_HIGH WQE_INDEX_OFFSET
#define INDEX_LOW (WQE_INDEX_OFFSET + 1)

static_assert(MAX_BATCH * UD_WQEBBS <= UINT8_MAX, "the low byte wraps at most once in a batch");

/* refcnt and nb_segs are adjacent in an mbuf, so one comparison tests both. */
static __rte_always_inline bool
is_single_and_unshared(const struct rte_mbuf *mbuf)
{
	static const uint16_t ones[2] = {1, 1};

	return memcmp(RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, refcnt)), ones, sizeof(ones)) ==
	       0;
}

/* Add frames to a batch until one cannot take the fast path, as one outside the cached MR. */
static __rte_always_inline void
pack(const struct ibex_sq *sq, struct ipoib *ipoib, struct ud_batch *batch,
     struct rte_mbuf *const *packets, unsigned int wanted)
{
	const struct ibex_mr_cache *cache = &sq->txq.queue.mr_cache;
	const uint64_t attached = RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL;
	const uint64_t requests = sq->txq.offload_flags & IPOIB_TX_REQUESTS;
	const uint32_t length_range = ud_length_range(sq);
	struct wqe_info info = {sq->packet_head + batch->count,
				sq->wqebb_head + batch->count * UD_WQEBBS};
	size_t i;

	for (i = batch->count; i < wanted; i++, info.first_packet++) {
		union wqe_seg *second_wqebb = &batch->wqes[i * UD_WQE_SEGS + WQEBB_SEGS];
		struct rte_mbuf *mbuf = packets[i];
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		const uint32_t length = mbuf->data_len;

		if (unlikely(!is_single_and_unshared(mbuf) || mbuf->pool != sq->pool ||
			     (mbuf->ol_flags & (requests | attached)) != 0)) {
			if (mbuf->nb_segs != 1 || (mbuf->ol_flags & requests) != 0)
				break;
			batch->needs_slow_free = true;
		}
		if (unlikely(!ud_frame_is_fast(sq, ipoib, frame, length, length_range)))
			break;
		if (i > 0 && ud_destination(frame) != ud_destination(batch->frames[0])) {
			batch->has_several_macs = true;
			ud_prefetch_destination(&ipoib->table, frame);
		}
		batch->frames[i] = frame;
		batch->stored[i] = mbuf;
		batch->bytes += length;
		info.next_wqebb += UD_WQEBBS;
		batch->infos[i * UD_WQEBBS] = info;
		*(rte_le64_t *)second_wqebb = ud_inline_header(ud_ether_type(frame));
		ibex_wqe_set_data(&second_wqebb[1], (uintptr_t)frame + RTE_ETHER_HDR_LEN,
				  length - RTE_ETHER_HDR_LEN, cache->lkey);
	}
	batch->count = i;
}

/* The control segment of the next WQE, as ibex_wqe_set_ctrl() writes it, but in a register. */
static __rte_always_inline vec16_t
first_ctrl(const struct ibex_sq *sq)
{
	static const union wqe_seg mode = {.ctrl.fm_ce_se = WQE_COMPLETE_ON_FIRST_ERROR};
	const uint64_t opcode = (uint32_t)sq->wqebb_head << WQE_INDEX_SHIFT | MLX5_OPCODE_SEND;

	return (vec16_t){rte_cpu_to_be_64(opcode << 32 | sq->qpn_shifted | (UD_HEADER_SEGS + 1)),
			 vec16_load(&mode)[1]};
}

/* This advances only the low byte of the index. carry_indexes() mends the high one. */
static __rte_always_inline vec16_t
next_ctrl(vec16_t ctrl)
{
	typedef uint8_t bytes_t __attribute__((vector_size(sizeof(ctrl))));
	static const uint8_t step[sizeof(ctrl)] = {[INDEX_LOW] = UD_WQEBBS};

	return (vec16_t)((bytes_t)ctrl + (bytes_t)vec16_load(step));
}

static __rte_always_inline void
carry_indexes(const struct ibex_sq *sq, const struct ud_batch *batch)
{
	const size_t before_wrap = (UINT8_MAX - (uint8_t)sq->wqebb_head) / UD_WQEBBS + 1;
	const uint8_t high = (sq->wqebb_head >> CHAR_BIT) + 1;

	for (size_t i = before_wrap; unlikely(i < batch->count); i++)
		((uint8_t *)&batch->wqes[i * UD_WQE_SEGS])[INDEX_HIGH] = high;
}

/* Give `count` WQEs the same path. Returns the control segment of the WQE after them. */
static __rte_always_inline vec16_t
write_first_wqebbs(union wqe_seg *wqes, size_t count, vec16_t ctrl, const struct ipoib_path *path)
{
	vec16_t av[WQEBB_SEGS - 1];

	for (size_t i = 0; i < RTE_DIM(av); i++)
		av[i] = vec16_load(RTE_PTR_ADD(&path->av, i * WQE_SEG_SIZE));
#pragma GCC unroll 8
	for (; count > 0; count--, wqes += UD_WQE_SEGS) {
		vec16_store(wqes, ctrl);
		for (size_t i = 0; i < RTE_DIM(av); i++)
			vec16_store(&wqes[1 + i], av[i]);
		ctrl = next_ctrl(ctrl);
	}
	return ctrl;
}

/*
 * Address frames to several MACs, up to the first whose path is not ready. Returns how many. With
 * many peers, both a word of the map and a path miss the cache. So packing has prefetched the
 * words, the first loop here prefetches the paths, and the misses overlap.
 */
static __rte_noinline unsigned int
address_each(const struct ibex_sq *sq, struct ipoib_table *table, union wqe_seg *wqes,
	     const uint8_t *const *frames, size_t count)
{
	struct ipoib_path *paths[MAX_BATCH];
	vec16_t ctrl = first_ctrl(sq);
	size_t i;

#pragma GCC unroll 4
	for (i = 0; i < count; i++) {
		if (unlikely(!ipoib_table_find_path(table, ud_destination(frames[i]), &paths[i])))
			break;
		__builtin_prefetch(paths[i]);
	}
	count = i;
#pragma GCC unroll 4
	for (i = 0; i < count; i++) {
		if (unlikely(!ipoib_path_use_for_tx(paths[i])))
			break;
		ctrl = write_first_wqebbs(&wqes[i * UD_WQE_SEGS], 1, ctrl, paths[i]);
	}
	return i;
}

/* Address a packed batch. This shortens it to the frames before the first that has no path. */
static __rte_always_inline void
address(const struct ibex_sq *sq, struct ipoib_table *table, struct ud_batch *batch)
{
	struct ipoib_path *path;

	if (batch->has_several_macs) {
		const unsigned int count =
			address_each(sq, table, batch->wqes, batch->frames, batch->count);

		while (unlikely(batch->count > count))
			batch->bytes -= batch->stored[--batch->count]->data_len;
	} else if (likely(ipoib_table_find_path(table, ud_destination(batch->frames[0]), &path) &&
			  ipoib_path_use_for_tx(path))) {
		write_first_wqebbs(batch->wqes, batch->count, first_ctrl(sq), path);
	} else {
		batch->count = 0;
	}
	carry_indexes(sq, batch);
}

/* Do for a batch what ibex_sq_commit() does for one WQE, and count it. */
static __rte_always_inline void
commit(struct ibex_sq *sq, const struct ud_batch *batch)
{
	const uint16_t wqebb_head = sq->wqebb_head + batch->count * UD_WQEBBS;
	const uint16_t packet_head = sq->packet_head + batch->count;

	sq->last_wqe = &batch->wqes[(batch->count - 1) * UD_WQE_SEGS];
	sq->wqebb_head = wqebb_head;
	IBEX_WRITE_ONCE(sq->packet_head, packet_head);
	sq->unsignalled_mbufs += batch->count;
	sq->wqe_info[wqebb_head & sq->wqebb_mask].first_packet = packet_head;
	if (unlikely(batch->needs_slow_free))
		ibex_sq_use_slow_free(sq, batch->stored[batch->count - 1]);
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, batch->count);
	ibex_queue_count(&sq->txq.queue, IBEX_BYTES, batch->bytes);
}

static __rte_always_inline unsigned int
avail_wqes(const struct ibex_sq *sq)
{
	return RTE_MIN(ibex_sq_avail_wqebbs(sq) / UD_WQEBBS, ud_avail_packets(sq));
}

/* Post one batch of at most `wanted` frames, for which the queue has room. Returns its size. */
static __rte_always_inline unsigned int
post_batch(struct ibex_sq *sq, struct ipoib *ipoib, struct rte_mbuf *const *packets,
	   unsigned int wanted, bool avx2 __rte_unused)
{
	const size_t first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	const unsigned int first_packet = sq->packet_head & sq->packet_mask;
	const uint8_t *frames[MAX_BATCH];
	struct ud_batch batch = {
		.wqes = &sq->segs[first_wqebb * WQEBB_SEGS],
		.infos = &sq->wqe_info[first_wqebb],
		.stored = &sq->packets[first_packet],
		.frames = frames,
	};
	const unsigned int before_end = (sq->wqebb_mask + 1 - first_wqebb) / UD_WQEBBS;

	if (unlikely(before_end == 0 || wanted == 0))
		return 0;
	if (wanted > 1)
		wanted = RTE_MIN(RTE_MIN(wanted, MAX_BATCH),
				 RTE_MIN(before_end, sq->packet_mask + 1 - first_packet));
#ifdef RTE_ARCH_X86_64
	if (avx2 && wanted >= 4) {
		/* With a copy, the batch itself can stay in registers. */
		struct ud_batch packed = batch;

		ipoib_mlx5_tx_pack_avx2(sq, &ipoib->table, &packed, packets, wanted);
		batch = packed;
	}
#endif
	if (batch.count < wanted)
		pack(sq, ipoib, &batch, packets, wanted);
	if (likely(batch.count > 0))
		address(sq, &ipoib->table, &batch);
	if (likely(batch.count > 0))
		commit(sq, &batch);
	return batch.count;
}

/* Returns how many frames it has taken. */
static __rte_noinline unsigned int
post_all(struct ibex_sq *sq, struct rte_mbuf **packets, unsigned int wanted, bool avx2)
{
	struct ipoib *ipoib = ipoib_of(sq->txq.queue.port);
	unsigned int taken = 0;

	if (unlikely(wanted > avail_wqes(sq))) {
		ibex_sq_complete_all(sq);
		if (ibex_queue_state(&sq->txq.queue) != IBEX_QUEUE_RUNNING)
			return 0;
	}
	while (taken < wanted) {
		unsigned int posted;

		if ((packets[taken]->ol_flags & sq->txq.offload_flags & IPOIB_TX_REQUESTS) != 0)
			posted = ipoib_mlx5_tx_post_checksummed(sq, ipoib, packets[taken]);
		else
			posted = post_batch(sq, ipoib, &packets[taken],
					    RTE_MIN(wanted - taken, avail_wqes(sq)), avx2);
		if (unlikely(posted == 0) && !ipoib_mlx5_tx_post_one(sq, packets[taken]))
			break;
		taken += posted ?: 1;
	}
	return taken;
}

static __rte_always_inline uint16_t
tx_burst(struct ibex_sq *sq, struct rte_mbuf **packets, uint16_t count, bool avx2)
{
	struct ipoib *ipoib = ipoib_of(sq->txq.queue.port);

	ipoib_tx_enter(&sq->txq);
	if (unlikely(!ibex_sq_is_ready(sq))) {
		ipoib_tx_exit(&sq->txq);
		return 0;
	}
	ibex_sq_prefetch(sq);
	/* A single frame has its own copy of the fast path, from which all loops fall away. */
	if (count != 1 || !ud_has_room(sq, UD_WQEBBS) ||
	    post_batch(sq, ipoib, packets, 1, false) == 0)
		count = post_all(sq, packets, count, avx2);
	if (likely(count > 0)) {
		ibex_sq_ring_doorbell(sq);
		ibex_sq_poll_lazily(sq);
	} else if (ibex_queue_state(&sq->txq.queue) == IBEX_QUEUE_RUNNING) {
		ibex_sq_complete_all(sq);
	}
	ipoib_tx_exit(&sq->txq);
	return count;
}

static uint16_t
tx_burst_scalar(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(txq, packets, count, false);
}

static uint16_t
tx_burst_avx2(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(txq, packets, count, true);
}

struct ibex_tx_burst
ipoib_mlx5_tx_select_burst(const struct ibex_port *port __rte_unused)
{
	return ibex_may_use_avx2() ? (struct ibex_tx_burst){tx_burst_avx2, "Vector AVX2, IPoIB"} :
				     (struct ibex_tx_burst){tx_burst_scalar, "Scalar, IPoIB"};
}
