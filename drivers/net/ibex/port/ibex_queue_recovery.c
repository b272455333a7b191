/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The control thread's side of restarting and rebuilding a queue. The comment on enum
 * ibex_queue_state describes how it takes turns with the datapath lcore.
 */

#include <rte_cycles.h>

#include "ibex_intr.h"

/* The pause before the next try, after a restart or a rebuild has failed. */
#define RESTART_RETRY_MS 1000

/* This also stops the queue if its device has failed, so that its bursts return 0. */
bool
ibex_queue_wants_restart(struct ibex_queue *queue)
{
	if (ibex_port_is_removed(queue->port))
		ibex_queue_set_state(queue, IBEX_QUEUE_STOPPED);
	return ibex_queue_state(queue) == IBEX_QUEUE_FAILED && !ibex_queue_is_broken(queue) &&
	       rte_get_timer_cycles() >= queue->ctrl->next_restart_cycles;
}

void
ibex_queue_restart_done(struct ibex_queue *queue, int ret)
{
	if (ret == 0)
		ibex_queue_set_state(queue, IBEX_QUEUE_RESTARTED);
	else
		queue->ctrl->next_restart_cycles =
			rte_get_timer_cycles() + rte_get_timer_hz() * RESTART_RETRY_MS / MS_PER_S;
}

void
ibex_queue_set_broken(struct ibex_queue *queue, bool broken)
{
	pthread_mutex_lock(&queue->port->queues_lock);
	__atomic_store_n(&queue->ctrl->broken, broken, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&queue->port->queues_lock);
}

bool
ibex_queue_wants_rebuild(const struct ibex_queue *queue)
{
	return ibex_queue_is_broken(queue) && !ibex_port_is_removed(queue->port) &&
	       rte_get_timer_cycles() >= queue->ctrl->next_restart_cycles;
}

/*
 * A burst that is under way may overwrite PARKING with another state, so each pass sets it again.
 * If the burst function calls ibex_queue_begin_use(), the control thread can tell that a queue is
 * idle, and parks it without waiting for a burst.
 */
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
ibex_queues_recovery_is_idle(const struct ibex_port *port)
{
	for (enum ibex_direction direction = IBEX_RX; direction < IBEX_DIRECTIONS; direction++) {
		for (uint16_t i = 0; i < ibex_port_nb_queues(port, direction); i++) {
			const struct ibex_queue *queue = ibex_queue_peek(port, direction, i);
			const enum ibex_queue_state state = ibex_queue_state(queue);

			if (ibex_queue_is_broken(queue) ||
			    (state != IBEX_QUEUE_RUNNING && state != IBEX_QUEUE_STOPPED))
				return false;
		}
	}
	return true;
}

static bool
queue_awaits_control(const struct ibex_queue *queue)
{
	const enum ibex_queue_state state = ibex_queue_state(queue);

	/* A burst that was under way may have marked a queue of a removed port as running. */
	if (ibex_port_is_removed(queue->port))
		return state != IBEX_QUEUE_STOPPED;
	if (rte_get_timer_cycles() < queue->ctrl->next_restart_cycles)
		return false;
	if (state == IBEX_QUEUE_PARKING)
		return queue->direction == IBEX_RX && ibex_rxq_ops(queue->port)->marks_use;
	/* A stopped Tx queue has no hardware objects to rebuild. */
	if (ibex_queue_is_broken(queue))
		return state != IBEX_QUEUE_STOPPED || queue->direction == IBEX_RX;
	return state == IBEX_QUEUE_FAILED;
}

bool
ibex_queues_await_control(const struct ibex_port *port)
{
	for (enum ibex_direction direction = IBEX_RX; direction < IBEX_DIRECTIONS; direction++)
		for (uint16_t i = 0; i < ibex_port_nb_queues(port, direction); i++)
			if (queue_awaits_control(ibex_queue_peek(port, direction, i)))
				return true;
	return false;
}

void
ibex_queue_take_events(struct ibex_queue *queue)
{
	const uint8_t events = __atomic_exchange_n(&queue->ctrl->events, 0, __ATOMIC_ACQ_REL);

	/* The rebuild that is still to come replaces the objects that these events concern. */
	if (ibex_queue_is_broken(queue))
		return;
	if ((events & IBEX_EVENT_REBUILD) != 0)
		ibex_queue_set_broken(queue, true);
	else if ((events & IBEX_EVENT_RESET) != 0)
		queue->ctrl->needs_reset = true;
}

bool
ibex_queues_poll(struct ibex_port *port)
{
	bool more;

	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++) {
		struct ibex_rxq *rxq = port->data->rx_queues[i];

		ibex_queue_take_events(&rxq->queue);
		if (ibex_queue_wants_restart(&rxq->queue))
			ibex_queue_restart_done(&rxq->queue, ibex_rxq_ops(port)->restart(rxq));
		/* Such a queue goes on receiving while it is stopped, and its losses must show. */
		if (ibex_port_keeps_hw_queues(port) && !ibex_queue_is_broken(&rxq->queue) &&
		    port->data->rx_queue_state[i] == RTE_ETH_QUEUE_STATE_STOPPED)
			ibex_rxq_ops(port)->discard(rxq);
	}
	for (uint16_t i = 0; i < port->data->nb_tx_queues; i++) {
		struct ibex_txq *txq = port->data->tx_queues[i];
		struct rte_mempool *pool =
			__atomic_load_n(&txq->queue.ctrl->pool_to_register, __ATOMIC_ACQUIRE);

		ibex_queue_take_events(&txq->queue);
		if (ibex_queue_wants_restart(&txq->queue))
			ibex_queue_restart_done(&txq->queue, ibex_txq_ops(port)->restart(txq));
		if (pool != NULL) {
			ibex_mr_add_pool(&port->dev->mr_table, port->data->name, pool);
			__atomic_store_n(&txq->queue.ctrl->pool_to_register, NULL,
					 __ATOMIC_RELEASE);
		}
	}
	more = ibex_link_ops(port)->poll(port);
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++)
		ibex_intr_wake(port->data->rx_queues[i]);
	return more;
}

enum ibex_queue_state
ibex_txq_refresh(struct ibex_txq *txq)
{
	struct ibex_mr_cache *cache = &txq->queue.mr_cache;

	if (ibex_mr_cache_is_stale(cache)) {
		ibex_mr_cache_reset(cache, cache->table);
		txq->queue.ctrl->last_requested_pool = NULL;
	}
	return ibex_queue_enter(&txq->queue);
}
