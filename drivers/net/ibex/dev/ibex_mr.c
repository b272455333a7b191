/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The MR table: a sorted list of entries for its writers, and an index of it for the bursts.
 *
 * DPDK calls the heap's callback with its hot-plug lock held, and walks mempools under another
 * lock. So the table's lock is always taken last, and nothing here allocates from DPDK's heap.
 */

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include <infiniband/verbs.h>

#include <rte_errno.h>
#include <rte_memory.h>
#include <rte_tailq.h>

#include "ibex_log.h"
#include "ibex_mr.h"

#define HEAP_CALLBACK_NAME "net_ibex"

/*
 * A lookup starts again if the index has changed under it. Each change takes a writer at least one
 * system call, so a few attempts are enough.
 */
#define LOOKUP_ATTEMPTS 8

/* One registration. It lasts, and keeps its pages pinned, while any entry refers to it. */
struct ibex_mr {
	struct ibv_mr *verbs;
	unsigned int entries;
};

/* Says that an owner needs [start, end) of an MR. The owner is the heap, a mempool or a port. */
struct ibex_mr_entry {
	TAILQ_ENTRY(ibex_mr_entry) next;
	uintptr_t start;
	uintptr_t end;
	struct ibex_mr *mr;
	const void *owner;
	bool is_mapping; /* The application has asked for it, through the port that owns it. */
	bool marked; /* The change under way adds or removes this entry. */
};

static const char heap_owner;

/* Merges the buffers of a pool into as few spans of addresses as possible, and visits each. */
struct span_walk {
	struct ibex_mr_table *table;
	const char *name;
	struct rte_mempool *pool;
	int (*visit)(struct span_walk *walk);
	uintptr_t start;
	uintptr_t end;
	int ret;
	const struct ibex_mr *mr; /* span_compare_mr() keeps the MR of the earlier spans here. */
};

/*
 * DPDK's memory callbacks belong to no port, so their failures are logged under the device's name.
 */
static const char *
name_of(const struct ibex_mr_table *table)
{
	return table->pd->context->device->name;
}

/* Log why `length` bytes got no lkey, if `ret` says that they did not. Returns `ret`. */
static int
log_failure(const char *name, int ret, size_t length)
{
	if (ret == -ENOSPC)
		IBEX_LOG(
			ERR,
			"%s: memory lies in more than %d pieces: reserve it at once with --socket-mem",
			name, IBEX_MAX_MR_RANGES);
	else if (ret < 0)
		ibex_log_error(name, -ret, "register %zu KiB of memory", length / 1024);
	return ret;
}

void
ibex_mr_cache_reset(struct ibex_mr_cache *cache, const struct ibex_mr_table *table)
{
	*cache = (struct ibex_mr_cache){
		.table = table,
		.generation = __atomic_load_n(&table->generation, __ATOMIC_ACQUIRE),
	};
}

/*
 * Find the last range that starts at or below `address`. Unused entries start above any address, so
 * the binary search takes the same twelve steps however many ranges there are.
 */
static struct ibex_mr_range
index_search(const struct ibex_mr_range *index, uintptr_t address)
{
	struct ibex_mr_range range;

#pragma GCC unroll 12
	for (size_t step = IBEX_MAX_MR_RANGES / 2; step > 0; step /= 2)
		index = __atomic_load_n(&index[step].start, __ATOMIC_RELAXED) <= address ?
				index + step :
				index;
	range.start = __atomic_load_n(&index->start, __ATOMIC_RELAXED);
	range.length = __atomic_load_n(&index->length, __ATOMIC_RELAXED);
	range.lkey = __atomic_load_n(&index->lkey, __ATOMIC_RELAXED);
	if (address - range.start >= range.length)
		range.length = 0;
	return range;
}

