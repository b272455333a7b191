/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The queues of an IPoIB port: several of them, their reconfiguration, stops and interrupts. */

#include <sys/epoll.h>
#include <unistd.h>

#include <rte_interrupts.h>

#include "ipoib_arp.h"

#define RSS \
	.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS, .conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP

static const struct settings four_queues = {RSS, .queues = 4, .descriptors = 64};

static bool
is_direct(void)
{
	return strcmp(getenv("IBEX_TEST_DATAPATH") ?: "", "verbs") != 0;
}

static void
reconfigure(const struct settings *settings)
{
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	port_configure(receiver, settings);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	await_link(receiver, true);
}

static void
assert_each_queue_receives(uint16_t queues)
{
	for (uint16_t queue = 0; queue < queues; queue++) {
		const link_address_t address = address_of_queue(receiver, queue);

		assert_leads_to(&address, receiver, queue, &own_mac);
	}
}

static void
each_of_64_queues_has_a_link_address_for_any_peer(void **state __rte_unused)
{
	link_address_t address;

	ipoib_start("", &(struct settings){0});
	reconfigure(&(struct settings){RSS, .queues = 64, .descriptors = 64,
				       .pool = pool_create(8191, RTE_MBUF_DEFAULT_BUF_SIZE)});
	assert_each_queue_receives(64);
	assert_int_equal(rte_pmd_ibex_queue_link_address_get(receiver, 64, &address, NULL),
			 -EINVAL);
	assert_int_equal(count_of(command_output("addresses", receiver), "fe:80:"), 64);
}

static void
peers_get_the_queues_in_turn_and_keep_them(void **state __rte_unused)
{
	link_address_t given[2];

	ipoib_start("", &four_queues);
	twin_open();
	for (unsigned int round = 0; round < 3; round++) {
		for (enum peer_name name = PEER; name <= TWIN; name++) {
			const link_address_t expected = address_of_queue(receiver, name);

			peer_select(name);
			given[name] = peer_resolve(HOST(round + 1), &own_mac);
			assert_same_address(given[name], expected);
			assert_leads_to(&given[name], receiver, name, &own_mac);
		}
	}
}

static void
without_rss_all_peers_get_queue_0(void **state __rte_unused)
{
	ipoib_start("", &(struct settings){0});
	reconfigure(&(struct settings){.queues = 2});
	twin_open();
	for (enum peer_name name = PEER; name <= TWIN; name++) {
		link_address_t given;

		peer_select(name);
		given = peer_resolve(OWN_IP, &own_mac);
		assert_leads_to(&given, receiver, 0, &own_mac);
	}
}

static void
set_first_reta_entry(uint16_t queue)
{
	struct rte_eth_rss_reta_entry64 groups[8] = {{.mask = 1, .reta = {queue}}};

	assert_int_equal(rte_eth_dev_rss_reta_update(receiver, groups, 512), 0);
}

static void
a_new_reta_moves_its_peers(void **state __rte_unused)
{
	link_address_t given;

	ipoib_start("", &four_queues);
	peer_resolve(OWN_IP, &own_mac);
	set_first_reta_entry(3);
	given = peer_await_announcement(OWN_IP, false);
	assert_leads_to(&given, receiver, 3, &own_mac);
}

/* Start with the twin on queue 0 and the peer on queue 1, and select the peer. */
static link_address_t
start_with_peer_on_queue_1(void)
{
	ipoib_start("", &four_queues);
	twin_open();
	peer_select(TWIN);
	peer_resolve(OWN_IP, &own_mac);
	peer_select(PEER);
	return peer_resolve(OWN_IP, &own_mac);
}

static void
a_broadcast_request_does_not_show_the_address_that_peers_hold(void **state __rte_unused)
{
	const uint32_t disguises[] = {0, RTE_IPV4(169U, 254, 255, 254), 0};
	const link_address_t held = start_with_peer_on_queue_1();
	const rte_be32_t own_ip = RTE_BE32(OWN_IP);
	struct rte_mbuf *reply;
	link_address_t told;

	for (size_t i = 0; i < RTE_DIM(disguises); i++) {
		struct wire_arp request;

		send_arp(receiver, &broadcast_mac, &own_mac, REQUEST, OWN_IP, PEER_IP);
		request = peer_await_arp();
		assert_int_equal(request.sender_ip, disguises[i]);
		assert_int_equal(request.target_ip, PEER_IP);
	}
	peer_arp(REPLY, PEER_IP, 0);
	reply = await_packet(receiver);
	assert_memory_equal(rte_pktmbuf_mtod_offset(reply, void *, 38), &own_ip, sizeof(own_ip));
	rte_pktmbuf_free(reply);
	told = peer_await_announcement(OWN_IP, false);
	assert_same_address(told, held);
}

