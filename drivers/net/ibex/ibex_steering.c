/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <stdlib.h>

#include "ibex_ethernet.h"

/* A lower number wins. Those below these are left for rules of the application's own. */
#define PRIORITY_L4 5
#define PRIORITY_L3 6
#define PRIORITY_L2 7

/* The port's address, broadcast and IPv6 multicast. */
#define MAX_PATTERNS 3

struct pattern {
	struct rte_ether_addr address;
	struct rte_ether_addr mask;
};

struct ibex_rule {
	LIST_ENTRY(ibex_rule) next;
	struct pattern pattern;
	struct ibv_flow *flows[IBEX_RSS_CLASSES];
};

/* A flow's attributes, with its specifications packed behind them. */
struct flow_request {
	struct ibv_flow_attr attr;
	uint8_t specs[3 * sizeof(struct ibv_flow_spec)];
};

static const struct {
	uint16_t priority;
	enum ibv_flow_spec_type l3;
	enum ibv_flow_spec_type l4;
} class_headers[IBEX_RSS_CLASSES] = {
	[IBEX_RSS_TCP4] = {PRIORITY_L4, IBV_FLOW_SPEC_IPV4, IBV_FLOW_SPEC_TCP},
	[IBEX_RSS_UDP4] = {PRIORITY_L4, IBV_FLOW_SPEC_IPV4, IBV_FLOW_SPEC_UDP},
	[IBEX_RSS_TCP6] = {PRIORITY_L4, IBV_FLOW_SPEC_IPV6, IBV_FLOW_SPEC_TCP},
	[IBEX_RSS_UDP6] = {PRIORITY_L4, IBV_FLOW_SPEC_IPV6, IBV_FLOW_SPEC_UDP},
	[IBEX_RSS_IPV4] = {PRIORITY_L3, IBV_FLOW_SPEC_IPV4, 0},
	[IBEX_RSS_IPV6] = {PRIORITY_L3, IBV_FLOW_SPEC_IPV6, 0},
	[IBEX_RSS_UNHASHED] = {PRIORITY_L2, 0, 0},
};

static unsigned int
patterns_of(const struct ibex_filter *filter, struct pattern patterns[MAX_PATTERNS])
{
	static const struct rte_ether_addr ones = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
	static const struct pattern multicast = {{{RTE_ETHER_GROUP_ADDR}},
						 {{RTE_ETHER_GROUP_ADDR}}};
	/* Neighbour discovery needs these, as ARP needs broadcast. */
	static const struct pattern ipv6_multicast = {{{0x33, 0x33}}, {{0xff, 0xff}}};

	if (filter->promiscuous) {
		memset(&patterns[0], 0, sizeof(patterns[0]));
		return 1;
	}
	patterns[0] = (struct pattern){filter->mac, ones};
	if (filter->all_multicast) {
		patterns[1] = multicast;
		return 2;
	}
	patterns[1] = (struct pattern){ones, ones};
	patterns[2] = ipv6_multicast;
	return 3;
}

static void
request_append(struct flow_request *request, const void *spec, uint16_t size)
{
	memcpy((uint8_t *)request + request->attr.size, spec, size);
	request->attr.size += size;
	request->attr.num_of_specs++;
}

/* Ask only that a header be there. */
static void
request_append_any(struct flow_request *request, enum ibv_flow_spec_type type)
{
	struct ibv_flow_spec spec;

	if (type == 0)
		return;
	memset(&spec, 0, sizeof(spec));
	spec.hdr.type = type;
	spec.hdr.size = type == IBV_FLOW_SPEC_IPV4 ? sizeof(spec.ipv4) :
			type == IBV_FLOW_SPEC_IPV6 ? sizeof(spec.ipv6) :
						     sizeof(spec.tcp_udp);
	request_append(request, &spec, spec.hdr.size);
}

