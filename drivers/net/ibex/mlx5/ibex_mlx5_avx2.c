/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The burst functions for processors with AVX2. ibex_mlx5_rx.h and ibex_mlx5_tx.h describe the
 * rings. A "word" here has 64 bits, so a vector has four.
 */

#include <immintrin.h>

#include "ibex_mlx5_rx.h"
#include "ibex_mlx5_tx.h"

/* A shuffle index that yields a zero byte. */
#define NIL (-1)

/* Indexes that swap the bytes of a field of 4 or 8 bytes at `offset`. */
#define SWAP32(offset) (offset) + 3, (offset) + 2, (offset) + 1, (offset)
#define SWAP64(offset) SWAP32((offset) + 4), SWAP32(offset)
#define NIL32 NIL, NIL, NIL, NIL

/* The mask of a blend that takes the odd 32-bit elements from its second operand. */
#define ODD_LANES 0xaa

/* tx_pack() reads an mbuf's first cache line as two vectors. */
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

/*
 * Set all of an mbuf's Rx fields with one store. Every word of `minis` holds the same mini-CQE. The
 * shuffle swaps its length and hash into their places, where the table entry has zeros.
 */
static __rte_always_inline void
rx_store(struct rte_mbuf *mbuf, __m256i rearm, __m256i minis)
{
	/* clang-format off */
	const __m256i to_fields = _mm256_setr_epi8(
		NIL32, NIL32, NIL32, NIL32, /* rearm data and ol_flags */
		NIL32, /* packet_type */
		SWAP32(4), /* pkt_len */
		7, 6, NIL, NIL, /* data_len and vlan_tci */
		SWAP32(0)); /* rss */
	/* clang-format on */

	_mm256_storeu_si256((void *)rx_rearm_of(mbuf),
			    _mm256_or_si256(rearm, _mm256_shuffle_epi8(minis, to_fields)));
}

static __rte_always_inline void
rx_fill(struct rte_mbuf *mbuf, const struct rx_rearm *rearm, const rte_be32_t *hash,
	const rte_be32_t *length)
{
	rx_store(mbuf, load256(rearm),
		 _mm256_blend_epi32(_mm256_set1_epi32(*hash), _mm256_set1_epi32(*length),
				    ODD_LANES));
}

static __rte_always_inline uint32_t
rx_fill_array(struct rte_mbuf *const *mbufs, const struct rx_rearm *rearm,
	      const struct mini_cqe *minis)
{
	const __m256i to_lengths = _mm256_setr_epi8(SWAP32(4), NIL32, SWAP32(12), NIL32, SWAP32(4),
						    NIL32, SWAP32(12), NIL32);
	__m256i lengths = _mm256_add_epi64(_mm256_shuffle_epi8(load256(&minis[0]), to_lengths),
					   _mm256_shuffle_epi8(load256(&minis[4]), to_lengths));
	__m256i shared = load256(rearm);

	for (unsigned int i = 0; i < MINI_CQES_PER_ARRAY; i++)
		rx_store(mbufs[i], shared,
			 _mm256_broadcastq_epi64(_mm_loadl_epi64((const void *)&minis[i])));
	return sum_words(lengths);
}

/*
 * Store four data segments. AVX2 unpacks within each 128-bit half, so the inputs must be in the
 * order 0, 2, 1, 3 for the segments to come out in order.
 */
static __rte_always_inline void
store_data_segs(struct mlx5_wqe_data_seg *segs, __m256i lengths_and_keys, __m256i addresses)
{
	__m256i swapped = swap_words(addresses);

	_mm256_storeu_si256((void *)&segs[0], _mm256_unpacklo_epi64(lengths_and_keys, swapped));
	_mm256_storeu_si256((void *)&segs[2], _mm256_unpackhi_epi64(lengths_and_keys, swapped));
}

