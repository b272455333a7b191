/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Reading and writing the addresses of ARP (RFC 826, RFC 5227) and ND (RFC 4861) on Ethernet. */

#include <netinet/ip6.h>

#include <rte_arp.h>

#include "ipoib_claim.h"

/* A receiver discards ND with any other. */
#define ND_HOP_LIMIT 255

struct solicitation {
	struct ip6_hdr ip;
	struct nd_neighbor_solicit message;
};

struct advertisement {
	struct ip6_hdr ip;
	struct nd_neighbor_advert message;
	struct nd_opt_hdr option;
	struct rte_ether_addr mac;
};

static bool
read_arp(const struct ipoib_packet *packet, struct ipoib_claim *claim)
{
	struct rte_arp_hdr arp;

	if (packet->length < sizeof(arp))
		return false;
	memcpy(&arp, packet->bytes, sizeof(arp));
	claim->own = ipoib_ip_of_ipv4(arp.arp_data.arp_sip);
	claim->other = ipoib_ip_of_ipv4(arp.arp_data.arp_tip);
	claim->mac = arp.arp_data.arp_sha;
	claim->is_disguised = rte_is_same_ether_addr(&arp.arp_data.arp_tha, &claim->mac);
	claim->kind = arp.arp_opcode == RTE_BE16(RTE_ARP_OP_REPLY) ||
				      arp.arp_data.arp_sip == arp.arp_data.arp_tip ?
			      IPOIB_CLAIM_REPLY :
			      IPOIB_CLAIM_REQUEST;
	return arp.arp_hardware == RTE_BE16(RTE_ARP_HRD_ETHER) &&
	       arp.arp_protocol == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       arp.arp_hlen == RTE_ETHER_ADDR_LEN && arp.arp_plen == IPV4_ADDRESS_SIZE;
}

static void
read_mac_option(const struct ipoib_packet *packet, uint32_t offset, struct ipoib_claim *claim)
{
	while (offset + IPOIB_ND_OPTION_UNIT <= packet->length) {
		const struct nd_opt_hdr *option = (const void *)&packet->bytes[offset];

		if (option->nd_opt_len == 0)
			return;
		if (option->nd_opt_len == 1 && (option->nd_opt_type == ND_OPT_SOURCE_LINKADDR ||
						option->nd_opt_type == ND_OPT_TARGET_LINKADDR))
			memcpy(&claim->mac, option + 1, sizeof(claim->mac));
		offset += option->nd_opt_len * IPOIB_ND_OPTION_UNIT;
	}
}

static bool
read_nd(const struct ipoib_packet *packet, struct ipoib_claim *claim)
{
	struct advertisement nd = {0};
	uint8_t type;

	memcpy(&nd, packet->bytes, RTE_MIN(packet->length, sizeof(nd)));
	type = nd.message.nd_na_type;
	if (type == ND_REDIRECT ||
	    packet->length < sizeof(nd.ip) + ipoib_nd_size_before_options(type))
		return false;
	claim->kind = IPOIB_CLAIM_ROUTER;
	claim->own = nd.ip.ip6_src;
	claim->tells_role = type == ND_ROUTER_ADVERT || type == ND_NEIGHBOR_ADVERT;
	claim->is_router = type == ND_ROUTER_ADVERT;
	/* A solicitation has its target where an advertisement has. */
	if (type == ND_NEIGHBOR_SOLICIT) {
		claim->kind = IPOIB_CLAIM_REQUEST;
		claim->other = nd.message.nd_na_target;
	} else if (type == ND_NEIGHBOR_ADVERT) {
		claim->kind = IPOIB_CLAIM_REPLY;
		claim->own = nd.message.nd_na_target;
		claim->other = nd.ip.ip6_dst;
		claim->is_router = (nd.message.nd_na_flags_reserved & ND_NA_FLAG_ROUTER) != 0;
	}
	read_mac_option(packet, sizeof(nd.ip) + ipoib_nd_size_before_options(type), claim);
	return !IN6_IS_ADDR_V4MAPPED(&claim->own) && !IN6_IS_ADDR_V4MAPPED(&claim->other) &&
	       !IN6_IS_ADDR_MULTICAST(&claim->own);
}

bool
ipoib_claim_read(rte_be16_t ether_type, const struct ipoib_packet *packet,
		 struct ipoib_claim *claim)
{
	const enum ipoib_protocol protocol =
		ipoib_classify(ether_type, packet->bytes, packet->length);

	*claim = (struct ipoib_claim){0};
	if (protocol == IPOIB_PROTO_ARP)
		return read_arp(packet, claim);
	return protocol == IPOIB_PROTO_ND && read_nd(packet, claim);
}

