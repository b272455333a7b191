/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* DEVX: the firmware commands that mlx5_ib lets a program send. See its devx.c. */

#include <stdlib.h>
#include <sys/eventfd.h>

#include "kernel/uverbs/uverbs.h"

struct devx_umem {
	struct object object;
	struct fw_umem fw;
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
		.uid = context_uid(call->context),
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

/* A program may not name bus addresses, so the kernel marks every ring as one in a umem. */
static void
set_umem_valid(uint8_t *in, enum opcode opcode)
{
	if (opcode == MLX5_CMD_OP_CREATE_CQ) {
		field_set(in, IFC_FIELD(create_cq_in, cq_umem_valid), 1);
		field_set(in, IFC_FIELD(create_cq_in, cq_context.dbr_umem_valid), 1);
	} else if (opcode == MLX5_CMD_OP_CREATE_SQ || opcode == MLX5_CMD_OP_CREATE_RQ ||
		   opcode == MLX5_CMD_OP_CREATE_RMP) {
		field_set(in, IFC_FIELD(create_rq_in, ctx.wq.wq_umem_valid), 1);
		field_set(in, IFC_FIELD(create_rq_in, ctx.wq.dbr_umem_valid), 1);
	} else if (opcode == MLX5_CMD_OP_CREATE_QP) {
		field_set(in, IFC_FIELD(create_qp_in, wq_umem_valid), 1);
	} else if (opcode == MLX5_CMD_OP_CREATE_MKEY) {
		field_set(in, IFC_FIELD(create_mkey_in, mkey_umem_valid), 1);
	}
}

/* As devx_is_obj_create_cmd(), for the classes that the firmware has. */
static bool
may_create(enum opcode opcode)
{
	const struct fw_class *class = fw_class_of(opcode);

	return class == NULL || (class->create_opcode == opcode && class != &uctx_class &&
				 class != &uar_class && class != &umem_class && class != &eq_class);
}

static void
release_devx(struct object *object)
{
	fw_destroy(object->fw);
	object->fw = NULL;
}

static int
create_in_firmware(struct command *command, struct object *object)
{
	const enum opcode opcode = command_get(command, IN_OPCODE);
	/* No layout that set_umem_valid() writes to is longer than this one. */
	uint8_t *in = calloc(1, command->in_bytes + IFC_BYTES(create_qp_in));
	int result;

	if (in == NULL)
		return -ENOMEM;
	command->in = memcpy(in, command->in, command->in_bytes);
	set_umem_valid(in, opcode);
	command->firmware = &object->context->firmware;
	command->firmware->event_owner = object;
	result = finish(command, fw_class_of(opcode) != NULL ?
					 firmware_execute(command) :
					 REFUSE(command, BAD_OP, "not modelled"));
	free(in);
	return result;
}

int
devx_create(const struct method_call *call)
{
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN, &command);
	struct object *object;
	int result;

	if (opcode < 0 || !call->context->devx || !may_create(opcode))
		return opcode < 0 ? opcode : -EINVAL;
	/* The firmware refuses this to a user context without MLX5_UCTX_CAP_RAW_TX. */
	if (opcode == MLX5_CMD_OP_CREATE_SQ && lab->options.no_cap_net_raw)
		return finish(&command, REFUSE(&command, BAD_PARAM, "an SQ needs CAP_NET_RAW"));
	if (device_host->start() < 0)
		return -EAGAIN;
	object = object_create(call->context, OBJECT_devx, sizeof(*object), 0, 0);
	if (object == NULL)
		return -errno;
	result = create_in_firmware(&command, object);
	if (result < 0) {
		object_destroy(object);
		return result;
	}
	object->fw = command.created;
	object->release = release_devx;
	attr_set(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE, object->handle);
	return 0;
}

