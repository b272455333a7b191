/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The reply of `ibex show drops`: every counter of lost packets, along a packet's way. */

#include <stdlib.h>
#include <string.h>

#include "cmd/port_fields.h"
#include "counters/sampler.h"

static const char *const stage_names[IBMGMT_STAGES] = {
	[IBMGMT_STAGE_WIRE] = "wire",	      [IBMGMT_STAGE_PORT] = "port",
	[IBMGMT_STAGE_FUNCTION] = "function", [IBMGMT_STAGE_QUEUE] = "queue",
	[IBMGMT_STAGE_DRIVER] = "driver",     [IBMGMT_STAGE_APPLICATION] = "application",
};

struct report {
	unsigned int count;
	struct ibmgmt_drop drops[];
};

static bool
is_sent(const struct ibmgmt_drop *drop)
{
	return strncmp(drop->name, "tx_", strlen("tx_")) == 0;
}

static void
collect_hardware(struct report *report, struct rte_ibmgmt_counters *view)
{
	for (unsigned int i = 0; i < rte_ibmgmt_counters_count(view); i++) {
		const struct ibmgmt_counter *counter = container_of(
			rte_ibmgmt_counters_info(view, i), const struct ibmgmt_counter, info);
		struct ibmgmt_drop *drop = &report->drops[report->count];
		struct rte_ibmgmt_counter_status status;

		if (counter->loss.cure == NULL)
			continue;
		rte_ibmgmt_counters_status(view, i, &status);
		*drop = (struct ibmgmt_drop){.name = counter->info.name,
					     .loss = counter->loss,
					     .state = ibmgmt_counter_state(&status)};
		rte_ibmgmt_counters_read(view, RTE_IBMGMT_READ_CACHED, i, 1, &drop->packets);
		report->count++;
	}
}

static uint64_t
total_of(const struct report *report, bool sent)
{
	uint64_t total = 0;

	for (unsigned int i = 0; i < report->count; i++)
		if (is_sent(&report->drops[i]) == sent && !report->drops[i].loss.is_detail)
			total += report->drops[i].packets;
	return total;
}

static bool
port_should_have(const struct rte_ibmgmt_port *port, const struct ibmgmt_counter *counter)
{
	for (unsigned int source = 0; source < SOURCE_COUNT; source++)
		if (ibmgmt_counter_offered(counter, source, port))
			return true;
	return false;
}

/* A stage is watched if it has main counters on this kind of port, and all of them are counting. */
static bool
is_watched(const struct report *report, const struct rte_ibmgmt_port *port, enum ibmgmt_stage stage)
{
	unsigned int expected = 0, counting = 0;

	for (unsigned int i = 0; i < ibmgmt_catalogue_size; i++) {
		const struct ibmgmt_counter *counter = &ibmgmt_catalogue[i];

		expected += counter->loss.is_main && counter->loss.stage == stage &&
			    port_should_have(port, counter);
	}
	for (unsigned int i = 0; i < report->count; i++) {
		const struct ibmgmt_drop *drop = &report->drops[i];

		if (!drop->loss.is_main || drop->loss.stage != stage)
			continue;
		if (drop->state != NULL && strcmp(drop->state, "ok") != 0)
			return false;
		counting++;
	}
	return expected > 0 && counting >= expected;
}

/* Silence about a stage of the adapter must not pass for health. */
static void
add_blind_stages(struct ibmgmt_value *reply, const struct report *report,
		 const struct rte_ibmgmt_port *port)
{
	char list[sizeof("wire, port, function, queue")] = "";

	for (unsigned int stage = 0; stage < IBMGMT_STAGE_DRIVER; stage++)
		if (!is_watched(report, port, stage))
			ibmgmt_list_append(list, sizeof(list), stage_names[stage]);
	if (list[0] != '\0')
		ibmgmt_add_text(reply, "RxUncounted", "%s", list);
}

static void
add_rows(struct ibmgmt_value *table, const struct report *report, bool sent)
{
	for (unsigned int step = 0; step < IBMGMT_STAGES; step++) {
		const enum ibmgmt_stage stage = sent ? IBMGMT_STAGES - 1 - step : step;

		for (unsigned int i = 0; i < report->count; i++) {
			const struct ibmgmt_drop *drop = &report->drops[i];
			struct ibmgmt_value *row;

			if (drop->packets == 0 || drop->loss.stage != stage ||
			    is_sent(drop) != sent)
				continue;
			row = ibmgmt_add_row(table, drop->name);
			ibmgmt_add_text(row, "Stage", "%s", stage_names[stage]);
			ibmgmt_add_uint(row, "Packets", drop->packets);
			ibmgmt_add_text(row, "InTotal", "%s", drop->loss.is_detail ? "no" : "yes");
			ibmgmt_add_text(row, "State", "%s", drop->state ?: "ok");
			ibmgmt_add_text(row, "Cure", "%s", drop->loss.cure);
		}
	}
}

int
ibmgmt_add_drops(struct ibmgmt_value *reply, struct rte_ibmgmt_port *port,
		 struct rte_ibmgmt_counters *view, const struct ibmgmt_drop *own,
		 unsigned int own_count, struct rte_ibmgmt_error *error)
{
	const size_t most = rte_ibmgmt_counters_count(view) + own_count;
	struct report *report = calloc(1, sizeof(*report) + most * sizeof(*report->drops));

	if (report == NULL)
		return ibmgmt_no_memory(error);
	rte_ibmgmt_counters_read(view, RTE_IBMGMT_READ_NOW, 0, 0, NULL);
	if (own == NULL)
		ibmgmt_counters_from_zero(view);
	collect_hardware(report, view);
	for (unsigned int i = 0; own != NULL && i < own_count; i++)
		report->drops[report->count++] = own[i];
	ibmgmt_add_uint(reply, "RxLost", total_of(report, false));
	ibmgmt_add_uint(reply, "TxLost", total_of(report, true));
	add_blind_stages(reply, report, port);
	ibmgmt_add_unavailable(reply, port);
	add_rows(ibmgmt_add_table(reply, "Rx", "Counter"), report, false);
	add_rows(ibmgmt_add_table(reply, "Tx", "Counter"), report, true);
	free(report);
	return 0;
}
