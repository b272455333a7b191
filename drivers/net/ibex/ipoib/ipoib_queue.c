/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The life of an IPoIB port's queues.
 *
 * The adapter chooses a QP's number, and peers keep it in their ARP caches. A QP is tied to its SRQ
 * and its CQs, so all of these outlast a stop, and even the release of their queue:
 * - An Rx queue creates its CQ and SRQ for at least MIN_RX_RING descriptors, and uses as many as it
 *   needs. The port keeps a released Rx queue, and gives it to the next one with that index.
 * - It keeps Tx queue 0 in the same way. But a send ring cannot be used in part, and one of the
 *   greatest size would not stay in the caches. So a queue of another size gets a new QP, and the
 *   old one becomes a receiver.
 *
 * The QPs of the other Tx queues are in no link address, and go with their queues. All of this runs
 * while the port is stopped, and so has no control thread. The lock is taken for the table, which
 * other threads may be changing.
 */

#include <rte_malloc.h>

#include "ipoib.h"
#include "port/ibex_intr.h"
#include "port/ibex_rx.h"

/* Only a queue that grows beyond this needs new rings, and with them new link addresses. */
#define MIN_RX_RING 8192U

static unsigned int
slow_path_ring_size(const struct ibex_queue *queue)
{
	return RTE_MAX((unsigned int)queue->descriptors, IPOIB_MIN_RX_BACKLOG + 1);
}

static struct rte_ring *
slow_path_ring_create(const struct ibex_queue *queue)
{
	const unsigned int size = slow_path_ring_size(queue);
	struct rte_ring *ring = rte_malloc_socket("ibex_slow_path", rte_ring_get_memsize(size),
						  RTE_CACHE_LINE_SIZE, queue->ctrl->socket);

	if (ring != NULL)
		rte_ring_init(ring, "ibex_slow_path", size, RING_F_SP_ENQ | RING_F_SC_DEQ);
	return ring;
}

/* The rings are empty, because the port is stopped. */
static int
slow_path_resize(struct ipoib_rxq *rxq)
{
	const struct ibex_queue *queue = &rxq->base->queue;

	if (rxq->to_control != NULL && rxq->from_control != NULL &&
	    rte_ring_get_size(rxq->to_control) == slow_path_ring_size(queue))
		return 0;
	rte_free(rxq->from_control);
	rte_free(rxq->to_control);
	rxq->to_control = slow_path_ring_create(queue);
	rxq->from_control = slow_path_ring_create(queue);
	if (rxq->to_control == NULL || rxq->from_control == NULL)
		return PORT_NO_MEMORY(queue->port, "an Rx queue");
	return 0;
}

/* With an underlay, the descriptors of a queue go to its RQ. */
uint32_t
ipoib_rx_ring_size(const struct ibex_rxq *rxq)
{
	return rxq->queue.port->rx_mode == IBEX_RX_UNDERLAY ?
		       MIN_RX_RING :
		       RTE_MAX(ibex_rxq_wqe_count(rxq), MIN_RX_RING);
}

int
ipoib_rxq_open(struct ipoib_rxq *rxq, struct ibex_rxq *base)
{
	struct ipoib *ipoib = ipoib_of(base->queue.port);

	/* Queues start in their order, and only the last ones are ever closed. */
	if (rxq->ipoib == NULL) {
		rxq->ipoib = ipoib;
		rxq->base = base;
		rxq->reader = IBEX_MAX_QUEUES + base->queue.index;
		ipoib->rxqs[ipoib->rxq_count++] = rxq;
	}
	return slow_path_resize(rxq) ?: ibex_intr_channel_create(base);
}

int
ipoib_srq_create(struct ipoib_rxq *rxq, struct ibv_cq *cq, uint32_t max_sge)
{
	struct ibex_port *port = rxq->ipoib->port;
	const uint32_t size = ipoib_rx_ring_size(rxq->base);
	/* Providers add one entry and round up to a power of two. */
	struct ibv_srq_init_attr attr = {.srq_context = &rxq->base->queue,
					 .attr = {.max_wr = size - 1, .max_sge = max_sge}};

	rxq->base->rq.srq = ibv_create_srq(port->dev->pd, &attr);
	if (rxq->base->rq.srq == NULL)
		return PORT_ERROR(port, errno, "create a shared receive queue");
	rxq->cq = cq;
	rxq->ring_size = size;
	return 0;
}

void
ipoib_srq_destroy(struct ipoib_rxq *rxq)
{
	if (rxq->base->rq.srq != NULL)
		ibv_destroy_srq(rxq->base->rq.srq);
	rxq->base->rq.srq = NULL;
	rxq->cq = NULL;
}

static void
destroy_sender(struct ipoib *ipoib, struct ipoib_qp *qp)
{
	ipoib_lock(ipoib);
	ipoib_qp_destroy(ipoib, qp);
	ipoib_unlock(ipoib);
}

