/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The direct Rx queue of IPoIB outside its fast loop: its rings, its mbufs and its rare CQEs. */

#include "ipoib_mlx5_rx.h"

/* With an underlay, the descriptors of a queue go to its RQ, which takes most packets. */
#define UNDERLAY_SRQ_WQES 128U

/* A WQE of one cache line has this many, which is enough for any MTU in mbufs of 1,366 bytes. */
#define MIN_SGES 3U

void
ipoib_mlx5_write_sges(struct ibex_rx_elts *elts, uint32_t wqe_index, struct mlx5_wqe_data_seg *segs,
		      size_t size)
{
	struct ibv_sge sges[IBEX_MAX_RX_SGES];
	const unsigned int count = ibex_rx_elts_to_sges(elts, wqe_index, sges);

	for (unsigned int i = 0; i < count; i++)
		mlx5dv_set_data_seg(&segs[i], sges[i].length, sges[i].lkey, sges[i].addr);
	/* The invalid lkey ends a scatter list that is shorter than its WQE. */
	if (count * sizeof(*segs) < size)
		mlx5dv_set_data_seg(&segs[count], 0, MLX5_INVALID_LKEY, 0);
}

static void
wqe_set_buffers(struct ipoib_mlx5_rxq *q, uint32_t wqe_index)
{
	ipoib_mlx5_write_sges(&q->elts, wqe_index, wqe_at(q, wqe_index)->sges,
			      q->wqe_size - sizeof(struct srq_wqe));
}

static void
wqe_clear(struct ipoib_mlx5_rxq *q, uint32_t wqe_index)
{
	wqe_at(q, wqe_index)->sges[0].lkey = RTE_BE32(MLX5_INVALID_LKEY);
}

/* Link the spare WQE to a free one, post it, and make the free one the spare. */
static void
append_wqe(struct ipoib_mlx5_rxq *q, uint16_t wqe_index)
{
	wqe_at(q, q->spare)->link.next_wqe_index = rte_cpu_to_be_16(wqe_index);
	q->spare = wqe_index;
	q->posted++;
}

/* These two consume the next CQE. */
static void
repost_wqe(struct ipoib_mlx5_rxq *q, const struct cqe *cqe)
{
	append_wqe(q, rte_be_to_cpu_16(cqe->wqe_counter));
	q->cq.index++;
}

static void
retire_wqe(struct ipoib_mlx5_rxq *q, uint16_t wqe_index)
{
	wqe_clear(q, wqe_index);
	ibex_rx_elts_put(&q->elts, wqe_index);
	q->in_ring[wqe_index] = false;
	if (--q->surplus == 0)
		q->buffer_offset = q->later_offset;
	q->cq.index++;
}

bool
ipoib_mlx5_receive_one(struct ipoib_mlx5_rxq *q, const struct cqe *cqe, struct rte_mbuf **frame)
{
	struct ibex_rxq *rxq = &q->elts.rxq;
	uint32_t length = rte_be_to_cpu_32(cqe->byte_count);
	uint16_t wqe_index = rte_be_to_cpu_16(cqe->wqe_counter);
	const struct ipoib_completion completion = completion_of(cqe);

	*frame = NULL;
	if (unlikely(ibex_cqe_is_error(cqe))) {
		ibex_queue_count(&rxq->queue, IBEX_COMPLETION_ERRORS, is_lost_packet(cqe));
		q->error = *cqe;
		repost_wqe(q, cqe);
		ibex_queue_fail(&rxq->queue);
		return false;
	}
	if (length > q->elts.capacity) {
		ipoib_rx_count_too_long(&q->common, ibex_rx_elts_data(&q->elts, wqe_index),
					&completion);
	} else {
		struct rte_mbuf *packet = ibex_rx_elts_take(&q->elts, wqe_index, length);

		if (packet == NULL)
			return false;
		wqe_set_buffers(q, wqe_index);
		*frame = ipoib_rx_frame(&q->common, packet, &completion);
	}
	if (unlikely(wqe_index >= q->wanted))
		retire_wqe(q, wqe_index);
	else
		repost_wqe(q, cqe);
	return true;
}

