/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The translation of each kind of packet, checked against the layouts of RFC 4390 and RFC 4391. */

#include "ipoib_peer.h"

static const struct settings defaults;
static const uint8_t some_ipv6[16] = {0xfe, 0x80, [15] = 1};

/* Send a frame that the application keeps a reference to, and assert that it is not modified. */
static void
transmit_shared(const struct frame *frame, const struct frame *datagram, bool multicast)
{
	struct rte_mbuf *packet = packet_of(frame);

	rte_mbuf_refcnt_update(packet, 1);
	transmit(receiver, 0, packet);
	assert_int_equal(peer_expect(datagram), multicast);
	assert_int_equal(packet->pkt_len, frame->length);
	assert_memory_equal(rte_pktmbuf_mtod(packet, void *), frame->bytes, frame->length);
	rte_pktmbuf_free(packet);
}

static void
arp_is_translated_both_ways_and_resolves_the_peer(void **state __rte_unused)
{
	struct rte_pmd_ibex_link_address connected;
	struct frame frame, datagram;
	struct rte_ether_addr mac;

	ipoib_start("", &defaults);
	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_ARP);
	PUT(&frame, 0, 1, 8, 0, 6, 4, 0, 1, 2, 0, 0, 0, 0, 1, 192, 0, 2, 1, [24] = 192, 0, 2, 9);
	PUT(&frame, [17] = 0);
	start_datagram(&datagram, TYPE_ARP);
	PUT(&datagram, 0, 32, 8, 0, 20, 4, 0, 1);
	put(&datagram, &own_address, ADDRESS_SIZE);
	PUT(&datagram, 192, 0, 2, 1, [24] = 192, 0, 2, 9);
	transmit_shared(&frame, &datagram, true);

	/* A peer that offers connected mode is the same peer, and is reached by datagram. */
	mac = peer_introduce();
	assert_true(rte_is_unicast_ether_addr(&mac) && rte_is_local_admin_ether_addr(&mac));
	connected = peer_address;
	connected.flags = 0x80;
	start_datagram(&datagram, TYPE_ARP);
	PUT(&datagram, 0, 32, 8, 0, 20, 4, 0, 2);
	put(&datagram, &connected, ADDRESS_SIZE);
	PUT(&datagram, 192, 0, 2, 9);
	put(&datagram, &own_address, ADDRESS_SIZE);
	PUT(&datagram, 192, 0, 2, 1);
	peer_send(&datagram);
	start_frame(&frame, &own_mac, &mac, TYPE_ARP);
	PUT(&frame, 0, 1, 8, 0, 6, 4, 0, 2);
	put(&frame, &mac, sizeof(mac));
	PUT(&frame, 192, 0, 2, 9, 2, 0, 0, 0, 0, 1, 192, 0, 2, 1);
	await_frame(receiver, &frame);

	for (uint32_t serial = 0; serial < 2; serial++) {
		start_frame(&frame, &mac, &own_mac, TYPE_IPV4);
		put_udp(&frame, some_ip, 100, serial);
		start_datagram(&datagram, TYPE_IPV4);
		put_udp(&datagram, some_ip, 100, serial);
		transmit_shared(&frame, &datagram, false);
	}
	peer_send_udp(100, 7);
	assert_memory_equal(await_udp(receiver, 100, 7).addr_bytes, &mac, sizeof(mac));
	assert_int_equal(stats_of(receiver).opackets, 3);
	assert_int_equal(stats_of(receiver).obytes, 60 + 2 * 114);
	assert_int_equal(xstat(receiver, "rx_q0_packets"), 3);
	assert_int_equal(stats_of(receiver).ibytes, 2 * 42 + 114);
}

/* Append a neighbour solicitation or advertisement with its address option between two others. */
static void
put_nd(struct frame *frame, uint8_t type, const void *address, uint32_t size)
{
	struct frame icmp = {0};

	PUT(&icmp, type, [7] = 0);
	put(&icmp, some_ipv6, sizeof(some_ipv6));
	PUT(&icmp, 14, 1, 1, 2, 3, 4, 5, 6, type == 135 ? 1 : 2, (size + 7) / 8);
	if (size == ADDRESS_SIZE)
		PUT(&icmp, 0, 0);
	put(&icmp, address, size);
	PUT(&icmp, 5, 1, 0, 0, 0, 0, 5, 220);
	put_ipv6(frame, some_ipv6, IPPROTO_ICMPV6, &icmp);
}

