/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* No command revives a CQ after an error (IBA 11.6.3.2), so a broken queue gets new objects. */

#include "eth.h"

static void
rebuild_txq(struct ibex_port *port, struct ibex_txq *txq)
{
	/* A queue that was stopped alone has no objects. */
	if (!ibex_queue_wants_rebuild(&txq->queue) || !ibex_queue_park(&txq->queue) ||
	    ibex_queue_state(&txq->queue) == IBEX_QUEUE_STOPPED)
		return;
	ibex_txq_ops(port)->abandon(txq);
	ibex_queue_rebuild_done(&txq->queue, ibex_txq_ops(port)->start(txq));
}

/* Returns whether there are broken Rx queues, and all of them are parked. */
static bool
park_rxqs(struct ibex_port *port)
{
	bool any = false, ready = true;

	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++)
		any |= ibex_queue_is_broken(port->data->rx_queues[i]);
	for (uint16_t i = 0; any && i < port->data->nb_rx_queues; i++) {
		struct ibex_queue *queue = port->data->rx_queues[i];

		/* mlx4 spreads only over a range of WQ numbers, so one new WQ needs all new. */
		if (port->dev->rss_needs_range)
			ibex_queue_set_broken(queue, true);
		if (ibex_queue_is_broken(queue))
			ready &= ibex_queue_wants_rebuild(queue) && ibex_queue_park(queue);
	}
	return any && ready;
}

/* A WQ cannot go while an indirection table names it, so the steering is made anew as well. */
static int
replace_wqs(struct ibex_port *port)
{
	int ret = 0;

	ibex_steering_stop(port);
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++)
		if (ibex_queue_is_broken(port->data->rx_queues[i]))
			ibex_rxq_ops(port)->abandon(port->data->rx_queues[i]);
	pthread_mutex_lock(&port->dev->wq_lock);
	for (uint16_t i = 0; i < port->data->nb_rx_queues && ret == 0; i++) {
		struct ibex_rxq *rxq = port->data->rx_queues[i];

		if (!ibex_queue_is_broken(&rxq->queue))
			continue;
		rxq->interrupts = 0;
		ret = ibex_rxq_ops(port)->start(rxq);
	}
	pthread_mutex_unlock(&port->dev->wq_lock);
	return ret < 0 ? ret : ibex_steering_start(port);
}

static void
rebuild_rxqs(struct ibex_port *port)
{
	int ret;

	/* ethdev holds this mutex around each rte_flow operation. */
	pthread_mutex_lock(&port->data->flow_ops_mutex);
	pthread_mutex_lock(&port->queues_lock);
	ret = replace_wqs(port);
	pthread_mutex_unlock(&port->queues_lock);
	pthread_mutex_unlock(&port->data->flow_ops_mutex);
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++)
		if (ibex_queue_is_broken(port->data->rx_queues[i]))
			ibex_queue_rebuild_done(port->data->rx_queues[i], ret);
}

bool
ibex_ethernet_rebuild(struct ibex_port *port)
{
	for (uint16_t i = 0; i < port->data->nb_tx_queues; i++)
		rebuild_txq(port, port->data->tx_queues[i]);
	if (park_rxqs(port))
		rebuild_rxqs(port);
	return false;
}
