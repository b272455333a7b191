/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Rx and Tx, through whichever burst functions EAL's options and the lab's adapters select. */

#include <netinet/in.h>

#include "harness.h"

#define JUMBO_MTU 9000
#define LONGEST_FRAME (RTE_ETHER_MTU + RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)

static const struct settings defaults = {.conf.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS};

static void
every_length_arrives_whole_and_is_counted(void **state __rte_unused)
{
	uint64_t count = 0, sent_bytes = 0, received_bytes = 0;

	pair_start(&defaults);
	for (uint32_t length = RTE_ETHER_HDR_LEN; length <= LONGEST_FRAME; length++, count++) {
		send_one(packet_plain(length, length));
		expect_plain(length, length);
		sent_bytes += length;
		received_bytes += RTE_MAX(length, (uint32_t)PADDED_LENGTH);
	}
	assert_int_equal(stats_of(sender).opackets, count);
	assert_int_equal(stats_of(sender).obytes, sent_bytes);
	assert_int_equal(stats_of(receiver).ipackets, count);
	assert_int_equal(stats_of(receiver).ibytes, received_bytes);
}

static void
a_chain_may_be_cut_anywhere(void **state __rte_unused)
{
	struct frame frame;

	pair_start(&defaults);
	frame_plain(&frame, 100, 0);
	for (uint16_t first = 0; first <= 24; first++) {
		for (uint16_t second = 0; second <= 24; second++) {
			send_one(packet_segmented(pool, &frame, (uint16_t[]){first, second, 100, 0},
						  4));
			expect_frame(&frame);
		}
	}
}

static void
the_longest_chain_fits_the_shortest_ring(void **state __rte_unused)
{
	struct rte_eth_dev_info info;
	struct settings settings = defaults;
	uint16_t lengths[UINT8_MAX];
	struct frame frame;

	settings.descriptors = 64;
	pair_start(&settings);
	assert_int_equal(rte_eth_dev_info_get(sender, &info), 0);
	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		lengths[i] = 20;
	for (uint32_t serial = 0; serial < 100; serial++) {
		frame_plain(&frame, 20 * info.tx_desc_lim.nb_seg_max, serial);
		send_one(packet_segmented(pool, &frame, lengths, info.tx_desc_lim.nb_seg_max));
		expect_frame(&frame);
	}
}

static void
a_shared_mbuf_is_neither_changed_nor_freed(void **state __rte_unused)
{
	struct rte_mbuf *packet = packet_plain(200, 1);
	struct rte_mbuf *copies[40];
	struct rte_mbuf before;
	struct frame frame;

	pair_start(&defaults);
	before = *packet;
	rte_mbuf_refcnt_update(packet, RTE_DIM(copies));
	for (size_t i = 0; i < RTE_DIM(copies); i++)
		copies[i] = packet;
	send_all(copies, RTE_DIM(copies));
	for (size_t i = 0; i < RTE_DIM(copies); i++)
		expect_plain(200, 1);
	ports_detach_all();
	assert_memory_equal(packet, &before, sizeof(before));
	frame_plain(&frame, 200, 1);
	assert_memory_equal(rte_pktmbuf_mtod(packet, void *), frame.bytes, frame.length);
	rte_pktmbuf_free(packet);
}

static void
sent_mbufs_return_while_the_port_runs(void **state __rte_unused)
{
	for (int fast_free = 0; fast_free <= 1; fast_free++) {
		struct settings settings = {
			.conf.txmode.offloads = fast_free ? RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE : 0};
		unsigned int in_rx_rings;

		pair_start(&settings);
		in_rx_rings = rte_mempool_in_use_count(pool);
		for (int round = 0; round < 300; round++)
			assert_traffic_flows();
		assert_in_range(rte_mempool_in_use_count(pool), 0, in_rx_rings + 128);
		ports_detach_all();
		assert_pool_full(pool);
	}
}

