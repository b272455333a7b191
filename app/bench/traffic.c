/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Writes the benchmark's packets, and checks those that return. */

#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "bench.h"
#include "traffic.h"

/* RFC 2544's addresses for benchmarks, and the discard port. */
#define SOURCE_NETWORK RTE_IPV4(198, 18, 0, 0)
#define DESTINATION RTE_IPV4(198, 19, 0, 1)
#define PORT 9

static void
write_udp(const struct rte_ipv4_hdr *ip, struct rte_udp_hdr *udp, uint16_t size)
{
	*udp = (struct rte_udp_hdr){
		.src_port = RTE_BE16(PORT),
		.dst_port = RTE_BE16(PORT),
		.dgram_len = rte_cpu_to_be_16(size),
	};
	udp->dgram_cksum = rte_ipv4_udptcp_cksum(ip, udp);
}

static void
write_tcp(const struct rte_ipv4_hdr *ip, struct rte_tcp_hdr *tcp)
{
	*tcp = (struct rte_tcp_hdr){
		.src_port = RTE_BE16(PORT),
		.dst_port = RTE_BE16(PORT),
		.data_off = sizeof(*tcp) / sizeof(uint32_t) << 4,
		.tcp_flags = RTE_TCP_ACK_FLAG,
	};
	tcp->cksum = rte_ipv4_udptcp_cksum(ip, tcp);
}

static void
write_packet(const struct bench_traffic *traffic, uint32_t number, uint8_t *packet)
{
	struct rte_ipv4_hdr *ip = (void *)packet;
	bool tcp = traffic->mixed ? number % 2 != 0 : traffic->tcp;

	for (unsigned int i = 0; i < traffic->size; i++)
		packet[i] = number + i;
	*ip = (struct rte_ipv4_hdr){
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = rte_cpu_to_be_16(traffic->size),
		.packet_id = rte_cpu_to_be_16(number >> 16),
		.time_to_live = IPDEFTTL,
		.next_proto_id = tcp ? IPPROTO_TCP : IPPROTO_UDP,
		.src_addr = rte_cpu_to_be_32(SOURCE_NETWORK | (number & UINT16_MAX)),
		.dst_addr = RTE_BE32(DESTINATION),
	};
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	if (tcp)
		write_tcp(ip, (void *)(ip + 1));
	else
		write_udp(ip, (void *)(ip + 1), traffic->size - sizeof(*ip));
}

void
bench_traffic_write(struct bench_traffic *traffic, void *packet)
{
	write_packet(traffic, traffic->written++, packet);
}

int
bench_traffic_check(struct bench_traffic *traffic, const void *packet, uint32_t size)
{
	uint8_t expected[BENCH_MAX_PACKET_SIZE] __rte_cache_aligned;
	uint32_t number = traffic->checked++;

	write_packet(traffic, number, expected);
	if (size != traffic->size || memcmp(packet, expected, size) != 0)
		return bench_fail("packet %u of %u bytes came back changed, with %u bytes", number,
				  traffic->size, size);
	return 0;
}
