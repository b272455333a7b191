/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The parser of rte_flow's pattern items, which become a struct ibex_match. */

#include "ibex_flow.h"

/* Sets of item types. END stands for the start of the pattern. */
#define ITEM_BIT(item) RTE_BIT64(RTE_FLOW_ITEM_TYPE_##item)
#define AT_START ITEM_BIT(END)
#define AFTER_L2 (AT_START | ITEM_BIT(ETH) | ITEM_BIT(VLAN) | ITEM_BIT(VXLAN))
#define AFTER_IP (ITEM_BIT(IPV4) | ITEM_BIT(IPV6))

#define ONES_2 UINT8_MAX, UINT8_MAX
#define ONES_6 ONES_2, ONES_2, ONES_2
#define FULL_IPV6_MASK IBEX_IPV6_ADDRESS(ONES_6, ONES_6, ONES_2, ONES_2)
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

/* Each convert function is called twice: for an item's value, and for its mask. */

static void
convert_eth(const union item *item, struct ibex_match_fields *fields)
{
	fields->dst_mac = item->eth.hdr.dst_addr;
	fields->src_mac = item->eth.hdr.src_addr;
	fields->ether_type = item->eth.hdr.ether_type;
}

/* The adapter compares the EtherType behind the tag, so this replaces that of the eth item. */
static void
convert_vlan(const union item *item, struct ibex_match_fields *fields)
{
	fields->vlan_tci = item->vlan.hdr.vlan_tci;
	fields->ether_type = item->vlan.hdr.eth_proto;
}

static void
convert_ipv4(const union item *item, struct ibex_match_fields *fields)
{
	fields->src_ip.v4 = item->ipv4.hdr.src_addr;
	fields->dst_ip.v4 = item->ipv4.hdr.dst_addr;
	fields->ip_protocol = item->ipv4.hdr.next_proto_id;
	fields->ip_tos = item->ipv4.hdr.type_of_service;
}

static void
convert_ipv6(const union item *item, struct ibex_match_fields *fields)
{
	memcpy(fields->src_ip.v6, &item->ipv6.hdr.src_addr, sizeof(fields->src_ip.v6));
	memcpy(fields->dst_ip.v6, &item->ipv6.hdr.dst_addr, sizeof(fields->dst_ip.v6));
	fields->flow_label = item->ipv6.hdr.vtc_flow & RTE_BE32(RTE_IPV6_HDR_FL_MASK);
	fields->ip_tos = rte_be_to_cpu_32(item->ipv6.hdr.vtc_flow) >> RTE_IPV6_HDR_TC_SHIFT;
	fields->ip_protocol = item->ipv6.hdr.proto;
}

/* TCP and UDP headers both begin with the two ports. */
static void
convert_l4(const union item *item, struct ibex_match_fields *fields)
{
	fields->src_port = item->udp.hdr.src_port;
	fields->dst_port = item->udp.hdr.dst_port;
}

static void
convert_vxlan(const union item *item, struct ibex_match_fields *fields)
{
	fields->vni = rte_cpu_to_be_32(rte_be_to_cpu_32(item->vxlan.hdr.vx_vni) >> VNI_SHIFT);
}

