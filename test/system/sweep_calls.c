/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The sweep's C interface. test_sweep.py runs this on a fabric with one dead node and one error. */

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <rte_common.h>
#include <rte_eal.h>

#include <rte_ibmgmt_sweep.h>

#define TIMEOUT_MS 60000
#define EVERYTHING (RTE_IBMGMT_SWEEP_ERRORS | RTE_IBMGMT_SWEEP_TRAFFIC)

static struct rte_ibmgmt_port *port;
static struct rte_ibmgmt_sweep *sweep;
static struct rte_ibmgmt_sweep_status status;

static int
create(void **state __rte_unused)
{
	return rte_ibmgmt_sweep_create(port, &sweep, NULL);
}

static int
destroy(void **state __rte_unused)
{
	rte_ibmgmt_sweep_destroy(sweep);
	return 0;
}

static int
start(uint32_t flags, uint32_t smps)
{
	const struct rte_ibmgmt_sweep_config config = {.flags = flags, .smps = smps, .busiest = 3};

	return rte_ibmgmt_sweep_start(sweep, &config, NULL);
}

static void
finish(void)
{
	assert_int_equal(rte_ibmgmt_sweep_wait(sweep, TIMEOUT_MS, &status, NULL), 0);
}

static void
calls_out_of_order_and_bad_settings_are_rejected(void **state __rte_unused)
{
	assert_int_equal(rte_ibmgmt_sweep_wait(sweep, 0, &status, NULL), -ENOENT);
	assert_null(rte_ibmgmt_sweep_finding(sweep, 0));
	assert_int_equal(start(1U << 31, 0), -EINVAL);
	assert_int_equal(start(EVERYTHING, RTE_IBMGMT_SWEEP_MAX_SMPS + 1), -EINVAL);
	assert_int_equal(start(EVERYTHING, RTE_IBMGMT_SWEEP_MAX_SMPS), 0);
	assert_int_equal(start(EVERYTHING, 0), -EBUSY);
}

static void
findings_are_sorted_by_kind_and_survive_the_next_start(void **state __rte_unused)
{
	const struct rte_ibmgmt_sweep_finding *first;

	assert_int_equal(start(EVERYTHING | RTE_IBMGMT_SWEEP_KNOWN, 0), 0);
	finish();
	assert_int_equal(status.findings, 1 + 1 + 3);
	assert_int_equal(rte_ibmgmt_sweep_finding(sweep, 1)->result, -ETIMEDOUT);
	assert_int_equal(rte_ibmgmt_sweep_finding(sweep, 4)->kind, RTE_IBMGMT_SWEEP_BUSY_PORT);
	assert_false(rte_ibmgmt_sweep_finding(sweep, 4)->has_rates);
	assert_null(rte_ibmgmt_sweep_finding(sweep, 5));

	first = rte_ibmgmt_sweep_finding(sweep, 0);
	assert_int_equal(start(RTE_IBMGMT_SWEEP_TRAFFIC, 0), 0);
	assert_int_equal(first->counters.valid, 1U << RTE_IBMGMT_PERF_SYMBOL_ERRORS);
	assert_string_equal(first->port.description, "host3");
	finish();
	assert_int_equal(status.findings, 1 + 3);
	assert_true(rte_ibmgmt_sweep_finding(sweep, 1)->has_rates);
}

static void
a_sweep_can_be_destroyed_at_any_moment(void **state)
{
	for (uint32_t wait_ms = 0; wait_ms < 20; wait_ms++) {
		int ret;

		assert_int_equal(start(EVERYTHING, 0), 0);
		ret = rte_ibmgmt_sweep_wait(sweep, wait_ms, &status, NULL);
		assert_true(ret == -EINPROGRESS || ret == 0);
		destroy(state);
		assert_int_equal(create(state), 0);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(calls_out_of_order_and_bad_settings_are_rejected),
		TEST(a_sweep_can_be_destroyed_at_any_moment),
		TEST(findings_are_sorted_by_kind_and_survive_the_next_start),
	};
	int failures;

	if (rte_eal_init(argc, argv) < 0 || rte_ibmgmt_port_open("ibsim0", 1, &port, NULL) != 0)
		return 1;
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_ibmgmt_port_close(port);
	rte_eal_cleanup();
	return failures;
}
