/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The objects that an adapter keeps, and the operations on them. The front end allocates each
 * object zeroed and checks its parameters. Everything here needs engine_lock().
 *
 * A CQ or a queue has an `owner`, which the device never dereferences. It only passes the pointer
 * back with each event of that object.
 */

#ifndef IBEX_SIM_DEVICE_OBJECTS_H
#define IBEX_SIM_DEVICE_OBJECTS_H

#include <infiniband/verbs.h>
#include <sys/queue.h>

#include "lab/lab.h"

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
	MAX_CQES_PER_SESSION = 64,
	MAX_LSO_BYTES = 1 << 18,
	MAX_LSO_HEADER_BYTES = 1024,
	CLOCK_KHZ = 1000000,
	TOEPLITZ_KEY_BYTES = 40,
};

/*
 * Only a privileged process may give a QP a Q_Key with this bit. In a WQE, such a Q_Key means that
 * the QP's own is sent.
 */
#define QKEY_CONTROLLED 0x80000000u
#define QPN_MASK 0xffffffu /* a PSN has 24 bits too */

/*
 * A QP with a send queue. Each pass polls all of them, so an idle one is recognized from these few
 * bytes, without a cache miss in the QP itself.
 */
struct sender {
	struct qp *qp;
	const uint32_t *idle_dbrec; /* if set, the QP has no work while this reads `consumed` */
	uint16_t consumed;
};

/*
 * The queues of one user of a function. Under the stand-in kernel that is a verbs context, and also
 * its transport domain. Under a real kernel it is the function's driver.
 */
struct device_context {
	struct lab_device *device;
	uint32_t generation; /* of the device when the context was opened */
	unsigned int id; /* index into lab->contexts */
	uint64_t pinned_bytes; /* the host memory that its objects give the adapter access to */
	uint64_t *clock; /* where to publish the clock, big-endian; or NULL */
	LIST_HEAD(, cq) cqs;
	LIST_HEAD(, queue) flushing; /* receive queues in the error state */
	LIST_ENTRY(device_context) link;
	unsigned int sender_count;
	struct sender senders[LAB_QPS];
};

/* A user access region: the page of doorbell registers. */
struct uar {
	uint8_t *page; /* NULL where the front end traps each write */
	unsigned int send_queues; /* how many ring their doorbells here */
};

/* Host memory that the adapter may reach: one range of bus addresses, or a list of pages. */
struct buffer {
	uint64_t start; /* the range's address, or the offset into the first page */
	uint64_t *pages; /* NULL for a range */
	uint64_t page_count;
	uint8_t log_page_bytes;
};

#define PAGE_ABSENT UINT64_MAX

struct mr {
	uint32_t key;
	uint64_t iova;
	uint64_t length;
	struct buffer memory; /* starts at `iova` */
	bool writable;
	bool is_free; /* the key waits for a UMR WQE to fill it in */
	LIST_ENTRY(mr) link;
};

struct pd {
	uint32_t number;
	LIST_HEAD(, mr) mrs;
	struct mr *last_mr; /* result of the last lookup, or NULL */
};

/* What a mini-CQE holds besides the byte count. */
enum cqe_compression {
	COMPRESSION_OFF,
	COMPRESSION_HASH,
	COMPRESSION_CHECKSUM,
};

struct cq {
	struct device_context *context;
	void *owner;
	struct buffer ring;
	uint32_t *dbrec;
	uint32_t entries;
	uint32_t entry_bytes;
	enum cqe_compression compression;
	bool ignore_overrun;
	bool polls_arm_record; /* no write to the UAR is trapped, so the record alone arms it */

	/* The device sets the rest. */
	uint32_t number;
	uint32_t produced;
	bool overrun;
	/* The CQEs of the current pass, held back so that they can be compressed. */
	struct cqe *pending;
	uint32_t pending_count;

	uint32_t after_last_solicited; /* producer index after the last solicited or error CQE */
	uint32_t arm_command;
	bool armed;
	bool has_fired; /* an event was raised for the sequence number in arm_command */
	LIST_ENTRY(cq) link;
};

enum queue_state {
	QUEUE_RESET,
	QUEUE_READY,
	QUEUE_ERROR,
};

/* A ring of WQEs: one half of a QP, a receive WQ, or the buffer of an SRQ. */
struct queue {
	struct device_context *context;
	struct lab_device *device; /* the port that the queue is on */
	void *owner;
	struct qp *qp; /* NULL for a WQ or an SRQ */
	bool receives;
	bool belongs_to_kernel; /* injected faults spare it, since they are meant for programs */
	enum queue_state state;
	uint32_t number;
	uint32_t user_index;
	struct buffer ring;
	uint32_t *dbrec;
	uint32_t entries; /* 0 if the QP lacks this ring */
	uint32_t entry_bytes;
	uint16_t consumed;
	struct pd *pd;
	struct cq *cq;
	struct srq *srq; /* source of the WQEs, for a receive queue without a ring */
	uint64_t *out_of_buffer; /* the counter set's count of such drops, or NULL */
	bool scatters_fcs;
	bool strips_vlan;
	bool has_signatures; /* each WQE starts with a signature segment, which the model skips */
	bool error_cqe_written; /* since the queue last entered the error state */
	bool is_fatal; /* it failed with an event, and writes no CQE until it is reset */
	uint32_t unreported; /* packets sent since the last CQE */
	bool warned; /* a mistake that repeats with each packet is reported only once */
	LIST_ENTRY(queue) link;
};

