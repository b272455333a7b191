/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <limits.h>
#include <string.h>

#include <infiniband/mlx5dv.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "device/devx.h"

/* A big-endian field, in bits from the start of its command or context. */
struct field {
	uint16_t offset;
	uint8_t width;
};

static const struct field in_opcode = {0x0, 16};
static const struct field in_op_mod = {0x30, 16};
static const struct field in_port_num = {0x4c, 4};
static const struct field out_status = {0x0, 8};
static const struct field out_syndrome = {0x20, 32};

static const struct field cap_ib_virt = {0x1a2, 1};
static const struct field cap_num_ports = {0x1b8, 8};
static const struct field eth_cap_wqe_inline_mode = {0x12, 2};
static const struct field nic_vport_min_wqe_inline_mode = {0x5, 3};
static const struct field nic_vport_port_guid = {0x180, 64};
static const struct field hca_vport_has_smi = {0x101, 1};
static const struct field hca_vport_port_guid = {0x180, 64};

#define HEADER_SIZE 16 /* of every output, ahead of its context */

struct query {
	const char *name;
	uint16_t opcode;
	uint16_t op_mod;
	uint16_t in_size;
	uint16_t context_size;
	bool names_port;
};

#define MAX_IN_SIZE 32
#define CAP_SIZE 4096
#define CAP_CURRENT(type) ((type) << 1 | 1)

static const struct query general_caps = {"QUERY_HCA_CAP", 0x100, CAP_CURRENT(0), 16,
					  CAP_SIZE,	   false};
static const struct query ethernet_caps = {"QUERY_HCA_CAP", 0x100, CAP_CURRENT(1), 16,
					   CAP_SIZE,	    false};
static const struct query nic_vport = {"QUERY_NIC_VPORT_CONTEXT", 0x754, 0, 16, 256, false};
static const struct query hca_vport = {"QUERY_HCA_VPORT_CONTEXT", 0x762, 0, 16, 512, true};
static const struct query vport_counter = {"QUERY_VPORT_COUNTER", 0x770, 0, 32, 512, true};

struct output {
	uint8_t header[HEADER_SIZE];
	uint8_t context[CAP_SIZE];
};

enum wqe_inline_mode {
	INLINE_L2,
	INLINE_AS_VPORT_SAYS,
	INLINE_NOT_REQUIRED
};

static uint64_t
get(const uint8_t *bytes, struct field field)
{
	uint64_t value = 0;

	for (unsigned int bit = field.offset; bit < field.offset + field.width; bit++)
		value = value << 1 | (bytes[bit / CHAR_BIT] >> (7 - bit % CHAR_BIT) & 1);
	return value;
}

/* The field must be zero so far. */
static void
set(uint8_t *bytes, struct field field, uint64_t value)
{
	for (unsigned int bit = field.offset + field.width; bit-- > field.offset; value >>= 1)
		bytes[bit / CHAR_BIT] |= (value & 1) << (7 - bit % CHAR_BIT);
}

static const char *
status_name(unsigned int status)
{
	static const char *const names[] = {
		[0x1] = "internal error",     [0x2] = "bad operation",
		[0x3] = "bad parameter",      [0x4] = "bad system state",
		[0x5] = "bad resource",	      [0x6] = "resource busy",
		[0x7] = "not ready",	      [0x8] = "limits exceeded",
		[0x9] = "bad resource state", [0xa] = "bad index",
		[0xf] = "no resources",	      [0x50] = "bad input length",
		[0x51] = "bad output length",
	};

	return status < RTE_DIM(names) && names[status] != NULL ? names[status] : "unknown error";
}

