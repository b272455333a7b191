/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The ones' complement sum of RFC 1071. As 2^16 is 1 in that arithmetic, words of any even size may
 * be added in a wider integer, and folded to 16 bits at the end.
 */

#ifndef IBEX_SUM_H
#define IBEX_SUM_H

#include <stdalign.h>
#include <stdbool.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_common.h>

/* The sum of data whose checksum is right. */
#define IBEX_VALID_SUM UINT16_MAX

/* The size of the vectors of ibex_sum_vectors(), which every supported processor has. */
#define IBEX_SUM_VECTOR_SIZE 16U

#define IBEX_YMM_SIZE ((size_t)32)

/*
 * The constants of ibex_sum_avx2.h. If GCC could see their values there, it would build each from
 * integers, in three instructions at each use.
 */
struct ibex_sum_constants {
	/* The vector at offset n keeps the first 32 - n bytes of another. */
	alignas(RTE_CACHE_LINE_SIZE) uint8_t masks[2 * IBEX_YMM_SIZE];
	int16_t bias[IBEX_YMM_SIZE / sizeof(int16_t)];
	int16_t ones[IBEX_YMM_SIZE / sizeof(int16_t)];
};

extern const struct ibex_sum_constants ibex_sum_constants __attribute__((visibility("hidden")));

/* Whether the processor has AVX2, and this process's EAL allows it. */
bool ibex_may_use_avx2(void);

/* The folded sum of at most 65,535 bytes at any alignment. It reads none beyond them. */
uint16_t ibex_sum(const void *data, uint32_t length);
uint16_t ibex_sum_avx2(const void *data, uint32_t length);

static __rte_always_inline uint32_t
ibex_load32(const void *address)
{
	uint32_t value;

	memcpy(&value, address, sizeof(value));
	return value;
}

static __rte_always_inline uint16_t
ibex_load16(const void *address)
{
	uint16_t value;

	memcpy(&value, address, sizeof(value));
	return value;
}

/* A number plus its rotation has the sum of its halves, with their carry, in the upper half. */
static __rte_always_inline uint16_t
ibex_sum_fold(uint64_t sum)
{
	const uint32_t half = (sum + (sum << 32 | sum >> 32)) >> 32;

	return (half + (half << 16 | half >> 16)) >> 16;
}

/* The unfolded sum of a few bytes. */
static __rte_always_inline uint64_t
ibex_sum_words(const uint8_t *data, size_t length)
{
	const uint8_t *end = data + length;
	uint64_t sum = 0;

	for (size_t words = length / sizeof(uint32_t); words > 0; words--) {
		sum += ibex_load32(data);
		data += sizeof(uint32_t);
	}
	if ((length & sizeof(uint16_t)) != 0)
		sum += ibex_load16(data);
	if (length % 2 != 0)
		sum += rte_cpu_to_le_16(end[-1]);
	return sum;
}

/*
 * The unfolded sum of at most 65,535 bytes. `all` adds 32-bit elements and overflows, but `upper`
 * has the exact sum of their upper halves, and so their difference is that of the lower halves.
 */
static __rte_always_inline uint64_t
ibex_sum_vectors(const uint8_t *data, size_t length)
{
	typedef uint32_t vector_t __attribute__((vector_size(IBEX_SUM_VECTOR_SIZE)));
	const uint8_t *end = data + RTE_ALIGN_FLOOR(length, sizeof(vector_t));
	vector_t all = {0}, upper = {0};

#pragma GCC unroll 4
	for (; data != end; data += sizeof(vector_t)) {
		vector_t vector;

		memcpy(&vector, data, sizeof(vector));
		all += vector;
		upper += vector >> 16;
	}
	all += upper - (upper << 16);
	return ibex_sum_words(end, length % sizeof(vector_t)) + all[0] + all[1] + all[2] + all[3];
}

#endif /* IBEX_SUM_H */
