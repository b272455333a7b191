/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Echo replies and ICMP errors, for both IP versions. They return to the MAC address that the
 * packet came from, so they need no route and never wait for ARP or ND.
 */

#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <rte_cycles.h>

#include "gateway.h"

/* Each lcore has its own limit. */
#define ERRORS_PER_S 1000
#define ERROR_BURST 50
/* RFC 1812 allows this length for an error. */
#define IPV4_ERROR_LENGTH 576

/* Both versions have this header. */
struct icmp_header {
	uint8_t type;
	uint8_t code;
	rte_be16_t checksum;
	rte_be16_t unused;
	rte_be16_t mtu;
};

static const struct {
	enum counter counter;
	uint8_t type4, code4, type6, code6;
} errors[] = {
	[ERROR_NO_ROUTE] = {DROP_NO_ROUTE, ICMP_DEST_UNREACH, ICMP_NET_UNREACH, ICMP6_DST_UNREACH,
			    ICMP6_DST_UNREACH_NOROUTE},
	[ERROR_NO_HOST] = {DROP_UNRESOLVED, ICMP_DEST_UNREACH, ICMP_HOST_UNREACH, ICMP6_DST_UNREACH,
			   ICMP6_DST_UNREACH_ADDR},
	[ERROR_HOP_LIMIT] = {DROP_HOP_LIMIT, ICMP_TIME_EXCEEDED, ICMP_EXC_TTL, ICMP6_TIME_EXCEEDED,
			     ICMP6_TIME_EXCEED_TRANSIT},
	[ERROR_TOO_BIG] = {DROP_TOO_BIG, ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, ICMP6_PACKET_TOO_BIG,
			   0},
};

/* Write the IPv4 header before an ICMP message, and the message's checksum. */
static void
icmp4_finish(struct rte_mbuf *packet, rte_be32_t from, rte_be32_t to)
{
	struct rte_ipv4_hdr *ip = packet_payload(packet);
	struct icmp_header *icmp = RTE_PTR_ADD(ip, sizeof(*ip));

	*ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = rte_cpu_to_be_16(packet_length(packet)),
		.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
		.time_to_live = DEFAULT_HOP_LIMIT,
		.next_proto_id = IPPROTO_ICMP,
		.src_addr = from,
		.dst_addr = to,
	};
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	icmp->checksum = 0;
	icmp->checksum = ~rte_raw_cksum(icmp, packet_length(packet) - sizeof(*ip));
}

/* The same for IPv6. */
void
icmp6_finish(struct rte_mbuf *packet, struct in6_addr from, struct in6_addr to, uint8_t hop_limit)
{
	struct rte_ipv6_hdr *ip = packet_payload(packet);
	struct icmp_header *icmp = RTE_PTR_ADD(ip, sizeof(*ip));

	ip->vtc_flow = RTE_BE32(6 << 28);
	ip->payload_len = rte_cpu_to_be_16(packet_length(packet) - sizeof(*ip));
	ip->proto = IPPROTO_ICMPV6;
	ip->hop_limits = hop_limit;
	memcpy(&ip->src_addr, &from, sizeof(from));
	memcpy(&ip->dst_addr, &to, sizeof(to));
	icmp->checksum = 0;
	icmp->checksum = rte_ipv6_udptcp_cksum(ip, icmp);
}

static void
send_echo_reply(struct worker *worker, struct rte_mbuf *packet, uint16_t ether_type)
{
	if (packet_length(packet) > port_mtu(packet->port)) {
		packet_free(worker, packet, DROP_TOO_BIG);
		return;
	}
	worker->counters[CONSUMED]++;
	port_send(worker, packet->port, packet, packet_ether(packet)->src_addr, ether_type);
}

void
icmp4_input(struct worker *worker, struct rte_mbuf *packet)
{
	struct rte_ipv4_hdr *ip = packet_payload(packet);
	struct icmp_header *icmp = RTE_PTR_ADD(ip, rte_ipv4_hdr_len(ip));
	uint16_t length = packet_length(packet) - rte_ipv4_hdr_len(ip);

	if (length < sizeof(*icmp) || rte_raw_cksum(icmp, length) != UINT16_MAX) {
		packet_free(worker, packet, DROP_MALFORMED);
	} else if (icmp->type != ICMP_ECHO) {
		packet_free(worker, packet, DROP_UNSUPPORTED);
	} else {
		icmp->type = ICMP_ECHOREPLY;
		/* The reply has no IP options. */
		memmove(ip + 1, icmp, length);
		rte_pktmbuf_trim(packet, rte_ipv4_hdr_len(ip) - sizeof(*ip));
		icmp4_finish(packet, ip->dst_addr, ip->src_addr);
		send_echo_reply(worker, packet, RTE_ETHER_TYPE_IPV4);
	}
}

