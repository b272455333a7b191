/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Starting the ports, following their links, and sending. */

#include <rte_cycles.h>
#include <rte_errno.h>

#include "gateway.h"

#define RX_DESCRIPTORS 1024
#define TX_DESCRIPTORS 512
#define MBUF_CACHE 256
#define MAX_IPOIB_MTU 4092
#define WATCHES_PER_S 10
/* A snooping switch forgets a listener after 260 s, and the gateway answers no MLD query. */
#define GROUP_REPORT_INTERVAL_S 60
/* The first can be lost: a subnet manager answers a join before it has programmed the switches. */
#define ANNOUNCEMENTS 3

struct link_state {
	bool is_up;
	unsigned int announcements; /* that are still to be sent, a second apart */
	uint64_t next_report;
};

struct rte_mempool *pool;
static bool has_failed[PORTS];

/* The driver has already logged the cause. */
static int
check(uint16_t port, const char *action, int ret)
{
	if (ret < 0)
		fprintf(stderr, "%s: cannot %s: %s\n", ports[port].name, action,
			rte_strerror(-ret));
	return ret;
}

/* It is made from the MAC address as RFC 4291 says. */
static void
add_link_local_address(struct port *port)
{
	const uint8_t *mac = port->mac.addr_bytes;

	port->addresses[port->address_count++] = (struct prefix){
		.address.s6_addr = {0xfe, 0x80, [8] = mac[0] ^ RTE_ETHER_LOCAL_ADMIN_ADDR, mac[1],
				    mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]},
		.mask.s6_addr32 = {UINT32_MAX, UINT32_MAX},
	};
}

static int
configure(uint16_t port)
{
	struct rte_eth_conf conf = {0};
	struct rte_eth_dev_info info;
	int ret = check(port, "query the port", rte_eth_dev_info_get(port, &info));

	if (ret < 0)
		return ret;
	if (port == INFINIBAND && info.max_mtu > MAX_IPOIB_MTU) {
		fputs("the second port is not InfiniBand: name the Ethernet port first\n", stderr);
		return -EINVAL;
	}
	if (port == ETHERNET && ports[port].mtu > info.max_mtu) {
		fprintf(stderr, "the Ethernet port allows an MTU of %u: lower --ethernet-mtu\n",
			info.max_mtu);
		return -EINVAL;
	}
	ports[port].mtu = RTE_MIN(ports[port].mtu, info.max_mtu);
	ports[port].rx_queues = RTE_MIN(rte_lcore_count(), info.max_rx_queues);
	conf.rxmode.mtu = ports[port].mtu;
	conf.rx_adv_conf.rss_conf.rss_hf =
		(RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP) & info.flow_type_rss_offloads;
	if (conf.rx_adv_conf.rss_conf.rss_hf != 0)
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
	/* Every mbuf is from the one pool, and has one segment and one owner. */
	conf.txmode.offloads = RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE & info.tx_offload_capa;
	/* With link interrupts, ports_watch() reads the link from memory. */
	conf.intr_conf.lsc = (*info.dev_flags & RTE_ETH_DEV_INTR_LSC) != 0;
	conf.intr_conf.rmv = (*info.dev_flags & RTE_ETH_DEV_INTR_RMV) != 0;
	return check(port, "configure the port",
		     rte_eth_dev_configure(port, ports[port].rx_queues, rte_lcore_count(), &conf));
}

static int
start(uint16_t port)
{
	int socket = rte_eth_dev_socket_id(port);
	int ret = configure(port);

	for (uint16_t queue = 0; queue < ports[port].rx_queues && ret == 0; queue++)
		ret = check(
			port, "set an Rx queue up",
			rte_eth_rx_queue_setup(port, queue, RX_DESCRIPTORS, socket, NULL, pool));
	for (unsigned int queue = 0; queue < rte_lcore_count() && ret == 0; queue++)
		ret = check(port, "set a Tx queue up",
			    rte_eth_tx_queue_setup(port, queue, TX_DESCRIPTORS, socket, NULL));
	if (ret == 0)
		ret = check(port, "start the port", rte_eth_dev_start(port));
	return ret < 0 ? ret : check(port, "receive multicast", discovery_listen(port));
}

static int
on_failure(uint16_t port, enum rte_eth_event_type type __rte_unused, void *arg __rte_unused,
	   void *details __rte_unused)
{
	__atomic_store_n(&has_failed[port], true, __ATOMIC_RELAXED);
	return 0;
}

static int
first_start(uint16_t port)
{
	int ret = check(port, "read the MAC address", rte_eth_macaddr_get(port, &ports[port].mac));

	add_link_local_address(&ports[port]);
	rte_eth_dev_callback_register(port, RTE_ETH_EVENT_INTR_RESET, on_failure, NULL);
	rte_eth_dev_callback_register(port, RTE_ETH_EVENT_INTR_RMV, on_failure, NULL);
	return ret < 0 ? ret : start(port);
}

bool
ports_have_failed(void)
{
	return __atomic_load_n(&has_failed[ETHERNET], __ATOMIC_RELAXED) ||
	       __atomic_load_n(&has_failed[INFINIBAND], __ATOMIC_RELAXED);
}

