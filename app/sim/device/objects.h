/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the kernel and the adapter keep for a device context. `engine_lock` guards all of it. */

#ifndef IBEX_SIM_OBJECTS_H
#define IBEX_SIM_OBJECTS_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <sys/queue.h>

#include "preload/files.h"

enum {
	PAGE_BYTES = 4096,
	BF_REGISTER_BYTES = 512,
	MAX_QUEUE_ENTRIES = 32768,
	MAX_CQES = 1 << 22,
	MAX_SGES = 30,
	MAX_OBJECTS = 1 << 23,
	MAX_MESSAGE_BYTES = 1 << 30,
	MAX_RECEIVE_WQE_BYTES = 512,
	MAX_IND_TABLE_SIZE = 2048,
	MAX_COMPRESSED_RUN = 64,
	MAX_LSO_BYTES = 1 << 18,
	MAX_LSO_HEADER_BYTES = 1024,
	CLOCK_KHZ = 1000000,
	TOEPLITZ_KEY_BYTES = 40,
	MAX_DEPENDENCIES = 5,
};

/* Only the privileged give a queue pair such a Q_Key. In a WQE it stands for the queue pair's. */
#define QKEY_CONTROLLED 0x80000000u
#define QPN_MASK 0xffffffu /* PSNs are as wide */

struct method_call;

struct object {
	enum object_type type;
	struct context *context;
	uint32_t handle;
	unsigned int users;
	uint64_t pinned_bytes;
	struct object *dependencies[MAX_DEPENDENCIES];
	void (*release)(struct object *object); /* all but freeing it; may be NULL */
	uint64_t user_handle;
	uint32_t async_events;
};

/* A stream of events. The program has the descriptor `reader`; the rest are ours. */
struct event_file {
	int reader;
	int spare_reader;
	int writer;
	ino_t inode;
	LIST_ENTRY(event_file) link;
};

struct uar {
	struct object object;
	uint8_t *page;
	unsigned int send_queues;
};

struct mr {
	struct object object;
	uint32_t key;
	uint64_t iova;
	uint64_t start;
	uint64_t length;
	bool writable;
	LIST_ENTRY(mr) link;
};

struct pd {
	struct object object;
	uint32_t number;
	LIST_HEAD(, mr) regions;
	struct mr *recent;
};

struct cq {
	struct object object;
	uint32_t number;
	uint8_t *ring;
	uint32_t *doorbell;
	uint32_t entries;
	uint32_t entry_bytes;
	uint32_t produced;
	uint8_t compression; /* enum mlx5_ib_cqe_comp_res_format, or 0 */
	bool ignore_overrun;
	bool overrun;
	/* What the current pass has completed and not yet written. */
	struct cqe *pending;
	uint32_t pending_count;
	/* Completion events. */
	struct event_file *channel;
	uint32_t completion_events;
	uint32_t after_last_solicited;
	uint32_t arm_command;
	bool armed;
	bool has_fired; /* for the sequence number in arm_command */
	LIST_ENTRY(cq) link;
};

enum queue_state {
	QUEUE_RESET,
	QUEUE_READY,
	QUEUE_ERROR,
};

/* A send or receive ring. */
struct queue {
	struct context *context;
	struct lab_device *device; /* the port that it is on */
	struct object *owner;
	bool receives;
	enum queue_state state;
	uint32_t number;
	uint32_t user_index;
	uint8_t *ring;
	uint32_t *doorbell;
	uint32_t entries; /* 0 if the queue pair lacks this ring */
	uint32_t entry_bytes;
	uint16_t consumed;
	struct pd *pd;
	struct cq *cq;
	struct srq *srq; /* where a receive queue without a ring takes its WQEs */
	uint32_t wq_flags; /* enum ibv_wq_flags */
	bool has_signatures; /* of WQEs, which the model passes over */
	bool told_error; /* by a CQE, since the queue last failed */
	bool is_fatal; /* it failed with an event, and writes no CQE until it is reset */
	uint32_t unreported; /* packets that it has sent since its last CQE */
	bool warned; /* a mistake that repeats with each packet is told once */
	LIST_ENTRY(queue) link;
};

struct wq {
	struct object object;
	enum ibv_wq_state state; /* as the kernel believes it */
	struct queue rq;
	unsigned int rss_users; /* mlx4: the queue pairs that keep it on their port */
};

/* Its WQEs form a linked list, and complete on the queue pair that takes them. */
struct srq {
	struct object object;
	struct queue ring;
	uint16_t head;
	uint32_t max_sge;
	uint32_t limit; /* 0 unless armed */
};

