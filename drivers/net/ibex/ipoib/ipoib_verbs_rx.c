/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The Rx burst of IPoIB through verbs, for adapters that have no direct datapath.
 *
 * Rx posts the queue's own buffers to the SRQ, and copies each packet into mbufs. It cannot post
 * mbufs: a stopped port must hold none, verbs cannot take a buffer back from an SRQ, and the SRQ
 * must last as long as the QPs that keep the port's QPN. Each buffer is always in one of three
 * places: posted, in the CQ, or among the polled completions that wait for mbufs.
 */

#include <rte_malloc.h>

#include "ipoib_frame.h"
#include "port/ibex_intr.h"

/* A buffer holds the longest datagram of any MTU, because a longer packet would fail the QP. */
struct rx_buffer {
	alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[sizeof(struct ipoib_grh) + IPOIB_MAX_IB_MTU];
	uint32_t lkey;
};

/*
 * A queue that is set up again with more descriptors adds a block. Each at least doubles the ring.
 */
#define MAX_BLOCKS 10
static_assert(IBEX_MIN_DESCRIPTORS << (MAX_BLOCKS - 1) >= IBEX_MAX_DESCRIPTORS, "too few blocks");

struct ipoib_verbs_rxq {
	struct ibex_rxq rxq;
	struct ibv_cq *cq;
	/* Each MR is a block of buffers. A work request's wr_id is the address of its buffer. */
	unsigned int nb_blocks;
	struct ibv_mr *blocks[MAX_BLOCKS];
	uint32_t nb_buffers;
	struct ibv_wc error; /* the completion that failed the queue */

	/* The completions from `next` to `polled` wait for mbufs. */
	unsigned int next;
	unsigned int polled;
	struct ibv_wc completions[VERBS_BATCH];

	struct ipoib_rxq common;
};

static struct ipoib_verbs_rxq *
rxq_of(struct ibex_rxq *rxq)
{
	return container_of(rxq, struct ipoib_verbs_rxq, rxq);
}

static const struct rx_buffer *
buffer_of(const struct ibv_wc *completion)
{
	return (const struct rx_buffer *)(uintptr_t)completion->wr_id;
}

/* Post the buffers of up to VERBS_BATCH completions. Returns a positive errno, as verbs do. */
static int
post_buffers(const struct ipoib_verbs_rxq *q, const struct ibv_wc *completions, unsigned int count)
{
	struct ibv_recv_wr requests[VERBS_BATCH];
	struct ibv_sge sges[VERBS_BATCH];
	struct ibv_recv_wr *bad_request;

	if (count == 0)
		return 0;
	for (unsigned int i = 0; i < count; i++) {
		const struct rx_buffer *buffer = buffer_of(&completions[i]);

		sges[i] = (struct ibv_sge){(uintptr_t)buffer, sizeof(buffer->bytes), buffer->lkey};
		requests[i] = (struct ibv_recv_wr){
			.wr_id = completions[i].wr_id,
			.next = i + 1 < count ? &requests[i + 1] : NULL,
			.sg_list = &sges[i],
			.num_sge = 1,
		};
	}
	return ibv_post_srq_recv(q->rxq.rq.srq, requests, &bad_request);
}

/* The GRH goes into the headroom, so the first mbuf takes more bytes than the others. */
static uint32_t
first_buffer_size(const struct ibex_rxq *rxq)
{
	return RTE_PKTMBUF_HEADROOM + rxq->buffer_size - IPOIB_GRH_OFFSET;
}

static unsigned int
mbufs_for(const struct ibex_rxq *rxq, uint32_t length)
{
	if (likely(length <= first_buffer_size(rxq)))
		return 1;
	return 1 + (length - first_buffer_size(rxq) + rxq->buffer_size - 1) / rxq->buffer_size;
}