/* The WQEs of an SRQ form a linked list. Each completes on the CQ of the QP that consumed it. */
struct srq {
	struct queue ring;
	uint16_t head;
	uint32_t limit; /* 0 unless the limit event is armed */
};

/* An RSS indirection table. */
struct ind_table {
	unsigned int size;
	struct queue **rqs;
};

struct gather;
struct flow_table;

/* The result of a WQE. A syndrome of 0 is success. `reason`, if set, is printed on stderr. */
struct wqe_status {
	uint8_t syndrome;
	const char *reason;
};

/* A QP. The firmware's SQ is one with only a send queue, and its TIR is an RSS QP. */
struct qp {
	struct device_context *context;
	uint32_t number;
	enum ibv_qp_type type;
	enum ibv_qp_state state; /* as last set; a queue may have failed since */
	uint32_t transport_domain; /* 0 if the context is the domain */
	/* If set, this executes every WQE but a NOP, and the QP sends no packets. */
	struct wqe_status (*execute)(struct gather *gather);
	bool blocks_multicast_loopback;
	uint8_t self_loopback; /* enum self_loopback */
	uint16_t pkey_index;
	uint32_t qkey;
	uint32_t psn;
	uint32_t source_qpn; /* in its datagrams: its own number, or 0 or 1 for MADs */
	bool receives_mads; /* it is the port's QP0 or QP1 */
	bool has_ipoib_offloads; /* each WQE has an Ethernet segment after its address */
	/* Enhanced IPoIB: a QP without rings lends its number to SQs, and steers what it receives.
	 */
	struct qp *underlay;
	bool is_underlay;
	struct flow_table *root_table;
	struct queue sq;
	struct queue rq;
	struct uar *uar; /* NULL on mlx4 */
	/* These two belong to the front end's poll_doorbell(). */
	uint16_t doorbell_index;
	uint64_t doorbell_missing_since_ns;
	int congested_context; /* the context whose inbox the QP waits for, or -1 */

	/* An RSS QP has these instead of queues. */
	struct ind_table *table;
	bool symmetric_hash;
	bool tunnel_offloads; /* CQEs describe the inner packet of a tunnel */
	uint64_t hash_fields; /* enum ibv_rx_hash_fields */
	uint8_t hash_key[TOEPLITZ_KEY_BYTES];
	struct sender *sender; /* NULL without a send queue */
};

/* A context is dead once it is closing, or its function has been reset or removed. */
static inline bool
context_is_dead(const struct device_context *context)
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

/* memory.c */
/* The byte at `offset`, or NULL if no memory is there. The rest of its 4 KiB page follows it. */
uint8_t *buffer_at(const struct buffer *buffer, uint64_t offset);
/* Whether memory lies behind the first `bytes` of a buffer. A ring must pass this. */
bool buffer_is_mapped(const struct buffer *buffer, uint64_t bytes);
/* As on hardware, a key is a 24-bit index followed by an 8-bit variant. */
#define KEY_INDEX_SHIFT 8
/* Make the MR's key valid in the PD. */
void mr_add(struct pd *pd, struct mr *mr);
void mr_remove(struct pd *pd, struct mr *mr);

/* cq.c */
/* Start a CQ whose parameters are filled in. Returns false if memory is short. */
bool cq_init(struct cq *cq);
void cq_fini(struct cq *cq);
/* Ask for a completion event. `command` has the layout of Linux's mlx5_cq_arm(), in host order. */
void cq_arm(struct cq *cq, uint32_t command);

/* qp.c */
/* Give the QP a number, by which any process can reach it. Returns false if none is left. */
bool qp_init(struct qp *qp, struct device_context *context);
/* Finish a QP whose `sq`, `rq` and `uar` are filled in. An RSS QP skips this step. */
void qp_add_queues(struct qp *qp, struct pd *pd, void *owner);
void qp_set_state(struct qp *qp, enum ibv_qp_state state);
/* The state including a failure in the adapter, which a kernel learns of only from a query. */
enum ibv_qp_state qp_actual_state(const struct qp *qp);
extern const char *const qp_state_names[];
void qp_fini(struct qp *qp);
/* Returns NULL unless the QP is in a live context of this process. */
struct qp *qp_find_local(const struct lab_device *device, uint32_t qpn);
/* A WQ must be in QUEUE_RESET before it is freed. */
void queue_set_state(struct queue *queue, enum queue_state state);

/* flow.c */
/* Whether two rules match on the same bits, and so can share a flow group. */
bool flow_same_mask(const struct lab_rule *a, const struct lab_rule *b);
/* Whether two rules are destinations of one flow table entry. */
bool flow_same_entry(const struct lab_rule *a, const struct lab_rule *b);

#endif
