/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The Rx ring of the verbs datapath, on a WQ.
 *
 * Every WQE owns its mbufs at all times, and its index is its wr_id. For each completion, the burst
 * function allocates new mbufs, swaps them for the filled ones and posts the WQE again. If the
 * mempool is empty, the completion waits in q->completions, and its WQE stays unposted. So each WQE
 * has at most one completion outstanding, and neither the CQ nor that array can overflow.
 */

#include <rte_malloc.h>

#include "ibex_verbs.h"
#include "port/ibex_intr.h"

/* Post the WQEs of these completions again. */
static int
post(struct ibex_verbs_rxq *q, const struct ibv_wc *completions, unsigned int count)
{
	struct ibv_sge sges[VERBS_BATCH * IBEX_MAX_RX_SGES];
	struct ibv_recv_wr requests[VERBS_BATCH];
	struct ibv_sge *list = sges;
	struct ibv_recv_wr *bad_wr;

	if (count == 0)
		return 0;
	for (unsigned int i = 0; i < count; list += requests[i++].num_sge)
		requests[i] = (struct ibv_recv_wr){
			.wr_id = completions[i].wr_id,
			.next = i + 1 < count ? &requests[i + 1] : NULL,
			.sg_list = list,
			.num_sge = ibex_rx_elts_to_sges(&q->elts, completions[i].wr_id, list),
		};
	return ibv_post_wq_recv(q->elts.rxq.rq.wq, requests, &bad_wr);
}

int
ibex_verbs_rx_post_all(struct ibex_verbs_rxq *q)
{
	int error = 0;

	for (uint32_t first = 0; first < q->elts.count && error == 0; first += VERBS_BATCH) {
		for (unsigned int i = 0; i < VERBS_BATCH; i++)
			q->completions[i].wr_id = first + i;
		error = post(q, q->completions, VERBS_BATCH);
	}
	return -error;
}

uint32_t
ibex_verbs_rx_discard(struct ibex_queue *queue, const struct ibv_wc *completions,
		      unsigned int count)
{
	uint32_t packets = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (completions[i].status == IBV_WC_SUCCESS)
			packets++;
		else if (completions[i].status == IBV_WC_LOC_LEN_ERR)
			ibex_queue_count_ctrl(queue, IBEX_TOO_LONG, 1);
		else if (completions[i].status != IBV_WC_WR_FLUSH_ERR)
			ibex_queue_count_ctrl(queue, IBEX_COMPLETION_ERRORS, 1);
	}
	return packets;
}

uint32_t
ibex_verbs_rx_flush(struct ibex_verbs_rxq *q)
{
	struct ibv_wc completions[VERBS_BATCH];
	uint32_t packets = 0;

	/* Each WQE completes at most once, which bounds the loop. */
	for (uint32_t seen = 0; seen < q->elts.count; seen += VERBS_BATCH) {
		int count = ibv_poll_cq(q->cq, VERBS_BATCH, completions);

		if (count <= 0)
			break;
		packets += ibex_verbs_rx_discard(&q->elts.rxq.queue, completions, count);
	}
	return packets;
}

uint32_t
ibex_verbs_rx_discard_polled(struct ibex_verbs_rxq *q)
{
	unsigned int first = q->next;

	q->next = q->polled;
	return ibex_verbs_rx_discard(&q->elts.rxq.queue, &q->completions[first], q->polled - first);
}

static unsigned int
poll_extended(struct ibex_verbs_rxq *q, unsigned int most)
{
	struct ibv_cq_ex *cq = q->extended_cq;
	unsigned int count = 0;

	if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}) != 0)
		return 0;
	do {
		struct ibv_wc *completion = &q->completions[q->polled + count];
		struct ibex_verbs_wc_ext *wc_ext = &q->wc_ext[q->polled + count];

		completion->wr_id = cq->wr_id;
		completion->status = cq->status;
		if (unlikely(cq->status != IBV_WC_SUCCESS)) {
			completion->vendor_err = ibv_wc_read_vendor_err(cq);
			continue;
		}
		completion->byte_len = ibv_wc_read_byte_len(cq);
		completion->wc_flags = ibv_wc_read_wc_flags(cq);
		wc_ext->flow_tag = ibv_wc_read_flow_tag(cq);
		if (q->elts.rxq.timestamp_flag != 0)
			wc_ext->timestamp = ibv_wc_read_completion_ts(cq);
	} while (++count < most && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	return count;
}

