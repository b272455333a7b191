/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Rx interrupts: each queue's completion channel is a descriptor that EAL's epoll can wait on. */

#ifndef IBEX_INTERRUPT_H
#define IBEX_INTERRUPT_H

#include "ibex.h"

/* Give each Rx queue its channel, if the application asked, before the queues start. */
int ibex_interrupts_open(struct ibex_port *port);
/* Once their CQs have gone. */
void ibex_interrupts_close(struct ibex_port *port);

int ibex_rx_interrupt_enable(struct rte_eth_dev *dev, uint16_t index);
int ibex_rx_interrupt_disable(struct rte_eth_dev *dev, uint16_t index);

/* The kernel's interrupt vector for a queue's CQ. */
static inline int
ibex_rxq_vector(const struct ibex_rxq *rxq)
{
	const struct ibv_context *context = rxq->queue.port->adapter.context;

	return rxq->channel != NULL ? rxq->queue.index % RTE_MAX(context->num_comp_vectors, 1) : 0;
}

#endif /* IBEX_INTERRUPT_H */
