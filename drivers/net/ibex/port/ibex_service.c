/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "ibex_service.h"
#include "ibex_stats.h"

/* One control thread. It ends when its last port leaves. */
struct ibex_service {
	ibex_thread_t thread;
	int wake_fd;
	int longest_pause_ms;
	unsigned int nb_ports;
	struct ibex_port *ports[RTE_MAX_ETHPORTS];
};

/* This guards all services and each port->service. It is never held during a pass. */
static pthread_mutex_t services_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ibex_service *shared_service;

/* Returns the longest pause that the port allows before its next pass. */
static int
port_pass(struct ibex_port *port)
{
	const bool requested =
		__atomic_exchange_n(&port->service_requested, false, __ATOMIC_ACQ_REL);
	bool more;

	ibex_stats_poll(port);
	if (!requested && !port->recovery_pending && !ibex_link_ops(port)->needs_own_thread)
		return IBEX_SERVICE_IDLE_PERIOD_MS;
	more = ibex_queues_poll(port);
	/* A burst that is under way may yet mark a queue of a removed port as running. */
	port->recovery_pending = ibex_port_is_removed(port) || !ibex_queues_recovery_is_idle(port);
	if (more)
		return 0;
	return requested ? IBEX_SERVICE_SHORT_PERIOD_MS : IBEX_SERVICE_IDLE_PERIOD_MS;
}

/* Returns the longest pause that all ports allow, or a negative value once there is no port. */
static int
service_pass(struct ibex_service *service)
{
	int pause_ms = service->longest_pause_ms;

	pthread_mutex_lock(&services_lock);
	for (size_t i = 0; i < RTE_DIM(service->ports); i++) {
		struct ibex_port *port = service->ports[i];
		int allowed_ms;

		/* Skip a port that another thread is changing, so that it delays no other. */
		if (port == NULL || pthread_mutex_trylock(&port->service_lock) != 0)
			continue;
		pthread_mutex_unlock(&services_lock);
		allowed_ms = port_pass(port);
		pause_ms = RTE_MIN(pause_ms, allowed_ms);
		pthread_mutex_unlock(&port->service_lock);
		pthread_mutex_lock(&services_lock);
	}
	if (service->nb_ports == 0)
		pause_ms = -1;
	pthread_mutex_unlock(&services_lock);
	return pause_ms;
}

/*
 * A recovery alternates between this thread and the datapath lcore. So after a request the pause
 * starts short, and doubles with each pass. A queue that the application never polls then causes no
 * more wake-ups than a healthy one.
 */
static ibex_thread_result_t
service_loop(void *context)
{
	struct ibex_service *service = context;
	struct pollfd wake = {.fd = service->wake_fd, .events = POLLIN};
	int pause_ms = service->longest_pause_ms;
	int allowed_ms;
	eventfd_t count;

	while ((allowed_ms = service_pass(service)) >= 0) {
		const int doubled_ms = RTE_MAX(2 * pause_ms, IBEX_SERVICE_SHORT_PERIOD_MS);

		pause_ms = RTE_MIN(allowed_ms, doubled_ms);
		if (poll(&wake, 1, pause_ms) > 0)
			eventfd_read(service->wake_fd, &count);
	}
	return 0;
}

/*
 * The caller holds services_lock. The new thread waits for that lock, and so does not end for lack
 * of a port before the caller has added one.
 */
static struct ibex_service *
service_create(const struct ibex_port *port, bool shared, int *ret)
{
	struct ibex_service *service = calloc(1, sizeof(*service));
	char name[RTE_MAX_THREAD_NAME_LEN] = "ibex-ctl";

	if (service != NULL)
		service->wake_fd = eventfd(0, EFD_CLOEXEC);
	if (service == NULL || service->wake_fd < 0) {
		*ret = PORT_ERROR(port, errno, "start the control thread");
		free(service);
		return NULL;
	}
	service->longest_pause_ms =
		shared ? IBEX_SERVICE_IDLE_PERIOD_MS : IBEX_SERVICE_SHORT_PERIOD_MS;
	if (!shared)
		snprintf(name, sizeof(name), "ibex-ctl-%u", port->data->port_id);
	*ret = ibex_thread_create(&service->thread, name, service_loop, service);
	if (*ret == 0)
		return service;
	PORT_LOG(ERR, port, "cannot start the control thread (%s): see ulimit -u", strerror(-*ret));
	close(service->wake_fd);
	free(service);
	return NULL;
}

