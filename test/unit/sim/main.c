/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Runs one group of the verbs tests on two ports. */

#include <stdio.h>

#include "host.h"

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(void);
	} groups[] = {
		{"ethernet", test_ethernet},
		{"loopback", test_loopback},
		{"objects", test_objects},
		{"wqes", test_wqes},
		{"strict", test_strict},
		{"cx4lx", test_cx4lx},
		{"unprivileged", test_unprivileged},
		{"datagrams", test_datagrams},
		{"mlx5-datagrams", test_mlx5_datagrams},
		{"mlx5-ethernet", test_mlx5_ethernet},
		{"mlx4-rss", test_mlx4_rss},
		{"mlx4-checksums", test_mlx4_checksums},
	};

	for (size_t i = 0; argc == 4 && i < sizeof(groups) / sizeof(groups[0]); i++) {
		ports[0] = argv[2];
		ports[1] = argv[3];
		if (strcmp(argv[1], groups[i].name) == 0)
			return groups[i].run() != 0;
	}
	fputs("usage: test-sim-verbs GROUP SENDER RECEIVER; see test_sim_verbs.py\n", stderr);
	return 2;
}
