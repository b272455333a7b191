/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Firmware commands through DEVX. Layouts are those of Linux's mlx5_ifc.h. */

#include <string.h>
#include <sys/eventfd.h>

#include "preload/command.h"
#include "preload/uverbs.h"

#define IN_OTHER_VPORT FIELD(0x40, 1)
#define IN_VPORT_NUMBER FIELD(0x50, 16)
#define IN_COUNTER_CLEAR FIELD(0xc0, 1)
#define IN_TIS_DOMAIN FIELD(0x228, 24)
#define OUT_OBJECT_NUMBER FIELD(0x48, 24)
#define OUT_VPORT_ADMIN_STATE FIELD(0x78, 4)
#define OUT_VPORT_STATE FIELD(0x7c, 4)
#define OUT_TIS_DOMAIN PAYLOAD(0x128, 24)

#define CAP_VHCA_ID PAYLOAD(0x30, 16)
#define CAP_LOG_MAX_QP_SZ PAYLOAD(0x88, 8)
#define CAP_LOG_MAX_QP PAYLOAD(0x9b, 5)
#define CAP_LOG_MAX_CQ_SZ PAYLOAD(0xc8, 8)
#define CAP_LOG_MAX_CQ PAYLOAD(0xdb, 5)
#define CAP_VPORT_COUNTERS PAYLOAD(0x181, 1)
#define CAP_VPORT_GROUP_MANAGER PAYLOAD(0x1a0, 1)
#define CAP_IB_VIRT PAYLOAD(0x1a2, 1)
#define CAP_ETH_VIRT PAYLOAD(0x1a3, 1)
#define CAP_PORT_TYPE PAYLOAD(0x1b6, 2)
#define CAP_NUM_PORTS PAYLOAD(0x1b8, 8)
#define CAP_LOG_MAX_MSG PAYLOAD(0x1c3, 5)
#define CAP_CQE_VERSION PAYLOAD(0x1fc, 4)
#define CAP_ETH_NET_OFFLOADS PAYLOAD(0x21c, 1)
#define CAP_LOG_MAX_PD PAYLOAD(0x32b, 5)
#define CAP_LOG_MAX_RQT_SIZE PAYLOAD(0x393, 5)
#define CAP_LOG_MAX_WQ_SZ PAYLOAD(0x3db, 5)
#define CAP_CQE_COMPRESSION_128 PAYLOAD(0x5be, 1)
#define CAP_CQE_COMPRESSION PAYLOAD(0x5bf, 1)
#define CAP_CQE_COMPRESSION_MAX_NUM PAYLOAD(0x5d0, 16)

#define ETH_CSUM_CAP PAYLOAD(0x00, 1)
#define ETH_VLAN_CAP PAYLOAD(0x01, 1)
#define ETH_WQE_VLAN_INSERT PAYLOAD(0x07, 1)
#define ETH_MAX_LSO_CAP PAYLOAD(0x0b, 5)
#define ETH_WQE_INLINE_MODE PAYLOAD(0x12, 2)
#define ETH_RSS_IND_TBL_CAP PAYLOAD(0x14, 4)
#define ETH_ENHANCED_MPW PAYLOAD(0x1a, 1)

#define VPORT_SYSTEM_IMAGE_GUID PAYLOAD(0x140, 64)
#define VPORT_PORT_GUID PAYLOAD(0x180, 64)
#define VPORT_NODE_GUID PAYLOAD(0x1c0, 64)
#define VPORT_QKEY_VIOLATIONS PAYLOAD(0x340, 16)
#define NIC_MIN_WQE_INLINE_MODE PAYLOAD(0x05, 3)
#define NIC_MTU PAYLOAD(0x130, 16)
#define NIC_PERMANENT_ADDRESS_BYTE(i) PAYLOAD(0x7b0 + 8 * (i), 8)
#define HCA_HAS_SMI PAYLOAD(0x101, 1)
#define HCA_GRH_REQUIRED PAYLOAD(0x103, 1)
#define HCA_PHYSICAL_STATE PAYLOAD(0x110, 4)
#define HCA_PORT_STATE PAYLOAD(0x118, 4)
#define HCA_VPORT_STATE PAYLOAD(0x11c, 4)
#define HCA_CAP_MASK1 PAYLOAD(0x200, 32)
#define HCA_CAP_MASK2 PAYLOAD(0x240, 32)
#define HCA_LID PAYLOAD(0x300, 16)
#define HCA_INIT_TYPE_REPLY PAYLOAD(0x314, 4)
#define HCA_LMC PAYLOAD(0x318, 3)
#define HCA_SUBNET_TIMEOUT PAYLOAD(0x31b, 5)
#define HCA_SM_LID PAYLOAD(0x320, 16)
#define HCA_SM_SL PAYLOAD(0x330, 4)
#define HCA_PKEY_VIOLATIONS PAYLOAD(0x350, 16)
#define VPORT_COUNTER(i) PAYLOAD(64 * (i), 64)

