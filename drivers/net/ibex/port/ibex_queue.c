/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Setting up, describing and releasing a queue, whatever its datapath. */

#include <rte_malloc.h>

#include "ibex_port.h"
#include "ibex_rx_offload.h"
#include "ibex_stats.h"
#include "ibex_tx_offload.h"

void
ibex_queues_release(struct ibex_port *port)
{
	if (ibex_link_ops(port)->release != NULL)
		ibex_link_ops(port)->release(port);
	ibex_port_put_memory(port);
}

static int
queue_create(struct ibex_port *port, void **slot, size_t size, struct ibex_queue settings)
{
	struct ibex_queue *queue;

	if (settings.deferred && ibex_rxq_ops(port)->flush == NULL) {
		PORT_LOG(ERR, port, "deferred start" IBEX_NEEDS_ETHERNET);
		return -ENOTSUP;
	}
	queue = rte_zmalloc_socket("ibex_queue", size, RTE_CACHE_LINE_SIZE, settings.socket);
	if (queue == NULL)
		return PORT_NO_MEMORY(port, "a queue");
	ibex_queues_release(port);
	*queue = settings;
	queue->port = port;
	queue->descriptors = rte_align32pow2(settings.descriptors);
	ibex_mr_cache_reset(&queue->mr_cache, &port->dev->mr_table);
	*slot = queue;
	return 0;
}

int
ibex_rx_segments(const struct ibex_port *port, uint16_t room, uint64_t offloads, uint16_t mtu)
{
	uint32_t length = ibex_link_ops(port)->rx_buffer_size(mtu) + ibex_rx_crc_length(offloads);
	uint32_t segments = (length + room - 1) / room;

	if (segments > 1 && (offloads & RTE_ETH_RX_OFFLOAD_SCATTER) == 0) {
		PORT_LOG(ERR, port,
			 "MTU %u needs %u bytes, but an mbuf has room for %u: "
			 "enable the scatter offload, or use larger mbufs",
			 mtu, length, room);
		return -EINVAL;
	}
	if (segments > IBEX_MAX_RX_SEGMENTS) {
		PORT_LOG(ERR, port, "MTU %u needs %u mbufs a frame, more than %u: use larger mbufs",
			 mtu, segments, IBEX_MAX_RX_SEGMENTS);
		return -EINVAL;
	}
	return segments;
}

int
ibex_rx_queue_setup(struct rte_eth_dev *dev, uint16_t index, uint16_t descriptors,
		    unsigned int socket, const struct rte_eth_rxconf *conf,
		    struct rte_mempool *pool)
{
	struct ibex_port *port = ibex_port_of(dev);
	uint16_t room = rte_pktmbuf_data_room_size(pool) - RTE_PKTMBUF_HEADROOM;
	struct ibex_queue settings = {
		.index = index,
		.descriptors = descriptors,
		.socket = socket,
		.offloads = conf->offloads | dev->data->dev_conf.rxmode.offloads,
		.deferred = conf->rx_deferred_start,
		.direction = IBEX_RX,
	};
	struct ibex_rxq *rxq;
	int segments;
	int ret;

	segments = ibex_rx_segments(port, room, settings.offloads, dev->data->mtu);
	if (segments < 0)
		return segments;
	ret = queue_create(port, &dev->data->rx_queues[index], ibex_rxq_ops(port)->size, settings);
	if (ret < 0)
		return ret;
	rxq = dev->data->rx_queues[index];
	rxq->pool = pool;
	rxq->buffer_room = room;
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
	struct ibex_queue settings = {
		.index = index,
		.descriptors = descriptors,
		.socket = socket,
		.offloads = conf->offloads | dev->data->dev_conf.txmode.offloads,
		.deferred = conf->tx_deferred_start,
		.direction = IBEX_TX,
	};
	struct ibex_txq *txq;
	int ret;

