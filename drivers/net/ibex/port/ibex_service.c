/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "ibex_guard.h"
#include "ibex_service.h"
#include "ibex_stats.h"

/*
 * A recovery alternates between the control thread and the datapath lcore. The thread of an
 * Ethernet port waits this many passes for the lcore's step, and then leaves the waiting to the
 * monitor.
 */
#define RECOVERY_PASSES 10

/* It ends when its last port leaves. */
struct monitor {
	ibex_thread_t thread;
	int wake_fd;
	unsigned int nb_ports;
	struct ibex_port *ports[RTE_MAX_ETHPORTS];
};

/* Its holder never waits for a port's lock. */
static pthread_mutex_t monitor_lock = PTHREAD_MUTEX_INITIALIZER;
static struct monitor *current_monitor;

static bool
is_in_service(const struct ibex_port *port)
{
	return __atomic_load_n(&port->in_service, __ATOMIC_ACQUIRE);
}

/* The caller holds service_lock. Returns whether the link type has more work waiting. */
static bool
port_pass(struct ibex_port *port)
{
	bool more;

	/* An exchange, unlike a store, cannot move behind the reads of the queues' states. */
	(void)__atomic_exchange_n(&port->service_requested, false, __ATOMIC_ACQ_REL);
	ibex_stats_poll(port);
	more = ibex_queues_poll(port);
	port->recovery_pending = ibex_port_is_removed(port) || !ibex_queues_recovery_is_idle(port);
	return more;
}

static ibex_thread_result_t
control_loop(void *context)
{
	struct ibex_port *port = context;
	bool running = true;

	for (uint64_t passes = 1; running; passes++) {
		bool more;

		pthread_mutex_lock(&port->service_lock);
		more = is_in_service(port) && port_pass(port);
		running = is_in_service(port) &&
			  (ibex_link_ops(port)->always_polls ||
			   (port->recovery_pending && passes < RECOVERY_PASSES));
		port->control_running = running;
		pthread_mutex_unlock(&port->service_lock);
		if (running && !more)
			rte_delay_us_sleep(IBEX_SERVICE_PERIOD_MS * 1000);
	}
	return 0;
}

/* The caller holds service_lock, and no earlier control thread of the port is running. */
static int
control_start(struct ibex_port *port)
{
	char name[RTE_MAX_THREAD_NAME_LEN];
	int ret;

	if (port->control_joinable)
		ibex_thread_join(port->control_thread);
	snprintf(name, sizeof(name), "ibex-ctl-%u", port->data->port_id);
	ret = ibex_thread_create(&port->control_thread, name, control_loop, port);
	port->control_joinable = port->control_running = ret == 0;
	return ret;
}

/* Whether net_mlx5, with or without a bond, or net_mlx4 would give the port this name. */
static bool
names_same_function(const char *name, const struct rte_ibmgmt_port_info *info)
{
	char bond[2 * RTE_IBMGMT_NAME_SIZE], mlx4[2 * RTE_IBMGMT_NAME_SIZE];

	snprintf(bond, sizeof(bond), "%s_%s", info->pci_address, info->device);
	snprintf(mlx4, sizeof(mlx4), "%s port %u", info->device, info->port_num);
	return strcmp(name, info->pci_address) == 0 || strcmp(name, bond) == 0 ||
	       strcmp(name, mlx4) == 0;
}

/*
 * The steering rules of another driver can outrank the port's. It may start later than the port,
 * and ethdev has no event for a start, so the monitor polls.
 */
static void
look_for_rival(struct ibex_port *port)
{
	const struct rte_ibmgmt_port_info *info = rte_ibmgmt_port_info(port->mgmt);

	for (uint16_t id = rte_eth_find_next(0); id < RTE_MAX_ETHPORTS && !port->has_rival;
	     id = rte_eth_find_next(id + 1)) {
		const struct rte_eth_dev_data *other = rte_eth_devices[id].data;

		if (ibex_guard_covers(id) || other == NULL || !other->dev_started ||
		    !names_same_function(other->name, info))
			continue;
		port->has_rival = true;
		PORT_LOG(WARNING, port,
			 "another driver has started the same function as port %u, and either may "
			 "take the other's frames: keep it away with -b %s or --no-pci",
			 id, info->pci_address);
	}
}

/* The caller holds service_lock. */
static void
monitor_port(struct ibex_port *port)
{
	const bool has_work = __atomic_load_n(&port->service_requested, __ATOMIC_ACQUIRE) ||
			      (port->recovery_pending && ibex_queues_await_control(port));

	ibex_stats_poll(port);
	look_for_rival(port);
	/*
	 * If the process can have no more threads, a delay of the other ports is the lesser harm.
	 */
	if (has_work && !port->control_running && control_start(port) < 0)
		port_pass(port);
}

