/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <stdlib.h>

#include <rte_errno.h>

#include "eth/eth.h"
#include "ibex_rx_offload.h"

/* A verbs completion does not say whether a tag was taken off, so there the processor does it. */
static bool
adapter_strips(const struct ibex_port *port)
{
	return port->datapath == &ibex_mlx5_datapath;
}

void
ibex_rx_offload_describe(const struct ibex_port *port, struct rte_eth_dev_info *info)
{
	const struct ibex_adapter *adapter = &port->adapter;
	uint32_t caps = adapter->attr.raw_packet_caps;

	if (!adapter_strips(port) || (caps & IBV_RAW_PACKET_CAP_CVLAN_STRIPPING) != 0)
		info->rx_queue_offload_capa |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	if ((caps & IBV_RAW_PACKET_CAP_SCATTER_FCS) != 0)
		info->rx_queue_offload_capa |= RTE_ETH_RX_OFFLOAD_KEEP_CRC;
	if (adapter->is_mlx5 && adapter->attr.completion_timestamp_mask != 0)
		info->rx_queue_offload_capa |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	info->rx_offload_capa |= info->rx_queue_offload_capa;
	if (port->datapath != &ibex_mlx5_datapath || adapter->tunnel_offloads)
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

static int
set_stripping(struct ibex_rxq *rxq, bool on)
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
		return ibex_refusal(queue->port, error, "change VLAN stripping on Rx queue %u",
				    queue->index);
	return 0;
}

/* ethdev leaves it to us to know whether the port has this offload. */
void
ibex_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t index, int on)
{
	struct ibex_port *port = ibex_port_of(dev);

	if (ibex_lacks_ethernet(port, "VLAN stripping"))
		return;
	if (dev->data->rx_queues[index] == NULL)
		PORT_LOG(ERR, port, "Rx queue %u is not set up: set it up first", index);
	else
		set_stripping(dev->data->rx_queues[index], on);
}

int
ibex_vlan_offloads_change(struct rte_eth_dev *dev, int changed)
{
	bool on = (dev->data->dev_conf.rxmode.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0;
	uint16_t queues = (changed & RTE_ETH_VLAN_STRIP_MASK) != 0 ? dev->data->nb_rx_queues : 0;
	bool before[IBEX_MAX_QUEUES] = {false};
	uint16_t done;
	int ret = 0;

	for (done = 0; done < queues && ret == 0; done++) {
		struct ibex_rxq *rxq = dev->data->rx_queues[done];

		if (rxq == NULL)
			continue;
		before[done] = (rxq->queue.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0;
		ret = set_stripping(rxq, on);
	}
	if (ret == 0)
		ret = ibex_vlan_offload_set(dev, changed);
	while (ret < 0 && done-- > 0)
		if (dev->data->rx_queues[done] != NULL)
			set_stripping(dev->data->rx_queues[done], before[done]);
	return ret;
}

int
ibex_read_clock(struct rte_eth_dev *dev, uint64_t *clock)
{
	const struct ibex_port *port = ibex_port_of(dev);
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
	int error;

	if (ibex_port_is_removed(port))
		return -EIO;
	error = ibv_query_rt_values_ex(port->adapter.context, &values);
	/* The providers put the whole count of ticks here. */
	if (error == 0)
		*clock = values.raw_clock.tv_nsec;
	return -abs(error);
}
