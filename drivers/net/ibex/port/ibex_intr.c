/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_interrupts.h>

#include "ibex_intr.h"

static int
watch(const struct ibex_rxq *rxq, int operation, int fd)
{
	return epoll_ctl(rxq->queue.ctrl->epoll_fd, operation, fd,
			 &(struct epoll_event){.events = EPOLLIN});
}

int
ibex_intr_channel_create(struct ibex_rxq *rxq)
{
	struct ibex_queue_ctrl *ctrl = rxq->queue.ctrl;

	if (ctrl->channel == NULL)
		ctrl->channel = ibv_create_comp_channel(rxq->queue.port->dev->context);
	if (ctrl->channel == NULL)
		return PORT_ERROR(rxq->queue.port, errno, "create the interrupt of Rx queue %u",
				  rxq->queue.index);
	return 0;
}

void
ibex_intr_channel_destroy(struct ibex_rxq *rxq)
{
	if (rxq->queue.ctrl->channel != NULL)
		ibv_destroy_comp_channel(rxq->queue.ctrl->channel);
	rxq->queue.ctrl->channel = NULL;
}

static int
interrupt_open(struct ibex_rxq *rxq, struct rte_intr_handle *handle)
{
	struct ibex_queue_ctrl *ctrl = rxq->queue.ctrl;
	uint16_t index = rxq->queue.index;
	int ret = ibex_intr_channel_create(rxq);

	if (ret < 0)
		return ret;
	ctrl->has_interrupt = true;
	ctrl->woken_for = IBEX_QUEUE_STOPPED;
	ctrl->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (ctrl->epoll_fd < 0 || fcntl(ctrl->channel->fd, F_SETFL, O_NONBLOCK) < 0 ||
	    watch(rxq, EPOLL_CTL_ADD, ctrl->channel->fd) < 0)
		return PORT_ERROR(rxq->queue.port, errno, "create the interrupt of Rx queue %u",
				  index);
	rte_intr_vec_list_index_set(handle, index, RTE_INTR_VEC_RXTX_OFFSET + index);
	rte_intr_efds_index_set(handle, index, rxq->queue.ctrl->epoll_fd);
	return 0;
}

void
ibex_intr_raise(struct ibex_rxq *rxq)
{
	const enum ibex_queue_state state = ibex_queue_state(&rxq->queue);

	if (!rxq->queue.ctrl->has_interrupt || state == IBEX_QUEUE_STOPPED)
		return;
	/* wake_fd is always readable. EAL's wait is edge-triggered, so it is added anew. */
	watch(rxq, EPOLL_CTL_DEL, rxq->queue.port->wake_fd);
	watch(rxq, EPOLL_CTL_ADD, rxq->queue.port->wake_fd);
	__atomic_store_n(&rxq->queue.ctrl->woken_for, state, __ATOMIC_RELEASE);
}

void
ibex_intr_wake(struct ibex_rxq *rxq)
{
	const enum ibex_queue_state state = ibex_queue_state(&rxq->queue);

	if ((state == IBEX_QUEUE_PARKING || state == IBEX_QUEUE_RESTARTED) &&
	    __atomic_load_n(&rxq->queue.ctrl->woken_for, __ATOMIC_ACQUIRE) != state)
		ibex_intr_raise(rxq);
}

