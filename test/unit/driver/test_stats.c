/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Basic statistics and xstats. */

#include "harness.h"

#define MAX_XSTATS 1024

struct names {
	int count;
	struct rte_eth_xstat_name list[MAX_XSTATS];
};

static void
names_get(uint16_t port, struct names *names)
{
	memset(names, 0, sizeof(*names));
	names->count = rte_eth_xstats_get_names(port, names->list, MAX_XSTATS);
	assert_in_range(names->count, 1, MAX_XSTATS);
}

static void
names_are_unique_and_every_call_agrees(void **state __rte_unused)
{
	static struct rte_eth_xstat xstats[MAX_XSTATS];
	static struct names names;

	for (uint16_t queues = 1; queues <= 32; queues += 31) {
		char last[RTE_ETH_XSTATS_NAME_SIZE];

		pair_start(&(struct settings){
			.queues = queues, .descriptors = 64, .pool = pool_create(4200, 1536)});
		assert_traffic_flows();
		WAIT_UNTIL(xstat(receiver, "rx_unicast_packets") == stats_of(receiver).ipackets);
		names_get(receiver, &names);
		assert_int_equal(rte_eth_xstats_get(receiver, NULL, 0), names.count);
		assert_int_equal(rte_eth_xstats_get(receiver, xstats, names.count - 1),
				 names.count);
		assert_int_equal(rte_eth_xstats_get_names(receiver, names.list, names.count - 1),
				 names.count);
		assert_int_equal(rte_eth_xstats_get(receiver, xstats, names.count), names.count);
		for (int i = 0; i < names.count; i++) {
			uint64_t id;

			assert_int_equal(
				rte_eth_xstats_get_id_by_name(receiver, names.list[i].name, &id),
				0);
			assert_int_equal(id, i);
			assert_int_equal(xstats[i].id, i);
			assert_int_equal(xstat(receiver, names.list[i].name), xstats[i].value);
		}
		snprintf(last, sizeof(last), "rx_q%u_packets", queues - 1);
		assert_int_equal(xstat(receiver, last),
				 queues == 1 ? stats_of(sender).opackets : 0);
		ports_detach_all();
	}
}

static void
ids_outlast_a_link_flap_a_restart_and_a_lost_device(void **state __rte_unused)
{
	static struct names before, after;
	uint64_t packets;

	pair_start(&(struct settings){0});
	names_get(sender, &before);
	assert_traffic_flows();
	packets = stats_of(sender).opackets;
	WAIT_UNTIL(xstat(sender, "tx_unicast_packets") == packets);
	ctl("cable mlx5_0 down && ibex-sim ctl cable mlx5_0 up");
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	ctl("remove mlx5_0");
	WAIT_UNTIL(rte_eth_dev_is_removed(sender));
	names_get(sender, &after);
	assert_memory_equal(&before, &after, sizeof(before));
	assert_int_equal(xstat(sender, "tx_unicast_packets"), packets);
	assert_int_equal(xstat(sender, "tx_good_packets"), packets);
	ctl("restore mlx5_0");
}

static void
packets_on_the_wire_are_delivered_or_missed(void **state __rte_unused)
{
	pair_start(&(struct settings){.descriptors = 128});
	send_plain(128 + 500, 64);
	assert_int_equal(drain(receiver, 0), 128);
	WAIT_UNTIL(stats_of(receiver).imissed == 500);
	WAIT_UNTIL(xstat(receiver, "rx_unicast_packets") == 128 + 500);
	assert_int_equal(xstat(receiver, "rx_out_of_buffer"), 500);
	assert_int_equal(stats_of(receiver).ierrors, 0);
}

static void
a_reset_clears_the_port_and_not_the_hardware(void **state __rte_unused)
{
	static struct rte_eth_xstat xstats[MAX_XSTATS];
	char hardware[32];
	int count;

	pair_start(&(struct settings){.descriptors = 64});
	send_plain(100, 64);
	drain(receiver, 0);
	snprintf(hardware, sizeof(hardware), "%s", ctl("counter mlx5_1 rx_vport_unicast_packets"));
	assert_int_equal(rte_eth_xstats_reset(receiver), 0);
	count = rte_eth_xstats_get(receiver, xstats, MAX_XSTATS);
	assert_in_range(count, 1, MAX_XSTATS);
	for (int i = 0; i < count; i++)
		assert_int_equal(xstats[i].value, 0);
	assert_string_equal(ctl("counter mlx5_1 rx_vport_unicast_packets"), hardware);

	send_plain(7, 64);
	drain(receiver, 0);
	WAIT_UNTIL(xstat(receiver, "rx_unicast_packets") == 7);
	assert_int_equal(stats_of(receiver).ipackets, 7);
	assert_int_equal(stats_of(receiver).q_ibytes[0], 7 * 64);
}

static void
totals_outlast_the_queues(void **state __rte_unused)
{
	uint64_t packets;

	pair_start(&(struct settings){0});
	assert_traffic_flows();
	packets = stats_of(receiver).ipackets;
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	port_configure(receiver, &(struct settings){.queues = 2});
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_traffic_flows();
	assert_int_equal(stats_of(receiver).ipackets, 2 * packets);
}

SUITE(stats, TEST(names_are_unique_and_every_call_agrees),
      TEST(ids_outlast_a_link_flap_a_restart_and_a_lost_device),
      TEST(packets_on_the_wire_are_delivered_or_missed),
      TEST(a_reset_clears_the_port_and_not_the_hardware), TEST(totals_outlast_the_queues));
