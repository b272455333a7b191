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

#include "device/datapath.h"

/* The difference is room for the WQEs that senders have begun. */
#define INBOX_BYTES (32 << 20)
#define INBOX_CONGESTED_BYTES (1 << 20)
#define QP_TABLE_BYTES (LAB_QPS * sizeof(struct qp *))

struct parcel {
	uint32_t qpn;
	uint32_t flow_tag;
	uint16_t header_bytes;
	uint16_t length;
	_Alignas(uint64_t) uint8_t bytes[];
};

/* A function's table is mapped for its first queue pair in this process. */
static struct qp **local_qps[LAB_MAX_FUNCTIONS];
static uint8_t *inboxes[LAB_ENDPOINTS];

static int
map_qp_table(const struct lab_device *device)
{
	struct qp ***table = &local_qps[lab_device_index(lab_function(device))];
	void *mapped;

	if (*table != NULL)
		return 0;
	mapped = mmap(NULL, QP_TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		      0);
	if (mapped == MAP_FAILED)
		return -ENOMEM;
	*table = mapped;
	return 0;
}

static struct qp **
local_slot(const struct lab_device *device, uint32_t qpn)
{
	return &local_qps[lab_device_index(lab_function(device))][qpn % LAB_QPS];
}

int
wire_add_qp(struct qp *qp)
{
	const struct context *context = qp->object.context;
	struct lab_device *device = context->device;

	if (map_qp_table(device) < 0)
		return -ENOMEM;
	lab_lock();
	for (unsigned int tries = 0; tries < LAB_QPS && qp->number == 0; tries++) {
		uint32_t qpn = lab_next_queue_number(device);

		if (device->qps[qpn % LAB_QPS].qpn != 0)
			continue;
		device->qps[qpn % LAB_QPS] = (struct lab_qp){qpn, context->endpoint};
		*local_slot(device, qpn) = qp;
		qp->number = qpn;
	}
	lab_unlock();
	return qp->number == 0 ? REFUSE(device, ENOMEM, "a device holds %d queue pairs", LAB_QPS) :
				 0;
}

void
wire_remove_qp(const struct qp *qp)
{
	struct lab_device *device = qp->object.context->device;

	*local_slot(device, qp->number) = NULL;
	lab_lock();
	device->qps[qp->number % LAB_QPS].qpn = 0;
	lab_unlock();
}

void
wire_forget_all(void)
{
	for (unsigned int i = 0; i < LAB_MAX_FUNCTIONS; i++)
		if (local_qps[i] != NULL)
			memset(local_qps[i], 0, QP_TABLE_BYTES);
}

struct qp *
wire_local_qp(const struct lab_device *device, uint32_t qpn)
{
	struct qp *const *table = local_qps[lab_device_index(lab_function(device))];
	struct qp *qp = table != NULL ? table[qpn % LAB_QPS] : NULL;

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
wire_forward(struct qp *sender, struct lab_device *device, uint32_t qpn,
	     const struct packet *packet)
{
	const struct lab_qp *owner = &lab_function(device)->qps[qpn % LAB_QPS];
	unsigned int index = owner->endpoint;
	struct lab_endpoint *endpoint = &lab->endpoints[index];
	uint32_t filled =
		endpoint->inbox_bytes + parcel_bytes(packet->header_bytes + packet->length);
	struct parcel *parcel;
	uint8_t *inbox;

	if (qpn == 0 || owner->qpn != qpn) {
		device->port.counters[COUNTER_rx_no_queue_pair]++;
		return;
	}
	inbox = map_inbox(index);
	if (inbox == NULL || filled > INBOX_BYTES) {
		device->port.counters[COUNTER_rx_discards_phy]++;
		return;
	}
	parcel = (struct parcel *)(inbox + endpoint->inbox_bytes);
	*parcel = (struct parcel){qpn, packet->flow_tag, packet->header_bytes, packet->length};
	if (packet->header_bytes > 0)
		memcpy(parcel->bytes, packet->header, packet->header_bytes);
	memcpy(parcel->bytes + packet->header_bytes, packet->data, packet->length);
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
	struct packet packet = {parcel->bytes, parcel->header_bytes,
				parcel->bytes + parcel->header_bytes, parcel->length,
				parcel->flow_tag};
	struct qp *qp = wire_local_qp(context->device, parcel->qpn);
	struct frame frame;

	engine_count_packet();
	if (qp == NULL) {
		context->device->port.counters[COUNTER_rx_no_queue_pair]++;
	} else if (packet.header_bytes > 0) {
		datagram_receive(qp, &packet);
	} else {
		frame_parse(&frame, packet.data, packet.length);
		ethernet_receive(qp, &frame, packet.flow_tag);
	}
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
		offset += parcel_bytes(parcel->header_bytes + parcel->length);
	}
	__atomic_store_n(&endpoint->inbox_bytes, 0, __ATOMIC_RELEASE);
	return true;
}
