/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Receive WQs and their indirection tables. */

#include "kernel/uverbs/uverbs.h"

int
receive_queue_check(const struct context *context, uint32_t entries, uint32_t entry_shift)
{
	if (is_power_of_two(entries) && entries <= MAX_QUEUE_ENTRIES &&
	    entry_shift >= (uint32_t)__builtin_ctz(sizeof(struct mlx5_wqe_data_seg)) &&
	    entry_shift <= (uint32_t)__builtin_ctz(MAX_RECEIVE_WQE_BYTES))
		return 0;
	return LAB_ERROR(context->hw.device, EINVAL,
			 "a receive queue has up to %d WQEs of up to %d bytes", MAX_QUEUE_ENTRIES,
			 MAX_RECEIVE_WQE_BYTES);
}

static void
release_wq(struct object *object)
{
	queue_set_state(&((struct uverbs_wq *)object)->rq, QUEUE_RESET);
	/* mlx4_ib_release_wqn() closes a range of WQ numbers once one of them is freed. */
	object->context->wq_numbers_left = 0;
}

static uint32_t
known_flags(const struct lab_device *device)
{
	return IBV_WQ_FLAGS_SCATTER_FCS | (device->model.mlx4 ? 0 : IBV_WQ_FLAGS_CVLAN_STRIPPING);
}

static int
take_number(const struct method_call *call)
{
	int number;

	lab_lock();
	number = call->device->model.mlx4 ? mlx4_take_wq_number(call) :
					    (int)lab_next_queue_number(call->device);
	lab_unlock();
	return number;
}

int
create_wq(const struct method_call *call)
{
	struct uverbs_pd *pd = attr_object(call, UVERBS_ATTR_CREATE_WQ_PD_HANDLE, OBJECT_pd);
	struct uverbs_cq *cq = attr_object(call, UVERBS_ATTR_CREATE_WQ_CQ_HANDLE, OBJECT_cq);
	uint32_t flags = attr_number(call, UVERBS_ATTR_CREATE_WQ_FLAGS);
	uint32_t max_wr = attr_number(call, UVERBS_ATTR_CREATE_WQ_MAX_WR);
	uint32_t max_sge = attr_number(call, UVERBS_ATTR_CREATE_WQ_MAX_SGE);
	struct mlx5_ib_create_wq request;
	struct uverbs_wq *wq;
	int result;

	if (pd == NULL || cq == NULL)
		return -EINVAL;
	if (call->device->model.mlx4)
		mlx4_read_wq(call, &request, &max_wr, &max_sge);
	else
		ATTR_READ(call, UVERBS_ATTR_UHW_IN, request);
	if ((flags & ~known_flags(call->device)) != 0 ||
	    (request.flags & ~MLX5_WQ_FLAG_SIGNATURE) != 0 || request.comp_mask != 0 ||
	    call->device[call->device->model.extra_ports].model.infiniband)
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: WQs with flags (0x%x) or strides, or on InfiniBand",
				 flags);
	result = receive_queue_check(call->context, request.rq_wqe_count, request.rq_wqe_shift);
	if (result == 0)
		result = device_host->start();
	if (result == 0)
		result = take_number(call);
	if (result < 0)
		return result;
	wq = object_create(call->context, OBJECT_wq, sizeof(*wq), request.buf_addr,
			   request.rq_wqe_count << request.rq_wqe_shift);
	if (wq == NULL)
		return -errno;
	wq->object.user_handle = attr_number(call, UVERBS_ATTR_CREATE_WQ_USER_HANDLE);
	wq->object.release = release_wq;
	object_depend(&wq->object, pd);
	object_depend(&wq->object, cq);
	wq->rq = (struct queue){
		.context = &call->context->hw,
		.device = call->device,
		.number = result,
		.owner = wq,
		.receives = true,
		.user_index = request.user_index,
		.ring.start = request.buf_addr,
		.dbrec = (uint32_t *)user_pointer(request.db_addr) + MLX5_RCV_DBR,
		.entries = request.rq_wqe_count,
		.entry_bytes = 1u << request.rq_wqe_shift,
		.has_signatures = request.flags != 0,
		.pd = &pd->fw.hw,
		.cq = &cq->hw,
		.scatters_fcs = flags & IBV_WQ_FLAGS_SCATTER_FCS,
		.strips_vlan = flags & IBV_WQ_FLAGS_CVLAN_STRIPPING,
	};
	attr_set(call, UVERBS_ATTR_CREATE_WQ_HANDLE, wq->object.handle);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_WR, max_wr);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_WQ_RESP_MAX_SGE, max_sge);
	ATTR_WRITE(call, UVERBS_ATTR_CREATE_WQ_RESP_WQ_NUM, wq->rq.number);
	return 0;
}

