/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The cost of sending when the Tx queue's cached memory region (MR) never matches.
 *
 * Each packet is an external buffer in the next of many MRs, so the driver must look up an lkey
 * for every packet. Only rte_eth_tx_burst() is measured. The two cases differ in nothing but the
 * number of MRs, so any difference between them is growth of the lookup.
 */

#include <rte_dev.h>
#include <rte_errno.h>

#include "measure.h"
#include "port.h"
#include "traffic.h"

#define SENDER_NAME "net_ibex0"
#define RECEIVER_NAME "net_ibex1"

/* A device holds 4,096 MRs. DPDK's heap and the ports' mempools take a few of them. */
#define MAX_MRS 4090
#define MR_SIZE RTE_PGSIZE_4K
/* The gap after each MR keeps the driver from treating neighbours as one range. */
#define MR_STRIDE (2 * MR_SIZE)
#define FRAME_SIZE 64

struct lkey_case {
	struct bench_case spec;
	unsigned int mrs;
};

/* MRs are only added, so the cases must be in ascending order. */
static const struct lkey_case cases[] = {
	{{"5 regions", BENCH_MAX_BURST, .batches = 11}, 5},
	{{"4,090 regions", BENCH_MAX_BURST, .batches = 11}, MAX_MRS},
};

static struct bench_port sender, receiver;
static struct bench_traffic traffic = {.size = FRAME_SIZE - RTE_ETHER_HDR_LEN};
static struct rte_mbuf *offered[BENCH_MAX_BURST];
static char *area;
static unsigned int mr_count, next_mr;

static void
keep_buffer(void *buffer __rte_unused, void *context __rte_unused)
{
}

static int
offer(void *context __rte_unused, unsigned int burst)
{
	static struct rte_mbuf_ext_shared_info shared = {.free_cb = keep_buffer, .refcnt = 1};

	if (rte_pktmbuf_alloc_bulk(sender.pool, offered, burst) < 0)
		return bench_fail("the sender is out of mbufs");
	rte_mbuf_ext_refcnt_update(&shared, burst);
	for (size_t i = 0; i < burst; i++) {
		/* A burst may visit an MR several times, so each packet has its own offset. */
		struct rte_ether_hdr *header =
			(void *)(area + next_mr++ % mr_count * MR_STRIDE + i * FRAME_SIZE);

		*header = (struct rte_ether_hdr){receiver.mac, sender.mac,
						 RTE_BE16(RTE_ETHER_TYPE_IPV4)};
		bench_traffic_write(&traffic, header + 1);
		rte_pktmbuf_attach_extbuf(offered[i], header, (uintptr_t)header, FRAME_SIZE,
					  &shared);
		offered[i]->pkt_len = offered[i]->data_len = FRAME_SIZE;
	}
	return 0;
}

static unsigned int
send_offered(void *context __rte_unused)
{
	return rte_eth_tx_burst(sender.id, 0, offered, BENCH_MAX_BURST);
}

static int
collect(void *context __rte_unused, unsigned int burst)
{
	struct rte_mbuf *packets[BENCH_MAX_BURST];
	unsigned int count = rte_eth_rx_burst(receiver.id, 0, packets, burst);
	int ret = count == burst ? 0 : bench_fail("%u of %u packets arrived", count, burst);

	for (unsigned int i = 0; ret == 0 && i < count; i++)
		ret = bench_traffic_check(
			&traffic, rte_pktmbuf_mtod_offset(packets[i], void *, RTE_ETHER_HDR_LEN),
			packets[i]->pkt_len - RTE_ETHER_HDR_LEN);
	rte_pktmbuf_free_bulk(packets, count);
	return ret;
}

static int
prepare(const struct lkey_case *wanted)
{
	const struct bench_port_setup setup = {
		.rx_descriptors = BENCH_DESCRIPTORS,
		.tx_descriptors = BENCH_DESCRIPTORS,
	};
	struct rte_eth_dev_info info;

	if (bench_port_start(&sender, &setup) < 0 || bench_port_start(&receiver, &setup) < 0)
		return -1;
	if (rte_eth_dev_info_get(sender.id, &info) < 0)
		return bench_fail("cannot find the sender's device");
	for (; mr_count < wanted->mrs; mr_count++)
		if (rte_dev_dma_map(info.device, area + mr_count * MR_STRIDE, 0, MR_SIZE) < 0)
			return bench_fail("cannot map region %u: %s", mr_count,
					  rte_strerror(rte_errno));
	next_mr = 0;
	return 0;
}

int
bench_lkey(void)
{
	static const char *const devices[] = {"--no-pci", "--vdev=" SENDER_NAME ",dev=mlx5_0",
					      "--vdev=" RECEIVER_NAME ",dev=mlx5_1", NULL};
	static const struct bench_loop loop = {"net_ibex", NULL, offer, send_offered, collect};

	if (bench_options.pass == BENCH_OUTSIDE)
		return bench_run_in_lab("lkey", false);
	if (bench_eal_init(devices) < 0 || bench_port_open(&sender, SENDER_NAME) < 0 ||
	    bench_port_open(&receiver, RECEIVER_NAME) < 0)
		return -1;
	area = bench_map_huge_pages(MAX_MRS * MR_STRIDE);
	if (area == NULL || rte_extmem_register(area, MAX_MRS * MR_STRIDE, NULL, 0, MR_SIZE) < 0)
		return bench_fail("no memory for the regions");
	bench_print_cost_heading("Tx with an lkey lookup", loop.name, "");
	for (size_t i = 0; i < RTE_DIM(cases); i++)
		if (prepare(&cases[i]) < 0 || bench_measure(&cases[i].spec, &loop, NULL) < 0)
			return -1;
	return 0;
}
