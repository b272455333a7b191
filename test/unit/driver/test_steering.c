/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Which frames a port takes, and which queue gets them. */

#include <netinet/in.h>
#include <stdalign.h>

#include <rte_thash.h>

#include "harness.h"

#define KEY_SIZE 40
#define MAX_RETA_SIZE 512

#define OWN "00:02:c9:1b:e0:01"
#define OTHER "02:00:00:00:00:07"
#define BROADCAST "ff:ff:ff:ff:ff:ff"
#define MULTICAST "01:00:5e:00:00:05"
#define SOLICITED_NODE "33:33:ff:00:00:01"

/* An IP frame and another meet different rules, which must agree. */
static bool
admits(const char *destination)
{
	struct frame frames[2];
	unsigned int count;

	frame_plain(&frames[0], 64, 0);
	frame_ip(&frames[1],
		 &(struct headers){.version = 4, .protocol = IPPROTO_UDP, .vlan = true});
	for (size_t i = 0; i < RTE_DIM(frames); i++) {
		assert_int_equal(rte_ether_unformat_addr(destination, (void *)frames[i].bytes), 0);
		send_one(packet_of(&frames[i]));
	}
	count = drain(receiver, 0);
	assert_true(count == 0 || count == RTE_DIM(frames));
	return count > 0;
}

static void
filtered_pair_start(void)
{
	pair_start(&(struct settings){
		.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP,
		.filtered = true,
	});
}

static void
promiscuous_and_all_multicast_widen_the_filter(void **state __rte_unused)
{
	filtered_pair_start();
	for (unsigned int mode = 0; mode <= 4; mode++) {
		bool promiscuous = mode & 2, all_multicast = mode & 1;

		assert_int_equal(promiscuous ? rte_eth_promiscuous_enable(receiver) :
					       rte_eth_promiscuous_disable(receiver),
				 0);
		assert_int_equal(all_multicast ? rte_eth_allmulticast_enable(receiver) :
						 rte_eth_allmulticast_disable(receiver),
				 0);
		for (int restarted = 0; restarted <= 1; restarted++) {
			assert_true(admits(OWN) && admits(BROADCAST) && admits(SOLICITED_NODE));
			assert_int_equal(admits(MULTICAST), promiscuous || all_multicast);
			assert_int_equal(admits(OTHER), promiscuous);
			assert_int_equal(rte_eth_dev_stop(receiver), 0);
			assert_int_equal(rte_eth_dev_start(receiver), 0);
		}
	}
}

static void
a_new_address_replaces_the_old_unless_the_kernel_refuses(void **state __rte_unused)
{
	struct rte_ether_addr mac;

	filtered_pair_start();
	rte_ether_unformat_addr(OTHER, &mac);
	ctl("fail mlx5_1 create_flow ENOSPC 1");
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, &mac), -ENOSPC);
	assert_true(admits(OWN) && !admits(OTHER));
	assert_int_equal(rte_eth_dev_default_mac_addr_set(receiver, &mac), 0);
	assert_true(admits(OTHER) && !admits(OWN));
}

/* DPDK's own Toeplitz hash of the frame's addresses, and maybe its ports. */
static uint32_t
software_hash(const struct frame *frame, uint8_t version, bool with_ports, const uint8_t *key)
{
	size_t first = version == 4 ? offsetof(struct rte_ipv4_hdr, src_addr) :
				      offsetof(struct rte_ipv6_hdr, src_addr);
	unsigned int words = (version == 4 ? 2 : 8) + with_ports;
	uint32_t tuple[9];

	memcpy(tuple, frame->bytes + RTE_ETHER_HDR_LEN + first, words * sizeof(*tuple));
	for (unsigned int i = 0; i < words; i++)
		tuple[i] = rte_be_to_cpu_32(tuple[i]);
	return rte_softrss(tuple, words, key);
}

static uint16_t
queue_of_hash(uint32_t hash)
{
	struct rte_eth_rss_reta_entry64 reta[MAX_RETA_SIZE / RTE_ETH_RETA_GROUP_SIZE];
	struct rte_eth_dev_info info;
	uint32_t entry;

	memset(reta, 0xff, sizeof(reta));
	assert_int_equal(rte_eth_dev_info_get(receiver, &info), 0);
	assert_int_equal(rte_eth_dev_rss_reta_query(receiver, reta, info.reta_size), 0);
	entry = hash % info.reta_size;
	return reta[entry / RTE_ETH_RETA_GROUP_SIZE].reta[entry % RTE_ETH_RETA_GROUP_SIZE];
}

