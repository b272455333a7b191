/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * usage: bad-key EAL_OPTION...
 *
 * Send a packet with a wrong lkey on port 0, and check that the Tx queue recovers. The driver never
 * produces a wrong lkey, so this program wraps the memory registration and corrupts one MR's lkey.
 */

#include <err.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

#include <rte_ethdev.h>
#include <rte_ip.h>

#define PORT 0
#define FRAME_LENGTH 512
#define PAGE 4096
#define PATIENCE_MS 20000
#define SETTLE_MS 200
/* Only the lkey's low byte is changed. The rest is an index, and could name another MR. */
#define KEY_VARIANT 0xff

#define REQUIRE(condition) ((condition) ? (void)0 : errx(EXIT_FAILURE, "%s", #condition))
#define AWAIT(condition) \
	for (int waited = 0; !(condition); waited++) \
	waited < PATIENCE_MS ? pass_a_millisecond() : errx(EXIT_FAILURE, "never %s", #condition)

static _Alignas(PAGE) uint8_t spoilt[PAGE];
static struct rte_mempool *pool;

#undef ibv_reg_mr
struct ibv_mr *
ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct ibv_mr *mr = ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, access);

	if (mr != NULL && addr == spoilt)
		mr->lkey ^= KEY_VARIANT;
	return mr;
}

/* The driver reads completions only in bursts, so this calls them while it waits. */
static void
pass_a_millisecond(void)
{
	rte_eth_tx_burst(PORT, 0, NULL, 0);
	rte_delay_us_sleep(1000);
}

static uint64_t
xstat(const char *name)
{
	uint64_t id, value;

	REQUIRE(rte_eth_xstats_get_id_by_name(PORT, name, &id) == 0 &&
		rte_eth_xstats_get_by_id(PORT, &id, &value, 1) == 1);
	return value;
}

static bool
link_is_up(void)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(PORT, &link) == 0 && link.link_status == RTE_ETH_LINK_UP;
}

/* Broadcast the IP protocol for experiments, which both link types carry and no host uses. */
static void
send_frame(struct rte_mbuf *packet)
{
	struct rte_ether_hdr *ether = (void *)rte_pktmbuf_append(packet, FRAME_LENGTH);
	struct rte_ipv4_hdr *ip = (void *)(ether + 1);

	memset(ether, 0, FRAME_LENGTH);
	memset(&ether->dst_addr, UINT8_MAX, sizeof(ether->dst_addr));
	REQUIRE(rte_eth_macaddr_get(PORT, &ether->src_addr) == 0);
	ether->ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	*ip = (struct rte_ipv4_hdr){.version_ihl = RTE_IPV4_VHL_DEF,
				    .total_length = RTE_BE16(FRAME_LENGTH - sizeof(*ether)),
				    .time_to_live = 1,
				    .next_proto_id = 253,
				    .dst_addr = UINT32_MAX};
	ip->hdr_checksum = rte_ipv4_cksum(ip);
	AWAIT(rte_eth_tx_burst(PORT, 0, &packet, 1) == 1);
}

static void
keep_buffer(void *buffer __rte_unused, void *context __rte_unused)
{
}

int
main(int argc, char **argv)
{
	static struct rte_mbuf_ext_shared_info shared = {.free_cb = keep_buffer, .refcnt = 1};
	struct rte_eth_dev_info info;
	struct rte_mbuf *packet;

	REQUIRE(rte_eal_init(argc, argv) >= 0 && rte_eth_dev_info_get(PORT, &info) == 0);
	pool = rte_pktmbuf_pool_create("pool", 4095, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       SOCKET_ID_ANY);
	REQUIRE(pool != NULL && rte_eth_dev_configure(PORT, 0, 1, &(struct rte_eth_conf){0}) == 0);
	REQUIRE(rte_eth_tx_queue_setup(PORT, 0, 0, SOCKET_ID_ANY, NULL) == 0);
	REQUIRE(rte_extmem_register(spoilt, PAGE, NULL, 0, PAGE) == 0);
	REQUIRE(rte_eth_dev_start(PORT) == 0 && rte_dev_dma_map(info.device, spoilt, 0, PAGE) == 0);
	AWAIT(link_is_up());

	packet = rte_pktmbuf_alloc(pool);
	rte_pktmbuf_attach_extbuf(packet, spoilt, 0, PAGE, &shared);
	send_frame(packet);
	AWAIT(xstat("tx_queue_recoveries") == 1);
	AWAIT(xstat("tx_completion_errors") == 1);

	send_frame(rte_pktmbuf_alloc(pool));
	for (int i = 0; i < SETTLE_MS; i++)
		pass_a_millisecond();
	/* The stop counts any unsent packet as an error, so the count below is final. */
	REQUIRE(rte_eth_dev_stop(PORT) == 0);
	REQUIRE(xstat("tx_errors") == 1 && xstat("tx_queue_recoveries") == 1);
	REQUIRE(rte_eth_dev_close(PORT) == 0);
	return rte_eal_cleanup();
}
