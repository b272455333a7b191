/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * One verbs context for each RDMA device, shared by all port handles and by the driver, and the
 * distribution of its asynchronous events.
 *
 * A second context has a cost on mlx5: each one allocates a transport domain, and with more than
 * one the kernel turns on the function's local loopback (mlx5_ib_enable_lb() in Linux's
 * drivers/infiniband/hw/mlx5/main.c).
 */

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/mlx5dv.h>

#include "base/loop.h"
#include "device/verbs.h"

struct shared_context {
	LIST_ENTRY(shared_context) next;
	/* libibverbs makes a new ibv_device for a device that has left and returned. */
	struct ibv_device *device;
	struct ibv_context *context;
	unsigned int references; /* 0 while the context is being opened or closed */
	bool has_devx;
	atomic_bool failed;
	struct ibmgmt_loop_ref loop;
	struct ibmgmt_watch watch;

	pthread_mutex_t event_lock; /* guards the rest, and is held while an event is delivered */
	LIST_HEAD(, ibmgmt_verbs_listener) listeners;
	ibmgmt_queue_event_fn watcher;
	void *watcher_arg;
};

/* The lock guards the list and the reference counts. It is not held during a call to a device. */
static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t contexts_changed = PTHREAD_COND_INITIALIZER;
static LIST_HEAD(, shared_context) contexts;

/* libibverbs skips a device whose node is missing, and does not say why. */
static int
explain_unlisted(const char *device, struct rte_ibmgmt_error *error)
{
	return ibmgmt_fail(
		error, -ENODEV,
		"libibverbs finds no uverbs node for %s in /dev/infiniband: run 'modprobe ib_uverbs', install ibverbs-providers, and give a container that folder",
		device);
}

static int
explain_open_failure(struct ibv_device *device, int cause, struct rte_ibmgmt_error *error)
{
	const char *hint = "see the kernel's log";

	if (cause == EACCES || cause == EPERM)
		hint = "give this user, or the container, read and write access to it";
	else if (cause == ENOENT)
		hint = "the uverbs node is missing; give a container /dev/infiniband";
	return ibmgmt_fail(error, cause != 0 ? -cause : -EIO,
			   "cannot open /dev/infiniband/%s of %s (%s): %s", device->dev_name,
			   device->name, strerror(cause), hint);
}

/* These are the events for which ibv_get_async_event() returns a CQ, QP, SRQ or WQ. */
static bool
is_queue_event(enum ibv_event_type type)
{
	switch (type) {
	case IBV_EVENT_CQ_ERR:
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
	case IBV_EVENT_WQ_FATAL:
		return true;
	default:
		return false;
	}
}

static void
deliver(struct shared_context *shared, const struct ibv_async_event *event)
{
	const bool fatal = event->event_type == IBV_EVENT_DEVICE_FATAL;
	const struct ibmgmt_verbs_listener *listener;

	pthread_mutex_lock(&shared->event_lock);
	if (fatal)
		shared->failed = true;
	if (!is_queue_event(event->event_type)) {
		LIST_FOREACH(listener, &shared->listeners, next)
			if (fatal || listener->port_num == event->element.port_num)
				listener->notify(event->event_type, listener->arg);
	} else if (shared->watcher != NULL) {
		shared->watcher(event, shared->watcher_arg);
	}
	pthread_mutex_unlock(&shared->event_lock);
}

/* The descriptor of a device that has left stays readable, so the watch ends with the device. */
static bool
read_event(void *arg)
{
	struct shared_context *shared = arg;
	struct ibv_async_event event;

	errno = 0;
	if (ibv_get_async_event(shared->context, &event) == 0) {
		deliver(shared, &event);
		/* Until this call, whoever destroys the event's queue waits. */
		ibv_ack_async_event(&event);
	} else if (errno != EAGAIN && errno != EINTR) {
		deliver(shared, &(struct ibv_async_event){.event_type = IBV_EVENT_DEVICE_FATAL});
	}
	return !shared->failed;
}

static int
open_context(struct shared_context *shared, struct rte_ibmgmt_error *error)
{
	struct mlx5dv_context_attr devx = {.flags = MLX5DV_CONTEXT_FLAGS_DEVX};
	int ret;

	/* This fails with other providers, and with old firmware. */
	shared->context = mlx5dv_open_device(shared->device, &devx);
	shared->has_devx = shared->context != NULL;
	if (shared->context == NULL)
		shared->context = ibv_open_device(shared->device);
	if (shared->context == NULL)
		return explain_open_failure(shared->device, errno, error);
	/* Destroying a queue withdraws its events, so a read after epoll_wait() may find none. */
	if (fcntl(shared->context->async_fd, F_SETFL, O_NONBLOCK) != 0)
		ret = -errno;
	else
		ret = ibmgmt_watch_start(&shared->watch, shared->context->async_fd, read_event,
					 shared);
	if (ret != 0)
		return ibmgmt_fail(error, ret, "cannot watch %s for events: %s",
				   shared->device->name, strerror(-ret));
	return 0;
}

/*
 * ibv_close_device() has libmlx5 destroy its UARs in the kernel, where a child of fork() shares the
 * context with its parent. So a child only closes its copies of the descriptors.
 */
static void
close_context(struct shared_context *shared)
{
	if (ibmgmt_loop_is_inherited(&shared->loop)) {
		close(shared->context->async_fd);
		close(shared->context->cmd_fd);
	} else {
		ibv_close_device(shared->context);
	}
}

