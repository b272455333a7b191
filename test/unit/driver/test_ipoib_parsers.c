/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A seeded fuzz run of the ARP, ND, DHCP, IGMP and MLD parsers. Each packet lies in an allocation
 * of exactly its capacity, so that ASan catches any overrun.
 */

#include <stdlib.h>

#include "ipoib_peer.h"
#include "translate.h"

#define ROUNDS 400000

static const ipoib_address_t known = {0, {0, 0, 0x48}, {{0xfe, 0x80, [15] = 1}}};
static uint64_t fuzz_state = 4390;
static unsigned int groups_reported;

static const ipoib_address_t *
sometimes_known(struct ipoib_translator *translator __rte_unused, const struct rte_ether_addr *mac)
{
	return mac->addr_bytes[5] % 2 == 0 ? &known : NULL;
}

static int
sometimes_full(struct ipoib_translator *translator __rte_unused, const ipoib_address_t *peer,
	       bool is_sender __rte_unused, struct rte_ether_addr *mac)
{
	assert_int_equal(peer->flags, 0);
	*mac = own_mac;
	return random_below(&fuzz_state, 50) == 0 ? -ENOSPC : 0;
}

static void
count_group(struct ipoib_translator *translator __rte_unused, const ipoib_address_t *group,
	    bool wanted __rte_unused)
{
	assert_true(ipoib_gid_is_multicast(&group->gid));
	groups_reported++;
}

static struct ipoib_translator translator = {
	.address = {0, {0, 0, 0x49}, {{0xfe, 0x80, [15] = 2}}},
	.local_address = {0, {0, 0, 0x49}, {{0xfe, 0x80, [15] = 2}}},
	.address_of = sometimes_known,
	.mac_of = sometimes_full,
	.subscribe = count_group,
};

/* Build a valid packet of this protocol in its Ethernet form. Returns its EtherType. */
static uint16_t
seed_packet(struct frame *packet, enum ipoib_protocol protocol)
{
	static const uint8_t ipv6[16] = {0xff, 2, [15] = 1};
	static const uint8_t nd_sizes[] = {8, 16, 24, 24, 40};
	uint8_t choice = random_below(&fuzz_state, 5);
	struct frame l4;

	l4.length = packet->length = 0;
	memset(l4.bytes, 0, 64);
	switch (protocol) {
	case IPOIB_PROTO_ARP:
		PUT(packet, 0, 1, 8, 0, 6, 4, 0, 1 + choice % 2, 2, [23] = choice, [27] = 1);
		return TYPE_ARP;
	case IPOIB_PROTO_ND:
		PUT(&l4, 133 + choice);
		l4.length = nd_sizes[choice];
		for (unsigned int i = random_below(&fuzz_state, 5); i > 0; i--)
			PUT(&l4, i, 1, [7] = random_below(&fuzz_state, 2));
		put_ipv6(packet, ipv6, IPPROTO_ICMPV6, &l4);
		return TYPE_IPV6;
	case IPOIB_PROTO_DHCP:
		PUT(&l4, 0, 68, 0, 67 + choice % 2, 1, 4, 0, 0, 1 + choice % 2, 1, 6, 0,
		    choice / 4);
		PUT(&l4, [231] = 99, 130, 83, 99, 53, 1, 1, 0, 60 + choice / 2, 4, 1, 2, 3, 4, 255,
		    0);
		put_ipv4(packet, some_ip, IPPROTO_UDP, &l4);
		return TYPE_IPV4;
	case IPOIB_PROTO_IGMP:
		PUT(&l4, choice == 0 ? 0x16 : 0x22, [7] = 2, 1 + choice, 0, 0, 1,
		    239, [20] = 4, [24] = 224, 0, 0, 5);
		put_ipv4(packet, some_ip, IPPROTO_IGMP, &l4);
		return TYPE_IPV4;
	default:
		PUT(&l4, 58, [8] = choice == 0 ? 131 : 143, [15] = 1,
		    1 + choice, [20] = 0xff, [35] = 1);
		put_ipv6(packet, ipv6, IPPROTO_HOPOPTS, &l4);
		return TYPE_IPV6;
	}
}

/* Returns whether the packet was classified as this protocol, and was accepted. */
static bool
translate(struct frame *bytes, uint16_t type, enum ipoib_protocol protocol, bool to_wire,
	  uint32_t spare_bytes)
{
	struct ipoib_packet packet = {malloc(bytes->length + spare_bytes), bytes->length,
				      bytes->length + spare_bytes};
	enum ipoib_protocol found;
	int ret;

	memcpy(packet.bytes, bytes->bytes, bytes->length);
	ret = translate_packet(&translator, &packet, type, to_wire, &found);
	assert_true(packet.length <= packet.capacity);
	bytes->length = 0;
	put(bytes, packet.bytes, packet.length);
	free(packet.bytes);
	return found == protocol && ret == 0;
}

static void
mutate(struct frame *packet)
{
	for (unsigned int i = random_below(&fuzz_state, 4); i > 0; i--) {
		/* Options lie at the end, and small numbers are their likeliest lengths. */
		uint32_t back = random_below(&fuzz_state, 2) ? RTE_MIN(packet->length, 40U) :
							       packet->length;

		packet->bytes[packet->length - 1 - random_below(&fuzz_state, back)] =
			random_below(&fuzz_state, random_below(&fuzz_state, 2) ? 5 : 256);
	}
	if (random_below(&fuzz_state, 4) == 0)
		packet->length = 1 + random_below(&fuzz_state, packet->length);
}

static void
no_packet_makes_a_parser_overrun_its_buffer(void **state __rte_unused)
{
	unsigned int accepted[IPOIB_PROTO_UNSUPPORTED][2] = {0};
	struct frame packet;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		enum ipoib_protocol protocol =
			IPOIB_PROTO_ARP + round % (IPOIB_PROTO_UNSUPPORTED - IPOIB_PROTO_ARP);
		uint16_t type = seed_packet(&packet, protocol);
		bool to_wire = random_below(&fuzz_state, 2);

		if (!to_wire)
			assert_true(translate(&packet, type, protocol, true, 100));
		mutate(&packet);
		accepted[protocol][to_wire] +=
			translate(&packet, type, protocol, to_wire,
				  to_wire * random_below(&fuzz_state, 3) * 16);
	}
	/* Each parser has both accepted and rejected a fair share of the packets. */
	for (enum ipoib_protocol protocol = IPOIB_PROTO_ARP; protocol < IPOIB_PROTO_UNSUPPORTED;
	     protocol++)
		for (int to_wire = 0; to_wire < 2; to_wire++)
			assert_in_range(accepted[protocol][to_wire], ROUNDS / 100,
					ROUNDS / 1000 * 98);
	assert_true(groups_reported > ROUNDS / 10);
}

SUITE(ipoib_parsers, cmocka_unit_test(no_packet_makes_a_parser_overrun_its_buffer));
