/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The Tx ring of the verbs datapath, for raw packet QPs and UD QPs alike.
 *
 * q->packets holds the packets in flight, from `tail` up to `head`. Both indexes run free in 32
 * bits, so their unsigned difference is the count even across a wrap. Each entry is one work
 * request, whose wr_id is its index. Only the last request of each ibv_post_send() is signalled: a
 * QP completes in order, so that completion covers all earlier packets. An error completion names
 * the first packet that was not sent.
 */

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "ibex_verbs.h"
#include "port/ibex_raw.h"

static void
free_before(struct ibex_verbs_txq *q, uint32_t end)
{
	const uint32_t size = q->size;

	while (q->tail != end) {
		uint32_t first = q->tail & (size - 1);
		uint32_t count = RTE_MIN(end - q->tail, size - first);

		rte_pktmbuf_free_bulk(&q->packets[first], count);
		IBEX_WRITE_ONCE(q->tail, q->tail + count);
	}
}

static void
fail(struct ibex_verbs_txq *q, const struct ibv_wc *error)
{
	q->error = *error;
	ibex_queue_fail(&q->txq.queue);
}

/* Free at most `most` of the packets that were sent. Returns false if the queue has failed. */
static bool
complete_some(struct ibex_verbs_txq *q, uint32_t most)
{
	struct ibv_wc completions[VERBS_BATCH];
	int count = q->head != q->tail ? ibv_poll_cq(q->cq, VERBS_BATCH, completions) : 0;

	for (int i = 0; i < count; i++) {
		if (unlikely(completions[i].status != IBV_WC_SUCCESS)) {
			free_before(q, completions[i].wr_id);
			q->sent = 0;
			q->rest_is_unsent = true;
			fail(q, &completions[i]);
			return false;
		}
		q->sent = completions[i].wr_id + 1 - q->tail;
	}
	most = RTE_MIN(most, q->sent);
	free_before(q, q->tail + most);
	q->sent -= most;
	return true;
}

static bool
complete(struct ibex_verbs_txq *q)
{
	return complete_some(q, UINT32_MAX);
}

int
ibex_verbs_tx_cleanup(void *txq, uint32_t most)
{
	struct ibex_verbs_txq *q = txq;
	uint32_t freed = 0;

	most = most != 0 ? most : UINT32_MAX;
	/* Not every work request has a packet, so one round may free fewer than it could. */
	while (ibex_queue_state(&q->txq.queue) == IBEX_QUEUE_RUNNING && freed < most) {
		uint32_t index = q->tail;

		complete_some(q, most - freed);
		if (index == q->tail)
			break;
		for (; index != q->tail; index++)
			freed += q->packets[index & (q->size - 1)] != NULL;
	}
	return freed;
}

int
ibex_verbs_tx_descriptor_status(void *txq, uint16_t offset)
{
	struct ibex_verbs_txq *q = txq;

	if (offset >= q->txq.queue.descriptors)
		return -EINVAL;
	if (ibex_queue_state(&q->txq.queue) != IBEX_QUEUE_RUNNING || !complete(q))
		return RTE_ETH_TX_DESC_UNAVAIL;
	return offset < ibex_verbs_tx_avail(q) ? RTE_ETH_TX_DESC_DONE : RTE_ETH_TX_DESC_FULL;
}

/* Empty the CQ and free nothing. Returns whether it is now known which packets were sent. */
static bool
read_completions(struct ibex_verbs_txq *q)
{
	struct ibv_wc completion;

	while (q->cq != NULL && ibv_poll_cq(q->cq, 1, &completion) > 0) {
		if (q->rest_is_unsent)
			continue;
		q->rest_is_unsent = completion.status != IBV_WC_SUCCESS;
		q->sent = completion.wr_id + !q->rest_is_unsent - q->tail;
	}
	return q->rest_is_unsent || q->sent == q->head - q->tail;
}