struct ind_table {
	struct object object;
	unsigned int size;
	struct wq *wqs[];
};

struct qp {
	struct object object;
	uint32_t number;
	enum ibv_qp_type type;
	enum ibv_qp_state state; /* as the kernel believes it */
	struct ib_uverbs_qp_cap cap;
	enum queue_state sq_state; /* of an mlx5 raw queue pair's SQ, as the kernel believes it */
	bool signal_all;
	bool blocks_own_multicast;
	uint16_t pkey_index;
	uint32_t qkey;
	uint32_t psn;
	struct queue sq;
	struct queue rq;
	struct uar *uar; /* NULL on mlx4 */
	uint16_t rung; /* --strict-doorbell: how far the UAR has allowed the send queue to run */
	uint64_t unrung_since_ns;
	int congested_endpoint; /* an inbox to wait for, or -1 */
	/* RSS queue pairs have these in place of queues. */
	struct ind_table *table;
	bool tunnel_offloads; /* its CQEs describe a tunnel's inner packet */
	uint64_t hash_fields;
	uint8_t own_traffic; /* enum own_traffic */
	uint8_t hash_key[TOEPLITZ_KEY_BYTES];
	LIST_ENTRY(qp) link;
};

/* A flow, or an attachment to a multicast group. */
struct flow {
	struct object object;
	struct lab_device *device;
	struct lab_rule rule;
	struct flow_counters *counters; /* may be NULL */
};

struct context {
	struct file file;
	struct lab_device *device;
	uint32_t generation;
	int channel;
	unsigned int endpoint;
	bool allocated;
	bool devx;
	uint32_t next_wq_number; /* mlx4: what is left of the range that it reserved last */
	uint32_t wq_numbers_left;
	uint64_t *clock; /* big-endian, in the page that libmlx5 maps; or NULL */
	struct event_file *async;
	struct object **objects; /* by handle */
	uint32_t handles;
	uint32_t lowest_free_handle; /* none below it is free */
	LIST_HEAD(, event_file) event_files;
	LIST_HEAD(, cq) cqs;
	LIST_HEAD(, qp) qps;
	LIST_HEAD(, queue) flushing; /* receive rings in error */
	LIST_ENTRY(context) link;
};

static inline bool
context_is_dead(const struct context *context)
{
	return context->generation !=
	       __atomic_load_n(&context->device->generation, __ATOMIC_RELAXED);
}

static inline bool
is_power_of_two(uint32_t value)
{
	return value != 0 && (value & (value - 1)) == 0;
}

static inline void *
user_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address;
}

/* context.c */

/* Zeroed, and `size` long. On failure errno is set. The pages of the range count as pinned. */
void *object_create(struct context *context, enum object_type type, size_t size, uint64_t address,
		    uint64_t length);
void *object_find(const struct context *context, enum object_type type, uint64_t handle);
/* Keep `dependency`, which may be NULL, from being destroyed first. */
void object_depend(struct object *object, void *dependency);
void object_destroy(struct object *object);
void object_raise(struct object *object, enum ibv_event_type event);

/* On failure errno is set. */
struct event_file *event_file_create(struct context *context);
struct event_file *event_file_find(const struct context *context, int fd);
/* Take back the unread events, each `size` long, that begin with `user_handle`; count them. */
uint32_t event_file_purge(const struct event_file *events, uint64_t user_handle, size_t size);

/* memory.c: the host address of a range under a key, or NULL and the rule that was broken. */
void *memory_translate(struct pd *pd, uint32_t key, uint64_t address, uint32_t length, bool write,
		       const char **rule);

/* wq.c: check a receive ring's geometry. */
int receive_queue_check(const struct context *context, uint32_t entries, uint32_t entry_shift);
/* A queue is reset before it is freed. */
void queue_set_state(struct queue *queue, enum queue_state state);
/* Fail a queue with an asynchronous event in place of a CQE. */
void queue_fail_fatally(struct queue *queue, enum queue_fault fault);

/* qp.c: a queue pair with what the call says of it, but no queues. On failure errno is set. */
struct qp *qp_create(const struct method_call *call, struct pd *pd, uint64_t ring,
		     uint64_t ring_bytes);
/* Give it the queues, of which the caller has set the rings and the doorbell records. */
void qp_add_queues(const struct method_call *call, struct qp *qp, struct queue sq, struct queue rq);

/* flow.c: keep `rule`, leading to `qp`, in a port's table. On failure errno is set. */
struct flow *flow_create(struct qp *qp, struct lab_device *port, enum object_type type,
			 const struct lab_rule *rule);

#endif
