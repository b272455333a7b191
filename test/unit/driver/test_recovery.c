/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Queues that fail with an asynchronous event and no completion, and what that loses. */

#include <signal.h>
#include <sys/mman.h>

/* This comes first, because its parameters named `pool` would shadow the harness's global. */
#include "port/ibex_queue.h"

#include "ipoib_peer.h"

#define DESCRIPTORS 64

static const char *const failing_objects[] = {"queue", "cq"};

static const char *
sender_name(void)
{
	return on_mlx4() ? "mlx4_0/2" : "mlx5_0";
}

/* Both rings, and their CQs, wrap several times. */
static void
assert_traffic_keeps_flowing(void)
{
	for (int lap = 0; lap < 30; lap++)
		assert_traffic_flows();
}

static void
a_tx_queue_is_rebuilt_after_a_fatal_event(void **state __rte_unused)
{
	unsigned int round = 0;

	pair_start(&(struct settings){.descriptors = DESCRIPTORS});
	for (size_t i = 0; i < 2 * RTE_DIM(failing_objects); i++) {
		const uint64_t unconfirmed = xstat(sender, "tx_unconfirmed_packets");

		/* These cleanups get a completion for every packet that was sent so far. */
		for (int calls = 0; calls < 3; calls++, step())
			rte_eth_tx_done_cleanup(sender, 0, 0);
		ctl("error-event %s tx %s", sender_name(), failing_objects[i % 2]);
		send_plain(10, 64);
		round++;
		WAIT_UNTIL((rte_eth_tx_burst(sender, 0, NULL, 0),
			    xstat(sender, "tx_queue_recoveries") == round));
		assert_int_equal(drain(receiver, 0), 0);
		assert_int_equal(xstat(sender, "tx_unconfirmed_packets") - unconfirmed, 10);
		assert_traffic_keeps_flowing();
	}
	assert_int_equal(xstat(sender, "tx_queue_recoveries"), round);
	assert_true(logged("restarting Tx queue 0: ") >= 2);
}

static void
an_rx_queue_is_rebuilt_after_a_fatal_event(void **state __rte_unused)
{
	for (int scatter = 0; scatter <= 1; scatter++) {
		unsigned int round = 0;

		pair_start(&(struct settings){.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER,
					      .pool = scatter ? pool_create(2048, 512) : pool});
		for (size_t i = 0; i < 2 * RTE_DIM(failing_objects); i++) {
			const uint64_t before = stats_of(receiver).ipackets +
						xstat(receiver, "rx_completion_errors");

			send_plain(5, 1000);
			ctl("error-event %s rx %s", receiver_name(), failing_objects[i % 2]);
			send_plain(1, 64);
			round++;
			WAIT_UNTIL((drain(receiver, 0),
				    xstat(receiver, "rx_queue_recoveries") == round));
			assert_int_equal(stats_of(receiver).ipackets +
						 xstat(receiver, "rx_completion_errors") - before,
					 5);
			assert_traffic_keeps_flowing();
			send_plain(1, 1500);
			expect_plain(1500, 0);
		}
		ports_detach_all();
	}
}

static void
rss_distributes_as_before_over_a_rebuilt_queue(void **state __rte_unused)
{
	unsigned int before[2], after[2];

	pair_start(&(struct settings){.queues = 2,
				      .conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
				      .conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP});
	assert_int_equal(send_and_count_flows(before), 40);
	assert_true(before[0] > 0 && before[1] > 0);
	ctl("error-event %s rx cq", receiver_name());
	WAIT_UNTIL(send_and_count_flows(after) == 40);
	assert_memory_equal(before, after, sizeof(before));
	assert_int_equal(xstat(receiver, "rx_queue_recoveries"), on_mlx4() ? 2 : 1);
}

static void
a_queue_that_nobody_polls_does_not_delay_a_rebuild(void **state __rte_unused)
{
	pair_start(&(struct settings){.queues = 2});
	ctl("error-event %s rx cq", receiver_name());
	send_plain(1, 64);
	WAIT_UNTIL((drain(receiver, 0), xstat(receiver, "rx_queue_recoveries") == 1));
	assert_traffic_keeps_flowing();
}

