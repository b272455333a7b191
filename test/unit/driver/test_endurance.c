/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Faults that show only after millions of packets or hundreds of removals. */

#include <pthread.h>
#include <stdatomic.h>

#include "harness.h"

#define CQ_INDEXES (1U << 24)
#define REMOVALS 900

static atomic_uint removal_events;

static void
traffic_crosses_the_wrap_of_the_24_bit_completion_index(void **state __rte_unused)
{
	struct rte_mbuf *packets[251];

	pair_start(&(struct settings){0});
	for (size_t i = 0; i < RTE_DIM(packets); i++)
		packets[i] = packet_plain(64, i);
	for (uint32_t done = 0; done < CQ_INDEXES + 10000; done += RTE_DIM(packets)) {
		send_all(packets, RTE_DIM(packets));
		assert_int_equal(rte_eth_rx_burst(receiver, 0, packets, RTE_DIM(packets)),
				 RTE_DIM(packets));
	}
	send_all(packets, RTE_DIM(packets));
	for (size_t i = 0; i < RTE_DIM(packets); i++)
		expect_plain(64, i);
}

static int
on_removal(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused,
	   void *context __rte_unused, void *result __rte_unused)
{
	removal_events++;
	return 0;
}

static void *
poll_counters(void *running)
{
	struct rte_eth_xstat xstats[512];

	while (*(atomic_bool *)running) {
		rte_eth_xstats_get(sender, xstats, RTE_DIM(xstats));
		rte_delay_us_sleep(100);
	}
	return NULL;
}

static void
remove_under_traffic(unsigned int round)
{
	static const char *const failing_calls[] = {"none",	  "destroy_qp", "destroy_wq",
						    "destroy_cq", "dereg_mr",	"destroy_flow"};
	struct rte_mbuf *packet = packet_plain(64, 0);
	atomic_bool polling = true;
	pthread_t poller;

	sender = port_start("dev=mlx5_0",
			    &(struct settings){.conf.intr_conf.rmv = 1, .descriptors = 64});
	assert_int_equal(
		rte_eth_dev_callback_register(sender, RTE_ETH_EVENT_INTR_RMV, on_removal, NULL), 0);
	assert_int_equal(pthread_create(&poller, NULL, poll_counters, &polling), 0);
	assert_traffic_flows();
	assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 1);

	ctl("remove mlx5_0");
	ctl("fail mlx5_0 %s", failing_calls[round % RTE_DIM(failing_calls)]);
	WAIT_UNTIL(removal_events > round);
	assert_true(rte_eth_dev_is_removed(sender));
	packet = packet_plain(64, 0);
	assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 0);
	rte_pktmbuf_free(packet);
	assert_int_equal(drain(sender, 0), 0);

	polling = false;
	pthread_join(poller, NULL);
	WAIT_UNTIL(rte_eth_dev_callback_unregister(sender, RTE_ETH_EVENT_INTR_RMV, on_removal,
						   NULL) == 0);
	port_detach(sender);
	assert_int_equal(removal_events, round + 1);
	ctl("fail mlx5_0 none");
	ctl("restore mlx5_0");
}

static void
a_device_leaves_and_returns_under_traffic(void **state __rte_unused)
{
	receiver = port_start("dev=mlx5_1", &(struct settings){0});
	for (unsigned int round = 0; round < REMOVALS; round++)
		remove_under_traffic(round);
}

SUITE(endurance, TEST(traffic_crosses_the_wrap_of_the_24_bit_completion_index),
      TEST(a_device_leaves_and_returns_under_traffic));
