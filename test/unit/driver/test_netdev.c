/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What a port does to the kernel's netdev, and what others do to that under the port. */

#include <net/if.h>
#include <stdlib.h>

#include <rte_ibmgmt_sriov.h>

#include "ipoib_peer.h"

#define NEAR "enp240s0np0"
#define FAR "enp241s0np0"
#define VF "enp241s0v0"
#define JUMBO_MTU 9000

static const struct settings defaults = {0}, filtered = {.filtered = true};
static const struct settings jumbo = {
	.conf.rxmode = {.mtu = JUMBO_MTU, .offloads = RTE_ETH_RX_OFFLOAD_SCATTER}};

static const char *
attribute(const char *netdev, const char *name)
{
	static char text[32];
	char path[64];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/net/%s/%s", netdev, name);
	file = fopen(path, "re");
	assert_non_null(file);
	assert_int_equal(fscanf(file, "%31s", text), 1);
	fclose(file);
	return text;
}

static unsigned long
mtu_of(const char *netdev)
{
	return strtoul(attribute(netdev, "mtu"), NULL, 10);
}

static unsigned long
modes_of(const char *netdev)
{
	return strtoul(attribute(netdev, "flags"), NULL, 16) &
	       (IFF_UP | IFF_PROMISC | IFF_ALLMULTI);
}

static struct rte_eth_dev_info
info_of(uint16_t port)
{
	struct rte_eth_dev_info info;

	assert_int_equal(rte_eth_dev_info_get(port, &info), 0);
	return info;
}

static void
a_port_starts_after_udev_has_renamed_its_new_netdev(void **state __rte_unused)
{
	pair_start(&defaults);
	function_reload("mlx5_1");
	WAIT_UNTIL(logged("reset the port") == 1);
	assert_int_equal(rte_eth_dev_reset(receiver), 0);
	SHELL("ip link set " FAR " name renamed");
	port_configure(receiver, &defaults);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_traffic_flows();
	assert_int_equal(info_of(receiver).if_index, if_nametoindex("renamed"));
	SHELL("ip link set renamed name " FAR);
}

static void
a_port_leaves_alone_the_netdev_that_took_its_name(void **state __rte_unused)
{
	struct rte_eth_fc_conf pause = {.mode = RTE_ETH_FC_FULL};
	struct rte_ibmgmt_port *before, *after;
	struct rte_eth_link link;

	pair_start(&defaults);
	assert_int_equal(rte_ibmgmt_port_open("mlx5_1", 0, &before, NULL), 0);
	SHELL("ip link set " FAR " name renamed && ip link set " NEAR " name " FAR);
	assert_int_equal(rte_eth_dev_set_mtu(receiver, 2000), 0);
	assert_int_equal(mtu_of("renamed"), 2000);
	assert_int_equal(mtu_of(FAR), RTE_ETHER_MTU);
	assert_int_equal(rte_eth_dev_flow_ctrl_set(receiver, &pause), 0);
	assert_int_equal(rte_eth_dev_flow_ctrl_get(sender, &pause), 0);
	assert_int_equal(pause.mode, RTE_ETH_FC_NONE);
	assert_int_equal(rte_eth_link_get_nowait(sender, &link), 0);
	assert_int_equal(link.link_speed, RTE_ETH_SPEED_NUM_100G);
	assert_non_null(strstr(command_output("port", receiver), "Netdev: renamed"));

	assert_int_equal(rte_ibmgmt_port_open("renamed", 0, &after, NULL), 0);
	assert_ptr_equal(after, before);
	assert_string_equal(rte_ibmgmt_port_info(after)->netdev, "renamed");
	rte_ibmgmt_port_close(after);
	rte_ibmgmt_port_close(before);
	SHELL("ip link set " FAR " name " NEAR " && ip link set renamed name " FAR);
}

static void
a_lower_mtu_leaves_another_port_its_jumbo_frames(void **state __rte_unused)
{
	uint16_t other;

	pair_start(&jumbo);
	other = port_start("dev=mlx5_1,mac=02:00:00:00:00:09", &filtered);
	assert_int_equal(rte_eth_dev_set_mtu(other, 1400), 0);
	assert_int_equal(mtu_of(FAR), JUMBO_MTU);
	send_plain(1, JUMBO_MTU);
	expect_plain(JUMBO_MTU, 0);

	assert_int_equal(rte_eth_dev_set_mtu(other, 2000), 0);
	port_detach(receiver);
	assert_int_equal(mtu_of(FAR), 2000);
	port_detach(other);
	assert_int_equal(mtu_of(FAR), RTE_ETHER_MTU);
}

static void
the_kernel_keeps_the_mtu_that_it_was_given(void **state __rte_unused)
{
	uint16_t port;

	SHELL("ip link set " FAR " mtu 4000");
	port = port_start("dev=mlx5_1", &defaults);
	assert_int_equal(mtu_of(FAR), 4000);
	assert_int_equal(rte_eth_dev_set_mtu(port, 1400), 0);
	assert_int_equal(mtu_of(FAR), 1400);
	port_detach(port);
	assert_int_equal(mtu_of(FAR), 4000);

	/* A close must not undo a change that the administrator made while the port ran. */
	port = port_start("dev=mlx5_1", &jumbo);
	SHELL("ip link set " FAR " mtu 9500");
	port_detach(port);
	assert_int_equal(mtu_of(FAR), 9500);
	SHELL("ip link set " FAR " mtu 1500");
}

