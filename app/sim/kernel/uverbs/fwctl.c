/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* /dev/fwctl, by the rules of Linux 6.15's drivers/fwctl. */

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "device/fw/command.h"
#include "kernel/uverbs/uverbs.h"

#define FWCTL_RPC _IO(0x9a, 1)
#define MAX_RPC_BYTES (2 << 20)

enum scope {
	SCOPE_CONFIGURATION,
	SCOPE_DEBUG_READ_ONLY,
	SCOPE_DEBUG_WRITE,
	SCOPE_DEBUG_WRITE_FULL,
};

struct fwctl_rpc {
	uint32_t size;
	uint32_t scope;
	uint32_t in_len;
	uint32_t out_len;
	uint64_t in;
	uint64_t out;
};

/* The kernel makes a user context for each open file. These own no objects, so one uid serves all.
 */
#define FWCTL_UID (LAB_CONTEXTS + 1)

struct fwctl_file {
	struct file file;
	struct lab_device *device;
	uint32_t generation;
};

/* The modelled part of the kernel's allow-list, with the scope that each command needs. */
static const struct allowed_command {
	enum opcode opcode;
	enum scope scope;
} allowed_commands[] = {
	{MLX5_CMD_OP_QUERY_HCA_CAP, SCOPE_CONFIGURATION},
	{MLX5_CMD_OP_QUERY_HCA_VPORT_CONTEXT, SCOPE_CONFIGURATION},
	{MLX5_CMD_OP_QUERY_NIC_VPORT_CONTEXT, SCOPE_DEBUG_READ_ONLY},
	{MLX5_CMD_OP_QUERY_VPORT_COUNTER, SCOPE_DEBUG_READ_ONLY},
	{MLX5_CMD_OP_QUERY_VNIC_ENV, SCOPE_DEBUG_READ_ONLY},
	{MLX5_CMD_OP_ACCESS_REG, SCOPE_DEBUG_READ_ONLY},
	{MLX5_CMD_OP_QUERY_DIAGNOSTIC_PARAMS, SCOPE_DEBUG_READ_ONLY},
	{MLX5_CMD_OP_QUERY_DIAGNOSTIC_COUNTERS, SCOPE_DEBUG_READ_ONLY},
	{MLX5_CMD_OP_SET_DIAGNOSTIC_PARAMS, SCOPE_DEBUG_WRITE},
};

static int
execute(struct command *command, enum scope scope)
{
	const struct allowed_command *allowed = allowed_commands;
	const enum opcode opcode = command_get(command, IN_OPCODE);

	while (allowed->opcode != opcode)
		if (++allowed == allowed_commands + ARRAY_SIZE(allowed_commands))
			return LAB_ERROR(command->device, EBADMSG,
					 "not modelled: firmware command 0x%x through fwctl",
					 opcode);
	if (scope < allowed->scope)
		return LAB_ERROR(command->device, EBADMSG,
				 "firmware command 0x%x needs fwctl scope %d", opcode,
				 allowed->scope);
	memset(command->out, 0, command->out_bytes);
	/* A firmware error shows only in the output's status. The ioctl still succeeds. */
	firmware_finish(command, firmware_execute(command));
	return 0;
}

static int
fwctl_ioctl(struct file *file, unsigned long request, void *argument)
{
	const struct fwctl_file *fwctl = (struct fwctl_file *)file;
	const struct fwctl_rpc *rpc = argument;
	struct command command = {.device = fwctl->device, .uid = FWCTL_UID};
	void *in;
	int result;

	if (request != FWCTL_RPC)
		return LAB_ERROR(fwctl->device, ENOTTY, "not modelled: fwctl calls but FWCTL_RPC");
	if (rpc->size < sizeof(*rpc))
		return -EINVAL;
	if (fwctl->generation != fwctl->device->generation)
		return -ENODEV;
	if (rpc->scope > SCOPE_DEBUG_WRITE)
		return rpc->scope == SCOPE_DEBUG_WRITE_FULL ? -EPERM : -EOPNOTSUPP;
	if (rpc->scope == SCOPE_DEBUG_WRITE)
		lab_enter_call(fwctl->device, CALL_fwctl_taint);
	if (rpc->in_len < HEADER_BYTES || rpc->out_len < HEADER_BYTES ||
	    rpc->in_len > MAX_RPC_BYTES || rpc->out_len > MAX_RPC_BYTES)
		return -EMSGSIZE;
	result = lab_enter_call(fwctl->device, CALL_fwctl);
	if (result < 0)
		return result;
	/* Copy the input, because the output may be the same buffer. */
	in = malloc(rpc->in_len);
	if (in == NULL)
		return -ENOMEM;
	command.in = memcpy(in, user_pointer(rpc->in), rpc->in_len);
	command.in_bytes = rpc->in_len;
	command.out = user_pointer(rpc->out);
	command.out_bytes = rpc->out_len;
	result = execute(&command, rpc->scope);
	free(in);
	return result;
}

static void
release_fwctl(struct file *file)
{
	free(file);
}

int
fwctl_open(struct lab_device *device, struct file **opened)
{
	static const struct file_ops ops = {.ioctl = fwctl_ioctl, .release = release_fwctl};
	int result = lab_enter_call(device, CALL_fwctl_open);
	struct fwctl_file *fwctl;

	if (result < 0)
		return result;
	fwctl = malloc(sizeof(*fwctl));
	if (fwctl == NULL)
		return -ENOMEM;
	*fwctl = (struct fwctl_file){{.ops = &ops, .fd = memfd_create("fwctl", MFD_CLOEXEC)},
				     device,
				     device->generation};
	if (fwctl->file.fd >= 0) {
		*opened = &fwctl->file;
		return 0;
	}
	result = -errno;
	free(fwctl);
	return result;
}