static void
unsendable_packets_are_freed_and_counted_by_cause(void **state __rte_unused)
{
	uint16_t lengths[64];
	struct rte_mbuf *packets[16];
	struct frame frame;

	pair_start(&defaults);
	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		lengths[i] = 10;
	frame_plain(&frame, 10 * RTE_DIM(lengths), 0);
	for (size_t i = 0; i < RTE_DIM(packets); i++)
		if (i % 3 != 2)
			packets[i] = packet_plain(64, i);
	packets[2] = packet_plain(0, 0);
	packets[5] = packet_plain(RTE_ETHER_HDR_LEN - 1, 0);
	packets[8] = packet_plain(LONGEST_FRAME + 1, 0);
	packets[11] = packet_segmented(pool, &frame, lengths, RTE_DIM(lengths));
	packets[14] = packet_segmented(pool, &frame, lengths, 1);
	packets[14]->pkt_len++;

	assert_int_equal(rte_eth_tx_burst(sender, 0, packets, RTE_DIM(packets)), RTE_DIM(packets));
	step();
	for (size_t i = 0; i < RTE_DIM(packets); i++)
		if (i % 3 != 2)
			expect_plain(64, i);
	assert_int_equal(drain(receiver, 0), 0);
	assert_int_equal(xstat(sender, "tx_too_short_errors"), 2);
	assert_int_equal(xstat(sender, "tx_too_long_errors"), 1);
	assert_int_equal(xstat(sender, "tx_bad_chain_errors"), 2);
	assert_int_equal(stats_of(sender).oerrors, 5);
	assert_int_equal(stats_of(sender).opackets, RTE_DIM(packets) - 5);
}

static void
a_full_ring_leaves_the_rest_to_the_caller(void **state __rte_unused)
{
	struct rte_mbuf *packets[200];
	uint16_t taken;

	sender = port_start("dev=mlx5_0", &(struct settings){.descriptors = 64});
	receiver = port_start("dev=mlx5_1", &defaults);
	for (size_t i = 0; i < RTE_DIM(packets); i++)
		packets[i] = packet_plain(64, i);
	assert_int_equal(rte_eth_tx_burst(sender, 0, packets, 0), 0);
	taken = rte_eth_tx_burst(sender, 0, packets, RTE_DIM(packets));
	assert_in_range(taken, 60, 64);
	assert_int_equal(rte_eth_tx_burst(sender, 0, packets + taken, 1), 0);
	send_all(packets + taken, RTE_DIM(packets) - taken);
	assert_int_equal(rte_eth_rx_burst(receiver, 0, packets, 0), 0);
	for (size_t i = 0; i < RTE_DIM(packets); i++)
		expect_plain(64, i);
}

static void
reception_resumes_when_mbufs_return(void **state __rte_unused)
{
	struct rte_mempool *scarce = pool_create(64 + 31, RTE_MBUF_DEFAULT_DATAROOM);
	struct rte_mbuf *held[64];
	unsigned int count = 0;

	sender = port_start("dev=mlx5_0", &defaults);
	receiver = port_start("dev=mlx5_1", &(struct settings){.descriptors = 64, .pool = scarce});
	send_plain(RTE_DIM(held), 64);
	while (count < RTE_DIM(held) && rte_eth_rx_burst(receiver, 0, &held[count], 1) == 1)
		count++;
	assert_true(stats_of(receiver).rx_nombuf > 0);
	rte_pktmbuf_free_bulk(held, count);
	assert_int_equal(drain(receiver, 0), RTE_DIM(held) - count);
	assert_traffic_flows();
}

static void
a_scattered_frame_waits_for_mbufs(void **state __rte_unused)
{
	struct rte_mempool *small = pool_create(1024, 512);
	struct rte_mbuf *held[1024];
	unsigned int count = 0;

	sender = port_start("dev=mlx5_0", &defaults);
	receiver = port_start("dev=mlx5_1",
			      &(struct settings){.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER,
						 .pool = small});
	while ((held[count] = rte_pktmbuf_alloc(small)) != NULL)
		count++;
	send_plain(10, 1400);
	assert_int_equal(drain(receiver, 0), 0);
	assert_true(stats_of(receiver).rx_nombuf > 0);
	rte_pktmbuf_free_bulk(held, count);
	for (unsigned int i = 0; i < 10; i++)
		expect_plain(1400, i);
	assert_int_equal(stats_of(receiver).ibytes, 10 * 1400);
}

