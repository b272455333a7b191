/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A port's events. The kernel's events carry no values, so this file compares the port with its
 * cached state and publishes the differences.
 *
 * Each port has one work item, which does all the reading and calls the subscribers. A callback
 * that blocks therefore delays only the events of its own port.
 */

#include <stdlib.h>
#include <string.h>

#include "device/attributes.h"
#include "device/verbs.h"
#include "ibmgmt_netdev.h"
#include "state/events.h"
#include "state/link_watch.h"

/* Without a verbs context there are no kernel events, so sysfs is polled. */
#define POLL_MS 1000
/* Reading each P_Key takes a firmware command, so the tables are polled less often. */
#define TABLE_POLL_MS 30000
#define FIRST_RETRY_MS 125
#define LONGEST_RETRY_MS 64000

struct subscriber {
	TAILQ_ENTRY(subscriber) next;
	rte_ibmgmt_event_fn callback;
	void *arg;
	uint64_t delivered; /* it gets the events that follow this sequence number */
};

/* An event that waits for the port's work item: the kernel's, or one that the library inferred. */
struct pending_event {
	bool from_kernel;
	enum ibv_event_type kernel_type;
	struct rte_ibmgmt_event inferred;
};

struct ibmgmt_events {
	struct rte_ibmgmt_port *port;
	struct ibmgmt_work work;
	struct ibmgmt_verbs_listener listener;
	struct ibmgmt_link_watch link_watch;
	atomic_bool stopping;

	/* Only the work item uses these. */
	void (*after_stop)(struct rte_ibmgmt_port *port); /* set if a callback closed the port */
	uint8_t reported_state;
	/* the latest read failed, and is to be repeated */
	bool attr_failed, pkeys_failed, gids_failed;
	int retry_ms;
	uint64_t retry_due;
	uint64_t tables_due;
	int gid_count;
	struct rte_ibmgmt_gid *gids;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t callback_returned;
	TAILQ_HEAD(, subscriber) subscribers;
	const struct subscriber *running;
	bool started; /* the first reading of the port is complete, so the work item may run */
	bool device_failed;
	atomic_bool update_requested;
	atomic_bool netdev_changed;
	unsigned int pending_count;
	struct pending_event *pending;
	uint64_t sequence;
	struct rte_ibmgmt_event history[RTE_IBMGMT_EVENT_HISTORY];
};

/* Callbacks may change the list of subscribers, so each search starts from its head. */
static struct subscriber *
next_subscriber(struct ibmgmt_events *events)
{
	struct subscriber *subscriber;

	TAILQ_FOREACH(subscriber, &events->subscribers, next)
		if (subscriber->delivered < events->sequence)
			break;
	return subscriber;
}

static void
publish(struct ibmgmt_events *events, struct rte_ibmgmt_event event)
{
	struct subscriber *subscriber;

	clock_gettime(CLOCK_REALTIME, &event.time);
	pthread_mutex_lock(&events->lock);
	/* This is set under the lock, so that a reopened port inherits the fatal event. */
	if (event.type == RTE_IBMGMT_EVENT_FATAL)
		events->port->failed = true;
	event.sequence = ++events->sequence;
	events->history[(event.sequence - 1) % RTE_IBMGMT_EVENT_HISTORY] = event;
	while (!events->stopping && (subscriber = next_subscriber(events)) != NULL) {
		const struct subscriber call = *subscriber;

		subscriber->delivered = event.sequence;
		events->running = subscriber;
		pthread_mutex_unlock(&events->lock);
		call.callback(events->port, &event, call.arg);
		pthread_mutex_lock(&events->lock);
		events->running = NULL;
		pthread_cond_broadcast(&events->callback_returned);
	}
	pthread_mutex_unlock(&events->lock);
}

static void
publish_values(struct ibmgmt_events *events, enum rte_ibmgmt_event_type type, uint64_t old_value,
	       uint64_t new_value)
{
	publish(events, (struct rte_ibmgmt_event){
				.type = type, .old_value = old_value, .new_value = new_value});
}

static void
fail_device(struct ibmgmt_events *events)
{
	if (!events->port->failed)
		publish_values(events, RTE_IBMGMT_EVENT_FATAL, 0, 0);
}

