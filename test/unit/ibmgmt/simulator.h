/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Helpers for the library's test programs that run under ibex-sim. */

#ifndef TEST_SIMULATOR_H
#define TEST_SIMULATOR_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#include <rte_common.h>

#include <rte_ibmgmt.h>

#define DEADLINE_MS 60000

#define WAIT_UNTIL(condition) \
	for (int waited_ms = 0; !(condition); waited_ms++) { \
		if (waited_ms == DEADLINE_MS) \
			fail_msg("%s stays false", #condition); \
		usleep(1000); \
	}

/* Run a shell command, which must succeed. Returns the number that it prints, or 0. */
static inline uint64_t
shell(const char *command)
{
	FILE *output = popen(command, "r");
	char reply[256] = "";

	assert_non_null(output);
	while (fgets(reply, sizeof(reply), output) != NULL)
		;
	assert_int_equal(pclose(output), 0);
	return strtoull(reply, NULL, 10);
}

#define CTL(words) shell("ibex-sim ctl " words)

static inline struct rte_ibmgmt_port *
open_port(const char *name)
{
	struct rte_ibmgmt_port *port = NULL;
	struct rte_ibmgmt_error error;

	if (rte_ibmgmt_port_open(name, 0, &port, &error) != 0)
		fail_msg("%s", error.message);
	return port;
}

#endif /* TEST_SIMULATOR_H */
