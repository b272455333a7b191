/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* For programs that run without huge pages. */

#include <dlfcn.h>
#include <stdlib.h>

#include <infiniband/verbs.h>

/*
 * Stands in for libibverbs' own, which net_ibex and net_mlx5 call. Prepared for huge pages, it
 * would read /proc/self/smaps for each ring and key, and that file grows with each.
 */
int
ibv_fork_init(void)
{
	typeof(ibv_fork_init) *real = dlsym(RTLD_NEXT, "ibv_fork_init");

	unsetenv("RDMAV_HUGEPAGES_SAFE");
	return real();
}
