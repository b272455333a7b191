/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Operations on a port and on single queues. */

#include <netinet/in.h>

#include <rte_flow.h>

#include "harness.h"

static const struct settings two_queues = {
	.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
	.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP,
	.queues = 2,
	.descriptors = 128,
};

#define FLOWS 64

static void
send_flows(void)
{
	struct frame frame;

	for (uint32_t flow = 0; flow < FLOWS; flow++) {
		frame_ip(&frame, &(struct headers){4, IPPROTO_UDP, .flow = flow});
		send_one(packet_of(&frame));
	}
}

static uint8_t
rx_state(uint16_t queue)
{
	struct rte_eth_rxq_info info;

	assert_int_equal(rte_eth_rx_queue_info_get(receiver, queue, &info), 0);
	return info.queue_state;
}

static void
a_stopped_rx_queue_gives_its_mbufs_back_and_spares_the_other(void **state __rte_unused)
{
	unsigned int first, second, available;

	pair_start(&two_queues);
	send_flows();
	first = drain(receiver, 0);
	second = FLOWS - first;
	assert_true(first > 0 && second > 0);

	for (unsigned int round = 1; round <= 3; round++) {
		available = rte_mempool_avail_count(pool);
		assert_int_equal(rte_eth_dev_rx_queue_stop(receiver, 1), 0);
		assert_int_equal(rx_state(1), RTE_ETH_QUEUE_STATE_STOPPED);
		assert_int_equal(rte_mempool_avail_count(pool), available + two_queues.descriptors);
		assert_int_equal(xstat(receiver, "rx_stop_discard_packets"), round * second);
		send_flows();
		assert_int_equal(drain(receiver, 0), first);
		assert_int_equal(drain(receiver, 1), 0);
		if (!on_mlx4())
			WAIT_UNTIL(stats_of(receiver).imissed == (uint64_t)round * second);

		assert_int_equal(rte_eth_dev_rx_queue_start(receiver, 1), 0);
		assert_int_equal(rx_state(1), RTE_ETH_QUEUE_STATE_STARTED);
		send_flows();
		assert_int_equal(drain(receiver, 0), first);
	}
	assert_int_equal(drain(receiver, 1), second);
}

static void
a_stopped_tx_queue_takes_nothing(void **state __rte_unused)
{
	struct rte_mbuf *packet = packet_plain(64, 7);

	pair_start(&two_queues);
	assert_int_equal(rte_eth_dev_tx_queue_stop(sender, 0), 0);
	assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 0);
	assert_int_equal(rte_eth_tx_burst(sender, 1, &packet, 1), 1);
	step();
	expect_plain(64, 7);
	assert_int_equal(rte_eth_dev_tx_queue_start(sender, 0), 0);
	assert_traffic_flows();
}

static void
defer_first_queues(uint16_t port)
{
	assert_int_equal(rte_eth_dev_stop(port), 0);
	assert_int_equal(rte_eth_rx_queue_setup(port, 0, 64, SOCKET_ID_ANY,
						&(struct rte_eth_rxconf){.rx_deferred_start = 1},
						pool),
			 0);
	assert_int_equal(rte_eth_tx_queue_setup(port, 0, 64, SOCKET_ID_ANY,
						&(struct rte_eth_txconf){.tx_deferred_start = 1}),
			 0);
}

static void
deferred_queues_wait_for_their_own_start_each_time(void **state __rte_unused)
{
	pair_start(&two_queues);
	defer_first_queues(sender);
	defer_first_queues(receiver);
	for (int round = 0; round < 2; round++) {
		struct rte_mbuf *packet = packet_plain(64, 0);

		assert_false(rte_eth_dev_start(sender) || rte_eth_dev_start(receiver));
		assert_int_equal(rx_state(0), RTE_ETH_QUEUE_STATE_STOPPED);
		assert_int_equal(rx_state(1), RTE_ETH_QUEUE_STATE_STARTED);
		assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 0);
		assert_int_equal(rte_eth_dev_tx_queue_start(sender, 0), 0);
		send_one(packet);
		assert_int_equal(drain(receiver, 0), 0);
		assert_int_equal(rte_eth_dev_rx_queue_start(receiver, 0), 0);
		assert_traffic_flows();
		assert_false(rte_eth_dev_stop(sender) || rte_eth_dev_stop(receiver));
	}
}