void
ipoib_rxq_destroy_qps(struct ipoib_rxq *rxq)
{
	struct ipoib *ipoib = rxq->ipoib;

	for (struct ipoib_qp *qp = ipoib->qps; qp < ipoib->qps + ipoib->qp_count; qp++)
		if (qp->rxq == rxq)
			destroy_sender(ipoib, qp);
	ipoib_lock(ipoib);
	ipoib_receivers_destroy(rxq);
	ipoib_unlock(ipoib);
}

bool
ipoib_rxq_outgrows_rings(struct ipoib_rxq *rxq)
{
	if (rxq->base->rq.srq == NULL || ipoib_rx_ring_size(rxq->base) <= rxq->ring_size)
		return false;
	PORT_LOG(NOTICE, rxq->ipoib->port,
		 "Rx queue %u gets new link addresses: its former ring has only %u descriptors",
		 rxq->base->queue.index, rxq->ring_size);
	return true;
}

static void
close_last_rxq(struct ipoib *ipoib)
{
	struct ipoib_rxq *rxq = ipoib->rxqs[ipoib->rxq_count - 1];
	struct ibex_rxq *base = rxq->base;

	ipoib_rxq_destroy_qps(rxq);
	ipoib->rxq_count--;
	ibex_rxq_ops(ipoib->port)->destroy(base);
	ibex_intr_channel_destroy(base);
	rte_free(rxq->from_control);
	rte_free(rxq->to_control);
	memset(rxq, 0, sizeof(*rxq));
	if (base->queue.ctrl->released)
		rte_free(base);
}

/* The first QP will send no more. If it is the address QP, it goes on receiving. */
static void
retire_first_qp(struct ipoib *ipoib)
{
	struct ipoib_qp *qp = ipoib->qps;

	if (qp->rxq == NULL || qp->verbs == NULL || qp->verbs != ipoib_address_qp(ipoib)) {
		destroy_sender(ipoib, qp);
		return;
	}
	/* The receiver takes the send CQ too, whose context tells which queue an event concerns. */
	qp->rxq->receivers[0].verbs = qp->verbs;
	qp->verbs->send_cq->cq_context = &qp->rxq->base->queue;
	if (qp->txq == &ipoib->control.txq) {
		ipoib->control.qp = NULL;
		ipoib->control.cq = NULL;
	} else {
		rte_free(qp->txq);
	}
	*qp = (struct ipoib_qp){0};
}

void
ipoib_queues_trim(struct ipoib *ipoib)
{
	const struct rte_eth_dev_data *data = ipoib->port->data;
	const struct ipoib_qp *first = ipoib->qps;

	if (ipoib->qp_count == ipoib_txq_qp_count(ipoib) + 1 &&
	    ipoib->rxq_count == data->nb_rx_queues)
		return;
	while (ipoib->qp_count > 1)
		destroy_sender(ipoib, &ipoib->qps[--ipoib->qp_count]);
	while (ipoib->rxq_count > data->nb_rx_queues)
		close_last_rxq(ipoib);
	if (first->rxq == NULL)
		destroy_sender(ipoib, ipoib->qps);
	else if ((first->txq == &ipoib->control.txq) != (ipoib_txq_qp_count(ipoib) == 0))
		retire_first_qp(ipoib);
}

bool
ipoib_queue_keep(struct ibex_queue *queue)
{
	struct ipoib *ipoib = ipoib_of(queue->port);
	struct ipoib_qp *qp = &ipoib->qps[queue->index];

	if (queue->direction == IBEX_RX)
		return queue->index < ipoib->rxq_count;
	if (qp->txq == NULL || &qp->txq->queue != queue)
		return false;
	if (queue->index > 0)
		destroy_sender(ipoib, qp);
	return queue->index == 0;
}

struct ibex_queue *
ipoib_queue_reuse(struct ibex_port *port, enum ibex_direction direction, uint16_t index,
		  uint16_t descriptors)
{
	struct ipoib *ipoib = ipoib_of(port);
	struct ibex_txq *kept = ipoib->qps[0].txq;

	if (direction == IBEX_RX)
		return index < ipoib->rxq_count ? &ipoib->rxqs[index]->base->queue : NULL;
	if (index > 0 || kept == NULL || ipoib->underlay != NULL)
		return NULL;
	if (kept->queue.descriptors == descriptors)
		return &kept->queue;
	retire_first_qp(ipoib);
	return NULL;
}

void
ipoib_queues_release(struct ibex_port *port)
{
	struct ipoib *ipoib = ipoib_of(port);

	while (ipoib->qp_count > 0)
		destroy_sender(ipoib, &ipoib->qps[--ipoib->qp_count]);
	while (ipoib->rxq_count > 0)
		close_last_rxq(ipoib);
}