static const struct ibex_mr_range *
cache_find(struct ibex_mr_cache *cache, uintptr_t address, uint32_t length)
{
	const struct ibex_mr_table *table = cache->table;

	/* If a cached range ends inside the buffer, the index may have one that covers it all. */
	for (const struct ibex_mr_range *range = cache->recent;
	     range < cache->recent + IBEX_MR_CACHE_SIZE; range++)
		if (address - range->start < range->length &&
		    address - range->start + length <= range->length)
			return range;

	for (unsigned int attempt = 0; attempt < LOOKUP_ATTEMPTS; attempt++) {
		const uint32_t version = __atomic_load_n(&table->version, __ATOMIC_ACQUIRE);
		const struct ibex_mr_range found = index_search(table->index[version % 2], address);
		struct ibex_mr_range *victim;

		/* This fence pairs with the one in index_build(), as in a sequence lock. */
		rte_atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (ibex_mr_cache_is_stale(cache)) {
			ibex_mr_cache_reset(cache, table);
			continue;
		}
		if (__atomic_load_n(&table->version, __ATOMIC_RELAXED) != version)
			continue;
		if (found.length == 0)
			break;
		victim = &cache->recent[cache->next_victim++ % IBEX_MR_CACHE_SIZE];
		*victim = found;
		return victim;
	}
	return NULL;
}

uint32_t
ibex_mr_lookup(struct ibex_mr_cache *cache, uintptr_t address, uint32_t length)
{
	const struct ibex_mr_range *range = cache_find(cache, address, length);

	if (range == NULL)
		return 0;
	cache->start = range->start;
	/* A segment has at most UINT16_MAX bytes, so the fast test need not add its length. */
	cache->safe_length = range->length > UINT16_MAX ? range->length - UINT16_MAX : 0;
	cache->lkey = range->lkey;
	return RTE_MIN((size_t)length, range->start + range->length - address);
}

static void
range_store(struct ibex_mr_range *range, uintptr_t start, size_t length, uint32_t lkey)
{
	__atomic_store_n(&range->start, start, __ATOMIC_RELAXED);
	__atomic_store_n(&range->length, length, __ATOMIC_RELAXED);
	__atomic_store_n(&range->lkey, rte_cpu_to_be_32(lkey), __ATOMIC_RELAXED);
}

/* The first entry from `entry` on that is of the wanted kind and reaches beyond `address`. */
static const struct ibex_mr_entry *
entry_beyond(const struct ibex_mr_entry *entry, uintptr_t address, bool is_mapping,
	     bool with_marked)
{
	while (entry != NULL && (entry->is_mapping != is_mapping || entry->end <= address ||
				 (entry->marked && !with_marked)))
		entry = TAILQ_NEXT(entry, next);
	return entry;
}

/*
 * Fill the copy of the index that bursts do not search. An entry that lies within earlier ones is
 * left out, so the last range that starts at or below an address also reaches furthest beyond it.
 *
 * The application's mappings only fill the gaps between the heap and the mempools. Otherwise a port
 * could post an mbuf under the lkey of a mapping that another port is about to unmap.
 */
static int
index_build(struct ibex_mr_table *table, bool with_marked)
{
	struct ibex_mr_range *range = table->index[(table->version + 1) % 2];
	const struct ibex_mr_range *const limit = range + IBEX_MAX_MR_RANGES;
	const struct ibex_mr_entry *own = TAILQ_FIRST(&table->entries), *mapping = own;
	uintptr_t reached = 0;

	rte_atomic_thread_fence(__ATOMIC_RELEASE);
	for (;; range++) {
		uintptr_t gap_end, start;

		own = entry_beyond(own, reached, false, with_marked);
		mapping = entry_beyond(mapping, reached, true, with_marked);
		if (own == NULL && mapping == NULL)
			break;
		if (range == limit)
			return -ENOSPC;
		gap_end = own != NULL ? own->start : UINTPTR_MAX;
		start = mapping != NULL ? RTE_MAX(mapping->start, reached) : UINTPTR_MAX;
		if (start < gap_end) {
			reached = RTE_MIN(mapping->end, gap_end);
			range_store(range, start, reached - start, mapping->mr->verbs->lkey);
		} else {
			reached = own->end;
			range_store(range, own->start, reached - own->start, own->mr->verbs->lkey);
		}
	}
	for (; range < limit && range->start != UINTPTR_MAX; range++)
		range_store(range, UINTPTR_MAX, 0, 0);
	return 0;
}

