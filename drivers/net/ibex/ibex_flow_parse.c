/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* From rte_flow's attributes, items and actions to a request for a rule, or a reason why not. */

#include <netinet/in.h>
#include <stdarg.h>

#include "ibex_ethernet.h"
#include "ibex_flow.h"

#define BIT_OF(item) RTE_BIT64(RTE_FLOW_ITEM_TYPE_##item)
#define AT_START BIT_OF(END)
#define AFTER_L2 (AT_START | BIT_OF(ETH) | BIT_OF(VLAN) | BIT_OF(VXLAN))
#define AFTER_IP (BIT_OF(IPV4) | BIT_OF(IPV6))

#define ONES_2 UINT8_MAX, UINT8_MAX
#define ONES_6 ONES_2, ONES_2, ONES_2
#define WHOLE_IPV6_ADDRESS IBEX_IPV6_ADDRESS(ONES_6, ONES_6, ONES_2, ONES_2)
#define VNI_MASK 0xffffff
#define VNI_SHIFT 8

union item {
	struct rte_flow_item_eth eth;
	struct rte_flow_item_vlan vlan;
	struct rte_flow_item_ipv4 ipv4;
	struct rte_flow_item_ipv6 ipv6;
	struct rte_flow_item_tcp tcp;
	struct rte_flow_item_udp udp;
	struct rte_flow_item_vxlan vxlan;
};

struct parser {
	const struct ibex_port *port;
	struct rte_flow *flow;
	bool has_fate;
	/* What a refusal is about. */
	struct rte_flow_error *error;
	enum rte_flow_error_type type;
	const void *cause;
};

/* The message is good until the thread's next refusal. */
static __rte_format_printf(3, 4) int refuse(const struct parser *parser, int code,
					    const char *format, ...)
{
	static __thread char message[160];
	const struct rte_flow_action *action = parser->cause;
	const struct rte_flow_item *item = parser->cause;
	const char *name = "?";
	int length = 0;
	va_list args;

	if (parser->type == RTE_FLOW_ERROR_TYPE_ITEM) {
		rte_flow_conv(RTE_FLOW_CONV_OP_ITEM_NAME_PTR, &name, sizeof(name),
			      (void *)(uintptr_t)item->type, NULL);
		length = snprintf(message, sizeof(message), "item %s ", name);
	} else if (parser->type == RTE_FLOW_ERROR_TYPE_ACTION) {
		rte_flow_conv(RTE_FLOW_CONV_OP_ACTION_NAME_PTR, &name, sizeof(name),
			      (void *)(uintptr_t)action->type, NULL);
		length = snprintf(message, sizeof(message), "action %s ", name);
	}
	va_start(args, format);
	vsnprintf(message + length, sizeof(message) - length, format, args);
	va_end(args);
	return rte_flow_error_set(parser->error, code, parser->type, parser->cause, message);
}

static void
blame(struct parser *parser, enum rte_flow_error_type type, const void *cause)
{
	parser->type = type;
	parser->cause = cause;
}

/* Each of these fills one filter of a verbs spec. It is called for the value, and for the mask. */

static void
convert_eth(const union item *item, void *filter)
{
	struct ibv_flow_eth_filter *eth = filter;

	memcpy(eth->dst_mac, &item->eth.hdr.dst_addr, sizeof(eth->dst_mac));
	memcpy(eth->src_mac, &item->eth.hdr.src_addr, sizeof(eth->src_mac));
	eth->ether_type = item->eth.hdr.ether_type;
}

/* The adapter's EtherType is the one behind the tag. */
static void
convert_vlan(const union item *item, void *filter)
{
	struct ibv_flow_eth_filter *eth = filter;

	eth->vlan_tag = item->vlan.hdr.vlan_tci;
	eth->ether_type = item->vlan.hdr.eth_proto;
}

