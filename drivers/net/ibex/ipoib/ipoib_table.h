/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The table of destinations: neighbours and multicast groups. Each has an index into two arrays.
 * `paths` holds what bursts need, and `destinations` what only the control thread does.
 *
 * `map` is a hash table with linear probing that finds an index by a key. A neighbour is there
 * under its MAC, under its link address, and under a few aliases, such as its LID and QPN. A group
 * is there under its link address alone.
 *
 * One thread at a time writes. Bursts read without a lock, between ipoib_table_enter() and
 * ipoib_table_exit(). The writer waits for them before it rewrites a path that was ready, or reuses
 * an index.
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

/* A destination's index. Groups come first. 0 stands for none, and its path is never ready. */
typedef uint16_t ipoib_index_t;

#define IPOIB_BROADCAST 1
#define IPOIB_FIRST_NEIGHBOR (IPOIB_BROADCAST + IPOIB_MAX_GROUPS)
#define IPOIB_INDEXES (IPOIB_FIRST_NEIGHBOR + IPOIB_MAX_NEIGHBORS)

/*
 * A key is a MAC, as a little-endian load gives it, shifted left by 16 bits. A word of the map has
 * an index in those low bits, so one atomic load reads both. A key that is hashed from a link
 * address has the MAC's group bit set, so that it never equals the key of a unicast frame.
 */
typedef uint64_t ipoib_key_t;

#define IPOIB_KEY_SHIFT 16
#define IPOIB_KEY_GROUP_BIT ((ipoib_key_t)RTE_ETHER_GROUP_ADDR << IPOIB_KEY_SHIFT)
#define IPOIB_MAP_BITS 19
#define IPOIB_MAP_SIZE (1U << IPOIB_MAP_BITS)
#define IPOIB_MAX_PROBES 64U

/*
 * The first bytes of the MACs that the driver makes up. A resolved neighbour's MAC is a hash of its
 * link address, which ARP or ND gave. An unresolved one's holds its QPN and its LID.
 */
#define IPOIB_RESOLVED_PREFIX 0x1aU
#define IPOIB_UNRESOLVED_PREFIX 0x1eU

/* What a Tx burst does with a packet whose path is not ready. */
enum ipoib_tx_policy {
	IPOIB_TX_ENQUEUE,
	IPOIB_TX_BACKPRESSURE, /* The pending queue is full, and the SA is expected to reply. */
	IPOIB_TX_DROP, /* The pending queue is full, and the SA has failed or is late. */
};

/*
 * While either is set, a LID and a QPN do not prove that a packet came from the neighbour, and a
 * packet that does not wait gets the unresolved MAC. See ipoib_neighbor.c.
 */
enum ipoib_unverified {
	IPOIB_LID_HOLD_RX = 1 << 0, /* Its packets wait on the slow path for the SA's reply. */
	IPOIB_LID_SUSPECT = 1 << 1, /* The LID may have changed. Only a confirmation clears this. */
};

/*
 * All that a burst needs of a destination, in one cache line. `av` is the address vector as a send
 * WQE holds it, with the destination's QPN and the Q_Key: struct mlx5_wqe_av in rdma-core's
 * mlx5dv.h. The flags overlap so that a burst can test several with one load.
 */
struct ipoib_path {
	alignas(RTE_CACHE_LINE_SIZE) struct mlx5_wqe_av av;
	ipoib_key_t mac;
	union {
		struct {
			bool ready; /* `av` and the address handle are valid. */
			bool used; /* set by bursts, cleared by the control thread */
			uint8_t tx_policy; /* enum ipoib_tx_policy */
			uint8_t unverified; /* enum ipoib_unverified */
		};
		uint16_t ready_and_used;
		rte_le32_t flags;
	};
};

/*
 * The flags of a path that is ready and used. `tx_policy` and `unverified` are the higher bytes, so
 * `flags` is greater than this if either is set, and less if the path is only unready or unused.
 */
#define IPOIB_PATH_IN_USE ((uint32_t) true << CHAR_BIT | true)

enum ipoib_entry_type {
	IPOIB_FREE,
	IPOIB_RETIRED, /* It has left the map, but a burst may still hold its index. */
	IPOIB_GROUP,
	IPOIB_UNRESOLVED, /* a neighbour that is known only by LID and QPN */
	IPOIB_LEARNED,
	IPOIB_STATIC,
};

/* What a neighbour has been told of the port: see ipoib_local.c. */
struct ipoib_spread {
	uint16_t turn; /* Its RETA entry, plus 1. This is 0 until it is given a link address. */
	/* The hashes of the local IP addresses that it was given, newest first. */
	uint16_t held[3];
};

