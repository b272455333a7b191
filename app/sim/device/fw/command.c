/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Firmware commands through DEVX. */

#include <string.h>
#include <sys/eventfd.h>

#include "device/fw/command.h"
#include "kernel/uverbs/uverbs.h"

/* Every command that can ask about another vport or function names it as this one does. */
#define IN_OTHER_VPORT IFC_FIELD(query_vnic_env_in, other_vport)
#define IN_VPORT_NUMBER IFC_FIELD(query_vnic_env_in, vport_number)

#define ETHERNET_CAP(name) IFC_FIELD(query_hca_cap_out, per_protocol_networking_offload_caps.name)
#define NIC_VPORT(name) IFC_FIELD(query_nic_vport_context_out, nic_vport_context.name)
#define HCA_VPORT(name) IFC_FIELD(query_hca_vport_context_out, hca_vport_context.name)

#define HARDWARE_MTU_OVERHEAD 22 /* header, one VLAN tag and the FCS */
#define LOG2(value) __builtin_ctz(value)

struct devx_object {
	struct object object;
	enum opcode created_by;
	uint32_t transport_domain;
};

static enum status
query_hca_cap(struct command *command)
{
	const struct lab_model *model = &command->device->model;
	unsigned int type = get(command, IFC_FIELD(query_hca_cap_in, op_mod)) >> 1;

	if (type == MLX5_CAP_GENERAL) {
		set(command, GENERAL_CAP(vhca_id), lab_device_index(command->device));
		set(command, GENERAL_CAP(log_max_qp_sz), LOG2(MAX_QUEUE_ENTRIES));
		set(command, GENERAL_CAP(log_max_qp), LOG2(LAB_QPS));
		set(command, GENERAL_CAP(log_max_cq_sz), LOG2(MAX_CQES));
		set(command, GENERAL_CAP(log_max_cq), LOG2(MAX_OBJECTS));
		set(command, GENERAL_CAP(vport_counters), 1);
		set(command, GENERAL_CAP(vport_group_manager), 1);
		set(command, model->infiniband ? GENERAL_CAP(ib_virt) : GENERAL_CAP(eth_virt), 1);
		set(command, GENERAL_CAP(port_type),
		    model->infiniband ? MLX5_CAP_PORT_TYPE_IB : MLX5_CAP_PORT_TYPE_ETH);
		set(command, GENERAL_CAP(num_ports), 1);
		set(command, GENERAL_CAP(log_max_msg), LOG2(MAX_MESSAGE_BYTES));
		set(command, GENERAL_CAP(cqe_version), 1);
		set(command, GENERAL_CAP(eth_net_offloads), !model->infiniband);
		set(command, GENERAL_CAP(log_max_pd), LOG2(MAX_OBJECTS));
		set(command, GENERAL_CAP(log_max_rqt_size), LOG2(MAX_IND_TABLE_SIZE));
		set(command, GENERAL_CAP(log_max_wq_sz), LOG2(MAX_QUEUE_ENTRIES));
		set(command, GENERAL_CAP(cqe_compression_128), 1);
		set(command, GENERAL_CAP(cqe_compression), 1);
		set(command, GENERAL_CAP(cqe_compression_max_num), MAX_COMPRESSED_RUN);
		set_counter_capabilities(command);
	} else if (type == MLX5_CAP_ETHERNET_OFFLOADS && !model->infiniband) {
		set(command, ETHERNET_CAP(csum_cap), 1);
		set(command, ETHERNET_CAP(vlan_cap), 1);
		set(command, ETHERNET_CAP(wqe_vlan_insert), model->min_inline == 0);
		set(command, ETHERNET_CAP(max_lso_cap), LOG2(MAX_LSO_BYTES));
		set(command, ETHERNET_CAP(wqe_inline_mode),
		    model->min_inline > 0 ? MLX5_CAP_INLINE_MODE_VPORT_CONTEXT :
					    MLX5_CAP_INLINE_MODE_NOT_REQUIRED);
		set(command, ETHERNET_CAP(rss_ind_tbl_cap), LOG2(MAX_IND_TABLE_SIZE));
		set(command, ETHERNET_CAP(enhanced_multi_pkt_send_wqe), model->empw);
	}
	set_diagnostic_capabilities(command, type);
	/* Every other group is all zeros: the adapter has none of it. */
	return MLX5_CMD_STAT_OK;
}

