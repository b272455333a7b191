/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The direct Rx burst of IPoIB. Its fast loop takes unicast IP packets of known neighbours that fit
 * one mbuf, and leaves any other CQE to ipoib_mlx5_receive_one(). The loop is compiled twice: for
 * packets without a GRH, whose LID identifies the sender, and for those with one.
 *
 * What only some ports need is done in passes of their own: before the loop the lookups in a large
 * table, and after it further local MACs, checksums and the RSS hash.
 */

#include "ipoib_mlx5_rx.h"

/* The most packets whose senders a burst looks up in stages at once. */
#define MAX_STAGED ((size_t)(2 * RX_REFILL_BATCH))

/* Make GCC forget how it computed a value, and so not keep what it derived from that. */
#define OPAQUE(variable) __asm__("" : "+r"(variable))

/*
 * The source LID, the flags and the source QPN are six adjacent bytes of the CQE, so one load tells
 * whether the sender is the same as the last. If only the two bytes after them differ, the sender
 * is merely looked up again.
 */
static __rte_always_inline uint64_t
source_word(const struct cqe *cqe)
{
	uint64_t word;

	memcpy(&word, &cqe->source_lid, sizeof(word));
	return word;
}

static __rte_always_inline const struct ipoib_grh *
grh_of(const struct ipoib_mlx5_rxq *q, const struct cqe *cqe)
{
	return RTE_PTR_ADD(q->elts.mbufs[be16toh(cqe->wqe_counter)], q->buffer_offset);
}

/* Complete an ipv4_header() that was made with a source of 0. */
static __rte_always_inline vec16_t
with_source(vec16_t header, ipoib_key_t source)
{
	return header | (vec16_t){0, rte_cpu_to_le_64(source >> IPOIB_KEY_SHIFT)};
}

/* What a loop keeps in registers. */
struct run {
	vec16_t rearm;
	vec16_t ipv4;
	uintptr_t buffer_offset;
	uint32_t length_range;
	struct rte_mbuf **elts;
	struct srq_wqe *spare;
	/* The next cached mbuf. The frame that it replaces goes `to_frames` bytes further on. */
	struct rte_mbuf **cached;
	uintptr_t to_frames;
	uint64_t bytes;
};

static __rte_always_inline struct run
run_begin(struct ipoib_mlx5_rxq *q, struct rte_mbuf **frames)
{
	return (struct run){
		.rearm = vec16_load(&q->rearm),
		.ipv4 = vec16_load(&q->rearm.packet_type),
		.buffer_offset = q->buffer_offset,
		.length_range = q->elts.first_size - MIN_FAST_LENGTH,
		.elts = q->elts.mbufs,
		.spare = wqe_at(q, q->spare),
		.cached = first_cached(q),
		.to_frames = (uintptr_t)frames - (uintptr_t)first_cached(q),
	};
}

/*
 * Deliver a packet with this header, and give its WQE a cached mbuf. Returns false if receive_one()
 * must take it, which then writes the spare's link again.
 */
static __rte_always_inline bool
run_take(const struct ipoib_mlx5_rxq *q, struct run *run, const struct cqe *cqe, vec16_t header)
{
	const rte_be16_t link = cqe->wqe_counter;
	struct rte_mbuf *mbuf, *replacement;
	size_t wqe_index;
	uint32_t length;

	run->spare->link.next_wqe_index = link;
	wqe_index = be16toh(link);
	length = rte_be_to_cpu_32(cqe->byte_count) - (uint32_t)IPOIB_GRH_TO_FRAME;
	mbuf = run->elts[wqe_index];
	/* A length below the minimum wraps to a huge one, so one comparison tests both limits. */
	if (unlikely(length - MIN_FAST_FRAME > run->length_range) ||
	    !make_frame(mbuf, RTE_PTR_ADD(mbuf, run->buffer_offset), header, run->ipv4))
		return false;
	vec16_store(rx_rearm_of(mbuf), run->rearm);
	mbuf->pkt_len = length;
	mbuf->data_len = length;
	run->bytes += length;
	*(struct rte_mbuf **)RTE_PTR_ADD(run->cached, run->to_frames) = mbuf;

	replacement = *run->cached++;
	OPAQUE(wqe_index);
	run->elts[wqe_index] = replacement;
	run->spare = wqe_at(q, wqe_index);
	run->spare->sges[0].addr = rte_cpu_to_be_64((uintptr_t)replacement + run->buffer_offset);
	return true;
}

