/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Several ports on one RDMA device, and the control thread that all Ethernet ports share. */

#include <stdio.h>
#include <sys/resource.h>

#include <rte_flow.h>

#include "harness.h"

static const struct settings defaults;
static const struct settings filtered = {.filtered = true, .descriptors = 64};
static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

static uint64_t
objects(const char *device, const char *type)
{
	char list[512];

	/* ctl_number() looks for a name at the start of a line. */
	snprintf(list, sizeof(list), "\n%s", ctl("objects %s", device));
	return ctl_number(list, type);
}

/* Start one more port on mlx5_0, with an address of its own. */
static uint16_t
sibling_start(unsigned int number)
{
	char devargs[64];

	snprintf(devargs, sizeof(devargs), "dev=mlx5_0,mac=02:00:00:00:01:%02x", number);
	return port_start(devargs, &filtered);
}

/* A real kernel registers memory without a command, so there only the live regions are counted. */
static uint64_t
registrations_so_far(void)
{
	return on_real_kernel() ? objects("mlx5_0", "mr") :
				  ctl_number(ctl("calls mlx5_0"), "reg_mr");
}

static void
ports_of_a_device_share_one_context_pd_and_registration(void **state __rte_unused)
{
	uint64_t mrs, registrations;
	uint16_t siblings[3];

	pair_start(&defaults);
	mrs = objects("mlx5_0", "mr");
	registrations = registrations_so_far();
	assert_true(mrs > 0);
	for (unsigned int i = 0; i < RTE_DIM(siblings); i++)
		siblings[i] = sibling_start(i);
	assert_int_equal(objects("mlx5_0", "context"), 1);
	assert_int_equal(objects("mlx5_0", "pd"), 1);
	assert_int_equal(objects("mlx5_0", "mr"), mrs);
	assert_int_equal(registrations_so_far(), registrations);

	/* The memory stays registered for as long as any of them is started. */
	port_detach(sender);
	assert_int_equal(rte_eth_dev_stop(siblings[0]), 0);
	port_detach(siblings[1]);
	sender = siblings[2];
	assert_traffic_flows();
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	assert_int_equal(objects("mlx5_0", "mr"), 0);
}

static void
both_ports_of_a_connectx3_share_one_context_and_pd(void **state __rte_unused)
{
	SKIP_ON_REAL_KERNEL();
	assert_true(port_attach("dev=mlx4_0,port=1") >= 0);
	assert_true(port_attach("dev=mlx4_0,port=2") >= 0);
	assert_int_equal(objects("mlx4_0", "context"), 1);
	assert_int_equal(objects("mlx4_0", "pd"), 1);
}

/* A second context would turn the function's loopback on, which keeps such a frame off the wire. */
static void
a_frame_to_the_ports_own_mac_reaches_the_wire(void **state __rte_unused)
{
	struct frame frame;

	sender = port_start("dev=mlx5_0", &filtered);
	receiver = port_start("dev=mlx5_1", &defaults);
	frame_plain(&frame, 64, 0);
	rte_eth_macaddr_get(sender, (struct rte_ether_addr *)frame.bytes);
	for (unsigned int siblings = 0; siblings < 2; siblings++) {
		send_one(packet_of(&frame));
		expect_frame(&frame);
		assert_int_equal(drain(sender, 0), 0);
		sibling_start(siblings);
	}
}

/* Three queues leave the fourth WQ number of their range unused, and the next port must skip it. */
static void
each_port_of_a_connectx3_gets_its_own_range_of_wqs(void **state __rte_unused)
{
	const struct settings three = {.queues = 3, .descriptors = 64, .filtered = true};
	const struct settings rss = {.queues = 2,
				     .descriptors = 64,
				     .conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
				     .conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP};
	unsigned int received[2];

	SKIP_ON_REAL_KERNEL();
	sender = port_attach("dev=mlx4_0,port=2");
	assert_int_equal(rte_flow_isolate(sender, 1, NULL), 0);
	port_configure(sender, &three);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	receiver = port_attach("dev=mlx4_0,port=2");
	port_configure(receiver, &rss);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_int_equal(send_and_count_flows(received), 40);
	assert_true(received[0] > 0 && received[1] > 0);
}

/* The rebuild stops after the first of four WQs. Its range must not stay open for the next port. */
static void
a_failed_rebuild_on_a_connectx3_does_not_block_another_port(void **state __rte_unused)
{
	const struct settings four = {.queues = 4, .descriptors = 64};
	uint16_t other;

	SKIP_ON_REAL_KERNEL();
	sender = receiver = port_attach("dev=mlx4_0,port=2");
	port_configure(receiver, &four);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	other = port_attach("dev=mlx4_0,port=2");
	port_configure(other, &four);

	ctl("fail mlx4_0 create_cq ENOSPC 1");
	ctl("error-event mlx4_0/2 rx cq");
	send_plain(1, 64);
	WAIT_UNTIL((drain(receiver, 0), logged("No space left on device") == 1));
	assert_int_equal(rte_eth_dev_start(other), 0);
	WAIT_UNTIL((drain(receiver, 0), xstat(receiver, "rx_queue_recoveries") >= 1));
	send_plain(1, 64);
	assert_int_equal(drain(receiver, 0), 1);
	assert_int_equal(drain(other, 0), 1);
}

