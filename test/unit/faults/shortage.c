/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The linker's wrappers around each function that allocates. shortage.h has the interface. */

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_ring.h>
#include <rte_version.h>

#include "shortage.h"

static atomic_int countdown;
static atomic_bool for_test_thread;
static __thread bool is_test_thread;

void
shortage_arm(unsigned int skip, bool on_this_thread)
{
	is_test_thread = true;
	for_test_thread = on_this_thread;
	countdown = skip + 1;
}

bool
shortage_end(void)
{
	return atomic_exchange(&countdown, 0) <= 0;
}

static bool
is_due(void)
{
	if (is_test_thread != for_test_thread || atomic_fetch_sub(&countdown, 1) != 1)
		return false;
	errno = rte_errno = ENOMEM;
	return true;
}

#define WRAP(type, name, failure, arguments, ...) \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__) \
	{ \
		return is_due() ? (failure) : __real_##name arguments; \
	}

WRAP(void *, malloc, NULL, (size), size_t size)
WRAP(void *, calloc, NULL, (count, size), size_t count, size_t size)
WRAP(void *, realloc, NULL, (old, size), void *old, size_t size)
WRAP(void *, reallocarray, NULL, (old, count, size), void *old, size_t count, size_t size)
WRAP(int, eventfd, -1, (count, flags), unsigned int count, int flags)
WRAP(int, epoll_create1, -1, (flags), int flags)
WRAP(int, timerfd_create, -1, (clock, flags), int clock, int flags)
WRAP(int, pthread_create, EAGAIN, (thread, attributes, run, arg), void *thread,
     const void *attributes, void *run, void *arg)
WRAP(void *, rte_malloc, NULL, (type, size, align), const char *type, size_t size,
     unsigned int align)
WRAP(void *, rte_zmalloc, NULL, (type, size, align), const char *type, size_t size,
     unsigned int align)
WRAP(void *, rte_calloc, NULL, (type, count, size, align), const char *type, size_t count,
     size_t size, unsigned int align)
WRAP(void *, rte_malloc_socket, NULL, (type, size, align, socket), const char *type, size_t size,
     unsigned int align, int socket)
WRAP(void *, rte_zmalloc_socket, NULL, (type, size, align, socket), const char *type, size_t size,
     unsigned int align, int socket)
WRAP(struct rte_ring *, rte_ring_create, NULL, (name, count, socket, flags), const char *name,
     unsigned int count, int socket, unsigned int flags)
WRAP(struct rte_mempool *, rte_pktmbuf_pool_create, NULL, (name, count, cache, extra, room, socket),
     const char *name, unsigned int count, unsigned int cache, uint16_t extra, uint16_t room,
     int socket)

/* DPDK 22.11 starts threads by the first, and later releases by the second. */
#if RTE_VERSION < RTE_VERSION_NUM(23, 11, 0, 0)
WRAP(int, rte_ctrl_thread_create, -EAGAIN, (thread, name, attributes, run, arg), void *thread,
     const char *name, const void *attributes, void *run, void *arg)
#else
WRAP(int, rte_thread_create_control, -EAGAIN, (thread, name, run, arg), void *thread,
     const char *name, void *run, void *arg)
#endif
