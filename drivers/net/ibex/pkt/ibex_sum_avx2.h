/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The ones' complement sum with AVX2. Only files that are compiled for it may include this. */

#ifndef IBEX_SUM_AVX2_H
#define IBEX_SUM_AVX2_H

#include <immintrin.h>

#include "ibex_sum.h"

static __rte_always_inline __m256i
ibex_load256(const void *address)
{
	return _mm256_loadu_si256(address);
}

/* The instruction that adds words takes them as signed, so each is first lowered by 2^15. */
static __rte_always_inline __m256i
ibex_load_lowered(const uint8_t *data)
{
	return _mm256_xor_si256(ibex_load256(data), ibex_load256(ibex_sum_constants.bias));
}

/* Add the 16-bit words of a vector in pairs. */
static __rte_always_inline __m256i
ibex_pairs(__m256i words)
{
	return _mm256_madd_epi16(words, ibex_load256(ibex_sum_constants.ones));
}

/* The sum of `length` bytes, from the pairs of their lowered words. */
static __rte_always_inline uint32_t
ibex_sum_of_pairs(__m256i pairs, uint32_t length)
{
	__m128i sum =
		_mm_add_epi32(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));

	sum = _mm_add_epi32(sum, _mm_unpackhi_epi64(sum, sum));
	sum = _mm_add_epi32(sum, _mm_srli_epi64(sum, 32));
	return _mm_cvtsi128_si32(sum) + length * (-INT16_MIN / sizeof(uint16_t));
}

static __rte_always_inline __m256i
ibex_add_pairs(__m256i pairs, const uint8_t *data, unsigned int vectors)
{
#pragma GCC unroll 8
	for (unsigned int i = 0; i < vectors; i++)
		pairs = _mm256_add_epi32(pairs,
					 ibex_pairs(ibex_load_lowered(data + i * IBEX_YMM_SIZE)));
	return pairs;
}

/*
 * The unfolded sum of at most 65,535 bytes. It takes the rest after the whole vectors from the 32
 * bytes that end at the last even length, so those must be readable, even if they precede `data`.
 */
static __rte_always_inline uint64_t
ibex_sum_vectors_avx2(const uint8_t *data, size_t length)
{
	const size_t even = RTE_ALIGN_FLOOR(length, 2);
	const uint8_t *end = data + even;
	__m256i pairs = ibex_pairs(
		_mm256_andnot_si256(ibex_load256(&ibex_sum_constants.masks[even % IBEX_YMM_SIZE]),
				    ibex_load_lowered(end - IBEX_YMM_SIZE)));
	uint32_t sum;

	if (length >= 2 * IBEX_YMM_SIZE) {
		for (const uint8_t *stop = data + RTE_ALIGN_FLOOR(length, 8 * IBEX_YMM_SIZE);
		     data != stop; data += 8 * IBEX_YMM_SIZE)
			pairs = ibex_add_pairs(pairs, data, 8);
		if ((length & 4 * IBEX_YMM_SIZE) != 0) {
			pairs = ibex_add_pairs(pairs, data, 4);
			data += 4 * IBEX_YMM_SIZE;
		}
		if ((length & 2 * IBEX_YMM_SIZE) != 0) {
			pairs = ibex_add_pairs(pairs, data, 2);
			data += 2 * IBEX_YMM_SIZE;
		}
	}
	if ((length & IBEX_YMM_SIZE) != 0)
		pairs = ibex_add_pairs(pairs, data, 1);
	sum = ibex_sum_of_pairs(pairs, even);
	return length % 2 == 0 ? sum : sum + *end;
}

#endif /* IBEX_SUM_AVX2_H */
