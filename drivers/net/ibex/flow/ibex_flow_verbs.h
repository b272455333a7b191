/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The steering back end, which puts rules into the adapter through the kernel. It has three files:
 *
 * - ibex_flow_verbs.c creates verbs flows, their counters, and the hash Rx queues they deliver to;
 * - ibex_flow_dv.c creates the flows that verbs cannot express, with mlx5dv matchers;
 * - ibex_flow_verbs_tables.c predicts whether the kernel's flow tables will accept a rule.
 */

#ifndef IBEX_FLOW_VERBS_H
#define IBEX_FLOW_VERBS_H

#include <sys/queue.h>

#include "ibex_rule.h"

/* The number of entries that a flow table of mlx5_ib holds, whatever their masks. */
#define IBEX_FLOW_TABLE_MIN_CAPACITY 9370

struct mlx5dv_flow_matcher;

/* The back end's state for one port. It starts zeroed, and owns no memory once no rule is left. */
struct ibex_flow_verbs {
	LIST_HEAD(, ibex_hrxq) hrxqs;
	void *table_entries; /* a tsearch() tree of the entries that rte_flow rules have reserved */
	struct ibex_flow_table {
		LIST_HEAD(, ibex_flow_mask) masks;
		unsigned int size;
	} mlx5_tables[IBEX_MLX5_FLOW_PRIORITIES];
};

/* The kernel's objects for one rule. nb_flows is 0 while the rule is not installed. */
struct ibex_rule_handle {
	unsigned int nb_flows;
	struct {
		struct ibv_flow *flow;
		struct ibex_hrxq *hrxq;
		struct mlx5dv_flow_matcher *matcher; /* only for a match on untagged frames */
	} flows[IBEX_RULE_MAX_FLOWS];
	struct ibv_counters *counters;
};

struct ibex_flow_count {
	uint64_t packets;
	uint64_t bytes;
};

/* ibex_flow_verbs.c */

/* Call `start` once all Rx queues have their WQs, and `stop` after removing the last rule. */
int ibex_flow_verbs_start(struct ibex_port *port);
void ibex_flow_verbs_stop(struct ibex_port *port);

/* The handle starts zeroed. A failure and a removal both leave it ready for another install. */
int ibex_flow_verbs_install(struct ibex_port *port, const struct ibex_rule *rule,
			    struct ibex_rule_handle *handle);
void ibex_flow_verbs_remove(struct ibex_rule_handle *handle);

/* Read what a rule with `count` has matched since it was installed. This does not log. */
int ibex_flow_verbs_read_count(const struct ibex_rule_handle *handle,
			       struct ibex_flow_count *count);

/* ibex_flow_dv.c */

/*
 * Create a flow for untagged frames. It matches only the destination MAC and the types of the outer
 * IP and L4 headers, and its only action is to deliver to `qp`. A failure returns NULL and sets
 * errno. The caller must destroy the matcher after the flow.
 */
struct ibv_flow *ibex_flow_dv_create(struct ibv_qp *qp, const struct ibex_rule_flow *flow,
				     bool alt_priority, struct mlx5dv_flow_matcher **matcher);

/* ibex_flow_verbs_tables.c */

/*
 * Reserve the table entries of an rte_flow rule. Returns -EEXIST if another rule with different
 * actions has one of its flows' matches, and -ENOSPC if a table might overflow.
 */
int ibex_flow_verbs_reserve(struct ibex_port *port, const struct ibex_rule *rule);
void ibex_flow_verbs_release(struct ibex_port *port, const struct ibex_rule *rule);

#endif /* IBEX_FLOW_VERBS_H */
