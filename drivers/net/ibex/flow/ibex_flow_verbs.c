/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <netinet/in.h>

#include <infiniband/mlx5dv.h>

#include "ibex_rule.h"
#include "ibex_untagged.h"
#include "port/ibex_rx.h"

/*
 * mlx5_ib has 16 priorities. A rule takes three, so that flows on ports come before those on
 * addresses and those on Ethernet alone. The very last is for a shifted rule of the filter.
 */
#define DEPTHS 3
#define MLX4_PRIORITIES 4096

/* A flow's attributes, and packed behind them its layers, an empty one and two actions. */
struct flow_request {
	struct ibv_flow_attr attr;
	uint8_t specs[(IBEX_LAYERS + 3) * sizeof(struct ibv_flow_spec)];
};

uint16_t
ibex_filter_priority(const struct ibex_port *port)
{
	return port->dev->is_mlx5 ? (IBEX_MLX5_PRIORITIES - 1) / DEPTHS - 1 : MLX4_PRIORITIES - 2;
}

struct ibv_flow_spec *
ibex_match_require(struct ibex_match *match, enum ibex_layer layer, enum ibv_flow_spec_type type)
{
	struct ibv_flow_spec *spec = &match->layers[layer];

	if (spec->hdr.type != 0)
		return spec;
	spec->hdr.type = type;
	spec->hdr.size = type == IBV_FLOW_SPEC_ETH	    ? sizeof(spec->eth) :
			 type == IBV_FLOW_SPEC_IPV4_EXT	    ? sizeof(spec->ipv4_ext) :
			 type == IBV_FLOW_SPEC_IPV6	    ? sizeof(spec->ipv6) :
			 type == IBV_FLOW_SPEC_VXLAN_TUNNEL ? sizeof(spec->tunnel) :
							      sizeof(spec->tcp_udp);
	return spec;
}

/* Restrict the three layers from `first` to a class of packet. False if they rule it out. */
static bool
narrow(struct ibex_match *match, enum ibex_layer first, const struct ibex_rss_class *wanted)
{
	const struct ibv_flow_spec_eth *eth = &match->layers[first].eth;
	const struct ibv_flow_spec *ip =
		ibex_match_require(match, first + IBEX_LAYER_IP, wanted->ip_spec);
	bool v6 = wanted->ip_spec == IBV_FLOW_SPEC_IPV6;
	uint8_t protocol = wanted->ports_spec == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP;

	if (ip->hdr.type != wanted->ip_spec ||
	    (eth->mask.ether_type != 0 && rte_be_to_cpu_16(eth->val.ether_type) !=
						  (v6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4)))
		return false;
	if (wanted->ports_spec == 0)
		return true;
	if (v6 ? ip->ipv6.mask.next_hdr != 0 && ip->ipv6.val.next_hdr != protocol :
		 ip->ipv4_ext.mask.proto != 0 && ip->ipv4_ext.val.proto != protocol)
		return false;
	return ibex_match_require(match, first + IBEX_LAYER_PORTS, wanted->ports_spec)->hdr.type ==
	       wanted->ports_spec;
}

/* How many of the two layers after `first` a match leaves open. */
static unsigned int
open_layers(const struct ibex_match *match, enum ibex_layer first)
{
	return (match->layers[first + IBEX_LAYER_IP].hdr.type == 0) +
	       (match->layers[first + IBEX_LAYER_PORTS].hdr.type == 0);
}

static enum ibex_layer
hashed_layers(const struct ibex_spread *spread)
{
	return spread->inner ? IBEX_LAYER_INNER : IBEX_LAYER_ETHERNET;
}

static void
append(struct flow_request *flow, const void *spec, uint16_t size)
{
	memcpy((uint8_t *)flow + flow->attr.size, spec, size);
	flow->attr.size += size;
	flow->attr.num_of_specs++;
}

#define APPEND(flow, name, ...) \
	append(flow, &(struct name){.size = sizeof(struct name), __VA_ARGS__}, sizeof(struct name))

