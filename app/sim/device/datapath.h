/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the files of the datapath share. All of it runs under engine_lock(). */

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

#define WQE_OK ((struct wqe_status){0})
#define WQE_ERROR(syndrome, reason) ((struct wqe_status){MLX5_CQE_SYNDROME_##syndrome, reason})

static inline bool
queue_is_datagram(const struct queue *queue)
{
	return queue->qp != NULL && queue->qp->type == IBV_QPT_UD;
}

/* A packet that is being gathered from a WQE. The WQE's bytes from `next` to `end` are unread. */
struct gather {
	struct qp *qp;
	const struct mlx5_wqe_ctrl_seg *control;
	const struct mlx5_wqe_av *av; /* of a datagram */
	const uint8_t *next;
	const uint8_t *end;
	uint32_t length; /* may exceed `data`, which then holds only the packet's start */
	uint8_t data[MAX_LSO_HEADER_BYTES + MAX_LSO_BYTES];
};

/* The first eight bytes of a WQE's control segment, decoded. A doorbell writes the same bytes. */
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

/* The part of a data segment's memory that has not been read or written yet. */
struct dma {
	const struct buffer *memory;
	uint64_t offset;
	uint32_t length;
};

/* memory.c */
/* Check a range against its memory key, and prepare to transfer it. */
struct wqe_status dma_begin(struct dma *dma, struct pd *pd, const struct mlx5_wqe_data_seg *segment,
			    uint32_t length, bool write);
/* Transfer the next `length` bytes, which the range must still have. */
struct wqe_status dma_read(struct dma *dma, void *to, uint32_t length);
struct wqe_status dma_write(struct dma *dma, const void *from, uint32_t length);

/* qp.c */
/* Read the producer index from a queue's doorbell record. */
uint16_t dbrec_read(const uint32_t *dbrec);
/* Fail a queue with an asynchronous event instead of an error CQE. */
void queue_fail_fatally(struct queue *queue, enum queue_fault fault);
void qp_forget_all(void);
/* Queue a packet for a QP of another process. */
void qp_forward(struct qp *sender, struct lab_device *device, uint32_t qpn,
		const struct packet *packet);
/* Whether the QP must wait for another process to drain its inbox. */
bool qp_is_congested(struct qp *sender);

/* cq.c */
void cq_add(struct cq *cq, const struct cqe *cqe);
/* Write the pending CQEs to the ring, and raise the completion event if it is due. */
void cq_flush(struct cq *cq);

/* send.c: execute the posted WQEs of an mlx5 QP. Returns whether there were any. */
bool send_run(struct qp *qp);
/* Execute a WQE that has been copied out of its ring. */
struct wqe_status send_execute(struct qp *qp, const void *wqe, unsigned int bytes);
/* Write the WQE's CQE if it needs one. An error also moves the queue to the error state. */
void send_finish(struct queue *sq, uint8_t opcode, struct wqe_status status, bool signalled);
/* Take the lab's lock. Returns false if the adapter died meanwhile, and so must not send. */
bool send_lock_lab(const struct qp *qp);
void send_count_packet(struct queue *sq);
/* Report a mistake that would repeat with each packet, once for each queue. */
void send_warn_once(struct queue *sq, const char *reason);
void gather_bytes(struct gather *gather, const void *bytes, uint32_t length);
/* Append the next data segment, which may be inline; or all the remaining ones. */
struct wqe_status gather_segment(struct gather *gather);
struct wqe_status gather_remaining(struct gather *gather);

/* receive.c */
/* Scatter a packet into the next WQE, and complete it with `cqe`. Returns the syndrome. */
uint8_t receive_packet(struct queue *rq, const struct packet *packet, struct cqe *cqe);
/* Complete the WQEs of a queue in error. Returns whether there were any. */
bool receive_flush(struct queue *rq);

/* offload.c */
/* Execute a SEND or an LSO WQE from its Ethernet segment on. */
struct wqe_status offload_execute(struct gather *gather);
/* Send the gathered packet as one frame. */
struct wqe_status offload_send(struct gather *gather, const struct wqe_eth_seg *eth);
/* Apply the queue's Rx offloads to a frame. The result is valid until the next call. */
struct packet offload_receive(const struct queue *rq, const struct frame *frame, struct cqe *cqe);

/* ethernet.c */
/* Send one frame. `data` must have space to pad it to the minimum length. */
void ethernet_transmit(struct qp *qp, uint8_t *data, uint32_t length);
struct wqe_status ethernet_execute(struct gather *gather);
/* Set the CQE's header types and checksum results. */
void ethernet_fill_cqe(const struct frame *frame, struct cqe *cqe);
void ethernet_receive(struct qp *qp, const struct frame *frame, uint32_t flow_tag);
void ethernet_cross_cable(struct qp *sender, struct lab_device *device, const struct frame *frame);
void ethernet_deliver_to_vport(struct qp *sender, struct lab_device *device,
			       const struct frame *frame);

/*
 * eswitch.c: in an adapter with VFs, the embedded switch lies between the functions and the cable.
 */
bool eswitch_is_active(const struct lab_device *device);
void eswitch_send(struct qp *sender, struct lab_device *source, const struct frame *frame);
void eswitch_receive(struct qp *sender, struct lab_device *pf, const struct frame *frame);

/* rss.c: choose the receive queue of an RSS QP, and put the hash and its type in the CQE. */
struct queue *rss_choose_queue(const struct qp *qp, const struct frame *frame, struct cqe *cqe);

/* datagram.c */
struct wqe_status datagram_execute(struct gather *gather);
/* Send one packet to the address of the WQE. */
struct wqe_status datagram_transmit(struct gather *gather, const uint8_t *data, uint32_t length);
/* The packet's header is a struct datagram. */
void datagram_receive(struct qp *qp, const struct packet *packet);

/*
 * flow.c: deliver a frame to the QPs of the matching rules. `looped` is SELF_LB_NONE unless the
 * function sent the frame itself. Returns whether a rule trapped the frame.
 */
bool flow_steer(struct qp *sender, struct lab_device *device, const struct frame *frame,
		enum self_loopback looped);
/* Whether the netdev of the stand-in kernel takes a frame that no rule has trapped. */
bool flow_netdev_takes(const struct lab_device *device, const struct frame *frame);

/* Whether `ibex-sim ctl underlay` has broken this for an SQ. The kernel's SQs are spared. */
static inline bool
has_underlay_fault(const struct qp *qp, enum underlay_fault fault)
{
	return qp->underlay != NULL && !qp->sq.belongs_to_kernel &&
	       qp->sq.device->underlay_fault == fault;
}

#endif
