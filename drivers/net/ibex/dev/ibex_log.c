/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "ibex_log.h"

#define HINT_MORE_MEMORY "give DPDK more memory (-m, --socket-mem)"
/* mlx5_core reports a limit of the firmware as ENOMEM too: see cmd_status_to_err(). */
#define HINT_ADAPTER_FULL "if dmesg names a failed command, the adapter is full"

RTE_LOG_REGISTER(ibex_logtype, pmd.net.ibex, NOTICE);

static __thread bool heap_full;

void
ibex_log_set_heap_full(bool full)
{
	heap_full = full;
}

int
ibex_log_error(const char *name, int error, const char *action, ...)
{
	struct rlimit limit;
	char hint[192] = "";
	char what[128];
	va_list args;

	va_start(args, action);
	vsnprintf(what, sizeof(what), action, args);
	va_end(args);

	if (error == EPERM)
		strcpy(hint, ": run as root, or with CAP_NET_RAW");
	else if (heap_full)
		strcpy(hint, ": " HINT_MORE_MEMORY);
	else if (error == EIO || error == ENODEV)
		strcpy(hint, ": the device has failed or left, see dmesg");
	else if (error == ENOMEM && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
		 limit.rlim_cur != RLIM_INFINITY)
		snprintf(hint, sizeof(hint),
			 ": raise the limit of lockable memory (ulimit -l, now %ju KiB), "
			 "or run with CAP_IPC_LOCK; " HINT_ADAPTER_FULL,
			 (uintmax_t)limit.rlim_cur / 1024);
	else if (error == ENOMEM)
		strcpy(hint, ": " HINT_ADAPTER_FULL);
	heap_full = false;
	IBEX_LOG(ERR, "%s: cannot %s (%s)%s", name, what, strerror(error), hint);
	/* Some failures inside rdma-core leave errno unset. */
	return error > 0 ? -error : -EIO;
}

int
ibex_log_no_memory(const char *name, const char *what)
{
	IBEX_LOG(ERR, "%s: no memory for %s: " HINT_MORE_MEMORY, name, what);
	return -ENOMEM;
}
