/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Setting up, starting, stopping and releasing a queue, on any datapath. */

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "ibex_intr.h"
#include "ibex_port.h"
#include "ibex_rx.h"
#include "ibex_stats.h"
#include "ibex_tx.h"

void
ibex_queues_release_hw(struct ibex_port *port)
{
	if (ibex_port_keeps_hw_queues(port))
		ibex_link_ops(port)->release(port);
	ibex_port_put_memory(port);
}

/* What the application has chosen for a queue of either direction. */
struct queue_conf {
	enum ibex_direction direction;
	uint16_t index;
	uint16_t descriptors;
	int socket;
	uint64_t offloads;
	bool deferred;
};

static uint16_t
ring_size(uint16_t descriptors, uint16_t most)
{
	return rte_align32pow2(RTE_MAX(RTE_MIN(descriptors, most), IBEX_MIN_DESCRIPTORS));
}

/* A kept queue has its hardware objects, but its counters have gone to the port's totals. */
static struct ibex_queue *
queue_reuse(struct ibex_port *port, const struct queue_conf *conf)
{
	struct ibex_queue *queue = NULL;

	if (ibex_port_keeps_hw_queues(port))
		queue = ibex_link_ops(port)->reuse(port, conf->direction, conf->index,
						   conf->descriptors);
	if (queue == NULL)
		return NULL;
	queue->ctrl->released = false;
	queue->packets = 0;
	queue->bytes = 0;
	memset(queue->ctrl->baseline, 0, sizeof(queue->ctrl->baseline));
	memset(queue->ctrl->ctrl_counters, 0, sizeof(queue->ctrl->ctrl_counters));
	memset(queue->ctrl->burst_counters, 0, sizeof(queue->ctrl->burst_counters));
	return queue;
}

/* One allocation holds the datapath's `size` bytes and, on later cache lines, the control part. */
static int
queue_alloc(struct ibex_port *port, size_t size, const struct queue_conf *conf, void **result)
{
	const size_t ctrl_offset = RTE_CACHE_LINE_ROUNDUP(size);
	struct ibex_queue *queue = queue_reuse(port, conf);

	if (queue == NULL)
		queue = rte_zmalloc_socket("ibex_queue", ctrl_offset + sizeof(*queue->ctrl),
					   RTE_CACHE_LINE_SIZE, conf->socket);
	if (queue == NULL)
		return PORT_NO_MEMORY(port, "a queue");
	queue->port = port;
	queue->direction = conf->direction;
	queue->index = conf->index;
	queue->descriptors = conf->descriptors;
	queue->offloads = conf->offloads;
	ibex_mr_cache_reset(&queue->mr_cache, &port->dev->mr_table);
	queue->ctrl = RTE_PTR_ADD(queue, ctrl_offset);
	queue->ctrl->socket = conf->socket;
	queue->ctrl->deferred = conf->deferred;
	*result = queue;
	return 0;
}

int
ibex_rx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
		    unsigned int socket, const struct rte_eth_rxconf *conf,
		    struct rte_mempool *pool)
{
	struct ibex_port *port = ibex_port_of(dev);
	uint16_t buffer_size = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
	const struct queue_conf chosen = {
		.index = index,
		.descriptors = ring_size(descriptors, IBEX_MAX_DESCRIPTORS),
		.socket = socket,
		.offloads = conf->offloads | dev->data->dev_conf.rxmode.offloads,
		.deferred = conf->rx_deferred_start,
		.direction = IBEX_RX,
	};
	struct ibex_rxq *rxq;
	int segments;
	int ret;

	segments = ibex_rx_segments(port, buffer_size, chosen.offloads, dev->data->mtu);
	if (segments < 0)
		return segments;
	ret = queue_alloc(port, ibex_rxq_ops(port)->size, &chosen, &dev->data->rx_queues[index]);
	if (ret < 0)
		return ret;
	rxq = dev->data->rx_queues[index];
	rxq->pool = pool;
	rxq->buffer_size = buffer_size;
	rxq->segments = segments;
	ret = ibex_rx_offload_prepare(rxq);
	__atomic_store_n(&port->queues[IBEX_RX][index], &rxq->queue, __ATOMIC_RELEASE);
	if (ret < 0)
		ibex_rx_queue_release(dev, index);
	return ret;
}

