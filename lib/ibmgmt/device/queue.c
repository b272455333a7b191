/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The contexts of receive queues. On all firmware that has DEVX, the kernel makes a basic SRQ as
 * an RMP, whose context has the layout of a work queue's.
 */

#include <infiniband/mlx5dv.h>

#include <rte_ibmgmt_queue.h>

#include "device/command.h"

#define CONTEXT_START 32
#define WQ_START (CONTEXT_START + 48)
#define OUTPUT_SIZE (WQ_START + 192)
#define SMALLEST_PAGE UINT64_C(4096)
#define OFFSETS_IN_PAGE 64

static const struct field in_queue_number = {0x48, 24};
static const struct field context_state = {0x8, 4};
static const struct field wq_signature = {0x4, 1};
static const struct field wq_page_offset = {0x2b, 5};
static const struct field wq_limit = {0x30, 16};
static const struct field wq_pd = {0x48, 24};
static const struct field wq_doorbell = {0x80, 64};
static const struct field wq_log_stride = {0x10c, 4};
static const struct field wq_log_page_size = {0x113, 5};
static const struct field wq_log_size = {0x11b, 5};

struct exchange {
	const char *name;
	struct ibv_context *verbs;
	uint8_t in[HEADER_SIZE];
	uint8_t out[OUTPUT_SIZE];
};

/* `cause` is the call's positive errno. */
static int
decode(const struct exchange *exchange, int cause, struct rte_ibmgmt_queue_context *context,
       struct rte_ibmgmt_error *error)
{
	const char *device = ibv_get_device_name(exchange->verbs->device);
	const uint8_t *wq = exchange->out + WQ_START;
	const uint64_t page_size = SMALLEST_PAGE << field_get(wq, wq_log_page_size);
	int ret;

	if (cause == EINVAL || cause == EOPNOTSUPP || cause == EPROTONOSUPPORT)
		return ibmgmt_fail(
			error, -ENOTSUP,
			"%s on %s needs a plain receive queue of an mlx5 context that was opened with DEVX",
			exchange->name, device);
	ret = ibmgmt_command_result(exchange->name, device, cause, exchange->out, error);
	if (ret != 0)
		return ret;
	*context = (struct rte_ibmgmt_queue_context){
		.number = field_get(exchange->in, in_queue_number),
		.state = field_get(exchange->out + CONTEXT_START, context_state),
		.size = UINT32_C(1) << field_get(wq, wq_log_size),
		.stride = UINT32_C(1) << field_get(wq, wq_log_stride),
		.page_size = page_size,
		.page_offset = page_size / OFFSETS_IN_PAGE * field_get(wq, wq_page_offset),
		.doorbell_address = field_get(wq, wq_doorbell),
		.pd = field_get(wq, wq_pd),
		.limit = field_get(wq, wq_limit),
		.signature = field_get(wq, wq_signature),
	};
	return 0;
}

int
rte_ibmgmt_wq_query(struct ibv_wq *wq, struct rte_ibmgmt_queue_context *context,
		    struct rte_ibmgmt_error *error)
{
	struct exchange query = {.name = "QUERY_RQ", .verbs = wq->context};
	int cause;

	field_set(query.in, in_opcode, OPCODE_QUERY_RQ);
	field_set(query.in, in_queue_number, wq->wq_num);
	cause = mlx5dv_devx_wq_query(wq, query.in, sizeof(query.in), query.out, sizeof(query.out));
	return decode(&query, cause, context, error);
}

int
rte_ibmgmt_srq_query(struct ibv_srq *srq, struct rte_ibmgmt_queue_context *context,
		     struct rte_ibmgmt_error *error)
{
	struct exchange query = {.name = "QUERY_RMP", .verbs = srq->context};
	struct mlx5dv_srq details = {.comp_mask = MLX5DV_SRQ_MASK_SRQN};
	int cause = mlx5dv_init_obj(&(struct mlx5dv_obj){.srq = {srq, &details}}, MLX5DV_OBJ_SRQ);

	field_set(query.in, in_opcode, OPCODE_QUERY_RMP);
	field_set(query.in, in_queue_number, details.srqn);
	if (cause == 0)
		cause = mlx5dv_devx_srq_query(srq, query.in, sizeof(query.in), query.out,
					      sizeof(query.out));
	return decode(&query, cause, context, error);
}
