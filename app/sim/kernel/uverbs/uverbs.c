/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The uverbs ioctl (<rdma/rdma_user_ioctl_cmds.h>): access to its attributes, and its methods. */

#include <string.h>
#include <unistd.h>

#include "kernel/uverbs/uverbs.h"

#define EXTENDED(command) (IB_USER_VERBS_CMD_FLAG_EXTENDED | (command))
/* This value of `object` means that `id` is a command of the older write() interface. */
#define WRITE_COMMAND UINT16_MAX

struct method {
	uint16_t object;
	uint32_t id;
	enum call call;
	enum object_type destroys;
	method_fn *execute; /* NULL to destroy an object */
};

static const struct method methods[] = {
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, CALL_get_context, .execute = get_context},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, CALL_query_device,
	 .execute = query_context},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_PORT, CALL_query_port, .execute = query_port},
	{UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY, CALL_query_gid, .execute = query_gid},
	{UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC, CALL_alloc_async_fd,
	 .execute = alloc_async_fd},
	{UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE, CALL_create_cq, .execute = create_cq},
	{UVERBS_OBJECT_QP, UVERBS_METHOD_QP_CREATE, CALL_create_qp, .execute = create_qp},
	{UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_CREATE, CALL_create_wq, .execute = create_wq},
	{UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_CREATE, CALL_create_srq, .execute = create_srq},
	{UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_CREATE, CALL_create_counters,
	 .execute = create_counters},
	{UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_READ, CALL_read_counters,
	 .execute = read_counters},
	{MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC, CALL_alloc_uar, .execute = alloc_uar},
	{MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_CREATE, CALL_create_flow,
	 .execute = create_matcher},
	{UVERBS_OBJECT_FLOW, MLX5_IB_METHOD_CREATE_FLOW, CALL_create_flow,
	 .execute = create_matcher_flow},
	{MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER, CALL_devx, .execute = devx_general},
	{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_CREATE, CALL_devx_create,
	 .execute = devx_create},
	{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY, CALL_devx_query,
	 .execute = devx_query},
	{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_MODIFY, CALL_devx,
	 .execute = devx_modify},
	{MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_QUERY_EQN, CALL_devx, .execute = devx_query_eqn},
	{MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_REG, CALL_devx_create,
	 .execute = devx_register_umem},
	{MLX5_IB_OBJECT_DEVX_ASYNC_CMD_FD, MLX5_IB_METHOD_DEVX_ASYNC_CMD_FD_ALLOC, CALL_devx_create,
	 .execute = devx_alloc_command_fd},

	{WRITE_COMMAND, IB_USER_VERBS_CMD_QUERY_DEVICE, CALL_query_device, .execute = query_device},
	{WRITE_COMMAND, EXTENDED(IB_USER_VERBS_EX_CMD_QUERY_DEVICE), CALL_query_device,
	 .execute = query_device_ex},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_ALLOC_PD, CALL_alloc_pd, .execute = alloc_pd},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_REG_MR, CALL_reg_mr, .execute = reg_mr},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, CALL_create_comp_channel,
	 .execute = create_comp_channel},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_MODIFY_QP, CALL_modify_qp, .execute = modify_qp},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_QUERY_QP, CALL_query_qp, .execute = query_qp},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_MODIFY_SRQ, CALL_modify_srq, .execute = modify_srq},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_QUERY_SRQ, CALL_query_srq, .execute = query_srq},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_ATTACH_MCAST, CALL_attach_mcast, .execute = attach_mcast},
	{WRITE_COMMAND, IB_USER_VERBS_CMD_DETACH_MCAST, CALL_detach_mcast, .execute = detach_mcast},
	{WRITE_COMMAND, EXTENDED(IB_USER_VERBS_EX_CMD_MODIFY_WQ), CALL_modify_wq,
	 .execute = modify_wq},
	{WRITE_COMMAND, EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_RWQ_IND_TBL), CALL_create_ind_table,
	 .execute = create_ind_table},
	{WRITE_COMMAND, EXTENDED(IB_USER_VERBS_EX_CMD_CREATE_FLOW), CALL_create_flow,
	 .execute = create_flow},

	{UVERBS_OBJECT_PD, UVERBS_METHOD_PD_DESTROY, CALL_dealloc_pd, .destroys = OBJECT_pd},
	{UVERBS_OBJECT_MR, UVERBS_METHOD_MR_DESTROY, CALL_dereg_mr, .destroys = OBJECT_mr},
	{UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_DESTROY, CALL_destroy_cq, .destroys = OBJECT_cq},
	{UVERBS_OBJECT_QP, UVERBS_METHOD_QP_DESTROY, CALL_destroy_qp, .destroys = OBJECT_qp},
	{UVERBS_OBJECT_SRQ, UVERBS_METHOD_SRQ_DESTROY, CALL_destroy_srq, .destroys = OBJECT_srq},
	{UVERBS_OBJECT_WQ, UVERBS_METHOD_WQ_DESTROY, CALL_destroy_wq, .destroys = OBJECT_wq},
	{UVERBS_OBJECT_RWQ_IND_TBL, UVERBS_METHOD_RWQ_IND_TBL_DESTROY, CALL_destroy_ind_table,
	 .destroys = OBJECT_ind_table},
	{UVERBS_OBJECT_FLOW, UVERBS_METHOD_FLOW_DESTROY, CALL_destroy_flow,
	 .destroys = OBJECT_flow},
	{UVERBS_OBJECT_COUNTERS, UVERBS_METHOD_COUNTERS_DESTROY, CALL_destroy_counters,
	 .destroys = OBJECT_counters},
	{MLX5_IB_OBJECT_FLOW_MATCHER, MLX5_IB_METHOD_FLOW_MATCHER_DESTROY, CALL_destroy_flow,
	 .destroys = OBJECT_matcher},
	{MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY, CALL_destroy_uar,
	 .destroys = OBJECT_uar},
	{MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_DESTROY, CALL_devx_destroy,
	 .destroys = OBJECT_devx},
	{MLX5_IB_OBJECT_DEVX_UMEM, MLX5_IB_METHOD_DEVX_UMEM_DEREG, CALL_devx_destroy,
	 .destroys = OBJECT_devx},
};

