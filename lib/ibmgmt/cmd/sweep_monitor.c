/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Each combination of `traffic` and `known` is a kind of sweep with a report of its own. The kinds
 * take turns on one handle, so they share its topology and its window of SMPs.
 *
 * A request for a page need not repeat the options. A connection is known by its thread, and gets
 * the kind that it asked for; cmd/connection.c keeps its pages together. Clients that reconnect
 * for each request cannot be told apart, so they all see one report, of a kind that serves each.
 */

#include <stdlib.h>

#include "cmd/sweep_monitor.h"
#include "cmd/sweep_report.h"
#include "cmd/table.h"

#define TRAFFIC RTE_IBMGMT_SWEEP_TRAFFIC
#define KNOWN RTE_IBMGMT_SWEEP_KNOWN
#define KINDS 4
/* The ports on which a connection's request is remembered. */
#define MAX_ORDERS 32
/* A request starts a new sweep even though nobody has seen the last, if that ended so long ago. */
#define FRESH_NS (10000 * NS_PER_MS)
/* A client that reconnects has so long to ask for its next page, before another report is shown. */
#define PAGE_PAUSE_NS (2000 * NS_PER_MS)

struct kind {
	struct rte_ibmgmt_sweep_config config;
	uint64_t queue_time; /* 0 unless a sweep waits for its turn */
	struct sweep_report *latest;
	struct sweep_report *shown; /* whose page 0 last went to a new connection */
	uint64_t wanted_until; /* so long the common order must serve this kind */

	/* Of the last sweep that ended. */
	uint64_t end_time;
	int result;
	struct rte_ibmgmt_error error;
	bool unseen;
};

/* What was asked for. A sweep of the kind fills it by ending at `time` or later. */
struct order {
	uint64_t monitor_id;
	uint32_t flags;
	unsigned int waiting; /* clients that have yet to see it done */
	uint64_t time;
};

struct sweep_monitor {
	uint64_t id; /* no other monitor ever has it */
	pthread_mutex_t lock;
	struct rte_ibmgmt_sweep *sweep;
	struct kind kinds[KINDS];
	struct kind *running;
	struct rte_ibmgmt_sweep_status progress;
	unsigned int reports;
	uint64_t end_time;

	/* The rest is for the clients that reconnect. */
	struct order common;
	struct sweep_report *shown;
	struct sweep_report *reading; /* one of them is going through its pages */
	unsigned int reading_page;
	uint64_t reading_time;
};

static __thread struct order own_orders[MAX_ORDERS];

static struct kind *
kind_of(struct sweep_monitor *monitor, uint32_t flags)
{
	return &monitor->kinds[((flags & TRAFFIC) != 0) | ((flags & KNOWN) != 0) << 1];
}

/* The flags of the cheapest sweep that serves both requests. */
static uint32_t
combine(uint32_t first, uint32_t second)
{
	return ((first | second) & ~KNOWN) | (first & second & KNOWN);
}

static bool
is_busy(const struct sweep_monitor *monitor, const struct kind *kind)
{
	return monitor->running == kind || kind->queue_time != 0;
}

/* A client that never comes back must not make the sweeps of the others dearer for good. */
static void
start_expiry(struct sweep_monitor *monitor)
{
	const uint64_t deadline = ibmgmt_now() + FRESH_NS;

	for (struct kind *kind = monitor->kinds; kind < monitor->kinds + KINDS; kind++)
		kind->wanted_until = RTE_MIN(kind->wanted_until, deadline);
}

static void
end_sweep(struct sweep_monitor *monitor, int result)
{
	struct kind *kind = monitor->running;
	struct sweep_report *report;

	monitor->running = NULL;
	monitor->end_time = kind->end_time = ibmgmt_now();
	kind->unseen = true;
	kind->result = result;
	if (kind == kind_of(monitor, monitor->common.flags))
		start_expiry(monitor);
	if (result != 0)
		return;
	report = ibmgmt_report_create(monitor->sweep, &monitor->progress);
	if (report == NULL) {
		kind->result = ibmgmt_no_memory(&kind->error);
		return;
	}
	report->number = ++monitor->reports;
	ibmgmt_report_assign(&kind->latest, NULL);
	kind->latest = report;
}

/* Returns false if no kind waits for its turn. */
static bool
start_next(struct sweep_monitor *monitor)
{
	struct kind *next = NULL;
	int ret;

	for (struct kind *kind = monitor->kinds; kind < monitor->kinds + KINDS; kind++)
		if (kind->queue_time != 0 && (next == NULL || kind->queue_time < next->queue_time))
			next = kind;
	if (next == NULL)
		return false;
	next->queue_time = 0;
	monitor->running = next;
	monitor->progress = (struct rte_ibmgmt_sweep_status){0};
	ret = rte_ibmgmt_sweep_start(monitor->sweep, &next->config, &next->error);
	if (ret != 0)
		end_sweep(monitor, ret);
	return true;
}