static enum status
query_nic_vport_context(struct command *command)
{
	const struct lab_device *device = command->device;
	uint64_t mac = 0;

	set(command, NIC_VPORT(system_image_guid), device->guid);
	set(command, NIC_VPORT(port_guid), device->guid);
	set(command, NIC_VPORT(node_guid), device->guid);
	set(command, NIC_VPORT(qkey_violation_counter),
	    counter_get(&device->port, COUNTER_qkey_violations));
	if (device->model.infiniband)
		return MLX5_CMD_STAT_OK;
	set(command, NIC_VPORT(min_wqe_inline_mode),
	    device->model.min_inline > 0 ? MLX5_INLINE_MODE_L2 : MLX5_INLINE_MODE_NONE);
	set(command, NIC_VPORT(mtu), device->netdev.mtu + HARDWARE_MTU_OVERHEAD);
	for (unsigned int i = 0; i < ETH_ALEN; i++)
		mac = mac << 8 | device->netdev.permanent_mac[i];
	set(command, NIC_VPORT(permanent_address.mac_addr_47_32), mac >> 32);
	set(command, NIC_VPORT(permanent_address.mac_addr_31_0), mac);
	return MLX5_CMD_STAT_OK;
}

static enum status
query_hca_vport_context(struct command *command)
{
	const struct lab_port *port = &command->device->port;

	if (!command->device->model.infiniband)
		return MLX5_CMD_STAT_BAD_OP_ERR;
	set(command, HCA_VPORT(system_image_guid), command->device->guid);
	set(command, HCA_VPORT(port_guid), command->device->guid);
	set(command, HCA_VPORT(node_guid), command->device->guid);
	set(command, HCA_VPORT(qkey_violation_counter), counter_get(port, COUNTER_qkey_violations));
	set(command, HCA_VPORT(has_smi), !command->device->model.no_smi);
	set(command, HCA_VPORT(grh_required), command->device->model.grh_required);
	set(command, HCA_VPORT(port_physical_state), port->phys_state);
	set(command, HCA_VPORT(port_state), port->state);
	set(command, HCA_VPORT(vport_state), port->state);
	set(command, HCA_VPORT(cap_mask1), port->cap_mask);
	set(command, HCA_VPORT(cap_mask2), port->cap_mask2);
	set(command, HCA_VPORT(lid), port->lid);
	set(command, HCA_VPORT(init_type_reply), port->init_type_reply);
	set(command, HCA_VPORT(lmc), port->lmc);
	set(command, HCA_VPORT(subnet_timeout), port->subnet_timeout);
	set(command, HCA_VPORT(sm_lid), port->sm_lid);
	set(command, HCA_VPORT(sm_sl), port->sm_sl);
	set(command, HCA_VPORT(pkey_violation_counter), counter_get(port, COUNTER_pkey_violations));
	return MLX5_CMD_STAT_OK;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a member. */
#define SET_TRAFFIC(name, counter) \
	do { \
		set(command, IFC_FIELD(query_vport_counter_out, name.packets), \
		    counters[COUNTER_##counter##_packets]); \
		set(command, IFC_FIELD(query_vport_counter_out, name.octets), \
		    counters[COUNTER_##counter##_bytes]); \
	} while (0)
/* NOLINTEND(bugprone-macro-parentheses) */

static enum status
query_vport_counter(struct command *command)
{
	uint64_t *counters = command->device->port.counters;

	if (command->in_bytes < IFC_BYTES(query_vport_counter_in))
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;
	SET_TRAFFIC(received_errors, rx_vport_error);
	SET_TRAFFIC(transmit_errors, tx_vport_error);
	SET_TRAFFIC(received_ib_unicast, rx_vport_rdma_unicast);
	SET_TRAFFIC(transmitted_ib_unicast, tx_vport_rdma_unicast);
	SET_TRAFFIC(received_ib_multicast, rx_vport_rdma_multicast);
	SET_TRAFFIC(transmitted_ib_multicast, tx_vport_rdma_multicast);
	SET_TRAFFIC(received_eth_broadcast, rx_vport_broadcast);
	SET_TRAFFIC(transmitted_eth_broadcast, tx_vport_broadcast);
	SET_TRAFFIC(received_eth_unicast, rx_vport_unicast);
	SET_TRAFFIC(transmitted_eth_unicast, tx_vport_unicast);
	SET_TRAFFIC(received_eth_multicast, rx_vport_multicast);
	SET_TRAFFIC(transmitted_eth_multicast, tx_vport_multicast);
	if (get(command, IFC_FIELD(query_vport_counter_in, clear)))
		memset(counters, 0, VPORT_COUNTERS_END * sizeof(*counters));
	return MLX5_CMD_STAT_OK;
}

static enum status
query_vport_state(struct command *command)
{
	set(command, IFC_FIELD(query_vport_state_out, admin_state), MLX5_VPORT_ADMIN_STATE_UP);
	set(command, IFC_FIELD(query_vport_state_out, state),
	    command->device->port.state == IBV_PORT_ACTIVE ? MLX5_QUERY_VPORT_STATE_OUT_STATE_UP :
							     MLX5_QUERY_VPORT_STATE_OUT_STATE_DOWN);
	return MLX5_CMD_STAT_OK;
}

static enum status
do_nothing(struct command *command)
{
	(void)command;
	return MLX5_CMD_STAT_OK;
}

/* What the kernel lets through. A few commands need no DEVX context. */
static const struct general_command {
	enum opcode opcode;
	bool for_any_context;
	enum status (*execute)(struct command *command);
} general_commands[] = {
	{MLX5_CMD_OP_QUERY_HCA_CAP, true, query_hca_cap},
	{MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT, true, query_hca_vport_context},
	{MLX5_CMD_OP_QUERY_ESW_VPORT_CONTEXT, true, NULL},
	{MLX5_CMD_OP_QUERY_ESW_FUNCTIONS, true, NULL},
	{MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, false, query_nic_vport_context},
	{MLX5_CMD_OP_QUERY_VPORT_COUNTER, false, query_vport_counter},
	{MLX5_CMD_OP_QUERY_VPORT_STATE, false, query_vport_state},
	{MLX5_CMD_OP_NOP, false, do_nothing},
	{MLX5_CMD_OP_QUERY_ADAPTER, false, NULL},
	{MLX5_CMD_OP_QUERY_ISSI, false, NULL},
	{MLX5_CMD_OP_QUERY_ROCE_ADDRESS, false, NULL},
	{MLX5_CMD_OP_QUERY_VNIC_ENV, false, query_vnic_env},
	{MLX5_CMD_OP_GET_DROPPED_PACKET_LOG, false, NULL},
	{MLX5_CMD_OP_QUERY_CONG_STATUS, false, NULL},
	{MLX5_CMD_OP_QUERY_CONG_PARAMS, false, NULL},
	{MLX5_CMD_OP_QUERY_CONG_STATISTICS, false, NULL},
	{MLX5_CMD_OP_QUERY_LAG, false, NULL},
	{MLX5_CMD_OP_GENERAL_START, false, NULL},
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
		[MLX5_CMD_STAT_BAD_OP_ERR] = "not modelled on this port",
		[MLX5_CMD_STAT_BAD_PARAM_ERR] =
			"there is no such vport, register, group or counter",
		[MLX5_CMD_STAT_BAD_SYS_STATE_ERR] = "not in this state",
		[MLX5_CMD_STAT_BAD_INP_LEN_ERR] = "the input is too short",
		[MLX5_CMD_STAT_BAD_OUTP_LEN_ERR] = "the output is too short",
	};

	if (status == MLX5_CMD_STAT_OK && command->out_too_short)
		status = MLX5_CMD_STAT_BAD_OUTP_LEN_ERR;
	if (status == MLX5_CMD_STAT_OK)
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

	while (known->opcode != (enum opcode)opcode && known->opcode != MLX5_CMD_OP_GENERAL_START)
		known++;
	return known;
}

enum status
firmware_execute(struct command *command)
{
	const struct general_command *known = find_general(get(command, IN_OPCODE));
	enum status status;

	if (known->execute == NULL)
		return MLX5_CMD_STAT_BAD_OP_ERR;
	if (get(command, IN_OTHER_VPORT)) {
		const uint64_t vf = get(command, IN_VPORT_NUMBER) - 1;

		if (known->opcode != MLX5_CMD_OP_QUERY_VNIC_ENV || vf >= command->device->vf_count)
			return MLX5_CMD_STAT_BAD_PARAM_ERR;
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
	if (known->opcode == MLX5_CMD_OP_GENERAL_START &&
	    (opcode < MLX5_CMD_OP_GENERAL_START || opcode >= MLX5_CMD_OP_GENERAL_END))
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
	if (opcode != MLX5_CMD_OP_ALLOC_TRANSPORT_DOMAIN && opcode != MLX5_CMD_OP_CREATE_TIS)
		return firmware_finish(&command, MLX5_CMD_STAT_BAD_OP_ERR);
	made = object_create(call->context, OBJECT_devx, sizeof(*made), 0, 0);
	if (made == NULL)
		return -errno;
	made->created_by = opcode;
	made->transport_domain = get(&command, IFC_FIELD(create_tis_in, ctx.transport_domain));
	set(&command,
	    opcode == MLX5_CMD_OP_CREATE_TIS ?
		    IFC_FIELD(create_tis_out, tisn) :
		    IFC_FIELD(alloc_transport_domain_out, transport_domain),
	    lab_new_number());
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
	if (opcode == MLX5_CMD_OP_QUERY_RQ || opcode == MLX5_CMD_OP_QUERY_RMP)
		return query_queue_context(call->context, handle->data, &command);
	if (opcode != MLX5_CMD_OP_QUERY_TIS)
		return firmware_finish(&command, MLX5_CMD_STAT_BAD_OP_ERR);
	/* A verbs queue pair has a TIS too, in its context's own domain. */
	made = object_find(call->context, OBJECT_devx, handle->data);
	if (made != NULL ? made->created_by != MLX5_CMD_OP_CREATE_TIS :
			   object_find(call->context, OBJECT_qp, handle->data) == NULL)
		return -EINVAL;
	set(&command, IFC_FIELD(query_tis_out, tis_context.transport_domain),
	    made != NULL ? made->transport_domain : call->context->endpoint + 1);
	return firmware_finish(&command, MLX5_CMD_STAT_OK);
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
