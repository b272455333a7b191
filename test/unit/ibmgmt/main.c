/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Run the suites that use the scripted fabric of wire.h. The arguments are EAL's. */

#include <rte_eal.h>

#include "wire.h"

int
main(int argc, char **argv)
{
	int failures;

	if (rte_eal_init(argc, argv) < 0)
		return 1;
	failures = run_engine_tests() + run_attribute_tests() + run_process_tests();
	rte_eal_cleanup();
	return failures != 0;
}
