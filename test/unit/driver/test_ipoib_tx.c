/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The IPoIB Tx bursts: their fast paths, and how they free mbufs. */

#include <rte_vect.h>

#include "ipoib_peer.h"

static void
cleanup_frees_sent_mbufs_and_descriptors_show_it(void **state __rte_unused)
{
	struct rte_mbuf *packets[10];
	struct rte_ether_addr mac;
	unsigned int in_use;

	ipoib_start("", &(struct settings){.descriptors = 64});
	mac = peer_introduce();
	assert_peer_is(&mac);
	rte_eth_tx_done_cleanup(receiver, 0, 0);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 60), RTE_ETH_TX_DESC_DONE);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 64), -EINVAL);

	in_use = rte_mempool_in_use_count(pool);
	for (unsigned int i = 0; i < RTE_DIM(packets); i++)
		packets[i] = packet_udp(&mac, 100, i);
	assert_int_equal(rte_eth_tx_burst(receiver, 0, packets, 10), 10);
	assert_int_equal(rte_eth_tx_done_cleanup(receiver, 0, 0), 0);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 60), RTE_ETH_TX_DESC_FULL);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 50), RTE_ETH_TX_DESC_DONE);
	step();
	assert_int_equal(rte_eth_tx_done_cleanup(receiver, 0, 3), 3);
	assert_int_equal(rte_eth_tx_done_cleanup(receiver, 0, 0), 7);
	assert_int_equal(rte_mempool_in_use_count(pool), in_use);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 60), RTE_ETH_TX_DESC_DONE);
}

static void
sent_mbufs_return_without_a_call_for_it(void **state __rte_unused)
{
	struct rte_ether_addr mac;
	unsigned int in_use;

	ipoib_start("", &(struct settings){0});
	mac = peer_introduce();
	assert_peer_is(&mac);
	rte_eth_tx_burst(receiver, 0, NULL, 0);
	in_use = rte_mempool_in_use_count(pool);
	for (uint32_t serial = 0; serial < 100; serial++) {
		transmit_udp(receiver, &mac, 100, serial);
		peer_expect_udp(100, serial);
		assert_in_range(rte_mempool_in_use_count(pool), in_use + 1, in_use + 32);
	}
	rte_eth_tx_burst(receiver, 0, NULL, 0);
	assert_int_equal(rte_mempool_in_use_count(pool), in_use);
}

/* The ways in which a frame can differ from those that the fast path is made for. */
enum oddity {
	PLAIN,
	TO_TWIN,
	IPV6,
	SHORT,
	LONGEST,
	SHARED,
	CLONED,
	OTHER_POOL,
	CHAINED,
	/* The next three reach no peer. */
	TOO_LONG,
	NOT_IP,
	TO_NOBODY,
	ODDITIES
};

#define MAX_BURST 100

struct traffic {
	uint64_t random;
	struct rte_ether_addr macs[2]; /* by enum peer_name */
	struct rte_mempool *other_pool;
	struct rte_eth_stats expected;
};

struct offer {
	enum oddity oddity;
	struct frame datagram;
};

static void
put_odd_packet(struct frame *frame, enum oddity oddity, uint32_t serial)
{
	static const uint8_t ipv6[16] = {0xfe, 0x80, [15] = 1};
	struct frame udp = {0};

	PUT(&udp, 0, 9, 0, 9, 0, 10, 0, 0, serial >> 8, serial);
	if (oddity == IPV6)
		put_ipv6(frame, ipv6, IPPROTO_UDP, &udp);
	else if (oddity == SHORT)
		PUT(frame, 0x45, [22] = serial);
	else if (oddity == LONGEST || oddity == TOO_LONG)
		put_udp(frame, some_ip, 2044 + (oddity == TOO_LONG), serial);
	else
		put_udp(frame, some_ip, 28 + serial % 300, serial);
}

