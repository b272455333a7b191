/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Where packets can go: neighbours and groups, and the map that finds them. One thread at a time
 * writes. Bursts read without a lock, between ipoib_table_enter() and ipoib_table_exit().
 */

#ifndef IPOIB_TABLE_H
#define IPOIB_TABLE_H

#include <stdalign.h>

#include <infiniband/mlx5dv.h>

#include <rte_rcu_qsbr.h>

#include "ipoib/proto/ipoib_wire.h"

#define IPOIB_MAX_GROUPS 2048
#define IPOIB_MAX_NEIGHBORS 51200
#define IPOIB_ALIASES 4
#define IPOIB_FIRST_MULTICAST_LID 0xc000

/* A destination's index. Groups come first, and 0 is no destination: its route is never ready. */
typedef uint16_t ipoib_index_t;

#define IPOIB_BROADCAST 1
#define IPOIB_FIRST_NEIGHBOR (IPOIB_BROADCAST + IPOIB_MAX_GROUPS)
#define IPOIB_INDEXES (IPOIB_FIRST_NEIGHBOR + IPOIB_MAX_NEIGHBORS)

/*
 * A key is a MAC, as a little-endian load gives it, shifted left by 16. A word of the map is a key
 * and an index, which one load reads together. Keys made from link addresses have the group bit
 * set, so no unicast frame can meet them.
 */
typedef uint64_t ipoib_key_t;

#define IPOIB_KEY_SHIFT 16
#define IPOIB_KEY_GROUP_BIT ((ipoib_key_t)RTE_ETHER_GROUP_ADDR << IPOIB_KEY_SHIFT)
#define IPOIB_MAP_BITS 19
#define IPOIB_MAP_SIZE (1U << IPOIB_MAP_BITS)
#define IPOIB_MAX_PROBES 64U

/* The first byte of a MAC made from a link address, and of one made from a LID and a QPN. */
#define IPOIB_RESOLVED_PREFIX 0x1aU
#define IPOIB_UNRESOLVED_PREFIX 0x1eU

/* What a Tx burst does with a packet whose route is not ready. */
enum ipoib_tx_policy {
	IPOIB_TX_ENQUEUE,
	IPOIB_TX_BACKPRESSURE, /* enough packets wait, and the SA is expected to answer */
	IPOIB_TX_DROP, /* enough packets wait, and the SA has failed or is late */
};

/* Why a LID and a QPN alone do not identify a neighbour at present. See ipoib_sender.c. */
enum ipoib_unverified {
	IPOIB_LID_HOLD_RX = 1 << 0, /* its packets wait for the SA to confirm its LID */
	IPOIB_LID_SUSPECT = 1 << 1, /* those that do not wait get a provisional MAC */
};

/* All that a burst needs of a destination, in one cache line. */
struct ipoib_path {
	alignas(RTE_CACHE_LINE_SIZE) struct mlx5_wqe_av av;
	ipoib_key_t mac;
	union {
		struct {
			bool ready; /* the vector and the handle are good, and stay so while a burst
				       reads */
			bool used; /* set by bursts, cleared by the control thread */
			uint8_t tx_policy; /* enum ipoib_tx_policy */
			uint8_t unverified; /* enum ipoib_unverified */
		};
		uint16_t ready_and_used;
		rte_le32_t flags;
	};
};

/* The flags of a route that is ready and used. With anything else to heed, they are greater. */
#define IPOIB_PATH_IN_USE ((uint32_t) true << CHAR_BIT | true)

enum ipoib_entry_type {
	IPOIB_FREE,
	IPOIB_RETIRED, /* gone from the map, but a burst may still hold it */
	IPOIB_GROUP,
	IPOIB_UNRESOLVED, /* known by LID and QPN alone */
	IPOIB_LEARNED,
	IPOIB_STATIC,
};

struct ipoib_destination {
	ipoib_address_t address;
	uint8_t type;
	bool in_flight : 1; /* the SA has a request about it */
	bool prefetch : 1; /* a static neighbour's first path is asked for before any use */
	bool suspended : 1; /* its route waits for the SA, but is better than none */
	uint8_t failures;
	uint8_t sl;
	ipoib_key_t aliases[IPOIB_ALIASES]; /* senders that are this neighbour, newest first */
	struct ibv_ah *ah;
	uint64_t due_ms; /* when to ask the SA again */
	uint32_t active_s; /* when a burst last used it; 0 if none has */
	uint32_t learned_s; /* when it was added, or last named by ARP or ND */
	uint16_t lid;
	uint16_t generation; /* tells a reply for an earlier owner of the index */
	ipoib_index_t next; /* in a list of free or retired ones */
	uint8_t rate;
	uint8_t pending; /* packets that wait for its route */
};

