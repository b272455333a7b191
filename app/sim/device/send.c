/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Send queues: doorbells, fetching WQEs, and their completions. */

#include <string.h>
#include <time.h>

#include "device/datapath.h"

#define UAR_HALVES (2 * UAR_REGISTERS)
#define MISSING_DOORBELL_NS 1000000000

/* The first eight bytes of a WQE, which are also what a doorbell writes. */
struct wqe_id {
	uint16_t index;
	uint8_t opcode;
	uint8_t segments;
	uint32_t qpn;
};

static struct wqe_id
read_id(const void *control)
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

void
gather_bytes(struct gather *gather, const void *bytes, uint32_t length)
{
	if (gather->length > sizeof(gather->data))
		return;
	if (length <= sizeof(gather->data) - gather->length)
		memcpy(gather->data + gather->length, bytes, length);
	gather->length += length;
}

struct verdict
gather_segment(struct gather *gather)
{
	const struct mlx5_wqe_data_seg *segment = (const void *)gather->next;
	uint32_t length = be32toh(segment->byte_count), bytes = WQE_SEGMENT_BYTES;
	const void *source = gather->next + sizeof(segment->byte_count);
	const char *rule;

	if (length & MLX5_INLINE_SEG) {
		length &= ~MLX5_INLINE_SEG;
		bytes = (sizeof(segment->byte_count) + length + WQE_SEGMENT_BYTES - 1) &
			-WQE_SEGMENT_BYTES;
		if (bytes > gather->end - gather->next)
			return VERDICT(LOCAL_QP_OP_ERR, "inline data runs past the WQE's size");
	} else if (length == 0) {
		return VERDICT(LOCAL_LENGTH_ERR, "a data segment of length 0 stands for 2 GiB");
	} else {
		source = memory_translate(gather->qp->sq.pd, be32toh(segment->lkey),
					  be64toh(segment->addr), length, false, &rule);
		if (source == NULL)
			return VERDICT(LOCAL_PROT_ERR, rule);
	}
	gather_bytes(gather, source, length);
	gather->next += bytes;
	return VERDICT_OK;
}

struct verdict
gather_rest(struct gather *gather)
{
	struct verdict verdict = VERDICT_OK;

	while (gather->next < gather->end && verdict.syndrome == 0)
		verdict = gather_segment(gather);
	return verdict;
}

static uint64_t *
uar_half(const struct uar *uar, unsigned int half)
{
	return (uint64_t *)(uar->page + UAR_FIRST_REGISTER + half * BF_REGISTER_BYTES / 2);
}

/* Take the doorbell that is for this queue, if the register holds one. */
static bool
take_doorbell(const struct qp *qp, unsigned int half, struct wqe_id *id)
{
	uint64_t value = __atomic_load_n(uar_half(qp->uar, half), __ATOMIC_ACQUIRE);

	*id = read_id(&value);
	if (id->qpn != qp->number)
		return false;
	/* This fails when a newer one has come, which the next pass takes. */
	__atomic_compare_exchange_n(uar_half(qp->uar, half), &value, 0, false, __ATOMIC_ACQ_REL,
				    __ATOMIC_ACQUIRE);
	return true;
}

void
send_reset(struct qp *qp)
{
	struct wqe_id id;

	qp->rung = 0;
	for (unsigned int half = 0; half < UAR_HALVES; half++)
		take_doorbell(qp, half, &id);
}

void
send_warn_once(struct queue *sq, const char *rule)
{
	if (!sq->warned)
		lab_report(sq->device, "QP 0x%x: %s", sq->number, rule);
	sq->warned = true;
}

void
send_count_packet(struct queue *sq)
{
	engine_count_packet();
	sq->unreported++;
	sq->device->port.counters[COUNTER_tx_unreported_packets]++;
}

static void
watch_for_missing_doorbell(struct qp *qp)
{
	struct timespec now;
	uint64_t now_ns;

	if (engine_read_doorbell(&qp->sq) == qp->rung) {
		qp->unrung_since_ns = 0;
		return;
	}
	clock_gettime(CLOCK_MONOTONIC, &now);
	now_ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
	if (qp->unrung_since_ns == 0)
		qp->unrung_since_ns = now_ns;
	if (now_ns - qp->unrung_since_ns > MISSING_DOORBELL_NS)
		send_warn_once(&qp->sq, "WQEs wait: no doorbell for them was written to the UAR");
}

/* How far the queue may run. */
static uint16_t
rung_index(struct qp *qp)
{
	struct wqe_id id;

	/* Where queues share a register, one's write can hide another's from a model that polls. */
	if (!lab->options.strict_doorbell || qp->uar->send_queues > UAR_REGISTERS) {
		qp->rung = engine_read_doorbell(&qp->sq);
		return qp->rung;
	}
	for (unsigned int half = 0; half < UAR_HALVES; half++) {
		uint16_t produced;

		if (!take_doorbell(qp, half, &id))
			continue;
		produced = engine_read_doorbell(&qp->sq);
		if ((uint16_t)(produced - id.index - 1) >= qp->sq.entries * 2) {
			send_warn_once(
				&qp->sq,
				"the doorbell names a WQE that the doorbell record does not cover");
			continue;
		}
		qp->rung = produced;
		qp->unrung_since_ns = 0;
	}
	watch_for_missing_doorbell(qp);
	return qp->rung;
}