struct ib_uverbs_attr *
attr_find(const struct method_call *call, uint16_t id)
{
	for (unsigned int i = 0; i < call->header->num_attrs; i++)
		if (call->header->attrs[i].attr_id == id)
			return &call->header->attrs[i];
	return NULL;
}

const void *
attr_data(const struct ib_uverbs_attr *attr)
{
	return attr->len <= sizeof(attr->data) ? &attr->data : user_pointer(attr->data);
}

void
attr_read(const struct method_call *call, uint16_t id, void *value, size_t size)
{
	const struct ib_uverbs_attr *attr = attr_find(call, id);

	memset(value, 0, size);
	if (attr != NULL)
		memcpy(value, attr_data(attr), attr->len < size ? attr->len : size);
}

uint64_t
attr_number(const struct method_call *call, uint16_t id)
{
	const struct ib_uverbs_attr *attr = attr_find(call, id);
	uint32_t narrow;

	if (attr == NULL)
		return 0;
	if (attr->len != sizeof(narrow))
		return attr->data;
	memcpy(&narrow, &attr->data, sizeof(narrow));
	return narrow;
}

void *
attr_object(const struct method_call *call, uint16_t id, enum object_type type)
{
	const struct ib_uverbs_attr *attr = attr_find(call, id);

	return attr == NULL ? NULL : object_find(call->context, type, attr->data);
}

size_t
attr_write(const struct method_call *call, uint16_t id, const void *value, size_t size)
{
	struct ib_uverbs_attr *attr = attr_find(call, id);

	if (attr == NULL)
		return 0;
	if (size > attr->len)
		size = attr->len;
	memcpy(user_pointer(attr->data), value, size);
	memset(user_pointer(attr->data + size), 0, attr->len - size);
	attr->flags |= UVERBS_ATTR_F_VALID_OUTPUT;
	return size;
}

void
attr_set(const struct method_call *call, uint16_t id, uint64_t value)
{
	struct ib_uverbs_attr *attr = attr_find(call, id);

	if (attr != NULL)
		attr->data = value;
}

/*
 * Tell libibverbs how many events of a destroyed object the program has read. The library waits
 * until that many are acknowledged.
 */
