/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_QUEUE_H
#define RTE_IBMGMT_QUEUE_H

/**
 * @file
 * The context that mlx5 firmware keeps of a receive queue. The queue's verbs context must have been
 * opened with MLX5DV_CONTEXT_FLAGS_DEVX.
 */

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ibv_srq;
struct ibv_wq;

/** The state of a queue, in the firmware's own codes. */
enum rte_ibmgmt_queue_state {
	RTE_IBMGMT_QUEUE_RESET = 0,
	RTE_IBMGMT_QUEUE_READY = 1,
	RTE_IBMGMT_QUEUE_ERROR = 3,
};

/** The context of a work queue or a shared receive queue. */
struct rte_ibmgmt_queue_context {
	uint32_t number; /**< The adapter's number for the queue. */
	enum rte_ibmgmt_queue_state state; /**< May be an error that the kernel does not know of. */
	uint32_t size; /**< Number of entries. */
	uint32_t stride; /**< Bytes from one entry to the next. */
	uint64_t page_size; /**< Size in bytes of the pages that hold the ring. */
	uint64_t page_offset; /**< Offset in bytes of the ring in its first page. */
	uint64_t doorbell_address; /**< Address of the doorbell record, as the adapter sees it. */
	uint32_t pd; /**< The number of its protection domain. */
	uint16_t limit; /**< An event is raised when fewer entries are posted; 0 if not armed. */
	bool signature; /**< Its entries carry a signature. */
	uint64_t reserved[4]; /**< Reserved for future fields. */
};

/**
 * Read the context of a work queue.
 *
 * @return
 *   0; -ENOTSUP if the device is not mlx5 or its context lacks DEVX; or -EREMOTEIO if the firmware
 *   rejects the command.
 */
__rte_experimental int rte_ibmgmt_wq_query(struct ibv_wq *wq,
					   struct rte_ibmgmt_queue_context *context,
					   struct rte_ibmgmt_error *error);

/** Read the context of a basic shared receive queue. XRC and tag matching give -ENOTSUP. */
__rte_experimental int rte_ibmgmt_srq_query(struct ibv_srq *srq,
					    struct rte_ibmgmt_queue_context *context,
					    struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_QUEUE_H */
