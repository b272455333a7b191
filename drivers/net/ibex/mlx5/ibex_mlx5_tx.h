/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The Tx burst functions of the direct Ethernet datapath. Each instruction set compiles this file,
 * and supplies tx_pack(). ibex_mlx5_sq.h describes the two rings and their indexes.
 *
 * A burst picks a WQE format for its first packet, posts as many leading packets as suit that
 * format, and repeats. It rings the doorbell once, at its end. The formats are:
 *
 *   tx_post_mpw()      control, Ethernet, and a data segment for each packet
 *   tx_post_inlined()  control, Ethernet, and a copy of each small packet
 *   tx_post_sends()    a WQEBB for each packet: control, Ethernet with 18 inline bytes, data
 *   tx_post_tso()      a WQE for each packet: control, Ethernet with all headers, data
 *
 * None of these writes a WQE that wraps round the end of the ring, and none drops a packet. If one
 * posts nothing, ibex_mlx5_tx_post_one() takes the first packet: that slow path handles any packet
 * at any place in the ring. No function writes to a packet, because its mbuf may be shared.
 */

#ifndef IBEX_MLX5_TX_H
#define IBEX_MLX5_TX_H

#include "ibex_mlx5.h"
#include "ibex_mlx5_sq.h"

/* The packets of one WQE are freed together, so a longer WQE would hold more mbufs back. */
#define MPW_MAX_PACKETS 32U
#define MPW_HEADER_SEGS 2U /* the control segment and the Ethernet segment */

struct tx_totals {
	uint64_t bytes;
	uint64_t slow_free; /* nonzero if any of the packets needs the slow free */
};

/*
 * Write a data segment for each of some leading packets that tx_is_single_segment() accepts, and
 * copy their pointers to `stored`. Returns how many, which may be 0. The caller does the rest.
 */
static __rte_always_inline unsigned int tx_pack(const struct ibex_sq *sq, union wqe_seg *data,
						struct rte_mbuf **stored,
						struct rte_mbuf *const *packets, unsigned int count,
						struct tx_totals *totals, bool fast_free);

/*
 * Returns whether the packet has one segment, a valid length and one lkey. A length below the
 * minimum makes the unsigned difference huge, so one comparison tests both bounds.
 */
static __rte_always_inline bool
tx_is_single_segment(struct ibex_txq *txq, const struct rte_mbuf *mbuf)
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
	else if (unlikely(totals->slow_free != 0))
		ibex_sq_use_slow_free(sq, packets[count - 1]);
}