int
ibex_service_start(struct ibex_port *port)
{
	const bool shared = !ibex_link_ops(port)->needs_own_thread;
	struct ibex_service *service;
	int ret = 0;

	pthread_mutex_lock(&services_lock);
	service = shared && shared_service != NULL ? shared_service :
						     service_create(port, shared, &ret);
	if (service != NULL) {
		if (shared)
			shared_service = service;
		service->ports[port->data->port_id] = port;
		service->nb_ports++;
		port->service = service;
		/* The device may have failed before the port had a thread to tell. */
		if (ibex_port_is_removed(port))
			ibex_port_request_service(port);
	}
	pthread_mutex_unlock(&services_lock);
	return ret;
}

void
ibex_service_stop(struct ibex_port *port)
{
	struct ibex_service *service;
	bool last = false;

	pthread_mutex_lock(&services_lock);
	service = port->service;
	port->service = NULL;
	if (service != NULL) {
		service->ports[port->data->port_id] = NULL;
		last = --service->nb_ports == 0;
	}
	if (last && service == shared_service)
		shared_service = NULL;
	pthread_mutex_unlock(&services_lock);

	/* Wait for the pass that may be under way. */
	pthread_mutex_lock(&port->service_lock);
	pthread_mutex_unlock(&port->service_lock);
	if (!last)
		return;
	eventfd_write(service->wake_fd, 1);
	ibex_thread_join(service->thread);
	close(service->wake_fd);
	free(service);
}

void
ibex_service_run(struct ibex_port *port)
{
	bool started;

	pthread_mutex_lock(&port->service_lock);
	pthread_mutex_lock(&services_lock);
	started = port->service != NULL;
	pthread_mutex_unlock(&services_lock);
	if (started) {
		ibex_port_request_service(port);
		port_pass(port);
	}
	pthread_mutex_unlock(&port->service_lock);
}

/* Each CQ and SRQ of a queue has that queue as its context. The CQs of steering have none. */
static struct ibex_queue *
queue_of_event(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return event->element.cq->cq_context;
	case IBV_EVENT_WQ_FATAL:
		return event->element.wq->cq->cq_context;
	case IBV_EVENT_SRQ_ERR:
		return event->element.srq->srq_context;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
		return event->element.qp->send_cq != NULL ? event->element.qp->send_cq->cq_context :
							    NULL;
	default:
		return NULL;
	}
}

/* A new UD QP would have a new QPN, which peers do not know. So a failed one is only reset. */
static bool
reset_suffices(const struct ibv_async_event *event)
{
	return event->event_type != IBV_EVENT_CQ_ERR && event->event_type != IBV_EVENT_WQ_FATAL &&
	       event->event_type != IBV_EVENT_SRQ_ERR && event->element.qp->qp_type == IBV_QPT_UD;
}

/*
 * This runs on the library's event thread. A thread that destroys the event's object waits for it
 * to return, perhaps with the port's locks held, so it takes none of them.
 */
void
ibex_service_on_event(const struct ibv_async_event *event, void *unused __rte_unused)
{
	struct ibex_queue *queue = queue_of_event(event);
	uint8_t request;

	if (queue == NULL)
		return;
	request = reset_suffices(event) ? IBEX_EVENT_RESET : IBEX_EVENT_REBUILD;
	/*
	 * The event is recorded even if the queue is broken, because a rebuild that is under way
	 * may have created the failed object. ibex_queue_begin_create() clears the events of the
	 * old objects.
	 */
	if (__atomic_fetch_or(&queue->ctrl->events, request, __ATOMIC_ACQ_REL) == 0 &&
	    !ibex_queue_is_broken(queue) && ibex_queue_should_log_restart(queue))
		PORT_LOG(WARNING, queue->port, "restarting %s queue %u: %s",
			 ibex_direction_name(queue->direction), queue->index,
			 ibv_event_type_str(event->event_type));
	ibex_port_request_service(queue->port);
	pthread_mutex_lock(&services_lock);
	if (queue->port->service != NULL)
		eventfd_write(queue->port->service->wake_fd, 1);
	pthread_mutex_unlock(&services_lock);
}