/* Copy a WQE, which may wrap, out of the ring. */
static void
fetch(const struct queue *sq, uint8_t *wqe, unsigned int blocks)
{
	for (unsigned int i = 0; i < blocks; i++) {
		const uint8_t *block =
			sq->ring + ((sq->consumed + i) & (sq->entries - 1)) * MLX5_SEND_WQE_BB;

		memcpy(wqe + i * MLX5_SEND_WQE_BB, block, MLX5_SEND_WQE_BB);
		engine_touched(block, MLX5_SEND_WQE_BB);
	}
}

static unsigned int
blocks_of(struct wqe_id id)
{
	return (id.segments * WQE_SEGMENT_BYTES + MLX5_SEND_WQE_BB - 1) / MLX5_SEND_WQE_BB;
}

static struct verdict
execute(struct qp *qp, struct wqe_id id, uint16_t rung_blocks)
{
	static uint8_t wqe[(WQE_MAX_SEGMENTS + 1) * WQE_SEGMENT_BYTES] __attribute__((aligned(16)));

	if (rung_blocks > qp->sq.entries)
		return VERDICT(LOCAL_QP_OP_ERR, "the doorbell record is more than a ring ahead");
	if (id.segments == 0 || id.segments > WQE_MAX_SEGMENTS)
		return VERDICT(LOCAL_QP_OP_ERR, "a WQE has 1 to 63 segments");
	if (blocks_of(id) > rung_blocks)
		return VERDICT(LOCAL_QP_OP_ERR, "the doorbell record ends inside a WQE");
	if (id.index != qp->sq.consumed || id.qpn != qp->number)
		return VERDICT(LOCAL_QP_OP_ERR, "a WQE must carry its own index and queue number");
	fetch(&qp->sq, wqe, blocks_of(id));
	return send_execute(qp, wqe, id.segments * WQE_SEGMENT_BYTES);
}

struct verdict
send_execute(struct qp *qp, const void *wqe, unsigned int bytes)
{
	static struct gather gather;
	struct lab_device *device = qp->sq.device;

	if (device->next_send_fault != QUEUE_FAULT_NONE) {
		if (device->next_send_fault != QUEUE_FAULT_CQE)
			queue_fail_fatally(&qp->sq, device->next_send_fault);
		device->next_send_fault = QUEUE_FAULT_NONE;
		return VERDICT(LOCAL_QP_OP_ERR, NULL);
	}
	if (read_id(wqe).opcode == MLX5_OPCODE_NOP)
		return VERDICT_OK;
	gather.qp = qp;
	gather.next = (const uint8_t *)wqe + sizeof(struct mlx5_wqe_ctrl_seg);
	gather.end = (const uint8_t *)wqe + bytes;
	gather.length = 0;
	if (qp->type == IBV_QPT_UD)
		return datagram_execute(&gather, wqe);
	return ethernet_execute(&gather, wqe);
}

void
send_finish(struct queue *sq, uint8_t opcode, struct verdict verdict, bool signalled)
{
	struct cqe cqe = {
		.user_index = htobe32(sq->user_index),
		.syndrome = verdict.syndrome,
		.opcode_qpn = htobe32((uint32_t)opcode << 24 | sq->number),
		.wqe_counter = htobe16(sq->consumed),
		.op_own = (verdict.syndrome == 0 ? MLX5_CQE_REQ : MLX5_CQE_REQ_ERR)
			  << CQE_OPCODE_SHIFT,
	};

	if (verdict.rule != NULL)
		lab_report(sq->device, "QP 0x%x, WQE %u: %s", sq->number, sq->consumed,
			   verdict.rule);
	if (verdict.syndrome != 0) {
		queue_set_state(sq, QUEUE_ERROR);
		sq->told_error = true;
	}
	if ((verdict.syndrome == 0 && !signalled) || sq->is_fatal || sq->cq->overrun)
		return;
	cq_add(sq->cq, &cqe);
	sq->device->port.counters[COUNTER_tx_unreported_packets] -= sq->unreported;
	sq->unreported = 0;
}

static void
run_wqe(struct qp *qp, uint16_t rung_blocks)
{
	struct queue *sq = &qp->sq;
	const struct mlx5_wqe_ctrl_seg *control =
		(const void *)(sq->ring + (sq->consumed & (sq->entries - 1)) * MLX5_SEND_WQE_BB);
	uint8_t mode = control->fm_ce_se & COMPLETION_MODE_MASK;
	struct wqe_id id = read_id(control);
	unsigned int blocks = blocks_of(id);

	/* A queue that failed for another reason has its first error in a flushed WQE. */
	if (sq->state != QUEUE_ERROR)
		send_finish(sq, id.opcode, execute(qp, id, rung_blocks),
			    mode & MLX5_WQE_CTRL_CQ_UPDATE);
	else if (mode != COMPLETE_ON_FIRST_ERROR || !sq->told_error)
		send_finish(sq, id.opcode, VERDICT(WR_FLUSH_ERR, NULL), true);
	/* After a malformed WQE there is no telling where the next begins. */
	sq->consumed += blocks == 0 || blocks > rung_blocks || rung_blocks > sq->entries ?
				rung_blocks :
				blocks;
}

bool
send_enter_lab(const struct qp *qp)
{
	engine_enter_lab();
	return !context_is_dead(qp->object.context);
}

bool
send_run(struct qp *qp)
{
	uint16_t start = qp->sq.consumed, rung;

	if (qp->sq.state == QUEUE_RESET)
		return false;
	rung = rung_index(qp);
	while (qp->sq.consumed != rung && (qp->sq.state == QUEUE_ERROR || !wire_is_congested(qp))) {
		if (!send_enter_lab(qp))
			break;
		run_wqe(qp, rung - qp->sq.consumed);
	}
	return qp->sq.consumed != start;
}
