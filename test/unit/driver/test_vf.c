/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Ports on the two VFs of mlx5_1. Plain frames are for 02:00:00:00:00:02, which VF 0 is given. */

#include <stdlib.h>
#include <unistd.h>

#include <rte_ibmgmt_sriov.h>

#include "ipoib_peer.h"

#define VF0 (on_real_kernel() ? "dev=10000:00:02.1" : "dev=0000:f1:00.1")
#define VF1 (on_real_kernel() ? "dev=10000:00:02.2" : "dev=0000:f1:00.2")
#define SET(vf, field, member, ...) \
	set(vf, &(struct rte_ibmgmt_vf_config){.fields = RTE_IBMGMT_VF_##field, \
					       .member = __VA_ARGS__})

static const struct settings filtered = {.filtered = true, .conf.intr_conf.rmv = 1};
static struct rte_ibmgmt_port *pf;

static void
set(unsigned int vf, const struct rte_ibmgmt_vf_config *config)
{
	assert_int_equal(rte_ibmgmt_vf_set(pf, vf, config, NULL), 0);
}

static struct rte_ibmgmt_vf
vf_0(void)
{
	struct rte_ibmgmt_vf vf;

	assert_int_equal(rte_ibmgmt_vf_list(pf, &vf, 1, NULL), 2);
	return vf;
}

static int
make_vfs(void **state)
{
	test_begin(state);
	assert_int_equal(rte_ibmgmt_port_open("mlx5_1", 1, &pf, NULL), 0);
	assert_int_equal(rte_ibmgmt_vf_count_set(pf, 2, NULL), 0);
	SET(0, MAC, mac, {{2, 0, 0, 0, 0, 2}});
	assert_int_equal(rte_ibmgmt_vf_rebind(pf, 0, NULL), 0);
	sender = port_start("dev=mlx5_0", &filtered);
	receiver = port_start(VF0, &filtered);
	return 0;
}

static int
remove_vfs(void **state)
{
	ports_detach_all();
	/* A real driver takes seconds to bring a VF back after its PF's reload. */
	WAIT_UNTIL(access("/sys/class/net/enp241s0v1", F_OK) == 0 &&
		   ctl_status("objects mlx5_6", NULL) == 0);
	assert_no_verbs_objects("mlx5_5");
	assert_no_verbs_objects("mlx5_6");
	assert_int_equal(rte_ibmgmt_vf_count_set(pf, 0, NULL), 0);
	rte_ibmgmt_port_close(pf);
	return test_end(state);
}

#define VF_TEST(function) cmocka_unit_test_setup_teardown(function, make_vfs, remove_vfs)

static unsigned int
arrivals(void)
{
	send_plain(1, 100);
	return drain(receiver, 0);
}

static void
swap_ends(void)
{
	const uint16_t port = sender;

	sender = receiver;
	receiver = port;
	assert_int_equal(rte_eth_promiscuous_enable(receiver), 0);
}

/* The tests' frames are for VF 0's address, which the e-switch would not send to the cable. */
static struct rte_mbuf *
cross_from_vf(void)
{
	struct rte_mbuf *packet = packet_plain(100, 0);

	rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->dst_addr.addr_bytes[1] ^= 1;
	send_one(packet);
	packet = receive_one();
	rte_pktmbuf_mtod(packet, struct rte_ether_hdr *)->dst_addr.addr_bytes[1] ^= 1;
	return packet;
}

static void
a_vf_receives_and_sends_and_its_pf_counts_that(void **state __rte_unused)
{
	const uint16_t on_pf = port_start("dev=mlx5_1", &(struct settings){0});

	assert_traffic_flows();
	swap_ends();
	for (unsigned int i = 0; i < 20; i++)
		rte_pktmbuf_free(cross_from_vf());
	assert_int_equal(drain(on_pf, 0), 0);
	assert_int_equal(vf_0().counters[RTE_IBMGMT_VF_RX_PACKETS], 20);
	assert_int_equal(vf_0().counters[RTE_IBMGMT_VF_TX_BYTES], 2000);
	WAIT_UNTIL(xstat(sender, "tx_unicast_packets") == 20);
}

static void
one_vf_reaches_another_without_the_cable(void **state __rte_unused)
{
	const uint16_t across_cable = sender;

	assert_int_equal(rte_eth_promiscuous_enable(across_cable), 0);
	sender = port_start(VF1, &filtered);
	assert_traffic_flows();
	assert_int_equal(drain(across_cable, 0), 0);
}

static void
the_switch_learns_a_new_mac_and_grants_promiscuity_on_trust(void **state __rte_unused)
{
	struct rte_ether_addr own = vf_0().active_mac, other = {{2, 0, 0, 0, 0, 9}};

	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, &other), 0);
	WAIT_UNTIL(vf_0().active_mac.addr_bytes[5] == 9);
	/* Linux updates the switch in a work item, after the VF's change has raised an event. */
	WAIT_UNTIL(arrivals() == 0);
	assert_int_equal(rte_eth_promiscuous_enable(receiver), 0);
	assert_int_equal(arrivals(), 0);
	SET(0, TRUST, trust, true);
	assert_int_equal(arrivals(), 1);
	assert_int_equal(rte_eth_promiscuous_disable(receiver), 0);
	WAIT_UNTIL(arrivals() == 0);
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, &own), 0);
	WAIT_UNTIL(arrivals() == 1);
}

