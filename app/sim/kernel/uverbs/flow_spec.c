/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Translation of the attributes and specs of ibv_create_flow() to a rule. It follows
 * parse_flow_attr() in mlx5_ib's fs.c and in mlx4_ib's main.c.
 */

#include <netinet/in.h>
#include <string.h>

#include "kernel/uverbs/flow.h"

#define MAX_SPECS 10
#define MAX_TAG 0xffffff
#define VNI_MASK 0xffffff

union spec {
	struct ib_uverbs_flow_spec_hdr header;
	struct ib_uverbs_flow_spec_eth eth;
	struct ib_uverbs_flow_spec_ipv4 ipv4;
	struct ib_uverbs_flow_spec_ipv6 ipv6;
	struct ib_uverbs_flow_spec_tcp_udp ports;
	struct ib_uverbs_flow_spec_tunnel tunnel;
	struct ib_uverbs_flow_spec_action_tag tag;
	struct ib_uverbs_flow_spec_action_count count;
};

/* Copy a field of a spec's value, and of its mask. */
#define MATCH(match, field, spec, source) \
	(memcpy(&(match)->value.field, &(spec).val.source, sizeof((spec).val.source)), \
	 memcpy(&(match)->mask.field, &(spec).mask.source, sizeof((spec).mask.source)))
#define REQUIRE(match, field, wanted) ((match)->value.field = (wanted), (match)->mask.field = 0xff)

/* As in mlx5_ib's set_proto(), one spec must not contradict the IP protocol of another. */
static int
match_protocol(struct flow_match *match, uint8_t protocol, uint8_t mask)
{
	if (mask == 0)
		return 0;
	if (match->mask.protocol != 0 &&
	    (match->value.protocol != protocol || match->mask.protocol != mask))
		return -EINVAL;
	match->value.protocol = protocol;
	match->mask.protocol = mask;
	return 0;
}

static int
add_header(struct flow_match *match, const union spec *spec)
{
	uint32_t type = spec->header.type & ~IBV_FLOW_SPEC_INNER;

	switch (type) {
	case IBV_FLOW_SPEC_ETH:
		MATCH(match, dst_mac, spec->eth, dst_mac);
		MATCH(match, src_mac, spec->eth, src_mac);
		MATCH(match, ether_type, spec->eth, ether_type);
		MATCH(match, vlan_tci, spec->eth, vlan_tag);
		return 0;
	case IBV_FLOW_SPEC_IPV4:
		REQUIRE(match, ip_version, 4);
		MATCH(match, src_ip, spec->ipv4, src_ip);
		MATCH(match, dst_ip, spec->ipv4, dst_ip);
		MATCH(match, tos, spec->ipv4, tos);
		if (spec->ipv4.mask.ttl != 0 || spec->ipv4.mask.flags != 0)
			return -EOPNOTSUPP;
		return match_protocol(match, spec->ipv4.val.proto, spec->ipv4.mask.proto);
	case IBV_FLOW_SPEC_IPV6:
		REQUIRE(match, ip_version, 6);
		MATCH(match, src_ip, spec->ipv6, src_ip);
		MATCH(match, dst_ip, spec->ipv6, dst_ip);
		MATCH(match, tos, spec->ipv6, traffic_class);
		MATCH(match, flow_label, spec->ipv6, flow_label);
		if (spec->ipv6.mask.hop_limit != 0)
			return -EOPNOTSUPP;
		return match_protocol(match, spec->ipv6.val.next_hdr, spec->ipv6.mask.next_hdr);
	case IBV_FLOW_SPEC_TCP:
	case IBV_FLOW_SPEC_UDP:
		MATCH(match, src_port, spec->ports, src_port);
		MATCH(match, dst_port, spec->ports, dst_port);
		return match_protocol(match, type == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP,
				      0xff);
	default:
		return -EOPNOTSUPP;
	}
}

static int
add_mlx5_spec(const struct method_call *call, struct lab_rule *rule, const union spec *spec,
	      struct flow_counters **counters)
{
	struct flow_match *match =
		spec->header.type & IBV_FLOW_SPEC_INNER ? &rule->inner : &rule->outer;

