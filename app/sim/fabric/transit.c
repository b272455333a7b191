/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * MADs in flight, from QP0 or QP1 of one node to an agent of another. They wait in one queue, so
 * they arrive in the order in which they were sent.
 */

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "fabric/fabric.h"

struct queued_mad {
	STAILQ_ENTRY(queued_mad) link;
	uint64_t sent_ns;
	struct node *source;
	struct mad mad;
};

static STAILQ_HEAD(, queued_mad) mad_queue = STAILQ_HEAD_INITIALIZER(mad_queue);

uint64_t transit_delay_ns;

uint64_t
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static enum mad_kind
kind_of(const struct mad *mad)
{
	uint8_t class = mad->header.mgmt_class;

	if (class_is_smp(class))
		return KIND_SMP;
	if (class == UMAD_CLASS_SUBN_ADM)
		return KIND_SA;
	return class == UMAD_CLASS_PERF_MGMT ? KIND_PMA : KIND_OTHER;
}

static bool
is_directed(const struct mad *mad)
{
	return mad->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static bool
is_returning(const struct umad_smp *smp)
{
	return be16toh(smp->status) & UMAD_SMP_DIRECTION;
}

static bool
is_past_route(const struct umad_smp *smp)
{
	return smp->hop_ptr == (is_returning(smp) ? 0 : smp->hop_cnt + 1);
}

/*
 * Advance one hop along a directed route, which may end in a LID-routed part. The rules are those
 * of IBA 14.2.2, as in Linux's __smi_handle_dr_smp_send().
 */
static int
take_hop(const struct node *node, struct mad *mad)
{
	struct umad_smp *smp = &mad->smp;
	bool returning = is_returning(smp);
	uint16_t last_lid = be16toh(returning ? smp->dr_slid : smp->dr_dlid);

	if (smp->hop_cnt >= UMAD_SMP_MAX_HOPS || smp->hop_ptr > smp->hop_cnt + 1)
		return ROUTE_INVALID;
	if (is_past_route(smp))
		return ROUTE_LOCAL;
	smp->hop_ptr += returning ? -1 : 1;
	if (!is_past_route(smp)) {
		mad->address.slid = mad->address.dlid = PERMISSIVE_LID;
		return (returning ? smp->return_path : smp->initial_path)[smp->hop_ptr];
	}
	if (last_lid == PERMISSIVE_LID)
		return ROUTE_LOCAL;
	mad->address.slid = node->end_port->shared->lid;
	mad->address.dlid = last_lid;
	return node->device == NULL ? ROUTE_BY_LID : ROUTE_INVALID;
}

int
transit_route(const struct node *node, struct mad *mad)
{
	const struct umad_smp *smp = &mad->smp;

	mad->route = ROUTE_BY_LID;
	if (is_directed(mad) &&
	    be16toh(is_returning(smp) ? smp->dr_dlid : smp->dr_slid) == PERMISSIVE_LID)
		mad->route = take_hop(node, mad);
	if (mad->route == ROUTE_LOCAL)
		mad->address.slid = mad->address.dlid = PERMISSIVE_LID;
	if (mad->route == ROUTE_INVALID ||
	    (node->device != NULL && mad->route >= 0 && mad->route != node->end_port->number))
		return -EINVAL;
	return 0;
}

void
transit_send(struct node *node, const struct mad *mad)
{
	struct queued_mad *queued = mad->route == ROUTE_INVALID ? NULL : malloc(sizeof(*queued));

	if (queued == NULL)
		return;
	*queued = (struct queued_mad){.sent_ns = now_ns(), .source = node, .mad = *mad};
	queued->mad.address.length = MAD_BYTES;
	queued->mad.address.qkey = mad->address.dest_qpn == 0 ? 0 : UMAD_QKEY;
	STAILQ_INSERT_TAIL(&mad_queue, queued, link);
	node->sent[kind_of(mad)]++;
}

void
transit_return(struct node *node, struct mad *mad)
{
	const struct lab_port *port = node->end_port->shared;
	struct datagram received = mad->address, *back = &mad->address;
	int pkey_index = port_find_pkey(port, received.pkey);

	back->dlid = received.slid;
	back->slid = port_source_lid(port, received.dlid);
	back->dest_qpn = received.source_qpn;
	back->source_qpn = received.dest_qpn;
	back->grh.dgid = received.grh.sgid;
	back->grh.sgid = received.grh.dgid;
	if (received.dest_qpn != 0 && pkey_index >= 0)
		back->pkey = port->pkeys[pkey_index];
	if (transit_route(node, mad) == 0)
		transit_send(node, mad);
}

static void
make_response(struct mad *mad, uint16_t status)
{
	uint8_t method = mad->header.method;

	mad->header.method =
		method == UMAD_METHOD_SET ? UMAD_METHOD_GET_RESP : method | UMAD_METHOD_RESP_MASK;
	mad->header.status = htobe16(status | (is_directed(mad) ? UMAD_SMP_DIRECTION : 0));
}

void
transit_answer(struct node *node, struct mad *mad, uint16_t status)
{
	make_response(mad, status);
	transit_return(node, mad);
}

static bool
fault_applies(struct mad_fault *fault, const struct mad *mad)
{
	if (fault->count == 0 || (fault->kind != KIND_ANY && fault->kind != kind_of(mad)))
		return false;
	fault->count -= fault->count != NEVER;
	return true;
}

static bool
is_valid_for_port(struct node *node, const struct mad *mad)
{
	struct lab_port *port = node->end_port->shared;

	if (mad->address.dest_qpn != (kind_of(mad) == KIND_SMP ? 0 : 1)) {
		subnet_count_drop(port, COUNTER_rx_no_queue_pair, &mad->address);
		return false;
	}
	if (mad->address.dest_qpn != 0 && port_find_pkey(port, mad->address.pkey) < 0) {
		subnet_count_drop(port, COUNTER_pkey_violations, &mad->address);
		return false;
	}
	return mad->header.base_version == UMAD_BASE_VERSION;
}

enum agents_verdict {
	AGENTS_ANSWERED, /* the MAD is now the response */
	AGENTS_CONSUMED,
	AGENTS_DECLINED,
};

/* The firmware's agents get a MAD before the kernel's do (mlx5_ib_process_mad()). */
static enum agents_verdict
ask_agents(struct port *entry, struct mad *mad, bool ignore_mkey)
{
	const struct umad_hdr *header = &mad->header;
	struct node *node = entry->node;
	enum mad_kind kind = kind_of(mad);
	bool for_sma = kind == KIND_SMP && be16toh(header->attr_id) != UMAD_SM_ATTR_SM_INFO;
	int status;

	node->received[kind]++;
	if (fault_applies(&node->drop, mad) ||
	    (for_sma && header->method == UMAD_METHOD_TRAP_REPRESS))
		return AGENTS_CONSUMED;
	if (!mad_is_response(header) && header->method != UMAD_METHOD_TRAP &&
	    fault_applies(&node->busy, mad))
		status = UMAD_STATUS_BUSY;
	else if (for_sma && mad_is_get_or_set(header))
		status = sma_process(entry, mad, ignore_mkey);
	else if (kind == KIND_PMA && mad_is_get_or_set(header))
		status = pma_process(node, mad);
	else
		return AGENTS_DECLINED;
	if (status < 0)
		return AGENTS_CONSUMED;
	make_response(mad, status);
	return AGENTS_ANSWERED;
}

bool
transit_ask_agents(struct node *node, struct mad *mad, bool ignore_mkey)
{
	node->sent[kind_of(mad)]++;
	return ask_agents(node->end_port, mad, ignore_mkey) == AGENTS_ANSWERED;
}

/* A Get or Set that nobody takes gets an error response (generate_unmatched_resp()). */
static void
process_mad(struct port *entry, struct mad *mad)
{
	struct node *node = entry->node;
	enum agents_verdict verdict;

	if (!is_valid_for_port(node, mad))
		return;
	verdict = ask_agents(entry, mad, false);
	if (verdict == AGENTS_ANSWERED)
		transit_return(node, mad);
	else if (verdict == AGENTS_DECLINED && !fabric_host->mad(node, mad) &&
		 mad_is_get_or_set(&mad->header) && mad->route != ROUTE_LOCAL)
		transit_answer(node, mad, UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

/*
 * Move a MAD along its `route`. Returns the port at which it enters a node, or NULL if it is lost.
 */
static struct port *
forward_mad(struct node *node, const struct mad *mad)
{
	unsigned int reached;
	struct port *port;

	if (mad->route == ROUTE_LOCAL)
		return node->end_port;
	if (mad->route != ROUTE_BY_LID) {
		port = node_port(node, mad->route);
		return port != NULL && port->peer != NULL &&
				       subnet_cross_link(port->shared, port->peer->shared,
							 &mad->address) ?
			       port->peer :
			       NULL;
	}
	reached = subnet_send(node->device, &mad->address, mad->bytes);
	/* QP0 and QP1 are never attached to a multicast group. */
	if (reached == 0 || lid_is_multicast(mad->address.dlid))
		return NULL;
	return reached == REACHES_SWITCH ? node->end_port->peer :
					   node_of(&lab->devices[__builtin_ctz(reached)])->end_port;
}

static void
deliver(struct node *source, struct mad *mad)
{
	struct umad_smp *smp = &mad->smp;
	struct port *entry;

	if (source->device != NULL && !lab_device_present(source->device))
		return;
	if (mad->route == ROUTE_LOCAL ||
	    (mad->route != ROUTE_BY_LID && source->end_port->shared->state != IBV_PORT_DOWN))
		capture_packet(&mad->address, mad->bytes);
	entry = forward_mad(source, mad);
	while (entry != NULL && is_directed(mad) && !is_past_route(smp)) {
		int route;

		if (!is_returning(smp) && smp->hop_ptr > 0 && smp->hop_ptr < UMAD_SMP_MAX_HOPS)
			smp->return_path[smp->hop_ptr] = entry->number;
		route = take_hop(entry->node, mad);
		if (route == ROUTE_LOCAL)
			break;
		if (route == ROUTE_INVALID || entry->node->device != NULL)
			return;
		mad->route = route;
		entry = forward_mad(entry->node, mad);
	}
	if (entry != NULL)
		process_mad(entry, mad);
}

uint64_t
transit_next_ns(void)
{
	return STAILQ_EMPTY(&mad_queue) ? NEVER :
					  STAILQ_FIRST(&mad_queue)->sent_ns + transit_delay_ns;
}

void
transit_run(void)
{
	while (transit_next_ns() <= now_ns()) {
		struct queued_mad *queued = STAILQ_FIRST(&mad_queue);

		STAILQ_REMOVE_HEAD(&mad_queue, link);
		deliver(queued->source, &queued->mad);
		free(queued);
	}
}
