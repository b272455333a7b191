/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The asynchronous events of a port's queues. The library reports those of the port itself. */

#include <fcntl.h>
#include <poll.h>

#include <rte_cycles.h>

#include "ibex_port.h"

/* Each CQ of a queue has that queue as its context. The QPs of steering rules have none. */
static struct ibex_queue *
queue_of_event(const struct ibex_port *port, const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return event->element.cq->cq_context;
	case IBV_EVENT_WQ_FATAL:
		return event->element.wq->cq->cq_context;
	case IBV_EVENT_SRQ_ERR:
		return ibex_queue_peek(port, IBEX_RX, 0);
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		return event->element.qp->send_cq != NULL ? event->element.qp->send_cq->cq_context :
							    NULL;
	default:
		return NULL;
	}
}

/* Peers know the number of a UD QP, so one whose CQs are sound only goes through reset. */
static bool
reset_suffices(const struct ibv_async_event *event)
{
	return event->event_type != IBV_EVENT_CQ_ERR && event->event_type != IBV_EVENT_WQ_FATAL &&
	       event->event_type != IBV_EVENT_SRQ_ERR && event->element.qp->qp_type == IBV_QPT_UD;
}

static void
handle_event(struct ibex_port *port, const struct ibv_async_event *event)
{
	struct ibex_queue *queue = queue_of_event(port, event);

	if (queue == NULL || ibex_queue_is_broken(queue))
		return;
	if (ibex_queue_should_log_restart(queue))
		PORT_LOG(WARNING, port, "restarting %s queue %u: %s",
			 ibex_direction_name(queue->direction), queue->index,
			 ibv_event_type_str(event->event_type));
	if (reset_suffices(event))
		queue->needs_reset = true;
	else
		ibex_queue_set_broken(queue, true);
}

int
ibex_async_open(struct ibex_port *port)
{
	/* Destroying an object takes its events back, so a read after poll() may find none. */
	if (fcntl(port->adapter.context->async_fd, F_SETFL, O_NONBLOCK) < 0)
		return ibex_refusal(port, errno, "prepare for the events of the queues");
	return 0;
}

void
ibex_async_wait(struct ibex_port *port, int timeout_ms)
{
	struct pollfd file = {.fd = port->adapter.context->async_fd, .events = POLLIN};
	struct ibv_async_event event;

	if (poll(&file, 1, timeout_ms) <= 0)
		return;
	/* The file of a device that has gone stays ready, and yields nothing. */
	if (ibv_get_async_event(port->adapter.context, &event) != 0) {
		rte_delay_us_sleep(timeout_ms * 1000);
		return;
	}
	handle_event(port, &event);
	/* Until this call, whoever destroys the object waits. */
	ibv_ack_async_event(&event);
}