static void
a_vlan_is_added_on_the_cable_and_keeps_others_out(void **state __rte_unused)
{
	static const uint8_t tag[] = {0x81, 0x00, 0x00, 42};
	struct rte_mbuf *packet;

	SET(0, VLAN, vlan, 42);
	assert_int_equal(arrivals(), 0);
	assert_int_equal(vf_0().counters[RTE_IBMGMT_VF_RX_DROPPED], 1);
	swap_ends();
	packet = cross_from_vf();
	assert_int_equal(packet->pkt_len, 100 + sizeof(tag));
	assert_memory_equal(rte_pktmbuf_mtod_offset(packet, void *, 12), tag, sizeof(tag));
	swap_ends();
	send_one(packet);
	expect_plain(100, 0);
}

static void
spoof_checking_stops_frames_from_another_address(void **state __rte_unused)
{
	struct rte_mbuf *packet = packet_plain(100, 0);
	struct rte_ether_hdr *header = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);

	SHELL("ip link set enp241s0np0 vf 0 spoofchk on");
	swap_ends();
	RTE_SWAP(header->src_addr, header->dst_addr);
	send_one(packet);
	packet = receive_one();
	header = rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
	header->src_addr.addr_bytes[1] ^= 1;
	send_one(packet);
	assert_int_equal(drain(receiver, 0), 0);
	assert_int_equal(vf_0().counters[RTE_IBMGMT_VF_TX_DROPPED], 1);
	SHELL("ip link set enp241s0np0 vf 0 spoofchk off");
	rte_pktmbuf_free(cross_from_vf());
}

static void
the_link_follows_the_administrator(void **state __rte_unused)
{
	SET(0, LINK, link, RTE_IBMGMT_VF_LINK_DISABLE);
	await_link(receiver, false);
	assert_int_equal(arrivals(), 0);
	SET(0, LINK, link, RTE_IBMGMT_VF_LINK_AUTO);
	await_link(receiver, true);
	ctl("cable mlx5_1 down");
	await_link(receiver, false);
	SET(0, LINK, link, RTE_IBMGMT_VF_LINK_ENABLE);
	await_link(receiver, true);
	ctl("cable mlx5_1 up");
	assert_traffic_flows();
}

static void
a_vf_is_reset_with_its_pf_and_gets_its_modes_back(void **state __rte_unused)
{
	struct rte_ether_addr other = {{2, 0, 0, 0, 0, 9}};

	SET(0, TRUST, trust, true);
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, &other), 0);
	assert_int_equal(rte_eth_promiscuous_enable(receiver), 0);
	assert_int_equal(rte_ibmgmt_function_reset(pf, NULL), 0);
	rte_ibmgmt_port_close(pf);
	assert_int_equal(rte_ibmgmt_port_open("mlx5_1", 1, &pf, NULL), 0);
	WAIT_UNTIL(logged("reset the port") == 1);
	await_link(receiver, false);
	port_recover(receiver, &filtered);
	assert_traffic_flows();
	WAIT_UNTIL(vf_0().active_mac.addr_bytes[5] == 9);
}

static void
a_vf_is_found_again_when_another_has_taken_its_name(void **state __rte_unused)
{
	SHELL("for vf in 1 2; do echo $SLOT.$vf >/sys/bus/pci/drivers/mlx5_core/unbind; done");
	WAIT_UNTIL(rte_eth_dev_is_removed(receiver));
	await_link(receiver, false);
	assert_int_equal(rte_ibmgmt_vf_rebind(pf, 1, NULL), 0);
	assert_int_equal(rte_eth_dev_reset(receiver), -EIO);
	assert_int_equal(rte_ibmgmt_vf_rebind(pf, 0, NULL), 0);
	assert_string_equal(vf_0().device, "mlx5_6");
	port_recover(receiver, &filtered);
	assert_traffic_flows();
}

SUITE(vf, VF_TEST(a_vf_receives_and_sends_and_its_pf_counts_that),
      VF_TEST(one_vf_reaches_another_without_the_cable),
      VF_TEST(the_switch_learns_a_new_mac_and_grants_promiscuity_on_trust),
      VF_TEST(a_vlan_is_added_on_the_cable_and_keeps_others_out),
      VF_TEST(spoof_checking_stops_frames_from_another_address),
      VF_TEST(the_link_follows_the_administrator),
      VF_TEST(a_vf_is_reset_with_its_pf_and_gets_its_modes_back),
      VF_TEST(a_vf_is_found_again_when_another_has_taken_its_name));