static void
send_to(const struct rte_ether_addr *destination)
{
	struct frame frame;

	frame_plain(&frame, 64, 0);
	memcpy(frame.bytes, destination, sizeof(*destination));
	send_one(packet_of(&frame));
}

/* The ports share one transport domain, so the adapter treats their frames as its own. */
static void
only_a_port_in_loopback_mode_hears_the_others_of_its_function(void **state __rte_unused)
{
	const struct settings looping = {.conf.lpbk_mode = 1, .filtered = true};
	uint16_t plain, looped;

	receiver = port_start("dev=mlx5_1", &defaults);
	sender = sibling_start(0);
	plain = sibling_start(1);
	send_to(&broadcast);
	assert_int_equal(drain(plain, 0), 0);
	assert_int_equal(drain(receiver, 0), 1);

	port_detach(plain);
	looped = port_start("dev=mlx5_0", &looping);
	send_to(&broadcast);
	assert_int_equal(drain(looped, 0), 1);
	assert_int_equal(drain(receiver, 0), 1);
}

static void
a_start_undoes_the_lower_rank_that_an_rss_change_leaves(void **state __rte_unused)
{
	struct rte_eth_rss_conf no_hash = {0};
	const struct settings rss = {.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS, .filtered = true};
	uint16_t changed, other;

	sender = port_start("dev=mlx5_1", &defaults);
	changed = port_start("dev=mlx5_0", &rss);
	other = sibling_start(0);
	assert_int_equal(rte_eth_dev_rss_hash_update(changed, &no_hash), 0);
	send_to(&broadcast);
	assert_int_equal(drain(changed, 0), 0);
	assert_int_equal(drain(other, 0), 1);

	assert_false(rte_eth_dev_stop(changed) || rte_eth_dev_start(changed));
	send_to(&broadcast);
	assert_int_equal(drain(changed, 0), 1);
	assert_int_equal(drain(other, 0), 1);
}

static struct rte_flow *
drop_frames_to(uint16_t port, const struct rte_ether_addr *destination, bool count)
{
	const struct rte_flow_item_eth spec = {.hdr.dst_addr = *destination};
	const struct rte_flow_item_eth mask = {.hdr.dst_addr = broadcast};
	const struct rte_flow_item pattern[] = {
		{.type = RTE_FLOW_ITEM_TYPE_ETH, .spec = &spec, .mask = &mask}, {0}};
	const struct rte_flow_action actions[] = {
		{.type = count ? RTE_FLOW_ACTION_TYPE_COUNT : RTE_FLOW_ACTION_TYPE_VOID},
		{.type = RTE_FLOW_ACTION_TYPE_DROP},
		{0}};
	struct rte_flow *flow = rte_flow_create(port, &(struct rte_flow_attr){.ingress = 1},
						pattern, actions, NULL);

	assert_non_null(flow);
	return flow;
}

/* Both ports have a drop rule and a VLAN filter: on mlx5, a counter and matchers too. */
static void
check_steering_of_two_ports(const char *devargs, bool count)
{
	const struct settings vlans = {.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_VLAN_FILTER,
				       .descriptors = 64,
				       .filtered = true};
	const struct rte_flow_action count_action = {.type = RTE_FLOW_ACTION_TYPE_COUNT};
	struct rte_ether_addr addresses[2] = {{{2, 0, 0, 0, 2, 0}}, {{2, 0, 0, 0, 2, 1}}};
	struct rte_flow_query_count query = {0};
	struct rte_flow *flows[2];
	uint16_t ports[2];

	for (unsigned int i = 0; i < 2; i++) {
		ports[i] = port_attach(devargs);
		port_configure(ports[i], &vlans);
		assert_int_equal(rte_eth_dev_vlan_filter(ports[i], 5, 1), 0);
		assert_int_equal(rte_eth_dev_mac_addr_add(ports[i], &addresses[i], 0), 0);
		assert_int_equal(rte_eth_dev_start(ports[i]), 0);
		flows[i] = drop_frames_to(ports[i], &addresses[i], count);
	}
	send_to(&addresses[0]);
	send_to(&addresses[1]);
	send_to(&broadcast);
	assert_int_equal(drain(ports[0], 0), 1);
	assert_int_equal(drain(ports[1], 0), 1);

	port_detach(ports[0]);
	send_to(&addresses[1]);
	send_to(&broadcast);
	assert_int_equal(drain(ports[1], 0), 1);
	if (count) {
		assert_int_equal(rte_flow_query(ports[1], flows[1], &count_action, &query, NULL),
				 0);
		assert_int_equal(query.hits, 2);
	}
	assert_int_equal(rte_flow_destroy(ports[1], flows[1], NULL), 0);
	send_to(&addresses[1]);
	assert_int_equal(drain(ports[1], 0), 1);
}

