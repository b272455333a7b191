/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Registers memory with the adapter.
 *
 * DPDK calls the heap's callback with its hot-plug lock held, and walks mempools under another, so
 * the table's lock is always taken last and nothing here allocates from DPDK's heap.
 */

#include <stdlib.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_mbuf.h>
#include <rte_memory.h>

#include "port/ibex_port.h"

#define HEAP_CALLBACK_NAME "net_ibex"

/* Owners of a region, other than a mempool. */
static const char heap_owner, application_owner;

/* One registration. It lasts, and keeps its pages, while any part of it is in the table. */
struct ibex_region {
	struct ibv_mr *mr;
	const void *owner;
	unsigned int ranges;
};

/* Merges a pool's buffers into as few spans as possible. */
struct span_walk {
	struct ibex_port *port;
	struct rte_mempool *pool;
	int (*visit)(struct span_walk *walk);
	uintptr_t start;
	uintptr_t end;
	int ret;
	bool has_lkey;
	rte_be32_t lkey;
};

static int
range_insert(struct ibex_port *port, struct ibex_region *region, uintptr_t start, size_t length)
{
	struct ibex_key_table *table = &port->keys;
	struct ibex_key_range *range;
	uint32_t slot = 0;

	while (slot < table->used_slots && table->ranges[slot].length != 0)
		slot++;
	if (slot == IBEX_MAX_KEY_RANGES) {
		PORT_LOG(ERR, port,
			 "memory lies in more than %d pieces: reserve it at once with --socket-mem",
			 IBEX_MAX_KEY_RANGES);
		return -ENOSPC;
	}
	range = &table->ranges[slot];
	__atomic_store_n(&range->start, start, __ATOMIC_RELEASE);
	__atomic_store_n(&range->lkey, rte_cpu_to_be_32(region->mr->lkey), __ATOMIC_RELEASE);
	__atomic_store_n(&range->length, length, __ATOMIC_RELEASE);
	if (slot == table->used_slots)
		__atomic_store_n(&table->used_slots, slot + 1, __ATOMIC_RELEASE);
	table->regions[slot] = region;
	region->ranges++;
	return 0;
}

static void
region_destroy(struct ibex_region *region)
{
	ibv_dereg_mr(region->mr);
	free(region);
}

static void
range_remove(struct ibex_key_table *table, uint32_t slot)
{
	struct ibex_region *region = table->regions[slot];

	__atomic_store_n(&table->ranges[slot].length, 0, __ATOMIC_RELEASE);
	__atomic_fetch_add(&table->generation, 1, __ATOMIC_RELEASE);
	table->regions[slot] = NULL;
	if (--region->ranges == 0)
		region_destroy(region);
}

/* The range of this owner, or of the heap, that holds all of a span. */
static const struct ibex_key_range *
range_holding(const struct ibex_key_table *table, const void *owner, uintptr_t start, size_t length)
{
	for (uint32_t slot = 0; slot < table->used_slots; slot++) {
		const struct ibex_key_range *range = &table->ranges[slot];
		const struct ibex_region *region = table->regions[slot];

		if (region != NULL && (region->owner == owner || region->owner == &heap_owner) &&
		    start >= range->start && start + length <= range->start + range->length)
			return range;
	}
	return NULL;
}

static int
region_create(struct ibex_port *port, const void *owner, const void *start, size_t length)
{
	struct ibex_region *region = calloc(1, sizeof(*region));
	int ret;

	if (region == NULL)
		return ibex_refusal(port, ENOMEM, "register memory");
	region->owner = owner;
	region->mr = ibv_reg_mr(port->adapter.pd, (void *)start, length, IBV_ACCESS_LOCAL_WRITE);
	if (region->mr == NULL) {
		ret = ibex_refusal(port, errno, "register %zu KiB of memory", length / 1024);
		free(region);
		return ret;
	}
	ret = range_insert(port, region, (uintptr_t)start, length);
	if (ret < 0)
		region_destroy(region);
	return ret;
}

