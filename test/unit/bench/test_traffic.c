/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The benchmark's check of its payloads. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "traffic.h"

#define SIZE 50

static void
any_changed_byte_is_noticed(void **state)
{
	(void)state;
	for (unsigned int changed = 0; changed <= SIZE; changed++) {
		struct bench_traffic traffic = {.size = SIZE};
		_Alignas(uint32_t) uint8_t packet[SIZE + 1] = {0};

		bench_traffic_write(&traffic, packet);
		packet[changed] ^= 1;
		assert_int_equal(bench_traffic_check(&traffic, packet, SIZE),
				 changed < SIZE ? -1 : 0);
	}
}

static void
a_cut_or_repeated_packet_is_noticed(void **state)
{
	struct bench_traffic traffic = {.size = SIZE};
	_Alignas(uint32_t) uint8_t packet[SIZE];

	(void)state;
	bench_traffic_write(&traffic, packet);
	assert_int_equal(bench_traffic_check(&traffic, packet, SIZE - 1), -1);
	assert_int_equal(bench_traffic_check(&traffic, packet, SIZE), -1);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_changed_byte_is_noticed),
		cmocka_unit_test(a_cut_or_repeated_packet_is_noticed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