/* Account for the `count` packets before `cqe`, and return that number. */
static __rte_always_inline unsigned int
run_end(struct ipoib_mlx5_rxq *q, const struct run *run, const struct cqe *cqe, unsigned int count)
{
	if (likely(count > 0))
		q->spare = rte_be_to_cpu_16(cqe[-1].wqe_counter);
	q->cached -= count;
	q->posted += count;
	q->cq.index += count;
	ibex_queue_count(&q->elts.rxq.queue, IBEX_BYTES, run->bytes);
	return count;
}

/*
 * Receive packets until one needs receive_one(), and return how many. `cqe` is new, and `limit` is
 * not 0. Each turn of the outer loop takes the packets of one sender.
 */
static __rte_always_inline unsigned int
fast_loop(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frames, size_t limit,
	  const bool by_gid)
{
	struct run run = run_begin(q, frames);
	struct rte_mbuf **const end = run.cached + limit;
	const uint8_t op_own = ibex_cqe_op_own(cqe);

	if (unlikely(!ibex_cqe_is_ok_uncompressed(op_own, op_own & MLX5_CQE_OWNER_MASK)))
		return 0;
	for (;;) {
		struct ipoib *ipoib = q->common.ipoib;
		const uint64_t source = source_word(cqe);
		struct rte_ibmgmt_gid gid;
		struct ipoib_path *path;
		vec16_t header;

		if (by_gid ? !find_by_gid(&ipoib->table, cqe, grh_of(q, cqe), &path) :
			     !find_by_lid(&ipoib->table, cqe, &path))
			break;
		if (by_gid)
			gid = grh_of(q, cqe)->sgid;
		header = ipv4_header(own_mac(ipoib), path->mac);
		do {
			if (by_gid) {
				const struct ipoib_grh *grh = grh_of(q, cqe);

				if (unlikely(!ipoib_same_gid(&grh->sgid, &gid)))
					break;
				if (unlikely(!ipoib_grh_is_valid(grh) ||
					     ipoib_gid_is_multicast(&grh->dgid)))
					goto done;
			}
			if (!run_take(q, &run, cqe, header))
				goto done;
			cqe++;
			if (run.cached == end || unlikely(cqe->op_own != op_own))
				goto done;
			rte_io_rmb();
		} while (likely(source_word(cqe) == source));
		/* This keeps the comparison above from going through a register. */
		rte_compiler_barrier();
	}
done:
	return run_end(q, &run, cqe, run.cached - (end - limit));
}

/* These are not inlined, because the loops would then run out of registers. */
static __rte_noinline unsigned int
fast_loop_by_lid(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frames,
		 size_t limit)
{
	return fast_loop(q, cqe, frames, limit, false);
}

static __rte_noinline unsigned int
fast_loop_by_gid(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frames,
		 size_t limit)
{
	return fast_loop(q, cqe, frames, limit, true);
}

/*
 * A lookup in a large table misses the cache twice in a row, and the fast loop is too long for the
 * processor to overlap those misses with the next packets'. So this finds the senders in stages,
 * each of which prefetches what the next reads. Returns for how many packets it has found them.
 */
