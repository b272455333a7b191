/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Starting, stopping and restarting a queue, whatever its datapath. */

#include <rte_cycles.h>

#include "ibex_intr.h"

/* A queue that cannot be restarted is tried again this seldom. */
#define RESTART_RETRY_MS 1000

int
ibex_rxq_no_mbufs(const struct ibex_rxq *rxq, uint32_t needed)
{
	PORT_LOG(
		ERR, rxq->queue.port,
		"Rx queue %u needs %u mbufs, but pool %s has %u left: enlarge it, or shorten the ring",
		rxq->queue.index, needed, rxq->pool->name, rte_mempool_avail_count(rxq->pool));
	return -ENOMEM;
}

static int
queue_prepare(struct ibex_port *port, struct ibex_queue *queue, const char *direction,
	      uint16_t index)
{
	if (queue == NULL) {
		PORT_LOG(ERR, port, "%s queue %u is not set up: set it up, or configure fewer",
			 direction, index);
		return -EINVAL;
	}
	ibex_mr_cache_reset(&queue->mr_cache, &port->dev->mr_table);
	ibex_queue_set_broken(queue, false);
	return 0;
}

void
ibex_queue_begin_create(struct ibex_queue *queue)
{
	ibex_dev_set_ring_socket(queue->socket);
	/* Any event that is left concerns objects that have been destroyed. */
	__atomic_store_n(&queue->events, 0, __ATOMIC_RELEASE);
}

static void
set_created(struct ibex_queue *queue, bool created)
{
	pthread_mutex_lock(&queue->port->queues_lock);
	queue->created = created;
	pthread_mutex_unlock(&queue->port->queues_lock);
}

static void
mark_started(struct ibex_queue *queue, uint8_t *states)
{
	states[queue->index] = RTE_ETH_QUEUE_STATE_STARTED;
	ibex_queue_set_state(queue, IBEX_QUEUE_RUNNING);
}

static void
mark_stopped(struct ibex_queue *queue, uint8_t *states)
{
	states[queue->index] = RTE_ETH_QUEUE_STATE_STOPPED;
	ibex_queue_set_state(queue, IBEX_QUEUE_STOPPED);
}

static int
rxq_start(struct ibex_port *port, uint16_t index)
{
	struct ibex_rxq *rxq = port->data->rx_queues[index];
	int ret = queue_prepare(port, port->data->rx_queues[index], "Rx", index);

	if (ret == 0)
		ret = ibex_rx_segments(port, rxq->buffer_room, rxq->queue.offloads,
				       port->data->mtu);
	if (ret < 0)
		return ret;
	rxq->segments = ret;
	ret = ibex_mr_add_pool(&port->dev->mr_table, rxq->pool);
	if (ret == 0)
		ret = ibex_rxq_ops(port)->start(rxq);
	if (ret < 0)
		return ret;
	port->data->scattered_rx |= rxq->segments > 1;
	set_created(&rxq->queue, true);
	if (rxq->queue.deferred)
		return ibex_rxq_ops(port)->flush(rxq);
	mark_started(&rxq->queue, port->data->rx_queue_state);
	return 0;
}

static int
txq_start(struct ibex_port *port, uint16_t index, bool with_port)
{
	struct ibex_txq *txq = port->data->tx_queues[index];
	int ret = queue_prepare(port, port->data->tx_queues[index], "Tx", index);

	if (ret < 0 || (with_port && txq->queue.deferred))
		return ret;
	ret = ibex_txq_ops(port)->start(txq);
	if (ret < 0)
		return ret;
	txq->wanted_pool = NULL;
	txq->examined_pool = NULL;
	set_created(&txq->queue, true);
	mark_started(&txq->queue, port->data->tx_queue_state);
	return 0;
}

int
ibex_queues_start(struct ibex_port *port)
{
	int ret = ibex_intr_open(port);

	port->data->scattered_rx = 0;
	pthread_mutex_lock(&port->dev->wq_lock);
	for (uint16_t i = 0; i < port->data->nb_rx_queues && ret == 0; i++)
		ret = rxq_start(port, i);
	pthread_mutex_unlock(&port->dev->wq_lock);
	for (uint16_t i = 0; i < port->data->nb_tx_queues && ret == 0; i++)
		ret = txq_start(port, i, true);
	if (ret < 0)
		ibex_queues_stop(port);
	return ret;
}

static void
txq_stop(struct ibex_port *port, struct ibex_txq *txq)
{
	if (txq == NULL || !txq->queue.created)
		return;
	set_created(&txq->queue, false);
	ibex_txq_ops(port)->stop(txq);
	mark_stopped(&txq->queue, port->data->tx_queue_state);
}

