/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The UD QPs of a port's Tx queues, and the states of any UD QP.
 *
 * A QP in error is taken through RESET, and keeps its number. But no command revives a CQ after
 * an error (IBA 11.6.3.2), so a broken queue is rebuilt with new objects. Rebuilding an Rx queue
 * replaces all QPs that receive into it, and a new address QP changes the link address.
 */

#include <rte_malloc.h>

#include "ipoib_tx.h"
#include "port/ibex_raw.h"

#define START_ATTEMPTS 3

/*
 * Groups are attached to the port's first QP, so that QP would receive its own multicast. This flag
 * prevents that, while all other QPs still get the packets. Soft-RoCE rejects the flag, and so does
 * firmware without the capability block_lb_mc. The Rx burst then drops those packets.
 */
static struct ibv_qp *
create_without_loopback(struct ibv_qp_init_attr_ex attr)
{
	struct ibv_qp_init_attr_ex blocking = attr;
	struct ibv_qp *qp;

	blocking.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
	blocking.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;
	qp = ibv_create_qp_ex(attr.pd->context, &blocking);
	if (qp == NULL && (errno == EOPNOTSUPP || errno == EINVAL))
		qp = ibv_create_qp_ex(attr.pd->context, &attr);
	return qp;
}

int
ipoib_qp_create(struct ibex_txq *txq, struct ibv_cq *cq, uint32_t max_sge, struct ibv_qp **qp)
{
	struct ibex_port *port = txq->queue.port;
	struct ipoib *ipoib = ipoib_of(port);
	struct ipoib_rxq *rxq =
		ipoib->rxq_count > 0 ? ipoib->rxqs[txq->queue.index % ipoib->rxq_count] : NULL;
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = cq,
		.recv_cq = rxq != NULL ? rxq->cq : cq,
		.srq = rxq != NULL ? rxq->base->rq.srq : NULL,
		.cap = {.max_send_wr = ipoib_tx_ring_size(txq), .max_send_sge = max_sge},
		.qp_type = IBV_QPT_UD,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = port->dev->pd,
	};

	*qp = txq->queue.index == 0 ? create_without_loopback(attr) :
				      ibv_create_qp_ex(port->dev->context, &attr);
	if (*qp == NULL)
		return PORT_ERROR(port, errno, "create a UD queue pair");
	ipoib->qps[txq->queue.index].verbs = *qp;
	ipoib->qps[txq->queue.index].txq = txq;
	ipoib->qps[txq->queue.index].rxq = rxq;
	__atomic_store_n(&ipoib->qps[txq->queue.index].qpn, (*qp)->qp_num, __ATOMIC_RELAXED);
	ipoib->qp_count = RTE_MAX(ipoib->qp_count, (uint16_t)(txq->queue.index + 1));
	return 0;
}

struct ibv_qp *
ipoib_address_qp(const struct ipoib *ipoib)
{
	if (ipoib->rxq_count > 0 && ipoib->rxqs[0]->receivers[0].verbs != NULL)
		return ipoib->rxqs[0]->receivers[0].verbs;
	return ipoib->qps[0].verbs;
}

/* A QPN that the table lacks also stands for the port's own MAC, but a miss costs a burst more. */
static void
add_key(struct ipoib *ipoib, const struct ipoib_qp *qp)
{
	ipoib_table_remove_local(&ipoib->table, qp->qpn, 0);
	ipoib_table_add_local(&ipoib->table, qp->qpn, 0);
}

void
ipoib_address_update(struct ipoib *ipoib)
{
	const uint32_t qpn = ipoib->borrowed_qpn ?: ipoib_address_qp(ipoib)->qp_num;

	if (qpn != ipoib_qpn_of(&ipoib->translator.address))
		ipoib_announce_all(ipoib);
	ipoib->translator.address = ipoib_address(&ipoib->translator.address.gid, qpn);
}

static struct ipoib_qp *
qp_of(const struct ibex_txq *txq)
{
	return &ipoib_of(txq->queue.port)->qps[txq->queue.index];
}

/*
 * The QP goes through ERR first, because a direct reset could leak the SRQ WQEs that the QP has
 * taken and not yet completed (IBA 10.3.1, quoted at __ib_drain_srq() in Linux).
 */
void
ipoib_ud_halt(struct ibv_qp *qp, const struct ipoib_rxq *rxq)
{
	if (qp == NULL || qp->state == IBV_QPS_RESET)
		return;
	ibex_qp_halt(qp, IBV_QPS_ERR);
	if (rxq != NULL && ibex_rxq_ops(rxq->ipoib->port)->save_completions != NULL)
		ibex_rxq_ops(rxq->ipoib->port)->save_completions(rxq->base);
	ibex_qp_halt(qp, IBV_QPS_RESET);
}

void
ipoib_qp_halt(struct ibex_txq *txq)
{
	ipoib_ud_halt(qp_of(txq)->verbs, qp_of(txq)->rxq);
}

bool
ipoib_ud_is_in(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr attr;

	return qp != NULL && ibv_query_qp(qp, &attr, IBV_QP_STATE, &unused) == 0 &&
	       attr.qp_state == state;
}

