/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* rte_ibmgmt_mad_process() on a scripted fabric. */

#include <string.h>

#include "wire.h"

#define SENDER 7
#define TRANSACTION RTE_BE64(0xa1a2a3a4a5a6a7a8)

static struct wire_mad
mad_of(uint8_t mgmt_class, uint8_t method, uint16_t attribute)
{
	return (struct wire_mad){.header = {.base_version = 1,
					    .mgmt_class = mgmt_class,
					    .class_version = 1,
					    .method = method,
					    .tid = TRANSACTION,
					    .attr_id = rte_cpu_to_be_16(attribute)}};
}

static int
process(struct wire_mad *mad, uint16_t slid)
{
	return rte_ibmgmt_mad_process(port, slid, mad->bytes, mad->bytes, &error);
}

static void
mark_data(struct wire_mad *mad)
{
	mad->bytes[WIRE_DATA] = 0x5a;
	mad->header.status = RTE_BE16(UMAD_STATUS_INVALID_ATTR_VALUE);
}

static void
only_the_kernels_classes_and_methods_reach_the_agents(void **state __rte_unused)
{
	wire_agent = mark_data;
	for (unsigned int mgmt_class = 0; mgmt_class <= UINT8_MAX; mgmt_class++) {
		const bool smp = mgmt_class == 0x01 || mgmt_class == 0x81;
		const bool served = smp || mgmt_class == 0x04 || mgmt_class == 0x09 ||
				    mgmt_class == 0x0a || mgmt_class == 0x21;

		for (unsigned int method = 0; method <= UINT8_MAX; method++) {
			struct wire_mad mad = mad_of(mgmt_class, method, UMAD_SM_ATTR_NODE_INFO);
			int verdict = RTE_IBMGMT_MAD_PASS;

			if (served && (method == 1 || method == 2))
				verdict = RTE_IBMGMT_MAD_REPLY;
			else if (smp && method == 7)
				verdict = RTE_IBMGMT_MAD_CONSUMED;
			assert_int_equal(process(&mad, SENDER), verdict);
			assert_int_equal(mad.bytes[WIRE_DATA],
					 verdict == RTE_IBMGMT_MAD_REPLY ? 0x5a : 0);
		}
	}
	assert_int_equal(wire_sent(), 6 * 2 + 2);
}

static void
sm_info_passes_and_traps_from_lid_zero_are_consumed(void **state __rte_unused)
{
	struct wire_mad info = mad_of(0x81, UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO);
	struct wire_mad trap = mad_of(0x01, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE);

	assert_int_equal(process(&info, SENDER), RTE_IBMGMT_MAD_PASS);
	assert_int_equal(process(&trap, SENDER), RTE_IBMGMT_MAD_PASS);
	assert_int_equal(process(&trap, 0), RTE_IBMGMT_MAD_CONSUMED);
	assert_int_equal(wire_sent(), 0);
}

static void
trap_repress_keeps_its_id_and_awaits_nothing(void **state __rte_unused)
{
	struct wire_mad mad = mad_of(0x01, UMAD_METHOD_TRAP_REPRESS, UMAD_ATTR_NOTICE);

	assert_int_equal(process(&mad, SENDER), RTE_IBMGMT_MAD_CONSUMED);
	mad = wire_take();
	assert_int_equal(mad.header.tid, TRANSACTION);
	assert_int_equal(mad.timeout_ms, 0);
}

static void
smp_reply_keeps_its_route_and_only_a_directed_one_has_the_direction_bit(void **state __rte_unused)
{
	struct wire_mad routed = mad_of(0x01, UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO);
	struct wire_mad directed = mad_of(0x81, UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO), sent;

	wire_agent = mark_data;
	rte_ibmgmt_mkey_set(port, 0x5ec7e7);
	directed.smp.hop_cnt = 2;
	directed.smp.hop_ptr = 3;
	directed.smp.return_path[2] = 17;
	directed.smp.mkey = RTE_BE64(0x42);
	assert_int_equal(process(&directed, SENDER), RTE_IBMGMT_MAD_REPLY);
	sent = wire_take();
	assert_int_equal(sent.smp.hop_cnt, 0);
	assert_int_equal(sent.smp.mkey, RTE_BE64(0x42));
	assert_memory_equal(directed.bytes, "\x01\x81\x01\x81\x80\x1c\x03\x02", 8);
	assert_int_equal(directed.header.tid, TRANSACTION);
	assert_int_equal(directed.smp.return_path[2], 17);

	assert_int_equal(process(&routed, SENDER), RTE_IBMGMT_MAD_REPLY);
	assert_int_equal(wire_take().smp.mkey, 0);
	assert_memory_equal(routed.bytes, "\x01\x01\x01\x81\x00\x1c\0\0", 8);
}

static void
perf_gets_are_answered_without_a_mad(void **state __rte_unused)
{
	struct wire_mad info = mad_of(0x04, UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO);
	struct wire_mad basic = mad_of(0x04, UMAD_METHOD_GET, 0x12);
	struct wire_mad extended = mad_of(0x04, UMAD_METHOD_GET, 0x1d);
	struct wire_mad samples = mad_of(0x04, UMAD_METHOD_GET, 0x10);

	wire_file("counters/symbol_error", "258");
	wire_file("counters/local_link_integrity_errors", "3");
	wire_file("counters/excessive_buffer_overrun_errors", "99");
	wire_file("counters/port_xmit_wait", "77");
	wire_file("counters/port_xmit_data", "4294967301");
	wire_file("counters/unicast_xmit_packets", "6");

	assert_int_equal(process(&info, SENDER), RTE_IBMGMT_MAD_REPLY);
	assert_memory_equal(info.bytes + WIRE_DATA, "\x01\x01\x12\x00", 4);

	basic.bytes[WIRE_DATA + 1] = 1;
	assert_int_equal(process(&basic, SENDER), RTE_IBMGMT_MAD_REPLY);
	assert_memory_equal(basic.bytes, "\x01\x04\x01\x81\0\0", 6);
	assert_memory_equal(basic.bytes + WIRE_DATA, "\0\x01\0\0\x01\x02", 6);
	assert_int_equal(basic.bytes[WIRE_DATA + 19], 0x3f);
	assert_memory_equal(basic.bytes + WIRE_DATA + 24, "\xff\xff\xff\xff", 4);
	assert_memory_equal(basic.bytes + WIRE_DATA + 40, "\0\0\0\x4d", 4);

	assert_int_equal(process(&extended, SENDER), RTE_IBMGMT_MAD_REPLY);
	assert_memory_equal(extended.bytes + WIRE_DATA + 8, "\0\0\0\x01\0\0\0\x05", 8);
	assert_int_equal(extended.bytes[WIRE_DATA + 47], 6);

	assert_int_equal(process(&samples, SENDER), RTE_IBMGMT_MAD_REPLY);
	assert_int_equal(samples.header.status, RTE_BE16(UMAD_STATUS_ATTR_NOT_SUPPORTED));
	assert_int_equal(wire_sent(), 0);
}

int
run_process_tests(void)
{
	const struct CMUnitTest processing[] = {
		WIRE_TEST(only_the_kernels_classes_and_methods_reach_the_agents),
		WIRE_TEST(sm_info_passes_and_traps_from_lid_zero_are_consumed),
		WIRE_TEST(trap_repress_keeps_its_id_and_awaits_nothing),
		WIRE_TEST(smp_reply_keeps_its_route_and_only_a_directed_one_has_the_direction_bit),
		WIRE_TEST(perf_gets_are_answered_without_a_mad),
	};

	return cmocka_run_group_tests(processing, NULL, NULL);
}