int
ibex_tx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
		    unsigned int socket, const struct rte_eth_txconf *conf)
{
	struct ibex_port *port = ibex_port_of(dev);
	const struct queue_conf chosen = {
		.index = index,
		.descriptors = ring_size(descriptors, ibex_txq_ops(port)->max_descriptors),
		.socket = socket,
		.offloads = conf->offloads | dev->data->dev_conf.txmode.offloads,
		.deferred = conf->tx_deferred_start,
		.direction = IBEX_TX,
	};
	struct ibex_txq *txq;
	int ret;

	ret = queue_alloc(port, ibex_txq_ops(port)->size, &chosen, &dev->data->tx_queues[index]);
	if (ret < 0)
		return ret;
	txq = dev->data->tx_queues[index];
	txq->offload_flags = ibex_tx_offload_flags(chosen.offloads);
	txq->max_tso_payload = port->dev->attr.tso_caps.max_tso;
	__atomic_store_n(&port->queues[IBEX_TX][index], &txq->queue, __ATOMIC_RELEASE);
	return 0;
}

static void
queue_release(struct ibex_port *port, void **entry)
{
	struct ibex_queue *queue = *entry;

	if (queue == NULL)
		return;
	pthread_mutex_lock(&port->queues_lock);
	ibex_stats_retire_queue(queue);
	pthread_mutex_unlock(&port->queues_lock);
	*entry = NULL;
	if (ibex_port_keeps_hw_queues(port) && ibex_link_ops(port)->keep(queue))
		queue->ctrl->released = true;
	else
		rte_free(queue);
}

void
ibex_rx_queue_release(struct rte_eth_dev *dev, uint16_t index)
{
	queue_release(ibex_port_of(dev), &dev->data->rx_queues[index]);
}

void
ibex_tx_queue_release(struct rte_eth_dev *dev, uint16_t index)
{
	queue_release(ibex_port_of(dev), &dev->data->tx_queues[index]);
}

void
ibex_queues_free(struct rte_eth_dev *dev)
{
	ibex_queues_release_hw(ibex_port_of(dev));
	for (uint16_t i = 0; i < dev->data->nb_rx_queues; i++)
		ibex_rx_queue_release(dev, i);
	for (uint16_t i = 0; i < dev->data->nb_tx_queues; i++)
		ibex_tx_queue_release(dev, i);
}

void
ibex_rx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_rxq_info *info)
{
	const struct ibex_rxq *rxq = (void *)ibex_queue_peek(ibex_port_of(dev), IBEX_RX, index);

	if (rxq == NULL)
		return;
	info->mp = rxq->pool;
	info->nb_desc = rxq->queue.descriptors;
	info->rx_buf_size = rxq->buffer_size;
	info->scattered_rx = rxq->segments > 1;
	info->conf.rx_drop_en = 1;
	info->conf.rx_deferred_start = rxq->queue.ctrl->deferred;
	info->conf.offloads = rxq->queue.offloads;
}

void
ibex_tx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info)
{
	const struct ibex_txq *txq = (void *)ibex_queue_peek(ibex_port_of(dev), IBEX_TX, index);

	if (txq == NULL)
		return;
	info->nb_desc = txq->queue.descriptors;
	info->conf.tx_deferred_start = txq->queue.ctrl->deferred;
	info->conf.offloads = txq->queue.offloads;
}

int
ibex_queues_check_mtu(struct ibex_port *port, uint16_t mtu)
{
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++) {
		const struct ibex_rxq *rxq = port->data->rx_queues[i];
		int segments;

		/* On a stopped port, the application may still set the queues up again. */
		if (rxq == NULL || !port->data->dev_started)
			continue;
		segments = ibex_rx_segments(port, rxq->buffer_size, rxq->queue.offloads, mtu);
		if (segments < 0)
			return segments;
		if (segments > rxq->segments) {
			PORT_LOG(ERR, port,
				 "MTU %u needs longer Rx descriptors: stop the port first", mtu);
			return -EBUSY;
		}
	}
	return 0;
}

void
ibex_queues_set_max_tx_length(struct ibex_port *port, uint32_t frame_length)
{
	for (uint16_t i = 0; i < port->data->nb_tx_queues; i++) {
		struct ibex_txq *txq = port->data->tx_queues[i];

		if (txq != NULL)
			__atomic_store_n(&txq->max_length, frame_length, __ATOMIC_RELAXED);
	}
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
	ibex_dev_set_ring_socket(queue->ctrl->socket);
	/* Any event that is still pending concerns objects that have been destroyed. */
	__atomic_store_n(&queue->ctrl->events, 0, __ATOMIC_RELEASE);
	queue->ctrl->interrupts = 0;
}

