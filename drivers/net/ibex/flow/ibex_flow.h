/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* rte_flow on the port's steering rules. */

#ifndef IBEX_FLOW_H
#define IBEX_FLOW_H

#include <rte_flow.h>

#include "ibex_rule.h"

/* As many as one of mlx5_ib's tables holds at best. */
#define IBEX_MAX_FLOWS 65536

struct ibex_flow_count {
	uint64_t packets;
	uint64_t bytes;
};

/* It is in the adapter while the port runs. */
struct rte_flow {
	TAILQ_ENTRY(rte_flow) next;
	struct ibex_rule_request request;
	struct ibex_spread spread;
	bool counts;
	struct ibex_flow_count total; /* what a query shows */
	struct ibex_flow_count last_read; /* how much of the adapter's counters is in the total */
	struct ibex_rule rule;
};

/* ibex_flow_parse.c: fill a zeroed flow. */
int ibex_flow_parse(const struct ibex_port *port, const struct rte_flow_attr *attr,
		    const struct rte_flow_item *items, const struct rte_flow_action *actions,
		    struct rte_flow *flow, struct rte_flow_error *error);

/* ibex_flow.c */
int ibex_flow_ops_get(struct rte_eth_dev *dev, const struct rte_flow_ops **ops);
int ibex_flows_start(struct ibex_port *port);
void ibex_flows_stop(struct ibex_port *port);
void ibex_flows_destroy(struct ibex_port *port);

#endif /* IBEX_FLOW_H */
