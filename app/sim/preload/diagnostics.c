/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Diagnostic counters, sampled on demand. Layouts are those of NVIDIA's mlx5ctl. */

#include "preload/command.h"

#define CAP_TYPE_GENERAL 0
#define CAP_TYPE_DEBUG 13
#define CAP_DEBUG PAYLOAD(0x183, 1)
#define CAP_DIAGNOSTIC_COUNTERS PAYLOAD(0x280, 16)
#define DEBUG_SINGLE PAYLOAD(0x20, 1)
#define DEBUG_COUNTER_ID(i) PAYLOAD(0x210 + 32 * (i), 16)

#define PARAMS(offset, width) FIELD(0x40 + (offset), width)
#define PARAMS_COUNT PARAMS(0x00, 16)
#define PARAMS_ON_DEMAND PARAMS(0x24, 1)
#define PARAMS_ENABLE PARAMS(0x25, 1)
#define PARAMS_COUNTER_ID(i) PARAMS(0xd0 + 32 * (i), 16)

#define SAMPLE_COUNTER_ID(i) PAYLOAD(128 * (i), 16)
#define SAMPLE_VALUE(i) PAYLOAD(128 * (i) + 64, 64)

/* A few of each group, and one that FreeBSD has no name for. */
static const struct {
	uint16_t id;
	enum counter counter;
} offered[] = {
	{0x0401, COUNTER_pxd_ready_bp},	  {0x0402, COUNTER_pci_write_bp},
	{0x0403, COUNTER_pci_read_bp},	  {0x0406, COUNTER_used_pci_bw},
	{0x0801, COUNTER_l0_mtt_miss},	  {0x0802, COUNTER_l0_mtt_hit},
	{0x2006, COUNTER_tx_packets_phy}, {0x2c02, COUNTER_tx_bytes_phy},
};

/* COUNTERS if there is none. */
static enum counter
counter_of(uint16_t id)
{
	for (size_t i = 0; i < ARRAY_SIZE(offered); i++)
		if (offered[i].id == id)
			return offered[i].counter;
	return COUNTERS;
}

void
set_diagnostic_capabilities(struct command *command, unsigned int type)
{
	/* A ConnectX-4 Lx stands for firmware without them. */
	if (command->device->model.min_inline > 0)
		return;
	if (type == CAP_TYPE_GENERAL) {
		set(command, CAP_DEBUG, 1);
		set(command, CAP_DIAGNOSTIC_COUNTERS, ARRAY_SIZE(offered));
	} else if (type == CAP_TYPE_DEBUG) {
		set(command, DEBUG_SINGLE, 1);
		for (size_t i = 0; i < ARRAY_SIZE(offered); i++)
			set(command, DEBUG_COUNTER_ID(i), offered[i].id);
	}
}

enum status
query_diagnostic_params(struct command *command)
{
	const struct lab_diagnostics *diagnostics = &command->device->diagnostics;

	set(command, PARAMS_COUNT, diagnostics->count);
	set(command, PARAMS_ON_DEMAND, diagnostics->on_demand);
	set(command, PARAMS_ENABLE, diagnostics->enabled);
	for (unsigned int i = 0; i < diagnostics->count; i++)
		set(command, PARAMS_COUNTER_ID(i), diagnostics->ids[i]);
	return STATUS_OK;
}

enum status
set_diagnostic_params(struct command *command)
{
	struct lab_diagnostics wanted = {
		.enabled = get(command, PARAMS_ENABLE),
		.on_demand = get(command, PARAMS_ON_DEMAND),
		.count = get(command, PARAMS_COUNT),
	};

	if (wanted.count > ARRAY_SIZE(offered))
		return STATUS_BAD_PARAMETER;
	for (unsigned int i = 0; i < wanted.count; i++) {
		wanted.ids[i] = get(command, PARAMS_COUNTER_ID(i));
		if (counter_of(wanted.ids[i]) == COUNTERS)
			return STATUS_BAD_PARAMETER;
	}
	command->device->diagnostics = wanted;
	return STATUS_OK;
}

enum status
query_diagnostic_counters(struct command *command)
{
	const struct lab_device *device = command->device;

	if (!device->diagnostics.enabled)
		return STATUS_BAD_SYSTEM_STATE;
	if (!device->diagnostics.on_demand)
		return STATUS_BAD_OPCODE;
	for (unsigned int i = 0; i < device->diagnostics.count; i++) {
		const uint16_t id = device->diagnostics.ids[i];

		set(command, SAMPLE_COUNTER_ID(i), id);
		set(command, SAMPLE_VALUE(i), device->port.counters[counter_of(id)]);
	}
	return STATUS_OK;
}
