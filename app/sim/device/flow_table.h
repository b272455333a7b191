/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The flow tables that a driver builds with firmware commands, and the walk of a packet in them. */

#ifndef IBEX_SIM_FLOW_TABLE_H
#define IBEX_SIM_FLOW_TABLE_H

#include "device/datapath.h"

/* In the e-switch the PF is vport 0, VF N is vport N + 1, and the cable is this one. */
#define VPORT_UPLINK 0xffff

/* At most one of the pointers is set. With none, the destination is a vport. */
struct flow_destination {
	struct flow_table *table;
	struct qp *tir;
	uint64_t *counts; /* of a flow counter, by FLOW_PACKETS and FLOW_BYTES */
	uint16_t vport;
};

/* What an entry matches besides a packet's headers. */
struct flow_origin {
	uint32_t qpn; /* the underlay QP that received it */
	uint32_t sqn; /* the SQ that sent it */
	uint16_t vport; /* where it entered the e-switch */
};

struct flow_entry {
	struct lab_rule rule; /* only the match, `index`, `drops` and `tag` are in use */
	struct flow_origin origin;
	struct flow_origin origin_mask;
	unsigned int destination_count;
	struct flow_destination *destinations;
	TAILQ_ENTRY(flow_entry) link;
};

/* A table leads only to tables of a higher level, so every walk ends. */
struct flow_table {
	uint8_t level;
	struct flow_table *miss; /* where a packet that matches no entry goes on, or NULL */
	TAILQ_HEAD(flow_entries, flow_entry) entries; /* by index */
};

/* The tables in which a packet starts. Each may be NULL. */
struct flow_roots {
	struct flow_table *nic_rx;
	struct flow_table *fdb; /* of a PF: the e-switch's forwarding database */
	struct flow_table *ingress_acl; /* checks what the function sends into the e-switch */
	struct flow_table *egress_acl; /* checks what the e-switch delivers to it */
};

struct flow_walk {
	const struct frame *frame;
	struct flow_origin origin;
	uint32_t tag;
	/* Called for each TIR and vport that the packet is forwarded to. */
	void (*deliver)(struct flow_walk *walk, const struct flow_destination *destination);
};

enum flow_verdict {
	FLOW_MISSED,
	FLOW_DROPPED,
	FLOW_ACCEPTED, /* allowed, or forwarded to at least one TIR or vport */
};

/* flow.c */
bool flow_matches(const struct lab_rule *rule, const struct frame *frame);

/* flow_table.c */
struct flow_roots *flow_roots_of(const struct lab_device *device);
/* `table` may be NULL, and then every packet misses. */
enum flow_verdict flow_table_walk(const struct flow_table *table, struct flow_walk *walk);
/* Walk a receive table, and count the packet at the port if it is lost there. */
void flow_table_receive(const struct flow_table *table, struct lab_port *port,
			struct flow_walk *walk);
/* As flow_steer(), by the function's own tables. */
void flow_table_steer(const struct qp *sender, struct lab_device *device, const struct frame *frame,
		      enum self_loopback looped);

#endif
