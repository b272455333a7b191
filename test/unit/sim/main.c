/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <stdio.h>

#include "host.h"

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} groups[] = {
		{"ethernet", test_ethernet},   {"objects", test_objects},
		{"wqes", test_wqes},	       {"strict", test_strict},
		{"cx4lx", test_cx4lx},	       {"unprivileged", test_unprivileged},
		{"datagrams", test_datagrams},
	};

	for (size_t i = 0; argc == 2 && i < sizeof(groups) / sizeof(groups[0]); i++)
		if (strcmp(argv[1], groups[i].name) == 0)
			return groups[i].run() != 0;
	fputs("usage: test-sim-verbs GROUP, as test/system/test_sim_verbs.py runs it\n", stderr);
	return 2;
}
