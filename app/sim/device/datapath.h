/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The adapter's datapath. All but the first group runs inside a pass, under `engine_lock`. */

#ifndef IBEX_SIM_DATAPATH_H
#define IBEX_SIM_DATAPATH_H

#include <infiniband/mlx5dv.h>
#include <string.h>

#include "device/engine.h"
#include "device/frame.h"
#include "device/mlx5_rings.h"
#include "fabric/inbox.h"
#include "fabric/subnet.h"

static inline bool
cqe_is_error(const struct cqe *cqe)
{
	uint8_t kind = cqe->op_own >> CQE_OPCODE_SHIFT;

	return kind == MLX5_CQE_REQ_ERR || kind == MLX5_CQE_RESP_ERR;
}

/* Why a WQE failed. A syndrome of 0 is success. */
struct wqe_status {
	uint8_t syndrome;
	const char *reason;
};

#define WQE_OK ((struct wqe_status){0})
#define WQE_ERROR(syndrome, reason) ((struct wqe_status){MLX5_CQE_SYNDROME_##syndrome, reason})

/* A packet being read from a WQE, of which `next` to `end` is still unread. */
struct gather {
	struct qp *qp;
	const uint8_t *next;
	const uint8_t *end;
	uint32_t length; /* may exceed the buffer, which then holds the packet's start */
	uint8_t data[MAX_LSO_HEADER_BYTES + MAX_LSO_BYTES];
};

/* The first eight bytes of a WQE, which are also what a doorbell writes. */
struct wqe_id {
	uint16_t index;
	uint8_t opcode;
	uint8_t segments;
	uint32_t qpn;
};

static inline struct wqe_id
wqe_read_id(const void *control)
{
	uint32_t words[2];

	memcpy(words, control, sizeof(words));
	return (struct wqe_id){
		.index = be32toh(words[0]) >> WQE_INDEX_SHIFT,
		.opcode = be32toh(words[0]),
		.segments = be32toh(words[1]),
		.qpn = be32toh(words[1]) >> WQE_QPN_SHIFT,
	};
}

/* engine.c */
void engine_count_packet(void);
/* Write the current time into a CQE. */
void clock_stamp(struct device_context *context, struct cqe *cqe);

/* memory.c: translate a range under a key to a host address. On failure, set `reason`. */
void *memory_translate(struct pd *pd, uint32_t key, uint64_t address, uint32_t length, bool write,
		       const char **reason);

/* qp.c */
/* Read the producer index from a queue's doorbell record. */
uint16_t queue_read_dbrec(const struct queue *queue);
/* Fail a queue with an asynchronous event instead of an error CQE. */
void queue_fail_fatally(struct queue *queue, enum queue_fault fault);
/* Returns NULL unless the QP is in a live context of this process. */
struct qp *qp_find_local(const struct lab_device *device, uint32_t qpn);
void qp_forget_all(void);
/* Queue a packet for a QP of another process. */
void qp_forward(struct qp *sender, struct lab_device *device, uint32_t qpn,
		const struct packet *packet);
/* Whether the QP must wait for another process to drain its inbox. */
bool qp_is_congested(struct qp *sender);

/* cq.c */
void cq_add(struct cq *cq, const struct cqe *cqe);
/* Write what is pending, and raise the completion event if it is due. */
void cq_flush(struct cq *cq);

/* send.c: returns whether there was work. */
bool send_run(struct qp *qp);
/* Run a WQE that has been fetched; and write its CQE, if one is due, and stop a failed queue. */
struct wqe_status send_execute(struct qp *qp, const void *wqe, unsigned int bytes);
void send_finish(struct queue *sq, uint8_t opcode, struct wqe_status status, bool signalled);
/* Tell of a mistake that repeats with each packet. */
/* Returns false if the adapter died while the pass waited for the lab: it then sends no more. */
bool send_lock_lab(const struct qp *qp);
void send_count_packet(struct queue *sq);
void send_warn_once(struct queue *sq, const char *reason);
void gather_bytes(struct gather *gather, const void *bytes, uint32_t length);
/* Append one data segment, inline or not; or all that are left. */
struct wqe_status gather_segment(struct gather *gather);
struct wqe_status gather_rest(struct gather *gather);

/* receive.c */
/* Scatter a packet into the next WQE, and complete it with `cqe`. Returns the syndrome. */
uint8_t receive_packet(struct queue *rq, const struct packet *packet, struct cqe *cqe);
/* Complete the WQEs of a queue in error. Returns whether there were any. */
bool receive_flush(struct queue *rq);

/* offload.c: send what was gathered, as one frame or as TCP segments. */
struct wqe_status offload_send(struct gather *gather, const struct wqe_eth_seg *eth);
struct wqe_status offload_segment(struct gather *gather, const struct wqe_eth_seg *eth);
/* The bytes that a queue is given of a frame. They are valid until the next call. */
struct packet offload_receive(const struct queue *rq, const struct frame *frame, struct cqe *cqe);

/* ethernet.c */
/* `data` has room for the padding. */
void ethernet_transmit(struct qp *qp, uint8_t *data, uint32_t length);
struct wqe_status ethernet_execute(struct gather *gather, const struct mlx5_wqe_ctrl_seg *control);
/* Set what a CQE tells of headers and checksums. */
void ethernet_describe(const struct frame *frame, struct cqe *cqe);
void ethernet_receive(struct qp *qp, const struct frame *frame, uint32_t flow_tag);
void ethernet_cross_cable(struct qp *sender, struct lab_device *device, const struct frame *frame);
void ethernet_enter_function(struct qp *sender, struct lab_device *device,
			     const struct frame *frame);

/* eswitch.c: what lies between those two, in an adapter with VFs. */
bool eswitch_is_active(const struct lab_device *device);
void eswitch_send(struct qp *sender, struct lab_device *source, const struct frame *frame);
void eswitch_receive(struct qp *sender, struct lab_device *pf, const struct frame *frame);

/* rss.c: the hash of an RSS queue pair. Adds what it hashed to the CQE's `hash_type`. */
uint32_t rss_hash(const struct qp *qp, const struct frame *frame, uint8_t *hash_type);

/* datagram.c */
struct wqe_status datagram_execute(struct gather *gather, const struct mlx5_wqe_ctrl_seg *control);
/* The packet's header is a struct datagram. */
void datagram_receive(struct qp *qp, const struct packet *packet);

/* flow.c: hand a frame to the queue pairs that the rules name. Returns whether one trapped it. */
bool flow_steer(struct qp *sender, struct lab_device *device, const struct frame *frame,
		enum self_loopback looped);

#endif