static __rte_always_inline bool
tx_is_sctp(uint64_t flags)
{
	return (flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_SCTP_CKSUM;
}

/* The free WQE segments before the end of the ring. */
static __rte_always_inline unsigned int
tx_contiguous_segs(const struct ibex_sq *sq)
{
	return RTE_MIN(ibex_sq_avail_wqebbs(sq),
		       sq->wqebb_mask + 1U - (sq->wqebb_head & sq->wqebb_mask)) *
	       WQEBB_SEGS;
}

/* Post leading single-segment packets in one multi-packet WQE. Returns how many. */
static __rte_always_inline unsigned int
tx_post_mpw(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int wanted,
	    uint64_t offloads, bool fast_free)
{
	unsigned int first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	unsigned int first_packet = sq->packet_head & sq->packet_mask;
	unsigned int avail = tx_contiguous_segs(sq);
	union wqe_seg *wqe = &sq->segs[first_wqebb * WQEBB_SEGS];
	union wqe_seg *data = &wqe[MPW_HEADER_SEGS];
	struct rte_mbuf **stored = &sq->packets[first_packet];
	struct tx_totals totals = {0};
	unsigned int count;

	if (unlikely(avail == 0))
		return 0;
	wanted = RTE_MIN(wanted, MPW_MAX_PACKETS);
	wanted = RTE_MIN(wanted, avail - MPW_HEADER_SEGS);
	wanted = RTE_MIN(wanted, sq->packet_mask + 1 - first_packet);
	for (unsigned int seg = 0; seg < wanted; seg += WQEBB_SEGS)
		rte_prefetch0_write(&data[seg]);

	for (count = tx_pack(sq, data, stored, packets, wanted, &totals, fast_free); count < wanted;
	     count++) {
		struct rte_mbuf *mbuf = packets[count];

		if (unlikely(!tx_is_single_segment(&sq->txq, mbuf)))
			break;
		totals.bytes += mbuf->data_len;
		if (!fast_free)
			totals.slow_free |= ibex_sq_needs_slow_free(sq, mbuf);
		ibex_wqe_set_data(&data[count], rte_pktmbuf_mtod(mbuf, uintptr_t), mbuf->data_len,
				  sq->txq.queue.mr_cache.lkey);
		stored[count] = mbuf;
	}
	if (unlikely(count == 0))
		return 0;

	wqe[1].eth = (struct wqe_eth_seg){.offloads = offloads};
	ibex_sq_commit(sq, count > 1 ? WQE_OPCODE_ENHANCED_MPW : MLX5_OPCODE_SEND,
		       MPW_HEADER_SEGS + count, count);
	tx_account(sq, packets, count, &totals, fast_free);
	return count;
}

/* Find the offloads of a packet. Returns false if it does not belong in this batch of SENDs. */
static __rte_always_inline bool
tx_send_offloads(const struct ibex_mlx5_txq *q, const struct rte_mbuf *mbuf, uint32_t vlan_length,
		 uint64_t *offloads)
{
	uint64_t flags = mbuf->ol_flags & q->sq.txq.offload_flags;

	/* A batch has VLAN tags on all packets or none: an untagged one may suit tx_post_mpw(). */
	if (ibex_tx_vlan_length(flags) != vlan_length || tx_is_sctp(flags) ||
	    (flags & (q->software_flags | RTE_MBUF_F_TX_TCP_SEG)) != 0)
		return false;
	*offloads = tx_wqe_offloads(mbuf, flags);
	return true;
}

/*
 * Post leading single-segment packets in one WQEBB each, with the first 18 bytes inline. Those
 * include the VLAN tag, if `vlan_length` asks for one. Returns how many.
 */
static __rte_always_inline unsigned int
tx_post_sends(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
	      bool has_offloads, uint32_t vlan_length, bool fast_free)
{
	const uint32_t copied = WQE_INLINE_L2_SIZE - vlan_length;
	struct ibex_sq *sq = &q->sq;
	/* To insert a VLAN tag, 16 bytes of the frame are read, so it must have that many. */
	const uint32_t shortest_rest = vlan_length > 0 ? WQE_SEG_SIZE - copied : 1;
	const uint32_t longest_rest = sq->txq.max_length - WQE_INLINE_L2_SIZE;
	uint64_t known_flags = UINT64_MAX, offloads = 0;
	struct tx_totals totals = {0};
	struct tx_batch batch;
	unsigned int count;

	wanted = tx_batch_begin(&batch, sq, RTE_MIN(wanted, tx_contiguous_segs(sq) / WQEBB_SEGS));
	for (count = 0; count < wanted; count++) {
		union wqe_seg *wqe = batch.wqe;
		uint8_t *copy = RTE_PTR_ADD(&wqe[1], offsetof(struct wqe_eth_seg, inline_start));
		struct rte_mbuf *mbuf = packets[count];
		const char *frame = rte_pktmbuf_mtod(mbuf, const char *);
		uint32_t rest = mbuf->data_len - copied;

		/*
		 * Equal flags mean equal offloads, except in a tunnel. UINT64_MAX equals no
		 * packet's flags, so it makes the next packet compute them again.
		 */
		if (unlikely(mbuf->ol_flags != known_flags)) {
			if (has_offloads && !tx_send_offloads(q, mbuf, vlan_length, &offloads))
				break;
			known_flags = (mbuf->ol_flags & IBEX_TX_TUNNEL) != 0 ? UINT64_MAX :
									       mbuf->ol_flags;
			totals.slow_free |= !RTE_MBUF_DIRECT(mbuf);
		}
		if (unlikely(!tx_batch_can_bulk_free(&batch, mbuf))) {
			if (mbuf->nb_segs != 1)
				break;
			totals.slow_free = true;
		}
		/* If `rest` is too small, the unsigned difference wraps and is too large. */
		if (unlikely(rest - shortest_rest > longest_rest - shortest_rest ||
			     !tx_batch_set_data(&batch, sq, &wqe[3], (uintptr_t)frame + copied,
						rest)))
			break;
		totals.bytes += rest;
		wqe[1].eth = (struct wqe_eth_seg){.offloads = offloads,
						  .inline_size = RTE_BE16(WQE_INLINE_L2_SIZE)};
		if (vlan_length > 0) {
			/* One 16-byte copy takes both MACs. The tag overwrites the other 4. */
			memcpy(copy, frame, WQE_SEG_SIZE);
			ibex_tx_write_vlan(copy, mbuf->vlan_tci);
			memcpy(copy + IBEX_VLAN_OFFSET + vlan_length, frame + IBEX_VLAN_OFFSET,
			       copied - IBEX_VLAN_OFFSET);
		} else {
			memcpy(copy, frame, copied);
		}
		tx_batch_add(&batch, mbuf, MLX5_OPCODE_SEND, WQEBB_SEGS);
	}
	if (unlikely(count == 0))
		return 0;
	tx_batch_end(&batch, sq, batch.wqe - WQEBB_SEGS);
	totals.bytes += count * WQE_INLINE_L2_SIZE;
	tx_account(sq, packets, count, &totals, fast_free);
	return count;
}

static __rte_always_inline unsigned int
tx_post_no_offloads(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
		    bool fast_free)
{
	if (likely(q->enhanced_mpw))
		return tx_post_mpw(&q->sq, packets, wanted, 0, fast_free);
	if (q->inline_size <= WQE_INLINE_L2_SIZE)
		return tx_post_sends(q, packets, wanted, false, 0, fast_free);
	return 0;
}

/* Post some leading packets and return how many. If none, the first takes the slow path. */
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
	/* Reading a CQE is usually a cache miss, so poll first only if a ring is too full. */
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

/*
 * Copy 16 bytes or more. The last store ends at the last byte and may overlap the one before, so
 * nothing beyond either buffer is touched.
 */
static __rte_always_inline void
tx_copy(uint8_t *target, const uint8_t *source, size_t length)
{
	for (size_t done = 0; done < length - WQE_SEG_SIZE; done += WQE_SEG_SIZE) {
		memcpy(target + done, source + done, WQE_SEG_SIZE);
		/* Without this, the compiler turns the loop into a call of memcpy(). */
		rte_compiler_barrier();
	}
	memcpy(target + length - WQE_SEG_SIZE, source + length - WQE_SEG_SIZE, WQE_SEG_SIZE);
}

/*
 * The same for 32 bytes or more. The usual lengths, up to 64, take two 32-byte copies that may
 * overlap.
 */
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
tx_count_same_offloads(const struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets,
		       unsigned int wanted, uint64_t offloads)
{
	const uint64_t mask = q->sq.txq.offload_flags;
	const uint64_t not_mpw = q->software_flags | RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_VLAN;
	/* A tunnel's offloads depend on its header lengths too, so equal flags are not enough. */
	const uint64_t known = (packets[0]->ol_flags & IBEX_TX_TUNNEL) != 0 ?
				       UINT64_MAX :
				       packets[0]->ol_flags & mask;
	unsigned int count;

	wanted = RTE_MIN(wanted, MPW_MAX_PACKETS);
	for (count = 1; count < wanted; count++) {
		uint64_t flags = packets[count]->ol_flags & mask;

		if (unlikely(flags != known) &&
		    ((flags & not_mpw) != 0 || tx_is_sctp(flags) ||
		     tx_wqe_offloads(packets[count], flags) != offloads))
			break;
	}
	return count;
}

static __rte_always_inline bool
tx_fits_inline(const struct ibex_mlx5_txq *q, const struct rte_mbuf *mbuf)
{
	return mbuf->data_len <= q->max_inline_packet && mbuf->data_len >= WQE_SEG_SIZE &&
	       mbuf->data_len <= q->sq.txq.max_length && mbuf->nb_segs == 1;
}

/* Copy leading small packets into one multi-packet WQE. Returns how many. */
static __rte_always_inline unsigned int
tx_post_inlined(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
		uint64_t offloads)
{
	struct ibex_sq *sq = &q->sq;
	union wqe_seg *wqe = ibex_sq_seg(sq, 0);
	unsigned int avail = RTE_MIN(tx_contiguous_segs(sq), WQE_MAX_SEGS);
	unsigned int ds = MPW_HEADER_SEGS;
	struct tx_totals totals = {0};
	unsigned int count;

	for (count = 0; count < wanted && tx_fits_inline(q, packets[count]); count++) {
		struct rte_mbuf *mbuf = packets[count];
		uint32_t length = mbuf->data_len;
		unsigned int end = ds + WQE_SEGS(sizeof(rte_be32_t) + length);

		if (end > avail)
			break;
		wqe[ds].data.byte_count = rte_cpu_to_be_32(length | MLX5_INLINE_SEG);
		tx_copy(RTE_PTR_ADD(&wqe[ds], sizeof(rte_be32_t)),
			rte_pktmbuf_mtod(mbuf, uint8_t *), length);
		ds = end;
		totals.bytes += length;
		totals.slow_free |= ibex_sq_needs_slow_free(sq, mbuf);
		sq->packets[(sq->packet_head + count) & sq->packet_mask] = mbuf;
	}
	if (count == 0)
		return 0;
	wqe[1].eth = (struct wqe_eth_seg){.offloads = offloads};
	ibex_sq_commit(sq, WQE_OPCODE_ENHANCED_MPW, ds, count);
	tx_account(sq, packets, count, &totals, false);
	return count;
}

/* Post leading packets without a VLAN tag or TSO in one multi-packet WQE. Returns how many. */
static __rte_always_inline unsigned int
tx_post_same_offloads(struct ibex_mlx5_txq *q, struct rte_mbuf *const *packets, unsigned int wanted,
		      uint64_t flags)
{
	uint64_t offloads = tx_wqe_offloads(packets[0], flags);
	unsigned int count = tx_count_same_offloads(q, packets, wanted, offloads);

	if (q->max_inline_packet > 0) {
		unsigned int not_inlined = 0;

		while (not_inlined < count && !tx_fits_inline(q, packets[not_inlined]))
			not_inlined++;
		if (not_inlined == 0)
			return tx_post_inlined(q, packets, count, offloads);
		count = not_inlined;
	}
	return tx_post_mpw(&q->sq, packets, count, offloads, false);
}

/*
 * Write the data segments of a packet, but for its first `skip` bytes, which must lie in its first
 * mbuf. Returns their number, or 0 if the packet needs the slow path.
 */
static __rte_always_inline unsigned int
tx_write_payload_segs(struct ibex_sq *sq, union wqe_seg *data, unsigned int avail,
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

		if (unlikely(count == avail || length == 0 ||
			     !ibex_mr_covers(cache, address, length)))
			return 0;
		ibex_wqe_set_data(&data[count++], address, length, cache->lkey);
		left -= length;
		skip = 0;
		mbuf = mbuf->next;
	} while (mbuf != NULL);
	return likely(left == 0) ? count : 0;
}

