/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A port's events, as the rest of the library controls them. */

#ifndef IBMGMT_EVENTS_H
#define IBMGMT_EVENTS_H

#include "device/port.h"

/*
 * Set port->events, fill the port's cache, and start watching the port. The history continues that
 * of `earlier`, which may be NULL. The caller must destroy port->events even after a failure.
 */
int ibmgmt_events_create(struct rte_ibmgmt_port *port, struct ibmgmt_events *earlier,
			 struct rte_ibmgmt_error *error);

/*
 * Stop watching, and call `after_stop` once no callback is running. If the caller is itself a
 * callback of this port, that happens after the callback has returned.
 */
void ibmgmt_events_stop(struct ibmgmt_events *events,
			void (*after_stop)(struct rte_ibmgmt_port *port));

void ibmgmt_events_destroy(struct ibmgmt_events *events);

/* Queue an event that another part of the library has inferred, for the port's subscribers. */
void ibmgmt_events_post(struct ibmgmt_events *events, const struct rte_ibmgmt_event *event);

#endif /* IBMGMT_EVENTS_H */
