/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Probe, configuration, start and close of a port, also when kernel calls fail. */

#include <stdatomic.h>
#include <stdlib.h>

#include <rte_dev.h>
#include <rte_malloc.h>

#include "harness.h"

static const struct settings with_rss = {
	.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
	.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IPV4,
	.queues = 2,
	.descriptors = 64,
	.filtered = true,
};

static void
assert_mac(uint16_t port, const char *expected)
{
	char text[RTE_ETHER_ADDR_FMT_SIZE];
	struct rte_ether_addr mac;

	assert_int_equal(rte_eth_macaddr_get(port, &mac), 0);
	rte_ether_format_addr(text, sizeof(text), &mac);
	assert_string_equal(text, expected);
}

static void
devargs_are_taken_as_users_type_them(void **state __rte_unused)
{
	static const char *const own_mac = "00:02:C9:1B:E0:01", *given_mac = "02:AB:00:00:00:0C";
	const char *const cases[][2] = {
		{"dev=mlx5_1", own_mac},
		{"dev=mlx5_1/1", own_mac},
		{"dev=mlx5_1:1,port=1", own_mac},
		{on_real_kernel() ? "dev=pci/10000:00:02.0/65535" : "dev=pci/0000:f1:00.0/65535",
		 own_mac},
		{"dev=enp241s0np0", own_mac},
		{on_real_kernel() ? "dev=10000:00:02.0" : "dev=0000:f1:00.0", own_mac},
		/* Only an address in domain 0 has a short form. */
		{on_real_kernel() ? "dev=mlx5_1" : "dev=F1:00.0", own_mac},
		{"DEV=mlx5_1, Port=1, datapath=Direct", own_mac},
		{"dev=mlx5_1,", own_mac},
		{"dev=mlx5_1\r\n", own_mac},
		{"dev=mlx5_1,mac=02:ab:00:00:00:0c", given_mac},
		{"dev=mlx5_1,mac=02-AB-00-00-00-0C", given_mac},
		{"dev=mlx5_1,mac=2:ab:0:0:0:c", given_mac},
		{"dev=mlx5_1,mac=02ab.0000.000c", given_mac},
		{"dev=mlx5_1,mac=02ab0000000c", given_mac},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		int port = port_attach(cases[i][0]);

		if (port < 0)
			fail_msg("%s is refused", cases[i][0]);
		assert_mac(port, cases[i][1]);
		port_detach(port);
	}
}