#define ITEM(name) \
	.size = sizeof(struct rte_flow_item_##name), .default_mask = &rte_flow_item_##name##_mask

/* clang-format off */
static const struct item_info {
	size_t size;
	const void *default_mask;
	void (*convert)(const union item *item, struct ibex_match_fields *fields);
	uint64_t predecessors; /* the items that may come just before it */
	const char *supported_fields; /* for the error message */
	union item supported_mask;
} item_infos[] = {
	[RTE_FLOW_ITEM_TYPE_ETH] = {
		ITEM(eth), convert_eth, AT_START | ITEM_BIT(VXLAN), "dst, src and type",
		{.eth.hdr = {{{ONES_6}}, {{ONES_6}}, UINT16_MAX}}},
	[RTE_FLOW_ITEM_TYPE_VLAN] = {
		ITEM(vlan), convert_vlan, ITEM_BIT(ETH), "tci and inner_type",
		{.vlan.hdr = {UINT16_MAX, UINT16_MAX}}},
	[RTE_FLOW_ITEM_TYPE_IPV4] = {
		ITEM(ipv4), convert_ipv4, AFTER_L2, "src, dst, proto and tos",
		{.ipv4.hdr = {.src_addr = UINT32_MAX, .dst_addr = UINT32_MAX,
			      .next_proto_id = UINT8_MAX, .type_of_service = UINT8_MAX}}},
	[RTE_FLOW_ITEM_TYPE_IPV6] = {
		ITEM(ipv6), convert_ipv6, AFTER_L2, "src, dst, proto, tc and flow",
		{.ipv6.hdr = {.src_addr = FULL_IPV6_MASK, .dst_addr = FULL_IPV6_MASK,
			      .proto = UINT8_MAX,
			      .vtc_flow = RTE_BE32(RTE_IPV6_HDR_TC_MASK | RTE_IPV6_HDR_FL_MASK)}}},
	[RTE_FLOW_ITEM_TYPE_TCP] = {
		ITEM(tcp), convert_l4, AFTER_IP, "src and dst",
		{.tcp.hdr = {.src_port = UINT16_MAX, .dst_port = UINT16_MAX}}},
	[RTE_FLOW_ITEM_TYPE_UDP] = {
		ITEM(udp), convert_l4, AFTER_IP, "src and dst",
		{.udp.hdr = {.src_port = UINT16_MAX, .dst_port = UINT16_MAX}}},
	[RTE_FLOW_ITEM_TYPE_VXLAN] = {
		ITEM(vxlan), convert_vxlan, ITEM_BIT(UDP), "vni",
		{.vxlan.hdr.vx_vni = RTE_BE32((uint32_t)VNI_MASK << VNI_SHIFT)}},
};
/* clang-format on */

/* Copy an item's spec and mask. `value` and `mask` start zeroed, which matches anything. */
static int
read_item(const struct ibex_flow_parser *parser, const struct rte_flow_item *item, uint8_t *value,
	  uint8_t *mask)
{
	const struct item_info *info = &item_infos[item->type];
	const uint8_t *supported = (const uint8_t *)&info->supported_mask;
	const uint8_t *last = item->last;

	if (item->spec == NULL && (item->mask != NULL || last != NULL))
		return ibex_flow_error(parser, EINVAL, "has a mask or a range, but no spec");
	if (item->spec == NULL)
		return 0;
	memcpy(value, item->spec, info->size);
	memcpy(mask, item->mask != NULL ? item->mask : info->default_mask, info->size);
	for (size_t i = 0; i < info->size; i++) {
		value[i] &= mask[i];
		if ((mask[i] & ~supported[i]) != 0)
			return ibex_flow_error(parser, ENOTSUP, "can match only %s",
					       info->supported_fields);
		if (last != NULL && last[i] != 0 && (last[i] & mask[i]) != value[i])
			return ibex_flow_error(parser, ENOTSUP, "cannot match a range: use a mask");
	}
	return 0;
}

/* Make a match require an item's header. Returns false if the previous header names another. */
static bool
require_header(struct ibex_match *match, struct ibex_match_headers *headers,
	       enum rte_flow_item_type type)
{
	switch (type) {
	case RTE_FLOW_ITEM_TYPE_VLAN:
		return ibex_match_allows_ether_type(headers, RTE_ETHER_TYPE_VLAN);
	case RTE_FLOW_ITEM_TYPE_IPV4:
		headers->ip_version = 4;
		return ibex_match_allows_ether_type(headers, RTE_ETHER_TYPE_IPV4);
	case RTE_FLOW_ITEM_TYPE_IPV6:
		headers->ip_version = 6;
		return ibex_match_allows_ether_type(headers, RTE_ETHER_TYPE_IPV6);
	case RTE_FLOW_ITEM_TYPE_TCP:
	case RTE_FLOW_ITEM_TYPE_UDP:
		headers->l4_protocol = type == RTE_FLOW_ITEM_TYPE_TCP ? IPPROTO_TCP : IPPROTO_UDP;
		return ibex_match_allows_ip_protocol(headers, headers->l4_protocol);
	case RTE_FLOW_ITEM_TYPE_VXLAN:
		match->vxlan = true;
		return true;
	default:
		return true;
	}
}

/* Whether a mask is neither all zeroes nor all ones. The memcmp() finds unequal bytes. */
static bool
is_partial(const void *mask, size_t size)
{
	const uint8_t *bytes = mask;

	return (bytes[0] != 0 && bytes[0] != UINT8_MAX) || memcmp(bytes, bytes + 1, size - 1) != 0;
}

#define IS_PARTIAL(field) is_partial(&(field), sizeof(field))

/*
 * Check the limits of every adapter, after each item. In Linux's mlx5/fs.c, parse_flow_attr() asks
 * for a tag only if the TCI mask is not empty, and then for a customer tag. is_valid_ethertype()
 * and set_proto() reject a partial type that a following header would have to agree with.
 */
static int
check_common_limits(const struct ibex_flow_parser *parser, enum rte_flow_item_type type,
		    const struct ibex_match_headers *headers)
{
	if (type == RTE_FLOW_ITEM_TYPE_VLAN && headers->mask.vlan_tci == 0)
		return ibex_flow_error(parser, ENOTSUP,
				       "cannot match just any tag: name some of the tci");
	if (headers->value.ether_type == RTE_BE16(RTE_ETHER_TYPE_QINQ))
		return ibex_flow_error(parser, ENOTSUP, "cannot match a service VLAN's tag");
	if (IS_PARTIAL(headers->mask.ether_type) || IS_PARTIAL(headers->mask.ip_protocol))
		return ibex_flow_error(parser, ENOTSUP,
				       "matches the next header's type whole, or not at all");
	return 0;
}

/*
 * Check the limits of an adapter without masks, after each item. parse_flow_attr() in Linux's
 * mlx4/main.c passes on only the destination MAC, the VLAN, IPv4 addresses and ports. DPDK's
 * net_mlx4 has the same limits on partial masks in mlx4_flow.c.
 */
static int
check_exact_match_limits(const struct ibex_flow_parser *parser, enum rte_flow_item_type type,
			 const struct ibex_match_headers *headers)
{
	static const struct rte_ether_addr group_bit = {{RTE_ETHER_GROUP_ADDR}};
	const struct ibex_match_fields *mask = &headers->mask;
	const bool all_multicast = rte_is_same_ether_addr(&mask->dst_mac, &group_bit) &&
				   rte_is_multicast_ether_addr(&headers->value.dst_mac);
	const char *limit;

	if (type == RTE_FLOW_ITEM_TYPE_IPV6 || type == RTE_FLOW_ITEM_TYPE_VXLAN)
		return ibex_flow_error(parser, ENOTSUP, "needs a ConnectX-4 or later");
	if (type != RTE_FLOW_ITEM_TYPE_ETH && mask->dst_mac.addr_bytes[0] != UINT8_MAX)
		limit = "behind an eth item with a whole dst";
	else if ((IS_PARTIAL(mask->dst_mac) && !all_multicast) || mask->ether_type != 0 ||
		 !rte_is_zero_ether_addr(&mask->src_mac) ||
		 (mask->vlan_tci != 0 && mask->vlan_tci != RTE_BE16(RTE_ETHER_MAX_VLAN_ID)))
		limit = type == RTE_FLOW_ITEM_TYPE_ETH ? "a whole dst, all multicast or all" :
							 "a whole vid";
	else if (IS_PARTIAL(mask->src_ip.v4) || IS_PARTIAL(mask->dst_ip.v4) ||
		 mask->ip_protocol != 0 || mask->ip_tos != 0)
		limit = "whole addresses";
	else if (IS_PARTIAL(mask->src_port) || IS_PARTIAL(mask->dst_port))
		limit = "whole ports";
	else
		return 0;
	return ibex_flow_error(parser, ENOTSUP, "on a ConnectX-3 matches only %s", limit);
}

static int
parse_item(const struct ibex_flow_parser *parser, const struct rte_flow_item *item,
	   enum rte_flow_item_type previous)
{
	struct ibex_match *match = &parser->flow->rule.match;
	struct ibex_match_headers *headers = match->vxlan ? &match->inner : &match->outer;
	const struct item_info *info;
	union item value, mask;
	int ret;

	if ((size_t)item->type >= RTE_DIM(item_infos) || item_infos[item->type].size == 0)
		return ibex_flow_error(
			parser, ENOTSUP,
			"is not supported: use eth, vlan, ipv4, ipv6, tcp, udp and vxlan");
	info = &item_infos[item->type];
	if ((info->predecessors & RTE_BIT64(previous)) == 0 ||
	    (item->type == RTE_FLOW_ITEM_TYPE_VXLAN && match->vxlan))
		return ibex_flow_error(parser, ENOTSUP,
				       "is out of place: the order is eth, vlan, IP, tcp or udp, "
				       "and the same again after one vxlan");
	if (!require_header(match, headers, item->type))
		return ibex_flow_error(parser, EINVAL,
				       "contradicts the type that the item before it names");
	memset(&value, 0, sizeof(value));
	memset(&mask, 0, sizeof(mask));
	ret = read_item(parser, item, (uint8_t *)&value, (uint8_t *)&mask);
	if (ret < 0)
		return ret;
	info->convert(&value, &headers->value);
	info->convert(&mask, &headers->mask);
	ret = check_common_limits(parser, item->type, headers);
	if (ret == 0 && !parser->port->dev->has_flow_masks)
		ret = check_exact_match_limits(parser, item->type, headers);
	return ret;
}

int
ibex_flow_parse_pattern(struct ibex_flow_parser *parser, const struct rte_flow_item *item)
{
	struct ibex_match *match = &parser->flow->rule.match;
	enum rte_flow_item_type previous = RTE_FLOW_ITEM_TYPE_END;

	for (; item->type != RTE_FLOW_ITEM_TYPE_END; item++) {
		int ret;

		if (item->type == RTE_FLOW_ITEM_TYPE_VOID)
			continue;
		ibex_flow_set_cause(parser, RTE_FLOW_ERROR_TYPE_ITEM, item);
		ret = parse_item(parser, item, previous);
		if (ret < 0)
			return ret;
		previous = item->type;
	}
	if (match->outer.value.ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN) ||
	    match->inner.value.ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN))
		return ibex_flow_error(parser, ENOTSUP, "sees past VLAN tags: use one vlan item");
	/* A flow without a VNI or inner fields can tell VXLAN from other UDP only by the port. */
	if (match->vxlan && match->outer.mask.dst_port == 0) {
		match->outer.value.dst_port = RTE_BE16(RTE_VXLAN_DEFAULT_PORT);
		match->outer.mask.dst_port = UINT16_MAX;
	}
	return 0;
}

