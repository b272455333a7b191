/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The application's addresses on an IPoIB port: several MACs, announcements and failover. */

#include <ethdev_driver.h>

#include <ibex_compat.h>

#include "ipoib_arp.h"

#define ROUTER 0x80
#define SOLICITED 0x40
#define OVERRIDE 0x20

static const struct settings defaults;
static const struct rte_ether_addr guest_mac = {{0x52, 0x54, 0, 0, 0, 1}};
static const struct rte_ether_addr vrrp_mac = {{0, 0, 0x5e, 0, 1, 1}};

/* put_ipv6() sends from this address. */
static const uint8_t own_ipv6[16] = {0xfe, 0x80, [15] = 9};
static const uint8_t peer_ipv6[16] = {0xfe, 0x80, [15] = 7};
static const uint8_t all_nodes[16] = {0xff, 2, [15] = 1};

/* All the packets have one IP destination, as if they were routed. */
static void
unicast_has_the_mac_that_answered_for_its_next_hop(void **state __rte_unused)
{
	const struct rte_ether_addr *macs[] = {&own_mac, &guest_mac, &vrrp_mac};
	link_address_t given[RTE_DIM(macs)];
	struct rte_mbuf *packets[30];
	unsigned int count = 0;

	ipoib_start("", &defaults);
	for (size_t i = 0; i < RTE_DIM(macs); i++)
		given[i] = peer_resolve(HOST(i + 1), macs[i]);
	assert_same_address(given[0], own_address);
	for (size_t n = 0; n < RTE_DIM(packets); n++) {
		own_address = given[n / 2 % RTE_DIM(macs)];
		peer_send_udp(60, n);
	}
	WAIT_UNTIL((count += rte_eth_rx_burst(receiver, 0, &packets[count],
					      RTE_DIM(packets) - count)) == RTE_DIM(packets));
	for (size_t n = 0; n < RTE_DIM(packets); n++)
		assert_memory_equal(rte_pktmbuf_mtod(packets[n], void *),
				    macs[n / 2 % RTE_DIM(macs)], RTE_ETHER_ADDR_LEN);
	rte_pktmbuf_free_bulk(packets, RTE_DIM(packets));

	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	port_configure(receiver, &(struct settings){.descriptors = 1024});
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	for (size_t i = 0; i < RTE_DIM(macs); i++)
		assert_leads_to(&given[i], receiver, 0, macs[i]);
}

static void
a_reply_reaches_the_mac_that_asked(void **state __rte_unused)
{
	struct rte_mbuf *reply;

	ipoib_start("", &defaults);
	assert_int_equal(rte_eth_dev_mac_addr_add(receiver, (void *)&guest_mac, 0), 0);
	send_arp(receiver, &broadcast_mac, &guest_mac, REQUEST, HOST(2), PEER_IP);
	own_address = peer_await_arp().sender;
	peer_arp(REPLY, PEER_IP, HOST(2));
	reply = await_packet(receiver);
	assert_memory_equal(rte_pktmbuf_mtod(reply, void *), &guest_mac, sizeof(guest_mac));
	assert_memory_equal(rte_pktmbuf_mtod_offset(reply, void *, 32), &guest_mac,
			    sizeof(guest_mac));
	rte_pktmbuf_free(reply);
}

static void
put_advertisement(struct frame *out, const uint8_t *to, uint8_t flags, const void *address,
		  size_t size)
{
	struct frame icmp = {0};

	PUT(&icmp, 136, 0, 0, 0, flags, 0, 0, 0);
	put(&icmp, own_ipv6, sizeof(own_ipv6));
	if (size == ADDRESS_SIZE)
		PUT(&icmp, 2, 3, 0, 0);
	else
		PUT(&icmp, 2, 1);
	put(&icmp, address, size);
	put_ipv6(out, to, IPPROTO_ICMPV6, &icmp);
}

