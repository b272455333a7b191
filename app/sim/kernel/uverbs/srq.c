/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Basic SRQs, with the sizes and checks of mlx5_ib_create_srq() and mlx5_ib_modify_srq(). */

#include "kernel/uverbs/uverbs.h"

#define LINK_BYTES sizeof(struct mlx5_wqe_srq_next_seg)
#define SEGMENT_BYTES sizeof(struct mlx5_wqe_data_seg)

static uint32_t
log2_ceiling(uint64_t value)
{
	return value <= 1 ? 0 : 64 - __builtin_clzll(value - 1);
}

int
create_srq(const struct method_call *call)
{
	struct uverbs_pd *pd = attr_object(call, UVERBS_ATTR_CREATE_SRQ_PD_HANDLE, OBJECT_pd);
	uint32_t max_wr = attr_number(call, UVERBS_ATTR_CREATE_SRQ_MAX_WR);
	uint32_t max_sge = attr_number(call, UVERBS_ATTR_CREATE_SRQ_MAX_SGE);
	/*
	 * One WQE always stays unposted as the list's tail. Each WQE holds at least one data
	 * segment.
	 */
	uint32_t entries = UINT64_C(1) << log2_ceiling(max_wr + UINT64_C(1));
	uint32_t shift = log2_ceiling(LINK_BYTES + (max_sge > 0 ? max_sge : 1) * SEGMENT_BYTES);
	struct mlx5_ib_create_srq request;
	struct uverbs_srq *srq;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	if (attr_number(call, UVERBS_ATTR_CREATE_SRQ_TYPE) != IB_UVERBS_SRQT_BASIC ||
	    (request.flags & ~MLX5_SRQ_FLAG_SIGNATURE) != 0)
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: SRQs with XRC or tag matching");
	if (pd == NULL || receive_queue_check(call->context, entries, shift) < 0)
		return -EINVAL;
	srq = object_create(call->context, OBJECT_srq, sizeof(*srq), request.buf_addr,
			    entries << shift);
	if (srq == NULL)
		return -errno;
	srq->object.user_handle = attr_number(call, UVERBS_ATTR_CREATE_SRQ_USER_HANDLE);
	object_depend(&srq->object, pd);
	srq->max_sge = max_sge;
	srq->hw.ring = (struct queue){
		.owner = srq,
		.number = lab_new_number(),
		.ring.start = request.buf_addr,
		.dbrec = user_pointer(request.db_addr),
		.entries = entries,
		.entry_bytes = 1u << shift,
		.has_signatures = request.flags != 0,
		.pd = &pd->fw.hw,
	};
	max_wr = entries - 1;
	attr_set(call, UVERBS_ATTR_CREATE_SRQ_HANDLE, srq->object.handle);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_WR, max_wr);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_SRQ_RESP_MAX_SGE, max_sge);
	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, srq->hw.ring.number);
	return 0;
}

int
modify_srq(const struct method_call *call)
{
	struct ib_uverbs_modify_srq request;
	struct uverbs_srq *srq;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	srq = object_find(call->context, OBJECT_srq, request.srq_handle);
	if (srq == NULL || (request.attr_mask & IBV_SRQ_MAX_WR))
		return LAB_ERROR(call->device, EINVAL, "an SRQ cannot be resized");
	if (!(request.attr_mask & IBV_SRQ_LIMIT))
		return 0;
	if (request.srq_limit >= srq->hw.ring.entries)
		return LAB_ERROR(call->device, EINVAL, "an SRQ's limit must be below its size");
	srq->hw.limit = request.srq_limit;
	return 0;
}

int
query_srq(const struct method_call *call)
{
	struct ib_uverbs_query_srq_resp reply;
	struct ib_uverbs_query_srq request;
	const struct uverbs_srq *srq;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	srq = object_find(call->context, OBJECT_srq, request.srq_handle);
	if (srq == NULL)
		return -EINVAL;
	reply = (struct ib_uverbs_query_srq_resp){.max_wr = srq->hw.ring.entries - 1,
						  .max_sge = srq->max_sge,
						  .srq_limit = srq->hw.limit};
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}
