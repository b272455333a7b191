/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* `ibex sweep`, which waits for its sweep, and /ibex/sweep, which does not. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <ibmgmt_query.h>

#include "device/link.h"
#include "mad/perf.h"
#include "sweep/sweep.h"

#define SMPS_KEY "smps="
#define PROGRESS_INTERVAL_MS 100
#define ERASE_LINE "\r\033[K"
/* A request starts a new sweep even though nobody has seen the last, if that ended so long ago. */
#define FRESH_MS 10000

/* The console and telemetry have a series each, so that neither waits for the other. */
struct series {
	pthread_mutex_t lock;
	struct rte_ibmgmt_sweep *sweep;
	bool running;
	uint32_t running_flags;
	uint64_t start_time;
	struct rte_ibmgmt_sweep_status progress;

	/* Of the last sweep that ended. */
	int result;
	struct rte_ibmgmt_error error;
	bool unseen;
	uint64_t end_time;

	/* Of the last that succeeded. */
	unsigned int number; /* from 1 */
	uint32_t flags;
	struct rte_ibmgmt_sweep_status status;
	uint64_t report_time;
};

struct ibmgmt_sweep_commands {
	struct series console, telemetry;
};

static const char *
option_name(unsigned int index)
{
	static const char *const names[] = {"traffic", "known"};

	return index < RTE_DIM(names) ? names[index] : NULL;
}

static int
parse_options(const struct ibmgmt_request *request, struct rte_ibmgmt_sweep_config *config,
	      struct rte_ibmgmt_error *error)
{
	config->flags = RTE_IBMGMT_SWEEP_ERRORS;
	for (unsigned int i = 0; i < request->argc; i++) {
		const char *word = request->argv[i];
		uint64_t smps;

		if (strcasecmp(word, "traffic") == 0)
			config->flags |= RTE_IBMGMT_SWEEP_TRAFFIC;
		else if (strcasecmp(word, "known") == 0)
			config->flags |= RTE_IBMGMT_SWEEP_KNOWN;
		else if (strncasecmp(word, SMPS_KEY, strlen(SMPS_KEY)) == 0 &&
			 ibmgmt_parse_uint(word + strlen(SMPS_KEY), RTE_IBMGMT_SWEEP_MAX_SMPS,
					   &smps) == 0 &&
			 smps > 0)
			config->smps = smps;
		else
			return ibmgmt_fail(
				error, -EINVAL,
				"'%.32s' is no option of a sweep: choose from traffic, known, smps=1 to smps=%d",
				word, RTE_IBMGMT_SWEEP_MAX_SMPS);
	}
	return 0;
}

static struct ibmgmt_value *
add_port_row(struct ibmgmt_value *table, const struct rte_ibmgmt_sweep_port *port)
{
	struct ibmgmt_value *row = ibmgmt_add_row(table, NULL);

	if (port->guid == 0) {
		ibmgmt_add_text(row, "NodeDesc", "%s", "");
		return row;
	}
	ibmgmt_add_text(row, "NodeDesc", "%s", port->description);
	ibmgmt_add_guid(row, "PortGuid", port->guid);
	ibmgmt_add_uint(row, "Lid", port->lid);
	ibmgmt_add_uint(row, "Port", port->port_num);
	return row;
}

static void
add_peer(struct ibmgmt_value *row, const struct rte_ibmgmt_sweep_port *peer)
{
	if (peer->guid == 0)
		return;
	ibmgmt_add_text(row, "PeerDesc", "%s", peer->description);
	ibmgmt_add_guid(row, "PeerGuid", peer->guid);
	ibmgmt_add_uint(row, "PeerPort", peer->port_num);
}

static void
add_errors(struct ibmgmt_value *table, const struct rte_ibmgmt_sweep_finding *finding)
{
	for (unsigned int counter = 0; counter < PERF_COUNTERS; counter++) {
		struct ibmgmt_value *row;

		if ((finding->counters.valid & 1U << counter) == 0)
			continue;
		row = add_port_row(table, &finding->port);
		ibmgmt_add_text(row, "Counter", "%s", ibmgmt_perf_name(counter));
		ibmgmt_add_uint(row, "Value", finding->counters.values[counter]);
		if (finding->counters.saturated & 1U << counter)
			ibmgmt_add_text(row, "State", "saturated");
		add_peer(row, &finding->peer);
	}
}

static void
add_slow_link(struct ibmgmt_value *table, const struct rte_ibmgmt_sweep_finding *finding)
{
	struct ibmgmt_value *row = add_port_row(table, &finding->port);

	ibmgmt_add_text(row, "Active", "%uX %s", finding->lanes, ibmgmt_speed_name(finding->speed));
	ibmgmt_add_text(row, "Enabled", "%uX %s", finding->enabled_lanes,
			ibmgmt_speed_name(finding->enabled_speed));
	add_peer(row, &finding->peer);
}