/* The application, a router, answers the peer's solicitation. Returns what the peer is given. */
static link_address_t
advertise(const struct rte_ether_addr *mac)
{
	const struct rte_ether_addr peer_mac = peer_introduce();
	link_address_t given;
	struct frame frame;

	start_frame(&frame, &peer_mac, mac, TYPE_IPV6);
	put_advertisement(&frame, peer_ipv6, ROUTER | SOLICITED | OVERRIDE, mac, sizeof(*mac));
	transmit(receiver, 0, packet_of(&frame));
	peer_receive(&frame);
	memcpy(&given, &frame.bytes[frame.length - ADDRESS_SIZE], ADDRESS_SIZE);
	return given;
}

static void
nd_gives_each_mac_its_link_address_too(void **state __rte_unused)
{
	link_address_t by_nd, by_arp;

	ipoib_start("", &defaults);
	by_nd = advertise(&vrrp_mac);
	by_arp = peer_resolve(OWN_IP, &vrrp_mac);
	assert_same_address(by_nd, by_arp);
	assert_leads_to(&by_nd, receiver, 0, &vrrp_mac);
}

static void
a_port_has_1024_macs_and_an_idle_one_makes_way(void **state __rte_unused)
{
	struct rte_ether_addr mac = guest_mac, peer_mac;
	link_address_t given;

	ipoib_start("", &defaults);
	peer_mac = peer_introduce();
	for (unsigned int n = 1; n <= 1024; n++) {
		mac.addr_bytes[3] = n >> 8;
		mac.addr_bytes[4] = n;
		send_arp(receiver, &peer_mac, &mac, REPLY, HOST(0) + n, PEER_IP);
		if (n < 1024)
			given = peer_await_arp().sender;
		if (n == 1023)
			assert_leads_to(&given, receiver, 0, &mac);
	}
	await_xstat(receiver, "tx_ipoib_table_full_errors", 1);
	skip_seconds(301);
	given = peer_resolve(OWN_IP, &mac);
	assert_leads_to(&given, receiver, 0, &mac);
}

static void
reset(void)
{
	port_recover(receiver, &defaults);
	await_link(receiver, true);
}

static void
a_reset_is_announced_for_each_address_with_its_mac(void **state __rte_unused)
{
	ipoib_start("", &defaults);
	peer_resolve(OWN_IP, &own_mac);
	peer_resolve(HOST(2), &guest_mac);
	reset();
	peer_await_probe(receiver, OWN_IP);
	peer_await_probe(receiver, HOST(2));
	for (unsigned int round = 0; round < 3; round++) {
		const link_address_t own = peer_await_announcement(OWN_IP, true);
		const link_address_t guest = peer_await_announcement(HOST(2), true);

		assert_leads_to(&own, receiver, 0, &own_mac);
		assert_leads_to(&guest, receiver, 0, &guest_mac);
	}
	/* They are the driver's packets, and not the application's. */
	assert_int_equal(stats_of(receiver).opackets, 2);
}

/* A busy machine only adds to the time, so the bound below cannot fail for that reason. */
static void
many_addresses_are_announced_a_few_at_a_time(void **state __rte_unused)
{
	enum {
		ADDRESSES = 1000,
		ROUNDS = 3,
		PER_MS = 4,
		BETWEEN_ROUNDS_MS = 240
	};
	struct rte_ether_addr peer_mac;
	uint64_t start;

	SKIP_ON_REAL_KERNEL();
	ipoib_start("", &defaults);
	peer_mac = peer_introduce();
	for (unsigned int n = 0; n < ADDRESSES; n++) {
		send_arp(receiver, &peer_mac, &own_mac, REPLY, HOST(0) + 256 + n, PEER_IP);
		peer_await_arp();
	}
	reset();
	for (unsigned int n = 0; n < ADDRESSES - 1; n++) {
		assert_int_equal(peer_await_arp().sender_ip, 0);
		drain(receiver, 0);
	}
	start = rte_get_timer_cycles();
	peer_await_probe(receiver, HOST(0) + 256 + ADDRESSES - 1);
	for (unsigned int n = 0; n < ROUNDS * ADDRESSES; n++)
		peer_await_announcement(HOST(0) + 256 + n % ADDRESSES, true);
	assert_in_range((rte_get_timer_cycles() - start) * 1000 / rte_get_timer_hz(),
			ROUNDS * ADDRESSES / PER_MS + (ROUNDS - 1) * BETWEEN_ROUNDS_MS, UINT32_MAX);
}