static void
a_deferred_rx_queue_needs_no_mbufs_until_it_starts(void **state __rte_unused)
{
	static void *taken[POOL_SIZE];
	unsigned int count = 0;

	pair_start(&(struct settings){.descriptors = 64});
	defer_first_queues(receiver);
	while (rte_mempool_get(pool, &taken[count]) == 0)
		count++;
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	rte_mempool_put_bulk(pool, taken, count);
	assert_int_equal(rte_eth_dev_rx_queue_start(receiver, 0), 0);
	send_plain(3, 64);
	assert_int_equal(drain(receiver, 0), 3);
}

static void
a_queue_that_cannot_start_stays_stopped(void **state __rte_unused)
{
	static void *taken[POOL_SIZE];
	unsigned int count = 0;

	pair_start(&two_queues);
	assert_false(rte_eth_dev_rx_queue_stop(receiver, 0) ||
		     rte_eth_dev_tx_queue_stop(sender, 0));
	while (rte_mempool_get(pool, &taken[count]) == 0)
		count++;
	assert_int_equal(rte_eth_dev_rx_queue_start(receiver, 0), -ENOMEM);
	assert_int_equal(rx_state(0), RTE_ETH_QUEUE_STATE_STOPPED);
	rte_mempool_put_bulk(pool, taken, count);
	ctl("fail %s create_qp EBUSY", on_mlx4() ? "mlx4_0" : "mlx5_0");
	assert_int_equal(rte_eth_dev_tx_queue_start(sender, 0), -EBUSY);
	assert_false(rte_eth_dev_rx_queue_start(receiver, 0) ||
		     rte_eth_dev_tx_queue_start(sender, 0));
	assert_traffic_flows();
}

static bool
link_is_up(uint16_t port)
{
	struct rte_eth_link link;

	assert_int_equal(rte_eth_link_get_nowait(port, &link), 0);
	return link.link_status == RTE_ETH_LINK_UP;
}

static void
a_link_that_is_set_down_is_down_at_both_ends(void **state __rte_unused)
{
	pair_start(&(struct settings){0});
	assert_int_equal(rte_eth_dev_set_link_down(receiver), 0);
	assert_false(link_is_up(receiver));
	WAIT_UNTIL(!link_is_up(sender));
	send_plain(1, 64);
	assert_int_equal(drain(receiver, 0), 0);
	assert_int_equal(rte_eth_dev_set_link_up(receiver), 0);
	WAIT_UNTIL(link_is_up(receiver) && link_is_up(sender));
	assert_traffic_flows();
}

static void
fw_version_get_returns_the_size_that_it_needs(void **state __rte_unused)
{
	const char *expected = on_mlx4() ? "2.42.5000" : "22.41.1000";
	char text[32];

	pair_start(&(struct settings){0});
	assert_int_equal(rte_eth_dev_fw_version_get(receiver, NULL, 0), strlen(expected) + 1);
	assert_int_equal(rte_eth_dev_fw_version_get(receiver, text, strlen(expected)),
			 strlen(expected) + 1);
	assert_int_equal(rte_eth_dev_fw_version_get(receiver, text, strlen(expected) + 1), 0);
	assert_string_equal(text, expected);
}

