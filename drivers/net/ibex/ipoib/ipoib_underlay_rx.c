/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * An Rx queue on a borrowed QPN. It is the ordinary direct queue, whose SRQ still takes multicast
 * and the unicast of further local MACs, and an RQ, to which RSS brings all other unicast.
 *
 * The RQ is a ring, whose WQEs complete in order. These hold between bursts:
 * - WQE i points to the mbufs at index i of `elts`, and every WQE is posted or completed. A packet
 *   is delivered only once its replacement is at hand; otherwise its CQE stays in the CQ.
 * - The buffers of a WQE hold the longest datagram, as those of the SRQ do.
 * - The CQ has an entry for each WQE.
 *
 * The RQ has no number that a peer could know, so it exists only while the port is started.
 */

#include "ipoib_mlx5_rx.h"
#include "ipoib_underlay.h"
#include "port/ibex_raw.h"

struct underlay_rxq {
	struct ipoib_mlx5_rxq ud;

	/* Its struct ibex_rxq is a copy, which shares the pool and the counters of drops. */
	struct ibex_rx_elts elts;
	struct ibex_cq cq;
	uint32_t consumed; /* the WQEs since the last reset, never masked */
	uint32_t wqe_size;
	void *wqes;
	volatile rte_be32_t *dbrec;
	/* As in struct ipoib_mlx5_rxq. If it is 0, receive_one() takes every packet. */
	uintptr_t buffer_offset;
	bool ud_has_turn; /* It gets the odd packet of the next burst in which both have some. */

	struct ibv_qp *qp;
	uint32_t rq_number;
	struct cqe error; /* the CQE that failed the queue */
};

static struct underlay_rxq *
rxq_of(const struct ibex_rxq *rxq)
{
	return container_of((struct ibex_rxq *)(uintptr_t)rxq, struct underlay_rxq, ud.elts.rxq);
}

static __rte_always_inline struct ibex_queue *
queue_of(struct underlay_rxq *q)
{
	return &q->ud.elts.rxq.queue;
}

static __rte_always_inline struct mlx5_wqe_data_seg *
rq_wqe(const struct underlay_rxq *q, size_t index)
{
	return RTE_PTR_ADD(q->wqes, index * q->wqe_size);
}

static void
wqe_set_buffers(struct underlay_rxq *q, uint32_t index)
{
	ipoib_mlx5_write_sges(&q->elts, index, rq_wqe(q, index), q->wqe_size);
}

/* Post every consumed WQE again. The CQ's index comes first, so that it cannot overrun. */
static __rte_always_inline void
repost(const struct underlay_rxq *q)
{
	ibex_cq_update_ci(&q->cq);
	rte_io_wmb();
	*q->dbrec = rte_cpu_to_be_32((uint16_t)(q->consumed + q->elts.count));
}

/* The kernel attaches its QP to its own groups. The port gets its copy on the address QP. */
static bool
is_kernels_multicast(const struct cqe *cqe, const struct ipoib_grh *grh)
{
	return has_grh(cqe) && ipoib_gid_is_multicast(&grh->dgid);
}

/* Turn an mbuf that starts at its GRH into a frame, or return NULL. */
static __rte_noinline struct rte_mbuf *
make_any_frame(struct underlay_rxq *q, const struct cqe *cqe, struct rte_mbuf *packet)
{
	struct ipoib_completion completion = completion_of(cqe);

	if (is_kernels_multicast(cqe, rte_pktmbuf_mtod(packet, struct ipoib_grh *))) {
		ibex_queue_drop(queue_of(q), packet, IPOIB_COUNT_RX_UNDERLAY_MULTICAST);
		return NULL;
	}
	completion.checksums_ok = (cqe->checks & ALL_CHECKS) == ALL_CHECKS;
	return ipoib_rx_frame(&q->ud.common, packet, &completion);
}

/*
 * Take any CQE, and set *frame if it yields one. Returns false if the burst should end, for lack of
 * mbufs or after an error.
 */
