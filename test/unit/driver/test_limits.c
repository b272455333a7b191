/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Each limit of a port in doc/driver.md can be reached, and a call that exceeds it fails. */

#include "ipoib_peer.h"

#define QUEUES 256
/* Enough for RSS to reach every queue, and few enough for the Tx rings and `pool` to hold. */
#define FLOWS (15 * QUEUES)
#define NEIGHBORS 51200
#define GROUPS 2048
/* Broadcast, all hosts and all nodes. */
#define OWN_GROUPS 3
#define DEVARGS 32

static const struct rte_eth_conf conf;

static void
a_port_has_256_queues_and_each_carries_traffic(void **state __rte_unused)
{
	const struct settings most = {
		.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP,
		.queues = QUEUES,
		.descriptors = 64,
		.pool = pool_create(QUEUES * 64 + 1024, 1536),
	};
	const int infiniband = port_open("dev=mlx5_2");
	unsigned int total = 0;
	struct frame frame;

	sender = port_open("dev=mlx5_0");
	receiver = port_open("dev=mlx5_1");
	assert_int_equal(rte_eth_dev_configure(receiver, QUEUES + 1, 1, &conf), -EINVAL);
	assert_int_equal(rte_eth_dev_configure(receiver, 1, QUEUES + 1, &conf), -EINVAL);
	assert_int_equal(logged("x_queues=257 > 256"), 2);
	assert_int_equal(rte_eth_dev_configure(infiniband, 65, 1, &conf), -EINVAL);
	assert_int_equal(logged("nb_rx_queues=65 > 64"), 1);

	assert_int_equal(rte_eth_dev_configure(sender, 0, QUEUES, &conf), 0);
	for (uint16_t queue = 0; queue < QUEUES; queue++)
		assert_int_equal(rte_eth_tx_queue_setup(sender, queue, 64, 0, NULL), 0);
	port_configure(receiver, &most);
	assert_false(rte_eth_dev_start(sender) || rte_eth_dev_start(receiver));
	for (uint32_t flow = 0; flow < FLOWS; flow++) {
		struct rte_mbuf *packet;

		frame_ip(&frame, &(struct headers){4, IPPROTO_UDP, .flow = flow});
		packet = packet_of(&frame);
		assert_int_equal(rte_eth_tx_burst(sender, flow % QUEUES, &packet, 1), 1);
	}
	step();
	for (uint16_t queue = 0; queue < QUEUES; queue++) {
		const unsigned int received = drain(receiver, queue);

		assert_int_not_equal(received, 0);
		total += received;
	}
	assert_int_equal(total, FLOWS);
}

static int
add_neighbor(uint32_t serial, struct rte_ibmgmt_error *error)
{
	const struct rte_ether_addr mac = {{2, 0, 0, serial >> 16, serial >> 8, serial}};
	const struct rte_pmd_ibex_link_address address = {
		.qpn = {0, 0, 0x48},
		.gid = {{0xfe, 0x80, [12] = 1, serial >> 16, serial >> 8, serial}}};

	return rte_pmd_ibex_neighbor_add(receiver, &mac, &address, error);
}

static void
a_port_has_51200_neighbors(void **state __rte_unused)
{
	struct rte_ibmgmt_error error;

	receiver = port_open("dev=mlx5_2");
	for (uint32_t i = 0; i < NEIGHBORS; i++)
		assert_int_equal(add_neighbor(i, NULL), 0);
	assert_int_equal(add_neighbor(NEIGHBORS, &error), -ENOSPC);
	assert_string_equal(error.message, "all 51200 neighbours are in use: delete one");
	assert_int_equal(add_neighbor(7, NULL), 0);
	assert_int_equal(rte_pmd_ibex_neighbor_delete(receiver,
						      &(struct rte_ether_addr){{2, [5] = 7}}, NULL),
			 0);
	assert_int_equal(add_neighbor(NEIGHBORS, NULL), 0);
}

#define GROUP(serial) ((const uint8_t[]){239, 1, (serial) >> 8, (uint8_t)(serial)})

static void
a_port_has_2048_groups(void **state __rte_unused)
{
	struct rte_ibmgmt_error error;

	receiver = port_open("dev=mlx5_2");
	for (unsigned int i = OWN_GROUPS; i < GROUPS; i++)
		assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, GROUP(i), NULL), 0);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, GROUP(GROUPS), &error),
			 -ENOSPC);
	assert_non_null(strstr(error.message, "all 2048 groups are in use"));
	assert_int_equal(rte_pmd_ibex_group_leave(receiver, AF_INET, GROUP(7), NULL), 0);
	assert_int_equal(rte_pmd_ibex_group_join(receiver, AF_INET, GROUP(GROUPS), NULL), 0);
}

static void
a_port_takes_32_devargs_and_no_long_value_hides_the_hint(void **state __rte_unused)
{
	char devargs[4096] = "dev=mlx5_2";

	for (unsigned int count = 2; count <= DEVARGS + 1; count++) {
		snprintf(strchr(devargs, '\0'), 128,
			 ",neighbor=0200000000%02x@00000048fe8000000000000000000000000000%02x",
			 count, count);
		if (count == DEVARGS)
			assert_true(port_attach(devargs) >= 0);
	}
	assert_true(port_attach(devargs) < 0);
	assert_int_equal(logged("give at most 32"), 1);

	snprintf(devargs, sizeof(devargs), "dev=%04000d", 0);
	assert_true(port_attach(devargs) < 0);
	assert_int_equal(logged("is not valid: give an RDMA device"), 1);
	snprintf(devargs, sizeof(devargs), "%04000d=1", 0);
	assert_true(port_attach(devargs) < 0);
	assert_int_equal(logged("\": use dev="), 1);
}

SUITE(limits, IPOIB_TEST(a_port_has_256_queues_and_each_carries_traffic),
      IPOIB_TEST(a_port_has_51200_neighbors), IPOIB_TEST(a_port_has_2048_groups),
      IPOIB_TEST(a_port_takes_32_devargs_and_no_long_value_hides_the_hint));
