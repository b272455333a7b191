/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The adapter's packet parser, its checksum engine and its Toeplitz hash. */

#include <endian.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <string.h>

#include "device/frame.h"

#define MAX_VLAN_TAGS 2
#define IPV6_FLOW_LABEL_MASK 0xfffff
#define IPV6_EXTENSION_UNIT 8

#define GENEVE_PORT 6081
#define UDP_TUNNEL_BYTES 8 /* the VXLAN header, or the GENEVE header without options */
#define GENEVE_OPTIONS_MASK 0x3f
#define GRE_BYTES 4
#define GRE_OPTIONAL_FIELDS 0xb0 /* the flags for a checksum, a key and a sequence number */
#define TUNNEL_WORD_BYTES 4
#define TUNNEL_TYPE_OFFSET 2

/* These two return the offset of the IP payload, and set `l4_bytes` to its length. */
static uint32_t
parse_ipv4(struct frame *frame)
{
	uint32_t left = frame->length - frame->l3_offset, total;
	struct iphdr ip;

	if (left < sizeof(ip))
		return 0;
	memcpy(&ip, frame->data + frame->l3_offset, sizeof(ip));
	total = be16toh(ip.tot_len);
	if (ip.version != 4 || ip.ihl * 4u < sizeof(ip) || ip.ihl * 4u > left)
		return 0;
	frame->key.ip_version = 4;
	frame->key.protocol = ip.protocol;
	frame->key.tos = ip.tos;
	memcpy(frame->key.src_ip, &ip.saddr, sizeof(ip.saddr));
	memcpy(frame->key.dst_ip, &ip.daddr, sizeof(ip.daddr));
	frame->l3_header_bytes = ip.ihl * 4;
	frame->ip_options = frame->l3_header_bytes > sizeof(ip);
	frame->fragment = be16toh(ip.frag_off) & (IP_MF | IP_OFFMASK);
	frame->complete = total >= frame->l3_header_bytes && total <= left;
	frame->l4_bytes = (frame->complete ? total : left) - frame->l3_header_bytes;
	return frame->l3_offset + frame->l3_header_bytes;
}

static uint32_t
parse_ipv6(struct frame *frame)
{
	uint32_t offset = frame->l3_offset + sizeof(struct ip6_hdr), end;
	struct ip6_hdr ip;
	uint8_t next;

	if (frame->length < offset || frame->data[frame->l3_offset] >> 4 != 6)
		return 0;
	memcpy(&ip, frame->data + frame->l3_offset, sizeof(ip));
	frame->key.ip_version = 6;
	frame->key.tos = be32toh(ip.ip6_flow) >> 20;
	frame->key.flow_label = ip.ip6_flow & htobe32(IPV6_FLOW_LABEL_MASK);
	memcpy(frame->key.src_ip, &ip.ip6_src, sizeof(ip.ip6_src));
	memcpy(frame->key.dst_ip, &ip.ip6_dst, sizeof(ip.ip6_dst));
	end = offset + be16toh(ip.ip6_plen);
	/* In the headers of an LSO packet, the payload length may be 0. */
	frame->complete = ip.ip6_plen != 0 && end <= frame->length;
	if (!frame->complete)
		end = frame->length;
	for (next = ip.ip6_nxt; !frame->fragment && offset + IPV6_EXTENSION_UNIT <= end &&
				(next == IPPROTO_HOPOPTS || next == IPPROTO_ROUTING ||
				 next == IPPROTO_DSTOPTS || next == IPPROTO_FRAGMENT);) {
		const struct ip6_ext *extension = (const void *)(frame->data + offset);

		frame->ip_options = true;
		frame->fragment = next == IPPROTO_FRAGMENT;
		next = extension->ip6e_nxt;
		offset += (extension->ip6e_len + 1) * IPV6_EXTENSION_UNIT;
	}
	frame->key.protocol = next;
	frame->l4_bytes = offset < end ? end - offset : 0;
	return offset;
}

