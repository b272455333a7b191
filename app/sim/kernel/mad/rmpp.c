/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The reliable multi-packet protocol (RMPP, IBA 13.6), as Linux's mad_rmpp.c runs it for an agent.
 */

#include <infiniband/umad_sa.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/mad/agent.h"
#include "lab/channel.h"

#define ACK_TIMEOUT_MS 2000
#define REASSEMBLY_TIMEOUT_MS 40000
#define LINGER_MS 10000

enum {
	TYPE_DATA = 1,
	TYPE_ACK = 2,
	TYPE_ABORT = 4,
	FLAG_FIRST = 1 << 1,
	FLAG_LAST = 1 << 2,
	STATUS_TOO_LONG = 118,
	STATUS_BAD_SEGMENT = 120,
	WINDOW_SEGMENTS = 64,
};

/*
 * A MAD that is being reassembled. It is kept for a while after that, to acknowledge repeated
 * segments.
 */
struct reassembly {
	struct reassembly *next;
	struct mad first;
	uint64_t expiry_ns;
	uint32_t segments;
	uint32_t window;
	bool is_complete;
	size_t length;
	uint8_t *data;
};

size_t
class_header_bytes(uint8_t class)
{
	if (class == UMAD_CLASS_SUBN_ADM)
		return offsetof(struct umad_sa_packet, data);
	if (class == UMAD_CLASS_DEVICE_MGMT || class == UMAD_CLASS_DEVICE_ADM ||
	    class == UMAD_CLASS_BIS)
		return offsetof(struct umad_dm_packet, data);
	if (class >= UMAD_CLASS_VENDOR_RANGE2_START && class <= UMAD_CLASS_VENDOR_RANGE2_END)
		return offsetof(struct umad_vendor_packet, data);
	return sizeof(struct umad_hdr);
}

bool
class_has_rmpp(uint8_t class)
{
	return class_header_bytes(class) > sizeof(struct umad_hdr);
}

bool
rmpp_is_active(const struct mad *mad)
{
	return class_has_rmpp(mad->header.mgmt_class) &&
	       (mad->segment.rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE);
}

static struct umad_rmpp_hdr
rmpp_header(uint8_t type, uint8_t flags, uint32_t segment, uint32_t length_or_window)
{
	return (struct umad_rmpp_hdr){
		.rmpp_version = UMAD_RMPP_VERSION,
		.rmpp_type = type,
		.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE | flags,
		.seg_num = htobe32(segment),
		.paylen_newwin = htobe32(length_or_window),
	};
}

void
rmpp_start(struct transaction *transaction)
{
	size_t header = class_header_bytes(transaction->mad.header.mgmt_class);
	size_t data_per_segment = MAD_BYTES - header, data = transaction->length - header;

	transaction->segments = data == 0 ? 1 : (data + data_per_segment - 1) / data_per_segment;
	transaction->window = 1;
}

/* As in send_next_seg(), PayloadLength includes each segment's class header, but no padding. */
static void
send_segment(const struct transaction *transaction, uint32_t number)
{
	struct mad mad = transaction->mad;
	size_t header = class_header_bytes(mad.header.mgmt_class),
	       data_per_segment = MAD_BYTES - header;
	size_t offset = header + (number - 1) * data_per_segment;
	size_t pad = header + transaction->segments * data_per_segment - transaction->length;
	bool first = number == 1, last = number == transaction->segments;
	uint32_t length = first ? transaction->segments * UMAD_LEN_RMPP_DATA - pad : 0;

	memset(mad.bytes + header, 0, data_per_segment);
	memcpy(mad.bytes + header, transaction->written->data + offset,
	       last ? data_per_segment - pad : data_per_segment);
	mad.segment.rmpp_hdr =
		rmpp_header(TYPE_DATA, (first ? FLAG_FIRST : 0) | (last ? FLAG_LAST : 0), number,
			    last ? UMAD_LEN_RMPP_DATA - pad : length);
	transit_send(transaction->agent->node, &mad);
}

static void
fill_window(struct transaction *transaction)
{
	uint32_t timeout_ms = transaction->written->timeout_ms;

	while (transaction->sent < transaction->window && transaction->sent < transaction->segments)
		send_segment(transaction, ++transaction->sent);
	if (transaction->acknowledged < transaction->segments &&
	    (timeout_ms == 0 || timeout_ms > ACK_TIMEOUT_MS))
		timeout_ms = ACK_TIMEOUT_MS;
	transaction->deadline_ns = now_ns() + timeout_ms * NS_PER_MS;
}

void
rmpp_retransmit(struct transaction *transaction)
{
	transaction->sent = transaction->acknowledged;
	fill_window(transaction);
}

static void
reply(const struct agent *agent, const struct mad *received, struct umad_rmpp_hdr rmpp)
{
	size_t header = class_header_bytes(received->header.mgmt_class);
	struct mad mad = *received;

	mad.header.method ^= UMAD_METHOD_RESP_MASK;
	mad.segment.rmpp_hdr = rmpp;
	memset(mad.bytes + header, 0, MAD_BYTES - header);
	transit_return(agent->node, &mad);
}

static void
abort_transfer(const struct agent *agent, const struct mad *received, uint8_t status)
{
	struct umad_rmpp_hdr rmpp = rmpp_header(TYPE_ABORT, 0, 0, 0);

	rmpp.rmpp_status = status;
	reply(agent, received, rmpp);
}

