/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Sends from port 0 to port 1 out of huge pages that DPDK maps and unmaps while both ports run.
 * The arguments are the EAL's. Each round gets the addresses of the one before, on other pages, so
 * a key that outlived its memory would send the old bytes.
 */

#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_ip.h>
#include <rte_malloc.h>

#define SENDER 0
#define RECEIVER 1
#define DESCRIPTORS 64
#define ROUNDS 3
#define PLUGGED_BYTES (16 << 20)
#define FRAME_SIZE 512
#define DEADLINE_S 60
#define PROTOCOL_FOR_TESTS 253 /* RFC 3692 */

#define REQUIRE(condition) \
	((condition) ? (void)0 : rte_exit(EXIT_FAILURE, "line %d: %s\n", __LINE__, #condition))

static struct rte_mempool *lasting_pool;

static void
pause_until(uint64_t deadline)
{
	REQUIRE(rte_get_timer_cycles() < deadline);
	rte_delay_us_sleep(1000);
}

static uint64_t
new_deadline(void)
{
	return rte_get_timer_cycles() + DEADLINE_S * rte_get_timer_hz();
}

/* Pages that the kernel still has pinned for a key are not free. */
static long
free_huge_pages(void)
{
	FILE *file = fopen("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages", "re");
	char text[32];

	REQUIRE(file != NULL && fgets(text, sizeof(text), file) != NULL);
	fclose(file);
	return strtol(text, NULL, 10);
}

static void
start_port(uint16_t port)
{
	const struct rte_eth_conf conf = {0};

	REQUIRE(rte_eth_dev_configure(port, 1, 1, &conf) == 0);
	REQUIRE(rte_eth_rx_queue_setup(port, 0, DESCRIPTORS, 0, NULL, lasting_pool) == 0);
	REQUIRE(rte_eth_tx_queue_setup(port, 0, DESCRIPTORS, 0, NULL) == 0);
	REQUIRE(rte_eth_dev_start(port) == 0);
}

static void
await_link(uint16_t port)
{
	uint64_t deadline = new_deadline();
	struct rte_eth_link link;

	while (rte_eth_link_get_nowait(port, &link) < 0 || link.link_status != RTE_ETH_LINK_UP)
		pause_until(deadline);
}

/* Write an IPv4 broadcast, which both link types carry. Each call gives a different payload. */
static void
write_frame(uint8_t *frame)
{
	static uint8_t serial;
	const struct rte_ether_hdr ether = {
		.dst_addr = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}},
		.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4),
	};
	const struct rte_ipv4_hdr ip = {
		.version_ihl = RTE_IPV4_VHL_DEF,
		.total_length = RTE_BE16(FRAME_SIZE - sizeof(ether)),
		.next_proto_id = PROTOCOL_FOR_TESTS,
		.dst_addr = RTE_BE32(INADDR_BROADCAST),
	};

	memset(frame, ++serial, FRAME_SIZE);
	memcpy(frame, &ether, sizeof(ether));
	memcpy(frame + sizeof(ether), &ip, sizeof(ip));
}

static void
send_and_compare(struct rte_mbuf *packet)
{
	uint64_t deadline = new_deadline();
	uint8_t frame[FRAME_SIZE];
	struct rte_mbuf *received;

	write_frame(frame);
	memcpy(rte_pktmbuf_append(packet, FRAME_SIZE), frame, FRAME_SIZE);
	REQUIRE(rte_eth_tx_burst(SENDER, 0, &packet, 1) == 1);
	while (rte_eth_rx_burst(RECEIVER, 0, &received, 1) == 0)
		pause_until(deadline);
	REQUIRE(received->data_len == FRAME_SIZE);
	REQUIRE(memcmp(rte_pktmbuf_mtod_offset(received, void *, RTE_ETHER_HDR_LEN),
		       frame + RTE_ETHER_HDR_LEN, FRAME_SIZE - RTE_ETHER_HDR_LEN) == 0);
	rte_pktmbuf_free(received);
}

static struct rte_mbuf *
new_packet(struct rte_mempool *pool)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(pool);

	REQUIRE(packet != NULL);
	return packet;
}

/* The Tx ring keeps mbufs until later ones push them out. */
static void
flush_tx_ring(void)
{
	for (unsigned int i = 0; i < DESCRIPTORS; i++)
		send_and_compare(new_packet(lasting_pool));
}

static void
send_from_new_pool(long pages_before)
{
	struct rte_mempool *pool =
		rte_pktmbuf_pool_create("plugged", PLUGGED_BYTES / RTE_MBUF_DEFAULT_BUF_SIZE, 0, 0,
					RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);

	REQUIRE(pool != NULL && free_huge_pages() < pages_before);
	send_and_compare(new_packet(pool));
	flush_tx_ring();
	REQUIRE(rte_mempool_full(pool));
	rte_mempool_free(pool);
}

/* These buffers are in no mempool, so the driver learns of them only from the heap's events. */
static void
send_from_new_heap_memory(long pages_before)
{
	static const size_t offsets[] = {0, RTE_PGSIZE_2M - FRAME_SIZE / 2,
					 PLUGGED_BYTES - FRAME_SIZE};
	char *memory = rte_malloc("plugged", PLUGGED_BYTES, RTE_PGSIZE_2M);
	struct rte_mbuf_ext_shared_info shared = {.refcnt = 1};

	REQUIRE(memory != NULL && free_huge_pages() < pages_before);
	for (size_t i = 0; i < RTE_DIM(offsets); i++) {
		struct rte_mbuf *packet = new_packet(lasting_pool);

		rte_mbuf_ext_refcnt_update(&shared, 1);
		rte_pktmbuf_attach_extbuf(packet, memory + offsets[i], RTE_BAD_IOVA, FRAME_SIZE,
					  &shared);
		send_and_compare(packet);
	}
	flush_tx_ring();
	REQUIRE(rte_mbuf_ext_refcnt_read(&shared) == 1);
	rte_free(memory);
}

int
main(int argc, char **argv)
{
	long pages;

	REQUIRE(rte_eal_init(argc, argv) >= 0);
	lasting_pool = rte_pktmbuf_pool_create("lasting", 8 * DESCRIPTORS, 0, 0,
					       RTE_MBUF_DEFAULT_BUF_SIZE, SOCKET_ID_ANY);
	REQUIRE(lasting_pool != NULL);
	start_port(SENDER);
	start_port(RECEIVER);
	await_link(SENDER);
	await_link(RECEIVER);

	pages = free_huge_pages();
	for (unsigned int round = 0; round < ROUNDS; round++) {
		send_from_new_pool(pages);
		REQUIRE(free_huge_pages() == pages);
		send_from_new_heap_memory(pages);
		REQUIRE(free_huge_pages() == pages);
	}
	REQUIRE(rte_eth_dev_stop(SENDER) == 0 && rte_eth_dev_stop(RECEIVER) == 0);
	printf("%d rounds passed\n", ROUNDS);
	return rte_eal_cleanup() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