static void
append_layers(struct flow_request *flow, const struct ibex_match *match)
{
	for (int layer = 0; layer < IBEX_LAYERS; layer++) {
		struct ibv_flow_spec spec = match->layers[layer];

		if (spec.hdr.type == 0)
			continue;
		if (layer >= IBEX_LAYER_INNER)
			spec.hdr.type |= IBV_FLOW_SPEC_INNER;
		append(flow, &spec, spec.hdr.size);
	}
}

static void
describe_for_mlx5(struct flow_request *flow, const struct ibex_rule_request *request,
		  const struct ibex_match *match)
{
	const struct ibv_flow_spec_eth *eth = &match->layers[IBEX_LAYER_ETHERNET].eth;

	/* mlx5_ib ignores the priority of a flow that starts with a multicast address. */
	if ((eth->val.dst_mac[0] & RTE_ETHER_GROUP_ADDR) != 0)
		APPEND(flow, ibv_flow_spec_eth, .type = IBV_FLOW_SPEC_ETH);
	append_layers(flow, match);
	if (request->spread->size == 0)
		APPEND(flow, ibv_flow_spec_action_drop, .type = IBV_FLOW_SPEC_ACTION_DROP);
	else if (request->tag != IBEX_FLOW_TAG_NONE)
		APPEND(flow, ibv_flow_spec_action_tag, .type = IBV_FLOW_SPEC_ACTION_TAG,
		       .tag_id = request->tag);
	if (request->counters != NULL)
		APPEND(flow, ibv_flow_spec_counter_action, .type = IBV_FLOW_SPEC_ACTION_COUNT,
		       .counters = request->counters);
}

/* mlx4 matches whole addresses. Besides those it has default flows, for what no other took. */
static void
describe_for_mlx4(struct flow_request *flow, const struct ibex_rule_request *request)
{
	const uint8_t *mask = request->match.layers[IBEX_LAYER_ETHERNET].eth.mask.dst_mac;

	if (mask[0] == 0)
		flow->attr.type = IBV_FLOW_ATTR_ALL_DEFAULT;
	else if (mask[0] == RTE_ETHER_GROUP_ADDR)
		flow->attr.type = IBV_FLOW_ATTR_MC_DEFAULT;
	else
		append_layers(flow, &request->match);
}

static int
flow_add(struct ibex_port *port, const struct ibex_rule_request *request,
	 const struct ibex_rule_part *part, struct ibex_rule *rule)
{
	static const struct ibex_spread first_queue = {.size = 1};
	const struct ibex_match *match = &part->match;
	const struct ibex_spread *spread = request->spread;
	bool tunnels = match->layers[IBEX_LAYER_TUNNEL].hdr.type != 0 ||
		       (ibex_rxq_ops(port)->reads_cqes &&
			(port->data->dev_conf.rxmode.offloads & IBEX_RX_TUNNEL_OFFLOADS) != 0);
	struct ibex_target **target = &rule->targets[rule->count];
	struct flow_request flow = {
		.attr.type = IBV_FLOW_ATTR_NORMAL,
		.attr.size = sizeof(flow.attr),
		.attr.priority = part->priority,
		.attr.port = port->port_num,
	};
	int ret;

	if (port->dev->is_mlx5)
		describe_for_mlx5(&flow, request, match);
	else
		describe_for_mlx4(&flow, request);
	/* A flow with the drop action needs a QP all the same. */
	if (port->dev->is_mlx5 && spread->size == 0)
		spread = &first_queue;
	ret = ibex_target_get(port, spread, part->fields, tunnels, target);
	if (ret < 0)
		return ret;
	if (request->untagged)
		rule->flows[rule->count] = ibex_untagged_flow_create(
			(*target)->qp, part, request->shifted, &rule->matchers[rule->count]);
	else
		rule->flows[rule->count] = ibv_create_flow((*target)->qp, &flow.attr);
	if (rule->flows[rule->count] == NULL) {
		ret = PORT_ERROR(port, errno, "create a steering rule");
		ibex_target_put(*target);
		return ret;
	}
	rule->count++;
	return 0;
}