static const char *
reason_text(int result)
{
	switch (result) {
	case -ETIMEDOUT:
		return "no answer";
	case -EBUSY:
		return "busy";
	case -EOPNOTSUPP:
		return "not supported";
	case -ENETDOWN:
		return "not configured by a subnet manager";
	case -ENOTUNIQ:
		return "duplicate GUID";
	case -EPROTO:
		return "impossible answer";
	case -EMLINK:
		return "too many hops away";
	default:
		return "refused";
	}
}

static void
add_unanswered(struct ibmgmt_value *table, const struct rte_ibmgmt_sweep_finding *finding)
{
	struct ibmgmt_value *row = add_port_row(table, &finding->port);

	ibmgmt_add_text(row, "Attribute", "%s", finding->attribute);
	ibmgmt_add_text(row, "Reason", "%s", reason_text(finding->result));
	add_peer(row, &finding->peer);
}

static void
add_busy_port(struct ibmgmt_value *table, const struct rte_ibmgmt_sweep_finding *finding)
{
	struct ibmgmt_value *row = add_port_row(table, &finding->port);

	if (finding->has_rates) {
		ibmgmt_add_uint(row, "XmitBytesPerS", finding->xmit_bytes_per_s);
		ibmgmt_add_uint(row, "RcvBytesPerS", finding->rcv_bytes_per_s);
	}
	ibmgmt_add_uint(row, "PortXmitData", finding->counters.values[RTE_IBMGMT_PERF_XMIT_DATA]);
	ibmgmt_add_uint(row, "PortRcvData", finding->counters.values[RTE_IBMGMT_PERF_RCV_DATA]);
	if (finding->counters.saturated != 0)
		ibmgmt_add_text(row, "State", "saturated");
	add_peer(row, &finding->peer);
}

static void
add_report(struct ibmgmt_value *reply, const struct series *series)
{
	static const struct {
		const char *table;
		void (*add)(struct ibmgmt_value *table,
			    const struct rte_ibmgmt_sweep_finding *finding);
	} kinds[] = {
		[RTE_IBMGMT_SWEEP_PORT_ERRORS] = {"Errors", add_errors},
		[RTE_IBMGMT_SWEEP_SLOW_LINK] = {"SlowLinks", add_slow_link},
		[RTE_IBMGMT_SWEEP_UNANSWERED] = {"Unanswered", add_unanswered},
		[RTE_IBMGMT_SWEEP_BUSY_PORT] = {"Busiest", add_busy_port},
	};
	const struct rte_ibmgmt_sweep_finding *finding;
	struct ibmgmt_value *tables[RTE_DIM(kinds)] = {0};

	ibmgmt_add_uint(reply, "Switches", series->status.switches);
	ibmgmt_add_uint(reply, "Adapters", series->status.adapters);
	ibmgmt_add_uint(reply, "Links", series->status.links);
	ibmgmt_add_uint(reply, "Requests", series->status.requests);
	ibmgmt_add_uint(reply, "ElapsedMs", series->status.elapsed_us * NS_PER_US / NS_PER_MS);
	for (size_t kind = 0; kind < RTE_DIM(kinds); kind++)
		if (kind != RTE_IBMGMT_SWEEP_BUSY_PORT || series->flags & RTE_IBMGMT_SWEEP_TRAFFIC)
			tables[kind] = ibmgmt_add_table(reply, kinds[kind].table, NULL);
	for (unsigned int i = 0; (finding = rte_ibmgmt_sweep_finding(series->sweep, i)) != NULL;
	     i++)
		kinds[finding->kind].add(tables[finding->kind], finding);
}

static int
start(struct series *series, struct rte_ibmgmt_port *port,
      const struct rte_ibmgmt_sweep_config *config, struct rte_ibmgmt_error *error)
{
	int ret = series->sweep != NULL ? 0 : rte_ibmgmt_sweep_create(port, &series->sweep, error);

	if (ret != 0)
		return ret;
	series->start_time = ibmgmt_now();
	ret = rte_ibmgmt_sweep_start(series->sweep, config, error);
	if (ret != 0)
		return ret;
	series->running = true;
	series->running_flags = config->flags;
	series->progress = (struct rte_ibmgmt_sweep_status){0};
	series->result = 0;
	return 0;
}

static void
follow(struct series *series, uint32_t timeout_ms)
{
	const int ret =
		rte_ibmgmt_sweep_wait(series->sweep, timeout_ms, &series->progress, &series->error);

	if (ret == -EINPROGRESS)
		return;
	series->running = false;
	series->result = ret;
	series->unseen = true;
	series->end_time = series->start_time + series->progress.elapsed_us * NS_PER_US;
	if (ret != 0)
		return;
	series->number++;
	series->flags = series->running_flags;
	series->status = series->progress;
	series->report_time = series->end_time;
}

