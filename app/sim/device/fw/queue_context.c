/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* QUERY_RQ and QUERY_RMP: the contexts of a work queue and of a shared receive queue. */

#include "device/fw/command.h"

/* A field of the RMP's context if `shared` is set, and of the RQ's otherwise. */
#define CONTEXT(path) \
	(shared ? IFC_FIELD(query_rmp_out, rmp_context.path) : \
		  IFC_FIELD(query_rq_out, rq_context.path))

#define ADAPTER_PAGE_BYTES (1 << MLX5_ADAPTER_PAGE_SHIFT)
#define PAGE_OFFSET_UNIT (ADAPTER_PAGE_BYTES / 64)

enum status
query_queue_context(struct command *command, const struct queue *ring, const struct srq *srq)
{
	static const uint8_t states[] = {
		[QUEUE_RESET] = MLX5_RQC_STATE_RST,
		[QUEUE_READY] = MLX5_RQC_STATE_RDY,
		[QUEUE_ERROR] = MLX5_RQC_STATE_ERR,
	};
	const bool shared = srq != NULL;

	command_set(command, CONTEXT(state), shared ? MLX5_RMPC_STATE_RDY : states[ring->state]);
	command_set(command, CONTEXT(wq.wq_type),
		    shared ? MLX5_WQ_TYPE_LINKED_LIST : MLX5_WQ_TYPE_CYCLIC);
	command_set(command, CONTEXT(wq.wq_signature), ring->has_signatures);
	/*
	 * The ring uses pages of the smallest size, so log_wq_pg_sz stays 0. The model's DMA
	 * addresses are the process's virtual addresses.
	 */
	command_set(command, CONTEXT(wq.page_offset),
		    (uintptr_t)ring->ring % ADAPTER_PAGE_BYTES / PAGE_OFFSET_UNIT);
	command_set(command, CONTEXT(wq.lwm), shared ? srq->limit : 0);
	command_set(command, CONTEXT(wq.pd), ring->pd->number);
	command_set(command, CONTEXT(wq.dbr_addr), (uintptr_t)ring->dbrec);
	command_set(command, CONTEXT(wq.log_wq_stride), __builtin_ctz(ring->entry_bytes));
	command_set(command, CONTEXT(wq.log_wq_sz), __builtin_ctz(ring->entries));
	command->out_too_short |=
		command->out_bytes < (shared ? IFC_BYTES(query_rmp_out) : IFC_BYTES(query_rq_out));
	return MLX5_CMD_STAT_OK;
}