static int
keys_add(struct ibex_port *port, const void *owner, const void *start, size_t length)
{
	struct ibex_key_table *table = &port->keys;
	int ret = 0;

	pthread_mutex_lock(&table->lock);
	/* The application's mappings outlast a stop, so the heap's keys cannot stand for them. */
	if (owner == &application_owner ||
	    range_holding(table, owner, (uintptr_t)start, length) == NULL)
		ret = region_create(port, owner, start, length);
	pthread_mutex_unlock(&table->lock);
	return ret;
}

/*
 * Forget an owner's keys for [start, end). What remains of a region keeps its key, because posted
 * descriptors may hold it. Returns the number of ranges touched.
 */
static unsigned int
keys_remove(struct ibex_port *port, const void *owner, uintptr_t start, uintptr_t end)
{
	struct ibex_key_table *table = &port->keys;
	unsigned int touched = 0;

	pthread_mutex_lock(&table->lock);
	for (uint32_t slot = 0; slot < table->used_slots; slot++) {
		struct ibex_region *region = table->regions[slot];
		uintptr_t range_start = table->ranges[slot].start;
		uintptr_t range_end = range_start + table->ranges[slot].length;

		if (region == NULL || region->owner != owner || range_end <= start ||
		    range_start >= end)
			continue;
		if (range_start < start)
			range_insert(port, region, range_start, start - range_start);
		if (range_end > end)
			range_insert(port, region, end, range_end - end);
		range_remove(table, slot);
		touched++;
	}
	pthread_mutex_unlock(&table->lock);
	return touched;
}

static void
keys_remove_all_except(struct ibex_key_table *table, const void *kept_owner)
{
	pthread_mutex_lock(&table->lock);
	for (uint32_t slot = 0; slot < table->used_slots; slot++)
		if (table->regions[slot] != NULL && table->regions[slot]->owner != kept_owner)
			range_remove(table, slot);
	pthread_mutex_unlock(&table->lock);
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

	/* A gap of less than a page cannot hide an unmapped one. */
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
	return keys_add(walk->port, walk->pool, (void *)walk->start, walk->end - walk->start);
}

static int
span_compare_key(struct span_walk *walk)
{
	const struct ibex_key_range *range =
		range_holding(&walk->port->keys, walk->pool, walk->start, walk->end - walk->start);

	if (range == NULL || (walk->has_lkey && range->lkey != walk->lkey))
		return -ENOENT;
	walk->has_lkey = true;
	walk->lkey = range->lkey;
	return 0;
}

bool
ibex_keys_of_pool(struct ibex_port *port, struct rte_mempool *pool, rte_be32_t *lkey)
{
	struct span_walk walk = {.port = port, .pool = pool, .visit = span_compare_key};

	pthread_mutex_lock(&port->keys.lock);
	span_walk_run(&walk, ibex_pool_is_pinned(pool));
	pthread_mutex_unlock(&port->keys.lock);
	*lkey = walk.lkey;
	return walk.ret == 0 && walk.has_lkey;
}

/*
 * Any pool may hold mbufs, but only one that a queue has met is known to. Until then its objects
 * are not looked into, and pinned buffers, which only the mbufs point to, have to wait.
 */
static int
add_pool_objects(struct ibex_port *port, struct rte_mempool *pool)
{
	struct span_walk walk = {.port = port, .pool = pool, .visit = span_register};

	return (pool->flags & RTE_MEMPOOL_F_NON_IO) != 0 ? 0 : span_walk_run(&walk, false);
}

static void
add_pool_if_wanted(struct rte_mempool *pool, void *context)
{
	struct span_walk *walk = context;

	if (pool == walk->pool)
		span_walk_run(walk, ibex_pool_is_pinned(pool));
}

