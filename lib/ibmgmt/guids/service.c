/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The alias GUID API, and the background service that keeps a port's table as requested. */

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "device/attributes.h"
#include "guids/guids.h"

/* The multicast bit and the locally administered bit, in the first byte of an EUI-64. */
#define GUID_GROUP_BIT (UINT64_C(1) << 56)
#define GUID_LOCAL_BIT (UINT64_C(1) << 57)

uint64_t
ibmgmt_guid_random(void)
{
	uint64_t guid;

	/*
	 * rte_rand() would give the same GUID on hosts that seed it alike. getrandom() never
	 * returns fewer bytes than asked for in a request this small, and the `!` silences
	 * warn_unused_result.
	 */
	RTE_SET_USED(!getrandom(&guid, sizeof(guid), 0));
	return (guid & ~GUID_GROUP_BIT) | GUID_LOCAL_BIT;
}

static int
read_table(struct ibmgmt_guids *guids)
{
	int ret = 0;

	for (unsigned int index = 0; index < guids->size && ret == 0; index++)
		ret = guids->backend->read(guids, index);
	return ret;
}

static void
run_service(void *arg)
{
	struct ibmgmt_guids *guids = arg;

	pthread_mutex_lock(&guids->lock);
	if (!guids->port->failed) {
		if (guids->table_changed)
			read_table(guids);
		guids->table_changed = false;
		ibmgmt_work_schedule(&guids->work, guids->backend->run(guids));
	}
	pthread_cond_broadcast(&guids->changed);
	pthread_mutex_unlock(&guids->lock);
}

static void
on_port_event(struct rte_ibmgmt_port *port __rte_unused, const struct rte_ibmgmt_event *event,
	      void *arg)
{
	struct ibmgmt_guids *guids = arg;

	pthread_mutex_lock(&guids->lock);
	switch (event->type) {
	case RTE_IBMGMT_EVENT_PORT_DOWN:
		guids->port_active = false;
		/* Update the VFs at once, so that even a very short flap produces events. */
		ibmgmt_guid_update_vf_states(guids);
		break;
	case RTE_IBMGMT_EVENT_PORT_UP:
		guids->port_active = true;
		/* fallthrough */
	case RTE_IBMGMT_EVENT_CLIENT_REREGISTER:
	case RTE_IBMGMT_EVENT_SM_CHANGE:
		guids->backend->replay(guids);
		/* fallthrough */
	case RTE_IBMGMT_EVENT_GID_CHANGE:
		guids->table_changed = true;
		break;
	default:
		break;
	}
	ibmgmt_guid_wake(guids);
	pthread_mutex_unlock(&guids->lock);
}

static int
start_service(struct ibmgmt_guids *guids, struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_port_attr attr;
	int ret;

	/* Subscribe before reading the port's state, so that no change is missed in between. */
	if (rte_ibmgmt_event_subscribe(guids->port, on_port_event, guids) != 0)
		return ibmgmt_no_memory(error);
	pthread_mutex_lock(&guids->lock);
	ret = ibmgmt_port_attr_read(guids->port, &attr, error);
	if (ret == 0) {
		guids->port_active = attr.state == RTE_IBMGMT_PORT_ACTIVE;
		if (guids->size == 0)
			guids->size = attr.gid_table_size;
		guids->size = RTE_MIN(guids->size, (unsigned int)RTE_IBMGMT_GUID_TABLE_SIZE);
		guids->started = true;
		ibmgmt_guid_wake(guids);
	}
	pthread_mutex_unlock(&guids->lock);
	if (ret != 0)
		rte_ibmgmt_event_unsubscribe(guids->port, on_port_event, guids);
	return ret;
}

/* The port's events have stopped by now, so the subscription needs no ending. */
static void
destroy(struct rte_ibmgmt_port *port)
{
	struct ibmgmt_guids *guids = port->guids;

	ibmgmt_work_stop(&guids->work);
	guids->backend->stop(guids);
	free(guids);
}