static struct rte_mbuf *
copy_to_mbufs(struct ibex_rxq *rxq, const uint8_t *bytes, uint32_t length, unsigned int count)
{
	struct rte_mbuf *mbufs[IBEX_MAX_RX_SEGMENTS];

	if (rte_pktmbuf_alloc_bulk(rxq->pool, mbufs, count) < 0) {
		ibex_queue_count(&rxq->queue, IBEX_RX_NO_MBUF, count);
		return NULL;
	}
	mbufs[0]->data_off = IPOIB_GRH_OFFSET;
	mbufs[0]->pkt_len = length;
	mbufs[0]->nb_segs = count;
	mbufs[0]->port = rxq->queue.port->data->port_id;
	for (unsigned int i = 0; i < count; i++) {
		uint32_t size = i == 0 ? first_buffer_size(rxq) : rxq->buffer_size;

		mbufs[i]->data_len = RTE_MIN(length, size);
		mbufs[i]->next = i + 1 < count ? mbufs[i + 1] : NULL;
		memcpy(rte_pktmbuf_mtod(mbufs[i], void *), bytes, mbufs[i]->data_len);
		bytes += mbufs[i]->data_len;
		length -= mbufs[i]->data_len;
	}
	return mbufs[0];
}

/* Returns false if the packet has to wait for mbufs. */
static bool
receive_one(struct ipoib_verbs_rxq *q, const struct ibv_wc *completion, struct rte_mbuf **frame)
{
	const struct ipoib_completion reported = {
		.local_qpn = completion->qp_num,
		.source_qpn = completion->src_qp,
		.source_lid = completion->slid,
		.has_grh = (completion->wc_flags & IBV_WC_GRH) != 0,
		.checksums_ok = (completion->wc_flags & IBV_WC_IP_CSUM_OK) != 0,
	};
	struct ibex_rxq *rxq = &q->rxq;
	struct rte_mbuf *packet;
	unsigned int count;

	*frame = NULL;
	/* If the length error has also failed the QP, flushed completions will follow. */
	if (unlikely(completion->status == IBV_WC_LOC_LEN_ERR)) {
		ibex_queue_count(&rxq->queue, IBEX_TOO_LONG, 1);
		return true;
	}
	if (unlikely(completion->status != IBV_WC_SUCCESS)) {
		ibex_queue_count(&rxq->queue, IBEX_COMPLETION_ERRORS,
				 completion->status != IBV_WC_WR_FLUSH_ERR);
		if (q->error.status == IBV_WC_SUCCESS)
			q->error = *completion;
		return true;
	}
	count = mbufs_for(rxq, completion->byte_len);
	if (unlikely(count > rxq->segments)) {
		ipoib_rx_count_too_long(&q->common, (const void *)buffer_of(completion)->bytes,
					&reported);
		return true;
	}
	packet = copy_to_mbufs(rxq, buffer_of(completion)->bytes, completion->byte_len, count);
	if (unlikely(packet == NULL))
		return false;
	*frame = ipoib_rx_frame(&q->common, packet, &reported);
	return true;
}

static unsigned int
receive(struct ipoib_verbs_rxq *q, struct rte_mbuf **frames, unsigned int wanted)
{
	struct ibex_queue *queue = &q->rxq.queue;
	unsigned int delivered = 0;
	uint64_t bytes = 0;

	/*
	 * Dropped packets count against `wanted` too, so that a flood of them cannot prolong a
	 * burst.
	 */
	while (wanted > 0) {
		unsigned int first, end;

		if (q->next == q->polled) {
			int count =
				ibv_poll_cq(q->cq, RTE_MIN(wanted, VERBS_BATCH), q->completions);

			if (count <= 0)
				break;
			q->next = 0;
			q->polled = count;
		}
		first = q->next;
		end = RTE_MIN(first + wanted, q->polled);
		for (;
		     q->next < end && receive_one(q, &q->completions[q->next], &frames[delivered]);
		     q->next++)
			if (frames[delivered] != NULL)
				bytes += frames[delivered++]->pkt_len;
		if (post_buffers(q, &q->completions[first], q->next - first) != 0)
			q->error.status = IBV_WC_GENERAL_ERR;
		if (unlikely(q->error.status != IBV_WC_SUCCESS)) {
			ibex_queue_fail(queue);
			break;
		}
		/* If a packet has to wait for mbufs, the burst ends here. */
		wanted = q->next < end ? 0 : wanted - (end - first);
	}
	ibex_queue_count(queue, IBEX_PACKETS, delivered);
	ibex_queue_count(queue, IBEX_BYTES, bytes);
	return delivered;
}

