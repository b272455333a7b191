/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The attributes PortInfo (IBA 14.2.5.6) and Mellanox's ExtendedPortInfo, which reports FDR10.
 * libibmad encodes the fields.
 */

#include <infiniband/mad.h>
#include <string.h>

#include "fabric/fabric.h"

#define GET(info, name) mad_get_field((void *)(info), 0, IB_PORT_##name##_F)
#define PUT(info, name, value) mad_set_field(info, 0, IB_PORT_##name##_F, value)

enum {
	/*
	 * The modifier's upper bits are not part of the port number: they announce SM capabilities.
	 */
	MODIFIER_PORT_MASK = 0xff,
	ALL_WIDTHS = 0xff, /* In LinkWidthEnabled, this enables every supported width. */
	NO_EXTENDED_SPEED = 30, /* In LinkSpeedExtEnabled, this disables the extended speeds. */
	BASE_SPEEDS = SPEED_SDR | SPEED_DDR | SPEED_QDR,
	EXTENDED_SPEEDS = SPEED_FDR | SPEED_EDR | SPEED_HDR | SPEED_NDR,
	/*
	 * The byte with LinkSpeedExtActive2, Supported2 and Enabled2. libibmad 44 lacks them; later
	 * versions of its fields.c place them at bits 449 to 455.
	 */
	XDR_BYTE = 56,
	XDR_ACTIVE = 1 << 5,
	XDR_SUPPORTED = 1 << 3,
	XDR_ENABLED = 1 << 0,
	VL_ARBITRATION_ENTRIES = 8,
	RESPONSE_TIME = 16, /* the time is 4.096 us times 2 to this power */
};

/* The SM may write these fields. The model stores them, and acts only on those of the M_Key. */
static const enum MAD_FIELDS stored_fields[] = {
	IB_PORT_VL_HIGH_LIMIT_F,  IB_PORT_VL_STALL_COUNT_F, IB_PORT_HOQ_LIFE_F,
	IB_PORT_LOCAL_PHYS_ERR_F, IB_PORT_OVERRUN_ERR_F,    IB_PORT_MKEY_LEASE_F,
	IB_PORT_MKEY_PROT_BITS_F,
};

void
port_info_reset(struct port *port)
{
	PUT(port->info, LINK_DOWN_DEF, PHYS_POLLING);
	PUT(port->info, VL_CAP, PORT_VL_CAP);
	PUT(port->info, OPER_VLS, PORT_VL_CAP);
	PUT(port->info, VL_ARBITRATION_HIGH_CAP, VL_ARBITRATION_ENTRIES);
	PUT(port->info, VL_ARBITRATION_LOW_CAP, VL_ARBITRATION_ENTRIES);
	PUT(port->info, MTU_CAP, IBV_MTU_4096);
	if (port == port->node->end_port) {
		PUT(port->info, GUID_CAP, node_guid_cap(port->node));
		PUT(port->info, RESP_TIME_VAL, RESPONSE_TIME);
	}
}

/* Bit 0 of LinkSpeedExt is FDR, so dividing by SPEED_FDR shifts the set into place. */
static unsigned int
extended(unsigned int speed_set)
{
	return (speed_set & EXTENDED_SPEEDS) / SPEED_FDR;
}

/* A speed field that is too old for the active speed shows the highest one that it can express. */
static void
describe_link(const struct port *port, uint8_t *data)
{
	unsigned int speed = port->shared->speed;

	PUT(data, LINK_WIDTH_SUPPORTED, port->widths_supported);
	PUT(data, LINK_WIDTH_ENABLED, port->widths_enabled);
	PUT(data, LINK_WIDTH_ACTIVE, port->shared->width);
	PUT(data, LINK_SPEED_SUPPORTED, port->speeds_supported & BASE_SPEEDS);
	PUT(data, LINK_SPEED_ENABLED, port->speeds_enabled & BASE_SPEEDS);
	PUT(data, LINK_SPEED_ACTIVE, speed < SPEED_QDR ? speed : SPEED_QDR);
	PUT(data, LINK_SPEED_EXT_SUPPORTED, extended(port->speeds_supported));
	PUT(data, LINK_SPEED_EXT_ENABLED, extended(port->speeds_enabled));
	PUT(data, LINK_SPEED_EXT_ACTIVE, extended(speed < SPEED_NDR ? speed : SPEED_NDR));
	data[XDR_BYTE] = (speed == SPEED_XDR ? XDR_ACTIVE : 0) |
			 (port->speeds_supported & SPEED_XDR ? XDR_SUPPORTED | XDR_ENABLED : 0);
}