static void
a_request_is_no_conflict_for_a_host_that_is_taking_the_address(void **state __rte_unused)
{
	start_with_peer_on_queue_1();
	peer_arp(REQUEST, 0, HOST(50));
	rte_pktmbuf_free(await_packet(receiver));
	send_arp(receiver, &broadcast_mac, &own_mac, REQUEST, OWN_IP, HOST(50));
	assert_int_equal(peer_await_arp().sender_ip, RTE_IPV4(169U, 254, 255, 254));
}

/* A host with strict rp_filter would otherwise not answer the second gateway that asks for it. */
static void
another_ports_request_is_not_taken_for_a_probe(void **state __rte_unused)
{
	static const struct rte_ether_addr other_mac = {{2, 0, 0, 0, 0, 2}};
	static const struct rte_ether_addr peer_mac = {{2, 0, 0, 0, 0, 9}};

	start_with_peer_on_queue_1();
	assert_int_equal(rte_pmd_ibex_neighbor_add(sender, &peer_mac, &peer_address, NULL), 0);
	send_arp(sender, &peer_mac, &other_mac, REPLY, HOST(2), PEER_IP);
	peer_await_arp();
	send_arp(sender, &broadcast_mac, &other_mac, REQUEST, HOST(2), HOST(50));
	assert_int_equal(peer_await_arp().sender_ip, 0);
	rte_pktmbuf_free(await_packet(receiver));
	send_arp(receiver, &broadcast_mac, &own_mac, REQUEST, OWN_IP, HOST(50));
	assert_int_equal(peer_await_arp().sender_ip, 0);
}

static void
the_spread_returns_after_a_gratuitous_arp(void **state __rte_unused)
{
	const link_address_t held = start_with_peer_on_queue_1();
	link_address_t told;

	send_arp(receiver, &broadcast_mac, &own_mac, REQUEST, OWN_IP, OWN_IP);
	told = peer_await_announcement(OWN_IP, true);
	assert_same_address(told, own_address);
	told = peer_await_announcement(OWN_IP, false);
	assert_same_address(told, held);
}

static void
the_peers_of_a_queue_that_goes_are_told_another(void **state __rte_unused)
{
	link_address_t told;

	start_with_peer_on_queue_1();
	reconfigure(&(struct settings){0});
	peer_await_probe(receiver, OWN_IP);
	told = peer_await_announcement(OWN_IP, true);
	assert_leads_to(&told, receiver, 0, &own_mac);
}

static void
link_addresses_last_across_any_reconfiguration(void **state __rte_unused)
{
	struct rte_mempool *large = pool_create(20000, RTE_MBUF_DEFAULT_BUF_SIZE);
	const struct settings steps[] = {
		{RSS, .queues = 2, .descriptors = 64},
		{RSS, .queues = 2, .descriptors = 8192, .pool = large},
		{RSS, .queues = 3, .descriptors = 256, .pool = large},
		{RSS, .queues = 2, .descriptors = 1024, .pool = large, .conf.rxmode.mtu = 2044,
		 .conf.intr_conf.rxq = 1},
		{RSS, .queues = 2, .descriptors = 1024, .pool = large,
		 .conf.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS},
	};
	struct rte_ether_addr mac;
	link_address_t before[2];

	ipoib_start("", &steps[0]);
	mac = peer_introduce();
	for (uint16_t queue = 0; queue < 2; queue++)
		before[queue] = address_of_queue(receiver, queue);
	for (size_t i = 0; i < RTE_DIM(steps); i++) {
		reconfigure(&steps[i]);
		for (uint16_t queue = 0; queue < 2; queue++)
			for (unsigned int n = 0; n < 100; n++)
				assert_leads_to(&before[queue], receiver, queue, &own_mac);
		assert_each_queue_receives(steps[i].queues);
		assert_peer_is(&mac);
		/* Groups are attached to the QP that has the link address. */
		send_arp(sender, &broadcast_mac, &(struct rte_ether_addr){{2, 9}}, REQUEST, HOST(7),
			 HOST(8));
		rte_pktmbuf_free(await_packet(receiver));
		peer_await_arp();
	}
	assert_int_equal(stats_of(receiver).ipackets, 5 * 202 + 11 + 1);
}

