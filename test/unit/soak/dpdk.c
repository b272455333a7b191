/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Workarounds for the installed DPDK and libibverbs, which no sanitizer has instrumented. */

#include "soak.h"

/* DPDK's telemetry calls strtok() in each client's thread, so this replacement is thread-safe. */
char *
strtok(char *text, const char *separators)
{
	static __thread char *rest;

	return strtok_r(text, separators, &rest);
}

#ifdef __SANITIZE_THREAD__

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include <infiniband/verbs.h>

#include <rte_alarm.h>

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

/*
 * TSan cannot see the spinlock under which EAL hands an alarm to its thread either. The driver has
 * only one alarm callback, so one variable can hold it.
 */
static _Atomic rte_eal_alarm_callback drivers_alarm;

static void
ring_alarm(void *context)
{
	__tsan_acquire(context);
	drivers_alarm(context);
	__tsan_release(context);
}

int
rte_eal_alarm_set(uint64_t us, rte_eal_alarm_callback callback, void *context)
{
	typeof(rte_eal_alarm_set) *theirs = dlsym(RTLD_NEXT, __func__);

	drivers_alarm = callback;
	__tsan_release(context);
	return theirs(us, ring_alarm, context);
}

int
rte_eal_alarm_cancel(rte_eal_alarm_callback callback, void *context)
{
	typeof(rte_eal_alarm_cancel) *theirs = dlsym(RTLD_NEXT, __func__);
	int ret = theirs(callback == drivers_alarm ? ring_alarm : callback, context);

	__tsan_acquire(context);
	return ret;
}

/*
 * The kernel orders a QP's creation before its events, because a QP in RESET raises none. TSan
 * cannot see that, so these two calls show it.
 */
int
ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	typeof(ibv_modify_qp) *theirs = dlsym(RTLD_NEXT, __func__);

	__tsan_release(qp->context);
	return theirs(qp, attr, attr_mask);
}

int
ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	typeof(ibv_get_async_event) *theirs = dlsym(RTLD_NEXT, __func__);
	int ret = theirs(context, event);

	__tsan_acquire(context);
	return ret;
}

/*
 * The model stands for the kernel and for DMA, so its copies and its locks must not count.
 * /ethdev/info copies a port's name with no lock and no call to the driver, so only the pause in
 * ibex_guard_retire() orders that before ethdev clears the name. rxq_has_cqe() reads a consumer
 * index that a burst is writing, and any value will do for it.
 */
const char *__tsan_default_suppressions(void);

const char *
__tsan_default_suppressions(void)
{
	return "called_from_lib:libibex-sim-preload.so\nrace:rte_eal_alarm_set\n"
	       "race:rte_tel_data_add_dict_string\nrace:rxq_has_cqe";
}

#else

void
dpdk_annotate_pools(void)
{
}

#endif
