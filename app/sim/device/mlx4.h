/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Where a ConnectX-3 differs. The engine works in mlx5's formats, and these translate. */

#ifndef IBEX_SIM_MLX4_H
#define IBEX_SIM_MLX4_H

#include "device/datapath.h"

#define MLX4_CQE_BYTES 64

/* mlx4_rings.c */
bool mlx4_send_run(struct qp *qp);
/* Firmware marks the entries of a new CQ as the adapter's. */
void mlx4_init_cqes(const struct cq *cq);
void mlx4_write_cqe(void *entry, const struct cqe *cqe, bool owner);
/* Unlike later adapters, it makes and checks the checksums of IPoIB on any UD queue pair. */
void mlx4_set_ipoib_checksums(struct gather *gather, const struct mlx5_wqe_ctrl_seg *control);
void mlx4_verify_ipoib_checksums(const struct packet *packet, struct cqe *cqe);

#endif
