/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* IPoIB neighbours: how peers get their MACs, keep them across restarts, and expire. */

#include <stdlib.h>

#include <rte_malloc.h>

#include "ipoib_peer.h"

#define CAPACITY 51200

static const struct settings defaults;
static const struct rte_ether_addr chosen = {{2, 0, 0, 0, 0, 7}};

static void
an_unresolved_mac_takes_replies_before_and_after_arp(void **state __rte_unused)
{
	struct rte_ether_addr unresolved, resolved;

	ipoib_start("", &defaults);
	peer_send_udp(60, 0);
	unresolved = await_udp(receiver, 60, 0);
	assert_peer_is(&unresolved);
	assert_int_equal(count_of(command_output("neighbors", receiver), "provisional"), 1);

	resolved = peer_introduce();
	assert_false(rte_is_same_ether_addr(&resolved, &unresolved));
	assert_peer_is(&resolved);
	transmit_udp(receiver, &unresolved, 60, 1);
	peer_expect_udp(60, 1);
	assert_int_equal(count_of(command_output("neighbors", receiver), "reachable"), 1);
}

static void
a_reply_to_any_tx_queue_arrives(void **state __rte_unused)
{
	struct rte_ether_addr macs[4];
	struct frame frame;
	char name[RTE_ETH_XSTATS_NAME_SIZE];

	ipoib_start("", &(struct settings){.queues = RTE_DIM(macs)});
	assert_int_equal(rte_pmd_ibex_neighbor_add(sender, &chosen, &own_address, NULL), 0);
	WAIT_UNTIL(strstr(command_output("neighbors", sender), "reachable") != NULL);
	for (size_t queue = 0; queue < RTE_DIM(macs); queue++) {
		start_frame(&frame, &chosen, &own_mac, TYPE_IPV4);
		put_udp(&frame, some_ip, 60, queue);
		transmit(sender, queue, packet_of(&frame));
		macs[queue] = await_udp(receiver, 60, queue);
		snprintf(name, sizeof(name), "tx_q%zu_packets", queue);
		assert_int_equal(xstat(sender, name), 1);
	}
	for (size_t queue = 0; queue < RTE_DIM(macs); queue++) {
		transmit_udp(receiver, &macs[queue], 60, queue);
		await_udp(sender, 60, queue);
	}
}

static void
a_static_neighbor_needs_no_arp(void **state __rte_unused)
{
	const struct rte_ether_addr reserved = {{0x1e, 0, 0, 0, 0, 7}};
	const struct rte_pmd_ibex_link_address nobody = {0};
	struct rte_ether_addr learned;
	struct rte_ibmgmt_error error;

	ipoib_start("", &defaults);
	learned = peer_introduce();
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &chosen, &peer_address, NULL), 0);
	assert_peer_is(&chosen);
	assert_memory_equal(peer_introduce().addr_bytes, &chosen, sizeof(chosen));
	transmit_udp(receiver, &learned, 60, 0);
	peer_expect_udp(60, 0);

	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &own_mac, &peer_address, NULL),
			 -EINVAL);
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &reserved, &peer_address, NULL),
			 -EINVAL);
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &chosen, &nobody, &error), -EINVAL);
	assert_non_null(strstr(error.message, "ip link"));
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, (void *)&chosen), -EADDRINUSE);
	assert_int_equal(rte_pmd_ibex_neighbor_delete(RTE_MAX_ETHPORTS - 1, &chosen, NULL),
			 -ENODEV);
	assert_int_equal(rte_pmd_ibex_neighbor_delete(port_open("dev=mlx5_0"), &chosen, NULL),
			 -ENOTSUP);
	assert_peer_is(&chosen);

	assert_int_equal(rte_pmd_ibex_neighbor_delete(receiver, &chosen, NULL), 0);
	assert_int_equal(rte_pmd_ibex_neighbor_delete(receiver, &chosen, NULL), -ENOENT);
	transmit_udp(receiver, &chosen, 60, 0);
	assert_int_equal(xstat(receiver, "tx_ipoib_unknown_destination_errors"), 1);
}

static void
devargs_add_neighbors_and_broadcast_unknown_macs(void **state __rte_unused)
{
	const uint8_t *qpn = peer_address.qpn;
	struct frame datagram;
	char devargs[200];

	ipoib_start("", &defaults);
	port_detach(receiver);
	snprintf(devargs, sizeof(devargs),
		 "dev=mlx5_2,PKey=0X7FFF,unknown=Broadcast,neighbor=02-00-00-00-00-07@"
		 "80:%02X:%02X:%02X:FE:80:00:00:00:00:00:00:00:02:C9:03:00:1B:E0:03",
		 qpn[0], qpn[1], qpn[2]);
	receiver = ipoib_port_start(devargs, &defaults);
	own_address = address_of_port(receiver);
	assert_peer_is(&chosen);

	transmit_udp(receiver, &(struct rte_ether_addr){{2, 0, 0, 0, 0, 8}}, 60, 0);
	start_datagram(&datagram, TYPE_IPV4);
	put_udp(&datagram, some_ip, 60, 0);
	assert_true(peer_expect(&datagram));
}

