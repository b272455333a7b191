/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Receive queues: scattering a packet into a WQE, and flushing.
 *
 * `consumed` and the doorbell record are 16-bit counters that wrap, so their difference is the
 * number of posted WQEs. A WQ or QP takes its WQEs in ring order. An SRQ follows the links in its
 * WQEs (struct mlx5_wqe_srq_next_seg).
 */

#include <string.h>

#include "device/datapath.h"

/* The unused part of a WQE: the rest of one data segment, and the segments from `next` on. */
struct scatter {
	struct pd *pd;
	const struct mlx5_wqe_data_seg *next;
	const struct mlx5_wqe_data_seg *end;
	struct dma dma;
};

static struct wqe_status
next_data_segment(struct scatter *scatter)
{
	const struct mlx5_wqe_data_seg *segment = scatter->next;
	uint32_t length;

	if (segment == scatter->end || be32toh(segment->lkey) == MLX5_INVALID_LKEY)
		return WQE_ERROR(LOCAL_LENGTH_ERR, "a packet is longer than the WQE's buffers");
	scatter->next++;
	length = be32toh(segment->byte_count) & ~START_PADDING;
	if (length == 0)
		return WQE_ERROR(LOCAL_PROT_ERR, "a data segment of length 0 stands for 2 GiB");
	return dma_begin(&scatter->dma, scatter->pd, segment, length, true);
}

static struct wqe_status
scatter_bytes(struct scatter *scatter, const uint8_t *bytes, uint32_t length)
{
	while (length > 0) {
		struct wqe_status status =
			scatter->dma.length == 0 ? next_data_segment(scatter) : WQE_OK;
		uint32_t part = length < scatter->dma.length ? length : scatter->dma.length;

		if (status.syndrome == 0)
			status = dma_write(&scatter->dma, bytes, part);
		if (status.syndrome != 0)
			return status;
		bytes += part;
		length -= part;
	}
	return WQE_OK;
}

static const uint8_t *
wqe_at(const struct queue *ring, uint16_t index)
{
	return buffer_at(&ring->ring, (uint64_t)(index & (ring->entries - 1)) * ring->entry_bytes);
}

static struct wqe_status
fill_wqe(const struct queue *rq, const struct packet *packet)
{
	const struct queue *ring = rq->srq != NULL ? &rq->srq->ring : rq;
	const uint8_t *wqe = wqe_at(ring, rq->srq != NULL ? rq->srq->head : rq->consumed);
	struct scatter scatter = {
		.pd = ring->pd,
		/* An SRQ's link, or a signature, occupies the WQE's first segment. */
		.next = (const struct mlx5_wqe_data_seg *)wqe +
			(rq->srq != NULL || ring->has_signatures),
		.end = (const void *)(wqe + ring->entry_bytes),
	};
	struct wqe_status status;

	if (rq->srq != NULL && rq->srq->head >= ring->entries)
		return WQE_ERROR(LOCAL_QP_OP_ERR,
				 "the shared queue's list leads out of its buffer");
	status = scatter_bytes(&scatter, packet->header, packet->header_bytes);
	if (status.syndrome == 0)
		status = scatter_bytes(&scatter, packet->data, packet->length);
	device_host->dma_done(wqe, ring->entry_bytes);
	return status;
}

/*
 * Take the WQE at the head of an SRQ, and return its index. The adapter reads the link now, so
 * software must set it before it posts the WQE.
 */
static uint16_t
take_srq_wqe(struct srq *srq)
{
	const struct mlx5_wqe_srq_next_seg *link = (const void *)wqe_at(&srq->ring, srq->head);
	uint16_t taken = srq->head;

	srq->head = be16toh(link->next_wqe_index);
	device_host->dma_done(link, sizeof(*link));
	srq->ring.consumed++;
	if (srq->limit > 0 &&
	    (uint16_t)(dbrec_read(srq->ring.dbrec) - srq->ring.consumed) < srq->limit) {
		srq->limit = 0;
		device_host->event(srq->ring.owner, DEVICE_EVENT_SRQ_LIMIT);
	}
	return taken;
}

