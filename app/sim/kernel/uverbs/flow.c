/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Receive steering, with the tables that Linux's mlx5_ib builds for ibv_create_flow(). */

#include <string.h>

#include "device/datapath.h"
#include "kernel/uverbs/flow.h"

#define VXLAN_VNI_OFFSET 4
#define VXLAN_VNI_SHIFT 8

static void
release_flow(struct object *object)
{
	const struct flow *flow = (struct flow *)object;
	struct lab_device *device = flow->device;
	unsigned int at;

	lab_lock();
	at = flow_table_find(device, &flow->rule);
	if (at < device->rule_count) {
		for (int count = 0; count < FLOW_COUNTS && flow->counters != NULL; count++)
			flow->counters->values[count] += lab_rules(device)[at].counts[count];
		lab_remove_rule(device, at);
	}
	lab_unlock();
}

struct flow *
flow_create(struct qp *qp, struct lab_device *port, enum object_type type,
	    const struct lab_rule *rule)
{
	struct context *context = qp->object.context;
	struct flow *flow = object_create(context, type, sizeof(*flow), 0, 0);
	int result;

	if (flow == NULL)
		return NULL;
	object_depend(&flow->object, qp);
	flow->object.release = release_flow;
	flow->device = port;
	flow->rule = *rule;
	flow->rule.id = lab_new_number();
	flow->rule.qpn = qp->number;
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
	struct qp *qp;
	int result;

	if (call->device->hidden & HIDE_STEERING)
		return -EOPNOTSUPP;
	if (lab->options.no_cap_net_raw)
		return -EPERM;
	if (input->len < sizeof(*request) ||
	    input->len < sizeof(*request) + request->flow_attr.size)
		return -EINVAL;
	qp = object_find(call->context, OBJECT_qp, request->qp_handle);
	if (qp == NULL || qp->type != IBV_QPT_RAW_PACKET ||
	    (qp->table == NULL && qp->rq.entries == 0 && !call->device->model.mlx4))
		return REFUSE(call->device, EINVAL,
			      "a flow needs a raw queue pair that can receive");
	port = lab_function_port(call->device, request->flow_attr.port);
	if (port == NULL || port->model.infiniband)
		return REFUSE(call->device, EINVAL, "a flow is on an Ethernet port");
	result = flow_read_rule(call, port, &request->flow_attr, &rule, &counters);
	if (result == 0 && counters != NULL) {
		result = flow_counters_bind(call, counters);
		rule.counters_id = counters->id;
	}
	if (result < 0)
		return result;
	rule.own_traffic = qp->own_traffic;
	flow = flow_create(qp, port, OBJECT_flow, &rule);
	if (flow == NULL)
		return -errno;
	flow->counters = counters;
	object_depend(&flow->object, counters);
	reply.flow_handle = flow->object.handle;
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}

static bool
headers_match(const struct flow_match *match, const union flow_key *key)
{
	uint64_t different = 0;

	for (size_t i = 0; i < ARRAY_SIZE(key->words); i++)
		different |= (key->words[i] & match->mask.words[i]) ^ match->value.words[i];
	return different == 0;
}

static bool
matches(const struct lab_rule *rule, const struct frame *frame)
{
	struct frame inner;
	uint32_t vni = 0;

	if (!headers_match(&rule->outer, &frame->key))
		return false;
	if (!rule->in_tunnel)
		return true;
	if (!frame_parse_inner(frame, &inner))
		return false;
	if (frame->tunnel == TUNNEL_VXLAN)
		memcpy(&vni, frame->data + frame->tunnel_offset + VXLAN_VNI_OFFSET, sizeof(vni));
	return (be32toh(vni) >> VXLAN_VNI_SHIFT & rule->vni_mask) == rule->vni &&
	       headers_match(&rule->inner, &inner.key);
}

/* An entry names each destination once, however many flows asked for it. */
static void
deliver_to_entry(struct qp *sender, struct lab_device *device, struct lab_rule *first,
		 const struct frame *frame)
{
	const struct lab_rule *end = lab_rules(device) + device->rule_count;

	device->port.counters[COUNTER_rx_flow_drops] += first->drops;
	for (struct lab_rule *rule = first;
	     rule < end && (rule == first || flow_same_entry(rule, first)); rule++) {
		const struct lab_rule *earlier = first;
		struct qp *local = wire_local_qp(device, rule->qpn);

		rule->counts[FLOW_PACKETS]++;
		rule->counts[FLOW_BYTES] += frame->length;
		while (earlier->qpn != rule->qpn)
			earlier++;
		if (earlier != rule || rule->drops)
			continue;
		if (local != NULL)
			ethernet_receive(local, frame, rule->tag);
		else
			wire_forward(sender, device, rule->qpn,
				     &(struct packet){.data = frame->data,
						      .length = frame->length,
						      .flow_tag = rule->tag});
	}
}

bool
flow_steer(struct qp *sender, struct lab_device *device, const struct frame *frame,
	   enum own_traffic own)
{
	const struct lab_rule *end = lab_rules(device) + device->rule_count;
	bool for_netdev = memcmp(frame->data, device->netdev.mac, ETH_ALEN) == 0;
	int served_level = -1;

	for (struct lab_rule *rule = lab_rules(device); rule < end; rule++) {
		/* Leftovers are what the kernel's own rules did not take. */
		if (rule->level == served_level || (own & ~rule->own_traffic) ||
		    !matches(rule, frame) || (rule->level >= LEFTOVERS_LEVEL && for_netdev))
			continue;
		deliver_to_entry(sender, device, rule, frame);
		if (!rule->dont_trap)
			return true;
		served_level = rule->level;
	}
	return false;
}
