/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Creation of CQs, with the checks of mlx5_ib's create_cq_user(). */

#include "device/mlx4.h"
#include "kernel/uverbs/uverbs.h"

static void
release_cq(struct object *object)
{
	cq_fini(&((struct uverbs_cq *)object)->hw);
}

static enum cqe_compression
compression_of(const struct mlx5_ib_create_cq *request)
{
	if (!request->cqe_comp_en)
		return COMPRESSION_OFF;
	return request->cqe_comp_res_format == MLX5_IB_CQE_RES_FORMAT_HASH ? COMPRESSION_HASH :
									     COMPRESSION_CHECKSUM;
}

static int
check_request(const struct method_call *call, const struct mlx5_ib_create_cq *request,
	      uint64_t entries)
{
	if (entries > MAX_CQES || !is_power_of_two(entries) ||
	    (request->cqe_size != 64 && request->cqe_size != 128))
		return LAB_ERROR(call->device, EINVAL,
				 "a CQ has up to %d entries of 64 or 128 bytes", MAX_CQES);
	if (request->buf_addr % sizeof(struct cqe) != 0 || request->db_addr % sizeof(uint64_t) != 0)
		return LAB_ERROR(call->device, EINVAL,
				 "a CQ's ring or doorbell record is misaligned");
	/* libmlx5 names none if it got none when the context was opened: see create_cq_user(). */
	if (!call->device->model.mlx4 && !(request->flags & MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX))
		return -EINVAL;
	if (request->cqe_comp_en && request->cqe_comp_res_format != MLX5_IB_CQE_RES_FORMAT_HASH &&
	    request->cqe_comp_res_format != MLX5_IB_CQE_RES_FORMAT_CSUM)
		return LAB_ERROR(call->device, EOPNOTSUPP, "not modelled: mini-CQE format 0x%x",
				 request->cqe_comp_res_format);
	if (call->device->model.mlx4 && (attr_number(call, UVERBS_ATTR_CREATE_CQ_FLAGS) &
					 IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION))
		return LAB_ERROR(call->device, EOPNOTSUPP, "not modelled: ConnectX-3's timestamps");
	return 0;
}

int
create_cq(const struct method_call *call)
{
	uint32_t usable = attr_number(call, UVERBS_ATTR_CREATE_CQ_CQE);
	const struct ib_uverbs_attr *channel = attr_find(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL);
	struct event_file *events =
		channel == NULL ? NULL : event_file_find(call->context, channel->data_s64);
	struct mlx5_ib_create_cq request;
	struct uverbs_cq *cq;
	int result;

	/*
	 * libmlx4 sends only the first two fields of this structure, and always uses one CQE size.
	 */
	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	if (call->device->model.mlx4)
		request.cqe_size = MLX4_CQE_BYTES;
	result = check_request(call, &request, usable + UINT64_C(1));
	if (result < 0)
		return result;
	if (channel != NULL && events == NULL)
		return -EBADF;
	cq = object_create(call->context, OBJECT_cq, sizeof(*cq), request.buf_addr,
			   (usable + UINT64_C(1)) * request.cqe_size);
	if (cq == NULL)
		return -errno;
	cq->hw = (struct cq){
		.context = &call->context->hw,
		.owner = cq,
		.ring.start = request.buf_addr,
		.dbrec = user_pointer(request.db_addr),
		.entries = usable + 1,
		.entry_bytes = request.cqe_size,
		.compression = compression_of(&request),
		.ignore_overrun = attr_number(call, UVERBS_ATTR_CREATE_CQ_FLAGS) &
				  IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN,
		.polls_arm_record = events != NULL,
	};
	if (!cq_init(&cq->hw)) {
		object_destroy(&cq->object);
		return -ENOMEM;
	}
	cq->object.user_handle = attr_number(call, UVERBS_ATTR_CREATE_CQ_USER_HANDLE);
	cq->object.release = release_cq;
	cq->channel = events;

	attr_set(call, UVERBS_ATTR_CREATE_CQ_HANDLE, cq->object.handle);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, usable);
	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, cq->hw.number);
	return 0;
}
