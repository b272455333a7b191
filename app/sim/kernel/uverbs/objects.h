/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * What ib_uverbs keeps for an open device file. Each object starts with a struct object. Those that
 * exist in the adapter also embed the device's object as `hw`. engine_lock() guards all of them.
 */

#ifndef IBEX_SIM_UVERBS_OBJECTS_H
#define IBEX_SIM_UVERBS_OBJECTS_H

#include <rdma/ib_user_ioctl_verbs.h>

#include "device/fw/firmware.h"
#include "kernel/file.h"

#define MAX_DEPENDENCIES 5

/* The counterpart of Linux's struct ib_uobject. */
struct object {
	enum object_type type;
	struct context *context;
	uint32_t handle;
	unsigned int users; /* objects that depend on this one */
	struct fw_object *fw; /* if DEVX commands can refer to it, what they find; or NULL */
	uint64_t pinned_bytes;
	struct object *dependencies[MAX_DEPENDENCIES];
	void (*release)(struct object *object); /* runs before the object is freed; may be NULL */
	uint64_t user_handle; /* how events name the object */
	uint32_t async_events;
};

/* A socket pair that carries events. The program owns `reader`, and the model the other two. */
struct event_file {
	int reader;
	int spare_reader; /* a duplicate, for removing the events of a destroyed object */
	int writer;
	ino_t inode;
	LIST_ENTRY(event_file) link;
};

struct uverbs_uar {
	struct object object;
	struct fw_uar fw;
};

struct uverbs_pd {
	struct object object;
	struct fw_pd fw;
};

struct uverbs_mr {
	struct object object;
	struct mr hw;
	struct uverbs_pd *pd;
};

struct uverbs_cq {
	struct object object;
	struct cq hw;
	struct event_file *channel; /* may be NULL */
	uint32_t completion_events;
};

struct uverbs_wq {
	struct object object;
	struct queue rq;
	enum ibv_wq_state state; /* the kernel's copy, which misses a failure in the adapter */
	unsigned int rss_users; /* mlx4 only: the RSS QPs that keep the WQ on their port */
};

struct uverbs_srq {
	struct object object;
	struct srq hw;
	uint32_t max_sge;
};

struct uverbs_ind_table {
	struct object object;
	struct ind_table hw;
	struct queue *rqs[];
};

struct uverbs_qp {
	struct object object;
	struct qp hw;
	struct uverbs_pd *pd;
	/* The kernel's copies of the states, which miss a failure until the QP is queried. */
	enum ibv_qp_state state;
	enum queue_state sq_state; /* matters only for an mlx5 raw QP */
	struct ib_uverbs_qp_cap cap;
	bool signal_all;
};

/* A flow, or an attachment to a multicast group. */
struct flow {
	struct object object;
	struct lab_device *device;
	struct lab_rule rule;
	uint64_t *counts; /* where its counts go when it is destroyed, or NULL */
};

/* An open uverbs device file. */
struct context {
	struct file file;
	struct device_context hw;
	struct firmware firmware;
	int channel; /* the daemon cleans up after the context when this connection closes */
	bool allocated; /* GET_CONTEXT has succeeded */
	bool devx;
	/* mlx4 only: the rest of the range of WQ numbers that was reserved last. */
	uint32_t next_wq_number;
	uint32_t wq_numbers_left;
	struct event_file *async;
	struct object **objects; /* indexed by handle */
	uint32_t handles;
	uint32_t lowest_free_handle; /* every handle below it is in use */
	LIST_HEAD(, event_file) event_files;
};

/* The WQ behind an entry of an indirection table. */
static inline struct uverbs_wq *
table_wq(const struct ind_table *table, unsigned int index)
{
	return table->rqs[index]->owner;
}

/* The firmware knows each context by a uid, and the kernel itself by 0. */
static inline uint16_t
context_uid(const struct context *context)
{
	return context->hw.id + 1;
}

/* context.c */
/*
 * Allocate a zeroed object of `size` bytes with a handle. The pages of the given range count
 * against the memlock limit until it is destroyed. On failure, returns NULL and sets errno.
 */
void *object_create(struct context *context, enum object_type type, size_t size, uint64_t address,
		    uint64_t length);
void *object_find(const struct context *context, enum object_type type, uint64_t handle);
/* Let the context's DEVX commands refer to a part of the object by number. False on failure. */
bool object_publish(struct object *object, struct fw_object *part, const struct fw_class *class,
		    uint32_t number);
/* The objects that keep this one from being destroyed, in the kernel and in the firmware. */
unsigned int object_users(const struct object *object);
/* Keep `dependency`, which may be NULL, from being destroyed before `object`. */
void object_depend(struct object *object, void *dependency);
void object_destroy(struct object *object);
struct event_file *event_file_find(const struct context *context, int fd);
/* Remove the unread events of one object, and return their number. Each event has `size` bytes. */
uint32_t event_file_purge(const struct event_file *events, uint64_t user_handle, size_t size);
/* Count the context's transport domain, or stop counting it: see lab_update_loopback(). */
void context_set_transport_domain(struct context *context, bool allocated);
/* Map the page from which libmlx5 reads the adapter's clock. */
int context_map_clock(struct context *context);

#endif
