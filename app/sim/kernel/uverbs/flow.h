/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the files of flow steering share. */

#ifndef IBEX_SIM_FLOW_H
#define IBEX_SIM_FLOW_H

#include "kernel/uverbs/uverbs.h"

/*
 * A counters object. Each of its flows counts in its own rule, which any process can update.
 * `values` holds the counts of the flows that have been destroyed.
 */
struct flow_counters {
	struct object object;
	uint32_t id;
	uint64_t values[FLOW_COUNTS];
	unsigned int point_count;
	struct mlx5_ib_flow_counters_desc points[FLOW_COUNTS];
};

/*
 * flow.c: add `rule` to a port's table. Its destination is `qp`, which is part of the object
 * `holder`. Both are NULL for a rule that only drops. On failure, sets errno.
 */
struct flow *flow_create(const struct method_call *call, struct lab_device *port,
			 enum object_type type, const struct lab_rule *rule, const struct qp *qp,
			 void *holder);

/* flow_spec.c: fill a zeroed rule. `*counters` is set if it counts. */
int flow_read_rule(const struct method_call *call, const struct lab_device *port,
		   const struct ib_uverbs_flow_attr *attr, struct lab_rule *rule,
		   struct flow_counters **counters);

/*
 * flow_table.c: these need the lab's lock. flow_table_find() returns rule_count for a missing rule.
 */
int flow_table_insert(struct lab_device *device, struct lab_rule *rule);
unsigned int flow_table_find(struct lab_device *device, const struct lab_rule *rule);

/*
 * flow_counters.c: store the counter descriptions, which come with the first flow that uses them.
 */
int flow_counters_bind(const struct method_call *call, struct flow_counters *counters);

#endif