static void
the_module_is_read_in_any_part_within_its_eeprom(void **state __rte_unused)
{
	char vendor[sizeof("ibex-sim")] = "";
	struct rte_dev_eeprom_info part = {vendor, .offset = 148, .length = sizeof(vendor) - 1};
	struct rte_eth_dev_module_info module;

	pair_start(&(struct settings){0});
	assert_int_equal(rte_eth_dev_get_module_info(receiver, &module), 0);
	assert_int_equal(module.type, RTE_ETH_MODULE_SFF_8636);
	assert_int_equal(rte_eth_dev_get_module_eeprom(receiver, &part), 0);
	assert_string_equal(vendor, "ibex-sim");
	part.offset = module.eeprom_len - 1;
	assert_int_equal(rte_eth_dev_get_module_eeprom(receiver, &part), -EINVAL);
	ctl("cable %s down", receiver_name());
	assert_int_equal(rte_eth_dev_get_module_info(receiver, &module), -EIO);
	assert_int_equal(logged("is one plugged in?"), 1);
	ctl("cable %s up", receiver_name());
}

/* How many of one frame come back to the port that sent it, and how many reach its peer. */
static void
assert_copies(const struct rte_ether_addr *destination, unsigned int back, unsigned int across)
{
	struct frame frame;

	frame_plain(&frame, 64, 0);
	memcpy(frame.bytes, destination, sizeof(*destination));
	send_one(packet_of(&frame));
	assert_int_equal(drain(sender, 0), back);
	assert_int_equal(drain(receiver, 0), across);
}

static void
loopback_returns_frames_for_the_own_address_and_multicast(void **state __rte_unused)
{
	const struct rte_ether_addr group = {{1, 0, 0x5e}}, other = {{2}};
	const struct settings looping = {.conf.lpbk_mode = 1};
	struct rte_ether_addr own;

	pair_start(&(struct settings){0});
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	if (on_mlx4()) {
		assert_int_equal(rte_eth_dev_configure(sender, 1, 1, &looping.conf), -ENOTSUP);
		return;
	}
	rte_eth_macaddr_get(sender, &own);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_copies(&own, 0, 1);
	assert_copies(&group, 0, 1);
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	port_configure(sender, &looping);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_copies(&own, 1, 0);
	assert_copies(&group, 1, 1);
	assert_copies(&other, 0, 1);
}

static void
an_ipoib_port_refuses_ethernet_operations_quietly(void **state __rte_unused)
{
	uint16_t port = port_start(on_mlx4() ? "dev=mlx4_0" : "dev=mlx5_2", &(struct settings){0});
	const unsigned int lines = logged(" ");
	struct rte_eth_dev_module_info module;
	struct rte_flow_error error;
	char version[32];

	assert_int_equal(rte_eth_dev_set_link_down(port), -ENOTSUP);
	assert_int_equal(rte_eth_dev_flow_ctrl_get(port, &(struct rte_eth_fc_conf){0}), -ENOTSUP);
	assert_int_equal(rte_eth_dev_get_module_info(port, &module), -ENOTSUP);
	assert_int_equal(rte_flow_isolate(port, 1, &error), -ENOTSUP);
	assert_int_equal(rte_flow_flush(port, &error), -ENOTSUP);
	assert_int_equal(rte_eth_dev_set_vlan_strip_on_queue(port, 0, 1), -ENOTSUP);
	assert_int_equal(rte_eth_timesync_enable(port), -ENOTSUP);
	assert_int_equal(rte_eth_dev_fw_version_get(port, version, sizeof(version)), 0);
	assert_int_equal(logged(" "), lines);
}

SUITE(port, TEST(a_stopped_rx_queue_gives_its_mbufs_back_and_spares_the_other),
      TEST(a_stopped_tx_queue_takes_nothing),
      TEST(deferred_queues_wait_for_their_own_start_each_time),
      TEST(a_deferred_rx_queue_needs_no_mbufs_until_it_starts),
      TEST(a_queue_that_cannot_start_stays_stopped),
      TEST(a_link_that_is_set_down_is_down_at_both_ends),
      TEST(fw_version_get_returns_the_size_that_it_needs),
      TEST(the_module_is_read_in_any_part_within_its_eeprom),
      TEST(loopback_returns_frames_for_the_own_address_and_multicast),
      TEST(an_ipoib_port_refuses_ethernet_operations_quietly));
