/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Every call whose form differs between DPDK releases goes through this header. */

#ifndef IBEX_COMPAT_H
#define IBEX_COMPAT_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_lcore.h>
#include <rte_telemetry.h>

typedef pthread_t ibex_thread_t;

/* A thread's function is `static ibex_thread_result_t run(void *arg)`, and returns 0. */
typedef void *ibex_thread_result_t;

/* Start a thread on EAL's control cores. `name` has at most 15 characters. */
static inline int
ibex_thread_create(ibex_thread_t *thread, const char *name, ibex_thread_result_t (*run)(void *),
		   void *arg)
{
	return rte_ctrl_thread_create(thread, name, NULL, run, arg);
}

static inline void
ibex_thread_join(ibex_thread_t thread)
{
	pthread_join(thread, NULL);
}

static inline void
ibex_thread_detach(ibex_thread_t thread)
{
	pthread_detach(thread);
}

static inline bool
ibex_thread_is_self(ibex_thread_t thread)
{
	return pthread_equal(thread, pthread_self());
}

static inline int
ibex_tel_add_dict_uint(struct rte_tel_data *dict, const char *name, uint64_t value)
{
	return rte_tel_data_add_dict_u64(dict, name, value);
}

#endif /* IBEX_COMPAT_H */
