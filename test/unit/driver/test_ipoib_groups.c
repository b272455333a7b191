/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The multicast groups of one IPoIB port: joins and leaves, and what happens when there are too
 * many.
 */

#include <ibmgmt_sa.h>

#include "ipoib_multicast.h"

#define MAX_GROUPS 2048

static const struct settings defaults;

static void
groups_come_from_the_ip_header_and_not_the_mac(void **state __rte_unused)
{
	static const uint8_t same_mac_ip[4] = {239, 1, 2, 3};
	uint64_t received;
	struct frame frame;

	ipoib_start("", &defaults);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, some_ip, NULL), -EINVAL);
	assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET, group_ip, NULL), -ENOENT);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	await_joined(receiver, 1);
	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(sender, receiver, &frame);
	assert_non_null(strstr(command_output("groups", sender), "send-only"));
	assert_int_equal(sa_groups(GROUP_MGID), 1);

	/* More copies of the frame may have been pending during the join. */
	step();
	drain(receiver, 0);
	received = stats_of(receiver).ipackets;
	transmit(receiver, 0, packet_of(&frame));
	frame_for_group(&frame, same_mac_ip);
	transmit(sender, 0, packet_of(&frame));
	WAIT_UNTIL(count_of(command_output("groups", sender), "send-only") == 2);
	step();
	drain(receiver, 0);
	assert_int_equal(stats_of(receiver).ipackets, received);

	/* A group that is only sent to is left once the sending has ceased. */
	assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET, group_ip, NULL), 0);
	WAIT_UNTIL((skip_seconds(400), sa_groups("::f") == 1));
}

static void
report(const uint8_t *to, const struct frame *message, bool is_ipv6)
{
	struct frame frame;

	start_frame(&frame, &group_mac, &own_mac, is_ipv6 ? TYPE_IPV6 : TYPE_IPV4);
	if (is_ipv6)
		put_ipv6(&frame, to, IPPROTO_HOPOPTS, message);
	else
		put_ipv4(&frame, to, IPPROTO_IGMP, message);
	transmit(receiver, 0, packet_of(&frame));
}

#define REPORT(to, is_ipv6, ...) \
	report(to, &(struct frame){sizeof((const uint8_t[]){__VA_ARGS__}), {__VA_ARGS__}}, is_ipv6)
#define IPV6_GROUP 0xff, 0x05, 0, 0, 0, 0, 0, 7, 0, 0, 0, 0, 1, 2, 3, 4
#define SOLICITED_GROUP 0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, 0, 0, 9
#define ROUTER_ALERT 58, 0, 5, 2, 0, 0, 1, 0

