/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The sweeps that telemetry's clients ask for on one port, and which report each client sees. */

#ifndef IBMGMT_MONITOR_H
#define IBMGMT_MONITOR_H

#include <ibmgmt_query.h>
#include <rte_ibmgmt_sweep.h>

struct sweep_monitor;

/* Returns NULL without memory. */
struct sweep_monitor *ibmgmt_monitor_create(struct rte_ibmgmt_port *port);
void ibmgmt_monitor_destroy(struct sweep_monitor *monitor);

/* Answer a request of the calling thread's client, whose options are `config`, without waiting. */
int ibmgmt_monitor_answer(struct sweep_monitor *monitor, const struct ibmgmt_request *request,
			  const struct rte_ibmgmt_sweep_config *config, struct ibmgmt_value *reply,
			  struct rte_ibmgmt_error *error);

#endif /* IBMGMT_MONITOR_H */
