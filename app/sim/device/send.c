/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Send queues: fetching WQEs, gathering their data, and completing them.
 *
 * The ring consists of 64-byte WQEBBs. A WQE (Linux's struct mlx5_wqe_ctrl_seg and what follows it)
 * takes one or more of them, and may wrap around the end. `consumed` and the doorbell index count
 * WQEBBs in 16 bits and wrap, so their difference is the number posted.
 */

#include <string.h>

#include "device/datapath.h"

void
gather_bytes(struct gather *gather, const void *bytes, uint32_t length)
{
	if (gather->length > sizeof(gather->data))
		return;
	if (length <= sizeof(gather->data) - gather->length)
		memcpy(gather->data + gather->length, bytes, length);
	gather->length += length;
}

static struct wqe_status
gather_pointer(struct gather *gather, const struct mlx5_wqe_data_seg *segment, uint32_t length)
{
	struct dma dma;
	struct wqe_status status = dma_begin(&dma, gather->qp->sq.pd, segment, length, false);

	if (status.syndrome != 0 || gather->length > sizeof(gather->data))
		return status;
	if (length <= sizeof(gather->data) - gather->length)
		status = dma_read(&dma, gather->data + gather->length, length);
	gather->length += length;
	return status;
}

struct wqe_status
gather_segment(struct gather *gather)
{
	const struct mlx5_wqe_data_seg *segment = (const void *)gather->next;
	uint32_t length = be32toh(segment->byte_count), bytes;

	if (length == 0)
		return WQE_ERROR(LOCAL_LENGTH_ERR, "a data segment of length 0 stands for 2 GiB");
	if (!(length & MLX5_INLINE_SEG)) {
		gather->next += WQE_SEGMENT_BYTES;
		return gather_pointer(gather, segment, length);
	}
	length &= ~MLX5_INLINE_SEG;
	bytes = (sizeof(segment->byte_count) + length + WQE_SEGMENT_BYTES - 1) & -WQE_SEGMENT_BYTES;
	if (bytes > gather->end - gather->next)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "inline data runs past the WQE's size");
	gather_bytes(gather, gather->next + sizeof(segment->byte_count), length);
	gather->next += bytes;
	return WQE_OK;
}

struct wqe_status
gather_remaining(struct gather *gather)
{
	struct wqe_status status = WQE_OK;

	while (gather->next < gather->end && status.syndrome == 0)
		status = gather_segment(gather);
	return status;
}

void
send_warn_once(struct queue *sq, const char *reason)
{
	if (!sq->warned)
		lab_report(sq->device, "QP 0x%x: %s", sq->number, reason);
	sq->warned = true;
}

void
send_count_packet(struct queue *sq)
{
	if (sq->belongs_to_kernel)
		return;
	engine_count_packet();
	sq->unreported++;
	sq->device->port.counters[COUNTER_tx_unreported_packets]++;
}

static const uint8_t *
wqebb_at(const struct queue *sq, unsigned int index)
{
	return buffer_at(&sq->ring, (uint64_t)(index & (sq->entries - 1)) * MLX5_SEND_WQE_BB);
}

/* Copy the next WQE out of the ring, so that it is contiguous even if it wraps. */
static void
fetch(const struct queue *sq, uint8_t *wqe, unsigned int wqebbs)
{
	for (unsigned int i = 0; i < wqebbs; i++) {
		const uint8_t *wqebb = wqebb_at(sq, sq->consumed + i);

		memcpy(wqe + i * MLX5_SEND_WQE_BB, wqebb, MLX5_SEND_WQE_BB);
		device_host->dma_done(wqebb, MLX5_SEND_WQE_BB);
	}
}

static unsigned int
wqebbs_of(struct wqe_id id)
{
	return (id.segments * WQE_SEGMENT_BYTES + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB;
}

static struct wqe_status
execute(struct qp *qp, struct wqe_id id, uint16_t posted_wqebbs)
{
	static uint8_t wqe[(WQE_MAX_SEGMENTS + 1) * WQE_SEGMENT_BYTES] __attribute__((aligned(16)));

	if (posted_wqebbs > qp->sq.entries)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "the doorbell record is more than a ring ahead");
	if (id.segments == 0 || id.segments > WQE_MAX_SEGMENTS)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "a WQE has 1 to 63 segments");
	if (wqebbs_of(id) > posted_wqebbs)
		return WQE_ERROR(LOCAL_QP_OP_ERR, "the doorbell record ends inside a WQE");
	if (id.index != qp->sq.consumed || id.qpn != qp->number)
		return WQE_ERROR(LOCAL_QP_OP_ERR,
				 "a WQE must carry its own index and queue number");
	fetch(&qp->sq, wqe, wqebbs_of(id));
	return send_execute(qp, wqe, id.segments * WQE_SEGMENT_BYTES);
}