static void
neighbor_discovery_is_translated_both_ways(void **state __rte_unused)
{
	struct frame frame, datagram;
	struct rte_ether_addr mac;

	ipoib_start("", &defaults);
	mac = peer_introduce();
	for (uint8_t type = 135; type <= 136; type++) {
		start_datagram(&datagram, TYPE_IPV6);
		put_nd(&datagram, type, &peer_address, ADDRESS_SIZE);
		peer_send(&datagram);
		start_frame(&frame, &own_mac, &mac, TYPE_IPV6);
		put_nd(&frame, type, &mac, sizeof(mac));
		await_frame(receiver, &frame);

		start_frame(&frame, &mac, &own_mac, TYPE_IPV6);
		put_nd(&frame, type, &own_mac, sizeof(own_mac));
		start_datagram(&datagram, TYPE_IPV6);
		put_nd(&datagram, type, &own_address, ADDRESS_SIZE);
		transmit_shared(&frame, &datagram, false);
	}
}

struct dhcp {
	uint8_t operation;
	const struct rte_ether_addr *mac; /* NULL in the InfiniBand form */
	bool broadcast;
	uint8_t relay;
	const uint8_t *id; /* 19 bytes, or NULL */
};

static void
put_dhcp(struct frame *frame, struct dhcp dhcp)
{
	uint16_t length = 8 + 240 + 4 + (dhcp.id != NULL ? 19 : 0);
	struct frame udp = {0};

	PUT(&udp, 0, 69 - dhcp.operation, 0, 66 + dhcp.operation, length >> 8, length, 0, 0);
	PUT(&udp, dhcp.operation, dhcp.mac != NULL ? 1 : 32, dhcp.mac != NULL ? 6 : 0, 0, 1, 2, 3,
	    4);
	PUT(&udp, 0, 0, dhcp.broadcast << 7, [19] = dhcp.relay);
	put(&udp, dhcp.mac ?: &(struct rte_ether_addr){0}, sizeof(*dhcp.mac));
	PUT(&udp, [10 + 192] = 99, 130, 83, 99, 53, 1, dhcp.operation);
	if (dhcp.id != NULL)
		put(&udp, dhcp.id, 19);
	PUT(&udp, 255);
	put_ipv4(frame, broadcast_mac.addr_bytes, IPPROTO_UDP, &udp);
}

static void
dhcp_goes_out(struct dhcp given, struct dhcp sent)
{
	struct frame frame, datagram;

	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_IPV4);
	put_dhcp(&frame, given);
	start_datagram(&datagram, TYPE_IPV4);
	put_dhcp(&datagram, sent);
	transmit_shared(&frame, &datagram, true);
}

static void
dhcp_comes_in(const struct rte_ether_addr *from, struct dhcp sent, struct dhcp delivered)
{
	struct frame frame, datagram;

	start_datagram(&datagram, TYPE_IPV4);
	put_dhcp(&datagram, sent);
	peer_broadcast(&datagram);
	start_frame(&frame, &broadcast_mac, from, TYPE_IPV4);
	put_dhcp(&frame, delivered);
	await_frame(receiver, &frame);
}

static void
dhcp_works_for_a_client_a_server_and_a_relay(void **state __rte_unused)
{
	static const uint8_t id[19] = {61, 17, 255, 0,	  0, 0, 1,    0,    3, 0,
				       32, 0,  2,   0xc9, 3, 0, 0x1b, 0xe0, 2};
	static const uint8_t own_id[19] = {61, 17, 0, 'm', 'e'};
	static const uint8_t padding[19];
	const struct dhcp relayed = {1, &own_mac, false, 1, NULL};
	struct rte_ether_addr mac;

	ipoib_start("", &defaults);
	mac = peer_introduce();
	dhcp_goes_out((struct dhcp){1, &own_mac, false, 0, NULL},
		      (struct dhcp){1, NULL, true, 0, id});
	dhcp_comes_in(&mac, (struct dhcp){2, NULL, true, 0, id},
		      (struct dhcp){2, &own_mac, false, 0, padding});
	dhcp_goes_out((struct dhcp){1, &own_mac, true, 0, own_id},
		      (struct dhcp){1, NULL, true, 0, own_id});
	dhcp_comes_in(&mac, (struct dhcp){2, NULL, true, 0, own_id},
		      (struct dhcp){2, &own_mac, true, 0, own_id});

	dhcp_comes_in(&mac, (struct dhcp){1, NULL, true, 0, id},
		      (struct dhcp){1, &mac, true, 0, id});
	dhcp_goes_out((struct dhcp){2, &mac, true, 0, NULL}, (struct dhcp){2, NULL, true, 0, NULL});

	dhcp_goes_out(relayed, relayed);
	dhcp_comes_in(&mac, relayed, relayed);
}