	switch (spec->header.type) {
	case IBV_FLOW_SPEC_VXLAN_TUNNEL:
		rule->vni_mask = be32toh(spec->tunnel.mask.tunnel_id) & VNI_MASK;
		rule->vni = be32toh(spec->tunnel.val.tunnel_id) & rule->vni_mask;
		return 0;
	case IBV_FLOW_SPEC_ACTION_TAG:
		rule->has_tag = true;
		rule->tag = spec->tag.tag_id;
		return rule->tag > MAX_TAG ? -EINVAL : 0;
	case IBV_FLOW_SPEC_ACTION_DROP:
		rule->drops = true;
		return 0;
	case IBV_FLOW_SPEC_ACTION_COUNT:
		if (*counters != NULL)
			return -EINVAL;
		*counters = object_find(call->context, OBJECT_counters, spec->count.handle);
		return *counters == NULL ? -EINVAL : 0;
	default:
		/*
		 * mlx5_ib also requires a C-VLAN tag. mlx4_ib passes on only the TCI and its mask.
		 */
		if ((spec->header.type & ~IBV_FLOW_SPEC_INNER) == IBV_FLOW_SPEC_ETH &&
		    spec->eth.mask.vlan_tag != 0)
			REQUIRE(match, has_vlan, 1);
		return add_header(match, spec);
	}
}

static bool
is_all_or_none(const void *mask, size_t size)
{
	const uint8_t *bytes = mask;

	return (bytes[0] == 0 || bytes[0] == UINT8_MAX) && memcmp(bytes, bytes + 1, size - 1) == 0;
}

#define IS_ALL_OR_NONE(field) is_all_or_none(&(field), sizeof(field))

/*
 * The firmware matches either all bits of a field or none. mlx4_ib silently ignores the source MAC
 * and the EtherType.
 */
static int
add_mlx4_spec(struct lab_rule *rule, union spec *spec)
{
	bool valid = false;

	if (spec->header.type == IBV_FLOW_SPEC_ETH) {
		memset(spec->eth.mask.src_mac, 0, ETH_ALEN);
		spec->eth.mask.ether_type = 0;
		valid = IS_ALL_OR_NONE(spec->eth.mask.dst_mac);
	} else if (spec->header.type == IBV_FLOW_SPEC_IPV4) {
		valid = IS_ALL_OR_NONE(spec->ipv4.mask.src_ip) &&
			IS_ALL_OR_NONE(spec->ipv4.mask.dst_ip) && spec->ipv4.mask.proto == 0 &&
			spec->ipv4.mask.tos == 0;
	} else if (spec->header.type == IBV_FLOW_SPEC_TCP ||
		   spec->header.type == IBV_FLOW_SPEC_UDP) {
		valid = IS_ALL_OR_NONE(spec->ports.mask.src_port) &&
			IS_ALL_OR_NONE(spec->ports.mask.dst_port);
	}
	return valid ? add_header(&rule->outer, spec) : -EINVAL;
}

/*
 * A rule with such a first spec comes after all others, whatever its priority. See mlx5_ib's
 * flow_is_multicast_only().
 */
static bool
is_multicast_only(const struct lab_model *model, const union spec *first, unsigned int specs)
{
	if (model->mlx4 && (!model->mlx4_master || specs > 1))
		return false;
	if (first->header.type == IBV_FLOW_SPEC_IPV4)
		return !model->mlx4 && IN_MULTICAST(be32toh(first->ipv4.val.dst_ip));
	return first->header.type == IBV_FLOW_SPEC_ETH &&
	       (first->eth.val.dst_mac[0] & first->eth.mask.dst_mac[0] & 1);
}

/*
 * libibverbs also has a short IPv4 spec. Its value and its mask each take half of it: expand them.
 */
static void
widen_ipv4(struct ib_uverbs_flow_spec_ipv4 *spec, const uint8_t *filters)
{
	size_t half = (spec->size - sizeof(spec->hdr)) / 2;

	if (half >= sizeof(spec->val))
		return;
	memset(&spec->val, 0, sizeof(spec->val));
	memset(&spec->mask, 0, sizeof(spec->mask));
	memcpy(&spec->val, filters, half);
	memcpy(&spec->mask, filters + half, half);
}

/*
 * Clear the value's bits outside the mask. Returns false if the EtherType contradicts the IP spec,
 * as mlx5_ib's is_valid_ethertype() does.
 */
