/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * How many entries the application's rules take in the adapter's flow tables. They are counted
 * whether or not the port runs, so that a rule is refused when it is made and not at the start.
 */

#ifndef IBEX_FLOW_TABLES_H
#define IBEX_FLOW_TABLES_H

#include "ibex_rule.h"

/* What a table of mlx5_ib holds, whatever the masks of its entries. */
#define IBEX_FLOW_TABLE_SURE_SIZE 9370

/* They start zeroed, and hold no memory once every rule is released. */
struct ibex_flow_tables {
	void *entries; /* a tree of tsearch() */
	struct ibex_flow_table {
		LIST_HEAD(, ibex_flow_mask) masks;
		unsigned int size;
	} mlx5[IBEX_MLX5_PRIORITIES];
};

/* -EEXIST: another rule has one of its matches, with other actions. -ENOSPC: a table is full. */
int ibex_flow_tables_reserve(struct ibex_port *port, const struct ibex_rule_request *request,
			     bool counts);
void ibex_flow_tables_release(struct ibex_port *port, const struct ibex_rule_request *request);

#endif /* IBEX_FLOW_TABLES_H */
