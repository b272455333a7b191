/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The verbs objects behind raw Ethernet queues. */

#ifndef IBEX_RAW_H
#define IBEX_RAW_H

#include "ibex_port.h"

/* Create rxq->rq.wq, ready to receive. It needs ibex_wq_destroy() even after a failure. */
int ibex_wq_create(struct ibex_rxq *rxq, struct ibv_cq *cq, uint32_t size, uint32_t segments);
void ibex_wq_destroy(struct ibex_rxq *rxq);

/* Have a running queue take no more packets. A failure means that it has stopped already. */
void ibex_wq_halt(struct ibex_rxq *rxq);

/* From any state. The WQ is then empty, and its index 0. */
int ibex_wq_make_ready(struct ibex_rxq *rxq);

/* Move a QP of any type to ERR or RESET, whether or not it has failed. Returns a positive errno. */
int ibex_qp_halt(struct ibv_qp *qp, enum ibv_qp_state state);

/* Create a QP that only sends. If *qp is set, it needs destroying even after a failure. */
int ibex_raw_qp_create(struct ibex_port *port, struct ibv_cq *cq, struct ibv_qp_cap room,
		       uint16_t tso_header, struct ibv_qp **qp);
/* From any state, through RESET. */
int ibex_raw_qp_move_to(struct ibex_port *port, struct ibv_qp *qp, enum ibv_qp_state state);
int ibex_raw_qp_make_ready(struct ibex_port *port, struct ibv_qp *qp);

#endif /* IBEX_RAW_H */
