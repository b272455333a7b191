/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Creation of PDs and MRs, with the checks of ib_uverbs_reg_mr() and ib_check_mr_access(). */

#include "kernel/uverbs/uverbs.h"

#define MODELLED_ACCESS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_HUGETLB | \
	 IB_UVERBS_ACCESS_OPTIONAL_RANGE)

int
alloc_pd(const struct method_call *call)
{
	struct uverbs_pd *pd = object_create(call->context, OBJECT_pd, sizeof(*pd), 0, 0);
	struct mlx5_ib_alloc_pd_resp reply;

	if (pd == NULL)
		return -errno;
	pd->fw.hw.number = lab_new_number();
	if (!object_publish(&pd->object, &pd->fw.object, &pd_class, pd->fw.hw.number)) {
		object_destroy(&pd->object);
		return -ENOMEM;
	}
	reply.pdn = pd->fw.hw.number;
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, pd->object.handle);
	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, reply);
	return 0;
}

static void
release_mr(struct object *object)
{
	struct uverbs_mr *mr = (struct uverbs_mr *)object;

	lab->contexts[object->context->hw.id].mr_bytes -= mr->hw.length;
	mr_remove(&mr->pd->fw.hw, &mr->hw);
}

int
reg_mr(const struct method_call *call)
{
	struct ib_uverbs_reg_mr_resp reply;
	struct ib_uverbs_reg_mr request;
	struct uverbs_pd *pd;
	struct uverbs_mr *mr;
	uint32_t number;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	pd = object_find(call->context, OBJECT_pd, request.pd_handle);
	if (pd == NULL || request.length == 0 || (request.start ^ request.hca_va) % PAGE_BYTES != 0)
		return LAB_ERROR(
			call->device, EINVAL,
			"reg_mr needs a PD, a length, and an IOVA at the address's page offset");
	if (request.access_flags & ~MODELLED_ACCESS)
		return LAB_ERROR(call->device, EOPNOTSUPP, "not modelled: memory access flags 0x%x",
				 request.access_flags & ~MODELLED_ACCESS);
	if ((request.access_flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(request.access_flags & IBV_ACCESS_LOCAL_WRITE))
		return LAB_ERROR(call->device, EINVAL,
				 "remote write access needs local write access");
	mr = object_create(call->context, OBJECT_mr, sizeof(*mr), request.start, request.length);
	if (mr == NULL)
		return -errno;
	number = lab_new_number();
	mr->hw.key = number << KEY_INDEX_SHIFT | (uint8_t)~number;
	mr->hw.iova = request.hca_va;
	mr->hw.memory.start = request.start;
	mr->hw.length = request.length;
	mr->hw.writable = request.access_flags & IBV_ACCESS_LOCAL_WRITE;
	mr->object.release = release_mr;
	object_depend(&mr->object, pd);
	mr->pd = pd;
	mr_add(&pd->fw.hw, &mr->hw);
	lab->contexts[call->context->hw.id].mr_bytes += request.length;
	reply = (struct ib_uverbs_reg_mr_resp){
		.mr_handle = mr->object.handle, .lkey = mr->hw.key, .rkey = mr->hw.key};
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}