/* Returns false once the monitor has no port. */
static bool
monitor_pass(struct monitor *monitor)
{
	bool has_ports;

	pthread_mutex_lock(&monitor_lock);
	for (size_t i = 0; i < RTE_DIM(monitor->ports); i++) {
		struct ibex_port *port = monitor->ports[i];

		/* Skip a port that another thread is working on, so that it delays no other. */
		if (port == NULL || pthread_mutex_trylock(&port->service_lock) != 0)
			continue;
		pthread_mutex_unlock(&monitor_lock);
		monitor_port(port);
		pthread_mutex_unlock(&port->service_lock);
		pthread_mutex_lock(&monitor_lock);
	}
	has_ports = monitor->nb_ports > 0;
	pthread_mutex_unlock(&monitor_lock);
	return has_ports;
}

static ibex_thread_result_t
monitor_loop(void *context)
{
	struct monitor *monitor = context;
	struct pollfd wake = {.fd = monitor->wake_fd, .events = POLLIN};
	eventfd_t count;

	while (monitor_pass(monitor))
		if (poll(&wake, 1, IBEX_MONITOR_PERIOD_MS) > 0)
			eventfd_read(monitor->wake_fd, &count);
	return 0;
}

/*
 * The caller holds monitor_lock. The new thread waits for that lock, and so does not end for lack
 * of a port before the caller has added one.
 */
static int
monitor_create(void)
{
	struct monitor *monitor = calloc(1, sizeof(*monitor));
	int ret;

	if (monitor == NULL)
		return -ENOMEM;
	monitor->wake_fd = eventfd(0, EFD_CLOEXEC);
	ret = monitor->wake_fd < 0 ?
		      -errno :
		      ibex_thread_create(&monitor->thread, "ibex-monitor", monitor_loop, monitor);
	if (ret == 0) {
		current_monitor = monitor;
		return 0;
	}
	if (monitor->wake_fd >= 0)
		close(monitor->wake_fd);
	free(monitor);
	return ret;
}

static int
monitor_add(struct ibex_port *port)
{
	int ret;

	pthread_mutex_lock(&monitor_lock);
	ret = current_monitor == NULL ? monitor_create() : 0;
	if (current_monitor != NULL) {
		current_monitor->ports[port->data->port_id] = port;
		current_monitor->nb_ports++;
	}
	pthread_mutex_unlock(&monitor_lock);
	return ret;
}

static void
monitor_remove(const struct ibex_port *port)
{
	struct monitor *monitor;
	bool last;

	pthread_mutex_lock(&monitor_lock);
	monitor = current_monitor;
	monitor->ports[port->data->port_id] = NULL;
	last = --monitor->nb_ports == 0;
	if (last)
		current_monitor = NULL;
	pthread_mutex_unlock(&monitor_lock);
	if (!last)
		return;
	eventfd_write(monitor->wake_fd, 1);
	ibex_thread_join(monitor->thread);
	close(monitor->wake_fd);
	free(monitor);
}

int
ibex_service_start(struct ibex_port *port)
{
	int ret;

	pthread_mutex_lock(&port->service_lock);
	port->has_rival = false;
	ret = ibex_link_ops(port)->always_polls ? control_start(port) : monitor_add(port);
	__atomic_store_n(&port->in_service, ret == 0, __ATOMIC_RELEASE);
	pthread_mutex_unlock(&port->service_lock);
	if (ret < 0)
		PORT_LOG(ERR, port, "cannot start the control thread (%s): see ulimit -u and -n",
			 strerror(-ret));
	/* The device may have failed before the port had a thread to tell. */
	if (ibex_port_is_removed(port))
		ibex_port_request_service(port);
	return ret;
}

void
ibex_service_stop(struct ibex_port *port)
{
	bool joinable;

	if (!__atomic_exchange_n(&port->in_service, false, __ATOMIC_ACQ_REL))
		return;
	if (!ibex_link_ops(port)->always_polls)
		monitor_remove(port);
	/* This waits for the monitor, which may be starting a thread, and for a pass under way. */
	pthread_mutex_lock(&port->service_lock);
	joinable = port->control_joinable;
	port->control_joinable = false;
	pthread_mutex_unlock(&port->service_lock);
	if (joinable)
		ibex_thread_join(port->control_thread);
}

void
ibex_service_run(struct ibex_port *port)
{
	pthread_mutex_lock(&port->service_lock);
	if (is_in_service(port))
		port_pass(port);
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
	pthread_mutex_lock(&monitor_lock);
	if (current_monitor != NULL)
		eventfd_write(current_monitor->wake_fd, 1);
	pthread_mutex_unlock(&monitor_lock);
}