static void
report_state(struct ibmgmt_events *events, uint8_t state)
{
	const uint8_t old = events->reported_state;

	events->reported_state = state;
	if (state == RTE_IBMGMT_PORT_ACTIVE && old != RTE_IBMGMT_PORT_ACTIVE)
		publish_values(events, RTE_IBMGMT_EVENT_PORT_UP, old, state);
	else if (state != RTE_IBMGMT_PORT_ACTIVE && old == RTE_IBMGMT_PORT_ACTIVE)
		publish_values(events, RTE_IBMGMT_EVENT_PORT_DOWN, old, state);
}

/* Neither mlx4 nor mlx5 raises an event for a new subnet manager, so every event checks for one. */
static int
compare_attributes(struct ibmgmt_events *events)
{
	struct ibmgmt_port_cache *cache = &events->port->cache;
	const struct rte_ibmgmt_port_attr old = cache->attr;
	struct rte_ibmgmt_port_attr new;
	int ret = ibmgmt_port_attr_read(events->port, &new, NULL);

	events->attr_failed = ret != 0;
	if (ret != 0)
		return ret;
	pthread_mutex_lock(&cache->lock);
	cache->attr = new;
	pthread_mutex_unlock(&cache->lock);
	if (new.lid != old.lid)
		publish_values(events, RTE_IBMGMT_EVENT_LID_CHANGE, old.lid, new.lid);
	if (new.sm_lid != old.sm_lid)
		publish_values(events, RTE_IBMGMT_EVENT_SM_CHANGE, old.sm_lid, new.sm_lid);
	return 0;
}

/* A table that the port does not have is no failure. */
static bool
table_read_failed(int count)
{
	return count < 0 && count != -ENOENT;
}

/* The kernel raises an event for every Set of the table, even if nothing has changed. */
static void
compare_pkeys(struct ibmgmt_events *events)
{
	struct ibmgmt_port_cache *cache = &events->port->cache;
	uint16_t *old = cache->pkeys, *new;
	const int old_count = cache->pkey_count;
	const int count = ibmgmt_pkeys_read(events->port, &new);

	events->pkeys_failed = table_read_failed(count);
	if (count < 0)
		return;
	pthread_mutex_lock(&cache->lock);
	cache->pkeys = new;
	cache->pkey_count = count;
	pthread_mutex_unlock(&cache->lock);
	for (int i = 0; i < count; i++) {
		const struct rte_ibmgmt_event event = {
			.type = RTE_IBMGMT_EVENT_PKEY_CHANGE,
			.index = i,
			.old_value = i < old_count ? old[i] : 0,
			.new_value = new[i],
		};

		if (event.old_value != event.new_value)
			publish(events, event);
	}
	free(old);
}

static void
compare_gids(struct ibmgmt_events *events)
{
	struct rte_ibmgmt_gid *new;
	const int count = ibmgmt_gids_read(events->port, &new);

	events->gids_failed = table_read_failed(count);
	if (count < 0)
		return;
	for (int i = 0; i < count; i++) {
		struct rte_ibmgmt_event event = {
			.type = RTE_IBMGMT_EVENT_GID_CHANGE,
			.index = i,
			.new_gid = new[i],
			.new_value = ibmgmt_gid_guid(&new[i]),
		};

		if (i < events->gid_count)
			event.old_gid = events->gids[i];
		event.old_value = ibmgmt_gid_guid(&event.old_gid);
		/*
		 * An unused entry holds the subnet prefix, so ignore it when only the prefix
		 * changes.
		 */
		if ((event.old_value | event.new_value) != 0 &&
		    memcmp(&event.old_gid, &event.new_gid, sizeof(event.new_gid)) != 0)
			publish(events, event);
	}
	free(events->gids);
	events->gids = new;
	events->gid_count = count;
}

