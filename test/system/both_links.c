/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A program for each way of linking, in C and in C++. Port 0 is cabled to port 1, and ports 2 and
 * 3 are on one fabric. It sends broadcasts from port 0, forwards them from port 1 to port 2, checks
 * them on port 3, and then waits for a line of input.
 *
 * As C it calls nothing of ibex. As C++ it includes every public header and calls both libraries.
 */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_ip.h>

#ifdef __cplusplus
#include <rte_ibmgmt.h>
#include <rte_ibmgmt_counters.h>
#include <rte_ibmgmt_guid.h>
#include <rte_ibmgmt_mad.h>
#include <rte_ibmgmt_queue.h>
#include <rte_ibmgmt_sriov.h>
#include <rte_ibmgmt_sweep.h>
#include <rte_pmd_ibex.h>
#endif

#define PORTS 4
#define PACKETS 32
#define DEADLINE_S 60
/* RFC 3692 sets this protocol aside for tests. */
#define PROTOCOL 253

#define REQUIRE(condition) \
	do { \
		if (!(condition)) \
			rte_exit(EXIT_FAILURE, "line %d: %s\n", __LINE__, #condition); \
	} while (0)

struct frame {
	struct rte_ether_hdr ether;
	struct rte_ipv4_hdr ip;
	uint8_t payload[64];
};

static uint64_t deadline;

static void
start_port(uint16_t port, struct rte_mempool *pool)
{
	static struct rte_eth_conf conf;
	struct rte_eth_dev_info info;
	struct rte_eth_link link;

	REQUIRE(rte_eth_dev_info_get(port, &info) == 0);
	REQUIRE(strcmp(info.driver_name, "net_ibex") == 0);
	REQUIRE(rte_eth_dev_configure(port, 1, 1, &conf) == 0);
	REQUIRE(rte_eth_rx_queue_setup(port, 0, 0, rte_socket_id(), NULL, pool) == 0);
	REQUIRE(rte_eth_tx_queue_setup(port, 0, 0, rte_socket_id(), NULL) == 0);
	REQUIRE(rte_eth_dev_start(port) == 0);
	do {
		REQUIRE(rte_get_timer_cycles() < deadline);
		REQUIRE(rte_eth_link_get_nowait(port, &link) == 0);
		rte_delay_us_sleep(1000);
	} while (link.link_status == RTE_ETH_LINK_DOWN);
}

static struct rte_mbuf *
receive(uint16_t port)
{
	struct rte_mbuf *packet;

	while (rte_eth_rx_burst(port, 0, &packet, 1) == 0) {
		REQUIRE(rte_get_timer_cycles() < deadline);
		rte_delay_us_sleep(100);
	}
	return packet;
}

static void
pass_packet(struct rte_mempool *pool, uint8_t serial)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(pool);
	struct frame sent;

	memset(&sent, 0, sizeof(sent));
	memset(&sent.ether.dst_addr, 0xff, sizeof(sent.ether.dst_addr));
	REQUIRE(rte_eth_macaddr_get(2, &sent.ether.src_addr) == 0);
	sent.ether.ether_type = rte_cpu_to_be_16(RTE_ETHER_TYPE_IPV4);
	sent.ip.version_ihl = RTE_IPV4_VHL_DEF;
	sent.ip.total_length = rte_cpu_to_be_16(sizeof(sent) - sizeof(sent.ether));
	sent.ip.next_proto_id = PROTOCOL;
	sent.ip.dst_addr = UINT32_MAX;
	memset(sent.payload, serial, sizeof(sent.payload));
	REQUIRE(packet != NULL);
	memcpy(rte_pktmbuf_append(packet, sizeof(sent)), &sent, sizeof(sent));
	REQUIRE(rte_eth_tx_burst(0, 0, &packet, 1) == 1);

	packet = receive(1);
	REQUIRE(rte_eth_tx_burst(2, 0, &packet, 1) == 1);

	packet = receive(3);
	REQUIRE(packet->data_len == sizeof(sent));
	REQUIRE(memcmp(rte_pktmbuf_mtod(packet, struct frame *)->payload, sent.payload,
		       sizeof(sent.payload)) == 0);
	rte_pktmbuf_free(packet);
}

int
main(int argc, char **argv)
{
	struct rte_mempool *pool;

	REQUIRE(rte_eal_init(argc, argv) >= 0);
	REQUIRE(rte_eth_dev_count_avail() == PORTS);
	deadline = rte_get_timer_cycles() + DEADLINE_S * rte_get_timer_hz();
	pool = rte_pktmbuf_pool_create("packets", 8191, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
				       rte_socket_id());
	REQUIRE(pool != NULL);
	for (uint16_t port = 0; port < PORTS; port++)
		start_port(port, pool);
	for (uint8_t serial = 0; serial < PACKETS; serial++)
		pass_packet(pool, serial);
#ifdef __cplusplus
	struct rte_pmd_ibex_link_address address;
	struct rte_ibmgmt_port *handle;

	REQUIRE(rte_pmd_ibex_link_address_get(2, &address, NULL) == 0);
	REQUIRE(rte_ibmgmt_port_open("mlx5_2", 0, &handle, NULL) == 0);
	rte_ibmgmt_port_close(handle);
#endif
	printf("Forwarded %d packets\n", PACKETS);
	getchar();
	for (uint16_t port = 0; port < PORTS; port++) {
		REQUIRE(rte_eth_dev_stop(port) == 0);
		REQUIRE(rte_eth_dev_close(port) == 0);
	}
	return rte_eal_cleanup();
}