/* Append up to `most` completions to those that wait. Returns false if there were none. */
static bool
poll_more(struct ibex_verbs_rxq *q, unsigned int most)
{
	int count = q->extended_cq != NULL ? (int)poll_extended(q, most) :
					     ibv_poll_cq(q->cq, most, &q->completions[q->polled]);

	q->polled += RTE_MAX(count, 0);
	return count > 0;
}

/* Verbs cannot peek into a CQ, so this polls the completions and keeps them for the next burst. */
struct ibex_rx_occupancy
ibex_verbs_rxq_occupancy(struct ibex_rxq *rxq, uint32_t enough)
{
	struct ibex_verbs_rxq *q = ibex_verbs_rxq_of(rxq);
	uint32_t waiting = q->polled - q->next;

	enough = RTE_MIN(enough, q->elts.count);
	if (waiting < enough) {
		memmove(q->completions, &q->completions[q->next],
			waiting * sizeof(*q->completions));
		if (q->extended_cq != NULL)
			memmove(q->wc_ext, &q->wc_ext[q->next], waiting * sizeof(*q->wc_ext));
		q->next = 0;
		q->polled = waiting;
		poll_more(q, enough - waiting);
	}
	return (struct ibex_rx_occupancy){q->polled - q->next, q->elts.count};
}

int
ibex_verbs_rxq_arm(struct ibex_rxq *rxq)
{
	struct ibex_verbs_rxq *q = ibex_verbs_rxq_of(rxq);

	/* These completions have left the CQ, so the adapter would not interrupt for them. */
	if (q->next != q->polled)
		return -EAGAIN;
	return -ibv_req_notify_cq(q->cq, 0);
}

/*
 * Turn a completion into a packet, or count its error. Returns false if it has to wait for mbufs.
 */
static bool
receive(struct ibex_verbs_rxq *q, const struct ibv_wc *completion, struct rte_mbuf **packet)
{
	struct ibex_queue *queue = &q->elts.rxq.queue;

	*packet = NULL;
	if (likely(completion->status == IBV_WC_SUCCESS &&
		   completion->byte_len <= q->elts.capacity)) {
		*packet = ibex_rx_elts_take(&q->elts, completion->wr_id, completion->byte_len);
		return *packet != NULL;
	}
	/* If a length error has also stopped the WQ, flush errors follow and fail the queue. */
	if (completion->status == IBV_WC_SUCCESS || completion->status == IBV_WC_LOC_LEN_ERR) {
		ibex_queue_count(queue, IBEX_TOO_LONG, 1);
		return true;
	}
	ibex_queue_count(queue, IBEX_COMPLETION_ERRORS, completion->status != IBV_WC_WR_FLUSH_ERR);
	if (q->error.status == IBV_WC_SUCCESS)
		q->error = *completion;
	return true;
}

