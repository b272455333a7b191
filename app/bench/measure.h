/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Measures the cost of forwarding. In each round a tester offers a burst, the driver under test
 * receives it and sends it back, and the tester checks what returns. Only the second step is
 * measured. The software adapters run between the steps, so their work is never included.
 */

#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "bench.h"

#define BENCH_MAX_BURST 32

struct bench_loop {
	const char *name;
	void *context;
	int (*offer)(void *context, unsigned int burst);
	/* Always polls for BENCH_MAX_BURST packets, and returns how many it sent. */
	unsigned int (*forward)(void *context);
	int (*collect)(void *context, unsigned int burst);
};

struct bench_case {
	const char *label;
	unsigned int burst;
	bool cold; /* flush the cache lines that the adapter touches; this changes only cycles */
	unsigned int batches; /* how many to time, if the default would take too long */
	struct bench_target instructions;
	struct bench_target cycles;
};

/* Start the ports of ethernet.c for its first case, and return net_ibex's loop and port. */
int bench_ethernet_loop(struct bench_loop *loop, uint16_t *port_id);

/* Let the software adapters execute all posted work. */
int bench_step(void);

/* Whether this pass has a figure for the case. */
bool bench_case_applies(const struct bench_case *spec);

void bench_print_cost_heading(const char *work, const char *ours, const char *reference);

/* Print the row of a case. `reference` may be NULL. */
int bench_measure(const struct bench_case *spec, const struct bench_loop *ours,
		  const struct bench_loop *reference);

/* The same for the worst of several loops: by its ratio, or by its cost if nothing is compared. */
int bench_measure_worst(const struct bench_case *spec, const struct bench_loop *ours, size_t count,
			const struct bench_loop *reference);

/* Bytes in use in DPDK's heap and the C library's. */
double bench_heap_bytes(void);

/* Print by how much the heaps grow while each loop runs. */
int bench_measure_growth(const struct bench_loop *ours, const struct bench_loop *reference);

#endif /* BENCH_MEASURE_H */
