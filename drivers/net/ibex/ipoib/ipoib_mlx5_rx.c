/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The direct Rx burst of IPoIB. receive_fast_loop() takes unicast IP packets without a GRH that fit
 * one mbuf, and leaves any other CQE to ipoib_mlx5_receive_one().
 */

#include "ipoib_mlx5_rx.h"
#include "pkt/ibex_pkt.h"

/* The shortest datagram, and its frame, that has all the bytes which ipoib_is_fast_path() reads. */
#define MIN_FAST_LENGTH (IPOIB_RX_PREFIX + IPOIB_FAST_PATH_BYTES)
#define MIN_FAST_FRAME (uint32_t)(MIN_FAST_LENGTH - IPOIB_GRH_TO_FRAME)

/*
 * The source LID, the flags and the source QPN are six adjacent bytes of the CQE, so one load tells
 * whether the sender is the same as the last. The shift drops the two bytes that follow them.
 */
static __rte_always_inline uint64_t
source_word(const struct cqe *cqe)
{
	rte_le64_t word;

	memcpy(&word, &cqe->source_lid, sizeof(word));
	return rte_le_to_cpu_64(word) << IPOIB_KEY_SHIFT;
}

/* Find the source MAC of a packet without a GRH. Returns false if receive_one() must take it. */
static __rte_always_inline bool
mac_of_source(struct ipoib_rxq *rxq, struct ipoib_table *table, const struct cqe *cqe,
	      rte_le64_t *mac)
{
	ipoib_key_t key = ipoib_unresolved_key_be(cqe->source_lid, cqe->flags_source_qpn);
	struct ipoib_path *path;

	if (unlikely(!ipoib_table_find_path(table, key, &path))) {
		__atomic_store_n(&rxq->unknown_sender, key, __ATOMIC_RELAXED);
		*mac = rte_cpu_to_le_64(key);
		return true;
	}
	*mac = rte_cpu_to_le_64(path->mac);
	return ipoib_path_use_for_rx(path);
}

/*
 * Receive packets until one needs receive_one(). `frames` comes filled with free mbufs, and each
 * packet changes places with one of them. Returns the first element of `frames` that is unused. The
 * caller updates the indexes.
 *
 * This is not inlined, because the loop would then run out of registers.
 */
static __rte_noinline struct rte_mbuf **
receive_fast_loop(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frames,
		  struct rte_mbuf **end)
{
	struct ipoib *ipoib = q->common.ipoib;
	struct ipoib_table *table = &ipoib->table;
	const vec16_t own_mac = {
		0, rte_cpu_to_le_64(__atomic_load_n(&ipoib->local_macs[0], __ATOMIC_RELAXED))};
	const uint32_t length_range = q->elts.first_size - MIN_FAST_LENGTH;
	const uint8_t owner = ibex_cq_owner(&q->cq, q->cq.index);
	const vec16_t rearm = vec16_load(&q->rearm);
	const vec16_t ipv4 = vec16_load(&q->rearm.packet_type);
	const uintptr_t buffer_offset = q->buffer_offset;
	struct srq_wqe *spare = wqe_at(q, q->spare);
	rte_le64_t source_mac = 0;
	/* No source word has a low bit set, so the first packet always looks its sender up. */
	uint64_t last_source = 1;
	uint32_t bytes = 0;

#pragma GCC unroll 4
	for (; frames != end; frames++, cqe++) {
		struct rte_mbuf **elt, *mbuf, *replacement;
		rte_be16_t ether_type, link;
		uint32_t length;
		uint8_t *frame;
		size_t wqe_index;

		if (unlikely(!ibex_cqe_is_ok_uncompressed(ibex_cqe_op_own(cqe), owner)))
			break;
		rte_io_rmb();
		if (source_word(cqe) != last_source) {
			if (unlikely((cqe->flags_source_qpn & RTE_BE32(CQE_HAS_GRH)) != 0))
				break;
			last_source = source_word(cqe);
			if (unlikely(!mac_of_source(&q->common, table, cqe, &source_mac)))
				break;
		}
		length = rte_be_to_cpu_32(cqe->byte_count) - (uint32_t)IPOIB_GRH_TO_FRAME;
		link = cqe->wqe_counter;
		/* If the loop breaks below, receive_one() writes the same link again. */
		spare->link.next_wqe_index = link;
		wqe_index = be16toh(link);
		elt = &q->elts.mbufs[wqe_index];
		mbuf = *elt;
		frame = RTE_PTR_ADD(mbuf, buffer_offset + IPOIB_GRH_TO_FRAME);
		memcpy(&ether_type, frame + IPOIB_BORROWED_HEADROOM, sizeof(ether_type));
		/*
		 * A length below the minimum wraps to a huge one, so one comparison tests both
		 * limits.
		 */
		if (unlikely(length - MIN_FAST_FRAME > length_range ||
			     !ipoib_is_fast_path(ether_type, frame + RTE_ETHER_HDR_LEN)))
			break;

		vec16_store(&mbuf->packet_type, ipv4);
		if (unlikely(ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4)))
			mbuf->packet_type = ipoib_packet_type(ether_type);
		memcpy(frame + 2 * RTE_ETHER_ADDR_LEN, &ether_type, sizeof(ether_type));
		/*
		 * The MACs are written back to front, with stores that are wider than they are. A
		 * key has its MAC in its last six bytes. The two before it land on the destination
		 * MAC, which the next store writes, and the first ten bytes of that store land on
		 * the GRH.
		 */
		memcpy(frame + 2 * RTE_ETHER_ADDR_LEN - sizeof(source_mac), &source_mac,
		       sizeof(source_mac));
		vec16_store(frame + RTE_ETHER_ADDR_LEN - sizeof(own_mac), own_mac);
		vec16_store(rx_rearm_of(mbuf), rearm);
		mbuf->pkt_len = length;
		mbuf->data_len = length;
		bytes += length;

