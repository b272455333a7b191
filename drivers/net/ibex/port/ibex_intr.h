/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Rx interrupts. EAL waits on one descriptor for each queue: an epoll set that holds the queue's
 * completion channel, and a second descriptor with which the driver itself can end the wait.
 */

#ifndef IBEX_INTR_H
#define IBEX_INTR_H

#include "ibex_port.h"

/* Create each Rx queue's completion channel, if intr_conf asks, before the queues start. */
int ibex_intr_open(struct ibex_port *port);
/* Call this after the queues' CQs have been destroyed. A queue with an SRQ keeps CQ and channel. */
void ibex_intr_close(struct ibex_port *port);

/*
 * A CQ gets its channel when it is created. So one that outlasts a reconfiguration needs a channel
 * even while the port has no Rx interrupts. Repeating either call does nothing.
 */
int ibex_intr_channel_create(struct ibex_rxq *rxq);
void ibex_intr_channel_destroy(struct ibex_rxq *rxq);

/* The control thread ends the application's wait, because it has packets for the queue. */
void ibex_intr_raise(struct ibex_rxq *rxq);
/* The control thread wakes a sleeping application if the queue's recovery needs a burst. */
void ibex_intr_wake(struct ibex_rxq *rxq);

int ibex_rx_intr_enable(struct rte_eth_dev *dev, uint16_t index);
int ibex_rx_intr_disable(struct rte_eth_dev *dev, uint16_t index);

/* The kernel's interrupt vector for a queue's CQ. */
static inline int
ibex_rxq_vector(const struct ibex_rxq *rxq)
{
	const struct ibv_context *context = rxq->queue.port->dev->context;

	return rxq->queue.ctrl->channel != NULL ?
		       rxq->queue.index % RTE_MAX(context->num_comp_vectors, 1) :
		       0;
}

#endif /* IBEX_INTR_H */
