/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Random traffic, from a seed. Every frame must arrive once, whole and in order, and the scalar and
 * vector bursts must give it the same mbuf fields. IBEX_TEST_SEED moves the test to other seeds.
 */

#include <netinet/in.h>
#include <stdlib.h>

#include <rte_cpuflags.h>
#include <rte_hash_crc.h>
#include <rte_vect.h>

#include "harness.h"

#define MAX_BURST 80
#define MAX_CUTS 6
#define MAX_HEADERS_LENGTH 78

struct scenario {
	uint64_t seed;
	unsigned int packets;
	unsigned int longest_burst;
	unsigned int rx_capacity; /* frames that may be under way without a loss */
	bool fast_free;
	bool vector;
	uint16_t mtu;
	struct rte_mempool *other_pool;
	struct rte_mempool *small_pool;
};

/* Consecutive frames mostly have one packet type, since only such frames get compressed CQEs. */
static void
frame_of(const struct scenario *scenario, uint32_t serial, struct frame *frame)
{
	static const uint8_t protocols[] = {IPPROTO_TCP, IPPROTO_UDP, IPPROTO_GRE};
	uint64_t kind = scenario->seed << 32 | serial / 37;
	uint64_t own = ~scenario->seed << 32 | serial;
	uint32_t longest = random_below(&own, 16) == 0 ? scenario->mtu : 128;

	if (random_below(&kind, 4) == 0)
		kind = own;
	if (random_below(&kind, 4) == 0) {
		frame_plain(frame, RTE_ETHER_HDR_LEN + random_below(&own, longest + 1), serial);
		return;
	}
	struct headers headers = {.flow = serial};

	headers.version = random_below(&kind, 2) ? 4 : 6;
	headers.protocol = protocols[random_below(&kind, RTE_DIM(protocols))];
	headers.vlan = random_below(&kind, 8) == 0;
	headers.fragment = random_below(&kind, 8) == 0;
	headers.bad_ip_checksum = random_below(&kind, 16) == 0;
	headers.bad_l4_checksum = random_below(&kind, 16) == 0;
	headers.payload_length = random_below(&own, longest - MAX_HEADERS_LENGTH);
	frame_ip(frame, &headers);
}

/* Usually return a single mbuf, and sometimes a chain, a clone, or one from another pool. */
static struct rte_mbuf *
packet_in_any_form(const struct scenario *scenario, uint32_t serial, uint64_t *random)
{
	uint16_t cuts[MAX_CUTS];
	struct rte_mbuf *packet, *clone;
	struct frame frame;
	unsigned int cut_count = 0;

	frame_of(scenario, serial, &frame);
	if (scenario->fast_free || serial / 500 % 2 == 0)
		return packet_of(&frame);
	if (random_below(random, 6) == 0)
		cut_count = random_below(random, MAX_CUTS + 1);
	for (unsigned int i = 0; i < cut_count; i++)
		cuts[i] = random_below(random, 64);
	packet = packet_segmented(random_below(random, 8) == 0 ? scenario->other_pool : pool,
				  &frame, cuts, cut_count);
	if (random_below(random, 8) != 0)
		return packet;
	clone = rte_pktmbuf_clone(packet, pool);
	assert_non_null(clone);
	rte_pktmbuf_free(packet);
	return clone;
}

static uint32_t
digest_add(uint32_t digest, const struct rte_mbuf *packet)
{
	bool hashed = (packet->ol_flags & RTE_MBUF_F_RX_RSS_HASH) != 0;
	const uint64_t fields[] = {
		packet->ol_flags, packet->packet_type, packet->nb_segs,
		packet->data_len, packet->data_off,    hashed ? packet->hash.rss : 0,
	};

	return rte_hash_crc(fields, sizeof(fields), digest);
}

static void
ports_start(struct scenario *scenario, uint64_t *random)
{
	struct settings settings = {
		.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_SCATTER,
		.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP,
	};
	bool jumbo = scenario->seed % 4 == 1, small_mbufs = scenario->seed % 4 == 2;

	scenario->fast_free = scenario->seed % 3 == 0;
	settings.conf.rxmode.mtu = scenario->mtu = jumbo ? 9000 : RTE_ETHER_MTU;
	settings.conf.txmode.offloads =
		RTE_ETH_TX_OFFLOAD_MULTI_SEGS |
		(scenario->fast_free ? RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE : 0);
	settings.descriptors = 64 + random_below(random, 64 << random_below(random, 4));
	sender = port_start("dev=mlx5_0", &settings);

	settings.descriptors = 64 + random_below(random, 64 << random_below(random, 4));
	settings.pool = small_mbufs ? scenario->small_pool : pool;
	receiver = port_start("dev=mlx5_1", &settings);
	/* A scattering ring holds at least 64 frames, and every ring is refilled 32 at a time. */
	scenario->rx_capacity = (jumbo || small_mbufs ? 64 : settings.descriptors) - 31;
}

/* Only the direct datapath has vector bursts, and only for AVX2. */
static bool
has_vector_bursts(void)
{
#ifdef RTE_ARCH_X86_64
	return rte_cpu_get_flag_enabled(RTE_CPUFLAG_AVX2) == 1 &&
	       strcmp(getenv("IBEX_TEST_DATAPATH") ?: "", "verbs") != 0;
#else
	return false;
#endif
}