void
icmp6_input(struct worker *worker, struct rte_mbuf *packet)
{
	struct rte_ipv6_hdr *ip = packet_payload(packet);
	struct icmp_header *icmp = RTE_PTR_ADD(ip, sizeof(*ip));
	struct in6_addr source = address_from_ipv6(&ip->src_addr);
	struct in6_addr destination = address_from_ipv6(&ip->dst_addr);

	if (packet_length(packet) < sizeof(*ip) + sizeof(*icmp) ||
	    rte_ipv6_udptcp_cksum_verify(ip, icmp) != 0) {
		packet_free(worker, packet, DROP_MALFORMED);
	} else if (icmp->type == ND_NEIGHBOR_SOLICIT || icmp->type == ND_NEIGHBOR_ADVERT) {
		nd_input(worker, packet);
	} else if (icmp->type != ICMP6_ECHO_REQUEST) {
		packet_free(worker, packet, DROP_UNSUPPORTED);
	} else if (IN6_IS_ADDR_MULTICAST(&destination) || IN6_IS_ADDR_UNSPECIFIED(&source)) {
		packet_free(worker, packet, DROP_NOT_ROUTABLE);
	} else {
		icmp->type = ICMP6_ECHO_REPLY;
		icmp6_finish(packet, destination, source, DEFAULT_HOP_LIMIT);
		send_echo_reply(worker, packet, RTE_ETHER_TYPE_IPV6);
	}
}

/* No error is sent about another error, nor about a later fragment, which could be of one. */
static bool
ipv4_deserves_error(const struct rte_mbuf *packet)
{
	const struct rte_ipv4_hdr *ip = packet_payload(packet);
	const uint8_t *type = RTE_PTR_ADD(ip, rte_ipv4_hdr_len(ip));

	if (ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_OFFSET_MASK))
		return false;
	return ip->next_proto_id != IPPROTO_ICMP ||
	       (packet_length(packet) > rte_ipv4_hdr_len(ip) && ICMP_INFOTYPE(*type));
}

/* An ICMPv6 error is never fragmented, so the search for one ends at a fragment header. */
static bool
ipv6_deserves_error(const struct rte_mbuf *packet)
{
	const struct rte_ipv6_hdr *ip = packet_payload(packet);
	const uint8_t *bytes = packet_payload(packet);
	size_t offset = sizeof(*ip), length;
	int protocol = ip->proto;

	while (offset + sizeof(struct icmp_header) <= packet_length(packet)) {
		if (protocol == IPPROTO_ICMPV6)
			return bytes[offset] & ICMP6_INFOMSG_MASK;
		if (protocol == IPPROTO_FRAGMENT)
			break;
		protocol = rte_ipv6_get_next_ext(&bytes[offset], protocol, &length);
		if (protocol < 0)
			break;
		offset += length;
	}
	return true;
}

/* This is a token bucket, kept as the time at which it will be full again. */
static bool
rate_allows_error(struct worker *worker)
{
	uint64_t price = rte_get_timer_hz() / ERRORS_PER_S;
	uint64_t paid_until = RTE_MAX(worker->icmp_paid_until, worker->now) + price;

	if (paid_until > worker->now + ERROR_BURST * price) {
		worker->counters[ICMP_RATE_LIMITED]++;
		return false;
	}
	worker->icmp_paid_until = paid_until;
	return true;
}

static void
send_error(struct worker *worker, const struct rte_mbuf *packet, enum icmp_error error,
	   uint16_t mtu)
{
	const struct rte_ipv4_hdr *ipv4 = packet_payload(packet);
	const struct rte_ipv6_hdr *ipv6 = packet_payload(packet);
	bool is_ipv4 = packet_is_ipv4(packet);
	struct in6_addr to =
		is_ipv4 ? address_from_ipv4(ipv4->src_addr) : address_from_ipv6(&ipv6->src_addr);
	const struct in6_addr *from = address_towards(packet->port, &to);
	uint16_t headers = (is_ipv4 ? sizeof(*ipv4) : sizeof(*ipv6)) + sizeof(struct icmp_header);
	uint16_t length = RTE_MIN(is_ipv4 ? IPV4_ERROR_LENGTH : RTE_IPV6_MIN_MTU,
				  headers + packet_length(packet));
	struct icmp_header *icmp;
	struct rte_mbuf *reply;

	if (from == NULL || !rate_allows_error(worker))
		return;
	length = RTE_MIN(length, port_mtu(packet->port));
	reply = packet_alloc(worker, length);
	if (reply == NULL)
		return;
	icmp = RTE_PTR_ADD(packet_payload(reply), headers - sizeof(*icmp));
	icmp->type = is_ipv4 ? errors[error].type4 : errors[error].type6;
	icmp->code = is_ipv4 ? errors[error].code4 : errors[error].code6;
	icmp->mtu = rte_cpu_to_be_16(mtu);
	memcpy(icmp + 1, packet_payload(packet), length - headers);
	if (is_ipv4)
		icmp4_finish(reply, from->s6_addr32[3], ipv4->src_addr);
	else
		icmp6_finish(reply, *from, to, DEFAULT_HOP_LIMIT);
	worker->counters[ICMP_ERRORS]++;
	port_send(worker, packet->port, reply, packet_ether(packet)->src_addr,
		  is_ipv4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);
}

/* Drop a packet that was to be forwarded, and tell its sender why. */
void
icmp_reject(struct worker *worker, struct rte_mbuf *packet, enum icmp_error error, uint16_t mtu)
{
	if (packet_is_ipv4(packet) ? ipv4_deserves_error(packet) : ipv6_deserves_error(packet))
		send_error(worker, packet, error, mtu);
	packet_free(worker, packet, errors[error].counter);
}