static void
max_mtu_is_the_limit_of_the_netdev(void **state __rte_unused)
{
	static const struct {
		const char *devargs, *netdev;
		uint16_t limit;
	} adapters[] = {{"dev=mlx5_0", NEAR, 9978}, {"dev=mlx4_0,port=2", "enp245s0d1", 9900}};

	for (size_t i = 0; i < (on_real_kernel() ? 1 : RTE_DIM(adapters)); i++) {
		const uint16_t port = port_attach(adapters[i].devargs), limit = adapters[i].limit;
		struct settings largest = jumbo;

		assert_int_equal(info_of(port).max_mtu, limit);
		largest.conf.rxmode.mtu = limit + 1;
		assert_int_equal(rte_eth_dev_configure(port, 1, 1, &largest.conf), -EINVAL);
		largest.conf.rxmode.mtu = limit;
		port_configure(port, &largest);
		assert_int_equal(rte_eth_dev_set_mtu(port, limit + 1), -EINVAL);
		assert_int_equal(rte_eth_dev_start(port), 0);
		assert_int_equal(mtu_of(adapters[i].netdev), limit);
	}
}

static void
a_close_restores_the_link_and_flow_control(void **state __rte_unused)
{
	struct rte_eth_fc_conf pause = {.mode = RTE_ETH_FC_RX_PAUSE};
	uint16_t port = port_start("dev=mlx5_1", &defaults);

	assert_int_equal(rte_eth_dev_flow_ctrl_set(port, &pause), 0);
	assert_int_equal(rte_eth_dev_set_link_down(port), 0);
	assert_int_equal(modes_of(FAR), 0);
	port_detach(port);
	assert_int_equal(modes_of(FAR), IFF_UP);
	port = port_start("dev=mlx5_1", &defaults);
	assert_int_equal(rte_eth_dev_flow_ctrl_get(port, &pause), 0);
	assert_int_equal(pause.mode, RTE_ETH_FC_NONE);
}

static int
make_vf(void **state)
{
	SHELL("echo 1 >/sys/bus/pci/devices/$SLOT.0/sriov_numvfs && "
	      "ip link set " VF " address 02:00:00:00:00:07");
	return test_begin(state);
}

static int
remove_vf(void **state)
{
	ports_detach_all();
	SHELL("echo 0 >/sys/bus/pci/devices/$SLOT.0/sriov_numvfs");
	return test_end(state);
}

#define VF_TEST(function) cmocka_unit_test_setup_teardown(function, make_vf, remove_vf)

static void
a_close_leaves_a_vf_as_it_was_found(void **state __rte_unused)
{
	uint16_t port;

	SHELL("ip link set " VF " promisc on");
	port = port_start("dev=" VF ",mac=02:00:00:00:00:02", &jumbo);
	assert_int_equal(rte_eth_allmulticast_enable(port), 0);
	assert_int_equal(rte_eth_promiscuous_disable(port), 0);
	assert_string_equal(attribute(VF, "address"), "02:00:00:00:00:02");
	assert_int_equal(modes_of(VF), IFF_UP | IFF_PROMISC | IFF_ALLMULTI);
	port_detach(port);
	assert_string_equal(attribute(VF, "address"), "02:00:00:00:00:07");
	assert_int_equal(modes_of(VF), IFF_PROMISC);
	assert_int_equal(mtu_of(VF), RTE_ETHER_MTU);
}

static void
the_last_of_two_ports_restores_their_vf(void **state __rte_unused)
{
	const uint16_t first = port_start("dev=" VF ",mac=02:00:00:00:00:02", &defaults);
	const uint16_t second = port_start("dev=" VF, &defaults);

	assert_true(port_open("dev=" VF ",mac=02:00:00:00:00:03") < 0);
	assert_int_equal(logged("another port uses the address of " VF), 1);
	port_detach(first);
	assert_string_equal(attribute(VF, "address"), "02:00:00:00:00:02");
	assert_int_equal(modes_of(VF), IFF_UP | IFF_PROMISC);
	port_detach(second);
	assert_string_equal(attribute(VF, "address"), "02:00:00:00:00:07");
	assert_int_equal(modes_of(VF), 0);
}

/* The lab must have the profile few-vfs on mlx5_1. */
static void
a_port_follows_the_uplink_into_and_out_of_switchdev_mode(void **state __rte_unused)
{
	SKIP_ON_REAL_KERNEL();
	pair_start(&defaults);
	SHELL("devlink dev eswitch set pci/$SLOT.0 mode switchdev");
	WAIT_UNTIL(logged("reset the port") == 1);
	port_recover(receiver, &defaults);
	assert_int_equal(info_of(receiver).if_index, if_nametoindex(FAR));
	await_link(receiver, true);
	assert_traffic_flows();
	assert_true(port_open("dev=enp241s0r0") < 0);
	assert_int_equal(logged("enp241s0r0 is a representor (pf0vf0)"), 1);

	SHELL("devlink dev eswitch set pci/$SLOT.0 mode legacy");
	WAIT_UNTIL(logged("reset the port") == 2);
	port_recover(receiver, &defaults);
	assert_traffic_flows();
}

SUITE(netdev, TEST(a_port_starts_after_udev_has_renamed_its_new_netdev),
      TEST(a_port_leaves_alone_the_netdev_that_took_its_name),
      TEST(a_lower_mtu_leaves_another_port_its_jumbo_frames),
      TEST(the_kernel_keeps_the_mtu_that_it_was_given), TEST(max_mtu_is_the_limit_of_the_netdev),
      TEST(a_close_restores_the_link_and_flow_control),
      VF_TEST(a_close_leaves_a_vf_as_it_was_found),
      VF_TEST(the_last_of_two_ports_restores_their_vf),
      VF_TEST(a_port_follows_the_uplink_into_and_out_of_switchdev_mode));
