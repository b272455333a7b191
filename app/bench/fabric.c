/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Sweeps beside ibqueryerrors: on a fat tree in ibsim, and on the lab with slow MADs. */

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

/* Tells the copy of this program that runs on a fabric what to measure there. */
#define JOB_VARIABLE "IBEX_BENCH_FABRIC"
#define ROUNDS 11
#define FAULTS 10
#define SCALING_HALF 10
#define MAX_BYTES_PER_PORT 2048
#define LAB_DEVICE "mlx5_2"
#define LAB_DELAY_US "500" /* each way */
#define PATIENCE_MS 600000

#define ERRORS RTE_IBMGMT_SWEEP_ERRORS
#define TRAFFIC RTE_IBMGMT_SWEEP_TRAFFIC
#define KNOWN RTE_IBMGMT_SWEEP_KNOWN

struct race {
	const char *label;
	uint32_t flags;
	uint32_t smps;
	double speedup; /* the target on ibsim */
};

static const struct race races[] = {
	{"errors, with discovery, 2 SMPs outstanding", ERRORS, 2, 1.3},
	{"errors, with discovery, 4 SMPs outstanding", ERRORS, 4, 1.3},
	{"errors, with discovery, 32 SMPs outstanding", ERRORS, 32, 1.3},
	{"errors, known topology", ERRORS | KNOWN, 4, 1.3},
	{"traffic, known topology", TRAFFIC | KNOWN, 4, 2.5},
};

struct site {
	const char *device;
	unsigned int faults;
	struct rte_ibmgmt_port *port;
	struct rte_ibmgmt_sweep *sweep;
	struct rte_ibmgmt_sweep_status status; /* of the latest sweep */
	char cache[PATH_MAX]; /* the topology, for ibqueryerrors */
	int output; /* of the peer's latest run */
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
time_program(const char *const *words, int output, int worst_status)
{
	const double start = now_ms();
	posix_spawn_file_actions_t actions;
	int error, status;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	for (int stream = STDOUT_FILENO; output >= 0 && stream <= STDERR_FILENO; stream++)
		posix_spawn_file_actions_adddup2(&actions, output, stream);
	error = posix_spawnp(&child, words[0], &actions, NULL, (char **)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error != 0)
		return bench_fail("cannot run %s: %s", words[0], strerror(error));
	if (waitpid(child, &status, 0) != child || !WIFEXITED(status) ||
	    WEXITSTATUS(status) > worst_status)
		return bench_fail("%s failed", words[0]);
	return now_ms() - start;
}

/* `only` is a last option, or NULL. The status of ibqueryerrors is 1 if it found errors. */
static double
time_peer(const struct site *site, const struct race *race, const char *only)
{
	const char *words[12] = {"ibqueryerrors", "--Ca", site->device, "--skip-sl",
				 "--outstanding_smps"};
	unsigned int count = 5;
	char smps[16];

	snprintf(smps, sizeof(smps), "%u", race->smps);
	words[count++] = smps;
	if (race->flags & KNOWN) {
		words[count++] = "--load-cache";
		words[count++] = site->cache;
	}
	if (race->flags & TRAFFIC)
		words[count++] = "--counters";
	words[count] = only;
	if (ftruncate(site->output, 0) != 0 || lseek(site->output, 0, SEEK_SET) != 0)
		return bench_fail("cannot empty a file: %m");
	return time_program(words, site->output, 1);
}

/* What the peer spends on being a program, which a library call does not. */
static double
time_peer_start(const struct site *site, const struct race *race)
{
	/* There are no routers, so this loads the topology and asks nobody. */
	if (race->flags & KNOWN)
		return time_peer(site, race, "--router");
	return time_program((const char *[]){"smpquery", "--Ca", site->device, "--Direct",
					     "nodeinfo", "0", NULL},
			    site->output, 0);
}

static unsigned int
count_findings(const struct site *site, enum rte_ibmgmt_sweep_kind kind)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < site->status.findings; i++)
		count += rte_ibmgmt_sweep_finding(site->sweep, i)->kind == kind;
	return count;
}

