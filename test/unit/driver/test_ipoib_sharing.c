/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Multicast memberships that an IPoIB port shares, at the SA, with other users of its adapter port.
 */

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include <ibmgmt_sa.h>

#include "ipoib_multicast.h"

/* The port leaves a send-only group after five idle minutes. */
#define IDLE_SECONDS 400

static const struct settings defaults;

/* Run a shell command in the folder that holds what the driver sees as /sys and /dev. */
static void
in_lab(const char *command)
{
	char line[512];

	snprintf(line, sizeof(line), "cd \"%s\" && %s", on_real_kernel() ? "/" : "$IBEX_SIM_LAB",
		 command);
	assert_int_equal(system(line), 0);
}

static int
sharing_test_end(void **state)
{
	if (!on_real_kernel())
		in_lab("rm -rf sys/module/ib_ipoib sys/kernel/debug");
	return ipoib_test_end(state);
}

#define SHARING_TEST(function) \
	cmocka_unit_test_setup_teardown(function, test_begin, sharing_test_end)

static void
join_group(uint16_t port)
{
	assert_int_equal(rte_pmd_ibex_group_join(port, AF_INET, group_ip, NULL), 0);
	await_joined(port, 1);
}

static void
send_to_group(uint16_t port)
{
	struct frame frame;

	frame_for_group(&frame, group_ip);
	transmit(port, 0, packet_of(&frame));
	WAIT_UNTIL(count_of(command_output("groups", port), "send-only") == 1);
}

/* A stop returns once the SA has replied to all leaves. */
static void
restart(uint16_t port)
{
	assert_int_equal(rte_eth_dev_stop(port), 0);
	assert_int_equal(rte_eth_dev_start(port), 0);
	await_link(port, true);
}

/* Each test starts from a subnet manager that knows no membership. */
static void
start_with_clean_sa(void)
{
	if (sa_groups(GROUP_MGID) > 0)
		ctl("sm restart");
	ipoib_start("", &defaults);
}

static void
only_the_last_port_on_an_adapter_leaves_a_group(void **state __rte_unused)
{
	struct frame frame;
	uint16_t second;

	start_with_clean_sa();
	second = ipoib_port_start("dev=mlx5_2", &defaults);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, group_ip, NULL), 0);
	await_joined(receiver, 1);
	assert_int_equal(rte_pmd_ibex_group_join(second, AF_INET, group_ip, NULL), 0);
	await_joined(second, 1);

	/* The second port must not drop the first one's multicast as its own. */
	frame_for_group(&frame, group_ip);
	assert_multicast_arrives(receiver, second, &frame);
	port_detach(receiver);
	assert_int_equal(sa_groups(GROUP_MGID), 1);
	port_detach(second);
	assert_int_equal(sa_groups(GROUP_MGID), 0);
}

static void
a_port_in_another_container_keeps_its_membership(void **state __rte_unused)
{
	uint16_t second;

	start_with_clean_sa();
	join_group(receiver);
	/* A container has device nodes of its own. */
	in_lab("cp -a dev/infiniband dev/copy && mv dev/infiniband dev/first && "
	       "mv dev/copy dev/infiniband");
	second = ipoib_port_start("dev=mlx5_2", &defaults);
	in_lab("rm -r dev/infiniband && mv dev/first dev/infiniband");
	restart(second);
	assert_true(sa_states() & IBMGMT_JOIN_FULL);
	join_group(second);
	port_detach(receiver);
	assert_true(sa_states() & IBMGMT_JOIN_FULL);
	port_detach(second);
	assert_int_equal(sa_groups(GROUP_MGID), 0);
}

static void
another_programs_membership_is_neither_ended_nor_relied_on(void **state __rte_unused)
{
	start_with_clean_sa();
	as_another_program(true, IBMGMT_JOIN_FULL);
	join_group(receiver);
	restart(receiver);
	assert_int_equal(sa_states(), IBMGMT_JOIN_FULL);
	await_joined(receiver, 1);

	/* Once the other program has left, the port's next rejoin makes the membership its own. */
	as_another_program(false, IBMGMT_JOIN_FULL);
	WAIT_UNTIL((skip_seconds(30), sa_groups(GROUP_MGID) == 1));
	port_detach(receiver);
	assert_int_equal(sa_groups(GROUP_MGID), 0);
}

static void
a_program_that_sends_stays_a_member_when_the_receiver_leaves(void **state __rte_unused)
{
	start_with_clean_sa();
	join_group(receiver);
	as_another_program(true, IBMGMT_JOIN_SEND_ONLY_FULL);
	assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET, group_ip, NULL), 0);
	restart(receiver);
	assert_true(sa_states() & IBMGMT_JOIN_SEND_ONLY_FULL);

	as_another_program(false, IBMGMT_JOIN_SEND_ONLY_FULL);
	WAIT_UNTIL((skip_seconds(30), sa_groups(GROUP_MGID) == 0));
}