static void
find_tunnel(struct frame *frame, uint32_t offset)
{
	const union flow_key *key = &frame->key;

	if (key->protocol == IPPROTO_GRE && frame->l4_bytes >= GRE_BYTES) {
		frame->tunnel = TUNNEL_GRE;
		frame->tunnel_offset = offset;
	} else if (key->protocol == IPPROTO_UDP &&
		   frame->l4_bytes >= sizeof(struct udphdr) + UDP_TUNNEL_BYTES) {
		frame->tunnel = key->dst_port == htobe16(VXLAN_PORT)  ? TUNNEL_VXLAN :
				key->dst_port == htobe16(GENEVE_PORT) ? TUNNEL_GENEVE :
									TUNNEL_NONE;
		frame->tunnel_offset = offset + sizeof(struct udphdr);
	}
}

/* Parse the headers after the EtherType, which the caller has put in the key. */
static void
parse_network(struct frame *frame, uint32_t offset)
{
	union flow_key *key = &frame->key;

	if (offset > frame->length)
		return;
	frame->l3_offset = offset;
	if (key->ether_type == htobe16(ETH_P_IP))
		offset = parse_ipv4(frame);
	else if (key->ether_type == htobe16(ETH_P_IPV6))
		offset = parse_ipv6(frame);
	if (frame->fragment)
		return;
	if ((key->protocol == IPPROTO_TCP && frame->l4_bytes >= sizeof(struct tcphdr)) ||
	    (key->protocol == IPPROTO_UDP && frame->l4_bytes >= sizeof(struct udphdr))) {
		frame->l4_offset = offset;
		memcpy(&key->src_port, frame->data + offset, sizeof(key->src_port));
		memcpy(&key->dst_port, frame->data + offset + sizeof(key->src_port),
		       sizeof(key->dst_port));
	}
	find_tunnel(frame, offset);
}

static void
parse_ethernet(struct frame *frame, uint32_t offset)
{
	const uint8_t *data = frame->data;
	union flow_key *key = &frame->key;

	memcpy(key->dst_mac, data + offset, ETH_ALEN);
	memcpy(key->src_mac, data + offset + ETH_ALEN, ETH_ALEN);
	offset += 2 * ETH_ALEN;
	for (unsigned int tags = 0;; tags++, offset += VLAN_TAG_BYTES) {
		memcpy(&key->ether_type, data + offset, sizeof(key->ether_type));
		if (tags == MAX_VLAN_TAGS ||
		    offset + VLAN_TAG_BYTES + ETHER_TYPE_LEN > frame->length ||
		    (key->ether_type != htobe16(ETH_P_8021Q) &&
		     key->ether_type != htobe16(ETH_P_8021AD)))
			break;
		if (tags == 0 && key->ether_type == htobe16(ETH_P_8021AD))
			key->has_service_vlan = UINT8_MAX;
		if (tags == 0 && key->ether_type == htobe16(ETH_P_8021Q)) {
			key->has_vlan = 1;
			memcpy(&key->vlan_tci, data + offset + ETHER_TYPE_LEN,
			       sizeof(key->vlan_tci));
		}
	}
	parse_network(frame, offset + ETHER_TYPE_LEN);
}

void
frame_parse(struct frame *frame, const uint8_t *data, uint32_t length)
{
	*frame = (struct frame){.data = data, .length = length, .link_header_bytes = ETH_HLEN};
	parse_ethernet(frame, 0);
}

void
frame_parse_ipoib(struct frame *frame, const uint8_t *data, uint32_t length)
{
	*frame = (struct frame){
		.data = data, .length = length, .link_header_bytes = IPOIB_HEADER_BYTES};
	memcpy(&frame->key.ether_type, data, sizeof(frame->key.ether_type));
	parse_network(frame, IPOIB_HEADER_BYTES);
}

void
frame_parse_ip(struct frame *frame, const uint8_t *data, uint32_t length, uint32_t offset,
	       bool ipv6)
{
	*frame = (struct frame){.data = data, .length = length};
	frame->key.ether_type = htobe16(ipv6 ? ETH_P_IPV6 : ETH_P_IP);
	parse_network(frame, offset);
}