static void
igmp_and_mld_reports_join_and_leave(void **state __rte_unused)
{
	static const uint8_t routers[4] = {224, 0, 0, 22};
	static const uint8_t routers6[16] = {0xff, 0x02, [15] = 0x16};
	static const uint8_t group6[16] = {IPV6_GROUP};
	struct frame frame;

	ipoib_start("", &defaults);
	REPORT(group_ip, false, 0x16, 0, 0, 0, 239, 129, 2, 3);
	await_joined(receiver, 1);
	REPORT(routers, false, 0x17, 0, 0, 0, 239, 129, 2, 3);
	WAIT_UNTIL(sa_groups(GROUP_MGID) == 0);

	/*
	 * IGMPv3 records: include one source and exclude none; then, for the first, include none.
	 */
	REPORT(routers, false, 0x22, 0, 0, 0, 0, 0, 0, 2, 1, 0, 0, 1, 232, 1, 1, 1, 10, 0, 0, 1, 4,
	       0, 0, 0, 239, 129, 2, 3);
	await_joined(receiver, 2);
	REPORT(routers, false, 0x22, 0, 0, 0, 0, 0, 0, 1, 3, 0, 0, 0, 232, 1, 1, 1);
	await_joined(receiver, 1);
	assert_non_null(strstr(command_output("groups", receiver), GROUP_MGID));

	/* The clock stands, or a later report would count as a new use of its source address. */
	freeze_clock();
	REPORT(routers6, true, ROUTER_ALERT, 143, 0, 0, 0, 0, 0, 0, 1, 4, 0, 0, 0, IPV6_GROUP);
	/* The port also joins the solicited-node group of the report's source. */
	await_joined(receiver, 3);
	assert_int_equal(sa_groups("ff12:601b:ffff:7::102:304"), 1);
	start_frame(&frame, &(struct rte_ether_addr){{0x33, 0x33, 1, 2, 3, 4}}, &own_mac,
		    TYPE_IPV6);
	put_ipv6(&frame, group6, IPPROTO_NONE, &(struct frame){.length = 20});
	assert_multicast_arrives(sender, receiver, &frame);
	REPORT(routers6, true, ROUTER_ALERT, 132, 0, 0, 0, 0, 0, 0, 0, IPV6_GROUP);
	await_joined(receiver, 2);

	/* A stack that reports a solicited-node group also decides when it is left. */
	REPORT(routers6, true, ROUTER_ALERT, 131, 0, 0, 0, 0, 0, 0, 0, SOLICITED_GROUP);
	WAIT_UNTIL(strstr(command_output("groups", receiver), "address") == NULL);
	REPORT(routers6, true, ROUTER_ALERT, 132, 0, 0, 0, 0, 0, 0, 0, SOLICITED_GROUP);
	await_joined(receiver, 1);
}

static void
the_sa_keeps_no_group_after_1100_joins_and_leaves(void **state __rte_unused)
{
	unsigned int before = sa_groups("ff12");

	receiver = ipoib_port_start("dev=mlx5_2", &defaults);
	for (uint8_t round = 0; round < 11; round++) {
		for (uint8_t i = 0; i < 100; i++)
			assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET,
								 (uint8_t[]){239, 1, round, i},
								 NULL),
					 0);
		if (round % 4 == 1) {
			/* Stop the port while joins are in flight. */
			assert_int_equal(rte_eth_dev_stop(receiver), 0);
			WAIT_UNTIL(sa_groups("ff12") == before);
			assert_int_equal(rte_eth_dev_start(receiver), 0);
		}
		await_joined(receiver, 100);
		for (uint8_t i = 0; i < 100; i++)
			assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET,
								  (uint8_t[]){239, 1, round, i},
								  NULL),
					 0);
	}
	WAIT_UNTIL(sa_groups("ff12") == before + 2);
	port_detach(receiver);
	assert_int_equal(sa_groups("ff12"), before);
}

static void
frame_for_broadcast(struct frame *frame)
{
	start_frame(frame, &broadcast_mac, &own_mac, TYPE_IPV4);
	put_udp(frame, some_ip, 60, 0);
}

static void
own_broadcasts_do_not_enter_the_rx_ring(void **state __rte_unused)
{
	static const char *const devices[] = {"dev=mlx5_2", "dev=mlx4_0"};
	unsigned int received = 0;
	struct frame frame;

	frame_for_broadcast(&frame);
	for (size_t i = 0; i < (on_real_kernel() ? 1 : RTE_DIM(devices)); i++, received = 0) {
		const uint16_t other = port_attach(devices[i]);

		sender = port_attach(devices[i]);
		port_configure(other, &defaults);
		port_configure(sender, &(struct settings){.descriptors = 64});
		assert_int_equal(rte_eth_dev_start(other), 0);
		assert_int_equal(rte_eth_dev_start(sender), 0);
		await_link(other, true);
		await_link(sender, true);
		for (unsigned int sent = 0; sent < 1000; sent++) {
			transmit(sender, 0, packet_of(&frame));
			received += drain(other, 0);
		}
		assert_int_equal(received, 1000);

		transmit(other, 0, packet_of(&frame));
		assert_int_equal(drain(sender, 0), 1);
		assert_int_equal(xstat(sender, "rx_ipoib_own_multicast_packets"), 0);
	}
}

