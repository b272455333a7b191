/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Runs the benchmark again inside a lab of software adapters, and reads callgrind's counts. */

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <valgrind/callgrind.h>

#include "bench.h"

#define MAX_ARGUMENTS 24

/* callgrind appends the number of each dump to this name. */
#define PROFILE_FORMAT "%s/callgrind.%d"
#define PROFILE_PATTERN "%s/callgrind.%%p"

static int
run_and_wait(const char **argv)
{
	pid_t child;
	int status;
	int error = posix_spawn(&child, argv[0], NULL, NULL, (char **)argv, environ);

	if (error != 0)
		return bench_fail("cannot run %s (%s): run devtools/build", argv[0],
				  strerror(error));
	if (waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) != 0)
		return bench_fail("the run in the lab failed");
	return 0;
}

/* The pass counts instructions if `profiles` names a folder, and otherwise measures cycles. */
static int
run_pass(const char *part, bool subnet_manager, const char *profiles)
{
	char program[PATH_MAX], profile_option[PATH_MAX + 64];
	const char *argv[MAX_ARGUMENTS] = {IBEX_SIM_PATH, "run", "--step"};
	size_t count = 3;

	if (realpath("/proc/self/exe", program) == NULL)
		return bench_fail("cannot find this program's file: %m");
	if (!subnet_manager)
		argv[count++] = "--no-sm";
	argv[count++] = "--";
	if (profiles != NULL) {
		snprintf(profile_option, sizeof(profile_option),
			 "--callgrind-out-file=" PROFILE_PATTERN, profiles);
		argv[count++] = "valgrind";
		argv[count++] = "--tool=callgrind";
		argv[count++] = "--quiet";
		argv[count++] = "--instr-atstart=no";
		argv[count++] = "--collect-atstart=no";
		argv[count++] = "--dump-instr=yes";
		argv[count++] = profile_option;
	}
	argv[count++] = program;
	argv[count++] = profiles != NULL ? "--in-lab-counting" : "--in-lab-timing";
	if (profiles != NULL) {
		argv[count++] = "--profiles";
		argv[count++] = profiles;
	}
	if (bench_options.quick)
		argv[count++] = "--quick";
	if (bench_options.counts)
		argv[count++] = "--counts";
	argv[count] = part;
	return run_and_wait(argv);
}

static int
run_counting_pass(const char *part, bool subnet_manager)
{
	char folder[] = P_tmpdir "/ibex-bench.XXXXXX";
	int ret;

	if (bench_options.profiles != NULL) {
		if (mkdir(bench_options.profiles, ACCESSPERMS) < 0 && errno != EEXIST)
			return bench_fail("cannot create %s: %m", bench_options.profiles);
		return run_pass(part, subnet_manager, bench_options.profiles);
	}
	if (mkdtemp(folder) == NULL)
		return bench_fail("cannot create %s: %m", folder);
	ret = run_pass(part, subnet_manager, folder);
	run_and_wait((const char *[]){"/bin/rm", "-r", folder, NULL});
	return ret;
}

int
bench_run_in_lab(const char *part, bool subnet_manager)
{
	if (!bench_options.no_callgrind && run_counting_pass(part, subnet_manager) < 0)
		return -1;
	return bench_options.counts ? 0 : run_pass(part, subnet_manager, NULL);
}

double
bench_lab_count(const char *ctl_command, const char *name)
{
	char command[sizeof(IBEX_SIM_PATH) + 64], line[64];
	double count = -1;
	FILE *list;

	snprintf(command, sizeof(command), "'%s' ctl %s", IBEX_SIM_PATH, ctl_command);
	list = popen(command, "re");
	while (list != NULL && fgets(line, sizeof(line), list) != NULL)
		if (strncmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ' ')
			count = strtod(line + strlen(name), NULL);
	if (list == NULL || pclose(list) != 0 || count < 0)
		return bench_fail("ibex-sim ctl %s does not print %s", ctl_command, name);
	return count;
}

double
bench_take_instructions(const char *label)
{
	static const char key[] = "totals:";
	static unsigned int dumps;
	char path[PATH_MAX], line[LINE_MAX];
	double instructions = 0;
	FILE *profile;

	CALLGRIND_DUMP_STATS_AT(label);
	snprintf(path, sizeof(path), PROFILE_FORMAT ".%u", bench_options.profiles, getpid(),
		 ++dumps);
	profile = fopen(path, "re");
	if (profile == NULL)
		return bench_fail("cannot read %s: %m", path);
	while (fgets(line, sizeof(line), profile) != NULL)
		if (strncmp(line, key, strlen(key)) == 0)
			instructions = strtod(line + strlen(key), NULL);
	fclose(profile);
	return instructions > 0 ? instructions : bench_fail("%s holds no count", path);
}
