/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Rx steering of an Ethernet port: its RSS configuration and its rte_flow rules.
 *
 * The port's default rules, which implement the MAC and VLAN filter, belong to the link type. They
 * depend on the state here, and this layer reaches them only through reinstall_default_rules.
 */

#ifndef IBEX_FLOW_H
#define IBEX_FLOW_H

#include <rte_flow.h>

#include "ibex_flow_verbs.h"

/* The most entries that mlx5_ib gives a flow table (MLX5_FS_MAX_ENTRIES in Linux's mlx5/fs.c). */
#define IBEX_MAX_FLOWS 65536

/* Only the primary process uses this. */
struct ibex_steering {
	bool started; /* The port's rules are installed in the adapter. */
	bool isolated; /* rte_flow_isolate() has turned the default rules off. */

	struct ibex_rss_conf rss; /* for the default rules */
	uint16_t reta_queues; /* the number of Rx queues when rss.reta was last filled */
	bool alt_priority; /* The default rules have two priorities: see replace_port_rss(). */

	/*
	 * Make the default rules agree with the fields above; there are none while the port is
	 * stopped or isolated. Even then, this fails if they would not fit with this RSS
	 * configuration. A failure leaves the previous rules installed. While the port has a
	 * control thread, the caller holds queues_lock.
	 */
	int (*reinstall_default_rules)(struct ibex_port *port);

	TAILQ_HEAD(, rte_flow) flows;
	unsigned int nb_flows;

	struct ibex_flow_verbs verbs;
};

/* An application's rule. It survives a stop, and is installed only while the port is started. */
struct rte_flow {
	TAILQ_ENTRY(rte_flow) next;
	struct ibex_rule rule;
	struct ibex_rss_conf rss; /* rule.rss points here */
	struct ibex_rule_handle handle;
	struct ibex_flow_count total; /* what rte_flow_query() reports */
	struct ibex_flow_count last_read; /* the part of the hardware counters that is in `total` */
};

/* Allocate port->steering. Closing it needs a stopped port, and destroys all rte_flow rules. */
int ibex_steering_open(struct ibex_port *port,
		       int (*reinstall_default_rules)(struct ibex_port *port));
void ibex_steering_close(struct ibex_port *port);

/* Install all of the port's rules, or none. All Rx queues must have their WQs until the stop. */
int ibex_steering_start(struct ibex_port *port);
void ibex_steering_stop(struct ibex_port *port);

int ibex_flow_ops_get(struct rte_eth_dev *dev, const struct rte_flow_ops **ops);

/* The rest is the rte_flow parser, in ibex_flow_actions.c and ibex_flow_pattern.c. */

struct ibex_flow_parser {
	const struct ibex_port *port;
	struct rte_flow *flow; /* It starts zeroed, and the parser fills in `rule` and `rss`. */
	bool has_fate; /* The rule has a queue, rss or drop action. */

	/* An error names the attribute, item or action that is being parsed. */
	struct rte_flow_error *error;
	enum rte_flow_error_type cause_type;
	const void *cause;
};

static inline void
ibex_flow_set_cause(struct ibex_flow_parser *parser, enum rte_flow_error_type type,
		    const void *cause)
{
	parser->cause_type = type;
	parser->cause = cause;
}

/* Fill in the error and return -code. The message is valid until the thread's next such error. */
int ibex_flow_error(const struct ibex_flow_parser *parser, int code, const char *format, ...)
	__rte_format_printf(3, 4);

/* Call these in this order. */
int ibex_flow_parse_attributes(struct ibex_flow_parser *parser, const struct rte_flow_attr *attr);
int ibex_flow_parse_pattern(struct ibex_flow_parser *parser, const struct rte_flow_item *item);
int ibex_flow_parse_actions(struct ibex_flow_parser *parser, const struct rte_flow_action *action);
int ibex_flow_check_tunnel(struct ibex_flow_parser *parser, const struct rte_flow_item *item);

#endif /* IBEX_FLOW_H */