static void
index_publish(struct ibex_mr_table *table)
{
	__atomic_store_n(&table->version, table->version + 1, __ATOMIC_RELEASE);
}

static int
entry_insert(struct ibex_mr_table *table, struct ibex_mr_entry fields)
{
	struct ibex_mr_entry *entry = malloc(sizeof(*entry)), *later;

	if (entry == NULL)
		return -ENOMEM;
	*entry = fields;
	entry->mr->entries++;
	TAILQ_FOREACH(later, &table->entries, next)
		if (later->start > entry->start)
			break;
	if (later != NULL)
		TAILQ_INSERT_BEFORE(later, entry, next);
	else
		TAILQ_INSERT_TAIL(&table->entries, entry, next);
	return 0;
}

static void
mr_destroy_if_unused(struct ibex_mr *mr)
{
	if (mr->entries > 0)
		return;
	ibv_dereg_mr(mr->verbs);
	free(mr);
}

/* Register the memory of an entry that has no MR yet, and insert the entry. */
static int
mr_create(struct ibex_mr_table *table, struct ibex_mr_entry entry)
{
	const size_t length = entry.end - entry.start;
	int ret;

	entry.mr = calloc(1, sizeof(*entry.mr));
	if (entry.mr == NULL)
		return -ENOMEM;
	entry.mr->verbs =
		ibv_reg_mr(table->pd, (void *)entry.start, length, IBV_ACCESS_LOCAL_WRITE);
	if (entry.mr->verbs == NULL) {
		/* Some failures inside rdma-core leave errno unset. */
		ret = errno > 0 ? -errno : -EIO;
		free(entry.mr);
		return ret;
	}
	ret = entry_insert(table, entry);
	mr_destroy_if_unused(entry.mr);
	return ret;
}

static void
free_marked(struct ibex_mr_table *table)
{
	struct ibex_mr_entry *entry, *following;

	RTE_TAILQ_FOREACH_SAFE(entry, &table->entries, next, following) {
		if (!entry->marked)
			continue;
		TAILQ_REMOVE(&table->entries, entry, next);
		entry->mr->entries--;
		mr_destroy_if_unused(entry->mr);
		free(entry);
	}
}

/*
 * Publish an index with the marked entries. If `ret` is an error, or if the index is full, remove
 * those entries instead.
 */
static int
finish_addition(struct ibex_mr_table *table, int ret)
{
	struct ibex_mr_entry *entry;

	if (ret == 0)
		ret = index_build(table, true);
	if (ret < 0) {
		free_marked(table);
		return ret;
	}
	index_publish(table);
	TAILQ_FOREACH(entry, &table->entries, next)
		entry->marked = false;
	return 0;
}

/*
 * Remove [start, end) from the entries of `owner`, or of the heap and all mempools if that is NULL.
 * What remains of an entry keeps its MR, because posted WQEs may carry its lkey. Returns whether
 * any entry changed.
 */
