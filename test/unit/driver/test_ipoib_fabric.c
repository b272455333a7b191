/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* An IPoIB port and its subnet: groups, partitions, and changes that it has to follow. */

#include <stdlib.h>
#include <unistd.h>

#include <ibmgmt_sa.h>

#include "ipoib_peer.h"

#define GROUP_MGID "ff12:401b:ffff::f81:203"

static const struct settings plain;
static const uint8_t group_ip[4] = {239, 129, 2, 3};
static const struct rte_ether_addr group_mac = {{0x01, 0x00, 0x5e, 1, 2, 3}};
static const struct rte_ether_addr other_mac = {{2, 0, 0, 0, 0, 7}};

/* How many groups that saquery lists have this text in their MGID. */
static unsigned int
sa_groups(const char *text)
{
	FILE *pipe = popen("saquery -C mlx5_4 -g", "re");
	unsigned int count = 0;
	char line[256];

	while (fgets(line, sizeof(line), pipe) != NULL)
		count += strstr(line, "MGID") != NULL && strstr(line, text) != NULL;
	assert_int_equal(pclose(pipe), 0);
	return count;
}

static void
await_joined(uint16_t port, unsigned int count)
{
	/* Broadcast, all hosts and all nodes are always there. */
	WAIT_UNTIL(count_of(shown("groups", port), "joined") == 3 + count);
}

/* OpenSM sets the switch up some time after a join, so the first packets may be lost. */
static void
assert_multicast_arrives(uint16_t from, uint16_t to, const struct frame *frame)
{
	struct rte_mbuf *packet = NULL;
	const uint8_t *bytes;

	WAIT_UNTIL((transmit(from, 0, packet_of(frame)), rte_eth_rx_burst(to, 0, &packet, 1) == 1));
	bytes = rte_pktmbuf_mtod(packet, const uint8_t *);
	assert_int_equal(packet->pkt_len, frame->length);
	assert_memory_equal(bytes, frame->bytes, RTE_ETHER_ADDR_LEN);
	assert_memory_equal(bytes + 12, frame->bytes + 12, frame->length - 12);
	rte_pktmbuf_free(packet);
}

static void
frame_for_group(struct frame *frame, const uint8_t *ip)
{
	start_frame(frame, &group_mac, &own_mac, TYPE_IPV4);
	put_udp(frame, ip, 60, 0);
}

static void
groups_come_from_the_ip_header_and_not_the_mac(void **state __rte_unused)
{
	static const uint8_t same_mac_ip[4] = {239, 1, 2, 3};
	uint64_t received;
	struct frame frame;

	ipoib_start("", &plain);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, some_ip, NULL), -EINVAL);
	assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET, group_ip, NULL), -ENOENT);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	await_joined(receiver, 1);
	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(sender, receiver, &frame);
	assert_non_null(strstr(shown("groups", sender), "send-only"));
	assert_int_equal(sa_groups(GROUP_MGID), 1);

	await_xstat(receiver, "rx_ipoib_own_multicast_packets", 0);
	received = stats_of(receiver).ipackets;
	transmit(receiver, 0, packet_of(&frame));
	frame_for_group(&frame, same_mac_ip);
	transmit(sender, 0, packet_of(&frame));
	WAIT_UNTIL(count_of(shown("groups", sender), "send-only") == 2);
	await_xstat(receiver, "rx_ipoib_own_multicast_packets", 1);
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
#define ROUTER_ALERT 58, 0, 5, 2, 0, 0, 1, 0

