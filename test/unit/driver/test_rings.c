/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The longest and the shortest rings. The adapter works only in step(), so first the Tx ring and
 * then the Rx ring holds every frame. The longest need 768 MiB of DPDK memory.
 */

#include "ipoib_peer.h"

#define LONGEST 32768
#define BURST 32
/* This many fills take a ring's 16-bit indexes past their wrap. */
#define FILLS 3
#define LENGTH 100

static struct rte_mempool *large;
/* The start of each frame. Its serial number follows. */
static struct frame template;

static bool
is_direct(void)
{
	return strcmp(getenv("IBEX_TEST_DATAPATH") ?: "direct", "direct") == 0;
}

static struct rte_mbuf *
numbered_packet(uint32_t serial)
{
	memcpy(&template.bytes[template.length - sizeof(serial)], &serial, sizeof(serial));
	return packet_segmented(large, &template, NULL, 0);
}

/* Offer packets until the Tx ring takes no more, or has `most`. Returns how many it took. */
static uint32_t
fill_tx_ring(uint32_t first, uint32_t most)
{
	uint32_t taken = 0;
	uint16_t count, offered;

	do {
		struct rte_mbuf *packets[BURST];

		offered = RTE_MIN(most - taken, (uint32_t)BURST);
		for (uint32_t i = 0; i < offered; i++)
			packets[i] = numbered_packet(first + taken + i);
		count = rte_eth_tx_burst(sender, 0, packets, offered);
		rte_pktmbuf_free_bulk(&packets[count], offered - count);
		taken += count;
	} while (count > 0);
	return taken;
}

static void
expect_numbered(uint32_t first, uint32_t count)
{
	for (uint32_t serial = first; serial < first + count;) {
		struct rte_mbuf *packets[BURST];
		const uint16_t received = rte_eth_rx_burst(receiver, 0, packets, BURST);

		assert_int_not_equal(received, 0);
		for (uint16_t i = 0; i < received; i++, serial++) {
			assert_int_equal(packets[i]->pkt_len, template.length);
			assert_memory_equal(
				rte_pktmbuf_mtod_offset(packets[i], void *,
							template.length - sizeof(serial)),
				&serial, sizeof(serial));
		}
		rte_pktmbuf_free_bulk(packets, received);
	}
}

/* The Tx ring must hold `tx_frames` at once, and the Rx ring `rx_frames`. */
static void
assert_rings_hold(uint32_t tx_frames, uint32_t rx_frames)
{
	for (uint32_t first = 0; first < FILLS * rx_frames; first += rx_frames) {
		for (uint32_t sent = 0; sent < rx_frames;) {
			const uint32_t taken = fill_tx_ring(first + sent, rx_frames - sent);

			assert_true(taken >= RTE_MIN(tx_frames, rx_frames - sent));
			sent += taken;
			step();
			assert_true(rte_eth_tx_done_cleanup(sender, 0, 0) >= (int)taken - BURST);
			/* The cleanup has asked for the last completion. */
			step();
			rte_eth_tx_done_cleanup(sender, 0, 0);
		}
		expect_numbered(first, rx_frames);
	}
	assert_int_equal(stats_of(sender).oerrors + stats_of(receiver).ierrors, 0);
}

static uint16_t
tx_descriptors(void)
{
	struct rte_eth_txq_info info;

	assert_int_equal(rte_eth_tx_queue_info_get(sender, 0, &info), 0);
	return info.nb_desc;
}

static void
ethernet_start(const char *devargs, uint64_t tx_offloads)
{
	struct settings settings = {.descriptors = LONGEST, .conf.txmode.offloads = tx_offloads};

	settings.pool = large = pool_create(3 * LONGEST + 1023, 1536);
	sender = port_start(devargs, &settings);
	receiver = port_start("dev=mlx5_1", &settings);
	frame_plain(&template, LENGTH, 0);
}

