/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The direct Rx burst of IPoIB. It reads the CQ and refills the SRQ that the port's QPs share.
 *
 * An SRQ is not a ring but a linked list in an array of WQEs. A CQE gives the index of its WQE in
 * wqe_counter, and WQEs of different QPs may complete in any order. The doorbell record counts the
 * WQEs that have ever been posted. mlx5_post_srq_recv() in rdma-core's srq.c is the reference.
 *
 * These hold between bursts:
 * - WQE i points to the mbufs at index i of `elts`, and always has mbufs. A packet is delivered
 *   only once its replacement is at hand; otherwise its CQE stays in the CQ.
 * - All WQEs but one are posted or completed. The adapter reads a WQE's link when it takes the WQE,
 *   so the last posted one must already link to a successor: the `spare`. To consume a CQE, the
 *   burst links the spare to the completed WQE, posts the spare, and makes the completed one the
 *   new spare.
 * - The buffers of a WQE hold the longest datagram of any MTU, because a longer packet than its WQE
 *   would put the QP in error. What exceeds the mbufs lands in the overflow buffer.
 * - The CQ has an entry for each WQE.
 *
 * receive_fast_loop() takes unicast IP packets without a GRH that fit one mbuf. receive_one() takes
 * any CQE.
 */

#include "ipoib_mlx5.h"
#include "pkt/ibex_pkt.h"

/* The parts of flags_rqpn in struct mlx5_cqe64, as rdma-core's providers/mlx5/cq.c reads them. */
#define CQE_SOURCE_QPN_MASK 0xffffffU
#define CQE_HAS_GRH 0x30000000U

/* The shortest datagram, and its frame, that has all the bytes which ipoib_is_fast_path() reads. */
#define MIN_FAST_LENGTH (IPOIB_RX_PREFIX + IPOIB_FAST_PATH_BYTES)
#define MIN_FAST_FRAME (uint32_t)(MIN_FAST_LENGTH - IPOIB_GRH_TO_FRAME)

/* A WQE of the SRQ. Both segment types are from rdma-core's mlx5dv.h. */
struct srq_wqe {
	struct mlx5_wqe_srq_next_seg link;
	struct mlx5_wqe_data_seg sges[];
};

struct ipoib_mlx5_rxq {
	struct ibex_rx_elts elts;

	struct ibex_cq cq;
	void *wqes;
	size_t wqe_size;
	uint16_t spare;
	uint16_t posted; /* The doorbell record's count of WQEs, which wraps at 16 bits. */
	volatile rte_be32_t *dbrec;

	/*
	 * From an mbuf to its GRH. If this is constant and the pool has one lkey, a refill writes
	 * only the address of a WQE. Otherwise it is 0, `mbuf_cache` stays empty, and the fast loop
	 * takes nothing.
	 */
	uintptr_t buffer_offset;
	struct rx_rearm rearm; /* the mbuf fields of a new IPv4 frame */
	struct cqe error; /* the CQE that failed the queue */

	/* Free mbufs for the fast loop. They are the last `cached` of the array. */
	unsigned int cached;
	struct rte_mbuf *mbuf_cache[2 * RX_REFILL_BATCH];

	struct ipoib_rxq common;
};

static __rte_always_inline struct srq_wqe *
wqe_at(const struct ipoib_mlx5_rxq *q, size_t wqe_index)
{
	return RTE_PTR_ADD(q->wqes, wqe_index * q->wqe_size);
}

static __rte_always_inline struct rte_mbuf **
first_cached(struct ipoib_mlx5_rxq *q)
{
	return &q->mbuf_cache[RTE_DIM(q->mbuf_cache) - q->cached];
}

