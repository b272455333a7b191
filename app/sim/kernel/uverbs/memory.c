/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Protection domains and memory keys. */

#include <sys/resource.h>

#include "kernel/uverbs/uverbs.h"
#include "preload/files.h"

#define MODELLED_ACCESS \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_HUGETLB | \
	 IB_UVERBS_ACCESS_OPTIONAL_RANGE)

/* The limit that the lab holds a process to is the one that it shows. */
#define LIMIT_HOOK(name) \
	HOOK(int, name, int resource, struct rlimit64 *limit) \
	{ \
		if (resource != RLIMIT_MEMLOCK || lab_attach() < 0) \
			return NEXT(name)(resource, limit); \
		limit->rlim_cur = limit->rlim_max = lab->options.memlock_bytes; \
		return 0; \
	}

LIMIT_HOOK(getrlimit)
LIMIT_HOOK(getrlimit64)

int
alloc_pd(const struct method_call *call)
{
	struct pd *pd = object_create(call->context, OBJECT_pd, sizeof(*pd), 0, 0);
	struct mlx5_ib_alloc_pd_resp reply;

	if (pd == NULL)
		return -errno;
	pd->number = lab_new_number();
	reply.pdn = pd->number;
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, pd->object.handle);
	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, reply);
	return 0;
}

static void
release_mr(struct object *object)
{
	((struct pd *)object->dependencies[0])->recent = NULL;
	LIST_REMOVE((struct mr *)object, link);
}

int
reg_mr(const struct method_call *call)
{
	struct ib_uverbs_reg_mr_resp reply;
	struct ib_uverbs_reg_mr request;
	uint32_t number;
	struct pd *pd;
	struct mr *mr;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	pd = object_find(call->context, OBJECT_pd, request.pd_handle);
	if (pd == NULL || request.length == 0 || (request.start ^ request.hca_va) % PAGE_BYTES != 0)
		return REFUSE(
			call->device, EINVAL,
			"reg_mr needs a PD, a length, and an IOVA at the address's page offset");
	if (request.access_flags & ~MODELLED_ACCESS)
		return REFUSE(call->device, EOPNOTSUPP, "not modelled: memory access flags 0x%x",
			      request.access_flags & ~MODELLED_ACCESS);
	if ((request.access_flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(request.access_flags & IBV_ACCESS_LOCAL_WRITE))
		return REFUSE(call->device, EINVAL, "remote write access needs local write access");
	mr = object_create(call->context, OBJECT_mr, sizeof(*mr), request.start, request.length);
	if (mr == NULL)
		return -errno;
	number = lab_new_number();
	mr->key = number << 8 | (uint8_t)~number;
	mr->iova = request.hca_va;
	mr->start = request.start;
	mr->length = request.length;
	mr->writable = request.access_flags & IBV_ACCESS_LOCAL_WRITE;
	mr->object.release = release_mr;
	object_depend(&mr->object, pd);
	LIST_INSERT_HEAD(&pd->regions, mr, link);
	reply = (struct ib_uverbs_reg_mr_resp){
		.mr_handle = mr->object.handle, .lkey = mr->key, .rkey = mr->key};
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}

void *
memory_translate(struct pd *pd, uint32_t key, uint64_t address, uint32_t length, bool write,
		 const char **rule)
{
	struct mr *mr = pd->recent;

	if (mr == NULL || mr->key != key) {
		LIST_FOREACH(mr, &pd->regions, link)
			if (mr->key == key)
				break;
		pd->recent = mr;
	}
	if (mr == NULL)
		*rule = "the memory key is not one of the queue's protection domain";
	else if (address - mr->iova > mr->length || length > mr->length - (address - mr->iova))
		*rule = "a data segment lies outside its memory region";
	else if (write && !mr->writable)
		*rule = "a receive buffer needs local write access";
	else
		return user_pointer(mr->start + (address - mr->iova));
	return NULL;
}
