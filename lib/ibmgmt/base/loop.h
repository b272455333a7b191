/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The library's threads, which all ports share: one event loop and a pool of workers.
 *
 * The loop waits for descriptors and timers, and runs nothing that can block. Everything else is a
 * work item, which runs on a worker. One worker normally runs all items in turn. The pool grows
 * when ready work is waiting behind a worker that is stuck, and idle workers exit again.
 *
 * The loop's lock is a leaf, so a caller may hold its own locks, except where a function waits.
 */

#ifndef IBMGMT_LOOP_H
#define IBMGMT_LOOP_H

#include <sys/queue.h>

#include "base/common.h"

/* A reference that keeps the threads running. A zeroed one holds nothing. */
struct ibmgmt_loop_ref {
	unsigned int generation; /* each fork() begins a new one in the child */
};

/* The first reference starts the threads, and the release of the last one ends them. */
int ibmgmt_loop_get(struct ibmgmt_loop_ref *ref, struct rte_ibmgmt_error *error);
void ibmgmt_loop_put(struct ibmgmt_loop_ref *ref);

/* Whether a parent process took the reference. No thread of this process serves its owner. */
bool ibmgmt_loop_is_inherited(const struct ibmgmt_loop_ref *ref);

/* A function that runs on a worker, and never twice at a time. The fields are the loop's. */
struct ibmgmt_work {
	TAILQ_ENTRY(ibmgmt_work) next;
	void (*run)(void *arg);
	void *arg;
	uint64_t due; /* IBMGMT_NEVER unless a run is pending */
	struct ibmgmt_worker *worker; /* the worker that is running it, or NULL */
	unsigned int generation;
	bool dedicated;
	bool stopped;
};

/* The owner of a work item must hold a reference to the loop until it has stopped the item. */
void ibmgmt_work_init(struct ibmgmt_work *work, void (*run)(void *arg), void *arg);

/*
 * Run the item at `due`, where 0 means now. A pending run that is due earlier takes its place. A
 * request that arrives while the item is running leads to another run.
 */
void ibmgmt_work_schedule(struct ibmgmt_work *work, uint64_t due);

/*
 * Run the item now on a worker of its own, without queueing it. This is for work that is known to
 * block, or that other work waits for. An item uses either this or ibmgmt_work_schedule().
 */
int ibmgmt_work_start(struct ibmgmt_work *work, struct rte_ibmgmt_error *error);

/* Whether the caller is inside the item's function. */
bool ibmgmt_work_is_current(const struct ibmgmt_work *work);

/*
 * Cancel the pending run, wait for a running one, and ignore later requests. An item may stop
 * itself, and may then free itself.
 */
void ibmgmt_work_stop(struct ibmgmt_work *work);

/* A descriptor that the loop polls. The fields are the loop's. */
struct ibmgmt_watch {
	LIST_ENTRY(ibmgmt_watch) next;
	bool (*readable)(void *arg);
	void *arg;
	int fd;
	unsigned int generation; /* 0 unless the descriptor is being polled */
};

/*
 * Call `readable` on the loop's thread while `fd` is readable, until it returns false. It must not
 * block, and may be called when there is nothing to read. Returns 0 or a negative errno.
 */
int ibmgmt_watch_start(struct ibmgmt_watch *watch, int fd, bool (*readable)(void *arg), void *arg);

/* Wait for a running call, and make no further one. The watch may be zeroed or have ended. */
void ibmgmt_watch_stop(struct ibmgmt_watch *watch);

#endif /* IBMGMT_LOOP_H */