static void
describe(const struct port *port, const struct smp_query *query)
{
	const struct lab_port *shared = port->shared;
	uint8_t *data = query->data;

	memcpy(data, port->info, sizeof(port->info));
	if (query->hide_mkey)
		mad_set_field64(data, 0, IB_PORT_MKEY_F, 0);
	mad_set_field64(data, 0, IB_PORT_GID_PREFIX_F, shared->gid_prefix);
	PUT(data, LID, shared->lid);
	PUT(data, LMC, shared->lmc);
	PUT(data, SMLID, shared->sm_lid);
	PUT(data, SMSL, shared->sm_sl);
	PUT(data, CAPMASK, shared->cap_mask);
	PUT(data, CAPMASK2, shared->cap_mask2);
	PUT(data, LOCAL_PORT, query->entry->number);
	PUT(data, STATE, shared->state);
	PUT(data, PHYS_STATE, shared->phys_state);
	PUT(data, NEIGHBOR_MTU, shared->active_mtu);
	PUT(data, INIT_TYPE_REPLY, shared->init_type_reply);
	PUT(data, SUBN_TIMEOUT, shared->subnet_timeout);
	PUT(data, PART_EN_INB, shared->filters_inbound);
	PUT(data, PART_EN_OUTB, shared->filters_outbound);
	PUT(data, PKEY_VIOL, counter_get(shared, COUNTER_pkey_violations));
	PUT(data, QKEY_VIOL, counter_get(shared, COUNTER_qkey_violations));
	describe_link(port, data);
}

static bool
is_valid(const struct port *port, const uint8_t *set)
{
	unsigned int state = GET(set, STATE), phys_state = GET(set, PHYS_STATE);
	unsigned int width_set = GET(set, LINK_WIDTH_ENABLED), lid = GET(set, LID);

	if (port == port->node->end_port &&
	    ((lid >= FIRST_MULTICAST_LID && lid != port->shared->lid) ||
	     GET(set, SMLID) >= FIRST_MULTICAST_LID))
		return false;
	/* The switch's port 0 has no link, so its link fields are ignored. */
	if (port->number == 0)
		return true;
	/* A Set may only take a port down, or one step up to Armed or Active. */
	if (state > IBV_PORT_DOWN && (state == IBV_PORT_INIT || state > IBV_PORT_ACTIVE ||
				      state != port->shared->state + 1u))
		return false;
	return (phys_state == 0 || phys_state == PHYS_POLLING || phys_state == PHYS_DISABLED) &&
	       (width_set == ALL_WIDTHS || (width_set & ~port->widths_supported) == 0) &&
	       GET(set, NEIGHBOR_MTU) >= IBV_MTU_256 && GET(set, NEIGHBOR_MTU) <= IBV_MTU_4096 &&
	       GET(set, OPER_VLS) <= PORT_VL_CAP;
}

/* Neither mlx5_ib (handle_port_change()) nor mlx4_ib raises an event for a new SM LID. */
static void
set_addresses(struct port *port, const uint8_t *set)
{
	uint64_t prefix = mad_get_field64((void *)set, 0, IB_PORT_GID_PREFIX_F);
	struct lab_port *shared = port->shared;

	if (shared->lid != GET(set, LID) || shared->lmc != GET(set, LMC))
		port_raise(port, IBV_EVENT_LID_CHANGE);
	if (shared->gid_prefix != prefix)
		port_raise(port, IBV_EVENT_GID_CHANGE);
	if (GET(set, CLIENT_REREG))
		port_raise(port, IBV_EVENT_CLIENT_REREGISTER);
	mad_set_field64(port->info, 0, IB_PORT_MKEY_F,
			mad_get_field64((void *)set, 0, IB_PORT_MKEY_F));
	shared->gid_prefix = prefix;
	shared->lid = GET(set, LID);
	shared->lmc = GET(set, LMC);
	shared->sm_lid = GET(set, SMLID);
	shared->sm_sl = GET(set, SMSL);
	shared->subnet_timeout = GET(set, SUBN_TIMEOUT);
	shared->init_type_reply = GET(set, INIT_TYPE_REPLY);
	if (GET(set, MKEY_VIOL) == 0)
		PUT(port->info, MKEY_VIOL, 0);
	if (GET(set, PKEY_VIOL) == 0)
		shared->counters[COUNTER_pkey_violations] = 0;
	if (GET(set, QKEY_VIOL) == 0)
		shared->counters[COUNTER_qkey_violations] = 0;
}

