/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The bursts' side of the memory keys. */

#include "ibex_mr.h"

/* Each attempt but the last is lost to a removal from the table, which takes a system call. */
#define LOOKUP_ATTEMPTS 8

void
ibex_key_cache_reset(struct ibex_key_cache *cache, const struct ibex_key_table *table)
{
	*cache = (struct ibex_key_cache){
		.table = table,
		.generation = __atomic_load_n(&table->generation, __ATOMIC_ACQUIRE),
	};
}

/* Ranges may overlap: take the one that covers most of what follows the address. */
static struct ibex_key_range
table_scan(const struct ibex_key_table *table, uintptr_t address)
{
	uint32_t used_slots = __atomic_load_n(&table->used_slots, __ATOMIC_ACQUIRE);
	struct ibex_key_range best = {0};

	for (uint32_t slot = 0; slot < used_slots; slot++) {
		const struct ibex_key_range *shared = &table->ranges[slot];
		struct ibex_key_range range;

		range.length = __atomic_load_n(&shared->length, __ATOMIC_ACQUIRE);
		range.start = __atomic_load_n(&shared->start, __ATOMIC_ACQUIRE);
		range.lkey = __atomic_load_n(&shared->lkey, __ATOMIC_ACQUIRE);
		if (address - range.start < range.length &&
		    range.start + range.length > best.start + best.length)
			best = range;
	}
	return best;
}

static const struct ibex_key_range *
cache_find(struct ibex_key_cache *cache, uintptr_t address)
{
	for (unsigned int i = 0; i < IBEX_KEY_CACHE_SIZE; i++)
		if (address - cache->recent[i].start < cache->recent[i].length)
			return &cache->recent[i];

	for (unsigned int attempt = 0; attempt < LOOKUP_ATTEMPTS; attempt++) {
		struct ibex_key_range found = table_scan(cache->table, address);
		struct ibex_key_range *victim;

		if (ibex_key_cache_is_stale(cache)) {
			ibex_key_cache_reset(cache, cache->table);
			continue;
		}
		if (found.length == 0)
			break;
		victim = &cache->recent[cache->next_victim++ % IBEX_KEY_CACHE_SIZE];
		*victim = found;
		return victim;
	}
	return NULL;
}

uint32_t
ibex_key_lookup(struct ibex_key_cache *cache, uintptr_t address, uint32_t length)
{
	const struct ibex_key_range *range = cache_find(cache, address);

	if (range == NULL)
		return 0;
	cache->start = range->start;
	cache->safe_length = range->length > UINT16_MAX ? range->length - UINT16_MAX : 0;
	cache->lkey = range->lkey;
	return RTE_MIN((size_t)length, range->start + range->length - address);
}
