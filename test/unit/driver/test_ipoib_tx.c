/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The IPoIB Tx bursts: freeing mbufs, checksums and TSO. */

#include "ipoib_peer.h"

static void
cleanup_frees_sent_mbufs_and_descriptors_show_it(void **state __rte_unused)
{
	struct rte_mbuf *packets[10];
	struct rte_ether_addr mac;
	unsigned int in_use;

	ipoib_start("", &(struct settings){.descriptors = 64});
	mac = peer_introduce();
	assert_peer_is(&mac);
	rte_eth_tx_done_cleanup(receiver, 0, 0);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 60), RTE_ETH_TX_DESC_DONE);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 64), -EINVAL);

	in_use = rte_mempool_in_use_count(pool);
	for (unsigned int i = 0; i < RTE_DIM(packets); i++)
		packets[i] = packet_udp(&mac, 100, i);
	assert_int_equal(rte_eth_tx_burst(receiver, 0, packets, 10), 10);
	assert_int_equal(rte_eth_tx_done_cleanup(receiver, 0, 0), 0);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 60), RTE_ETH_TX_DESC_FULL);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 50), RTE_ETH_TX_DESC_DONE);
	step();
	assert_int_equal(rte_eth_tx_done_cleanup(receiver, 0, 3), 3);
	assert_int_equal(rte_eth_tx_done_cleanup(receiver, 0, 0), 7);
	assert_int_equal(rte_mempool_in_use_count(pool), in_use);
	assert_int_equal(rte_eth_tx_descriptor_status(receiver, 0, 60), RTE_ETH_TX_DESC_DONE);
}

SUITE(ipoib_tx, IPOIB_TEST(cleanup_frees_sent_mbufs_and_descriptors_show_it));