static struct ipoib_mlx5_rxq *
rxq_of(struct ibex_rxq *rxq)
{
	return container_of(rxq, struct ipoib_mlx5_rxq, elts.rxq);
}

/* Take the SRQ over from libmlx5, with its first WQE as the spare and none posted. */
static int
srq_map(struct ipoib_mlx5_rxq *q)
{
	struct ibex_port *port = q->elts.rxq.queue.port;
	struct mlx5dv_srq ring = {0};
	struct mlx5dv_obj object = {.srq = {q->elts.rxq.rq.srq, &ring}};
	int error = mlx5dv_init_obj(&object, MLX5DV_OBJ_SRQ);

	if (error == 0 && (ring.head != 0 || ring.tail < q->common.ring_size - 1))
		error = EOPNOTSUPP;
	if (error != 0)
		return PORT_ERROR(port, error, "map the Rx queue");
	q->wqes = ring.buf;
	q->wqe_size = ring.stride;
	q->dbrec = ring.dbrec;
	for (uint32_t wqe_index = 0; wqe_index <= ring.tail; wqe_index++)
		wqe_clear(q, wqe_index);
	q->spare = 0;
	q->posted = 0;
	memset(q->in_ring, false, sizeof(q->in_ring));
	q->in_ring[0] = true;
	return 0;
}

/*
 * The fast loop refills a WQE without writing its lkey. So it is enabled only if the pool has one
 * lkey, and every WQE has that lkey already.
 */
static uintptr_t
fast_loop_offset(const struct ipoib_mlx5_rxq *q)
{
	const struct ibex_rxq *rxq = &q->elts.rxq;
	rte_be32_t lkey;

	if (ibex_pool_is_pinned(rxq->pool) ||
	    !ibex_mr_pool_lkey(&rxq->queue.port->dev->mr_table, rxq->pool, &lkey))
		return 0;
	for (uint32_t wqe_index = 0; wqe_index < q->wanted; wqe_index++)
		if (wqe_at(q, wqe_index)->sges[0].lkey != lkey)
			return 0;
	return sizeof(struct rte_mbuf) + rte_pktmbuf_priv_size(rxq->pool) + IPOIB_GRH_OFFSET;
}

/* Size the buffers of a WQE for the longest datagram, with the overflow buffer for the excess. */
static void
configure_elts(struct ibex_rx_elts *elts)
{
	struct ibex_rxq *rxq = &elts->rxq;
	uint32_t buffer_size = rxq->buffer_size;

	rxq->segments = ipoib_rx_segments(rxq);
	elts->segments = rxq->segments;
	elts->count = rxq->queue.port->rx_mode == IBEX_RX_UNDERLAY ? UNDERLAY_SRQ_WQES :
								     ibex_rxq_wqe_count(rxq);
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
	int ret = ibex_cq_create(&rxq->queue, &q->cq, ipoib_rx_ring_size(rxq), NULL);

	if (ret == 0)
		ret = ipoib_srq_create(&q->common, q->cq.verbs,
				       RTE_MAX(ibex_rx_elts_sge_count(&q->elts), MIN_SGES));
	if (ret == 0)
		ret = srq_map(q);
	if (ret < 0)
		rings_destroy(rxq);
	return ret;
}

/* Give each WQE that has mbufs their addresses, and post it unless the ring has it already. */
static void
post_all(struct ipoib_mlx5_rxq *q)
{
	q->surplus = 0;
	for (uint32_t wqe_index = 0; wqe_index < q->elts.count; wqe_index++) {
		if (q->elts.mbufs[wqe_index] == NULL)
			continue;
		wqe_set_buffers(q, wqe_index);
		if (!q->in_ring[wqe_index])
			append_wqe(q, wqe_index);
		q->in_ring[wqe_index] = true;
		q->surplus += wqe_index >= q->wanted;
	}
	q->later_offset = fast_loop_offset(q);
	q->buffer_offset = q->surplus == 0 ? q->later_offset : 0;
	update_dbrecs(q);
}

