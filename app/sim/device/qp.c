/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The states of queues and QPs, and how a packet finds its QP by number. */

#include <string.h>
#include <sys/mman.h>

#include "device/mlx4.h"

#define QP_TABLE_BYTES (LAB_QPS * sizeof(struct qp *))

/* The QPs of this process. A function's table is mapped when its first QP is created. */
static struct qp **local_qps[LAB_MAX_FUNCTIONS];

uint16_t
dbrec_read(const uint32_t *dbrec)
{
	uint16_t produced = be32toh(__atomic_load_n(dbrec, __ATOMIC_ACQUIRE));

	device_host->dma_done(dbrec, sizeof(*dbrec));
	return produced;
}

void
queue_set_state(struct queue *queue, enum queue_state state)
{
	bool fails = state == QUEUE_ERROR && queue->state != QUEUE_ERROR;
	bool recovers = state != QUEUE_ERROR && queue->state == QUEUE_ERROR;

	if (queue->entries == 0 && queue->srq == NULL)
		return;
	queue->state = state;
	queue->error_cqe_written &= state == QUEUE_ERROR;
	queue->is_fatal &= state == QUEUE_ERROR;
	if (state == QUEUE_RESET) {
		queue->consumed = 0;
		queue->unreported = 0;
		if (queue->qp != NULL && queue->qp->sender != NULL)
			queue->qp->sender->idle_dbrec = NULL;
	}
	/* The WQEs of an SRQ are not flushed, because the other QPs go on using them. */
	if (queue->srq != NULL && fails)
		device_host->event(queue->owner, DEVICE_EVENT_LAST_WQE);
	if (queue->srq != NULL || !queue->receives)
		return;
	if (fails)
		LIST_INSERT_HEAD(&queue->context->flushing, queue, link);
	if (recovers)
		LIST_REMOVE(queue, link);
}

void
queue_fail_fatally(struct queue *queue, enum queue_fault fault)
{
	if (fault == QUEUE_FAULT_CQ) {
		cq_flush(queue->cq);
		queue->cq->overrun = true;
		device_host->event(queue->cq->owner, DEVICE_EVENT_CQ_ERROR);
	}
	device_host->event(queue->owner, DEVICE_EVENT_QUEUE_FATAL);
	queue_set_state(queue, QUEUE_ERROR);
	queue->is_fatal = true;
	/* Both queues of a UD QP fail together. */
	if (queue_is_datagram(queue)) {
		queue_set_state(&queue->qp->sq, QUEUE_ERROR);
		queue_set_state(&queue->qp->rq, QUEUE_ERROR);
	}
}

static bool
map_qp_table(const struct lab_device *device)
{
	struct qp ***table = &local_qps[lab_device_index(lab_function(device))];
	void *mapped;

	if (*table != NULL)
		return true;
	mapped = mmap(NULL, QP_TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		      0);
	if (mapped == MAP_FAILED)
		return false;
	*table = mapped;
	return true;
}

static struct qp **
local_slot(const struct lab_device *device, uint32_t qpn)
{
	return &local_qps[lab_device_index(lab_function(device))][qpn % LAB_QPS];
}

bool
qp_init(struct qp *qp, struct device_context *context)
{
	struct lab_device *device = context->device;

	qp->context = context;
	qp->sq.device = qp->rq.device = device;
	qp->congested_context = -1;
	if (!map_qp_table(device))
		return false;
	lab_lock();
	for (unsigned int tries = 0; tries < LAB_QPS && qp->number == 0; tries++) {
		uint32_t qpn = lab_next_queue_number(device);

		if (device->qps[qpn % LAB_QPS].qpn != 0)
			continue;
		device->qps[qpn % LAB_QPS] = (struct lab_qp){qpn, context->id};
		*local_slot(device, qpn) = qp;
		qp->number = qp->source_qpn = qpn;
	}
	lab_unlock();
	if (qp->number == 0)
		lab_report(device, "a device holds %d queue pairs", LAB_QPS);
	return qp->number != 0;
}

