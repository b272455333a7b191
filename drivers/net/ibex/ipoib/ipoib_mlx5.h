/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The direct IPoIB datapath. */

#ifndef IPOIB_MLX5_H
#define IPOIB_MLX5_H

#include "ipoib_frame.h"
#include "mlx5/ibex_mlx5.h"

/* Sixteen bytes in a register. A compiler would take a structure apart, and store its fields. */
typedef uint64_t unit_t __attribute__((vector_size(WQE_SEG_SIZE)));

static __rte_always_inline unit_t
unit_load(const void *address)
{
	unit_t unit;

	memcpy(&unit, address, sizeof(unit));
	return unit;
}

static __rte_always_inline void
unit_store(void *address, unit_t unit)
{
	memcpy(address, &unit, sizeof(unit));
}

/* A WQE of the SRQ: the link to the next, then the pieces of its slot. */
struct srq_wqe {
	struct mlx5_wqe_srq_next_seg link;
	struct mlx5_wqe_data_seg pieces[];
};

/*
 * The adapter follows the links, and reads a WQE's link when it takes the WQE. So one WQE is always
 * spare: the last posted one links to it. A completed WQE gets new mbufs and becomes the spare.
 */
struct ibex_mlx5_ud_rxq {
	struct ibex_rx_elts slots;

	struct ibex_cq cq;
	void *wqes;
	size_t wqe_size;
	uint16_t spare;
	uint16_t posted; /* runs free, as the doorbell record does */
	volatile rte_be32_t *record;

	/* With one key for the pool and buffers at a fixed offset, a WQE needs only its address. */
	uintptr_t buffer_offset; /* 0 if that is not so */
	struct rx_rearm blank; /* what a new IPv4 frame's mbuf holds */
	struct cqe error; /* the CQE that failed the queue */

	unsigned int fresh_count; /* the last so many are left */
	struct rte_mbuf *fresh[2 * RX_REFILL_BATCH];
};

uint16_t ibex_mlx5_ud_rx(void *queue, struct rte_mbuf **packets, uint16_t count);
int ibex_mlx5_ud_rxq_start(struct ibex_rxq *rxq);
void ibex_mlx5_ud_rxq_stop(struct ibex_rxq *rxq);
int ibex_mlx5_ud_rxq_restart(struct ibex_rxq *rxq);
void ibex_mlx5_ud_rxq_abandon(struct ibex_rxq *rxq);
void ibex_mlx5_ud_rxq_destroy(struct ibex_rxq *rxq);

#endif /* IPOIB_MLX5_H */