static struct ibv_flow *
flow_create(struct ibex_port *port, const struct pattern *pattern, enum ibex_rss_class rss_class)
{
	struct flow_request request = {
		.attr.type = IBV_FLOW_ATTR_NORMAL,
		.attr.size = sizeof(request.attr),
		.attr.priority = class_headers[rss_class].priority,
		.attr.port = port->adapter.port_num,
	};
	struct ibv_flow_spec_eth eth = {.type = IBV_FLOW_SPEC_ETH, .size = sizeof(eth)};

	memcpy(eth.val.dst_mac, &pattern->address, sizeof(eth.val.dst_mac));
	memcpy(eth.mask.dst_mac, &pattern->mask, sizeof(eth.mask.dst_mac));
	/*
	 * mlx5_ib ignores the priority of a flow that starts with a multicast address, and puts it
	 * last. With the IP header first, that befalls only the flow that belongs there.
	 */
	request_append_any(&request, class_headers[rss_class].l3);
	request_append(&request, &eth, sizeof(eth));
	request_append_any(&request, class_headers[rss_class].l4);
	return ibv_create_flow(port->ethernet->rss.qps[rss_class], &request.attr);
}

static void
rule_destroy(struct ibex_rule *rule)
{
	for (int rss_class = IBEX_RSS_CLASSES; rss_class-- > 0;)
		if (rule->flows[rss_class] != NULL)
			ibv_destroy_flow(rule->flows[rss_class]);
	LIST_REMOVE(rule, next);
	free(rule);
}

static int
rule_create(struct ibex_port *port, const struct pattern *pattern)
{
	struct ibex_rule *rule = calloc(1, sizeof(*rule));

	if (rule == NULL)
		return ibex_refusal(port, ENOMEM, "create a steering rule");
	rule->pattern = *pattern;
	LIST_INSERT_HEAD(&port->ethernet->rules, rule, next);
	for (int rss_class = 0; rss_class < IBEX_RSS_CLASSES; rss_class++) {
		if (port->ethernet->rss.qps[rss_class] == NULL)
			continue;
		rule->flows[rss_class] = flow_create(port, pattern, rss_class);
		if (rule->flows[rss_class] == NULL)
			return ibex_refusal(port, errno, "create a steering rule");
	}
	return 0;
}

static bool
has_rule(const struct ibex_port *port, const struct pattern *pattern)
{
	const struct ibex_rule *rule;

	LIST_FOREACH(rule, &port->ethernet->rules, next)
		if (memcmp(&rule->pattern, pattern, sizeof(*pattern)) == 0)
			return true;
	return false;
}

static void
keep_only(struct ibex_port *port, const struct pattern *patterns, unsigned int count)
{
	struct ibex_rule *following;

	for (struct ibex_rule *rule = LIST_FIRST(&port->ethernet->rules); rule != NULL;
	     rule = following) {
		bool wanted = false;

		following = LIST_NEXT(rule, next);
		for (unsigned int i = 0; i < count; i++)
			wanted |= memcmp(&rule->pattern, &patterns[i], sizeof(patterns[i])) == 0;
		if (!wanted)
			rule_destroy(rule);
	}
}

int
ibex_steering_apply(struct ibex_port *port, const struct ibex_filter *filter)
{
	struct pattern patterns[MAX_PATTERNS];
	unsigned int count = patterns_of(filter, patterns);
	struct pattern former[MAX_PATTERNS];
	unsigned int former_count = 0;
	const struct ibex_rule *rule;
	int ret = 0;

	LIST_FOREACH(rule, &port->ethernet->rules, next)
		former[former_count++] = rule->pattern;
	/* The new rules come before the old go, so that what both admit is never lost. */
	for (unsigned int i = 0; i < count && ret == 0; i++)
		if (!has_rule(port, &patterns[i]))
			ret = rule_create(port, &patterns[i]);
	if (ret == 0)
		keep_only(port, patterns, count);
	else
		keep_only(port, former, former_count);
	return ret;
}

void
ibex_steering_clear(struct ibex_port *port)
{
	keep_only(port, NULL, 0);
}
