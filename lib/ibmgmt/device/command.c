/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Commands to mlx5 firmware through DEVX or fwctl, and the queries about a port's own vport. */

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include <infiniband/mlx5dv.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "device/command.h"
#include "device/sysfs.h"

/* The ioctl of Linux 6.15's <fwctl/fwctl.h>, a header that most distributions do not have yet. */
struct fwctl_rpc {
	uint32_t size;
	uint32_t scope;
	uint32_t in_len;
	uint32_t out_len;
	uint64_t in;
	uint64_t out;
};

#define FWCTL_RPC _IO(0x9a, 1)
#define FWCTL_RPC_DEBUG_READ_ONLY 1
#define FWCTL_RPC_DEBUG_WRITE 2 /* taints the kernel */

#define NIC_VPORT(name) IFC_FIELD(query_nic_vport_context_out, nic_vport_context.name)
#define HCA_VPORT(name) IFC_FIELD(query_hca_vport_context_out, hca_vport_context.name)

#define QUERY(command, layout) \
	.name = #command, .opcode = MLX5_CMD_OP_##command, .in_size = IFC_SIZE(layout##_in), \
	.out_size = IFC_SIZE(layout##_out)

static const struct vport_query {
	const char *name;
	enum opcode opcode;
	uint16_t in_size;
	uint16_t out_size;
	struct field port_num; /* has no width if the command names no port */
} vport_queries[] = {
	[VPORT_QUERY_NIC_CONTEXT] = {QUERY(QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context)},
	[VPORT_QUERY_HCA_CONTEXT] = {QUERY(QUERY_HCA_VPORT_CONTEXT, query_hca_vport_context),
				     .port_num = IFC_FIELD(query_hca_vport_context_in, port_num)},
	[VPORT_QUERY_COUNTERS] = {QUERY(QUERY_VPORT_COUNTER, query_vport_counter),
				  .port_num = IFC_FIELD(query_vport_counter_in, port_num)},
	[VPORT_QUERY_VNIC_ENV] = {QUERY(QUERY_VNIC_ENV, query_vnic_env)},
};

/* The status codes are those of Linux's include/linux/mlx5/device.h. */
static const char *
status_name(unsigned int status)
{
	static const char *const names[] = {
		[MLX5_CMD_STAT_INT_ERR] = "internal error",
		[MLX5_CMD_STAT_BAD_OP_ERR] = "bad operation",
		[MLX5_CMD_STAT_BAD_PARAM_ERR] = "bad parameter",
		[MLX5_CMD_STAT_BAD_SYS_STATE_ERR] = "bad system state",
		[MLX5_CMD_STAT_BAD_RES_ERR] = "bad resource",
		[MLX5_CMD_STAT_RES_BUSY] = "resource busy",
		[MLX5_CMD_STAT_NOT_READY] = "not ready",
		[MLX5_CMD_STAT_LIM_ERR] = "limits exceeded",
		[MLX5_CMD_STAT_BAD_RES_STATE_ERR] = "bad resource state",
		[MLX5_CMD_STAT_IX_ERR] = "bad index",
		[MLX5_CMD_STAT_NO_RES_ERR] = "no resources",
		[MLX5_CMD_STAT_BAD_INP_LEN_ERR] = "bad input length",
		[MLX5_CMD_STAT_BAD_OUTP_LEN_ERR] = "bad output length",
	};

	return status < RTE_DIM(names) && names[status] != NULL ? names[status] : "unknown error";
}

int
ibmgmt_fwctl_open(struct rte_ibmgmt_port *port, struct ibmgmt_channel *channel,
		  struct rte_ibmgmt_error *error)
{
	const char *device = port->info.device;
	char driver[RTE_IBMGMT_NAME_SIZE], path[PATH_MAX];
	struct ibmgmt_folder nodes = {0};
	int cause;

	/* Other drivers have fwctl nodes too, and would give our commands another meaning. */
	if (ibmgmt_sysfs_link(driver, sizeof(driver), SYSFS_DEVICE "/device/driver", device) != 0 ||
	    strcmp(driver, "mlx5_core") != 0)
		return ibmgmt_fail(error, -ENOTSUP, "%s is no PCI function of mlx5_core", device);
	ibmgmt_sysfs_list(&nodes, SYSFS_DEVICE "/device/fwctl", device);
	if (nodes.count > 0)
		snprintf(path, sizeof(path), "/dev/fwctl/%s", nodes.names[0]);
	free(nodes.names);
	if (nodes.count == 0)
		return ibmgmt_fail(
			error, -ENOTSUP,
			"%s has no fwctl node: it takes Linux 6.15 and 'modprobe mlx5_fwctl'",
			device);
	*channel = (struct ibmgmt_channel){.port = port, .fwctl = open(path, O_RDWR | O_CLOEXEC)};
	if (channel->fwctl >= 0)
		return 0;
	cause = errno;
	return ibmgmt_fail(error, cause == ENOENT || cause == EPERM ? -EACCES : -cause,
			   "cannot open %s of %s (%s): run as root, and give a container that node",
			   path, device, strerror(cause));
}

static int
call_fwctl(const struct ibmgmt_channel *channel, const void *in, size_t in_size, void *out,
	   size_t out_size)
{
	struct fwctl_rpc rpc = {
		.size = sizeof(rpc),
		.scope = field_get(in, IN_OPCODE) == MLX5_CMD_OP_SET_DIAGNOSTIC_PARAMS ?
				 FWCTL_RPC_DEBUG_WRITE :
				 FWCTL_RPC_DEBUG_READ_ONLY,
		.in_len = in_size,
		.out_len = out_size,
		.in = (uintptr_t)in,
		.out = (uintptr_t)out,
	};

	return ioctl(channel->fwctl, FWCTL_RPC, &rpc) == 0 ? 0 : errno;
}

int
ibmgmt_command_run(const struct ibmgmt_channel *channel, const char *name, const void *in,
		   size_t in_size, void *out, size_t out_size, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port *port = channel->port;
	int cause;

	memset(out, 0, out_size);
	if (channel->fwctl >= 0)
		cause = call_fwctl(channel, in, in_size, out, out_size);
	else if (port->has_devx)
		cause = mlx5dv_devx_general_cmd(port->verbs, in, in_size, out, out_size);
	else
		return ibmgmt_fail(
			error, -ENOTSUP,
			"%s needs DEVX, which %s does not offer: it takes an mlx5 device with recent firmware, and its uverbs node",
			name, port->info.device);
	return ibmgmt_command_result(name, port->info.device, cause, out, error);
}

int
ibmgmt_command_result(const char *name, const char *device, int cause, const void *out,
		      struct rte_ibmgmt_error *error)
{
	/* fwctl reports success whenever the command has reached the firmware. */
	const unsigned int status = field_get(out, IFC_FIELD(nop_out, status));

	if (status != 0)
		return ibmgmt_fail(error, -EREMOTEIO,
				   "%s on %s: %s (status %#x, syndrome %#" PRIx64 ")", name, device,
				   status_name(status), status,
				   field_get(out, IFC_FIELD(nop_out, syndrome)));
	if (cause != 0)
		return ibmgmt_fail(error, -cause, "%s on %s: %s", name, device, strerror(cause));
	return 0;
}

int
ibmgmt_command_caps(const struct ibmgmt_channel *channel, enum cap_type type,
		    struct command_output *out, struct rte_ibmgmt_error *error)
{
	uint8_t in[IFC_SIZE(query_hca_cap_in)] = {0};

	field_set(in, IN_OPCODE, MLX5_CMD_OP_QUERY_HCA_CAP);
	field_set(in, IFC_FIELD(query_hca_cap_in, op_mod), type << 1 | HCA_CAP_OPMOD_GET_CUR);
	return ibmgmt_command_run(channel, "QUERY_HCA_CAP", in, sizeof(in), out, sizeof(*out),
				  error);
}

/* The `clear` bit stays 0, because the counters belong to every user of the function. */
int
ibmgmt_command_vport(const struct ibmgmt_channel *channel, enum ibmgmt_vport_query id,
		     struct command_output *out, struct rte_ibmgmt_error *error)
{
	const struct vport_query *query = &vport_queries[id];
	uint8_t in[IFC_SIZE(query_vport_counter_in)] = {0}; /* the longest of the inputs */

	field_set(in, IN_OPCODE, query->opcode);
	if (channel->port->two_port_function)
		field_set(in, query->port_num, channel->port->info.port_num);
	return ibmgmt_command_run(channel, query->name, in, query->in_size, out, query->out_size,
				  error);
}

void
ibmgmt_firmware_probe(struct rte_ibmgmt_port *port)
{
	struct rte_ibmgmt_port_info *info = &port->info;
	struct command_output out = {0};

	if (ibmgmt_command_caps(&DEVX_CHANNEL(port), MLX5_CAP_GENERAL, &out, NULL) != 0)
		return;
	port->two_port_function = field_get(out.bytes, GENERAL_CAP(num_ports)) == 2;

	if (info->link_layer == RTE_IBMGMT_LINK_ETHERNET) {
		/* The GID table, where a port GUID is usually read, is empty while RoCE is off. */
		if (info->port_guid == 0 &&
		    ibmgmt_command_vport(&DEVX_CHANNEL(port), VPORT_QUERY_NIC_CONTEXT, &out,
					 NULL) == 0)
			info->port_guid = field_get(out.bytes, NIC_VPORT(port_guid));
	} else if (field_get(out.bytes, GENERAL_CAP(ib_virt)) &&
		   ibmgmt_command_vport(&DEVX_CHANNEL(port), VPORT_QUERY_HCA_CONTEXT, &out, NULL) ==
			   0) {
		port->has_smi = field_get(out.bytes, HCA_VPORT(has_smi));
		if (info->port_guid == 0)
			info->port_guid = field_get(out.bytes, HCA_VPORT(port_guid));
	}
}

int
ibmgmt_min_inline_size(struct rte_ibmgmt_port *port, struct rte_ibmgmt_error *error)
{
	enum {
		L2 = sizeof(struct rte_ether_hdr) + sizeof(struct rte_vlan_hdr),
		L3 = L2 + sizeof(struct rte_ipv6_hdr),
		L4 = L3 + sizeof(struct rte_tcp_hdr),
		TUNNEL = L3 + sizeof(struct rte_udp_hdr) + sizeof(struct rte_vxlan_hdr),
	};
	/* Indexed by min_wqe_inline_mode. The reserved mode gets the largest size. */
	static const uint8_t vport_sizes[] = {
		[MLX5_INLINE_MODE_NONE] = 0,
		[MLX5_INLINE_MODE_L2] = L2,
		[MLX5_INLINE_MODE_IP] = L3,
		[MLX5_INLINE_MODE_TCP_UDP] = L4,
		[MLX5_INLINE_MODE_RESERVED] = TUNNEL + L4,
		[MLX5_INLINE_MODE_INNER_L2] = TUNNEL + L2,
		[MLX5_INLINE_MODE_INNER_IP] = TUNNEL + L3,
		[MLX5_INLINE_MODE_INNER_TCP_UDP] = TUNNEL + L4,
	};
	struct command_output out = {0};
	int ret = ibmgmt_command_caps(&DEVX_CHANNEL(port), MLX5_CAP_ETHERNET_OFFLOADS, &out, error);

	if (ret != 0)
		return ret;
	switch (field_get(out.bytes,
			  IFC_FIELD(query_hca_cap_out,
				    per_protocol_networking_offload_caps.wqe_inline_mode))) {
	case MLX5_CAP_INLINE_MODE_NOT_REQUIRED:
		return 0;
	case MLX5_CAP_INLINE_MODE_VPORT_CONTEXT:
		ret = ibmgmt_command_vport(&DEVX_CHANNEL(port), VPORT_QUERY_NIC_CONTEXT, &out,
					   error);
		return ret != 0 ? ret :
				  vport_sizes[field_get(out.bytes, NIC_VPORT(min_wqe_inline_mode))];
	default:
		return L2;
	}
}

int
ibmgmt_flow_counter_try(struct rte_ibmgmt_port *port)
{
	uint8_t in[IFC_SIZE(alloc_flow_counter_in)] = {0},
		out[IFC_SIZE(alloc_flow_counter_out)] = {0};
	struct mlx5dv_devx_obj *counter;

	if (!port->has_devx)
		return -ENOTSUP;
	field_set(in, IFC_FIELD(alloc_flow_counter_in, opcode), MLX5_CMD_OP_ALLOC_FLOW_COUNTER);
	counter = mlx5dv_devx_obj_create(port->verbs, in, sizeof(in), out, sizeof(out));
	if (counter != NULL)
		return -mlx5dv_devx_obj_destroy(counter);
	switch (field_get(out, IFC_FIELD(alloc_flow_counter_out, status))) {
	case MLX5_CMD_STAT_LIM_ERR:
	case MLX5_CMD_STAT_NO_RES_ERR:
		return -ENOMEM;
	/* The firmware may deny this command to programs, and still take it from the kernel. */
	case MLX5_CMD_STAT_BAD_OP_ERR:
	case MLX5_CMD_STAT_BAD_PARAM_ERR:
		return -ENOTSUP;
	default:
		return -EIO;
	}
}
