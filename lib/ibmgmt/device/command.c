/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

#include <infiniband/mlx5dv.h>

#include "device/command.h"
#include "device/sysfs.h"

/* As in Linux 6.15's <fwctl/fwctl.h>, which most distributions do not have yet. */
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
ibmgmt_fwctl_open(struct rte_ibmgmt_port *port, struct ibmgmt_route *route,
		  struct rte_ibmgmt_error *error)
{
	const char *device = port->info.device;
	char driver[RTE_IBMGMT_NAME_SIZE], path[PATH_MAX];
	struct ibmgmt_folder nodes = {0};
	int cause;

	/* Other drivers have fwctl nodes too, and give the same bytes another meaning. */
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
	*route = (struct ibmgmt_route){.port = port, .fwctl = open(path, O_RDWR | O_CLOEXEC)};
	if (route->fwctl >= 0)
		return 0;
	cause = errno;
	return ibmgmt_fail(error, cause == ENOENT || cause == EPERM ? -EACCES : -cause,
			   "cannot open %s of %s (%s): run as root, and give a container that node",
			   path, device, strerror(cause));
}

static int
call_fwctl(const struct ibmgmt_route *route, const void *in, size_t in_size, void *out,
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

	return ioctl(route->fwctl, FWCTL_RPC, &rpc) == 0 ? 0 : errno;
}

int
ibmgmt_command_run(const struct ibmgmt_route *route, const char *name, const void *in,
		   size_t in_size, void *out, size_t out_size, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port *port = route->port;
	int cause;

	memset(out, 0, out_size);
	if (route->fwctl >= 0)
		cause = call_fwctl(route, in, in_size, out, out_size);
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
ibmgmt_command_caps(const struct ibmgmt_route *route, enum cap_type type,
		    struct command_output *out, struct rte_ibmgmt_error *error)
{
	uint8_t in[IFC_SIZE(query_hca_cap_in)] = {0};

	field_set(in, IN_OPCODE, MLX5_CMD_OP_QUERY_HCA_CAP);
	field_set(in, IFC_FIELD(query_hca_cap_in, op_mod), type << 1 | HCA_CAP_OPMOD_GET_CUR);
	return ibmgmt_command_run(route, "QUERY_HCA_CAP", in, sizeof(in), out, sizeof(*out), error);
}
