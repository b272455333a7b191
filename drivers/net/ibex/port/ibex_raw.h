/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The verbs objects of Ethernet queues, on both datapaths: WQs for Rx, raw packet QPs for Tx. */

#ifndef IBEX_RAW_H
#define IBEX_RAW_H

#include "ibex_port.h"

/* Create rxq->rq.wq in the ready state. Call ibex_wq_destroy() even after a failure. */
int ibex_wq_create(struct ibex_rxq *rxq, struct ibv_cq *cq, uint32_t size, uint32_t segments);
void ibex_wq_destroy(struct ibex_rxq *rxq);

/* Move a running queue's WQ to the error state. If that fails, the WQ is in error already. */
void ibex_wq_halt(struct ibex_rxq *rxq);

/* Move the WQ from any state through reset to ready. It is then empty, and its index is 0. */
int ibex_wq_make_ready(struct ibex_rxq *rxq);

/* The qp_context of a UD QP that consists of an SQ and an RQ, as a raw packet QP does. */
#define IBEX_QP_HAS_WQS ((void *)1)

/* Move a QP of any type to ERR or RESET, whether or not it has failed. Returns a positive errno. */
int ibex_qp_halt(struct ibv_qp *qp, enum ibv_qp_state state);
/* Destroy a QP that sends, whether or not it has failed. */
void ibex_qp_destroy(struct ibv_qp *qp);

/* Create a send-only QP in the RTS state. If *qp is set, destroy it even after a failure. */
int ibex_raw_qp_create(struct ibex_port *port, struct ibv_cq *cq, struct ibv_qp_cap cap,
		       uint16_t tso_header, struct ibv_qp **qp);
/* Move a raw packet QP from any state through RESET to `state`, or to RTS. */
int ibex_raw_qp_move_to(struct ibex_port *port, struct ibv_qp *qp, enum ibv_qp_state state);
int ibex_raw_qp_make_ready(struct ibex_port *port, struct ibv_qp *qp);

#endif /* IBEX_RAW_H */