static void
add_queue(struct qp *qp, struct queue *queue, struct pd *pd, void *owner)
{
	queue->context = qp->context;
	queue->device = qp->context->device;
	queue->owner = owner;
	queue->qp = qp;
	queue->number = qp->number;
	queue->pd = pd;
}

void
qp_add_queues(struct qp *qp, struct pd *pd, void *owner)
{
	add_queue(qp, &qp->sq, pd, owner);
	add_queue(qp, &qp->rq, pd, owner);
	qp->rq.receives = true;
	if (qp->sq.entries == 0)
		return;
	qp->sender = &qp->context->senders[qp->context->sender_count++];
	*qp->sender = (struct sender){.qp = qp};
	if (qp->uar != NULL)
		qp->uar->send_queues++;
}

void
qp_set_state(struct qp *qp, enum ibv_qp_state state)
{
	qp->state = state;
	if (state == IBV_QPS_RESET || state == IBV_QPS_ERR) {
		queue_set_state(&qp->sq, state == IBV_QPS_ERR ? QUEUE_ERROR : QUEUE_RESET);
		queue_set_state(&qp->rq, state == IBV_QPS_ERR ? QUEUE_ERROR : QUEUE_RESET);
	}
	if (state == IBV_QPS_RESET && qp->uar != NULL)
		device_host->reset_doorbell(qp);
	if (state == IBV_QPS_RTR)
		queue_set_state(&qp->rq, QUEUE_READY);
	if (state == IBV_QPS_RTS)
		queue_set_state(&qp->sq, QUEUE_READY);
	/*
	 * An adapter flushes a send queue even while its link is paused, so do not wait for a pass.
	 */
	if (state == IBV_QPS_ERR && qp->sq.entries > 0) {
		if (qp->uar != NULL)
			send_run(qp);
		else
			mlx4_send_run(qp);
		cq_flush(qp->sq.cq);
		engine_unlock_lab();
	}
}

const char *const qp_state_names[] = {"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR"};

enum ibv_qp_state
qp_actual_state(const struct qp *qp)
{
	if (qp->rq.state == QUEUE_ERROR || qp->state == IBV_QPS_ERR)
		return IBV_QPS_ERR;
	return qp->sq.state == QUEUE_ERROR ? IBV_QPS_SQE : qp->state;
}

void
qp_fini(struct qp *qp)
{
	struct lab_device *device = qp->context->device;

	queue_set_state(&qp->rq, QUEUE_RESET);
	if (qp->sender != NULL) {
		*qp->sender = qp->context->senders[--qp->context->sender_count];
		qp->sender->qp->sender = qp->sender;
	}
	if (qp->sq.entries > 0 && qp->uar != NULL)
		qp->uar->send_queues--;
	*local_slot(device, qp->number) = NULL;
	lab_lock();
	device->qps[qp->number % LAB_QPS].qpn = 0;
	lab_unlock();
}

void
qp_forget_all(void)
{
	for (unsigned int i = 0; i < LAB_MAX_FUNCTIONS; i++)
		if (local_qps[i] != NULL)
			memset(local_qps[i], 0, QP_TABLE_BYTES);
}

struct qp *
qp_find_local(const struct lab_device *device, uint32_t qpn)
{
	struct qp *const *table = local_qps[lab_device_index(lab_function(device))];
	struct qp *qp = table != NULL ? table[qpn % LAB_QPS] : NULL;

	return qp != NULL && qp->number == qpn && !context_is_dead(qp->context) ? qp : NULL;
}

void
qp_forward(struct qp *sender, struct lab_device *device, uint32_t qpn, const struct packet *packet)
{
	const int congested = inbox_put(device, qpn, packet);

	if (congested >= 0)
		sender->congested_context = congested;
}

bool
qp_is_congested(struct qp *sender)
{
	if (sender->congested_context >= 0 && !inbox_is_congested(sender->congested_context))
		sender->congested_context = -1;
	return sender->congested_context >= 0;
}
