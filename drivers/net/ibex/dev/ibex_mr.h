/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Memory regions. The adapter reaches only memory that has been registered, and each data segment
 * of a WQE must carry the lkey of its MR. Registering takes a system call, which a burst may not
 * make. So the driver registers DPDK's heap and mempools ahead of their use, once for each device.
 *
 * A burst finds an lkey in three steps, none of which locks: the range that its queue used last,
 * the queue's few recent ranges, and the device's sorted index.
 */

#ifndef IBEX_MR_H
#define IBEX_MR_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <rte_byteorder.h>
#include <rte_mbuf.h>

/* The size of a device's index, which must be a power of two. */
#define IBEX_MAX_MR_RANGES 4096
#define IBEX_MR_CACHE_SIZE 4

struct ibv_pd;

/* Addresses that have one lkey. */
struct ibex_mr_range {
	uintptr_t start;
	size_t length; /* 0 in an unused entry */
	rte_be32_t lkey;
};

struct ibex_mr_table {
	/* This advances whenever an lkey becomes invalid, and so voids every queue's cache. */
	uint32_t generation;
	/* Bursts search index[version % 2]. A writer fills the other copy, then advances this. */
	uint32_t version;
	struct ibex_mr_range index[2][IBEX_MAX_MR_RANGES];

	/* The rest belongs to the primary process, and `lock` keeps its writers apart. */
	pthread_mutex_t lock;
	struct ibv_pd *pd;
	TAILQ_HEAD(, ibex_mr_entry) entries;

	pthread_mutex_t users_lock;
	unsigned int users; /* The heap and the mempools are registered while this is not 0. */
};

/* The ranges that one queue has used lately. Only the queue's bursts touch it. */
struct ibex_mr_cache {
	/* A segment of up to 64 KiB that starts in [start, start + safe_length) has this lkey. */
	uintptr_t start;
	size_t safe_length;
	rte_be32_t lkey;

	uint32_t generation;
	const struct ibex_mr_table *table;
	unsigned int next_victim;
	struct ibex_mr_range recent[IBEX_MR_CACHE_SIZE];
};

/* The table must be zeroed before the init, and must have no user or mapping left at the fini. */
void ibex_mr_table_init(struct ibex_mr_table *table, struct ibv_pd *pd);
void ibex_mr_table_fini(struct ibex_mr_table *table);

/*
 * The first user registers the heap and all mempools, and the table then tracks them as they grow,
 * appear and go. The last user to leave deregisters them. Here and below, a failure is logged under
 * `name`.
 */
int ibex_mr_table_get(struct ibex_mr_table *table, const char *name);
void ibex_mr_table_put(struct ibex_mr_table *table);

/*
 * Register the data buffers of an mbuf pool. This skips a pool that has been freed, and buffers
 * that are registered already.
 */
int ibex_mr_add_pool(struct ibex_mr_table *table, const char *name, struct rte_mempool *pool);

/* Returns whether all data buffers of a pool have the same lkey, and stores it if so. */
bool ibex_mr_pool_lkey(struct ibex_mr_table *table, struct rte_mempool *pool, rte_be32_t *lkey);

/*
 * Memory that the application maps with rte_dev_dma_map(). It stays registered until each `owner`
 * that mapped it has unmapped it, whether or not the table has users. Unmapping returns -EINVAL if
 * the owner had mapped none of that memory.
 */
int ibex_mr_map(struct ibex_mr_table *table, const char *name, const void *owner, void *start,
		size_t length);
int ibex_mr_unmap(struct ibex_mr_table *table, const void *owner, void *start, size_t length);
void ibex_mr_unmap_all(struct ibex_mr_table *table, const void *owner);
/* Move an owner's mappings to the table of another device. */
void ibex_mr_move_mappings(struct ibex_mr_table *from, struct ibex_mr_table *to, const void *owner);

void ibex_mr_cache_reset(struct ibex_mr_cache *cache, const struct ibex_mr_table *table);

/*
 * Set cache->lkey to the lkey of `address`. Returns how many of the `length` bytes that lkey
 * covers: fewer if the buffer runs on into another MR, and 0 if the address is not registered.
 */
uint32_t ibex_mr_lookup(struct ibex_mr_cache *cache, uintptr_t address, uint32_t length);

static inline bool
ibex_mr_cache_is_stale(const struct ibex_mr_cache *cache)
{
	return cache->generation != __atomic_load_n(&cache->table->generation, __ATOMIC_RELAXED);
}

/*
 * Returns whether one lkey covers the whole segment, and leaves it in cache->lkey. An address below
 * `start` makes the unsigned difference huge, so one comparison tests both ends of the range.
 */
static inline bool
ibex_mr_covers(struct ibex_mr_cache *cache, uintptr_t address, uint16_t length)
{
	return likely(address - cache->start < cache->safe_length) ||
	       ibex_mr_lookup(cache, address, length) == length;
}

static inline bool
ibex_pool_is_pinned(struct rte_mempool *pool)
{
	return (rte_pktmbuf_priv_flags(pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF) != 0;
}

#endif /* IBEX_MR_H */
