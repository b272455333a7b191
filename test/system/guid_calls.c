/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The C interface of alias GUIDs. test_guids.py runs this under ibex-sim. */

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <rte_byteorder.h>
#include <rte_common.h>
#include <rte_eal.h>

#include <rte_ibmgmt_guid.h>
#include <rte_ibmgmt_mad.h>

#define TIMEOUT_MS 60000
#define GUID UINT64_C(0x0202c90300000a01)
#define LAST (RTE_IBMGMT_GUID_TABLE_SIZE - 1)

static struct rte_ibmgmt_port *port;
static struct rte_ibmgmt_guid_entry table[RTE_IBMGMT_GUID_TABLE_SIZE];

static int
open_port(void **state __rte_unused)
{
	return rte_ibmgmt_port_open("mlx4_0", 1, &port, NULL);
}

static int
close_port(void **state __rte_unused)
{
	rte_ibmgmt_port_close(port);
	return 0;
}

static void
request_range(unsigned int first, unsigned int last, enum rte_ibmgmt_guid_origin origin,
	      uint64_t guid)
{
	struct rte_ibmgmt_guid_wish requests[RTE_IBMGMT_GUID_TABLE_SIZE];

	for (unsigned int index = first; index <= last; index++)
		requests[index] = (struct rte_ibmgmt_guid_wish){
			.index = index, .origin = origin, .guid = guid};
	assert_int_equal(rte_ibmgmt_guid_set(port, &requests[first], last - first + 1, NULL), 0);
}

static void
wait_and_read_table(void)
{
	assert_int_equal(rte_ibmgmt_guid_wait(port, TIMEOUT_MS, NULL), 0);
	assert_int_equal(rte_ibmgmt_guid_table(port, table, RTE_DIM(table), NULL), RTE_DIM(table));
}

static void
wait_until_free(unsigned int index)
{
	for (unsigned int ms = 0; table[index].state != RTE_IBMGMT_GUID_FREE; ms += 20) {
		assert_true(ms < TIMEOUT_MS);
		usleep(20000);
		wait_and_read_table();
	}
}

static void
one_bad_request_rejects_them_all(void **state __rte_unused)
{
	struct rte_ibmgmt_guid_wish requests[] = {
		{.index = 1, .origin = RTE_IBMGMT_GUID_ADMIN, .guid = GUID},
		{.index = 2, .origin = RTE_IBMGMT_GUID_ADMIN, .guid = GUID},
	};

	assert_int_equal(rte_ibmgmt_guid_set(port, requests, 2, NULL), -EEXIST);
	requests[1].origin = RTE_IBMGMT_GUID_OTHER;
	assert_int_equal(rte_ibmgmt_guid_set(port, requests, 2, NULL), -EINVAL);
	requests[1] = (struct rte_ibmgmt_guid_wish){.index = LAST + 1};
	assert_int_equal(rte_ibmgmt_guid_set(port, requests, 2, NULL), -ERANGE);
	wait_and_read_table();
	assert_int_equal(table[1].state, RTE_IBMGMT_GUID_FREE);
	assert_int_equal(rte_ibmgmt_guid_table(port, NULL, 0, NULL), RTE_DIM(table));
}

static void
the_last_request_wins_over_those_in_flight(void **state __rte_unused)
{
	for (unsigned int round = 0; round < 8; round++) {
		request_range(1, LAST, RTE_IBMGMT_GUID_RANDOM, 0);
		usleep(250 * round);
		request_range(2, LAST, RTE_IBMGMT_GUID_NONE, 0);
		request_range(1, 1, RTE_IBMGMT_GUID_ADMIN, GUID + round);
	}
	wait_and_read_table();
	assert_int_equal(table[1].active, GUID + 7);
	for (unsigned int index = 2; index <= LAST; index++)
		wait_until_free(index);
}

static void
change_membership(uint8_t method, uint64_t guid)
{
	const rte_be64_t gid[] = {RTE_BE64(0xfe80000000000000), rte_cpu_to_be_64(guid)};
	struct umad_sa_mcmember_record record = {
		.mgid = {0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [12] = 0xff, 0xff, 0xff, 0xff},
		.scope_state = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER,
	};
	const struct rte_ibmgmt_mad_request request = {
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.method = method,
		.attribute = UMAD_SA_ATTR_MCMEMBER_REC,
		.component_mask = UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
				  UMAD_SA_MCM_COMP_MASK_JOIN_STATE,
		.data = &record,
		.size = sizeof(record),
	};

	memcpy(record.portgid, gid, sizeof(gid));
	assert_true(rte_ibmgmt_mad_call(port, &request, NULL, 0, NULL) > 0);
}

static void
an_alias_in_a_group_is_not_deleted_and_delays_no_other(void **state __rte_unused)
{
	request_range(9, 10, RTE_IBMGMT_GUID_SM, 0);
	wait_and_read_table();
	change_membership(UMAD_METHOD_SET, table[9].active);
	request_range(9, 10, RTE_IBMGMT_GUID_NONE, 0);
	wait_until_free(10);
	assert_int_equal(table[9].state, RTE_IBMGMT_GUID_DECLINED);
	assert_int_equal(table[9].cause, -EREMOTEIO);
	change_membership(UMAD_SA_METHOD_DELETE, table[9].active);
	wait_until_free(9);
}

static void
the_port_closes_with_requests_in_flight(void **state)
{
	assert_int_equal(system("ibex-sim ctl delay-mads 20000"), 0);
	for (unsigned int round = 0; round < 5; round++) {
		request_range(1, LAST, RTE_IBMGMT_GUID_RANDOM, 0);
		usleep(10000 * round);
		close_port(state);
		assert_int_equal(open_port(state), 0);
	}
	request_range(1, LAST, RTE_IBMGMT_GUID_RANDOM, 0);
	wait_and_read_table();
	assert_int_equal(table[LAST].state, RTE_IBMGMT_GUID_ASSIGNED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_port, close_port)

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(one_bad_request_rejects_them_all),
		TEST(an_alias_in_a_group_is_not_deleted_and_delays_no_other),
		TEST(the_last_request_wins_over_those_in_flight),
		TEST(the_port_closes_with_requests_in_flight),
	};
	int failures;

	if (rte_eal_init(argc, argv) < 0)
		return 1;
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rte_eal_cleanup();
	return failures;
}
