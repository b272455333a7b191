/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A function that is reloaded, fails or leaves under a running port. */

#include <stdatomic.h>
#include <stdlib.h>

#include "ipoib_peer.h"

#define RELOADS 30
#define MAX_XSTATS 1024

static const struct settings settings = {.conf.intr_conf.rmv = 1, .descriptors = 64};
static atomic_uint resets, removals;

static int
count_event(uint16_t port __rte_unused, enum rte_eth_event_type type, void *context __rte_unused,
	    void *result __rte_unused)
{
	atomic_fetch_add(type == RTE_ETH_EVENT_INTR_RESET ? &resets : &removals, 1);
	return 0;
}

static int
count_events(void **state)
{
	resets = removals = 0;
	rte_eth_dev_callback_register(RTE_ETH_ALL, RTE_ETH_EVENT_INTR_RESET, count_event, NULL);
	rte_eth_dev_callback_register(RTE_ETH_ALL, RTE_ETH_EVENT_INTR_RMV, count_event, NULL);
	return test_begin(state);
}

#define RESET_TEST(function) cmocka_unit_test_setup_teardown(function, count_events, ipoib_test_end)

static void
assert_bursts_return_0(uint16_t port)
{
	struct rte_mbuf *packet = packet_plain(64, 0);

	assert_int_equal(rte_eth_tx_burst(port, 0, &packet, 1), 0);
	rte_pktmbuf_free(packet);
	assert_int_equal(drain(port, 0), 0);
}

static void
recover(uint16_t port)
{
	port_recover(port, &settings);
	await_link(port, true);
}

static struct {
	atomic_bool running;
	unsigned int polls, faults;
} poller;

/* A queue's own counters start anew with the queue. */
static void *
poll_port_counters(void *port)
{
	static struct rte_eth_xstat_name names[MAX_XSTATS];
	static struct rte_eth_xstat before[MAX_XSTATS], now[MAX_XSTATS];
	const uint16_t id = *(uint16_t *)port;
	const int count = rte_eth_xstats_get_names(id, names, MAX_XSTATS);

	rte_eth_xstats_get(id, before, MAX_XSTATS);
	for (; poller.running; poller.polls++, rte_delay_us_sleep(200)) {
		poller.faults += rte_eth_xstats_get(id, now, MAX_XSTATS) != count;
		for (int i = 0; i < count; i++)
			poller.faults += now[i].value < before[i].value &&
					 strstr(names[i].name, "_q0") == NULL;
		memcpy(before, now, sizeof(before));
	}
	return NULL;
}

static void
forwarding_resumes_after_each_reload_and_no_counter_falls(void **state __rte_unused)
{
	pthread_t thread;

	pair_start(&settings);
	poller.running = true;
	assert_int_equal(pthread_create(&thread, NULL, poll_port_counters, &receiver), 0);
	for (unsigned int round = 1; round <= RELOADS; round++) {
		assert_traffic_flows();
		if (round <= 3)
			WAIT_UNTIL(xstat(receiver, "rx_unicast_packets") == 20 * round);
		function_reload("mlx5_1");
		WAIT_UNTIL(resets == round);
		assert_false(rte_eth_dev_is_removed(receiver));
		assert_bursts_return_0(receiver);
		recover(receiver);
	}
	poller.running = false;
	pthread_join(thread, NULL);
	assert_true(poller.polls > 0);
	assert_int_equal(poller.faults, 0);
	assert_int_equal(stats_of(receiver).ipackets, 20 * RELOADS);
	assert_int_equal(resets, RELOADS);
	assert_int_equal(removals, 0);
}

static void
a_healthy_port_only_loses_its_queues(void **state __rte_unused)
{
	struct rte_eth_rxq_info info;

	pair_start(&settings);
	assert_traffic_flows();
	assert_int_equal(rte_eth_dev_reset(receiver), 0);
	assert_int_equal(rte_eth_rx_queue_info_get(receiver, 0, &info), -EINVAL);
	recover(receiver);
	assert_traffic_flows();
	assert_int_equal(stats_of(receiver).ipackets, 40);
	assert_int_equal(resets, 0);
}

static atomic_int result_in_callback;

static int
reset_at_once(uint16_t port, enum rte_eth_event_type type __rte_unused, void *context __rte_unused,
	      void *result __rte_unused)
{
	result_in_callback = rte_eth_dev_reset(port);
	return 0;
}

static void
the_callback_may_reset_its_port_and_waits_for_the_device(void **state __rte_unused)
{
	pair_start(&settings);
	result_in_callback = 1;
	rte_eth_dev_callback_register(sender, RTE_ETH_EVENT_INTR_RESET, reset_at_once, NULL);
	ctl("fatal mlx5_0");
	WAIT_UNTIL(resets == 1);
	assert_int_equal(result_in_callback, 1);
	ctl("restore mlx5_0");
	WAIT_UNTIL(result_in_callback != 1);
	assert_int_equal(result_in_callback, 0);
	WAIT_UNTIL(rte_eth_dev_callback_unregister(sender, RTE_ETH_EVENT_INTR_RESET, reset_at_once,
						   NULL) == 0);
	recover(sender);
	assert_traffic_flows();
}