static void
a_port_that_sends_stays_a_member_when_the_receiver_leaves(void **state __rte_unused)
{
	uint16_t second;

	start_with_clean_sa();
	second = ipoib_port_start("dev=mlx5_2", &defaults);
	join_group(receiver);
	send_to_group(second);
	port_detach(receiver);
	assert_true(sa_states() & IBMGMT_JOIN_SEND_ONLY_FULL);
	port_detach(second);
	assert_int_equal(sa_groups(GROUP_MGID), 0);
}

static void
a_port_leaves_its_own_join_state_beside_another_programs(void **state __rte_unused)
{
	start_with_clean_sa();
	as_another_program(true, IBMGMT_JOIN_FULL);
	send_to_group(receiver);
	WAIT_UNTIL((skip_seconds(IDLE_SECONDS), sa_states() == IBMGMT_JOIN_FULL));
	as_another_program(false, IBMGMT_JOIN_FULL);
}

static void
a_sender_that_stops_receiving_leaves_no_group_behind(void **state __rte_unused)
{
	start_with_clean_sa();
	send_to_group(receiver);
	join_group(receiver);
	assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET, group_ip, NULL), 0);
	WAIT_UNTIL((send_to_group(receiver),
		    (sa_states() & (IBMGMT_JOIN_FULL | IBMGMT_JOIN_SEND_ONLY_FULL)) ==
			    IBMGMT_JOIN_SEND_ONLY_FULL));
	port_detach(receiver);
	assert_int_equal(sa_groups(GROUP_MGID), 0);
}

static void
idle_send_only_groups_are_left_with_ib_ipoib_loaded(void **state __rte_unused)
{
	in_lab(on_real_kernel() ? "umount sys/kernel/debug && modprobe ib_ipoib" :
				  "mkdir sys/module/ib_ipoib");
	start_with_clean_sa();
	send_to_group(receiver);
	WAIT_UNTIL((skip_seconds(IDLE_SECONDS), sa_groups(GROUP_MGID) == 0));

	/*
	 * Without debugfs, ib_ipoib may be an unseen sender. So the port stays a SendOnlyNonMember,
	 * which keeps it in the group's tree and holds no MLID.
	 */
	join_group(sender);
	send_to_group(receiver);
	WAIT_UNTIL((skip_seconds(IDLE_SECONDS), sa_states() == IBMGMT_JOIN_SEND_ONLY_NON_MEMBER));
	in_lab(on_real_kernel() ? "rmmod ib_ipoib" : "rmdir sys/module/ib_ipoib");
	port_detach(sender);
	assert_int_equal(sa_groups(GROUP_MGID), 0);
}

/* The format is that of ipoib_mcg_seq_show() in Linux. */
#define LIST_IN_DEBUGFS(send_only) \
	in_lab("printf 'GID: ff12:401b:ffff:0:0:0:f81:203\\n  created: 4294901234\\n" \
	       "  queuelen:         0\\n  complete:       yes\\n  send_only: %8s\\n\\n' " send_only \
	       " >sys/kernel/debug/ipoib/ib0.1_mcg")

static void
a_group_that_ib_ipoib_lists_in_debugfs_is_kept_until_it_is_gone_there(void **state __rte_unused)
{
	/* test_kernel_ipoib.py has the real lists. */
	SKIP_ON_REAL_KERNEL();
	in_lab("mkdir -p sys/module/ib_ipoib sys/kernel/debug/ipoib");
	start_with_clean_sa();
	send_to_group(receiver);
	LIST_IN_DEBUGFS("yes");
	restart(receiver);
	assert_true(sa_states() & IBMGMT_JOIN_SEND_ONLY_FULL);

	join_group(receiver);
	LIST_IN_DEBUGFS("no");
	assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET, group_ip, NULL), 0);
	restart(receiver);
	assert_int_equal(sa_states() & (IBMGMT_JOIN_FULL | IBMGMT_JOIN_SEND_ONLY_FULL),
			 IBMGMT_JOIN_FULL);

	in_lab("rm sys/kernel/debug/ipoib/*");
	WAIT_UNTIL((skip_seconds(30), sa_groups(GROUP_MGID) == 0));
}

SUITE(ipoib_sharing, SHARING_TEST(only_the_last_port_on_an_adapter_leaves_a_group),
      SHARING_TEST(a_port_in_another_container_keeps_its_membership),
      SHARING_TEST(another_programs_membership_is_neither_ended_nor_relied_on),
      SHARING_TEST(a_program_that_sends_stays_a_member_when_the_receiver_leaves),
      SHARING_TEST(a_port_that_sends_stays_a_member_when_the_receiver_leaves),
      SHARING_TEST(a_port_leaves_its_own_join_state_beside_another_programs),
      SHARING_TEST(a_sender_that_stops_receiving_leaves_no_group_behind),
      SHARING_TEST(idle_send_only_groups_are_left_with_ib_ipoib_loaded),
      SHARING_TEST(a_group_that_ib_ipoib_lists_in_debugfs_is_kept_until_it_is_gone_there));
