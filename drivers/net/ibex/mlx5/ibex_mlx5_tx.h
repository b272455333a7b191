/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The transmit burst. It is compiled once for each instruction set, which supplies tx_pack(). */

#ifndef IBEX_MLX5_TX_H
#define IBEX_MLX5_TX_H

#include "ibex_mlx5.h"
#include "ibex_mlx5_sq.h"

/* The packets of one WQE are freed together, so a longer one would hold more mbufs back. */
#define MPW_MAX_PACKETS 32U
#define MPW_TITLE_UNITS 2U

struct tx_totals {
	uint64_t bytes;
	uint64_t needs_care; /* nonzero if ibex_sq_needs_slow_free() is for any packet */
};

/*
 * Write a data segment for each of some leading packets that tx_is_simple() accepts, and store the
 * packets in `held`. Returns how many, which may be none: the caller goes on one at a time.
 */
static __rte_always_inline unsigned int tx_pack(const struct ibex_sq *sq, union wqe_seg *data,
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
		ibex_sq_use_slow_free(sq, packets[count - 1]);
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
	return RTE_MIN(ibex_sq_avail_wqebbs(sq),
		       sq->wqebb_mask + 1U - (sq->wqebb_head & sq->wqebb_mask)) *
	       WQEBB_SEGS;
}

