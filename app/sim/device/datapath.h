/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The adapter's datapath. All but the first group runs inside a pass, under `engine_lock`. */

#ifndef IBEX_SIM_ENGINE_H
#define IBEX_SIM_ENGINE_H

#include <infiniband/mlx5dv.h>

#include "device/frame.h"
#include "device/mlx5_rings.h"
#include "device/objects.h"
#include "fabric/subnet.h"

static inline bool
cqe_is_error(const struct cqe *cqe)
{
	uint8_t kind = cqe->op_own >> CQE_OPCODE_SHIFT;

	return kind == MLX5_CQE_REQ_ERR || kind == MLX5_CQE_RESP_ERR;
}

/* Why a WQE failed. A syndrome of 0 is success. */
struct verdict {
	uint8_t syndrome;
	const char *rule;
};

#define VERDICT_OK ((struct verdict){0})
#define VERDICT(syndrome, rule) ((struct verdict){MLX5_CQE_SYNDROME_##syndrome, rule})

/* A packet's data, and what goes before it. */
struct packet {
	const void *header;
	uint32_t header_bytes;
	const uint8_t *data;
	uint32_t length;
	uint32_t flow_tag;
};

/* A packet being read from a WQE, of which `next` to `end` is still unread. */
struct gather {
	struct qp *qp;
	const uint8_t *next;
	const uint8_t *end;
	uint32_t length; /* may exceed the buffer, which then holds the packet's start */
	uint8_t data[MAX_LSO_HEADER_BYTES + MAX_LSO_BYTES];
};

/* engine.c */
void engine_lock(void);
void engine_unlock(void);
/* These two take the lock. */
void engine_add_context(struct context *context);
void engine_remove_context(struct context *context);
/* Start the device thread, if there is to be one. */
int engine_start(void);

/* Hold the lab's lock from now to the end of the pass. */
void engine_enter_lab(void);
void engine_leave_lab(void);
/* The adapter has read or written this memory. */
void engine_touched(const void *address, size_t length);
void engine_count_packet(void);
/* The producer index in a queue's doorbell record. */
uint16_t engine_read_doorbell(const struct queue *queue);

/* cq.c */
void cq_add(struct cq *cq, const struct cqe *cqe);
/* Write what is pending, and raise the completion event if it is due. */
void cq_flush(struct cq *cq);

/* send.c: returns whether there was work. */
bool send_run(struct qp *qp);
/* Forget the doorbells of a queue pair that is reset. */
void send_reset(struct qp *qp);
/* Run a WQE that has been fetched; and write its CQE, if one is due, and stop a failed queue. */
struct verdict send_execute(struct qp *qp, const void *wqe, unsigned int bytes);
void send_finish(struct queue *sq, uint8_t opcode, struct verdict verdict, bool signalled);
/* Tell of a mistake that repeats with each packet. */
/* Returns false if the adapter died while the pass waited for the lab: it then sends no more. */
bool send_enter_lab(const struct qp *qp);
void send_count_packet(struct queue *sq);
void send_warn_once(struct queue *sq, const char *rule);
void gather_bytes(struct gather *gather, const void *bytes, uint32_t length);
/* Append one data segment, inline or not; or all that are left. */
struct verdict gather_segment(struct gather *gather);
struct verdict gather_rest(struct gather *gather);

/* receive.c */
/* Scatter a packet into the next WQE, and complete it with `cqe`. Returns the syndrome. */
uint8_t receive_packet(struct queue *rq, const struct packet *packet, struct cqe *cqe);
/* Complete the WQEs of a queue in error. Returns whether there were any. */
bool receive_flush(struct queue *rq);

/* offload.c: send what was gathered, as one frame or as TCP segments. */
struct verdict offload_send(struct gather *gather, const struct offload_request *request);
struct verdict offload_segment(struct gather *gather, const struct offload_request *request);
/* The bytes that a queue is given of a frame. They are valid until the next call. */
struct packet offload_receive(const struct queue *rq, const struct frame *frame, struct cqe *cqe);

/* clock.c */
/* Map the context's clock page, for libmlx5 to find. */
int clock_open(struct context *context);
void clock_close(struct context *context);
/* Set the context's clock to the present. */
void clock_advance(struct context *context);
void clock_stamp(struct context *context, struct cqe *cqe);

/* ethernet.c */
/* `data` has room for the padding. */
void ethernet_transmit(struct qp *qp, uint8_t *data, uint32_t length);
struct verdict ethernet_execute(struct gather *gather, const struct mlx5_wqe_ctrl_seg *control);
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
struct verdict datagram_execute(struct gather *gather, const struct mlx5_wqe_ctrl_seg *control);
/* The packet's header is a struct datagram. */
void datagram_receive(struct qp *qp, const struct packet *packet);

/* multicast.c: whether `rule` is the first that attaches its queue pair to the group. */
bool multicast_delivers(const struct lab_device *device, const struct lab_rule *rule,
			const union ibv_gid *group);

/* flow.c: hand a frame to the queue pairs that the rules name. Returns whether one trapped it. */
bool flow_steer(struct qp *sender, struct lab_device *device, const struct frame *frame,
		enum own_traffic own);

/* wire.c */
/* Give a queue pair its number, by which every process can reach it. These take the lab's lock. */
int wire_add_qp(struct qp *qp);
void wire_remove_qp(const struct qp *qp);
void wire_forget_all(void);
/* The queue pair, if this process has it. */
struct qp *wire_local_qp(const struct lab_device *device, uint32_t qpn);
/* Queue a packet for another process. */
void wire_forward(struct qp *sender, struct lab_device *device, uint32_t qpn,
		  const struct packet *packet);
bool wire_is_congested(struct qp *sender);
/* Deliver what other processes have queued. Returns whether there was any. */
bool wire_drain(struct context *context);

#endif