struct wqe_status
send_execute(struct qp *qp, const void *wqe, unsigned int bytes)
{
	static struct gather gather;
	struct lab_device *device = qp->sq.device;

	if (device->next_send_fault != QUEUE_FAULT_NONE && !qp->sq.belongs_to_kernel) {
		if (device->next_send_fault != QUEUE_FAULT_CQE)
			queue_fail_fatally(&qp->sq, device->next_send_fault);
		device->next_send_fault = QUEUE_FAULT_NONE;
		return WQE_ERROR(LOCAL_QP_OP_ERR, NULL);
	}
	if (wqe_read_id(wqe).opcode == MLX5_OPCODE_NOP)
		return WQE_OK;
	gather.qp = qp;
	gather.control = wqe;
	gather.av = NULL;
	gather.next = (const uint8_t *)wqe + sizeof(struct mlx5_wqe_ctrl_seg);
	gather.end = (const uint8_t *)wqe + bytes;
	gather.length = 0;
	if (qp->execute != NULL)
		return qp->execute(&gather);
	return qp->type == IBV_QPT_UD ? datagram_execute(&gather) : ethernet_execute(&gather);
}

void
send_finish(struct queue *sq, uint8_t opcode, struct wqe_status status, bool signalled)
{
	struct cqe cqe = {
		.user_index = htobe32(sq->user_index),
		.syndrome = status.syndrome,
		.opcode_qpn = htobe32((uint32_t)opcode << 24 | sq->number),
		.wqe_counter = htobe16(sq->consumed),
		.op_own = (status.syndrome == 0 ? MLX5_CQE_REQ : MLX5_CQE_REQ_ERR)
			  << CQE_OPCODE_SHIFT,
	};

	if (status.reason != NULL)
		lab_report(sq->device, "QP 0x%x, WQE %u: %s", sq->number, sq->consumed,
			   status.reason);
	if (status.syndrome != 0) {
		queue_set_state(sq, QUEUE_ERROR);
		sq->error_cqe_written = true;
	}
	if ((status.syndrome == 0 && !signalled) || sq->is_fatal || sq->cq->overrun)
		return;
	cq_add(sq->cq, &cqe);
	sq->device->port.counters[COUNTER_tx_unreported_packets] -= sq->unreported;
	sq->unreported = 0;
}

static void
run_wqe(struct qp *qp, uint16_t posted_wqebbs)
{
	struct queue *sq = &qp->sq;
	const struct mlx5_wqe_ctrl_seg *control = (const void *)wqebb_at(sq, sq->consumed);
	uint8_t mode = control->fm_ce_se & COMPLETION_MODE_MASK;
	struct wqe_id id = wqe_read_id(control);
	unsigned int wqebbs = wqebbs_of(id);

	/*
	 * A WQE that asks for a CQE only on the first error gets a flush CQE only if the queue has
	 * written no error CQE yet, as when it was moved to ERR.
	 */
	if (sq->state != QUEUE_ERROR)
		send_finish(sq, id.opcode, execute(qp, id, posted_wqebbs),
			    mode & MLX5_WQE_CTRL_CQ_UPDATE);
	else if (mode != COMPLETE_ON_FIRST_ERROR || !sq->error_cqe_written)
		send_finish(sq, id.opcode, WQE_ERROR(WR_FLUSH_ERR, NULL), true);
	/* After a malformed WQE the start of the next is unknown, so skip all that was posted. */
	sq->consumed += wqebbs == 0 || wqebbs > posted_wqebbs || posted_wqebbs > sq->entries ?
				posted_wqebbs :
				wqebbs;
}

bool
send_lock_lab(const struct qp *qp)
{
	engine_lock_lab();
	return !context_is_dead(qp->context);
}

bool
send_run(struct qp *qp)
{
	uint16_t start = qp->sq.consumed, doorbell_index;

	if (qp->sq.state == QUEUE_RESET)
		return false;
	doorbell_index = device_host->poll_doorbell(qp);
	while (qp->sq.consumed != doorbell_index &&
	       (qp->sq.state == QUEUE_ERROR || !qp_is_congested(qp))) {
		if (!send_lock_lab(qp))
			break;
		run_wqe(qp, doorbell_index - qp->sq.consumed);
	}
	return qp->sq.consumed != start;
}
