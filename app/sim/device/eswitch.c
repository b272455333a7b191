/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The embedded switch of an mlx5 adapter that has VFs, in legacy mode. Each function is one of its
 * ports, and the cable is another.
 */

#include <string.h>

#include "device/datapath.h"

#define ADDRESS_BYTES (2 * (size_t)ETH_ALEN)
#define TAG_BYTES 4
#define VLAN_ID_MASK 0xfff
#define PRIORITY_SHIFT 13

bool
eswitch_is_active(const struct lab_device *device)
{
	return lab_parent(device)->vf_count > 0 && !device->model.mlx4;
}

static bool
has_dst_mac(const struct lab_device *device, const struct frame *frame)
{
	return lab_device_present(device) && memcmp(frame->data, device->vport.mac, ETH_ALEN) == 0;
}

/*
 * Whether a VF receives a frame. Only a trusted VF gets the promiscuous and all-multicast modes
 * that it asks for: see Linux's esw_update_vport_rx_mode().
 */
static bool
vf_accepts(const struct lab_device *device, const struct frame *frame, bool unclaimed)
{
	static const uint8_t broadcast[ETH_ALEN] = {0xff, 0xff, 0xff, 0xff, 0xff, 0xff};
	const bool promiscuous = device->vf.trust && device->vport.promiscuous;
	const bool all_multicast = device->vf.trust && device->vport.all_multicast;

	if (!lab_device_present(device) || !device->vport.up)
		return false;
	if (!(frame->data[0] & 1))
		return has_dst_mac(device, frame) || (unclaimed && promiscuous);
	return memcmp(frame->data, broadcast, ETH_ALEN) == 0 || promiscuous || all_multicast;
}

static void
deliver_to_vf(struct qp *sender, struct lab_device *device, const struct frame *frame)
{
	const uint16_t vlan = frame->key.has_vlan ? be16toh(frame->key.vlan_tci) & VLAN_ID_MASK : 0;
	uint8_t data[FRAME_MAX_BYTES];
	struct frame stripped;

	if (device->port.state != IBV_PORT_ACTIVE) {
		device->port.counters[COUNTER_rx_vport_down_discards]++;
		return;
	}
	if (device->vf.vlan != 0 && device->vf.vlan != vlan) {
		device->port.counters[COUNTER_rx_eswitch_discards]++;
		return;
	}
	if (device->vf.vlan != 0) {
		memcpy(data, frame->data, ADDRESS_BYTES);
		memcpy(data + ADDRESS_BYTES, frame->data + ADDRESS_BYTES + TAG_BYTES,
		       frame->length - ADDRESS_BYTES - TAG_BYTES);
		frame_parse(&stripped, data, frame->length - TAG_BYTES);
		frame = &stripped;
	}
	ethernet_deliver_to_vport(sender, device, frame);
}

/*
 * `source` is NULL for a frame from the cable. A unicast frame for no function's address goes to
 * the cable, or to the PF if it came from the cable.
 */
static void
forward(struct qp *sender, struct lab_device *pf, const struct lab_device *source,
	const struct frame *frame)
{
	const bool multicast = frame->data[0] & 1;
	bool claimed = source != pf && has_dst_mac(pf, frame);

	for (unsigned int i = 0; i < pf->vf_count; i++)
		claimed |= source != lab_vf(pf, i) && has_dst_mac(lab_vf(pf, i), frame);
	for (unsigned int i = 0; i < pf->vf_count; i++)
		if (source != lab_vf(pf, i) && vf_accepts(lab_vf(pf, i), frame, !claimed))
			deliver_to_vf(sender, lab_vf(pf, i), frame);
	if (source != pf && (multicast || has_dst_mac(pf, frame) || (source == NULL && !claimed)))
		ethernet_deliver_to_vport(sender, pf, frame);
	if (source != NULL && !claimed)
		ethernet_cross_cable(sender, pf, frame);
}

void
eswitch_receive(struct qp *sender, struct lab_device *pf, const struct frame *frame)
{
	forward(sender, pf, NULL, frame);
}

void
eswitch_send(struct qp *sender, struct lab_device *source, const struct frame *frame)
{
	const struct lab_vf *vf = &source->vf;
	const uint16_t tag[] = {htobe16(ETH_P_8021Q),
				htobe16(vf->qos << PRIORITY_SHIFT | vf->vlan)};
	uint8_t data[FRAME_MAX_BYTES + TAG_BYTES];
	struct frame tagged;

	if (vf->vlan != 0 && frame->key.has_vlan) {
		source->port.counters[COUNTER_tx_eswitch_discards]++;
		return;
	}
	if (vf->vlan != 0) {
		memcpy(data, frame->data, ADDRESS_BYTES);
		memcpy(data + ADDRESS_BYTES, tag, TAG_BYTES);
		memcpy(data + ADDRESS_BYTES + TAG_BYTES, frame->data + ADDRESS_BYTES,
		       frame->length - ADDRESS_BYTES);
		frame_parse(&tagged, data, frame->length + TAG_BYTES);
		frame = &tagged;
	}
	forward(sender, lab_parent(source), source, frame);
}
