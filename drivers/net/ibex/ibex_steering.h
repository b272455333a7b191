/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The rules that take a port's frames from the kernel. Without one, a queue receives nothing. */

#ifndef IBEX_STEERING_H
#define IBEX_STEERING_H

#include <sys/queue.h>

#include "ibex_rss.h"

struct ibex_filter {
	struct rte_ether_addr mac;
	bool promiscuous;
	bool all_multicast;
};

/* One pattern of destination addresses, with a flow for each RSS class. */
struct ibex_rule;
LIST_HEAD(ibex_rules, ibex_rule);

/* Bring the rules in line with a filter. On failure they stay as they were. */
int ibex_steering_apply(struct ibex_port *port, const struct ibex_filter *filter);
void ibex_steering_clear(struct ibex_port *port);

#endif /* IBEX_STEERING_H */
