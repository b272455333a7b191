/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The cost of forwarding on Ethernet. The drivers under test (DUTs) are net_ibex and stock
 * net_mlx5. They share mlx5_1, each under its own MAC address. The tester is another net_ibex port,
 * at the other end of the cable.
 */

#include <rte_vect.h>

#include "measure.h"
#include "offloads.h"
#include "port.h"
#include "traffic.h"

#define TESTER_NAME "net_ibex0"
#define IBEX_NAME "net_ibex1"
#define MLX5_NAME "0000:f1:00.0"

#define MAX_BYTES_PER_DESCRIPTOR 256

struct ethernet_case {
	struct bench_case spec;
	uint16_t frame_size;
	bool fast_free;
	bool mixed;
	bool scalar;
	enum bench_offloads offloads;
};

static const struct ethernet_case cases[] = {
	{{"64 bytes, burst 32", 32, .instructions.ratio = 0.45, .cycles.ratio = 0.65},
	 .frame_size = 64},
	{{"64 bytes, burst 32, adapter's lines flushed", 32, .cold = true, .cycles.ratio = 0.65},
	 .frame_size = 64},
	{{"64 bytes, burst 32, fast free", 32, .instructions.ratio = 0.50},
	 .frame_size = 64,
	 .fast_free = true},
	{{"64 bytes, burst 8", 8, .instructions.ratio = 0.65}, .frame_size = 64},
	{{"64 bytes, burst 1", 1, .instructions.ratio = 0.65}, .frame_size = 64},
	{{"1,500 bytes, burst 32", 32, .instructions.ratio = 0.65}, .frame_size = 1500},
	{{"64 bytes, burst 32, no compressed CQEs", .burst = 32}, .frame_size = 64, .mixed = true},
	{{"64 bytes, burst 32, both scalar", .burst = 32}, .frame_size = 64, .scalar = true},
	{{"64 bytes, burst 32, Tx checksums", .burst = 32},
	 .frame_size = 64,
	 .offloads = BENCH_CHECKSUMS},
	{{"64 bytes, burst 32, checksums and VLAN", 32, .instructions.ratio = 0.65},
	 .frame_size = 64,
	 .offloads = BENCH_CHECKSUMS_AND_VLAN},
	{{"1,500 bytes, burst 32, TSO in three", 32, .instructions.ratio = 0.65},
	 .frame_size = 1500,
	 .offloads = BENCH_TSO},
};

struct dut {
	struct bench_port port; /* must be first: bench_port_forward() casts the struct */
	struct bench_loop loop;
	struct bench_traffic traffic;
	enum bench_offloads offloads;
};

static struct bench_port tester;
static struct dut duts[2];

static struct rte_ether_hdr
header_for(const struct dut *dut)
{
	return (struct rte_ether_hdr){dut->port.mac, tester.mac, RTE_BE16(RTE_ETHER_TYPE_IPV4)};
}

static int
offer(void *context, unsigned int burst)
{
	struct dut *dut = context;
	struct rte_mbuf *packets[BENCH_MAX_BURST];

	if (rte_pktmbuf_alloc_bulk(tester.pool, packets, burst) < 0)
		return bench_fail("the tester is out of mbufs");
	for (unsigned int i = 0; i < burst; i++) {
		struct rte_ether_hdr *header =
			(void *)rte_pktmbuf_append(packets[i], sizeof(*header) + dut->traffic.size);

		*header = header_for(dut);
		bench_traffic_write(&dut->traffic, header + 1);
		if (dut->offloads == BENCH_CHECKSUMS_AND_VLAN && bench_vlan_insert(&packets[i]) < 0)
			return -1;
	}
	if (rte_eth_tx_burst(tester.id, 0, packets, burst) != burst)
		return bench_fail("the tester cannot send");
	return 0;
}

