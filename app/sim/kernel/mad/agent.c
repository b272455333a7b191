/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* MAD agents and their transactions: dispatch, retries and timeouts. See Linux's core/mad.c. */

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/mad/agent.h"
#include "kernel/mad/umad.h"
#include "lab/planes.h"

enum {
	MAX_CLASS = 0x50,
	MAX_CLASS_VERSION = 0x83,
	HIGH_TID_MASK = 0xffffff,
};

static LIST_HEAD(, agent) agents;

static bool
class_has_oui(uint8_t class)
{
	return class >= UMAD_CLASS_VENDOR_RANGE2_START && class <= UMAD_CLASS_VENDOR_RANGE2_END;
}

static bool
is_registered_for(const struct agent *agent, const struct node *node, uint8_t class,
		  uint8_t version, uint32_t oui)
{
	return agent->node == node && agent->params.class == class &&
	       agent->params.class_version == version &&
	       (!class_has_oui(class) || agent->params.oui == oui);
}

/* The checks of ib_register_mad_agent(). */
static bool
is_consistent(const struct agent *agent)
{
	uint8_t class = agent->params.class;

	if (agent->params.rmpp_version > UMAD_RMPP_VERSION)
		return false;
	if (class == 0)
		return !agent->params.user_rmpp;
	return agent->params.class_version < MAX_CLASS_VERSION &&
	       (class < MAX_CLASS || class == UMAD_CLASS_SUBN_DIRECTED_ROUTE) &&
	       (!class_has_oui(class) || agent->params.oui != 0) &&
	       (class_has_rmpp(class) || agent->params.rmpp_version == 0) &&
	       class_is_smp(class) == (agent->params.qpn == 0);
}

int
agent_register(struct agent *agent)
{
	static uint32_t last_tid;
	const struct agent *other;

	if (agent->params.qpn == 0 && !agent->node->device->model.infiniband)
		return -EPROTONOSUPPORT;
	/* The file belongs to an SMI sub-device that was deleted after it was opened. */
	if (agent->params.qpn == 0 && lab_has_planes(agent->node->device) &&
	    !lab_has_smi_device(agent->node->device))
		return -EPIPE;
	if (!is_consistent(agent))
		return -EINVAL;
	if (agent->params.class == 0)
		memset(agent->params.methods, 0, sizeof(agent->params.methods));
	LIST_FOREACH(other, &agents, link)
		if (is_registered_for(other, agent->node, agent->params.class,
				      agent->params.class_version, agent->params.oui) &&
		    ((other->params.methods[0] & agent->params.methods[0]) ||
		     (other->params.methods[1] & agent->params.methods[1])))
			return -EINVAL;
	agent->high_tid = ++last_tid & HIGH_TID_MASK;
	TAILQ_INIT(&agent->transactions);
	LIST_INSERT_HEAD(&agents, agent, link);
	return 0;
}

void
transaction_end(struct transaction *transaction)
{
	TAILQ_REMOVE(&transaction->agent->transactions, transaction, link);
	free(transaction->written);
	free(transaction);
}

void
agent_unregister(struct agent *agent)
{
	for (struct transaction *each = TAILQ_FIRST(&agent->transactions), *next; each != NULL;
	     each = next) {
		next = TAILQ_NEXT(each, link);
		transaction_end(each);
	}
	rmpp_cleanup(agent);
	LIST_REMOVE(agent, link);
	free(agent);
}

static struct agent *
find_smi_agent(const struct node *node)
{
	struct agent *agent;

	LIST_FOREACH(agent, &agents, link)
		if (agent->node == node && agent->params.qpn == 0)
			break;
	return agent;
}

void
agents_end_smi(const struct node *node)
{
	for (struct agent *agent; (agent = find_smi_agent(node)) != NULL;)
		umad_file_disassociate(agent->file, node->device);
}

static bool
has_same_tid(const struct umad_hdr *a, const struct umad_hdr *b)
{
	return a->tid == b->tid && a->mgmt_class == b->mgmt_class;
}

/* As is_duplicate() in user_mad.c: the agent has such a MAD with this TID outstanding. */
static bool
is_duplicate(const struct agent *agent, const struct mad *mad)
{
	const struct transaction *each;

	TAILQ_FOREACH(each, &agent->transactions, link)
		if (has_same_tid(&each->mad.header, &mad->header) &&
		    mad_is_response(&each->mad.header) == mad_is_response(&mad->header) &&
		    (!mad_is_response(&mad->header) || each->mad.address.dlid == mad->address.dlid))
			return true;
	return false;
}

static void
transmit(struct transaction *transaction)
{
	const struct agent *agent = transaction->agent;

	transaction->deadline_ns = now_ns() + transaction->written->timeout_ms * NS_PER_MS;
	if (transaction->segments != 0)
		rmpp_retransmit(transaction);
	else
		transit_send(agent->node, &transaction->mad);
}

static int
begin(struct agent *agent, const ib_user_mad_t *written, size_t length, const struct mad *mad,
      bool segmented)
{
	struct transaction *transaction = malloc(sizeof(*transaction));
	ib_user_mad_t *copy = malloc(sizeof(*copy) + length);

	if (transaction == NULL || copy == NULL) {
		free(transaction);
		free(copy);
		return -ENOMEM;
	}
	memcpy(copy, written, sizeof(*copy) + length);
	*transaction = (struct transaction){.agent = agent,
					    .written = copy,
					    .length = length,
					    .mad = *mad,
					    .retries_left = written->retries};
	TAILQ_INSERT_TAIL(&agent->transactions, transaction, link);
	if (segmented)
		rmpp_start(transaction);
	transmit(transaction);
	return 0;
}

