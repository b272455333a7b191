/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBMGMT_EVENTS_H
#define IBMGMT_EVENTS_H

#include "device/port.h"

/*
 * Set port->events and start its thread. Its history goes on from that of `earlier`, which may be
 * NULL. After a failure it still needs destroying.
 */
int ibmgmt_events_create(struct rte_ibmgmt_port *port, struct ibmgmt_events *earlier,
			 struct rte_ibmgmt_error *error);

/*
 * End the thread. Called from a callback, it returns false: the thread then destroys the port once
 * the callback has returned.
 */
bool ibmgmt_events_stop(struct ibmgmt_events *events);

void ibmgmt_events_destroy(struct ibmgmt_events *events);

/* Have the thread look for changes that the kernel does not announce, such as a new SM. */
void ibmgmt_events_recheck(struct ibmgmt_events *events);

/* Have the thread report an event that another part of the library has inferred. */
void ibmgmt_events_post(struct ibmgmt_events *events, const struct rte_ibmgmt_event *event);

/* The port's attributes as of the latest event or recheck. It makes no system call. */
void ibmgmt_events_known_attr(struct ibmgmt_events *events, struct rte_ibmgmt_port_attr *attr);

/* The table index of the default partition, or 0, likewise. */
uint16_t ibmgmt_events_default_pkey_index(struct ibmgmt_events *events);

/* The P_Key at that index; 0 if the table could not be read. */
uint16_t ibmgmt_events_default_pkey(struct ibmgmt_events *events);

#endif /* IBMGMT_EVENTS_H */
