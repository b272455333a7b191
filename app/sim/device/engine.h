/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The engine executes the queues of this process in passes. One pass delivers the packets that
 * other processes have queued, executes every posted send WQE, and writes the CQEs. The front end
 * decides when a pass runs.
 *
 * Lock order: engine_lock(), then lab_lock().
 */

#ifndef IBEX_SIM_ENGINE_H
#define IBEX_SIM_ENGINE_H

#include "device/objects.h"
#include "fabric/subnet.h"

enum device_event {
	DEVICE_EVENT_COMPLETION, /* of an armed CQ */
	DEVICE_EVENT_CQ_ERROR,
	DEVICE_EVENT_QUEUE_FATAL, /* of a QP or a WQ */
	DEVICE_EVENT_LAST_WQE, /* of a failed QP that uses an SRQ */
	DEVICE_EVENT_SRQ_LIMIT,
};

/* The only way from the device to its front end. All but `stop` are called under engine_lock(). */
struct device_host {
	/* Report an event of the CQ or queue that has this owner. */
	void (*event)(void *owner, enum device_event event);
	/* The memory at a bus address, up to the end of its 4 KiB page; or NULL if there is none.
	 */
	void *(*dma_map)(uint64_t address);
	/* The device has read or written this memory. */
	void (*dma_done)(const void *address, size_t length);
	/* Return the WQEBB index up to which the send queue of an mlx5 QP may run. */
	uint16_t (*poll_doorbell)(struct qp *qp);
	/* Discard the doorbells of an mlx5 QP that is being reset. */
	void (*reset_doorbell)(struct qp *qp);
	/* Pass on a datagram for QP0 or QP1. NULL if MADs reach the fabric in another way. */
	void (*send_mad)(struct lab_device *device, const struct datagram *datagram,
			 const void *payload);
	/* A queue is about to be created, so passes must run from now on. Returns 0 or -errno. */
	int (*start)(void);
	/* A context was removed. Passes may end if it was the last. */
	void (*stop)(void);
};

/* The front end sets this before it adds the first context. */
extern const struct device_host *device_host;

void engine_lock(void);
void engine_unlock(void);
/* Whether another thread is blocked in engine_lock(). */
bool engine_has_waiters(void);

/* These two take the lock themselves. */
void engine_add_context(struct device_context *context);
void engine_remove_context(struct device_context *context);

/* The rest need the lock. */

bool engine_has_contexts(void);
/*
 * The memory that this process has pinned. A dead context pins none, because Linux destroys its
 * objects when the device goes (ib_uverbs_free_hw_resources() in uverbs_main.c).
 */
uint64_t engine_pinned_bytes(void);
/* In the child of fork(): drop all contexts and QPs, which stay with the parent. */
void engine_forget_contexts(void);
/* Run one pass. Returns whether it found any work. */
bool engine_run_pass(void);
/* Whether a receive queue is in error. It flushes what is posted to it, without a doorbell. */
bool engine_is_flushing(void);
/* The packets that the last pass sent, plus those that it took from inboxes. */
int engine_packets_in_pass(void);
/* Deliver the packets that other processes have queued. Returns whether there were any. */
bool engine_drain_inbox(struct device_context *context);
/*
 * A pass takes the lab's lock when it first needs it, and keeps it to the end. These do not nest.
 */
void engine_lock_lab(void);
void engine_unlock_lab(void);
/* Publish the current time, in nanoseconds, at `context->clock`. */
void clock_advance(struct device_context *context);

#endif