#define PROGRESS_FORMAT "%u switches, %u adapters, %" PRIu64 " requests"
#define PROGRESS_OF(series) \
	(series)->progress.switches, (series)->progress.adapters, (series)->progress.requests

static int
sweep_now(struct series *series, const struct ibmgmt_request *request,
	  const struct rte_ibmgmt_sweep_config *config, struct ibmgmt_value *reply,
	  struct rte_ibmgmt_error *error)
{
	const bool on_terminal = isatty(fileno(request->console));
	bool erase = false;
	const int ret = start(series, request->port, config, error);

	if (ret != 0)
		return ret;
	for (follow(series, PROGRESS_INTERVAL_MS); series->running;
	     follow(series, PROGRESS_INTERVAL_MS)) {
		if (on_terminal)
			fprintf(request->console, ERASE_LINE "Sweeping: " PROGRESS_FORMAT,
				PROGRESS_OF(series));
		fflush(request->console);
		erase = on_terminal;
	}
	if (erase)
		fputs(ERASE_LINE, request->console);
	fflush(request->console);
	if (series->result != 0)
		return ibmgmt_fail(error, series->result, "%s", series->error.message);
	add_report(reply, series);
	return 0;
}

/* Whoever asks until a sweep is done must get to see that it is. */
static bool
has_news(const struct series *series, const struct rte_ibmgmt_sweep_config *config)
{
	return series->unseen &&
	       (series->result != 0 || ((config->flags & ~series->flags) == 0 &&
					ibmgmt_now() - series->end_time < FRESH_MS * NS_PER_MS));
}

static int
sweep_in_background(struct series *series, const struct ibmgmt_request *request,
		    const struct rte_ibmgmt_sweep_config *config, struct ibmgmt_value *reply,
		    struct rte_ibmgmt_error *error)
{
	if (series->running)
		follow(series, 0);
	if (!series->running && !request->page_named && !has_news(series, config)) {
		const int ret = start(series, request->port, config, error);

		if (ret != 0)
			return ret;
	}
	series->unseen = false;
	if (series->result != 0)
		return ibmgmt_fail(error, series->result, "%s", series->error.message);
	if (!series->running && series->number == 0)
		return ibmgmt_fail(error, -ENOENT,
				   "no sweep has run yet: ask without a page to start one");
	ibmgmt_add_text(reply, "State", "%s", series->running ? "running" : "done");
	if (series->running)
		ibmgmt_add_text(reply, "Progress", PROGRESS_FORMAT, PROGRESS_OF(series));
	if (series->number > 0) {
		ibmgmt_add_uint(reply, "Sweep", series->number);
		ibmgmt_add_uint(reply, "AgeMs", (ibmgmt_now() - series->report_time) / NS_PER_MS);
		add_report(reply, series);
	}
	return 0;
}

static struct series *
find_series(const struct ibmgmt_request *request)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	struct ibmgmt_sweep_commands *commands;

	pthread_mutex_lock(&lock);
	commands = request->port->sweep_commands;
	if (commands == NULL && (commands = calloc(1, sizeof(*commands))) != NULL) {
		pthread_mutex_init(&commands->console.lock, NULL);
		pthread_mutex_init(&commands->telemetry.lock, NULL);
		request->port->sweep_commands = commands;
	}
	pthread_mutex_unlock(&lock);
	if (commands == NULL)
		return NULL;
	return request->console != NULL ? &commands->console : &commands->telemetry;
}

void
ibmgmt_sweep_commands_destroy(struct rte_ibmgmt_port *port)
{
	if (port->sweep_commands == NULL)
		return;
	rte_ibmgmt_sweep_destroy(port->sweep_commands->console.sweep);
	rte_ibmgmt_sweep_destroy(port->sweep_commands->telemetry.sweep);
	free(port->sweep_commands);
}

static int
run_sweep(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	  struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_sweep_config config = {0};
	struct series *series;
	int ret = parse_options(request, &config, error);

	if (ret != 0)
		return ret;
	series = find_series(request);
	if (series == NULL)
		return ibmgmt_no_memory(error);
	pthread_mutex_lock(&series->lock);
	ret = request->console != NULL ?
		      sweep_now(series, request, &config, reply, error) :
		      sweep_in_background(series, request, &config, reply, error);
	pthread_mutex_unlock(&series->lock);
	return ret;
}

static struct ibmgmt_query sweep_query = {
	.name = "sweep",
	.command = "sweep",
	.arguments = "[traffic] [known] [smps=N]",
	.help = "Find errors, slow links and silent nodes in the fabric",
	.subject = IBMGMT_QUERY_PORT,
	.max_arguments = 3,
	.page_argument = true,
	.choice = option_name,
	.run = run_sweep,
};
IBMGMT_QUERY_REGISTER(sweep_query)
