/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* ibv_create_flow(), and the object that keeps a rule in its port's table. */

#include "kernel/uverbs/flow.h"

static void
release_flow(struct object *object)
{
	const struct flow *flow = (struct flow *)object;
	struct lab_device *device = flow->device;
	unsigned int at;

	lab_lock();
	at = flow_table_find(device, &flow->rule);
	if (at < device->rule_count) {
		for (int count = 0; count < FLOW_COUNTS && flow->counts != NULL; count++)
			flow->counts[count] += lab_rules(device)[at].counts[count];
		lab_remove_rule(device, at);
	}
	lab_unlock();
}

struct flow *
flow_create(const struct method_call *call, struct lab_device *port, enum object_type type,
	    const struct lab_rule *rule, const struct qp *qp, void *holder)
{
	struct flow *flow = object_create(call->context, type, sizeof(*flow), 0, 0);
	int result;

	if (flow == NULL)
		return NULL;
	object_depend(&flow->object, holder);
	flow->object.release = release_flow;
	flow->device = port;
	flow->rule = *rule;
	flow->rule.id = lab_new_number();
	flow->rule.context_id = call->context->hw.id;
	if (qp != NULL) {
		flow->rule.qpn = qp->number;
		flow->rule.self_loopback = qp->self_loopback;
	}
	lab_lock();
	result = flow_table_insert(flow->device, &flow->rule);
	lab_unlock();
	if (result == 0)
		return flow;
	object_destroy(&flow->object);
	errno = -result;
	return NULL;
}

int
create_flow(const struct method_call *call)
{
	const struct ib_uverbs_attr *input = attr_find(call, UVERBS_ATTR_CORE_IN);
	const struct ib_uverbs_create_flow *request = attr_data(input);
	struct ib_uverbs_create_flow_resp reply = {0};
	struct flow_counters *counters = NULL;
	struct lab_rule rule = {0};
	struct lab_device *port;
	struct flow *flow;
	struct uverbs_qp *qp;
	int result;

	if (call->device->hidden & HIDE_STEERING)
		return -EOPNOTSUPP;
	if (lab->options.no_cap_net_raw)
		return -EPERM;
	if (input->len < sizeof(*request) ||
	    input->len < sizeof(*request) + request->flow_attr.size)
		return -EINVAL;
	qp = object_find(call->context, OBJECT_qp, request->qp_handle);
	if (qp == NULL || qp->hw.type != IBV_QPT_RAW_PACKET ||
	    (qp->hw.table == NULL && qp->hw.rq.entries == 0 && !call->device->model.mlx4))
		return LAB_ERROR(call->device, EINVAL,
				 "a flow needs a raw queue pair that can receive");
	port = lab_function_port(call->device, request->flow_attr.port);
	if (port == NULL || port->model.infiniband)
		return LAB_ERROR(call->device, EINVAL, "a flow is on an Ethernet port");
	result = flow_read_rule(call, port, &request->flow_attr, &rule, &counters);
	if (result == 0 && counters != NULL) {
		result = flow_counters_bind(call, counters);
		rule.counters_id = counters->id;
	}
	if (result < 0)
		return result;
	flow = flow_create(call, port, OBJECT_flow, &rule, &qp->hw, qp);
	if (flow == NULL)
		return -errno;
	flow->counts = counters != NULL ? counters->values : NULL;
	object_depend(&flow->object, counters);
	reply.flow_handle = flow->object.handle;
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}
