/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The groups that an IPoIB port receives although the application has not named them: those of its
 * multicast MACs, of all-multicast mode, and of its IPv6 addresses.
 */

#include <ibmgmt_sa.h>

#include "ipoib_multicast.h"

#define MAX_LISTENERS 512
#define MAX_SOLICITED 256
#define MAX_LISTED 1024
#define FULL_AND_MARK (IBMGMT_JOIN_FULL | IBMGMT_JOIN_NON_MEMBER)

static const struct settings defaults;
static const struct rte_ibmgmt_gid ipv4_groups = {{0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 5}};
static const struct rte_ibmgmt_gid solicited_groups = {
	{0xff, 0x12, 0x60, 0x1b, 0xff, 0xff, [11] = 1, 0xff}};

static unsigned int
shown(uint16_t port, const char *text)
{
	return count_of(command_output("groups", port), text);
}

/* Let surveys pass until the port listens to this many groups. */
static void
await_listening(uint16_t port, unsigned int count)
{
	WAIT_UNTIL((skip_seconds(1),
		    shown(port, "listening") == count && shown(port, "waiting") == 0));
}

static void
join(uint16_t port, const uint8_t *ip)
{
	const unsigned int before = shown(port, "joined");

	assert_int_equal(rte_pmd_ibex_group_join(port, AF_INET, ip, NULL), 0);
	WAIT_UNTIL(shown(port, "joined") == before + 1);
}

static void
start(void)
{
	if (sa_groups("ff12") > 1)
		ctl("sm restart");
	ipoib_start("", &defaults);
	await_joined(receiver, 0);
	await_joined(sender, 0);
}

/* The receiver listens to a group of which the sender, on another adapter, is the member. */
static void
start_listening(void)
{
	start();
	join(sender, group_ip);
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	await_listening(receiver, 1);
	assert_int_equal(sa_states(), IBMGMT_JOIN_NON_MEMBER);
}

static void
assert_group_arrives(uint16_t port, const uint8_t *ip)
{
	struct frame frame;

	step();
	drain(port, 0);
	frame_for_group(&frame, ip);
	assert_multicast_arrives(sender, port, &frame);
}

static void
assert_group_is_not_received(const uint8_t *ip)
{
	struct frame frame;

	step();
	drain(receiver, 0);
	frame_for_group(&frame, ip);
	transmit(sender, 0, packet_of(&frame));
	step();
	assert_int_equal(drain(receiver, 0), 0);
}

static void
set_list(struct rte_ether_addr *macs, unsigned int count)
{
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, macs, count), 0);
}

static struct rte_mbuf *
packet_from(uint32_t low_bytes, uint8_t hop_limit)
{
	static const uint8_t all_nodes[16] = {0xff, 0x02, [15] = 1};
	const rte_be32_t suffix = rte_cpu_to_be_32(low_bytes);
	struct frame frame;

	start_frame(&frame, &(struct rte_ether_addr){{0x33, 0x33, 0, 0, 0, 1}}, &own_mac,
		    TYPE_IPV6);
	PUT(&frame, 0x60, 0, 0, 0, 0, 0, IPPROTO_NONE, hop_limit);
	PUT(&frame, low_bytes != 0 ? 0xfd : 0, [11] = 0);
	put(&frame, &suffix, sizeof(suffix));
	put(&frame, all_nodes, sizeof(all_nodes));
	return packet_of(&frame);
}

/* Returns once a whole pass of the control thread has run. */
static void
use_source(uint32_t low_bytes, const char *mgid_end)
{
	WAIT_UNTIL((transmit(receiver, 0, packet_from(low_bytes, 64)), shown(receiver, mgid_end)));
}

