/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Where the datapath of a ConnectX-3 differs. The engine uses mlx5's formats, and these translate.
 */

#ifndef IBEX_SIM_MLX4_H
#define IBEX_SIM_MLX4_H

#include "device/datapath.h"

#define MLX4_CQE_BYTES 64

/* mlx4_rings.c */
bool mlx4_send_run(struct qp *qp);
/* Mark every entry of a new CQ as owned by the adapter, as the firmware does. */
void mlx4_init_cqes(const struct cq *cq);
void mlx4_write_cqe(void *entry, const struct cqe *cqe, bool owner);
/* Unlike later adapters, a ConnectX-3 computes IPoIB checksums on any UD QP. */
void mlx4_set_ipoib_checksums(struct gather *gather);

#endif
