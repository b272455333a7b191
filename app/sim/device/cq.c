/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Completion queues: ownership, compression, overrun and events.
 *
 * `produced` counts CQEs for ever. Its low bits index the ring, and the next bit is the owner bit
 * of the current lap. The owner bit is written last, so a reader never sees half a CQE.
 */

#include <stdlib.h>
#include <string.h>

#include "device/mlx4.h"

#define PENDING_CQES 512
/*
 * The model overwrites the arm record with this value after reading it, so that it notices the next
 * request. Zero would not do, because it is a valid request.
 */
#define ARM_SEEN UINT32_MAX

bool
cq_init(struct cq *cq)
{
	cq->pending = calloc(PENDING_CQES, sizeof(*cq->pending));
	if (cq->pending == NULL)
		return false;
	cq->number = lab_new_number();
	if (cq->polls_arm_record)
		cq->dbrec[ARM_RECORD] = ARM_SEEN;
	if (cq->context->device->model.mlx4)
		mlx4_init_cqes(cq);
	LIST_INSERT_HEAD(&cq->context->cqs, cq, link);
	return true;
}

void
cq_fini(struct cq *cq)
{
	LIST_REMOVE(cq, link);
	free(cq->pending);
}

/* In a 128-byte entry, the CQE is the second half. */
static struct cqe *
cqe_at(const struct cq *cq, uint32_t index)
{
	const uint64_t end = (uint64_t)((index & (cq->entries - 1)) + 1) * cq->entry_bytes;

	return (struct cqe *)buffer_at(&cq->ring, end - sizeof(struct cqe));
}

static void
write_entry(const struct cq *cq, const struct cqe *cqe)
{
	struct cqe *target = cqe_at(cq, cq->produced);
	uint8_t owner = (cq->produced & cq->entries) != 0;

	if (cq->context->device->model.mlx4) {
		mlx4_write_cqe(target, cqe, owner);
	} else {
		memcpy(target, cqe, offsetof(struct cqe, op_own));
		__atomic_store_n(&target->op_own, cqe->op_own | owner, __ATOMIC_RELEASE);
	}
	device_host->dma_done(target, sizeof(*target));
}

/*
 * Write a compressed CQE session. It takes one ring entry for each completion. The title is in the
 * first entry, the first array of mini-CQEs in the second, and further arrays in every eighth. The
 * other entries keep their old contents. Linux reads this in mlx5e_decompress_cqes_start().
 */
static void
write_session(const struct cq *cq, const struct cqe *session, uint32_t count)
{
	struct cqe title = session[0];

	for (uint32_t first = 0; first < count; first += MINI_CQES_PER_ARRAY) {
		struct cqe *target = cqe_at(cq, cq->produced + (first == 0 ? 1 : first));
		struct mini_cqe array[MINI_CQES_PER_ARRAY];

		memset(array, 0, sizeof(array));
		for (uint32_t i = 0; i < MINI_CQES_PER_ARRAY && first + i < count; i++) {
			if (cq->compression == COMPRESSION_HASH)
				array[i].rss_hash = session[first + i].rss_hash;
			else
				array[i].checksum = session[first + i].checksum;
			array[i].byte_count = session[first + i].byte_count;
		}
		memcpy(target, array, sizeof(array));
		device_host->dma_done(target, sizeof(*target));
	}
	title.byte_count = htobe32(count);
	title.op_own |= CQE_FORMAT_COMPRESSED;
	write_entry(cq, &title);
}

static bool
can_join_session(const struct cqe *title, const struct cqe *cqe)
{
	struct cqe shared = *cqe;

	shared.rss_hash = title->rss_hash;
	shared.checksum = title->checksum;
	shared.byte_count = title->byte_count;
	/* A mini-CQE has no timestamp, so the timestamps may differ. */
	memcpy(shared.timestamp, title->timestamp, sizeof(shared.timestamp));
	shared.syndrome = title->syndrome;
	/*
	 * A reader derives the WQE counters by counting on from the title's
	 * (mlx5e_decompress_cqe()). So they must be consecutive, which those of an SRQ need not be.
	 */
	shared.wqe_counter = htobe16(be16toh(cqe->wqe_counter) - (cqe - title));
	return memcmp(&shared, title, sizeof(shared)) == 0;
}

