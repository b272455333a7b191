/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Commands to mlx5 firmware, as DEVX and fwctl bring them. Layouts are those of mlx5_ifc.h. */

#ifndef IBEX_SIM_COMMAND_H
#define IBEX_SIM_COMMAND_H

#include "preload/objects.h"

/* A field's offset and width in bits, big-endian, counted from the start of its message. */
struct field {
	uint16_t offset;
	uint8_t width;
};

#define FIELD(offset, width) ((struct field){offset, width})
#define PAYLOAD(offset, width) FIELD(0x80 + (offset), width)

#define IN_OPCODE FIELD(0x00, 16)
#define IN_OP_MOD FIELD(0x30, 16)
#define OUT_STATUS FIELD(0x00, 8)

#define HEADER_BYTES 16

enum opcode {
	QUERY_HCA_CAP = 0x100,
	QUERY_ADAPTER = 0x101,
	QUERY_ISSI = 0x10a,
	QUERY_ESW_FUNCTIONS = 0x740,
	QUERY_VPORT_STATE = 0x750,
	QUERY_ESW_VPORT_CONTEXT = 0x752,
	QUERY_NIC_VPORT_CONTEXT = 0x754,
	QUERY_ROCE_ADDRESS = 0x760,
	QUERY_HCA_VPORT_CONTEXT = 0x762,
	QUERY_VNIC_ENV = 0x76f,
	QUERY_VPORT_COUNTER = 0x770,
	ACCESS_REG = 0x805,
	GET_DROPPED_PACKET_LOG = 0x80a,
	NOP = 0x80d,
	ALLOC_TRANSPORT_DOMAIN = 0x816,
	QUERY_DIAGNOSTIC_PARAMS = 0x819,
	SET_DIAGNOSTIC_PARAMS = 0x820,
	QUERY_DIAGNOSTIC_COUNTERS = 0x821,
	QUERY_CONG_STATUS = 0x822,
	QUERY_CONG_PARAMS = 0x824,
	QUERY_CONG_STATISTICS = 0x826,
	QUERY_LAG = 0x842,
	QUERY_RQ = 0x90b,
	QUERY_RMP = 0x90f,
	CREATE_TIS = 0x912,
	QUERY_TIS = 0x915,
	GENERAL_START = 0xb00,
	GENERAL_END = 0xd00,
};

enum status {
	STATUS_OK = 0x00,
	STATUS_BAD_OPCODE = 0x02,
	STATUS_BAD_PARAMETER = 0x03,
	STATUS_BAD_SYSTEM_STATE = 0x04,
	STATUS_BAD_INPUT_LENGTH = 0x50,
	STATUS_BAD_OUTPUT_LENGTH = 0x51,
};

struct command {
	struct lab_device *device;
	const uint8_t *in;
	size_t in_bytes;
	uint8_t *out;
	size_t out_bytes;
	bool out_too_short;
};

static inline uint32_t
get(const struct command *command, struct field field)
{
	uint32_t value = 0;

	for (unsigned int bit = field.offset; bit < field.offset + field.width; bit++)
		value = value << 1 |
			(bit / 8 < command->in_bytes && (command->in[bit / 8] & 0x80 >> bit % 8));
	return value;
}

static inline void
set(struct command *command, struct field field, uint64_t value)
{
	if (field.offset + field.width > command->out_bytes * 8) {
		command->out_too_short = true;
		return;
	}
	for (unsigned int bit = field.offset + field.width; bit-- > field.offset; value >>= 1)
		command->out[bit / 8] |= (value & 1) << (7 - bit % 8);
}

typedef enum status firmware_fn(struct command *command);

/* devx.c */
/* Execute a command that needs no object. */
enum status firmware_execute(struct command *command);
/* Write the status, and explain one that is not OK. Returns 0 or -EREMOTEIO. */
int firmware_finish(struct command *command, enum status status);

/* registers.c */
firmware_fn access_register, query_vnic_env;
void set_counter_capabilities(struct command *command);

/* diagnostics.c */
firmware_fn query_diagnostic_params, set_diagnostic_params, query_diagnostic_counters;
void set_diagnostic_capabilities(struct command *command, unsigned int type);

/* queue_context.c: -EINVAL unless the handle is that of the queue that the command names. */
int query_queue_context(const struct context *context, uint64_t handle, struct command *command);

#endif
