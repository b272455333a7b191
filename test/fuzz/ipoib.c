/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The input is a byte of choices, then a packet for the IPoIB translation in either direction. */

#include "fuzz.h"
#include "translate.h"

#define TO_WIRE 0x80
#define TABLE_IS_FULL 0x40
#define ROOM 0x3c

static uint8_t choices;

static const ipoib_address_t *
own_or_unknown(struct ipoib_translator *translator, const struct rte_ether_addr *mac)
{
	return mac->addr_bytes[0] != 0 ? &translator->address : NULL;
}

static int
learn(struct ipoib_translator *translator, const ipoib_address_t *peer __rte_unused,
      bool is_sender __rte_unused, struct rte_ether_addr *mac)
{
	*mac = translator->local_mac;
	return (choices & TABLE_IS_FULL) != 0 ? -ENOSPC : 0;
}

static void
check_group(struct ipoib_translator *translator __rte_unused, const ipoib_address_t *group,
	    bool wanted __rte_unused)
{
	FUZZ_REQUIRE(ipoib_gid_is_multicast(&group->gid));
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint16_t types[] = {RTE_ETHER_TYPE_IPV4, RTE_ETHER_TYPE_IPV6,
					 RTE_ETHER_TYPE_ARP, RTE_ETHER_TYPE_VLAN};
	static struct ipoib_translator translator = {
		.address_of = own_or_unknown, .mac_of = learn, .subscribe = check_group};
	struct fuzz_input input = {data, size};
	struct ipoib_packet packet;
	enum ipoib_protocol protocol;

	choices = fuzz_byte(&input);
	/* The buffer has exactly the stated capacity, so that ASan catches any overrun. */
	packet.capacity = input.size + (choices & ROOM);
	packet.bytes = malloc(packet.capacity);
	packet.length = fuzz_take(&input, packet.bytes, packet.capacity);
	translate_packet(&translator, &packet, types[choices % RTE_DIM(types)],
			 (choices & TO_WIRE) != 0, &protocol);
	FUZZ_REQUIRE(packet.length <= packet.capacity);
	free(packet.bytes);
	return 0;
}