bool
frame_parse_inner(const struct frame *outer, struct frame *inner)
{
	const uint8_t *header = outer->data + outer->tunnel_offset;
	uint32_t offset = outer->tunnel_offset;
	uint16_t type = htobe16(ETH_P_TEB);

	if (outer->tunnel == TUNNEL_NONE)
		return false;
	if (outer->tunnel == TUNNEL_GRE)
		offset += GRE_BYTES +
			  TUNNEL_WORD_BYTES * __builtin_popcount(header[0] & GRE_OPTIONAL_FIELDS);
	else
		offset += UDP_TUNNEL_BYTES;
	if (outer->tunnel == TUNNEL_GENEVE)
		offset += TUNNEL_WORD_BYTES * (header[0] & GENEVE_OPTIONS_MASK);
	if (outer->tunnel != TUNNEL_VXLAN)
		memcpy(&type, header + TUNNEL_TYPE_OFFSET, sizeof(type));

	*inner = (struct frame){.data = outer->data, .length = outer->length};
	if (type != htobe16(ETH_P_TEB)) {
		inner->key.ether_type = type;
		parse_network(inner, offset);
		return inner->key.ip_version != 0;
	}
	if (offset + ETH_HLEN > outer->length)
		return false;
	parse_ethernet(inner, offset);
	return true;
}

uint16_t
frame_sum(const void *bytes, uint32_t length, uint32_t start)
{
	const uint8_t *next = bytes;
	uint64_t sum = start;
	uint32_t word;

	for (; length >= sizeof(word); length -= sizeof(word), next += sizeof(word)) {
		memcpy(&word, next, sizeof(word));
		sum += word;
	}
	word = 0;
	memcpy(&word, next, length);
	for (sum += word; sum > UINT16_MAX;)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return sum;
}

static uint16_t
l3_sum(const struct frame *frame)
{
	return frame_sum(frame->data + frame->l3_offset, frame->l3_header_bytes, 0);
}

/*
 * The sum includes the pseudo-header. The key pads an IPv4 address with zeros, which add nothing.
 */
static uint16_t
l4_sum(const struct frame *frame)
{
	uint32_t sum = htobe16(frame->key.protocol) + htobe16(frame->l4_bytes);

	sum = frame_sum(frame->key.src_ip, sizeof(frame->key.src_ip), sum);
	sum = frame_sum(frame->key.dst_ip, sizeof(frame->key.dst_ip), sum);
	return frame_sum(frame->data + frame->l4_offset, frame->l4_bytes, sum);
}

static uint32_t
l4_checksum_offset(const struct frame *frame)
{
	return frame->l4_offset + (frame->key.protocol == IPPROTO_TCP ?
					   offsetof(struct tcphdr, check) :
					   offsetof(struct udphdr, check));
}

bool
frame_l3_ok(const struct frame *frame)
{
	return frame->complete && (frame->key.ip_version == 6 || l3_sum(frame) == UINT16_MAX);
}

bool
frame_l4_ok(const struct frame *frame)
{
	uint16_t stored;

	if (frame->l4_offset == 0 || !frame->complete)
		return false;
	memcpy(&stored, frame->data + l4_checksum_offset(frame), sizeof(stored));
	if (stored == 0 && frame->key.protocol == IPPROTO_UDP)
		return frame->key.ip_version == 4;
	return l4_sum(frame) == UINT16_MAX;
}

void
frame_set_checksums(const struct frame *frame, uint8_t *data, bool l3, bool l4)
{
	uint16_t sum;

	if (l3 && frame->key.ip_version == 4) {
		uint8_t *field = data + frame->l3_offset + offsetof(struct iphdr, check);

		memset(field, 0, sizeof(sum));
		sum = ~l3_sum(frame);
		memcpy(field, &sum, sizeof(sum));
	}
	if (l4 && frame->l4_offset != 0) {
		uint8_t *field = data + l4_checksum_offset(frame);

		memset(field, 0, sizeof(sum));
		sum = ~l4_sum(frame);
		if (sum == 0 && frame->key.protocol == IPPROTO_UDP)
			sum = UINT16_MAX;
		memcpy(field, &sum, sizeof(sum));
	}
}

uint32_t
toeplitz_hash(const uint8_t *key, const uint8_t *input, unsigned int length)
{
	uint32_t hash = 0, first;
	uint64_t window;

	memcpy(&first, key, sizeof(first));
	window = be32toh(first);
	for (unsigned int i = 0; i < length; i++) {
		window = window << 8 | key[i + sizeof(first)];
		for (unsigned int bits = input[i]; bits != 0; bits &= bits - 1)
			hash ^= window >> (__builtin_ctz(bits) + 1);
	}
	return hash;
}