static struct ibex_rule_part
mlx5_part(const struct ibex_rule_request *request, const struct ibex_match *match, uint64_t fields)
{
	const bool tunnel = match->layers[IBEX_LAYER_TUNNEL].hdr.type != 0;
	struct ibex_rule_part part = {
		.match = *match,
		.priority = request->priority * DEPTHS + request->shifted +
			    open_layers(match, tunnel ? IBEX_LAYER_INNER : IBEX_LAYER_ETHERNET),
		.fields = fields,
	};

	/* An IP spec implies its EtherType. Without that, equal patterns make equal entries. */
	for (int first = 0; first <= IBEX_LAYER_INNER; first += IBEX_LAYER_INNER) {
		struct ibv_flow_spec_eth *eth = &part.match.layers[first].eth;

		if (match->layers[first + IBEX_LAYER_IP].hdr.type != 0)
			eth->val.ether_type = eth->mask.ether_type = 0;
	}
	return part;
}

/* The flows come narrowest first, so a packet never meets one that hashes it wrongly. */
static unsigned int
expand_for_mlx5(const struct ibex_rule_request *request, struct ibex_rule_part *parts)
{
	const uint8_t *mac = request->match.layers[IBEX_LAYER_ETHERNET].eth.val.dst_mac;
	/*
	 * mlx5_ib puts a matcher's multicast flows in one table, whatever their priority: see
	 * raw_fs_is_multicast(). Nothing orders flows that overlap there, so such a rule has one.
	 */
	const bool hashes = !request->untagged || (mac[0] & RTE_ETHER_GROUP_ADDR) == 0;
	enum ibex_layer first = hashed_layers(request->spread);
	unsigned int count = 0;

	for (int i = 0; i < IBEX_RSS_CLASSES && hashes; i++) {
		uint64_t fields = ibex_rss_fields(request->spread, &ibex_rss_classes[i]);
		struct ibex_match match = request->match;

		if (fields == 0 || !narrow(&match, first, &ibex_rss_classes[i]))
			continue;
		parts[count++] = mlx5_part(request, &match, fields);
		if (open_layers(&match, first) == open_layers(&request->match, first))
			return count;
	}
	parts[count++] = mlx5_part(request, &request->match, 0);
	return count;
}

unsigned int
ibex_rule_expand(const struct ibex_port *port, const struct ibex_rule_request *request,
		 struct ibex_rule_part parts[IBEX_RULE_MAX_PARTS])
{
	if (port->dev->is_mlx5)
		return expand_for_mlx5(request, parts);
	parts[0] = (struct ibex_rule_part){request->match, request->priority + request->shifted, 0};
	/* One QP of mlx4 hashes each packet by those of its fields that the packet has. */
	for (int i = 0; i < IBEX_RSS_CLASSES; i++)
		parts[0].fields |= ibex_rss_fields(request->spread, &ibex_rss_classes[i]);
	return 1;
}

int
ibex_rule_install(struct ibex_port *port, const struct ibex_rule_request *request,
		  struct ibex_rule *rule)
{
	struct ibex_rule_part parts[IBEX_RULE_MAX_PARTS];
	const unsigned int count = ibex_rule_expand(port, request, parts);
	int ret = 0;

	for (unsigned int i = 0; i < count && ret == 0; i++)
		ret = flow_add(port, request, &parts[i], rule);
	if (ret < 0)
		ibex_rule_remove(rule);
	return ret;
}

void
ibex_rule_remove(struct ibex_rule *rule)
{
	while (rule->count > 0) {
		rule->count--;
		ibv_destroy_flow(rule->flows[rule->count]);
		if (rule->matchers[rule->count] != NULL)
			mlx5dv_destroy_flow_matcher(rule->matchers[rule->count]);
		rule->matchers[rule->count] = NULL;
		ibex_target_put(rule->targets[rule->count]);
	}
}