static void
set_created(struct ibex_queue *queue, bool created)
{
	pthread_mutex_lock(&queue->port->queues_lock);
	queue->ctrl->created = created;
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

/*
 * The QPs of an IPoIB port serve both directions, and several queues. So they run for as long as
 * the port does, with their buffers, and to stop one queue only stops its bursts.
 */
static bool
starts_with_port(const struct ibex_queue *queue)
{
	return !queue->ctrl->deferred || ibex_port_keeps_hw_queues(queue->port);
}

static int
rxq_start(struct ibex_port *port, uint16_t index)
{
	const struct ibex_rxq_ops *ops = ibex_rxq_ops(port);
	struct ibex_rxq *rxq = port->data->rx_queues[index];
	int ret = queue_prepare(port, port->data->rx_queues[index], "Rx", index);

	if (ret == 0)
		ret = ibex_rx_segments(port, rxq->buffer_size, rxq->queue.offloads,
				       port->data->mtu);
	if (ret < 0)
		return ret;
	rxq->segments = ret;
	ret = ibex_mr_add_pool(&port->dev->mr_table, port->data->name, rxq->pool);
	if (ret == 0)
		ret = ops->create(rxq);
	if (ret < 0)
		return ret;
	if (starts_with_port(&rxq->queue) && ops->start != NULL)
		ret = ops->start(rxq);
	if (ret < 0) {
		/* If the start could not reset its WQ, it has left the mbufs posted. */
		if (!ibex_port_keeps_hw_queues(port)) {
			ops->destroy(rxq);
			ops->stop(rxq);
		}
		return ret;
	}
	port->data->scattered_rx |= rxq->segments > 1;
	set_created(&rxq->queue, true);
	if (!rxq->queue.ctrl->deferred)
		mark_started(&rxq->queue, port->data->rx_queue_state);
	return 0;
}

static int
txq_start(struct ibex_port *port, uint16_t index, bool with_port)
{
	struct ibex_txq *txq = port->data->tx_queues[index];
	int ret = queue_prepare(port, port->data->tx_queues[index], "Tx", index);

	if (ret < 0 || (with_port && !starts_with_port(&txq->queue)))
		return ret;
	ret = ibex_txq_ops(port)->create(txq);
	if (ret < 0)
		return ret;
	ret = ibex_txq_ops(port)->start(txq);
	if (ret < 0) {
		if (!ibex_port_keeps_hw_queues(port))
			ibex_txq_ops(port)->destroy(txq);
		return ret;
	}
	txq->queue.ctrl->pool_to_register = NULL;
	txq->queue.ctrl->last_requested_pool = NULL;
	set_created(&txq->queue, true);
	if (!with_port || !txq->queue.ctrl->deferred)
		mark_started(&txq->queue, port->data->tx_queue_state);
	return 0;
}

int
ibex_queues_start(struct ibex_port *port)
{
	int ret = ibex_intr_open(port);

	port->data->scattered_rx = 0;
	ibex_dev_lock_wqs(port->dev);
	for (uint16_t i = 0; i < port->data->nb_rx_queues && ret == 0; i++)
		ret = rxq_start(port, i);
	for (uint16_t i = 0; i < port->data->nb_tx_queues && ret == 0; i++)
		ret = txq_start(port, i, true);
	if (ret < 0)
		ibex_queues_stop(port);
	ibex_dev_unlock_wqs(port->dev);
	return ret;
}

static void
txq_stop(struct ibex_port *port, struct ibex_txq *txq)
{
	if (txq == NULL || !txq->queue.ctrl->created)
		return;
	set_created(&txq->queue, false);
	ibex_txq_ops(port)->stop(txq);
	if (!ibex_port_keeps_hw_queues(port))
		ibex_txq_ops(port)->destroy(txq);
	mark_stopped(&txq->queue, port->data->tx_queue_state);
}

static void
set_rx_halted(struct ibex_port *port)
{
	__atomic_store_n(&port->stats.rx_halted, true, __ATOMIC_RELAXED);
}

static void
rxq_stop(struct ibex_port *port, struct ibex_rxq *rxq)
{
	if (rxq == NULL || !rxq->queue.ctrl->created)
		return;
	set_created(&rxq->queue, false);
	/*
	 * Peers go on sending to a QP that outlives the stop. A WQ is destroyed before its buffers
	 * are taken back: that cannot fail, whereas a reset of the WQ can.
	 */
	if (ibex_port_keeps_hw_queues(port))
		set_rx_halted(port);
	else
		ibex_rxq_ops(port)->destroy(rxq);
	ibex_rxq_ops(port)->stop(rxq);
	mark_stopped(&rxq->queue, port->data->rx_queue_state);
}

void
ibex_queues_stop(struct ibex_port *port)
{
	for (uint16_t i = port->data->nb_tx_queues; i-- > 0;)
		txq_stop(port, port->data->tx_queues[i]);
	for (uint16_t i = port->data->nb_rx_queues; i-- > 0;)
		rxq_stop(port, port->data->rx_queues[i]);
	ibex_intr_close(port);
}

static int
check_not_broken(const struct ibex_rxq *rxq)
{
	if (!rxq->queue.ctrl->broken)
		return 0;
	PORT_LOG(ERR, rxq->queue.port, "Rx queue %u is being rebuilt: try again, or stop the port",
		 rxq->queue.index);
	return -EAGAIN;
}

/* A failure while the queue was stopped has had no burst to report it, hence `needs_reset`. */
static int
resume_kept_rxq(struct ibex_rxq *rxq)
{
	ibex_rxq_ops(rxq->queue.port)->discard(rxq);
	rxq->queue.ctrl->needs_reset = true;
	return 0;
}

/* A Tx queue that is being recovered keeps its state, because its QP must receive again. */
static void
change_kept_txq(struct ibex_txq *txq, enum ibex_queue_state from, enum ibex_queue_state to)
{
	__atomic_compare_exchange_n(&txq->queue.state, &from, to, false, __ATOMIC_ACQ_REL,
				    __ATOMIC_ACQUIRE);
	txq->queue.port->data->tx_queue_state[txq->queue.index] =
		to == IBEX_QUEUE_RUNNING ? RTE_ETH_QUEUE_STATE_STARTED :
					   RTE_ETH_QUEUE_STATE_STOPPED;
}

/* The QP is reset only if it does not send its packets in time, since that interrupts reception. */
static void
drain_kept_txq(struct ibex_port *port, struct ibex_txq *txq)
{
	const struct ibex_txq_ops *ops = ibex_txq_ops(port);

	for (unsigned int waited_us = 0; waited_us < IBEX_TX_DRAIN_TIMEOUT_US;
	     waited_us += IBEX_TX_DRAIN_POLL_US) {
		ops->cleanup(txq, 0);
		if (ibex_queue_state(&txq->queue) != IBEX_QUEUE_RUNNING ||
		    ops->describe(txq).in_flight == 0)
			return;
		rte_delay_us_sleep(IBEX_TX_DRAIN_POLL_US);
	}
	ibex_queue_fail(&txq->queue);
	ibex_queues_poll(port);
	/* An empty burst frees the packets of a queue that has been restarted. */
	ibex_eth_dev_of(port)->tx_pkt_burst(txq, NULL, 0);
}

/* ethdev calls the next four functions only if they change the queue's state. */
int
ibex_rx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_rxq *rxq = dev->data->rx_queues[index];
	struct ibex_port *port = ibex_port_of(dev);
	int ret;

	pthread_mutex_lock(&port->service_lock);
	pthread_mutex_lock(&port->queues_lock);
	ret = check_not_broken(rxq);
	if (ret == 0)
		ret = ibex_port_keeps_hw_queues(port) ? resume_kept_rxq(rxq) :
							ibex_rxq_ops(port)->start(rxq);
	if (ret == 0)
		mark_started(&rxq->queue, dev->data->rx_queue_state);
	pthread_mutex_unlock(&port->queues_lock);
	pthread_mutex_unlock(&port->service_lock);
	return ret;
}