static void
the_longest_ethernet_rings_fill_and_wrap(void **state __rte_unused)
{
	ethernet_start("dev=mlx5_0", 0);
	assert_int_equal(tx_descriptors(), is_direct() ? LONGEST : 8192);
	assert_rings_hold(tx_descriptors(), LONGEST);

	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(rte_eth_rx_queue_setup(receiver, 0, LONGEST + 1, 0, NULL, large), -EINVAL);
	assert_int_equal(rte_eth_tx_queue_setup(receiver, 0, LONGEST + 1, 0, NULL), -EINVAL);
	assert_int_equal(logged("should be: <= 32768"), 2);
}

static void
longer_wqes_leave_the_longest_tx_ring_fewer_frames(void **state __rte_unused)
{
	ethernet_start("dev=mlx5_0,tx_inline=188", RTE_ETH_TX_OFFLOAD_TCP_TSO);
	assert_rings_hold(is_direct() ? 8192 : 4096, LONGEST);
}

static void
the_longest_ipoib_rings_fill_and_wrap(void **state __rte_unused)
{
	const struct rte_ether_addr mac = {{2, 0, 0, 0, 0, 9}};
	struct settings settings = {.descriptors = LONGEST};
	struct rte_pmd_ibex_link_address address;

	settings.pool = large = pool_create(3 * LONGEST + 1023, 1600);
	receiver = ipoib_port_start("dev=mlx5_2", &settings);
	sender = ipoib_port_start("dev=mlx5_3", &settings);
	address = address_of_port(receiver);
	assert_int_equal(rte_pmd_ibex_neighbor_add(sender, &mac, &address, NULL), 0);
	address = address_of_port(sender);
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &mac, &address, NULL), 0);
	/* The first packet in each direction waits for its path. */
	transmit_udp(sender, &mac, LENGTH, 0);
	await_udp(receiver, LENGTH, 0);
	transmit_udp(receiver, &mac, LENGTH, 0);
	await_udp(sender, LENGTH, 0);

	start_frame(&template, &mac, &own_mac, TYPE_IPV4);
	put_udp(&template, some_ip, LENGTH, 0);
	assert_int_equal(tx_descriptors(), is_direct() ? 16384 : 8192);
	/* Each ring keeps one entry free. */
	assert_rings_hold(tx_descriptors() - 1, LONGEST - 1);
}

static void
a_connectx_3_has_rings_of_8192(void **state __rte_unused)
{
	struct settings settings = {.descriptors = 8192};
	struct rte_eth_dev_info info;

	SKIP_ON_REAL_KERNEL();
	settings.pool = large = pool_create(2 * 8192 + 1023, 1536);
	sender = receiver = port_attach("dev=mlx4_0/2");
	assert_int_equal(rte_eth_dev_info_get(sender, &info), 0);
	assert_int_equal(info.rx_desc_lim.nb_max, 8192);
	port_configure(sender, &settings);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	frame_plain(&template, LENGTH, 0);
	assert_rings_hold(8192, 8192);
}

static void
a_short_or_odd_ring_is_rounded_up(void **state __rte_unused)
{
	static const uint16_t sizes[][2] = {{1, 64}, {33, 64}, {65, 128}, {1000, 1024}};

	large = pool;
	frame_plain(&template, LENGTH, 0);
	for (size_t i = 0; i < RTE_DIM(sizes); i++) {
		pair_start(&(struct settings){.descriptors = sizes[i][0]});
		assert_int_equal(tx_descriptors(), sizes[i][1]);
		assert_rings_hold(sizes[i][1], sizes[i][1]);
		ports_detach_all();
	}
}

SUITE(rings, TEST(the_longest_ethernet_rings_fill_and_wrap),
      TEST(longer_wqes_leave_the_longest_tx_ring_fewer_frames),
      IPOIB_TEST(the_longest_ipoib_rings_fill_and_wrap), TEST(a_connectx_3_has_rings_of_8192),
      TEST(a_short_or_odd_ring_is_rounded_up));
