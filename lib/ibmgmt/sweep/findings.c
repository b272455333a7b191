/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What a sweep makes of all that it has read. */

#include <stdlib.h>
#include <string.h>

#include <infiniband/umad_sa.h>

#include <rte_byteorder.h>
#include <rte_string_fns.h>

#include "sweep/sweep.h"

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct rte_ibmgmt_sweep_finding *
ibmgmt_sweep_note(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
		  enum rte_ibmgmt_sweep_kind kind)
{
	struct sweep_findings *draft = &sweep->draft;

	if (draft->count == draft->capacity) {
		const unsigned int capacity = draft->capacity + draft->capacity / 2 + 16;
		struct sweep_finding *items = reallocarray(draft->items, capacity, sizeof(*items));

		if (items == NULL) {
			ibmgmt_sweep_fail(sweep, -ENOMEM, "out of memory");
			return NULL;
		}
		draft->items = items;
		draft->capacity = capacity;
	}
	draft->items[draft->count] = (struct sweep_finding){.shown.kind = kind, .port = port};
	return &draft->items[draft->count++].shown;
}

/* Each link is judged once: from its adapter if it has one, else from the lower GUID. */
static bool
speaks_for_link(const struct fabric_port *port)
{
	const struct fabric_port *peer = port->peer;

	if (fabric_on_switch(port) != fabric_on_switch(peer))
		return !fabric_on_switch(port);
	return port->node != peer->node ? port->node->guid < peer->node->guid :
					  port->num <= peer->num;
}

static void
judge_link(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	const uint8_t state = RTE_MIN(port->state, port->peer->state);
	struct rte_ibmgmt_sweep_finding *finding;
	struct ibmgmt_link_rates rates;

	if (!ibmgmt_link_is_slow(&port->link, &port->peer->link, &rates) &&
	    state >= RTE_IBMGMT_PORT_ACTIVE)
		return;
	finding = ibmgmt_sweep_note(sweep, port, RTE_IBMGMT_SWEEP_SLOW_LINK);
	if (finding == NULL)
		return;
	finding->lanes = rates.lanes;
	finding->enabled_lanes = rates.enabled_lanes;
	finding->speed = rates.speed;
	finding->enabled_speed = rates.enabled_speed;
	finding->state = state;
}

static void
judge_answers(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	const struct fabric_fault *fault =
		port->discovery_fault.result != 0 ? &port->discovery_fault : &port->counter_fault;
	struct rte_ibmgmt_sweep_finding *finding;

	if (fault->result == 0)
		return;
	finding = ibmgmt_sweep_note(sweep, port, RTE_IBMGMT_SWEEP_UNANSWERED);
	if (finding == NULL)
		return;
	finding->result = fault->result;
	finding->attribute = fault->attribute;
}

static double
traffic_load(const struct fabric_traffic *traffic)
{
	return traffic->has_rates ? (double)traffic->xmit_bytes_per_s + traffic->rcv_bytes_per_s :
				    (double)traffic->xmit_data + traffic->rcv_data;
}

static int
busier_first(const void *a, const void *b)
{
	const struct fabric_port *first = *(struct fabric_port *const *)a;
	const struct fabric_port *second = *(struct fabric_port *const *)b;

	if (first->traffic.has_rates != second->traffic.has_rates)
		return second->traffic.has_rates - first->traffic.has_rates;
	return COMPARE(traffic_load(&second->traffic), traffic_load(&first->traffic));
}

static void
note_traffic(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	struct rte_ibmgmt_sweep_finding *finding =
		ibmgmt_sweep_note(sweep, port, RTE_IBMGMT_SWEEP_BUSY_PORT);

	if (finding == NULL)
		return;
	finding->counters.values[RTE_IBMGMT_PERF_XMIT_DATA] = port->traffic.xmit_data;
	finding->counters.values[RTE_IBMGMT_PERF_RCV_DATA] = port->traffic.rcv_data;
	finding->counters.valid = SWEEP_DATA_COUNTERS;
	finding->counters.saturated = port->traffic.saturated;
	finding->has_rates = port->traffic.has_rates;
	finding->xmit_bytes_per_s = port->traffic.xmit_bytes_per_s;
	finding->rcv_bytes_per_s = port->traffic.rcv_bytes_per_s;
}

static bool
carried_traffic(const struct rte_ibmgmt_sweep *sweep, const struct fabric_port *port)
{
	return port->traffic.time >= sweep->start_time && traffic_load(&port->traffic) > 0;
}