static uint16_t
rx_burst(void *rxq, struct rte_mbuf **packets, uint16_t count)
{
	struct ipoib_verbs_rxq *q = rxq;
	struct ibex_queue *queue = rxq;
	const struct ipoib_table *table = &q->common.ipoib->table;
	unsigned int delivered = 0;

	if (unlikely(ibex_queue_enter(queue) == IBEX_QUEUE_RESTARTED)) {
		q->error.status = IBV_WC_SUCCESS;
		ibex_queue_recovered(queue);
	}
	if (unlikely(ibex_queue_state(queue) != IBEX_QUEUE_RUNNING))
		return 0;
	if (unlikely(q->common.slow_path_count != 0))
		delivered = ipoib_rx_from_slow_path(&q->common, packets, count);
	ipoib_rxq_mark_polled(&q->common);
	ipoib_table_enter(table, q->common.reader);
	delivered += receive(q, &packets[delivered], count - delivered);
	ipoib_table_exit(table, q->common.reader);
	return delivered;
}

/* Providers keep one entry of a ring free. */
static uint32_t
buffers_wanted(const struct ibex_rxq *rxq)
{
	return RTE_MIN(ibex_rxq_wqe_count(rxq), ipoib_rx_ring_size(rxq) - 1);
}

/* Post further buffers. A ring never shrinks, because verbs cannot take a buffer back. */
static int
add_block(struct ipoib_verbs_rxq *q, uint32_t count)
{
	struct ibex_queue *queue = &q->rxq.queue;
	const size_t size = count * sizeof(struct rx_buffer);
	struct rx_buffer *buffers =
		rte_malloc_socket("ibex_datagrams", size, RTE_CACHE_LINE_SIZE, queue->ctrl->socket);
	struct ibv_mr *mr;
	int error = 0;

	if (buffers == NULL)
		return PORT_NO_MEMORY(queue->port, "an Rx queue, which takes 4 KiB a descriptor");
	/* The buffers stay posted while the port is stopped, so they cannot use the MR table. */
	mr = ibv_reg_mr(queue->port->dev->pd, buffers, size, IBV_ACCESS_LOCAL_WRITE);
	if (mr == NULL) {
		error = errno;
		rte_free(buffers);
		return PORT_ERROR(queue->port, error, "register %zu KiB of memory", size / 1024);
	}
	q->blocks[q->nb_blocks++] = mr;
	q->nb_buffers += count;
	for (uint32_t i = 0; i < count && error == 0; i++) {
		buffers[i].lkey = mr->lkey;
		error = post_buffers(q, &(struct ibv_wc){.wr_id = (uintptr_t)&buffers[i]}, 1);
	}
	return error != 0 ? PORT_ERROR(queue->port, error, "fill the Rx queue") : 0;
}

static void
objects_destroy(struct ibex_rxq *rxq)
{
	struct ipoib_verbs_rxq *q = rxq_of(rxq);

	ipoib_srq_destroy(&q->common);
	while (q->nb_blocks > 0) {
		struct ibv_mr *mr = q->blocks[--q->nb_blocks];
		void *buffers = mr->addr;

		ibv_dereg_mr(mr);
		rte_free(buffers);
	}
	q->nb_buffers = 0;
	if (q->cq != NULL)
		ibv_destroy_cq(q->cq);
	q->cq = NULL;
}

static int
objects_create(struct ipoib_verbs_rxq *q)
{
	struct ibex_queue *queue = &q->rxq.queue;
	int ret;

	ibex_queue_begin_create(queue);
	q->cq = ibv_create_cq(queue->port->dev->context, ipoib_rx_ring_size(&q->rxq) - 1, queue,
			      queue->ctrl->channel, ibex_rxq_vector(&q->rxq));
	if (q->cq == NULL)
		return PORT_ERROR(queue->port, errno, "create a completion queue");
	ret = ipoib_srq_create(&q->common, q->cq, 1);
	if (ret == 0)
		ret = add_block(q, buffers_wanted(&q->rxq));
	if (ret < 0)
		objects_destroy(&q->rxq);
	return ret;
}