unsigned int
ibex_verbs_rx(struct ibex_verbs_rxq *q, struct rte_mbuf **packets, unsigned int wanted,
	      ibex_verbs_finish_fn finish)
{
	struct ibex_queue *queue = &q->elts.rxq.queue;
	unsigned int delivered = 0;
	uint64_t bytes = 0;

	/*
	 * Dropped packets count against `wanted` too, so that a flood of them cannot prolong a
	 * burst.
	 */
	while (wanted > 0) {
		struct rte_mbuf *packet;
		unsigned int first;
		unsigned int end;

		if (q->next == q->polled) {
			q->next = 0;
			q->polled = 0;
			if (!poll_more(q, RTE_MIN(wanted, VERBS_BATCH)))
				break;
		}
		first = q->next;
		end = first + RTE_MIN(wanted, VERBS_BATCH);
		end = RTE_MIN(end, q->polled);
		for (; q->next < end && receive(q, &q->completions[q->next], &packet); q->next++) {
			if (packet != NULL)
				packet = finish(&q->elts.rxq, packet, &q->completions[q->next]);
			if (packet != NULL) {
				bytes += packet->pkt_len;
				packets[delivered++] = packet;
			}
		}
		if (post(q, &q->completions[first], q->next - first) != 0)
			q->error.status = IBV_WC_GENERAL_ERR;
		if (unlikely(q->error.status != IBV_WC_SUCCESS)) {
			ibex_queue_fail(queue);
			break;
		}
		wanted = q->next < end ? 0 : wanted - (end - first);
	}
	ibex_queue_count(queue, IBEX_PACKETS, delivered);
	ibex_queue_count(queue, IBEX_BYTES, bytes - delivered * q->elts.rxq.crc_length);
	return delivered;
}

static int
cq_create(struct ibex_verbs_rxq *q, bool extended)
{
	struct ibex_rxq *rxq = &q->elts.rxq;
	struct ibv_context *context = rxq->queue.port->dev->context;
	struct ibv_cq_init_attr_ex attr = {
		.cqe = q->elts.count,
		.cq_context = &rxq->queue,
		.channel = rxq->queue.ctrl->channel,
		.comp_vector = ibex_rxq_vector(rxq),
		.wc_flags = IBV_WC_EX_WITH_BYTE_LEN | IBV_WC_EX_WITH_FLOW_TAG |
			    (rxq->timestamp_flag != 0 ? IBV_WC_EX_WITH_COMPLETION_TIMESTAMP : 0),
	};

	ibex_queue_begin_create(&rxq->queue);
	if (extended) {
		q->extended_cq = ibv_create_cq_ex(context, &attr);
		q->cq = ibv_cq_ex_to_cq(q->extended_cq);
	} else {
		q->cq = ibv_create_cq(context, attr.cqe, attr.cq_context, attr.channel,
				      attr.comp_vector);
	}
	if (q->cq == NULL)
		return PORT_ERROR(rxq->queue.port, errno, "create a completion queue");
	return 0;
}

int
ibex_verbs_rx_cq_create(struct ibex_verbs_rxq *q)
{
	struct ibex_queue *queue = &q->elts.rxq.queue;
	const bool extended = queue->port->dev->has_extended_cq;
	size_t each = sizeof(*q->completions) + (extended ? sizeof(*q->wc_ext) : 0);

	q->next = 0;
	q->polled = 0;
	q->error.status = IBV_WC_SUCCESS;
	q->completions = rte_malloc_socket("ibex_completions", q->elts.count * each,
					   RTE_CACHE_LINE_SIZE, queue->ctrl->socket);
	if (q->completions == NULL)
		return PORT_NO_MEMORY(queue->port, "an Rx queue");
	q->wc_ext = (void *)&q->completions[q->elts.count];
	return cq_create(q, extended);
}

void
ibex_verbs_rx_cq_destroy(struct ibex_verbs_rxq *q)
{
	if (q->cq != NULL)
		ibv_destroy_cq(q->cq);
	q->cq = NULL;
	rte_free(q->completions);
	q->completions = NULL;
}

void
ibex_verbs_log_restart(const struct ibex_queue *queue, const struct ibv_wc *error)
{
	if (error->status != IBV_WC_SUCCESS && ibex_queue_should_log_restart(queue))
		PORT_LOG(WARNING, queue->port, "restarting %s queue %u: %s (vendor 0x%02x)",
			 ibex_direction_name(queue->direction), queue->index,
			 ibv_wc_status_str(error->status), error->vendor_err);
}
