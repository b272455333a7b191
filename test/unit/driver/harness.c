/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The main program of the driver's tests, and the checks for leaks that follow each test.
 *
 * usage: test-driver EAL_OPTION... -- SUITE [PATTERN]
 */

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_vect.h>
#include <rte_version.h>

#include "harness.h"
#include "ibex_sim_step.h"

#define MAX_POOLS 8

struct rte_mempool *pool;

static const struct suite *suites;
static struct rte_mempool *pools[MAX_POOLS];
static unsigned int pool_count;
static struct resources before_test;
static uint16_t simd_bitwidth;
static typeof(ibex_sim_step) *sim_step;

static struct {
	FILE *stream;
	char *text;
	size_t size;
	size_t start; /* of this test's lines */
} eal_log;

bool
on_real_kernel(void)
{
	return getenv("IBEX_TEST_REAL_KERNEL") != NULL;
}

void
step(void)
{
	assert_true(sim_step(0) >= 0);
}

unsigned int
logged(const char *text)
{
	unsigned int count = 0;

	flockfile(eal_log.stream);
	fflush(eal_log.stream);
	for (const char *line = eal_log.text + eal_log.start; (line = strstr(line, text)) != NULL;
	     line = strchrnul(line, '\n'))
		count++;
	funlockfile(eal_log.stream);
	return count;
}

/* Print what was logged since the last time, so that it stands beside its test's verdict. */
static void
log_flush(void)
{
	flockfile(eal_log.stream);
	fflush(eal_log.stream);
	fputs(eal_log.text + eal_log.start, stdout);
	eal_log.start = eal_log.size;
	funlockfile(eal_log.stream);
}

void
assert_no_verbs_objects(const char *device)
{
	const char *counts = ctl("objects %s", device);

	if (strpbrk(counts, "123456789") != NULL)
		fail_msg("%s still has:\n%s", device, counts);
}

struct rte_mempool *
pool_adopt(struct rte_mempool *created)
{
	assert_non_null(created);
	assert_true(pool_count < MAX_POOLS);
	pools[pool_count++] = created;
	return created;
}

struct rte_mempool *
pool_create(unsigned int size, uint16_t data_room)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "pool%u", pool_count);
	return pool_adopt(rte_pktmbuf_pool_create(name, size, RTE_MIN(size / 32, 256U), 0,
						  RTE_PKTMBUF_HEADROOM + data_room, SOCKET_ID_ANY));
}

/* A leak and a double free cancel out in a count, so each mbuf is taken out and marked. */
void
assert_pool_full(struct rte_mempool *checked)
{
	struct rte_mbuf *taken = NULL;
	struct rte_mbuf *mbuf;
	unsigned int count = 0;

	rte_mempool_cache_flush(NULL, checked);
	assert_int_equal(rte_mempool_avail_count(checked), checked->size);
	for (; rte_mempool_generic_get(checked, (void **)&mbuf, 1, NULL) == 0; count++) {
		assert_ptr_equal(mbuf->pool, checked);
		assert_int_equal(rte_mbuf_refcnt_read(mbuf), 1);
		assert_int_equal(mbuf->nb_segs, 1);
		assert_null(mbuf->next);
		assert_false(RTE_MBUF_CLONED(mbuf));
		mbuf->nb_segs = 0;
		mbuf->next = taken;
		taken = mbuf;
	}
	assert_int_equal(count, checked->size);
	while ((mbuf = taken) != NULL) {
		taken = mbuf->next;
		mbuf->next = NULL;
		mbuf->nb_segs = 1;
		rte_mempool_put(checked, mbuf);
	}
}

static size_t
count_paths(const char *pattern)
{
	glob_t found;
	size_t count;

	assert_int_equal(glob(pattern, GLOB_NOSORT, NULL, &found), 0);
	count = found.gl_pathc;
	globfree(&found);
	return count;
}

struct resources
resources_in_use(void)
{
	struct rte_malloc_socket_stats heap;

	assert_int_equal(rte_malloc_get_socket_stats(0, &heap), 0);
	return (struct resources){heap.alloc_count, count_paths("/proc/self/fd/*"),
				  count_paths("/proc/self/task/*")};
}

int
test_begin(void **state __rte_unused)
{
	log_flush();
	before_test = resources_in_use();
	pool = pool_create(POOL_SIZE, RTE_MBUF_DEFAULT_DATAROOM);
	return 0;
}

int
test_end(void **state __rte_unused)
{
	unsigned int count = pool_count;

	ports_detach_all();
	log_flush();
	rte_vect_set_max_simd_bitwidth(simd_bitwidth);
	pool_count = 0;
	for (unsigned int i = 0; i < count; i++) {
		assert_pool_full(pools[i]);
		rte_mempool_free(pools[i]);
	}
	WAIT_UNTIL(resources_in_use().threads == before_test.threads);
	assert_no_verbs_objects("mlx5_0");
	assert_no_verbs_objects(receiver_name());
	assert_int_equal(resources_in_use().descriptors, before_test.descriptors);
	assert_int_equal(resources_in_use().heap_blocks, before_test.heap_blocks);
	return 0;
}

void
suite_register(struct suite *suite)
{
	suite->next = suites;
	suites = suite;
}

static int
run_suite(const char *name)
{
	for (const struct suite *suite = suites; suite != NULL; suite = suite->next)
		if (strcmp(name, suite->name) == 0)
			return _cmocka_run_group_tests(name, suite->tests, suite->count, NULL,
						       NULL);
	fprintf(stderr, "there is no suite %s\n", name);
	return 1;
}

int
main(int argc, char **argv)
{
	int used = rte_eal_init(argc, argv);
	struct utsname host;
	int failures;

	sim_step = dlsym(RTLD_DEFAULT, "ibex_sim_step");
	if (used < 0 || used + 1 >= argc || sim_step == NULL) {
		fputs("usage: ibex-sim run --step -- test-driver EAL_OPTION... -- SUITE [PATTERN]\n",
		      stderr);
		return EXIT_FAILURE;
	}
	setlinebuf(stdout);
	uname(&host);
	printf("%s on %s\n", rte_version(), host.machine);
	setenv("SLOT", on_real_kernel() ? "10000:00:02" : "0000:f1:00", 1);
	eal_log.stream = open_memstream(&eal_log.text, &eal_log.size);
	rte_openlog_stream(eal_log.stream);
	simd_bitwidth = rte_vect_get_max_simd_bitwidth();
	cmocka_set_test_filter(argv[used + 2]);

	/* DPDK allocates for good at its first port and dynamic field, so that must precede the
	 * tests. */
	rte_mbuf_dyn_rx_timestamp_register(NULL, NULL);
	port_detach(port_open("dev=mlx5_0"));
	failures = run_suite(argv[used + 1]);

	rte_openlog_stream(stderr);
	rte_eal_cleanup();
	return failures == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
