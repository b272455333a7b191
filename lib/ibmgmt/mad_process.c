/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * rte_ibmgmt_mad_process(): passing a MAD to the local port's agents. The rules are those of
 * mlx5_ib_process_mad() in Linux's drivers/infiniband/hw/mlx5/mad.c.
 */

#include <string.h>

#include <rte_byteorder.h>

#include "counters/counter_table.h"
#include "mad/message.h"
#include "mad/perf.h"

/* These are MLX5_IB_VENDOR_CLASS1 and MLX5_IB_VENDOR_CLASS2 in that file. */
#define CLASS_MELLANOX_1 0x09
#define CLASS_MELLANOX_2 0x0a

static bool
is_for_agents(const struct umad_hdr *header)
{
	const bool get_or_set =
		header->method == UMAD_METHOD_GET || header->method == UMAD_METHOD_SET;

	switch (header->mgmt_class) {
	case UMAD_CLASS_SUBN_LID_ROUTED:
	case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
		/* Only a subnet manager answers SMInfo. */
		return (get_or_set || header->method == UMAD_METHOD_TRAP_REPRESS) &&
		       header->attr_id != RTE_BE16(UMAD_SM_ATTR_SM_INFO);
	case UMAD_CLASS_PERF_MGMT:
	case CLASS_MELLANOX_1:
	case CLASS_MELLANOX_2:
	case UMAD_CLASS_CONG_MGMT:
		return get_or_set;
	default:
		return false;
	}
}

/* Returns false if the host lacks the counters, because a MAD cannot mark a field as unknown. */
static bool
answer_perf_get(struct rte_ibmgmt_port *port, union ibmgmt_mad *mad)
{
	const uint16_t attribute = rte_be_to_cpu_16(mad->header.attr_id);
	const uint8_t port_select = ibmgmt_field(mad->perf.data, IB_PC_PORT_SELECT_F);
	const unsigned int essential = attribute == PERF_ATTR_COUNTERS ?
					       RTE_IBMGMT_PERF_SYMBOL_ERRORS :
					       RTE_IBMGMT_PERF_XMIT_DATA;
	struct rte_ibmgmt_perf perf;

	if (!ibmgmt_perf_from_host(port, &perf) || (perf.valid & 1U << essential) == 0)
		return false;
	mad->header.status = 0;
	memset(mad->perf.data, 0, sizeof(mad->perf.data));
	switch (attribute) {
	case PERF_ATTR_COUNTERS:
	case PERF_ATTR_COUNTERS_EXT:
		mad_set_field(mad->perf.data, 0, IB_PC_PORT_SELECT_F, port_select);
		/* fall through */
	case UMAD_ATTR_CLASS_PORT_INFO:
		ibmgmt_perf_encode(attribute, &perf, mad->perf.data);
		break;
	default:
		/* Linux answers these as if they were PortCounters. */
		mad->header.status = RTE_BE16(UMAD_STATUS_ATTR_NOT_SUPPORTED);
	}
	return true;
}

/* The reply keeps the request's transaction ID and route, by which it will travel back. */
static int
answer_by_hardware(struct rte_ibmgmt_port *port, union ibmgmt_mad *mad,
		   struct rte_ibmgmt_error *error)
{
	union ibmgmt_mad answer = {0};
	int ret = ibmgmt_mad_relay(port, &mad->packet, &answer.packet, error);

	if (ret != 0)
		return ret;
	mad->header.status = answer.header.status;
	if (!ibmgmt_class_is_smp(mad->header.mgmt_class)) {
		memcpy(mad->packet.data, answer.packet.data, sizeof(mad->packet.data));
		return 0;
	}
	memcpy(mad->smp.data, answer.smp.data, sizeof(mad->smp.data));
	mad->header.status &= ~RTE_BE16(UMAD_SMP_DIRECTION);
	if (mad->header.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		mad->header.status |= RTE_BE16(UMAD_SMP_DIRECTION);
	return 0;
}

int
rte_ibmgmt_mad_process(struct rte_ibmgmt_port *port, uint16_t slid, const void *in, void *out,
		       struct rte_ibmgmt_error *error)
{
	union ibmgmt_mad mad;
	int ret = 0;

	memcpy(&mad, in, sizeof(mad));
	if (mad.header.method == UMAD_METHOD_TRAP && slid == 0)
		return RTE_IBMGMT_MAD_CONSUMED;
	if (!is_for_agents(&mad.header))
		return RTE_IBMGMT_MAD_PASS;
	if (mad.header.mgmt_class != UMAD_CLASS_PERF_MGMT || mad.header.method != UMAD_METHOD_GET ||
	    !answer_perf_get(port, &mad))
		ret = answer_by_hardware(port, &mad, error);
	if (ret != 0)
		return ret;
	if (mad.header.method == UMAD_METHOD_TRAP_REPRESS)
		return RTE_IBMGMT_MAD_CONSUMED;
	mad.header.method = UMAD_METHOD_GET_RESP;
	memcpy(out, &mad, sizeof(mad));
	return RTE_IBMGMT_MAD_REPLY;
}