static void
a_function_that_left_or_does_not_answer_is_removed_until_it_returns(void **state __rte_unused)
{
	static const char *const ends[] = {"remove mlx5_0", "fatal mlx5_0 unreadable"};

	pair_start(&settings);
	for (unsigned int i = 0; i < RTE_DIM(ends); i++) {
		ctl("%s", ends[i]);
		WAIT_UNTIL(removals == i + 1);
		assert_true(rte_eth_dev_is_removed(sender));
		assert_bursts_return_0(sender);
		assert_int_equal(rte_eth_dev_reset(sender), -EIO);
		ctl("restore mlx5_0");
		recover(sender);
		assert_false(rte_eth_dev_is_removed(sender));
		assert_traffic_flows();
	}
	assert_int_equal(resets, 0);
}

static void
a_function_that_leaves_after_its_failure_is_found_removed(void **state __rte_unused)
{
	pair_start(&settings);
	ctl("fatal mlx5_0");
	WAIT_UNTIL(resets == 1);
	ctl("remove mlx5_0");
	assert_int_equal(rte_eth_dev_reset(sender), -EIO);
	assert_true(rte_eth_dev_is_removed(sender));
	port_detach(sender);
	ctl("restore mlx5_0");
}

static void
a_reset_can_be_repeated_whichever_kernel_call_fails(void **state __rte_unused)
{
	unsigned int failures = 0;
	bool all_tried = false;

	pair_start(&settings);
	for (unsigned int skip = 0; !all_tried; skip++) {
		int ret;

		function_reload("mlx5_0");
		WAIT_UNTIL(resets == skip + 1);
		assert_int_equal(rte_eth_dev_stop(sender), 0);
		ctl("fail mlx5_0 any EIO %u", skip);
		ret = rte_eth_dev_reset(sender);
		all_tried = strcmp(ctl("fail mlx5_0"), "none\n") != 0;
		ctl("fail mlx5_0 none");
		assert_true(ret == 0 || ret == -EAGAIN);
		failures += ret != 0;
		recover(sender);
		assert_traffic_flows();
	}
	assert_true(failures > 0);
}

static void
an_ipoib_port_keeps_its_neighbours_and_groups(void **state __rte_unused)
{
	static const uint8_t group[4] = {239, 1, 2, 3};
	struct rte_ether_addr peer;

	ipoib_start("", &settings);
	peer = peer_introduce();
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group, NULL), 0);
	for (unsigned int round = 1; round <= 2; round++) {
		transmit_udp(receiver, &peer, 100, round);
		WAIT_UNTIL((step(), stats_of(receiver).opackets == round));
		peer_expect_udp(100, round);
		peer_send_udp(200, round);
		await_udp(receiver, 200, round);
		WAIT_UNTIL(count_of(command_output("groups", receiver), "joined") == 4);
		if (round == 2)
			break;
		function_reload("mlx5_2");
		WAIT_UNTIL(resets == 1);
		assert_bursts_return_0(receiver);
		recover(receiver);
		ctl("sm wait");
		own_address = address_of_port(receiver);
	}
	assert_int_equal(stats_of(receiver).oerrors, 0);
}

static void
both_ports_of_a_connectx3_return(void **state __rte_unused)
{
	int infiniband;

	SKIP_ON_REAL_KERNEL();
	infiniband = port_attach("dev=mlx4_0,port=1");
	assert_true(infiniband >= 0);
	sender = receiver = port_attach("dev=mlx4_0,port=2");
	recover(sender);
	recover(infiniband);
	assert_traffic_flows();
	function_reload("mlx4_0");
	WAIT_UNTIL(resets == 2);
	recover(infiniband);
	recover(sender);
	assert_traffic_flows();
	ports_detach_all();
	assert_no_verbs_objects("mlx4_0");
}

SUITE(reset, RESET_TEST(forwarding_resumes_after_each_reload_and_no_counter_falls),
      RESET_TEST(a_healthy_port_only_loses_its_queues),
      RESET_TEST(the_callback_may_reset_its_port_and_waits_for_the_device),
      RESET_TEST(a_function_that_left_or_does_not_answer_is_removed_until_it_returns),
      RESET_TEST(a_function_that_leaves_after_its_failure_is_found_removed),
      RESET_TEST(a_reset_can_be_repeated_whichever_kernel_call_fails),
      RESET_TEST(an_ipoib_port_keeps_its_neighbours_and_groups),
      RESET_TEST(both_ports_of_a_connectx3_return));