static void
igmp_and_mld_reports_join_and_leave(void **state __rte_unused)
{
	static const uint8_t routers[4] = {224, 0, 0, 22};
	static const uint8_t routers6[16] = {0xff, 0x02, [15] = 0x16};
	static const uint8_t group6[16] = {IPV6_GROUP};
	struct frame frame;

	ipoib_start("", &plain);
	REPORT(group_ip, false, 0x16, 0, 0, 0, 239, 129, 2, 3);
	await_joined(receiver, 1);
	REPORT(routers, false, 0x17, 0, 0, 0, 239, 129, 2, 3);
	WAIT_UNTIL(sa_groups(GROUP_MGID) == 0);

	/* Exclude nobody, and include one source; then include nobody. */
	REPORT(routers, false, 0x22, 0, 0, 0, 0, 0, 0, 2, 1, 0, 0, 1, 232, 1, 1, 1, 10, 0, 0, 1, 4,
	       0, 0, 0, 239, 129, 2, 3);
	await_joined(receiver, 2);
	REPORT(routers, false, 0x22, 0, 0, 0, 0, 0, 0, 1, 3, 0, 0, 0, 232, 1, 1, 1);
	await_joined(receiver, 1);
	assert_non_null(strstr(shown("groups", receiver), GROUP_MGID));

	REPORT(routers6, true, ROUTER_ALERT, 143, 0, 0, 0, 0, 0, 0, 1, 4, 0, 0, 0, IPV6_GROUP);
	await_joined(receiver, 2);
	assert_int_equal(sa_groups("ff12:601b:ffff:7::102:304"), 1);
	start_frame(&frame, &(struct rte_ether_addr){{0x33, 0x33, 1, 2, 3, 4}}, &own_mac,
		    TYPE_IPV6);
	put_ipv6(&frame, group6, IPPROTO_NONE, &(struct frame){.length = 20});
	assert_multicast_arrives(sender, receiver, &frame);
	REPORT(routers6, true, ROUTER_ALERT, 132, 0, 0, 0, 0, 0, 0, 0, IPV6_GROUP);
	await_joined(receiver, 1);
}

static void
only_the_last_port_on_an_adapter_leaves_a_group(void **state __rte_unused)
{
	struct frame frame;
	uint16_t second;

	ipoib_start("", &plain);
	second = ipoib_port_start("dev=mlx5_2", &plain);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	await_joined(receiver, 1);
	assert_int_equal(rte_pmd_ibex_group_join(second, AF_INET, group_ip, NULL), 0);
	await_joined(second, 1);

	/* The other port's multicast is not our own. */
	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(receiver, second, &frame);
	port_detach(receiver);
	assert_int_equal(sa_groups(GROUP_MGID), 1);
	port_detach(second);
	assert_int_equal(sa_groups(GROUP_MGID), 0);
}

static void
as_another_program(bool join)
{
	struct ibmgmt_group group = {
		.mgid = {{0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 15, 129, 2, 3}},
		.port_gid = own_address.gid,
		.qkey = 0x0b1b,
		.pkey = 0xffff,
		.mtu = 2048,
		.rate = IBV_RATE_10_GBPS,
		.join_state = IBMGMT_JOIN_FULL,
	};
	struct ibmgmt_sa_client *client;
	struct ibmgmt_sa_result result;
	struct rte_ibmgmt_port *port;

	assert_int_equal(rte_ibmgmt_port_open("mlx5_2", 1, &port, NULL), 0);
	assert_int_equal(ibmgmt_sa_open(port, NULL, NULL, &client, NULL), 0);
	assert_int_equal(join ? ibmgmt_sa_join(client, &group, true, 0, NULL) :
				ibmgmt_sa_leave(client, &group, 0, NULL),
			 0);
	WAIT_UNTIL(ibmgmt_sa_collect(client, &result));
	assert_int_equal(result.result, 0);
	ibmgmt_sa_close(client);
	rte_ibmgmt_port_close(port);
}

static void
another_programs_membership_is_neither_ended_nor_relied_on(void **state __rte_unused)
{
	ipoib_start("", &plain);
	as_another_program(true);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	await_joined(receiver, 1);
	as_another_program(false);
	WAIT_UNTIL((skip_seconds(30), sa_groups(GROUP_MGID) == 1));
	port_detach(receiver);
	assert_int_equal(sa_groups(GROUP_MGID), 1);
	as_another_program(false);
}