int
ibex_intr_open(struct ibex_port *port)
{
	struct rte_eth_dev *dev = ibex_eth_dev_of(port);
	uint16_t queues = port->data->nb_rx_queues;
	int ret = 0;

	RTE_BUILD_BUG_ON(IBEX_MAX_QUEUES > RTE_MAX_RXTX_INTR_VEC_ID);
	if (port->data->dev_conf.intr_conf.rxq == 0 || queues == 0)
		return 0;
	dev->intr_handle = rte_intr_instance_alloc(RTE_INTR_INSTANCE_F_PRIVATE);
	if (dev->intr_handle == NULL)
		return PORT_NO_MEMORY(port, "Rx interrupts");
	port->wake_fd = eventfd(1, EFD_CLOEXEC);
	if (port->wake_fd < 0)
		ret = PORT_ERROR(port, errno, "create the Rx interrupts");
	else if (rte_intr_vec_list_alloc(dev->intr_handle, NULL, queues) < 0)
		ret = PORT_NO_MEMORY(port, "Rx interrupts");
	for (uint16_t i = 0; i < queues && ret == 0; i++)
		if (port->data->rx_queues[i] != NULL)
			ret = interrupt_open(port->data->rx_queues[i], dev->intr_handle);
	if (ret < 0) {
		ibex_intr_close(port);
		return ret;
	}
	/* For this type of handle, EAL leaves it to the driver to read the events. */
	rte_intr_type_set(dev->intr_handle, RTE_INTR_HANDLE_EXT);
	rte_intr_nb_efd_set(dev->intr_handle, queues);
	return 0;
}

void
ibex_intr_close(struct ibex_port *port)
{
	struct rte_eth_dev *dev = ibex_eth_dev_of(port);

	if (dev->intr_handle == NULL)
		return;
	rte_intr_free_epoll_fd(dev->intr_handle);
	rte_intr_vec_list_free(dev->intr_handle);
	rte_intr_instance_free(dev->intr_handle);
	dev->intr_handle = NULL;
	if (port->wake_fd >= 0)
		close(port->wake_fd);
	for (uint16_t i = 0; i < port->data->nb_rx_queues; i++) {
		struct ibex_rxq *rxq = port->data->rx_queues[i];

		if (rxq == NULL || !rxq->queue.ctrl->has_interrupt)
			continue;
		rxq->queue.ctrl->has_interrupt = false;
		if (rxq->queue.ctrl->epoll_fd >= 0)
			close(rxq->queue.ctrl->epoll_fd);
		if (rxq->rq.srq == NULL)
			ibex_intr_channel_destroy(rxq);
	}
}

/* An armed CQ cannot be disarmed, so this only consumes the interrupts that have arrived. */
int
ibex_rx_intr_disable(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_rxq *rxq = dev->data->rx_queues[index];
	struct ibv_cq *cq;
	void *context;

	if (rxq == NULL || !rxq->queue.ctrl->has_interrupt) {
		PORT_LOG(ERR, ibex_port_of(dev),
			 "Rx queue %u has no interrupt: set intr_conf.rxq, and start the port",
			 index);
		return -EINVAL;
	}
	if (__atomic_exchange_n(&rxq->queue.ctrl->woken_for, IBEX_QUEUE_STOPPED,
				__ATOMIC_ACQ_REL) != IBEX_QUEUE_STOPPED)
		watch(rxq, EPOLL_CTL_DEL, rxq->queue.port->wake_fd);
	while (ibv_get_cq_event(rxq->queue.ctrl->channel, &cq, &context) == 0) {
		rxq->queue.ctrl->interrupts++;
		ibv_ack_cq_events(cq, 1);
	}
	return 0;
}

int
ibex_rx_intr_enable(struct rte_eth_dev *dev, uint16_t index)
{
	struct ibex_rxq *rxq = dev->data->rx_queues[index];
	/* Arming carries the count of consumed interrupts, and the adapter ignores a stale one. */
	int ret = ibex_rx_intr_disable(dev, index);
	enum ibex_queue_state state;

	if (ret < 0)
		return ret;
	/* A recovering queue gets buffers only from a burst, so the application must not sleep. */
	state = ibex_queue_begin_use(&rxq->queue);
	if (state == IBEX_QUEUE_RUNNING)
		ret = ibex_rxq_ops(ibex_port_of(dev))->arm(rxq);
	else if (state != IBEX_QUEUE_STOPPED)
		ret = -EAGAIN;
	ibex_queue_end_use(&rxq->queue);
	return ret;
}