static void
assert_tx_drop(struct rte_mbuf *packet, const char *name)
{
	uint64_t errors = stats_of(receiver).oerrors;
	uint64_t before = xstat(receiver, name);

	transmit(receiver, 0, packet);
	await_xstat(receiver, name, before + 1);
	assert_int_equal(stats_of(receiver).oerrors, errors + 1);
}

static struct rte_mbuf *
zeros_to(const struct rte_ether_addr *mac, uint16_t type, uint32_t length)
{
	struct frame frame = {0};

	start_frame(&frame, mac, &own_mac, type);
	frame.length = length;
	return packet_of(&frame);
}

static void
each_tx_drop_has_its_own_counter(void **state __rte_unused)
{
	const struct rte_ether_addr unknown_mac = {{2, 0, 0, 0, 0, 7}};
	struct rte_pmd_ibex_link_address absent;
	struct rte_ether_addr mac;
	struct rte_mbuf *broken;

	ipoib_start("", &defaults);
	mac = peer_introduce();
	assert_tx_drop(zeros_to(&mac, RTE_ETHER_TYPE_VLAN, 64), "tx_ipoib_vlan_errors");
	assert_tx_drop(zeros_to(&mac, RTE_ETHER_TYPE_QINQ, 64), "tx_ipoib_vlan_errors");
	assert_tx_drop(zeros_to(&mac, RTE_ETHER_TYPE_LLDP, 64), "tx_ipoib_ether_type_errors");
	assert_tx_drop(zeros_to(&mac, TYPE_IPV4, 14 + 2045), "tx_too_long_errors");
	assert_tx_drop(zeros_to(&mac, TYPE_IPV4, 14), "tx_too_short_errors");
	assert_tx_drop(zeros_to(&mac, TYPE_ARP, 60), "tx_ipoib_malformed_errors");
	assert_tx_drop(zeros_to(&unknown_mac, TYPE_IPV4, 64),
		       "tx_ipoib_unknown_destination_errors");
	broken = zeros_to(&mac, TYPE_IPV4, 14 + 2044);
	broken->pkt_len--;
	assert_tx_drop(broken, "tx_bad_chain_errors");

	absent = peer_address;
	absent.gid.raw[15] ^= 0x80;
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &unknown_mac, &absent, NULL), 0);
	assert_tx_drop(zeros_to(&unknown_mac, TYPE_IPV4, 64), "tx_ipoib_unresolved_errors");
	assert_non_null(strstr(command_output("neighbors", receiver), "no path"));
	assert_int_equal(stats_of(receiver).opackets, 0);
	peer_expect_nothing();
}

static void
no_datagram_of_a_peer_stops_the_queue(void **state __rte_unused)
{
	struct frame datagram = {0};

	ipoib_start("", &defaults);
	for (datagram.length = 1; datagram.length <= 4; datagram.length++)
		peer_send(&datagram);
	start_datagram(&datagram, TYPE_ARP);
	datagram.length = 60;
	peer_send(&datagram);
	start_datagram(&datagram, RTE_ETHER_TYPE_RARP);
	datagram.length = 60;
	peer_send(&datagram);
	peer_send_udp(2045, 0);
	peer_send_udp(4092, 0);
	await_xstat(receiver, "rx_ipoib_malformed_errors", 5);
	await_xstat(receiver, "rx_ipoib_ether_type_errors", 1);
	await_xstat(receiver, "rx_too_long_errors", 2);
	assert_int_equal(stats_of(receiver).ierrors, 8);

	/* The longest packet of the usual MTU fits one default mbuf. */
	peer_send_udp(2044, 1);
	await_udp(receiver, 2044, 1);
	assert_int_equal(xstat(receiver, "rx_queue_recoveries"), 0);
}

static void
long_packets_are_scattered_over_any_mbufs(void **state __rte_unused)
{
	static const uint32_t lengths[] = {28, 1020, 1021, 2044, 2045, 3068, 3069, 4092};
	static const uint16_t buffer_sizes[] = {1024, 1500, 2048, 4096};
	struct settings settings = {
		.conf.rxmode = {.mtu = 4092, .offloads = RTE_ETH_RX_OFFLOAD_SCATTER}};

	for (size_t i = 0; i < RTE_DIM(buffer_sizes); i++) {
		settings.pool = pool_create(2047, buffer_sizes[i]);
		if (i == 0) {
			ipoib_start("", &settings);
		} else {
			port_detach(receiver);
			receiver = ipoib_port_start("dev=mlx5_2", &settings);
			own_address = address_of_port(receiver);
		}
		for (uint32_t serial = 0; serial < 600; serial++) {
			peer_send_udp(lengths[serial % RTE_DIM(lengths)], serial);
			await_udp(receiver, lengths[serial % RTE_DIM(lengths)], serial);
		}
	}
}

