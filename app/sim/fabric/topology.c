/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The nodes and cables of the fabric, and the state machine of a link. */

#include <stdio.h>
#include <string.h>

#include "fabric/fabric.h"

#define SWITCH_GUID UINT64_C(0x0002c903001be100)
#define DEFAULT_WIDTHS (WIDTH_1X | WIDTH_2X | WIDTH_4X)
#define MLX4_WIDTHS (WIDTH_1X | WIDTH_4X)
#define MLX4_SPEEDS ((SPEED_EDR - 1) & ~SPEED_FDR10)
#define DEFAULT_SPEEDS ((SPEED_XDR - 1) & ~SPEED_FDR10)

enum {
	CAP_MASK_COMMON = IBV_PORT_TRAP_SUP | IBV_PORT_SL_MAP_SUP | IBV_PORT_SYS_IMAGE_GUID_SUP |
			  IBV_PORT_EXTENDED_SPEEDS_SUP | IBV_PORT_CAP_MASK2_SUP |
			  IBV_PORT_CAP_MASK_NOTICE_SUP | 1 << 26 /* other local changes notice */,
	CAP_MASK_ADAPTER = CAP_MASK_COMMON | IBV_PORT_CM_SUP | IBV_PORT_CLIENT_REG_SUP,
	CAP_MASK2_COMMON = IBV_PORT_LINK_WIDTH_2X_SUP | IBV_PORT_LINK_SPEED_HDR_SUP |
			   IBV_PORT_LINK_SPEED_NDR_SUP,
	CAP_MASK2_XDR = 1 << 11 /* extended speeds 2 */ | 1 << 12,
	NO_PORT = 0xff,
};

const struct fabric_host *fabric_host;
static struct node nodes[LAB_DEVICES + 1];

struct node *
node_of(const struct lab_device *device)
{
	return &nodes[device != NULL ? lab_device_index(device) : LAB_DEVICES];
}

struct port *
node_port(struct node *node, unsigned int number)
{
	if (node->device != NULL)
		return number <= 1 ? node->end_port : NULL;
	return number <= SWITCH_PORTS ? &node->ports[number] : NULL;
}

void
port_raise(const struct port *port, enum ibv_event_type event)
{
	if (port->node->device != NULL)
		fabric_host->event(port->node->device, event);
}

