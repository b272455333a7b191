/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the parts of the rte_flow parser share. */

#ifndef IBEX_FLOW_PARSE_H
#define IBEX_FLOW_PARSE_H

#include "ibex_flow.h"

struct ibex_flow_parser {
	const struct ibex_port *port;
	struct rte_flow *flow;
	bool has_fate;
	/* What a refusal is about. */
	struct rte_flow_error *error;
	enum rte_flow_error_type type;
	const void *cause;
};

/* Fill in the error and return -code. The message is good until the thread's next refusal. */
int ibex_flow_refuse(const struct ibex_flow_parser *parser, int code, const char *format, ...)
	__rte_format_printf(3, 4);

static inline void
ibex_flow_blame(struct ibex_flow_parser *parser, enum rte_flow_error_type type, const void *cause)
{
	parser->type = type;
	parser->cause = cause;
}

int ibex_flow_parse_pattern(struct ibex_flow_parser *parser, const struct rte_flow_item *item);
int ibex_flow_parse_actions(struct ibex_flow_parser *parser, const struct rte_flow_action *action);

#endif /* IBEX_FLOW_PARSE_H */