static int
create(struct rte_ibmgmt_port *port, struct rte_ibmgmt_error *error)
{
	struct ibmgmt_guids *guids = malloc(sizeof(*guids));
	const unsigned int iov_size = ibmgmt_guid_iov_size(port);
	int ret;

	if (guids == NULL) {
		ibmgmt_no_memory(error);
		return -ENOMEM;
	}
	*guids = (struct ibmgmt_guids){
		.port = port,
		.backend = iov_size > 0 ? &ibmgmt_guid_iov : &ibmgmt_guid_sa,
		.size = iov_size,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	ibmgmt_work_init(&guids->work, run_service, guids);
	ret = start_service(guids, error);
	if (ret != 0) {
		free(guids);
		return ret;
	}
	port->guids = guids;
	port->destroy_guids = destroy;
	return 0;
}

/* Start the port's service if it is not running, take its lock, and reread the port's table. */
static int
lock_service(struct rte_ibmgmt_port *port, struct rte_ibmgmt_error *error)
{
	static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
	int ret = ibmgmt_port_check_alive(port, error);

	if (ret != 0)
		return ret;
	if (port->info.link_layer != RTE_IBMGMT_LINK_INFINIBAND)
		return ibmgmt_fail(error, -ENOTSUP,
				   "the link layer of %s is Ethernet, which has no alias GUIDs",
				   port->info.name);
	pthread_mutex_lock(&creating);
	ret = port->guids == NULL ? create(port, error) : 0;
	pthread_mutex_unlock(&creating);
	if (ret != 0)
		return ret;
	pthread_mutex_lock(&port->guids->lock);
	ret = read_table(port->guids);
	if (ret == 0)
		return 0;
	pthread_mutex_unlock(&port->guids->lock);
	return ibmgmt_fail(error, ret, "cannot read the GUID table of %s from sysfs: %s",
			   port->info.name, strerror(-ret));
}

/* Wake the service, which may have new work, and release its lock. */
static void
unlock_service(struct ibmgmt_guids *guids)
{
	ibmgmt_guid_wake(guids);
	pthread_mutex_unlock(&guids->lock);
}

static int
check_request(const struct ibmgmt_guids *guids, const struct rte_ibmgmt_guid_wish *request,
	      struct rte_ibmgmt_error *error)
{
	const char *name = guids->port->info.name;

	if (guids->size < 2)
		return ibmgmt_fail(
			error, -ERANGE,
			"%s has no room for aliases: a virtual function's GUID is set on its physical function",
			name);
	if (request->index == 0 || request->index >= guids->size)
		return ibmgmt_fail(error, request->index == 0 ? -EINVAL : -ERANGE,
				   "the aliases of %s are entries 1 to %u%s", name, guids->size - 1,
				   request->index == 0 ? ": entry 0 is the port's own GUID" : "");
	if ((unsigned int)request->origin >= RTE_IBMGMT_GUID_OTHER)
		return ibmgmt_fail(error, -EINVAL, "%d is not a valid origin", request->origin);
	if (request->origin == RTE_IBMGMT_GUID_ADMIN &&
	    (request->guid == 0 || request->guid == UINT64_MAX))
		return ibmgmt_fail(error, -EINVAL, "a GUID is neither all zeroes nor all ones");
	return 0;
}

/* A GUID that another entry has or wants may be reused only if that entry is being deleted. */
static int
check_unique(const struct ibmgmt_guids *guids, const struct guid_entry *entries, unsigned int index,
	     struct rte_ibmgmt_error *error)
{
	const uint64_t guid = entries[index].wanted;

	for (unsigned int other = 0; guid != 0 && other < guids->size; other++) {
		const struct guid_entry *entry = &entries[other];
		const bool emptying =
			entry->phase != GUID_UNMANAGED && entry->origin == RTE_IBMGMT_GUID_NONE;

		if (other != index && !emptying && (entry->wanted == guid || entry->active == guid))
			return ibmgmt_fail(error, -EEXIST,
					   "0x%016" PRIx64 " is already entry %u of %s", guid,
					   other, guids->port->info.name);
	}
	return 0;
}

static void
apply_request(struct guid_entry *entry, const struct rte_ibmgmt_guid_wish *request)
{
	*entry = (struct guid_entry){
		.phase = GUID_TO_REQUEST,
		.origin = request->origin,
		.active = entry->active,
		.vf_state = entry->vf_state,
	};
	if (request->origin == RTE_IBMGMT_GUID_ADMIN)
		entry->wanted = request->guid;
	else if (request->origin == RTE_IBMGMT_GUID_RANDOM)
		entry->wanted = ibmgmt_guid_random();
}

/* Validate all requests on a copy of the table first, so that a bad one changes nothing. */
static int
submit_requests(struct ibmgmt_guids *guids, const struct rte_ibmgmt_guid_wish *requests,
		unsigned int count, struct rte_ibmgmt_error *error)
{
	struct guid_entry updated[RTE_IBMGMT_GUID_TABLE_SIZE];
	uint64_t new_guids[RTE_IBMGMT_GUID_TABLE_SIZE] = {0};
	int ret = 0;

	memcpy(updated, guids->entries, sizeof(updated));
	for (unsigned int i = 0; i < count && ret == 0; i++) {
		ret = check_request(guids, &requests[i], error);
		if (ret == 0)
			apply_request(&updated[requests[i].index], &requests[i]);
	}
	for (unsigned int i = 0; i < count && ret == 0; i++) {
		const struct guid_entry *entry = &updated[requests[i].index];

		ret = check_unique(guids, updated, requests[i].index, error);
		if (entry->origin == RTE_IBMGMT_GUID_ADMIN && entry->wanted != entry->active)
			new_guids[requests[i].index] = entry->wanted;
	}
	if (ret == 0)
		ret = ibmgmt_guid_check_host(guids, new_guids, error);
	for (unsigned int i = 0; i < count && ret == 0; i++) {
		const unsigned int index = requests[i].index;

		ret = guids->backend->accept(guids, index, &updated[index], error);
		if (ret == 0)
			guids->entries[index] = updated[index];
	}
	return ret;
}

int
rte_ibmgmt_guid_set(struct rte_ibmgmt_port *port, const struct rte_ibmgmt_guid_wish *requests,
		    unsigned int count, struct rte_ibmgmt_error *error)
{
	int ret = lock_service(port, error);

	if (ret != 0)
		return ret;
	ret = submit_requests(port->guids, requests, count, error);
	unlock_service(port->guids);
	return ret;
}

static bool
is_pending(const struct guid_entry *entry)
{
	return entry->phase != GUID_UNMANAGED && entry->phase != GUID_IN_SYNC && !entry->declined;
}

static int
wait_for_entries(struct ibmgmt_guids *guids, uint64_t deadline, struct rte_ibmgmt_error *error)
{
	const char *name = guids->port->info.name;
	unsigned int index = 1;

	while (index < guids->size) {
		if (!is_pending(&guids->entries[index])) {
			index++;
			continue;
		}
		if (guids->port->failed)
			return ibmgmt_port_check_alive(guids->port, error);
		if (!guids->port_active)
			return ibmgmt_fail(error, -ENETDOWN,
					   "%s is not active: its aliases wait until it is", name);
		if (ibmgmt_now() >= deadline)
			return ibmgmt_fail(
				error, -ETIMEDOUT,
				"entry %u of %s is still pending: check the subnet manager", index,
				name);
		ibmgmt_wait_until(&guids->changed, &guids->lock, deadline);
		/* The wait released the lock, so check every entry again. */
		index = 1;
	}
	return 0;
}

int
rte_ibmgmt_guid_wait(struct rte_ibmgmt_port *port, uint32_t timeout_ms,
		     struct rte_ibmgmt_error *error)
{
	int ret = lock_service(port, error);

	if (ret != 0)
		return ret;
	ret = wait_for_entries(port->guids, ibmgmt_now() + timeout_ms * NS_PER_MS, error);
	unlock_service(port->guids);
	return ret;
}

static struct rte_ibmgmt_guid_entry
describe(const struct ibmgmt_guids *guids, const struct guid_entry *entry)
{
	struct rte_ibmgmt_guid_entry out = {
		.wanted = entry->wanted,
		.active = entry->active,
		.origin = entry->origin,
		.cause = entry->cause,
		.vf_state = entry->vf_state,
	};
	const uint64_t now = ibmgmt_now();

	if (entry->phase == GUID_UNMANAGED) {
		out.wanted = entry->wanted ?: entry->active;
		out.origin = out.wanted != 0 ? RTE_IBMGMT_GUID_OTHER : RTE_IBMGMT_GUID_NONE;
	}
	if (entry->declined)
		out.state = RTE_IBMGMT_GUID_DECLINED;
	else if (is_pending(entry) || out.wanted != out.active)
		out.state = RTE_IBMGMT_GUID_PENDING;
	else
		out.state = out.active != 0 ? RTE_IBMGMT_GUID_ASSIGNED : RTE_IBMGMT_GUID_FREE;
	if (out.state == RTE_IBMGMT_GUID_PENDING && !guids->port_active)
		out.cause = -ENETDOWN;
	if (entry->declined && entry->phase == GUID_TO_REQUEST && entry->deadline > now)
		out.retry_ms = (entry->deadline - now) / NS_PER_MS;
	return out;
}

int
rte_ibmgmt_guid_table(struct rte_ibmgmt_port *port, struct rte_ibmgmt_guid_entry *entries,
		      unsigned int size, struct rte_ibmgmt_error *error)
{
	const int ret = lock_service(port, error);
	struct ibmgmt_guids *guids;

	if (ret != 0)
		return ret;
	guids = port->guids;
	guids->backend->run(guids);
	for (unsigned int index = 0; index < RTE_MIN(size, guids->size); index++)
		entries[index] = describe(guids, &guids->entries[index]);
	unlock_service(guids);
	ibmgmt_guid_confirm(port, entries, RTE_MIN(size, guids->size));
	return guids->size;
}