#define HARDWARE_MTU_OVERHEAD 22 /* header, one VLAN tag and the FCS */
#define LOG2(value) __builtin_ctz(value)

enum {
	CAP_GENERAL,
	CAP_ETHERNET_OFFLOADS
};
enum {
	INLINE_MODE_L2_ALWAYS,
	INLINE_MODE_BY_VPORT,
	INLINE_MODE_NOT_REQUIRED
};
enum {
	VPORT_INLINE_NONE,
	VPORT_INLINE_L2
};

struct devx_object {
	struct object object;
	enum opcode created_by;
	uint32_t transport_domain;
};

static enum status
query_hca_cap(struct command *command)
{
	const struct lab_model *model = &command->device->model;
	unsigned int type = get(command, IN_OP_MOD) >> 1;

	if (type == CAP_GENERAL) {
		set(command, CAP_VHCA_ID, lab_device_index(command->device));
		set(command, CAP_LOG_MAX_QP_SZ, LOG2(MAX_QUEUE_ENTRIES));
		set(command, CAP_LOG_MAX_QP, LOG2(LAB_QPS));
		set(command, CAP_LOG_MAX_CQ_SZ, LOG2(MAX_CQES));
		set(command, CAP_LOG_MAX_CQ, LOG2(MAX_OBJECTS));
		set(command, CAP_VPORT_COUNTERS, 1);
		set(command, CAP_VPORT_GROUP_MANAGER, 1);
		set(command, model->infiniband ? CAP_IB_VIRT : CAP_ETH_VIRT, 1);
		set(command, CAP_PORT_TYPE, !model->infiniband);
		set(command, CAP_NUM_PORTS, 1);
		set(command, CAP_LOG_MAX_MSG, LOG2(MAX_MESSAGE_BYTES));
		set(command, CAP_CQE_VERSION, 1);
		set(command, CAP_ETH_NET_OFFLOADS, !model->infiniband);
		set(command, CAP_LOG_MAX_PD, LOG2(MAX_OBJECTS));
		set(command, CAP_LOG_MAX_RQT_SIZE, LOG2(MAX_IND_TABLE_SIZE));
		set(command, CAP_LOG_MAX_WQ_SZ, LOG2(MAX_QUEUE_ENTRIES));
		set(command, CAP_CQE_COMPRESSION_128, 1);
		set(command, CAP_CQE_COMPRESSION, 1);
		set(command, CAP_CQE_COMPRESSION_MAX_NUM, MAX_COMPRESSED_RUN);
		set_counter_capabilities(command);
	} else if (type == CAP_ETHERNET_OFFLOADS && !model->infiniband) {
		set(command, ETH_CSUM_CAP, 1);
		set(command, ETH_VLAN_CAP, 1);
		set(command, ETH_WQE_VLAN_INSERT, model->min_inline == 0);
		set(command, ETH_MAX_LSO_CAP, LOG2(MAX_LSO_BYTES));
		set(command, ETH_WQE_INLINE_MODE,
		    model->min_inline > 0 ? INLINE_MODE_BY_VPORT : INLINE_MODE_NOT_REQUIRED);
		set(command, ETH_RSS_IND_TBL_CAP, LOG2(MAX_IND_TABLE_SIZE));
		set(command, ETH_ENHANCED_MPW, model->empw);
	}
	set_diagnostic_capabilities(command, type);
	/* Every other group is all zeros: the adapter has none of it. */
	return STATUS_OK;
}

static void
set_vport_identity(struct command *command)
{
	const struct lab_device *device = command->device;

	set(command, VPORT_SYSTEM_IMAGE_GUID, device->guid);
	set(command, VPORT_PORT_GUID, device->guid);
	set(command, VPORT_NODE_GUID, device->guid);
	set(command, VPORT_QKEY_VIOLATIONS, counter_get(&device->port, COUNTER_qkey_violations));
}

static enum status
query_nic_vport_context(struct command *command)
{
	const struct lab_device *device = command->device;

	set_vport_identity(command);
	if (device->model.infiniband)
		return STATUS_OK;
	set(command, NIC_MIN_WQE_INLINE_MODE,
	    device->model.min_inline > 0 ? VPORT_INLINE_L2 : VPORT_INLINE_NONE);
	set(command, NIC_MTU, device->netdev.mtu + HARDWARE_MTU_OVERHEAD);
	for (unsigned int i = 0; i < ETH_ALEN; i++)
		set(command, NIC_PERMANENT_ADDRESS_BYTE(i), device->netdev.permanent_mac[i]);
	return STATUS_OK;
}

