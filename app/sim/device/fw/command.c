/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The firmware's command interface: its dispatch table, and the queries of capabilities and vports.
 */

#include <string.h>

#include "device/fw/command.h"

/* Every command that can address another vport or function has these fields at the same offsets. */
#define IN_OTHER_VPORT IFC_FIELD(query_vnic_env_in, other_vport)
#define IN_VPORT_NUMBER IFC_FIELD(query_vnic_env_in, vport_number)

#define ETHERNET_CAP(name) IFC_FIELD(query_hca_cap_out, per_protocol_networking_offload_caps.name)
#define NIC_VPORT(name) IFC_FIELD(query_nic_vport_context_out, nic_vport_context.name)
#define HCA_VPORT(name) IFC_FIELD(query_hca_vport_context_out, hca_vport_context.name)

#define HARDWARE_MTU_OVERHEAD 22 /* Linux's MLX5E_ETH_HARD_MTU: header, VLAN tag and FCS */
#define LOG2(value) __builtin_ctz(value)

static enum status
query_hca_cap(struct command *command)
{
	const struct lab_model *model = &command->device->model;
	unsigned int type = command_get(command, IFC_FIELD(query_hca_cap_in, op_mod)) >> 1;

	if (type == MLX5_CAP_GENERAL) {
		command_set(command, GENERAL_CAP(vhca_id), lab_device_index(command->device));
		command_set(command, GENERAL_CAP(log_max_qp_sz), LOG2(MAX_QUEUE_ENTRIES));
		command_set(command, GENERAL_CAP(log_max_qp), LOG2(LAB_QPS));
		command_set(command, GENERAL_CAP(log_max_cq_sz), LOG2(MAX_CQES));
		command_set(command, GENERAL_CAP(log_max_cq), LOG2(MAX_OBJECTS));
		command_set(command, GENERAL_CAP(vport_counters), 1);
		command_set(command, GENERAL_CAP(vport_group_manager), 1);
		command_set(command,
			    model->infiniband ? GENERAL_CAP(ib_virt) : GENERAL_CAP(eth_virt), 1);
		command_set(command, GENERAL_CAP(port_type),
			    model->infiniband ? MLX5_CAP_PORT_TYPE_IB : MLX5_CAP_PORT_TYPE_ETH);
		command_set(command, GENERAL_CAP(num_ports), 1);
		command_set(command, GENERAL_CAP(log_max_msg), LOG2(MAX_MESSAGE_BYTES));
		command_set(command, GENERAL_CAP(cqe_version), 1);
		command_set(command, GENERAL_CAP(eth_net_offloads), !model->infiniband);
		command_set(command, GENERAL_CAP(log_max_pd), LOG2(MAX_OBJECTS));
		command_set(command, GENERAL_CAP(log_max_rqt_size), LOG2(MAX_IND_TABLE_SIZE));
		command_set(command, GENERAL_CAP(log_max_wq_sz), LOG2(MAX_QUEUE_ENTRIES));
		command_set(command, GENERAL_CAP(disable_local_lb_uc), !model->infiniband);
		command_set(command, GENERAL_CAP(disable_local_lb_mc), !model->infiniband);
		command_set(command, GENERAL_CAP(cqe_compression_128), 1);
		command_set(command, GENERAL_CAP(cqe_compression), 1);
		command_set(command, GENERAL_CAP(cqe_compression_max_num), MAX_CQES_PER_SESSION);
		set_counter_capabilities(command);
	} else if (type == MLX5_CAP_ETHERNET_OFFLOADS && !model->infiniband) {
		command_set(command, ETHERNET_CAP(csum_cap), 1);
		command_set(command, ETHERNET_CAP(vlan_cap), 1);
		command_set(command, ETHERNET_CAP(wqe_vlan_insert), model->min_inline == 0);
		command_set(command, ETHERNET_CAP(max_lso_cap), LOG2(MAX_LSO_BYTES));
		command_set(command, ETHERNET_CAP(wqe_inline_mode),
			    model->min_inline > 0 ? MLX5_CAP_INLINE_MODE_VPORT_CONTEXT :
						    MLX5_CAP_INLINE_MODE_NOT_REQUIRED);
		command_set(command, ETHERNET_CAP(rss_ind_tbl_cap), LOG2(MAX_IND_TABLE_SIZE));
		command_set(command, ETHERNET_CAP(enhanced_multi_pkt_send_wqe), model->empw);
	}
	set_diagnostic_capabilities(command, type);
	/* Any other group reads as all zeros, which means that the adapter lacks those features. */
	return MLX5_CMD_STAT_OK;
}

static enum status
query_nic_vport_context(struct command *command)
{
	const struct lab_device *device = command->device;
	uint64_t mac = 0;

	command_set(command, NIC_VPORT(system_image_guid), device->guid);
	command_set(command, NIC_VPORT(port_guid), device->guid);
	command_set(command, NIC_VPORT(node_guid), device->guid);
	command_set(command, NIC_VPORT(qkey_violation_counter),
		    counter_get(&device->port, COUNTER_qkey_violations));
	if (device->model.infiniband)
		return MLX5_CMD_STAT_OK;
	command_set(command, NIC_VPORT(min_wqe_inline_mode),
		    device->model.min_inline > 0 ? MLX5_INLINE_MODE_L2 : MLX5_INLINE_MODE_NONE);
	command_set(command, NIC_VPORT(mtu), device->vport.mtu + HARDWARE_MTU_OVERHEAD);
	for (unsigned int i = 0; i < ETH_ALEN; i++)
		mac = mac << 8 | device->vport.permanent_mac[i];
	command_set(command, NIC_VPORT(permanent_address.mac_addr_47_32), mac >> 32);
	command_set(command, NIC_VPORT(permanent_address.mac_addr_31_0), mac);
	return MLX5_CMD_STAT_OK;
}

