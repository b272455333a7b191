/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Steering by flow tables. In each table, the matching entry with the lowest index decides. */

#include "device/flow_table.h"

static struct flow_roots roots[LAB_MAX_FUNCTIONS];

struct flow_roots *
flow_roots_of(const struct lab_device *device)
{
	return &roots[lab_device_index(device)];
}

static const struct flow_entry *
find_entry(const struct flow_table *table, const struct flow_walk *walk)
{
	const struct flow_entry *entry;

	TAILQ_FOREACH(entry, &table->entries, link)
		if ((walk->origin.qpn & entry->origin_mask.qpn) == entry->origin.qpn &&
		    (walk->origin.sqn & entry->origin_mask.sqn) == entry->origin.sqn &&
		    (walk->origin.vport & entry->origin_mask.vport) == entry->origin.vport &&
		    flow_matches(&entry->rule, walk->frame))
			break;
	return entry;
}

/* NOLINTBEGIN(misc-no-recursion): the levels of the tables bound the depth. */
enum flow_verdict
flow_table_walk(const struct flow_table *table, struct flow_walk *walk)
{
	const struct flow_entry *entry = NULL;
	enum flow_verdict best = FLOW_MISSED;
	bool forwards = false;

	for (; table != NULL && entry == NULL; table = table->miss)
		entry = find_entry(table, walk);
	if (entry == NULL)
		return FLOW_MISSED;
	for (unsigned int i = 0; i < entry->destination_count; i++) {
		const struct flow_destination *destination = &entry->destinations[i];
		enum flow_verdict verdict = FLOW_ACCEPTED;

		if (destination->counts != NULL) {
			destination->counts[FLOW_PACKETS]++;
			destination->counts[FLOW_BYTES] += walk->frame->length;
			continue;
		}
		walk->tag = entry->rule.tag;
		if (destination->table != NULL)
			verdict = flow_table_walk(destination->table, walk);
		else
			walk->deliver(walk, destination);
		forwards = true;
		best = verdict > best ? verdict : best;
	}
	return entry->rule.drops ? FLOW_DROPPED : forwards ? best : FLOW_ACCEPTED;
}
/* NOLINTEND(misc-no-recursion) */

void
flow_table_receive(const struct flow_table *table, struct lab_port *port, struct flow_walk *walk)
{
	const enum flow_verdict verdict = flow_table_walk(table, walk);

	port->counters[COUNTER_rx_steer_missed_packets] += verdict == FLOW_MISSED;
	port->counters[COUNTER_rx_flow_drops] += verdict == FLOW_DROPPED;
}

struct frame_walk {
	struct flow_walk walk;
	const struct qp *sender;
	enum self_loopback looped;
};

/* A TIR drops looped frames of its own transport domain, unless it allows that kind. */
static void
deliver_frame(struct flow_walk *walk, const struct flow_destination *destination)
{
	const struct frame_walk *own = (struct frame_walk *)walk;
	struct qp *tir = destination->tir;

	if ((own->looped & ~tir->self_loopback) == 0 ||
	    own->sender->transport_domain != tir->transport_domain)
		ethernet_receive(tir, walk->frame, walk->tag);
	else if (own->looped == SELF_LB_UNICAST)
		tir->context->device->port.counters[COUNTER_rx_self_loopback_discards]++;
}

void
flow_table_steer(const struct qp *sender, struct lab_device *device, const struct frame *frame,
		 enum self_loopback looped)
{
	const struct flow_table *root = flow_roots_of(device)->nic_rx;
	struct frame_walk own = {{.frame = frame, .deliver = deliver_frame}, sender, looped};

	/* A looped multicast frame also goes to the wire, so it is never lost here. */
	if (looped == SELF_LB_MULTICAST)
		flow_table_walk(root, &own.walk);
	else
		flow_table_receive(root, &device->port, &own.walk);
}