static void
the_sa_keeps_no_group_after_1100_joins_and_leaves(void **state __rte_unused)
{
	unsigned int before = sa_groups("ff12");

	receiver = ipoib_port_start("dev=mlx5_2", &plain);
	for (uint8_t round = 0; round < 11; round++) {
		for (uint8_t i = 0; i < 100; i++)
			assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET,
								 (uint8_t[]){239, 1, round, i},
								 NULL),
					 0);
		if (round % 4 == 1) {
			/* With joins under way. */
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

/* Two ports on two adapters, that know each other. */
static void
start_two(const char *more_devargs, const struct settings *settings)
{
	struct rte_pmd_ibex_link_address address;
	char devargs[64];

	snprintf(devargs, sizeof(devargs), "dev=mlx5_2%s", more_devargs);
	receiver = ipoib_port_start(devargs, settings);
	snprintf(devargs, sizeof(devargs), "dev=mlx5_3%s", more_devargs);
	sender = ipoib_port_start(devargs, settings);
	address = address_of_port(receiver);
	assert_int_equal(rte_pmd_ibex_neighbor_add(sender, &other_mac, &address, NULL), 0);
	address = address_of_port(sender);
	assert_int_equal(rte_pmd_ibex_neighbor_add(receiver, &other_mac, &address, NULL), 0);
}

static bool
one_crosses(uint16_t from, uint16_t to, uint32_t length)
{
	struct rte_mbuf *packet;
	bool from_other;

	drain(to, 0);
	transmit_udp(from, &other_mac, length, 0);
	if (rte_eth_rx_burst(to, 0, &packet, 1) == 0)
		return false;
	from_other = rte_is_same_ether_addr(
		&rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->src_addr, &other_mac);
	assert_int_equal(packet->pkt_len, RTE_ETHER_HDR_LEN + length);
	rte_pktmbuf_free(packet);
	return from_other;
}

static void
await_traffic(uint32_t length)
{
	WAIT_UNTIL(one_crosses(sender, receiver, length) && one_crosses(receiver, sender, length));
}

static int
count_event(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused, void *count,
	    void *detail __rte_unused)
{
	__atomic_fetch_add((unsigned int *)count, 1, __ATOMIC_RELAXED);
	return 0;
}

static void
traffic_heals_after_the_sm_a_lid_or_a_cable_changes(void **state __rte_unused)
{
	static unsigned int events;
	struct frame frame;

	start_two("", &(struct settings){.conf.intr_conf.lsc = 1});
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	await_traffic(60);
	rte_eth_dev_callback_register(receiver, RTE_ETH_EVENT_INTR_LSC, count_event, &events);

	/* The fabric forwards without its manager, however long that lasts. */
	ctl("sm stop");
	skip_seconds(100);
	await_traffic(60);
	ctl("sm start");
	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(sender, receiver, &frame);

	ctl("lid mlx5_2 77");
	await_traffic(60);
	assert_non_null(strstr(shown("neighbors", sender), " 77 "));
	ctl("lid mlx5_2 2");
	await_traffic(60);

	events = 0;
	ctl("cable mlx5_2 down");
	await_link(receiver, false);
	WAIT_UNTIL(strstr(shown("port", receiver), "check the cable") != NULL);
	transmit_udp(receiver, &other_mac, 60, 0);
	assert_true(xstat(receiver, "tx_ipoib_link_down_errors") > 0);
	ctl("sm stop");
	ctl("cable mlx5_2 up");
	WAIT_UNTIL(logged("waiting for a subnet manager to activate mlx5_2/1") > 0);
	ctl("sm start");
	await_traffic(60);
	assert_multicast_arrives(sender, receiver, &frame);
	WAIT_UNTIL(__atomic_load_n(&events, __ATOMIC_RELAXED) >= 2);
	rte_eth_dev_callback_unregister(receiver, RTE_ETH_EVENT_INTR_LSC, count_event, &events);
}

static void
set_partitions(const char *more)
{
	char text[256];

	snprintf(text, sizeof(text), "Default=0x7fff, ipoib : ALL=full;\n%s\n", more);
	assert_int_equal(ctl_status("partitions", text), 0);
}

static void
a_partition_is_awaited_and_followed_through_the_table(void **state __rte_unused)
{
	const struct settings settings = {.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER};
	const char *partition = "Blue=0x0123, ipoib, mtu=5, Q_Key=0x1234 : ALL=full;";
	uint16_t waiting = port_start("dev=mlx5_2,pkey=0x8123", &plain);

	assert_int_equal(logged("waiting for P_Key 0x8123 in the table of mlx5_2/1"), 1);
	assert_non_null(strstr(shown("port", waiting), "WaitingFor: P_Key 0x8123"));
	set_partitions("Blue=0x0123 : ALL=full;");
	WAIT_UNTIL(logged("ff12:401b:8123::ffff:ffff, which the SA refuses") > 0);
	set_partitions(partition);
	await_link(waiting, true);
	assert_non_null(strstr(shown("port", waiting), "LinkMTU: 4092"));
	port_detach(waiting);

	start_two(",pkey=0x123", &settings);
	await_traffic(4092);
	assert_int_equal(rte_eth_dev_set_mtu(sender, 4092), 0);
	rte_eth_stats_reset(sender);
	ctl("pkeys mlx5_3 ffff 0 0 8123");
	WAIT_UNTIL((await_traffic(4092), xstat(sender, "tx_queue_recoveries") == 1));
	await_traffic(4092);
	assert_int_equal(xstat(sender, "tx_completion_errors"), 0);

	set_partitions("");
	await_link(sender, false);
	set_partitions(partition);
	await_traffic(4092);
	set_partitions("");

	waiting = ipoib_port_start("dev=mlx5_2", &settings);
	assert_int_equal(rte_eth_dev_set_mtu(waiting, 2045), -EINVAL);
	assert_int_equal(rte_eth_dev_set_mtu(waiting, 2044), 0);
}

static void
queues_recover_from_error_completions(void **state __rte_unused)
{
	start_two("", &(struct settings){.descriptors = 64});
	for (unsigned int round = 1; round <= 3; round++) {
		await_traffic(60);
		ctl("error-cqe mlx5_3 tx");
		WAIT_UNTIL((one_crosses(sender, receiver, 60),
			    xstat(sender, "tx_queue_recoveries") == round));
		await_traffic(60);
		ctl("error-cqe mlx5_2 rx");
		WAIT_UNTIL((one_crosses(sender, receiver, 60),
			    xstat(receiver, "rx_completion_errors") == round));
	}
	await_traffic(60);

	/* No slot was lost on the way. */
	drain(receiver, 0);
	for (uint32_t serial = 0; serial < 63; serial++)
		transmit_udp(sender, &other_mac, 60, serial);
	assert_int_equal(drain(receiver, 0), 63);
}

static uint64_t
qp_changes_on(const char *device)
{
	return listed(ctl("calls %s", device), "modify_qp");
}

/* Unlike transmit(), this does not wait for a queue that has failed. */
static void
offer_packet(uint16_t port)
{
	struct rte_mbuf *packet = packet_udp(&other_mac, 60, 0);

	if (rte_eth_tx_burst(port, 0, &packet, 1) == 0)
		rte_pktmbuf_free(packet);
	step();
}

static void
a_receive_that_fails_while_its_qp_starts_fails_no_start(void **state __rte_unused)
{
	/* To ERR, to RESET, and the call for INIT. */
	const unsigned int changes_until_deaf = 3;
	uint64_t before;

	start_two("", &plain);
	await_traffic(60);
	before = qp_changes_on("mlx5_2");
	ctl("stall mlx5_2 modify_qp 50");
	ctl("error-cqe mlx5_2 tx");
	WAIT_UNTIL(
		(offer_packet(receiver), qp_changes_on("mlx5_2") >= before + changes_until_deaf));
	ctl("error-cqe mlx5_2 rx");
	WAIT_UNTIL(
		(one_crosses(sender, receiver, 60), xstat(receiver, "rx_completion_errors") == 1));
	ctl("stall mlx5_2 modify_qp 0");
	await_traffic(60);
	assert_int_equal(logged("cannot start"), 0);
}

/* Returns whether the fault struck. What fails after the start is tried again in the background. */
static bool
survives_failure_of(const char *call, unsigned int skip)
{
	struct frame frame;
	bool struck;
	int port;

	ctl("fail mlx5_3 %s EIO %u", call, skip);
	port = port_open("dev=mlx5_3");
	if (port < 0)
		port = port_open("dev=mlx5_3");
	port_configure(port, &(struct settings){.descriptors = 64});
	if (rte_eth_dev_start(port) < 0)
		assert_int_equal(rte_eth_dev_start(port), 0);
	WAIT_UNTIL(count_of(shown("groups", port), "joined") == 3);
	struck = strcmp(ctl("fail mlx5_3"), "none\n") == 0;
	ctl("fail mlx5_3 none");
	start_frame(&frame, &broadcast_mac, &own_mac, TYPE_IPV4);
	put_udp(&frame, some_ip, 60, skip);
	assert_multicast_arrives(port, receiver, &frame);
	drain(receiver, 0);
	port_detach(port);
	assert_no_verbs_objects("mlx5_3");
	return struck;
}

static void
a_port_survives_the_failure_of_each_kernel_call(void **state __rte_unused)
{
	static const struct {
		const char *name;
		unsigned int count;
	} calls[] = {
		{"mad_open", 1},  {"query_gid", 1}, {"create_cq", 3},	 {"create_srq", 1},
		{"create_qp", 2}, {"modify_qp", 6}, {"attach_mcast", 3}, {"mad_send", 5},
	};

	receiver = ipoib_port_start("dev=mlx5_2", &plain);
	for (size_t i = 0; i < RTE_DIM(calls); i++)
		for (unsigned int skip = 0; skip < calls[i].count; skip++)
			assert_true(survives_failure_of(calls[i].name, skip));
}

static void
a_port_closes_after_its_device_has_left(void **state __rte_unused)
{
	struct rte_mbuf *packet;

	start_two("", &plain);
	await_traffic(60);
	ctl("remove mlx5_3");
	WAIT_UNTIL(rte_eth_dev_is_removed(sender));
	await_link(sender, false);
	packet = packet_plain(60, 0);
	WAIT_UNTIL(rte_eth_tx_burst(sender, 0, &packet, 1) == 0 ||
		   (packet = packet_plain(60, 0), false));
	rte_pktmbuf_free(packet);
	port_detach(sender);
	ctl("restore mlx5_3");
	ctl("sm wait");
	ipoib_port_start("dev=mlx5_3", &plain);
}

SUITE(ipoib_fabric, IPOIB_TEST(groups_come_from_the_ip_header_and_not_the_mac),
      IPOIB_TEST(igmp_and_mld_reports_join_and_leave),
      IPOIB_TEST(only_the_last_port_on_an_adapter_leaves_a_group),
      IPOIB_TEST(another_programs_membership_is_neither_ended_nor_relied_on),
      IPOIB_TEST(the_sa_keeps_no_group_after_1100_joins_and_leaves),
      IPOIB_TEST(traffic_heals_after_the_sm_a_lid_or_a_cable_changes),
      IPOIB_TEST(a_partition_is_awaited_and_followed_through_the_table),
      IPOIB_TEST(queues_recover_from_error_completions),
      IPOIB_TEST(a_receive_that_fails_while_its_qp_starts_fails_no_start),
      IPOIB_TEST(a_port_survives_the_failure_of_each_kernel_call),
      IPOIB_TEST(a_port_closes_after_its_device_has_left));
