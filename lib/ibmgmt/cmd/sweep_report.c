/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Copying the findings of a sweep into a report, and adding a report to a reply. */

#include <stdlib.h>

#include "cmd/sweep_report.h"
#include "device/link.h"
#include "mad/perf.h"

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
	if (finding->state < RTE_IBMGMT_PORT_ACTIVE)
		ibmgmt_add_text(row, "State", "%s", ibmgmt_state_name(finding->state));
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
	case -EACCES:
		return "out of reach of a limited member";
	case -EPERM:
		return "in another partition";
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

void
ibmgmt_report_show(const struct sweep_report *report, struct ibmgmt_value *reply)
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
	struct ibmgmt_value *tables[RTE_DIM(kinds)] = {0};

	ibmgmt_add_uint(reply, "Switches", report->status.switches);
	ibmgmt_add_uint(reply, "Adapters", report->status.adapters);
	ibmgmt_add_uint(reply, "Links", report->status.links);
	ibmgmt_add_uint(reply, "Requests", report->status.requests);
	ibmgmt_add_uint(reply, "ElapsedMs", report->status.elapsed_us * NS_PER_US / NS_PER_MS);
	for (size_t kind = 0; kind < RTE_DIM(kinds); kind++)
		if (kind != RTE_IBMGMT_SWEEP_BUSY_PORT || report->flags & RTE_IBMGMT_SWEEP_TRAFFIC)
			tables[kind] = ibmgmt_add_table(reply, kinds[kind].table, NULL);
	for (unsigned int i = 0; i < report->status.findings; i++) {
		const struct rte_ibmgmt_sweep_finding *finding = &report->findings[i];

		kinds[finding->kind].add(tables[finding->kind], finding);
	}
}

struct sweep_report *
ibmgmt_report_create(const struct rte_ibmgmt_sweep *sweep,
		     const struct rte_ibmgmt_sweep_status *status)
{
	struct sweep_report *report =
		malloc(sizeof(*report) + status->findings * sizeof(report->findings[0]));

	if (report == NULL)
		return NULL;
	*report = (struct sweep_report){
		.references = 1,
		.flags = sweep->config.flags,
		.end_time = sweep->end_time,
		.status = *status,
	};
	for (unsigned int i = 0; i < status->findings; i++)
		report->findings[i] = *rte_ibmgmt_sweep_finding(sweep, i);
	return report;
}

void
ibmgmt_report_assign(struct sweep_report **holder, struct sweep_report *report)
{
	if (report != NULL)
		report->references++;
	if (*holder != NULL && --(*holder)->references == 0)
		free(*holder);
	*holder = report;
}
