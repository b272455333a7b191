/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A packet's way through the gateway: checks, the route, the hop limit and fragmentation. */

#include <rte_ip_frag.h>

#include "gateway.h"

/* The largest Ethernet MTU needs 69 fragments on the smallest InfiniBand MTU. */
#define MAX_FRAGMENTS 80

/* Remove Ethernet's padding. Return false if the packet is shorter than its header says. */
static bool
trim(struct rte_mbuf *packet, uint32_t length)
{
	if (length > packet_length(packet))
		return false;
	packet->pkt_len = packet->data_len = RTE_ETHER_HDR_LEN + length;
	return true;
}

/* Any of the gateway's addresses can be reached by either port, except for a link-local one. */
static bool
is_local(const struct rte_mbuf *packet, const struct in6_addr *address)
{
	if (IN6_IS_ADDR_LINKLOCAL(address))
		return address_is_ours(packet->port, address);
	return address_is_ours(ETHERNET, address) || address_is_ours(INFINIBAND, address);
}

static void
route_packet(struct worker *worker, struct rte_mbuf *packet, const struct in6_addr *source,
	     const struct in6_addr *destination, uint8_t hop_limit, bool may_fragment)
{
	const struct route *route = route_find(destination);

	if (!rte_is_same_ether_addr(&packet_ether(packet)->dst_addr, &ports[packet->port].mac) ||
	    !address_is_routable(source) || !address_is_routable(destination))
		packet_free(worker, packet, DROP_NOT_ROUTABLE);
	else if (route == NULL)
		icmp_reject(worker, packet, ERROR_NO_ROUTE, 0);
	else if (hop_limit <= 1)
		icmp_reject(worker, packet, ERROR_HOP_LIMIT, 0);
	else if (packet_length(packet) > port_mtu(route->port) && !may_fragment)
		icmp_reject(worker, packet, ERROR_TOO_BIG, port_mtu(route->port));
	else if (IN6_IS_ADDR_UNSPECIFIED(&route->next_hop))
		neighbor_send(worker, packet, route->port, destination);
	else
		neighbor_send(worker, packet, route->port, &route->next_hop);
}

static void
ipv4_input(struct worker *worker, struct rte_mbuf *packet)
{
	const struct rte_ipv4_hdr *ip = packet_payload(packet);
	struct in6_addr source, destination;

	if (packet_length(packet) < sizeof(*ip) || ip->version_ihl >> 4 != IPVERSION ||
	    rte_ipv4_hdr_len(ip) < sizeof(*ip) ||
	    !trim(packet, rte_be_to_cpu_16(ip->total_length)) ||
	    packet_length(packet) < rte_ipv4_hdr_len(ip) ||
	    rte_raw_cksum(ip, rte_ipv4_hdr_len(ip)) != UINT16_MAX) {
		packet_free(worker, packet, DROP_MALFORMED);
		return;
	}
	source = address_from_ipv4(ip->src_addr);
	destination = address_from_ipv4(ip->dst_addr);
	if (!is_local(packet, &destination))
		route_packet(worker, packet, &source, &destination, ip->time_to_live,
			     !(ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_DF_FLAG)));
	else if (!address_is_routable(&source))
		packet_free(worker, packet, DROP_NOT_ROUTABLE);
	else if (ip->next_proto_id != IPPROTO_ICMP || rte_ipv4_frag_pkt_is_fragmented(ip))
		packet_free(worker, packet, DROP_UNSUPPORTED);
	else
		icmp4_input(worker, packet);
}

static void
ipv6_input(struct worker *worker, struct rte_mbuf *packet)
{
	const struct rte_ipv6_hdr *ip = packet_payload(packet);
	struct in6_addr source, destination;

	if (packet_length(packet) < sizeof(*ip) || rte_be_to_cpu_32(ip->vtc_flow) >> 28 != 6 ||
	    !trim(packet, sizeof(*ip) + rte_be_to_cpu_16(ip->payload_len))) {
		packet_free(worker, packet, DROP_MALFORMED);
		return;
	}
	source = address_from_ipv6(&ip->src_addr);
	destination = address_from_ipv6(&ip->dst_addr);
	if (address_is_ipv4(&source) || address_is_ipv4(&destination) ||
	    IN6_IS_ADDR_MULTICAST(&source))
		packet_free(worker, packet, DROP_NOT_ROUTABLE);
	else if (!IN6_IS_ADDR_MC_LINKLOCAL(&destination) && !is_local(packet, &destination))
		route_packet(worker, packet, &source, &destination, ip->hop_limits, false);
	else if (ip->proto != IPPROTO_ICMPV6)
		packet_free(worker, packet, DROP_UNSUPPORTED);
	else
		icmp6_input(worker, packet);
}

void
forward_input(struct worker *worker, struct rte_mbuf *packet)
{
	const struct rte_ether_hdr *header = packet_ether(packet);

	if (packet->data_len < sizeof(*header) || !rte_is_unicast_ether_addr(&header->src_addr))
		packet_free(worker, packet, DROP_MALFORMED);
	else if (header->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		ipv4_input(worker, packet);
	else if (header->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		ipv6_input(worker, packet);
	else if (header->ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP))
		arp_input(worker, packet);
	else
		packet_free(worker, packet, DROP_UNSUPPORTED);
}

/* The fragments are copies, so that the ports need not take chained or shared mbufs. */
static void
send_fragments(struct worker *worker, struct rte_mbuf *packet, uint16_t port,
	       struct rte_ether_addr to)
{
	struct rte_mbuf *fragments[MAX_FRAGMENTS];
	int count;

	rte_pktmbuf_adj(packet, RTE_ETHER_HDR_LEN);
	count = rte_ipv4_fragment_copy_nonseg_packet(packet, fragments, RTE_DIM(fragments),
						     port_mtu(port), pool);
	if (count < 0) {
		packet_free(worker, packet, count == -ENOMEM ? DROP_NO_MBUF : DROP_TOO_BIG);
		return;
	}
	for (int i = 0; i < count; i++) {
		struct rte_ipv4_hdr *ip = rte_pktmbuf_mtod(fragments[i], struct rte_ipv4_hdr *);

		ip->hdr_checksum = rte_ipv4_cksum(ip);
		rte_pktmbuf_prepend(fragments[i], RTE_ETHER_HDR_LEN);
		port_send(worker, port, fragments[i], to, RTE_ETHER_TYPE_IPV4);
	}
	worker->counters[FORWARDED]++;
	packet_free(worker, packet, FRAGMENTED);
}

/* A packet is unchanged until its next hop is known, so that an ICMP error can quote it. */
void
forward_output(struct worker *worker, struct rte_mbuf *packet, uint16_t port,
	       struct rte_ether_addr to)
{
	bool is_ipv4 = packet_is_ipv4(packet);

	if (is_ipv4) {
		struct rte_ipv4_hdr *ip = packet_payload(packet);
		/* The checksum rises by what the TTL's word loses (RFC 1624). */
		uint32_t sum = ip->hdr_checksum + RTE_BE16(0x0100);

		ip->time_to_live--;
		ip->hdr_checksum = sum + (sum >= UINT16_MAX);
		if (packet_length(packet) > port_mtu(port)) {
			send_fragments(worker, packet, port, to);
			return;
		}
	} else {
		struct rte_ipv6_hdr *ip = packet_payload(packet);

		ip->hop_limits--;
	}
	worker->counters[FORWARDED]++;
	port_send(worker, port, packet, to, is_ipv4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
}