/* Returns a positive errno, as verbs do. */
static int
qp_move_to_rts(const struct ipoib *ipoib, struct ibv_qp *qp)
{
	static const struct {
		enum ibv_qp_state state;
		int mask;
	} steps[] = {
		{IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY},
		{IBV_QPS_RTR, 0},
		{IBV_QPS_RTS, IBV_QP_SQ_PSN},
	};
	struct ibv_qp_attr attr = {
		.pkey_index = ipoib->link.pkey_index,
		.port_num = ipoib->port->port_num,
		.qkey = ipoib->link.broadcast.qkey,
	};
	int error = 0;

	for (size_t i = 0; i < RTE_DIM(steps) && error == 0; i++) {
		attr.qp_state = steps[i].state;
		error = ibv_modify_qp(qp, &attr, IBV_QP_STATE | steps[i].mask);
	}
	return error;
}

int
ipoib_ud_restart(struct ipoib *ipoib, struct ibv_qp *qp, const struct ipoib_rxq *rxq)
{
	unsigned int attempts = START_ATTEMPTS;
	int error;

	/*
	 * A QP receives from RTR on, so a peer's packet can put it in error before it reaches RTS.
	 */
	do {
		ipoib_ud_halt(qp, rxq);
		error = qp_move_to_rts(ipoib, qp);
	} while (error != 0 && --attempts > 0 && ipoib_ud_is_in(qp, IBV_QPS_ERR));
	return error != 0 ? PORT_ERROR(ipoib->port, error, "start a UD queue pair") : 0;
}

int
ipoib_qp_restart(struct ibex_txq *txq)
{
	struct ipoib_qp *qp = qp_of(txq);
	int ret = ipoib_ud_restart(ipoib_of(txq->queue.port), qp->verbs, qp->rxq);

	if (ret == 0)
		qp->needs_reset = false;
	return ret;
}

/*
 * The control thread may have failed the queue itself, while a burst that has not seen this is
 * still running. Each Tx burst is an RCU read section, so waiting for the readers outlasts it.
 */
bool
ipoib_qp_is_quiescent(struct ibex_txq *txq)
{
	return ipoib_table_await_readers(&ipoib_of(txq->queue.port)->table) &&
	       ibex_queue_state(&txq->queue) == IBEX_QUEUE_FAILED;
}

int
ipoib_qps_start(struct ipoib *ipoib)
{
	struct ibex_port *port = ipoib->port;
	struct ibex_queue *control = &ipoib->control.txq.queue;
	int ret;

	control->port = port;
	control->ctrl = &ipoib->control_ctrl;
	control->index = ipoib_txq_qp_count(ipoib);
	control->descriptors = IPOIB_TX_BACKLOG + 1;
	control->ctrl->socket = SOCKET_ID_ANY;
	control->direction = IBEX_TX;
	if (control->ctrl->broken)
		ipoib_qp_destroy(ipoib, &ipoib->qps[control->index]);
	control->ctrl->broken = false;
	ibex_mr_cache_reset(&control->mr_cache, &port->dev->mr_table);
	ret = ipoib_verbs_txq_ops.create(&ipoib->control.txq);
	if (ret == 0)
		ret = ipoib_verbs_txq_ops.start(&ipoib->control.txq);
	ibex_queue_set_state(control, IBEX_QUEUE_RUNNING);
	for (unsigned int i = 0; i < ipoib->qp_count && ret == 0; i++) {
		add_key(ipoib, &ipoib->qps[i]);
		ret = ipoib_qp_restart(ipoib->qps[i].txq);
	}
	if (ret == 0)
		ret = ipoib_receivers_start(ipoib);
	if (ret == 0)
		ipoib_address_update(ipoib);
	else if (ipoib->control.qp != NULL)
		ipoib_verbs_txq_ops.stop(&ipoib->control.txq);
	return ret;
}

int
ipoib_qps_set_qkey(struct ipoib *ipoib, uint32_t qkey)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTS, .qkey = qkey};

	for (unsigned int i = 0; i < ipoib->qp_count; i++) {
		struct ibv_qp *qp = ipoib->qps[i].verbs;
		int error = qp != NULL ? ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_QKEY) : 0;

		if (error == EPERM)
			return -EPERM;
		/* A QP that is in error rejects the change, and gets the Q_Key when it restarts. */
		ipoib->qps[i].needs_reset |= error != 0;
	}
	ipoib_receivers_request_reset(ipoib);
	return 0;
}

void
ipoib_qps_request_reset(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->qp_count; i++)
		ipoib->qps[i].needs_reset = true;
	ipoib_receivers_request_reset(ipoib);
}

void
ipoib_qps_find_failed(struct ipoib_rxq *rxq)
{
	struct ipoib *ipoib = rxq->ipoib;

	for (struct ipoib_qp *qp = ipoib->qps; qp < ipoib->qps + ipoib->qp_count; qp++)
		qp->needs_reset |= qp->rxq == rxq && !ipoib_ud_is_in(qp->verbs, IBV_QPS_RTS);
	ipoib_receivers_find_failed(rxq);
}

