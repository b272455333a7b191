/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the AVX2 bursts of all link types share. A "word" has 64 bits, so a vector has four. */

#ifndef IBEX_MLX5_AVX2_H
#define IBEX_MLX5_AVX2_H

#include <immintrin.h>

#include "ibex_mlx5.h"

/* A shuffle index that yields a zero byte. */
#define NIL (-1)

/* Indexes that swap the bytes of a field of 4 or 8 bytes at `offset`. */
#define SWAP32(offset) (offset) + 3, (offset) + 2, (offset) + 1, (offset)
#define SWAP64(offset) SWAP32((offset) + 4), SWAP32(offset)
#define NIL32 NIL, NIL, NIL, NIL

/* load_tx_fields() reads an mbuf's first cache line as two vectors. */
static_assert(offsetof(struct rte_mbuf, buf_addr) == 0, "word 0");
static_assert(offsetof(struct rte_mbuf, data_off) == 16, "word 2");
static_assert(offsetof(struct rte_mbuf, ol_flags) == 24, "word 3");
static_assert(offsetof(struct rte_mbuf, data_len) == 40, "word 5");
static_assert(offsetof(struct rte_mbuf, pool) == 56, "word 7");

#define REFCNT_SHIFT (8 * offsetof(struct rx_rearm, refcnt))
#define NB_SEGS_SHIFT (8 * offsetof(struct rx_rearm, nb_segs))
/* A 16-bit count is above 1 if it has any of these bits. */
#define ABOVE_ONE 0xfffeULL

static __rte_always_inline __m256i
load256(const void *address)
{
	return _mm256_loadu_si256(address);
}

static __rte_always_inline __m256i
swap_words(__m256i words)
{
	return _mm256_shuffle_epi8(words,
				   _mm256_setr_epi8(SWAP64(0), SWAP64(8), SWAP64(0), SWAP64(8)));
}

static __rte_always_inline uint64_t
sum_words(__m256i words)
{
	__m128i pair =
		_mm_add_epi64(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));

	return _mm_cvtsi128_si64(_mm_add_epi64(pair, _mm_unpackhi_epi64(pair, pair)));
}

static __rte_always_inline __m256i
low_halves(__m256i a, __m256i b)
{
	return _mm256_permute2x128_si256(a, b, 0x20);
}

static __rte_always_inline __m256i
high_halves(__m256i a, __m256i b)
{
	return _mm256_permute2x128_si256(a, b, 0x31);
}

/*
 * A test for first <= word <= first + span. A word below `first` makes the unsigned difference
 * huge, so one comparison tests both ends. AVX2 compares only signed words, so both sides are
 * biased by the sign bit.
 */
struct bounds {
	__m256i bias;
	__m256i span;
};

static __rte_always_inline struct bounds
bounds_of(uint64_t first, uint64_t span)
{
	const uint64_t sign = UINT64_C(1) << 63;

	return (struct bounds){_mm256_set1_epi64x(sign - first), _mm256_set1_epi64x(sign + span)};
}

static __rte_always_inline __m256i
outside(struct bounds bounds, __m256i words)
{
	return _mm256_cmpgt_epi64(_mm256_add_epi64(words, bounds.bias), bounds.span);
}

/* What Tx needs of four mbufs. A vector has a word for each, in the order 0, 2, 1, 3. */
struct tx_fields {
	__m256i rearm;
	__m256i addresses;
	__m256i lengths;
	__m256i pools;
	__m256i any_front; /* This is the OR of their first 32 bytes instead. */
};

static __rte_always_inline struct tx_fields
load_tx_fields(struct rte_mbuf *const *packets)
{
	const __m256i low_16_bits = _mm256_set1_epi64x(UINT16_MAX);
	const __m256i *m0 = (const void *)packets[0];
	const __m256i *m1 = (const void *)packets[1];
	const __m256i *m2 = (const void *)packets[2];
	const __m256i *m3 = (const void *)packets[3];
	const __m256i front02 = _mm256_unpacklo_epi64(m0[0], m2[0]);
	const __m256i front13 = _mm256_unpacklo_epi64(m1[0], m3[0]);
	const __m256i back02 = _mm256_unpackhi_epi64(m0[1], m2[1]);
	const __m256i back13 = _mm256_unpackhi_epi64(m1[1], m3[1]);
	const __m256i rearm = high_halves(front02, front13);

	return (struct tx_fields){
		.rearm = rearm,
		.addresses = _mm256_add_epi64(low_halves(front02, front13), rearm & low_16_bits),
		.lengths = low_halves(back02, back13) & low_16_bits,
		.pools = high_halves(back02, back13),
		.any_front = m0[0] | m1[0] | m2[0] | m3[0],
	};
}

/* The bits of `any_front` that rule the bulk free out. */
static __rte_always_inline __m256i
shared_or_attached(void)
{
	return _mm256_setr_epi64x(0, 0, ABOVE_ONE << REFCNT_SHIFT,
				  RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL);
}

/* The first halves of four data segments. Each word of `lkey` has it in its upper half. */
static __rte_always_inline __m256i
byte_counts_and_keys(__m256i lengths, __m256i lkey)
{
	const __m256i to_byte_count = _mm256_setr_epi8(SWAP32(0), NIL32, SWAP32(8), NIL32,
						       SWAP32(0), NIL32, SWAP32(8), NIL32);

	return _mm256_shuffle_epi8(lengths, to_byte_count) | lkey;
}

#endif /* IBEX_MLX5_AVX2_H */
