/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Completion queues: ownership, compression, overrun and events. */

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "device/datapath.h"
#include "device/mlx4.h"
#include "kernel/uverbs/uverbs.h"

#define PENDING_CQES 512
/* Arming may write any other value to its record, 0 included, so this one marks it as read. */
#define ARM_SEEN UINT32_MAX

static void
release_cq(struct object *object)
{
	struct cq *cq = (struct cq *)object;

	LIST_REMOVE(cq, link);
	free(cq->pending);
}

static int
check_request(const struct method_call *call, const struct mlx5_ib_create_cq *request,
	      uint64_t entries)
{
	if (entries > MAX_CQES || !is_power_of_two(entries) ||
	    (request->cqe_size != 64 && request->cqe_size != 128))
		return REFUSE(call->device, EINVAL, "a CQ has up to %d entries of 64 or 128 bytes",
			      MAX_CQES);
	if (request->buf_addr % sizeof(struct cqe) != 0 || request->db_addr % sizeof(uint64_t) != 0)
		return REFUSE(call->device, EINVAL, "a CQ's ring or doorbell record is misaligned");
	if (request->cqe_comp_en && request->cqe_comp_res_format != MLX5_IB_CQE_RES_FORMAT_HASH &&
	    request->cqe_comp_res_format != MLX5_IB_CQE_RES_FORMAT_CSUM)
		return REFUSE(call->device, EOPNOTSUPP, "not modelled: mini-CQE format 0x%x",
			      request->cqe_comp_res_format);
	if (call->device->model.mlx4 && (attr_number(call, UVERBS_ATTR_CREATE_CQ_FLAGS) &
					 IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION))
		return REFUSE(call->device, EOPNOTSUPP, "not modelled: ConnectX-3's timestamps");
	return 0;
}

int
create_cq(const struct method_call *call)
{
	uint32_t usable = attr_number(call, UVERBS_ATTR_CREATE_CQ_CQE);
	const struct ib_uverbs_attr *channel = attr_find(call, UVERBS_ATTR_CREATE_CQ_COMP_CHANNEL);
	struct event_file *events =
		channel == NULL ? NULL : event_file_find(call->context, channel->data_s64);
	struct mlx5_ib_create_cq request;
	struct cq *cq;
	int result;

	/* libmlx4 sends the first two fields of this, and its entries have one size. */
	ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	if (call->device->model.mlx4)
		request.cqe_size = MLX4_CQE_BYTES;
	result = check_request(call, &request, usable + UINT64_C(1));
	if (result < 0)
		return result;
	if (channel != NULL && events == NULL)
		return -EBADF;
	cq = object_create(call->context, OBJECT_cq, sizeof(*cq), request.buf_addr,
			   (usable + UINT64_C(1)) * request.cqe_size);
	if (cq == NULL)
		return -errno;
	cq->pending = calloc(PENDING_CQES, sizeof(*cq->pending));
	if (cq->pending == NULL) {
		object_destroy(&cq->object);
		return -ENOMEM;
	}
	cq->object.user_handle = attr_number(call, UVERBS_ATTR_CREATE_CQ_USER_HANDLE);
	cq->object.release = release_cq;
	cq->number = lab_new_number();
	cq->ring = user_pointer(request.buf_addr);
	cq->doorbell = user_pointer(request.db_addr);
	cq->entries = usable + 1;
	cq->entry_bytes = request.cqe_size;
	cq->compression = request.cqe_comp_en ? request.cqe_comp_res_format : 0;
	cq->ignore_overrun =
		attr_number(call, UVERBS_ATTR_CREATE_CQ_FLAGS) & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN;
	cq->channel = events;
	if (events != NULL)
		cq->doorbell[ARM_RECORD] = ARM_SEEN;
	if (call->device->model.mlx4)
		mlx4_claim_cqes(cq);
	LIST_INSERT_HEAD(&call->context->cqs, cq, link);
	attr_set(call, UVERBS_ATTR_CREATE_CQ_HANDLE, cq->object.handle);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_CQ_RESP_CQE, usable);
	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, cq->number);
	return 0;
}

/* A 128-byte entry has its fields in the second half. */
static struct cqe *
slot(const struct cq *cq, uint32_t index)
{
	return (struct cqe *)(cq->ring + ((index & (cq->entries - 1)) + 1) * cq->entry_bytes) - 1;
}

static void
write_entry(const struct cq *cq, const struct cqe *cqe)
{
	struct cqe *target = slot(cq, cq->produced);
	uint8_t owner = (cq->produced & cq->entries) != 0;

	if (cq->object.context->device->model.mlx4) {
		mlx4_write_cqe(target, cqe, owner);
	} else {
		memcpy(target, cqe, offsetof(struct cqe, op_own));
		__atomic_store_n(&target->op_own, cqe->op_own | owner, __ATOMIC_RELEASE);
	}
	engine_touched(target, sizeof(*target));
}

/*
 * A run takes as many slots as it has completions: the title, the first array after it, and
 * further arrays at every eighth slot. The rest keep their old contents.
 */
