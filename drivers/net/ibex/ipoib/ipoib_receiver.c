/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The UD QPs that only receive. There is one for each pair of a local MAC and an Rx queue, so the
 * QPN that a peer has been given decides both. Any of them accepts any peer.
 *
 * Those of the port's own MAC exist from the start, so that a static neighbour entry can name them.
 * The control thread creates the others when ARP or ND first gives them out.
 */

#include "ipoib.h"
#include "port/ibex_raw.h"

/* A failure is logged, so it must not be repeated for each packet. */
#define RETRY_MS 1000

static bool
is_address_qp(const struct ipoib *ipoib, uint16_t mac_index, uint16_t queue)
{
	return ipoib->rxq_count == 0 ||
	       (mac_index == 0 && (queue == 0 || ipoib->borrowed_qpn != 0));
}

static int
receiver_create(struct ipoib_rxq *rxq, uint16_t mac_index)
{
	struct ipoib *ipoib = rxq->ipoib;
	struct ibv_qp_init_attr attr = {
		.send_cq = rxq->cq,
		.recv_cq = rxq->cq,
		.srq = rxq->base->rq.srq,
		.cap = {.max_send_wr = 1, .max_send_sge = 1},
		.qp_type = IBV_QPT_UD,
	};
	struct ibv_qp *qp;
	int ret;

	ibex_dev_set_ring_socket(rxq->base->queue.ctrl->socket);
	qp = ibv_create_qp(ipoib->port->dev->pd, &attr);
	if (qp == NULL)
		return PORT_ERROR(ipoib->port, errno, "create a UD queue pair");
	ret = ipoib_ud_restart(ipoib, qp, rxq);
	if (ret == 0 && !ipoib_table_add_local(&ipoib->table, qp->qp_num, mac_index))
		ret = -ENOSPC;
	if (ret < 0) {
		ibv_destroy_qp(qp);
		return ret;
	}
	rxq->receivers[mac_index] = (struct ipoib_receiver){.verbs = qp};
	return 0;
}

bool
ipoib_receiver_peek(const struct ipoib *ipoib, uint16_t mac_index, uint16_t queue,
		    ipoib_address_t *address)
{
	const struct ibv_qp *qp;

	*address = ipoib->translator.address;
	if (is_address_qp(ipoib, mac_index, queue))
		return true;
	qp = ipoib->rxqs[queue]->receivers[mac_index].verbs;
	if (qp != NULL)
		*address = ipoib_address(&address->gid, qp->qp_num);
	return qp != NULL;
}

int
ipoib_receiver_address(struct ipoib *ipoib, uint16_t mac_index, uint16_t queue,
		       ipoib_address_t *address)
{
	if (ipoib_receiver_peek(ipoib, mac_index, queue, address))
		return 0;
	if (ipoib->now_ms < ipoib->next_receiver_ms ||
	    ibex_queue_is_broken(&ipoib->rxqs[queue]->base->queue))
		return -ENOSPC;
	if (receiver_create(ipoib->rxqs[queue], mac_index) < 0)
		ipoib->next_receiver_ms = ipoib->now_ms + RETRY_MS;
	return ipoib_receiver_peek(ipoib, mac_index, queue, address) ? 0 : -ENOSPC;
}

int
ipoib_receiver_find(const struct ipoib *ipoib, const ipoib_address_t *address)
{
	ipoib_address_t own;

	if (!ipoib_same_gid(&address->gid, &ipoib->translator.address.gid))
		return -ENOENT;
	for (unsigned int queue = 0; queue < RTE_MAX(ipoib->rxq_count, 1U); queue++)
		if (ipoib_receiver_peek(ipoib, 0, queue, &own) && ipoib_same_address(address, &own))
			return 0;
	return ipoib_table_find(&ipoib->table, ipoib_local_key(ipoib_qpn_of(address))) ?: -ENOENT;
}

#define FOREACH_RECEIVER(receiver, rxq) \
	for ((receiver) = (rxq)->receivers; \
	     (receiver) < (rxq)->receivers + (rxq)->ipoib->local.mac_count; (receiver)++) \
		if ((receiver)->verbs != NULL)

