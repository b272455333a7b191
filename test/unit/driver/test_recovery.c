/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Queues that fail with an asynchronous event and no completion, and what that loses. */

#include "harness.h"

static const char *
sender_name(void)
{
	return on_mlx4() ? "mlx4_0/2" : "mlx5_0";
}

static void
cleanups_on_a_paused_link_cannot_overrun_the_cq(void **state __rte_unused)
{
	const unsigned int count = 200;
	unsigned int freed = 0;

	pair_start(&(struct settings){0});
	for (unsigned int i = 0; i < count; i++) {
		struct rte_mbuf *packet = packet_plain(64, i);

		assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 1);
		assert_int_equal(rte_eth_tx_done_cleanup(sender, 0, 0), 0);
	}
	WAIT_UNTIL((step(), freed += rte_eth_tx_done_cleanup(sender, 0, 0), freed == count));
	assert_int_equal(drain(receiver, 0), count);
	assert_traffic_flows();
	assert_int_equal(xstat(sender, "tx_queue_recoveries"), 0);
}

static void
what_a_dying_adapter_may_have_sent_is_no_error(void **state __rte_unused)
{
	struct rte_mbuf *packet;

	pair_start(&(struct settings){0});
	for (int calls = 0; calls < 3; calls++, step())
		rte_eth_tx_done_cleanup(sender, 0, 0);
	send_plain(3, 64);
	assert_int_equal(drain(receiver, 0), 3);
	packet = packet_plain(64, 0);
	assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 1);
	ctl("remove %s", on_mlx4() ? "mlx4_0" : "mlx5_0");
	WAIT_UNTIL(rte_eth_dev_is_removed(sender));
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	assert_int_equal(stats_of(sender).oerrors, 0);
	/* The portable datapath asks for a completion in each burst. */
	assert_int_equal(xstat(sender, "tx_unconfirmed_packets"),
			 1 + listed(ctl("counter %s", sender_name()), "tx_unreported_packets"));
	ports_detach_all();
	ctl("restore %s", on_mlx4() ? "mlx4_0" : "mlx5_0");
}

SUITE(recovery, TEST(cleanups_on_a_paused_link_cannot_overrun_the_cq),
      TEST(what_a_dying_adapter_may_have_sent_is_no_error));