static enum status
query_hca_vport_context(struct command *command)
{
	const struct lab_port *port = &command->device->port;

	if (!command->device->model.infiniband)
		return STATUS_BAD_OPCODE;
	set_vport_identity(command);
	set(command, HCA_HAS_SMI, !command->device->model.no_smi);
	set(command, HCA_GRH_REQUIRED, command->device->model.grh_required);
	set(command, HCA_PHYSICAL_STATE, port->phys_state);
	set(command, HCA_PORT_STATE, port->state);
	set(command, HCA_VPORT_STATE, port->state);
	set(command, HCA_CAP_MASK1, port->cap_mask);
	set(command, HCA_CAP_MASK2, port->cap_mask2);
	set(command, HCA_LID, port->lid);
	set(command, HCA_INIT_TYPE_REPLY, port->init_type_reply);
	set(command, HCA_LMC, port->lmc);
	set(command, HCA_SUBNET_TIMEOUT, port->subnet_timeout);
	set(command, HCA_SM_LID, port->sm_lid);
	set(command, HCA_SM_SL, port->sm_sl);
	set(command, HCA_PKEY_VIOLATIONS, counter_get(port, COUNTER_pkey_violations));
	return STATUS_OK;
}

static enum status
query_vport_counter(struct command *command)
{
	uint64_t *counters = command->device->port.counters;

	if (command->in_bytes < 2 * HEADER_BYTES)
		return STATUS_BAD_INPUT_LENGTH;
	for (unsigned int i = 0; i < VPORT_COUNTERS_END; i++)
		set(command, VPORT_COUNTER(i), counters[i]);
	if (get(command, IN_COUNTER_CLEAR))
		memset(counters, 0, VPORT_COUNTERS_END * sizeof(*counters));
	return STATUS_OK;
}

static enum status
query_vport_state(struct command *command)
{
	set(command, OUT_VPORT_ADMIN_STATE, 1);
	set(command, OUT_VPORT_STATE, command->device->port.state == IBV_PORT_ACTIVE);
	return STATUS_OK;
}

static enum status
do_nothing(struct command *command)
{
	(void)command;
	return STATUS_OK;
}

/* What the kernel lets through. A few commands need no DEVX context. */
static const struct general_command {
	enum opcode opcode;
	bool for_any_context;
	enum status (*execute)(struct command *command);
} general_commands[] = {
	{QUERY_HCA_CAP, true, query_hca_cap},
	{QUERY_HCA_VPORT_CONTEXT, true, query_hca_vport_context},
	{QUERY_ESW_VPORT_CONTEXT, true, NULL},
	{QUERY_ESW_FUNCTIONS, true, NULL},
	{QUERY_NIC_VPORT_CONTEXT, false, query_nic_vport_context},
	{QUERY_VPORT_COUNTER, false, query_vport_counter},
	{QUERY_VPORT_STATE, false, query_vport_state},
	{NOP, false, do_nothing},
	{QUERY_ADAPTER, false, NULL},
	{QUERY_ISSI, false, NULL},
	{QUERY_ROCE_ADDRESS, false, NULL},
	{QUERY_VNIC_ENV, false, query_vnic_env},
	{GET_DROPPED_PACKET_LOG, false, NULL},
	{QUERY_CONG_STATUS, false, NULL},
	{QUERY_CONG_PARAMS, false, NULL},
	{QUERY_CONG_STATISTICS, false, NULL},
	{QUERY_LAG, false, NULL},
	{GENERAL_START, false, NULL},
};

/* In each method, the output is the attribute after the input. Returns the opcode. */
static int
begin(const struct method_call *call, uint16_t input_id, struct command *command)
{
	const struct ib_uverbs_attr *in = attr_find(call, input_id);
	const struct ib_uverbs_attr *out = attr_find(call, input_id + 1);

	if (!call->device->model.devx)
		return -EPROTONOSUPPORT;
	if (in == NULL || out == NULL || in->len < HEADER_BYTES || out->len < HEADER_BYTES)
		return REFUSE(call->device, EINVAL, "DEVX messages have at least %d bytes",
			      HEADER_BYTES);
	*command = (struct command){
		.device = call->device,
		.in = attr_data(in),
		.in_bytes = in->len,
		.out = user_pointer(out->data),
		.out_bytes = out->len,
	};
	attr_write(call, input_id + 1, "", 0);
	return get(command, IN_OPCODE);
}