static void
an_ipv6_router_is_announced_as_a_router(void **state __rte_unused)
{
	static const struct rte_ether_addr all_nodes_mac = {{0x33, 0x33, 0, 0, 0, 1}};
	struct rte_ether_addr source;
	struct rte_mbuf *packet;
	struct frame expected;

	ipoib_start("", &defaults);
	advertise(&own_mac);
	reset();
	/* The peer is not attached to the group, so the other port listens. */
	WAIT_UNTIL((step(), drain(receiver, 0), rte_eth_rx_burst(sender, 0, &packet, 1) == 1));
	source = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->src_addr;
	start_frame(&expected, &all_nodes_mac, &source, TYPE_IPV6);
	put_advertisement(&expected, all_nodes, ROUTER | OVERRIDE, &source, sizeof(source));
	assert_int_equal(packet->pkt_len, expected.length);
	assert_memory_equal(rte_pktmbuf_mtod(packet, void *), expected.bytes, expected.length);
	rte_pktmbuf_free(packet);
	own_address = address_of_port(receiver);
	transmit_udp(sender, &source, 60, 0);
	await_udp(receiver, 60, 0);
}

static void
an_address_that_another_host_has_taken_is_not_announced(void **state __rte_unused)
{
	ipoib_start("", &defaults);
	peer_resolve(HOST(2), &vrrp_mac);
	peer_resolve(OWN_IP, &own_mac);
	peer_arp(REQUEST, HOST(2), HOST(2));
	rte_pktmbuf_free(await_packet(receiver));
	assert_int_equal(count_of(command_output("addresses", receiver), "moved away"), 1);
	reset();
	peer_await_probe(receiver, OWN_IP);
	for (unsigned int round = 0; round < 3; round++)
		peer_await_announcement(OWN_IP, true);
}

static void
nor_is_one_that_was_taken_while_the_port_could_not_hear(void **state __rte_unused)
{
	ipoib_start("", &defaults);
	peer_resolve(HOST(2), &vrrp_mac);
	peer_resolve(OWN_IP, &own_mac);
	reset();
	own_address = peer_await_arp().sender;
	assert_int_equal(peer_await_arp().target_ip, OWN_IP);
	peer_arp(REPLY, HOST(2), 0);
	/* The answer waits in the ring for as long as the application does not poll. */
	skip_seconds(5);
	rte_delay_us_sleep(20000);
	peer_expect_nothing();
	rte_pktmbuf_free(await_packet(receiver));
	for (unsigned int round = 0; round < 3; round++)
		peer_await_announcement(OWN_IP, true);
}

static void
a_promiscuous_port_goes_on_receiving_for_its_former_mac(void **state __rte_unused)
{
	link_address_t told;

	ipoib_start("", &defaults);
	peer_resolve(OWN_IP, &own_mac);
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, (void *)&guest_mac), 0);
	assert_leads_to(&own_address, receiver, 0, &guest_mac);
	assert_int_equal(rte_eth_promiscuous_enable(receiver), 0);
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, (void *)&vrrp_mac), 0);
	told = peer_await_announcement(OWN_IP, true);
	assert_leads_to(&told, receiver, 0, &guest_mac);
	assert_leads_to(&own_address, receiver, 0, &vrrp_mac);
}

/*
 * Poll one member of a bond until the peer has been told, three times, that it has the address.
 * What the member has overheard from the other must not reach the application.
 */
