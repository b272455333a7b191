/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Forwarding of InfiniBand packets: link states, the switch's tables, P_Keys and port counters. */

#include <endian.h>
#include <errno.h>
#include <string.h>

#include "fabric/subnet.h"

enum {
	BTH_BYTES = 12,
	DETH_BYTES = 8,
	GRH_VERSION = 6,
	GRH_NEXT_BTH = 0x1b,
	FLOW_LABEL_MASK = 0xfffff,
};

static uint32_t
transport_bytes(const struct datagram *datagram)
{
	uint32_t padded = (datagram->length + sizeof(uint32_t) - 1) & -sizeof(uint32_t);

	return BTH_BYTES + DETH_BYTES +
	       (datagram->has_immediate ? sizeof(datagram->immediate) : 0) + padded + ICRC_BYTES;
}

uint32_t
datagram_bytes(const struct datagram *datagram)
{
	return LRH_BYTES + (datagram->has_grh ? sizeof(datagram->grh) : 0) +
	       transport_bytes(datagram);
}

int
datagram_set_grh(struct datagram *datagram, const struct lab_device *source,
		 const struct ibv_global_route *route)
{
	if (route->sgid_index >= PORT_GUIDS || source->port.guids[route->sgid_index] == 0)
		return -EINVAL;
	datagram->has_grh = true;
	datagram->grh = (struct ibv_grh){
		.version_tclass_flow = htobe32(GRH_VERSION << 28 | route->traffic_class << 20 |
					       (route->flow_label & FLOW_LABEL_MASK)),
		.paylen = htobe16(transport_bytes(datagram)),
		.next_hdr = GRH_NEXT_BTH,
		.hop_limit = route->hop_limit,
		.dgid = route->dgid,
	};
	lab_port_gid(source, route->sgid_index, datagram->grh.sgid.raw);
	return 0;
}

int
port_find_pkey(const struct lab_port *port, uint16_t pkey)
{
	int found = -ENOENT;

	for (int i = 0; i < PORT_PKEYS; i++) {
		if (!pkeys_match(port->pkeys[i], pkey))
			continue;
		if (port->pkeys[i] & PKEY_FULL_MEMBER)
			return i;
		if (found < 0)
			found = i;
	}
	return found;
}

int
port_find_gid(const struct lab_port *port, const union ibv_gid *gid)
{
	uint64_t prefix = be64toh(gid->global.subnet_prefix);
	uint64_t guid = be64toh(gid->global.interface_id);

	if (guid == 0 || (prefix != port->gid_prefix && prefix != LINK_LOCAL_PREFIX))
		return -ENOENT;
	for (int i = 0; i < PORT_GUIDS; i++)
		if (port->guids[i] == guid)
			return i;
	return guid == SA_WELL_KNOWN_GUID && (port->cap_mask & IBV_PORT_SM) ? 0 : -ENOENT;
}

/* SMPs travel on VL15, which works from the Init state on and is not subject to P_Keys. */
static bool
is_smp(const struct datagram *datagram)
{
	return datagram->dest_qpn == 0;
}

void
subnet_count_drop(struct lab_port *port, enum counter counter, const struct datagram *datagram)
{
	port->counters[counter]++;
	port->counters[COUNTER_mads_among_losses] += datagram->dest_qpn <= 1;
}

static bool
may_transmit(struct lab_port *port, const struct datagram *datagram)
{
	if (port->state >= (is_smp(datagram) ? IBV_PORT_INIT : IBV_PORT_ACTIVE) &&
	    datagram->length <= 128u << port->active_mtu)
		return true;
	subnet_count_drop(port, COUNTER_port_xmit_discards, datagram);
	return false;
}

static void
count(struct lab_port *from, struct lab_port *to, const struct datagram *datagram)
{
	bool multicast = lid_is_multicast(datagram->dlid);
	uint32_t bytes = datagram_bytes(datagram);

	lab_count_packet(from,
			 multicast ? COUNTER_tx_vport_rdma_multicast_packets :
				     COUNTER_tx_vport_rdma_unicast_packets,
			 bytes);
	lab_count_packet(to,
			 multicast ? COUNTER_rx_vport_rdma_multicast_packets :
				     COUNTER_rx_vport_rdma_unicast_packets,
			 bytes);
}