static void
a_rebuild_that_the_kernel_refuses_is_retried_or_stopped(void **state __rte_unused)
{
	pair_start(&(struct settings){0});
	for (unsigned int round = 1; round <= 2; round++) {
		ctl("error-event %s rx cq", receiver_name());
		ctl("fail %s create_wq ENOMEM", receiver_name());
		send_plain(1, 64);
		WAIT_UNTIL((drain(receiver, 0), logged("cannot create Rx queue 0") == round));
		ctl("error-event %s tx cq", sender_name());
		ctl("fail %s create_qp ENOMEM", sender_name());
		send_plain(1, 64);
		WAIT_UNTIL((rte_eth_tx_burst(sender, 0, NULL, 0),
			    logged("cannot create a raw packet queue") == round));
		if (round == 1) {
			WAIT_UNTIL((drain(receiver, 0), rte_eth_tx_burst(sender, 0, NULL, 0),
				    xstat(receiver, "rx_queue_recoveries") == 1 &&
					    xstat(sender, "tx_queue_recoveries") == 1));
		} else {
			assert_int_equal(rte_eth_dev_stop(sender) | rte_eth_dev_stop(receiver), 0);
			assert_int_equal(rte_eth_dev_start(sender) | rte_eth_dev_start(receiver),
					 0);
		}
		assert_traffic_keeps_flowing();
	}
}

