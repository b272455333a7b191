/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * ibex-gateway routes IPv4 and IPv6 between an Ethernet port and an InfiniBand port. It uses only
 * DPDK's own API, because the driver presents Ethernet frames on both.
 *
 * Every lcore is a worker, which takes a packet from its own Rx queues to its own Tx queues. A
 * function that is given an mbuf owns it. The mbuf has one segment, and begins with the Ethernet
 * header under which it arrived until port_send() replaces that.
 */

#ifndef GATEWAY_H
#define GATEWAY_H

#include <netinet/in.h>
#include <stdalign.h>
#include <stdbool.h>
#include <string.h>

#include <rte_ethdev.h>
#include <rte_ip.h>

#define BURST_SIZE 32
#define MAX_ADDRESSES 16
#define MAX_HELD_PACKETS 4096
#define DEFAULT_HOP_LIMIT 64

/* These are ethdev's port numbers. */
enum {
	ETHERNET,
	INFINIBAND,
	PORTS
};

/* main.c has the name and the meaning of each. */
enum counter {
	FORWARDED,
	FRAGMENTED,
	CONSUMED,
	ICMP_ERRORS,
	ICMP_RATE_LIMITED,
	DROP_MALFORMED,
	DROP_UNSUPPORTED,
	DROP_NOT_ROUTABLE,
	DROP_NO_ROUTE,
	DROP_HOP_LIMIT,
	DROP_TOO_BIG,
	DROP_UNRESOLVED,
	DROP_HOLD_FULL,
	DROP_NO_MBUF,
	DROP_TX_FULL,
	COUNTERS
};

/* An IPv4 address is kept as ::ffff:a.b.c.d, so that one table serves both versions. */
struct prefix {
	struct in6_addr address;
	struct in6_addr mask;
};

struct route {
	struct prefix prefix;
	struct in6_addr next_hop; /* unspecified if the prefix is on the link */
	uint16_t port;
};

struct port {
	const char *name;
	struct rte_ether_addr mac;
	uint16_t mtu; /* The main lcore may change it at any time: use port_mtu(). */
	uint16_t rx_queues;
	unsigned int address_count;
	struct prefix addresses[MAX_ADDRESSES + 1]; /* One more is the link-local address. */
};

struct worker {
	alignas(RTE_CACHE_LINE_SIZE) uint16_t queue;
	uint64_t now; /* in timer cycles, read once a round */
	uint64_t icmp_paid_until;
	struct rte_eth_dev_tx_buffer *tx[PORTS];
	uint64_t counters[COUNTERS];
};

extern struct port ports[PORTS];
extern struct rte_mempool *pool;
extern unsigned int neighbor_lifetime_s;

/* config.c */
int config_parse(int argc, char **argv);
void config_usage(FILE *file);

/* route.c */
bool prefix_covers(const struct prefix *prefix, const struct in6_addr *address);
int route_add(const struct route *route);
const struct route *route_find(const struct in6_addr *destination);
bool address_is_on_link(uint16_t port, const struct in6_addr *address);
bool address_is_ours(uint16_t port, const struct in6_addr *address);
bool address_is_routable(const struct in6_addr *address);
const struct in6_addr *address_towards(uint16_t port, const struct in6_addr *peer);

/* port.c */
int ports_start(void);
bool ports_have_failed(void);
int ports_recover(void);
void ports_close(void);
void ports_watch(struct worker *worker);
struct rte_mbuf *packet_alloc(struct worker *worker, uint16_t length);
void port_send(struct worker *worker, uint16_t port, struct rte_mbuf *packet,
	       struct rte_ether_addr to, uint16_t ether_type);

/* forward.c */
void forward_input(struct worker *worker, struct rte_mbuf *packet);
void forward_output(struct worker *worker, struct rte_mbuf *packet, uint16_t port,
		    struct rte_ether_addr to);

/* icmp.c */
enum icmp_error {
	ERROR_NO_ROUTE,
	ERROR_NO_HOST,
	ERROR_HOP_LIMIT,
	ERROR_TOO_BIG
};

void icmp4_input(struct worker *worker, struct rte_mbuf *packet);
void icmp6_input(struct worker *worker, struct rte_mbuf *packet);
void icmp_reject(struct worker *worker, struct rte_mbuf *packet, enum icmp_error error,
		 uint16_t mtu);
void icmp6_finish(struct rte_mbuf *packet, struct in6_addr from, struct in6_addr to,
		  uint8_t hop_limit);

/* discovery.c */
void arp_input(struct worker *worker, struct rte_mbuf *packet);
void nd_input(struct worker *worker, struct rte_mbuf *packet);
void discovery_solicit(struct worker *worker, uint16_t port, const struct in6_addr *target,
		       const struct rte_ether_addr *known);
void discovery_announce(struct worker *worker, uint16_t port);
void discovery_report_groups(struct worker *worker, uint16_t port);
int discovery_listen(uint16_t port);

/* neighbor.c */
enum claim {
	CLAIM_CREATES, /* The neighbour asked for us, so we will probably need it. */
	CLAIM_REPLACES,
	CLAIM_FILLS, /* It does not replace another MAC address. */
};

int neighbors_create(void);
void neighbors_destroy(void);
void neighbors_rest(const struct worker *worker);
void neighbors_age(struct worker *worker);
void neighbor_send(struct worker *worker, struct rte_mbuf *packet, uint16_t port,
		   const struct in6_addr *next_hop);
void neighbor_learn(struct worker *worker, uint16_t port, const struct in6_addr *address,
		    struct rte_ether_addr mac, enum claim claim);

static inline struct in6_addr
address_from_ipv4(rte_be32_t address)
{
	return (struct in6_addr){.s6_addr32 = {0, 0, RTE_BE32(0xffff), address}};
}

/* A header's address is not aligned, and its type differs between DPDK releases. */
static inline struct in6_addr
address_from_ipv6(const void *field)
{
	struct in6_addr address;

	memcpy(&address, field, sizeof(address));
	return address;
}

static inline bool
address_is_ipv4(const struct in6_addr *address)
{
	return IN6_IS_ADDR_V4MAPPED(address);
}

static inline uint16_t
port_mtu(uint16_t port)
{
	return __atomic_load_n(&ports[port].mtu, __ATOMIC_RELAXED);
}

static inline struct rte_ether_hdr *
packet_ether(const struct rte_mbuf *packet)
{
	return rte_pktmbuf_mtod(packet, struct rte_ether_hdr *);
}

static inline bool
packet_is_ipv4(const struct rte_mbuf *packet)
{
	return packet_ether(packet)->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4);
}

/* The payload is what follows the Ethernet header. */
static inline void *
packet_payload(const struct rte_mbuf *packet)
{
	return packet_ether(packet) + 1;
}

static inline uint16_t
packet_length(const struct rte_mbuf *packet)
{
	return packet->data_len - RTE_ETHER_HDR_LEN;
}

static inline void
packet_free(struct worker *worker, struct rte_mbuf *packet, enum counter reason)
{
	worker->counters[reason]++;
	rte_pktmbuf_free(packet);
}

#endif