bool
subnet_cross_link(struct lab_port *from, struct lab_port *to, const struct datagram *datagram)
{
	if (!may_transmit(from, datagram))
		return false;
	count(from, to, datagram);
	if (is_smp(datagram) || to->state >= IBV_PORT_ARMED)
		return true;
	subnet_count_drop(to, COUNTER_rx_port_not_armed, datagram);
	return false;
}

static bool
is_addressed(struct lab_port *port, const struct datagram *datagram)
{
	if (lid_is_multicast(datagram->dlid) ||
	    (port_owns_lid(port, datagram->dlid) &&
	     (!datagram->has_grh || port_find_gid(port, &datagram->grh.dgid) >= 0)))
		return true;
	subnet_count_drop(port, COUNTER_port_rcv_errors, datagram);
	return false;
}

static unsigned int
switch_egress(unsigned int number, const struct datagram *datagram)
{
	struct lab_port *out = &lab->ib_switch.ports[number];

	if (number == 0)
		return REACHES_SWITCH;
	if (out->filters_outbound && !is_smp(datagram) && port_find_pkey(out, datagram->pkey) < 0) {
		subnet_count_drop(out, COUNTER_port_xmit_constraint_errors, datagram);
		return 0;
	}
	for (unsigned int i = 0; i < LAB_DEVICES; i++) {
		struct lab_port *port = &lab->devices[i].port;

		if (lab->devices[i].switch_port == number)
			return subnet_cross_link(out, port, datagram) &&
					       is_addressed(port, datagram) ?
				       1u << i :
				       0;
	}
	subnet_count_drop(out, COUNTER_port_xmit_discards, datagram);
	return 0;
}

/* Returns a bit for each output port that the forwarding tables give for the LID. */
static unsigned int
switch_lookup(uint16_t dlid)
{
	const struct lab_switch *ib_switch = &lab->ib_switch;

	if (dlid == PERMISSIVE_LID || port_owns_lid(&ib_switch->ports[0], dlid))
		return 1;
	if (lid_is_multicast(dlid))
		return dlid - FIRST_MULTICAST_LID < SWITCH_MULTICAST_LIDS ?
			       ib_switch->multicast[dlid - FIRST_MULTICAST_LID] :
			       0;
	if (dlid > ib_switch->linear_top || ib_switch->linear[dlid] > SWITCH_PORTS)
		return 0;
	return 1u << ib_switch->linear[dlid];
}

static unsigned int
switch_forward(unsigned int entry, const struct datagram *datagram)
{
	struct lab_port *in = &lab->ib_switch.ports[entry];
	unsigned int exits = switch_lookup(datagram->dlid), reached = 0;

	if (in->filters_inbound && !is_smp(datagram) &&
	    port_find_pkey(in, datagram->pkey | PKEY_FULL_MEMBER) < 0) {
		subnet_count_drop(in, COUNTER_port_rcv_constraint_errors, datagram);
		return 0;
	}
	if (exits == 0 || (exits == 1u << entry && !lid_is_multicast(datagram->dlid)))
		subnet_count_drop(in, COUNTER_port_rcv_switch_relay_errors, datagram);
	for (unsigned int number = 0; number <= SWITCH_PORTS; number++)
		if (number != entry && (exits & 1u << number))
			reached |= switch_egress(number, datagram);
	return reached;
}

unsigned int
subnet_send(struct lab_device *source, const struct datagram *datagram, const void *payload)
{
	struct lab_port *port = source != NULL ? &source->port : &lab->ib_switch.ports[0];
	unsigned int own, reached = 0;

	if (!may_transmit(port, datagram)) {
		port->counters[COUNTER_tx_link_down_discards] += port->state != IBV_PORT_ACTIVE;
		return 0;
	}
	capture_packet(datagram, payload);
	if (source == NULL)
		return switch_forward(0, datagram);
	own = 1u << lab_device_index(source);
	if (port_owns_lid(port, datagram->dlid)) {
		/*
		 * A MAD to the port itself is not counted, so reading the counters leaves them
		 * unchanged.
		 */
		if (datagram->dest_qpn > 1)
			count(port, port, datagram);
		return is_addressed(port, datagram) ? own : 0;
	}
	if (subnet_cross_link(port, &lab->ib_switch.ports[source->switch_port], datagram))
		reached = switch_forward(source->switch_port, datagram);
	return lid_is_multicast(datagram->dlid) ? reached | own : reached;
}
