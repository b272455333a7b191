/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Times sweeps against ibqueryerrors: on a fat tree in ibsim, and on the lab with delayed MADs. */

#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <math.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_ibmgmt_sweep.h>

#include "bench.h"
#include "port.h"

/* This variable tells the child process on a fabric what to measure there. */
#define JOB_VARIABLE "IBEX_BENCH_FABRIC"
#define ROUNDS 11
#define FAULTS 10
#define SCALING_HALF 10
#define MAX_BYTES_PER_PORT 2048
#define LAB_DEVICE "mlx5_2"
#define LAB_DELAY_US "500" /* each way */
#define TIMEOUT_MS 600000

#define ERRORS RTE_IBMGMT_SWEEP_ERRORS
#define TRAFFIC RTE_IBMGMT_SWEEP_TRAFFIC
#define KNOWN RTE_IBMGMT_SWEEP_KNOWN

struct sweep_case {
	const char *label;
	uint32_t flags;
	uint32_t smps;
	double speedup; /* the target on ibsim */
};

static const struct sweep_case cases[] = {
	{"errors, with discovery, 2 SMPs outstanding", ERRORS, 2, 1.3},
	{"errors, with discovery, 4 SMPs outstanding", ERRORS, 4, 1.3},
	{"errors, with discovery, 32 SMPs outstanding", ERRORS, 32, 1.3},
	{"errors, known topology", ERRORS | KNOWN, 4, 1.3},
	{"traffic, known topology", TRAFFIC | KNOWN, 4, 2.5},
};

struct fabric {
	const char *device;
	unsigned int faults;
	struct rte_ibmgmt_port *port;
	struct rte_ibmgmt_sweep *sweep;
	struct rte_ibmgmt_sweep_status status; /* of the latest sweep */
	char cache[PATH_MAX]; /* the topology, for ibqueryerrors */
	int output; /* of the reference's latest run */
};

static double
now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static unsigned int
rounds(void)
{
	return bench_options.quick ? 1 : ROUNDS;
}

/* Returns the time that a program took, or -1. `output` takes both its streams, unless it is -1. */
static double
time_program(const char *const *argv, int output, int worst_status)
{
	const double start = now_ms();
	posix_spawn_file_actions_t actions;
	int error, status;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	for (int stream = STDOUT_FILENO; output >= 0 && stream <= STDERR_FILENO; stream++)
		posix_spawn_file_actions_adddup2(&actions, output, stream);
	error = posix_spawnp(&child, argv[0], &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error != 0)
		return bench_fail("cannot run %s: %s", argv[0], strerror(error));
	if (waitpid(child, &status, 0) != child || !WIFEXITED(status) ||
	    WEXITSTATUS(status) > worst_status)
		return bench_fail("%s failed", argv[0]);
	return now_ms() - start;
}

/* `only` is one more option, or NULL. ibqueryerrors exits with 1 if it found errors. */
static double
time_reference(const struct fabric *fabric, const struct sweep_case *spec, const char *only)
{
	const char *argv[12] = {"ibqueryerrors", "--Ca", fabric->device, "--skip-sl",
				"--outstanding_smps"};
	unsigned int count = 5;
	char smps[16];

	snprintf(smps, sizeof(smps), "%u", spec->smps);
	argv[count++] = smps;
	if (spec->flags & KNOWN) {
		argv[count++] = "--load-cache";
		argv[count++] = fabric->cache;
	}
	if (spec->flags & TRAFFIC)
		argv[count++] = "--counters";
	argv[count] = only;
	if (ftruncate(fabric->output, 0) != 0 || lseek(fabric->output, 0, SEEK_SET) != 0)
		return bench_fail("cannot empty a file: %m");
	return time_program(argv, fabric->output, 1);
}

/* Time the start-up of the reference program, a cost that a library call does not have. */
static double
time_reference_start(const struct fabric *fabric, const struct sweep_case *spec)
{
	/* There are no routers, so this loads the topology and sends no query. */
	if (spec->flags & KNOWN)
		return time_reference(fabric, spec, "--router");
	return time_program((const char *[]){"smpquery", "--Ca", fabric->device, "--Direct",
					     "nodeinfo", "0", NULL},
			    fabric->output, 0);
}

static unsigned int
count_findings(const struct fabric *fabric, enum rte_ibmgmt_sweep_kind kind)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < fabric->status.findings; i++)
		count += rte_ibmgmt_sweep_finding(fabric->sweep, i)->kind == kind;
	return count;
}