static enum status
query_hca_vport_context(struct command *command)
{
	const struct lab_port *port = &command->device->port;

	if (!command->device->model.infiniband)
		return MLX5_CMD_STAT_BAD_OP_ERR;
	command_set(command, HCA_VPORT(system_image_guid), command->device->guid);
	command_set(command, HCA_VPORT(port_guid), command->device->guid);
	command_set(command, HCA_VPORT(node_guid), command->device->guid);
	command_set(command, HCA_VPORT(qkey_violation_counter),
		    counter_get(port, COUNTER_qkey_violations));
	command_set(command, HCA_VPORT(has_smi), !command->device->model.no_smi);
	command_set(command, HCA_VPORT(grh_required), command->device->model.grh_required);
	command_set(command, HCA_VPORT(port_physical_state), port->phys_state);
	command_set(command, HCA_VPORT(port_state), port->state);
	command_set(command, HCA_VPORT(vport_state), port->state);
	command_set(command, HCA_VPORT(cap_mask1), port->cap_mask);
	command_set(command, HCA_VPORT(cap_mask2), port->cap_mask2);
	command_set(command, HCA_VPORT(lid), port->lid);
	command_set(command, HCA_VPORT(init_type_reply), port->init_type_reply);
	command_set(command, HCA_VPORT(lmc), port->lmc);
	command_set(command, HCA_VPORT(subnet_timeout), port->subnet_timeout);
	command_set(command, HCA_VPORT(sm_lid), port->sm_lid);
	command_set(command, HCA_VPORT(sm_sl), port->sm_sl);
	command_set(command, HCA_VPORT(pkey_violation_counter),
		    counter_get(port, COUNTER_pkey_violations));
	return MLX5_CMD_STAT_OK;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name of a member. */
#define SET_TRAFFIC(name, counter) \
	do { \
		command_set(command, IFC_FIELD(query_vport_counter_out, name.packets), \
			    counters[COUNTER_##counter##_packets]); \
		command_set(command, IFC_FIELD(query_vport_counter_out, name.octets), \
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
	if (command_get(command, IFC_FIELD(query_vport_counter_in, clear)))
		memset(counters, 0, VPORT_COUNTERS_END * sizeof(*counters));
	return MLX5_CMD_STAT_OK;
}

static enum status
query_vport_state(struct command *command)
{
	command_set(command, IFC_FIELD(query_vport_state_out, admin_state),
		    MLX5_VPORT_ADMIN_STATE_UP);
	command_set(command, IFC_FIELD(query_vport_state_out, state),
		    command->device->port.state == IBV_PORT_ACTIVE ?
			    MLX5_QUERY_VPORT_STATE_OUT_STATE_UP :
			    MLX5_QUERY_VPORT_STATE_OUT_STATE_DOWN);
	return MLX5_CMD_STAT_OK;
}

static enum status
do_nothing(struct command *command)
{
	(void)command;
	return MLX5_CMD_STAT_OK;
}

bool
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
		return true;
	memset(command->out, 0, command->out_bytes);
	command_set(command, OUT_STATUS, status);
	lab_report(command->device, "firmware command 0x%x: %s", command_get(command, IN_OPCODE),
		   reasons[status]);
	return false;
}

static const struct firmware_command {
	enum opcode opcode;
	bool names_vport; /* the input has IN_OTHER_VPORT and IN_VPORT_NUMBER */
	firmware_fn *execute;
} firmware_commands[] = {
	{MLX5_CMD_OP_QUERY_HCA_CAP, true, query_hca_cap},
	{MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT, true, query_hca_vport_context},
	{MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, true, query_nic_vport_context},
	{MLX5_CMD_OP_QUERY_VPORT_COUNTER, true, query_vport_counter},
	{MLX5_CMD_OP_QUERY_VPORT_STATE, true, query_vport_state},
	{MLX5_CMD_OP_NOP, true, do_nothing},
	{MLX5_CMD_OP_QUERY_VNIC_ENV, true, query_vnic_env},
	{MLX5_CMD_OP_ACCESS_REG, false, access_register},
	{MLX5_CMD_OP_QUERY_DIAGNOSTIC_PARAMS, false, query_diagnostic_params},
	{MLX5_CMD_OP_QUERY_DIAGNOSTIC_COUNTERS, false, query_diagnostic_counters},
	{MLX5_CMD_OP_SET_DIAGNOSTIC_PARAMS, false, set_diagnostic_params},
};

enum status
firmware_execute(struct command *command)
{
	const struct firmware_command *known = firmware_commands;
	const enum opcode opcode = command_get(command, IN_OPCODE);
	enum status status;

	while (known->opcode != opcode)
		if (++known == firmware_commands + ARRAY_SIZE(firmware_commands))
			return MLX5_CMD_STAT_BAD_OP_ERR;
	if (known->names_vport && command_get(command, IN_OTHER_VPORT)) {
		/* Vport 0 is the PF. It wraps to a large number, and so fails the range check. */
		const uint64_t vf = command_get(command, IN_VPORT_NUMBER) - 1;

		if (opcode != MLX5_CMD_OP_QUERY_VNIC_ENV || vf >= command->device->vf_count)
			return MLX5_CMD_STAT_BAD_PARAM_ERR;
		command->device = lab_vf(command->device, vf);
	}
	lab_lock();
	status = known->execute(command);
	lab_unlock();
	return status;
}