static bool
finish_match(struct flow_match *match)
{
	uint16_t ether_type = match->value.ip_version == 4 ? ETH_P_IP : ETH_P_IPV6;

	for (size_t i = 0; i < ARRAY_SIZE(match->value.words); i++)
		match->value.words[i] &= match->mask.words[i];
	return match->mask.ether_type == 0 || match->mask.ip_version == 0 ||
	       (match->mask.ether_type == UINT16_MAX &&
		match->value.ether_type == htobe16(ether_type));
}

static int
read_specs(const struct method_call *call, const struct ib_uverbs_flow_attr *attr,
	   struct lab_rule *rule, struct flow_counters **counters)
{
	const uint8_t *next = (const uint8_t *)attr->flow_specs, *end = next + attr->size;
	const struct lab_device *device = call->device;
	static const union flow_key anything;

	for (unsigned int i = 0; i < attr->num_of_specs; i++) {
		union spec spec;
		int result;

		memset(&spec, 0, sizeof(spec));
		memcpy(&spec, next,
		       (size_t)(end - next) < sizeof(spec) ? (size_t)(end - next) : sizeof(spec));
		if (spec.header.size < sizeof(spec.header) || spec.header.size > end - next)
			return -EINVAL;
		if ((spec.header.type & ~IBV_FLOW_SPEC_INNER) == IBV_FLOW_SPEC_IPV4)
			widen_ipv4(&spec.ipv4, next + sizeof(spec.header));
		result = device->model.mlx4 ? add_mlx4_spec(rule, &spec) :
					      add_mlx5_spec(call, rule, &spec, counters);
		if (result < 0)
			return LAB_ERROR(
				device, -result,
				"flow spec 0x%x is not modelled, has a field that cannot be "
				"matched, or contradicts another",
				spec.header.type);
		if (i == 0 && !rule->dont_trap &&
		    is_multicast_only(&device->model, &spec, attr->num_of_specs))
			rule->level = MULTICAST_LEVEL;
		next += spec.header.size;
	}
	if (!finish_match(&rule->outer) || !finish_match(&rule->inner))
		return LAB_ERROR(device, EINVAL, "a flow's EtherType contradicts its IP spec");
	rule->in_tunnel = rule->vni_mask != 0 ||
			  memcmp(rule->inner.mask.words, anything.words, sizeof(anything)) != 0;
	return 0;
}

int
flow_read_rule(const struct method_call *call, const struct lab_device *port,
	       const struct ib_uverbs_flow_attr *attr, struct lab_rule *rule,
	       struct flow_counters **counters)
{
	bool mlx4 = port->model.mlx4;
	int priorities = mlx4 ? MLX4_PRIORITIES : MLX5_PRIORITIES;

	rule->dont_trap = attr->flags & IBV_FLOW_ATTR_FLAGS_DONT_TRAP;
	if (attr->priority >= priorities)
		return LAB_ERROR(port, mlx4 ? EINVAL : ENOMEM, "flow priorities end at %d",
				 priorities - 1);
	if ((attr->flags & ~IBV_FLOW_ATTR_FLAGS_DONT_TRAP) || attr->type == IBV_FLOW_ATTR_SNIFFER ||
	    (mlx4 && rule->dont_trap))
		return LAB_ERROR(port, EOPNOTSUPP, "not modelled: egress and sniffer flows");
	if (attr->num_of_specs > MAX_SPECS || attr->type > IBV_FLOW_ATTR_SNIFFER ||
	    (rule->dont_trap && attr->type != IBV_FLOW_ATTR_NORMAL))
		return LAB_ERROR(port, EINVAL,
				 "a flow has up to %d specs, and a default flow traps", MAX_SPECS);
	if (attr->type == IBV_FLOW_ATTR_NORMAL) {
		rule->level = mlx4 ? attr->priority : 2 * attr->priority + !rule->dont_trap;
		return read_specs(call, attr, rule, counters);
	}
	rule->level = LEFTOVERS_LEVEL + (mlx4 ? attr->priority : 0);
	if (attr->type == IBV_FLOW_ATTR_MC_DEFAULT)
		rule->outer.value.dst_mac[0] = rule->outer.mask.dst_mac[0] = 1;
	return 0;
}