static void
listed_macs_join_their_likely_groups(void **state __rte_unused)
{
	static const char *const mgids[] = {
		"401b:ffff::1:203",	  "401b:ffff::f01:203",	 "401b:ffff::7f:fffa",
		"401b:ffff::f7f:fffa",	  "401b:ffff::fff:fffa", "601b:ffff::1:3",
		"601b:ffff::1:ff12:3456",
	};
	struct rte_ether_addr macs[] = {
		group_mac,
		{{0x01, 0x00, 0x5e, 0x7f, 0xff, 0xfa}},
		{{0x33, 0x33, 0xff, 0x12, 0x34, 0x56}},
		{{0x33, 0x33, 0, 1, 0, 3}},
		{{0x01, 0x80, 0xc2, 0, 0, 0x0e}},
	};

	start();
	set_list(macs, RTE_DIM(macs));
	await_joined(receiver, RTE_DIM(mgids));
	assert_int_equal(shown(receiver, "mac"), RTE_DIM(mgids));
	for (size_t i = 0; i < RTE_DIM(mgids); i++)
		assert_int_equal(sa_groups(mgids[i]), 1);
	assert_group_arrives(receiver, (uint8_t[]){239, 1, 2, 3});

	/* A group that has a further reason outlasts its MAC. */
	assert_int_equal(
		rte_pmd_ibex_group_join(receiver, AF_INET, (uint8_t[]){224, 1, 2, 3}, NULL), 0);
	set_list(&macs[2], 1);
	await_joined(receiver, 2);
	WAIT_UNTIL(sa_groups("fffa") == 0);
	set_list(NULL, 0);
	WAIT_UNTIL(sa_groups("ff12:3456") == 0);
	assert_int_equal(sa_groups(mgids[0]), 1);
}

static void
a_listed_mac_finds_its_other_groups_at_the_sa(void **state __rte_unused)
{
	static const uint8_t other_mac_ip[4] = {239, 129, 2, 4};
	struct rte_ether_addr mac = group_mac;

	start();
	join(sender, other_mac_ip);
	join(sender, group_ip);
	set_list(&mac, 1);
	await_listening(receiver, 1);
	assert_group_arrives(receiver, group_ip);
	assert_group_is_not_received(other_mac_ip);
	set_list(NULL, 0);
	WAIT_UNTIL(sa_states() == 0);
	assert_group_is_not_received(group_ip);
}

static void
an_added_multicast_mac_counts_as_listed(void **state __rte_unused)
{
	struct rte_ether_addr mac = group_mac;

	start();
	join(sender, group_ip);
	assert_int_equal(rte_eth_dev_mac_addr_add(receiver, &mac, 0), 0);
	await_joined(receiver, 2);
	await_listening(receiver, 1);
	assert_group_arrives(receiver, group_ip);
	assert_int_equal(rte_eth_dev_mac_addr_remove(receiver, &mac), 0);
	WAIT_UNTIL(shown(receiver, "ff12") == 3);
}

static void
a_bad_list_changes_nothing_and_a_long_one_leaves_room(void **state __rte_unused)
{
	static struct rte_ether_addr macs[MAX_LISTED + 1];

	/* Without a link, the port sends the SA no request. */
	receiver = port_start("dev=mlx5_2,pkey=0x8777", &defaults);
	for (unsigned int i = 0; i < RTE_DIM(macs); i++)
		macs[i] = (struct rte_ether_addr){{0x01, 0x00, 0x5e, 1, i >> 8, i}};
	set_list(macs, MAX_LISTED);
	WAIT_UNTIL(shown(receiver, "mac") == MAX_LISTED);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	set_list(macs, 1);
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, macs, RTE_DIM(macs)), -ENOSPC);
	macs[2] = own_mac;
	assert_int_equal(rte_eth_dev_set_mc_addr_list(receiver, macs, 3), -EINVAL);
	WAIT_UNTIL(shown(receiver, "mac") == 2);
}

static void
all_multicast_mode_receives_until_it_is_turned_off(void **state __rte_unused)
{
	uint16_t promiscuous;

	start_listening();
	promiscuous = ipoib_port_start("dev=mlx5_2", &defaults);
	assert_int_equal(rte_eth_promiscuous_enable(promiscuous), 0);
	assert_group_arrives(receiver, group_ip);
	join(sender, (uint8_t[]){225, 1, 2, 3});
	await_listening(receiver, 2);
	assert_int_equal(shown(receiver, "all-multicast"), 2);
	assert_group_arrives(receiver, (uint8_t[]){225, 1, 2, 3});
	assert_int_equal(shown(promiscuous, "ff12"), 3);

	assert_int_equal(rte_eth_allmulticast_disable(receiver), 0);
	WAIT_UNTIL(sa_states() == 0);
	assert_int_equal(shown(receiver, "ff12"), 3);
	assert_group_is_not_received(group_ip);
}

