/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the parts of ibex-bench share. Every function reports its own failure. */

#ifndef BENCH_H
#define BENCH_H

#include <stdbool.h>
#include <stddef.h>

#include <rte_common.h>

/* A part that needs the lab runs this program again inside it, once for each of these. */
enum bench_pass {
	BENCH_OUTSIDE,
	BENCH_COUNTING, /* under callgrind */
	BENCH_TIMING,
};

struct bench_options {
	bool quick; /* check that everything runs, with too few rounds for good figures */
	bool no_callgrind;
	bool counts; /* print only ibex's instruction counts, for devtools/check-instructions */
	const char *profiles; /* the folder of callgrind's files, if the user keeps them */
	enum bench_pass pass;
};

extern struct bench_options bench_options;

/* The parts. */
int bench_ethernet(void);
int bench_ipoib(void);
int bench_lkey(void);
int bench_counters(void);
int bench_fabric(void);

struct rte_ibmgmt_port;
/* The last of the fabric's jobs, on a ConnectX-3 without SR-IOV. */
int bench_fabric_guids(struct rte_ibmgmt_port *port);

/* Print one line of error, and return -1. */
int bench_fail(const char *format, ...) __rte_format_printf(1, 2);

/* Run both passes of a part, each in a lab of its own. */
int bench_run_in_lab(const char *part, bool subnet_manager);

/* The number after `name` in the list that `ibex-sim ctl WORDS` prints, or -1. */
double bench_lab_count(const char *words, const char *name);

/* The instructions that callgrind has collected since the last call, or -1. */
double bench_take_instructions(const char *label);

/* Limits on a figure of ours, as such and over the peer's. Zero sets none. */
struct bench_target {
	double value;
	double ratio;
};

void bench_print_heading(const char *title, const char *ours, const char *peer);

/* `peer` is NAN if there is nothing to compare with. */
void bench_print_row(const char *label, double ours, double peer, struct bench_target target);

/* Sorts the values. */
double bench_median(double *values, size_t count);

#endif /* BENCH_H */