static void
note_rx_halt(struct ibex_port *port)
{
	__atomic_store_n(&port->stats.rx_halted, true, __ATOMIC_RELAXED);
}

void
ibex_queues_stop(struct ibex_port *port)
{
	for (uint16_t i = port->data->nb_tx_queues; i-- > 0;)
		txq_stop(port, port->data->tx_queues[i]);
	for (uint16_t i = port->data->nb_rx_queues; i-- > 0;) {
		struct ibex_rxq *rxq = port->data->rx_queues[i];

		if (rxq == NULL || !rxq->queue.created)
			continue;
		set_created(&rxq->queue, false);
		/* An Ethernet port has removed its steering rules by now, but peers know a QPN. */
		if (port->link_type == IBEX_LINK_IPOIB)
			note_rx_halt(port);
		ibex_rxq_ops(port)->stop(rxq);
		mark_stopped(&rxq->queue, port->data->rx_queue_state);
	}
	ibex_intr_close(port);
}

static int
refuse_broken(const struct ibex_rxq *rxq)
{
	if (!rxq->queue.broken)
		return 0;
	PORT_LOG(ERR, rxq->queue.port, "Rx queue %u is being rebuilt: try again, or stop the port",
		 rxq->queue.index);
	return -EAGAIN;
}

/* ethdev calls the next four only to change a queue's state. */
int
ibex_rx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_rxq *rxq = dev->data->rx_queues[index];
	struct ibex_port *port = ibex_port_of(dev);
	int ret;

	pthread_mutex_lock(&port->queues_lock);
	ret = refuse_broken(rxq) ?: ibex_rxq_ops(port)->post(rxq);
	if (ret == 0)
		mark_started(&rxq->queue, dev->data->rx_queue_state);
	pthread_mutex_unlock(&port->queues_lock);
	return ret;
}

int
ibex_tx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_port *port = ibex_port_of(dev);
	int ret;

	pthread_mutex_lock(&port->service_lock);
	ret = txq_start(port, index, false);
	pthread_mutex_unlock(&port->service_lock);
	return ret;
}

int
ibex_rx_queue_stop(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_rxq *rxq = dev->data->rx_queues[index];
	int ret;

	pthread_mutex_lock(&port->service_lock);
	/* A broken queue must be rebuilt before it is flushed, and no burst will come to park it.
	 */
	ibex_queue_take_events(&rxq->queue);
	if (ibex_queue_is_broken(&rxq->queue)) {
		ibex_queues_poll(port);
		ibex_queue_enter(&rxq->queue);
		ibex_queues_poll(port);
	}
	pthread_mutex_lock(&port->queues_lock);
	ret = refuse_broken(rxq);
	if (ret == 0) {
		note_rx_halt(port);
		ret = ibex_rxq_ops(port)->flush(rxq);
		if (ret == 0)
			mark_stopped(&rxq->queue, dev->data->rx_queue_state);
		else
			ibex_queue_fail(&rxq->queue);
	}
	pthread_mutex_unlock(&port->queues_lock);
	pthread_mutex_unlock(&port->service_lock);
	return ret;
}

int
ibex_tx_queue_stop(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_port *port = ibex_port_of(dev);

	pthread_mutex_lock(&port->service_lock);
	txq_stop(port, dev->data->tx_queues[index]);
	pthread_mutex_unlock(&port->service_lock);
	return 0;
}

bool
ibex_queue_wants_restart(struct ibex_queue *queue)
{
	if (ibex_port_is_removed(queue->port))
		ibex_queue_set_state(queue, IBEX_QUEUE_STOPPED);
	return ibex_queue_state(queue) == IBEX_QUEUE_FAILED && !ibex_queue_is_broken(queue) &&
	       rte_get_timer_cycles() >= queue->next_restart_cycles;
}

void
ibex_queue_restart_done(struct ibex_queue *queue, int ret)
{
	if (ret == 0)
		ibex_queue_set_state(queue, IBEX_QUEUE_RESTARTED);
	else
		queue->next_restart_cycles =
			rte_get_timer_cycles() + rte_get_timer_hz() * RESTART_RETRY_MS / MS_PER_S;
}

void
ibex_queue_set_broken(struct ibex_queue *queue, bool broken)
{
	pthread_mutex_lock(&queue->port->queues_lock);
	__atomic_store_n(&queue->broken, broken, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&queue->port->queues_lock);
}