static void
a_queue_may_be_stopped_before_it_is_rebuilt(void **state __rte_unused)
{
	pair_start(&(struct settings){0});
	ctl("error-event %s rx cq", receiver_name());
	send_plain(1, 64);
	ctl("error-event %s tx cq", sender_name());
	send_plain(7, 64);
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_in_range(xstat(sender, "tx_unconfirmed_packets"), 7, 8);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_traffic_keeps_flowing();
	assert_int_equal(xstat(sender, "tx_queue_recoveries"), 0);
	assert_int_equal(xstat(receiver, "rx_queue_recoveries"), 0);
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
packets_in_flight_at_a_removal_are_unconfirmed_and_no_errors(void **state __rte_unused)
{
	struct rte_mbuf *packet;

	ctl("counter %s tx_unreported_packets 0", sender_name());
	pair_start(&(struct settings){0});
	send_plain(3, 64);
	assert_int_equal(drain(receiver, 0), 3);
	packet = packet_plain(64, 0);
	assert_int_equal(rte_eth_tx_burst(sender, 0, &packet, 1), 1);
	ctl("remove %s", on_mlx4() ? "mlx4_0" : "mlx5_0");
	WAIT_UNTIL(rte_eth_dev_is_removed(sender));
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	assert_int_equal(stats_of(sender).oerrors, 0);
	assert_int_equal(xstat(sender, "tx_unconfirmed_packets"),
			 1 + ctl_number(ctl("counter %s", sender_name()), "tx_unreported_packets"));
	ports_detach_all();
	ctl("restore %s", on_mlx4() ? "mlx4_0" : "mlx5_0");
}

static struct ibex_queue *held_queue;

static void
rebuild_held_queue(int signal __rte_unused)
{
	mprotect(held_queue, sizeof(*held_queue), PROT_READ | PROT_WRITE);
	ibex_queue_set_state(held_queue, IBEX_QUEUE_RESTARTED);
}

/* A read-only page makes the burst fault between reading the queue's state and writing it. */
static void
a_burst_that_parks_late_does_not_undo_the_rebuild(void **state __rte_unused)
{
	struct sigaction former;

	held_queue = mmap(NULL, sizeof(*held_queue), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_ptr_not_equal(held_queue, MAP_FAILED);
	ibex_queue_set_state(held_queue, IBEX_QUEUE_PARKING);
	assert_int_equal(mprotect(held_queue, sizeof(*held_queue), PROT_READ), 0);
	sigaction(SIGSEGV, &(struct sigaction){.sa_handler = rebuild_held_queue}, &former);
	ibex_queue_enter(held_queue);
	sigaction(SIGSEGV, &former, NULL);
	assert_int_equal(ibex_queue_state(held_queue), IBEX_QUEUE_RESTARTED);
	munmap(held_queue, sizeof(*held_queue));
}

SUITE(recovery, TEST(a_tx_queue_is_rebuilt_after_a_fatal_event),
      TEST(a_burst_that_parks_late_does_not_undo_the_rebuild),
      TEST(an_rx_queue_is_rebuilt_after_a_fatal_event),
      TEST(rss_distributes_as_before_over_a_rebuilt_queue),
      TEST(a_queue_that_nobody_polls_does_not_delay_a_rebuild),
      TEST(a_rebuild_that_the_kernel_refuses_is_retried_or_stopped),
      TEST(a_queue_may_be_stopped_before_it_is_rebuilt),
      TEST(cleanups_on_a_paused_link_cannot_overrun_the_cq),
      TEST(packets_in_flight_at_a_removal_are_unconfirmed_and_no_errors));

static void
fail_ipoib_queue(const char *direction, const char *object, const struct rte_ether_addr *peer)
{
	ctl("error-event mlx5_2 %s %s", direction, object);
	if (strcmp(direction, "tx") == 0)
		transmit_udp(receiver, peer, 100, 0);
	else
		peer_send_udp(100, 0);
}

/* Run both bursts once. Returns whether the link is up, and at the old address or a new one. */
static bool
ipoib_is_up(bool has_new_address)
{
	struct rte_pmd_ibex_link_address address;

	step();
	drain(receiver, 0);
	rte_eth_tx_burst(receiver, 0, NULL, 0);
	return rte_pmd_ibex_link_address_get(receiver, &address, NULL) == 0 &&
	       (memcmp(&address, &own_address, sizeof(address)) != 0) == has_new_address;
}

static void
assert_ipoib_works(void)
{
	struct rte_ether_addr peer;
	struct frame datagram;

	own_address = address_of_port(receiver);
	peer = peer_introduce();
	for (int lap = 0; lap < 2 * DESCRIPTORS; lap++)
		assert_peer_is(&peer);
	start_datagram(&datagram, TYPE_IPV4);
	put_udp(&datagram, (const uint8_t[]){255, 255, 255, 255}, 100, 0);
	peer_broadcast(&datagram);
	rte_pktmbuf_free(await_packet(receiver));
}

static void
an_ipoib_port_outlasts_each_fatal_event(void **state __rte_unused)
{
	ipoib_start("", &(struct settings){.descriptors = DESCRIPTORS});
	for (unsigned int round = 0; round < 4; round++) {
		const uint64_t recoveries = xstat(receiver, "tx_queue_recoveries");
		const struct rte_ether_addr peer = peer_introduce();

		assert_peer_is(&peer);
		fail_ipoib_queue(round < 2 ? "tx" : "rx", failing_objects[round % 2], &peer);
		/* Only a new CQ needs a new QP. */
		WAIT_UNTIL(ipoib_is_up(round % 2) &&
			   xstat(receiver, "tx_queue_recoveries") > recoveries);
		assert_ipoib_works();
	}
	assert_int_equal(xstat(receiver, "rx_queue_recoveries"), 1);
}

static void
an_ipoib_port_may_stop_halfway_through_a_rebuild(void **state __rte_unused)
{
	static const char *const calls[] = {"create_srq", "create_qp"};

	ipoib_start("", &(struct settings){.descriptors = DESCRIPTORS});
	for (size_t i = 0; i < RTE_DIM(calls); i++) {
		ctl("fail mlx5_2 %s ENOMEM", calls[i]);
		fail_ipoib_queue("rx", "cq", NULL);
		WAIT_UNTIL((step(), drain(receiver, 0), logged("cannot create") == i + 1));
		assert_int_equal(rte_eth_dev_stop(receiver), 0);
		assert_int_equal(rte_eth_dev_start(receiver), 0);
		await_link(receiver, true);
		assert_ipoib_works();
	}
}

SUITE(ipoib_recovery, IPOIB_TEST(an_ipoib_port_outlasts_each_fatal_event),
      IPOIB_TEST(an_ipoib_port_may_stop_halfway_through_a_rebuild));
