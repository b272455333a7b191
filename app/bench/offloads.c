/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The forwarding loops that request Tx offloads, and the checks of VLAN tags and TSO segments. */

#include <stdalign.h>

#include <rte_ip.h>
#include <rte_tcp.h>

#include "measure.h"
#include "offloads.h"

#define VLAN 7
#define MSS 500
#define IP_AND_TCP (sizeof(struct rte_ipv4_hdr) + sizeof(struct rte_tcp_hdr))
#define IPV4_FLAGS (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM)
#define STRIPPED (RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED)

void
bench_offloads_configure(enum bench_offloads offloads, struct rte_eth_conf *conf)
{
	if (offloads != BENCH_NO_OFFLOADS)
		conf->txmode.offloads |= RTE_ETH_TX_OFFLOAD_IPV4_CKSUM |
					 RTE_ETH_TX_OFFLOAD_UDP_CKSUM |
					 RTE_ETH_TX_OFFLOAD_TCP_CKSUM;
	if (offloads == BENCH_CHECKSUMS_AND_VLAN) {
		conf->rxmode.offloads |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
		conf->txmode.offloads |= RTE_ETH_TX_OFFLOAD_VLAN_INSERT;
	}
	if (offloads == BENCH_TSO)
		conf->txmode.offloads |= RTE_ETH_TX_OFFLOAD_TCP_TSO;
}

/* The IP checksum is cleared, so that the tester notices a driver that ignores the flags. */
static __rte_always_inline unsigned int
forward_with(const struct bench_port *port, uint64_t flags)
{
	const uint64_t lengths = rte_mbuf_tx_offload(RTE_ETHER_HDR_LEN, sizeof(struct rte_ipv4_hdr),
						     sizeof(struct rte_tcp_hdr), MSS, 0, 0, 0);
	struct rte_mbuf *packets[BENCH_MAX_BURST];
	uint16_t count = rte_eth_rx_burst(port->id, 0, packets, BENCH_MAX_BURST);

	for (uint16_t i = 0; i < count; i++) {
		struct rte_ipv4_hdr *ip =
			rte_pktmbuf_mtod_offset(packets[i], void *, RTE_ETHER_HDR_LEN);

		ip->hdr_checksum = 0;
		packets[i]->ol_flags = flags;
		packets[i]->tx_offload = lengths;
	}
	return rte_eth_tx_burst(port->id, 0, packets, count);
}

static unsigned int
forward_with_checksums(void *port)
{
	return forward_with(port, IPV4_FLAGS | RTE_MBUF_F_TX_UDP_CKSUM);
}

static unsigned int
forward_with_vlan(void *port)
{
	return forward_with(port, IPV4_FLAGS | RTE_MBUF_F_TX_UDP_CKSUM | RTE_MBUF_F_TX_VLAN);
}

static unsigned int
forward_with_tso(void *port)
{
	return forward_with(port, IPV4_FLAGS | RTE_MBUF_F_TX_TCP_CKSUM | RTE_MBUF_F_TX_TCP_SEG);
}

bench_forwarder *
bench_offloads_forwarder(enum bench_offloads offloads)
{
	static bench_forwarder *const forwarders[] = {
		[BENCH_NO_OFFLOADS] = bench_port_forward,
		[BENCH_CHECKSUMS] = forward_with_checksums,
		[BENCH_CHECKSUMS_AND_VLAN] = forward_with_vlan,
		[BENCH_TSO] = forward_with_tso,
	};

	return forwarders[offloads];
}

int
bench_vlan_insert(struct rte_mbuf **packet)
{
	(*packet)->vlan_tci = VLAN;
	return rte_vlan_insert(packet) == 0 ? 0 : bench_fail("no room for a VLAN tag");
}

int
bench_vlan_strip(struct rte_mbuf *packet, bool in_frame)
{
	if ((in_frame && rte_vlan_strip(packet) < 0) || (packet->ol_flags & STRIPPED) != STRIPPED ||
	    packet->vlan_tci != VLAN)
		return bench_fail("a frame has lost its VLAN tag");
	packet->ol_flags &= ~STRIPPED;
	return 0;
}

/* Receive one TCP segment and append its payload to `whole`. Returns its length, or 0. */
static uint32_t
take_segment(uint16_t port_id, uint8_t *whole, uint32_t done)
{
	const uint64_t good = RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	struct rte_mbuf *segment;
	uint32_t length;
	uint8_t *ip;

	if (rte_eth_rx_burst(port_id, 0, &segment, 1) != 1)
		return 0;
	ip = rte_pktmbuf_mtod_offset(segment, uint8_t *, RTE_ETHER_HDR_LEN);
	length = segment->pkt_len - RTE_ETHER_HDR_LEN - IP_AND_TCP;
	if ((segment->ol_flags & good) != good || length > MSS)
		length = 0;
	if (done == 0)
		memcpy(whole, ip, IP_AND_TCP);
	memcpy(whole + IP_AND_TCP + done, ip + IP_AND_TCP, length);
	rte_pktmbuf_free(segment);
	return length;
}

int
bench_collect_segments(uint16_t port_id, struct bench_traffic *traffic, unsigned int burst)
{
	alignas(RTE_CACHE_LINE_SIZE) uint8_t whole[BENCH_MAX_PACKET_SIZE + MSS] = {0};
	struct rte_ipv4_hdr *ip = (void *)whole;
	struct rte_tcp_hdr *tcp = (void *)(ip + 1);

	for (unsigned int i = 0; i < burst; i++) {
		uint32_t done = 0;

		while (IP_AND_TCP + done < traffic->size) {
			uint32_t length = take_segment(port_id, whole, done);

			if (length == 0)
				return bench_fail("a TCP segment is missing or damaged");
			done += length;
		}
		ip->total_length = rte_cpu_to_be_16(IP_AND_TCP + done);
		ip->hdr_checksum = tcp->cksum = 0;
		ip->hdr_checksum = rte_ipv4_cksum(ip);
		tcp->cksum = rte_ipv4_udptcp_cksum(ip, tcp);
		if (bench_traffic_check(traffic, whole, IP_AND_TCP + done) < 0)
			return -1;
	}
	return 0;
}
