/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Speeds up memory registration in programs that run without huge pages. */

#include <dlfcn.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

/*
 * This replaces the function of libibverbs that net_ibex and net_mlx5 call. They set
 * RDMAV_HUGEPAGES_SAFE first, which makes libibverbs read /proc/self/smaps for each ring and each
 * memory region. That file grows with each of them, so the total time would be quadratic.
 */
int
ibv_fork_init(void)
{
	typeof(ibv_fork_init) *real = dlsym(RTLD_NEXT, "ibv_fork_init");

	unsetenv("RDMAV_HUGEPAGES_SAFE");
	return real();
}
