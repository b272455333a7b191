/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Running this program again in a lab, and reading what callgrind counted there. */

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

#define MAX_WORDS 24

/* callgrind appends the number of each dump to this name. */
#define PROFILE_FORMAT "%s/callgrind.%d"
#define PROFILE_PATTERN "%s/callgrind.%%p"

static int
run_and_wait(const char **words)
{
	pid_t child;
	int status;
	int error = posix_spawn(&child, words[0], NULL, NULL, (char **)words, environ);

	if (error != 0)
		return bench_fail("cannot run %s (%s): run devtools/build", words[0],
				  strerror(error));
	if (waitpid(child, &status, 0) != child || !WIFEXITED(status) || WEXITSTATUS(status) != 0)
		return bench_fail("the run in the lab failed");
	return 0;
}

/* With a folder for its profiles, the pass counts. Without one, it times. */
static int
run_pass(const char *part, bool subnet_manager, const char *profiles)
{
	char program[PATH_MAX], profile_option[PATH_MAX + 64];
	const char *words[MAX_WORDS] = {IBEX_SIM_PATH, "run", "--step"};
	size_t count = 3;

	if (realpath("/proc/self/exe", program) == NULL)
		return bench_fail("cannot find this program's file: %m");
	if (!subnet_manager)
		words[count++] = "--no-sm";
	words[count++] = "--";
	if (profiles != NULL) {
		snprintf(profile_option, sizeof(profile_option),
			 "--callgrind-out-file=" PROFILE_PATTERN, profiles);
		words[count++] = "valgrind";
		words[count++] = "--tool=callgrind";
		words[count++] = "--quiet";
		words[count++] = "--instr-atstart=no";
		words[count++] = "--collect-atstart=no";
		words[count++] = "--dump-instr=yes";
		words[count++] = profile_option;
	}
	words[count++] = program;
	words[count++] = profiles != NULL ? "--in-lab-counting" : "--in-lab-timing";
	if (profiles != NULL) {
		words[count++] = "--profiles";
		words[count++] = profiles;
	}
	if (bench_options.quick)
		words[count++] = "--quick";
	if (bench_options.counts)
		words[count++] = "--counts";
	words[count] = part;
	return run_and_wait(words);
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
bench_lab_count(const char *words, const char *name)
{
	char command[sizeof(IBEX_SIM_PATH) + 64], line[64];
	double count = -1;
	FILE *list;

	snprintf(command, sizeof(command), "'%s' ctl %s", IBEX_SIM_PATH, words);
	list = popen(command, "re");
	while (list != NULL && fgets(line, sizeof(line), list) != NULL)
		if (strncmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ' ')
			count = strtod(line + strlen(name), NULL);
	if (list == NULL || pclose(list) != 0 || count < 0)
		return bench_fail("ibex-sim ctl %s does not tell %s", words, name);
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