/* The handle must be that of the very object that the command names: see devx_is_valid_obj_id(). */
static int
execute_on_object(const struct object *object, struct command *command)
{
	const enum opcode opcode = command_get(command, IN_OPCODE);
	const struct field number = opcode == MLX5_CMD_OP_QUERY_Q_COUNTER ?
					    IFC_FIELD(query_q_counter_in, counter_set_id) :
				    opcode == MLX5_CMD_OP_QUERY_FLOW_COUNTER ?
					    IFC_FIELD(query_flow_counter_in, flow_counter_id) :
					    IN_NUMBER;

	if (object == NULL || fw_class_of(opcode) != NULL ||
	    command_get(command, number) != object->fw->number)
		return -EINVAL;
	command->firmware = &object->context->firmware;
	return finish(command, firmware_execute(command));
}

int
devx_modify(const struct method_call *call)
{
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_CMD_IN, &command);

	if (opcode < 0)
		return opcode;
	return execute_on_object(
		attr_object(call, MLX5_IB_ATTR_DEVX_OBJ_MODIFY_HANDLE, OBJECT_devx), &command);
}

/* The firmware keeps no object for what verbs creates here, so answer for those from the device. */
static int
query_verbs_object(const struct method_call *call, struct command *command)
{
	const uint16_t id = MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE;
	const struct uverbs_srq *srq = attr_object(call, id, OBJECT_srq);
	const struct uverbs_wq *wq = attr_object(call, id, OBJECT_wq);
	const struct queue *queue = srq != NULL ? &srq->hw.ring : wq != NULL ? &wq->rq : NULL;
	const enum opcode opcode = command_get(command, IN_OPCODE);

	/* A raw QP has a TIS too, which is in the transport domain of its context. */
	if (opcode == MLX5_CMD_OP_QUERY_TIS && attr_object(call, id, OBJECT_qp) != NULL) {
		command_set(command, IFC_FIELD(query_tis_out, tis_context.transport_domain),
			    context_uid(call->context));
		return finish(command, MLX5_CMD_STAT_OK);
	}
	if (opcode != MLX5_CMD_OP_QUERY_RQ && opcode != MLX5_CMD_OP_QUERY_RMP)
		return finish(command,
			      REFUSE(command, BAD_OP, "not modelled for an object of verbs"));
	if (queue == NULL || (srq != NULL) != (opcode == MLX5_CMD_OP_QUERY_RMP) ||
	    command_get(command, IN_NUMBER) != queue->number)
		return -EINVAL;
	return finish(command, query_queue_context(command, queue, srq != NULL ? &srq->hw : NULL,
						   (uintptr_t)queue->dbrec));
}

int
devx_query(const struct method_call *call)
{
	const struct object *object =
		attr_object(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE, OBJECT_devx);
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN, &command);

	if (opcode < 0 || !call->context->devx)
		return opcode < 0 ? opcode : -EINVAL;
	return object != NULL ? execute_on_object(object, &command) :
				query_verbs_object(call, &command);
}

/* The stand-in has no EQs, so a CQ may name any. */
int
devx_query_eqn(const struct method_call *call)
{
	const uint32_t number = 0;

	ATTR_WRITE(call, MLX5_IB_ATTR_DEVX_QUERY_EQN_DEV_EQN, number);
	return 0;
}

int
devx_register_umem(const struct method_call *call)
{
	const uint64_t address = attr_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_ADDR);
	const uint64_t length = attr_number(call, MLX5_IB_ATTR_DEVX_UMEM_REG_LEN);
	const uint32_t id = lab_new_number();
	struct devx_umem *umem;

	if (!call->context->devx || length == 0)
		return -EINVAL;
	umem = object_create(call->context, OBJECT_devx, sizeof(*umem), address, length);
	if (umem == NULL)
		return -errno;
	if (!object_publish(&umem->object, &umem->fw.object, &umem_class, id)) {
		object_destroy(&umem->object);
		return -ENOMEM;
	}
	umem->fw.memory.start = address;
	umem->fw.bytes = length;
	attr_set(call, MLX5_IB_ATTR_DEVX_UMEM_REG_HANDLE, umem->object.handle);
	ATTR_WRITE(call, MLX5_IB_ATTR_DEVX_UMEM_REG_OUT_ID, id);
	return 0;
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
