/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The inboxes that carry packets between processes. Each holds its packets back to back. */

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fabric/inbox.h"

/* A sender pauses only between WQEs, so the inbox must hold much more than the threshold. */
#define INBOX_BYTES (32 << 20)
#define INBOX_CONGESTED_BYTES (1 << 20)

struct queued_packet {
	uint32_t qpn;
	uint32_t flow_tag;
	uint16_t header_bytes;
	uint16_t length;
	_Alignas(uint64_t) uint8_t bytes[];
};

static uint8_t *inboxes[LAB_CONTEXTS];

static uint8_t *
map_inbox(unsigned int context_id)
{
	char path[PATH_MAX];
	void *inbox = MAP_FAILED;
	int fd;

	if (inboxes[context_id] != NULL)
		return inboxes[context_id];
	snprintf(path, sizeof(path), "%s/inbox%u", lab_folder(), context_id);
	fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return NULL;
	if (ftruncate(fd, INBOX_BYTES) == 0)
		inbox = mmap(NULL, INBOX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	if (inbox != MAP_FAILED)
		inboxes[context_id] = inbox;
	return inboxes[context_id];
}

/* The space that a packet of `length` bytes takes, rounded up to keep the next one aligned. */
static uint32_t
queued_bytes(uint32_t length)
{
	return (sizeof(struct queued_packet) + length + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
}

bool
inbox_is_empty(unsigned int context_id)
{
	return __atomic_load_n(&lab->contexts[context_id].inbox_bytes, __ATOMIC_ACQUIRE) == 0;
}

bool
inbox_is_congested(unsigned int context_id)
{
	return __atomic_load_n(&lab->contexts[context_id].inbox_bytes, __ATOMIC_RELAXED) >
	       INBOX_CONGESTED_BYTES;
}

int
inbox_put(struct lab_device *device, uint32_t qpn, const struct packet *packet)
{
	const struct lab_qp *qp = &lab_function(device)->qps[qpn % LAB_QPS];
	struct lab_context *context = &lab->contexts[qp->context_id];
	uint32_t filled =
		context->inbox_bytes + queued_bytes(packet->header_bytes + packet->length);
	struct queued_packet *queued;
	uint8_t *inbox;

	if (qpn == 0 || qp->qpn != qpn) {
		device->port.counters[COUNTER_rx_no_queue_pair]++;
		return -1;
	}
	inbox = map_inbox(qp->context_id);
	if (inbox == NULL || filled > INBOX_BYTES) {
		device->port.counters[COUNTER_rx_discards_phy]++;
		return -1;
	}
	queued = (struct queued_packet *)(inbox + context->inbox_bytes);
	*queued =
		(struct queued_packet){qpn, packet->flow_tag, packet->header_bytes, packet->length};
	if (packet->header_bytes > 0)
		memcpy(queued->bytes, packet->header, packet->header_bytes);
	memcpy(queued->bytes + packet->header_bytes, packet->data, packet->length);
	__atomic_store_n(&context->inbox_bytes, filled, __ATOMIC_RELEASE);
	return filled > INBOX_CONGESTED_BYTES ? qp->context_id : -1;
}

bool
inbox_drain(unsigned int context_id, inbox_deliver_fn *deliver)
{
	struct lab_context *context = &lab->contexts[context_id];
	const uint8_t *inbox = map_inbox(context_id);

	if (inbox == NULL)
		return false;
	for (uint32_t offset = 0; offset < context->inbox_bytes;) {
		const struct queued_packet *queued = (const struct queued_packet *)(inbox + offset);

		deliver(&lab->devices[context->device], queued->qpn,
			&(struct packet){queued->bytes, queued->header_bytes,
					 queued->bytes + queued->header_bytes, queued->length,
					 queued->flow_tag});
		offset += queued_bytes(queued->header_bytes + queued->length);
	}
	__atomic_store_n(&context->inbox_bytes, 0, __ATOMIC_RELEASE);
	return true;
}