/* Whether the adapter must read the VXLAN header, or the headers behind it, for this rule. */
static bool
needs_tunnel_parsing(const struct ibex_rule *rule)
{
	const struct ibex_match *match = &rule->match;

	return rule->rss->inner || match->outer.mask.vni != 0 ||
	       ibex_match_has_eth_fields(&match->inner) || match->inner.ip_version != 0;
}

/*
 * The adapter parses VXLAN only behind the UDP ports that the kernel has registered with it. Only
 * the IANA port is always among those (mlx5_vxlan_create() in mlx5_core's lib/vxlan.c).
 */
int
ibex_flow_check_tunnel(struct ibex_flow_parser *parser, const struct rte_flow_item *item)
{
	const struct ibex_rule *rule = &parser->flow->rule;
	const uint16_t udp_port = rte_be_to_cpu_16(rule->match.outer.value.dst_port);

	if (!rule->match.vxlan)
		return 0;
	while (item->type != RTE_FLOW_ITEM_TYPE_VXLAN)
		item++;
	ibex_flow_set_cause(parser, RTE_FLOW_ERROR_TYPE_ITEM, item);
	if (!parser->port->dev->tunnel_offloads)
		return ibex_flow_error(parser, ENOTSUP,
				       "needs an adapter that parses tunnels: match the UDP port");
	if (!needs_tunnel_parsing(rule))
		return 0;
	if (rule->match.outer.mask.dst_port != UINT16_MAX)
		return ibex_flow_error(parser, ENOTSUP, "is parsed only behind one whole UDP port");
	if (udp_port == RTE_VXLAN_DEFAULT_PORT)
		return 0;
	return ibex_flow_error(parser, ENOTSUP, "is not parsed behind UDP port %u: use port %u",
			       udp_port, RTE_VXLAN_DEFAULT_PORT);
}
