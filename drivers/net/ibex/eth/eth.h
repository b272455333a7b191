/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What a port on an Ethernet link has besides struct ibex_port. */

#ifndef ETH_H
#define ETH_H

#include "eth_filter.h"
#include "eth_netdev.h"
#include "flow/ibex_flow_tables.h"

struct ibex_eth {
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

/* The ethdev operations. */
int ibex_vlan_offloads_change(struct rte_eth_dev *dev, int changed);
void ibex_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t index, int on);
int ibex_set_link_up(struct rte_eth_dev *dev);
int ibex_set_link_down(struct rte_eth_dev *dev);

extern const struct ibex_link_ops ibex_eth_link_ops;

static inline struct ibex_eth *
ibex_eth_of(const struct ibex_port *port)
{
	return port->link_priv;
}

#endif /* ETH_H */