static int
run_command(struct rte_ibmgmt_port *port, const char *name, const void *in, size_t in_size,
	    void *out, size_t out_size, struct rte_ibmgmt_error *error)
{
	unsigned int status;
	int ret;

	if (!port->has_devx)
		return ibmgmt_fail(
			error, -ENOTSUP,
			"%s needs DEVX, which %s does not offer: it takes an mlx5 device with recent firmware, and its uverbs node",
			name, port->info.device);
	memset(out, 0, out_size);
	ret = mlx5dv_devx_general_cmd(port->verbs, in, in_size, out, out_size);
	status = get(out, out_status);
	if (status != 0)
		return ibmgmt_fail(
			error, -EREMOTEIO, "%s on %s: %s (status %#x, syndrome %#" PRIx64 ")", name,
			port->info.device, status_name(status), status, get(out, out_syndrome));
	if (ret != 0)
		return ibmgmt_fail(error, -ret, "%s on %s: %s", name, port->info.device,
				   strerror(ret));
	return 0;
}

int
ibmgmt_devx_command(struct rte_ibmgmt_port *port, const void *in, size_t in_size, void *out,
		    size_t out_size, struct rte_ibmgmt_error *error)
{
	char name[sizeof("command 0xffff")];

	if (in_size < HEADER_SIZE || out_size < HEADER_SIZE)
		return ibmgmt_fail(error, -EINVAL, "a firmware command has at least %d bytes",
				   HEADER_SIZE);
	snprintf(name, sizeof(name), "command %#x", (uint16_t)get(in, in_opcode));
	return run_command(port, name, in, in_size, out, out_size, error);
}

/* Ask about our own vport. The `clear` bit stays 0: counters belong to every user of the function.
 */
static int
run_query(struct rte_ibmgmt_port *port, const struct query *query, struct output *out,
	  struct rte_ibmgmt_error *error)
{
	uint8_t in[MAX_IN_SIZE] = {0};

	set(in, in_opcode, query->opcode);
	set(in, in_op_mod, query->op_mod);
	if (query->names_port && port->two_port_function)
		set(in, in_port_num, port->info.port_num);
	return run_command(port, query->name, in, query->in_size, out,
			   HEADER_SIZE + query->context_size, error);
}

void
ibmgmt_devx_probe(struct rte_ibmgmt_port *port)
{
	struct rte_ibmgmt_port_info *info = &port->info;
	struct output out = {0};

	if (run_query(port, &general_caps, &out, NULL) != 0)
		return;
	port->two_port_function = get(out.context, cap_num_ports) == 2;

	if (info->link_layer == RTE_IBMGMT_LINK_ETHERNET) {
		/* The GID table, where a port GUID is usually read, is empty while RoCE is off. */
		if (info->port_guid == 0 && run_query(port, &nic_vport, &out, NULL) == 0)
			info->port_guid = get(out.context, nic_vport_port_guid);
	} else if (get(out.context, cap_ib_virt) && run_query(port, &hca_vport, &out, NULL) == 0) {
		port->has_smi = get(out.context, hca_vport_has_smi);
		if (info->port_guid == 0)
			info->port_guid = get(out.context, hca_vport_port_guid);
	}
}

int
ibmgmt_devx_vport_counters(struct rte_ibmgmt_port *port, uint64_t counters[VPORT_COUNTERS],
			   struct rte_ibmgmt_error *error)
{
	struct output out;
	int ret = run_query(port, &vport_counter, &out, error);

	if (ret != 0)
		return ret;
	memcpy(counters, out.context, VPORT_COUNTERS * sizeof(*counters));
	for (unsigned int i = 0; i < VPORT_COUNTERS; i++)
		counters[i] = rte_be_to_cpu_64(counters[i]);
	return 0;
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
	/* By min_wqe_inline_mode. 4 is reserved, and gets what the deepest mode needs. */
	static const uint8_t vport_sizes[8] = {0,	    L2,		 L3,	      L4,
					       TUNNEL + L4, TUNNEL + L2, TUNNEL + L3, TUNNEL + L4};
	struct output out = {0};
	int ret = run_query(port, &ethernet_caps, &out, error);

	if (ret != 0)
		return ret;
	switch (get(out.context, eth_cap_wqe_inline_mode)) {
	case INLINE_NOT_REQUIRED:
		return 0;
	case INLINE_AS_VPORT_SAYS:
		ret = run_query(port, &nic_vport, &out, error);
		return ret != 0 ? ret :
				  vport_sizes[get(out.context, nic_vport_min_wqe_inline_mode)];
	default:
		return L2;
	}
}