/* The kernel's MTU decides what the adapter lets in, and may be above the port's. */
static void
a_frame_longer_than_the_buffers_is_counted(void **state __rte_unused)
{
	struct settings jumbo = {
		.conf.rxmode = {.mtu = JUMBO_MTU, .offloads = RTE_ETH_RX_OFFLOAD_SCATTER}};
	unsigned int received = 0;

	pair_start(&jumbo);
	/* Until it is closed, that port keeps the netdev's MTU large. */
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	receiver = port_start("dev=mlx5_1", &(struct settings){.descriptors = 64});
	for (unsigned int round = 0; round < 100; round++) {
		send_all((struct rte_mbuf *[]){packet_plain(64, 0), packet_plain(5000, 0),
					       packet_plain(5000, 0), packet_plain(64, 0)},
			 4);
		WAIT_UNTIL((received += drain(receiver, 0)) == 2 * (round + 1));
	}
	assert_int_equal(xstat(receiver, "rx_too_long_errors"), 200);
	assert_int_equal(stats_of(receiver).ierrors, 200);
	assert_int_equal(stats_of(receiver).ibytes, 200 * 64);
	assert_traffic_flows();
}

static void
jumbo_frames_are_delivered_or_counted_over_100_restarts(void **state __rte_unused)
{
	const struct settings jumbo = {
		.conf.rxmode = {.mtu = JUMBO_MTU, .offloads = RTE_ETH_RX_OFFLOAD_SCATTER},
		.conf.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
	};
	uint64_t random = 1, sent = 0, delivered = 0;

	pair_start(&jumbo);
	for (int round = 0; round < 100; round++) {
		uint32_t length = 64 + random_below(&random, JUMBO_MTU - 64 + 1);
		unsigned int left_over = random_below(&random, 100);

		for (int batch = 0; batch < 5; batch++, sent += 29, delivered += 29) {
			send_plain(29, length);
			for (unsigned int i = 0; i < 29; i++)
				expect_plain(length, i);
		}
		send_plain(left_over, length);
		sent += left_over;
		assert_int_equal(rte_eth_dev_stop(receiver), 0);
		assert_int_equal(rte_eth_dev_start(receiver), 0);
	}
	assert_int_equal(stats_of(receiver).ipackets, delivered);
	WAIT_UNTIL(delivered + xstat(receiver, "rx_stop_discard_packets") +
			   xstat(receiver, "rx_missed_errors") ==
		   sent);
	assert_true(stats_of(receiver).imissed > 0);
}

static void
packets_that_a_stop_cuts_off_are_counted(void **state __rte_unused)
{
	struct rte_mbuf *packets[10];

	pair_start(&defaults);
	for (size_t i = 0; i < RTE_DIM(packets); i++)
		packets[i] = packet_plain(64, i);
	assert_int_equal(rte_eth_tx_burst(sender, 0, packets, RTE_DIM(packets)), RTE_DIM(packets));
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	step();
	assert_int_equal(drain(receiver, 0), 0);
	assert_int_equal(xstat(sender, "tx_stop_discard_packets"), RTE_DIM(packets));
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_traffic_flows();
}