static void
rank_traffic(struct rte_ibmgmt_sweep *sweep)
{
	struct fabric_port *port, **ranking;
	size_t count = 0;

	FABRIC_FOREACH_PORT(port, sweep->fabric)
		count += carried_traffic(sweep, port);
	if (count == 0)
		return;
	ranking = calloc(count, sizeof(*ranking));
	if (ranking == NULL) {
		ibmgmt_sweep_fail(sweep, -ENOMEM, "out of memory");
		return;
	}
	count = 0;
	FABRIC_FOREACH_PORT(port, sweep->fabric)
		if (carried_traffic(sweep, port))
			ranking[count++] = port;
	qsort(ranking, count, sizeof(*ranking), busier_first);
	for (size_t i = 0; i < count && i < sweep->config.busiest; i++)
		note_traffic(sweep, ranking[i]);
	free(ranking);
}

void
ibmgmt_sweep_judge(struct rte_ibmgmt_sweep *sweep)
{
	struct fabric_port *port;

	FABRIC_FOREACH_PORT(port, sweep->fabric) {
		if (port->has_link && port->peer != NULL && port->peer->has_link &&
		    speaks_for_link(port))
			judge_link(sweep, port);
		judge_answers(sweep, port);
	}
	rank_traffic(sweep);
}

static void
describe_port(struct fabric_port *port, struct rte_ibmgmt_sweep_port *shown)
{
	shown->guid = fabric_end_port(port)->guid;
	shown->lid = fabric_end_port(port)->lid;
	shown->port_num = port->num;
	strlcpy(shown->description, port->node->description, sizeof(shown->description));
}

static int
compare_ports(const struct rte_ibmgmt_sweep_port *first, const struct rte_ibmgmt_sweep_port *second)
{
	int order = strverscmp(first->description, second->description);

	if (order == 0)
		order = COMPARE(first->guid, second->guid);
	return order != 0 ? order : first->port_num - second->port_num;
}

static int
compare_findings(const void *a, const void *b)
{
	const struct sweep_finding *first = a, *second = b;
	int order = COMPARE(first->shown.kind, second->shown.kind);

	if (order == 0 && first->shown.kind == RTE_IBMGMT_SWEEP_BUSY_PORT)
		order = busier_first(&first->port, &second->port);
	if (order == 0)
		order = compare_ports(&first->shown.port, &second->shown.port);
	return order != 0 ? order : compare_ports(&first->shown.peer, &second->shown.peer);
}

/* A dead switch is met at the end of each of its cables. */
static bool
repeats(const struct rte_ibmgmt_sweep_finding *finding, const struct rte_ibmgmt_sweep_finding *last)
{
	return finding->kind == RTE_IBMGMT_SWEEP_UNANSWERED && last->kind == finding->kind &&
	       finding->port.guid != 0 && last->port.guid == finding->port.guid &&
	       last->result == finding->result;
}

void
ibmgmt_sweep_publish(struct rte_ibmgmt_sweep *sweep)
{
	struct sweep_finding *items = sweep->draft.items;
	const unsigned int count = sweep->draft.count;
	unsigned int kept = 0;

	for (unsigned int i = 0; i < count; i++) {
		describe_port(items[i].port, &items[i].shown.port);
		if (items[i].port->peer != NULL)
			describe_port(items[i].port->peer, &items[i].shown.peer);
	}
	if (count > 0)
		qsort(items, count, sizeof(*items), compare_findings);
	for (unsigned int i = 0; i < count; i++)
		if (kept == 0 || !repeats(&items[i].shown, &items[kept - 1].shown))
			items[kept++].shown = items[i].shown;
	free(sweep->findings.items);
	sweep->findings = (struct sweep_findings){.items = items, .count = kept};
	sweep->draft.items = NULL;
}

const struct rte_ibmgmt_sweep_finding *
rte_ibmgmt_sweep_finding(const struct rte_ibmgmt_sweep *sweep, unsigned int index)
{
	return index < sweep->findings.count ? &sweep->findings.items[index].shown : NULL;
}

/*
 * Only the nodes that a sweep reports are asked for their descriptions. Of one that does not
 * answer, the SA may still know what the subnet manager last saw.
 */

/* One attempt: names are not worth a long wait for a subnet manager that has gone. */
#define SA_ATTEMPTS 1

#define LINK_RECORD_FROM_LID (1U << 0)
#define LINK_RECORD_FROM_PORT (1U << 1)
#define NODE_RECORD_LID (1U << 0)