static void
convert_ipv4(const union item *item, void *filter)
{
	*(struct ibv_flow_ipv4_ext_filter *)filter = (struct ibv_flow_ipv4_ext_filter){
		.src_ip = item->ipv4.hdr.src_addr,
		.dst_ip = item->ipv4.hdr.dst_addr,
		.proto = item->ipv4.hdr.next_proto_id,
		.tos = item->ipv4.hdr.type_of_service,
	};
}

static void
convert_ipv6(const union item *item, void *filter)
{
	struct ibv_flow_ipv6_filter *ip = filter;

	memcpy(ip->src_ip, &item->ipv6.hdr.src_addr, sizeof(ip->src_ip));
	memcpy(ip->dst_ip, &item->ipv6.hdr.dst_addr, sizeof(ip->dst_ip));
	ip->flow_label = item->ipv6.hdr.vtc_flow & RTE_BE32(RTE_IPV6_HDR_FL_MASK);
	ip->traffic_class = rte_be_to_cpu_32(item->ipv6.hdr.vtc_flow) >> RTE_IPV6_HDR_TC_SHIFT;
	ip->next_hdr = item->ipv6.hdr.proto;
}

/* TCP's header starts as UDP's does. */
static void
convert_ports(const union item *item, void *filter)
{
	*(struct ibv_flow_tcp_udp_filter *)filter = (struct ibv_flow_tcp_udp_filter){
		.src_port = item->udp.hdr.src_port,
		.dst_port = item->udp.hdr.dst_port,
	};
}