/* Take a burst from a port, and compare it with what was offered. */
static int
receive_and_check(struct dut *dut, uint16_t port_id, struct rte_mbuf **packets, unsigned int burst)
{
	const struct rte_ether_hdr expected = header_for(dut);
	unsigned int count = rte_eth_rx_burst(port_id, 0, packets, burst);

	if (count != burst)
		return bench_fail("%s: %u of %u packets arrived", dut->loop.name, count, burst);
	for (unsigned int i = 0; i < burst; i++) {
		const struct rte_ether_hdr *header;

		if (dut->offloads == BENCH_CHECKSUMS_AND_VLAN &&
		    bench_vlan_strip(packets[i], port_id == tester.id) < 0)
			return -1;
		header = rte_pktmbuf_mtod(packets[i], void *);
		if (memcmp(header, &expected, sizeof(expected)) != 0 ||
		    bench_traffic_check(&dut->traffic, header + 1,
					packets[i]->pkt_len - sizeof(*header)) < 0)
			return bench_fail("%s changed a frame", dut->loop.name);
	}
	return 0;
}

static int
collect(void *context, unsigned int burst)
{
	struct dut *dut = context;
	struct rte_mbuf *packets[BENCH_MAX_BURST];

	if (dut->offloads == BENCH_TSO)
		return bench_collect_segments(tester.id, &dut->traffic, burst);
	if (receive_and_check(dut, tester.id, packets, burst) < 0)
		return -1;
	rte_pktmbuf_free_bulk(packets, burst);
	return 0;
}

/* Check that the Rx offloads are on: a driver that skipped one would do less work. */
static int
check_offloads(struct dut *dut)
{
	const uint64_t flags =
		RTE_MBUF_F_RX_RSS_HASH | RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	struct rte_mbuf *packets[BENCH_MAX_BURST];

	if (offer(dut, BENCH_MAX_BURST) < 0 || bench_step() < 0 ||
	    receive_and_check(dut, dut->port.id, packets, BENCH_MAX_BURST) < 0)
		return -1;
	for (unsigned int i = 0; i < BENCH_MAX_BURST; i++)
		if (packets[i]->ol_flags != flags || !RTE_ETH_IS_IPV4_HDR(packets[i]->packet_type))
			return bench_fail("%s gave flags 0x%" PRIx64 " and packet type 0x%x",
					  dut->loop.name, packets[i]->ol_flags,
					  packets[i]->packet_type);
	rte_pktmbuf_free_bulk(packets, BENCH_MAX_BURST);
	return 0;
}

static struct bench_port_setup
default_setup(void)
{
	return (struct bench_port_setup){
		.conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS,
		.conf.rxmode.offloads = RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_RSS_HASH,
		.conf.rx_adv_conf.rss_conf.rss_hf = RTE_ETH_RSS_IPV4,
		.rx_descriptors = BENCH_DESCRIPTORS,
		.tx_descriptors = BENCH_DESCRIPTORS,
	};
}

static int
prepare(const struct ethernet_case *wanted)
{
	struct bench_port_setup setup = default_setup();

	if (wanted->fast_free)
		setup.conf.txmode.offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE;
	bench_offloads_configure(wanted->offloads, &setup.conf);
	rte_vect_set_max_simd_bitwidth(wanted->scalar ? RTE_VECT_SIMD_DISABLED :
							RTE_VECT_DEFAULT_SIMD_BITWIDTH);
	for (size_t i = 0; i < RTE_DIM(duts); i++) {
		duts[i].traffic = (struct bench_traffic){
			.size = wanted->frame_size - RTE_ETHER_HDR_LEN,
			.mixed = wanted->mixed,
			.tcp = wanted->offloads == BENCH_TSO,
		};
		duts[i].offloads = wanted->offloads;
		duts[i].loop.forward = bench_offloads_forwarder(wanted->offloads);
		if (bench_port_start(&duts[i].port, &setup) < 0 || check_offloads(&duts[i]) < 0)
			return -1;
	}
	return 0;
}