int
ibex_keys_add_pool(struct ibex_port *port, struct rte_mempool *pool)
{
	struct span_walk walk = {.port = port, .pool = pool, .visit = span_register};

	rte_mempool_walk(add_pool_if_wanted, &walk);
	return walk.ret;
}

static void
add_existing_pool(struct rte_mempool *pool, void *port)
{
	add_pool_objects(port, pool);
}

static void
on_pool_event(enum rte_mempool_event event, struct rte_mempool *pool, void *port)
{
	if (event == RTE_MEMPOOL_EVENT_READY)
		add_pool_objects(port, pool);
	else if (event == RTE_MEMPOOL_EVENT_DESTROY)
		keys_remove(port, pool, 0, UINTPTR_MAX);
}

static void
on_heap_event(enum rte_mem_event event, const void *start, size_t length, void *port)
{
	if (event == RTE_MEM_EVENT_ALLOC)
		keys_add(port, &heap_owner, start, length);
	else
		keys_remove(port, &heap_owner, (uintptr_t)start, (uintptr_t)start + length);
}

static int
add_heap_run(const struct rte_memseg_list *list, const struct rte_memseg *first, size_t length,
	     void *context)
{
	struct span_walk *walk = context;

	/* External memory goes without an event, so it is registered by pool or by mapping. */
	if (!list->external)
		walk->ret = keys_add(walk->port, &heap_owner, first->addr, length);
	return walk->ret;
}

int
ibex_keys_track(struct ibex_port *port)
{
	struct span_walk heap = {.port = port};

	if (port->keys.tracking)
		return 0;
	/* A heap that cannot grow (--legacy-mem, --no-huge) refuses the callback. */
	if (rte_mem_event_callback_register(HEAP_CALLBACK_NAME, on_heap_event, port) < 0 &&
	    rte_errno != ENOTSUP)
		return ibex_refusal(port, rte_errno, "follow DPDK's heap");
	port->keys.tracking = true;
	rte_memseg_contig_walk(add_heap_run, &heap);
	if (heap.ret == 0 && rte_mempool_event_callback_register(on_pool_event, port) < 0)
		heap.ret = ibex_refusal(port, rte_errno, "follow DPDK's mempools");
	if (heap.ret < 0) {
		ibex_keys_untrack(port);
		return heap.ret;
	}
	rte_mempool_walk(add_existing_pool, port);
	return 0;
}

void
ibex_keys_untrack(struct ibex_port *port)
{
	if (!port->keys.tracking)
		return;
	rte_mempool_event_callback_unregister(on_pool_event, port);
	rte_mem_event_callback_unregister(HEAP_CALLBACK_NAME, port);
	keys_remove_all_except(&port->keys, &application_owner);
	port->keys.tracking = false;
}

int
ibex_keys_map(struct ibex_port *port, void *start, size_t length)
{
	return keys_add(port, &application_owner, start, length);
}

int
ibex_keys_unmap(struct ibex_port *port, void *start, size_t length)
{
	uintptr_t address = (uintptr_t)start;

	return keys_remove(port, &application_owner, address, address + length) > 0 ? 0 : -EINVAL;
}

void
ibex_keys_renew(struct ibex_port *port)
{
	struct ibex_key_table *table = &port->keys;

	pthread_mutex_lock(&table->lock);
	for (uint32_t slot = 0; slot < table->used_slots; slot++) {
		const struct ibex_key_range range = table->ranges[slot];

		if (table->regions[slot] == NULL)
			continue;
		/* The new range gets this slot or an earlier one. */
		range_remove(table, slot);
		region_create(port, &application_owner, (void *)range.start, range.length);
	}
	pthread_mutex_unlock(&table->lock);
}

void
ibex_keys_init(struct ibex_port *port)
{
	pthread_mutex_init(&port->keys.lock, NULL);
}

void
ibex_keys_fini(struct ibex_port *port)
{
	keys_remove_all_except(&port->keys, NULL);
	pthread_mutex_destroy(&port->keys.lock);
}