static void
advance(struct sweep_monitor *monitor)
{
	struct rte_ibmgmt_error error;

	while (monitor->running != NULL || start_next(monitor)) {
		int ret;

		if (monitor->running == NULL)
			continue;
		ret = rte_ibmgmt_sweep_wait(monitor->sweep, 0, &monitor->progress, &error);
		if (ret == -EINPROGRESS)
			return;
		if (ret != 0)
			monitor->running->error = error;
		end_sweep(monitor, ret);
	}
}

static void
notice_end(void *arg)
{
	struct sweep_monitor *monitor = arg;

	pthread_mutex_lock(&monitor->lock);
	advance(monitor);
	pthread_mutex_unlock(&monitor->lock);
}

/* The sweep is not collected here, so that the request which starts it sees it running. */
static void
queue_sweep(struct sweep_monitor *monitor, const struct rte_ibmgmt_sweep_config *config)
{
	struct kind *kind = kind_of(monitor, config->flags);

	kind->config = *config;
	kind->queue_time = ibmgmt_now();
	if (monitor->running == NULL)
		start_next(monitor);
}

/* Returns the connection's order on this port. Without one, it returns the oldest, for reuse. */
static struct order *
find_order(const struct sweep_monitor *monitor)
{
	struct order *oldest = own_orders;

	for (struct order *order = own_orders; order < own_orders + MAX_ORDERS; order++) {
		if (order->monitor_id == monitor->id)
			return order;
		if (order->time < oldest->time)
			oldest = order;
	}
	return oldest;
}

/* Whoever asks until a sweep is done must get to see that it is. */
static bool
has_news(const struct kind *kind)
{
	return kind->unseen && (kind->result != 0 || ibmgmt_now() - kind->end_time < FRESH_NS);
}

/*
 * The kind that serves several clients may be one that none of them has started. Its sweep is
 * queued here, because a request for a page never starts one.
 */
static void
join_common_order(struct sweep_monitor *monitor, const struct order *own, bool counted)
{
	struct order *common = &monitor->common;
	const bool alone = common->waiting == 0;
	struct kind *kind;

	common->waiting += alone || !counted;
	common->time = alone ? own->time : RTE_MAX(common->time, own->time);
	common->flags = own->flags;
	for (kind = monitor->kinds; kind < monitor->kinds + KINDS; kind++) {
		if (alone)
			kind->wanted_until = 0;
		else if (kind->wanted_until > ibmgmt_now())
			common->flags = combine(common->flags, kind->config.flags);
	}
	kind_of(monitor, own->flags)->wanted_until = IBMGMT_NEVER;

	kind = kind_of(monitor, common->flags);
	if (!is_busy(monitor, kind) && kind->end_time < common->time)
		queue_sweep(monitor, &(struct rte_ibmgmt_sweep_config){.flags = common->flags});
	if (!is_busy(monitor, kind))
		start_expiry(monitor);
}

/* A client may come back on this connection or on another, so its order is noted for both. */
static void
place_order(struct sweep_monitor *monitor, struct order *own,
	    const struct rte_ibmgmt_sweep_config *config)
{
	const struct kind *kind = kind_of(monitor, config->flags);
	const bool counted = own->monitor_id == monitor->id && own->waiting > 0;

	if (monitor->running == NULL && ibmgmt_now() - monitor->end_time >= FRESH_NS)
		monitor->common.waiting = 0;
	if (!is_busy(monitor, kind) && !has_news(kind))
		queue_sweep(monitor, config);
	*own = (struct order){
		.monitor_id = monitor->id,
		.flags = config->flags,
		.waiting = 1,
		.time = is_busy(monitor, kind) ? ibmgmt_now() : kind->end_time,
	};
	join_common_order(monitor, own, counted);
}

/* The order that a request is about, or NULL if its options name a kind that it has not ordered. */
static struct order *
order_of(struct sweep_monitor *monitor, struct order *own, const struct ibmgmt_request *request,
	 uint32_t flags)
{
	if (own->monitor_id == monitor->id && (request->argc == 0 || own->flags == flags))
		return own;
	return request->argc > 0 ? NULL : &monitor->common;
}

/* A client without an order repeats its options. The first to see a sweep counts as its owner. */
static void
settle_order(struct sweep_monitor *monitor, struct kind *kind, struct order *order)
{
	if (order == NULL && kind->unseen)
		order = &monitor->common;
	kind->unseen = false;
	if (order == NULL || order->waiting == 0)
		return;
	order->waiting--;
	if (order != &monitor->common && monitor->common.waiting > 0)
		monitor->common.waiting--;
}

static bool
is_being_read(const struct sweep_monitor *monitor)
{
	return monitor->reading != NULL && ibmgmt_now() - monitor->reading_time < PAGE_PAUSE_NS;
}

/* Only a further page extends the time, so no client can keep newer reports back for good. */
static void
note_reading(struct sweep_monitor *monitor, struct sweep_report *report, unsigned int page)
{
	if (report == monitor->reading ? page <= monitor->reading_page : is_being_read(monitor))
		return;
	ibmgmt_report_assign(&monitor->reading, report);
	monitor->reading_page = page;
	monitor->reading_time = ibmgmt_now();
}

