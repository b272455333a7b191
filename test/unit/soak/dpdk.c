/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the soak has to do about the installed DPDK, which no sanitizer has instrumented. */

#include "soak.h"

/* DPDK's telemetry splits each request with this, in the thread of its client. */
char *
strtok(char *text, const char *separators)
{
	static __thread char *rest;

	return strtok_r(text, separators, &rest);
}

#ifdef __SANITIZE_THREAD__

#include <sanitizer/tsan_interface.h>

/* TSan cannot see that a pool's ring hands an mbuf from one thread to the next. */
static struct rte_mempool_ops ring_ops;

static int
put_mbufs(struct rte_mempool *to, void *const *mbufs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		__tsan_release(mbufs[i]);
	return ring_ops.enqueue(to, mbufs, count);
}

static int
get_mbufs(struct rte_mempool *from, void **mbufs, unsigned int count)
{
	int ret = ring_ops.dequeue(from, mbufs, count);

	for (unsigned int i = 0; ret == 0 && i < count; i++)
		__tsan_acquire(mbufs[i]);
	return ret;
}

void
dpdk_annotate_pools(void)
{
	struct rte_mempool_ops *ops = rte_mempool_get_ops(pool->ops_index);

	ring_ops = *ops;
	ops->enqueue = put_mbufs;
	ops->dequeue = get_mbufs;
}

/* The model stands for the kernel and for DMA, so its copies and its locks must not count. */
const char *__tsan_default_suppressions(void);

const char *
__tsan_default_suppressions(void)
{
	return "called_from_lib:libibex-sim-preload.so";
}

#else

void
dpdk_annotate_pools(void)
{
}

#endif
