/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The control threads, which make the system calls that bursts may not: they recover failed queues,
 * register mempools, and run IPoIB's slow path. Each port has its own, so that a slow adapter
 * delays no other. That of an IPoIB port runs all the time, because ARP and ND wait for it. That of
 * an Ethernet port exists only while it has work.
 *
 * A burst cannot wake a thread without a system call, so it sets a flag in its port. One monitor
 * thread polls the flags of all started Ethernet ports, and starts their control threads. It never
 * calls the adapter.
 */

#ifndef IBEX_SERVICE_H
#define IBEX_SERVICE_H

#include "ibex_port.h"

/* The pause between the passes of a control thread, and between those of the monitor. */
#define IBEX_SERVICE_PERIOD_MS 2
#define IBEX_MONITOR_PERIOD_MS 25

int ibex_service_start(struct ibex_port *port);
/* When this returns, no control thread uses the port. It does nothing to a stopped port. */
void ibex_service_stop(struct ibex_port *port);

/* Do one pass of the control thread's work on the calling thread, if the port is started. */
void ibex_service_run(struct ibex_port *port);

/* Pass an asynchronous event of a CQ, QP, WQ or SRQ on to the control thread of its queue. */
void ibex_service_on_event(const struct ibv_async_event *event, void *unused);

#endif /* IBEX_SERVICE_H */
