/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Runs a forwarding loop in batches, and measures it in instructions, cycles or heap growth. */

#include <dlfcn.h>
#include <malloc.h>
#include <math.h>

#include <rte_cycles.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <valgrind/callgrind.h>

#include <ibex_sim_step.h>

#include "measure.h"

/* This is a multiple of every ring's size, so each batch has the same refills and completions. */
#define BATCH_PACKETS 4096
#define BATCHES 101
#define QUICK_BATCHES 3
#define GROWTH_PACKETS 1000000

static int
step(unsigned int flags)
{
	static __typeof__(ibex_sim_step) *function;

	if (function == NULL)
		function = dlsym(RTLD_DEFAULT, "ibex_sim_step");
	if (function == NULL || function(flags) < 0)
		return bench_fail("the adapters do not step: leave out the --in-lab options");
	return 0;
}

int
bench_step(void)
{
	return step(0);
}

/* The barriers let earlier stores finish first, and keep later instructions from starting. */
static inline uint64_t
read_clock(void)
{
	uint64_t now = rte_rdtsc_precise();

	rte_rmb();
	return now;
}

static __rte_noinline unsigned int
forward_nothing(void *context __rte_unused)
{
	return 0;
}

/* All per-packet costs are measured here, with the clock or with callgrind. */
static __rte_noinline unsigned int
forward_measured(const struct bench_loop *loop, uint64_t *cycles)
{
	uint64_t start;
	unsigned int count;

	if (bench_options.pass == BENCH_COUNTING) {
		CALLGRIND_TOGGLE_COLLECT;
		count = loop->forward(loop->context);
		CALLGRIND_TOGGLE_COLLECT;
		return count;
	}
	start = read_clock();
	count = loop->forward(loop->context);
	*cycles += read_clock() - start;
	return count;
}

static int
run_batch(const struct bench_loop *loop, unsigned int burst, bool cold, uint64_t *cycles)
{
	unsigned int flags = cold ? IBEX_SIM_STEP_COLD : 0;

	for (unsigned int done = 0; done < BATCH_PACKETS; done += burst) {
		unsigned int count;

		if (loop->offer(loop->context, burst) < 0 || step(flags) < 0)
			return -1;
		count = forward_measured(loop, cycles);
		if (count != burst)
			return bench_fail("%s forwarded %u of %u packets", loop->name, count,
					  burst);
		if (step(flags) < 0 || loop->collect(loop->context, burst) < 0)
			return -1;
	}
	return 0;
}

/* Measure the overhead of the measurement itself, which the callers subtract. */
static uint64_t
run_empty_batch(unsigned int burst)
{
	static const struct bench_loop empty = {.forward = forward_nothing};
	const struct bench_loop *volatile opaque = &empty;
	uint64_t cycles = 0;

	for (unsigned int done = 0; done < BATCH_PACKETS; done += burst)
		forward_measured(opaque, &cycles);
	return cycles;
}

static int
count_instructions(const struct bench_case *spec, const struct bench_loop *loop, double *cost)
{
	char label[128];
	double overhead, total;
	uint64_t unused = 0;

	if (run_batch(loop, spec->burst, false, &unused) < 0)
		return -1;
	CALLGRIND_START_INSTRUMENTATION;
	run_empty_batch(spec->burst);
	overhead = bench_take_instructions("the measurement alone");
	if (overhead < 0 || run_batch(loop, spec->burst, false, &unused) < 0)
		return -1;
	snprintf(label, sizeof(label), "%s: %s", loop->name, spec->label);
	total = bench_take_instructions(label);
	CALLGRIND_STOP_INSTRUMENTATION;
	*cost = (total - overhead) / BATCH_PACKETS;
	return total < 0 ? -1 : 0;
}