	ret = queue_create(port, &dev->data->tx_queues[index], ibex_txq_ops(port)->size, settings);
	if (ret < 0)
		return ret;
	txq = dev->data->tx_queues[index];
	txq->offload_flags = ibex_tx_offload_flags(settings.offloads);
	txq->max_tso_payload = port->dev->attr.tso_caps.max_tso;
	__atomic_store_n(&port->queues[IBEX_TX][index], &txq->queue, __ATOMIC_RELEASE);
	return 0;
}

static void
queue_release(struct ibex_port *port, void **slot)
{
	struct ibex_queue *queue = *slot;

	if (queue == NULL)
		return;
	ibex_queues_release(port);
	pthread_mutex_lock(&port->queues_lock);
	ibex_stats_retire_queue(queue);
	pthread_mutex_unlock(&port->queues_lock);
	*slot = NULL;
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
	ibex_queues_release(ibex_port_of(dev));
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
	info->rx_buf_size = rxq->buffer_room;
	info->scattered_rx = rxq->segments > 1;
	info->conf.rx_drop_en = 1;
	info->conf.rx_deferred_start = rxq->queue.deferred;
	info->conf.offloads = rxq->queue.offloads;
}

void
ibex_tx_queue_info(struct rte_eth_dev *dev, uint16_t index, struct rte_eth_txq_info *info)
{
	const struct ibex_txq *txq = (void *)ibex_queue_peek(ibex_port_of(dev), IBEX_TX, index);

	if (txq == NULL)
		return;
	info->nb_desc = txq->queue.descriptors;
	info->conf.tx_deferred_start = txq->queue.deferred;
	info->conf.offloads = txq->queue.offloads;
}

/* A ring is measured in mbufs, and one that scatters has as many for each frame. */
static uint32_t
descriptors_per_frame(const struct ibex_rxq *rxq)
{
	return RTE_MAX(rxq->queue.descriptors / ibex_rxq_frames(rxq), 1U);
}

static struct ibex_rx_level
rx_level(struct ibex_rxq *rxq, uint32_t enough)
{
	struct ibex_rx_level level = {0};

	if (ibex_queue_begin_use(&rxq->queue) == IBEX_QUEUE_RUNNING)
		level = ibex_rxq_ops(rxq->queue.port)->level(rxq, enough);
	ibex_queue_end_use(&rxq->queue);
	return level;
}

ibex_descriptor_count_t
ibex_rx_queue_count(void *queue)
{
	return rx_level(queue, UINT32_MAX).received * descriptors_per_frame(queue);
}

int
ibex_rx_descriptor_status(void *queue, uint16_t offset)
{
	struct ibex_rxq *rxq = queue;
	uint32_t frame = offset / descriptors_per_frame(rxq);
	struct ibex_rx_level level;

	if (offset >= rxq->queue.descriptors)
		return -EINVAL;
	level = rx_level(rxq, frame + 1);
	return frame < level.received ? RTE_ETH_RX_DESC_DONE :
	       frame < level.posted   ? RTE_ETH_RX_DESC_AVAIL :
					RTE_ETH_RX_DESC_UNAVAIL;
}

int
ibex_queues_check_mtu(struct ibex_port *port, uint16_t mtu)
{
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++) {
		const struct ibex_rxq *rxq = port->data->rx_queues[i];
		int segments;

		/* The application may yet set the queues of a stopped port up anew. */
		if (rxq == NULL || !port->data->dev_started)
			continue;
		segments = ibex_rx_segments(port, rxq->buffer_room, rxq->queue.offloads, mtu);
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
ibex_queues_limit_tx(struct ibex_port *port, uint32_t frame_length)
{
	for (uint16_t i = 0; i < port->data->nb_tx_queues; i++) {
		struct ibex_txq *txq = port->data->tx_queues[i];

		if (txq != NULL)
			__atomic_store_n(&txq->max_length, frame_length, __ATOMIC_RELAXED);
	}
}

uint32_t
ibex_rxq_frames(const struct ibex_rxq *rxq)
{
	return RTE_MAX(rxq->queue.descriptors / rte_align32pow2(rxq->segments),
		       (uint32_t)IBEX_MIN_DESCRIPTORS);
}