static struct rte_mbuf *
odd_packet(struct traffic *traffic, struct offer *offer)
{
	static const struct rte_ether_addr nobody = {{2, 0, 0, 0, 0, 7}};
	const enum oddity oddity = offer->oddity;
	const uint32_t serial = random_below(&traffic->random, UINT16_MAX);
	const uint16_t type = oddity == IPV6 ? TYPE_IPV6 : TYPE_IPV4;
	/* Such a chain takes three WQEBBs, so later batches also start at odd ones. */
	const uint16_t chain[] = {20, 1, 5, 4};
	struct rte_mbuf *packet, *clone;
	struct frame frame;

	start_datagram(&offer->datagram, type);
	put_odd_packet(&offer->datagram, oddity, serial);
	start_frame(&frame, oddity == TO_NOBODY ? &nobody : &traffic->macs[oddity == TO_TWIN],
		    &own_mac, oddity == NOT_IP ? TYPE_IPV4 + 1 : type);
	put_odd_packet(&frame, oddity, serial);
	traffic->expected.oerrors += oddity >= TOO_LONG;
	traffic->expected.opackets += oddity < TOO_LONG;
	traffic->expected.obytes += oddity < TOO_LONG ? frame.length : 0;
	packet = packet_segmented(
		oddity == OTHER_POOL || frame.length > 2048 ? traffic->other_pool : pool, &frame,
		chain, oddity == CHAINED ? RTE_DIM(chain) : 0);
	rte_mbuf_refcnt_update(packet, oddity == SHARED);
	if (oddity != CLONED)
		return packet;
	clone = rte_pktmbuf_clone(packet, pool);
	rte_pktmbuf_free(packet);
	return clone;
}

static void
send_mixed_burst(struct traffic *traffic)
{
	static struct offer offers[MAX_BURST];
	const unsigned int count = 1 + random_below(&traffic->random, MAX_BURST);
	const unsigned int rarity = 1 + random_below(&traffic->random, 40);
	const bool to_both = random_below(&traffic->random, 2);
	struct rte_mbuf *packets[MAX_BURST];
	unsigned int taken = 0;

	for (unsigned int i = 0; i < count; i++) {
		offers[i].oddity = random_below(
			&traffic->random,
			random_below(&traffic->random, rarity) == 0 ? ODDITIES : 1 + to_both);
		packets[i] = odd_packet(traffic, &offers[i]);
	}
	WAIT_UNTIL((taken += rte_eth_tx_burst(receiver, 0, &packets[taken], count - taken), step(),
		    taken == count));
	rte_eth_tx_done_cleanup(receiver, 0, 0);
	for (unsigned int i = 0; i < count; i++) {
		peer_select(offers[i].oddity == TO_TWIN ? TWIN : PEER);
		if (offers[i].oddity < TOO_LONG)
			peer_expect(&offers[i].datagram);
		if (offers[i].oddity == SHARED) {
			assert_int_equal(rte_mbuf_refcnt_read(packets[i]), 1);
			rte_pktmbuf_free(packets[i]);
		}
	}
}

static void
send_mixed_bursts(uint16_t simd_bitwidth, uint16_t descriptors)
{
	/* The longest frame must be one mbuf to take the fast path. */
	struct traffic traffic = {.random = descriptors, .other_pool = pool_create(255, 2200)};
	struct rte_eth_stats stats;

	assert_int_equal(rte_vect_set_max_simd_bitwidth(simd_bitwidth), 0);
	ipoib_start("", &(struct settings){.descriptors = descriptors});
	twin_open();
	for (enum peer_name name = PEER; name <= TWIN; name++) {
		peer_select(name);
		traffic.macs[name] = peer_introduce();
		assert_peer_is(&traffic.macs[name]);
	}
	traffic.expected = stats_of(receiver);
	/* This takes the 16-bit index of the WQEBBs through a wrap. */
	while (traffic.expected.opackets < 34000)
		send_mixed_burst(&traffic);
	for (enum peer_name name = PEER; name <= TWIN; name++) {
		peer_select(name);
		peer_expect_nothing();
	}
	stats = stats_of(receiver);
	assert_int_equal(stats.opackets, traffic.expected.opackets);
	assert_int_equal(stats.obytes, traffic.expected.obytes);
	assert_int_equal(stats.oerrors, traffic.expected.oerrors);
}

static void
the_vector_burst_sends_any_mix_of_frames(void **state __rte_unused)
{
	send_mixed_bursts(RTE_VECT_SIMD_256, 512);
}

