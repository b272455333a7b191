/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A command to the mlx5 firmware, and access to its fields. DEVX and fwctl both send these. */

#ifndef IBEX_SIM_COMMAND_H
#define IBEX_SIM_COMMAND_H

#include "device/fw/mlx5_layouts.h"
#include "device/objects.h"

#define IN_OPCODE IFC_FIELD(nop_in, opcode)
#define OUT_STATUS IFC_FIELD(nop_out, status)
#define HEADER_BYTES ((int)IFC_BYTES(nop_in))

#define GENERAL_CAP(name) IFC_FIELD(query_hca_cap_out, cmd_hca_cap.name)

struct command {
	struct lab_device *device;
	const uint8_t *in;
	size_t in_bytes;
	uint8_t *out;
	size_t out_bytes;
	bool out_too_short;
};

/* Read a field of the input. Bits beyond its end read as zero. */
static inline uint32_t
command_get(const struct command *command, struct field field)
{
	uint32_t value = 0;

	for (unsigned int bit = field.offset; bit < field.offset + field.width; bit++)
		value = value << 1 |
			(bit / 8 < command->in_bytes && (command->in[bit / 8] & 0x80 >> bit % 8));
	return value;
}

/* Write a field of the output, which must have been zeroed. */
static inline void
command_set(struct command *command, struct field field, uint64_t value)
{
	if (field.offset + field.width > command->out_bytes * 8) {
		command->out_too_short = true;
		return;
	}
	for (unsigned int bit = field.offset + field.width; bit-- > field.offset; value >>= 1)
		command->out[bit / 8] |= (value & 1) << (7 - bit % 8);
}

typedef enum status firmware_fn(struct command *command);

/* command.c */
/* Execute a command that refers to no object. Takes the lab's lock. */
enum status firmware_execute(struct command *command);
/* Write the status to the output, and report a failure on stderr. Returns true on success. */
bool firmware_finish(struct command *command, enum status status);

/* registers.c */
firmware_fn access_register, query_vnic_env;
void set_counter_capabilities(struct command *command);

/* diagnostics.c */
firmware_fn query_diagnostic_params, set_diagnostic_params, query_diagnostic_counters;
void set_diagnostic_capabilities(struct command *command, unsigned int type);

/* queue_context.c: answer QUERY_RMP if `srq` is set, and QUERY_RQ otherwise. */
enum status query_queue_context(struct command *command, const struct queue *ring,
				const struct srq *srq);

#endif