struct link_record {
	rte_be16_t from_lid;
	uint8_t from_port;
	uint8_t to_port;
	rte_be16_t to_lid;
};

struct node_record {
	rte_be16_t lid;
	uint16_t reserved;
	uint8_t node_info[40];
	uint8_t description[UMAD_LEN_SMP_DATA];
};

static void
ask_sa(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end, uint16_t attribute,
       uint64_t component_mask, const void *record, size_t size)
{
	struct rte_ibmgmt_mad_request request = {
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.attempts = SA_ATTEMPTS,
		.attribute = attribute,
		.component_mask = component_mask,
		.data = record,
		.size = size,
	};

	/* The window is for SMPs. */
	end->overdue = true;
	ibmgmt_sweep_send(sweep, end, &request);
}

static void
ask_node_record(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end)
{
	const struct node_record record = {.lid = rte_cpu_to_be_16(end->lid)};

	if (end->lid != 0)
		ask_sa(sweep, end, UMAD_SA_ATTR_NODE_REC, NODE_RECORD_LID, &record, sizeof(record));
}

static void
take_node_record(struct rte_ibmgmt_sweep *sweep __rte_unused, struct fabric_port *end,
		 const struct rte_ibmgmt_mad_reply *reply)
{
	const struct node_record *record = (const void *)reply->data;
	uint64_t guid;

	if (reply->size < sizeof(*record))
		return;
	/* The LID may have passed to another port since discovery. */
	guid = ibmgmt_field64(record->node_info, IB_NODE_PORT_GUID_F);
	if (end->reached && guid != end->guid)
		return;
	end->guid = guid;
	ibmgmt_node_desc_decode(record->description, end->node->description);
	end->node->named = true;
}

static const struct sweep_step node_record_step = {
	.attribute = "NodeRecord",
	.ask = ask_node_record,
	.answered = take_node_record,
};

static void
ask_link_record(struct rte_ibmgmt_sweep *sweep, struct fabric_port *stand_in)
{
	const struct link_record record = {
		.from_lid = rte_cpu_to_be_16(fabric_end_port(stand_in->peer)->lid),
		.from_port = stand_in->peer->num,
	};

	if (record.from_lid != 0)
		ask_sa(sweep, stand_in, UMAD_SA_ATTR_LINK_REC,
		       LINK_RECORD_FROM_LID | LINK_RECORD_FROM_PORT, &record, sizeof(record));
}

static void
take_link_record(struct rte_ibmgmt_sweep *sweep, struct fabric_port *stand_in,
		 const struct rte_ibmgmt_mad_reply *reply)
{
	const struct link_record *record = (const void *)reply->data;

	if (reply->size < sizeof(*record))
		return;
	stand_in->lid = rte_be_to_cpu_16(record->to_lid);
	stand_in->num = record->to_port;
	ibmgmt_sweep_queue(sweep, stand_in, &node_record_step);
}

static const struct sweep_step link_record_step = {
	.attribute = "LinkRecord",
	.ask = ask_link_record,
	.answered = take_link_record,
};

static void
ask_description(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end)
{
	ibmgmt_sweep_send_smp(sweep, end, UMAD_SM_ATTR_NODE_DESC, 0);
}

static void
take_description(struct rte_ibmgmt_sweep *sweep __rte_unused, struct fabric_port *end,
		 const struct rte_ibmgmt_mad_reply *reply)
{
	ibmgmt_node_desc_decode(reply->data, end->node->description);
	end->node->named = true;
}

static void
miss_description(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end,
		 const struct fabric_fault *fault __rte_unused)
{
	ibmgmt_sweep_queue(sweep, end, &node_record_step);
}

static const struct sweep_step description_step = {
	.attribute = "NodeDescription",
	.ask = ask_description,
	.answered = take_description,
	.failed = miss_description,
};

static void
name_node(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	struct fabric_port *end = fabric_end_port(port);

	if (end->node->named || end->asked_name)
		return;
	end->asked_name = true;
	ibmgmt_sweep_queue(sweep, end, end->reached ? &description_step : &link_record_step);
}

void
ibmgmt_sweep_name_findings(struct rte_ibmgmt_sweep *sweep)
{
	for (unsigned int i = 0; i < sweep->draft.count; i++) {
		struct fabric_port *port = sweep->draft.items[i].port;

		name_node(sweep, port);
		if (port->peer != NULL)
			name_node(sweep, port->peer);
	}
}