/* The WQEs that need mbufs at a start: those that the queue wants, and any surplus. */
static uint32_t
wqes_to_fill(const struct ipoib_mlx5_rxq *q, uint32_t wanted)
{
	uint32_t count = RTE_MAX(q->common.ring_size, wanted);

	while (count > wanted && !q->in_ring[count - 1])
		count--;
	return count;
}

/* The queues that start later may share the pool. */
static bool
pool_can_fill(const struct ibex_rxq *rxq)
{
	const struct rte_eth_dev_data *data = rxq->queue.port->data;
	uint32_t needed = 0;

	for (uint16_t i = rxq->queue.index; i < data->nb_rx_queues; i++) {
		struct ibex_rxq *later = data->rx_queues[i];

		if (later != NULL && later->pool == rxq->pool)
			needed += (wqes_to_fill(rxq_of(later), ibex_rxq_wqe_count(later)) +
				   RX_REFILL_BATCH) *
				  ipoib_rx_segments(later);
	}
	return rte_mempool_avail_count(rxq->pool) >= needed;
}

/* Keep the rings of an earlier queue if they can serve this one. Replacing them changes QPNs. */
static bool
adopt_rings(struct ipoib_mlx5_rxq *q)
{
	struct ibex_rxq *rxq = &q->elts.rxq;
	const uint32_t count = wqes_to_fill(q, q->wanted);

	if (ipoib_rxq_outgrows_rings(&q->common))
		return false;
	if (sizeof(struct srq_wqe) + ibex_rx_elts_sge_count(&q->elts) * WQE_SEG_SIZE <=
		    q->wqe_size &&
	    (count == q->wanted || pool_can_fill(rxq))) {
		q->elts.count = count;
		return true;
	}
	PORT_LOG(
		NOTICE, rxq->queue.port,
		"Rx queue %u gets new link addresses: pool %s has too few or too small mbufs for its former ring",
		rxq->queue.index, rxq->pool->name);
	return false;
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
	if (!rxq->queue.ctrl->created) {
		configure_elts(&q->elts);
		q->wanted = q->elts.count;
		if (rxq->rq.srq != NULL && !adopt_rings(q)) {
			ipoib_rxq_destroy_qps(&q->common);
			rings_destroy(rxq);
		}
	}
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

	if (ret < 0) {
		ibex_rx_elts_free(&q->elts);
		return ret;
	}
	for (uint32_t wqe_index = q->wanted; wqe_index < q->elts.count; wqe_index++)
		if (!q->in_ring[wqe_index])
			ibex_rx_elts_put(&q->elts, wqe_index);
	post_all(q);
	return 0;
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
rxq_discard(struct ibex_rxq *rxq)
{
	discard_cqes(rxq_of(rxq), IBEX_STOP_DISCARDS);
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
		wqe_clear(q, i);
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
	return ibex_cq_peek(&container_of(rxq, const struct ipoib_mlx5_rxq, elts.rxq)->cq) != NULL;
}

static int
rxq_arm(struct ibex_rxq *rxq)
{
	const struct ipoib_mlx5_rxq *q = rxq_of(rxq);

	ibex_cq_arm(&q->cq, q->cq.index, rxq->queue.ctrl->interrupts);
	return 0;
}

struct ibex_rx_occupancy
ipoib_mlx5_count_cqes(struct ibex_cq cq, struct ibex_rx_occupancy occupancy, uint32_t enough)
{
	for (; occupancy.received < RTE_MIN(enough, occupancy.posted) && ibex_cq_peek(&cq) != NULL;
	     cq.index++)
		occupancy.received++;
	return occupancy;
}

static struct ibex_rx_occupancy
rxq_occupancy(struct ibex_rxq *rxq, uint32_t enough)
{
	const struct ipoib_mlx5_rxq *q = rxq_of(rxq);
	const struct ibex_rx_occupancy slow_path = {rte_ring_count(q->common.from_control),
						    q->wanted - 1};

	return ipoib_mlx5_count_cqes(q->cq, slow_path, enough);
}

const struct ibex_rxq_ops ipoib_mlx5_rxq_ops = {
	.size = sizeof(struct ipoib_mlx5_rxq),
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
	.select_burst = ipoib_mlx5_select_rx_burst,
};