static __rte_noinline size_t
find_all_by_lid(const struct ipoib_mlx5_rxq *q, const struct cqe *cqes, size_t limit,
		struct ipoib_path **paths)
{
	struct ipoib_table *table = &q->common.ipoib->table;
	const uint8_t owner = ibex_cq_owner(&q->cq, q->cq.index);
	ipoib_key_t keys[MAX_STAGED];
	size_t count, found;

#pragma GCC unroll 4
	for (count = 0; count < limit; count++) {
		if (unlikely(!is_received(cqes, owner) || has_grh(cqes)))
			break;
		keys[count] = lid_key(cqes++);
		ipoib_table_prefetch(table, keys[count]);
	}
#pragma GCC unroll 4
	for (found = 0; found < count; found++) {
		if (unlikely(!ipoib_table_try_path(table, keys[found], &paths[found])))
			break;
		rte_prefetch0(paths[found]);
	}
	return found;
}

static __rte_noinline unsigned int
staged_loop_by_lid(struct ipoib_mlx5_rxq *q, const struct cqe *cqes, struct rte_mbuf **frames,
		   size_t limit)
{
	struct ipoib_path *paths[MAX_STAGED];
	const size_t count = find_all_by_lid(q, cqes, RTE_MIN(limit, MAX_STAGED), paths);
	const vec16_t header = ipv4_header(own_mac(q->common.ipoib), 0);
	struct run run = run_begin(q, frames);
	size_t i;

#pragma GCC unroll 4
	for (i = 0; i < count; i++) {
		struct ipoib_path *path = paths[i];

		if (unlikely(!ipoib_path_use_for_rx(path)) ||
		    !run_take(q, &run, &cqes[i], with_source(header, path->mac)))
			break;
	}
	return run_end(q, &run, &cqes[i], i);
}