static void
bad_devargs_log_their_cause(void **state __rte_unused)
{
	static const char *const cases[][2] = {
		{"dev=mlx5_2,pkey=8001", "in hexadecimal after 0x"},
		{"dev=mlx5_2,pkey=0x8000", "pkey=0x8000 is not valid"},
		{"dev=mlx5_2,pkey=0x18001", "pkey=0x18001 is not valid"},
		{"dev=mlx5_2,unknown=flood", "give drop or broadcast"},
		{"dev=mlx5_2,neighbor=02:00:00:00:00:07@00:11", "link address of 20 bytes"},
		{"dev=mlx5_2,neighbor=020000000007@0000000000000000000000000000000000000000",
		 "no peer's QPN and GID"},
		{"dev=mlx5_2,mac=1e:00:00:00:00:01", "choose another"},
		{"dev=mlx5_0,pkey=0x8001", "pkey= is for IPoIB"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		assert_true(port_open(cases[i][0]) < 0);
		assert_int_equal(logged(cases[i][1]), 1);
	}
}

/*
 * Send an ARP request from each of `count` made-up peers. Stores and counts the MACs that they get.
 */
static unsigned int
send_arps_of_fake_peers(uint32_t first, uint32_t count, uint64_t *macs)
{
	struct rte_pmd_ibex_link_address address = peer_address;
	struct rte_eth_stats start = stats_of(receiver);
	unsigned int taken = 0;

	for (uint32_t sent = 0; sent < count;) {
		do {
			uint32_t serial = first + sent;

			memcpy(&address.gid.raw[8], &serial, sizeof(serial));
			peer_send_arp(&address);
		} while (++sent % 500 != 0 && sent < count);
		while (taken + stats_of(receiver).ierrors - start.ierrors < sent) {
			struct rte_mbuf *packets[512];
			uint16_t received =
				rte_eth_rx_burst(receiver, 0, packets, RTE_DIM(packets));

			for (uint16_t i = 0; i < received; i++, taken++)
				memcpy(&macs[taken],
				       rte_pktmbuf_mtod_offset(packets[i], void *, 22),
				       RTE_ETHER_ADDR_LEN);
			rte_pktmbuf_free_bulk(packets, received);
			assert_int_equal(stats_of(receiver).imissed, 0);
			rte_delay_us_sleep(200);
		}
	}
	return taken;
}

static int
compare_macs(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(uint64_t));
}

static void
the_table_takes_51200_peers_and_a_flood_evicts_no_active_one(void **state __rte_unused)
{
	static uint64_t macs[CAPACITY];
	struct rte_malloc_socket_stats before, after;
	struct rte_ether_addr mac;
	unsigned int taken;

	ipoib_start("", &defaults);
	mac = peer_introduce();
	assert_peer_is(&mac);
	rte_malloc_get_socket_stats(0, &before);
	assert_int_equal(send_arps_of_fake_peers(1, CAPACITY - 1, macs), CAPACITY - 1);
	qsort(macs, CAPACITY - 1, sizeof(*macs), compare_macs);
	for (unsigned int i = 1; i < CAPACITY - 1; i++)
		assert_true(macs[i] != macs[i - 1]);
	assert_non_null(strstr(command_output("port", receiver), "Neighbors: 51200"));

	/* New peers evict those that never carried data. */
	transmit_udp(receiver, &mac, 60, 0);
	peer_expect_udp(60, 0);
	skip_seconds(5);
	taken = send_arps_of_fake_peers(CAPACITY, 5000, macs);
	assert_int_equal(taken, 5000);
	transmit_udp(receiver, &mac, 60, 1);
	peer_expect_udp(60, 1);
	rte_malloc_get_socket_stats(0, &after);
	assert_int_equal(after.heap_allocsz_bytes, before.heap_allocsz_bytes);
}

static void
an_idle_neighbor_ages_and_comes_back_under_its_mac(void **state __rte_unused)
{
	struct rte_pmd_ibex_link_address other;
	struct rte_ether_addr mac;

	ipoib_start("", &defaults);
	other = address_of_port(sender);
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &chosen, &other, NULL), 0);
	mac = peer_introduce();
	assert_peer_is(&mac);
	command_output("neighbors", receiver);
	WAIT_UNTIL(
		(skip_seconds(100), strstr(command_output("neighbors", receiver), "idle") != NULL));
	assert_peer_is(&mac);
	WAIT_UNTIL((skip_seconds(3600),
		    strstr(command_output("neighbors", receiver), "learned") == NULL));
	assert_non_null(strstr(command_output("neighbors", receiver), "static"));
	assert_memory_equal(peer_introduce().addr_bytes, &mac, sizeof(mac));
	assert_peer_is(&mac);
}