static void
handle_port_event(struct ibmgmt_events *events, enum ibv_event_type type)
{
	const struct rte_ibmgmt_port_attr *attr = &events->port->cache.attr;
	const uint16_t old_sm_lid = attr->sm_lid;

	compare_attributes(events);
	/*
	 * On InfiniBand, Linux's ib_cache_event_task() passes no change of the GIDs on. They are
	 * cached there, so every event can look for one.
	 */
	compare_gids(events);
	switch (type) {
	case IBV_EVENT_PORT_ACTIVE:
		/* The table may have been filled without an event while the port was down. */
		compare_pkeys(events);
		report_state(events, RTE_IBMGMT_PORT_ACTIVE);
		break;
	case IBV_EVENT_PORT_ERR:
		/* After a short flap the port is already active, and an event for that follows. */
		report_state(events, attr->state != RTE_IBMGMT_PORT_ACTIVE ? attr->state :
									     RTE_IBMGMT_PORT_DOWN);
		break;
	case IBV_EVENT_CLIENT_REREGISTER:
		publish_values(events, RTE_IBMGMT_EVENT_CLIENT_REREGISTER, old_sm_lid,
			       attr->sm_lid);
		break;
	case IBV_EVENT_PKEY_CHANGE:
		compare_pkeys(events);
		break;
	default:
		break;
	}
}

/* Handle the pending events in their order, and then the failure of the device if it came. */
static void
handle_pending(struct ibmgmt_events *events)
{
	struct pending_event *pending;
	unsigned int count;
	bool device_failed;

	pthread_mutex_lock(&events->lock);
	pending = events->pending;
	count = events->pending_count;
	device_failed = events->device_failed;
	events->pending = NULL;
	events->pending_count = 0;
	pthread_mutex_unlock(&events->lock);
	for (unsigned int i = 0; i < count && !events->stopping; i++) {
		if (pending[i].from_kernel)
			handle_port_event(events, pending[i].kernel_type);
		else
			publish(events, pending[i].inferred);
	}
	free(pending);
	if (device_failed)
		fail_device(events);
}

static void
poll_sysfs(struct ibmgmt_events *events)
{
	const struct rte_ibmgmt_port_attr *attr = &events->port->cache.attr, old = *attr;
	const int ret = compare_attributes(events);

	if (ret == -ENOENT || ret == -ENODEV)
		fail_device(events);
	if (ret != 0)
		return;
	if (ibmgmt_now() >= events->tables_due || attr->state != old.state ||
	    attr->lid != old.lid || attr->sm_lid != old.sm_lid) {
		events->tables_due = ibmgmt_now() + TABLE_POLL_MS * NS_PER_MS;
		compare_pkeys(events);
		compare_gids(events);
	}
	report_state(events, attr->state);
}

/* The kernel reports a change only once, so a read that has failed must be repeated. */
static void
repeat_failed_reads(struct ibmgmt_events *events)
{
	events->retry_ms = RTE_MIN(2 * events->retry_ms, LONGEST_RETRY_MS);
	if (events->attr_failed)
		compare_attributes(events);
	if (events->pkeys_failed)
		compare_pkeys(events);
	if (events->gids_failed)
		compare_gids(events);
}

/* Returns when to repeat the reads that have failed, if any have. */
static uint64_t
plan_retry(struct ibmgmt_events *events)
{
	if (!events->attr_failed && !events->pkeys_failed && !events->gids_failed) {
		events->retry_ms = FIRST_RETRY_MS;
		events->retry_due = IBMGMT_NEVER;
	} else if (events->retry_due == IBMGMT_NEVER) {
		events->retry_due = ibmgmt_now() + events->retry_ms * NS_PER_MS;
	}
	return events->retry_due;
}

static uint64_t
next_run_due(struct ibmgmt_events *events)
{
	if (events->port->verbs == NULL)
		return ibmgmt_now() + POLL_MS * NS_PER_MS;
	return plan_retry(events);
}

static bool
is_watching(const struct ibmgmt_events *events)
{
	return !events->stopping && !events->port->failed;
}

static void
watch_port(void *arg)
{
	struct ibmgmt_events *events = arg;

	if (is_watching(events))
		handle_pending(events);
	if (is_watching(events) && events->port->verbs == NULL) {
		poll_sysfs(events);
	} else if (is_watching(events)) {
		if (atomic_exchange(&events->update_requested, false))
			compare_attributes(events);
		if (atomic_exchange(&events->netdev_changed, false) &&
		    compare_attributes(events) == 0)
			report_state(events, events->port->cache.attr.state);
		if (ibmgmt_now() >= events->retry_due) {
			events->retry_due = IBMGMT_NEVER;
			repeat_failed_reads(events);
		}
	}
	if (events->after_stop != NULL) {
		ibmgmt_work_stop(&events->work);
		events->after_stop(events->port);
	} else if (is_watching(events)) {
		ibmgmt_work_schedule(&events->work, next_run_due(events));
	}
}

