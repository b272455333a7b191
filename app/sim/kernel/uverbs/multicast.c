/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Queue pairs attached to multicast groups. An InfiniBand port has no flows, so its rules hold
 * these: the MGID as the destination address, and the MLID as the destination port.
 */

#include <string.h>

#include "device/datapath.h"
#include "kernel/uverbs/uverbs.h"

#define MULTICAST_GID_PREFIX 0xff

struct attachment {
	struct qp *qp;
	struct lab_rule rule;
	struct flow *existing;
};

/* Attaching and detaching have requests of one layout. */
static int
read_request(const struct method_call *call, struct attachment *attachment)
{
	union flow_key *group = &attachment->rule.outer.value;
	struct ib_uverbs_attach_mcast request;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	*attachment =
		(struct attachment){.qp = object_find(call->context, OBJECT_qp, request.qp_handle)};
	if (attachment->qp == NULL || attachment->qp->type != IBV_QPT_UD ||
	    request.gid[0] != MULTICAST_GID_PREFIX || !lid_is_multicast(request.mlid))
		return REFUSE(call->device, EINVAL,
			      "a group needs a UD queue pair, a multicast GID and a multicast LID");
	memcpy(group->dst_ip, request.gid, sizeof(request.gid));
	group->dst_port = request.mlid;
	for (uint32_t handle = 0; handle < call->context->handles; handle++) {
		struct flow *flow = object_find(call->context, OBJECT_mcast, handle);

		if (flow != NULL && flow->rule.qpn == attachment->qp->number &&
		    memcmp(flow->rule.outer.value.words, group->words, sizeof(*group)) == 0)
			attachment->existing = flow;
	}
	return 0;
}

int
attach_mcast(const struct method_call *call)
{
	struct attachment attachment;
	int result = read_request(call, &attachment);

	/* The kernel keeps no count: one detach undoes any number of attaches. */
	if (result < 0 || attachment.existing != NULL)
		return result;
	return flow_create(attachment.qp, attachment.qp->rq.device, OBJECT_mcast,
			   &attachment.rule) == NULL ?
		       -errno :
		       0;
}

int
detach_mcast(const struct method_call *call)
{
	struct attachment attachment;
	int result = read_request(call, &attachment);

	if (result < 0)
		return result;
	if (attachment.existing == NULL)
		return REFUSE(call->device, EINVAL, "QP 0x%x is not attached to that MGID and MLID",
			      attachment.qp->number);
	object_destroy(&attachment.existing->object);
	return 0;
}

static bool
names_group(const struct lab_rule *rule, const union ibv_gid *group)
{
	return memcmp(rule->outer.value.dst_ip, group->raw, sizeof(group->raw)) == 0;
}

/* mlx5_ib tells the adapter only the MGID. */
bool
multicast_delivers(const struct lab_device *device, const struct lab_rule *rule,
		   const union ibv_gid *group)
{
	if (!names_group(rule, group))
		return false;
	for (const struct lab_rule *earlier = device->rules; earlier < rule; earlier++)
		if (earlier->qpn == rule->qpn && names_group(earlier, group))
			return false;
	return true;
}
