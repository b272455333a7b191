/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "device/command.h"
#include "device/devx.h"

static const struct field cap_ib_virt = {0x1a2, 1};
static const struct field cap_num_ports = {0x1b8, 8};
static const struct field eth_cap_wqe_inline_mode = {0x12, 2};
static const struct field nic_vport_min_wqe_inline_mode = {0x5, 3};
static const struct field nic_vport_port_guid = {0x180, 64};
static const struct field hca_vport_has_smi = {0x101, 1};
static const struct field hca_vport_port_guid = {0x180, 64};

struct query {
	const char *name;
	uint16_t opcode;
	uint16_t in_size;
	uint16_t context_size;
	bool names_port;
};

#define MAX_IN_SIZE 32

static const struct query nic_vport = {"QUERY_NIC_VPORT_CONTEXT", OPCODE_QUERY_NIC_VPORT_CONTEXT,
				       16, 256, false};
static const struct query hca_vport = {"QUERY_HCA_VPORT_CONTEXT", OPCODE_QUERY_HCA_VPORT_CONTEXT,
				       16, 512, true};
static const struct query vport_counter = {"QUERY_VPORT_COUNTER", OPCODE_QUERY_VPORT_COUNTER, 32,
					   512, true};

enum wqe_inline_mode {
	INLINE_L2,
	INLINE_AS_VPORT_SAYS,
	INLINE_NOT_REQUIRED
};

int
ibmgmt_devx_command(struct rte_ibmgmt_port *port, const void *in, size_t in_size, void *out,
		    size_t out_size, struct rte_ibmgmt_error *error)
{
	char name[sizeof("command 0xffff")];

	if (in_size < HEADER_SIZE || out_size < HEADER_SIZE)
		return ibmgmt_fail(error, -EINVAL, "a firmware command has at least %d bytes",
				   HEADER_SIZE);
	snprintf(name, sizeof(name), "command %#x", (uint16_t)field_get(in, in_opcode));
	return ibmgmt_command_run(&DEVX_ROUTE(port), name, in, in_size, out, out_size, error);
}

/* Ask about our own vport. The `clear` bit stays 0: counters belong to every user of the function.
 */
static int
run_query(struct rte_ibmgmt_port *port, const struct query *query, struct command_output *out,
	  struct rte_ibmgmt_error *error)
{
	uint8_t in[MAX_IN_SIZE] = {0};

	field_set(in, in_opcode, query->opcode);
	if (query->names_port && port->two_port_function)
		field_set(in, in_port_num, port->info.port_num);
	return ibmgmt_command_run(&DEVX_ROUTE(port), query->name, in, query->in_size, out,
				  HEADER_SIZE + query->context_size, error);
}

void
ibmgmt_devx_probe(struct rte_ibmgmt_port *port)
{
	struct rte_ibmgmt_port_info *info = &port->info;
	struct command_output out = {0};

	if (ibmgmt_command_caps(&DEVX_ROUTE(port), CAP_GENERAL, &out, NULL) != 0)
		return;
	port->two_port_function = field_get(out.context, cap_num_ports) == 2;

	if (info->link_layer == RTE_IBMGMT_LINK_ETHERNET) {
		/* The GID table, where a port GUID is usually read, is empty while RoCE is off. */
		if (info->port_guid == 0 && run_query(port, &nic_vport, &out, NULL) == 0)
			info->port_guid = field_get(out.context, nic_vport_port_guid);
	} else if (field_get(out.context, cap_ib_virt) &&
		   run_query(port, &hca_vport, &out, NULL) == 0) {
		port->has_smi = field_get(out.context, hca_vport_has_smi);
		if (info->port_guid == 0)
			info->port_guid = field_get(out.context, hca_vport_port_guid);
	}
}

int
ibmgmt_devx_vport_counters(struct rte_ibmgmt_port *port, uint64_t counters[VPORT_COUNTERS],
			   struct rte_ibmgmt_error *error)
{
	struct command_output out;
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
	struct command_output out = {0};
	int ret = ibmgmt_command_caps(&DEVX_ROUTE(port), CAP_ETHERNET, &out, error);

	if (ret != 0)
		return ret;
	switch (field_get(out.context, eth_cap_wqe_inline_mode)) {
	case INLINE_NOT_REQUIRED:
		return 0;
	case INLINE_AS_VPORT_SAYS:
		ret = run_query(port, &nic_vport, &out, error);
		return ret != 0 ?
			       ret :
			       vport_sizes[field_get(out.context, nic_vport_min_wqe_inline_mode)];
	default:
		return L2;
	}
}