static void
a_restarted_port_keeps_its_address_and_its_neighbors(void **state __rte_unused)
{
	struct rte_pmd_ibex_link_address address;
	struct rte_ether_addr mac;

	ipoib_start("", &(struct settings){.descriptors = 64});
	mac = peer_introduce();
	for (unsigned int round = 1; round <= 40; round++) {
		assert_peer_is(&mac);
		peer_send_udp(60, 0);
		peer_send_udp(60, 0);
		assert_int_equal(rte_eth_dev_stop(receiver), 0);
		assert_int_equal(rte_pmd_ibex_link_address_get(receiver, &address, NULL),
				 -ENETDOWN);
		assert_int_equal(xstat(receiver, "rx_stop_discard_packets"), 2 * round);
		assert_int_equal(rte_eth_dev_start(receiver), 0);
		await_link(receiver, true);
		assert_memory_equal(address_of_port(receiver).qpn, own_address.qpn, 3);
	}
	assert_int_equal(stats_of(receiver).oerrors + stats_of(receiver).ierrors, 0);
}

static void
a_stopped_port_holds_no_mbuf(void **state __rte_unused)
{
	struct rte_mempool *first = rte_pktmbuf_pool_create(
		"first", 1023, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	struct rte_mbuf *packets[1023];
	struct rte_ether_addr mac;
	struct frame frame;

	ipoib_start("", &(struct settings){.descriptors = 256, .pool = first});
	port_detach(sender);
	mac = peer_introduce();
	assert_peer_is(&mac);

	/* Put mbufs in the Rx ring, on the slow path and in the Tx ring. */
	peer_send_arp(&peer_address);
	peer_send_udp(60, 0);
	rte_eth_rx_burst(receiver, 0, packets, 1);
	start_frame(&frame, &mac, &own_mac, TYPE_IPV4);
	put_udp(&frame, some_ip, 60, 0);
	packets[0] = packet_segmented(first, &frame, NULL, 0);
	assert_int_equal(rte_eth_tx_burst(receiver, 0, packets, 1), 1);
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_pool_full(first);

	/* The ring's former mbufs are now the application's, and the adapter leaves them alone. */
	assert_int_equal(rte_pktmbuf_alloc_bulk(first, packets, RTE_DIM(packets)), 0);
	for (size_t i = 0; i < RTE_DIM(packets); i++)
		memset(packets[i]->buf_addr, 0, packets[i]->buf_len);
	rte_pktmbuf_free_bulk(packets + 512, RTE_DIM(packets) - 512);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	await_link(receiver, true);
	assert_memory_equal(address_of_port(receiver).qpn, own_address.qpn, 3);
	for (uint32_t serial = 0; serial < 300; serial++) {
		peer_send_udp(60, serial);
		await_udp(receiver, 60, serial);
	}
	for (size_t i = 0; i < 512; i++)
		assert_int_equal(rte_raw_cksum(packets[i]->buf_addr, packets[i]->buf_len), 0);
	rte_pktmbuf_free_bulk(packets, 512);

	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_pool_full(first);
	rte_mempool_free(first);
	assert_int_equal(rte_eth_rx_queue_setup(receiver, 0, 256, SOCKET_ID_ANY, NULL, pool), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	await_link(receiver, true);
	own_address = address_of_port(receiver);
	assert_peer_is(&mac);
}

static void
a_port_may_have_queues_in_one_direction_only(void **state __rte_unused)
{
	ipoib_start("", &defaults);
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &chosen, &peer_address, NULL), 0);
	for (uint16_t rx_queues = 0; rx_queues <= 1; rx_queues++) {
		assert_int_equal(rte_eth_dev_stop(receiver), 0);
		assert_int_equal(
			rte_eth_dev_configure(receiver, rx_queues, !rx_queues, &defaults.conf), 0);
		if (rx_queues > 0)
			assert_int_equal(rte_eth_rx_queue_setup(receiver, 0, 0, 0, NULL, pool), 0);
		assert_int_equal(rte_eth_dev_start(receiver), 0);
		await_link(receiver, true);
		own_address = address_of_port(receiver);
		peer_send_udp(60, 0);
		if (rx_queues > 0) {
			await_udp(receiver, 60, 0);
		} else {
			transmit_udp(receiver, &chosen, 60, 0);
			peer_expect_udp(60, 0);
		}
	}
}

SUITE(ipoib_neighbors, IPOIB_TEST(an_unresolved_mac_takes_replies_before_and_after_arp),
      IPOIB_TEST(a_reply_to_any_tx_queue_arrives), IPOIB_TEST(a_static_neighbor_needs_no_arp),
      IPOIB_TEST(devargs_add_neighbors_and_broadcast_unknown_macs),
      IPOIB_TEST(bad_devargs_log_their_cause),
      IPOIB_TEST(the_table_takes_51200_peers_and_a_flood_evicts_no_active_one),
      IPOIB_TEST(an_idle_neighbor_ages_and_comes_back_under_its_mac),
      IPOIB_TEST(a_restarted_port_keeps_its_address_and_its_neighbors),
      IPOIB_TEST(a_stopped_port_holds_no_mbuf),
      IPOIB_TEST(a_port_may_have_queues_in_one_direction_only));