void
port_set_state(struct port *port, enum ibv_port_state state)
{
	port->shared->state = state;
	/* mlx5_ib's handle_port_change() reports both Down and Init as a port error. */
	if (state != IBV_PORT_ARMED)
		port_raise(port,
			   state == IBV_PORT_ACTIVE ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
}

/* The best rate in `allowed` that does not exceed `limit`, or 0 if there is none. */
static unsigned int
negotiate(const struct rate *table, unsigned int limit, unsigned int allowed)
{
	for (ptrdiff_t i = rate_find(table, limit) - table; i >= 0; i--)
		if (table[i].code & allowed)
			return table[i].code;
	return 0;
}

/*
 * A port supports its default rates, and also the rate that `ctl link` or a profile gave the link.
 */
static void
set_supported_rates(struct port *port, unsigned int width, unsigned int speed)
{
	bool mlx4 = port->node->device != NULL && port->node->device->model.mlx4;
	unsigned int width_set = (mlx4 ? MLX4_WIDTHS : DEFAULT_WIDTHS) | width;
	unsigned int speed_set = (mlx4 ? MLX4_SPEEDS : DEFAULT_SPEEDS) | speed;

	if (port->widths_supported != width_set)
		port->widths_enabled = port->widths_supported = width_set;
	if (port->speeds_supported != speed_set)
		port->speeds_enabled = port->speeds_supported = speed_set;
	if (port->node->device != NULL && (!mlx4 || width == WIDTH_2X || speed > SPEED_EDR))
		port->shared->cap_mask2 =
			CAP_MASK2_COMMON | (speed == SPEED_XDR ? CAP_MASK2_XDR : 0);
}

/* A `width` of 0 means no carrier. Returns whether the carrier changed. */
static bool
set_carrier(struct port *port, unsigned int width, unsigned int speed)
{
	struct lab_port *shared = port->shared;
	bool up = width != 0 && speed != 0;

	shared->phys_state = up ? PHYS_LINK_UP : port->disabled ? PHYS_DISABLED : PHYS_POLLING;
	if (up == (shared->state != IBV_PORT_DOWN))
		return false;
	shared->width = up ? width : WIDTH_4X;
	shared->speed = up ? speed : SPEED_SDR;
	shared->counters[COUNTER_link_downed] += !up;
	port_set_state(port, up ? IBV_PORT_INIT : IBV_PORT_DOWN);
	return true;
}

static void
set_link(struct port *port, unsigned int width, unsigned int speed)
{
	bool changed = set_carrier(port, width, speed);

	if (port->peer != NULL)
		set_carrier(port->peer, width, speed);
	if (!changed)
		return;
	sma_report_link_change(node_of(NULL));
	fabric_host->link_changed();
}

void
port_update_link(struct port *port)
{
	struct port *peer = port->peer;
	const struct lab_device *device = NULL;

	if (peer != NULL)
		device = port->node->device != NULL ? port->node->device : peer->node->device;
	if (device == NULL || !lab_device_present(device) || device->port.unplugged ||
	    port->disabled || peer->disabled) {
		set_link(port, 0, 0);
		return;
	}
	set_supported_rates(port, device->model.width, device->model.speed);
	set_supported_rates(peer, device->model.width, device->model.speed);
	set_link(
		port,
		negotiate(widths, device->model.width, port->widths_enabled & peer->widths_enabled),
		negotiate(speeds, device->model.speed,
			  port->speeds_enabled & peer->speeds_enabled));
}

void
port_retrain(struct port *port)
{
	set_link(port, 0, 0);
	port_update_link(port);
}

static void
reset_port(struct port *port)
{
	*port->shared = (struct lab_port){
		.unplugged = port->shared->unplugged,
		.state = IBV_PORT_DOWN,
		.phys_state = PHYS_POLLING,
		.width = WIDTH_4X,
		.speed = SPEED_SDR,
		.active_mtu = IBV_MTU_4096,
		.pkeys = {DEFAULT_PKEY},
	};
	*port = (struct port){.shared = port->shared,
			      .node = port->node,
			      .peer = port->peer,
			      .number = port->number};
	set_supported_rates(port, 0, 0);
	port_info_reset(port);
}

static void
reset_switch(struct node *node)
{
	struct lab_port *end_port = node->end_port->shared;

	for (unsigned int number = 0; number <= SWITCH_PORTS; number++)
		reset_port(&node->ports[number]);
	memset(lab->ib_switch.linear, NO_PORT, sizeof(lab->ib_switch.linear));
	end_port->state = IBV_PORT_ACTIVE;
	end_port->phys_state = PHYS_LINK_UP;
	end_port->cap_mask = CAP_MASK_COMMON;
	end_port->cap_mask2 = CAP_MASK2_COMMON | CAP_MASK2_XDR;
}

void
node_reset(struct node *node)
{
	struct lab_port *end_port = node->end_port->shared;

	if (node->device == NULL) {
		reset_switch(node);
	} else {
		reset_port(node->end_port);
		/* A ConnectX shows the permissive LID until an SM assigns one. */
		end_port->lid = PERMISSIVE_LID;
		end_port->cap_mask = CAP_MASK_ADAPTER;
		fabric_host->port_reset(node);
	}
	end_port->gid_prefix = LINK_LOCAL_PREFIX;
	/* On a ConnectX-3, the GUID of port 1 is the node GUID plus one. */
	end_port->guids[0] = node->guid + (node->device != NULL && node->device->model.mlx4);
}

void
topology_create(const struct fabric_host *host)
{
	struct node *ib_switch = node_of(NULL);

	fabric_host = host;
	*ib_switch = (struct node){.guid = SWITCH_GUID,
				   .description = lab->ib_switch.description,
				   .end_port = ib_switch->ports};
	snprintf(ib_switch->description, DESCRIPTION_BYTES, "ibex-sim switch");
	for (unsigned int number = 0; number <= SWITCH_PORTS; number++)
		ib_switch->ports[number] = (struct port){.shared = &lab->ib_switch.ports[number],
							 .node = ib_switch,
							 .number = number};
	node_reset(ib_switch);
	for (struct lab_device *device = lab->devices; device < lab->devices + LAB_DEVICES;
	     device++) {
		struct node *node = node_of(device);

		*node = (struct node){.device = device,
				      .guid = device->guid,
				      .description = device->description,
				      .end_port = &node->ports[1]};
		*node->end_port = (struct port){.shared = &device->port, .node = node, .number = 1};
		if (!device->model.infiniband)
			continue;
		node->end_port->peer = &ib_switch->ports[device->switch_port];
		node->end_port->peer->peer = node->end_port;
		node_reset(node);
	}
}