static void
the_rules_of_a_port_outlive_another_port_of_its_device(void **state __rte_unused)
{
	sender = port_start("dev=mlx5_1", &defaults);
	check_steering_of_two_ports("dev=mlx5_0", true);
	if (on_real_kernel())
		return;

	sender = port_attach("dev=mlx4_0,port=2");
	assert_int_equal(rte_flow_isolate(sender, 1, NULL), 0);
	port_configure(sender, &filtered);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	check_steering_of_two_ports("dev=mlx4_0,port=2", false);
}

static void
a_queue_event_reaches_its_own_port_alone(void **state __rte_unused)
{
	uint16_t ports[2];

	receiver = port_start("dev=mlx5_1", &defaults);
	for (unsigned int i = 0; i < RTE_DIM(ports); i++)
		ports[i] = sibling_start(i);
	for (unsigned int i = 0; i < RTE_DIM(ports); i++) {
		sender = ports[i];
		ctl("error-event mlx5_0 tx cq");
		send_plain(1, 64);
		WAIT_UNTIL((rte_eth_tx_burst(sender, 0, NULL, 0),
			    xstat(sender, "tx_queue_recoveries") == 1));
		assert_traffic_flows();
		assert_int_equal(xstat(ports[!i], "tx_queue_recoveries"), i);
	}
	/* The port that opened the device need not outlive the others. */
	port_detach(ports[0]);
	ctl("error-event mlx5_0 tx cq");
	send_plain(1, 64);
	WAIT_UNTIL(
		(rte_eth_tx_burst(sender, 0, NULL, 0), xstat(sender, "tx_queue_recoveries") == 2));
}

/* The broadcast rule is installed first, and the other two rules keep the rebuild busy after it. */
static void
a_queue_that_fails_again_during_its_rebuild_is_rebuilt_again(void **state __rte_unused)
{
	uint64_t rules;

	sender = port_start("dev=mlx5_1", &defaults);
	receiver = port_start("dev=mlx5_0", &filtered);
	rules = ctl_number(ctl("calls mlx5_0"), "create_flow");
	ctl("stall mlx5_0 create_flow 500");
	ctl("error-event mlx5_0 rx cq");
	send_to(&broadcast);
	WAIT_UNTIL(
		(drain(receiver, 0), ctl_number(ctl("calls mlx5_0"), "create_flow") >= rules + 2));

	ctl("error-event mlx5_0 rx cq");
	send_to(&broadcast);
	ctl("stall mlx5_0 create_flow 0");
	WAIT_UNTIL((send_to(&broadcast), drain(receiver, 0) > 0));
	assert_int_equal(ctl_number(ctl("calls mlx5_0"), "create_flow"), rules + 2 * 3);
}

static void
ports_move_to_the_new_device_one_by_one(void **state __rte_unused)
{
	uint16_t ports[2];

	receiver = port_start("dev=mlx5_1", &defaults);
	for (unsigned int i = 0; i < RTE_DIM(ports); i++)
		ports[i] = sibling_start(i);
	function_reload("mlx5_0");
	for (unsigned int i = 0; i < RTE_DIM(ports); i++) {
		sender = ports[i];
		port_recover(sender, &filtered);
		assert_traffic_flows();
	}
	assert_int_equal(objects("mlx5_0", "context"), 1);
	assert_int_equal(objects("mlx5_0", "pd"), 1);
}

/*
 * The restart takes seconds here. Destroying the QP meanwhile would pull it from under the thread.
 */
static void
stopping_a_queue_waits_for_its_restart(void **state __rte_unused)
{
	uint64_t modifications;

	pair_start(&defaults);
	ctl("error-cqe mlx5_0 tx");
	send_plain(1, 64);
	modifications = ctl_number(ctl("calls mlx5_0"), "modify_qp");
	ctl("stall mlx5_0 modify_qp 600");
	WAIT_UNTIL((rte_eth_tx_done_cleanup(sender, 0, 0), step(),
		    ctl_number(ctl("calls mlx5_0"), "modify_qp") > modifications));
	assert_int_equal(rte_eth_dev_tx_queue_stop(sender, 0), 0);
	/* A restart takes the QP through RESET, INIT, RTR and RTS. */
	assert_true(ctl_number(ctl("calls mlx5_0"), "modify_qp") - modifications >= 4);
	ctl("stall mlx5_0 modify_qp 0");
	assert_int_equal(rte_eth_dev_tx_queue_start(sender, 0), 0);
	assert_traffic_flows();
	assert_int_equal(logged("cannot"), 0);
}

