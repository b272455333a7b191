/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * No command revives a CQ after an error (IBA 11.6.3.2), so a broken queue gets new objects. Every
 * QP receives into the Rx queue, and goes with it. A new first QP means a new link address.
 */

#include "ipoib.h"

/* The control thread's own queue is a verbs queue on either datapath. */
static const struct ibex_txq_ops *
txq_ops_of(const struct ipoib *ipoib, const struct ibex_txq *txq)
{
	return txq == &ipoib->control.txq ? &ipoib_verbs_txq_ops : ibex_txq_ops(ipoib->port);
}

/* Returns false if a burst still uses the QP. One that is idle would never park, so none does. */
static bool
abandon_qp(struct ipoib *ipoib, struct ipoib_qp *qp)
{
	if (qp->verbs == NULL)
		return true;
	ibex_queue_fail(&qp->txq->queue);
	if (!ipoib_qp_is_left_alone(qp->txq))
		return false;
	if (qp == ipoib->qps) {
		ipoib_link_wait(ipoib, "a new queue pair, which changes the link address");
		ipoib_groups_release(ipoib);
	}
	ipoib_qp_halt(qp->txq);
	txq_ops_of(ipoib, qp->txq)->abandon(qp->txq);
	qp->verbs = NULL;
	return true;
}

static void
rebuild_qp(struct ipoib *ipoib, struct ipoib_qp *qp)
{
	struct ibex_txq *txq = qp->txq;
	int ret;

	if (!ibex_queue_wants_rebuild(&txq->queue) || !abandon_qp(ipoib, qp))
		return;
	ret = txq_ops_of(ipoib, txq)->start(txq);
	if (ret < 0)
		qp->verbs = NULL;
	else
		ret = ipoib_qp_make_ready(txq);
	txq->queue.needs_reset = false;
	ibex_queue_rebuild_done(&txq->queue, ret);
	if (ret == 0 && qp == ipoib->qps)
		ipoib->translator.address = ipoib_address(&ipoib->translator.address.gid, qp->qpn);
}

static void
rebuild_rxq(struct ipoib *ipoib, struct ibex_rxq *rxq)
{
	struct ibex_port *port = ipoib->port;

	if (!ibex_queue_wants_rebuild(&rxq->queue) || !ibex_queue_park(&rxq->queue))
		return;
	for (struct ipoib_qp *qp = ipoib->qps; qp < ipoib->qps + ipoib->qp_count; qp++) {
		ibex_queue_set_broken(&qp->txq->queue, true);
		if (!abandon_qp(ipoib, qp))
			return;
	}
	ibex_rxq_ops(port)->abandon(rxq);
	ibex_queue_rebuild_done(&rxq->queue, ibex_rxq_ops(port)->start(rxq));
}

void
ipoib_rebuild(struct ipoib *ipoib)
{
	struct ibex_queue *rx = ibex_queue_peek(ipoib->port, IBEX_RX, 0);

	if (rx != NULL && ibex_queue_is_broken(rx))
		rebuild_rxq(ipoib, container_of(rx, struct ibex_rxq, queue));
	if (rx != NULL && ibex_queue_is_broken(rx))
		return;
	for (unsigned int i = 0; i < ipoib->qp_count; i++)
		rebuild_qp(ipoib, &ipoib->qps[i]);
}