/* The control thread's part of an entry. Bursts read only `address` and `ah`. */
struct ipoib_destination {
	ipoib_address_t address;
	uint8_t type;
	bool in_flight : 1; /* An SA request about it is in flight. */
	bool prefetch : 1; /* Query a static neighbour's first path before any use. */
	bool suspended : 1; /* Its old path is held back until the SA replies, or fails to. */
	bool ready_at_stop : 1; /* Its path may serve again if the SA is silent after the start. */
	uint8_t failures;
	uint8_t sl;
	/* Its further keys, newest first. As MACs, they take six bytes each. */
	struct rte_ether_addr aliases[IPOIB_ALIASES];
	struct ibv_ah *ah;
	uint64_t due_ms; /* when its next SA request is due */
	uint32_t active_s; /* when a burst last used it; 0 if none has */
	uint32_t learned_s; /* when it was added, or last seen in ARP or ND */
	uint16_t lid;
	uint16_t generation; /* It advances at retirement, so late replies can be ignored. */
	ipoib_index_t next; /* in the list of free or of retired entries */
	uint8_t rate;
	uint8_t pending; /* how many packets wait for its path */
	struct ipoib_spread spread;
};

struct ipoib_index_pool {
	ipoib_index_t free;
	ipoib_index_t end; /* No index at or above this was ever used. */
	unsigned int count;
};

struct ipoib_table {
	uint64_t map[IPOIB_MAP_SIZE]; /* As the first member, it saves each lookup an addition. */
	struct rte_rcu_qsbr *readers;
	struct ipoib_index_pool groups;
	struct ipoib_index_pool neighbors;
	ipoib_index_t retired;
	struct ipoib_path paths[IPOIB_INDEXES];
	struct ipoib_destination destinations[IPOIB_INDEXES];
};

/* The table must start zeroed. The RCU reader ids are those below `readers`. */
int ipoib_table_init(struct ipoib_table *table, unsigned int readers);
void ipoib_table_fini(struct ipoib_table *table);
/* Destroy all address handles. No path may be ready. */
void ipoib_table_drop_handles(struct ipoib_table *table);

/* Wait until each burst that is running has ended. Returns false if that takes too long. */
bool ipoib_table_await_readers(struct ipoib_table *table);

/* Add a destination under its MAC, which is 0 for a group, and its address. Returns 0 if full. */
ipoib_index_t ipoib_table_add(struct ipoib_table *table, enum ipoib_entry_type type,
			      ipoib_key_t mac, const ipoib_address_t *address);

/* Remove a destination. ipoib_table_reclaim() frees its index once no burst can hold it. */
void ipoib_table_retire(struct ipoib_table *table, ipoib_index_t index);
void ipoib_table_reclaim(struct ipoib_table *table);

/* Add or remove a further key of a neighbour. Adding one may displace its oldest alias. */
void ipoib_table_alias(struct ipoib_table *table, ipoib_index_t index, ipoib_key_t key);
void ipoib_table_unalias(struct ipoib_table *table, ipoib_index_t index, ipoib_key_t key);

/*
 * Add or remove the key of a local QP, with the index of its MAC. Adding fails if the map is full.
 */
bool ipoib_table_add_local(struct ipoib_table *table, uint32_t qpn, uint16_t mac_index);
void ipoib_table_remove_local(struct ipoib_table *table, uint32_t qpn, uint16_t mac_index);

/* MACs are made from this hash, so it must be the same in every process and every release. */
uint64_t ipoib_address_hash(const ipoib_address_t *address, unsigned int attempt);
ipoib_key_t ipoib_address_key(const ipoib_address_t *address);

/* The rest of a lookup that did not find its key at the first position. */
__rte_cold ipoib_index_t ipoib_table_probe(const struct ipoib_table *table, ipoib_key_t key);
ipoib_index_t ipoib_table_find_address(const struct ipoib_table *table,
				       const ipoib_address_t *address);

/*
 * Like ipoib_table_find_address(), but it also finds a neighbour by an alias for another of its
 * QPs.
 */
ipoib_index_t ipoib_table_find_sender(const struct ipoib_table *table,
				      const ipoib_address_t *address);

/*
 * The first position of a key. This is Fibonacci hashing: the factor is 2^48 divided by the golden
 * ratio, because a key has 48 bits.
 */
static __rte_always_inline size_t
ipoib_map_hash(ipoib_key_t key)
{
	return key * UINT64_C(0x9e3779b97f4b) >> (64 - IPOIB_MAP_BITS);
}

/*
 * Returns the neighbour with this MAC, or 0. XOR with the key leaves only the index in a word that
 * has this key, and a larger number in any other.
 */
static __rte_always_inline ipoib_index_t
ipoib_table_find(const struct ipoib_table *table, ipoib_key_t key)
{
	uint64_t rest = __atomic_load_n(&table->map[ipoib_map_hash(key)], __ATOMIC_ACQUIRE) ^ key;

	return likely(rest <= UINT16_MAX) ? rest : ipoib_table_probe(table, key);
}

