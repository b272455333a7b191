/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <fcntl.h>

#include <rte_interrupts.h>

#include "ibex_interrupt.h"

static int
channel_open(struct ibex_rxq *rxq, struct rte_intr_handle *handle)
{
	struct ibex_port *port = rxq->queue.port;
	uint16_t index = rxq->queue.index;

	rxq->interrupts = 0;
	rxq->channel = ibv_create_comp_channel(port->adapter.context);
	if (rxq->channel == NULL || fcntl(rxq->channel->fd, F_SETFL, O_NONBLOCK) < 0)
		return ibex_refusal(port, errno, "create the interrupt of Rx queue %u", index);
	rte_intr_vec_list_index_set(handle, index, RTE_INTR_VEC_RXTX_OFFSET + index);
	rte_intr_efds_index_set(handle, index, rxq->channel->fd);
	return 0;
}

int
ibex_interrupts_open(struct ibex_port *port)
{
	struct rte_eth_dev *dev = ibex_dev_of(port);
	uint16_t queues = port->data->nb_rx_queues;
	int ret = 0;

	RTE_BUILD_BUG_ON(IBEX_MAX_QUEUES > RTE_MAX_RXTX_INTR_VEC_ID);
	if (port->data->dev_conf.intr_conf.rxq == 0 || queues == 0)
		return 0;
	dev->intr_handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	if (dev->intr_handle == NULL || rte_intr_vec_list_alloc(dev->intr_handle, NULL, queues) < 0)
		ret = ibex_no_memory(port, "Rx interrupts");
	for (uint16_t i = 0; i < queues && ret == 0; i++)
		if (port->data->rx_queues[i] != NULL)
			ret = channel_open(port->data->rx_queues[i], dev->intr_handle);
	if (ret < 0) {
		ibex_interrupts_close(port);
		return ret;
	}
	/* Of this type, EAL leaves the reading of events to us. */
	rte_intr_type_set(dev->intr_handle, RTE_INTR_HANDLE_EXT);
	rte_intr_nb_efd_set(dev->intr_handle, queues);
	return 0;
}

void
ibex_interrupts_close(struct ibex_port *port)
{
	struct rte_eth_dev *dev = ibex_dev_of(port);

	if (dev->intr_handle == NULL)
		return;
	rte_intr_free_epoll_fd(dev->intr_handle);
	rte_intr_vec_list_free(dev->intr_handle);
	rte_intr_instance_free(dev->intr_handle);
	dev->intr_handle = NULL;
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++) {
		struct ibex_rxq *rxq = port->data->rx_queues[i];

		if (rxq != NULL && rxq->channel != NULL) {
			ibv_destroy_comp_channel(rxq->channel);
			rxq->channel = NULL;
		}
	}
}

/* An armed CQ cannot be disarmed, so this only takes the interrupt that may have come. */
int
ibex_rx_interrupt_disable(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_rxq *rxq = dev->data->rx_queues[index];
	struct ibv_cq *cq;
	void *context;

	if (rxq == NULL || rxq->channel == NULL) {
		PORT_LOG(ERR, ibex_port_of(dev),
			 "Rx queue %u has no interrupt: set intr_conf.rxq, and start the port",
			 index);
		return -EINVAL;
	}
	while (ibv_get_cq_event(rxq->channel, &cq, &context) == 0) {
		rxq->interrupts++;
		ibv_ack_cq_events(cq, 1);
	}
	return 0;
}

int
ibex_rx_interrupt_enable(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_rxq *rxq = dev->data->rx_queues[index];
	/* The adapter ignores the request of one who has not counted its last interrupt. */
	int ret = ibex_rx_interrupt_disable(dev, index);
	enum ibex_queue_state state;

	if (ret < 0)
		return ret;
	/* Only a burst gives a recovering queue its buffers, so no packet would end a sleep. */
	state = ibex_queue_state(&rxq->queue);
	if (state == IBEX_QUEUE_RUNNING)
		return ibex_port_of(dev)->datapath->rxq_arm(rxq);
	return state == IBEX_QUEUE_STOPPED ? 0 : -EAGAIN;
}