static void
complete(struct queue *rq, struct cqe *cqe)
{
	cqe->user_index = htobe32(rq->user_index);
	/* An mlx5 RQ reports a flow tag or an underlay QP in this field, and not its own number. */
	if (queue_is_datagram(rq) || rq->device->model.mlx4 || cqe_is_error(cqe))
		cqe->opcode_qpn = htobe32(rq->number);
	cqe->wqe_counter = htobe16(rq->srq != NULL ? take_srq_wqe(rq->srq) : rq->consumed++);
	cq_add(rq->cq, cqe);
}

static void
complete_in_error(struct queue *rq, uint8_t syndrome)
{
	complete(rq, &(struct cqe){.syndrome = syndrome,
				   .op_own = MLX5_CQE_RESP_ERR << CQE_OPCODE_SHIFT});
}

static void
fail(struct queue *rq, struct wqe_status status)
{
	const struct lab_device *device = rq->device;
	/* A raw queue keeps running after a packet that was too long, so report that only once. */
	bool keeps_running =
		status.syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR && !queue_is_datagram(rq);

	if (status.reason != NULL && !(keeps_running && rq->warned))
		lab_report(device, "receive queue 0x%x, WQE %u: %s", rq->number,
			   rq->srq != NULL ? rq->srq->head : rq->consumed, status.reason);
	rq->warned = true;
	complete_in_error(rq, status.syndrome);
	if (keeps_running)
		return;
	queue_set_state(rq, QUEUE_ERROR);
	/* The queues of a raw QP are separate objects, but those of a UD QP fail together. */
	if (queue_is_datagram(rq))
		queue_set_state(&rq->qp->sq, QUEUE_ERROR);
}

uint8_t
receive_packet(struct queue *rq, const struct packet *packet, struct cqe *cqe)
{
	const struct queue *ring = rq->srq != NULL ? &rq->srq->ring : rq;
	struct lab_device *device = rq->device;
	enum queue_fault spared = QUEUE_FAULT_NONE;
	enum queue_fault *fault = rq->belongs_to_kernel ? &spared : &device->next_receive_fault;
	struct wqe_status status;
	uint16_t posted;

	if (rq->state == QUEUE_READY && *fault > QUEUE_FAULT_CQE) {
		queue_fail_fatally(rq, *fault);
		*fault = QUEUE_FAULT_NONE;
	}
	/*
	 * The adapter fails a queue whose completion it cannot write, because the CQ has overrun.
	 */
	if (rq->state == QUEUE_READY && rq->cq->overrun)
		queue_fail_fatally(rq, QUEUE_FAULT_FATAL);
	if (rq->state != QUEUE_READY) {
		device->port.counters[COUNTER_rx_queue_not_ready]++;
		return 0;
	}
	posted = dbrec_read(ring->dbrec) - ring->consumed;
	if (posted == 0 || ring->pd == NULL) {
		device->port.counters[COUNTER_out_of_buffer]++;
		device->port.drops_of_queues++;
		if (rq->out_of_buffer != NULL)
			++*rq->out_of_buffer;
		return 0;
	}
	if (posted > ring->entries)
		status =
			WQE_ERROR(LOCAL_QP_OP_ERR, "the doorbell record is more than a ring ahead");
	else if (*fault == QUEUE_FAULT_CQE)
		status = WQE_ERROR(LOCAL_QP_OP_ERR, NULL);
	else
		status = fill_wqe(rq, packet);
	*fault = QUEUE_FAULT_NONE;
	if (status.syndrome != 0) {
		fail(rq, status);
		return status.syndrome;
	}
	cqe->byte_count = htobe32(packet->header_bytes + packet->length);
	clock_stamp(rq->context, cqe);
	complete(rq, cqe);
	return 0;
}

bool
receive_flush(struct queue *rq)
{
	uint16_t posted = dbrec_read(rq->dbrec) - rq->consumed;

	if (posted > rq->entries || rq->is_fatal)
		return false;
	for (unsigned int i = 0; i < posted; i++)
		complete_in_error(rq, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
	return posted > 0;
}
