/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Commands to mlx5 firmware, through DEVX or fwctl. mlx5_layouts.h has their layouts. */

#ifndef IBMGMT_COMMAND_H
#define IBMGMT_COMMAND_H

#include <limits.h>

#include "device/mlx5_layouts.h"
#include "device/port.h"

#define IN_OPCODE IFC_FIELD(nop_in, opcode)
#define GENERAL_CAP(name) IFC_FIELD(query_hca_cap_out, cmd_hca_cap.name)

static inline uint64_t
field_get(const uint8_t *bytes, struct field field)
{
	uint64_t value = 0;

	for (unsigned int bit = field.offset; bit < field.offset + field.width; bit++)
		value = value << 1 | (bytes[bit / CHAR_BIT] >> (7 - bit % CHAR_BIT) & 1);
	return value;
}

/* The field must be zero before the call. */
static inline void
field_set(uint8_t *bytes, struct field field, uint64_t value)
{
	for (unsigned int bit = field.offset + field.width; bit-- > field.offset; value >>= 1)
		bytes[bit / CHAR_BIT] |= (value & 1) << (7 - bit % CHAR_BIT);
}

/* A buffer for the longest reply. */
struct command_output {
	uint8_t bytes[IFC_SIZE(query_hca_cap_out)];
};

/* The way by which commands reach a port's firmware. */
struct ibmgmt_channel {
	struct rte_ibmgmt_port *port;
	int fwctl; /* a descriptor, which its opener closes; -1 for DEVX */
};

#define DEVX_CHANNEL(of_port) ((struct ibmgmt_channel){.port = (of_port), .fwctl = -1})

/* Returns -ENOTSUP if the function has no fwctl node, and -EACCES if we may not open it. */
int ibmgmt_fwctl_open(struct rte_ibmgmt_port *port, struct ibmgmt_channel *channel,
		      struct rte_ibmgmt_error *error);

/* Returns -ENOTSUP without DEVX, and -EREMOTEIO if the firmware rejects the command. */
int ibmgmt_command_run(const struct ibmgmt_channel *channel, const char *name, const void *in,
		       size_t in_size, void *out, size_t out_size, struct rte_ibmgmt_error *error);

/* Turn a call's positive errno and its output into a result. The output must have begun zeroed. */
__rte_internal int ibmgmt_command_result(const char *name, const char *device, int cause,
					 const void *out, struct rte_ibmgmt_error *error);

/* Read the current capabilities of one type, with QUERY_HCA_CAP. */
int ibmgmt_command_caps(const struct ibmgmt_channel *channel, enum cap_type type,
			struct command_output *out, struct rte_ibmgmt_error *error);

enum ibmgmt_vport_query {
	VPORT_QUERY_NIC_CONTEXT,
	VPORT_QUERY_HCA_CONTEXT,
	VPORT_QUERY_COUNTERS,
	VPORT_QUERY_VNIC_ENV,
};

/* Run a query about the port's own vport. */
int ibmgmt_command_vport(const struct ibmgmt_channel *channel, enum ibmgmt_vport_query id,
			 struct command_output *out, struct rte_ibmgmt_error *error);

/* Complete a port that is being opened with what only the firmware knows. It needs DEVX. */
void ibmgmt_firmware_probe(struct rte_ibmgmt_port *port);

#endif /* IBMGMT_COMMAND_H */