		replacement = *frames;
		*frames = mbuf;
		*elt = replacement;
		spare = wqe_at(q, wqe_index);
		spare->sges[0].addr = rte_cpu_to_be_64((uintptr_t)replacement + buffer_offset);
	}
	ibex_queue_count(&q->elts.rxq.queue, IBEX_BYTES, bytes);
	return frames;
}

/* Replace the port's own MAC with that of the QP which received each frame. */
static __rte_noinline void
set_local_macs(const struct ipoib *ipoib, const struct cqe *cqes, struct rte_mbuf **frames,
	       unsigned int count)
{
	struct rte_ether_addr mac = {0};
	uint32_t last_qpn = UINT32_MAX;

	for (unsigned int i = 0; i < count; i++) {
		uint32_t qpn = rte_be_to_cpu_32(cqes[i].opcode_qpn) & CQE_QPN_MASK;

		if (qpn != last_qpn)
			mac = ipoib_mac_of_key(ipoib_local_mac(ipoib, qpn));
		last_qpn = qpn;
		memcpy(rte_pktmbuf_mtod(frames[i], void *), &mac, sizeof(mac));
	}
}

/* Run the fast loop, as far as the end of the CQ's array at most. Returns how many it received. */
static __rte_always_inline unsigned int
receive_fast(struct ipoib_mlx5_rxq *q, struct rte_mbuf **frames, unsigned int wanted)
{
	uint32_t index = q->cq.index & (q->cq.size - 1);
	unsigned int limit = RTE_MIN(RTE_MIN(wanted, q->cached), q->cq.size - index);
	const struct cqe *first = &q->cq.entries[index].cqe;
	unsigned int count;

	memcpy(frames, first_cached(q), limit * sizeof(*frames));
	count = receive_fast_loop(q, first, frames, frames + limit) - frames;
	if (likely(count > 0))
		q->spare = rte_be_to_cpu_16(first[count - 1].wqe_counter);
	if (unlikely(__atomic_load_n(&q->common.ipoib->has_further_macs, __ATOMIC_RELAXED)))
		set_local_macs(q->common.ipoib, first, frames, count);
	q->cached -= count;
	q->posted += count;
	q->cq.index += count;
	return count;
}

static __rte_noinline void
verify_checksums(struct rte_mbuf **frames, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		frames[i]->ol_flags |= ibex_pkt_verify_cksums(frames[i]);
}

/* `cqe` is the next CQE, and `wanted` is not 0. */
static __rte_always_inline unsigned int
receive(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frames,
	unsigned int wanted)
{
	struct ibex_queue *queue = &q->elts.rxq.queue;
	unsigned int delivered = 0;

	/*
	 * Dropped packets count against `wanted` too, so that a flood of them cannot prolong a
	 * burst.
	 */
	do {
		unsigned int count;

		/* Refilling only when the cache is empty would split most bursts into two loops. */
		if (q->cached < RX_REFILL_BATCH && q->buffer_offset != 0 &&
		    rte_mempool_get_bulk(q->elts.rxq.pool,
					 (void **)first_cached(q) - RX_REFILL_BATCH,
					 RX_REFILL_BATCH) == 0)
			q->cached += RX_REFILL_BATCH;
		count = receive_fast(q, &frames[delivered], wanted);
		if (likely(count > 0)) {
			if (unlikely((queue->offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM) != 0))
				verify_checksums(&frames[delivered], count);
			delivered += count;
			wanted -= count;
			continue;
		}
		if (!ipoib_mlx5_receive_one(q, cqe, &frames[delivered]))
			break;
		if (frames[delivered] != NULL)
			ibex_queue_count(queue, IBEX_BYTES, frames[delivered++]->pkt_len);
		wanted--;
	} while (wanted > 0 && (cqe = ibex_cq_peek(&q->cq)) != NULL);
	update_dbrecs(q);
	ibex_queue_count(queue, IBEX_PACKETS, delivered);
	return delivered;
}

static uint16_t
rx_burst(void *rxq, struct rte_mbuf **packets, uint16_t count)
{
	struct ipoib_mlx5_rxq *q = rxq;
	struct ibex_queue *queue = rxq;
	unsigned int delivered = 0;
	const struct cqe *cqe;

	if (unlikely(ibex_queue_state(queue) != IBEX_QUEUE_RUNNING)) {
		if (ibex_queue_enter(queue) != IBEX_QUEUE_RESTARTED)
			return 0;
		ibex_queue_recovered(queue);
	}
	if (unlikely(q->common.slow_path_count != 0))
		delivered = ipoib_rx_from_slow_path(&q->common, packets, count);
	cqe = ibex_cq_peek(&q->cq);
	if (cqe == NULL)
		ipoib_rxq_mark_polled(&q->common);
	if (cqe == NULL || delivered == count)
		return delivered;
	ipoib_table_enter(&q->common.ipoib->table, q->common.reader);
	delivered += receive(q, cqe, &packets[delivered], count - delivered);
	ipoib_table_exit(&q->common.ipoib->table, q->common.reader);
	return delivered;
}

struct ibex_rx_burst
ipoib_mlx5_select_rx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_rx_burst){rx_burst, "Scalar, IPoIB"};
}