/* The caller holds the lock. */
static void
wake(struct ibmgmt_events *events)
{
	if (events->started)
		ibmgmt_work_schedule(&events->work, 0);
}

static void
add_pending(struct ibmgmt_events *events, const struct pending_event *event)
{
	struct pending_event *grown;

	pthread_mutex_lock(&events->lock);
	grown = reallocarray(events->pending, events->pending_count + 1, sizeof(*grown));
	if (grown != NULL) {
		events->pending = grown;
		grown[events->pending_count++] = *event;
		wake(events);
	}
	pthread_mutex_unlock(&events->lock);
	if (grown == NULL)
		IBMGMT_LOG(ERR, "%s: an event was lost for lack of memory",
			   events->port->info.name);
}

/* This runs on the event loop, so it leaves all reading and all callbacks to the work item. */
static void
note_kernel_event(enum ibv_event_type type, void *arg)
{
	struct ibmgmt_events *events = arg;

	if (type != IBV_EVENT_DEVICE_FATAL) {
		add_pending(events,
			    &(struct pending_event){.from_kernel = true, .kernel_type = type});
		return;
	}
	pthread_mutex_lock(&events->lock);
	events->device_failed = true;
	wake(events);
	pthread_mutex_unlock(&events->lock);
}

static void
note_netdev_change(void *arg)
{
	struct ibmgmt_events *events = arg;

	pthread_mutex_lock(&events->lock);
	events->netdev_changed = true;
	wake(events);
	pthread_mutex_unlock(&events->lock);
}

static int
watch_netdev(struct ibmgmt_events *events, struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_port *port = events->port;
	unsigned int index = 0;
	int ret = 0;

	if (port->verbs != NULL && port->info.link_layer == RTE_IBMGMT_LINK_ETHERNET)
		index = ibmgmt_port_netdev(port, NULL);
	if (index != 0)
		ret = ibmgmt_link_watch_start(&events->link_watch, index, note_netdev_change,
					      events);
	if (ret != 0)
		return ibmgmt_fail(error, ret,
				   "cannot watch the netdev of %s (%s): allow AF_NETLINK",
				   port->info.name, strerror(-ret));
	return 0;
}

static void
request_update(struct rte_ibmgmt_port *port)
{
	struct ibmgmt_events *events = port->events;

	pthread_mutex_lock(&events->lock);
	events->update_requested = true;
	wake(events);
	pthread_mutex_unlock(&events->lock);
}

static void
inherit_history(struct ibmgmt_events *events, struct ibmgmt_events *earlier)
{
	pthread_mutex_lock(&earlier->lock);
	events->sequence = earlier->sequence;
	memcpy(events->history, earlier->history, sizeof(events->history));
	pthread_mutex_unlock(&earlier->lock);
}

int
ibmgmt_events_create(struct rte_ibmgmt_port *port, struct ibmgmt_events *earlier,
		     struct rte_ibmgmt_error *error)
{
	struct ibmgmt_events *events = calloc(1, sizeof(*events));
	int ret;

	if (events == NULL)
		return ibmgmt_no_memory(error);
	port->events = events;
	port->cache.request_update = request_update;
	events->port = port;
	pthread_mutex_init(&events->lock, NULL);
	pthread_cond_init(&events->callback_returned, NULL);
	TAILQ_INIT(&events->subscribers);
	if (earlier != NULL)
		inherit_history(events, earlier);
	ibmgmt_work_init(&events->work, watch_port, events);
	/* Listen first, so that no change falls between the first reading and the first event. */
	events->listener = (struct ibmgmt_verbs_listener){
		.port_num = port->info.port_num, .notify = note_kernel_event, .arg = events};
	if (port->verbs != NULL)
		ibmgmt_verbs_listen(port->verbs, &events->listener);