static bool
remove_range(struct ibex_mr_table *table, const void *owner, uintptr_t start, uintptr_t end)
{
	struct ibex_mr_entry *entry;
	bool changed = false;

	pthread_mutex_lock(&table->lock);
	TAILQ_FOREACH(entry, &table->entries, next) {
		struct ibex_mr_entry below = *entry, above = *entry;

		if ((owner != NULL ? entry->owner != owner : entry->is_mapping) ||
		    entry->end <= start || entry->start >= end)
			continue;
		below.end = start;
		above.start = end;
		if (below.start < below.end)
			log_failure(name_of(table), entry_insert(table, below),
				    start - below.start);
		if (above.start < above.end)
			log_failure(name_of(table), entry_insert(table, above), above.end - end);
		entry->marked = changed = true;
	}
	if (changed) {
		/* A split can overfill the index. Its highest ranges then lose their lkeys. */
		log_failure(name_of(table), index_build(table, false), 0);
		index_publish(table);
		__atomic_fetch_add(&table->generation, 1, __ATOMIC_RELEASE);
		free_marked(table);
	}
	pthread_mutex_unlock(&table->lock);
	return changed;
}

/* The MR of this owner, or of the heap, that holds all of [start, end); or NULL. */
static const struct ibex_mr *
mr_holding(const struct ibex_mr_table *table, const void *owner, uintptr_t start, uintptr_t end)
{
	const struct ibex_mr_entry *entry;

	TAILQ_FOREACH(entry, &table->entries, next)
		if ((entry->owner == owner || entry->owner == &heap_owner) &&
		    entry->start <= start && end <= entry->end)
			return entry->mr;
	return NULL;
}

/* Register memory of the heap or of a mempool, unless one MR holds all of it already. */
static int
add_range(struct ibex_mr_table *table, const char *name, const void *owner, uintptr_t start,
	  uintptr_t end)
{
	const struct ibex_mr_entry entry = {
		.start = start, .end = end, .owner = owner, .marked = true};
	int ret = 0;

	pthread_mutex_lock(&table->lock);
	if (mr_holding(table, owner, start, end) == NULL)
		ret = finish_addition(table, mr_create(table, entry));
	pthread_mutex_unlock(&table->lock);
	return log_failure(name, ret, end - start);
}

static void
span_finish(struct span_walk *walk)
{
	if (walk->ret == 0 && walk->end != walk->start)
		walk->ret = walk->visit(walk);
}

static void
span_extend(struct span_walk *walk, const void *address, size_t length)
{
	uintptr_t start = (uintptr_t)address;

	/* A gap of less than a page cannot contain an unmapped page, so one MR can span it. */
	if (start < walk->start || start >= walk->end + getpagesize()) {
		span_finish(walk);
		walk->start = start;
		walk->end = start;
	}
	walk->end = RTE_MAX(walk->end, start + length);
}

static void
span_extend_by_chunk(struct rte_mempool *pool __rte_unused, void *walk,
		     struct rte_mempool_memhdr *chunk, unsigned int index __rte_unused)
{
	span_extend(walk, chunk->addr, chunk->len);
}

static void
span_extend_by_buffer(struct rte_mempool *pool __rte_unused, void *walk, void *object,
		      unsigned int index __rte_unused)
{
	const struct rte_mbuf *mbuf = object;

	span_extend(walk, mbuf->buf_addr, mbuf->buf_len);
}

static int
span_walk_run(struct span_walk *walk, bool pinned_buffers)
{
	if (pinned_buffers)
		rte_mempool_obj_iter(walk->pool, span_extend_by_buffer, walk);
	else
		rte_mempool_mem_iter(walk->pool, span_extend_by_chunk, walk);
	span_finish(walk);
	return walk->ret;
}

static int
span_register(struct span_walk *walk)
{
	return add_range(walk->table, walk->name, walk->pool, walk->start, walk->end);
}

static int
span_compare_mr(struct span_walk *walk)
{
	const struct ibex_mr *mr = mr_holding(walk->table, walk->pool, walk->start, walk->end);

	if (mr == NULL || (walk->mr != NULL && mr != walk->mr))
		return -ENOENT;
	walk->mr = mr;
	return 0;
}

