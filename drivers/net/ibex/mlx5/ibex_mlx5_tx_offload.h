/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The transmit burst of a port with offloads, or one that inlines packets. */

#ifndef IBEX_MLX5_TX_OFFLOAD_H
#define IBEX_MLX5_TX_OFFLOAD_H

#include "ibex_mlx5_tx.h"

/* Copy 16 bytes or more, touching none beyond either end. */
static __rte_always_inline void
tx_copy(uint8_t *target, const uint8_t *source, size_t length)
{
	for (size_t done = 0; done < length - WQE_UNIT_SIZE; done += WQE_UNIT_SIZE) {
		memcpy(target + done, source + done, WQE_UNIT_SIZE);
		/* Or the compiler makes this loop a call of memcpy(). */
		rte_compiler_barrier();
	}
	memcpy(target + length - WQE_UNIT_SIZE, source + length - WQE_UNIT_SIZE, WQE_UNIT_SIZE);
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
	return mbuf->data_len <= q->whole_inline_size && mbuf->data_len >= WQE_UNIT_SIZE &&
	       mbuf->data_len <= q->sq.txq.max_length && mbuf->nb_segs == 1;
}

/* Post leading small packets inside one multi-packet WQE. Returns how many. */
static __rte_always_inline unsigned int
tx_post_inlined(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
		uint64_t request)
{
	struct ibex_sq *sq = &q->sq;
	union wqe_unit *wqe = ibex_sq_unit(sq, 0);
	unsigned int room = RTE_MIN(tx_unbroken_units(sq), WQE_MAX_UNITS);
	unsigned int units = MPW_TITLE_UNITS;
	struct tx_totals totals = {0};
	unsigned int count;

	for (count = 0; count < wanted && tx_fits_inline(q, packets[count]); count++) {
		struct rte_mbuf *mbuf = packets[count];
		uint32_t length = mbuf->data_len;
		unsigned int end = units + WQE_UNITS(sizeof(rte_be32_t) + length);

		if (end > room)
			break;
		wqe[units].data.byte_count = rte_cpu_to_be_32(length | MLX5_INLINE_SEG);
		tx_copy(RTE_PTR_ADD(&wqe[units], sizeof(rte_be32_t)),
			rte_pktmbuf_mtod(mbuf, uint8_t *), length);
		units = end;
		totals.bytes += length;
		totals.needs_care |= ibex_sq_needs_care(sq, mbuf);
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
tx_point_to_rest(struct ibex_sq *sq, union wqe_unit *data, unsigned int room,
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
	const uint32_t tag = ibex_tx_tag_length(flags);
	const uint64_t layout = packets[0]->tx_offload, all_flags = packets[0]->ol_flags;
	const uint32_t header = ibex_tx_tso_header_length(packets[0], flags);
	const uint32_t mss = packets[0]->tso_segsz, max_payload = sq->txq.max_tso_payload;
	const unsigned int title =
		1 + WQE_UNITS(offsetof(struct wqe_eth_seg, inline_start) + header + tag);
	const struct wqe_eth_seg eth = {.request = tx_request(packets[0], flags),
					.inline_size = rte_cpu_to_be_16(header + tag)};
	struct tx_totals totals = {.needs_care = !RTE_MBUF_DIRECT(packets[0])};
	union wqe_unit *last = NULL, *end;
	struct tx_series series;
	uint64_t further = 0;
	unsigned int count;

	/* A flow's packets share their header lengths and MSS, so those are checked once. */
	if (header + mss + tag > sq->txq.max_length ||
	    ibex_tx_fault(&sq->txq, packets[0], flags, 0) != IBEX_PACKETS)
		return 0;
	wanted = tx_series_begin(&series, sq, wanted);
	end = series.wqe + tx_unbroken_units(sq);
	for (count = 0; count < wanted; count++) {
		struct rte_mbuf *mbuf = packets[count];
		union wqe_unit *wqe = series.wqe, *data = &wqe[title];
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
			memcpy(copy, frame, WQE_UNIT_SIZE);
			ibex_tx_write_tag(copy, mbuf->vlan_tci);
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

#endif /* IBEX_MLX5_TX_OFFLOAD_H */