void
ibex_verbs_tx_flush(struct ibex_verbs_txq *q)
{
	if (read_completions(q) || q->qp == NULL || ibex_qp_halt(q->qp, IBV_QPS_ERR) != 0)
		return;
	for (unsigned int waited_us = 0;
	     waited_us < IBEX_TX_DRAIN_TIMEOUT_US && !read_completions(q);
	     waited_us += IBEX_TX_DRAIN_POLL_US)
		rte_delay_us_sleep(IBEX_TX_DRAIN_POLL_US);
}

static void
reset(struct ibex_verbs_txq *q, enum ibex_queue_counter reason)
{
	read_completions(q);
	ibex_queue_count(&q->txq.queue, q->rest_is_unsent ? reason : IBEX_TX_UNCONFIRMED,
			 q->head - q->tail - q->sent);
	q->rest_is_unsent = false;
	free_before(q, q->head);
	q->sent = 0;
	q->error.status = IBV_WC_SUCCESS;
}

void
ibex_verbs_tx_drain(struct ibex_verbs_txq *q)
{
	struct ibex_queue *queue = &q->txq.queue;

	for (unsigned int waited_us = 0; waited_us < IBEX_TX_DRAIN_TIMEOUT_US;
	     waited_us += IBEX_TX_DRAIN_POLL_US) {
		if (ibex_queue_state(queue) != IBEX_QUEUE_RUNNING ||
		    ibex_port_is_removed(queue->port) || !complete(q) || q->head == q->tail)
			break;
		rte_delay_us_sleep(IBEX_TX_DRAIN_POLL_US);
	}
	ibex_verbs_tx_flush(q);
}

int
ibex_verbs_tx_add_packet(struct ibex_verbs_txq *q, struct rte_mbuf *packet, uint32_t skip,
			 struct ibv_send_wr *request)
{
	struct ibex_sg_list sg_list;
	int ret = ibex_tx_build_sg_list(&q->txq, packet, skip, &sg_list);

	for (unsigned int i = 0; ret == 0 && i < sg_list.count; i++)
		request->sg_list[request->num_sge++] = sg_list.sges[i];
	return ret;
}

void
ibex_verbs_tx_post(struct ibex_verbs_txq *q, struct ibv_send_wr *requests, unsigned int count)
{
	struct ibv_send_wr *refused;

	requests[count - 1].next = NULL;
	requests[count - 1].send_flags |= IBV_SEND_SIGNALED;
	if (unlikely(ibv_post_send(q->qp, requests, &refused) != 0))
		fail(q, &(struct ibv_wc){.status = IBV_WC_GENERAL_ERR});
}

/* Post at most VERBS_BATCH packets, which must fit the ring. Returns how many were consumed. */
static unsigned int
post(struct ibex_verbs_txq *q, struct rte_mbuf **packets, unsigned int count,
     ibex_verbs_prepare_fn prepare)
{
	struct ibv_sge sges[VERBS_BATCH * VERBS_MAX_TX_SGES];
	struct ibv_send_wr requests[VERBS_BATCH];
	struct ibex_queue *queue = &q->txq.queue;
	struct ibv_send_wr *request = requests;
	struct ibv_sge *list = sges;
	unsigned int taken;
	uint64_t bytes = 0;

	for (taken = 0; taken < count; taken++) {
		int ret;

		request->sg_list = list;
		request->num_sge = 0;
		request->opcode = IBV_WR_SEND;
		request->send_flags = 0;
		ret = prepare(q, packets[taken], request);
		if (ret == -EAGAIN)
			break;
		if (ret < 0)
			continue;
		ibex_verbs_tx_track(q, request, packets[taken]);
		list += request++->num_sge;
		bytes += packets[taken]->pkt_len;
	}
	if (request == requests)
		return taken;
	ibex_queue_count(queue, IBEX_PACKETS, request - requests);
	ibex_queue_count(queue, IBEX_BYTES, bytes);
	ibex_verbs_tx_post(q, requests, request - requests);
	return taken;
}

