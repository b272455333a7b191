/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The driver's log. Each line starts with the name of the port or the device that it concerns. */

#ifndef IBEX_LOG_H
#define IBEX_LOG_H

#include <stdbool.h>

#include <rte_log.h>

extern int ibex_logtype;

#define IBEX_LOG(level, ...) \
	rte_log(RTE_LOG_##level, ibex_logtype, \
		RTE_FMT(RTE_FMT_HEAD(__VA_ARGS__, ) "\n", RTE_FMT_TAIL(__VA_ARGS__, )))

/*
 * Log "cannot <action>" with the text of `error`, a positive errno, and a hint for the usual
 * causes. Returns a negative errno.
 */
int ibex_log_error(const char *name, int error, const char *action, ...) __rte_format_printf(3, 4);

/* Log that DPDK's heap has no room for `what`. Returns -ENOMEM. */
int ibex_log_no_memory(const char *name, const char *what);

/*
 * libmlx5 reports ENOMEM both when DPDK's heap has no room for a ring and when the kernel will not
 * pin it. This tells the calling thread's next ibex_log_error() which of the two happened.
 */
void ibex_log_set_heap_full(bool full);

#endif /* IBEX_LOG_H */