struct ipoib_index_pool {
	ipoib_index_t free;
	ipoib_index_t end; /* none at or above it was ever used */
	unsigned int count;
};

struct ipoib_table {
	uint64_t map[IPOIB_MAP_SIZE]; /* first, which spares a lookup an addition */
	struct rte_rcu_qsbr *readers;
	struct ipoib_index_pool groups;
	struct ipoib_index_pool neighbors;
	ipoib_index_t retired;
	struct ipoib_path paths[IPOIB_INDEXES];
	struct ipoib_destination destinations[IPOIB_INDEXES];
};

/* The table's memory is zeroed. Readers have the numbers below `readers`. */
int ipoib_table_init(struct ipoib_table *table, unsigned int readers);
void ipoib_table_fini(struct ipoib_table *table);
/* Destroy the address handles. No route may be ready. */
void ipoib_table_drop_handles(struct ipoib_table *table);

/* Wait, for a bounded time, until no burst holds anything that it saw before this call. */
bool ipoib_table_await_readers(struct ipoib_table *table);

/* Add a destination under its MAC (none for a group) and its address. 0 if there is no room. */
ipoib_index_t ipoib_table_add(struct ipoib_table *table, enum ipoib_entry_type type,
			      ipoib_key_t mac, const ipoib_address_t *address);

/* Its index is free again after ipoib_table_reclaim(). */
void ipoib_table_retire(struct ipoib_table *table, ipoib_index_t index);
void ipoib_table_reclaim(struct ipoib_table *table);

/* Let another key find a neighbour, in place of its oldest alias; and undo that. */
void ipoib_table_alias(struct ipoib_table *table, ipoib_index_t index, ipoib_key_t key);
void ipoib_table_unalias(struct ipoib_table *table, ipoib_index_t index, ipoib_key_t key);

/* It mixes the same in every process and release, as MACs are made from it. */
uint64_t ipoib_address_hash(const ipoib_address_t *address, unsigned int attempt);
ipoib_key_t ipoib_address_key(const ipoib_address_t *address);

__rte_cold ipoib_index_t ipoib_table_probe(const struct ipoib_table *table, ipoib_key_t key);
ipoib_index_t ipoib_table_find_address(const struct ipoib_table *table,
				       const ipoib_address_t *address);

/* The same, but a neighbour's other QPs count too. */
ipoib_index_t ipoib_table_find_sender(const struct ipoib_table *table,
				      const ipoib_address_t *address);

/* Fibonacci hashing, on the 48 bits of a key. */
static __rte_always_inline size_t
ipoib_map_hash(ipoib_key_t key)
{
	return key * UINT64_C(0x9e3779b97f4b) >> (64 - IPOIB_MAP_BITS);
}

/* The neighbour with this MAC, or 0. */
static __rte_always_inline ipoib_index_t
ipoib_table_find(const struct ipoib_table *table, ipoib_key_t key)
{
	uint64_t rest = __atomic_load_n(&table->map[ipoib_map_hash(key)], __ATOMIC_ACQUIRE) ^ key;

	return likely(rest <= UINT16_MAX) ? rest : ipoib_table_probe(table, key);
}

/* The same for a burst, which wants the route. Returns whether there is one. */
static __rte_always_inline bool
ipoib_table_find_path(struct ipoib_table *table, ipoib_key_t key, struct ipoib_path **path)
{
	uint64_t index = __atomic_load_n(&table->map[ipoib_map_hash(key)], __ATOMIC_ACQUIRE) ^ key;

	if (unlikely(index > UINT16_MAX)) {
		index = ipoib_table_probe(table, key);
		if (index == 0)
			return false;
	}
	/* As an array's element, GCC would work the address out anew for each field. */
	*path = RTE_PTR_ADD(table->paths, index * sizeof(*table->paths));
	return true;
}

static __rte_always_inline void
ipoib_table_enter(const struct ipoib_table *table, unsigned int reader)
{
	rte_rcu_qsbr_thread_online(table->readers, reader);
}

static __rte_always_inline void
ipoib_table_exit(const struct ipoib_table *table, unsigned int reader)
{
	rte_rcu_qsbr_thread_offline(table->readers, reader);
}