static void
convert_vxlan(const union item *item, void *filter)
{
	((struct ibv_flow_tunnel_filter *)filter)->tunnel_id =
		rte_cpu_to_be_32(rte_be_to_cpu_32(item->vxlan.hdr.vx_vni) >> VNI_SHIFT);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments name a type and a member */
#define ITEM(name, spec_name) \
	.size = sizeof(struct rte_flow_item_##name), .default_mask = &rte_flow_item_##name##_mask, \
	.value_offset = offsetof(struct ibv_flow_spec, spec_name.val), \
	.mask_offset = offsetof(struct ibv_flow_spec, spec_name.mask)
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
static const struct item_kind {
	size_t size;
	const void *default_mask;
	size_t value_offset;
	size_t mask_offset;
	void (*convert)(const union item *item, void *filter);
	enum ibex_layer layer;
	enum ibv_flow_spec_type spec_type;
	uint64_t follows; /* the items that may come just before it */
	const char *fields;
	union item matchable;
} item_kinds[] = {
	[RTE_FLOW_ITEM_TYPE_ETH] = {
		ITEM(eth, eth), convert_eth, IBEX_LAYER_ETHERNET, IBV_FLOW_SPEC_ETH,
		AT_START | BIT_OF(VXLAN), "dst, src and type",
		{.eth.hdr = {{{ONES_6}}, {{ONES_6}}, UINT16_MAX}}},
	[RTE_FLOW_ITEM_TYPE_VLAN] = {
		ITEM(vlan, eth), convert_vlan, IBEX_LAYER_ETHERNET, IBV_FLOW_SPEC_ETH,
		BIT_OF(ETH), "tci and inner_type",
		{.vlan.hdr = {UINT16_MAX, UINT16_MAX}}},
	[RTE_FLOW_ITEM_TYPE_IPV4] = {
		ITEM(ipv4, ipv4_ext), convert_ipv4, IBEX_LAYER_IP, IBV_FLOW_SPEC_IPV4_EXT,
		AFTER_L2, "src, dst, proto and tos",
		{.ipv4.hdr = {.src_addr = UINT32_MAX, .dst_addr = UINT32_MAX,
			      .next_proto_id = UINT8_MAX, .type_of_service = UINT8_MAX}}},
	[RTE_FLOW_ITEM_TYPE_IPV6] = {
		ITEM(ipv6, ipv6), convert_ipv6, IBEX_LAYER_IP, IBV_FLOW_SPEC_IPV6,
		AFTER_L2, "src, dst, proto, tc and flow",
		{.ipv6.hdr = {.src_addr = WHOLE_IPV6_ADDRESS, .dst_addr = WHOLE_IPV6_ADDRESS,
			      .proto = UINT8_MAX,
			      .vtc_flow = RTE_BE32(RTE_IPV6_HDR_TC_MASK | RTE_IPV6_HDR_FL_MASK)}}},
	[RTE_FLOW_ITEM_TYPE_TCP] = {
		ITEM(tcp, tcp_udp), convert_ports, IBEX_LAYER_PORTS, IBV_FLOW_SPEC_TCP,
		AFTER_IP, "src and dst",
		{.tcp.hdr = {.src_port = UINT16_MAX, .dst_port = UINT16_MAX}}},
	[RTE_FLOW_ITEM_TYPE_UDP] = {
		ITEM(udp, tcp_udp), convert_ports, IBEX_LAYER_PORTS, IBV_FLOW_SPEC_UDP,
		AFTER_IP, "src and dst",
		{.udp.hdr = {.src_port = UINT16_MAX, .dst_port = UINT16_MAX}}},
	[RTE_FLOW_ITEM_TYPE_VXLAN] = {
		ITEM(vxlan, tunnel), convert_vxlan, IBEX_LAYER_TUNNEL, IBV_FLOW_SPEC_VXLAN_TUNNEL,
		BIT_OF(UDP), "vni",
		{.vxlan.hdr.vx_vni = RTE_BE32((uint32_t)VNI_MASK << VNI_SHIFT)}},
};
/* clang-format on */

/* `value` and `mask` start zeroed, which matches anything. */
static int
read_item(const struct parser *parser, const struct rte_flow_item *item, uint8_t *value,
	  uint8_t *mask)
{
	const struct item_kind *kind = &item_kinds[item->type];
	const uint8_t *matchable = (const uint8_t *)&kind->matchable;
	const uint8_t *last = item->last;

	if (item->spec == NULL)
		return item->mask == NULL && last == NULL ?
			       0 :
			       refuse(parser, EINVAL, "has a mask or a range, but no spec");
	memcpy(value, item->spec, kind->size);
	memcpy(mask, item->mask != NULL ? item->mask : kind->default_mask, kind->size);
	for (size_t i = 0; i < kind->size; i++) {
		value[i] &= mask[i];
		if ((mask[i] & ~matchable[i]) != 0)
			return refuse(parser, ENOTSUP, "can match only %s", kind->fields);
		if (last != NULL && last[i] != 0 && (last[i] & mask[i]) != value[i])
			return refuse(parser, ENOTSUP, "cannot match a range: use a mask");
	}
	return 0;
}

static bool
is_partial(const void *mask, size_t size)
{
	const uint8_t *bytes = mask;

	return (bytes[0] != 0 && bytes[0] != UINT8_MAX) || memcmp(bytes, bytes + 1, size - 1) != 0;
}

#define IS_PARTIAL(field) is_partial(&(field), sizeof(field))

/* Whether the layers so far leave room for an item. `layers` starts at its Ethernet header. */
static bool
fits_below(const struct ibv_flow_spec *layers, enum rte_flow_item_type type)
{
	const struct ibv_flow_spec_eth *eth = &layers[IBEX_LAYER_ETHERNET].eth;
	const struct ibv_flow_spec *ip = &layers[IBEX_LAYER_IP];
	uint16_t ether_type = type == RTE_FLOW_ITEM_TYPE_VLAN ? RTE_ETHER_TYPE_VLAN :
			      type == RTE_FLOW_ITEM_TYPE_IPV4 ? RTE_ETHER_TYPE_IPV4 :
								RTE_ETHER_TYPE_IPV6;
	uint8_t protocol = type == RTE_FLOW_ITEM_TYPE_TCP ? IPPROTO_TCP : IPPROTO_UDP;

	if (item_kinds[type].layer <= IBEX_LAYER_IP)
		return eth->mask.ether_type == 0 ||
		       eth->val.ether_type == rte_cpu_to_be_16(ether_type);
	if (ip->hdr.type == IBV_FLOW_SPEC_IPV6)
		return ip->ipv6.mask.next_hdr == 0 || ip->ipv6.val.next_hdr == protocol;
	return ip->ipv4_ext.mask.proto == 0 || ip->ipv4_ext.val.proto == protocol;
}

static int
check_for_any(const struct parser *parser, enum rte_flow_item_type type,
	      const struct ibv_flow_spec *spec)
{
	bool ethernet = spec->hdr.type == IBV_FLOW_SPEC_ETH;

	if (type == RTE_FLOW_ITEM_TYPE_VLAN && spec->eth.mask.vlan_tag == 0)
		return refuse(parser, ENOTSUP, "cannot match just any tag: name some of the tci");
	if (ethernet && spec->eth.val.ether_type == RTE_BE16(RTE_ETHER_TYPE_QINQ))
		return refuse(parser, ENOTSUP, "cannot match a service VLAN's tag");
	if ((ethernet && IS_PARTIAL(spec->eth.mask.ether_type)) ||
	    (type == RTE_FLOW_ITEM_TYPE_IPV4 && IS_PARTIAL(spec->ipv4_ext.mask.proto)) ||
	    (type == RTE_FLOW_ITEM_TYPE_IPV6 && IS_PARTIAL(spec->ipv6.mask.next_hdr)))
		return refuse(parser, ENOTSUP,
			      "matches the next header's type whole, or not at all");
	return 0;
}

static int
check_for_mlx4(const struct parser *parser, enum rte_flow_item_type type,
	       const struct ibv_flow_spec *spec)
{
	static const uint8_t group[RTE_ETHER_ADDR_LEN] = {RTE_ETHER_GROUP_ADDR};
	const struct ibv_flow_spec_eth *eth =
		&parser->flow->request.match.layers[IBEX_LAYER_ETHERNET].eth;
	bool all_multicast =
		memcmp(eth->mask.dst_mac, group, sizeof(group)) == 0 && eth->val.dst_mac[0] != 0;
	const char *limit = NULL;

	if (type == RTE_FLOW_ITEM_TYPE_IPV6 || type == RTE_FLOW_ITEM_TYPE_VXLAN)
		return refuse(parser, ENOTSUP, "needs a ConnectX-4 or later");
	if (type != RTE_FLOW_ITEM_TYPE_ETH && eth->mask.dst_mac[0] != UINT8_MAX)
		limit = "behind an eth item with a whole dst";
	else if ((IS_PARTIAL(eth->mask.dst_mac) && !all_multicast) || eth->mask.ether_type != 0 ||
		 !rte_is_zero_ether_addr((const void *)eth->mask.src_mac) ||
		 (eth->mask.vlan_tag != 0 && eth->mask.vlan_tag != RTE_BE16(RTE_ETHER_MAX_VLAN_ID)))
		limit = type == RTE_FLOW_ITEM_TYPE_ETH ? "a whole dst, all multicast or all" :
							 "a whole vid";
	else if (type == RTE_FLOW_ITEM_TYPE_IPV4 &&
		 (IS_PARTIAL(spec->ipv4_ext.mask.src_ip) ||
		  IS_PARTIAL(spec->ipv4_ext.mask.dst_ip) || spec->ipv4_ext.mask.proto != 0 ||
		  spec->ipv4_ext.mask.tos != 0))
		limit = "whole addresses";
	else if (item_kinds[type].layer == IBEX_LAYER_PORTS &&
		 (IS_PARTIAL(spec->tcp_udp.mask.src_port) ||
		  IS_PARTIAL(spec->tcp_udp.mask.dst_port)))
		limit = "whole ports";
	return limit == NULL ? 0 :
			       refuse(parser, ENOTSUP, "on a ConnectX-3 matches only %s", limit);
}

static int
parse_item(const struct parser *parser, const struct rte_flow_item *item,
	   enum rte_flow_item_type previous)
{
	struct ibex_match *match = &parser->flow->request.match;
	bool inside = match->layers[IBEX_LAYER_TUNNEL].hdr.type != 0;
	enum ibex_layer first = inside ? IBEX_LAYER_INNER : IBEX_LAYER_ETHERNET;
	const struct item_kind *kind;
	union item value, mask;
	struct ibv_flow_spec *spec;
	int ret;

	if ((size_t)item->type >= RTE_DIM(item_kinds) || item_kinds[item->type].size == 0)
		return refuse(parser, ENOTSUP,
			      "is not supported: use eth, vlan, ipv4, ipv6, tcp, udp and vxlan");
	kind = &item_kinds[item->type];
	if ((kind->follows & RTE_BIT64(previous)) == 0 || first + kind->layer >= IBEX_LAYERS)
		return refuse(parser, ENOTSUP,
			      "is out of place: the order is eth, vlan, IP, tcp or udp, "
			      "and the same again after one vxlan");
	if (!fits_below(&match->layers[first], item->type))
		return refuse(parser, EINVAL, "contradicts the type that the item before it names");
	memset(&value, 0, sizeof(value));
	memset(&mask, 0, sizeof(mask));
	ret = read_item(parser, item, (uint8_t *)&value, (uint8_t *)&mask);
	if (ret < 0)
		return ret;
	spec = ibex_match_require(match, first + kind->layer, kind->spec_type);
	kind->convert(&value, RTE_PTR_ADD(spec, kind->value_offset));
	kind->convert(&mask, RTE_PTR_ADD(spec, kind->mask_offset));
	ret = check_for_any(parser, item->type, spec);
	return ret < 0 || parser->port->adapter.is_mlx5 ? ret :
							  check_for_mlx4(parser, item->type, spec);
}

static int
parse_pattern(struct parser *parser, const struct rte_flow_item *item)
{
	struct ibex_match *match = &parser->flow->request.match;
	struct ibv_flow_spec_tcp_udp *udp = &match->layers[IBEX_LAYER_PORTS].tcp_udp;
	enum rte_flow_item_type previous = RTE_FLOW_ITEM_TYPE_END;

	ibex_match_require(match, IBEX_LAYER_ETHERNET, IBV_FLOW_SPEC_ETH);
	for (; item->type != RTE_FLOW_ITEM_TYPE_END; item++) {
		int ret;

		if (item->type == RTE_FLOW_ITEM_TYPE_VOID)
			continue;
		blame(parser, RTE_FLOW_ERROR_TYPE_ITEM, item);
		ret = parse_item(parser, item, previous);
		if (ret < 0)
			return ret;
		previous = item->type;
	}
	for (int first = 0; first <= IBEX_LAYER_INNER; first += IBEX_LAYER_INNER)
		if (match->layers[first].eth.val.ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN))
			return refuse(parser, ENOTSUP, "sees past VLAN tags: use one vlan item");
	/* Without a VNI or an inner header to match, only the port tells VXLAN from other UDP. */
	if (match->layers[IBEX_LAYER_TUNNEL].hdr.type != 0 && udp->mask.dst_port == 0) {
		udp->val.dst_port = RTE_BE16(RTE_VXLAN_DEFAULT_PORT);
		udp->mask.dst_port = UINT16_MAX;
	}
	return 0;
}

static int
check_queues(const struct parser *parser, const uint16_t *queues, uint32_t count)
{
	uint16_t configured = parser->port->data->nb_rx_queues;

	if (count == 0 || count > IBEX_RSS_MAX_TABLE_SIZE || queues == NULL)
		return refuse(parser, EINVAL, "needs 1 to %u queues", IBEX_RSS_MAX_TABLE_SIZE);
	for (uint32_t i = 0; i < count; i++) {
		if (queues[i] >= configured)
			return refuse(parser, EINVAL,
				      "names queue %u, but the port has %u Rx queues", queues[i],
				      configured);
		if (!parser->port->adapter.is_mlx5 &&
		    (!rte_is_power_of_2(count) || queues[i] != queues[0] / count * count + i))
			return refuse(parser, ENOTSUP,
				      "on a ConnectX-3 takes 2, 4, 8... consecutive queues, "
				      "from a multiple of that number");
	}
	return 0;
}

static int
parse_queue(const struct parser *parser, const void *conf)
{
	const struct rte_flow_action_queue *queue = conf;

	parser->flow->spread.size = 1;
	parser->flow->spread.table[0] = queue->index;
	return check_queues(parser, &queue->index, 1);
}

static int
parse_rss(const struct parser *parser, const void *conf)
{
	const struct rte_flow_action_rss *rss = conf;
	const struct ibex_port *port = parser->port;
	uint64_t supported = ibex_rss_supported_types(port);
	struct ibex_spread *spread = &parser->flow->spread;
	int ret = check_queues(parser, rss->queue, rss->queue_num);

	if (ret < 0)
		return ret;
	if (rss->func != RTE_ETH_HASH_FUNCTION_DEFAULT &&
	    rss->func != RTE_ETH_HASH_FUNCTION_TOEPLITZ)
		return refuse(parser, ENOTSUP, "hashes only by Toeplitz");
	if (rss->key_len != 0 && (rss->key_len != IBEX_RSS_KEY_SIZE || rss->key == NULL))
		return refuse(parser, EINVAL, "needs a key of %u bytes, or none",
			      IBEX_RSS_KEY_SIZE);
	if ((rss->types & ~supported) != 0)
		return refuse(parser, ENOTSUP, "cannot hash types 0x%" PRIx64,
			      rss->types & ~supported);
	spread->inner = rss->level == 2;
	if (rss->level > 2 || (spread->inner && (port->adapter.attr.rss_caps.rx_hash_fields_mask &
						 IBV_RX_HASH_INNER) == 0))
		return refuse(parser, ENOTSUP, "cannot hash at level %u on this adapter",
			      rss->level);
	if (spread->inner && parser->flow->request.match.layers[IBEX_LAYER_TUNNEL].hdr.type == 0)
		return refuse(parser, EINVAL, "needs a vxlan item to hash at level 2");

	/* No types mean the driver's default, which is that of the stock driver for the adapter. */
	spread->types = rss->types;
	if (spread->types == 0)
		spread->types = port->adapter.is_mlx5 ? RTE_ETH_RSS_IP : supported;
	memcpy(spread->key, rss->key_len != 0 ? rss->key : port->ethernet->spread.key,
	       sizeof(spread->key));
	ibex_rss_fill_table(port, spread, rss->queue, rss->queue_num);
	return 0;
}

static int
set_tag(const struct parser *parser, uint32_t tag)
{
	if (parser->flow->request.tag != IBEX_TAG_NONE)
		return refuse(parser, ENOTSUP, "follows a mark or flag: a rule takes one");
	parser->flow->request.tag = tag;
	return 0;
}

static int
parse_mark(const struct parser *parser, const void *conf)
{
	const struct rte_flow_action_mark *mark = conf;

	if (mark->id >= IBEX_TAG_FLAG - 1)
		return refuse(parser, EINVAL, "takes an id up to %u", IBEX_TAG_FLAG - 2);
	return set_tag(parser, mark->id + 1);
}

static int
parse_flag(const struct parser *parser, const void *conf __rte_unused)
{
	return set_tag(parser, IBEX_TAG_FLAG);
}

static int
parse_count(const struct parser *parser, const void *conf __rte_unused)
{
	if (parser->flow->counts)
		return refuse(parser, ENOTSUP, "comes twice: a rule has one counter");
	parser->flow->counts = true;
	return 0;
}

/* An empty spread drops. */
static int
parse_drop(const struct parser *parser __rte_unused, const void *conf __rte_unused)
{
	return 0;
}

static const struct action_kind {
	int (*parse)(const struct parser *parser, const void *conf);
	bool is_fate; /* these are all that mlx4 has */
	bool needs_conf;
} action_kinds[] = {
	[RTE_FLOW_ACTION_TYPE_QUEUE] = {parse_queue, true, true},
	[RTE_FLOW_ACTION_TYPE_RSS] = {parse_rss, true, true},
	[RTE_FLOW_ACTION_TYPE_DROP] = {parse_drop, true, false},
	[RTE_FLOW_ACTION_TYPE_MARK] = {parse_mark, false, true},
	[RTE_FLOW_ACTION_TYPE_FLAG] = {parse_flag, false, false},
	[RTE_FLOW_ACTION_TYPE_COUNT] = {parse_count, false, false},
};

static int
parse_action(struct parser *parser, const struct rte_flow_action *action)
{
	const struct action_kind *kind;

	if ((size_t)action->type >= RTE_DIM(action_kinds) ||
	    action_kinds[action->type].parse == NULL)
		return refuse(parser, ENOTSUP,
			      "is not supported: use queue, rss, drop, mark, flag and count");
	kind = &action_kinds[action->type];
	if (!kind->is_fate && !parser->port->adapter.is_mlx5)
		return refuse(parser, ENOTSUP, "needs a ConnectX-4 or later");
	if (kind->is_fate && parser->has_fate)
		return refuse(parser, ENOTSUP, "follows a queue, rss or drop: a rule takes one");
	if (kind->needs_conf && action->conf == NULL)
		return refuse(parser, EINVAL, "lacks its configuration");
	parser->has_fate |= kind->is_fate;
	return kind->parse(parser, action->conf);
}

static int
parse_actions(struct parser *parser, const struct rte_flow_action *action)
{
	for (; action->type != RTE_FLOW_ACTION_TYPE_END; action++) {
		int ret;

		blame(parser, RTE_FLOW_ERROR_TYPE_ACTION, action);
		ret = action->type == RTE_FLOW_ACTION_TYPE_VOID ? 0 : parse_action(parser, action);
		if (ret < 0)
			return ret;
	}
	blame(parser, RTE_FLOW_ERROR_TYPE_ACTION_NUM, NULL);
	return parser->has_fate ? 0 : refuse(parser, EINVAL, "a rule needs queue, rss or drop");
}

static int
parse_attributes(struct parser *parser, const struct rte_flow_attr *attr)
{
	uint16_t priorities = ibex_filter_priority(parser->port);

	blame(parser, RTE_FLOW_ERROR_TYPE_ATTR, attr);
	if (!attr->ingress || attr->egress || attr->transfer)
		return refuse(parser, ENOTSUP,
			      "a rule is for ingress alone, not egress or transfer");
	blame(parser, RTE_FLOW_ERROR_TYPE_ATTR_GROUP, attr);
	if (attr->group != 0)
		return refuse(parser, ENOTSUP, "there is only group 0: order rules by priority");
	blame(parser, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr);
	if (attr->priority >= priorities)
		return refuse(parser, ENOTSUP, "priorities go from 0 to %u", priorities - 1);
	parser->flow->request.priority = attr->priority;
	return 0;
}

int
ibex_flow_parse(const struct ibex_port *port, const struct rte_flow_attr *attr,
		const struct rte_flow_item *items, const struct rte_flow_action *actions,
		struct rte_flow *flow, struct rte_flow_error *error)
{
	struct parser parser = {port, flow, .error = error,
				.type = RTE_FLOW_ERROR_TYPE_UNSPECIFIED};
	int ret;

	if (attr == NULL || items == NULL || actions == NULL)
		return refuse(&parser, EINVAL, "a rule needs attributes, a pattern and actions");
	if (port->ethernet->flow_count == IBEX_MAX_FLOWS)
		return refuse(&parser, ENOSPC, "a port holds %u rules: destroy some, or use masks",
			      IBEX_MAX_FLOWS);
	flow->request.spread = &flow->spread;
	ret = parse_attributes(&parser, attr);
	if (ret == 0)
		ret = parse_pattern(&parser, items);
	return ret < 0 ? ret : parse_actions(&parser, actions);
}