/* The same for a fast loop, which needs only the path. Returns whether there is one. */
static __rte_always_inline bool
ipoib_table_find_path(struct ipoib_table *table, ipoib_key_t key, struct ipoib_path **path)
{
	uint64_t index = __atomic_load_n(&table->map[ipoib_map_hash(key)], __ATOMIC_ACQUIRE) ^ key;

	if (unlikely(index > UINT16_MAX)) {
		index = ipoib_table_probe(table, key);
		if (index == 0)
			return false;
	}
	/* Given &table->paths[index], GCC would compute the address anew for each field. */
	*path = RTE_PTR_ADD(table->paths, index * sizeof(*table->paths));
	return true;
}

/*
 * The same without a call, which would cost a loop its registers. It may miss a key that a removal
 * is moving, so a miss proves nothing. The map is never full, so an empty word ends the search.
 */
static __rte_always_inline bool
ipoib_table_try_path(struct ipoib_table *table, ipoib_key_t key, struct ipoib_path **path)
{
	size_t position = ipoib_map_hash(key);
	uint64_t index = __atomic_load_n(&table->map[position], __ATOMIC_ACQUIRE) ^ key;

	while (unlikely(index > UINT16_MAX)) {
		if (index == key)
			return false;
		position = (position + 1) % IPOIB_MAP_SIZE;
		index = __atomic_load_n(&table->map[position], __ATOMIC_ACQUIRE) ^ key;
	}
	*path = RTE_PTR_ADD(table->paths, index * sizeof(*table->paths));
	return true;
}

/* With more neighbours than this, their paths and words outgrow the first-level cache. */
#define IPOIB_CACHED_NEIGHBORS 256U

static __rte_always_inline bool
ipoib_table_is_large(const struct ipoib_table *table)
{
	return __atomic_load_n(&table->neighbors.count, __ATOMIC_RELAXED) > IPOIB_CACHED_NEIGHBORS;
}

static __rte_always_inline void
ipoib_table_prefetch(const struct ipoib_table *table, ipoib_key_t key)
{
	__builtin_prefetch(&table->map[ipoib_map_hash(key)]);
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

/* Many cores may read the path's cache line, so this writes it only if the flag is clear. */
static __rte_always_inline void
ipoib_path_mark_used(struct ipoib_path *path)
{
	if (unlikely(!__atomic_load_n(&path->used, __ATOMIC_RELAXED)))
		__atomic_store_n(&path->used, true, __ATOMIC_RELAXED);
}

/* Returns whether the path is ready, and marks it used if so. The usual case takes one test. */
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

/* Returns whether the fast loop may give a packet this path's MAC, and marks it used if so. */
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

/*
 * The MAC of an unresolved sender: the prefix, the QPN and the LID, each with its high byte first.
 */
static __rte_always_inline ipoib_key_t
ipoib_unresolved_key(uint16_t lid, uint32_t qpn)
{
	return rte_bswap64((uint64_t)IPOIB_UNRESOLVED_PREFIX << 40 | (uint64_t)qpn << 16 | lid);
}

/*
 * The same from the big-endian fields of a CQE. Their bytes are in the MAC's order already, so
 * nothing is swapped. The byte before the QPN holds flags, and is masked out.
 */
static __rte_always_inline ipoib_key_t
ipoib_unresolved_key_be(rte_be16_t lid, rte_be32_t qpn)
{
	uint64_t qpn_bytes = rte_le_to_cpu_32(qpn) & ~UINT8_MAX;

	/* On x86 one LEA adds three terms, where OR would take two instructions. */
	return ((uint64_t)rte_le_to_cpu_16(lid) << (32 + IPOIB_KEY_SHIFT)) +
	       (qpn_bytes << IPOIB_KEY_SHIFT) + (IPOIB_UNRESOLVED_PREFIX << IPOIB_KEY_SHIFT);
}

static inline bool
ipoib_key_is_unresolved(ipoib_key_t key)
{
	return (uint8_t)(key >> IPOIB_KEY_SHIFT) == IPOIB_UNRESOLVED_PREFIX;
}

static inline bool
ipoib_key_is_resolved(ipoib_key_t key)
{
	return (uint8_t)(key >> IPOIB_KEY_SHIFT) == IPOIB_RESOLVED_PREFIX;
}

/* The key under which the map has the index of a local QP's MAC. It is no unicast MAC. */
static __rte_always_inline ipoib_key_t
ipoib_local_key(uint32_t qpn)
{
	return (ipoib_key_t)qpn << (CHAR_BIT + IPOIB_KEY_SHIFT) | IPOIB_KEY_GROUP_BIT;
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

/* Whether this is an unresolved MAC with a LID and a QPN that a peer can have. */
static inline bool
ipoib_key_is_valid_unresolved(ipoib_key_t key)
{
	return ipoib_key_is_unresolved(key) && ipoib_unresolved_lid(key) != 0 &&
	       ipoib_unresolved_lid(key) < IPOIB_FIRST_MULTICAST_LID &&
	       ipoib_qpn_is_peer(ipoib_unresolved_qpn(key));
}

#endif /* IPOIB_TABLE_H */
