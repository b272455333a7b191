/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * How a packet reaches its queue pair. One in this process gets it at once. For another process
 * it waits in the inbox of its context, a mapped file; senders stall while that is well filled.
 */

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "preload/engine.h"

/* The difference is room for the WQEs that senders have begun. */
#define INBOX_BYTES (32 << 20)
#define INBOX_CONGESTED_BYTES (1 << 20)

struct parcel {
	uint32_t qpn;
	uint32_t length;
	uint8_t data[];
};

static struct qp *local_qps[LAB_QPS];
static uint8_t *inboxes[LAB_ENDPOINTS];

int
wire_add_qp(struct qp *qp)
{
	lab_lock();
	for (unsigned int tries = 0; tries < LAB_QPS && qp->number == 0; tries++) {
		uint32_t qpn = lab_next_number();

		if (lab->qps[qpn % LAB_QPS].qpn != 0)
			continue;
		lab->qps[qpn % LAB_QPS] = (struct lab_qp){qpn, qp->object.context->endpoint};
		local_qps[qpn % LAB_QPS] = qp;
		qp->number = qpn;
	}
	lab_unlock();
	if (qp->number == 0)
		return REFUSE(qp->object.context->device, ENOMEM, "a lab holds %d queue pairs",
			      LAB_QPS);
	return 0;
}

void
wire_remove_qp(const struct qp *qp)
{
	local_qps[qp->number % LAB_QPS] = NULL;
	lab_lock();
	lab->qps[qp->number % LAB_QPS].qpn = 0;
	lab_unlock();
}

void
wire_forget_all(void)
{
	memset(local_qps, 0, sizeof(local_qps));
}

struct qp *
wire_local_qp(uint32_t qpn)
{
	struct qp *qp = local_qps[qpn % LAB_QPS];

	return qp != NULL && qp->number == qpn && !context_is_dead(qp->object.context) ? qp : NULL;
}

static uint8_t *
map_inbox(unsigned int endpoint)
{
	char path[PATH_MAX];
	void *inbox = MAP_FAILED;
	int fd;

	if (inboxes[endpoint] != NULL)
		return inboxes[endpoint];
	snprintf(path, sizeof(path), "%s/inbox%u", lab_folder(), endpoint);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return NULL;
	if (ftruncate(fd, INBOX_BYTES) == 0)
		inbox = mmap(NULL, INBOX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (inbox != MAP_FAILED)
		inboxes[endpoint] = inbox;
	return inboxes[endpoint];
}

static uint32_t
parcel_bytes(uint32_t length)
{
	return (sizeof(struct parcel) + length + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
}

void
wire_forward(struct qp *sender, uint32_t qpn, const uint8_t *data, uint32_t length)
{
	unsigned int index = lab->qps[qpn % LAB_QPS].endpoint;
	struct lab_endpoint *endpoint = &lab->endpoints[index];
	uint32_t filled = endpoint->inbox_bytes + parcel_bytes(length);
	uint8_t *inbox = map_inbox(index);
	struct parcel *parcel;

	if (inbox == NULL || filled > INBOX_BYTES) {
		lab->devices[endpoint->device].port.counters[COUNTER_rx_discards_phy]++;
		return;
	}
	parcel = (struct parcel *)(inbox + endpoint->inbox_bytes);
	*parcel = (struct parcel){qpn, length};
	memcpy(parcel->data, data, length);
	__atomic_store_n(&endpoint->inbox_bytes, filled, __ATOMIC_RELEASE);
	if (filled > INBOX_CONGESTED_BYTES)
		sender->congested_endpoint = index;
}

bool
wire_is_congested(struct qp *sender)
{
	if (sender->congested_endpoint >= 0 &&
	    __atomic_load_n(&lab->endpoints[sender->congested_endpoint].inbox_bytes,
			    __ATOMIC_RELAXED) <= INBOX_CONGESTED_BYTES)
		sender->congested_endpoint = -1;
	return sender->congested_endpoint >= 0;
}

static void
deliver(struct context *context, const struct parcel *parcel)
{
	struct qp *qp = wire_local_qp(parcel->qpn);
	struct frame frame;

	engine_count_packet();
	if (qp == NULL) {
		context->device->port.counters[COUNTER_rx_no_queue_pair]++;
		return;
	}
	frame_parse(&frame, parcel->data, parcel->length);
	ethernet_receive(qp, &frame);
}

bool
wire_drain(struct context *context)
{
	struct lab_endpoint *endpoint = &lab->endpoints[context->endpoint];
	const uint8_t *inbox;

	if (__atomic_load_n(&endpoint->inbox_bytes, __ATOMIC_ACQUIRE) == 0)
		return false;
	inbox = map_inbox(context->endpoint);
	if (inbox == NULL)
		return false;
	engine_enter_lab();
	for (uint32_t offset = 0; offset < endpoint->inbox_bytes;) {
		const struct parcel *parcel = (const struct parcel *)(inbox + offset);

		deliver(context, parcel);
		offset += parcel_bytes(parcel->length);
	}
	__atomic_store_n(&endpoint->inbox_bytes, 0, __ATOMIC_RELEASE);
	return true;
}