static void
wqe_set_buffers(struct ipoib_mlx5_rxq *q, uint32_t wqe_index)
{
	struct ibv_sge sges[IBEX_MAX_RX_SGES];
	struct srq_wqe *wqe = wqe_at(q, wqe_index);
	unsigned int count = ibex_rx_elts_to_sges(&q->elts, wqe_index, sges);

	for (unsigned int i = 0; i < count; i++)
		mlx5dv_set_data_seg(&wqe->sges[i], sges[i].length, sges[i].lkey, sges[i].addr);
	/* The invalid lkey ends a scatter list that is shorter than its WQE. */
	if (sizeof(*wqe) + count * sizeof(*wqe->sges) < q->wqe_size)
		mlx5dv_set_data_seg(&wqe->sges[count], 0, MLX5_INVALID_LKEY, 0);
}

/* Consume the next CQE: link the spare WQE to the completed one, post it, and swap their roles. */
static inline void
repost_wqe(struct ipoib_mlx5_rxq *q, const struct cqe *cqe)
{
	wqe_at(q, q->spare)->link.next_wqe_index = cqe->wqe_counter;
	q->spare = rte_be_to_cpu_16(cqe->wqe_counter);
	q->posted++;
	q->cq.index++;
}

/*
 * The CQ has one entry for each WQE, so it cannot overrun if its consumer index is updated first.
 */
static inline void
update_dbrecs(const struct ipoib_mlx5_rxq *q)
{
	ibex_cq_update_ci(&q->cq);
	rte_io_wmb();
	*q->dbrec = rte_cpu_to_be_32(q->posted);
}

static bool
is_lost_packet(const struct cqe *cqe)
{
	return !ibex_cqe_is_error(cqe) || cqe->syndrome != MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
}

/*
 * Take any CQE, and set *frame if it yields one. Returns false if the burst should end, for lack of
 * mbufs or after an error.
 */
static __rte_noinline bool
receive_one(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frame)
{
	struct ibex_rxq *rxq = &q->elts.rxq;
	uint32_t source = rte_be_to_cpu_32(cqe->flags_source_qpn);
	uint32_t length = rte_be_to_cpu_32(cqe->byte_count);
	uint16_t wqe_index = rte_be_to_cpu_16(cqe->wqe_counter);

	*frame = NULL;
	if (unlikely(ibex_cqe_is_error(cqe))) {
		ibex_queue_count(&rxq->queue, IBEX_COMPLETION_ERRORS, is_lost_packet(cqe));
		q->error = *cqe;
		repost_wqe(q, cqe);
		ibex_queue_fail(&rxq->queue);
		return false;
	}
	if (length > q->elts.capacity) {
		ibex_queue_count(&rxq->queue, IBEX_TOO_LONG, 1);
	} else {
		struct rte_mbuf *packet = ibex_rx_elts_take(&q->elts, wqe_index, length);

		if (packet == NULL)
			return false;
		wqe_set_buffers(q, wqe_index);
		*frame = ipoib_rx_frame(&q->common, packet, rte_be_to_cpu_16(cqe->source_lid),
					source & CQE_SOURCE_QPN_MASK, (source & CQE_HAS_GRH) != 0);
	}
	repost_wqe(q, cqe);
	return true;
}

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
	const vec16_t own_mac = {0,
				 rte_cpu_to_le_64(__atomic_load_n(&ipoib->mac, __ATOMIC_RELAXED))};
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
		if (!receive_one(q, cqe, &frames[delivered]))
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
	if (cqe == NULL || delivered == count)
		return delivered;
	ipoib_table_enter(&q->common.ipoib->table, q->common.reader);
	delivered += receive(q, cqe, &packets[delivered], count - delivered);
	ipoib_table_exit(&q->common.ipoib->table, q->common.reader);
	return delivered;
}

static struct ipoib_mlx5_rxq *
rxq_of(struct ibex_rxq *rxq)
{
	return container_of(rxq, struct ipoib_mlx5_rxq, elts.rxq);
}

