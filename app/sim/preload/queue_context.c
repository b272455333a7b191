/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* QUERY_RQ and QUERY_RMP: the contexts of a work queue and of a shared receive queue. */

#include "preload/command.h"

#define IN_QUEUE_NUMBER FIELD(0x48, 24)
#define CONTEXT(offset, width) FIELD(0x100 + (offset), width)
#define CONTEXT_STATE CONTEXT(0x08, 4)
#define WQ(offset, width) CONTEXT(0x180 + (offset), width)
#define WQ_TYPE WQ(0x00, 4)
#define WQ_SIGNATURE WQ(0x04, 1)
#define WQ_PAGE_OFFSET WQ(0x2b, 5)
#define WQ_LIMIT WQ(0x30, 16)
#define WQ_PD WQ(0x48, 24)
#define WQ_DOORBELL WQ(0x80, 64)
#define WQ_LOG_STRIDE WQ(0x10c, 4)
#define WQ_LOG_SIZE WQ(0x11b, 5)
#define WQ_LAST_BIT WQ(0x5ff, 1)

#define TYPE_LINKED_LIST 0
#define TYPE_CYCLIC 1
#define PAGE_OFFSET_UNIT (PAGE_BYTES / 64)

int
query_queue_context(const struct context *context, uint64_t handle, struct command *command)
{
	static const uint8_t states[] = {[QUEUE_RESET] = 0, [QUEUE_READY] = 1, [QUEUE_ERROR] = 3};
	const bool shared = get(command, IN_OPCODE) == QUERY_RMP;
	const void *object = object_find(context, shared ? OBJECT_srq : OBJECT_wq, handle);
	const struct srq *srq = object;
	const struct wq *wq = object;
	const struct queue *ring;

	if (object == NULL)
		return -EINVAL;
	ring = shared ? &srq->ring : &wq->rq;
	if (get(command, IN_QUEUE_NUMBER) != ring->number)
		return -EINVAL;
	set(command, CONTEXT_STATE, states[shared ? QUEUE_READY : ring->state]);
	set(command, WQ_TYPE, shared ? TYPE_LINKED_LIST : TYPE_CYCLIC);
	set(command, WQ_SIGNATURE, ring->has_signatures);
	/* Pages have the smallest size, whose logarithm counts as 0. DMA addresses are virtual. */
	set(command, WQ_PAGE_OFFSET, (uintptr_t)ring->ring % PAGE_BYTES / PAGE_OFFSET_UNIT);
	set(command, WQ_LIMIT, shared ? srq->limit : 0);
	set(command, WQ_PD, ring->pd->number);
	set(command, WQ_DOORBELL, (uintptr_t)ring->doorbell);
	set(command, WQ_LOG_STRIDE, __builtin_ctz(ring->entry_bytes));
	set(command, WQ_LOG_SIZE, __builtin_ctz(ring->entries));
	set(command, WQ_LAST_BIT, 0);
	return firmware_finish(command, STATUS_OK);
}
