/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The performance management agent (PMA) of the adapters and the switch: IBA 16.1.3 and 16.1.4.
 * libibmad encodes the fields. Linux has the layouts as struct ib_pma_portcounters and struct
 * ib_pma_portcounters_ext.
 */

#include <infiniband/mad.h>
#include <string.h>

#include "fabric/fabric.h"

enum {
	CLASS_VERSION = 1,
	RESPONSE_TIME = 18,
	CAP_ALL_PORT_SELECT = 1 << 8,
	CAP_EXTENDED_WIDTH = 1 << 9,
	CAP_XMIT_WAIT = 1 << 12,
	CAP2_EXTENDED_ERRORS = 1 << 1,
	ALL_PORTS = 0xff,
	/* The bits of CounterSelect2 are numbered on from those of CounterSelect. */
	SELECT2 = 16,
	/* In the tables below, enum traffic is numbered on from enum counter. */
	TRAFFIC = COUNTERS,
};

struct field {
	enum MAD_FIELDS name;
	unsigned int counter;
	uint8_t bits;
	uint8_t select;
};

static const struct field basic_fields[] = {
	{IB_PC_ERR_SYM_F, COUNTER_symbol_error, 16, 0},
	{IB_PC_LINK_RECOVERS_F, COUNTER_link_error_recovery, 8, 1},
	{IB_PC_LINK_DOWNED_F, COUNTER_link_downed, 8, 2},
	{IB_PC_ERR_RCV_F, COUNTER_port_rcv_errors, 16, 3},
	{IB_PC_ERR_PHYSRCV_F, COUNTER_port_rcv_remote_physical_errors, 16, 4},
	{IB_PC_ERR_SWITCH_REL_F, COUNTER_port_rcv_switch_relay_errors, 16, 5},
	{IB_PC_XMT_DISCARDS_F, COUNTER_port_xmit_discards, 16, 6},
	{IB_PC_ERR_XMTCONSTR_F, COUNTER_port_xmit_constraint_errors, 8, 7},
	{IB_PC_ERR_RCVCONSTR_F, COUNTER_port_rcv_constraint_errors, 8, 8},
	{IB_PC_ERR_LOCALINTEG_F, COUNTER_local_link_integrity_errors, 4, 9},
	{IB_PC_ERR_EXCESS_OVR_F, COUNTER_excessive_buffer_overrun_errors, 4, 10},
	{IB_PC_VL15_DROPPED_F, COUNTER_VL15_dropped, 16, 11},
	{IB_PC_XMT_BYTES_F, TRAFFIC + TRAFFIC_XMIT_DATA, 32, 12},
	{IB_PC_RCV_BYTES_F, TRAFFIC + TRAFFIC_RCV_DATA, 32, 13},
	{IB_PC_XMT_PKTS_F, TRAFFIC + TRAFFIC_XMIT_PACKETS, 32, 14},
	{IB_PC_RCV_PKTS_F, TRAFFIC + TRAFFIC_RCV_PACKETS, 32, 15},
	{IB_PC_XMT_WAIT_F, COUNTER_port_xmit_wait, 32, SELECT2},
	{IB_NO_FIELD, 0, 0, 0},
};

static const struct field extended_fields[] = {
	{IB_PC_EXT_XMT_BYTES_F, TRAFFIC + TRAFFIC_XMIT_DATA, 64, 0},
	{IB_PC_EXT_RCV_BYTES_F, TRAFFIC + TRAFFIC_RCV_DATA, 64, 1},
	{IB_PC_EXT_XMT_PKTS_F, TRAFFIC + TRAFFIC_XMIT_PACKETS, 64, 2},
	{IB_PC_EXT_RCV_PKTS_F, TRAFFIC + TRAFFIC_RCV_PACKETS, 64, 3},
	{IB_PC_EXT_XMT_UPKTS_F, TRAFFIC + TRAFFIC_UNICAST_XMIT, 64, 4},
	{IB_PC_EXT_RCV_UPKTS_F, TRAFFIC + TRAFFIC_UNICAST_RCV, 64, 5},
	{IB_PC_EXT_XMT_MPKTS_F, TRAFFIC + TRAFFIC_MULTICAST_XMIT, 64, 6},
	{IB_PC_EXT_RCV_MPKTS_F, TRAFFIC + TRAFFIC_MULTICAST_RCV, 64, 7},
	{IB_PC_EXT_ERR_SYM_F, COUNTER_symbol_error, 64, SELECT2},
	{IB_PC_EXT_LINK_RECOVERS_F, COUNTER_link_error_recovery, 64, SELECT2 + 1},
	{IB_PC_EXT_LINK_DOWNED_F, COUNTER_link_downed, 64, SELECT2 + 2},
	{IB_PC_EXT_ERR_RCV_F, COUNTER_port_rcv_errors, 64, SELECT2 + 3},
	{IB_PC_EXT_ERR_PHYSRCV_F, COUNTER_port_rcv_remote_physical_errors, 64, SELECT2 + 4},
	{IB_PC_EXT_ERR_SWITCH_REL_F, COUNTER_port_rcv_switch_relay_errors, 64, SELECT2 + 5},
	{IB_PC_EXT_XMT_DISCARDS_F, COUNTER_port_xmit_discards, 64, SELECT2 + 6},
	{IB_PC_EXT_ERR_XMTCONSTR_F, COUNTER_port_xmit_constraint_errors, 64, SELECT2 + 7},
	{IB_PC_EXT_ERR_RCVCONSTR_F, COUNTER_port_rcv_constraint_errors, 64, SELECT2 + 8},
	{IB_PC_EXT_ERR_LOCALINTEG_F, COUNTER_local_link_integrity_errors, 64, SELECT2 + 9},
	{IB_PC_EXT_ERR_EXCESS_OVR_F, COUNTER_excessive_buffer_overrun_errors, 64, SELECT2 + 10},
	{IB_PC_EXT_VL15_DROPPED_F, COUNTER_VL15_dropped, 64, SELECT2 + 11},
	{IB_PC_EXT_XMT_WAIT_F, COUNTER_port_xmit_wait, 64, SELECT2 + 12},
	{IB_NO_FIELD, 0, 0, 0},
};