static void
packet_types_and_checksum_flags_follow_the_headers(void **state __rte_unused)
{
	enum {
		V4 = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
		V6 = RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV6_EXT_UNKNOWN,
		IP_GOOD = RTE_MBUF_F_RX_IP_CKSUM_GOOD,
		GOOD = IP_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD,
		L4_BAD = IP_GOOD | RTE_MBUF_F_RX_L4_CKSUM_BAD,
	};
	static const struct {
		struct headers headers;
		uint32_t type;
		uint64_t flags;
	} cases[] = {
		{{.version = 4, .protocol = IPPROTO_TCP}, V4 | RTE_PTYPE_L4_TCP, GOOD},
		{{.version = 4, .protocol = IPPROTO_UDP}, V4 | RTE_PTYPE_L4_UDP, GOOD},
		{{.version = 6, .protocol = IPPROTO_TCP}, V6 | RTE_PTYPE_L4_TCP, GOOD},
		{{.version = 6, .protocol = IPPROTO_UDP}, V6 | RTE_PTYPE_L4_UDP, GOOD},
		{{4, IPPROTO_UDP, .vlan = true}, V4 | RTE_PTYPE_L4_UDP, GOOD},
		{{.version = 4, .protocol = IPPROTO_GRE}, V4 | RTE_PTYPE_L4_NONFRAG, IP_GOOD},
		{{4, IPPROTO_UDP, .fragment = true}, V4 | RTE_PTYPE_L4_FRAG, IP_GOOD},
		{{4, IPPROTO_TCP, .bad_l4_checksum = true}, V4 | RTE_PTYPE_L4_TCP, L4_BAD},
		{{6, IPPROTO_UDP, .bad_l4_checksum = true}, V6 | RTE_PTYPE_L4_UDP, L4_BAD},
		{{4, IPPROTO_UDP, .no_l4_checksum = true}, V4 | RTE_PTYPE_L4_UDP, GOOD},
		{{6, IPPROTO_UDP, .no_l4_checksum = true}, V6 | RTE_PTYPE_L4_UDP, IP_GOOD},
		{{4, IPPROTO_GRE, .bad_ip_checksum = true},
		 V4 | RTE_PTYPE_L4_NONFRAG,
		 RTE_MBUF_F_RX_IP_CKSUM_BAD},
	};
	/* A single packet gets a full CQE, and several alike get a compressed CQE session. */
	static const unsigned int runs[] = {1, 19};
	struct rte_mbuf *packets[19];
	struct frame frame;

	pair_start(&(struct settings){.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM});
	for (size_t i = 0; i < RTE_DIM(cases) * RTE_DIM(runs); i++) {
		unsigned int run = runs[i / RTE_DIM(cases)];
		size_t index = i % RTE_DIM(cases);

		frame_ip(&frame, &cases[index].headers);
		for (unsigned int j = 0; j < run; j++)
			packets[j] = packet_of(&frame);
		send_all(packets, run);
		for (unsigned int j = 0; j < run; j++) {
			struct rte_mbuf *packet = receive_one();

			assert_int_equal(packet->packet_type, cases[index].type);
			assert_int_equal(packet->ol_flags, cases[index].flags);
			rte_pktmbuf_free(packet);
		}
	}
	send_plain(1, 64);
	packets[0] = receive_one();
	assert_int_equal(packets[0]->packet_type, RTE_PTYPE_L2_ETHER);
	assert_int_equal(packets[0]->ol_flags, 0);
	rte_pktmbuf_free(packets[0]);
}

static void
a_tx_queue_recovers_from_an_error_completion(void **state __rte_unused)
{
	pair_start(&defaults);
	for (unsigned int round = 1; round <= 3; round++) {
		assert_traffic_flows();
		ctl("error-cqe mlx5_0 tx");
		send_plain(10, 64);
		WAIT_UNTIL((rte_eth_tx_burst(sender, 0, NULL, 0),
			    xstat(sender, "tx_queue_recoveries") == round));
		assert_int_equal(drain(receiver, 0), 0);
		assert_int_equal(xstat(sender, "tx_completion_errors"), 10 * round);
	}
	assert_traffic_flows();
	assert_int_equal(logged("restarting Tx queue 0"), 2);
}

