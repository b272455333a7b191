/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Classifying a packet, and mapping between IP groups, MGIDs and multicast MACs. */

#include "ipoib_wire.h"

#define IPV4_NO_OPTIONS (4 << 4 | RTE_IPV4_MIN_IHL)
#define IPV4_GROUP_HIGH_BITS 0x0f /* The MGID has the low 28 bits of an IPv4 group. */
#define IPV4_MAC_HIGH_BITS 0x7f /* The MAC has the low 23. */
#define IPV6_OPTIONS_UNIT 8U

static bool
is_dhcp_port(rte_be16_t port)
{
	return port == RTE_BE16(DHCP_SERVER_PORT) || port == RTE_BE16(DHCP_CLIENT_PORT);
}

static enum ipoib_protocol
classify_ipv4(const uint8_t *bytes, uint32_t length)
{
	const struct rte_ipv4_hdr *ip = (const void *)bytes;
	const struct rte_udp_hdr *udp = (const void *)(ip + 1);

	if (length < sizeof(*ip) + sizeof(*udp) ||
	    (ip->fragment_offset & ~RTE_BE16(RTE_IPV4_HDR_DF_FLAG)) != 0)
		return IPOIB_PROTO_DATA;
	if (ip->next_proto_id == IPPROTO_IGMP)
		return IPOIB_PROTO_IGMP;
	if (ip->next_proto_id == IPPROTO_UDP && ip->version_ihl == IPV4_NO_OPTIONS &&
	    is_dhcp_port(udp->src_port) && is_dhcp_port(udp->dst_port))
		return IPOIB_PROTO_DHCP;
	return IPOIB_PROTO_DATA;
}

uint32_t
ipoib_icmp6_offset(const uint8_t *bytes, uint32_t length)
{
	uint32_t offset = sizeof(struct rte_ipv6_hdr);
	uint8_t protocol;

	if (length < offset + IPV6_OPTIONS_UNIT)
		return 0;
	protocol = bytes[offsetof(struct rte_ipv6_hdr, proto)];
	if (protocol == IPPROTO_HOPOPTS) {
		protocol = bytes[offset];
		offset += (bytes[offset + 1] + 1) * IPV6_OPTIONS_UNIT;
	}
	return protocol == IPPROTO_ICMPV6 && offset < length ? offset : 0;
}

static enum ipoib_protocol
classify_ipv6(const uint8_t *bytes, uint32_t length)
{
	uint32_t offset = ipoib_icmp6_offset(bytes, length);
	uint8_t type = offset != 0 ? bytes[offset] : 0;

	if (type >= ND_ROUTER_SOLICIT && type <= ND_REDIRECT)
		return offset == sizeof(struct rte_ipv6_hdr) ? IPOIB_PROTO_ND : IPOIB_PROTO_DATA;
	if (type == MLD_LISTENER_REPORT || type == MLD_LISTENER_REDUCTION || type == MLD_V2_REPORT)
		return IPOIB_PROTO_MLD;
	return IPOIB_PROTO_DATA;
}

enum ipoib_protocol
ipoib_classify(rte_be16_t ether_type, const uint8_t *bytes, uint32_t length)
{
	switch (rte_be_to_cpu_16(ether_type)) {
	case RTE_ETHER_TYPE_IPV4:
		return classify_ipv4(bytes, length);
	case RTE_ETHER_TYPE_IPV6:
		return classify_ipv6(bytes, RTE_MIN(length, IPOIB_CLASSIFY_BYTES));
	case RTE_ETHER_TYPE_ARP:
		return IPOIB_PROTO_ARP;
	default:
		return IPOIB_PROTO_UNSUPPORTED;
	}
}

/* Write the address of a group up to its group bits. Returns the last `size` bytes of the MGID. */
static uint8_t *
start_group(ipoib_address_t *group, uint8_t signature, size_t size)
{
	const struct ipoib_mgid mgid = {.prefix = {0xff, 0x12},
					.signature = {signature, IPOIB_SIGNATURE_END}};

	*group = ipoib_address((const void *)&mgid, IPOIB_MULTICAST_QPN);
	return &group->gid.raw[sizeof(mgid) - size];
}

void
ipoib_broadcast_address(ipoib_address_t *group)
{
	memset(start_group(group, IPOIB_SIGNATURE_IPV4, IPV4_ADDRESS_SIZE), 0xff,
	       IPV4_ADDRESS_SIZE);
}

bool
ipoib_group_address(int family, const uint8_t *ip, ipoib_address_t *group)
{
	const size_t size = RTE_SIZEOF_FIELD(struct ipoib_mgid, group);
	uint8_t *low;

	if (family == AF_INET6 && ip[0] == 0xff) {
		low = start_group(group, IPOIB_SIGNATURE_IPV6, size);
		memcpy(low, &ip[IPV6_ADDRESS_SIZE - size], size);
		return true;
	}
	if (family != AF_INET || !IN_MULTICAST((uint32_t)ip[0] << 24))
		return false;
	low = start_group(group, IPOIB_SIGNATURE_IPV4, IPV4_ADDRESS_SIZE);
	memcpy(low, ip, IPV4_ADDRESS_SIZE);
	low[0] &= IPV4_GROUP_HIGH_BITS;
	return true;
}

void
ipoib_group_of_packet(rte_be16_t ether_type, const uint8_t *bytes, uint32_t length,
		      ipoib_address_t *group)
{
	if (ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) && length >= sizeof(struct rte_ipv4_hdr) &&
	    ipoib_group_address(AF_INET, bytes + offsetof(struct rte_ipv4_hdr, dst_addr), group))
		return;
	if (ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) && length >= sizeof(struct rte_ipv6_hdr) &&
	    ipoib_group_address(AF_INET6, bytes + offsetof(struct rte_ipv6_hdr, dst_addr), group))
		return;
	ipoib_broadcast_address(group);
}

void
ipoib_mac_of_group(const struct rte_ibmgmt_gid *gid, struct rte_ether_addr *mac)
{
	const struct ipoib_mgid *mgid = (const void *)gid;
	const uint8_t *low = &gid->raw[sizeof(*gid) - IPV4_ADDRESS_SIZE];

	if (mgid->signature[0] == IPOIB_SIGNATURE_IPV6)
		*mac = (struct rte_ether_addr){{0x33, 0x33, low[0], low[1], low[2], low[3]}};
	else if (low[0] <= IPV4_GROUP_HIGH_BITS)
		*mac = (struct rte_ether_addr){
			{0x01, 0x00, 0x5e, low[1] & IPV4_MAC_HIGH_BITS, low[2], low[3]}};
	else
		memset(mac, 0xff, sizeof(*mac));
}

bool
ipoib_read_peer_address(const void *bytes, ipoib_address_t *address)
{
	memcpy(address, bytes, sizeof(*address));
	/* The flags offer connected mode, and a peer that does so accepts datagrams too. */
	address->flags = 0;
	return ipoib_qpn_is_peer(ipoib_qpn_of(address)) && !ipoib_gid_is_multicast(&address->gid) &&
	       ipoib_guid_of(&address->gid) != 0;
}
