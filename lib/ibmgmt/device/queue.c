/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Reading the firmware's context of a receive queue. On all firmware that has DEVX, the kernel
 * creates a basic SRQ as an RMP, whose context contains the same `wq` layout as an RQ's.
 */

#include <assert.h>

#include <infiniband/mlx5dv.h>

#include <rte_ibmgmt_queue.h>

#include "device/command.h"

#define SMALLEST_PAGE (UINT64_C(1) << MLX5_ADAPTER_PAGE_SHIFT)
/* page_offset counts 64ths of a page: see Linux's drivers/infiniband/hw/mlx5/qp.c. */
#define OFFSETS_IN_PAGE 64

#define SAME_CODE(ours, theirs) static_assert((int)(ours) == (int)(theirs), #theirs)
SAME_CODE(RTE_IBMGMT_QUEUE_RESET, MLX5_RQC_STATE_RST);
SAME_CODE(RTE_IBMGMT_QUEUE_READY, MLX5_RQC_STATE_RDY);
SAME_CODE(RTE_IBMGMT_QUEUE_READY, MLX5_RMPC_STATE_RDY);
SAME_CODE(RTE_IBMGMT_QUEUE_ERROR, MLX5_RQC_STATE_ERR);
SAME_CODE(RTE_IBMGMT_QUEUE_ERROR, MLX5_RMPC_STATE_ERR);
static_assert(IFC_SIZE(query_rq_in) == IFC_SIZE(query_rmp_in) &&
		      IFC_SIZE(query_rq_out) == IFC_SIZE(query_rmp_out),
	      "one buffer size serves both commands");

struct queue_query {
	const char *name;
	struct ibv_context *verbs;
	uint32_t number;
	struct field state; /* where the output has the queue's state */
	size_t wq_start; /* where the output has the `wq` layout, in bytes */
	uint8_t in[IFC_SIZE(query_rq_in)];
	uint8_t out[IFC_SIZE(query_rq_out)];
};

/* `cause` is the call's positive errno. */
static int
decode(const struct queue_query *query, int cause, struct rte_ibmgmt_queue_context *context,
       struct rte_ibmgmt_error *error)
{
	const char *device = ibv_get_device_name(query->verbs->device);
	const uint8_t *wq = query->out + query->wq_start;
	const uint64_t page_size = SMALLEST_PAGE << field_get(wq, IFC_FIELD(wq, log_wq_pg_sz));
	int ret;

	if (cause == EINVAL || cause == EOPNOTSUPP || cause == EPROTONOSUPPORT)
		return ibmgmt_fail(
			error, -ENOTSUP,
			"%s on %s needs a plain receive queue of an mlx5 context that was opened with DEVX",
			query->name, device);
	ret = ibmgmt_command_result(query->name, device, cause, query->out, error);
	if (ret != 0)
		return ret;
	*context = (struct rte_ibmgmt_queue_context){
		.number = query->number,
		.state = field_get(query->out, query->state),
		.size = UINT32_C(1) << field_get(wq, IFC_FIELD(wq, log_wq_sz)),
		.stride = UINT32_C(1) << field_get(wq, IFC_FIELD(wq, log_wq_stride)),
		.page_size = page_size,
		.page_offset =
			page_size / OFFSETS_IN_PAGE * field_get(wq, IFC_FIELD(wq, page_offset)),
		.doorbell_address = field_get(wq, IFC_FIELD(wq, dbr_addr)),
		.pd = field_get(wq, IFC_FIELD(wq, pd)),
		.limit = field_get(wq, IFC_FIELD(wq, lwm)),
		.signature = field_get(wq, IFC_FIELD(wq, wq_signature)),
	};
	return 0;
}

int
rte_ibmgmt_wq_query(struct ibv_wq *wq, struct rte_ibmgmt_queue_context *context,
		    struct rte_ibmgmt_error *error)
{
	struct queue_query query = {
		.name = "QUERY_RQ",
		.verbs = wq->context,
		.number = wq->wq_num,
		.state = IFC_FIELD(query_rq_out, rq_context.state),
		.wq_start = IFC_START(query_rq_out, rq_context.wq),
	};
	int cause;

	field_set(query.in, IN_OPCODE, MLX5_CMD_OP_QUERY_RQ);
	field_set(query.in, IFC_FIELD(query_rq_in, rqn), query.number);
	cause = mlx5dv_devx_wq_query(wq, query.in, sizeof(query.in), query.out, sizeof(query.out));
	return decode(&query, cause, context, error);
}

int
rte_ibmgmt_srq_query(struct ibv_srq *srq, struct rte_ibmgmt_queue_context *context,
		     struct rte_ibmgmt_error *error)
{
	struct queue_query query = {
		.name = "QUERY_RMP",
		.verbs = srq->context,
		.state = IFC_FIELD(query_rmp_out, rmp_context.state),
		.wq_start = IFC_START(query_rmp_out, rmp_context.wq),
	};
	struct mlx5dv_srq details = {.comp_mask = MLX5DV_SRQ_MASK_SRQN};
	int cause = mlx5dv_init_obj(&(struct mlx5dv_obj){.srq = {srq, &details}}, MLX5DV_OBJ_SRQ);

	query.number = details.srqn;
	field_set(query.in, IN_OPCODE, MLX5_CMD_OP_QUERY_RMP);
	field_set(query.in, IFC_FIELD(query_rmp_in, rmpn), query.number);
	if (cause == 0)
		cause = mlx5dv_devx_srq_query(srq, query.in, sizeof(query.in), query.out,
					      sizeof(query.out));
	return decode(&query, cause, context, error);
}
