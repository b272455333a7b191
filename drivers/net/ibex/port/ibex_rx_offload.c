/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_errno.h>

#include "ibex_port.h"
#include "ibex_rx_offload.h"

/* A verbs completion does not say whether a tag was taken off, so there the processor does it. */
static bool
adapter_strips(const struct ibex_port *port)
{
	return ibex_rxq_ops(port)->reads_cqes;
}

void
ibex_rx_offload_describe(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	const struct ibex_dev *dev = port->dev;
	uint32_t caps = dev->attr.raw_packet_caps;

	if (!adapter_strips(port) || (caps & IBV_RAW_PACKET_CAP_CVLAN_STRIPPING) != 0)
		info->rx_queue_offload_capa |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	if ((caps & IBV_RAW_PACKET_CAP_SCATTER_FCS) != 0)
		info->rx_queue_offload_capa |= RTE_ETH_RX_OFFLOAD_KEEP_CRC;
	if (dev->is_mlx5 && dev->attr.completion_timestamp_mask != 0)
		info->rx_queue_offload_capa |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	info->rx_offload_capa |= info->rx_queue_offload_capa;
	if (!ibex_rxq_ops(port)->reads_cqes || dev->tunnel_offloads)
		info->rx_offload_capa |= IBEX_RX_TUNNEL_OFFLOADS;
}

int
ibex_rx_offload_prepare(struct ibex_rxq *rxq)
{
	rxq->crc_length = ibex_rx_crc_length(rxq->queue.offloads);
	if ((rxq->queue.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP) == 0 ||
	    rte_mbuf_dyn_rx_timestamp_register(&rxq->timestamp_offset, &rxq->timestamp_flag) == 0)
		return 0;
	PORT_LOG(ERR, rxq->queue.port,
		 "mbufs have no room for a timestamp (%s): register fewer dynamic fields",
		 rte_strerror(rte_errno));
	return -ENOSPC;
}

uint32_t
ibex_rx_offload_wq_flags(const struct ibex_rxq *rxq)
{
	bool strips = (rxq->queue.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0;

	return (rxq->crc_length > 0 ? IBV_WQ_FLAGS_SCATTER_FCS : 0) |
	       (strips && adapter_strips(rxq->queue.port) ? IBV_WQ_FLAGS_CVLAN_STRIPPING : 0);
}

int
ibex_rxq_set_vlan_strip(struct ibex_rxq *rxq, bool on)
{
	struct ibv_wq_attr attr = {
		.attr_mask = IBV_WQ_ATTR_FLAGS,
		.flags = on ? IBV_WQ_FLAGS_CVLAN_STRIPPING : 0,
		.flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING,
	};
	struct ibex_queue *queue = &rxq->queue;
	uint64_t offloads = (queue->offloads & ~RTE_ETH_RX_OFFLOAD_VLAN_STRIP) |
			    (on ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0);
	int error = 0;

	/* The control thread may be replacing the WQ. */
	pthread_mutex_lock(&queue->port->queues_lock);
	if (offloads != queue->offloads && rxq->wq != NULL && adapter_strips(queue->port))
		error = ibv_modify_wq(rxq->wq, &attr);
	if (error == 0)
		__atomic_store_n(&queue->offloads, offloads, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&queue->port->queues_lock);
	if (error != 0)
		return PORT_ERROR(queue->port, error, "change VLAN stripping on Rx queue %u",
				  queue->index);
	return 0;
}