int
modify_wq(const struct method_call *call)
{
	static const char *const names[] = {"RESET", "RDY", "ERR"};
	static const enum queue_state states[] = {QUEUE_RESET, QUEUE_READY, QUEUE_ERROR};
	struct ib_uverbs_ex_modify_wq request;
	uint32_t from, to;
	struct uverbs_wq *wq;

	ATTR_READ(call, UVERBS_ATTR_CORE_IN, request);
	wq = object_find(call->context, OBJECT_wq, request.wq_handle);
	if (wq == NULL || request.attr_mask == 0)
		return -EINVAL;
	if (!(request.attr_mask & IBV_WQ_ATTR_FLAGS))
		request.flags_mask = 0;
	if (request.flags_mask & ~(known_flags(call->device) & IBV_WQ_FLAGS_CVLAN_STRIPPING))
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "of a WQ's flags, only VLAN stripping changes");
	from = request.attr_mask & IBV_WQ_ATTR_CURR_STATE ? request.curr_wq_state : wq->state;
	to = request.attr_mask & IBV_WQ_ATTR_STATE ? request.wq_state : from;
	if (from > IBV_WQS_ERR || to > IBV_WQS_ERR)
		return -EINVAL;
	if (call->device->model.mlx4)
		return mlx4_modify_wq(wq, from, to);
	/*
	 * mlx5_ib_modify_wq() passes the current state to MODIFY_RQ. The firmware rejects a wrong
	 * one, and the kernel does not know when a WQ has failed.
	 */
	if (states[from] != wq->rq.state || (from == IBV_WQS_RESET && to != IBV_WQS_RDY) ||
	    (from == IBV_WQS_ERR && to != IBV_WQS_RESET))
		return LAB_ERROR(call->device, EINVAL, "WQ 0x%x, in %s, cannot go from %s to %s",
				 wq->rq.number, names[wq->rq.state], names[from], names[to]);
	if (request.flags_mask & IBV_WQ_FLAGS_CVLAN_STRIPPING)
		wq->rq.strips_vlan = request.flags & IBV_WQ_FLAGS_CVLAN_STRIPPING;
	wq->state = to;
	queue_set_state(&wq->rq, states[to]);
	return 0;
}

static void
release_ind_table(struct object *object)
{
	const struct ind_table *table = &((struct uverbs_ind_table *)object)->hw;

	for (unsigned int i = 0; i < table->size; i++)
		table_wq(table, i)->object.users--;
}

int
create_ind_table(const struct method_call *call)
{
	const struct ib_uverbs_attr *input = attr_find(call, UVERBS_ATTR_CORE_IN);
	const struct ib_uverbs_ex_create_rwq_ind_table *request = attr_data(input);
	struct ib_uverbs_ex_create_rwq_ind_table_resp reply = {.response_length = sizeof(reply)};
	struct uverbs_ind_table *table;
	unsigned int size;

	if (request->log_ind_tbl_size > (uint32_t)__builtin_ctz(MAX_IND_TABLE_SIZE))
		return LAB_ERROR(call->device, EINVAL, "an indirection table has up to %d entries",
				 MAX_IND_TABLE_SIZE);
	size = 1u << request->log_ind_tbl_size;
	if (input->len < sizeof(*request) + size * sizeof(request->wq_handles[0]))
		return -EINVAL;
	table = object_create(call->context, OBJECT_ind_table,
			      sizeof(*table) + size * sizeof(table->rqs[0]), 0, 0);
	if (table == NULL)
		return -errno;
	table->object.release = release_ind_table;
	table->hw.rqs = table->rqs;
	for (; table->hw.size < size; table->hw.size++) {
		struct uverbs_wq *wq =
			object_find(call->context, OBJECT_wq, request->wq_handles[table->hw.size]);

		if (wq == NULL) {
			object_destroy(&table->object);
			return -EINVAL;
		}
		wq->object.users++;
		table->rqs[table->hw.size] = &wq->rq;
	}
	if (call->device->model.mlx4 && mlx4_check_table(&table->hw) < 0) {
		object_destroy(&table->object);
		return -EINVAL;
	}
	reply.ind_tbl_handle = table->object.handle;
	reply.ind_tbl_num = lab_new_number();
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}