static void
the_vector_burst_does_so_on_the_smallest_ring(void **state __rte_unused)
{
	send_mixed_bursts(RTE_VECT_SIMD_256, 64);
}

static void
the_scalar_burst_sends_any_mix_of_frames(void **state __rte_unused)
{
	send_mixed_bursts(RTE_VECT_SIMD_DISABLED, 128);
}

/* A message with a client identifier, as on Ethernet or on InfiniBand (RFC 4390). */
static void
put_dhcp_message(struct frame *frame, uint8_t operation, bool on_wire)
{
	struct frame udp = {0};

	PUT(&udp, 0, 69 - operation, 0, 66 + operation, 1, 0, 0, 0);
	PUT(&udp, operation, on_wire ? 32 : 1, on_wire ? 0 : 6, 0, 1, 2, 3, 4, 0, 0, 0x80);
	PUT(&udp, [17] = on_wire ? 0 : 2, [225] = 99, 130, 83, 99);
	PUT(&udp, 53, 1, operation, 61, 2, 0, 'a', 255);
	put_ipv4(frame, some_ip, IPPROTO_UDP, &udp);
}

static void
send_among_others(const struct frame *frame, size_t position, const struct rte_ether_addr *others)
{
	struct rte_mbuf *packets[8];

	for (size_t i = 0; i < RTE_DIM(packets); i++)
		packets[i] = i == position ? packet_of(frame) : packet_udp(others, 60, 0);
	assert_int_equal(rte_eth_tx_burst(receiver, 0, packets, 8), 8);
}

/* The others go to the twin, because DHCP takes another QP and so may overtake them. */
static void
dhcp_leaves_the_fast_path_anywhere_in_a_burst(void **state __rte_unused)
{
	struct rte_ether_addr mac, twin;
	struct frame frame, datagram;

	ipoib_start("", &(struct settings){0});
	twin_open();
	mac = peer_introduce();
	assert_peer_is(&mac);
	/* Only a reply to a request that the port has received is translated. */
	start_datagram(&datagram, TYPE_IPV4);
	put_dhcp_message(&datagram, 1, true);
	peer_send(&datagram);
	rte_pktmbuf_free(await_packet(receiver));
	peer_select(TWIN);
	twin = peer_introduce();
	assert_peer_is(&twin);
	peer_select(PEER);
	for (uint8_t operation = 2; operation > 0; operation--) {
		start_frame(&frame, &mac, &own_mac, TYPE_IPV4);
		put_dhcp_message(&frame, operation, false);
		start_datagram(&datagram, TYPE_IPV4);
		put_dhcp_message(&datagram, operation, true);
		for (size_t position = 0; position < 8; position++) {
			send_among_others(&frame, position, &twin);
			peer_expect(&datagram);
		}
	}
}

static void
broadcast_leaves_the_fast_path_anywhere_in_a_burst(void **state __rte_unused)
{
	struct frame frame, datagram;
	struct rte_ether_addr mac;

	ipoib_start("", &(struct settings){0});
	mac = peer_introduce();
	assert_peer_is(&mac);
	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_IPV4);
	put_udp(&frame, some_ip, 60, 0);
	start_datagram(&datagram, TYPE_IPV4);
	put_udp(&datagram, some_ip, 60, 0);
	for (size_t position = 0; position < 8; position++) {
		send_among_others(&frame, position, &mac);
		for (size_t i = 0; i < 8; i++)
			assert_int_equal(peer_expect(&datagram), i == position);
	}
}

SUITE(ipoib_tx, IPOIB_TEST(cleanup_frees_sent_mbufs_and_descriptors_show_it),
      IPOIB_TEST(sent_mbufs_return_without_a_call_for_it),
      IPOIB_TEST(the_vector_burst_sends_any_mix_of_frames),
      IPOIB_TEST(the_vector_burst_does_so_on_the_smallest_ring),
      IPOIB_TEST(the_scalar_burst_sends_any_mix_of_frames),
      IPOIB_TEST(dhcp_leaves_the_fast_path_anywhere_in_a_burst),
      IPOIB_TEST(broadcast_leaves_the_fast_path_anywhere_in_a_burst));
