/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Runs the IPoIB parsers without a port, for the fuzz tests. */

#include "translate.h"
#include "ipoib/proto/ipoib_claim.h"

int
translate_packet(struct ipoib_translator *translator, struct ipoib_packet *packet,
		 uint16_t ether_type, bool to_wire, enum ipoib_protocol *protocol)
{
	static const struct rte_ether_addr sender = {{2, 0, 0, 0, 0, 1}};
	struct ipoib_claim claim;
	ipoib_address_t group;

	ipoib_claim_read(rte_cpu_to_be_16(ether_type), packet, &claim);
	ipoib_group_of_packet(rte_cpu_to_be_16(ether_type), packet->bytes, packet->length, &group);
	*protocol = ipoib_classify(rte_cpu_to_be_16(ether_type), packet->bytes, packet->length);
	if (*protocol == IPOIB_PROTO_ARP)
		return (to_wire ? ipoib_arp_to_wire : ipoib_arp_from_wire)(translator, packet);
	if (*protocol == IPOIB_PROTO_ND)
		return (to_wire ? ipoib_nd_to_wire : ipoib_nd_from_wire)(translator, packet);
	if (*protocol == IPOIB_PROTO_DHCP)
		return to_wire ? ipoib_dhcp_to_wire(translator, packet) :
				 ipoib_dhcp_from_wire(translator, packet, &sender);
	if (*protocol == IPOIB_PROTO_IGMP)
		ipoib_snoop_igmp(translator, packet);
	else if (*protocol == IPOIB_PROTO_MLD)
		ipoib_snoop_mld(translator, packet);
	return 0;
}