bool
ibex_mr_pool_lkey(struct ibex_mr_table *table, struct rte_mempool *pool, rte_be32_t *lkey)
{
	struct span_walk walk = {.table = table, .pool = pool, .visit = span_compare_mr};
	bool found;

	pthread_mutex_lock(&table->lock);
	found = span_walk_run(&walk, ibex_pool_is_pinned(pool)) == 0 && walk.mr != NULL;
	if (found)
		*lkey = rte_cpu_to_be_32(walk.mr->verbs->lkey);
	pthread_mutex_unlock(&table->lock);
	return found;
}

static void
add_pool_if_wanted(struct rte_mempool *pool, void *context)
{
	struct span_walk *walk = context;

	if (pool == walk->pool)
		span_walk_run(walk, ibex_pool_is_pinned(pool));
}

/* Walking DPDK's list of mempools keeps the pool from being freed meanwhile. */
int
ibex_mr_add_pool(struct ibex_mr_table *table, const char *name, struct rte_mempool *pool)
{
	struct span_walk walk = {
		.table = table, .name = name, .pool = pool, .visit = span_register};

	rte_mempool_walk(add_pool_if_wanted, &walk);
	return walk.ret;
}

/*
 * Register the chunks of any mempool. Its objects need not be mbufs, so they are not read. Pinned
 * external buffers, which only the mbufs point to, must therefore wait for ibex_mr_add_pool().
 */
static void
add_pool_chunks(struct rte_mempool *pool, void *table)
{
	struct span_walk walk = {
		.table = table, .name = name_of(table), .pool = pool, .visit = span_register};

	if ((pool->flags & RTE_MEMPOOL_F_NON_IO) == 0)
		span_walk_run(&walk, false);
}

static void
on_pool_event(enum rte_mempool_event event, struct rte_mempool *pool, void *table)
{
	if (event == RTE_MEMPOOL_EVENT_READY)
		add_pool_chunks(pool, table);
	else if (event == RTE_MEMPOOL_EVENT_DESTROY)
		remove_range(table, pool, 0, UINTPTR_MAX);
}

static void
on_heap_event(enum rte_mem_event event, const void *address, size_t length, void *table)
{
	const uintptr_t start = (uintptr_t)address;

	if (event == RTE_MEM_EVENT_ALLOC)
		add_range(table, name_of(table), &heap_owner, start, start + length);
	else
		remove_range(table, &heap_owner, start, start + length);
}

static int
add_heap_segments(const struct rte_memseg_list *list, const struct rte_memseg *first, size_t length,
		  void *context)
{
	const uintptr_t start = (uintptr_t)first->addr;
	struct span_walk *walk = context;

	/* DPDK sends no event when external memory goes, so its pools and mappings register it. */
	if (!list->external)
		walk->ret = add_range(walk->table, walk->name, &heap_owner, start, start + length);
	return walk->ret;
}

static void
stop_tracking(struct ibex_mr_table *table)
{
	rte_mempool_event_callback_unregister(on_pool_event, table);
	rte_mem_event_callback_unregister(HEAP_CALLBACK_NAME, table);
	remove_range(table, NULL, 0, UINTPTR_MAX);
}

/* Register the heap and all mempools, and subscribe to DPDK's events about them. */
static int
start_tracking(struct ibex_mr_table *table, const char *name)
{
	struct span_walk heap = {.table = table, .name = name};

	/* A heap that cannot grow (--legacy-mem, --no-huge) does not take the callback. */
	if (rte_mem_event_callback_register(HEAP_CALLBACK_NAME, on_heap_event, table) < 0 &&
	    rte_errno != ENOTSUP)
		return ibex_log_error(name, rte_errno, "register for DPDK's memory events");
	rte_memseg_contig_walk(add_heap_segments, &heap);
	if (heap.ret == 0 && rte_mempool_event_callback_register(on_pool_event, table) < 0)
		heap.ret = ibex_log_error(name, rte_errno, "register for DPDK's mempool events");
	if (heap.ret < 0)
		stop_tracking(table);
	else
		rte_mempool_walk(add_pool_chunks, table);
	return heap.ret;
}

