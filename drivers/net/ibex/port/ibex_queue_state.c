/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Starting, stopping and restarting a queue, whatever its datapath. */

#include <rte_cycles.h>

#include "eth/eth.h"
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
	ibex_key_cache_reset(&queue->keys, &port->keys);
	port->adapter.ring_socket = queue->socket;
	ibex_queue_set_broken(queue, false);
	return 0;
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
	ret = ibex_keys_add_pool(port, rxq->pool);
	if (ret == 0)
		ret = port->datapath->rxq_start(rxq);
	if (ret < 0)
		return ret;
	port->data->scattered_rx |= rxq->segments > 1;
	set_created(&rxq->queue, true);
	if (rxq->queue.deferred)
		return port->datapath->rxq_empty(rxq);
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
	ret = port->datapath->txq_start(txq);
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
	int ret = ibex_interrupts_open(port);

	port->data->scattered_rx = 0;
	for (uint16_t i = 0; i < port->data->nb_rx_queues && ret == 0; i++)
		ret = rxq_start(port, i);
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
	port->datapath->txq_stop(txq);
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
		if (port->medium == &ipoib_medium)
			note_rx_halt(port);
		port->datapath->rxq_stop(rxq);
		mark_stopped(&rxq->queue, port->data->rx_queue_state);
	}
	ibex_interrupts_close(port);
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
	ret = refuse_broken(rxq) ?: port->datapath->rxq_fill(rxq);
	if (ret == 0)
		mark_started(&rxq->queue, dev->data->rx_queue_state);
	pthread_mutex_unlock(&port->queues_lock);
	return ret;
}

int
ibex_tx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	return txq_start(ibex_port_of(dev), index, false);
}

/* Keep the control thread away from a queue: it may be restarting that very one. */
static int
queue_claim(struct ibex_port *port, struct ibex_queue *queue)
{
	if (ibex_lacks_ethernet(port, "stopping one queue"))
		return -ENOTSUP;
	__atomic_store_n(&queue->claimed, true, __ATOMIC_SEQ_CST);
	ibex_control_sync(port);
	return 0;
}

int
ibex_rx_queue_stop(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_rxq *rxq = dev->data->rx_queues[index];
	int ret;

	/* No burst will come that could park it, and it cannot be emptied until it is rebuilt. */
	if (port->medium == &ibex_ethernet_medium && ibex_queue_is_broken(&rxq->queue)) {
		ibex_control_sync(port);
		ibex_queue_enter(&rxq->queue);
		ibex_control_sync(port);
	}
	ret = queue_claim(port, &rxq->queue);
	if (ret < 0)
		return ret;
	pthread_mutex_lock(&port->queues_lock);
	ret = refuse_broken(rxq);
	if (ret == 0) {
		note_rx_halt(port);
		ret = port->datapath->rxq_empty(rxq);
		if (ret == 0)
			mark_stopped(&rxq->queue, dev->data->rx_queue_state);
		else
			ibex_queue_set_state(&rxq->queue, IBEX_QUEUE_FAILED);
	}
	pthread_mutex_unlock(&port->queues_lock);
	__atomic_store_n(&rxq->queue.claimed, false, __ATOMIC_RELEASE);
	return ret;
}

int
ibex_tx_queue_stop(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_txq *txq = dev->data->tx_queues[index];
	int ret = queue_claim(port, &txq->queue);

	if (ret == 0)
		txq_stop(port, txq);
	__atomic_store_n(&txq->queue.claimed, false, __ATOMIC_RELEASE);
	return ret;
}

bool
ibex_queue_wants_restart(struct ibex_queue *queue)
{
	if (__atomic_load_n(&queue->claimed, __ATOMIC_SEQ_CST))
		return false;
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
	return ibex_queue_is_broken(queue) && !__atomic_load_n(&queue->claimed, __ATOMIC_SEQ_CST) &&
	       !ibex_port_is_removed(queue->port) &&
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
	    queue->direction != IBEX_RX || !queue->port->datapath->rx_marks_use ||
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

void
ibex_queues_serve(struct ibex_port *port)
{
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++) {
		struct ibex_rxq *rxq = port->data->rx_queues[i];

		if (ibex_queue_wants_restart(&rxq->queue))
			ibex_queue_restart_done(&rxq->queue, port->datapath->rxq_restart(rxq));
		ibex_interrupt_serve(rxq);
	}
	for (uint16_t i = 0; i < port->data->nb_tx_queues; i++) {
		struct ibex_txq *txq = port->data->tx_queues[i];
		struct rte_mempool *pool = __atomic_load_n(&txq->wanted_pool, __ATOMIC_ACQUIRE);

		if (ibex_queue_wants_restart(&txq->queue))
			ibex_queue_restart_done(&txq->queue, port->datapath->txq_restart(txq));
		if (pool != NULL) {
			ibex_keys_add_pool(port, pool);
			__atomic_store_n(&txq->wanted_pool, NULL, __ATOMIC_RELEASE);
		}
	}
}

enum ibex_queue_state
ibex_txq_refresh(struct ibex_txq *txq)
{
	struct ibex_key_cache *keys = &txq->queue.keys;

	if (ibex_key_cache_is_stale(keys)) {
		ibex_key_cache_reset(keys, keys->table);
		txq->examined_pool = NULL;
	}
	return ibex_queue_enter(&txq->queue);
}
