/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What a port on an Ethernet link has besides struct ibex_port. */

#ifndef ETH_H
#define ETH_H

#include "eth_filter.h"
#include "flow/ibex_flow_tables.h"
#include "eth_netdev.h"

struct ibex_ethernet {
	bool steering; /* the rules are in the adapter */
	LIST_HEAD(, ibex_target) targets;
	TAILQ_HEAD(, rte_flow) flows;
	unsigned int flow_count;
	struct ibex_flow_tables flow_tables;

	struct ibex_filter filter;
	TAILQ_HEAD(ibex_filter_rules, ibex_filter_rule) filter_rules;
	struct ibex_spread spread; /* of what the filter admits */
	uint16_t spread_queues; /* how many Rx queues there were when its table was made */
	bool shifted; /* which of their two priorities the filter's rules have */

	bool is_physical_function;
	struct ibex_netdev netdev;
	uint32_t speeds; /* RTE_ETH_LINK_SPEED_* */
};

/* Put all of the port's rules into the adapter, and take them out. */
int ibex_steering_start(struct ibex_port *port);
void ibex_steering_stop(struct ibex_port *port);

/* The control thread's work: give broken queues new objects. It always returns false. */
bool ibex_ethernet_rebuild(struct ibex_port *port);

/* True, and logged, if the port runs IPoIB and so lacks a feature. */
bool ibex_lacks_ethernet(const struct ibex_port *port, const char *feature);

#endif /* ETH_H */