static void
assert_takes_over(uint16_t member, unsigned int takeovers, const struct rte_ether_addr *peer_mac)
{
	const uint64_t delivered = stats_of(member).ipackets;
	link_address_t told;

	WAIT_UNTIL((step(), drain(member, 0), logged("addresses over") == takeovers));
	peer_await_probe(member, OWN_IP);
	for (unsigned int round = 0; round < 3; round++)
		told = peer_await_announcement(OWN_IP, true);
	for (unsigned int n = 0; n < 20; n++, rte_delay_us_sleep(1000))
		drain(member, 0);
	assert_int_equal(stats_of(member).ipackets, delivered);
	assert_leads_to(&told, member, 0, &own_mac);
	transmit_udp(member, peer_mac, 60, takeovers);
	peer_expect_udp(60, takeovers);
}

static void
assert_takes_nothing(uint16_t port)
{
	skip_seconds(1);
	for (unsigned int n = 0; n < 100; n++, rte_delay_us_sleep(1000))
		drain(port, 0);
	assert_int_equal(logged("addresses over"), 0);
}

static void
addresses_follow_the_member_that_the_application_polls(void **state __rte_unused)
{
	struct rte_ether_addr peer_mac;
	uint16_t backup;

	ipoib_start("", &defaults);
	backup = ipoib_port_start("dev=mlx5_2,mac=02:00:00:00:00:02", &defaults);
	peer_mac = peer_introduce();
	peer_resolve(OWN_IP, &own_mac);

	/* Neither the same MAC alone, nor a bond alone, makes a port take over. */
	assert_int_equal(rte_eth_dev_default_mac_addr_set(backup, (void *)&own_mac), 0);
	assert_takes_nothing(backup);
	assert_int_equal(rte_eth_dev_default_mac_addr_set(backup, (void *)&guest_mac), 0);
	rte_eth_devices[receiver].data->dev_flags |= IBEX_DEV_BONDING_MEMBER;
	rte_eth_devices[backup].data->dev_flags |= IBEX_DEV_BONDING_MEMBER;
	assert_takes_nothing(backup);

	assert_int_equal(rte_eth_dev_default_mac_addr_set(backup, (void *)&own_mac), 0);
	for (unsigned int takeovers = 1; takeovers <= 4; takeovers++)
		assert_takes_over(takeovers % 2 == 1 ? backup : receiver, takeovers, &peer_mac);
}

static void
a_port_sends_to_a_neighbor_that_only_its_sibling_has_met(void **state __rte_unused)
{
	struct rte_ether_addr peer_mac;
	uint16_t sibling;

	ipoib_start("", &defaults);
	sibling = ipoib_port_start("dev=mlx5_2", &defaults);
	peer_mac = peer_introduce();
	for (unsigned int n = 0; n < 5; n++)
		transmit_udp(sibling, &peer_mac, 60, n);
	for (unsigned int n = 0; n < 5; n++)
		peer_expect_udp(60, n);
	peer_mac.addr_bytes[5] ^= 1;
	transmit_udp(sibling, &peer_mac, 60, 0);
	await_xstat(sibling, "tx_ipoib_unknown_destination_errors", 1);
}

SUITE(ipoib_local, IPOIB_TEST(unicast_has_the_mac_that_answered_for_its_next_hop),
      IPOIB_TEST(a_reply_reaches_the_mac_that_asked),
      IPOIB_TEST(nd_gives_each_mac_its_link_address_too),
      IPOIB_TEST(a_port_has_1024_macs_and_an_idle_one_makes_way),
      IPOIB_TEST(a_reset_is_announced_for_each_address_with_its_mac),
      IPOIB_TEST(many_addresses_are_announced_a_few_at_a_time),
      IPOIB_TEST(an_ipv6_router_is_announced_as_a_router),
      IPOIB_TEST(an_address_that_another_host_has_taken_is_not_announced),
      IPOIB_TEST(nor_is_one_that_was_taken_while_the_port_could_not_hear),
      IPOIB_TEST(a_promiscuous_port_goes_on_receiving_for_its_former_mac),
      IPOIB_TEST(addresses_follow_the_member_that_the_application_polls),
      IPOIB_TEST(a_port_sends_to_a_neighbor_that_only_its_sibling_has_met));
