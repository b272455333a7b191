/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBEX_LOG_H
#define IBEX_LOG_H

#include <rte_log.h>

extern int ibex_logtype;

#define IBEX_LOG(level, ...) \
	rte_log(RTE_LOG_##level, ibex_logtype, \
		RTE_FMT(RTE_FMT_HEAD(__VA_ARGS__, ) "\n", RTE_FMT_TAIL(__VA_ARGS__, )))

/* A line that starts with the port's name. */
#define PORT_LOG(level, port, ...) \
	rte_log(RTE_LOG_##level, ibex_logtype, \
		RTE_FMT("%s: " RTE_FMT_HEAD(__VA_ARGS__, ) "\n", (port)->data->name, \
			RTE_FMT_TAIL(__VA_ARGS__, )))

#endif /* IBEX_LOG_H */
