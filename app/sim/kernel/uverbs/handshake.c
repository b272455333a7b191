/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * GET_CONTEXT and QUERY_CONTEXT: what a provider learns when it opens or imports a device. The
 * structures are those of <rdma/mlx5-abi.h>.
 */

#include "kernel/uverbs/uverbs.h"

static const uint64_t core_support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
static const uint32_t vectors = 1;

static void
describe_mlx5_context(const struct method_call *call, uint16_t attribute)
{
	const struct lab_model *model = &call->device->model;
	struct mlx5_ib_alloc_ucontext_resp reply = {
		.qp_tab_size = 1 << 17,
		.bf_reg_size = BF_REGISTER_BYTES,
		.cache_line_size = 64,
		.max_sq_desc_sz = 1024,
		.max_rq_desc_sz = MAX_RECEIVE_WQE_BYTES,
		.max_send_wqebb = MAX_QUEUE_ENTRIES,
		.max_recv_wr = MAX_QUEUE_ENTRIES,
		.max_srq_recv_wr = MAX_QUEUE_ENTRIES,
		.num_ports = 1,
		.response_length = sizeof(reply),
		.cqe_version = 1,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE,
		.log_uar_size = __builtin_ctz(PAGE_BYTES),
		.num_uars_per_page = 1,
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
	};

	if (!model->infiniband)
		reply.eth_min_inline = model->min_inline > 0 ? MLX5_USER_INLINE_MODE_L2 :
							       MLX5_USER_INLINE_MODE_NONE;
	ATTR_WRITE(call, attribute, reply);
}

static int
get_mlx5_context(const struct method_call *call)
{
	const struct lab_model *model = &call->device->model;
	struct mlx5_ib_alloc_ucontext_req_v2 request;
	int result;

	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	if ((request.flags & MLX5_IB_ALLOC_UCTX_DEVX) && !model->devx)
		return -EINVAL;
	/* libmlx5 retries a failed call in the forms of kernels before 5.7. Fail those too. */
	if (!(request.lib_caps & MLX5_LIB_CAP_DYN_UAR))
		return -EOPNOTSUPP;
	result = context_map_clock(call->context);
	if (result < 0)
		return result;
	call->context->devx = request.flags & MLX5_IB_ALLOC_UCTX_DEVX;
	/* mlx5_ib_alloc_transport_domain() counts a context only on Ethernet. */
	context_set_transport_domain(call->context, !model->infiniband);
	describe_mlx5_context(call, UVERBS_ATTR_UHW_OUT);
	return 0;
}

int
get_context(const struct method_call *call)
{
	int result;

	if (call->context->allocated)
		return -EINVAL;
	result = call->device->model.mlx4 ? mlx4_get_context(call) : get_mlx5_context(call);
	if (result < 0)
		return result;
	call->context->allocated = true;
	ATTR_WRITE(call, UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, vectors);
	ATTR_WRITE(call, UVERBS_ATTR_GET_CONTEXT_CORE_SUPPORT, core_support);
	return 0;
}

int
query_context(const struct method_call *call)
{
	if (call->device->model.mlx4)
		return -EOPNOTSUPP;
	ATTR_WRITE(call, UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, vectors);
	ATTR_WRITE(call, UVERBS_ATTR_QUERY_CONTEXT_CORE_SUPPORT, core_support);
	describe_mlx5_context(call, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX);
	return 0;
}
