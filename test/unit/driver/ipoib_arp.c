/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include "ipoib_arp.h"

static void
put_ip(struct frame *frame, uint32_t ip)
{
	PUT(frame, ip >> 24, ip >> 16, ip >> 8, ip);
}

static uint32_t
ip_at(const uint8_t *bytes)
{
	return RTE_IPV4((uint32_t)bytes[0], bytes[1], bytes[2], bytes[3]);
}

void
send_arp(uint16_t port, const struct rte_ether_addr *to, const struct rte_ether_addr *mac,
	 uint16_t operation, uint32_t sender_ip, uint32_t target_ip)
{
	struct frame frame;

	start_frame(&frame, to, mac, TYPE_ARP);
	PUT(&frame, 0, 1, 8, 0, 6, 4, 0, operation);
	put(&frame, mac, sizeof(*mac));
	put_ip(&frame, sender_ip);
	put(&frame, operation == REPLY ? to : &(struct rte_ether_addr){0}, sizeof(*to));
	put_ip(&frame, target_ip);
	transmit(port, 0, packet_of(&frame));
}

void
peer_arp(uint16_t operation, uint32_t sender_ip, uint32_t target_ip)
{
	struct frame datagram;

	start_datagram(&datagram, TYPE_ARP);
	PUT(&datagram, 0, 32, 8, 0, 20, 4, 0, operation);
	put(&datagram, &peer_address, ADDRESS_SIZE);
	put_ip(&datagram, sender_ip);
	put(&datagram, operation == REPLY ? &own_address : &(link_address_t){0}, ADDRESS_SIZE);
	put_ip(&datagram, target_ip);
	peer_send(&datagram);
}

struct wire_arp
peer_await_arp(void)
{
	static const uint8_t start[] = {8, 6, 0, 0, 0, 32, 8, 0, 20, 4, 0};
	struct frame datagram;
	struct wire_arp arp = {.is_broadcast = peer_receive(&datagram)};

	assert_int_equal(datagram.length, 60);
	assert_memory_equal(datagram.bytes, start, sizeof(start));
	arp.operation = datagram.bytes[11];
	memcpy(&arp.sender, &datagram.bytes[12], ADDRESS_SIZE);
	arp.sender_ip = ip_at(&datagram.bytes[32]);
	arp.target_ip = ip_at(&datagram.bytes[56]);
	return arp;
}

link_address_t
peer_await_announcement(uint32_t ip, bool is_broadcast)
{
	const struct wire_arp arp = peer_await_arp();

	assert_int_equal(arp.sender_ip, ip);
	assert_int_equal(arp.target_ip, ip);
	assert_int_equal(arp.is_broadcast, is_broadcast);
	return arp.sender;
}

void
peer_await_probe(uint16_t port, uint32_t ip)
{
	const struct wire_arp arp = peer_await_arp();

	assert_int_equal(arp.sender_ip, 0);
	assert_int_equal(arp.target_ip, ip);
	/* This waits for the end of the control thread's pass, before which no poll counts. */
	address_of_port(port);
	/* The first burst finds the probe itself, which has looped back. */
	drain(port, 0);
	drain(port, 0);
}

link_address_t
peer_resolve(uint32_t ip, const struct rte_ether_addr *mac)
{
	struct rte_mbuf *request;
	struct wire_arp reply;

	own_address = address_of_port(receiver);
	peer_arp(REQUEST, PEER_IP, ip);
	request = await_packet(receiver);
	send_arp(receiver, &rte_pktmbuf_mtod(request, struct rte_ether_hdr *)->src_addr, mac, REPLY,
		 ip, PEER_IP);
	rte_pktmbuf_free(request);
	reply = peer_await_arp();
	assert_int_equal(reply.operation, REPLY);
	assert_int_equal(reply.sender_ip, ip);
	return reply.sender;
}

void
assert_leads_to(const link_address_t *address, uint16_t port, uint16_t queue,
		const struct rte_ether_addr *mac)
{
	const link_address_t before = own_address;
	struct rte_mbuf *packet;

	own_address = *address;
	peer_send_udp(60, queue);
	own_address = before;
	packet = await_packet_on(port, queue);
	assert_int_equal(packet->pkt_len, RTE_ETHER_HDR_LEN + 60);
	assert_memory_equal(rte_pktmbuf_mtod(packet, void *), mac, sizeof(*mac));
	rte_pktmbuf_free(packet);
}

link_address_t
address_of_queue(uint16_t port, uint16_t queue)
{
	link_address_t address;

	WAIT_UNTIL(rte_pmd_ibex_queue_link_address_get(port, queue, &address, NULL) == 0);
	return address;
}
