/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The embedded switch of an mlx5 adapter that has VFs. Each function is one of its vports, and the
 * cable is another. A real kernel tells it what to do in flow tables. The stand-in has none, so the
 * switch applies the settings of the VFs as Linux's legacy mode would put them in those tables.
 */

#include <string.h>

#include "device/flow_table.h"

#define ADDRESS_BYTES (2 * (size_t)ETH_ALEN)
#define PRIORITY_SHIFT 13

/* A frame on its way through the switch. */
struct crossing {
	struct flow_walk walk;
	struct qp *sender;
	struct lab_device *pf;
};

bool
eswitch_is_active(const struct lab_device *device)
{
	return lab_parent(device)->vf_count > 0 && !device->model.mlx4;
}

static struct lab_device *
function_at(struct lab_device *pf, uint16_t vport)
{
	return vport == 0 ? pf : lab_vf(pf, vport - 1);
}

/* A priority without a VLAN also makes the switch add a tag: see __mlx5_eswitch_set_vport_vlan().
 */
static bool
has_port_vlan(const struct lab_device *device)
{
	return device->vf.vlan != 0 || device->vf.qos != 0;
}

static bool
acl_admits(const struct flow_table *acl, const struct frame *frame)
{
	return flow_table_walk(acl, &(struct flow_walk){.frame = frame}) != FLOW_DROPPED;
}

/* The stand-in follows esw_acl_ingress_lgcy_setup(). */
static bool
may_send(const struct lab_device *device, const struct frame *frame)
{
	if (lab->options.real_kernel)
		return acl_admits(flow_roots_of(device)->ingress_acl, frame);
	if (has_port_vlan(device) && frame->key.has_vlan)
		return false;
	return !device->vf.spoofchk || memcmp(frame->key.src_mac, device->vf.mac, ETH_ALEN) == 0;
}

/* The stand-in follows esw_acl_egress_lgcy_setup(). */
static bool
may_receive(const struct lab_device *device, const struct frame *frame)
{
	if (lab->options.real_kernel)
		return acl_admits(flow_roots_of(device)->egress_acl, frame);
	return !has_port_vlan(device) || (frame->key.has_vlan && (be16toh(frame->key.vlan_tci) &
								  VLAN_ID_MASK) == device->vf.vlan);
}

static void
deliver_to_vf(struct qp *sender, struct lab_device *device, const struct frame *frame)
{
	uint8_t data[FRAME_MAX_BYTES];
	struct frame stripped;

	if (device->port.state != IBV_PORT_ACTIVE) {
		device->port.counters[COUNTER_rx_vport_down_discards]++;
		return;
	}
	if (!may_receive(device, frame)) {
		device->port.counters[COUNTER_rx_eswitch_discards]++;
		return;
	}
	if (has_port_vlan(device) && frame->key.has_vlan) {
		memcpy(data, frame->data, ADDRESS_BYTES);
		memcpy(data + ADDRESS_BYTES, frame->data + ADDRESS_BYTES + VLAN_TAG_BYTES,
		       frame->length - ADDRESS_BYTES - VLAN_TAG_BYTES);
		frame_parse(&stripped, data, frame->length - VLAN_TAG_BYTES);
		frame = &stripped;
	}
	ethernet_deliver_to_vport(sender, device, frame);
}

/* A frame never returns to the vport that it came from. */
static void
deliver(const struct crossing *crossing, uint16_t vport)
{
	const struct frame *frame = crossing->walk.frame;

	if (vport == crossing->walk.origin.vport) {
		if (vport != VPORT_UPLINK && !(frame->data[0] & 1))
			function_at(crossing->pf, vport)
				->port.counters[COUNTER_tx_eswitch_discards]++;
		return;
	}
	if (vport == VPORT_UPLINK)
		ethernet_cross_cable(crossing->sender, crossing->pf, frame);
	else if (vport == 0)
		ethernet_deliver_to_vport(crossing->sender, crossing->pf, frame);
	else if (vport <= crossing->pf->vf_count)
		deliver_to_vf(crossing->sender, function_at(crossing->pf, vport), frame);
}

static void
deliver_to_destination(struct flow_walk *walk, const struct flow_destination *destination)
{
	deliver((struct crossing *)walk, destination->vport);
}