static uint32_t
session_length(const struct cq *cq, const struct cqe *first, uint32_t limit)
{
	uint32_t before_wrap = cq->entries - (cq->produced & (cq->entries - 1)), count = 1;

	if (cq->compression == COMPRESSION_OFF ||
	    first->op_own >> CQE_OPCODE_SHIFT != MLX5_CQE_RESP_SEND)
		return 1;
	if (limit > before_wrap && !lab->options.compress_across_wrap)
		limit = before_wrap;
	while (count < limit && count < MAX_CQES_PER_SESSION &&
	       can_join_session(first, first + count))
		count++;
	return count;
}

static uint32_t
free_entries(const struct cq *cq)
{
	/*
	 * The consumer index has 24 bits, but net_mlx5 writes only 16. Compare 16 unless the ring
	 * is too large for that.
	 */
	uint32_t mask = cq->entries <= UINT16_MAX ? UINT16_MAX : INDEX_MASK;
	uint32_t consumed = be32toh(__atomic_load_n(&cq->dbrec[SET_CI_RECORD], __ATOMIC_ACQUIRE));
	uint32_t unread = (cq->produced - consumed) & mask;

	device_host->dma_done(cq->dbrec, sizeof(*cq->dbrec));
	return unread > cq->entries ? 0 : cq->entries - unread;
}

static void
write_pending(struct cq *cq)
{
	uint32_t space = cq->ignore_overrun ? cq->pending_count : free_entries(cq);
	uint32_t count = cq->pending_count < space ? cq->pending_count : space;

	for (uint32_t done = 0, session; done < count; done += session) {
		const struct cqe *cqe = &cq->pending[done];

		session = session_length(cq, cqe, count - done);
		if (session > 1)
			write_session(cq, cqe, session);
		else
			write_entry(cq, cqe);
		cq->produced += session;
		if ((cqe->op_own & CQE_SOLICITED) || cqe_is_error(cqe))
			cq->after_last_solicited = cq->produced;
	}
	if (count < cq->pending_count) {
		lab_report(
			cq->context->device,
			"CQ 0x%x: overrun: its %u entries are not consumed, or its doorbell record does not say so",
			cq->number, cq->entries);
		cq->overrun = true;
		device_host->event(cq->owner, DEVICE_EVENT_CQ_ERROR);
	}
	cq->pending_count = 0;
}

void
cq_add(struct cq *cq, const struct cqe *cqe)
{
	if (cq->pending_count == PENDING_CQES)
		write_pending(cq);
	if (!cq->overrun)
		cq->pending[cq->pending_count++] = *cqe;
}

/* Each sequence number yields at most one event, so a request that is late cannot cause a second.
 */
void
cq_arm(struct cq *cq, uint32_t command)
{
	if (cq->has_fired && !((command ^ cq->arm_command) & ARM_SEQUENCE_MASK))
		return;
	cq->arm_command = command;
	cq->armed = true;
	cq->has_fired = false;
}

static void
notify(struct cq *cq)
{
	const uint32_t newest =
		cq->arm_command & MLX5_CQ_DB_REQ_NOT_SOL ? cq->after_last_solicited : cq->produced;
	const uint32_t new_cqes = (newest - cq->arm_command) & INDEX_MASK;

	if (new_cqes == 0 || new_cqes > INDEX_MASK / 2)
		return;
	cq->armed = false;
	cq->has_fired = true;
	device_host->event(cq->owner, DEVICE_EVENT_COMPLETION);
}

void
cq_flush(struct cq *cq)
{
	if (cq->pending_count > 0)
		write_pending(cq);
	if (cq->polls_arm_record) {
		const uint32_t record =
			__atomic_exchange_n(&cq->dbrec[ARM_RECORD], ARM_SEEN, __ATOMIC_ACQ_REL);

		if (record != ARM_SEEN)
			cq_arm(cq, be32toh(record));
	}
	if (cq->armed)
		notify(cq);
}
