/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Builds test frames, and compares received packets with them byte for byte. */

#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "harness.h"

#define ETHER_TYPE_EXPERIMENTAL 0x88b5

static uint64_t
random_word(uint64_t *state)
{
	uint64_t word = *state += UINT64_C(0x9e3779b97f4a7c15);

	word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
	return word ^ word >> 31;
}

uint32_t
random_below(uint64_t *state, uint32_t limit)
{
	return random_word(state) % limit;
}

static void
frame_append(struct frame *frame, const void *bytes, uint32_t length)
{
	memcpy(frame->bytes + frame->length, bytes, length);
	frame->length += length;
}

void
frame_plain(struct frame *frame, uint32_t length, uint32_t serial)
{
	static const struct rte_ether_hdr header = {
		.dst_addr = {{0x02, 0, 0, 0, 0, 0x02}},
		.src_addr = {{0x02, 0, 0, 0, 0, 0x01}},
		.ether_type = RTE_BE16(ETHER_TYPE_EXPERIMENTAL),
	};
	uint64_t state = serial;

	frame->length = 0;
	frame_append(frame, &header, sizeof(header));
	while (frame->length < length)
		frame_append(frame, &(uint64_t){random_word(&state)}, sizeof(uint64_t));
	frame->length = length;
}

static uint16_t
l4_header_length(uint8_t protocol)
{
	return protocol == IPPROTO_TCP ? sizeof(struct rte_tcp_hdr) : sizeof(struct rte_udp_hdr);
}

/* The IP header is aligned here, as DPDK's checksum functions expect. */
union ip_packet {
	struct rte_ipv4_hdr v4;
	struct rte_ipv6_hdr v6;
	uint64_t words[MAX_FRAME / sizeof(uint64_t)];
};

static void
finish_l4(const union ip_packet *ip, void *l4, uint16_t length, const struct headers *headers)
{
	struct rte_tcp_hdr *tcp = l4;
	struct rte_udp_hdr *udp = l4;
	uint16_t sum;

	if (headers->protocol == IPPROTO_TCP) {
		tcp->data_off = sizeof(*tcp) << 2;
		tcp->cksum = 0;
	} else {
		udp->dgram_len = rte_cpu_to_be_16(length);
		udp->dgram_cksum = 0;
	}
	if (headers->no_l4_checksum)
		return;
	sum = headers->version == 4 ? rte_ipv4_udptcp_cksum(&ip->v4, l4) :
				      rte_ipv6_udptcp_cksum(&ip->v6, l4);
	if (headers->bad_l4_checksum)
		sum = sum == 1 ? 2 : 1;
	if (headers->protocol == IPPROTO_TCP)
		tcp->cksum = sum;
	else
		udp->dgram_cksum = sum;
}

static uint16_t
l3_header_length(const struct headers *headers)
{
	return headers->version == 4 ? sizeof(struct rte_ipv4_hdr) : sizeof(struct rte_ipv6_hdr);
}

/* Write the IP header, and return where the transport header goes. */
static void *
ip_start(union ip_packet *ip, const struct headers *headers, uint16_t l4_length)
{
	uint16_t l3_length = l3_header_length(headers);
	uint64_t state = headers->flow;

	for (size_t i = 0; i <= (l3_length + l4_length) / sizeof(uint64_t); i++)
		ip->words[i] = random_word(&state);
	if (headers->version == 4) {
		ip->v4.version_ihl = RTE_IPV4_VHL_DEF;
		ip->v4.total_length = rte_cpu_to_be_16(l3_length + l4_length);
		ip->v4.fragment_offset = headers->fragment ? RTE_BE16(RTE_IPV4_HDR_MF_FLAG) : 0;
		ip->v4.next_proto_id = headers->protocol;
		ip->v4.hdr_checksum = 0;
		ip->v4.hdr_checksum = rte_ipv4_cksum(&ip->v4) ^ headers->bad_ip_checksum;
	} else {
		ip->v6.vtc_flow = RTE_BE32(6 << 28);
		ip->v6.payload_len = rte_cpu_to_be_16(l4_length);
		ip->v6.proto = headers->protocol;
	}
	return RTE_PTR_ADD(ip, l3_length);
}

static void
frame_of_ip(struct frame *frame, const union ip_packet *ip, const struct headers *headers,
	    uint16_t l4_length)
{
	rte_be16_t type =
		rte_cpu_to_be_16(headers->version == 4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6);

	frame_plain(frame, 2 * RTE_ETHER_ADDR_LEN, 0);
	frame_append(frame, &type, sizeof(type));
	frame_append(frame, ip, l3_header_length(headers) + l4_length);
	if (headers->vlan)
		frame_tag(frame, 7);
}

void
frame_ip(struct frame *frame, const struct headers *headers)
{
	uint16_t l4_length = l4_header_length(headers->protocol) + headers->payload_length;
	union ip_packet ip;

	finish_l4(&ip, ip_start(&ip, headers, l4_length), l4_length, headers);
	frame_of_ip(frame, &ip, headers, l4_length);
}