static void
an_rx_queue_recovers_from_an_error_completion(void **state __rte_unused)
{
	for (int scatter = 0; scatter <= 1; scatter++) {
		pair_start(&(struct settings){.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_SCATTER,
					      .pool = scatter ? pool_create(2048, 512) : pool});
		for (unsigned int round = 1; round <= 3; round++) {
			send_plain(5, 1000);
			ctl("error-cqe mlx5_1 rx");
			send_plain(1, 64);
			for (unsigned int i = 0; i < 5; i++)
				expect_plain(1000, i);
			WAIT_UNTIL(drain(receiver, 0) == 0 &&
				   xstat(receiver, "rx_queue_recoveries") == round);
			assert_int_equal(xstat(receiver, "rx_completion_errors"), round);
			for (int lap = 0; lap < 30; lap++)
				assert_traffic_flows();
		}
		ports_detach_all();
	}
}

static void
a_failed_queue_may_be_stopped_before_it_recovers(void **state __rte_unused)
{
	pair_start(&defaults);
	ctl("error-cqe mlx5_1 rx");
	send_plain(1, 64);
	ctl("error-cqe mlx5_0 tx");
	send_plain(7, 64);
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	assert_int_equal(rte_eth_dev_stop(receiver), 0);
	assert_int_equal(xstat(sender, "tx_completion_errors"), 7);
	assert_int_equal(xstat(receiver, "rx_completion_errors"), 1);
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_int_equal(rte_eth_dev_start(receiver), 0);
	assert_traffic_flows();
}

static eth_tx_burst_t
tx_burst_with(uint64_t offloads, struct rte_eth_burst_mode *mode)
{
	assert_int_equal(rte_eth_dev_stop(sender), 0);
	port_configure(sender, &(struct settings){.conf.txmode.offloads = offloads});
	assert_int_equal(rte_eth_dev_start(sender), 0);
	assert_int_equal(rte_eth_tx_burst_mode_get(sender, 0, mode), 0);
	return rte_eth_fp_ops[sender].tx_pkt_burst;
}

static void
tx_offloads_choose_the_burst_function_before_fast_free_does(void **state __rte_unused)
{
	const uint64_t checksum = RTE_ETH_TX_OFFLOAD_IPV4_CKSUM;
	const uint64_t fast_free = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	struct rte_eth_burst_mode base, mode;
	eth_tx_burst_t plain, fast, offloaded;
	bool direct;

	pair_start(&defaults);
	plain = tx_burst_with(0, &base);
	/* The verbs datapath has one burst function for everything. */
	direct = strcmp(base.info, "Verbs") != 0;

	fast = tx_burst_with(fast_free, &mode);
	assert_string_equal(mode.info, base.info);
	assert_int_equal(fast != plain, direct);

	offloaded = tx_burst_with(checksum, &mode);
	assert_memory_equal(mode.info, base.info, strlen(base.info));
	assert_string_equal(mode.info + strlen(base.info), direct ? ", offloads" : "");
	assert_int_equal(offloaded != plain && offloaded != fast, direct);
	assert_true(tx_burst_with(checksum | fast_free, &mode) == offloaded);
}

SUITE(bursts, TEST(every_length_arrives_whole_and_is_counted), TEST(a_chain_may_be_cut_anywhere),
      TEST(the_longest_chain_fits_the_shortest_ring),
      TEST(a_shared_mbuf_is_neither_changed_nor_freed), TEST(sent_mbufs_return_while_the_port_runs),
      TEST(unsendable_packets_are_freed_and_counted_by_cause),
      TEST(a_full_ring_leaves_the_rest_to_the_caller), TEST(reception_resumes_when_mbufs_return),
      TEST(a_scattered_frame_waits_for_mbufs), TEST(a_frame_longer_than_the_buffers_is_counted),
      TEST(jumbo_frames_are_delivered_or_counted_over_100_restarts),
      TEST(packets_that_a_stop_cuts_off_are_counted),
      TEST(packet_types_and_checksum_flags_follow_the_headers),
      TEST(a_tx_queue_recovers_from_an_error_completion),
      TEST(an_rx_queue_recovers_from_an_error_completion),
      TEST(a_failed_queue_may_be_stopped_before_it_recovers),
      TEST(tx_offloads_choose_the_burst_function_before_fast_free_does));
