/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The management plane of the fabric. It runs in the daemon, under the lab's lock.
 *
 *   topology.c, link.c         nodes, ports, cables and link training
 *   transit.c                  MADs in flight: routing, delay and loss
 *   sma.c, port_info.c, pma.c  the management agents of the adapters and the switch
 */

#ifndef IBEX_SIM_FABRIC_H
#define IBEX_SIM_FABRIC_H

#include <endian.h>
#include <infiniband/umad_sm.h>
#include <sys/queue.h>

#include "fabric/subnet.h"

#define NEVER UINT64_MAX
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S (1000 * NS_PER_MS)

enum {
	MAD_BYTES = 256,
	SWITCH_PKEYS = 32,
	SL_TO_VL_BYTES = 8,
	VL_ARBITRATION_BLOCKS = 4,
};

/* The groups of management classes by which MADs are counted and faults are injected. */
enum mad_kind {
	KIND_SMP,
	KIND_SA,
	KIND_PMA,
	KIND_OTHER,
	MAD_KINDS,
	KIND_ANY = MAD_KINDS,
};

struct mad_fault {
	uint64_t count; /* MADs left to affect; NEVER means all */
	enum mad_kind kind;
};

struct port {
	struct lab_port *shared;
	struct node *node;
	struct port *peer; /* NULL without a cable */
	uint8_t number;
	bool disabled;
	unsigned int widths_supported;
	unsigned int widths_enabled;
	unsigned int speeds_supported;
	unsigned int speeds_enabled;
	uint64_t lease_end_ns; /* when the M_Key lease ends; 0 until a check fails */
	uint8_t info[UMAD_LEN_SMP_DATA]; /* the fields of PortInfo that only the SMA uses */
	uint8_t sl_to_vl[1 + SWITCH_PORTS][SL_TO_VL_BYTES]; /* indexed by input port */
	uint8_t vl_arbitration[VL_ARBITRATION_BLOCKS][UMAD_LEN_SMP_DATA];
};

struct node {
	struct lab_device *device; /* NULL for the switch */
	uint64_t guid;
	char *description;
	struct port *end_port; /* has the LID: an adapter's only port, or the switch's port 0 */
	struct port ports[1 + SWITCH_PORTS];
	uint8_t switch_info[UMAD_LEN_SMP_DATA];
	struct mad_fault drop;
	struct mad_fault busy;
	uint64_t sent[MAD_KINDS];
	uint64_t received[MAD_KINDS];
};

/* The special values of a MAD's `route`. Any other value is the number of its output port. */
enum {
	ROUTE_INVALID = -3,
	ROUTE_BY_LID = -2,
	ROUTE_LOCAL = -1, /* a directed route that ends at this node */
};

struct mad {
	struct datagram address;
	int route;
	union {
		struct umad_hdr header;
		struct umad_smp smp;
		struct umad_rmpp_packet segment;
		struct umad_vendor_packet vendor;
		struct umad_dm_packet gmp;
		uint8_t bytes[MAD_BYTES];
	};
};

/* An SMP as the handler of an attribute sees it. The handler writes its response to `data`. */
struct smp_query {
	struct node *node;
	struct port *entry;
	uint32_t modifier;
	const uint8_t *set; /* the new value, or NULL for a Get */
	bool hide_mkey;
	uint8_t *data;
};

/* The only way from the fabric to the layers above it. Every callback runs under the lab's lock. */
struct fabric_host {
	/* Deliver an asynchronous event of a port, or of its whole function, to the kernel. */
	void (*event)(const struct lab_device *device, enum ibv_event_type event);
	/* Pass a MAD that the firmware does not answer to the kernel. False if nobody takes it. */
	bool (*mad)(struct node *node, const struct mad *mad);
	/* The InfiniBand port of an adapter is back in its power-on state. */
	void (*port_reset)(struct node *node);
	/* An InfiniBand link has gone up or down. */
	void (*link_changed)(void);
	/* link_update() has finished, so devices may have appeared or disappeared. */
	void (*links_updated)(void);
};

extern const struct fabric_host *fabric_host;

/* link.c: recompute the state of every port from the cables, vports and removed devices. */
void link_update(void);

/* topology.c */
/* Create the nodes and cables, and set `fabric_host`. */
void topology_create(const struct fabric_host *host);
/* The node of an adapter, or the switch's if `device` is NULL. */
struct node *node_of(const struct lab_device *device);
/* Find a port by number, or return NULL. On an adapter, 0 also means its only port. */
struct port *node_port(struct node *node, unsigned int number);
/* Put a node in its power-on state. */
void node_reset(struct node *node);
/* Recompute a link's state, width and speed from its cable and its two ends. */
void port_update_link(struct port *port);
void port_retrain(struct port *port);
void port_set_state(struct port *port, enum ibv_port_state state);
/* Raise an asynchronous event. The switch's ports have none. */
void port_raise(const struct port *port, enum ibv_event_type event);

/* transit.c */
extern uint64_t transit_delay_ns;
uint64_t now_ns(void);
/* Set `route` for a MAD that starts at `node`. Fails if a directed route cannot start there. */
int transit_route(const struct node *node, struct mad *mad);
void transit_send(struct node *node, const struct mad *mad);
/* Send a received MAD back to its sender. */
void transit_return(struct node *node, struct mad *mad);
/* Turn a request into a response with this status, and send it back. */
void transit_answer(struct node *node, struct mad *mad, uint16_t status);
/* Turn a request into the response of the node's own agents, in place. False if there is none. */
bool transit_ask_agents(struct node *node, struct mad *mad, bool ignore_mkey);
/* The time at which the next MAD arrives, or NEVER. */
uint64_t transit_next_ns(void);
/* Deliver the MADs whose time has come. */
void transit_run(void);

/* sma.c */
/* Execute an SMP, and put the result in its data. Returns its status, or -EACCES for a bad M_Key.
 */
int sma_process(struct port *entry, struct mad *mad, bool ignore_mkey);
void sma_set_pkeys(struct port *port, const uint16_t pkeys[PORT_PKEYS]);
void sma_report_link_change(struct node *node);
void sma_report_local_change(struct node *node, bool description);

/* port_info.c: these return a MAD status. */
uint16_t port_info(const struct smp_query *query);
uint16_t extended_port_info(const struct smp_query *query);
void port_info_reset(struct port *port);

/* pma.c: execute a request, and put the result in its data. Returns its status. */
uint16_t pma_process(struct node *node, struct mad *mad);

static inline unsigned int
node_guid_cap(const struct node *node)
{
	return node->device != NULL ? node->device->model.guid_cap : GUIDS_PER_BLOCK;
}

static inline bool
class_is_smp(uint8_t class)
{
	return class == UMAD_CLASS_SUBN_LID_ROUTED || class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static inline bool
mad_is_response(const struct umad_hdr *header)
{
	return (header->method & UMAD_METHOD_RESP_MASK) ||
	       header->method == UMAD_METHOD_TRAP_REPRESS;
}

static inline bool
mad_is_get_or_set(const struct umad_hdr *header)
{
	return header->method == UMAD_METHOD_GET || header->method == UMAD_METHOD_SET;
}

#endif
