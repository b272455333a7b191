/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>
#include <rte_vxlan.h>

#include "device/command.h"
#include "device/devx.h"

#define NIC_VPORT(name) IFC_FIELD(query_nic_vport_context_out, nic_vport_context.name)
#define HCA_VPORT(name) IFC_FIELD(query_hca_vport_context_out, hca_vport_context.name)
#define VPORT_COUNTER(path) IFC_FIELD(query_vport_counter_out, path)

struct query {
	const char *name;
	uint16_t opcode;
	uint16_t in_size;
	uint16_t out_size;
	struct field port_num; /* of no width if the command names no port */
};

#define QUERY(command, layout) \
	.name = #command, .opcode = MLX5_CMD_OP_##command, .in_size = IFC_SIZE(layout##_in), \
	.out_size = IFC_SIZE(layout##_out)

static const struct query nic_vport = {QUERY(QUERY_NIC_VPORT_CONTEXT, query_nic_vport_context)};
static const struct query hca_vport = {QUERY(QUERY_HCA_VPORT_CONTEXT, query_hca_vport_context),
				       .port_num = IFC_FIELD(query_hca_vport_context_in, port_num)};
static const struct query vport_counter = {QUERY(QUERY_VPORT_COUNTER, query_vport_counter),
					   .port_num = IFC_FIELD(query_vport_counter_in, port_num)};

/* Ask about our own vport. The `clear` bit stays 0: counters belong to every user of the function.
 */
static int
run_query(struct rte_ibmgmt_port *port, const struct query *query, struct command_output *out,
	  struct rte_ibmgmt_error *error)
{
	uint8_t in[IFC_SIZE(query_vport_counter_in)] = {0};

	field_set(in, IN_OPCODE, query->opcode);
	if (port->two_port_function)
		field_set(in, query->port_num, port->info.port_num);
	return ibmgmt_command_run(&DEVX_ROUTE(port), query->name, in, query->in_size, out,
				  query->out_size, error);
}

void
ibmgmt_devx_probe(struct rte_ibmgmt_port *port)
{
	struct rte_ibmgmt_port_info *info = &port->info;
	struct command_output out = {0};

	if (ibmgmt_command_caps(&DEVX_ROUTE(port), MLX5_CAP_GENERAL, &out, NULL) != 0)
		return;
	port->two_port_function = field_get(out.bytes, GENERAL_CAP(num_ports)) == 2;

	if (info->link_layer == RTE_IBMGMT_LINK_ETHERNET) {
		/* The GID table, where a port GUID is usually read, is empty while RoCE is off. */
		if (info->port_guid == 0 && run_query(port, &nic_vport, &out, NULL) == 0)
			info->port_guid = field_get(out.bytes, NIC_VPORT(port_guid));
	} else if (field_get(out.bytes, GENERAL_CAP(ib_virt)) &&
		   run_query(port, &hca_vport, &out, NULL) == 0) {
		port->has_smi = field_get(out.bytes, HCA_VPORT(has_smi));
		if (info->port_guid == 0)
			info->port_guid = field_get(out.bytes, HCA_VPORT(port_guid));
	}
}

static const struct {
	struct field packets, octets;
} vport_traffic[VPORT_TRAFFIC_KINDS] = {
	[VPORT_RX_IB_UNICAST] = {VPORT_COUNTER(received_ib_unicast.packets),
				 VPORT_COUNTER(received_ib_unicast.octets)},
	[VPORT_TX_IB_UNICAST] = {VPORT_COUNTER(transmitted_ib_unicast.packets),
				 VPORT_COUNTER(transmitted_ib_unicast.octets)},
	[VPORT_RX_IB_MULTICAST] = {VPORT_COUNTER(received_ib_multicast.packets),
				   VPORT_COUNTER(received_ib_multicast.octets)},
	[VPORT_TX_IB_MULTICAST] = {VPORT_COUNTER(transmitted_ib_multicast.packets),
				   VPORT_COUNTER(transmitted_ib_multicast.octets)},
};

int
ibmgmt_devx_vport_counters(struct rte_ibmgmt_port *port, uint64_t counters[VPORT_COUNTERS],
			   struct rte_ibmgmt_error *error)
{
	struct command_output out;
	int ret = run_query(port, &vport_counter, &out, error);

	if (ret != 0)
		return ret;
	for (size_t i = 0; i < VPORT_TRAFFIC_KINDS; i++) {
		counters[VPORT_PACKETS(i)] = field_get(out.bytes, vport_traffic[i].packets);
		counters[VPORT_OCTETS(i)] = field_get(out.bytes, vport_traffic[i].octets);
	}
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
	/* By min_wqe_inline_mode. The reserved mode gets what the deepest one needs. */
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
	int ret = ibmgmt_command_caps(&DEVX_ROUTE(port), MLX5_CAP_ETHERNET_OFFLOADS, &out, error);

	if (ret != 0)
		return ret;
	switch (field_get(out.bytes,
			  IFC_FIELD(query_hca_cap_out,
				    per_protocol_networking_offload_caps.wqe_inline_mode))) {
	case MLX5_CAP_INLINE_MODE_NOT_REQUIRED:
		return 0;
	case MLX5_CAP_INLINE_MODE_VPORT_CONTEXT:
		ret = run_query(port, &nic_vport, &out, error);
		return ret != 0 ? ret :
				  vport_sizes[field_get(out.bytes, NIC_VPORT(min_wqe_inline_mode))];
	default:
		return L2;
	}
}