static void
write_run(const struct cq *cq, const struct cqe *run, uint32_t count)
{
	struct cqe title = run[0];

	for (uint32_t first = 0; first < count; first += MINI_CQES_PER_ARRAY) {
		struct cqe *target = slot(cq, cq->produced + (first == 0 ? 1 : first));
		struct mini_cqe array[MINI_CQES_PER_ARRAY];

		memset(array, 0, sizeof(array));
		for (uint32_t i = 0; i < MINI_CQES_PER_ARRAY && first + i < count; i++) {
			if (cq->compression == MLX5_IB_CQE_RES_FORMAT_HASH)
				array[i].rss_hash = run[first + i].rss_hash;
			else
				array[i].checksum = run[first + i].checksum;
			array[i].byte_count = run[first + i].byte_count;
		}
		memcpy(target, array, sizeof(array));
		engine_touched(target, sizeof(*target));
	}
	title.byte_count = htobe32(count);
	title.op_own |= CQE_FORMAT_COMPRESSED;
	write_entry(cq, &title);
}

static bool
can_share_title(const struct cqe *title, const struct cqe *cqe)
{
	struct cqe shared = *cqe;

	shared.rss_hash = title->rss_hash;
	shared.checksum = title->checksum;
	shared.byte_count = title->byte_count;
	/* A mini-CQE has no room for its time. */
	memcpy(shared.timestamp, title->timestamp, sizeof(shared.timestamp));
	shared.syndrome = title->syndrome;
	/* A reader counts on from the title's WQE, and a shared queue's need not be in order. */
	shared.wqe_counter = htobe16(be16toh(cqe->wqe_counter) - (cqe - title));
	return memcmp(&shared, title, sizeof(shared)) == 0;
}

static uint32_t
run_length(const struct cq *cq, const struct cqe *first, uint32_t limit)
{
	uint32_t before_wrap = cq->entries - (cq->produced & (cq->entries - 1)), count = 1;

	if (cq->compression == 0 || first->op_own >> CQE_OPCODE_SHIFT != MLX5_CQE_RESP_SEND)
		return 1;
	if (limit > before_wrap && !lab->options.compress_across_wrap)
		limit = before_wrap;
	while (count < limit && count < MAX_COMPRESSED_RUN && can_share_title(first, first + count))
		count++;
	return count;
}

static uint32_t
free_slots(const struct cq *cq)
{
	/* net_mlx5 publishes only 16 bits of its index, which is enough for all but huge rings. */
	uint32_t mask = cq->entries <= UINT16_MAX ? UINT16_MAX : INDEX_MASK;
	uint32_t consumed =
		be32toh(__atomic_load_n(&cq->doorbell[SET_CI_RECORD], __ATOMIC_ACQUIRE));
	uint32_t unread = (cq->produced - consumed) & mask;

	engine_touched(cq->doorbell, sizeof(*cq->doorbell));
	return unread > cq->entries ? 0 : cq->entries - unread;
}

static bool
is_error(const struct cqe *cqe)
{
	uint8_t opcode = cqe->op_own >> CQE_OPCODE_SHIFT;

	return opcode == MLX5_CQE_REQ_ERR || opcode == MLX5_CQE_RESP_ERR;
}

static void
write_pending(struct cq *cq)
{
	uint32_t room = cq->ignore_overrun ? cq->pending_count : free_slots(cq);
	uint32_t count = cq->pending_count < room ? cq->pending_count : room;

	for (uint32_t done = 0, run; done < count; done += run) {
		const struct cqe *cqe = &cq->pending[done];

		run = run_length(cq, cqe, count - done);
		if (run > 1)
			write_run(cq, cqe, run);
		else
			write_entry(cq, cqe);
		cq->produced += run;
		if ((cqe->op_own & CQE_SOLICITED) || is_error(cqe))
			cq->after_last_solicited = cq->produced;
	}
	if (count < cq->pending_count) {
		lab_report(
			cq->object.context->device,
			"CQ 0x%x: overrun: its %u entries are not consumed, or its doorbell record does not say so",
			cq->number, cq->entries);
		cq->overrun = true;
		object_raise(&cq->object, IBV_EVENT_CQ_ERR);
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

static void
notify(struct cq *cq)
{
	uint32_t record =
		__atomic_exchange_n(&cq->doorbell[ARM_RECORD], ARM_SEEN, __ATOMIC_ACQ_REL);
	uint32_t newest, unseen;

	/* A sequence number is good for one event, so that a late request cannot cause a second. */
	if (record != ARM_SEEN &&
	    (!cq->has_fired || (be32toh(record) ^ cq->arm_command) & ARM_SEQUENCE_MASK)) {
		cq->arm_command = be32toh(record);
		cq->armed = true;
		cq->has_fired = false;
	}
	newest = cq->arm_command & MLX5_CQ_DB_REQ_NOT_SOL ? cq->after_last_solicited : cq->produced;
	unseen = (newest - cq->arm_command) & INDEX_MASK;
	if (!cq->armed || unseen == 0 || unseen > INDEX_MASK / 2)
		return;
	cq->armed = false;
	cq->has_fired = true;
	if (send(cq->channel->writer, &cq->object.user_handle, sizeof(cq->object.user_handle),
		 MSG_DONTWAIT | MSG_NOSIGNAL) > 0)
		cq->completion_events++;
}

void
cq_flush(struct cq *cq)
{
	if (cq->pending_count > 0)
		write_pending(cq);
	if (cq->channel != NULL)
		notify(cq);
}