/* The slow restart takes 8 s. It must still be under way when the other port has recovered. */
static void
a_slow_adapter_does_not_delay_the_recovery_of_another(void **state __rte_unused)
{
	uint64_t modifications;
	uint16_t slow;

	pair_start(&defaults);
	slow = sender;
	ctl("error-cqe mlx5_0 tx");
	send_plain(1, 64);
	modifications = ctl_number(ctl("calls mlx5_0"), "modify_qp");
	ctl("stall mlx5_0 modify_qp 2000");
	WAIT_UNTIL((rte_eth_tx_done_cleanup(slow, 0, 0),
		    ctl_number(ctl("calls mlx5_0"), "modify_qp") > modifications));

	sender = receiver;
	ctl("error-cqe mlx5_1 tx");
	send_plain(1, 64);
	WAIT_UNTIL((rte_eth_tx_done_cleanup(sender, 0, 0), rte_eth_tx_burst(sender, 0, NULL, 0),
		    xstat(sender, "tx_queue_recoveries") == 1));
	assert_true(ctl_number(ctl("calls mlx5_0"), "modify_qp") - modifications < 4);
	ctl("stall mlx5_0 modify_qp 0");
}

static void
a_stopped_ipoib_port_pins_no_heap(void **state __rte_unused)
{
	const uint16_t port = port_attach("dev=mlx5_2,datapath=verbs");
	uint64_t pinned;

	port_configure(port, &filtered);
	assert_int_equal(rte_eth_dev_start(port), 0);
	pinned = objects("mlx5_2", "mr_bytes");
	assert_int_equal(rte_eth_dev_stop(port), 0);
	assert_int_equal(pinned - objects("mlx5_2", "mr_bytes"), rte_eal_get_physmem_size());
}

/* How often all threads but the calling one have gone to sleep. */
static long
wakeups_of_other_threads(void)
{
	struct rusage process, thread;

	getrusage(RUSAGE_SELF, &process);
	getrusage(RUSAGE_THREAD, &thread);
	return process.ru_nvcsw - thread.ru_nvcsw;
}

/* A busy machine can only lower the count. */
static void
idle_ethernet_ports_together_wake_at_most_50_times_a_second(void **state __rte_unused)
{
	size_t threads;
	uint64_t start;
	long wakeups;

	/* There a thread also sleeps in each firmware command. */
	SKIP_ON_REAL_KERNEL();
	pair_start(&defaults);
	threads = resources_in_use().threads;
	for (unsigned int i = 0; i < 6; i++)
		sibling_start(i);
	assert_true(resources_in_use().threads <= threads + 2);
	/* A queue that nobody polls stays in the middle of its recovery. That is idle too. */
	ctl("error-event mlx5_0 tx cq");
	send_plain(1, 64);
	rte_delay_us_sleep(US_PER_S / 2);

	start = rte_get_timer_cycles();
	wakeups = wakeups_of_other_threads();
	rte_delay_us_sleep(3 * US_PER_S);
	wakeups = wakeups_of_other_threads() - wakeups;
	wakeups = wakeups * rte_get_timer_hz() / (rte_get_timer_cycles() - start);
	print_message("%ld wake-ups a second\n", wakeups);
	assert_in_range(wakeups, 1, 50);
}

SUITE(device, TEST(ports_of_a_device_share_one_context_pd_and_registration),
      TEST(both_ports_of_a_connectx3_share_one_context_and_pd),
      TEST(a_frame_to_the_ports_own_mac_reaches_the_wire),
      TEST(each_port_of_a_connectx3_gets_its_own_range_of_wqs),
      TEST(a_failed_rebuild_on_a_connectx3_does_not_block_another_port),
      TEST(only_a_port_in_loopback_mode_hears_the_others_of_its_function),
      TEST(a_start_undoes_the_lower_rank_that_an_rss_change_leaves),
      TEST(the_rules_of_a_port_outlive_another_port_of_its_device),
      TEST(a_queue_event_reaches_its_own_port_alone),
      TEST(a_queue_that_fails_again_during_its_rebuild_is_rebuilt_again),
      TEST(ports_move_to_the_new_device_one_by_one), TEST(stopping_a_queue_waits_for_its_restart),
      TEST(a_slow_adapter_does_not_delay_the_recovery_of_another),
      TEST(a_stopped_ipoib_port_pins_no_heap),
      TEST(idle_ethernet_ports_together_wake_at_most_50_times_a_second));
