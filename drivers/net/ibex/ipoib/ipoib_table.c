/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The writer's side of the table of destinations, and the lookups that are too rare to inline. */

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "ipoib_table.h"

#define MAP_MASK (IPOIB_MAP_SIZE - 1)
#define INDEX_MASK ((uint64_t)UINT16_MAX)

/* A burst ends within microseconds, unless its thread has been preempted. */
#define READERS_TIMEOUT_US 200000
#define READERS_POLL_US 20

enum match {
	MATCH_KEY,
	MATCH_GID,
	MATCH_ADDRESS,
};

/* The finalizer of the SplitMix64 generator. */
static uint64_t
mix(uint64_t value)
{
	value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
	return value ^ value >> 31;
}

static uint64_t
gid_hash(const struct rte_ibmgmt_gid *gid)
{
	rte_be64_t halves[2];

	memcpy(halves, gid, sizeof(halves));
	return mix(mix(rte_be_to_cpu_64(halves[0])) ^ rte_be_to_cpu_64(halves[1]));
}

uint64_t
ipoib_address_hash(const ipoib_address_t *address, unsigned int attempt)
{
	return mix(gid_hash(&address->gid) ^ ((uint64_t)attempt << 32 | ipoib_qpn_of(address)));
}

/*
 * The QPN enters the key unhashed, so two QPs of one GID never share a key. An entry that matches
 * both the key and the GID therefore matches the QPN, even if the key is an alias.
 */
ipoib_key_t
ipoib_address_key(const ipoib_address_t *address)
{
	return ((gid_hash(&address->gid) ^ (uint64_t)ipoib_qpn_of(address) << 40) & ~INDEX_MASK) |
	       IPOIB_KEY_GROUP_BIT;
}

static __rte_always_inline ipoib_index_t
search_once(const struct ipoib_table *table, ipoib_key_t key, enum match match,
	    const ipoib_address_t *address, uint32_t skipped)
{
	uint32_t home = ipoib_map_hash(key);

	for (uint32_t i = skipped; i < IPOIB_MAX_PROBES; i++) {
		uint64_t word =
			__atomic_load_n(&table->map[(home + i) & MAP_MASK], __ATOMIC_ACQUIRE);
		const ipoib_address_t *found = &table->destinations[word & INDEX_MASK].address;

		if (word == 0)
			break;
		if ((word ^ key) <= INDEX_MASK &&
		    (match == MATCH_KEY ||
		     (match == MATCH_GID ? ipoib_same_gid(&found->gid, &address->gid) :
					   ipoib_same_address(found, address))))
			return word & INDEX_MASK;
	}
	return 0;
}

/* A removal can move a word backwards past a reader, so a search that misses is made again. */
static __rte_always_inline ipoib_index_t
search(const struct ipoib_table *table, ipoib_key_t key, enum match match,
       const ipoib_address_t *address)
{
	/*
	 * A caller with MATCH_KEY has just tried the first position, so the first search skips it.
	 */
	return search_once(table, key, match, address, match == MATCH_KEY) ?:
		       search_once(table, key, match, address, 0);
}

ipoib_index_t
ipoib_table_probe(const struct ipoib_table *table, ipoib_key_t key)
{
	return search(table, key, MATCH_KEY, NULL);
}

ipoib_index_t
ipoib_table_find_address(const struct ipoib_table *table, const ipoib_address_t *address)
{
	return search(table, ipoib_address_key(address), MATCH_ADDRESS, address);
}

ipoib_index_t
ipoib_table_find_sender(const struct ipoib_table *table, const ipoib_address_t *address)
{
	return search(table, ipoib_address_key(address), MATCH_GID, address);
}

/* Find `word` among the positions of `key`. With 0, this finds a free one. Returns NULL if none. */
static uint64_t *
map_find_word(struct ipoib_table *table, ipoib_key_t key, uint64_t word)
{
	for (uint32_t i = 0; i < IPOIB_MAX_PROBES; i++) {
		uint64_t *position = &table->map[(ipoib_map_hash(key) + i) & MAP_MASK];

		if (*position == word)
			return position;
		if (*position == 0)
			break;
	}
	return NULL;
}

static bool
map_insert(struct ipoib_table *table, ipoib_key_t key, ipoib_index_t index)
{
	uint64_t *position = key != 0 ? map_find_word(table, key, 0) : NULL;

	if (position != NULL)
		__atomic_store_n(position, key | index, __ATOMIC_RELEASE);
	return key == 0 || position != NULL;
}

/*
 * Later words move back to close the gap, so the map needs no tombstones. A word may move if the
 * gap lies between its first position and its present one. The masks make both distances wrap.
 */
static void
map_remove(struct ipoib_table *table, ipoib_key_t key, ipoib_index_t index)
{
	const uint64_t *position = key != 0 ? map_find_word(table, key, key | index) : NULL;
	uint32_t gap;

	if (position == NULL)
		return;
	gap = position - table->map;
	for (uint32_t next = (gap + 1) & MAP_MASK; table->map[next] != 0;
	     next = (next + 1) & MAP_MASK) {
		uint32_t home = ipoib_map_hash(table->map[next] & ~INDEX_MASK);

		if (((next - home) & MAP_MASK) >= ((next - gap) & MAP_MASK)) {
			__atomic_store_n(&table->map[gap], table->map[next], __ATOMIC_RELEASE);
			gap = next;
		}
	}
	__atomic_store_n(&table->map[gap], 0, __ATOMIC_RELEASE);
}

bool
ipoib_table_add_local(struct ipoib_table *table, uint32_t qpn, uint16_t mac_index)
{
	return map_insert(table, ipoib_local_key(qpn), mac_index);
}