int
ibex_tx_queue_start(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_port *port = ibex_port_of(dev);
	int ret = 0;

	pthread_mutex_lock(&port->service_lock);
	if (ibex_port_keeps_hw_queues(port))
		change_kept_txq(dev->data->tx_queues[index], IBEX_QUEUE_STOPPED,
				IBEX_QUEUE_RUNNING);
	else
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
	/*
	 * A broken queue must be rebuilt before its WQ can be reset. The application makes no more
	 * bursts, so this thread parks the queue in their place, between two passes.
	 */
	ibex_queue_take_events(&rxq->queue);
	if (ibex_queue_is_broken(&rxq->queue)) {
		ibex_queues_poll(port);
		ibex_queue_enter(&rxq->queue);
		ibex_queues_poll(port);
	}
	pthread_mutex_lock(&port->queues_lock);
	ret = check_not_broken(rxq);
	if (ret == 0 && ibex_port_keeps_hw_queues(port)) {
		mark_stopped(&rxq->queue, dev->data->rx_queue_state);
	} else if (ret == 0) {
		set_rx_halted(port);
		ret = ibex_rxq_ops(port)->stop(rxq);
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
	if (ibex_port_keeps_hw_queues(port)) {
		drain_kept_txq(port, dev->data->tx_queues[index]);
		change_kept_txq(dev->data->tx_queues[index], IBEX_QUEUE_RUNNING,
				IBEX_QUEUE_STOPPED);
	} else {
		txq_stop(port, dev->data->tx_queues[index]);
	}
	pthread_mutex_unlock(&port->service_lock);
	return 0;
}
