/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Attaching QPs to multicast groups, with the checks of ib_attach_mcast(). An InfiniBand port has
 * no flows, so its rule table holds the attachments: the MGID is the destination address, and the
 * MLID the destination port.
 */

#include <string.h>

#include "fabric/subnet.h"
#include "kernel/uverbs/flow.h"

#define MULTICAST_GID_PREFIX 0xff

struct attachment {
	struct uverbs_qp *qp;
	struct lab_rule rule;
	struct flow *existing;
};

/* The attach and detach commands have the same layout. */
static int
read_request(const struct method_call *call, struct attachment *attachment)
{
	union flow_key *group = &attachment->rule.outer.value;
	struct ib_uverbs_attach_mcast request;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	*attachment =
		(struct attachment){.qp = object_find(call->context, OBJECT_qp, request.qp_handle)};
	if (attachment->qp == NULL || attachment->qp->hw.type != IBV_QPT_UD ||
	    request.gid[0] != MULTICAST_GID_PREFIX || !lid_is_multicast(request.mlid))
		return LAB_ERROR(
			call->device, EINVAL,
			"a group needs a UD queue pair, a multicast GID and a multicast LID");
	memcpy(group->dst_ip, request.gid, sizeof(request.gid));
	group->dst_port = request.mlid;
	for (uint32_t handle = 0; handle < call->context->handles; handle++) {
		struct flow *flow = object_find(call->context, OBJECT_mcast, handle);

		if (flow != NULL && flow->rule.qpn == attachment->qp->hw.number &&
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

	/* ib_uverbs_attach_mcast() keeps no count, so one detach undoes any number of attaches. */
	if (result < 0 || attachment.existing != NULL)
		return result;
	return flow_create(call, attachment.qp->hw.rq.device, OBJECT_mcast, &attachment.rule,
			   &attachment.qp->hw, attachment.qp) == NULL ?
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
		return LAB_ERROR(call->device, EINVAL,
				 "QP 0x%x is not attached to that MGID and MLID",
				 attachment.qp->hw.number);
	object_destroy(&attachment.existing->object);
	return 0;
}