/* The names of the burst modes could be wrong too, so the functions must differ as well. */
static void
assert_bursts_are(bool vector)
{
	static struct rte_eth_fp_ops scalar_rx, scalar_tx;
	struct rte_eth_burst_mode rx, tx;
	bool vector_tx;

	assert_int_equal(rte_eth_rx_burst_mode_get(receiver, 0, &rx), 0);
	assert_int_equal(rte_eth_tx_burst_mode_get(sender, 0, &tx), 0);
	/* A ConnectX-4 Lx needs each header inline, which only a scalar Tx burst does. */
	vector_tx = vector && strstr(tx.info, "inline header") == NULL;
	assert_int_equal(strstr(rx.info, "Vector") != NULL, vector);
	assert_int_equal(strstr(tx.info, "Vector") != NULL, vector_tx);
	if (!vector) {
		scalar_rx = rte_eth_fp_ops[receiver];
		scalar_tx = rte_eth_fp_ops[sender];
	}
	assert_int_equal(rte_eth_fp_ops[receiver].rx_pkt_burst != scalar_rx.rx_pkt_burst, vector);
	assert_int_equal(rte_eth_fp_ops[sender].tx_pkt_burst != scalar_tx.tx_pkt_burst, vector_tx);
}

static uint32_t
scenario_run(struct scenario *scenario)
{
	struct rte_mbuf *waiting[MAX_BURST], *arrived[MAX_BURST];
	unsigned int made = 0, sent = 0, received = 0, idle = 0;
	uint64_t random = scenario->seed;
	uint32_t digest = 0;
	struct frame frame;

	assert_int_equal(rte_vect_set_max_simd_bitwidth(scenario->vector ? RTE_VECT_SIMD_256 :
									   RTE_VECT_SIMD_DISABLED),
			 0);
	ports_start(scenario, &random);
	assert_bursts_are(scenario->vector);
	while (received < scenario->packets) {
		unsigned int burst = random_below(&random, scenario->longest_burst + 1);
		unsigned int count;

		for (; made - sent < burst && made < scenario->packets &&
		       made - received < scenario->rx_capacity;
		     made++)
			waiting[made - sent] = packet_in_any_form(scenario, made, &random);
		count = rte_eth_tx_burst(sender, 0, waiting, made - sent);
		sent += count;
		memmove(waiting, waiting + count, (made - sent) * sizeof(*waiting));
		if (random_below(&random, 3) == 0)
			step();

		count = rte_eth_rx_burst(receiver, 0, arrived,
					 random_below(&random, scenario->longest_burst + 1));
		for (unsigned int i = 0; i < count; i++) {
			frame_of(scenario, received++, &frame);
			assert_packet_is(arrived[i], &frame);
			digest = digest_add(digest, arrived[i]);
		}
		rte_pktmbuf_free_bulk(arrived, count);
		idle = count > 0 ? 0 : idle + 1;
		assert_true(idle < 1000);
	}
	assert_int_equal(stats_of(receiver).ipackets, scenario->packets);
	assert_int_equal(stats_of(sender).opackets, scenario->packets);
	digest = rte_hash_crc_8byte(stats_of(receiver).ibytes, digest);
	digest = rte_hash_crc_8byte(stats_of(sender).obytes, digest);
	ports_detach_all();
	assert_pool_full(pool);
	return digest;
}

static void
compare_bursts(uint64_t first_seed, unsigned int seeds, unsigned int packets,
	       unsigned int longest_burst)
{
	struct scenario scenario = {
		.packets = packets,
		.longest_burst = longest_burst,
		.other_pool = pool_create(POOL_SIZE, RTE_MBUF_DEFAULT_DATAROOM),
		.small_pool = pool_create(POOL_SIZE, 300),
	};

	first_seed += strtoull(getenv("IBEX_TEST_SEED") ?: "0", NULL, 0);
	for (scenario.seed = first_seed; scenario.seed < first_seed + seeds; scenario.seed++) {
		uint32_t scalar;

		print_message("seed %" PRIu64 "\n", scenario.seed);
		scenario.vector = false;
		scalar = scenario_run(&scenario);
		scenario.vector = has_vector_bursts();
		if (scenario.vector)
			assert_int_equal(scenario_run(&scenario), scalar);
	}
}

static void
random_traffic_arrives_whole_and_scalar_and_vector_bursts_agree(void **state __rte_unused)
{
	compare_bursts(0, 12, 5000, MAX_BURST);
}

/* In bursts this short, a WQEBB holds fewer than two packets. */
static void
random_traffic_arrives_whole_across_the_wrap_of_16_bit_indexes(void **state __rte_unused)
{
	compare_bursts(4, 1, 2 * (UINT16_MAX + 1) + 1000, 2);
}

SUITE(property, TEST(random_traffic_arrives_whole_and_scalar_and_vector_bursts_agree),
      TEST(random_traffic_arrives_whole_across_the_wrap_of_16_bit_indexes));
