/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBMGMT_PORT_H
#define IBMGMT_PORT_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "base/loop.h"
#include "device/function.h"

struct rte_ibmgmt_port {
	/* Of `info`, the netdev's name and index may be outdated: see ibmgmt_port_netdev(). */
	struct rte_ibmgmt_port_info info;
	struct ibmgmt_newer_info *_Atomic newer_info; /* a list, the latest first */
	atomic_uint if_index;
	unsigned int uplink; /* the device's first, in switchdev mode; else 0 */
	struct ibmgmt_function function;
	struct ibv_context *verbs; /* NULL where the device has no uverbs node that we may open */
	bool is_mlx4;
	bool has_devx;
	bool two_port_function; /* firmware commands must then name the port */
	bool has_smi; /* false only where the firmware says so */
	atomic_uint diagnostics; /* RTE_IBMGMT_DIAGNOSTICS_* that this process enabled */
	atomic_bool failed; /* since a fatal event */

	struct ibmgmt_loop_ref loop;
	struct ibmgmt_events *events;
	struct ibmgmt_sampler *sampler;
	struct ibmgmt_firmware *devx_source, *fwctl_source; /* each is its sampling thread's */
	struct ibmgmt_sweep_commands *sweep_commands; /* NULL until the first */
	struct ibmgmt_engine *engine;
	struct ibmgmt_guids *guids; /* NULL until the first call */

	LIST_ENTRY(rte_ibmgmt_port) next;
	unsigned int references;
	bool is_private;
};

/* Open a handle that nobody shares, and whose counter sources are not sampled. */
int ibmgmt_port_open_private(const struct rte_ibmgmt_port_info *info, struct rte_ibmgmt_port **port,
			     struct rte_ibmgmt_error *error);

/* Take one more reference to a port that is certain to be open. */
void ibmgmt_port_hold(struct rte_ibmgmt_port *port);

/* -ENODEV after a fatal event. */
int ibmgmt_port_check_alive(const struct rte_ibmgmt_port *port, struct rte_ibmgmt_error *error);

/* Release a port that has no reference left. */
void ibmgmt_port_destroy(struct rte_ibmgmt_port *port);

#endif /* IBMGMT_PORT_H */
