/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The application's own addresses, as its ARP and ND packets show them. ipoib_local.c learns them
 * and chooses the link address that each peer is given. ipoib_announce.c tells peers when that has
 * changed, and ipoib_bond.c moves them between ports. All of this runs under the IPoIB lock.
 *
 * A peer "holds" an IP address if the port has sent it a link address for that by unicast. Peers
 * are "spread" if they are given the link addresses of different Rx queues.
 */

#ifndef IPOIB_LOCAL_H
#define IPOIB_LOCAL_H

#include <sys/queue.h>

#include <rte_mbuf.h>

#include "flow/ibex_rss.h"
#include "ipoib/proto/ipoib_claim.h"
#include "ipoib_table.h"

#define IPOIB_MAX_LOCAL_MACS 1024
#define IPOIB_MAX_LOCAL_IPS 2048
#define IPOIB_RECENT_REQUESTS 512
#define IPOIB_RECENT_PROBES 16

struct ipoib_local_ip {
	struct in6_addr ip;
	uint32_t seen_s; /* when the application last claimed it */
	struct rte_ether_addr mac;
	uint16_t hash; /* never 0 */
	uint8_t broadcasts; /* announcements that are still to be sent to all hosts, and a probe */
	bool is_router : 1;
	bool is_held : 1; /* Some peer has been given a link address for it by unicast. */
	bool must_spread : 1; /* Those peers must be told theirs again. */
	bool is_elsewhere : 1; /* Another host or port has claimed it since the application did. */
};

/* A multicast request of the application, whose target could not be given its own Rx queue. */
struct ipoib_request {
	struct in6_addr own;
	struct in6_addr target;
	uint32_t sent_s;
	uint16_t mac_index;
	uint8_t repeats;
	bool is_open; /* No reply has arrived. */
};

/* An address that another host is about to take (RFC 5227). */
struct ipoib_probe {
	rte_be32_t ip;
	uint32_t until_s;
};

struct ipoib_local {
	/* The MACs themselves are in struct ipoib, for the bursts. */
	uint16_t mac_count;
	uint32_t mac_seen_s[IPOIB_MAX_LOCAL_MACS];

	unsigned int ip_count;
	struct ipoib_local_ip ips[IPOIB_MAX_LOCAL_IPS];

	/* The port's RETA. Each entry is the first if RSS is off. */
	uint8_t reta[IBEX_RSS_MAX_RETA_SIZE];
	bool is_spread; /* Its entries differ. */
	uint16_t next_turn;

	unsigned int next_request;
	struct ipoib_request requests[IPOIB_RECENT_REQUESTS];
	unsigned int next_probe;
	struct ipoib_probe probes[IPOIB_RECENT_PROBES];

	/* These belong to ipoib_announce.c. A cursor of 0 stands for no round under way. */
	bool has_broadcasts;
	bool awaits_poll; /* The application has not polled the port since the last probe. */
	unsigned int next_ip;
	uint64_t next_round_ms;
	ipoib_index_t next_holder;
	uint64_t announcements;
};

struct ipoib_bond {
	LIST_ENTRY(ipoib) next;
	uint64_t next_check_ms;
	/* Until then, the Rx rings may hold packets from before a takeover. */
	uint64_t stale_until_ms;
	uint64_t polled_ms; /* when the application was last seen to poll the port */
	struct rte_ether_addr last_source; /* of the frames on the slow path */
	/* Copies of Tx frames whose destination only another port may know. */
	unsigned int stray_count;
	struct rte_mbuf *strays[UINT8_MAX];
};

struct ipoib;

/* ipoib_local.c */

/* Returns the index of a local MAC, or -ENOENT. */
int ipoib_local_find_mac(const struct ipoib *ipoib, const struct rte_ether_addr *mac);
/* Returns the entry of an IP address, or NULL. The second adds one if need be. */
struct ipoib_local_ip *ipoib_local_find_ip(struct ipoib *ipoib, const struct in6_addr *ip);
struct ipoib_local_ip *ipoib_local_get_ip(struct ipoib *ipoib, const struct in6_addr *ip);
/*
 * Learn from an ARP or ND packet that is about to be translated for the wire, and set the
 * translator's local address for it. This may change the packet. Returns 0 or -ENOSPC.
 */
int ipoib_local_on_send(struct ipoib *ipoib, const struct rte_ether_hdr *frame,
			struct ipoib_packet *packet, bool by_application);
/* The same for one that has been received and translated. Returns -EALREADY if it is the
 * application's own. */
int ipoib_local_on_receive(struct ipoib *ipoib, const struct rte_ether_hdr *frame,
			   struct ipoib_packet *packet);
/* Change the port's own MAC. */
void ipoib_local_set_mac(struct ipoib *ipoib, const struct rte_ether_addr *mac, bool promiscuous);
/* Act on a new RSS configuration. */
void ipoib_local_poll(struct ipoib *ipoib);

/* ipoib_announce.c */

/* A link address has changed. Once the link is up, all hosts are told of every local address. */
void ipoib_announce_all(struct ipoib *ipoib);
/* The same for one address. */
void ipoib_announce_address(struct ipoib *ipoib, struct ipoib_local_ip *entry, bool probes_first);
/* Tell the peers that hold this address, or any if it is NULL, their own link addresses for it. */
void ipoib_announce_to_holders(struct ipoib *ipoib, struct ipoib_local_ip *local);
/* Send one announcement now. `to` is a neighbour's MAC, or NULL for all hosts. */
void ipoib_announce(struct ipoib *ipoib, const struct ipoib_local_ip *local,
		    const struct rte_ether_addr *to);
void ipoib_announce_poll(struct ipoib *ipoib);

/* ipoib_bond.c */

/* Whether the application has sent this claim itself, through another member of the port's bond. */
bool ipoib_bond_is_own_claim(struct ipoib *ipoib, const struct ipoib_claim *claim);
/* Returns whether the application has polled the port since the last call. */
bool ipoib_bond_look_for_polls(struct ipoib *ipoib);
/* The caller of the others holds no IPoIB lock. */
void ipoib_bond_open(struct ipoib *ipoib);
void ipoib_bond_close(struct ipoib *ipoib);
void ipoib_bond_poll(struct ipoib *ipoib);

#endif /* IPOIB_LOCAL_H */