/* Divide the heap memory that a longer ring adds by the descriptors that it adds. */
static int
measure_descriptor(const char *label, bool rx)
{
	struct bench_port_setup normal = default_setup(), longer = normal;
	double bytes[RTE_DIM(duts)];

	*(rx ? &longer.rx_descriptors : &longer.tx_descriptors) = BENCH_MAX_DESCRIPTORS;
	for (size_t i = 0; i < RTE_DIM(duts); i++) {
		if (bench_port_start(&duts[i].port, &longer) < 0)
			return -1;
		bytes[i] = bench_heap_bytes();
		if (bench_port_start(&duts[i].port, &normal) < 0)
			return -1;
		bytes[i] = (bytes[i] - bench_heap_bytes()) /
			   (BENCH_MAX_DESCRIPTORS - BENCH_DESCRIPTORS);
	}
	bench_print_row(label, bytes[0], bytes[1],
			(struct bench_target){.value = MAX_BYTES_PER_DESCRIPTOR});
	return 0;
}

static int
measure_memory(void)
{
	bench_print_heading("Ethernet, memory besides mbufs: bytes", duts[0].loop.name,
			    duts[1].loop.name);
	if (prepare(&cases[0]) < 0 || bench_measure_growth(&duts[0].loop, &duts[1].loop) < 0 ||
	    measure_descriptor("an Rx descriptor", true) < 0)
		return -1;
	return measure_descriptor("a Tx descriptor", false);
}

static int
open_ports(void)
{
	static const char *const devices[] = {
		"--vdev=" TESTER_NAME ",dev=mlx5_0",
		"--vdev=" IBEX_NAME ",dev=mlx5_1,mac=02:00:00:00:00:01",
		"--allow=" MLX5_NAME BENCH_MLX5_DEVARGS,
		NULL,
	};
	const struct bench_port_setup setup = default_setup();

	for (size_t i = 0; i < RTE_DIM(duts); i++)
		duts[i].loop = (struct bench_loop){i == 0 ? "net_ibex" : "net_mlx5", &duts[i],
						   offer, bench_port_forward, collect};
	if (bench_eal_init(devices) < 0 || bench_port_open(&tester, TESTER_NAME) < 0 ||
	    bench_port_open(&duts[0].port, IBEX_NAME) < 0 ||
	    bench_port_open(&duts[1].port, MLX5_NAME) < 0 || bench_port_start(&tester, &setup) < 0)
		return -1;
	if (rte_eth_promiscuous_enable(tester.id) < 0)
		return bench_fail("the tester cannot be made promiscuous");
	/* net_mlx5 of DPDK 24.11.8 makes no rule for the address of a physical function. */
	duts[1].port.mac.addr_bytes[0] |= RTE_ETHER_GROUP_ADDR;
	if (rte_eth_allmulticast_enable(duts[1].port.id) < 0)
		return bench_fail("net_mlx5 does not take multicast");
	return 0;
}

int
bench_ethernet_loop(struct bench_loop *loop, uint16_t *port_id)
{
	if (open_ports() < 0 || prepare(&cases[0]) < 0)
		return -1;
	*loop = duts[0].loop;
	*port_id = duts[0].port.id;
	return 0;
}

int
bench_ethernet(void)
{
	if (bench_options.pass == BENCH_OUTSIDE)
		return bench_run_in_lab("ethernet", false);
	if (open_ports() < 0)
		return -1;
	bench_print_cost_heading("Ethernet, Rx + Tx", duts[0].loop.name, duts[1].loop.name);
	for (size_t i = 0; i < RTE_DIM(cases); i++)
		if (bench_case_applies(&cases[i].spec) &&
		    (prepare(&cases[i]) < 0 ||
		     bench_measure(&cases[i].spec, &duts[0].loop, &duts[1].loop) < 0))
			return -1;
	return bench_options.pass == BENCH_TIMING ? measure_memory() : 0;
}