static __rte_always_inline bool
ipoib_path_is_ready(const struct ipoib_path *path)
{
	return __atomic_load_n(&path->ready, __ATOMIC_ACQUIRE);
}

/* Many cores may read the line, so it is written only when that changes it. */
static __rte_always_inline void
ipoib_path_mark_used(struct ipoib_path *path)
{
	if (unlikely(!__atomic_load_n(&path->used, __ATOMIC_RELAXED)))
		__atomic_store_n(&path->used, true, __ATOMIC_RELAXED);
}

/* Whether a route is ready, in which case it is touched. One test serves the usual case. */
static __rte_always_inline bool
ipoib_path_use_for_tx(struct ipoib_path *path)
{
	if (likely(__atomic_load_n(&path->ready_and_used, __ATOMIC_ACQUIRE) == IPOIB_PATH_IN_USE))
		return true;
	if (!ipoib_path_is_ready(path))
		return false;
	ipoib_path_mark_used(path);
	return true;
}

/* Whether a sender needs no second look, in which case its route is touched. */
static __rte_always_inline bool
ipoib_path_use_for_rx(struct ipoib_path *path)
{
	uint32_t flags = rte_le_to_cpu_32(__atomic_load_n(&path->flags, __ATOMIC_RELAXED));

	if (likely(flags == IPOIB_PATH_IN_USE))
		return true;
	if (flags > IPOIB_PATH_IN_USE)
		return false;
	__atomic_store_n(&path->used, true, __ATOMIC_RELAXED);
	return true;
}

static inline void
ipoib_path_set_tx_policy(struct ipoib_path *path, enum ipoib_tx_policy tx_policy)
{
	if (path->tx_policy != tx_policy)
		__atomic_store_n(&path->tx_policy, tx_policy, __ATOMIC_RELEASE);
}

static inline ipoib_key_t
ipoib_key_of_mac(const struct rte_ether_addr *mac)
{
	rte_le64_t word = 0;

	memcpy(&word, mac, sizeof(*mac));
	return rte_le_to_cpu_64(word) << IPOIB_KEY_SHIFT;
}

static inline struct rte_ether_addr
ipoib_mac_of_key(ipoib_key_t key)
{
	rte_le64_t word = rte_cpu_to_le_64(key >> IPOIB_KEY_SHIFT);
	struct rte_ether_addr mac;

	memcpy(&mac, &word, sizeof(mac));
	return mac;
}

/* The MAC of a sender that nothing has named: the prefix, then its QPN and its LID. */
static __rte_always_inline ipoib_key_t
ipoib_unresolved_key(uint16_t lid, uint32_t qpn)
{
	return rte_bswap64((uint64_t)IPOIB_UNRESOLVED_PREFIX << 40 | (uint64_t)qpn << 16 | lid);
}

/* The same from big-endian fields, with no swap. The QPN's top byte is ignored. */
static __rte_always_inline ipoib_key_t
ipoib_unresolved_key_be(rte_be16_t lid, rte_be32_t qpn)
{
	uint64_t qpn_bytes = rte_le_to_cpu_32(qpn) & ~UINT8_MAX;

	/* A sum of three terms takes one instruction on x86, where two ORs take two. */
	return ((uint64_t)rte_le_to_cpu_16(lid) << (32 + IPOIB_KEY_SHIFT)) +
	       (qpn_bytes << IPOIB_KEY_SHIFT) + (IPOIB_UNRESOLVED_PREFIX << IPOIB_KEY_SHIFT);
}

static inline bool
ipoib_key_is_unresolved(ipoib_key_t key)
{
	return (uint8_t)(key >> IPOIB_KEY_SHIFT) == IPOIB_UNRESOLVED_PREFIX;
}

static inline uint16_t
ipoib_unresolved_lid(ipoib_key_t key)
{
	return rte_bswap64(key);
}

static inline uint32_t
ipoib_unresolved_qpn(ipoib_key_t key)
{
	return rte_bswap64(key) >> 16 & IPOIB_MULTICAST_QPN;
}

static inline bool
ipoib_key_is_valid_unresolved(ipoib_key_t key)
{
	return ipoib_key_is_unresolved(key) && ipoib_unresolved_lid(key) != 0 &&
	       ipoib_unresolved_lid(key) < IPOIB_FIRST_MULTICAST_LID &&
	       ipoib_qpn_is_peer(ipoib_unresolved_qpn(key));
}

#endif /* IPOIB_TABLE_H */