/* No lcore may use the ports meanwhile. A device that is not back yet leaves its port as failed. */
int
ports_recover(void)
{
	for (unsigned int port = 0; port < PORTS; port++) {
		int ret;

		if (!__atomic_exchange_n(&has_failed[port], false, __ATOMIC_RELAXED))
			continue;
		ret = rte_eth_dev_reset(port);
		if (ret == -EAGAIN) {
			__atomic_store_n(&has_failed[port], true, __ATOMIC_RELAXED);
			continue;
		}
		ret = check(port, "reset the port", ret) ?: start(port);
		if (ret < 0)
			return ret;
		printf("%s has been reset\n", ports[port].name);
	}
	return 0;
}

int
ports_start(void)
{
	unsigned int per_lcore =
		PORTS * (RX_DESCRIPTORS + TX_DESCRIPTORS + 4 * BURST_SIZE) + 2 * MBUF_CACHE;
	unsigned int mbufs = rte_lcore_count() * per_lcore + MAX_HELD_PACKETS;
	/* One mbuf holds any frame, even if the partition's MTU is raised later. */
	unsigned int room = RTE_PKTMBUF_HEADROOM + RTE_MAX(ports[ETHERNET].mtu, MAX_IPOIB_MTU) +
			    RTE_CACHE_LINE_SIZE;

	if (rte_eth_dev_count_avail() != PORTS) {
		fprintf(stderr,
			"the gateway needs 2 ports, and EAL found %u: name them as in\n"
			"  --no-pci --vdev net_ibex0,dev=mlx5_0 --vdev net_ibex1,dev=mlx5_2\n",
			rte_eth_dev_count_avail());
		return -ENODEV;
	}
	pool = rte_pktmbuf_pool_create("packets", mbufs, MBUF_CACHE, 0, room, rte_socket_id());
	if (pool == NULL) {
		fprintf(stderr, "no memory for %u mbufs of %u bytes: give EAL more\n", mbufs, room);
		return -ENOMEM;
	}
	return first_start(ETHERNET) ?: first_start(INFINIBAND);
}

void
ports_close(void)
{
	uint16_t port;

	RTE_ETH_FOREACH_DEV(port) {
		rte_eth_dev_stop(port);
		rte_eth_dev_close(port);
	}
	rte_mempool_free(pool);
}

/* The subnet manager sets the partition's MTU, and max_mtu is that while the link is up. */
static bool
follow_partition_mtu(void)
{
	static uint16_t last_seen;
	struct rte_eth_dev_info info;
	uint16_t mtu;

	if (rte_eth_dev_info_get(INFINIBAND, &info) < 0 || info.max_mtu == last_seen)
		return false;
	last_seen = info.max_mtu;
	check(INFINIBAND, "set the MTU", rte_eth_dev_set_mtu(INFINIBAND, info.max_mtu));
	if (rte_eth_dev_get_mtu(INFINIBAND, &mtu) == 0)
		__atomic_store_n(&ports[INFINIBAND].mtu, mtu, __ATOMIC_RELAXED);
	return true;
}

static void
watch(struct worker *worker, uint16_t port, struct link_state *state)
{
	struct rte_eth_link link;
	bool is_up = rte_eth_link_get_nowait(port, &link) == 0 && link.link_status;
	bool changed = is_up != state->is_up;

	state->is_up = is_up;
	if (!is_up) {
		if (changed)
			printf("%s is down\n", ports[port].name);
		return;
	}
	if ((port == INFINIBAND && follow_partition_mtu()) || changed) {
		printf("%s is up, with MTU %u and %u Rx queues\n", ports[port].name, port_mtu(port),
		       ports[port].rx_queues);
		state->announcements = ANNOUNCEMENTS;
		state->next_report = 0;
	}
	if (worker->now < state->next_report)
		return;
	discovery_report_groups(worker, port);
	if (state->announcements > 0) {
		discovery_announce(worker, port);
		state->announcements--;
	}
	state->next_report =
		worker->now +
		rte_get_timer_hz() * (state->announcements > 0 ? 1 : GROUP_REPORT_INTERVAL_S);
}

void
ports_watch(struct worker *worker)
{
	static struct link_state states[PORTS];
	static uint64_t next_watch;

	if (worker->now < next_watch)
		return;
	next_watch = worker->now + rte_get_timer_hz() / WATCHES_PER_S;
	for (unsigned int port = 0; port < PORTS; port++)
		watch(worker, port, &states[port]);
}

/* Return a frame with `length` bytes of payload, all zero, or NULL. */
struct rte_mbuf *
packet_alloc(struct worker *worker, uint16_t length)
{
	struct rte_mbuf *packet = rte_pktmbuf_alloc(pool);

	if (packet == NULL) {
		worker->counters[DROP_NO_MBUF]++;
		return NULL;
	}
	packet->pkt_len = packet->data_len = RTE_ETHER_HDR_LEN + length;
	memset(packet_payload(packet), 0, length);
	return packet;
}

void
port_send(struct worker *worker, uint16_t port, struct rte_mbuf *packet, struct rte_ether_addr to,
	  uint16_t ether_type)
{
	struct rte_ether_hdr *header = packet_ether(packet);

	header->dst_addr = to;
	header->src_addr = ports[port].mac;
	header->ether_type = rte_cpu_to_be_16(ether_type);
	packet->ol_flags = 0;
	rte_eth_tx_buffer(port, worker->queue, worker->tx[port], packet);
}
