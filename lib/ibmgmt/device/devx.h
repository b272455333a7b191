/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Queries to mlx5 firmware. */

#ifndef IBMGMT_DEVX_H
#define IBMGMT_DEVX_H

#include "device/port.h"

/* The InfiniBand traffic that QUERY_VPORT_COUNTER counts. */
enum ibmgmt_vport_traffic {
	VPORT_RX_IB_UNICAST,
	VPORT_TX_IB_UNICAST,
	VPORT_RX_IB_MULTICAST,
	VPORT_TX_IB_MULTICAST,
	VPORT_TRAFFIC_KINDS
};

/* Indexes into the result of ibmgmt_devx_vport_counters(). */
#define VPORT_PACKETS(traffic) (2 * (traffic))
#define VPORT_OCTETS(traffic) (2 * (traffic) + 1)
#define VPORT_COUNTERS (2 * VPORT_TRAFFIC_KINDS)

int ibmgmt_devx_vport_counters(struct rte_ibmgmt_port *port, uint64_t counters[VPORT_COUNTERS],
			       struct rte_ibmgmt_error *error);

/* Complete a port that is being opened with what only the firmware knows. */
void ibmgmt_devx_probe(struct rte_ibmgmt_port *port);

#endif /* IBMGMT_DEVX_H */