bool
ibex_queue_wants_rebuild(const struct ibex_queue *queue)
{
	return ibex_queue_is_broken(queue) && !ibex_port_is_removed(queue->port) &&
	       rte_get_timer_cycles() >= queue->next_restart_cycles;
}

/* A burst that is under way may yet overwrite the request, so each pass repeats it. */
bool
ibex_queue_park(struct ibex_queue *queue)
{
	enum ibex_queue_state state = ibex_queue_state(queue);

	if (state == IBEX_QUEUE_PARKED || state == IBEX_QUEUE_STOPPED)
		return true;
	if (!__atomic_compare_exchange_n(&queue->state, &state, IBEX_QUEUE_PARKING, false,
					 __ATOMIC_SEQ_CST, __ATOMIC_ACQUIRE) ||
	    queue->direction != IBEX_RX || !ibex_rxq_ops(queue->port)->marks_use ||
	    __atomic_load_n(&queue->in_use, __ATOMIC_SEQ_CST))
		return false;
	return ibex_queue_confirm_park(queue);
}

void
ibex_queue_rebuild_done(struct ibex_queue *queue, int ret)
{
	if (ret < 0 || ibex_queue_state(queue) != IBEX_QUEUE_STOPPED)
		ibex_queue_restart_done(queue, ret);
	if (ret == 0)
		ibex_queue_set_broken(queue, false);
}

bool
ibex_queues_have_broken(const struct ibex_port *port)
{
	for (enum ibex_direction direction = IBEX_RX; direction < IBEX_DIRECTIONS; direction++) {
		for (uint16_t i = 0; i < IBEX_MAX_QUEUES; i++) {
			const struct ibex_queue *queue = ibex_queue_peek(port, direction, i);

			if (queue != NULL && ibex_queue_is_broken(queue))
				return true;
		}
	}
	return false;
}

bool
ibex_queues_are_steady(const struct ibex_port *port)
{
	const uint16_t counts[IBEX_DIRECTIONS] = {port->data->nb_rx_queues,
						  port->data->nb_tx_queues};

	for (enum ibex_direction direction = IBEX_RX; direction < IBEX_DIRECTIONS; direction++) {
		for (uint16_t i = 0; i < counts[direction]; i++) {
			const struct ibex_queue *queue = ibex_queue_peek(port, direction, i);
			const enum ibex_queue_state state = ibex_queue_state(queue);

			if (ibex_queue_is_broken(queue) ||
			    (state != IBEX_QUEUE_RUNNING && state != IBEX_QUEUE_STOPPED))
				return false;
		}
	}
	return true;
}

void
ibex_queue_take_events(struct ibex_queue *queue)
{
	const uint8_t events = __atomic_exchange_n(&queue->events, 0, __ATOMIC_ACQ_REL);

	if (ibex_queue_is_broken(queue))
		return;
	if ((events & IBEX_EVENT_REBUILD) != 0)
		ibex_queue_set_broken(queue, true);
	else if ((events & IBEX_EVENT_RESET) != 0)
		queue->needs_reset = true;
}

bool
ibex_queues_poll(struct ibex_port *port)
{
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++) {
		struct ibex_rxq *rxq = port->data->rx_queues[i];

		ibex_queue_take_events(&rxq->queue);
		if (ibex_queue_wants_restart(&rxq->queue))
			ibex_queue_restart_done(&rxq->queue, ibex_rxq_ops(port)->restart(rxq));
		ibex_intr_wake(rxq);
	}
	for (uint16_t i = 0; i < port->data->nb_tx_queues; i++) {
		struct ibex_txq *txq = port->data->tx_queues[i];
		struct rte_mempool *pool = __atomic_load_n(&txq->wanted_pool, __ATOMIC_ACQUIRE);

		ibex_queue_take_events(&txq->queue);
		if (ibex_queue_wants_restart(&txq->queue))
			ibex_queue_restart_done(&txq->queue, ibex_txq_ops(port)->restart(txq));
		if (pool != NULL) {
			ibex_mr_add_pool(&port->dev->mr_table, pool);
			__atomic_store_n(&txq->wanted_pool, NULL, __ATOMIC_RELEASE);
		}
	}
	return ibex_link_ops(port)->poll(port);
}

enum ibex_queue_state
ibex_txq_refresh(struct ibex_txq *txq)
{
	struct ibex_mr_cache *cache = &txq->queue.mr_cache;

	if (ibex_mr_cache_is_stale(cache)) {
		ibex_mr_cache_reset(cache, cache->table);
		txq->examined_pool = NULL;
	}
	return ibex_queue_enter(&txq->queue);
}
