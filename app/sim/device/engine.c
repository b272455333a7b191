/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* One pass over the queues of this process, and the adapter's free-running clock. */

#include <time.h>

#include "device/mlx4.h"

const struct device_host *device_host;

static struct {
	pthread_mutex_t lock;
	unsigned int waiters;
	LIST_HEAD(, device_context) contexts;
	/* The state of the current pass. */
	bool holds_lab;
	int packets;
} engine = {.lock = PTHREAD_MUTEX_INITIALIZER};

static __thread int saved_cancel_state __attribute__((tls_model("initial-exec")));

void
engine_lock(void)
{
	/* Like a system call, a verbs call must not be cancelled halfway. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel_state);
	__atomic_add_fetch(&engine.waiters, 1, __ATOMIC_RELAXED);
	pthread_mutex_lock(&engine.lock);
	__atomic_sub_fetch(&engine.waiters, 1, __ATOMIC_RELAXED);
}

void
engine_unlock(void)
{
	pthread_mutex_unlock(&engine.lock);
	pthread_setcancelstate(saved_cancel_state, NULL);
}

bool
engine_has_waiters(void)
{
	return __atomic_load_n(&engine.waiters, __ATOMIC_RELAXED) > 0;
}

void
engine_lock_lab(void)
{
	if (!engine.holds_lab)
		lab_lock();
	engine.holds_lab = true;
}

void
engine_unlock_lab(void)
{
	if (engine.holds_lab)
		lab_unlock();
	engine.holds_lab = false;
}

void
engine_count_packet(void)
{
	engine.packets++;
}

int
engine_packets_in_pass(void)
{
	return engine.packets;
}

void
clock_advance(struct device_context *context)
{
	struct timespec now;

	if (context->clock == NULL)
		return;
	clock_gettime(CLOCK_MONOTONIC, &now);
	__atomic_store_n(context->clock, htobe64(now.tv_sec * UINT64_C(1000000000) + now.tv_nsec),
			 __ATOMIC_RELAXED);
}

void
clock_stamp(struct device_context *context, struct cqe *cqe)
{
	clock_advance(context);
	if (context->clock != NULL)
		memcpy((uint8_t *)cqe + offsetof(struct cqe, timestamp), context->clock,
		       sizeof(*context->clock));
}

static void
deliver_queued(struct lab_device *device, uint32_t qpn, const struct packet *packet)
{
	struct qp *qp = qp_find_local(device, qpn);
	struct frame frame;

	engine_count_packet();
	if (qp == NULL) {
		device->port.counters[COUNTER_rx_no_queue_pair]++;
	} else if (packet->header_bytes > 0) {
		datagram_receive(qp, packet);
	} else {
		frame_parse(&frame, packet->data, packet->length);
		ethernet_receive(qp, &frame, packet->flow_tag);
	}
}

bool
engine_drain_inbox(struct device_context *context)
{
	if (inbox_is_empty(context->id))
		return false;
	engine_lock_lab();
	return inbox_drain(context->id, deliver_queued);
}

static bool
run_sender(struct sender *sender)
{
	struct qp *qp = sender->qp;
	bool worked;

	if (sender->idle_dbrec != NULL && dbrec_read(sender->idle_dbrec) == sender->consumed)
		return false;
	if (qp->context->device->model.mlx4)
		return mlx4_send_run(qp);
	worked = send_run(qp);
	/* Strict doorbells are checked even while the doorbell record shows no work. */
	if (qp->sq.state != QUEUE_RESET && !lab->options.strict_doorbell) {
		sender->idle_dbrec = qp->sq.dbrec;
		sender->consumed = qp->sq.consumed;
	}
	return worked;
}

static bool
run_queues(struct device_context *context)
{
	bool worked = engine_drain_inbox(context);
	struct queue *rq;

	/* A dead context still drains its inbox, or its senders would wait for ever. */
	if (context_is_dead(context))
		return worked;
	clock_advance(context);
	for (unsigned int i = context->sender_count; i-- > 0;)
		worked |= run_sender(&context->senders[i]);
	LIST_FOREACH(rq, &context->flushing, link)
		worked |= receive_flush(rq);
	return worked;
}

bool
engine_run_pass(void)
{
	struct device_context *context;
	bool worked = false;
	struct cq *cq;

	engine.packets = 0;
	LIST_FOREACH(context, &engine.contexts, link)
		worked |= run_queues(context);
	/*
	 * Write the CQEs before releasing the lab's lock. Otherwise an adapter could die after it
	 * counted a packet as sent, and before it wrote that packet's CQE.
	 */
	LIST_FOREACH(context, &engine.contexts, link)
		if (!context_is_dead(context))
			LIST_FOREACH(cq, &context->cqs, link)
				cq_flush(cq);
	engine_unlock_lab();
	return worked;
}

bool
engine_is_flushing(void)
{
	const struct device_context *context;

	LIST_FOREACH(context, &engine.contexts, link)
		if (!LIST_EMPTY(&context->flushing))
			return true;
	return false;
}

void
engine_add_context(struct device_context *context)
{
	engine_lock();
	LIST_INSERT_HEAD(&engine.contexts, context, link);
	engine_unlock();
}

void
engine_remove_context(struct device_context *context)
{
	engine_lock();
	LIST_REMOVE(context, link);
	/*
	 * Its QPs stay in the tables until they are destroyed. Mark it dead, so senders skip them.
	 */
	context->generation--;
	engine_unlock();
	device_host->stop();
}

uint64_t
engine_pinned_bytes(void)
{
	const struct device_context *context;
	uint64_t bytes = 0;

	LIST_FOREACH(context, &engine.contexts, link)
		if (!context_is_dead(context))
			bytes += context->pinned_bytes;
	return bytes;
}

bool
engine_has_contexts(void)
{
	return !LIST_EMPTY(&engine.contexts);
}

void
engine_forget_contexts(void)
{
	LIST_INIT(&engine.contexts);
	qp_forget_all();
	engine.waiters = 0;
}