static double
heap_bytes(void)
{
	const struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

/* Unless `peak_bytes` is NULL, look at the heap every millisecond. */
static double
time_sweep(struct site *site, uint32_t flags, uint32_t smps, double *peak_bytes)
{
	const struct rte_ibmgmt_sweep_config config = {.flags = flags, .smps = smps};
	const double start = now_ms();
	struct rte_ibmgmt_error error;
	int ret = rte_ibmgmt_sweep_start(site->sweep, &config, &error);
	double end;

	if (ret != 0)
		return bench_fail("%s", error.message);
	do {
		ret = rte_ibmgmt_sweep_wait(site->sweep, peak_bytes != NULL ? 1 : PATIENCE_MS,
					    &site->status, &error);
		if (peak_bytes != NULL)
			*peak_bytes = RTE_MAX(*peak_bytes, heap_bytes());
		end = now_ms();
	} while (ret == -EINPROGRESS && end - start < PATIENCE_MS);
	if (ret != 0)
		return bench_fail("%s", error.message);
	if (count_findings(site, RTE_IBMGMT_SWEEP_UNANSWERED) != 0 ||
	    count_findings(site, RTE_IBMGMT_SWEEP_PORT_ERRORS) !=
		    (flags & ERRORS ? site->faults : 0))
		return bench_fail("the sweep did not find the %u planted faults alone",
				  site->faults);
	return end - start;
}

/* Both must have seen the same fabric. */
static int
check_summary(const struct site *site, const struct race *race)
{
	const off_t size = lseek(site->output, 0, SEEK_END);
	char tail[512] = "", nodes[64], ports[64];

	snprintf(nodes, sizeof(nodes), " %u nodes checked",
		 site->status.switches + site->status.adapters);
	snprintf(ports, sizeof(ports), " %u ports have errors",
		 race->flags & ERRORS ? site->faults : 0);
	if (pread(site->output, tail, sizeof(tail) - 1,
		  RTE_MAX(size - (off_t)sizeof(tail) + 1, 0)) < 0 ||
	    strstr(tail, nodes) == NULL || strstr(tail, ports) == NULL)
		return bench_fail("ibqueryerrors does not say%s and%s:\n%s", nodes, ports, tail);
	return 0;
}

/* The two take turns, so that both meet the same load. */
static int
run_race(struct site *site, const struct race *race, bool has_target)
{
	double ours[ROUNDS], peer[ROUNDS], peer_start[ROUNDS];

	for (unsigned int i = 0; i < rounds(); i++) {
		ours[i] = time_sweep(site, race->flags, race->smps, NULL);
		peer_start[i] = time_peer_start(site, race);
		peer[i] = time_peer(site, race, NULL);
		if (ours[i] < 0 || peer_start[i] < 0 || peer[i] < 0 ||
		    check_summary(site, race) < 0)
			return -1;
	}
	bench_print_row(race->label, bench_median(ours, rounds()),
			bench_median(peer, rounds()) - bench_median(peer_start, rounds()),
			(struct bench_target){.ratio = has_target ? 1 / race->speedup : 0});
	return 0;
}

static int
run_races(struct site *site, const char *place, bool has_targets)
{
	const char *const discover[] = {"ibnetdiscover", "--Ca",      site->device,
					"--cache",	 site->cache, NULL};
	char folder[] = P_tmpdir "/ibex-bench.XXXXXX", title[128];
	int ret = -1;

	if (mkdtemp(folder) == NULL)
		return bench_fail("cannot create %s: %m", folder);
	snprintf(site->cache, sizeof(site->cache), "%s/topology", folder);
	site->output = memfd_create("output", MFD_CLOEXEC);
	if (site->output < 0)
		bench_fail("cannot create a file in memory: %m");
	else if (time_program(discover, site->output, 0) >= 0 &&
		 time_sweep(site, ERRORS, 0, NULL) >= 0)
		ret = 0;
	snprintf(title, sizeof(title), "Sweep, ms: %u adapters, %s", site->status.adapters, place);
	if (ret == 0)
		bench_print_heading(title, "ibex", "diags");
	for (size_t i = 0; ret == 0 && i < RTE_DIM(races); i++)
		ret = run_race(site, &races[i], has_targets);
	close(site->output);
	unlink(site->cache);
	rmdir(folder);
	return ret;
}

static int
measure_scaling(struct site *site)
{
	const double idle_bytes = heap_bytes();
	double times[ROUNDS], peak_bytes = 0, ports;
	char label[64];

	/* The second sweep needs the most, since it holds two topologies for a time. */
	for (unsigned int i = 0; i < 2; i++)
		if (time_sweep(site, ERRORS | TRAFFIC, 0, &peak_bytes) < 0)
			return -1;
	for (unsigned int i = 0; i < rounds(); i++) {
		times[i] = time_sweep(site, ERRORS | TRAFFIC, 0, NULL);
		if (times[i] < 0)
			return -1;
	}
	ports = site->status.adapters + site->status.switches * 2 * SCALING_HALF;
	snprintf(label, sizeof(label), "%u adapters, %.0f ports: microseconds",
		 site->status.adapters, ports);
	bench_print_row(label, bench_median(times, rounds()) * 1e3 / ports, NAN,
			(struct bench_target){0});
	snprintf(label, sizeof(label), "%u adapters, %.0f ports: bytes at the peak",
		 site->status.adapters, ports);
	bench_print_row(label, (peak_bytes - idle_bytes) / ports, NAN,
			(struct bench_target){.value = MAX_BYTES_PER_PORT});
	return 0;
}

static int
race_on_lab(struct site *site)
{
	const char *const slow_down[] = {IBEX_SIM_PATH, "ctl", "delay-mads", LAB_DELAY_US, NULL};

	if (time_program(slow_down, -1, 0) < 0)
		return -1;
	return run_races(site, "the lab, 1 ms a round trip", false);
}

static int
run_job(const char *job)
{
	const bool on_lab = strcmp(job, "lab") == 0, guids = strcmp(job, "guids") == 0;
	struct site site = {.device = "ibsim0", .faults = FAULTS};
	struct rte_ibmgmt_error error;
	cpu_set_t processors;
	int ret;

	if (on_lab || guids)
		site = (struct site){.device = guids ? "mlx4_0" : LAB_DEVICE};
	/* EAL pins this thread, and the peer would inherit that. */
	sched_getaffinity(0, sizeof(processors), &processors);
	if (bench_eal_init((const char *[]){"--no-pci", NULL}) < 0)
		return -1;
	sched_setaffinity(0, sizeof(processors), &processors);

	if (rte_ibmgmt_port_open(site.device, 1, &site.port, &error) != 0 ||
	    rte_ibmgmt_sweep_create(site.port, &site.sweep, &error) != 0)
		ret = bench_fail("%s", error.message);
	else if (guids)
		ret = bench_fabric_guids(site.port);
	else if (on_lab)
		ret = race_on_lab(&site);
	else if (strcmp(job, "scaling") == 0)
		ret = measure_scaling(&site);
	else
		ret = run_races(&site, "ibsim", true);
	rte_ibmgmt_sweep_destroy(site.sweep);
	rte_ibmgmt_port_close(site.port);
	return ret;
}

/* Run this program again, under a launcher's words. */
static int
launch_job(const char *job, const char *const *launcher)
{
	const char *words[12];
	char program[PATH_MAX];
	unsigned int count = 0;

	if (realpath("/proc/self/exe", program) == NULL)
		return bench_fail("cannot find this program's file: %m");
	while (*launcher != NULL)
		words[count++] = *launcher++;
	words[count++] = program;
	words[count++] = "--in-lab-timing";
	words[count++] = "fabric";
	words[count++] = bench_options.quick ? "--quick" : NULL;
	words[count] = NULL;
	setenv(JOB_VARIABLE, job, 1);
	return time_program(words, -1, 0) < 0 ? -1 : 0;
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
	if (launch_on_ibsim("races", quick ? "2" : "6", quick ? "6" : "18") < 0)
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