static void
a_listener_keeps_no_group_alive_and_follows_its_return(void **state __rte_unused)
{
	start_listening();
	assert_int_equal(rte_pmd_ibex_group_leave(sender, AF_INET, group_ip, NULL), 0);
	WAIT_UNTIL(sa_groups(GROUP_MGID) == 0);

	/* Another group takes the MLID. */
	join(sender, (uint8_t[]){225, 1, 2, 3});
	join(sender, group_ip);
	await_listening(receiver, 2);
	assert_group_arrives(receiver, group_ip);
	port_detach(sender);
	await_listening(receiver, 0);
	assert_int_equal(sa_groups(GROUP_MGID), 0);
}

static void
listening_resumes_after_a_restart_of_the_port_or_the_sm(void **state __rte_unused)
{
	start_listening();
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(sa_states(), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	await_listening(receiver, 1);
	assert_group_arrives(receiver, group_ip);
	ctl("sm restart");
	WAIT_UNTIL((skip_seconds(1), sa_states() == IBMGMT_JOIN_NON_MEMBER));
	assert_group_arrives(receiver, group_ip);
}

static void
listeners_leave_although_a_survey_is_in_flight(void **state __rte_unused)
{
	start();
	create_groups(&ipv4_groups, 20);
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	await_listening(receiver, 20);
	assert_int_equal(sa_non_members(), 20);
	ctl("delay-mads 50000");
	skip_seconds(20);
	use_source(1, ":ff00:1 ");
	assert_int_equal(rte_eth_allmulticast_disable(receiver), 0);
	WAIT_UNTIL(shown(receiver, "all-multicast") == 0);
	WAIT_UNTIL(shown(receiver, "waiting") == 0);
	ctl("delay-mads 0");
	port_detach(receiver);
	assert_int_equal(sa_non_members(), 0);
}

static void
the_application_joins_and_sends_to_a_group_that_is_listened_to(void **state __rte_unused)
{
	struct frame frame;

	start_listening();
	join(receiver, group_ip);
	assert_int_equal(shown(receiver, GROUP_MGID), 1);
	assert_int_equal(rte_eth_allmulticast_disable(receiver), 0);
	assert_group_arrives(receiver, group_ip);
	assert_int_equal(sa_states(), FULL_AND_MARK);
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET, group_ip, NULL), 0);
	WAIT_UNTIL((skip_seconds(1), sa_states() == IBMGMT_JOIN_NON_MEMBER));

	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(receiver, sender, &frame);
	assert_true(sa_states() & IBMGMT_JOIN_SEND_ONLY_FULL);
	WAIT_UNTIL((skip_seconds(400), sa_states() == IBMGMT_JOIN_NON_MEMBER));
	await_listening(receiver, 1);
	assert_group_arrives(receiver, group_ip);
}

static void
a_listener_does_not_mark_an_earlier_programs_membership(void **state __rte_unused)
{
	start();
	join(sender, group_ip);
	as_another_program(true, IBMGMT_JOIN_FULL);
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	await_listening(receiver, 1);
	assert_group_arrives(receiver, group_ip);
	assert_int_equal(sa_states(), IBMGMT_JOIN_FULL);
	as_another_program(false, IBMGMT_JOIN_FULL);
	WAIT_UNTIL((skip_seconds(1), sa_states() == IBMGMT_JOIN_NON_MEMBER));
}

static void
a_listener_does_not_end_another_programs_non_membership(void **state __rte_unused)
{
	start();
	join(sender, group_ip);
	as_another_program(true, IBMGMT_JOIN_NON_MEMBER);
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	await_listening(receiver, 1);
	port_detach(receiver);
	assert_int_equal(sa_states(), IBMGMT_JOIN_NON_MEMBER);
}

