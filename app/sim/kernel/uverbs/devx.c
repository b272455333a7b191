/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* DEVX: the firmware commands that mlx5_ib lets a program send. See its devx.c. */

#include <sys/eventfd.h>

#include "device/fw/command.h"
#include "kernel/uverbs/uverbs.h"

struct devx_object {
	struct object object;
	enum opcode created_by;
	uint32_t transport_domain;
};

/*
 * The kernel's allow-list, devx_is_general_cmd(). It also admits a whole range of opcodes. Those of
 * devx_is_whitelist_cmd() need no DEVX context.
 */
static const struct general_command {
	enum opcode opcode;
	bool for_any_context;
} general_commands[] = {
	{MLX5_CMD_OP_QUERY_HCA_CAP, true},
	{MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT, true},
	{MLX5_CMD_OP_QUERY_ESW_VPORT_CONTEXT, true},
	{MLX5_CMD_OP_QUERY_ESW_FUNCTIONS, true},
	{MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, false},
	{MLX5_CMD_OP_QUERY_VPORT_COUNTER, false},
	{MLX5_CMD_OP_QUERY_VPORT_STATE, false},
	{MLX5_CMD_OP_NOP, false},
	{MLX5_CMD_OP_QUERY_ADAPTER, false},
	{MLX5_CMD_OP_QUERY_ISSI, false},
	{MLX5_CMD_OP_QUERY_ROCE_ADDRESS, false},
	{MLX5_CMD_OP_QUERY_VNIC_ENV, false},
	{MLX5_CMD_OP_GET_DROPPED_PACKET_LOG, false},
	{MLX5_CMD_OP_QUERY_CONG_STATUS, false},
	{MLX5_CMD_OP_QUERY_CONG_PARAMS, false},
	{MLX5_CMD_OP_QUERY_CONG_STATISTICS, false},
	{MLX5_CMD_OP_QUERY_LAG, false},
	{MLX5_CMD_OP_GENERAL_START, false},
};

/* Returns the table's last entry for an opcode that is not listed. */
static const struct general_command *
find_general(int opcode)
{
	const struct general_command *known = general_commands;

	while (known->opcode != (enum opcode)opcode && known->opcode != MLX5_CMD_OP_GENERAL_START)
		known++;
	return known;
}

/*
 * Set up a command from a method's input attribute and the next one, its output. Returns the
 * opcode.
 */
static int
begin(const struct method_call *call, uint16_t input_id, struct command *command)
{
	const struct ib_uverbs_attr *in = attr_find(call, input_id);
	const struct ib_uverbs_attr *out = attr_find(call, input_id + 1);

	if (!call->device->model.devx)
		return -EPROTONOSUPPORT;
	if (in == NULL || out == NULL || in->len < HEADER_BYTES || out->len < HEADER_BYTES)
		return LAB_ERROR(call->device, EINVAL, "DEVX messages have at least %d bytes",
				 HEADER_BYTES);
	*command = (struct command){
		.device = call->device,
		.in = attr_data(in),
		.in_bytes = in->len,
		.out = user_pointer(out->data),
		.out_bytes = out->len,
	};
	attr_write(call, input_id + 1, "", 0);
	return command_get(command, IN_OPCODE);
}

static int
finish(struct command *command, enum status status)
{
	return firmware_finish(command, status) ? 0 : -EREMOTEIO;
}

int
devx_general(const struct method_call *call)
{
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, &command);
	const struct general_command *known = find_general(opcode);

	if (opcode < 0)
		return opcode;
	if (known->opcode == MLX5_CMD_OP_GENERAL_START &&
	    (opcode < MLX5_CMD_OP_GENERAL_START || opcode >= MLX5_CMD_OP_GENERAL_END))
		return LAB_ERROR(call->device, EINVAL,
				 "the kernel does not allow firmware command 0x%x through DEVX",
				 opcode);
	if (!call->context->devx && !known->for_any_context)
		return LAB_ERROR(call->device, EINVAL,
				 "firmware command 0x%x needs a context opened for DEVX", opcode);
	return finish(&command, firmware_execute(&command));
}

/* Only two kinds of object are modelled. net_mlx5 creates them at probe, even with verbs queues. */
int
devx_create(const struct method_call *call)
{
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN, &command);
	struct devx_object *devx;

	if (opcode < 0 || !call->context->devx)
		return opcode < 0 ? opcode : -EINVAL;
	if (opcode != MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN && opcode != MLX5_CMD_OP_CREATE_TIS)
		return finish(&command, MLX5_CMD_STAT_BAD_OP_ERR);
	devx = object_create(call->context, OBJECT_devx, sizeof(*devx), 0, 0);
	if (devx == NULL)
		return -errno;
	devx->created_by = opcode;
	devx->transport_domain =
		command_get(&command, IFC_FIELD(create_tis_in, ctx.transport_domain));
	command_set(&command,
		    opcode == MLX5_CMD_OP_CREATE_TIS ?
			    IFC_FIELD(create_tis_out, tisn) :
			    IFC_FIELD(alloc_transport_domain_out, transport_domain),
		    lab_new_number());
	attr_set(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE, devx->object.handle);
	return 0;
}

/* The handle must be that of the very queue that the command names: see devx_is_valid_obj_id(). */
static int
query_receive_queue(const struct context *context, uint64_t handle, struct command *command)
{
	const struct uverbs_srq *srq = object_find(context, OBJECT_srq, handle);
	const struct uverbs_wq *wq = object_find(context, OBJECT_wq, handle);

	if (command_get(command, IN_OPCODE) == MLX5_CMD_OP_QUERY_RMP) {
		if (srq == NULL ||
		    command_get(command, IFC_FIELD(query_rmp_in, rmpn)) != srq->hw.ring.number)
			return -EINVAL;
		return finish(command, query_queue_context(command, &srq->hw.ring, &srq->hw));
	}
	if (wq == NULL || command_get(command, IFC_FIELD(query_rq_in, rqn)) != wq->rq.number)
		return -EINVAL;
	return finish(command, query_queue_context(command, &wq->rq, NULL));
}

int
devx_query(const struct method_call *call)
{
	const struct ib_uverbs_attr *handle = attr_find(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE);
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN, &command);
	const struct devx_object *devx;

	if (opcode < 0 || !call->context->devx || handle == NULL)
		return opcode < 0 ? opcode : -EINVAL;
	if (opcode == MLX5_CMD_OP_QUERY_RQ || opcode == MLX5_CMD_OP_QUERY_RMP)
		return query_receive_queue(call->context, handle->data, &command);
	if (opcode != MLX5_CMD_OP_QUERY_TIS)
		return finish(&command, MLX5_CMD_STAT_BAD_OP_ERR);
	/* A verbs QP has a TIS too, which is in the transport domain of its context. */
	devx = object_find(call->context, OBJECT_devx, handle->data);
	if (devx != NULL ? devx->created_by != MLX5_CMD_OP_CREATE_TIS :
			   object_find(call->context, OBJECT_qp, handle->data) == NULL)
		return -EINVAL;
	command_set(&command, IFC_FIELD(query_tis_out, tis_context.transport_domain),
		    devx != NULL ? devx->transport_domain : call->context->hw.id + 1);
	return finish(&command, MLX5_CMD_STAT_OK);
}

/* The model has no asynchronous commands, so this descriptor never becomes readable. */
int
devx_alloc_command_fd(const struct method_call *call)
{
	int fd = eventfd(0, EFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	attr_set(call, MLX5_IB_ATTR_DEVX_ASYNC_CMD_FD_ALLOC_HANDLE, fd);
	return 0;
}
