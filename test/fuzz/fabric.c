/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The scripted fabric that the MAD and query fuzzers run against. */

#include <rte_eal.h>

#include "fuzz.h"
#include "wire.h"

static void
close_fabric(void)
{
	wire_tear_down(NULL);
	rte_eal_cleanup();
}

void
fuzz_open_fabric(char *program)
{
	char *arguments[] = {
		program,	  "--no-huge",	       "-m16", "--no-pci", "--no-shconf",
		"--no-telemetry", "--log-level=*:crit"};

	FUZZ_REQUIRE(rte_eal_init(RTE_DIM(arguments), arguments) >= 0 && wire_set_up(NULL) == 0);
	atexit(close_fabric);
}