static const struct ibex_txq_ops *
txq_ops_of(const struct ipoib *ipoib, const struct ibex_txq *txq)
{
	return txq == &ipoib->control.txq ? &ipoib_verbs_txq_ops : ibex_txq_ops(ipoib->port);
}

void
ipoib_qp_destroy(struct ipoib *ipoib, struct ipoib_qp *qp)
{
	if (qp->txq == NULL)
		return;
	ipoib_table_remove_local(&ipoib->table, qp->qpn, 0);
	txq_ops_of(ipoib, qp->txq)->destroy(qp->txq);
	if (qp->txq->queue.ctrl->released)
		rte_free(qp->txq);
	*qp = (struct ipoib_qp){0};
}

static void
give_address_up(struct ipoib *ipoib)
{
	ipoib_link_down(ipoib, "a new queue pair, which changes the link address");
	ipoib_groups_release(ipoib);
}

/*
 * Destroy a QP for a rebuild. Returns false if a burst still uses it. A Tx queue is failed and not
 * parked, because parking needs a burst, and an idle Tx queue has none.
 */
static bool
destroy_for_rebuild(struct ipoib *ipoib, struct ipoib_qp *qp)
{
	if (qp->verbs == NULL)
		return true;
	ibex_queue_fail(&qp->txq->queue);
	if (!ipoib_qp_is_quiescent(qp->txq))
		return false;
	if (qp->verbs == ipoib_address_qp(ipoib))
		give_address_up(ipoib);
	ipoib_table_remove_local(&ipoib->table, qp->qpn, 0);
	ipoib_qp_halt(qp->txq);
	txq_ops_of(ipoib, qp->txq)->destroy(qp->txq);
	qp->verbs = NULL;
	return true;
}

static void
rebuild_qp(struct ipoib *ipoib, struct ipoib_qp *qp)
{
	struct ibex_txq *txq = qp->txq;
	int ret;

	if (!ibex_queue_wants_rebuild(&txq->queue) || !destroy_for_rebuild(ipoib, qp))
		return;
	ret = txq_ops_of(ipoib, txq)->create(txq);
	if (ret < 0) {
		qp->verbs = NULL;
	} else {
		add_key(ipoib, qp);
		ret = ipoib_qp_restart(txq);
	}
	txq->queue.ctrl->needs_reset = false;
	ibex_queue_rebuild_done(&txq->queue, ret);
	if (ret == 0 && qp == ipoib->qps)
		ipoib_address_update(ipoib);
}

static void
rebuild_rxq(struct ipoib *ipoib, struct ipoib_rxq *rxq)
{
	const struct ibex_rxq_ops *ops = ibex_rxq_ops(ipoib->port);
	struct ibex_queue *queue = &rxq->base->queue;

	if (!ibex_queue_wants_rebuild(queue) || !ibex_queue_park(queue))
		return;
	for (struct ipoib_qp *qp = ipoib->qps; qp < ipoib->qps + ipoib->qp_count; qp++) {
		if (qp->rxq != rxq)
			continue;
		ibex_queue_set_broken(&qp->txq->queue, true);
		if (!destroy_for_rebuild(ipoib, qp))
			return;
	}
	if (queue->index == 0 && rxq->receivers[0].verbs != NULL)
		give_address_up(ipoib);
	ipoib_receivers_destroy(rxq);
	ops->destroy(rxq->base);
	ibex_queue_rebuild_done(queue, ops->create(rxq->base));
}

static void
rebuild_broken_queues(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->rxq_count; i++)
		rebuild_rxq(ipoib, ipoib->rxqs[i]);
	for (struct ipoib_qp *qp = ipoib->qps; qp < ipoib->qps + ipoib->qp_count; qp++)
		if (qp->rxq == NULL || !ibex_queue_is_broken(&qp->rxq->base->queue))
			rebuild_qp(ipoib, qp);
}

/*
 * Rebuild broken queues, and mark as failed the Tx queues whose QPs need a reset.
 * ibex_queues_poll() then restarts the application's queues. It does not know the control thread's,
 * which is restarted here.
 */
void
ipoib_qps_poll(struct ipoib *ipoib)
{
	struct ibex_txq *control = &ipoib->control.txq;

	if (ibex_port_is_removed(ipoib->port))
		return;
	ibex_queue_take_events(&control->queue);
	rebuild_broken_queues(ipoib);
	ipoib_receivers_poll(ipoib);
	for (unsigned int i = 0; i < ipoib->qp_count; i++) {
		struct ibex_queue *queue = &ipoib->qps[i].txq->queue;

		ipoib->qps[i].needs_reset |= queue->ctrl->needs_reset;
		queue->ctrl->needs_reset = false;
		if (ipoib->qps[i].needs_reset)
			ibex_queue_fail(queue);
	}
	if (ibex_queue_wants_restart(&control->queue))
		ibex_queue_restart_done(&control->queue, ipoib_verbs_txq_ops.restart(control));
}
