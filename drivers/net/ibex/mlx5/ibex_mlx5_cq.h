/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A completion queue that the driver reads directly.
 *
 * The ring has a power of two of entries, and the consumer index runs free. The adapter writes an
 * owner bit into each CQE, and flips that bit with each lap. So a CQE is new if its owner bit
 * equals the index's lap bit and its opcode is not "invalid". The adapter learns from the doorbell
 * record how far the driver has read. If it runs out of entries, the CQ fails for good.
 */

#ifndef IBEX_MLX5_CQ_H
#define IBEX_MLX5_CQ_H

#include <stdbool.h>

#include <rte_atomic.h>

#include "ibex_mlx5_prm.h"

struct ibex_queue;
struct ibex_rxq;

struct ibex_cq {
	union cq_entry *entries;
	volatile rte_be32_t *dbrec;
	uint32_t index; /* the consumer index, never masked */
	uint32_t size;
	struct ibv_cq *verbs;
	volatile rte_be64_t *doorbell;
	uint32_t number;
};

/* `raw_rxq` is the Ethernet Rx queue that the CQ is for, or NULL for any other queue. */
int ibex_cq_create(struct ibex_queue *queue, struct ibex_cq *cq, uint32_t size,
		   const struct ibex_rxq *raw_rxq);
void ibex_cq_destroy(struct ibex_cq *cq);

/*
 * Request an interrupt for CQE `index`. `interrupts` is the number that the CQ has raised so far.
 */
void ibex_cq_arm(const struct ibex_cq *cq, uint32_t index, uint32_t interrupts);

/* The meaning of an error CQE's syndrome. */
const char *ibex_cqe_syndrome_name(uint8_t syndrome);
void ibex_cq_log_rx_error(const struct ibex_queue *queue, const struct cqe *error);

static inline union cq_entry *
ibex_cq_entry(const struct ibex_cq *cq, uint32_t index)
{
	return &cq->entries[index & (cq->size - 1)];
}

/* The owner bit of a new CQE at this index. `size` is a power of two, and so is the lap bit. */
static inline uint8_t
ibex_cq_owner(const struct ibex_cq *cq, uint32_t index)
{
	return (index & cq->size) != 0;
}

static inline uint8_t
ibex_cqe_op_own(const struct cqe *cqe)
{
	return *(const volatile uint8_t *)&cqe->op_own;
}

/* One comparison tests that the CQE is new, reports success and is not compressed. */
static inline bool
ibex_cqe_is_ok_uncompressed(uint8_t op_own, uint8_t owner)
{
	return (op_own & (CQE_OPCODE_ABNORMAL | CQE_FORMAT_MASK | MLX5_CQE_OWNER_MASK)) == owner;
}

/* Returns the next CQE, which may be a title or an error, or NULL if there is none yet. */
static inline const struct cqe *
ibex_cq_peek(const struct ibex_cq *cq)
{
	const struct cqe *cqe = &ibex_cq_entry(cq, cq->index)->cqe;
	uint8_t op_own = ibex_cqe_op_own(cqe);

	if ((op_own & MLX5_CQE_OWNER_MASK) != ibex_cq_owner(cq, cq->index) ||
	    op_own >= CQE_INVALIDATED)
		return NULL;
	/* The adapter writes the owner bit last, so the other fields must be read after it. */
	rte_io_rmb();
	return cqe;
}

static inline bool
ibex_cqe_is_error(const struct cqe *cqe)
{
	return (cqe->op_own & CQE_OPCODE_ABNORMAL) != 0;
}

static inline bool
ibex_cqe_is_title(const struct cqe *cqe)
{
	return (cqe->op_own & (CQE_OPCODE_ABNORMAL | CQE_FORMAT_MASK)) == CQE_FORMAT_COMPRESSED;
}

/* In a title, the byte count is the number of packets in its session. */
static inline uint32_t
ibex_cqe_session_size(const struct cqe *title)
{
	return rte_be_to_cpu_32(title->byte_count);
}

/*
 * Tell the adapter the consumer index. It may overwrite the consumed CQEs at once, so all reads and
 * invalidations of them must come first.
 */
static inline void
ibex_cq_update_ci(const struct ibex_cq *cq)
{
	rte_atomic_thread_fence(__ATOMIC_RELEASE);
	rte_io_wmb();
	cq->dbrec[CQ_DBREC_SET_CI] = rte_cpu_to_be_32(cq->index & CQ_INDEX_MASK);
}

#endif /* IBEX_MLX5_CQ_H */
