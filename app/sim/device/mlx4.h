/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Where a ConnectX-3 differs. The engine works in mlx5's formats, and these translate. */

#ifndef IBEX_SIM_MLX4_H
#define IBEX_SIM_MLX4_H

#include "device/datapath.h"
#include "kernel/uverbs/uverbs.h"

#define MLX4_CQE_BYTES 64

/* mlx4_verbs.c */
method_fn mlx4_get_context;
void mlx4_describe_device(struct ib_uverbs_query_device_resp *reply);
int mlx4_query_device(const struct method_call *call, struct ib_uverbs_ex_query_device_resp *core);
int mlx4_create_qp(const struct method_call *call, struct pd *pd);
int mlx4_create_rss_qp(const struct method_call *call, struct pd *pd, struct ind_table *table);
/* Rounds the two limits up, as the kernel does. */
void mlx4_read_wq(const struct method_call *call, struct mlx5_ib_create_wq *request,
		  uint32_t *max_wr, uint32_t *max_sge);
/* Needs the lab's lock. */
int mlx4_take_wq_number(const struct method_call *call);
int mlx4_modify_wq(struct wq *wq, enum ibv_wq_state from, enum ibv_wq_state to);
int mlx4_check_table(const struct ind_table *table);
/* A WQ has a port, and is out of reset, only while an RSS queue pair holds it. */
void mlx4_hold_wqs(const struct ind_table *table, struct lab_device *port);
void mlx4_release_wqs(const struct ind_table *table);

/* mlx4_rings.c */
bool mlx4_send_run(struct qp *qp);
/* Firmware marks the entries of a new CQ as the adapter's. */
void mlx4_claim_cqes(const struct cq *cq);
void mlx4_write_cqe(void *entry, const struct cqe *cqe, bool owner);
/* Unlike later adapters, it makes and checks the checksums of IPoIB on any UD queue pair. */
void mlx4_sum_ipoib(struct gather *gather, const struct mlx5_wqe_ctrl_seg *control);
void mlx4_check_ipoib(const struct packet *packet, struct cqe *cqe);

#endif