static void
the_link_address_lasts_without_tx_queues_and_with_scatter(void **state __rte_unused)
{
	const struct rte_eth_conf conf = {0};

	ipoib_start("", &(struct settings){0});
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(rte_eth_dev_configure(receiver, 1, 0, &conf), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_leads_to(&own_address, receiver, 0, &own_mac);
	reconfigure(&(struct settings){.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER});
	for (unsigned int n = 0; n < 600; n++)
		assert_leads_to(&own_address, receiver, 0, &own_mac);
	assert_peer_is((struct rte_ether_addr[]){peer_introduce()});
}

static void
a_shortened_ring_gives_its_surplus_of_mbufs_back(void **state __rte_unused)
{
	struct rte_mempool *own = pool_create(2047, RTE_MBUF_DEFAULT_BUF_SIZE);

	ipoib_start("", &(struct settings){0});
	reconfigure(&(struct settings){.descriptors = 1024, .pool = own});
	for (unsigned int half = 0; half < 2; half++) {
		reconfigure(&(struct settings){.descriptors = 64, .pool = own});
		for (unsigned int n = 0; n < 600; n++)
			assert_leads_to(&own_address, receiver, 0, &own_mac);
	}
	/* The direct burst keeps up to 63 in reserve. */
	assert_in_range(rte_mempool_in_use_count(own), is_direct() ? 64 : 0, 64 + 63);
}

static void
a_pool_too_small_for_the_former_ring_brings_an_announcement(void **state __rte_unused)
{
	link_address_t told;

	if (!is_direct())
		skip();
	ipoib_start("", &(struct settings){.descriptors = 1024});
	peer_resolve(OWN_IP, &own_mac);
	reconfigure(&(struct settings){.descriptors = 64,
				       .pool = pool_create(255, RTE_MBUF_DEFAULT_BUF_SIZE)});
	peer_await_probe(receiver, OWN_IP);
	told = peer_await_announcement(OWN_IP, true);
	assert_leads_to(&told, receiver, 0, &own_mac);
}

static void
only_a_ring_that_grows_beyond_8192_brings_a_new_address(void **state __rte_unused)
{
	struct rte_mempool *large = pool_create(16384 + 1023, 1600);
	link_address_t told;

	ipoib_start("", &(struct settings){0});
	peer_resolve(OWN_IP, &own_mac);
	reconfigure(&(struct settings){.descriptors = 8192, .pool = large});
	assert_leads_to(&own_address, receiver, 0, &own_mac);
	reconfigure(&(struct settings){.descriptors = 16384, .pool = large});
	assert_int_equal(logged("its former ring has only 8192 descriptors"), 1);
	peer_await_probe(receiver, OWN_IP);
	told = peer_await_announcement(OWN_IP, true);
	assert_leads_to(&told, receiver, 0, &own_mac);
}

static void
a_stopped_rx_queue_counts_its_packets_and_spares_the_others(void **state __rte_unused)
{
	ipoib_start("", &four_queues);
	for (uint16_t stopped = 0; stopped < 2; stopped++) {
		const link_address_t other = address_of_queue(receiver, !stopped);
		struct rte_eth_stats stats;

		assert_int_equal(rte_eth_xstats_reset(receiver), 0);
		assert_int_equal(rte_eth_dev_rx_queue_stop(receiver, stopped), 0);
		own_address = address_of_queue(receiver, stopped);
		for (unsigned int n = 0; n < 100; n++)
			peer_send_udp(60, n);
		assert_int_equal(drain(receiver, stopped), 0);
		assert_leads_to(&other, receiver, !stopped, &own_mac);
		WAIT_UNTIL((stats = stats_of(receiver),
			    stats.imissed + xstat(receiver, "rx_stop_discard_packets") == 100));
		assert_int_equal(rte_eth_dev_rx_queue_start(receiver, stopped), 0);
		assert_int_equal(drain(receiver, stopped), 0);
		assert_each_queue_receives(4);
	}
}

static void
a_stopped_tx_queue_frees_its_mbufs_and_its_qp_goes_on_receiving(void **state __rte_unused)
{
	struct rte_mempool *own = pool_create(63, RTE_MBUF_DEFAULT_BUF_SIZE);
	struct rte_ether_addr mac;

	ipoib_start("", &(struct settings){0});
	mac = peer_introduce();
	assert_peer_is(&mac);
	/* The adapter sends the first packet, but not the second. */
	for (unsigned int stuck = 0; stuck < 2; stuck++) {
		struct rte_mbuf *original = packet_udp(&mac, 60, stuck);
		struct rte_mbuf *packet = rte_pktmbuf_copy(original, own, 0, UINT32_MAX);

		rte_pktmbuf_free(original);
		assert_int_equal(rte_eth_tx_burst(receiver, 0, &packet, 1), 1);
		if (!stuck)
			peer_expect_udp(60, 0);
		assert_int_equal(rte_eth_dev_tx_queue_stop(receiver, 0), 0);
		assert_pool_full(own);
		assert_int_equal(xstat(receiver, "tx_queue_recoveries"), stuck);
		assert_leads_to(&own_address, receiver, 0, &own_mac);
		assert_int_equal(rte_eth_dev_tx_queue_start(receiver, 0), 0);
		assert_peer_is(&mac);
	}
}

static void
deferred_queues_wait_for_their_own_start(void **state __rte_unused)
{
	struct rte_ether_addr mac;
	struct rte_mbuf *packet;

	ipoib_start("", &(struct settings){0});
	mac = peer_introduce();
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(rte_eth_rx_queue_setup(receiver, 0, 0, SOCKET_ID_ANY,
						&(struct rte_eth_rxconf){.rx_deferred_start = 1},
						pool),
			 0);
	assert_int_equal(rte_eth_tx_queue_setup(receiver, 0, 0, SOCKET_ID_ANY,
						&(struct rte_eth_txconf){.tx_deferred_start = 1}),
			 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	await_link(receiver, true);
	peer_send_udp(60, 0);
	packet = packet_udp(&mac, 60, 0);
	assert_int_equal(rte_eth_tx_burst(receiver, 0, &packet, 1), 0);
	rte_pktmbuf_free(packet);
	assert_int_equal(drain(receiver, 0), 0);
	assert_int_equal(rte_eth_dev_rx_queue_start(receiver, 0), 0);
	assert_int_equal(rte_eth_dev_tx_queue_start(receiver, 0), 0);
	assert_int_equal(xstat(receiver, "rx_stop_discard_packets"), 1);
	assert_peer_is(&mac);
}

/* Returns the queue that has interrupted, or -1. */
static int
interrupted(int epoll)
{
	struct rte_epoll_event event;

	step();
	return rte_epoll_wait(epoll, &event, 1, 0) == 1 ? (int)(uintptr_t)event.epdata.data : -1;
}

static void
a_sleeping_application_is_woken_for_data_and_for_arp(void **state __rte_unused)
{
	const struct settings settings = {RSS, .queues = 2, .conf.intr_conf.rxq = 1};

	ipoib_start("", &(struct settings){0});
	for (unsigned int round = 0; round < 4; round++) {
		const int epoll = epoll_create1(EPOLL_CLOEXEC);
		const uintptr_t queue = round % 2;

		reconfigure(&settings);
		assert_int_equal(rte_eth_dev_rx_intr_ctl_q(receiver, queue, epoll,
							   RTE_INTR_EVENT_ADD, (void *)queue),
				 0);
		own_address = address_of_queue(receiver, queue);
		assert_int_equal(rte_eth_dev_rx_intr_enable(receiver, queue), 0);
		assert_int_equal(interrupted(epoll), -1);
		peer_send_arp(&peer_address);
		WAIT_UNTIL(interrupted(epoll) == (int)queue);
		/* The burst gives the packet to the control thread, and the application sleeps
		 * again. */
		assert_int_equal(rte_eth_dev_rx_intr_disable(receiver, queue), 0);
		assert_int_equal(rte_eth_rx_burst(receiver, queue, (struct rte_mbuf *[1]){0}, 1),
				 0);
		assert_int_equal(rte_eth_dev_rx_intr_enable(receiver, queue), 0);
		WAIT_UNTIL(interrupted(epoll) == (int)queue);
		assert_int_equal(drain(receiver, queue), 1);
		assert_int_equal(rte_eth_dev_stop(receiver), 0);
		close(epoll);
	}
}

static void
a_queue_counts_the_packets_that_wait(void **state __rte_unused)
{
	if (!is_direct())
		skip();
	ipoib_start("", &(struct settings){0});
	for (unsigned int n = 0; n < 5; n++)
		peer_send_udp(60, n);
	assert_int_equal(rte_eth_rx_queue_count(receiver, 0), 5);
	assert_int_equal(rte_eth_rx_descriptor_status(receiver, 0, 4), RTE_ETH_RX_DESC_DONE);
	assert_int_equal(rte_eth_rx_descriptor_status(receiver, 0, 5), RTE_ETH_RX_DESC_AVAIL);
}

static void
a_further_queue_recovers_from_each_fault(void **state __rte_unused)
{
	link_address_t held = start_with_peer_on_queue_1();
	link_address_t told;

	own_address = held;
	ctl("error-cqe mlx5_2 rx");
	peer_send_udp(60, 0);
	WAIT_UNTIL((step(), drain(receiver, 1), xstat(receiver, "rx_queue_recoveries") == 1));
	WAIT_UNTIL((peer_send_udp(60, 0), drain(receiver, 1) > 0));

	/* A failed CQ takes its QPs with it. */
	ctl("error-event mlx5_2 rx cq");
	peer_send_udp(60, 0);
	WAIT_UNTIL((step(), drain(receiver, 1), xstat(receiver, "rx_queue_recoveries") >= 2));
	peer_await_probe(receiver, OWN_IP);
	for (unsigned int round = 0; round < 3; round++)
		peer_await_announcement(OWN_IP, true);
	told = peer_await_announcement(OWN_IP, false);
	assert_leads_to(&told, receiver, 1, &own_mac);
}

static uint16_t
max_mtu_of(uint16_t port)
{
	struct rte_eth_dev_info info;

	assert_int_equal(rte_eth_dev_info_get(port, &info), 0);
	return info.max_mtu;
}

static void
the_mtu_is_the_partitions_once_that_is_known(void **state __rte_unused)
{
	const struct settings jumbo = {
		.conf.rxmode = {.mtu = 4092, .offloads = RTE_ETH_RX_OFFLOAD_SCATTER}};
	struct rte_ether_addr mac;

	ipoib_start("", &jumbo);
	assert_int_equal(max_mtu_of(receiver), 2044);
	assert_non_null(
		strstr(command_output("doctor", receiver), "mtu=5 in OpenSM's partitions.conf"));
	mac = peer_introduce();
	transmit_udp(receiver, &mac, 2045, 0);
	assert_non_null(strstr(command_output("drops", receiver), "raise the partition's MTU"));
	/* What has worked can be configured again. */
	reconfigure(&jumbo);
	assert_int_equal(rte_eth_dev_set_mtu(receiver, 2045), -EINVAL);
	assert_int_equal(rte_eth_dev_set_mtu(receiver, 2044), 0);
	assert_int_equal(rte_eth_dev_set_mtu(sender, 2044), 0);
	assert_null(strstr(command_output("doctor", receiver), "the link carries"));
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(max_mtu_of(receiver), 2044);
	assert_int_equal(rte_eth_dev_configure(receiver, 1, 1, &jumbo.conf), -EINVAL);
}

SUITE(ipoib_queues, IPOIB_TEST(each_of_64_queues_has_a_link_address_for_any_peer),
      IPOIB_TEST(peers_get_the_queues_in_turn_and_keep_them),
      IPOIB_TEST(without_rss_all_peers_get_queue_0), IPOIB_TEST(a_new_reta_moves_its_peers),
      IPOIB_TEST(a_broadcast_request_does_not_show_the_address_that_peers_hold),
      IPOIB_TEST(a_request_is_no_conflict_for_a_host_that_is_taking_the_address),
      IPOIB_TEST(another_ports_request_is_not_taken_for_a_probe),
      IPOIB_TEST(the_spread_returns_after_a_gratuitous_arp),
      IPOIB_TEST(the_peers_of_a_queue_that_goes_are_told_another),
      IPOIB_TEST(link_addresses_last_across_any_reconfiguration),
      IPOIB_TEST(the_link_address_lasts_without_tx_queues_and_with_scatter),
      IPOIB_TEST(a_shortened_ring_gives_its_surplus_of_mbufs_back),
      IPOIB_TEST(a_pool_too_small_for_the_former_ring_brings_an_announcement),
      IPOIB_TEST(only_a_ring_that_grows_beyond_8192_brings_a_new_address),
      IPOIB_TEST(a_stopped_rx_queue_counts_its_packets_and_spares_the_others),
      IPOIB_TEST(a_stopped_tx_queue_frees_its_mbufs_and_its_qp_goes_on_receiving),
      IPOIB_TEST(deferred_queues_wait_for_their_own_start),
      IPOIB_TEST(a_sleeping_application_is_woken_for_data_and_for_arp),
      IPOIB_TEST(a_queue_counts_the_packets_that_wait),
      IPOIB_TEST(a_further_queue_recovers_from_each_fault),
      IPOIB_TEST(the_mtu_is_the_partitions_once_that_is_known));