/* Take the SRQ over from libmlx5, and link its WQEs into a circle whose last is the spare. */
static int
srq_map(struct ipoib_mlx5_rxq *q)
{
	struct ibex_port *port = q->elts.rxq.queue.port;
	struct mlx5dv_srq ring = {0};
	struct mlx5dv_obj object = {.srq = {q->elts.rxq.rq.srq, &ring}};
	int error = mlx5dv_init_obj(&object, MLX5DV_OBJ_SRQ);

	if (error == 0 && (ring.head != 0 || ring.tail < q->elts.count - 1))
		error = EOPNOTSUPP;
	if (error != 0)
		return PORT_ERROR(port, error, "map the Rx queue");
	q->wqes = ring.buf;
	q->wqe_size = ring.stride;
	q->dbrec = ring.dbrec;
	for (uint32_t wqe_index = 0; wqe_index < q->elts.count; wqe_index++)
		wqe_at(q, wqe_index)->link.next_wqe_index =
			rte_cpu_to_be_16((wqe_index + 1) % q->elts.count);
	q->spare = q->elts.count - 1;
	q->posted = q->elts.count - 1;
	return 0;
}

/*
 * The fast loop refills a WQE without writing its lkey. So it is enabled only if the pool has one
 * lkey, and every WQE has that lkey already.
 */
static void
enable_fast_loop(struct ipoib_mlx5_rxq *q)
{
	struct ibex_rxq *rxq = &q->elts.rxq;
	rte_be32_t lkey;

	q->buffer_offset = 0;
	if (ibex_pool_is_pinned(rxq->pool) ||
	    !ibex_mr_pool_lkey(&rxq->queue.port->dev->mr_table, rxq->pool, &lkey))
		return;
	for (uint32_t wqe_index = 0; wqe_index < q->elts.count; wqe_index++)
		if (wqe_at(q, wqe_index)->sges[0].lkey != lkey)
			return;
	q->buffer_offset =
		sizeof(struct rte_mbuf) + rte_pktmbuf_priv_size(rxq->pool) + IPOIB_GRH_OFFSET;
}

/* Size the buffers of a WQE for the longest datagram, with the overflow buffer for the excess. */
static void
configure_elts(struct ibex_rx_elts *elts)
{
	struct ibex_rxq *rxq = &elts->rxq;
	uint32_t buffer_size = rxq->buffer_size;

	rxq->segments = ipoib_rx_segments(rxq);
	elts->segments = rxq->segments;
	elts->count = ibex_rxq_wqe_count(rxq);
	elts->first_offset = IPOIB_GRH_OFFSET;
	elts->overflow.length =
		IPOIB_MAX_IB_MTU - RTE_MIN(rxq->segments * buffer_size, IPOIB_MAX_IB_MTU);
}

static void
rings_destroy(struct ibex_rxq *rxq)
{
	ipoib_srq_destroy(&rxq_of(rxq)->common);
	ibex_cq_destroy(&rxq_of(rxq)->cq);
}

static int
rings_create(struct ipoib_mlx5_rxq *q)
{
	struct ibex_rxq *rxq = &q->elts.rxq;
	int ret = ibex_cq_create(&rxq->queue, &q->cq, q->elts.count, NULL);

	if (ret == 0)
		ret = ipoib_srq_create(&q->common, q->cq.verbs, q->elts.count - 1,
				       ibex_rx_elts_sge_count(&q->elts));
	if (ret == 0)
		ret = srq_map(q);
	if (ret < 0)
		rings_destroy(rxq);
	return ret;
}

static void
post_all(struct ipoib_mlx5_rxq *q)
{
	for (uint32_t wqe_index = 0; wqe_index < q->elts.count; wqe_index++)
		wqe_set_buffers(q, wqe_index);
	enable_fast_loop(q);
	update_dbrecs(q);
}

static int
rxq_create(struct ibex_rxq *rxq)
{
	struct ipoib_mlx5_rxq *q = rxq_of(rxq);
	struct ibex_port *port = rxq->queue.port;
	int ret = ipoib_rxq_open(&q->common, rxq);

	if (ret < 0)
		return ret;
	q->rearm =
		(struct rx_rearm){.data_off = IPOIB_FRAME_OFFSET,
				  .refcnt = 1,
				  .nb_segs = 1,
				  .port = port->data->port_id,
				  .packet_type = ipoib_packet_type(RTE_BE16(RTE_ETHER_TYPE_IPV4))};
	if (!rxq->queue.ctrl->created)
		configure_elts(&q->elts);
	if (rxq->rq.srq == NULL)
		ret = rings_create(q);
	/*
	 * A queue that is being rebuilt keeps its mbufs: the control thread may not use the pool.
	 */
	if (ret == 0 && rxq->queue.ctrl->created)
		post_all(q);
	return ret;
}

