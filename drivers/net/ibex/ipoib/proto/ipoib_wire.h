/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The wire formats of IPoIB in datagram mode (RFC 4391), and which packets need translating. */

#ifndef IPOIB_WIRE_H
#define IPOIB_WIRE_H

#include <netinet/icmp6.h>
#include <stdbool.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include "rte_pmd_ibex.h"

/* A link address. Inside the driver its flags are always 0, so addresses compare as bytes. */
typedef struct rte_pmd_ibex_link_address ipoib_address_t;

/* RFC 4391, section 6; struct ipoib_header in Linux's drivers/infiniband/ulp/ipoib/ipoib.h. */
struct ipoib_header {
	rte_be16_t ether_type;
	rte_be16_t reserved;
} __attribute__((packed));

/*
 * The Global Route Header: struct ibv_grh in rdma-core's verbs.h. Every UD receive buffer starts
 * with space for one, whether the packet had one or not.
 */
struct ipoib_grh {
	rte_be32_t version_class_flow;
	rte_be16_t payload_length;
	uint8_t next_header;
	uint8_t hop_limit;
	struct rte_ibmgmt_gid sgid;
	struct rte_ibmgmt_gid dgid;
} __attribute__((packed));

#define IPOIB_RX_PREFIX (sizeof(struct ipoib_grh) + sizeof(struct ipoib_header))

#define IPOIB_MAX_IB_MTU 4096U
#define IPOIB_MAX_MTU (IPOIB_MAX_IB_MTU - sizeof(struct ipoib_header))
/* InfiniBand's hardware type in ARP and DHCP. */
#define IPOIB_HARDWARE_TYPE 32
#define IPOIB_MULTICAST_QPN 0xffffffU
#define IPOIB_PKEY_FULL_MEMBER 0x8000U
#define IPV4_ADDRESS_SIZE 4
#define IPV6_ADDRESS_SIZE 16

/*
 * An MGID is ff12, a signature, the P_Key, and the low bits of the IP group: RFC 4391, section 4;
 * ip_ib_mc_map() and ipv6_ib_mc_map() in Linux.
 */
struct ipoib_mgid {
	uint8_t prefix[2];
	uint8_t signature[2];
	uint8_t pkey[2];
	uint8_t group[10];
};

#define IPOIB_SIGNATURE_IPV4 0x40
#define IPOIB_SIGNATURE_IPV6 0x60
#define IPOIB_SIGNATURE_END 0x1b

#define DHCP_SERVER_PORT 67
#define DHCP_CLIENT_PORT 68
#define MLD_V2_REPORT 143

enum ipoib_protocol {
	IPOIB_PROTO_DATA, /* IP that needs no translation */
	IPOIB_PROTO_ARP,
	IPOIB_PROTO_ND,
	IPOIB_PROTO_DHCP,
	IPOIB_PROTO_IGMP,
	IPOIB_PROTO_MLD,
	IPOIB_PROTO_UNSUPPORTED, /* an EtherType that IPoIB does not carry */
};

/* The most bytes of a packet that ipoib_classify() and ipoib_is_fast_path() read. */
#define IPOIB_CLASSIFY_BYTES 96U
#define IPOIB_FAST_PATH_BYTES (sizeof(struct rte_ipv4_hdr) + 2 * sizeof(rte_be16_t))

/* Here and below, `bytes` are those after the Ethernet or IPoIB header. */
enum ipoib_protocol ipoib_classify(rte_be16_t ether_type, const uint8_t *bytes, uint32_t length);

/* Returns the offset of an IPv6 packet's ICMP message, after any hop-by-hop options; 0 if none. */
uint32_t ipoib_icmp6_offset(const uint8_t *bytes, uint32_t length);

/*
 * Make the link address of a group. Its P_Key is left 0, because that may not be known yet. The
 * second returns false for an IP address that is not multicast.
 */
void ipoib_broadcast_address(ipoib_address_t *group);
bool ipoib_group_address(int family, const uint8_t *ip, ipoib_address_t *group);

/*
 * Find the group of a frame with a multicast MAC. The MAC has too few bits of the group, so this
 * reads the IP destination. Any other frame goes to the broadcast group.
 */
void ipoib_group_of_packet(rte_be16_t ether_type, const uint8_t *bytes, uint32_t length,
			   ipoib_address_t *group);

void ipoib_mac_of_group(const struct rte_ibmgmt_gid *mgid, struct rte_ether_addr *mac);

/* Copy a link address out of a packet. Returns false if no peer can have it. */
bool ipoib_read_peer_address(const void *bytes, ipoib_address_t *address);

/*
 * The fast loops' test that a unicast packet is IPOIB_PROTO_DATA. It rejects some that are, and
 * ipoib_classify() then decides.
 *
 * For IPv4 it reads the place of a UDP destination port without checking the protocol, and rejects
 * 67 and 68. Nearly every other port has a bit that both of those lack, which takes one test.
 */
static __rte_always_inline bool
ipoib_is_fast_path(rte_be16_t ether_type, const uint8_t *bytes)
{
	const struct rte_udp_hdr *udp = (const void *)(bytes + sizeof(struct rte_ipv4_hdr));

	if (likely(ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))) {
		const rte_be16_t other_bits =
			(uint16_t)~RTE_BE16(DHCP_SERVER_PORT | DHCP_CLIENT_PORT);

		if (likely((int16_t)(udp->dst_port & other_bits) != 0))
			return true;
		/*
		 * Without this, GCC would keep the port in a register, at a cost to every packet.
		 */
		rte_compiler_barrier();
		return udp->dst_port != RTE_BE16(DHCP_SERVER_PORT) &&
		       udp->dst_port != RTE_BE16(DHCP_CLIENT_PORT);
	}
	return ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) &&
	       bytes[offsetof(struct rte_ipv6_hdr, proto)] != IPPROTO_ICMPV6;
}

static inline uint32_t
ipoib_qpn_of(const ipoib_address_t *address)
{
	return address->qpn[0] << 16 | address->qpn[1] << 8 | address->qpn[2];
}

/* QPs 0 and 1 carry management datagrams. */
static inline bool
ipoib_qpn_is_peer(uint32_t qpn)
{
	return qpn > 1 && qpn != IPOIB_MULTICAST_QPN;
}

static inline ipoib_address_t
ipoib_address(const struct rte_ibmgmt_gid *gid, uint32_t qpn)
{
	return (ipoib_address_t){.qpn = {qpn >> 16, qpn >> 8, qpn}, .gid = *gid};
}

static inline bool
ipoib_same_address(const ipoib_address_t *a, const ipoib_address_t *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool
ipoib_same_gid(const struct rte_ibmgmt_gid *a, const struct rte_ibmgmt_gid *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static inline bool
ipoib_gid_is_multicast(const struct rte_ibmgmt_gid *gid)
{
	return gid->raw[0] == 0xff;
}

/* Returns the GUID, which is the second half of a GID. */
static inline rte_be64_t
ipoib_guid_of(const struct rte_ibmgmt_gid *gid)
{
	rte_be64_t guid;

	memcpy(&guid, &gid->raw[sizeof(guid)], sizeof(guid));
	return guid;
}

#endif /* IPOIB_WIRE_H */