/*
 * Restart the marked receivers of a queue, and create that of the port's own MAC if it is missing.
 */
static int
make_ready(struct ipoib_rxq *rxq)
{
	struct ipoib_receiver *receiver;
	ipoib_address_t address;

	FOREACH_RECEIVER(receiver, rxq) {
		int ret = receiver->needs_reset ?
				  ipoib_ud_restart(rxq->ipoib, receiver->verbs, rxq) :
				  0;

		if (ret < 0)
			return ret;
		receiver->needs_reset = false;
	}
	if (ipoib_receiver_peek(rxq->ipoib, 0, rxq->base->queue.index, &address))
		return 0;
	return receiver_create(rxq, 0);
}

void
ipoib_receivers_request_reset(struct ipoib *ipoib)
{
	struct ipoib_receiver *receiver;

	for (unsigned int i = 0; i < ipoib->rxq_count; i++)
		FOREACH_RECEIVER(receiver, ipoib->rxqs[i])
			receiver->needs_reset = true;
	ipoib->receivers_need_reset = true;
}

int
ipoib_receivers_start(struct ipoib *ipoib)
{
	int ret = 0;

	ipoib_receivers_request_reset(ipoib);
	for (unsigned int i = 0; i < ipoib->rxq_count && ret == 0; i++)
		ret = make_ready(ipoib->rxqs[i]);
	if (ret < 0)
		ipoib_receivers_stop(ipoib);
	return ret;
}

void
ipoib_receivers_stop(struct ipoib *ipoib)
{
	struct ipoib_receiver *receiver;

	for (unsigned int i = 0; i < ipoib->rxq_count; i++)
		FOREACH_RECEIVER(receiver, ipoib->rxqs[i])
			ipoib_ud_halt(receiver->verbs, ipoib->rxqs[i]);
}

void
ipoib_receivers_find_failed(struct ipoib_rxq *rxq)
{
	struct ipoib_receiver *receiver;

	FOREACH_RECEIVER(receiver, rxq) {
		if (ipoib_ud_is_in(receiver->verbs, IBV_QPS_RTS))
			continue;
		receiver->needs_reset = true;
		rxq->ipoib->receivers_need_reset = true;
		__atomic_store_n(&rxq->ipoib->port->stats.rx_halted, true, __ATOMIC_RELAXED);
	}
}

void
ipoib_receivers_poll(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->rxq_count; i++) {
		struct ibex_queue_ctrl *ctrl = ipoib->rxqs[i]->base->queue.ctrl;

		/* The event of a receiver names only its Rx queue. */
		if (ctrl->needs_reset)
			ipoib_qps_find_failed(ipoib->rxqs[i]);
		ctrl->needs_reset = false;
	}
	if (!ipoib->receivers_need_reset || ipoib->now_ms < ipoib->next_receiver_ms)
		return;
	ipoib->receivers_need_reset = false;
	for (unsigned int i = 0; i < ipoib->rxq_count; i++) {
		if (ibex_queue_is_broken(&ipoib->rxqs[i]->base->queue)) {
			ipoib->receivers_need_reset = true;
		} else if (make_ready(ipoib->rxqs[i]) < 0) {
			ipoib->receivers_need_reset = true;
			ipoib->next_receiver_ms = ipoib->now_ms + RETRY_MS;
		}
	}
}

void
ipoib_receivers_destroy(struct ipoib_rxq *rxq)
{
	struct ipoib_receiver *receiver;
	bool had_any = false;

	FOREACH_RECEIVER(receiver, rxq) {
		struct ibv_cq *send_cq = receiver->verbs->send_cq;

		ipoib_table_remove_local(&rxq->ipoib->table, receiver->verbs->qp_num,
					 receiver - rxq->receivers);
		ipoib_ud_halt(receiver->verbs, rxq);
		ibex_qp_destroy(receiver->verbs);
		receiver->verbs = NULL;
		if (send_cq != rxq->cq)
			ibv_destroy_cq(send_cq);
		had_any = true;
	}
	if (had_any)
		ipoib_announce_all(rxq->ipoib);
	rxq->ipoib->receivers_need_reset = true;
}