static bool
is_listening(const struct lab_device *device)
{
	return lab_device_present(device) && device->vport.up;
}

/* Only a trusted VF gets the modes that it asks for: see esw_update_vport_rx_mode(). */
static bool
takes_all_multicast(const struct lab_device *device)
{
	return !lab_is_vf(device) ||
	       (device->vf.trust && (device->vport.promiscuous || device->vport.all_multicast));
}

static bool
has_address(const struct lab_device *device, const struct frame *frame)
{
	if (!(frame->data[0] & 1))
		return memcmp(frame->data, device->vport.mac, ETH_ALEN) == 0;
	return frame_is_broadcast(frame) || takes_all_multicast(device);
}

/*
 * The groups of esw_create_legacy_fdb_table(): first the functions' addresses, and then the
 * promiscuous functions, which get only what comes from the cable.
 */
static enum flow_verdict
forward_by_settings(const struct crossing *crossing)
{
	const struct frame *frame = crossing->walk.frame;
	struct lab_device *pf = crossing->pf;
	bool claimed = false;

	for (unsigned int vport = 0; vport <= pf->vf_count; vport++) {
		if (is_listening(function_at(pf, vport)) &&
		    has_address(function_at(pf, vport), frame)) {
			deliver(crossing, vport);
			claimed = true;
		}
	}
	if (frame->data[0] & 1) {
		deliver(crossing, VPORT_UPLINK);
		return FLOW_ACCEPTED;
	}
	if (claimed || crossing->walk.origin.vport != VPORT_UPLINK)
		return claimed ? FLOW_ACCEPTED : FLOW_MISSED;
	for (unsigned int vport = 0; vport <= pf->vf_count; vport++) {
		const struct lab_device *device = function_at(pf, vport);

		if (is_listening(device) && device->vport.promiscuous &&
		    (vport == 0 || device->vf.trust)) {
			deliver(crossing, vport);
			claimed = true;
		}
	}
	return claimed ? FLOW_ACCEPTED : FLOW_MISSED;
}

/* A frame that nothing claims goes to the cable, or to the PF if it came from the cable. */
static void
forward(struct qp *sender, struct lab_device *pf, uint16_t source, const struct frame *frame)
{
	struct crossing crossing = {
		{.frame = frame,
		 .origin = {.vport = source, .sqn = source == VPORT_UPLINK ? 0 : sender->number},
		 .deliver = deliver_to_destination},
		sender,
		pf};
	const enum flow_verdict verdict =
		lab->options.real_kernel ? flow_table_walk(flow_roots_of(pf)->fdb, &crossing.walk) :
					   forward_by_settings(&crossing);

	if (verdict == FLOW_MISSED)
		deliver(&crossing, source == VPORT_UPLINK ? 0 : VPORT_UPLINK);
}

void
eswitch_receive(struct qp *sender, struct lab_device *pf, const struct frame *frame)
{
	forward(sender, pf, VPORT_UPLINK, frame);
}

void
eswitch_send(struct qp *sender, struct lab_device *source, const struct frame *frame)
{
	const struct lab_vf *vf = &source->vf;
	const uint16_t tag[] = {htobe16(ETH_P_8021Q),
				htobe16(vf->qos << PRIORITY_SHIFT | vf->vlan)};
	uint8_t data[FRAME_MAX_BYTES + VLAN_TAG_BYTES];
	struct frame tagged;

	if (!may_send(source, frame)) {
		source->port.counters[COUNTER_tx_eswitch_discards]++;
		return;
	}
	if (has_port_vlan(source) && !frame->key.has_vlan) {
		memcpy(data, frame->data, ADDRESS_BYTES);
		memcpy(data + ADDRESS_BYTES, tag, VLAN_TAG_BYTES);
		memcpy(data + ADDRESS_BYTES + VLAN_TAG_BYTES, frame->data + ADDRESS_BYTES,
		       frame->length - ADDRESS_BYTES);
		frame_parse(&tagged, data, frame->length + VLAN_TAG_BYTES);
		frame = &tagged;
	}
	forward(sender, lab_parent(source), lab_is_vf(source) ? vf->number + 1 : 0, frame);
}