static uint16_t
class_port_info(const struct node *node, uint8_t *data)
{
	memset(data, 0, UMAD_LEN_DM_DATA);
	mad_set_field(data, 0, IB_CPI_BASEVER_F, UMAD_BASE_VERSION);
	mad_set_field(data, 0, IB_CPI_CLASSVER_F, CLASS_VERSION);
	mad_set_field(data, 0, IB_CPI_CAPMASK_F,
		      CAP_EXTENDED_WIDTH | CAP_XMIT_WAIT |
			      (node->device == NULL ? CAP_ALL_PORT_SELECT : 0));
	mad_set_field(data, 0, IB_CPI_CAPMASK2_F, CAP2_EXTENDED_ERRORS);
	mad_set_field(data, 0, IB_CPI_RESP_TIME_VALUE_F, RESPONSE_TIME);
	return 0;
}

static uint64_t
read_counter(struct lab_port *port, unsigned int counter, bool clear)
{
	if (clear && counter >= TRAFFIC)
		traffic_set(port, counter - TRAFFIC, 0);
	else if (clear)
		port->counters[counter] = 0;
	return counter >= TRAFFIC ? traffic_get(port, counter - TRAFFIC) : port->counters[counter];
}

/*
 * Answer PortCounters or PortCountersExtended, whose selectors are at the same offsets. A Set
 * clears the selected counters. Each counter saturates at the width of its field.
 */
static uint16_t
port_counters(struct node *node, uint8_t *data, bool set, const struct field *fields,
	      enum MAD_FIELDS select2)
{
	unsigned int first = mad_get_field(data, 0, IB_PC_PORT_SELECT_F), last = first;
	uint64_t selected = mad_get_field(data, 0, IB_PC_COUNTER_SELECT_F) |
			    (uint64_t)mad_get_field(data, 0, select2) << SELECT2;

	if (first == ALL_PORTS && node->device == NULL) {
		first = 1;
		last = SWITCH_PORTS;
	} else if (node_port(node, first) == NULL) {
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	}
	for (const struct field *field = fields; field->name != IB_NO_FIELD; field++) {
		uint64_t sum = 0, max = UINT64_MAX >> (64 - field->bits);

		for (unsigned int number = first; number <= last; number++) {
			uint64_t value =
				read_counter(node_port(node, number)->shared, field->counter,
					     set && (selected >> field->select & 1));

			sum = value > max - sum ? max : sum + value;
		}
		if (field->bits == 64)
			mad_set_field64(data, 0, field->name, sum);
		else
			mad_set_field(data, 0, field->name, sum);
	}
	return 0;
}

static uint16_t
execute(struct node *node, struct umad_dm_packet *mad)
{
	bool set = mad->mad_hdr.method == UMAD_METHOD_SET;

	if (mad->mad_hdr.class_version != CLASS_VERSION)
		return UMAD_STATUS_BAD_VERSION;
	switch (be16toh(mad->mad_hdr.attr_id)) {
	case UMAD_ATTR_CLASS_PORT_INFO:
		return set ? UMAD_STATUS_ATTR_NOT_SUPPORTED : class_port_info(node, mad->data);
	case IB_GSI_PORT_COUNTERS:
		return port_counters(node, mad->data, set, basic_fields, IB_PC_COUNTER_SELECT2_F);
	case IB_GSI_PORT_COUNTERS_EXT:
		return port_counters(node, mad->data, set, extended_fields,
				     IB_PC_EXT_COUNTER_SELECT2_F);
	default:
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	}
}

uint16_t
pma_process(struct node *node, struct mad *mad)
{
	return execute(node, &mad->gmp);
}
