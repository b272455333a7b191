/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Receive queues: scattering a packet, and flushing. */

#include <string.h>

#include "preload/engine.h"

static struct verdict
scatter(const struct queue *rq, const uint8_t *data, uint32_t length)
{
	const struct mlx5_wqe_data_seg *first =
		(const void *)(rq->ring + (rq->consumed & (rq->entries - 1)) * rq->entry_bytes);
	const struct mlx5_wqe_data_seg *end = first + rq->entry_bytes / sizeof(*first);

	for (const struct mlx5_wqe_data_seg *segment = first; length > 0; segment++) {
		uint32_t room, part;
		const char *rule;
		void *buffer;

		if (segment == end || be32toh(segment->lkey) == MLX5_INVALID_LKEY)
			return VERDICT(LOCAL_LENGTH_ERR,
				       "a packet is longer than the WQE's buffers");
		room = be32toh(segment->byte_count);
		if (room == 0)
			return VERDICT(LOCAL_PROT_ERR,
				       "a data segment of length 0 stands for 2 GiB");
		buffer = memory_translate(rq->pd, be32toh(segment->lkey), be64toh(segment->addr),
					  room, true, &rule);
		if (buffer == NULL)
			return VERDICT(LOCAL_PROT_ERR, rule);
		part = length < room ? length : room;
		memcpy(buffer, data, part);
		engine_touched(buffer, part);
		data += part;
		length -= part;
	}
	engine_touched(first, rq->entry_bytes);
	return VERDICT_OK;
}

static void
complete(struct queue *rq, struct cqe *cqe)
{
	cqe->user_index = htobe32(rq->user_index);
	cqe->opcode_qpn = htobe32(rq->number);
	cqe->wqe_counter = htobe16(rq->consumed++);
	cq_add(rq->cq, cqe);
}

static void
complete_in_error(struct queue *rq, uint8_t syndrome)
{
	complete(rq, &(struct cqe){.syndrome = syndrome,
				   .op_own = MLX5_CQE_RESP_ERR << CQE_OPCODE_SHIFT});
}

uint8_t
receive_packet(struct queue *rq, const uint8_t *data, uint32_t length, struct cqe *cqe)
{
	struct lab_device *device = rq->context->device;
	struct verdict verdict;
	uint16_t posted;

	if (rq->state != QUEUE_READY) {
		device->port.counters[COUNTER_rx_queue_not_ready]++;
		return 0;
	}
	posted = engine_read_doorbell(rq) - rq->consumed;
	if (posted == 0) {
		device->port.counters[COUNTER_out_of_buffer]++;
		return 0;
	}
	if (posted > rq->entries)
		verdict = VERDICT(LOCAL_QP_OP_ERR, "the doorbell record is more than a ring ahead");
	else if (device->fail_next_receive)
		verdict = VERDICT(LOCAL_QP_OP_ERR, NULL);
	else
		verdict = scatter(rq, data, length);
	device->fail_next_receive = false;
	if (verdict.syndrome == 0) {
		cqe->byte_count = htobe32(length);
		complete(rq, cqe);
		return 0;
	}
	/* A raw queue survives a long packet, so that may well happen again. */
	if (verdict.rule != NULL &&
	    !(verdict.syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR && rq->warned))
		lab_report(device, "receive queue 0x%x, WQE %u: %s", rq->number, rq->consumed,
			   verdict.rule);
	rq->warned = true;
	if (verdict.syndrome != MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR)
		rq->state = QUEUE_ERROR;
	complete_in_error(rq, verdict.syndrome);
	return verdict.syndrome;
}

bool
receive_flush(struct queue *rq)
{
	uint16_t posted;

	if (rq->state != QUEUE_ERROR)
		return false;
	posted = engine_read_doorbell(rq) - rq->consumed;
	if (posted > rq->entries)
		return false;
	for (unsigned int i = 0; i < posted; i++)
		complete_in_error(rq, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
	return posted > 0;
}