static void
a_later_programs_membership_is_not_taken_to_be_marked(void **state __rte_unused)
{
	uint16_t second;

	start_listening();
	as_another_program(true, IBMGMT_JOIN_FULL);
	/* A port looks for orphans when it starts, and leaves its groups when it closes. */
	second = ipoib_port_start("dev=mlx5_2", &defaults);
	await_joined(second, 0);
	join(second, group_ip);
	port_detach(second);
	port_detach(ipoib_port_start("dev=mlx5_2", &defaults));
	assert_int_equal(sa_states(), FULL_AND_MARK);
	join(receiver, group_ip);
	port_detach(receiver);
	assert_int_equal(sa_states(), IBMGMT_JOIN_FULL);
}

static void
ports_of_one_adapter_share_the_non_member_state(void **state __rte_unused)
{
	uint16_t member, listener;

	start_listening();
	freeze_clock();
	member = ipoib_port_start("dev=mlx5_2", &defaults);
	await_joined(member, 0);
	join(member, group_ip);
	port_detach(member);
	assert_int_equal(sa_states(), IBMGMT_JOIN_NON_MEMBER);
	thaw_clock();

	listener = ipoib_port_start("dev=mlx5_2", &defaults);
	assert_int_equal(rte_eth_allmulticast_enable(listener), 0);
	await_listening(listener, 1);
	port_detach(receiver);
	assert_int_equal(sa_states(), IBMGMT_JOIN_NON_MEMBER);

	member = ipoib_port_start("dev=mlx5_2", &defaults);
	await_joined(member, 0);
	join(member, group_ip);
	port_detach(listener);
	assert_int_equal(sa_states(), FULL_AND_MARK);
	port_detach(member);
	assert_int_equal(sa_states(), 0);
}

static void
the_solicited_node_groups_of_2000_hosts_are_not_joined(void **state __rte_unused)
{
	start();
	freeze_clock();
	create_groups(&solicited_groups, 2000);
	join(sender, group_ip);
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	WAIT_UNTIL(shown(receiver, "listening") == 1);
	assert_int_equal(shown(receiver, "ff12"), 4);

	/* The next survey of so many groups is 100 s away. */
	join(sender, (uint8_t[]){225, 1, 2, 3});
	skip_seconds(95);
	use_source(0xabcdef, ":ffab:cdef ");
	/* The SA would have answered a survey before this, which asks for as much. */
	assert_int_equal(sa_groups(":1:ff00:"), 2000);
	assert_int_equal(shown(receiver, "all-multicast"), 1);
	skip_seconds(40);
	WAIT_UNTIL(shown(receiver, "listening") == 2);
}

static void
listeners_are_bounded_and_give_way(void **state __rte_unused)
{
	struct rte_ether_addr mac = group_mac;

	start();
	create_groups(&ipv4_groups, MAX_LISTENERS + 10);
	assert_int_equal(rte_eth_allmulticast_enable(receiver), 0);
	WAIT_UNTIL(shown(receiver, "listening") == MAX_LISTENERS);
	assert_int_equal(logged("matches more groups than the 512"), 1);

	join(sender, group_ip);
	set_list(&mac, 1);
	skip_seconds(20);
	WAIT_UNTIL(shown(receiver, GROUP_MGID) == 1 &&
		   shown(receiver, "listening") == MAX_LISTENERS);
	assert_group_arrives(receiver, group_ip);

	/* The adapter's table of groups is full. */
	ctl("fail mlx5_2 attach_mcast ENOMEM");
	join(receiver, (uint8_t[]){226, 1, 2, 3});
	assert_int_equal(shown(receiver, "listening"), MAX_LISTENERS - 1);
	assert_int_equal(shown(receiver, GROUP_MGID), 1);
	assert_int_equal(logged("cannot join"), 0);
}