static int
rxq_create(struct ibex_rxq *rxq)
{
	struct ipoib_verbs_rxq *q = rxq_of(rxq);
	int ret = ipoib_rxq_open(&q->common, rxq);

	rxq->segments = ipoib_rx_segments(rxq);
	if (ret < 0)
		return ret;
	if (ipoib_rxq_outgrows_rings(&q->common)) {
		ipoib_rxq_destroy_qps(&q->common);
		objects_destroy(rxq);
	}
	if (rxq->rq.srq == NULL)
		return objects_create(q);
	if (q->nb_buffers < buffers_wanted(rxq))
		return add_block(q, buffers_wanted(rxq) - q->nb_buffers);
	return 0;
}

/* Post the buffers again, and return how many of them held a good packet. */
static unsigned int
discard(struct ipoib_verbs_rxq *q, const struct ibv_wc *completions, unsigned int count)
{
	const unsigned int packets = ibex_verbs_rx_discard(&q->rxq.queue, completions, count);

	post_buffers(q, completions, count);
	return packets;
}

static void
discard_polled(struct ipoib_verbs_rxq *q, unsigned int reason)
{
	ibex_queue_count(&q->rxq.queue, reason,
			 discard(q, &q->completions[q->next], q->polled - q->next));
	q->next = q->polled;
}

static void
discard_unpolled(struct ipoib_verbs_rxq *q, unsigned int reason)
{
	struct ibv_wc completions[VERBS_BATCH];

	/* The other QPs may still be receiving, so this polls at most one CQ's worth. */
	for (uint32_t seen = 0; seen < q->nb_buffers; seen += VERBS_BATCH) {
		int count = ibv_poll_cq(q->cq, VERBS_BATCH, completions);

		if (count <= 0)
			break;
		ibex_queue_count_ctrl(&q->rxq.queue, reason, discard(q, completions, count));
	}
}

/*
 * A provider removes a QP's completions from the CQ when the QP is reset, and their buffers would
 * never be posted again. So this polls them first.
 */
static void
rxq_save_completions(struct ibex_rxq *rxq)
{
	const bool started = ipoib_of(rxq->queue.port)->link.started;

	discard_unpolled(rxq_of(rxq), started ? IBEX_COMPLETION_ERRORS : IBEX_STOP_DISCARDS);
}

static int
rxq_stop(struct ibex_rxq *rxq)
{
	struct ipoib_verbs_rxq *q = rxq_of(rxq);

	discard_polled(q, IBEX_STOP_DISCARDS);
	q->error.status = IBV_WC_SUCCESS;
	return 0;
}

static void
rxq_discard(struct ibex_rxq *rxq)
{
	rxq_stop(rxq);
	discard_unpolled(rxq_of(rxq), IBEX_STOP_DISCARDS);
}

static int
rxq_arm(struct ibex_rxq *rxq)
{
	struct ipoib_verbs_rxq *q = rxq_of(rxq);

	/* These completions have left the CQ, so the adapter would not interrupt for them. */
	return q->next != q->polled ? -EAGAIN : -ibv_req_notify_cq(q->cq, 0);
}

static int
rxq_restart(struct ibex_rxq *rxq)
{
	ibex_verbs_log_restart(&rxq->queue, &rxq_of(rxq)->error);
	ipoib_qps_find_failed(&rxq_of(rxq)->common);
	return 0;
}

/* The QPs are destroyed by now, and rxq_save_completions() has counted what the CQ held. */
static void
rxq_destroy(struct ibex_rxq *rxq)
{
	discard_polled(rxq_of(rxq), IBEX_COMPLETION_ERRORS);
	objects_destroy(rxq);
}

static struct ibex_rx_burst
select_rx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_rx_burst){rx_burst, "Verbs, IPoIB"};
}

const struct ibex_rxq_ops ipoib_verbs_rxq_ops = {
	.size = sizeof(struct ipoib_verbs_rxq),
	.save_completions = rxq_save_completions,
	.discard = rxq_discard,
	.arm = rxq_arm,
	.offloads = ipoib_rx_offloads,
	.create = rxq_create,
	.destroy = rxq_destroy,
	.stop = rxq_stop,
	.restart = rxq_restart,
	.select_burst = select_rx_burst,
};
