/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Rx interrupts. EAL waits on one descriptor for each queue: an epoll set that holds the queue's
 * completion channel, and a second descriptor by which the driver itself can end the wait.
 */

#ifndef IBEX_INTR_H
#define IBEX_INTR_H

#include "ibex_port.h"

/* Give each Rx queue its channel, if the application asked, before the queues start. */
int ibex_interrupts_open(struct ibex_port *port);
/* Once their CQs have gone. */
void ibex_interrupts_close(struct ibex_port *port);

/* The control thread wakes the application for a recovery that waits for a burst. */
void ibex_interrupt_serve(struct ibex_rxq *rxq);

int ibex_rx_interrupt_enable(struct rte_eth_dev *dev, uint16_t index);
int ibex_rx_interrupt_disable(struct rte_eth_dev *dev, uint16_t index);

/* The kernel's interrupt vector for a queue's CQ. */
static inline int
ibex_rxq_vector(const struct ibex_rxq *rxq)
{
	const struct ibv_context *context = rxq->queue.port->adapter.context;

	return rxq->channel != NULL ? rxq->queue.index % RTE_MAX(context->num_comp_vectors, 1) : 0;
}

#endif /* IBEX_INTR_H */
