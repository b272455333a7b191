/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The rules that take a port's frames from the kernel. Without one, a queue receives nothing. The
 * port's filter and rte_flow are both made of them.
 */

#ifndef IBEX_RULE_H
#define IBEX_RULE_H

#include "ibex_rss.h"

#define IBEX_MLX5_PRIORITIES 16
#define IBEX_RULE_MAX_PARTS (IBEX_RSS_CLASSES + 1)

struct mlx5dv_flow_matcher;

enum ibex_layer {
	IBEX_LAYER_ETHERNET,
	IBEX_LAYER_IP,
	IBEX_LAYER_PORTS,
	IBEX_LAYER_TUNNEL,
	IBEX_LAYER_INNER, /* the first three again */
	IBEX_LAYERS = IBEX_LAYER_INNER + IBEX_LAYER_TUNNEL
};

/* The outer Ethernet layer is always there. Another that is not has type 0. */
struct ibex_match {
	struct ibv_flow_spec layers[IBEX_LAYERS];
};

struct ibex_rule_request {
	struct ibex_match match;
	uint16_t priority; /* a lower one wins */
	bool shifted; /* comes just after the same rule without this, so that both can exist */
	bool untagged; /* mlx5: only frames without a VLAN tag; see ibex_untagged.h */
	const struct ibex_spread *spread;
	uint32_t tag;
	struct ibv_counters *counters; /* may be NULL */
};

/* What one of a rule's flows matches and hashes. */
struct ibex_rule_part {
	struct ibex_match match;
	uint16_t priority; /* the kernel's */
	uint64_t fields; /* IBV_RX_HASH_* */
};

/* A rule in the adapter: one flow for each class of packet that is hashed in its own way. */
struct ibex_rule {
	unsigned int count;
	struct ibv_flow *flows[IBEX_RULE_MAX_PARTS];
	struct ibex_target *targets[IBEX_RULE_MAX_PARTS];
	struct mlx5dv_flow_matcher *matchers[IBEX_RULE_MAX_PARTS]; /* of an untagged rule */
};

/* Make a layer ask for a header of this type, unless it is set already. */
struct ibv_flow_spec *ibex_match_require(struct ibex_match *match, enum ibex_layer layer,
					 enum ibv_flow_spec_type type);

/* The priority of the port's filter. Those below it are the application's. */
uint16_t ibex_filter_priority(const struct ibex_port *port);

/* The flows that a rule takes, narrowest first. Returns their number. */
unsigned int ibex_rule_expand(const struct ibex_port *port, const struct ibex_rule_request *request,
			      struct ibex_rule_part parts[IBEX_RULE_MAX_PARTS]);

/* `rule` starts zeroed, and is so again after a failure and after its removal. */
int ibex_rule_install(struct ibex_port *port, const struct ibex_rule_request *request,
		      struct ibex_rule *rule);
void ibex_rule_remove(struct ibex_rule *rule);

#endif /* IBEX_RULE_H */