uint16_t
ibex_verbs_tx(struct ibex_verbs_txq *q, struct rte_mbuf **packets, uint16_t count,
	      ibex_verbs_prepare_fn prepare)
{
	struct ibex_queue *queue = &q->txq.queue;
	unsigned int taken = 0;

	if (unlikely(ibex_txq_refresh(&q->txq) == IBEX_QUEUE_RESTARTED)) {
		reset(q, IBEX_COMPLETION_ERRORS);
		ibex_queue_recovered(queue);
	}
	while (ibex_queue_state(queue) == IBEX_QUEUE_RUNNING && complete(q) && taken < count) {
		unsigned int avail = ibex_verbs_tx_avail(q);
		unsigned int wanted = RTE_MIN(count - taken, VERBS_BATCH);
		unsigned int posted = post(q, &packets[taken], RTE_MIN(wanted, avail), prepare);

		taken += posted;
		if (posted < VERBS_BATCH)
			break;
	}
	return taken;
}

int
ibex_verbs_tx_cq_create(struct ibex_verbs_txq *q, uint32_t size)
{
	struct ibex_queue *queue = &q->txq.queue;

	ibex_queue_begin_create(queue);
	q->size = size;
	q->cq = ibv_create_cq(queue->port->dev->context, size, queue, NULL, 0);
	return q->cq != NULL ? 0 : PORT_ERROR(queue->port, errno, "create a completion queue");
}

void
ibex_verbs_txq_destroy(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);

	read_completions(q);
	if (q->qp != NULL)
		ibex_qp_destroy(q->qp);
	q->qp = NULL;
	if (q->cq != NULL)
		ibv_destroy_cq(q->cq);
	q->cq = NULL;
}

static void
free_arrays(struct ibex_verbs_txq *q)
{
	rte_free(q->headers);
	q->headers = NULL;
	rte_free(q->packets);
	q->packets = NULL;
}

int
ibex_verbs_txq_start(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);
	struct ibex_queue *queue = &txq->queue;

	q->packets = rte_malloc_socket("ibex_sq", q->size * sizeof(*q->packets),
				       RTE_CACHE_LINE_SIZE, queue->ctrl->socket);
	if (txq->offload_flags != 0)
		q->headers = rte_malloc_socket("ibex_headers", q->size * sizeof(*q->headers),
					       sizeof(*q->headers), queue->ctrl->socket);
	/* The heap may have been registered anew since the last start, with another lkey. */
	if (q->packets == NULL || (txq->offload_flags != 0 && q->headers == NULL) ||
	    !ibex_mr_covers(&queue->mr_cache, (uintptr_t)q->constants, sizeof(q->constants))) {
		free_arrays(q);
		return PORT_NO_MEMORY(queue->port, "a Tx queue");
	}
	q->constants_lkey = rte_be_to_cpu_32(queue->mr_cache.lkey);
	IBEX_WRITE_ONCE(q->head, 0);
	IBEX_WRITE_ONCE(q->tail, 0);
	q->sent = 0;
	q->rest_is_unsent = false;
	return 0;
}

void
ibex_verbs_tx_finish_stop(struct ibex_verbs_txq *q)
{
	bool failed = ibex_queue_state(&q->txq.queue) != IBEX_QUEUE_RUNNING;

	reset(q, failed ? IBEX_COMPLETION_ERRORS : IBEX_STOP_DISCARDS);
	free_arrays(q);
}

struct ibex_tx_ring_info
ibex_verbs_tx_describe(const struct ibex_txq *txq)
{
	const struct ibex_verbs_txq *q = container_of(txq, const struct ibex_verbs_txq, txq);
	const uint32_t tail = __atomic_load_n(&q->tail, __ATOMIC_ACQUIRE);

	return (struct ibex_tx_ring_info){
		.qpn = q->qp->qp_num,
		.cq_entries = q->cq->cqe + 1,
		.in_flight = __atomic_load_n(&q->head, __ATOMIC_RELAXED) - tail,
	};
}
