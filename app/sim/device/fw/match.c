/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Translation of the firmware's match parameters to the fields of the adapter's parser. Each field
 * is cleared as it is read, so whatever remains at the end is one that the model lacks.
 */

#include <netinet/in.h>

#include "device/fw/firmware.h"

#define PARAMETER_BYTES IFC_BYTES(fte_match_param)
#define SECTION_BYTES IFC_BYTES(fte_match_set_lyr_2_4)
#define HEADER(name) IFC_FIELD(fte_match_set_lyr_2_4, name)
#define MISC(name) IFC_FIELD(fte_match_param, misc_parameters.name)
#define IPV4_START (sizeof(struct in6_addr) - sizeof(struct in_addr))
/* The bits of a key's has_service_vlan that represent the firmware's cvlan_tag and svlan_tag. */
#define BY_CVLAN_TAG 1
#define BY_SVLAN_TAG 2

static uint32_t
take(uint8_t *bytes, struct field field)
{
	const uint32_t value = field_get(bytes, PARAMETER_BYTES, field);

	field_set(bytes, field, 0);
	return value;
}

/* `first` is the first of the fields that make up `size` bytes in network order. */
static void
take_bytes(uint8_t *bytes, struct field first, void *to, size_t size)
{
	memcpy(to, bytes + field_byte(first), size);
	memset(bytes + field_byte(first), 0, size);
}

/* Returns the IP protocol whose ports are given, or 0. */
static uint8_t
take_headers(uint8_t *headers, union flow_key *key)
{
	const uint32_t tcp[] = {take(headers, HEADER(tcp_sport)), take(headers, HEADER(tcp_dport))};
	const uint32_t udp[] = {take(headers, HEADER(udp_sport)), take(headers, HEADER(udp_dport))};

	take_bytes(headers, HEADER(dmac_47_16), key->dst_mac, ETH_ALEN);
	take_bytes(headers, HEADER(smac_47_16), key->src_mac, ETH_ALEN);
	take_bytes(headers, HEADER(ethertype), &key->ether_type, sizeof(key->ether_type));
	take_bytes(headers, HEADER(first_prio), &key->vlan_tci, sizeof(key->vlan_tci));
	take_bytes(headers, HEADER(ip_dscp), &key->tos, sizeof(key->tos));
	take_bytes(headers, HEADER(src_ipv4_src_ipv6), key->src_ip, sizeof(key->src_ip));
	take_bytes(headers, HEADER(dst_ipv4_dst_ipv6), key->dst_ip, sizeof(key->dst_ip));
	key->has_vlan = take(headers, HEADER(cvlan_tag));
	key->has_service_vlan = take(headers, HEADER(svlan_tag)) ? BY_SVLAN_TAG : 0;
	key->ip_version = take(headers, HEADER(ip_version));
	key->protocol = take(headers, HEADER(ip_protocol));
	key->src_port = htobe16(tcp[0] | udp[0]);
	key->dst_port = htobe16(tcp[1] | udp[1]);
	return (tcp[0] | tcp[1]) != 0 ? IPPROTO_TCP : (udp[0] | udp[1]) != 0 ? IPPROTO_UDP : 0;
}

/* The firmware has an IPv4 address at the end of its field, and the parser at the start. */
static void
move_ipv4(union flow_key *key)
{
	memcpy(key->src_ip, key->src_ip + IPV4_START, sizeof(struct in_addr));
	memcpy(key->dst_ip, key->dst_ip + IPV4_START, sizeof(struct in_addr));
	memset(key->src_ip + sizeof(struct in_addr), 0, IPV4_START);
	memset(key->dst_ip + sizeof(struct in_addr), 0, IPV4_START);
}

static void
take_match(uint8_t *mask, uint8_t *value, struct field part, struct field flow_label,
	   struct flow_match *match)
{
	const uint8_t protocol = take_headers(mask + field_byte(part), &match->mask);

	take_headers(value + field_byte(part), &match->value);
	match->mask.flow_label = htobe32(take(mask, flow_label));
	match->value.flow_label = htobe32(take(value, flow_label));
	if (protocol != 0 && match->mask.protocol == 0) {
		match->mask.protocol = UINT8_MAX;
		match->value.protocol = protocol;
	}
	if (match->value.ip_version == 4 || match->value.ether_type == htobe16(ETH_P_IP)) {
		move_ipv4(&match->mask);
		move_ipv4(&match->value);
	}
	/* A cvlan_tag of 0 matches only frames with no tag of either kind: see Linux's en_fs.c. */
	if (match->mask.has_vlan != 0 && match->value.has_service_vlan == 0)
		match->mask.has_service_vlan |= BY_CVLAN_TAG;
}

static struct flow_origin
take_origin(uint8_t *bytes)
{
	return (struct flow_origin){.qpn = take(bytes, MISC(bth_dst_qp)),
				    .sqn = take(bytes, MISC(source_sqn)),
				    .vport = take(bytes, MISC(source_port))};
}

const char *
match_read(const uint8_t *given_mask, const uint8_t *given_value, uint8_t criteria,
	   struct flow_entry *entry)
{
	static const uint8_t zeroes[PARAMETER_BYTES];
	uint8_t mask[PARAMETER_BYTES], value[PARAMETER_BYTES];
	struct lab_rule *rule = &entry->rule;

	/* Each bit of the criteria enables one section of the parameters. */
	for (size_t i = 0; i < PARAMETER_BYTES; i++) {
		const bool enabled = criteria >> i / SECTION_BYTES & 1;

		mask[i] = enabled ? given_mask[i] : 0;
		value[i] = enabled ? given_value[i] : 0;
		if (value[i] & ~mask[i])
			return "a flow has a value outside its mask";
	}
	take_match(mask, value, IFC_FIELD(fte_match_param, outer_headers),
		   MISC(outer_ipv6_flow_label), &rule->outer);
	take_match(mask, value, IFC_FIELD(fte_match_param, inner_headers),
		   MISC(inner_ipv6_flow_label), &rule->inner);
	rule->vni_mask = take(mask, MISC(vxlan_vni));
	rule->vni = take(value, MISC(vxlan_vni));
	rule->in_tunnel = rule->vni_mask != 0 || memcmp(rule->inner.mask.words, zeroes,
							sizeof(rule->inner.mask.words)) != 0;
	entry->origin_mask = take_origin(mask);
	entry->origin = take_origin(value);
	if (memcmp(mask, zeroes, sizeof(mask)) != 0)
		return "not modelled: matching fields but those of Ethernet, one VLAN tag, IP addresses, "
		       "type of service, protocol, flow label, ports and VXLAN";
	return NULL;
}