/* Post leading simple packets in one multi-packet WQE that wraps neither ring. Returns how many. */
static __rte_always_inline unsigned int
tx_post_mpw(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int wanted,
	    uint64_t request, bool fast_free)
{
	unsigned int first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	unsigned int first_held = sq->packet_head & sq->packet_mask;
	unsigned int room = tx_unbroken_units(sq);
	union wqe_seg *wqe = &sq->segs[first_wqebb * WQEBB_SEGS];
	union wqe_seg *data = &wqe[MPW_TITLE_UNITS];
	struct rte_mbuf **held = &sq->packets[first_held];
	struct tx_totals totals = {0};
	unsigned int count;

	if (unlikely(room == 0))
		return 0;
	wanted = RTE_MIN(wanted, MPW_MAX_PACKETS);
	wanted = RTE_MIN(wanted, room - MPW_TITLE_UNITS);
	wanted = RTE_MIN(wanted, sq->packet_mask + 1 - first_held);
	for (unsigned int unit = 0; unit < wanted; unit += WQEBB_SEGS)
		rte_prefetch0_write(&data[unit]);

	for (count = tx_pack(sq, data, held, packets, wanted, &totals, fast_free); count < wanted;
	     count++) {
		struct rte_mbuf *mbuf = packets[count];

		if (unlikely(!tx_is_simple(&sq->txq, mbuf)))
			break;
		totals.bytes += mbuf->data_len;
		if (!fast_free)
			totals.needs_care |= ibex_sq_needs_slow_free(sq, mbuf);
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
	if (ibex_tx_vlan_length(flags) != tag || tx_is_sctp(flags) ||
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
	const uint32_t shortest_rest = tag > 0 ? WQE_SEG_SIZE - copied : 1;
	const uint32_t longest_rest = sq->txq.max_length - WQE_INLINE_L2_SIZE;
	uint64_t known_flags = UINT64_MAX, request = 0;
	struct tx_totals totals = {0};
	struct tx_series series;
	unsigned int count;

	wanted = tx_series_begin(&series, sq, RTE_MIN(wanted, tx_unbroken_units(sq) / WQEBB_SEGS));
	for (count = 0; count < wanted; count++) {
		union wqe_seg *wqe = series.wqe;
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
			memcpy(copy, frame, WQE_SEG_SIZE);
			ibex_tx_write_vlan(copy, mbuf->vlan_tci);
			memcpy(copy + IBEX_VLAN_OFFSET + tag, frame + IBEX_VLAN_OFFSET,
			       copied - IBEX_VLAN_OFFSET);
		} else {
			memcpy(copy, frame, copied);
		}
		tx_series_add(&series, mbuf, MLX5_OPCODE_SEND, WQEBB_SEGS);
	}
	if (unlikely(count == 0))
		return 0;
	tx_series_end(&series, sq, series.wqe - WQEBB_SEGS);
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
	if (unlikely(wanted > RTE_MIN(ibex_sq_avail_packets(sq), ibex_sq_avail_wqebbs(sq)))) {
		ibex_sq_poll(sq);
		if (ibex_queue_state(&sq->txq.queue) != IBEX_QUEUE_RUNNING)
			return 0;
		wanted = RTE_MIN(wanted, ibex_sq_avail_packets(sq));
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
	ibex_sq_ring_doorbell(sq);
	ibex_sq_poll(sq);
	return taken;
}

/* Copy 16 bytes or more, touching none beyond either end. */
static __rte_always_inline void
tx_copy(uint8_t *target, const uint8_t *source, size_t length)
{
	for (size_t done = 0; done < length - WQE_SEG_SIZE; done += WQE_SEG_SIZE) {
		memcpy(target + done, source + done, WQE_SEG_SIZE);
		/* Or the compiler makes this loop a call of memcpy(). */
		rte_compiler_barrier();
	}
	memcpy(target + length - WQE_SEG_SIZE, source + length - WQE_SEG_SIZE, WQE_SEG_SIZE);
}

/* The same for 32 bytes or more, of which there are seldom over 64. */
static __rte_always_inline void
tx_copy_headers(uint8_t *target, const uint8_t *source, size_t length)
{
	const size_t half = MLX5_SEND_WQE_BB / 2;

	memcpy(target, source, half);
	if (unlikely(length > 2 * half))
		tx_copy(target + half, source + half, length - half);
	else
		memcpy(target + length - half, source + length - half, half);
}

/* How many leading packets can share the first one's Ethernet segment in a multi-packet WQE. */
static __rte_always_inline unsigned int
tx_count_alike(const struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
	       uint64_t request)
{
	const uint64_t mask = q->sq.txq.offload_flags;
	const uint64_t apart = q->software_flags | RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_VLAN;
	/* In a tunnel the header lengths count too, so equal flags prove nothing. */
	const uint64_t known = (packets[0]->ol_flags & IBEX_TX_TUNNEL) != 0 ?
				       UINT64_MAX :
				       packets[0]->ol_flags & mask;
	unsigned int count;

	wanted = RTE_MIN(wanted, MPW_MAX_PACKETS);
	for (count = 1; count < wanted; count++) {
		uint64_t flags = packets[count]->ol_flags & mask;

		if (unlikely(flags != known) && ((flags & apart) != 0 || tx_is_sctp(flags) ||
						 tx_request(packets[count], flags) != request))
			break;
	}
	return count;
}

static __rte_always_inline bool
tx_fits_inline(const struct ibex_mlx5_txq *q, const struct rte_mbuf *mbuf)
{
	return mbuf->data_len <= q->whole_inline_size && mbuf->data_len >= WQE_SEG_SIZE &&
	       mbuf->data_len <= q->sq.txq.max_length && mbuf->nb_segs == 1;
}

/* Post leading small packets inside one multi-packet WQE. Returns how many. */
static __rte_always_inline unsigned int
tx_post_inlined(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
		uint64_t request)
{
	struct ibex_sq *sq = &q->sq;
	union wqe_seg *wqe = ibex_sq_seg(sq, 0);
	unsigned int room = RTE_MIN(tx_unbroken_units(sq), WQE_MAX_SEGS);
	unsigned int units = MPW_TITLE_UNITS;
	struct tx_totals totals = {0};
	unsigned int count;

	for (count = 0; count < wanted && tx_fits_inline(q, packets[count]); count++) {
		struct rte_mbuf *mbuf = packets[count];
		uint32_t length = mbuf->data_len;
		unsigned int end = units + WQE_SEGS(sizeof(rte_be32_t) + length);

		if (end > room)
			break;
		wqe[units].data.byte_count = rte_cpu_to_be_32(length | MLX5_INLINE_SEG);
		tx_copy(RTE_PTR_ADD(&wqe[units], sizeof(rte_be32_t)),
			rte_pktmbuf_mtod(mbuf, uint8_t *), length);
		units = end;
		totals.bytes += length;
		totals.needs_care |= ibex_sq_needs_slow_free(sq, mbuf);
		sq->packets[(sq->packet_head + count) & sq->packet_mask] = mbuf;
	}
	if (count == 0)
		return 0;
	wqe[1].eth = (struct wqe_eth_seg){.request = request};
	ibex_sq_commit(sq, WQE_OPCODE_ENHANCED_MPW, units, count);
	tx_account(sq, packets, count, &totals, false);
	return count;
}

/* Post leading packets without a tag or TSO in one multi-packet WQE. Returns how many. */
static __rte_always_inline unsigned int
tx_post_alike(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
	      uint64_t flags)
{
	uint64_t request = tx_request(packets[0], flags);
	unsigned int count = tx_count_alike(q, packets, wanted, request);

	if (q->whole_inline_size > 0) {
		unsigned int large = 0;

		while (large < count && !tx_fits_inline(q, packets[large]))
			large++;
		if (large == 0)
			return tx_post_inlined(q, packets, count, request);
		count = large;
	}
	return tx_post_mpw(&q->sq, packets, count, request, false);
}

/*
 * Write the pointers to a packet's bytes after its first `skip`, which end inside the first mbuf.
 * Returns how many units that took, or 0 if there is anything unusual about the packet.
 */
static __rte_always_inline unsigned int
tx_point_to_rest(struct ibex_sq *sq, union wqe_seg *data, unsigned int room,
		 const struct rte_mbuf *mbuf, uint32_t skip)
{
	struct ibex_mr_cache *cache = &sq->txq.queue.mr_cache;
	uint32_t left = mbuf->pkt_len - skip;
	unsigned int count = 0;

	if (mbuf->data_len < skip)
		return 0;
	if (mbuf->data_len == skip && mbuf->next != NULL) {
		mbuf = mbuf->next;
		skip = 0;
	}
	do {
		uintptr_t address = rte_pktmbuf_mtod_offset(mbuf, uintptr_t, skip);
		uint32_t length = mbuf->data_len - skip;

		if (unlikely(count == room || length == 0 ||
			     !ibex_mr_covers(cache, address, length)))
			return 0;
		ibex_wqe_set_data(&data[count++], address, length, cache->lkey);
		left -= length;
		skip = 0;
		mbuf = mbuf->next;
	} while (mbuf != NULL);
	return likely(left == 0) ? count : 0;
}

/* Post leading packets that have these very flags, one of which is TSO. Returns how many. */
static __rte_always_inline unsigned int
tx_post_large(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int wanted,
	      uint64_t flags)
{
	const uint32_t tag = ibex_tx_vlan_length(flags);
	const uint64_t layout = packets[0]->tx_offload, all_flags = packets[0]->ol_flags;
	const uint32_t header = ibex_tx_tso_header_length(packets[0], flags);
	const uint32_t mss = packets[0]->tso_segsz, max_payload = sq->txq.max_tso_payload;
	const unsigned int title =
		1 + WQE_SEGS(offsetof(struct wqe_eth_seg, inline_start) + header + tag);
	const struct wqe_eth_seg eth = {.request = tx_request(packets[0], flags),
					.inline_size = rte_cpu_to_be_16(header + tag)};
	struct tx_totals totals = {.needs_care = !RTE_MBUF_DIRECT(packets[0])};
	union wqe_seg *last = NULL, *end;
	struct tx_series series;
	uint64_t further = 0;
	unsigned int count;

	/* A flow's packets share their header lengths and MSS, so those are checked once. */
	if (header + mss + tag > sq->txq.max_length ||
	    ibex_tx_drop_reason(&sq->txq, packets[0], flags, 0) != IBEX_PACKETS)
		return 0;
	wanted = tx_series_begin(&series, sq, wanted);
	end = series.wqe + tx_unbroken_units(sq);
	for (count = 0; count < wanted; count++) {
		struct rte_mbuf *mbuf = packets[count];
		union wqe_seg *wqe = series.wqe, *data = &wqe[title];
		uint8_t *copy = RTE_PTR_ADD(&wqe[1], offsetof(struct wqe_eth_seg, inline_start));
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		uint32_t payload = mbuf->pkt_len - header;
		unsigned int pointers = 1;

		if (unlikely(mbuf->tx_offload != layout || mbuf->ol_flags != all_flags ||
			     payload - 1 >= max_payload || data >= end))
			break;
		if (likely(tx_series_is_ordinary(&series, mbuf) &&
			   mbuf->data_len == mbuf->pkt_len)) {
			if (!tx_series_point(&series, sq, data, (uintptr_t)frame + header, payload))
				break;
		} else {
			pointers = tx_point_to_rest(
				sq, data, RTE_MIN(end - data, IBEX_MAX_TX_SEGMENTS), mbuf, header);
			if (pointers == 0)
				break;
			sq->unsignalled_mbufs += pointers - 1;
			totals.needs_care = true;
		}
		wqe[1].eth = eth;
		if (tag > 0) {
			memcpy(copy, frame, WQE_SEG_SIZE);
			ibex_tx_write_vlan(copy, mbuf->vlan_tci);
			copy += IBEX_VLAN_OFFSET + tag;
			tx_copy_headers(copy, frame + IBEX_VLAN_OFFSET, header - IBEX_VLAN_OFFSET);
		} else {
			tx_copy_headers(copy, frame, header);
		}
		tx_series_add(&series, mbuf, MLX5_OPCODE_TSO, title + pointers);
		last = wqe;
		further += (payload - 1) / mss;
		totals.bytes += payload;
	}
	if (count == 0)
		return 0;
	tx_series_end(&series, sq, last);
	totals.bytes += (count + further) * (header + tag);
	tx_account(sq, packets, count, &totals, false);
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, further);
	return count;
}

/* Post some leading packets in the cheapest way that suits the first. Returns how many. */
static __rte_always_inline unsigned int
tx_post_offloaded(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
		  bool fast_free __rte_unused)
{
	uint64_t flags = packets[0]->ol_flags & q->sq.txq.offload_flags;

	if (unlikely((flags & q->software_flags) != 0 || tx_is_sctp(flags)))
		return 0;
	if ((flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
		return tx_post_large(&q->sq, packets, wanted, flags);
	/* A multi-packet WQE cannot give its packets a tag. */
	if (q->enhanced_mpw && (flags & RTE_MBUF_F_TX_VLAN) == 0)
		return tx_post_alike(q, packets, wanted, flags);
	if (q->inline_size > WQE_INLINE_L2_SIZE || packets[0]->data_len <= q->whole_inline_size)
		return 0;
	if (q->whole_inline_size > 0)
		wanted = 1;
	if ((flags & RTE_MBUF_F_TX_VLAN) != 0)
		return tx_post_sends(q, packets, wanted, true, RTE_VLAN_HLEN, false);
	return tx_post_sends(q, packets, wanted, true, 0, false);
}

#endif /* IBEX_MLX5_TX_H */
