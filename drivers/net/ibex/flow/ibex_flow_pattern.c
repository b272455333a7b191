/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* From rte_flow's items to the specs of a verbs rule. */

#include <netinet/in.h>

#include "eth/eth.h"
#include "ibex_flow_parse.h"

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
read_item(const struct ibex_flow_parser *parser, const struct rte_flow_item *item, uint8_t *value,
	  uint8_t *mask)
{
	const struct item_kind *kind = &item_kinds[item->type];
	const uint8_t *matchable = (const uint8_t *)&kind->matchable;
	const uint8_t *last = item->last;

	if (item->spec == NULL)
		return item->mask == NULL && last == NULL ?
			       0 :
			       ibex_flow_refuse(parser, EINVAL,
						"has a mask or a range, but no spec");
	memcpy(value, item->spec, kind->size);
	memcpy(mask, item->mask != NULL ? item->mask : kind->default_mask, kind->size);
	for (size_t i = 0; i < kind->size; i++) {
		value[i] &= mask[i];
		if ((mask[i] & ~matchable[i]) != 0)
			return ibex_flow_refuse(parser, ENOTSUP, "can match only %s", kind->fields);
		if (last != NULL && last[i] != 0 && (last[i] & mask[i]) != value[i])
			return ibex_flow_refuse(parser, ENOTSUP,
						"cannot match a range: use a mask");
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
check_for_any(const struct ibex_flow_parser *parser, enum rte_flow_item_type type,
	      const struct ibv_flow_spec *spec)
{
	bool ethernet = spec->hdr.type == IBV_FLOW_SPEC_ETH;

	if (type == RTE_FLOW_ITEM_TYPE_VLAN && spec->eth.mask.vlan_tag == 0)
		return ibex_flow_refuse(parser, ENOTSUP,
					"cannot match just any tag: name some of the tci");
	if (ethernet && spec->eth.val.ether_type == RTE_BE16(RTE_ETHER_TYPE_QINQ))
		return ibex_flow_refuse(parser, ENOTSUP, "cannot match a service VLAN's tag");
	if ((ethernet && IS_PARTIAL(spec->eth.mask.ether_type)) ||
	    (type == RTE_FLOW_ITEM_TYPE_IPV4 && IS_PARTIAL(spec->ipv4_ext.mask.proto)) ||
	    (type == RTE_FLOW_ITEM_TYPE_IPV6 && IS_PARTIAL(spec->ipv6.mask.next_hdr)))
		return ibex_flow_refuse(parser, ENOTSUP,
					"matches the next header's type whole, or not at all");
	return 0;
}

static int
check_for_mlx4(const struct ibex_flow_parser *parser, enum rte_flow_item_type type,
	       const struct ibv_flow_spec *spec)
{
	static const uint8_t group[RTE_ETHER_ADDR_LEN] = {RTE_ETHER_GROUP_ADDR};
	const struct ibv_flow_spec_eth *eth =
		&parser->flow->request.match.layers[IBEX_LAYER_ETHERNET].eth;
	bool all_multicast =
		memcmp(eth->mask.dst_mac, group, sizeof(group)) == 0 && eth->val.dst_mac[0] != 0;
	const char *limit = NULL;

	if (type == RTE_FLOW_ITEM_TYPE_IPV6 || type == RTE_FLOW_ITEM_TYPE_VXLAN)
		return ibex_flow_refuse(parser, ENOTSUP, "needs a ConnectX-4 or later");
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
	return limit == NULL ?
		       0 :
		       ibex_flow_refuse(parser, ENOTSUP, "on a ConnectX-3 matches only %s", limit);
}

static int
parse_item(const struct ibex_flow_parser *parser, const struct rte_flow_item *item,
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
		return ibex_flow_refuse(
			parser, ENOTSUP,
			"is not supported: use eth, vlan, ipv4, ipv6, tcp, udp and vxlan");
	kind = &item_kinds[item->type];
	if ((kind->follows & RTE_BIT64(previous)) == 0 || first + kind->layer >= IBEX_LAYERS)
		return ibex_flow_refuse(parser, ENOTSUP,
					"is out of place: the order is eth, vlan, IP, tcp or udp, "
					"and the same again after one vxlan");
	if (!fits_below(&match->layers[first], item->type))
		return ibex_flow_refuse(parser, EINVAL,
					"contradicts the type that the item before it names");
	memset(&value, 0, sizeof(value));
	memset(&mask, 0, sizeof(mask));
	ret = read_item(parser, item, (uint8_t *)&value, (uint8_t *)&mask);
	if (ret < 0)
		return ret;
	spec = ibex_match_require(match, first + kind->layer, kind->spec_type);
	kind->convert(&value, RTE_PTR_ADD(spec, kind->value_offset));
	kind->convert(&mask, RTE_PTR_ADD(spec, kind->mask_offset));
	ret = check_for_any(parser, item->type, spec);
	return ret < 0 || parser->port->dev->is_mlx5 ? ret :
						       check_for_mlx4(parser, item->type, spec);
}

int
ibex_flow_parse_pattern(struct ibex_flow_parser *parser, const struct rte_flow_item *item)
{
	struct ibex_match *match = &parser->flow->request.match;
	struct ibv_flow_spec_tcp_udp *udp = &match->layers[IBEX_LAYER_PORTS].tcp_udp;
	enum rte_flow_item_type previous = RTE_FLOW_ITEM_TYPE_END;

	ibex_match_require(match, IBEX_LAYER_ETHERNET, IBV_FLOW_SPEC_ETH);
	for (; item->type != RTE_FLOW_ITEM_TYPE_END; item++) {
		int ret;

		if (item->type == RTE_FLOW_ITEM_TYPE_VOID)
			continue;
		ibex_flow_blame(parser, RTE_FLOW_ERROR_TYPE_ITEM, item);
		ret = parse_item(parser, item, previous);
		if (ret < 0)
			return ret;
		previous = item->type;
	}
	for (int first = 0; first <= IBEX_LAYER_INNER; first += IBEX_LAYER_INNER)
		if (match->layers[first].eth.val.ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN))
			return ibex_flow_refuse(parser, ENOTSUP,
						"sees past VLAN tags: use one vlan item");
	/* Without a VNI or an inner header to match, only the port tells VXLAN from other UDP. */
	if (match->layers[IBEX_LAYER_TUNNEL].hdr.type != 0 && udp->mask.dst_port == 0) {
		udp->val.dst_port = RTE_BE16(RTE_VXLAN_DEFAULT_PORT);
		udp->mask.dst_port = UINT16_MAX;
	}
	return 0;
}