static __rte_always_inline void
rx_write_wqes(struct mlx5_wqe_data_seg *wqes, struct rte_mbuf *const *mbufs, uint32_t offset,
	      uint32_t buffer_size, rte_be32_t lkey)
{
	__m256i length_and_key =
		_mm256_set1_epi64x((uint64_t)lkey << 32 | rte_cpu_to_be_32(buffer_size));
	__m256i offsets = _mm256_set1_epi64x(offset);

	for (unsigned int i = 0; i < RX_REFILL_BATCH; i += 4) {
		__m256i four =
			_mm256_permute4x64_epi64(load256(&mbufs[i]), _MM_SHUFFLE(3, 1, 2, 0));

		store_data_segs(&wqes[i], length_and_key, _mm256_add_epi64(four, offsets));
	}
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

/*
 * Take four packets at a time, while all four have one segment, a valid length and a buffer in the
 * current MR. The conditions for a bulk free are ORed over the loop, and tested once after it.
 */
static __rte_always_inline unsigned int
tx_pack(const struct ibex_sq *sq, union wqe_seg *data, struct rte_mbuf **stored,
	struct rte_mbuf *const *packets, unsigned int count, struct tx_totals *totals,
	bool fast_free)
{
	const struct ibex_mr_cache *cache = &sq->txq.queue.mr_cache;

	if (count < 4 || unlikely(cache->safe_length == 0))
		return 0;

	const __m256i low_16_bits = _mm256_set1_epi64x(UINT16_MAX);
	const __m256i chained = _mm256_set1_epi64x(ABOVE_ONE << NB_SEGS_SHIFT);
	const __m256i to_byte_count = _mm256_setr_epi8(SWAP32(0), NIL32, SWAP32(8), NIL32,
						       SWAP32(0), NIL32, SWAP32(8), NIL32);
	const __m256i shared_or_attached = _mm256_setr_epi64x(
		0, 0, ABOVE_ONE << REFCNT_SHIFT, RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL);
	const struct bounds in_mr = bounds_of(cache->start, cache->safe_length - 1);
	const struct bounds sendable =
		bounds_of(RTE_ETHER_HDR_LEN, sq->txq.max_length - RTE_ETHER_HDR_LEN);
	const __m256i lkey = _mm256_set1_epi64x((uint64_t)cache->lkey << 32);
	const __m256i pool = _mm256_set1_epi64x((uintptr_t)sq->pool);
	__m256i bytes = _mm256_setzero_si256();
	__m256i any_front = _mm256_setzero_si256();
	__m256i other_pools = _mm256_setzero_si256();
	size_t done;

	for (done = 0; done < (count & ~3U); done += 4) {
		const __m256i *m0 = (const void *)packets[done];
		const __m256i *m1 = (const void *)packets[done + 1];
		const __m256i *m2 = (const void *)packets[done + 2];
		const __m256i *m3 = (const void *)packets[done + 3];
		/*
		 * Transpose, so that each vector has a field of all four, in the order 0, 2, 1, 3.
		 */
		__m256i front02 = _mm256_unpacklo_epi64(m0[0], m2[0]);
		__m256i front13 = _mm256_unpacklo_epi64(m1[0], m3[0]);
		__m256i back02 = _mm256_unpackhi_epi64(m0[1], m2[1]);
		__m256i back13 = _mm256_unpackhi_epi64(m1[1], m3[1]);
		__m256i rearm = high_halves(front02, front13);
		__m256i addresses =
			_mm256_add_epi64(low_halves(front02, front13), rearm & low_16_bits);
		__m256i lengths = low_halves(back02, back13) & low_16_bits;
		__m256i rejected =
			outside(in_mr, addresses) | outside(sendable, lengths) | (rearm & chained);

		if (unlikely(!_mm256_testz_si256(rejected, rejected)))
			break;
		if (!fast_free) {
			any_front |= m0[0] | m1[0] | m2[0] | m3[0];
			other_pools |= high_halves(back02, back13) ^ pool;
		}
		bytes = _mm256_add_epi64(bytes, lengths);
		store_data_segs(&data[done].data,
				_mm256_shuffle_epi8(lengths, to_byte_count) | lkey, addresses);
		_mm256_storeu_si256((void *)&stored[done], load256(&packets[done]));
	}
	other_pools |= any_front & shared_or_attached;
	totals->slow_free = !_mm256_testz_si256(other_pools, other_pools);
	totals->bytes = sum_words(bytes);
	return done;
}

uint16_t
ibex_mlx5_rx_avx2(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return rx_burst(queue, packets, count);
}

uint16_t
ibex_mlx5_tx_avx2(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(queue, packets, count, tx_post_no_offloads, false);
}

uint16_t
ibex_mlx5_tx_avx2_fast_free(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(queue, packets, count, tx_post_no_offloads, true);
}

uint16_t
ibex_mlx5_tx_avx2_offloads(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(queue, packets, count, tx_post_offloaded, false);
}