static void
report_events(const struct method_call *call, struct object *object)
{
	struct ib_uverbs_destroy_cq_resp reply = {0};
	const struct uverbs_cq *cq = (struct uverbs_cq *)object;

	if (object->async_events > 0)
		reply.async_events_reported =
			object->async_events -
			event_file_purge(call->context->async, object->user_handle,
					 sizeof(struct ib_uverbs_async_event_desc));
	if (object->type == OBJECT_cq && cq->completion_events > 0)
		reply.comp_events_reported =
			cq->completion_events -
			event_file_purge(cq->channel, object->user_handle,
					 sizeof(struct ib_uverbs_comp_event_desc));
	if (object->type == OBJECT_cq)
		ATTR_WRITE(call, UVERBS_ATTR_DESTROY_CQ_RESP, reply);
	else if (object->type == OBJECT_qp)
		ATTR_WRITE(call, UVERBS_ATTR_DESTROY_QP_RESP, reply.async_events_reported);
	else if (object->type == OBJECT_srq)
		ATTR_WRITE(call, UVERBS_ATTR_DESTROY_SRQ_RESP, reply.async_events_reported);
	else if (object->type == OBJECT_wq)
		ATTR_WRITE(call, UVERBS_ATTR_DESTROY_WQ_RESP, reply.async_events_reported);
}

static int
destroy(const struct method_call *call, const struct method *method)
{
	/* Each of these methods has the handle as the first attribute of its namespace. */
	struct object *object = attr_object(call, method->id & UVERBS_ID_NS_MASK, method->destroys);

	if (object == NULL)
		return LAB_ERROR(call->device, EINVAL, "%s: no such object",
				 call_names[method->call]);
	if (object_users(object) > 0)
		return LAB_ERROR(call->device, EBUSY, "%s: %u other objects still use it",
				 call_names[method->call], object_users(object));
	report_events(call, object);
	object_destroy(object);
	return 0;
}

static const struct method *
find_method(uint16_t object, uint32_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (methods[i].object == object && methods[i].id == id)
			return &methods[i];
	return NULL;
}

/*
 * Release the engine during a stalled call, because an adapter keeps forwarding during a slow
 * command.
 */
static int
enter_call(struct lab_device *device, enum call call)
{
	int result;

	if (lab_function(device)->stall_ms[call] == 0)
		return lab_enter_call(device, call);
	engine_unlock();
	result = lab_enter_call(device, call);
	engine_lock();
	return result;
}

static int
dispatch(const struct method_call *call)
{
	uint16_t object = call->header->object_id;
	uint32_t id = call->header->method_id;
	const struct method *method;
	int result;

	if (context_is_dead(&call->context->hw))
		return -EIO;
	if (object == UVERBS_OBJECT_DEVICE && id == UVERBS_METHOD_INVOKE_WRITE) {
		/* libibverbs probes for this method with an empty command. */
		if (attr_find(call, UVERBS_ATTR_CORE_IN) == NULL)
			return -ENOSPC;
		object = WRITE_COMMAND;
		id = attr_number(call, UVERBS_ATTR_WRITE_CMD);
	}
	/*
	 * The modelled kernel lacks the newer device methods, such as the query of a port's speed.
	 */
	if (object == UVERBS_OBJECT_DEVICE && id > UVERBS_METHOD_QUERY_GID_ENTRY &&
	    id < 1U << UVERBS_ID_NS_SHIFT)
		return -EPROTONOSUPPORT;
	method = find_method(object, id);
	if (method == NULL && object == WRITE_COMMAND)
		return LAB_ERROR(call->device, EOPNOTSUPP, "not modelled: uverbs command 0x%x", id);
	if (method == NULL)
		return LAB_ERROR(call->device, EOPNOTSUPP,
				 "not modelled: method 0x%x of uverbs object 0x%x", id, object);
	if (!call->context->allocated && method->call != CALL_get_context)
		return -EINVAL;
	result = enter_call(call->device, method->call);
	if (result < 0)
		return result;
	return method->execute != NULL ? method->execute(call) : destroy(call, method);
}

int
uverbs_ioctl(struct file *file, unsigned long request, void *argument)
{
	struct context *context = (struct context *)file;
	struct method_call call = {context, context->hw.device, argument};
	int result;

	if (request != RDMA_VERBS_IOCTL)
		return -ENOTTY;
	if (file->owner != getpid())
		return LAB_ERROR(context->hw.device, EACCES,
				 "not modelled: calls on a context that another process opened");
	engine_lock();
	result = dispatch(&call);
	engine_unlock();
	return result;
}