	ret = watch_netdev(events, error) ?: ibmgmt_port_attr_read(port, &port->cache.attr, error);
	if (ret != 0)
		return ret;
	events->reported_state = port->cache.attr.state;
	port->cache.pkey_count = ibmgmt_pkeys_read(port, &port->cache.pkeys);
	events->gid_count = ibmgmt_gids_read(port, &events->gids);
	events->pkeys_failed = table_read_failed(port->cache.pkey_count);
	events->gids_failed = table_read_failed(events->gid_count);
	events->retry_ms = FIRST_RETRY_MS;
	events->retry_due = IBMGMT_NEVER;
	pthread_mutex_lock(&events->lock);
	events->started = true;
	if (events->pending_count > 0 || events->device_failed || events->update_requested ||
	    events->netdev_changed)
		wake(events);
	else
		ibmgmt_work_schedule(&events->work, next_run_due(events));
	pthread_mutex_unlock(&events->lock);
	return 0;
}

void
ibmgmt_events_stop(struct ibmgmt_events *events, void (*after_stop)(struct rte_ibmgmt_port *port))
{
	events->stopping = true;
	if (ibmgmt_work_is_current(&events->work)) {
		events->after_stop = after_stop;
		return;
	}
	ibmgmt_work_stop(&events->work);
	after_stop(events->port);
}

void
ibmgmt_events_destroy(struct ibmgmt_events *events)
{
	struct subscriber *subscriber, *following;

	if (events == NULL)
		return;
	if (events->port->verbs != NULL)
		ibmgmt_verbs_unlisten(events->port->verbs, &events->listener);
	ibmgmt_link_watch_stop(&events->link_watch);
	for (subscriber = TAILQ_FIRST(&events->subscribers); subscriber != NULL;
	     subscriber = following) {
		following = TAILQ_NEXT(subscriber, next);
		free(subscriber);
	}
	free(events->pending);
	free(events->gids);
	free(events);
}

void
ibmgmt_events_post(struct ibmgmt_events *events, const struct rte_ibmgmt_event *event)
{
	add_pending(events, &(struct pending_event){.inferred = *event});
}

static struct subscriber *
find_subscriber(struct ibmgmt_events *events, rte_ibmgmt_event_fn callback, const void *arg)
{
	struct subscriber *subscriber;

	TAILQ_FOREACH(subscriber, &events->subscribers, next)
		if (subscriber->callback == callback && subscriber->arg == arg)
			break;
	return subscriber;
}

int
rte_ibmgmt_event_subscribe(struct rte_ibmgmt_port *port, rte_ibmgmt_event_fn callback, void *arg)
{
	struct ibmgmt_events *events = port->events;
	struct subscriber *subscriber = malloc(sizeof(*subscriber));
	int ret = 0;

	if (subscriber == NULL)
		return -ENOMEM;
	pthread_mutex_lock(&events->lock);
	if (find_subscriber(events, callback, arg) == NULL) {
		*subscriber = (struct subscriber){
			.callback = callback, .arg = arg, .delivered = events->sequence};
		TAILQ_INSERT_TAIL(&events->subscribers, subscriber, next);
	} else {
		free(subscriber);
		ret = -EEXIST;
	}
	pthread_mutex_unlock(&events->lock);
	return ret;
}

int
rte_ibmgmt_event_unsubscribe(struct rte_ibmgmt_port *port, rte_ibmgmt_event_fn callback, void *arg)
{
	struct ibmgmt_events *events = port->events;
	struct subscriber *subscriber;

	pthread_mutex_lock(&events->lock);
	subscriber = find_subscriber(events, callback, arg);
	if (subscriber != NULL) {
		TAILQ_REMOVE(&events->subscribers, subscriber, next);
		while (events->running == subscriber && !ibmgmt_work_is_current(&events->work))
			pthread_cond_wait(&events->callback_returned, &events->lock);
	}
	pthread_mutex_unlock(&events->lock);
	if (subscriber == NULL)
		return -ENOENT;
	free(subscriber);
	return 0;
}

unsigned int
rte_ibmgmt_event_history(struct rte_ibmgmt_port *port, struct rte_ibmgmt_event *history,
			 unsigned int size)
{
	struct ibmgmt_events *events = port->events;
	uint64_t count = RTE_MIN(size, (unsigned int)RTE_IBMGMT_EVENT_HISTORY);

	pthread_mutex_lock(&events->lock);
	count = RTE_MIN(count, events->sequence);
	for (uint64_t i = 0; i < count; i++)
		history[i] =
			events->history[(events->sequence - count + i) % RTE_IBMGMT_EVENT_HISTORY];
	pthread_mutex_unlock(&events->lock);
	return count;
}
