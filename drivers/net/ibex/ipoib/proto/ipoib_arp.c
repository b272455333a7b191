/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * ARP, whose hardware addresses have 6 bytes on Ethernet and 20 on IPoIB (RFC 4391, section 9.2).
 * The header is struct arphdr in Linux's if_arp.h.
 */

#include <rte_arp.h>

#include "ipoib_translate.h"

struct arp_header {
	rte_be16_t hardware;
	rte_be16_t protocol;
	uint8_t hardware_size;
	uint8_t protocol_size;
	rte_be16_t operation;
};

struct ethernet_arp {
	struct arp_header header;
	struct rte_ether_addr sender;
	uint8_t sender_ip[IPV4_ADDRESS_SIZE];
	struct rte_ether_addr target;
	uint8_t target_ip[IPV4_ADDRESS_SIZE];
};

struct ipoib_arp {
	struct arp_header header;
	ipoib_address_t sender;
	uint8_t sender_ip[IPV4_ADDRESS_SIZE];
	ipoib_address_t target;
	uint8_t target_ip[IPV4_ADDRESS_SIZE];
};

static const struct arp_header ethernet_header = {RTE_BE16(RTE_ARP_HRD_ETHER),
						  RTE_BE16(RTE_ETHER_TYPE_IPV4), RTE_ETHER_ADDR_LEN,
						  IPV4_ADDRESS_SIZE, 0};
static const struct arp_header ipoib_header = {RTE_BE16(IPOIB_HARDWARE_TYPE),
					       RTE_BE16(RTE_ETHER_TYPE_IPV4),
					       sizeof(ipoib_address_t), IPV4_ADDRESS_SIZE, 0};

static bool
load(const struct ipoib_packet *packet, const struct arp_header *format, void *arp, size_t size)
{
	if (packet->length < size ||
	    memcmp(packet->bytes, format, offsetof(struct arp_header, operation)) != 0)
		return false;
	memcpy(arp, packet->bytes, size);
	return true;
}

static int
store(struct ipoib_packet *packet, const void *arp, size_t size)
{
	if (packet->capacity < size)
		return -EMSGSIZE;
	memcpy(packet->bytes, arp, size);
	packet->length = size;
	return 0;
}

int
ipoib_arp_to_wire(struct ipoib_translator *translator, struct ipoib_packet *packet)
{
	struct ipoib_arp out = {.header = ipoib_header, .sender = translator->local_address};
	const ipoib_address_t *target;
	struct ethernet_arp in;

	if (!load(packet, &ethernet_header, &in, sizeof(in)))
		return -EBADMSG;
	/* A gratuitous reply has its sender as its target too. */
	target = rte_is_same_ether_addr(&in.target, &in.sender) ?
			 &translator->local_address :
			 translator->address_of(translator, &in.target);
	if (target != NULL)
		out.target = *target;
	out.header.operation = in.header.operation;
	memcpy(out.sender_ip, in.sender_ip, sizeof(in.sender_ip));
	memcpy(out.target_ip, in.target_ip, sizeof(in.target_ip));
	return store(packet, &out, sizeof(out));
}

int
ipoib_arp_from_wire(struct ipoib_translator *translator, struct ipoib_packet *packet)
{
	struct ethernet_arp out = {.header = ethernet_header};
	ipoib_address_t sender;
	ipoib_address_t target;
	struct ipoib_arp in;
	int ret;

	if (!load(packet, &ipoib_header, &in, sizeof(in)) ||
	    !ipoib_read_peer_address(&in.sender, &sender))
		return -EBADMSG;
	ret = translator->mac_of(translator, &sender, true, &out.sender);
	if (ret < 0)
		return ret;
	if (ipoib_read_peer_address(&in.target, &target) && ipoib_same_address(&target, &sender))
		out.target = out.sender;
	else if (in.header.operation == RTE_BE16(RTE_ARP_OP_REPLY))
		out.target = translator->local_mac;
	out.header.operation = in.header.operation;
	memcpy(out.sender_ip, in.sender_ip, sizeof(in.sender_ip));
	memcpy(out.target_ip, in.target_ip, sizeof(in.target_ip));
	return store(packet, &out, sizeof(out));
}
