/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_QUEUE_H
#define RTE_IBMGMT_QUEUE_H

/**
 * @file
 * What mlx5 firmware holds of a receive queue. The queue's verbs context must have been opened
 * with MLX5DV_CONTEXT_FLAGS_DEVX.
 */

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_srq;
struct ibv_wq;

/** The firmware's own codes. */
enum rte_ibmgmt_queue_state {
	RTE_IBMGMT_QUEUE_RESET = 0,
	RTE_IBMGMT_QUEUE_READY = 1,
	RTE_IBMGMT_QUEUE_ERROR = 3,
};

/** The context of a work queue or a shared receive queue. */
struct rte_ibmgmt_queue_context {
	uint32_t number; /**< The adapter's name for the queue. */
	enum rte_ibmgmt_queue_state state; /**< It can fail without the kernel's knowing. */
	uint32_t size; /**< In entries. */
	uint32_t stride; /**< Bytes from one entry to the next. */
	uint64_t page_size; /**< In bytes, of the pages that hold the ring. */
	uint64_t page_offset; /**< In bytes, of the ring in its first page. */
	uint64_t doorbell_address; /**< Of the doorbell record, as the adapter sees it. */
	uint32_t pd; /**< The number of its protection domain. */
	uint16_t limit; /**< With fewer entries posted it raises an event; 0 if not armed. */
	bool signature; /**< Its entries carry a signature. */
	uint64_t reserved[4]; /**< For later fields. */
};

/**
 * Read the context of a work queue.
 *
 * @return
 *   0; -ENOTSUP if the device is not mlx5 or its context lacks DEVX; -EREMOTEIO if the firmware
 *   refuses.
 */
__rte_experimental int rte_ibmgmt_wq_query(struct ibv_wq *wq,
					   struct rte_ibmgmt_queue_context *context,
					   struct rte_ibmgmt_error *error);

/** The same for a basic shared receive queue. One for XRC or tag matching gives -ENOTSUP. */
__rte_experimental int rte_ibmgmt_srq_query(struct ibv_srq *srq,
					    struct rte_ibmgmt_queue_context *context,
					    struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_QUEUE_H */
