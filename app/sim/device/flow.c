/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Receive steering. The stand-in kernel keeps a port's rules in one array that all processes share,
 * sorted in the order in which a frame meets them. A real kernel builds tables: see flow_table.c.
 */

#include <string.h>

#include "device/flow_table.h"

#define VXLAN_VNI_OFFSET 4
#define VXLAN_VNI_SHIFT 8

static bool
same_key(const union flow_key *a, const union flow_key *b)
{
	return memcmp(a->words, b->words, sizeof(a->words)) == 0;
}

/* The firmware has separate match fields for TCP and UDP ports, so those make different masks. */
static bool
same_header_mask(const struct flow_match *a, const struct flow_match *b)
{
	return same_key(&a->mask, &b->mask) && ((a->mask.src_port == 0 && a->mask.dst_port == 0) ||
						a->value.protocol == b->value.protocol);
}

bool
flow_same_mask(const struct lab_rule *a, const struct lab_rule *b)
{
	return a->vni_mask == b->vni_mask && same_header_mask(&a->outer, &b->outer) &&
	       same_header_mask(&a->inner, &b->inner);
}

bool
flow_same_entry(const struct lab_rule *a, const struct lab_rule *b)
{
	return same_key(&a->outer.value, &b->outer.value) && a->level == b->level &&
	       a->vni == b->vni && same_key(&a->inner.value, &b->inner.value) &&
	       flow_same_mask(a, b);
}

static bool
headers_match(const struct flow_match *match, const union flow_key *key)
{
	uint64_t different = 0;

	for (size_t i = 0; i < ARRAY_SIZE(key->words); i++)
		different |= (key->words[i] & match->mask.words[i]) ^ match->value.words[i];
	return different == 0;
}

bool
flow_matches(const struct lab_rule *rule, const struct frame *frame)
{
	struct frame inner;
	uint32_t vni = 0;

	if (!headers_match(&rule->outer, &frame->key))
		return false;
	if (!rule->in_tunnel)
		return true;
	if (!frame_parse_inner(frame, &inner))
		return false;
	if (frame->tunnel == TUNNEL_VXLAN)
		memcpy(&vni, frame->data + frame->tunnel_offset + VXLAN_VNI_OFFSET, sizeof(vni));
	return (be32toh(vni) >> VXLAN_VNI_SHIFT & rule->vni_mask) == rule->vni &&
	       headers_match(&rule->inner, &inner.key);
}

/*
 * A TIR drops looped frames that come from its own transport domain, unless its QP allows that
 * kind. mlx5_ib gives each context one domain.
 */
static bool
blocks_self_loopback(const struct lab_rule *rule, const struct qp *sender,
		     enum self_loopback looped)
{
	return (looped & ~rule->self_loopback) != 0 && rule->context_id == sender->context->id;
}

/* Deliver to each destination of a table entry once, however many flows name that QP. */
static void
deliver_to_entry(struct qp *sender, struct lab_device *device, struct lab_rule *first,
		 const struct frame *frame, enum self_loopback looped)
{
	const struct lab_rule *end = lab_rules(device) + device->rule_count;

	device->port.counters[COUNTER_rx_flow_drops] += first->drops;
	for (struct lab_rule *rule = first;
	     rule < end && (rule == first || flow_same_entry(rule, first)); rule++) {
		const struct lab_rule *earlier = first;
		struct qp *local = qp_find_local(device, rule->qpn);

		rule->counts[FLOW_PACKETS]++;
		rule->counts[FLOW_BYTES] += frame->length;
		while (earlier->qpn != rule->qpn)
			earlier++;
		if (earlier != rule || rule->drops)
			continue;
		if (blocks_self_loopback(rule, sender, looped)) {
			/* A multicast frame also goes to the wire, so it is not lost. */
			device->port.counters[COUNTER_rx_self_loopback_discards] +=
				looped == SELF_LB_UNICAST;
			continue;
		}
		if (local != NULL)
			ethernet_receive(local, frame, rule->tag);
		else
			qp_forward(sender, device, rule->qpn,
				   &(struct packet){.data = frame->data,
						    .length = frame->length,
						    .flow_tag = rule->tag});
	}
}

/*
 * The netdev has rules for these frames while it is up: see mlx5e_fs_set_rx_mode_work(). It has no
 * VLAN of its own, and its only group is 224.0.0.1.
 */
bool
flow_netdev_takes(const struct lab_device *device, const struct frame *frame)
{
	static const uint8_t all_hosts[ETH_ALEN] = {0x01, 0x00, 0x5e, 0, 0, 1};
	const struct lab_vport *vport = &device->vport;
	const bool is_own = memcmp(frame->data, vport->mac, ETH_ALEN) == 0;
	const bool is_multicast = frame->data[0] & 1;

	if (vport->promiscuous || device->model.mlx4)
		return vport->promiscuous || is_own || is_multicast;
	if (frame->key.has_vlan && (be16toh(frame->key.vlan_tci) & VLAN_ID_MASK) != 0)
		return false;
	return is_own || frame_is_broadcast(frame) || (is_multicast && vport->all_multicast) ||
	       memcmp(frame->data, all_hosts, ETH_ALEN) == 0;
}

bool
flow_steer(struct qp *sender, struct lab_device *device, const struct frame *frame,
	   enum self_loopback looped)
{
	const struct lab_rule *end = lab_rules(device) + device->rule_count;
	const bool for_kernel = device->model.mlx4 ?
					memcmp(frame->data, device->vport.mac, ETH_ALEN) == 0 :
					flow_netdev_takes(device, frame);
	int matched_level = -1;

	if (lab->options.real_kernel) {
		flow_table_steer(sender, device, frame, looped);
		return true;
	}
	for (struct lab_rule *rule = lab_rules(device); rule < end; rule++) {
		/* Default flows see only what the kernel's own rules did not take. */
		if (rule->level == matched_level || !flow_matches(rule, frame) ||
		    (rule->level >= LEFTOVERS_LEVEL && for_kernel))
			continue;
		deliver_to_entry(sender, device, rule, frame, looped);
		if (!rule->dont_trap)
			return true;
		matched_level = rule->level;
	}
	return false;
}
