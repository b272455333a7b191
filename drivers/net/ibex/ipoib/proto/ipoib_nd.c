/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The link-layer address options of IPv6 neighbour discovery (RFC 4861). One has 8 bytes on
 * Ethernet and 24 on IPoIB, where two bytes of padding precede the address (RFC 4391, section 9.3;
 * ndisc_addr_option_pad() in Linux).
 */

#include "ipoib_translate.h"

#define ICMP_OFFSET sizeof(struct rte_ipv6_hdr)

struct ethernet_option {
	struct nd_opt_hdr header;
	struct rte_ether_addr mac;
};

struct ipoib_option {
	struct nd_opt_hdr header;
	uint8_t pad[2];
	ipoib_address_t address;
};

/*
 * `own` says that the option holds the address of the message's sender. Only a redirect's does not.
 */
typedef int (*rewrite_fn)(struct ipoib_translator *translator, struct ipoib_packet *packet,
			  struct nd_opt_hdr *option, bool own);

uint32_t
ipoib_nd_size_before_options(uint8_t type)
{
	switch (type) {
	case ND_ROUTER_SOLICIT:
		return sizeof(struct nd_router_solicit);
	case ND_ROUTER_ADVERT:
		return sizeof(struct nd_router_advert);
	case ND_REDIRECT:
		return sizeof(struct nd_redirect);
	default:
		return sizeof(struct nd_neighbor_solicit);
	}
}

static int
replace(struct ipoib_packet *packet, struct nd_opt_hdr *option, struct nd_opt_hdr *with,
	uint32_t size)
{
	int ret = ipoib_packet_resize(packet, (uint8_t *)option,
				      option->nd_opt_len * IPOIB_ND_OPTION_UNIT, size);

	*with = (struct nd_opt_hdr){option->nd_opt_type, size / IPOIB_ND_OPTION_UNIT};
	if (ret == 0)
		memcpy(option, with, size);
	return ret;
}

static int
option_to_wire(struct ipoib_translator *translator, struct ipoib_packet *packet,
	       struct nd_opt_hdr *option, bool own)
{
	const ipoib_address_t *address =
		translator->omits_option ? NULL : &translator->local_address;
	struct ipoib_option out = {0};
	struct ethernet_option in;

	if (option->nd_opt_len * IPOIB_ND_OPTION_UNIT != sizeof(in))
		return -EBADMSG;
	memcpy(&in, option, sizeof(in));
	if (!own)
		address = translator->address_of(translator, &in.mac);
	/* A redirect's option may be left out too, if its target is no known neighbour. */
	if (address == NULL)
		return ipoib_packet_resize(packet, (uint8_t *)option, sizeof(in), 0) ?: -EAGAIN;
	out.address = *address;
	return replace(packet, option, &out.header, sizeof(out));
}

static int
option_from_wire(struct ipoib_translator *translator, struct ipoib_packet *packet,
		 struct nd_opt_hdr *option, bool own)
{
	struct ethernet_option out;
	ipoib_address_t peer;
	int ret;

	if (option->nd_opt_len * IPOIB_ND_OPTION_UNIT != sizeof(struct ipoib_option) ||
	    !ipoib_read_peer_address(&((struct ipoib_option *)option)->address, &peer))
		return -EBADMSG;
	ret = translator->mac_of(translator, &peer, own, &out.mac);
	return ret < 0 ? ret : replace(packet, option, &out.header, sizeof(out));
}

static int
rewrite_options(struct ipoib_translator *translator, struct ipoib_packet *packet,
		rewrite_fn rewrite)
{
	uint8_t type = packet->bytes[ICMP_OFFSET];
	uint32_t offset = ICMP_OFFSET + ipoib_nd_size_before_options(type);

	while (offset + IPOIB_ND_OPTION_UNIT <= packet->length) {
		struct nd_opt_hdr *option = (void *)&packet->bytes[offset];
		int ret = 0;

		if (option->nd_opt_len == 0 ||
		    offset + option->nd_opt_len * IPOIB_ND_OPTION_UNIT > packet->length)
			return -EBADMSG;
		if (option->nd_opt_type == ND_OPT_SOURCE_LINKADDR ||
		    option->nd_opt_type == ND_OPT_TARGET_LINKADDR)
			ret = rewrite(translator, packet, option, type != ND_REDIRECT);
		/* After -EAGAIN the option has been removed, and the next is at the same offset. */
		if (ret == 0)
			offset += option->nd_opt_len * IPOIB_ND_OPTION_UNIT;
		else if (ret != -EAGAIN)
			return ret;
	}
	return offset == packet->length ? 0 : -EBADMSG;
}

static int
translate(struct ipoib_translator *translator, struct ipoib_packet *packet, rewrite_fn rewrite)
{
	struct rte_ipv6_hdr *ip = (void *)packet->bytes;
	uint8_t *field = &packet->bytes[ICMP_OFFSET + offsetof(struct icmp6_hdr, icmp6_cksum)];
	uint32_t length = ICMP_OFFSET + rte_be_to_cpu_16(ip->payload_len);
	rte_be16_t checksum;
	uint32_t sum;
	int ret;

	if (length > packet->length)
		return -EBADMSG;
	packet->length = length;
	sum = ipoib_transport_sum(packet, ICMP_OFFSET);
	ret = rewrite_options(translator, packet, rewrite);
	if (ret < 0)
		return ret;
	ip->payload_len = rte_cpu_to_be_16(packet->length - ICMP_OFFSET);
	memcpy(&checksum, field, sizeof(checksum));
	checksum = ipoib_checksum_adjust(checksum, sum, ipoib_transport_sum(packet, ICMP_OFFSET));
	memcpy(field, &checksum, sizeof(checksum));
	return 0;
}

int
ipoib_nd_to_wire(struct ipoib_translator *translator, struct ipoib_packet *packet)
{
	return translate(translator, packet, option_to_wire);
}

int
ipoib_nd_from_wire(struct ipoib_translator *translator, struct ipoib_packet *packet)
{
	return translate(translator, packet, option_from_wire);
}