static void
a_bad_devarg_gets_one_message(void **state __rte_unused)
{
	static const char *const cases[][2] = {
		{"", "no device is named: add dev="},
		{"dev=", "dev= is not valid: give an RDMA device"},
		{"dev=mlx5_9", "mlx5_9"},
		{"dev=mlx5_0,dev=mlx5_1", "dev= is given twice: keep one"},
		{"dev=mlx5_0,speed=1", "unknown argument \"speed\": use dev="},
		{"dev=mlx5_0,mprq=1", "unknown argument \"mprq\""},
		{"dev=mlx5_0,mprq_en=1,pd_handle=1", "net_mlx5's pd_handle= is not supported"},
		{"dev=mlx5_0,port=0", "port=0 is not valid: give a port number"},
		{"dev=mlx5_0,port=-1", "port=-1 is not valid"},
		{"dev=mlx5_0,port=257", "port=257 is not valid"},
		{"dev=mlx5_0,port=2", "port 2"},
		{"dev=mlx5_0/1,port=2", "mlx5_0/1 is port 1, not port 2"},
		{"dev=mlx5_0,mac=02:00:00", "mac=02:00:00 is not valid: give a unicast address"},
		{"dev=mlx5_0,mac=01:00:5e:00:00:01", "mac=01:00:5e:00:00:01 is not valid"},
		{"dev=mlx5_0,mac=02000000000001", "mac=02000000000001 is not valid"},
		{"dev=mlx5_0,datapath=fast", "datapath=fast is not valid: give auto"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		assert_true(port_attach(cases[i][0]) < 0);
		if (logged(cases[i][1]) != 1)
			fail_msg("%s: no \"%s\"", cases[i][0], cases[i][1]);
		assert_int_equal(logged("net_ibex0: "), i + 1);
	}
}

static bool
fault_is_pending(void)
{
	return strcmp(ctl("fail mlx5_0"), "none\n") != 0;
}

/* The probe may survive a failed call, such as a counter's. The port must then work. */
static void
probe_unwinds_when_any_kernel_call_fails(void **state __rte_unused)
{
	unsigned int failures = 0;
	bool all_tried = false;

	receiver = port_start("dev=mlx5_1", &(struct settings){0});
	for (unsigned int skip = 0; !all_tried; skip++) {
		int port;

		ctl("fail mlx5_0 any EIO %u", skip);
		port = port_open("dev=mlx5_0");
		all_tried = fault_is_pending();
		ctl("fail mlx5_0 none");
		if (port >= 0) {
			sender = port;
			port_configure(port, &with_rss);
			assert_int_equal(rte_eth_dev_start(port), 0);
			assert_traffic_flows();
			port_detach(port);
		} else {
			assert_int_equal(logged("net_ibex1: "), ++failures);
		}
		assert_no_verbs_objects("mlx5_0");
	}
	assert_true(failures >= (on_real_kernel() ? 3 : 4));
}

static void
start_unwinds_when_any_kernel_call_fails(void **state __rte_unused)
{
	unsigned int failures = 0, mbufs;
	char objects[512];

	receiver = port_start("dev=mlx5_1", &(struct settings){0});
	sender = port_open("dev=mlx5_0");
	port_configure(sender, &with_rss);
	mbufs = rte_mempool_in_use_count(pool);
	/* libmlx5 keeps the doorbell pages of a context until it closes. */
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	snprintf(objects, sizeof(objects), "%s", ctl("objects mlx5_0"));
	for (unsigned int skip = 0;; skip++) {
		int ret;

		ctl("fail mlx5_0 any EIO %u", skip);
		ret = rte_eth_dev_start(sender);
		if (ret == 0 && fault_is_pending())
			break;
		if (ret == 0)
			assert_int_equal(rte_eth_dev_stop(sender), 0);
		else
			assert_int_equal(logged("net_ibex1: cannot"), ++failures);
		assert_int_equal(rte_mempool_in_use_count(pool), mbufs);
		assert_string_equal(ctl("objects mlx5_0"), objects);
	}
	ctl("fail mlx5_0 none");
	assert_true(failures >= 20);
	assert_traffic_flows();
}

/* The heap is filled, then given back in small steps until the port starts. */
static void
start_unwinds_when_memory_runs_out(void **state __rte_unused)
{
	unsigned int count = 0, failures = 0;
	void *blocks[1024];

	receiver = port_start("dev=mlx5_1", &(struct settings){0});
	sender = port_open("dev=mlx5_0");
	port_configure(sender, &with_rss);
	for (size_t size = 1 << 30; size > 0; size /= 2) {
		while ((blocks[count] = rte_malloc(NULL, size, 0)) != NULL)
			assert_true(++count < RTE_DIM(blocks));
	}
	while (rte_eth_dev_start(sender) < 0) {
		assert_int_equal(logged("give DPDK more"), ++failures);
		assert_true(count > 0);
		rte_free(blocks[--count]);
	}
	while (count > 0)
		rte_free(blocks[--count]);
	assert_true(failures > 0);
	assert_traffic_flows();
}

static void
start_names_a_pool_that_is_too_small(void **state __rte_unused)
{
	int port = port_open("dev=mlx5_0");

	port_configure(port, &(struct settings){.pool = pool_create(100, 2048)});
	assert_int_equal(rte_eth_dev_start(port), -ENOMEM);
	assert_int_equal(logged("needs 512 mbufs, but pool pool1 has 100 left: enlarge it"), 1);
}

static void
start_names_a_queue_that_is_not_set_up(void **state __rte_unused)
{
	int port = port_open("dev=mlx5_0");

	port_configure(port, &(struct settings){0});
	assert_int_equal(rte_eth_dev_configure(port, 1, 2, &(struct rte_eth_conf){0}), 0);
	assert_int_equal(rte_eth_dev_start(port), -EINVAL);
	assert_int_equal(logged("Tx queue 1 is not set up"), 1);
}

static void
a_port_may_only_send_or_only_receive(void **state __rte_unused)
{
	const struct rte_eth_conf conf = {0};

	sender = port_open("dev=mlx5_0");
	receiver = port_open("dev=mlx5_1");
	assert_int_equal(rte_eth_dev_configure(sender, 0, 1, &conf), 0);
	assert_int_equal(rte_eth_tx_queue_setup(sender, 0, 0, SOCKET_ID_ANY, NULL), 0);
	assert_int_equal(rte_eth_dev_configure(receiver, 1, 0, &conf), 0);
	assert_int_equal(rte_eth_rx_queue_setup(receiver, 0, 0, SOCKET_ID_ANY, NULL, pool), 0);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_int_equal(rte_eth_promiscuous_enable(sender), 0);
	assert_int_equal(rte_eth_promiscuous_enable(receiver), 0);
	assert_traffic_flows();
}

static void
queue_info_follows_reconfiguration(void **state __rte_unused)
{
	struct rte_eth_rxq_info rx;
	struct rte_eth_txq_info tx;

	pair_start(&(struct settings){.queues = 4, .descriptors = 64});
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	port_configure(receiver, &(struct settings){.queues = 2, .descriptors = 1000});
	for (uint8_t started = 0; started <= 1; started++) {
		assert_int_equal(rte_eth_rx_queue_info_get(receiver, 1, &rx), 0);
		assert_int_equal(rte_eth_tx_queue_info_get(receiver, 1, &tx), 0);
		assert_int_equal(rx.queue_state, started);
		assert_int_equal(tx.queue_state, started);
		assert_int_equal(rx.nb_desc, 1024);
		assert_int_equal(tx.nb_desc, 1024);
		assert_ptr_equal(rx.mp, pool);
		assert_int_equal(rte_eth_dev_start(receiver), 0);
	}
	assert_traffic_flows();
}

static void
link_speeds_is_accepted_with_a_warning_only_if_the_link_has_another(void **state __rte_unused)
{
	static const uint32_t fitting[] = {
		RTE_ETH_LINK_SPEED_FIXED,
		RTE_ETH_LINK_SPEED_FIXED | RTE_ETH_LINK_SPEED_100G,
		RTE_ETH_LINK_SPEED_25G | RTE_ETH_LINK_SPEED_100G,
	};
	const char *const warning = "the link runs at 100000 Mb/s: change it with ethtool -s";
	struct rte_eth_link link;

	for (size_t i = 0; i < RTE_DIM(fitting); i++) {
		pair_start(&(struct settings){.conf.link_speeds = fitting[i]});
		assert_traffic_flows();
		ports_detach_all();
	}
	assert_int_equal(logged("link_speeds"), 0);

	ctl("cable mlx5_0 down");
	receiver = port_open("dev=mlx5_1");
	WAIT_UNTIL(rte_eth_link_get_nowait(receiver, &link) == 0 && !link.link_status);
	port_configure(receiver, &(struct settings){.conf.link_speeds = RTE_ETH_LINK_SPEED_FIXED |
									RTE_ETH_LINK_SPEED_10G});
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_int_equal(logged(warning), 0);
	ctl("cable mlx5_0 up");
	WAIT_UNTIL(logged(warning) == 1);
	sender = port_start("dev=mlx5_0", &(struct settings){0});
	assert_traffic_flows();
	assert_int_equal(rte_eth_link_get_nowait(receiver, &link), 0);
	assert_int_equal(logged(warning), 1);
}

static void
what_net_mlx5_ignores_or_tunes_gets_a_warning_and_a_working_port(void **state __rte_unused)
{
	sender = port_start("dev=mlx5_0,txq_inline_max=128,MPRQ_EN=1,dv_flow_en=0",
			    &(struct settings){.conf.txmode.mq_mode = RTE_ETH_MQ_TX_DCB});
	receiver = port_start("dev=mlx5_1",
			      &(struct settings){.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_VMDQ_RSS});
	assert_int_equal(logged("ignoring net_mlx5's txq_inline_max=: use tx_inline="), 1);
	assert_int_equal(logged("ignoring net_mlx5's"), 3);
	assert_int_equal(logged("ignoring DCB and VMDq"), 2);
	assert_traffic_flows();
}

static void
a_queue_alone_may_ask_for_the_rss_hash(void **state __rte_unused)
{
	const struct rte_eth_rxconf hashed = {.offloads = RTE_ETH_RX_OFFLOAD_RSS_HASH};
	struct rte_mbuf *packet;
	struct frame frame;

	sender = port_start("dev=mlx5_0", &(struct settings){0});
	receiver = port_attach("dev=mlx5_1");
	port_configure(receiver, &(struct settings){.conf = with_rss.conf});
	assert_int_equal(rte_eth_rx_queue_setup(receiver, 0, 0, SOCKET_ID_ANY, &hashed, pool), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	frame_ip(&frame, &(struct headers){4, IPPROTO_UDP, .flow = 1});
	send_one(packet_of(&frame));
	packet = receive_one();
	assert_int_equal(packet->ol_flags, RTE_MBUF_F_RX_RSS_HASH);
	rte_pktmbuf_free(packet);
}

static void
the_mtu_changes_within_what_the_queues_hold(void **state __rte_unused)
{
	pair_start(&(struct settings){0});
	assert_int_equal(rte_eth_dev_set_mtu(sender, 2000), 0);
	assert_int_equal(rte_eth_dev_set_mtu(receiver, 2000), 0);
	send_plain(1, 2014);
	expect_plain(2014, 0);
	assert_int_equal(rte_eth_dev_set_mtu(sender, 1000), 0);
	send_plain(8, 1019);
	assert_int_equal(xstat(sender, "tx_too_long_errors"), 8);

	assert_int_equal(rte_eth_dev_set_mtu(receiver, 9000), -EINVAL);
	assert_int_equal(logged("enable the scatter offload, or use larger mbufs"), 1);
	if (on_real_kernel())
		return;
	ctl("fail mlx5_0 set_mtu EPERM");
	assert_int_equal(rte_eth_dev_set_mtu(sender, 1200), -EPERM);
	assert_int_equal(logged("CAP_NET_ADMIN: grant it, or first run: ip link set"), 1);
	assert_traffic_flows();
}

static int
count_event(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused, void *count,
	    void *result __rte_unused)
{
	++*(atomic_uint *)count;
	return 0;
}

static void
a_pulled_cable_raises_link_events(void **state __rte_unused)
{
	static atomic_uint events, unasked_events;
	struct rte_eth_link link;

	sender = port_start("dev=mlx5_0", &(struct settings){.conf.intr_conf.lsc = 1});
	receiver = port_start("dev=mlx5_1", &(struct settings){0});
	rte_eth_dev_callback_register(sender, RTE_ETH_EVENT_INTR_LSC, count_event, &events);
	rte_eth_dev_callback_register(receiver, RTE_ETH_EVENT_INTR_LSC, count_event,
				      &unasked_events);
	for (unsigned int change = 1; change <= 4; change++) {
		bool up = change % 2 == 0;

		ctl("cable mlx5_0 %s", up ? "up" : "down");
		WAIT_UNTIL(events == change);
		for (uint16_t port = sender; port <= receiver; port++) {
			assert_int_equal(rte_eth_link_get_nowait(port, &link), 0);
			assert_int_equal(link.link_status, up);
			assert_int_equal(link.link_speed, up ? RTE_ETH_SPEED_NUM_100G : 0);
		}
	}
	assert_traffic_flows();
	assert_int_equal(unasked_events, 0);
	WAIT_UNTIL(rte_eth_dev_callback_unregister(sender, RTE_ETH_EVENT_INTR_LSC, count_event,
						   &events) == 0);
	rte_eth_dev_callback_unregister(receiver, RTE_ETH_EVENT_INTR_LSC, count_event,
					&unasked_events);
}

static int
close_port(uint16_t port, enum rte_eth_event_type type __rte_unused, void *closed,
	   void *result __rte_unused)
{
	*(atomic_bool *)closed = rte_eth_dev_stop(port) == 0 && rte_eth_dev_close(port) == 0;
	return 0;
}

static void
a_removal_callback_may_close_its_port(void **state __rte_unused)
{
	static atomic_bool closed;

	pair_start(&(struct settings){.conf.intr_conf.rmv = 1});
	rte_eth_dev_callback_register(RTE_ETH_ALL, RTE_ETH_EVENT_INTR_RMV, close_port, &closed);
	ctl("remove mlx5_0");
	WAIT_UNTIL(closed);
	WAIT_UNTIL(rte_eth_dev_callback_unregister(RTE_ETH_ALL, RTE_ETH_EVENT_INTR_RMV, close_port,
						   &closed) == 0);
	assert_int_equal(rte_eal_hotplug_remove("vdev", "net_ibex0"), 0);
	ctl("restore mlx5_0");
	sender = port_start("dev=mlx5_0", &(struct settings){0});
	assert_traffic_flows();
}

static void
closing_a_port_leaves_another_on_its_device_running(void **state __rte_unused)
{
	uint16_t other = port_start("dev=mlx5_0", &(struct settings){0});

	pair_start(&(struct settings){0});
	assert_traffic_flows();
	assert_int_equal(stats_of(other).opackets, 0);
	port_detach(other);
	assert_traffic_flows();
	WAIT_UNTIL(xstat(sender, "tx_unicast_packets") == stats_of(sender).opackets);
}

SUITE(lifecycle, TEST(devargs_are_taken_as_users_type_them), TEST(a_bad_devarg_gets_one_message),
      TEST(probe_unwinds_when_any_kernel_call_fails),
      TEST(start_unwinds_when_any_kernel_call_fails), TEST(start_unwinds_when_memory_runs_out),
      TEST(start_names_a_pool_that_is_too_small), TEST(start_names_a_queue_that_is_not_set_up),
      TEST(a_port_may_only_send_or_only_receive), TEST(queue_info_follows_reconfiguration),
      TEST(link_speeds_is_accepted_with_a_warning_only_if_the_link_has_another),
      TEST(what_net_mlx5_ignores_or_tunes_gets_a_warning_and_a_working_port),
      TEST(a_queue_alone_may_ask_for_the_rss_hash),
      TEST(the_mtu_changes_within_what_the_queues_hold), TEST(a_pulled_cable_raises_link_events),
      TEST(a_removal_callback_may_close_its_port),
      TEST(closing_a_port_leaves_another_on_its_device_running));
