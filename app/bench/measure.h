/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The cost of forwarding. In each round a tester offers a burst, a contender receives it and sends
 * it back, and the tester checks what returns. Only the contender's part is measured: the adapters
 * run between the three.
 */

#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "bench.h"

#define BENCH_MAX_BURST 32

struct bench_loop {
	const char *name;
	void *context;
	int (*offer)(void *context, unsigned int burst);
	/* Asks for BENCH_MAX_BURST packets however many came, and returns how many it sent. */
	unsigned int (*forward)(void *context);
	int (*collect)(void *context, unsigned int burst);
};

struct bench_case {
	const char *label;
	unsigned int burst;
	bool cold; /* what the adapter touches leaves the caches, which changes only the cycles */
	unsigned int batches; /* to time, where the usual number would take too long */
	struct bench_target instructions;
	struct bench_target cycles;
};

/* ethernet.c: start its ports as for its first case, and give net_ibex's loop and port. */
int bench_ethernet_loop(struct bench_loop *loop, uint16_t *port_id);

/* Let the adapters do what they were asked to. */
int bench_step(void);

/* Whether this pass has a figure for the case. */
bool bench_case_applies(const struct bench_case *spec);

void bench_print_cost_heading(const char *work, const char *ours, const char *peer);

/* Print the row of a case. `peer` may be NULL. */
int bench_measure(const struct bench_case *spec, const struct bench_loop *ours,
		  const struct bench_loop *peer);

/* Bytes in use in DPDK's heap and the C library's. */
double bench_heap_bytes(void);

/* Print by how much the heaps grow while each loop runs. */
int bench_measure_growth(const struct bench_loop *ours, const struct bench_loop *peer);

#endif /* BENCH_MEASURE_H */