void
ipoib_claim_rewrite_arp(const struct ipoib_claim *claim, struct ipoib_packet *packet)
{
	struct rte_arp_hdr arp;

	memcpy(&arp, packet->bytes, sizeof(arp));
	arp.arp_data.arp_sip = claim->own.s6_addr32[3];
	arp.arp_data.arp_tip = claim->other.s6_addr32[3];
	if (claim->is_disguised)
		arp.arp_data.arp_tha = claim->mac;
	memcpy(packet->bytes, &arp, sizeof(arp));
}

static uint32_t
write_arp(const struct ipoib_claim *claim, void *bytes)
{
	const struct rte_arp_hdr arp = {
		.arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER),
		.arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4),
		.arp_hlen = RTE_ETHER_ADDR_LEN,
		.arp_plen = IPV4_ADDRESS_SIZE,
		.arp_opcode = RTE_BE16(RTE_ARP_OP_REQUEST),
		.arp_data = {.arp_sha = claim->mac,
			     .arp_sip = claim->own.s6_addr32[3],
			     .arp_tip = claim->other.s6_addr32[3]},
	};

	memcpy(bytes, &arp, sizeof(arp));
	return sizeof(arp);
}

static struct ip6_hdr
nd_header(const struct in6_addr *from, const struct in6_addr *to, uint16_t length)
{
	struct ip6_hdr ip = {.ip6_src = *from, .ip6_dst = *to};

	ip.ip6_vfc = 6 << 4;
	ip.ip6_plen = rte_cpu_to_be_16(length);
	ip.ip6_nxt = IPPROTO_ICMPV6;
	ip.ip6_hlim = ND_HOP_LIMIT;
	return ip;
}

static struct rte_ether_addr
mac_of_group(const struct in6_addr *group)
{
	const uint8_t *low = &group->s6_addr[IPV6_ADDRESS_SIZE - 4];

	return (struct rte_ether_addr){{0x33, 0x33, low[0], low[1], low[2], low[3]}};
}

/* This is the solicitation of duplicate address detection (RFC 4862, section 5.4.2). */
static uint32_t
write_solicitation(const struct ipoib_claim *claim, struct rte_ether_hdr *frame)
{
	struct in6_addr group = {.s6_addr = {0xff, 0x02, [11] = 1, 0xff}};
	struct solicitation out = {.message.nd_ns_target = claim->other};

	memcpy(&group.s6_addr[IPV6_ADDRESS_SIZE - 3], &claim->other.s6_addr[IPV6_ADDRESS_SIZE - 3],
	       3);
	out.ip = nd_header(&claim->own, &group, sizeof(out.message));
	out.message.nd_ns_type = ND_NEIGHBOR_SOLICIT;
	out.message.nd_ns_cksum = rte_ipv6_udptcp_cksum((const void *)&out.ip, &out.message);
	frame->dst_addr = mac_of_group(&group);
	memcpy(frame + 1, &out, sizeof(out));
	return sizeof(out);
}

/*
 * The packet is for all nodes even in a frame to one (RFC 6085), so the peer's IP address is not
 * needed. Without the router flag, a host would stop using the sender as its router.
 */
static uint32_t
write_advertisement(const struct ipoib_claim *claim, struct rte_ether_hdr *frame)
{
	static const struct in6_addr all_nodes = {.s6_addr = {0xff, 0x02, [15] = 1}};
	struct advertisement out = {
		.ip = nd_header(&claim->own, &all_nodes, sizeof(out) - sizeof(out.ip)),
		.message.nd_na_target = claim->own,
		.option = {ND_OPT_TARGET_LINKADDR, 1},
		.mac = claim->mac,
	};

	out.message.nd_na_type = ND_NEIGHBOR_ADVERT;
	out.message.nd_na_flags_reserved =
		ND_NA_FLAG_OVERRIDE | (claim->is_router ? ND_NA_FLAG_ROUTER : 0);
	out.message.nd_na_cksum = rte_ipv6_udptcp_cksum((const void *)&out.ip, &out.message);
	frame->dst_addr = mac_of_group(&all_nodes);
	memcpy(frame + 1, &out, sizeof(out));
	return sizeof(out);
}

uint32_t
ipoib_claim_write(const struct ipoib_claim *claim, struct rte_ether_hdr *frame)
{
	frame->src_addr = claim->mac;
	if (IN6_IS_ADDR_V4MAPPED(&claim->own)) {
		memset(&frame->dst_addr, 0xff, sizeof(frame->dst_addr));
		frame->ether_type = RTE_BE16(RTE_ETHER_TYPE_ARP);
		return sizeof(*frame) + write_arp(claim, frame + 1);
	}
	frame->ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV6);
	return sizeof(*frame) + (claim->kind == IPOIB_CLAIM_REQUEST ?
					 write_solicitation :
					 write_advertisement)(claim, frame);
}