int
ibex_mr_table_get(struct ibex_mr_table *table, const char *name)
{
	int ret = 0;

	pthread_mutex_lock(&table->users_lock);
	if (table->users == 0)
		ret = start_tracking(table, name);
	if (ret == 0)
		table->users++;
	pthread_mutex_unlock(&table->users_lock);
	return ret;
}

void
ibex_mr_table_put(struct ibex_mr_table *table)
{
	pthread_mutex_lock(&table->users_lock);
	if (--table->users == 0)
		stop_tracking(table);
	pthread_mutex_unlock(&table->users_lock);
}

/*
 * Map the first part of [*start, end), and advance *start beyond it. A part that any port has
 * mapped already shares that MR. Otherwise an address could have two lkeys, and one port could be
 * using the lkey that the other unmaps.
 */
static int
map_part(struct ibex_mr_table *table, const void *owner, uintptr_t *start, uintptr_t end)
{
	struct ibex_mr_entry part = {
		.start = *start, .end = end, .owner = owner, .is_mapping = true, .marked = true};
	const struct ibex_mr_entry *entry =
		entry_beyond(TAILQ_FIRST(&table->entries), part.start, true, true);

	if (entry == NULL || entry->start > part.start) {
		*start = part.end = entry != NULL ? RTE_MIN(end, entry->start) : end;
		return mr_create(table, part);
	}
	*start = part.end = RTE_MIN(end, entry->end);
	part.mr = entry->mr;
	return entry->owner == owner ? 0 : entry_insert(table, part);
}

static int
map_range(struct ibex_mr_table *table, const char *name, const void *owner, uintptr_t start,
	  uintptr_t end)
{
	const size_t length = end - start;
	int ret = 0;

	pthread_mutex_lock(&table->lock);
	while (start < end && ret == 0)
		ret = map_part(table, owner, &start, end);
	ret = finish_addition(table, ret);
	pthread_mutex_unlock(&table->lock);
	return log_failure(name, ret, length);
}

int
ibex_mr_map(struct ibex_mr_table *table, const char *name, const void *owner, void *address,
	    size_t length)
{
	const uintptr_t start = (uintptr_t)address;

	/* The sum is not above `start` if the range is empty, or if it wraps. */
	if (start + length <= start)
		return ibex_log_error(name, EINVAL, "map %zu bytes", length);
	return map_range(table, name, owner, start, start + length);
}

int
ibex_mr_unmap(struct ibex_mr_table *table, const void *owner, void *address, size_t length)
{
	const uintptr_t start = (uintptr_t)address;

	return remove_range(table, owner, start, start + length) ? 0 : -EINVAL;
}

void
ibex_mr_unmap_all(struct ibex_mr_table *table, const void *owner)
{
	remove_range(table, owner, 0, UINTPTR_MAX);
}

void
ibex_mr_move_mappings(struct ibex_mr_table *from, struct ibex_mr_table *to, const void *owner)
{
	const struct ibex_mr_entry *entry;

	if (from == to)
		return;
	pthread_mutex_lock(&from->lock);
	TAILQ_FOREACH(entry, &from->entries, next)
		if (entry->owner == owner)
			map_range(to, name_of(to), owner, entry->start, entry->end);
	pthread_mutex_unlock(&from->lock);
	ibex_mr_unmap_all(from, owner);
}

void
ibex_mr_table_init(struct ibex_mr_table *table, struct ibv_pd *pd)
{
	table->pd = pd;
	TAILQ_INIT(&table->entries);
	pthread_mutex_init(&table->lock, NULL);
	pthread_mutex_init(&table->users_lock, NULL);
	for (size_t i = 0; i < IBEX_MAX_MR_RANGES; i++)
		table->index[0][i].start = table->index[1][i].start = UINTPTR_MAX;
}

void
ibex_mr_table_fini(struct ibex_mr_table *table)
{
	pthread_mutex_destroy(&table->users_lock);
	pthread_mutex_destroy(&table->lock);
}
