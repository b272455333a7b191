/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* mlx5dv_create_flow_matcher() and mlx5dv_create_flow(), as Linux's mlx5_ib answers them. */

#include <string.h>

#include "device/fw/command.h"
#include "kernel/uverbs/flow.h"

#define HEADER(name) IFC_FIELD(fte_match_set_lyr_2_4, name)
#define DMAC_START (IFC_OFFSET(fte_match_set_lyr_2_4, dmac_47_16) / 8)
#define OUTER_HEADERS (1 << MLX5_CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE_OUTER_HEADERS)
/* The bits of a key's has_service_vlan that represent the firmware's cvlan_tag and svlan_tag. */
#define BY_CVLAN_TAG 1
#define BY_SVLAN_TAG 2

struct matcher {
	struct object object;
	uint16_t priority;
	union flow_key mask;
};

/*
 * Read a field and clear it in `bytes`. Whatever remains at the end is a field that the model
 * lacks.
 */
static uint32_t
take_field(uint8_t *bytes, size_t size, struct field field)
{
	const uint32_t value = command_get(&(struct command){.in = bytes, .in_bytes = size}, field);
	uint8_t taken[IFC_BYTES(fte_match_set_lyr_2_4)] = {0};

	command_set(&(struct command){.out = taken, .out_bytes = sizeof(taken)}, field, value);
	for (size_t i = 0; i < sizeof(taken); i++)
		bytes[i] ^= taken[i];
	return value;
}

static int
read_parameters(const struct method_call *call, uint16_t id, union flow_key *key)
{
	const struct ib_uverbs_attr *attr = attr_find(call, id);
	static const uint8_t zeroes[IFC_BYTES(fte_match_param)];
	uint8_t bytes[sizeof(zeroes)];

	if (attr == NULL || attr->len == 0 || attr->len > sizeof(bytes))
		return LAB_ERROR(call->device, EINVAL, "match parameters have 1 to %zu bytes",
				 sizeof(bytes));
	ATTR_READ(call, id, bytes);
	memcpy(key->dst_mac, bytes + DMAC_START, ETH_ALEN);
	memset(bytes + DMAC_START, 0, ETH_ALEN);
	key->has_vlan = take_field(bytes, sizeof(bytes), HEADER(cvlan_tag));
	key->has_service_vlan =
		take_field(bytes, sizeof(bytes), HEADER(svlan_tag)) ? BY_SVLAN_TAG : 0;
	key->ip_version = take_field(bytes, sizeof(bytes), HEADER(ip_version));
	key->protocol = take_field(bytes, sizeof(bytes), HEADER(ip_protocol));
	if (memcmp(bytes, zeroes, sizeof(bytes)) != 0)
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: a matcher's fields other than dmac, cvlan_tag, "
				 "svlan_tag, ip_version and ip_protocol");
	return 0;
}

int
create_matcher(const struct method_call *call)
{
	const struct ib_uverbs_attr *type = attr_find(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE);
	union flow_key mask = {0};
	struct matcher *matcher;
	uint8_t criteria;
	int result;

	if (call->device->model.mlx4)
		return -EPROTONOSUPPORT;
	ATTR_READ(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_CRITERIA, criteria);
	if (type == NULL || type->attr_data.enum_data.elem_id != MLX5_IB_FLOW_TYPE_NORMAL ||
	    criteria != OUTER_HEADERS ||
	    attr_number(call, MLX5_IB_ATTR_FLOW_MATCHER_FT_TYPE) != 0 ||
	    attr_number(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_FLAGS) != 0)
		return LAB_ERROR(
			call->device, EOPNOTSUPP,
			"not modelled: matchers but for the outer headers of received frames");
	result = read_parameters(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_MASK, &mask);
	if (result < 0)
		return result;
	matcher = object_create(call->context, OBJECT_matcher, sizeof(*matcher), 0, 0);
	if (matcher == NULL)
		return -errno;
	matcher->mask = mask;
	ATTR_READ(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE, matcher->priority);
	attr_set(call, MLX5_IB_ATTR_FLOW_MATCHER_CREATE_HANDLE, matcher->object.handle);
	return 0;
}

static int
read_rule(const struct method_call *call, const struct matcher *matcher, struct lab_rule *rule)
{
	struct flow_match *match = &rule->outer;
	const int result =
		read_parameters(call, MLX5_IB_ATTR_CREATE_FLOW_MATCH_VALUE, &match->value);

	if (result < 0)
		return result;
	if (matcher->priority >= MLX5_PRIORITIES)
		return LAB_ERROR(call->device, ENOMEM, "flow priorities end at %d",
				 MLX5_PRIORITIES - 1);
	match->mask = matcher->mask;
	for (size_t i = 0; i < ARRAY_SIZE(match->value.words); i++)
		if ((match->value.words[i] & ~match->mask.words[i]) != 0)
			return LAB_ERROR(call->device, EINVAL,
					 "a flow has a value outside its mask");
	/* A cvlan_tag of 0 matches only frames with no tag of either kind: see Linux's en_fs.c. */
	if (match->mask.has_vlan != 0)
		match->mask.has_service_vlan |= BY_CVLAN_TAG;
	/* A flow for a multicast address comes after all others, whatever its priority. */
	rule->level = match->value.dst_mac[0] & 1 ? MULTICAST_LEVEL : 2 * matcher->priority + 1;
	return 0;
}

int
create_matcher_flow(const struct method_call *call)
{
	struct matcher *matcher =
		attr_object(call, MLX5_IB_ATTR_CREATE_FLOW_MATCHER, OBJECT_matcher);
	struct uverbs_qp *qp = attr_object(call, MLX5_IB_ATTR_CREATE_FLOW_DEST_QP, OBJECT_qp);
	struct lab_rule rule = {0};
	struct flow *flow;
	int result;

	if (call->device->hidden & HIDE_STEERING)
		return -EOPNOTSUPP;
	if (lab->options.no_cap_net_raw)
		return -EPERM;
	if (matcher == NULL || qp == NULL || qp->hw.type != IBV_QPT_RAW_PACKET ||
	    (qp->hw.table == NULL && qp->hw.rq.entries == 0))
		return LAB_ERROR(call->device, EINVAL,
				 "a flow needs a matcher, and a raw queue pair that can receive");
	/* The four attributes are the flow's handle, its match value, the matcher and the QP. */
	if (call->header->num_attrs != 4)
		return LAB_ERROR(
			call->device, EOPNOTSUPP,
			"not modelled: actions of a matcher's flow besides its queue pair");
	result = read_rule(call, matcher, &rule);
	if (result < 0)
		return result;
	rule.self_loopback = qp->hw.self_loopback;
	flow = flow_create(qp, call->device, OBJECT_flow, &rule);
	if (flow == NULL)
		return -errno;
	object_depend(&flow->object, matcher);
	attr_set(call, MLX5_IB_ATTR_CREATE_FLOW_HANDLE, flow->object.handle);
	return 0;
}