int
firmware_finish(struct command *command, enum status status)
{
	static const char *const reasons[] = {
		[STATUS_BAD_OPCODE] = "not modelled on this port",
		[STATUS_BAD_PARAMETER] = "there is no such vport, register, group or counter",
		[STATUS_BAD_SYSTEM_STATE] = "not in this state",
		[STATUS_BAD_INPUT_LENGTH] = "the input is too short",
		[STATUS_BAD_OUTPUT_LENGTH] = "the output is too short",
	};

	if (status == STATUS_OK && command->out_too_short)
		status = STATUS_BAD_OUTPUT_LENGTH;
	if (status == STATUS_OK)
		return 0;
	memset(command->out, 0, command->out_bytes);
	set(command, OUT_STATUS, status);
	return REFUSE(command->device, EREMOTEIO, "firmware command 0x%x: %s",
		      get(command, IN_OPCODE), reasons[status]);
}

static const struct general_command *
find_general(int opcode)
{
	const struct general_command *known = general_commands;

	while (known->opcode != (enum opcode)opcode && known->opcode != GENERAL_START)
		known++;
	return known;
}

enum status
firmware_execute(struct command *command)
{
	const struct general_command *known = find_general(get(command, IN_OPCODE));
	enum status status;

	if (known->execute == NULL)
		return STATUS_BAD_OPCODE;
	if (get(command, IN_OTHER_VPORT)) {
		const uint64_t vf = get(command, IN_VPORT_NUMBER) - 1;

		if (known->opcode != QUERY_VNIC_ENV || vf >= command->device->vf_count)
			return STATUS_BAD_PARAMETER;
		command->device = lab_vf(command->device, vf);
	}
	lab_lock();
	status = known->execute(command);
	lab_unlock();
	return status;
}

int
devx_general(const struct method_call *call)
{
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN, &command);
	const struct general_command *known = find_general(opcode);

	if (opcode < 0)
		return opcode;
	if (known->opcode == GENERAL_START && (opcode < GENERAL_START || opcode >= GENERAL_END))
		return REFUSE(call->device, EINVAL,
			      "the kernel does not allow firmware command 0x%x through DEVX",
			      opcode);
	if (!call->context->devx && !known->for_any_context)
		return REFUSE(call->device, EINVAL,
			      "firmware command 0x%x needs a context opened for DEVX", opcode);
	return firmware_finish(&command, firmware_execute(&command));
}

/* net_mlx5 makes these two objects at probe, even when its queues come from verbs. */
int
devx_create(const struct method_call *call)
{
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_CMD_IN, &command);
	struct devx_object *made;

	if (opcode < 0 || !call->context->devx)
		return opcode < 0 ? opcode : -EINVAL;
	if (opcode != ALLOC_TRANSPORT_DOMAIN && opcode != CREATE_TIS)
		return firmware_finish(&command, STATUS_BAD_OPCODE);
	made = object_create(call->context, OBJECT_devx, sizeof(*made), 0, 0);
	if (made == NULL)
		return -errno;
	made->created_by = opcode;
	made->transport_domain = get(&command, IN_TIS_DOMAIN);
	set(&command, OUT_OBJECT_NUMBER, lab_new_number());
	attr_set(call, MLX5_IB_ATTR_DEVX_OBJ_CREATE_HANDLE, made->object.handle);
	return 0;
}

int
devx_query(const struct method_call *call)
{
	const struct ib_uverbs_attr *handle = attr_find(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_HANDLE);
	struct command command;
	int opcode = begin(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN, &command);
	const struct devx_object *made;

	if (opcode < 0 || !call->context->devx || handle == NULL)
		return opcode < 0 ? opcode : -EINVAL;
	if (opcode == QUERY_RQ || opcode == QUERY_RMP)
		return query_queue_context(call->context, handle->data, &command);
	if (opcode != QUERY_TIS)
		return firmware_finish(&command, STATUS_BAD_OPCODE);
	/* A verbs queue pair has a TIS too, in its context's own domain. */
	made = object_find(call->context, OBJECT_devx, handle->data);
	if (made != NULL ? made->created_by != CREATE_TIS :
			   object_find(call->context, OBJECT_qp, handle->data) == NULL)
		return -EINVAL;
	set(&command, OUT_TIS_DOMAIN,
	    made != NULL ? made->transport_domain : call->context->endpoint + 1);
	return firmware_finish(&command, STATUS_OK);
}

/* Asynchronous commands are refused, so no completion ever comes. */
int
devx_alloc_command_fd(const struct method_call *call)
{
	int fd = eventfd(0, EFD_CLOEXEC);

	if (fd < 0)
		return -errno;
	attr_set(call, MLX5_IB_ATTR_DEVX_ASYNC_CMD_FD_ALLOC_HANDLE, fd);
	return 0;
}