uint32_t
frame_wrap(struct frame *frame, enum tunnel_type type, struct headers outer)
{
	static const struct {
		uint8_t protocol;
		uint16_t port;
		bool bridged;
		uint8_t length;
		uint8_t header[12];
	} tunnels[] = {
		[VXLAN] = {IPPROTO_UDP, 4789, true, 8, {0x08, 0, 0, 0, 0, 0, 1}},
		[GENEVE] =
			{IPPROTO_UDP, 6081, true, 12, {0x01, 0, 0x65, 0x58, 0, 0, 1, 0, 1, 1, 1}},
		[NVGRE] = {IPPROTO_GRE, 0, true, 8, {0x20, 0, 0x65, 0x58, 0, 0, 1}},
		[GRE] = {IPPROTO_GRE, 0, false, 2, {0}},
		[IP_IN_IP] = {IPPROTO_IPIP, 0, false, 0, {0}},
		[OTHER_UDP] = {IPPROTO_UDP, 9, true, 2, {0}},
	};
	/* The second half of GRE's header is the frame's EtherType. */
	uint32_t skip = tunnels[type].bridged ? 0 :
			type == GRE	      ? 2 * RTE_ETHER_ADDR_LEN :
						RTE_ETHER_HDR_LEN;
	uint32_t udp_length = tunnels[type].port != 0 ? sizeof(struct rte_udp_hdr) : 0;
	uint16_t l4_length = udp_length + tunnels[type].length + frame->length - skip;
	uint32_t before = frame->length;
	struct rte_udp_hdr *l4;
	union ip_packet ip;

	if (type == NO_TUNNEL)
		return 0;
	outer.protocol = type == IP_IN_IP && frame->bytes[skip] >> 4 == 6 ? IPPROTO_IPV6 :
									    tunnels[type].protocol;
	l4 = ip_start(&ip, &outer, l4_length);
	memcpy(mempcpy(RTE_PTR_ADD(l4, udp_length), tunnels[type].header, tunnels[type].length),
	       frame->bytes + skip, frame->length - skip);
	if (udp_length > 0) {
		l4->dst_port = rte_cpu_to_be_16(tunnels[type].port);
		finish_l4(&ip, l4, l4_length, &outer);
	}
	frame_of_ip(frame, &ip, &outer, l4_length);
	return frame->length - before;
}

void
frame_tag(struct frame *frame, uint16_t tci)
{
	const rte_be16_t tag[] = {RTE_BE16(RTE_ETHER_TYPE_VLAN), rte_cpu_to_be_16(tci)};
	uint8_t *place = &frame->bytes[2 * RTE_ETHER_ADDR_LEN];

	memmove(place + sizeof(tag), place, frame->length - 2 * RTE_ETHER_ADDR_LEN);
	memcpy(place, tag, sizeof(tag));
	frame->length += sizeof(tag);
}

struct rte_mbuf *
packet_segmented(struct rte_mempool *from, const struct frame *frame, const uint16_t *lengths,
		 unsigned int count)
{
	struct rte_mbuf *packet = NULL;
	uint32_t done = 0;

	for (unsigned int i = 0; i < count || done < frame->length || packet == NULL; i++) {
		struct rte_mbuf *segment = rte_pktmbuf_alloc(from);
		uint32_t length;

		assert_non_null(segment);
		length = RTE_MIN(frame->length - done, (uint32_t)rte_pktmbuf_tailroom(segment));
		if (i < count)
			length = RTE_MIN(length, (uint32_t)lengths[i]);
		memcpy(rte_pktmbuf_mtod(segment, void *), frame->bytes + done, length);
		segment->pkt_len = segment->data_len = length;
		done += length;
		if (packet == NULL)
			packet = segment;
		else
			assert_int_equal(rte_pktmbuf_chain(packet, segment), 0);
	}
	return packet;
}

struct rte_mbuf *
packet_of(const struct frame *frame)
{
	return packet_segmented(pool, frame, NULL, 0);
}

struct rte_mbuf *
packet_plain(uint32_t length, uint32_t serial)
{
	struct frame frame;

	frame_plain(&frame, length, serial);
	return packet_of(&frame);
}

void
assert_packet_is(const struct rte_mbuf *packet, const struct frame *frame)
{
	const char *fault = NULL;
	uint8_t copy[MAX_FRAME];
	const uint8_t *bytes;

	if (rte_mbuf_check(packet, true, &fault) != 0)
		fail_msg("%s", fault);
	assert_int_equal(packet->port, receiver);
	assert_int_equal(packet->pkt_len, RTE_MAX(frame->length, (uint32_t)PADDED_LENGTH));
	bytes = rte_pktmbuf_read(packet, 0, packet->pkt_len, copy);
	if (memcmp(bytes, frame->bytes, frame->length) != 0)
		assert_memory_equal(bytes, frame->bytes, frame->length);
	for (uint32_t i = frame->length; i < packet->pkt_len; i++)
		assert_int_equal(bytes[i], 0);
}

void
expect_frame(const struct frame *frame)
{
	struct rte_mbuf *packet = receive_one();

	assert_packet_is(packet, frame);
	rte_pktmbuf_free(packet);
}

void
expect_plain(uint32_t length, uint32_t serial)
{
	struct frame frame;

	frame_plain(&frame, length, serial);
	expect_frame(&frame);
}

/* The frames' serial numbers count from 0. */
void
send_plain(unsigned int count, uint32_t length)
{
	struct rte_mbuf *packets[32];

	for (unsigned int sent = 0, size; sent < count; sent += size) {
		for (size = 0; size < RTE_DIM(packets) && sent + size < count; size++)
			packets[size] = packet_plain(length, sent + size);
		send_all(packets, size);
	}
}

void
assert_traffic_flows(void)
{
	const unsigned int count = 20, length = 100;

	send_plain(count, length);
	for (unsigned int i = 0; i < count; i++)
		expect_plain(length, i);
	assert_int_equal(drain(receiver, 0), 0);
}

unsigned int
send_and_count_flows(unsigned int received[2])
{
	struct frame frame;

	for (uint32_t flow = 0; flow < 40; flow++) {
		frame_ip(&frame,
			 &(struct headers){.version = 4, .protocol = IPPROTO_UDP, .flow = flow});
		send_one(packet_of(&frame));
	}
	received[0] = drain(receiver, 0);
	received[1] = drain(receiver, 1);
	return received[0] + received[1];
}
