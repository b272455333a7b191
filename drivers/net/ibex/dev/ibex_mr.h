/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Memory keys: the adapter reaches only memory that was registered, and under its key. */

#ifndef IBEX_MR_H
#define IBEX_MR_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_byteorder.h>
#include <rte_mempool.h>

#define IBEX_MAX_KEY_RANGES 4096
#define IBEX_KEY_CACHE_SIZE 4

struct ibex_port;
struct ibex_region;

struct ibex_key_range {
	uintptr_t start;
	size_t length; /* 0 in a free slot */
	rte_be32_t lkey;
};

/*
 * Bursts read the table without a lock. A range never changes while it is in its slot, and each
 * removal advances the generation, which voids every queue's cache and any lookup under way.
 */
struct ibex_key_table {
	uint32_t generation;
	uint32_t used_slots; /* no range lies at or above this slot */
	struct ibex_key_range ranges[IBEX_MAX_KEY_RANGES];

	pthread_mutex_t lock; /* among writers */
	bool tracking; /* DPDK's heap and mempools are registered as they come and go */
	struct ibex_region *regions[IBEX_MAX_KEY_RANGES];
};

/* One queue's recently used ranges. */
struct ibex_key_cache {
	/* A segment of any length that starts below start + safe_length has this key. */
	uintptr_t start;
	size_t safe_length;
	rte_be32_t lkey;

	uint32_t generation;
	const struct ibex_key_table *table;
	unsigned int next_victim;
	struct ibex_key_range recent[IBEX_KEY_CACHE_SIZE];
};

void ibex_keys_init(struct ibex_port *port);
void ibex_keys_fini(struct ibex_port *port);

/* Register all memory that packets may lie in, and keep that true: bursts cannot register. */
int ibex_keys_track(struct ibex_port *port);
void ibex_keys_untrack(struct ibex_port *port);

/* Register the buffers of a pool, unless it has gone or they have keys already. */
int ibex_keys_add_pool(struct ibex_port *port, struct rte_mempool *pool);

/* Whether all buffers of a pool have one key, which is then stored. */
bool ibex_keys_of_pool(struct ibex_port *port, struct rte_mempool *pool, rte_be32_t *lkey);

/* Memory that the application announces with rte_dev_dma_map(). */
int ibex_keys_map(struct ibex_port *port, void *start, size_t length);
int ibex_keys_unmap(struct ibex_port *port, void *start, size_t length);
/* Register it with a port's new adapter. Nothing may be tracked. */
void ibex_keys_renew(struct ibex_port *port);

void ibex_key_cache_reset(struct ibex_key_cache *cache, const struct ibex_key_table *table);

/*
 * Make the cache's key that of `address`. Returns how many of the `length` bytes it covers: fewer
 * when the buffer runs on into another range, and 0 when the address has no key.
 */
uint32_t ibex_key_lookup(struct ibex_key_cache *cache, uintptr_t address, uint32_t length);

static inline bool
ibex_key_cache_is_stale(const struct ibex_key_cache *cache)
{
	return cache->generation != __atomic_load_n(&cache->table->generation, __ATOMIC_RELAXED);
}

/* Whether one key covers the whole segment. It is then in cache->lkey. */
static inline bool
ibex_key_covers(struct ibex_key_cache *cache, uintptr_t address, uint16_t length)
{
	return likely(address - cache->start < cache->safe_length) ||
	       ibex_key_lookup(cache, address, length) == length;
}

#endif /* IBEX_MR_H */