static void
checksums_are_verified_on_request(void **state __rte_unused)
{
	static const struct {
		unsigned int corrupted_byte; /* a byte of the datagram */
		uint64_t flags;
	} cases[] = {
		{2, RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD},
		{12, RTE_MBUF_F_RX_IP_CKSUM_BAD},
		{50, RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_BAD},
	};
	struct frame datagram;

	ipoib_start("", &(struct settings){.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM});
	for (size_t i = 0; i < 2 * RTE_DIM(cases); i++) {
		struct rte_mbuf *packet;

		start_datagram(&datagram, TYPE_IPV4);
		put_udp(&datagram, some_ip, 80, i);
		datagram.bytes[cases[i / 2].corrupted_byte] ^= 1;
		(i % 2 == 0 ? peer_send : peer_broadcast)(&datagram);
		packet = await_packet(receiver);
		assert_int_equal(packet->ol_flags, cases[i / 2].flags);
		rte_pktmbuf_free(packet);
	}
}

/* Returns the frame in one segment or several, and sometimes unaligned or cloned. */
static struct rte_mbuf *
random_packet(uint64_t *random, const struct frame *frame)
{
	uint16_t lengths[6];
	struct rte_mbuf *packet;
	struct rte_mbuf *clone;

	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		lengths[i] = random_below(random, 40);
	packet = packet_segmented(
		pool, frame, lengths,
		random_below(random, 4) == 0 ? random_below(random, RTE_DIM(lengths)) : 0);
	if (random_below(random, 8) == 0) {
		uint8_t *start = rte_pktmbuf_mtod(packet, uint8_t *);

		memmove(start - 1, start, packet->data_len);
		packet->data_off--;
	}
	if (random_below(random, 8) != 0)
		return packet;
	clone = rte_pktmbuf_clone(packet, pool);
	rte_pktmbuf_free(packet);
	return clone;
}

static uint32_t
length_of(uint32_t serial)
{
	return serial % 5 == 0 ? 28 + serial % 2017 : 28 + serial % 100;
}

/* The test sends enough packets to wrap every 16-bit index. */
static void
random_traffic_arrives_whole_and_in_order(void **state __rte_unused)
{
	struct rte_pmd_ibex_link_address address;
	uint32_t received = 0;
	uint64_t random = 4391;
	uint32_t sent = 0;

	ipoib_start("", &(struct settings){.descriptors = 64});
	address = address_of_port(receiver);
	assert_int_equal(rte_pmd_ibex_neighbor_add(sender, &own_mac, &address, NULL), 0);
	WAIT_UNTIL(strstr(command_output("neighbors", sender), "reachable") != NULL);
	while (received < 70000) {
		unsigned int count = random_below(&random, 64 - (sent - received));
		struct rte_mbuf *packets[64];
		struct frame frame;

		for (unsigned int i = 0; i < count; i++, sent++) {
			start_frame(&frame, &own_mac, &broadcast_mac, TYPE_IPV4);
			put_udp(&frame, some_ip, length_of(sent), sent);
			packets[i] = random_packet(&random, &frame);
		}
		send_all(packets, count);
		count = rte_eth_rx_burst(receiver, 0, packets, random_below(&random, 64));
		for (unsigned int i = 0; i < count; i++, received++) {
			uint8_t copy[MAX_FRAME];

			frame.length = 0;
			put_udp(&frame, some_ip, length_of(received), received);
			assert_int_equal(packets[i]->pkt_len, RTE_ETHER_HDR_LEN + frame.length);
			assert_true(memcmp(rte_pktmbuf_read(packets[i], RTE_ETHER_HDR_LEN,
							    frame.length, copy),
					   frame.bytes, frame.length) == 0);
		}
		rte_pktmbuf_free_bulk(packets, count);
	}
	assert_int_equal(stats_of(sender).opackets, sent);
	assert_int_equal(stats_of(sender).oerrors, 0);
}

SUITE(ipoib_packets, IPOIB_TEST(arp_is_translated_both_ways_and_resolves_the_peer),
      IPOIB_TEST(neighbor_discovery_is_translated_both_ways),
      IPOIB_TEST(dhcp_works_for_a_client_a_server_and_a_relay),
      IPOIB_TEST(each_tx_drop_has_its_own_counter),
      IPOIB_TEST(no_datagram_of_a_peer_stops_the_queue),
      IPOIB_TEST(long_packets_are_scattered_over_any_mbufs),
      IPOIB_TEST(checksums_are_verified_on_request),
      IPOIB_TEST(random_traffic_arrives_whole_and_in_order));
