/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Creating WQs and raw packet QPs, and changing their states. */

#include <infiniband/mlx4dv.h>

#include "ibex_raw.h"
#include "ibex_rx.h"

static int
wq_change_state(struct ibv_wq *wq, enum ibv_wq_state from, enum ibv_wq_state to)
{
	struct ibv_wq_attr attr = {
		.attr_mask = IBV_WQ_ATTR_STATE | IBV_WQ_ATTR_CURR_STATE,
		.wq_state = to,
		.curr_wq_state = from,
	};

	return ibv_modify_wq(wq, &attr);
}

void
ibex_wq_halt(struct ibex_rxq *rxq)
{
	if (ibex_queue_state(&rxq->queue) == IBEX_QUEUE_RUNNING && rxq->rq.wq->state == IBV_WQS_RDY)
		wq_change_state(rxq->rq.wq, IBV_WQS_RDY, IBV_WQS_ERR);
}

/*
 * The firmware's MODIFY_RQ must name the current state, and verbs cannot query that of a WQ. So
 * this tries the likelier of ready and error first, and then the other.
 */
static int
wq_reset(struct ibex_rxq *rxq)
{
	const enum ibex_queue_state state = ibex_queue_state(&rxq->queue);
	const bool failed = rxq->rq.wq->state == IBV_WQS_ERR || state == IBEX_QUEUE_FAILED;

	if (rxq->rq.wq->state == IBV_WQS_RESET ||
	    wq_change_state(rxq->rq.wq, failed ? IBV_WQS_ERR : IBV_WQS_RDY, IBV_WQS_RESET) == 0)
		return 0;
	return wq_change_state(rxq->rq.wq, failed ? IBV_WQS_RDY : IBV_WQS_ERR, IBV_WQS_RESET);
}

int
ibex_wq_make_ready(struct ibex_rxq *rxq)
{
	int error = wq_reset(rxq);

	if (error == 0)
		error = wq_change_state(rxq->rq.wq, IBV_WQS_RESET, IBV_WQS_RDY);
	if (error != 0)
		return PORT_ERROR(rxq->queue.port, error, "start Rx queue %u", rxq->queue.index);
	return 0;
}

/*
 * mlx4 hashes over an aligned range of WQ numbers, which is reserved with the first WQ. mlx4_ib
 * keeps one open range for each context, and ports share the context. So a port creates all its WQs
 * under wq_lock, and closes its range afterwards (Linux, mlx4_ib_alloc_wqn() in mlx4/qp.c).
 */
static void
wq_range_open(const struct ibex_port *port)
{
	uint8_t log_count = rte_log2_u32(port->data->nb_rx_queues);

	mlx4dv_set_context_attr(port->dev->context, MLX4DV_SET_CTX_ATTR_LOG_WQS_RANGE_SZ,
				&log_count);
}

/* A range is closed once it is full, or once one of its WQs has been destroyed. */
static int
wq_range_close(const struct ibex_port *port, struct ibv_wq_init_attr attr)
{
	struct ibv_wq *spare;

	if (rte_is_power_of_2(port->data->nb_rx_queues))
		return 0;
	attr.max_wr = 1;
	spare = ibv_create_wq(port->dev->context, &attr);
	if (spare == NULL)
		return PORT_ERROR(port, errno, "close the range of WQ numbers");
	ibv_destroy_wq(spare);
	return 0;
}

int
ibex_wq_create(struct ibex_rxq *rxq, struct ibv_cq *cq, uint32_t size, uint32_t segments)
{
	struct ibex_port *port = rxq->queue.port;
	struct ibv_wq_init_attr attr = {
		.wq_type = IBV_WQT_RQ,
		.max_wr = size,
		.max_sge = segments,
		.pd = port->dev->pd,
		.cq = cq,
		.create_flags = ibex_rx_offload_wq_flags(rxq),
	};
	int ret = 0;

	if (attr.create_flags != 0)
		attr.comp_mask = IBV_WQ_INIT_ATTR_FLAGS;
	if (rxq->queue.index == 0 && port->dev->rss_needs_range)
		wq_range_open(port);
	rxq->rq.wq = ibv_create_wq(port->dev->context, &attr);
	if (rxq->rq.wq == NULL)
		return PORT_ERROR(port, errno, "create Rx queue %u", rxq->queue.index);
	if (rxq->queue.index == port->data->nb_rx_queues - 1 && port->dev->rss_needs_range)
		ret = wq_range_close(port, attr);
	return ret < 0 ? ret : ibex_wq_make_ready(rxq);
}

void
ibex_wq_destroy(struct ibex_rxq *rxq)
{
	if (rxq->rq.wq != NULL)
		ibv_destroy_wq(rxq->rq.wq);
	rxq->rq.wq = NULL;
}

/*
 * To change or destroy a raw packet QP, mlx5_ib gives the firmware the state that it last saw, and
 * it learns of a failure only through a query (Linux, modify_raw_packet_qp_sq() and
 * query_raw_packet_qp_sq_state() in mlx5/qp.c).
 */
static void
refresh_kernel_state(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr attr;

	if (qp->qp_type == IBV_QPT_RAW_PACKET || qp->qp_context == IBEX_QP_HAS_WQS)
		ibv_query_qp(qp, &attr, IBV_QP_STATE, &unused);
}

int
ibex_qp_halt(struct ibv_qp *qp, enum ibv_qp_state state)
{
	refresh_kernel_state(qp);
	return ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = state}, IBV_QP_STATE);
}

void
ibex_qp_destroy(struct ibv_qp *qp)
{
	refresh_kernel_state(qp);
	ibv_destroy_qp(qp);
}

int
ibex_raw_qp_move_to(struct ibex_port *port, struct ibv_qp *qp, enum ibv_qp_state state)
{
	static const enum ibv_qp_state steps[] = {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS};
	int error = qp->state != IBV_QPS_RESET ? ibex_qp_halt(qp, IBV_QPS_RESET) : 0;

	for (size_t i = 0; i < RTE_DIM(steps) && steps[i] <= state && error == 0; i++) {
		struct ibv_qp_attr attr = {.qp_state = steps[i], .port_num = port->port_num};

		error = ibv_modify_qp(qp, &attr,
				      IBV_QP_STATE | (steps[i] == IBV_QPS_INIT ? IBV_QP_PORT : 0));
	}
	return error != 0 ? PORT_ERROR(port, error, "start a raw packet queue") : 0;
}

int
ibex_raw_qp_make_ready(struct ibex_port *port, struct ibv_qp *qp)
{
	return ibex_raw_qp_move_to(port, qp, IBV_QPS_RTS);
}

int
ibex_raw_qp_create(struct ibex_port *port, struct ibv_cq *cq, struct ibv_qp_cap cap,
		   uint16_t tso_header, struct ibv_qp **qp)
{
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = cap,
		.qp_type = IBV_QPT_RAW_PACKET,
		.comp_mask = IBV_QP_INIT_ATTR_PD |
			     (tso_header > 0 ? IBV_QP_INIT_ATTR_MAX_TSO_HEADER : 0),
		.pd = port->dev->pd,
		.max_tso_header = tso_header,
	};

	*qp = ibv_create_qp_ex(port->dev->context, &attr);
	if (*qp == NULL)
		return PORT_ERROR(port, errno, "create a raw packet queue");
	return ibex_raw_qp_make_ready(port, *qp);
}