static double
heap_bytes(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* Time one sweep. Unless `peak_bytes` is NULL, sample the heap's size every millisecond. */
static double
time_sweep(struct fabric *fabric, uint32_t flags, uint32_t smps, double *peak_bytes)
{
	const struct rte_ibmgmt_sweep_config config = {.flags = flags, .smps = smps};
	const double start = now_ms();
	struct rte_ibmgmt_error error;
	int ret = rte_ibmgmt_sweep_start(fabric->sweep, &config, &error);
	double end;

	if (ret != 0)
		return bench_fail("%s", error.message);
	do {
		ret = rte_ibmgmt_sweep_wait(fabric->sweep, peak_bytes != NULL ? 1 : TIMEOUT_MS,
					    &fabric->status, &error);
		if (peak_bytes != NULL)
			*peak_bytes = RTE_MAX(*peak_bytes, heap_bytes());
		end = now_ms();
	} while (ret == -EINPROGRESS && end - start < TIMEOUT_MS);
	if (ret != 0)
		return bench_fail("%s", error.message);
	if (count_findings(fabric, RTE_IBMGMT_SWEEP_UNANSWERED) != 0 ||
	    count_findings(fabric, RTE_IBMGMT_SWEEP_PORT_ERRORS) !=
		    (flags & ERRORS ? fabric->faults : 0))
		return bench_fail("the sweep did not find the %u planted faults alone",
				  fabric->faults);
	return end - start;
}

/* Check that ibqueryerrors saw as many nodes and faults as the sweep did. */
static int
check_summary(const struct fabric *fabric, const struct sweep_case *spec)
{
	const off_t size = lseek(fabric->output, 0, SEEK_END);
	char tail[512] = "", nodes[64], ports[64];

	snprintf(nodes, sizeof(nodes), " %u nodes checked",
		 fabric->status.switches + fabric->status.adapters);
	snprintf(ports, sizeof(ports), " %u ports have errors",
		 spec->flags & ERRORS ? fabric->faults : 0);
	if (pread(fabric->output, tail, sizeof(tail) - 1,
		  RTE_MAX(size - (off_t)sizeof(tail) + 1, 0)) < 0 ||
	    strstr(tail, nodes) == NULL || strstr(tail, ports) == NULL)
		return bench_fail("ibqueryerrors does not say%s and%s:\n%s", nodes, ports, tail);
	return 0;
}

/* The sweep and ibqueryerrors alternate, so that both run under the same load. */
static int
run_case(struct fabric *fabric, const struct sweep_case *spec, bool has_target)
{
	double ours[ROUNDS], reference[ROUNDS], reference_start[ROUNDS];

	for (unsigned int i = 0; i < rounds(); i++) {
		ours[i] = time_sweep(fabric, spec->flags, spec->smps, NULL);
		reference_start[i] = time_reference_start(fabric, spec);
		reference[i] = time_reference(fabric, spec, NULL);
		if (ours[i] < 0 || reference_start[i] < 0 || reference[i] < 0 ||
		    check_summary(fabric, spec) < 0)
			return -1;
	}
	bench_print_row(spec->label, bench_median(ours, rounds()),
			bench_median(reference, rounds()) - bench_median(reference_start, rounds()),
			(struct bench_target){.ratio = has_target ? 1 / spec->speedup : 0});
	return 0;
}

static int
run_cases(struct fabric *fabric, const char *place, bool has_targets)
{
	const char *const discover[] = {"ibnetdiscover", "--Ca",	fabric->device,
					"--cache",	 fabric->cache, NULL};
	char folder[] = P_tmpdir "/ibex-bench.XXXXXX", title[128];
	int ret = -1;

	if (mkdtemp(folder) == NULL)
		return bench_fail("cannot create %s: %m", folder);
	snprintf(fabric->cache, sizeof(fabric->cache), "%s/topology", folder);
	fabric->output = memfd_create("output", MFD_CLOEXEC);
	if (fabric->output < 0)
		bench_fail("cannot create a file in memory: %m");
	else if (time_program(discover, fabric->output, 0) >= 0 &&
		 time_sweep(fabric, ERRORS, 0, NULL) >= 0)
		ret = 0;
	snprintf(title, sizeof(title), "Sweep, ms: %u adapters, %s", fabric->status.adapters,
		 place);
	if (ret == 0)
		bench_print_heading(title, "ibex", "diags");
	for (size_t i = 0; ret == 0 && i < RTE_DIM(cases); i++)
		ret = run_case(fabric, &cases[i], has_targets);
	close(fabric->output);
	unlink(fabric->cache);
	rmdir(folder);
	return ret;
}

static int
measure_scaling(struct fabric *fabric)
{
	const double idle_bytes = heap_bytes();
	double times[ROUNDS], peak_bytes = 0, ports;
	char label[64];

	/* The second sweep needs the most, since it holds two topologies for a time. */
	for (unsigned int i = 0; i < 2; i++)
		if (time_sweep(fabric, ERRORS | TRAFFIC, 0, &peak_bytes) < 0)
			return -1;
	for (unsigned int i = 0; i < rounds(); i++) {
		times[i] = time_sweep(fabric, ERRORS | TRAFFIC, 0, NULL);
		if (times[i] < 0)
			return -1;
	}
	ports = fabric->status.adapters + fabric->status.switches * 2 * SCALING_HALF;
	snprintf(label, sizeof(label), "%u adapters, %.0f ports: microseconds",
		 fabric->status.adapters, ports);
	bench_print_row(label, bench_median(times, rounds()) * 1e3 / ports, NAN,
			(struct bench_target){0});
	snprintf(label, sizeof(label), "%u adapters, %.0f ports: bytes at the peak",
		 fabric->status.adapters, ports);
	bench_print_row(label, (peak_bytes - idle_bytes) / ports, NAN,
			(struct bench_target){.value = MAX_BYTES_PER_PORT});
	return 0;
}

static int
run_cases_on_lab(struct fabric *fabric)
{
	const char *const slow_down[] = {IBEX_SIM_PATH, "ctl", "delay-mads", LAB_DELAY_US, NULL};

	if (time_program(slow_down, -1, 0) < 0)
		return -1;
	return run_cases(fabric, "the lab, 1 ms a round trip", false);
}

static int
run_job(const char *job)
{
	const bool on_lab = strcmp(job, "lab") == 0, guids = strcmp(job, "guids") == 0;
	struct fabric fabric = {.device = "ibsim0", .faults = FAULTS};
	struct rte_ibmgmt_error error;
	cpu_set_t processors;
	int ret;

	if (on_lab || guids)
		fabric = (struct fabric){.device = guids ? "mlx4_0" : LAB_DEVICE};
	/* EAL pins this thread, and the reference would inherit that. */
	sched_getaffinity(0, sizeof(processors), &processors);
	if (bench_eal_init((const char *[]){"--no-pci", NULL}) < 0)
		return -1;
	sched_setaffinity(0, sizeof(processors), &processors);

	if (rte_ibmgmt_port_open(fabric.device, 1, &fabric.port, &error) != 0 ||
	    rte_ibmgmt_sweep_create(fabric.port, &fabric.sweep, &error) != 0)
		ret = bench_fail("%s", error.message);
	else if (guids)
		ret = bench_fabric_guids(fabric.port);
	else if (on_lab)
		ret = run_cases_on_lab(&fabric);
	else if (strcmp(job, "scaling") == 0)
		ret = measure_scaling(&fabric);
	else
		ret = run_cases(&fabric, "ibsim", true);
	rte_ibmgmt_sweep_destroy(fabric.sweep);
	rte_ibmgmt_port_close(fabric.port);
	return ret;
}

/* Run this program again, as the last argument of a launcher such as ibex-sim. */
static int
launch_job(const char *job, const char *const *launcher)
{
	const char *argv[12];
	char program[PATH_MAX];
	unsigned int count = 0;

	if (realpath("/proc/self/exe", program) == NULL)
		return bench_fail("cannot find this program's file: %m");
	while (*launcher != NULL)
		argv[count++] = *launcher++;
	argv[count++] = program;
	argv[count++] = "--in-lab-timing";
	argv[count++] = "fabric";
	argv[count++] = bench_options.quick ? "--quick" : NULL;
	argv[count] = NULL;
	setenv(JOB_VARIABLE, job, 1);
	return time_program(argv, -1, 0) < 0 ? -1 : 0;
}

static int
launch_on_ibsim(const char *job, const char *pods, const char *half)
{
	return launch_job(job, (const char *[]){FABRIC_SCRIPT, pods, half, RTE_STR(FAULTS), NULL});
}

int
bench_fabric(void)
{
	static const char *const scaling_pods[] = {"2", "5", "10", "20"};
	const char *job = getenv(JOB_VARIABLE);
	const bool quick = bench_options.quick;

	if (bench_options.pass != BENCH_OUTSIDE && job != NULL)
		return run_job(job);
	/* This part has only times to report. */
	if (bench_options.counts)
		return 0;
	if (launch_on_ibsim("sweeps", quick ? "2" : "6", quick ? "6" : "18") < 0)
		return -1;
	bench_print_heading("Discovery, errors and traffic, for each port", "ibex", "");
	for (size_t i = 0; i < (quick ? 1 : RTE_DIM(scaling_pods)); i++)
		if (launch_on_ibsim("scaling", scaling_pods[i], RTE_STR(SCALING_HALF)) < 0)
			return -1;
	if (launch_job("lab", (const char *[]){IBEX_SIM_PATH, "run", "--", NULL}) < 0)
		return -1;
	return launch_job("guids", (const char *[]){IBEX_SIM_PATH, "run", "--profile",
						    "mlx4_0=no-sriov", "--", NULL});
}