/* The loops alternate batch by batch. The median discards batches that other work disturbed. */
static int
count_cycles(const struct bench_case *spec, const struct bench_loop *const loops[2],
	     double costs[2])
{
	size_t batches = bench_options.quick ? QUICK_BATCHES : spec->batches ?: BATCHES;
	double samples[2][BATCHES], overheads[BATCHES];

	for (size_t batch = 0; batch < batches; batch++) {
		overheads[batch] = run_empty_batch(spec->burst);
		for (size_t i = 0; i < 2 && loops[i] != NULL; i++) {
			uint64_t cycles = 0;

			if (run_batch(loops[i], spec->burst, spec->cold, &cycles) < 0)
				return -1;
			samples[i][batch] = cycles;
		}
	}
	for (size_t i = 0; i < 2 && loops[i] != NULL; i++)
		costs[i] = (bench_median(samples[i], batches) - bench_median(overheads, batches)) /
			   BATCH_PACKETS;
	return 0;
}

bool
bench_case_applies(const struct bench_case *spec)
{
	return !spec->cold || bench_options.pass == BENCH_TIMING;
}

void
bench_print_cost_heading(const char *work, const char *ours, const char *reference)
{
	char title[64];

	snprintf(title, sizeof(title), "%s: %s a packet", work,
		 bench_options.pass == BENCH_COUNTING ? "instructions" : "cycles");
	bench_print_heading(title, ours, reference);
}

static int
measure_pair(const struct bench_case *spec, const struct bench_loop *const loops[2],
	     double costs[2])
{
	if (bench_options.pass != BENCH_COUNTING)
		return count_cycles(spec, loops, costs);
	for (size_t i = 0; i < 2 && loops[i] != NULL; i++)
		if (count_instructions(spec, loops[i], &costs[i]) < 0)
			return -1;
	return 0;
}

static double
badness(const double costs[2])
{
	return isnan(costs[1]) ? costs[0] : costs[0] / costs[1];
}

int
bench_measure_worst(const struct bench_case *spec, const struct bench_loop *ours, size_t count,
		    const struct bench_loop *reference)
{
	double worst[2] = {NAN, NAN};

	for (size_t i = 0; i < count; i++) {
		const struct bench_loop *const loops[2] = {&ours[i],
							   bench_options.counts ? NULL : reference};
		double costs[2] = {NAN, NAN};

		if (measure_pair(spec, loops, costs) < 0)
			return -1;
		if (i == 0 || badness(costs) > badness(worst))
			memcpy(worst, costs, sizeof(worst));
	}
	bench_print_row(spec->label, worst[0], worst[1],
			bench_options.pass == BENCH_COUNTING ? spec->instructions : spec->cycles);
	return 0;
}

int
bench_measure(const struct bench_case *spec, const struct bench_loop *ours,
	      const struct bench_loop *reference)
{
	return bench_measure_worst(spec, ours, 1, reference);
}

double
bench_heap_bytes(void)
{
	struct mallinfo2 libc = mallinfo2();
	size_t bytes = libc.uordblks + libc.hblkhd;

	for (unsigned int i = 0; i < rte_socket_count(); i++) {
		struct rte_malloc_socket_stats heap;

		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &heap) == 0)
			bytes += heap.heap_allocsz_bytes;
	}
	return bytes;
}

int
bench_measure_growth(const struct bench_loop *ours, const struct bench_loop *reference)
{
	const struct bench_loop *const loops[2] = {ours, reference};
	unsigned int packets = bench_options.quick ? BATCH_PACKETS : GROWTH_PACKETS;
	double growth[2] = {NAN, NAN};
	char label[64];

	for (size_t i = 0; i < 2 && loops[i] != NULL; i++) {
		double before = bench_heap_bytes();
		uint64_t unused = 0;

		for (unsigned int done = 0; done < packets; done += BATCH_PACKETS)
			if (run_batch(loops[i], BENCH_MAX_BURST, false, &unused) < 0)
				return -1;
		growth[i] = bench_heap_bytes() - before;
	}
	snprintf(label, sizeof(label), "growth over %u packets", packets);
	bench_print_row(label, growth[0], growth[1], (struct bench_target){0});
	return 0;
}