void
ipoib_table_remove_local(struct ipoib_table *table, uint32_t qpn, uint16_t mac_index)
{
	map_remove(table, ipoib_local_key(qpn), mac_index);
}

static struct ipoib_index_pool *
pool_of(struct ipoib_table *table, bool is_group)
{
	return is_group ? &table->groups : &table->neighbors;
}

ipoib_index_t
ipoib_table_add(struct ipoib_table *table, enum ipoib_entry_type type, ipoib_key_t mac,
		const ipoib_address_t *address)
{
	struct ipoib_index_pool *pool = pool_of(table, type == IPOIB_GROUP);
	struct ipoib_destination *destination;
	ipoib_index_t index;

	ipoib_table_reclaim(table);
	index = pool->free ?: pool->end;
	if (index == (type == IPOIB_GROUP ? IPOIB_FIRST_NEIGHBOR : IPOIB_INDEXES))
		return 0;
	destination = &table->destinations[index];
	if (pool->free != 0)
		pool->free = destination->next;
	else
		pool->end++;
	__atomic_fetch_add(&pool->count, 1, __ATOMIC_RELAXED);
	*destination = (struct ipoib_destination){
		.address = *address, .type = type, .generation = destination->generation};
	table->paths[index] = (struct ipoib_path){.mac = mac};
	if (map_insert(table, mac, index) &&
	    (type == IPOIB_UNRESOLVED || map_insert(table, ipoib_address_key(address), index)))
		return index;
	ipoib_table_retire(table, index);
	return 0;
}

void
ipoib_table_retire(struct ipoib_table *table, ipoib_index_t index)
{
	struct ipoib_destination *destination = &table->destinations[index];

	__atomic_store_n(&table->paths[index].ready, false, __ATOMIC_RELEASE);
	map_remove(table, table->paths[index].mac, index);
	map_remove(table, ipoib_address_key(&destination->address), index);
	for (unsigned int i = 0; i < IPOIB_ALIASES; i++)
		map_remove(table, ipoib_key_of_mac(&destination->aliases[i]), index);
	__atomic_fetch_sub(&pool_of(table, index < IPOIB_FIRST_NEIGHBOR)->count, 1,
			   __ATOMIC_RELAXED);
	destination->type = IPOIB_RETIRED;
	destination->generation++;
	destination->next = table->retired;
	table->retired = index;
}

void
ipoib_table_reclaim(struct ipoib_table *table)
{
	if (table->retired == 0 || !ipoib_table_await_readers(table))
		return;
	while (table->retired != 0) {
		ipoib_index_t index = table->retired;
		struct ipoib_destination *destination = &table->destinations[index];
		struct ipoib_index_pool *pool = pool_of(table, index < IPOIB_FIRST_NEIGHBOR);

		if (destination->ah != NULL)
			ibv_destroy_ah(destination->ah);
		destination->ah = NULL;
		destination->type = IPOIB_FREE;
		table->retired = destination->next;
		destination->next = pool->free;
		pool->free = index;
	}
}

void
ipoib_table_unalias(struct ipoib_table *table, ipoib_index_t index, ipoib_key_t key)
{
	struct rte_ether_addr *aliases = table->destinations[index].aliases;

	for (unsigned int i = 0; i < IPOIB_ALIASES; i++) {
		if (ipoib_key_of_mac(&aliases[i]) != key)
			continue;
		map_remove(table, key, index);
		memmove(&aliases[i], &aliases[i + 1], (IPOIB_ALIASES - 1 - i) * sizeof(*aliases));
		aliases[IPOIB_ALIASES - 1] = ipoib_mac_of_key(0);
		return;
	}
}

void
ipoib_table_alias(struct ipoib_table *table, ipoib_index_t index, ipoib_key_t key)
{
	struct rte_ether_addr *aliases = table->destinations[index].aliases;

	if (!map_insert(table, key, index))
		return;
	map_remove(table, ipoib_key_of_mac(&aliases[IPOIB_ALIASES - 1]), index);
	memmove(&aliases[1], aliases, (IPOIB_ALIASES - 1) * sizeof(*aliases));
	aliases[0] = ipoib_mac_of_key(key);
}

bool
ipoib_table_await_readers(struct ipoib_table *table)
{
	uint64_t token = rte_rcu_qsbr_start(table->readers);

	/* A reader that enters after this fence sees what was stored before it. */
	rte_atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (unsigned int waited_us = 0; waited_us < READERS_TIMEOUT_US;
	     waited_us += READERS_POLL_US) {
		if (rte_rcu_qsbr_check(table->readers, token, false))
			return true;
		rte_delay_us_sleep(READERS_POLL_US);
	}
	return false;
}

int
ipoib_table_init(struct ipoib_table *table, unsigned int readers)
{
	table->groups.end = IPOIB_BROADCAST;
	table->neighbors.end = IPOIB_FIRST_NEIGHBOR;
	table->readers =
		rte_zmalloc("ibex_readers", rte_rcu_qsbr_get_memsize(readers), RTE_CACHE_LINE_SIZE);
	if (table->readers == NULL)
		return -ENOMEM;
	rte_rcu_qsbr_init(table->readers, readers);
	for (unsigned int i = 0; i < readers; i++)
		rte_rcu_qsbr_thread_register(table->readers, i);
	return 0;
}

void
ipoib_table_drop_handles(struct ipoib_table *table)
{
	for (unsigned int i = 0; i < table->neighbors.end; i++) {
		if (table->destinations[i].ah != NULL)
			ibv_destroy_ah(table->destinations[i].ah);
		table->destinations[i].ah = NULL;
	}
}

void
ipoib_table_fini(struct ipoib_table *table)
{
	ipoib_table_drop_handles(table);
	rte_free(table->readers);
}