/* The same with a GRH. A key does not prove the GID, so here the stages only prefetch. */
static __rte_noinline unsigned int
staged_loop_by_gid(struct ipoib_mlx5_rxq *q, const struct cqe *cqes, struct rte_mbuf **frames,
		   size_t limit)
{
	struct ipoib_table *table = &q->common.ipoib->table;
	const uint8_t owner = ibex_cq_owner(&q->cq, q->cq.index);
	ipoib_key_t keys[MAX_STAGED];
	size_t count;

	limit = RTE_MIN(limit, MAX_STAGED);
	for (count = 0; count < limit && is_received(&cqes[count], owner); count++) {
		const ipoib_address_t address =
			source_address(&cqes[count], grh_of(q, &cqes[count]));

		keys[count] = ipoib_address_key(&address);
		ipoib_table_prefetch(table, keys[count]);
	}
	for (size_t i = 0; i < count; i++) {
		const ipoib_index_t index = ipoib_table_find(table, keys[i]);

		rte_prefetch0(&table->paths[index]);
		rte_prefetch0(&table->destinations[index]);
	}
	return fast_loop_by_gid(q, cqes, frames, limit);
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

/* Refilling only when the cache is empty would split most bursts into two loops. */
__rte_noinline void
ipoib_mlx5_refill_cache(struct ipoib_mlx5_rxq *q)
{
	if (q->buffer_offset != 0 &&
	    rte_mempool_get_bulk(q->elts.rxq.pool, (void **)first_cached(q) - RX_REFILL_BATCH,
				 RX_REFILL_BATCH) == 0)
		q->cached += RX_REFILL_BATCH;
}

/*
 * Run the fast loop from the next CQE, as far as the end of the CQ's array at most. Returns how
 * many it received.
 */
static __rte_always_inline unsigned int
receive_fast(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frames,
	     unsigned int wanted, bool may_stage)
{
	const struct ipoib *ipoib = q->common.ipoib;
	unsigned int count;

	if (unlikely(q->cached < RX_REFILL_BATCH)) {
		ipoib_mlx5_refill_cache(q);
		if (unlikely(q->cached == 0))
			return 0;
	}
	wanted = RTE_MIN(RTE_MIN(wanted, q->cached), q->cq.size - (q->cq.index & (q->cq.size - 1)));
	if (may_stage && unlikely(ipoib_table_is_large(&ipoib->table)))
		count = (has_grh(cqe) ? staged_loop_by_gid : staged_loop_by_lid)(q, cqe, frames,
										 wanted);
	else if (unlikely(has_grh(cqe)))
		count = fast_loop_by_gid(q, cqe, frames, wanted);
	else
		count = fast_loop_by_lid(q, cqe, frames, wanted);
	if (unlikely(__atomic_load_n(&ipoib->has_further_macs, __ATOMIC_RELAXED)))
		set_local_macs(ipoib, cqe, frames, count);
	if ((q->elts.rxq.queue.offloads & IPOIB_RX_SOFTWARE_OFFLOADS) != 0)
		ipoib_rx_do_offloads(ipoib, frames, count, q->elts.rxq.queue.offloads);
	return count;
}

/* Go on where the fast loop has stopped. `cqe` is the next CQE, and `wanted` is not 0. */
static __rte_noinline unsigned int
receive_rest(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frames,
	     unsigned int wanted)
{
	/* Staging anew after each packet that ends a run would take quadratic time. */
	bool may_stage = true;
	unsigned int delivered = 0;

	/*
	 * Dropped packets count against `wanted` too, so that a flood of them cannot prolong a
	 * burst.
	 */
	do {
		unsigned int count = receive_fast(q, cqe, &frames[delivered], wanted, may_stage);

		may_stage = count >= RX_REFILL_BATCH;
		if (count > 0) {
			delivered += count;
			wanted -= count;
			continue;
		}
		if (!ipoib_mlx5_receive_one(q, cqe, &frames[delivered]))
			break;
		if (frames[delivered] != NULL)
			ibex_queue_count(&q->elts.rxq.queue, IBEX_BYTES,
					 frames[delivered++]->pkt_len);
		wanted--;
	} while (wanted > 0 && (cqe = ibex_cq_peek(&q->cq)) != NULL);
	return delivered;
}

static __rte_always_inline unsigned int
receive(struct ipoib_mlx5_rxq *q, struct rte_mbuf **frames, unsigned int wanted)
{
	const struct cqe *cqe = ibex_cq_peek(&q->cq);
	unsigned int count;

	if (cqe == NULL) {
		ipoib_rxq_mark_polled(&q->common);
		return 0;
	}
	if (unlikely(wanted == 0))
		return 0;
	ipoib_table_enter(&q->common.ipoib->table, q->common.reader);
	count = receive_fast(q, cqe, frames, wanted, true);
	if (count < wanted && unlikely((cqe = ibex_cq_peek(&q->cq)) != NULL))
		count += receive_rest(q, cqe, &frames[count], wanted - count);
	update_dbrecs(q);
	ibex_queue_count(&q->elts.rxq.queue, IBEX_PACKETS, count);
	ipoib_table_exit(&q->common.ipoib->table, q->common.reader);
	return count;
}

/* The burst of a queue that is not running, or that has packets on the slow path. */
static __rte_noinline uint16_t
rx_burst_unusual(struct ipoib_mlx5_rxq *q, struct rte_mbuf **packets, uint16_t count)
{
	struct ibex_queue *queue = &q->elts.rxq.queue;
	unsigned int delivered = 0;

	if (ibex_queue_state(queue) != IBEX_QUEUE_RUNNING) {
		if (ibex_queue_enter(queue) != IBEX_QUEUE_RESTARTED)
			return 0;
		ibex_queue_recovered(queue);
	}
	if (q->common.slow_path_count != 0)
		delivered = ipoib_rx_from_slow_path(&q->common, packets, count);
	return delivered + receive(q, &packets[delivered], count - delivered);
}

static uint16_t
rx_burst(void *rxq, struct rte_mbuf **packets, uint16_t count)
{
	struct ipoib_mlx5_rxq *q = rxq;

	if (unlikely(ibex_queue_state(rxq) != IBEX_QUEUE_RUNNING || q->common.slow_path_count != 0))
		return rx_burst_unusual(q, packets, count);
	return receive(q, packets, count);
}

struct ibex_rx_burst
ipoib_mlx5_select_rx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_rx_burst){rx_burst, "Scalar, IPoIB"};
}