static int
rxq_start(struct ibex_rxq *rxq)
{
	struct ipoib_mlx5_rxq *q = rxq_of(rxq);
	int ret = ibex_rx_elts_alloc(&q->elts);

	if (ret < 0)
		ibex_rx_elts_free(&q->elts);
	else
		post_all(q);
	return ret;
}

static void
discard_cqes(struct ipoib_mlx5_rxq *q, unsigned int reason)
{
	const struct cqe *cqe;

	if (q->cq.verbs == NULL)
		return;
	while ((cqe = ibex_cq_peek(&q->cq)) != NULL) {
		ibex_queue_count(&q->elts.rxq.queue, reason, is_lost_packet(cqe));
		repost_wqe(q, cqe);
	}
	update_dbrecs(q);
}

static void
rxq_destroy(struct ibex_rxq *rxq)
{
	discard_cqes(rxq_of(rxq), IBEX_COMPLETION_ERRORS);
	rings_destroy(rxq);
}

/*
 * A stopped queue returns all its mbufs, but no command takes posted WQEs back from an SRQ, and the
 * SRQ must last as long as the QPs that keep the port's QPN. The QPs are in reset by now, so
 * nothing consumes a WQE until the next start has given them all new mbufs.
 *
 * That start rewrites WQEs which the adapter owns, and might have read ahead. Two measures keep
 * such a copy from directing a packet into an mbuf that is the application's again:
 * - Each WQE gets the invalid lkey, so one that the adapter reads from now on has no buffer.
 * - The port releases the MR table. If it was the last user, this deregisters the pool, and so also
 *   voids the lkey of a WQE that was read before the stop.
 *
 * With either, the packet ends in an error CQE, from which the queue recovers. If another port of
 * the device still uses the MR table, the driver has to rely on the adapter keeping no SRQ WQE
 * across the reset of all the SRQ's QPs.
 */
static int
rxq_stop(struct ibex_rxq *rxq)
{
	struct ipoib_mlx5_rxq *q = rxq_of(rxq);

	/* This comes first, because discarding a CQE posts its WQE again. */
	for (uint32_t i = 0; q->elts.rxq.rq.srq != NULL && i < q->elts.count; i++)
		wqe_at(q, i)->sges[0].lkey = RTE_BE32(MLX5_INVALID_LKEY);
	discard_cqes(q, IBEX_STOP_DISCARDS);
	ibex_port_put_memory(rxq->queue.port);
	rte_mempool_put_bulk(rxq->pool, (void **)first_cached(q), q->cached);
	q->cached = 0;
	ibex_rx_elts_free(&q->elts);
	return 0;
}

/* An Rx error is the error of a QP, so the SRQ and the CQ need no reset. */
static int
rxq_restart(struct ibex_rxq *rxq)
{
	ibex_cq_log_rx_error(&rxq->queue, &rxq_of(rxq)->error);
	ipoib_qps_find_failed(&rxq_of(rxq)->common);
	return 0;
}

static bool
rxq_has_cqe(const struct ibex_rxq *rxq)
{
	return ibex_cq_peek(&rxq_of((struct ibex_rxq *)rxq)->cq) != NULL;
}

static struct ibex_rx_burst
select_rx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_rx_burst){rx_burst, "Scalar, IPoIB"};
}

const struct ibex_rxq_ops ipoib_mlx5_rxq_ops = {
	.size = sizeof(struct ipoib_mlx5_rxq),
	.offloads = ipoib_rx_offloads,
	.create = rxq_create,
	.destroy = rxq_destroy,
	.start = rxq_start,
	.stop = rxq_stop,
	.restart = rxq_restart,
	.has_cqe = rxq_has_cqe,
	.select_burst = select_rx_burst,
};