/*
 * Among the speeds in `group`, enable only `wanted`. This takes effect at the next link training.
 */
static void
enable_speeds(struct port *port, unsigned int group, unsigned int wanted)
{
	port->speeds_enabled =
		(port->speeds_enabled & ~group) | (wanted & group & port->speeds_supported);
}

/* Apply the link fields of a Set. In most of them, 0 means no change. */
static void
set_link(struct port *port, const uint8_t *set)
{
	unsigned int state = GET(set, STATE), phys_state = GET(set, PHYS_STATE);
	unsigned int extended_set = GET(set, LINK_SPEED_EXT_ENABLED);

	port->shared->active_mtu = GET(set, NEIGHBOR_MTU);
	if (port->node->device == NULL) {
		port->shared->filters_inbound = GET(set, PART_EN_INB);
		port->shared->filters_outbound = GET(set, PART_EN_OUTB);
	}
	if (GET(set, OPER_VLS) != 0)
		PUT(port->info, OPER_VLS, GET(set, OPER_VLS));
	if (GET(set, LINK_WIDTH_ENABLED) != 0)
		port->widths_enabled = GET(set, LINK_WIDTH_ENABLED) & port->widths_supported;
	if (GET(set, LINK_SPEED_ENABLED) != 0)
		enable_speeds(port, BASE_SPEEDS, GET(set, LINK_SPEED_ENABLED));
	if (extended_set != 0)
		enable_speeds(port, EXTENDED_SPEEDS,
			      extended_set == NO_EXTENDED_SPEED ? 0 : extended_set * SPEED_FDR);
	if (phys_state != 0)
		port->disabled = phys_state == PHYS_DISABLED;
	if (phys_state != 0 || state == IBV_PORT_DOWN)
		port_retrain(port);
	else if (state != IBV_PORT_NOP)
		port_set_state(port, state);
}

uint16_t
port_info(const struct smp_query *query)
{
	struct port *port = node_port(query->node, query->modifier & MODIFIER_PORT_MASK);
	const uint8_t *set = query->set;
	bool valid;

	if (port == NULL)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	valid = set == NULL || is_valid(port, set);
	if (set != NULL && valid) {
		for (size_t i = 0; i < ARRAY_SIZE(stored_fields); i++)
			mad_set_field(port->info, 0, stored_fields[i],
				      mad_get_field((void *)set, 0, stored_fields[i]));
		if (port == port->node->end_port)
			set_addresses(port, set);
		if (port->number != 0)
			set_link(port, set);
	}
	describe(port, query);
	if (set != NULL && valid)
		PUT(query->data, CLIENT_REREG, GET(set, CLIENT_REREG));
	return valid ? 0 : UMAD_STATUS_INVALID_ATTR_VALUE;
}

uint16_t
extended_port_info(const struct smp_query *query)
{
	struct port *port = node_port(query->node, query->modifier & MODIFIER_PORT_MASK);

	if (port == NULL)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	if (query->set != NULL)
		enable_speeds(port, SPEED_FDR10,
			      SPEED_FDR10 * mad_get_field((void *)query->set, 0,
							  IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F));
	mad_set_field(query->data, 0, IB_MLNX_EXT_PORT_LINK_SPEED_SUPPORTED_F,
		      (port->speeds_supported & SPEED_FDR10) != 0);
	mad_set_field(query->data, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F,
		      (port->speeds_enabled & SPEED_FDR10) != 0);
	mad_set_field(query->data, 0, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F,
		      port->shared->speed == SPEED_FDR10);
	return 0;
}