static void
own_broadcasts_that_the_adapter_cannot_block_are_dropped(void **state __rte_unused)
{
	struct frame frame;

	SKIP_ON_REAL_KERNEL();
	/* mlx5_ib returns this error if the firmware lacks the capability block_lb_mc. */
	ctl("fail mlx5_2 create_qp EOPNOTSUPP");
	sender = ipoib_port_start("dev=mlx5_2", &(struct settings){.queues = 2});
	frame_for_broadcast(&frame);
	transmit(sender, 0, packet_of(&frame));
	transmit(sender, 1, packet_of(&frame));
	await_xstat(sender, "rx_ipoib_own_multicast_packets", 2);
	assert_int_equal(stats_of(sender).ipackets, 0);
}

static void
nor_are_they_errors_if_too_long_for_the_mbufs(void **state __rte_unused)
{
	struct settings small = {.conf.rxmode.mtu = 1000};
	struct frame frame;

	SKIP_ON_REAL_KERNEL();
	small.pool = pool_create(2047, 1280);
	ctl("fail mlx5_2 create_qp EOPNOTSUPP");
	sender = ipoib_port_start("dev=mlx5_2", &small);
	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_IPV4);
	put_udp(&frame, some_ip, 1500, 0);
	transmit(sender, 0, packet_of(&frame));
	await_xstat(sender, "rx_ipoib_own_multicast_packets", 1);
	assert_int_equal(stats_of(sender).ierrors, 0);
}

static uint64_t
sent_or_dropped(uint16_t port)
{
	const struct rte_eth_stats stats = stats_of(port);

	step();
	return stats.opackets + stats.oerrors;
}

/* Send ND solicitations. Each target has a solicited-node group of its own. */
static void
solicit(unsigned int targets, unsigned int at_once)
{
	const uint64_t before = sent_or_dropped(receiver);
	struct frame frame, message;

	for (unsigned int i = 1; i <= targets; i++) {
		const uint8_t to[16] = {0xff, 0x02, [11] = 1, 0xff, 0, i >> 8, i};

		message.length = 0;
		PUT(&message, 135, [8] = 0xfe, 0x80, [22] = i >> 8, i);
		start_frame(&frame, &(struct rte_ether_addr){{0x33, 0x33, 0xff, 0, i >> 8, i}},
			    &own_mac, TYPE_IPV6);
		put_ipv6(&frame, to, IPPROTO_ICMPV6, &message);
		transmit(receiver, 0, packet_of(&frame));
		if (i % at_once == 0 || i == targets)
			WAIT_UNTIL(sent_or_dropped(receiver) == before + i);
	}
}

static void
idle_send_only_groups_are_evicted_from_a_full_table(void **state __rte_unused)
{
	struct frame frame;

	ipoib_start("", &defaults);
	/* An emulated OpenSM would take longer for 64 joins than a packet may wait. */
	solicit(2100, on_real_kernel() ? 8 : 64);
	REPORT(group_ip, false, 0x16, 0, 0, 0, 239, 129, 2, 3);
	await_joined(receiver, 1);
	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(sender, receiver, &frame);
	assert_int_equal(stats_of(receiver).oerrors, 0);

	/* The port has left each evicted group, and leaves the others when it closes. */
	port_detach(receiver);
	assert_int_equal(sa_groups("::1:ff00:"), 0);
}

/*
 * New groups get table indexes in no particular order, so joining by index could starve a packet.
 */
static void
joins_go_in_the_order_of_the_packets_that_wait(void **state __rte_unused)
{
	ipoib_start("", &defaults);
	ctl("delay-mads 5000");
	solicit(6000, 6000);
	ctl("delay-mads 0");
	assert_int_equal(stats_of(receiver).oerrors, 0);
}