/* The entry stays listed until the context is closed, so that a device never has two. */
static void
destroy_shared(struct shared_context *shared)
{
	ibmgmt_watch_stop(&shared->watch);
	if (shared->context != NULL)
		close_context(shared);
	pthread_mutex_lock(&contexts_lock);
	LIST_REMOVE(shared, next);
	pthread_cond_broadcast(&contexts_changed);
	pthread_mutex_unlock(&contexts_lock);
	ibmgmt_loop_put(&shared->loop);
	free(shared);
}

static struct shared_context *
find_by_device(const struct ibv_device *device)
{
	struct shared_context *shared;

	LIST_FOREACH(shared, &contexts, next)
		if (shared->device == device && !shared->failed &&
		    !ibmgmt_loop_is_inherited(&shared->loop))
			break;
	return shared;
}

/* The caller holds a reference to `context`, so the search succeeds. */
static struct shared_context *
find_by_context(const struct ibv_context *context)
{
	struct shared_context *shared;

	LIST_FOREACH(shared, &contexts, next)
		if (shared->references > 0 && shared->context == context)
			break;
	return shared;
}

static struct shared_context *
shared_of(const struct ibv_context *context)
{
	struct shared_context *shared;

	pthread_mutex_lock(&contexts_lock);
	shared = find_by_context(context);
	pthread_mutex_unlock(&contexts_lock);
	return shared;
}

static int
get_context(struct ibv_device *device, struct ibv_context **context, struct rte_ibmgmt_error *error)
{
	struct shared_context *shared, *fresh = calloc(1, sizeof(*fresh));
	int ret = fresh != NULL ? ibmgmt_loop_get(&fresh->loop, error) : ibmgmt_no_memory(error);

	if (fresh == NULL || ret != 0) {
		free(fresh);
		return ret;
	}
	fresh->device = device;
	pthread_mutex_init(&fresh->event_lock, NULL);

	pthread_mutex_lock(&contexts_lock);
	/* Another thread is opening or closing this device. The kernel bounds that call. */
	while ((shared = find_by_device(device)) != NULL && shared->references == 0)
		pthread_cond_wait(&contexts_changed, &contexts_lock);
	if (shared != NULL)
		shared->references++;
	else
		LIST_INSERT_HEAD(&contexts, fresh, next);
	pthread_mutex_unlock(&contexts_lock);
	if (shared != NULL) {
		ibmgmt_loop_put(&fresh->loop);
		free(fresh);
		*context = shared->context;
		return 0;
	}

	ret = open_context(fresh, error);
	if (ret != 0) {
		destroy_shared(fresh);
		return ret;
	}
	pthread_mutex_lock(&contexts_lock);
	fresh->references = 1;
	pthread_cond_broadcast(&contexts_changed);
	pthread_mutex_unlock(&contexts_lock);
	*context = fresh->context;
	return 0;
}

int
ibmgmt_verbs_get_named(const char *device, struct ibv_context **context,
		       struct rte_ibmgmt_error *error)
{
	struct ibv_device **devices = ibv_get_device_list(NULL), **found = devices;
	int ret;

	*context = NULL;
	if (devices == NULL)
		return explain_unlisted(device, error);
	while (*found != NULL && strcmp(ibv_get_device_name(*found), device) != 0)
		found++;
	ret = *found != NULL ? get_context(*found, context, error) :
			       explain_unlisted(device, error);
	ibv_free_device_list(devices);
	return ret;
}

int
ibmgmt_verbs_get(const struct rte_ibmgmt_port *port, struct ibv_context **context,
		 struct rte_ibmgmt_error *error)
{
	/* Another device may have taken the name of one that failed. */
	const int ret = ibmgmt_port_check_alive(port, error);

	*context = NULL;
	if (ret != 0)
		return ret;
	if (port->verbs == NULL)
		return ibmgmt_verbs_get_named(port->info.device, context, error);
	pthread_mutex_lock(&contexts_lock);
	find_by_context(port->verbs)->references++;
	pthread_mutex_unlock(&contexts_lock);
	*context = port->verbs;
	return 0;
}

void
ibmgmt_verbs_put(struct ibv_context *context)
{
	struct shared_context *shared;
	bool last;

	if (context == NULL)
		return;
	pthread_mutex_lock(&contexts_lock);
	shared = find_by_context(context);
	last = --shared->references == 0;
	pthread_mutex_unlock(&contexts_lock);
	if (last)
		destroy_shared(shared);
}

bool
ibmgmt_verbs_has_devx(const struct ibv_context *context)
{
	return shared_of(context)->has_devx;
}

void
ibmgmt_verbs_watch(struct ibv_context *context, ibmgmt_queue_event_fn fn, void *arg)
{
	struct shared_context *shared = shared_of(context);

	pthread_mutex_lock(&shared->event_lock);
	shared->watcher = fn;
	shared->watcher_arg = arg;
	pthread_mutex_unlock(&shared->event_lock);
}

void
ibmgmt_verbs_listen(const struct ibv_context *context, struct ibmgmt_verbs_listener *listener)
{
	struct shared_context *shared = shared_of(context);

	pthread_mutex_lock(&shared->event_lock);
	LIST_INSERT_HEAD(&shared->listeners, listener, next);
	if (shared->failed)
		listener->notify(IBV_EVENT_DEVICE_FATAL, listener->arg);
	pthread_mutex_unlock(&shared->event_lock);
}

void
ibmgmt_verbs_unlisten(const struct ibv_context *context, struct ibmgmt_verbs_listener *listener)
{
	struct shared_context *shared = shared_of(context);

	pthread_mutex_lock(&shared->event_lock);
	LIST_REMOVE(listener, next);
	pthread_mutex_unlock(&shared->event_lock);
}