int
agent_send(struct agent *agent, const ib_user_mad_t *written, size_t length, struct mad *mad)
{
	struct umad_hdr *header = &mad->header;
	bool segmented;

	memcpy(mad->bytes, written->data, length < MAD_BYTES ? length : MAD_BYTES);
	segmented = rmpp_is_active(mad) && agent_has_kernel_rmpp(agent);
	if (length < class_header_bytes(header->mgmt_class) || (length > MAD_BYTES && !segmented) ||
	    (agent->params.rmpp_version != 0 && !class_has_rmpp(header->mgmt_class)))
		return -EINVAL;
	if (!mad_is_response(header))
		header->tid =
			htobe64((uint64_t)agent->high_tid << 32 | (uint32_t)be64toh(header->tid));
	/* A program that implements RMPP itself sends many MADs with one TID. */
	if ((segmented || !rmpp_is_active(mad)) && is_duplicate(agent, mad))
		return -EINVAL;
	if (transit_route(agent->node, mad) < 0)
		return -EINVAL;
	/*
	 * On a port without SMI, the kernel rejects a local SMP, for which it would call the
	 * firmware. Any other SMP is posted to QP0 and lost.
	 */
	if (agent->params.qpn == 0 && agent->node->device->model.no_smi) {
		if (mad->route == ROUTE_LOCAL)
			return -EINVAL;
		mad->route = ROUTE_INVALID;
	}
	/* mlx5_ib_gsi_post_send() completes a MAD with an empty P_Key without sending it. */
	if (agent->params.qpn != 0 && (mad->address.pkey & ~PKEY_FULL_MEMBER) == 0)
		mad->route = ROUTE_INVALID;
	/* A MAD that the kernel handles locally never times out. */
	if (segmented || (written->timeout_ms != 0 && mad->route != ROUTE_LOCAL))
		return begin(agent, written, length, mad, segmented);
	transit_send(agent->node, mad);
	return 0;
}

/* The rules of rcv_has_same_gid(). */
static bool
has_matching_address(const struct agent *agent, const struct mad *sent, const struct mad *received)
{
	const struct datagram *out = &sent->address, *in = &received->address;

	if (received->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return true;
	if (mad_is_response(&sent->header) == mad_is_response(&received->header) ||
	    out->has_grh != in->has_grh)
		return false;
	if (mad_is_response(&received->header))
		return in->has_grh ?
			       memcmp(&out->grh.sgid, &in->grh.dgid, sizeof(union ibv_gid)) == 0 :
			       ((out->slid ^ in->dlid) &
				((1u << agent->node->end_port->shared->lmc) - 1)) == 0;
	return in->has_grh ? memcmp(&out->grh.dgid, &in->grh.sgid, sizeof(union ibv_gid)) == 0 :
			     out->dlid == in->slid;
}

struct transaction *
agent_find_transaction(const struct agent *agent, const struct mad *mad)
{
	struct transaction *each;

	TAILQ_FOREACH(each, &agent->transactions, link)
		if (has_same_tid(&each->mad.header, &mad->header) &&
		    has_matching_address(agent, &each->mad, mad))
			return each;
	return NULL;
}

/*
 * As in find_mad_agent(): a response goes by its TID's upper half, a request by class and method.
 */
static bool
is_recipient(const struct agent *agent, const struct node *node, const struct mad *mad)
{
	const struct umad_hdr *header = &mad->header;
	const uint8_t *oui = mad->vendor.oui;

	if (mad_is_response(header))
		return agent->node == node && agent->high_tid == be64toh(header->tid) >> 32;
	return is_registered_for(agent, node, header->mgmt_class, header->class_version,
				 oui[0] << 16 | oui[1] << 8 | oui[2]) &&
	       (agent->params.methods[header->method / 64] >> header->method % 64 & 1);
}

static void
receive(struct agent *agent, const struct mad *mad)
{
	struct transaction *request;

	if (rmpp_is_active(mad) && agent_has_kernel_rmpp(agent)) {
		rmpp_receive(agent, mad);
		return;
	}
	if (mad_is_response(&mad->header) && mad->route != ROUTE_LOCAL) {
		request = agent_find_transaction(agent, mad);
		/*
		 * A late or repeated response is dropped, but a further RMPP segment is delivered.
		 */
		if (request != NULL)
			transaction_end(request);
		else if (!rmpp_is_active(mad))
			return;
	}
	umad_deliver(agent, mad, mad->bytes, MAD_BYTES);
}

bool
agents_receive(struct node *node, const struct mad *mad)
{
	struct agent *agent;

	if (node->device == NULL || (mad->address.dest_qpn == 0 && node->device->model.no_smi))
		return false;
	if (alias_guids_receive(node, mad))
		return true;
	LIST_FOREACH(agent, &agents, link) {
		if (is_recipient(agent, node, mad)) {
			receive(agent, mad);
			return true;
		}
	}
	return false;
}

/* Retry a transaction that timed out, or give it up. Returns its next deadline. */
static uint64_t
expire(struct transaction *transaction)
{
	if (transaction->retries_left == 0) {
		umad_report_timeout(transaction);
		transaction_end(transaction);
		return NEVER;
	}
	transaction->retries_left--;
	transmit(transaction);
	return transaction->deadline_ns;
}

uint64_t
agents_run(void)
{
	uint64_t now = now_ns(), soonest = NEVER;
	struct agent *agent;

	LIST_FOREACH(agent, &agents, link) {
		for (struct transaction *each = TAILQ_FIRST(&agent->transactions), *next;
		     each != NULL; each = next) {
			uint64_t deadline = each->deadline_ns;

			next = TAILQ_NEXT(each, link);
			if (deadline <= now)
				deadline = expire(each);
			if (deadline < soonest)
				soonest = deadline;
		}
	}
	return soonest;
}
