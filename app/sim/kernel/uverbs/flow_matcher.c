/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* mlx5dv_create_flow_matcher() and mlx5dv_create_flow(), as Linux's mlx5_ib answers them. */

#include <netinet/in.h>

#include "kernel/uverbs/flow.h"

#define PARAMETER_BYTES IFC_BYTES(fte_match_param)

struct matcher {
	struct object object;
	uint16_t priority;
	uint8_t criteria;
	uint8_t mask[PARAMETER_BYTES];
};

/* Where a flow sends its frames, and the objects that must outlive it. */
struct actions {
	const struct qp *qp;
	struct object *holder;
	struct object *counter;
};

static int
read_parameters(const struct method_call *call, uint16_t id, uint8_t bytes[PARAMETER_BYTES])
{
	const struct ib_uverbs_attr *attr = attr_find(call, id);

	if (attr == NULL || attr->len == 0 || attr->len > PARAMETER_BYTES)
		return LAB_ERROR(call->device, EINVAL, "match parameters have 1 to %zu bytes",
				 PARAMETER_BYTES);
	attr_read(call, id, bytes, PARAMETER_BYTES);
	return 0;
}

int
create_matcher(const struct method_call *call)
{
	const struct ib_uverbs_attr *type = attr_find(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE);
	struct matcher *matcher;

	if (call->device->model.mlx4)
		return -EPROTONOSUPPORT;
	if (type == NULL || type->attr_data.enum_data.elem_id != MLX5_IB_FLOW_TYPE_NORMAL ||
	    attr_number(call, MLX5_IB_ATTR_FLOW_MATCHER_FT_TYPE) != 0 ||
	    attr_number(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_FLAGS) != 0)
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: matchers but for received frames");
	matcher = object_create(call->context, OBJECT_matcher, sizeof(*matcher), 0, 0);
	if (matcher == NULL)
		return -errno;
	if (read_parameters(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_MASK, matcher->mask) < 0) {
		object_destroy(&matcher->object);
		return -EINVAL;
	}
	ATTR_READ(call, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_CRITERIA, matcher->criteria);
	ATTR_READ(call, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE, matcher->priority);
	attr_set(call, MLX5_IB_ATTR_FLOW_MATCHER_CREATE_HANDLE, matcher->object.handle);
	return 0;
}

/* Such a flow comes after all others, whatever its priority: see raw_fs_is_multicast(). */
static bool
is_multicast(const struct flow_match *match)
{
	if (match->value.dst_mac[0] & match->mask.dst_mac[0] & 1)
		return true;
	return match->value.ip_version != 6 &&
	       IN_MULTICAST((uint32_t)match->value.dst_ip[0] << 24) &&
	       IN_MULTICAST((uint32_t)match->mask.dst_ip[0] << 24);
}

static int
read_rule(const struct method_call *call, const struct matcher *matcher, struct lab_rule *rule)
{
	struct flow_entry entry = {0};
	uint8_t value[PARAMETER_BYTES];
	const char *fault;

	if (read_parameters(call, MLX5_IB_ATTR_CREATE_FLOW_MATCH_VALUE, value) < 0)
		return -EINVAL;
	if (matcher->priority >= MLX5_PRIORITIES)
		return -ENOMEM;
	fault = match_read(matcher->mask, value, matcher->criteria, &entry);
	if (fault == NULL &&
	    (entry.origin_mask.qpn | entry.origin_mask.sqn | entry.origin_mask.vport) != 0)
		fault = "not modelled: matching where a packet came from";
	if (fault != NULL)
		return LAB_ERROR(call->device, EINVAL, "%s", fault);
	*rule = entry.rule;
	rule->level = is_multicast(&rule->outer) ? MULTICAST_LEVEL : 2 * matcher->priority + 1;
	return 0;
}

static struct object *
find_devx(const struct method_call *call, uint64_t handle, const struct fw_class *class)
{
	struct object *object = object_find(call->context, OBJECT_devx, handle);

	return object != NULL && object->fw->class == class ? object : NULL;
}

/* A flow has exactly one of a QP, a TIR and the flag to drop: see mlx5_ib's get_dests(). */
static int
read_destination(const struct method_call *call, struct lab_rule *rule, struct actions *actions)
{
	const struct ib_uverbs_attr *tir = attr_find(call, MLX5_IB_ATTR_CREATE_FLOW_DEST_DEVX);
	struct uverbs_qp *qp = attr_object(call, MLX5_IB_ATTR_CREATE_FLOW_DEST_QP, OBJECT_qp);

	rule->drops = attr_number(call, MLX5_IB_ATTR_CREATE_FLOW_FLAGS) &
		      MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DROP;
	if (tir != NULL) {
		actions->holder = find_devx(call, tir->data, &tir_class);
		if (actions->holder != NULL)
			actions->qp = &((struct fw_qp *)actions->holder->fw)->hw;
	} else if (qp != NULL && qp->hw.type == IBV_QPT_RAW_PACKET &&
		   (qp->hw.table != NULL || qp->hw.rq.entries > 0)) {
		actions->holder = &qp->object;
		actions->qp = &qp->hw;
	}
	if (rule->drops != (actions->qp == NULL))
		return LAB_ERROR(call->device, EINVAL,
				 "a flow drops, or has a TIR or a raw queue pair that can receive");
	return 0;
}

static int
read_actions(const struct method_call *call, struct lab_rule *rule, struct actions *actions)
{
	if (attr_find(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_FLOW_ACTIONS) != NULL ||
	    (attr_number(call, MLX5_IB_ATTR_CREATE_FLOW_FLAGS) &
	     ~MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DROP))
		return LAB_ERROR(
			call->device, EOPNOTSUPP,
			"not modelled: flows that change a frame, or take the default miss");
	rule->has_tag = attr_find(call, MLX5_IB_ATTR_CREATE_FLOW_TAG) != NULL;
	rule->tag = attr_number(call, MLX5_IB_ATTR_CREATE_FLOW_TAG);
	if (attr_find(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX) != NULL) {
		actions->counter = find_devx(
			call, attr_number(call, MLX5_IB_ATTR_CREATE_FLOW_ARR_COUNTERS_DEVX),
			&flow_counter_class);
		if (actions->counter == NULL)
			return -EINVAL;
		rule->counters_id = actions->counter->fw->number;
	}
	return read_destination(call, rule, actions);
}

int
create_matcher_flow(const struct method_call *call)
{
	struct matcher *matcher =
		attr_object(call, MLX5_IB_ATTR_CREATE_FLOW_MATCHER, OBJECT_matcher);
	struct actions actions = {0};
	struct lab_rule rule;
	struct flow *flow;
	int result;

	if (call->device->hidden & HIDE_STEERING)
		return -EOPNOTSUPP;
	if (lab->options.no_cap_net_raw)
		return -EPERM;
	if (matcher == NULL)
		return -EINVAL;
	result = read_rule(call, matcher, &rule) ?: read_actions(call, &rule, &actions);
	if (result < 0)
		return result;
	flow = flow_create(call, call->device, OBJECT_flow, &rule, actions.qp, actions.holder);
	if (flow == NULL)
		return -errno;
	if (actions.counter != NULL)
		flow->counts = ((struct fw_counter *)actions.counter->fw)->counts;
	object_depend(&flow->object, matcher);
	object_depend(&flow->object, actions.counter);
	attr_set(call, MLX5_IB_ATTR_CREATE_FLOW_HANDLE, flow->object.handle);
	return 0;
}
