/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The nodes, ports and cables that a sweep has found. */

#ifndef IBMGMT_FABRIC_H
#define IBMGMT_FABRIC_H

#include "mad/smp.h"

/* The first request that failed. */
struct fabric_fault {
	const char *attribute;
	int result; /* 0 if none did */
};

struct fabric_traffic {
	uint64_t time; /* of the sample; 0 for none */
	uint64_t xmit_data, rcv_data;
	uint64_t xmit_bytes_per_s, rcv_bytes_per_s;
	uint32_t saturated;
	bool has_rates;
};

struct fabric_port {
	struct fabric_node *node;
	struct fabric_port *peer;
	uint8_t num;
	uint8_t state; /* 0 if it is unknown */
	bool has_link; /* the modes are known */
	struct ibmgmt_link link;
	struct fabric_fault peer_fault; /* the link is up, but what lies behind it is unknown */
	struct fabric_traffic traffic;

	/* A port has at most one request, waiting or on the wire. */
	const struct sweep_step *step;
	STAILQ_ENTRY(fabric_port) next;
	bool hurried; /* it is a first, short attempt */
	bool overdue; /* that attempt went unanswered */
	uint8_t unread; /* the kinds of counter that are yet to be read, as flags of the sweep */

	/* The rest is for end ports: a switch's port 0, and each port of another node. */
	bool reached;
	bool has_caps;
	bool has_perf_caps;
	uint8_t hops;
	uint8_t timeouts; /* in this sweep */
	bool asked_name; /* in this sweep */
	bool asked_guid; /* in this sweep, at its LID */
	bool connected; /* active links lead to it */
	struct fabric_port *via; /* the last port that the route leaves by */
	uint64_t guid;
	uint16_t lid;
	bool configured; /* it can be reached by its LID */
	uint16_t pkey_block; /* the next one to read */
	struct ibmgmt_port_caps caps;
	uint16_t perf_cap_mask;
	uint32_t perf_cap_mask2;
	struct fabric_fault discovery_fault, counter_fault;
};

struct fabric_node {
	uint64_t guid; /* first, as the key of the tree */
	STAILQ_ENTRY(fabric_node) next;
	uint32_t vendor_id;
	uint8_t type; /* 0 for a stand-in: whatever lies behind a port with a peer_fault */
	uint8_t num_ports;
	uint16_t pkey_table_size; /* of its end ports */
	bool named;
	char description[RTE_IBMGMT_DESCRIPTION_SIZE];
	struct fabric_port ports[]; /* by number, from 0 */
};

struct fabric {
	STAILQ_HEAD(, fabric_node) nodes;
	void *by_guid; /* for tsearch(); without the stand-ins */
	uint32_t switches, adapters, links;
};

#define FABRIC_FOREACH_PORT(port, fabric) \
	for ((port) = ibmgmt_fabric_next_port(fabric, NULL); (port) != NULL; \
	     (port) = ibmgmt_fabric_next_port(fabric, port))

struct fabric *ibmgmt_fabric_create(void);
void ibmgmt_fabric_destroy(struct fabric *fabric);

struct fabric_node *ibmgmt_fabric_add(struct fabric *fabric,
				      const struct rte_ibmgmt_node_attr *attr);
struct fabric_node *ibmgmt_fabric_find(const struct fabric *fabric, uint64_t guid);
struct fabric_port *ibmgmt_fabric_next_port(const struct fabric *fabric, struct fabric_port *port);

/* The directed route to a port's node. */
void ibmgmt_fabric_route(struct fabric_port *port, struct rte_ibmgmt_dest *dest);

static inline bool
fabric_on_switch(const struct fabric_port *port)
{
	return port->node->type == IBMGMT_NODE_SWITCH;
}

/* The port whose agents answer for this one. */
static inline struct fabric_port *
fabric_end_port(struct fabric_port *port)
{
	return fabric_on_switch(port) ? &port->node->ports[0] : port;
}

/* Such a link has trained, and carries SMPs alone. */
static inline bool
fabric_awaits_activation(const struct fabric_port *port)
{
	return port->state > RTE_IBMGMT_PORT_DOWN && port->state < RTE_IBMGMT_PORT_ACTIVE;
}

static inline void
fabric_note_fault(struct fabric_fault *fault, const char *attribute, int result)
{
	if (fault->result == 0)
		*fault = (struct fabric_fault){attribute, result};
}

#endif /* IBMGMT_FABRIC_H */