/* Post leading TSO packets that have the first one's flags and header lengths. Returns how many. */
static __rte_always_inline unsigned int
tx_post_tso(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int wanted,
	    uint64_t flags)
{
	const uint32_t vlan_length = ibex_tx_vlan_length(flags);
	const uint64_t layout = packets[0]->tx_offload, all_flags = packets[0]->ol_flags;
	const uint32_t header = ibex_tx_tso_header_length(packets[0], flags);
	const uint32_t mss = packets[0]->tso_segsz, max_payload = sq->txq.max_tso_payload;
	const unsigned int header_segs =
		1 + WQE_SEGS(offsetof(struct wqe_eth_seg, inline_start) + header + vlan_length);
	const struct wqe_eth_seg eth = {.offloads = tx_wqe_offloads(packets[0], flags),
					.inline_size = rte_cpu_to_be_16(header + vlan_length)};
	struct tx_totals totals = {.slow_free = !RTE_MBUF_DIRECT(packets[0])};
	union wqe_seg *last = NULL, *end;
	struct tx_batch batch;
	uint64_t extra_packets = 0;
	unsigned int count;

	/* All packets of the batch have the same header lengths and MSS, so check those once. */
	if (header + mss + vlan_length > sq->txq.max_length ||
	    ibex_tx_drop_reason(&sq->txq, packets[0], flags, 0) != IBEX_PACKETS)
		return 0;
	wanted = tx_batch_begin(&batch, sq, wanted);
	end = batch.wqe + tx_contiguous_segs(sq);
	for (count = 0; count < wanted; count++) {
		struct rte_mbuf *mbuf = packets[count];
		union wqe_seg *wqe = batch.wqe, *data = &wqe[header_segs];
		uint8_t *copy = RTE_PTR_ADD(&wqe[1], offsetof(struct wqe_eth_seg, inline_start));
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		uint32_t payload = mbuf->pkt_len - header;
		unsigned int data_segs = 1;

		/* An empty payload makes `payload - 1` wrap, so that one test rejects it too. */
		if (unlikely(mbuf->tx_offload != layout || mbuf->ol_flags != all_flags ||
			     payload - 1 >= max_payload || data >= end))
			break;
		if (likely(tx_batch_can_bulk_free(&batch, mbuf) &&
			   mbuf->data_len == mbuf->pkt_len)) {
			if (!tx_batch_set_data(&batch, sq, data, (uintptr_t)frame + header,
					       payload))
				break;
		} else {
			data_segs = tx_write_payload_segs(
				sq, data, RTE_MIN(end - data, IBEX_MAX_TX_SEGMENTS), mbuf, header);
			if (data_segs == 0)
				break;
			sq->unsignalled_mbufs += data_segs - 1;
			totals.slow_free = true;
		}
		wqe[1].eth = eth;
		if (vlan_length > 0) {
			/* The same overlapping stores as in tx_post_sends(). */
			memcpy(copy, frame, WQE_SEG_SIZE);
			ibex_tx_write_vlan(copy, mbuf->vlan_tci);
			copy += IBEX_VLAN_OFFSET + vlan_length;
			tx_copy_headers(copy, frame + IBEX_VLAN_OFFSET, header - IBEX_VLAN_OFFSET);
		} else {
			tx_copy_headers(copy, frame, header);
		}
		tx_batch_add(&batch, mbuf, MLX5_OPCODE_TSO, header_segs + data_segs);
		last = wqe;
		extra_packets += (payload - 1) / mss;
		totals.bytes += payload;
	}
	if (count == 0)
		return 0;
	tx_batch_end(&batch, sq, last);
	totals.bytes += (count + extra_packets) * (header + vlan_length);
	tx_account(sq, packets, count, &totals, false);
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, extra_packets);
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
		return tx_post_tso(&q->sq, packets, wanted, flags);
	/* A multi-packet WQE cannot insert a VLAN tag. */
	if (q->enhanced_mpw && (flags & RTE_MBUF_F_TX_VLAN) == 0)
		return tx_post_same_offloads(q, packets, wanted, flags);
	if (q->inline_size > WQE_INLINE_L2_SIZE || packets[0]->data_len <= q->max_inline_packet)
		return 0;
	if (q->max_inline_packet > 0)
		wanted = 1;
	if ((flags & RTE_MBUF_F_TX_VLAN) != 0)
		return tx_post_sends(q, packets, wanted, true, RTE_VLAN_HLEN, false);
	return tx_post_sends(q, packets, wanted, true, 0, false);
}

#endif /* IBEX_MLX5_TX_H */