static void
receive_ack(struct transaction *transaction, const struct mad *mad)
{
	uint32_t number = be32toh(mad->segment.rmpp_hdr.seg_num);
	uint32_t window = be32toh(mad->segment.rmpp_hdr.paylen_newwin);

	if (number > transaction->sent || number < transaction->acknowledged ||
	    window < transaction->window)
		return;
	if (number > transaction->acknowledged)
		transaction->retries_left = transaction->written->retries;
	transaction->acknowledged = number;
	transaction->window = window;
	if (number == transaction->segments && transaction->written->timeout_ms == 0) {
		transaction_end(transaction);
		return;
	}
	fill_window(transaction);
	/* This acknowledgement reverses the direction of the transfer, for the response. */
	if (number == transaction->segments)
		reply(transaction->agent, mad, rmpp_header(TYPE_ACK, 0, 0, 1));
}

static void
discard_expired(struct agent *agent, uint64_t now)
{
	for (struct reassembly **link = &agent->reassemblies, *each; (each = *link) != NULL;) {
		if (each->expiry_ns > now) {
			link = &each->next;
			continue;
		}
		*link = each->next;
		free(each->data);
		free(each);
	}
}

void
rmpp_cleanup(struct agent *agent)
{
	discard_expired(agent, NEVER);
}

/* Find the reassembly that a segment belongs to. Only a first segment starts a new one. */
static struct reassembly *
find_reassembly(struct agent *agent, const struct mad *mad, uint32_t number)
{
	struct reassembly *reassembly;

	for (reassembly = agent->reassemblies; reassembly != NULL; reassembly = reassembly->next)
		if (reassembly->first.header.tid == mad->header.tid &&
		    reassembly->first.header.method == mad->header.method &&
		    reassembly->first.address.slid == mad->address.slid)
			return reassembly;
	reassembly = number == 1 ? malloc(sizeof(*reassembly)) : NULL;
	if (reassembly == NULL)
		return NULL;
	*reassembly = (struct reassembly){.first = *mad,
					  .expiry_ns = now_ns() + REASSEMBLY_TIMEOUT_MS * NS_PER_MS,
					  .window = 1};
	reassembly->next = agent->reassemblies;
	agent->reassemblies = reassembly;
	return reassembly;
}

static bool
append(struct reassembly *reassembly, const struct mad *mad)
{
	size_t skip = reassembly->segments == 0 ? 0 : class_header_bytes(mad->header.mgmt_class);
	size_t length = reassembly->length + MAD_BYTES - skip;
	uint8_t *data = length > CHANNEL_MAX_DATA ? NULL : realloc(reassembly->data, length);

	if (data == NULL)
		return false;
	memcpy(data + reassembly->length, mad->bytes + skip, MAD_BYTES - skip);
	reassembly->data = data;
	reassembly->length = length;
	reassembly->segments++;
	return true;
}

static void
complete(struct agent *agent, struct reassembly *reassembly, const struct mad *last)
{
	uint32_t payload = be32toh(last->segment.rmpp_hdr.paylen_newwin);
	size_t pad = payload <= UMAD_LEN_RMPP_DATA ? UMAD_LEN_RMPP_DATA - payload : 0;

	umad_deliver(agent, &reassembly->first, reassembly->data, reassembly->length - pad);
	reassembly->is_complete = true;
	reassembly->expiry_ns = now_ns() + LINGER_MS * NS_PER_MS;
}

/* `request` is the transaction that the segment answers, or NULL if it is part of a request. */
static void
receive_data(struct agent *agent, const struct mad *mad, struct transaction *request)
{
	const struct umad_rmpp_hdr *rmpp = &mad->segment.rmpp_hdr;
	uint32_t number = be32toh(rmpp->seg_num);
	struct reassembly *reassembly;

	if ((number == 1) != ((rmpp->rmpp_rtime_flags & FLAG_FIRST) != 0)) {
		abort_transfer(agent, mad, STATUS_BAD_SEGMENT);
		return;
	}
	reassembly = find_reassembly(agent, mad, number);
	if (reassembly == NULL || number > reassembly->segments + 1)
		return;
	if (number > reassembly->segments && !reassembly->is_complete) {
		if (!append(reassembly, mad)) {
			abort_transfer(agent, mad, STATUS_TOO_LONG);
			return;
		}
		if (rmpp->rmpp_rtime_flags & FLAG_LAST) {
			complete(agent, reassembly, mad);
			if (request != NULL)
				transaction_end(request);
		} else if (number == reassembly->window) {
			reassembly->window += WINDOW_SEGMENTS;
		} else {
			return;
		}
	}
	reply(agent, mad, rmpp_header(TYPE_ACK, 0, reassembly->segments, reassembly->window));
}

void
rmpp_receive(struct agent *agent, const struct mad *mad)
{
	struct transaction *transaction = agent_find_transaction(agent, mad);
	uint8_t type = mad->segment.rmpp_hdr.rmpp_type;

	discard_expired(agent, now_ns());
	if (type == TYPE_DATA) {
		if (!mad_is_response(&mad->header))
			receive_data(agent, mad, NULL);
		else if (transaction != NULL)
			receive_data(agent, mad, transaction);
	} else if (transaction != NULL && transaction->acknowledged < transaction->segments) {
		/*
		 * ib_umad does not tell the program about a transfer that was stopped or aborted.
		 */
		if (type == TYPE_ACK)
			receive_ack(transaction, mad);
		else
			transaction_end(transaction);
	}
}