static __rte_noinline bool
receive_one(struct underlay_rxq *q, const struct cqe *cqe, struct rte_mbuf **frame)
{
	const uint32_t length = rte_be_to_cpu_32(cqe->byte_count);
	const uint32_t index = q->consumed & (q->elts.count - 1);

	*frame = NULL;
	if (ibex_cqe_is_error(cqe)) {
		q->error = *cqe;
		return false;
	}
	if (length > q->elts.capacity) {
		const bool is_copy = is_kernels_multicast(cqe, ibex_rx_elts_data(&q->elts, index));

		ibex_queue_count(queue_of(q),
				 is_copy ? IPOIB_COUNT_RX_UNDERLAY_MULTICAST : IBEX_TOO_LONG, 1);
	} else {
		struct rte_mbuf *packet = ibex_rx_elts_take(&q->elts, index, length);

		if (packet == NULL)
			return false;
		wqe_set_buffers(q, index);
		*frame = make_any_frame(q, cqe, packet);
	}
	q->consumed++;
	q->cq.index++;
	return true;
}

/* A CQE does not tell a bad checksum from one that the adapter has not verified. */
static __rte_always_inline void
set_offloads(const struct cqe *cqe, struct rte_mbuf *mbuf, uint64_t offloads)
{
	if ((offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM) != 0)
		mbuf->ol_flags |= likely((cqe->checks & ALL_CHECKS) == ALL_CHECKS &&
					 (cqe->headers & CQE_HEADERS_FRAGMENT) == 0) ?
					  RX_CKSUM_GOOD :
					  ibex_pkt_verify_cksums(mbuf);
	if ((offloads & RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0 && cqe->rss_hash_type != 0) {
		mbuf->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
		mbuf->hash.rss = rte_be_to_cpu_32(cqe->rss_hash);
	}
}

static __rte_always_inline bool
find_sender(struct ipoib_table *table, const struct cqe *cqe, const struct ipoib_grh *grh,
	    struct ipoib_path **path)
{
	if (likely(!has_grh(cqe)))
		return find_by_lid(table, cqe, path);
	if (ipoib_gid_is_multicast(&grh->dgid))
		return false;
	return find_by_gid(table, cqe, grh, path);
}

/*
 * Receive unicast IP packets of known neighbours that fit one mbuf, until one is not. Each changes
 * places with one of the ordinary queue's cached mbufs. Returns how many it received.
 */
static __rte_noinline unsigned int
receive_fast(struct underlay_rxq *q, struct rte_mbuf **frames, unsigned int wanted)
{
	struct ipoib *ipoib = q->ud.common.ipoib;
	const ipoib_key_t destination = own_mac(ipoib);
	const vec16_t rearm = vec16_load(&q->ud.rearm);
	const vec16_t ipv4 = vec16_load(&q->ud.rearm.packet_type);
	const uint32_t length_range = q->elts.first_size - MIN_FAST_LENGTH;
	const uint64_t offloads = queue_of(q)->offloads;
	const uint32_t first = q->consumed & (q->elts.count - 1);
	const uint8_t owner = ibex_cq_owner(&q->cq, q->cq.index);
	const struct cqe *cqe = &ibex_cq_entry(&q->cq, q->cq.index)->cqe;
	struct rte_mbuf **const cached = first_cached(&q->ud);
	const uintptr_t buffer_offset = q->buffer_offset;
	uint64_t bytes = 0;
	unsigned int count;

	wanted = RTE_MIN(RTE_MIN(wanted, q->ud.cached), q->elts.count - first);
	wanted = RTE_MIN(wanted, q->cq.size - (q->cq.index & (q->cq.size - 1)));
	for (count = 0; count < wanted && is_received(cqe, owner); count++, cqe++) {
		const uint32_t length =
			rte_be_to_cpu_32(cqe->byte_count) - (uint32_t)IPOIB_GRH_TO_FRAME;
		struct rte_mbuf *mbuf = q->elts.mbufs[first + count];
		struct ipoib_grh *grh = RTE_PTR_ADD(mbuf, buffer_offset);
		struct ipoib_path *path;

		/* A length below the minimum wraps, so one comparison tests both limits. */
		if (unlikely(length - MIN_FAST_FRAME > length_range ||
			     !find_sender(&ipoib->table, cqe, grh, &path) ||
			     !make_frame(mbuf, grh, ipv4_header(destination, path->mac), ipv4)))
			break;
		vec16_store(rx_rearm_of(mbuf), rearm);
		mbuf->pkt_len = length;
		mbuf->data_len = length;
		set_offloads(cqe, mbuf, offloads);
		bytes += length;
		frames[count] = mbuf;
		q->elts.mbufs[first + count] = cached[count];
		rq_wqe(q, first + count)->addr =
			rte_cpu_to_be_64((uintptr_t)cached[count] + buffer_offset);
	}
	q->ud.cached -= count;
	q->consumed += count;
	q->cq.index += count;
	ibex_queue_count(queue_of(q), IBEX_BYTES, bytes);
	return count;
}

/* Dropped packets count against `wanted` too, so that a flood of them cannot prolong a burst. */
static __rte_always_inline unsigned int
receive(struct underlay_rxq *q, struct rte_mbuf **frames, unsigned int wanted)
{
	struct ipoib_rxq *common = &q->ud.common;
	unsigned int delivered = 0;
	const struct cqe *cqe;

	ipoib_table_enter(&common->ipoib->table, common->reader);
	while (wanted > 0 && (cqe = ibex_cq_peek(&q->cq)) != NULL) {
		unsigned int count = 0;

		if (likely(q->buffer_offset != 0)) {
			if (q->ud.cached < RX_REFILL_BATCH)
				ipoib_mlx5_refill_cache(&q->ud);
			count = receive_fast(q, &frames[delivered], wanted);
		}
		delivered += count;
		wanted -= count ?: 1;
		if (likely(count > 0))
			continue;
		if (!receive_one(q, cqe, &frames[delivered]))
			break;
		if (frames[delivered] != NULL)
			ibex_queue_count(queue_of(q), IBEX_BYTES, frames[delivered++]->pkt_len);
	}
	repost(q);
	ibex_queue_count(queue_of(q), IBEX_PACKETS, delivered);
	ipoib_table_exit(&common->ipoib->table, common->reader);
	/* The control thread takes the rings over at once, so this comes last. */
	if (unlikely(ibex_cqe_is_error(&q->error)))
		ibex_queue_fail(queue_of(q));
	return delivered;
}

/* The ordinary burst also follows the queue's state. If both rings have packets, each gets half. */
static __rte_noinline uint16_t
rx_burst_both(struct underlay_rxq *q, struct rte_mbuf **packets, uint16_t count)
{
	const eth_rx_burst_t ud_burst = ipoib_mlx5_select_rx_burst(queue_of(q)->port).function;
	uint16_t share = count;
	uint16_t delivered;

	if (ibex_queue_state(queue_of(q)) == IBEX_QUEUE_RUNNING && ibex_cq_peek(&q->cq) != NULL) {
		q->ud_has_turn = !q->ud_has_turn;
		share = (count + q->ud_has_turn) / 2;
	}
	delivered = ud_burst(q, packets, share);
	if (ibex_queue_state(queue_of(q)) != IBEX_QUEUE_RUNNING)
		return delivered;
	return delivered + receive(q, &packets[delivered], count - delivered);
}

static uint16_t
rx_burst(void *rxq, struct rte_mbuf **packets, uint16_t count)
{
	struct underlay_rxq *q = rxq;

	if (unlikely(ibex_queue_state(rxq) != IBEX_QUEUE_RUNNING ||
		     q->ud.common.slow_path_count != 0 || ibex_cq_peek(&q->ud.cq) != NULL))
		return rx_burst_both(q, packets, count);
	if (ibex_cq_peek(&q->cq) != NULL)
		return receive(q, packets, count);
	ipoib_rxq_mark_polled(&q->ud.common);
	return 0;
}

/* The caller resets or destroys the RQ, or posts the WQEs again. */
static void
discard_cqes(struct underlay_rxq *q, unsigned int reason)
{
	const struct cqe *cqe;

	for (; q->cq.verbs != NULL && (cqe = ibex_cq_peek(&q->cq)) != NULL; q->cq.index++) {
		ibex_queue_count_ctrl(queue_of(q), reason, is_lost_packet(cqe));
		q->consumed++;
	}
}

/* Fill an RQ that is new or has been reset. The fast loop does not write a WQE's lkey. */
static void
post_all(struct underlay_rxq *q)
{
	q->buffer_offset = q->ud.later_offset;
	for (uint32_t i = 0; i < q->elts.count; i++) {
		wqe_set_buffers(q, i);
		if (rq_wqe(q, i)->lkey != wqe_at(&q->ud, 0)->sges[0].lkey)
			q->buffer_offset = 0;
	}
	q->error.op_own = 0;
	q->consumed = 0;
	repost(q);
}

static void
rq_destroy(struct underlay_rxq *q)
{
	if (q->qp != NULL) {
		ipoib_underlay_unsteer(ipoib_of(queue_of(q)->port));
		ibex_qp_destroy(q->qp);
	}
	q->qp = NULL;
	discard_cqes(q, ibex_queue_discard_reason(queue_of(q)));
	ibex_cq_destroy(&q->cq);
}

static int
rq_create(struct underlay_rxq *q)
{
	struct ibex_queue *queue = queue_of(q);
	const struct ipoib *ipoib = ipoib_of(queue->port);
	const struct ibv_qp_cap cap = {.max_recv_wr = q->elts.count,
				       .max_recv_sge = ibex_rx_elts_sge_count(&q->elts)};
	/* Creating a CQ clears the queue's events, but those of a kept SRQ still hold. */
	const uint8_t events = __atomic_load_n(&queue->ctrl->events, __ATOMIC_ACQUIRE);
	struct mlx5dv_qp rings;
	int error = -ibex_cq_create(queue, &q->cq, q->elts.count, NULL);

	__atomic_fetch_or(&queue->ctrl->events, events, __ATOMIC_ACQ_REL);
	if (error != 0)
		return -error;
	/* Only an SQ is tied to the QPN, so the RQ also serves an interface that replaces this. */
	error = ipoib_underlay_qp_create(queue->port, ipoib->borrowed_qpn, q->cq.verbs, cap,
					 &q->qp);
	if (error == 0)
		error = ipoib_underlay_qp_map(q->qp, &rings);
	if (error != 0) {
		rq_destroy(q);
		return PORT_ERROR(queue->port, error, "receive on the QPN of %s",
				  ipoib->underlay->name);
	}
	q->wqes = rings.rq.buf;
	q->wqe_size = rings.rq.stride;
	q->dbrec = &rings.dbrec[MLX5_RCV_DBR];
	q->rq_number = rings.rqn;
	return 0;
}

static int
rxq_create(struct ibex_rxq *rxq)
{
	struct underlay_rxq *q = rxq_of(rxq);
	int ret = ipoib_mlx5_rxq_ops.create(rxq);

	if (ret == 0 && !rxq->queue.ctrl->created)
		q->elts = (struct ibex_rx_elts){.rxq = *rxq,
						.count = ibex_rxq_wqe_count(rxq),
						.segments = q->ud.elts.segments,
						.first_offset = IPOIB_GRH_OFFSET,
						.overflow.length = q->ud.elts.overflow.length};
	if (ret == 0)
		ret = rq_create(q);
	/* A queue that is being rebuilt keeps its mbufs. */
	if (ret == 0 && rxq->queue.ctrl->created)
		post_all(q);
	return ret;
}

static void
rxq_destroy(struct ibex_rxq *rxq)
{
	rq_destroy(rxq_of(rxq));
	ipoib_mlx5_rxq_ops.destroy(rxq);
}

static int
rxq_start(struct ibex_rxq *rxq)
{
	struct underlay_rxq *q = rxq_of(rxq);
	int ret = ibex_rx_elts_alloc(&q->elts) ?: ipoib_mlx5_rxq_ops.start(rxq);

	if (ret < 0)
		ibex_rx_elts_free(&q->elts);
	else
		post_all(q);
	return ret;
}

static int
rxq_stop(struct ibex_rxq *rxq)
{
	rq_destroy(rxq_of(rxq));
	ibex_rx_elts_free(&rxq_of(rxq)->elts);
	return ipoib_mlx5_rxq_ops.stop(rxq);
}

static int
rxq_restart(struct ibex_rxq *rxq)
{
	struct underlay_rxq *q = rxq_of(rxq);
	int error;

	if (!ibex_cqe_is_error(&q->error))
		return ipoib_mlx5_rxq_ops.restart(rxq);
	ibex_cq_log_rx_error(&rxq->queue, &q->error);
	error = ipoib_underlay_qp_restart(q->qp);
	if (error != 0)
		return PORT_ERROR(rxq->queue.port, error, "restart Rx queue %u", rxq->queue.index);
	/* The adapter counts no packet that arrives for an RQ in error. */
	__atomic_store_n(&rxq->queue.port->stats.rx_halted, true, __ATOMIC_RELAXED);
	discard_cqes(q, IBEX_COMPLETION_ERRORS);
	post_all(q);
	return 0;
}

/* A QP's event names only its Rx queue. If the RQ has failed, the queue must be rebuilt. */
void
ipoib_underlay_rxq_poll(struct ibex_rxq *rxq)
{
	if (rxq->queue.ctrl->needs_reset && !ibex_queue_is_broken(&rxq->queue) &&
	    !ipoib_ud_is_in(rxq_of(rxq)->qp, IBV_QPS_RTS))
		ibex_queue_set_broken(&rxq->queue, true);
}

bool
ipoib_underlay_rq_number(const struct ibex_rxq *rxq, uint32_t *number)
{
	*number = rxq_of(rxq)->rq_number;
	return !ibex_queue_is_broken(&rxq->queue) && rxq_of(rxq)->qp != NULL;
}

static void
rxq_discard(struct ibex_rxq *rxq)
{
	discard_cqes(rxq_of(rxq), IBEX_STOP_DISCARDS);
	repost(rxq_of(rxq));
	ipoib_mlx5_rxq_ops.discard(rxq);
}

static bool
rxq_has_cqe(const struct ibex_rxq *rxq)
{
	return ibex_cq_peek(&rxq_of(rxq)->cq) != NULL || ipoib_mlx5_rxq_ops.has_cqe(rxq);
}

/* The two CQs share a channel, so each needs its own count of interrupts, which verbs keeps. */
static int
rxq_arm(struct ibex_rxq *rxq)
{
	const struct ibex_cq *cqs[] = {&rxq_of(rxq)->cq, &rxq_of(rxq)->ud.cq};

	for (size_t i = 0; i < RTE_DIM(cqs); i++)
		ibex_cq_arm(cqs[i], cqs[i]->index, cqs[i]->verbs->comp_events_completed);
	return 0;
}

static struct ibex_rx_occupancy
rxq_occupancy(struct ibex_rxq *rxq, uint32_t enough)
{
	struct ibex_rx_occupancy occupancy = ipoib_mlx5_rxq_ops.occupancy(rxq, enough);

	occupancy.posted = rxq_of(rxq)->elts.count;
	return ipoib_mlx5_count_cqes(rxq_of(rxq)->cq, occupancy, enough);
}

static struct ibex_rx_burst
select_rx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_rx_burst){rx_burst, "Scalar, IPoIB underlay"};
}

const struct ibex_rxq_ops ipoib_underlay_rxq_ops = {
	.size = sizeof(struct underlay_rxq),
	.multi_process = true,
	.offloads = ipoib_rx_offloads,
	.create = rxq_create,
	.destroy = rxq_destroy,
	.start = rxq_start,
	.stop = rxq_stop,
	.restart = rxq_restart,
	.discard = rxq_discard,
	.has_cqe = rxq_has_cqe,
	.arm = rxq_arm,
	.occupancy = rxq_occupancy,
	.select_burst = select_rx_burst,
};