static void
assert_spread(uint16_t queues, uint64_t types, uint8_t *given_key, const char *destination)
{
	static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_GRE};
	alignas(uint32_t) uint8_t key[KEY_SIZE];
	struct rte_eth_rss_conf in_use = {.rss_key = key, .rss_key_len = sizeof(key)};
	struct rte_eth_dev_info info;
	struct frame frame;

	sender = port_start("dev=mlx5_0", &(struct settings){0});
	receiver = port_start("dev=mlx5_1",
			      &(struct settings){
				      .conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
				      .conf.rx_adv_conf.rss_conf = {given_key, KEY_SIZE, types},
				      .queues = queues,
				      .descriptors = 64,
				      .filtered = true,
			      });
	assert_int_equal(rte_eth_dev_rss_hash_conf_get(receiver, &in_use), 0);
	assert_int_equal(rte_eth_dev_info_get(receiver, &info), 0);
	assert_int_equal(in_use.rss_hf, types);
	if (given_key != NULL)
		assert_memory_equal(key, given_key, sizeof(key));

	for (uint32_t flow = 0; flow < 600; flow++) {
		struct headers headers = {flow % 2 ? 4 : 6, protocols[flow % 3], .flow = flow};
		bool with_ports = (headers.protocol == IPPROTO_TCP && (types & RTE_ETH_RSS_TCP)) ||
				  (headers.protocol == IPPROTO_UDP && (types & RTE_ETH_RSS_UDP));
		bool hashed = with_ports || (types & RTE_ETH_RSS_IP) != 0;
		struct rte_mbuf *packet;
		uint32_t hash;

		frame_ip(&frame, &headers);
		rte_ether_unformat_addr(destination, (void *)frame.bytes);
		hash = software_hash(&frame, headers.version, with_ports, key);
		send_one(packet_of(&frame));
		assert_int_equal(
			rte_eth_rx_burst(receiver, hashed ? queue_of_hash(hash) : 0, &packet, 1),
			1);
		/* Through verbs the adapter spreads packets, but keeps the hash to itself. */
		hashed &= (info.rx_offload_capa & RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0;
		assert_int_equal(packet->ol_flags, hashed ? RTE_MBUF_F_RX_RSS_HASH : 0);
		if (hashed)
			assert_int_equal(packet->hash.rss, hash);
		rte_pktmbuf_free(packet);
	}
	for (int i = 0; i < RTE_MIN(queues, RTE_ETHDEV_QUEUE_STAT_CNTRS); i++)
		assert_true(stats_of(receiver).q_ipackets[i] > 0);
	ports_detach_all();
}

static void
hash_and_queue_match_rte_softrss_and_the_reta(void **state __rte_unused)
{
	const uint64_t all = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP;
	uint8_t key[KEY_SIZE];
	uint64_t random = 0;

	for (size_t i = 0; i < sizeof(key); i++)
		key[i] = random_below(&random, UINT8_MAX + 1);
	assert_spread(4, all, key, OWN);
	assert_spread(4, all, NULL, SOLICITED_NODE);
	assert_spread(3, RTE_ETH_RSS_IP, NULL, OWN);
	assert_spread(32, RTE_ETH_RSS_UDP, key, BROADCAST);
}

static void
a_key_of_52_bytes_is_refused(void **state __rte_unused)
{
	uint8_t key[52] = {0};
	const struct rte_eth_conf conf = {
		.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.rx_adv_conf.rss_conf = {key, sizeof(key), RTE_ETH_RSS_IP},
	};

	assert_int_equal(rte_eth_dev_configure(port_open("dev=mlx5_0"), 4, 4, &conf), -EINVAL);
	assert_int_equal(logged("the RSS key has 52 bytes: give one of 40"), 1);
}

SUITE(steering, TEST(promiscuous_and_all_multicast_widen_the_filter),
      TEST(a_new_address_replaces_the_old_unless_the_kernel_refuses),
      TEST(hash_and_queue_match_rte_softrss_and_the_reta), TEST(a_key_of_52_bytes_is_refused));