static void
sources_that_end_in_the_same_byte_all_get_their_groups(void **state __rte_unused)
{
	struct rte_mbuf *packets[32];

	start();
	packets[0] = packet_from(0x123456, 63);
	packets[1] = packet_from(0, 255);
	for (unsigned int i = 2; i < RTE_DIM(packets); i++)
		packets[i] = packet_from(i << 8 | 1, 64);
	assert_int_equal(rte_eth_tx_burst(receiver, 0, packets, RTE_DIM(packets)),
			 RTE_DIM(packets));
	await_joined(receiver, 30);
	assert_int_equal(shown(receiver, "address"), 30);
	assert_int_equal(sa_groups("601b:ffff::1:ff00:"), 30);
	/* Neither a forwarded packet nor the unspecified address has added one. */
	assert_int_equal(shown(receiver, ":ff12:3456") + shown(receiver, ":ff00:0 "), 0);
	port_detach(receiver);
	assert_int_equal(sa_groups("601b:ffff::1:ff"), 0);
}

static void
a_further_source_displaces_the_one_that_is_unused_longest(void **state __rte_unused)
{
	/* Without a link, the port sends the SA no request. */
	receiver = port_start("dev=mlx5_2,pkey=0x8777", &defaults);
	freeze_clock();
	use_source(0xaa0001, ":ffaa:1 ");
	use_source(0xbb0002, ":ffbb:2 ");
	skip_seconds(10);
	for (unsigned int i = 2; i < MAX_SOLICITED + 100; i++)
		transmit(receiver, 0, packet_from(0x10000 + i, 64));
	WAIT_UNTIL(shown(receiver, "address") == MAX_SOLICITED);
	/* A flood displaces no group that was in use lately. */
	assert_int_equal(shown(receiver, ":ffaa:1 ") + shown(receiver, ":ffbb:2 "), 2);

	/* The filter acts after the sources in each pass, and so shows that they have been read. */
	skip_seconds(10);
	set_list(&(struct rte_ether_addr){{0x33, 0x33, 0, 0, 0, 2}}, 1);
	WAIT_UNTIL(shown(receiver, "mac") == 1);
	transmit(receiver, 0, packet_from(0xaa0001, 64));
	set_list(NULL, 0);
	WAIT_UNTIL(shown(receiver, "mac") == 0);

	skip_seconds(60);
	use_source(0xcc0003, ":ffcc:3 ");
	assert_int_equal(shown(receiver, "address"), MAX_SOLICITED);
	assert_int_equal(shown(receiver, ":ffaa:1 "), 1);
	assert_int_equal(shown(receiver, ":ffbb:2 "), 0);
}

SUITE(ipoib_filter, IPOIB_TEST(listed_macs_join_their_likely_groups),
      IPOIB_TEST(a_listed_mac_finds_its_other_groups_at_the_sa),
      IPOIB_TEST(an_added_multicast_mac_counts_as_listed),
      IPOIB_TEST(a_bad_list_changes_nothing_and_a_long_one_leaves_room),
      IPOIB_TEST(all_multicast_mode_receives_until_it_is_turned_off),
      IPOIB_TEST(a_listener_keeps_no_group_alive_and_follows_its_return),
      IPOIB_TEST(listening_resumes_after_a_restart_of_the_port_or_the_sm),
      IPOIB_TEST(listeners_leave_although_a_survey_is_in_flight),
      IPOIB_TEST(the_application_joins_and_sends_to_a_group_that_is_listened_to),
      IPOIB_TEST(a_listener_does_not_mark_an_earlier_programs_membership),
      IPOIB_TEST(a_listener_does_not_end_another_programs_non_membership),
      IPOIB_TEST(a_later_programs_membership_is_not_taken_to_be_marked),
      IPOIB_TEST(ports_of_one_adapter_share_the_non_member_state),
      IPOIB_TEST(the_solicited_node_groups_of_2000_hosts_are_not_joined),
      IPOIB_TEST(listeners_are_bounded_and_give_way),
      IPOIB_TEST(sources_that_end_in_the_same_byte_all_get_their_groups),
      IPOIB_TEST(a_further_source_displaces_the_one_that_is_unused_longest));