static void
a_report_is_deferred_while_the_table_is_full_of_joined_groups(void **state __rte_unused)
{
	static const uint8_t routers[4] = {224, 0, 0, 2};

	/* Without a link, the port sends the SA no request. */
	receiver = port_start("dev=mlx5_2,pkey=0x8777", &defaults);
	for (unsigned int i = 3; i < MAX_GROUPS; i++)
		assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET,
							 (uint8_t[]){239, 1, i >> 8, i}, NULL),
				 0);
	REPORT(routers, false, 0x16, 0, 0, 0, 239, 129, 2, 4);
	REPORT(group_ip, false, 0x16, 0, 0, 0, 239, 129, 2, 3);
	REPORT(routers, false, 0x17, 0, 0, 0, 239, 129, 2, 4);
	WAIT_UNTIL(sent_or_dropped(receiver) == 3);
	assert_null(strstr(command_output("groups", receiver), "::f81:"));
	for (uint8_t i = 7; i <= 8; i++)
		assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET,
							  (uint8_t[]){239, 1, 0, i}, NULL),
				 0);
	WAIT_UNTIL(strstr(command_output("groups", receiver), "::f81:203") != NULL);
	assert_null(strstr(command_output("groups", receiver), "::f81:204"));
}

/* Create groups from the subnet manager's own port until the SA rejects one. */
static void
take_all_mlids(void)
{
	struct ibmgmt_group group = {
		.mgid = {{0xff, 0x12, 0xab, 0xcd}},
		.qkey = 0x0b1b,
		.pkey = 0xffff,
		.mtu = 2048,
		.rate = IBV_RATE_10_GBPS,
		.join_state = IBMGMT_JOIN_FULL,
	};
	struct ibmgmt_sa_client *client;
	struct ibmgmt_sa_result result;
	struct rte_ibmgmt_port *port;
	bool rejected = false;

	assert_int_equal(rte_ibmgmt_port_open("mlx5_4", 1, &port, NULL), 0);
	assert_true(rte_ibmgmt_gid_table(port, &group.port_gid, 1) > 0);
	assert_int_equal(ibmgmt_sa_open(port, NULL, NULL, &client, NULL), 0);
	for (unsigned int serial = 0; !rejected;) {
		do {
			memcpy(&group.mgid.raw[12], &serial, sizeof(serial));
			assert_int_equal(ibmgmt_sa_join(client, &group, true, 0, NULL), 0);
		} while (++serial % 64 != 0);
		assert_true(ibmgmt_sa_drain(client, 60000));
		while (ibmgmt_sa_collect(client, &result))
			rejected |= result.result != 0 && result.result != -ETIMEDOUT;
	}
	ibmgmt_sa_close(client);
	rte_ibmgmt_port_close(port);
}

static void
idle_send_only_groups_are_left_when_the_fabric_has_no_mlid(void **state __rte_unused)
{
	receiver = ipoib_port_start("dev=mlx5_2", &defaults);
	await_joined(receiver, 0);
	solicit(10, 64);
	take_all_mlids();
	REPORT(group_ip, false, 0x16, 0, 0, 0, 239, 129, 2, 3);
	await_joined(receiver, 1);
	port_detach(receiver);
	ctl("sm restart");
}

SUITE(ipoib_flood, IPOIB_TEST(joins_go_in_the_order_of_the_packets_that_wait));

SUITE(ipoib_groups, IPOIB_TEST(groups_come_from_the_ip_header_and_not_the_mac),
      IPOIB_TEST(igmp_and_mld_reports_join_and_leave),
      IPOIB_TEST(the_sa_keeps_no_group_after_1100_joins_and_leaves),
      IPOIB_TEST(own_broadcasts_do_not_enter_the_rx_ring),
      IPOIB_TEST(own_broadcasts_that_the_adapter_cannot_block_are_dropped),
      IPOIB_TEST(nor_are_they_errors_if_too_long_for_the_mbufs),
      IPOIB_TEST(idle_send_only_groups_are_evicted_from_a_full_table),
      IPOIB_TEST(a_report_is_deferred_while_the_table_is_full_of_joined_groups),
      IPOIB_TEST(idle_send_only_groups_are_left_when_the_fabric_has_no_mlid));
