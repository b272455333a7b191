/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Commands to mlx5 firmware, through DEVX or fwctl. Layouts are those of Linux's
 * include/linux/mlx5/mlx5_ifc.h.
 */

#ifndef IBMGMT_COMMAND_H
#define IBMGMT_COMMAND_H

#include <limits.h>

#include "device/port.h"

enum opcode {
	OPCODE_QUERY_HCA_CAP = 0x100,
	OPCODE_QUERY_NIC_VPORT_CONTEXT = 0x754,
	OPCODE_QUERY_HCA_VPORT_CONTEXT = 0x762,
	OPCODE_QUERY_VNIC_ENV = 0x76f,
	OPCODE_QUERY_VPORT_COUNTER = 0x770,
	OPCODE_ACCESS_REG = 0x805,
	OPCODE_QUERY_DIAGNOSTIC_PARAMS = 0x819,
	OPCODE_SET_DIAGNOSTIC_PARAMS = 0x820,
	OPCODE_QUERY_DIAGNOSTIC_COUNTERS = 0x821,
	OPCODE_QUERY_RQ = 0x90b,
	OPCODE_QUERY_RMP = 0x90f,
};

/* A big-endian field, in bits from the start of its command or context. */
struct field {
	uint16_t offset;
	uint8_t width;
};

static const struct field in_opcode = {0x0, 16};
static const struct field in_op_mod = {0x30, 16};
static const struct field in_port_num = {0x4c, 4};

static inline uint64_t
field_get(const uint8_t *bytes, struct field field)
{
	uint64_t value = 0;

	for (unsigned int bit = field.offset; bit < field.offset + field.width; bit++)
		value = value << 1 | (bytes[bit / CHAR_BIT] >> (7 - bit % CHAR_BIT) & 1);
	return value;
}

/* The field must be zero so far. */
static inline void
field_set(uint8_t *bytes, struct field field, uint64_t value)
{
	for (unsigned int bit = field.offset + field.width; bit-- > field.offset; value >>= 1)
		bytes[bit / CHAR_BIT] |= (value & 1) << (7 - bit % CHAR_BIT);
}

#define HEADER_SIZE 16 /* of every output, ahead of its context */
#define CAP_SIZE 4096
#define CAP_CURRENT(type) ((type) << 1 | 1)

enum cap_type {
	CAP_GENERAL = 0,
	CAP_ETHERNET = 1,
	CAP_DEBUG = 13,
};

struct command_output {
	uint8_t header[HEADER_SIZE];
	uint8_t context[CAP_SIZE];
};

struct ibmgmt_route {
	struct rte_ibmgmt_port *port;
	int fwctl; /* a descriptor, for its opener to close; -1 for DEVX */
};

#define DEVX_ROUTE(of_port) ((struct ibmgmt_route){.port = (of_port), .fwctl = -1})

/* -ENOTSUP: the function has no fwctl node. -EACCES: it is not ours to open. */
int ibmgmt_fwctl_open(struct rte_ibmgmt_port *port, struct ibmgmt_route *route,
		      struct rte_ibmgmt_error *error);

/* -ENOTSUP: no DEVX. -EREMOTEIO: the firmware refused. */
int ibmgmt_command_run(const struct ibmgmt_route *route, const char *name, const void *in,
		       size_t in_size, void *out, size_t out_size, struct rte_ibmgmt_error *error);

/* The outcome of a command, from the call's positive errno and the output, which began zeroed. */
int ibmgmt_command_result(const char *name, const char *device, int cause, const void *out,
			  struct rte_ibmgmt_error *error);

int ibmgmt_command_caps(const struct ibmgmt_route *route, enum cap_type type,
			struct command_output *out, struct rte_ibmgmt_error *error);

#endif /* IBMGMT_COMMAND_H */