/* The report for a connection that has not asked before. It may be older than the latest. */
static struct sweep_report *
choose_report(struct sweep_monitor *monitor, struct kind *kind, uint32_t flags,
	      const struct ibmgmt_request *request)
{
	struct sweep_report *report = kind->latest;

	if (request->page > 0)
		return (request->argc > 0 ? kind->shown : monitor->shown) ?: report;
	if (is_being_read(monitor)) {
		report = monitor->reading;
		if (combine(report->flags, flags) != report->flags)
			return NULL;
	}
	if (report != NULL) {
		ibmgmt_report_assign(&kind->shown, report);
		ibmgmt_report_assign(&monitor->shown, report);
	}
	return report;
}

static void
show(const struct sweep_monitor *monitor, const struct sweep_report *report, bool running,
     struct ibmgmt_value *reply)
{
	ibmgmt_add_text(reply, "State", "%s", running ? "running" : "done");
	if (running)
		ibmgmt_add_text(reply, "Progress", SWEEP_PROGRESS_FORMAT,
				SWEEP_PROGRESS_OF(&monitor->progress));
	if (report == NULL)
		return;
	ibmgmt_add_uint(reply, "Sweep", report->number);
	ibmgmt_add_uint(reply, "AgeMs", (ibmgmt_now() - report->end_time) / NS_PER_MS);
	ibmgmt_report_show(report, reply);
}

static int
answer(struct sweep_monitor *monitor, const struct ibmgmt_request *request,
       const struct rte_ibmgmt_sweep_config *config, struct ibmgmt_value *reply,
       struct rte_ibmgmt_error *error)
{
	struct order *order = find_order(monitor);
	const bool asked_before = order->monitor_id == monitor->id;
	struct sweep_report *report;
	struct kind *kind;
	uint32_t flags;
	bool running;

	if (request->page_named)
		order = order_of(monitor, order, request, config->flags);
	else
		place_order(monitor, order, config);
	flags = order != NULL ? order->flags : config->flags;
	kind = kind_of(monitor, flags);
	/* A later sweep of another client does not keep a filled order waiting. */
	running = is_busy(monitor, kind) &&
		  (order == NULL || order->waiting == 0 || kind->end_time < order->time);
	if (!running && kind->end_time == 0)
		return ibmgmt_fail(error, -ENOENT,
				   "no sweep has run yet%s: ask without a page to start one",
				   request->argc > 0 ? " with these options" : "");
	if (!running && kind->result != 0 && (request->page == 0 || kind->latest == NULL)) {
		settle_order(monitor, kind, order);
		return ibmgmt_fail(error, kind->result, "%s", kind->error.message);
	}
	report = asked_before ? kind->latest : choose_report(monitor, kind, flags, request);
	if (request->page == 0 && report != kind->latest)
		running = true;
	else if (request->page == 0 && !running)
		settle_order(monitor, kind, order);
	show(monitor, report, running, reply);
	if (!asked_before && request->page_named && (request->page > 0 || !running) &&
	    ibmgmt_telemetry_pages(reply) > 1)
		note_reading(monitor, report, request->page);
	return 0;
}

int
ibmgmt_monitor_answer(struct sweep_monitor *monitor, const struct ibmgmt_request *request,
		      const struct rte_ibmgmt_sweep_config *config, struct ibmgmt_value *reply,
		      struct rte_ibmgmt_error *error)
{
	int ret;

	pthread_mutex_lock(&monitor->lock);
	advance(monitor);
	ret = answer(monitor, request, config, reply, error);
	pthread_mutex_unlock(&monitor->lock);
	return ret;
}

struct sweep_monitor *
ibmgmt_monitor_create(struct rte_ibmgmt_port *port)
{
	static _Atomic uint64_t last_id;
	struct sweep_monitor *monitor = calloc(1, sizeof(*monitor));

	if (monitor == NULL || rte_ibmgmt_sweep_create(port, &monitor->sweep, NULL) != 0) {
		free(monitor);
		return NULL;
	}
	monitor->id = ++last_id;
	pthread_mutex_init(&monitor->lock, NULL);
	monitor->sweep->on_end = notice_end;
	monitor->sweep->on_end_arg = monitor;
	return monitor;
}

void
ibmgmt_monitor_destroy(struct sweep_monitor *monitor)
{
	if (monitor == NULL)
		return;
	rte_ibmgmt_sweep_destroy(monitor->sweep);
	for (struct kind *kind = monitor->kinds; kind < monitor->kinds + KINDS; kind++) {
		ibmgmt_report_assign(&kind->latest, NULL);
		ibmgmt_report_assign(&kind->shown, NULL);
	}
	ibmgmt_report_assign(&monitor->shown, NULL);
	ibmgmt_report_assign(&monitor->reading, NULL);
	free(monitor);
}
