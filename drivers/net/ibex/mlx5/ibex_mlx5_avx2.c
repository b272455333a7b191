/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The burst functions for processors with AVX2. ibex_mlx5_rx.h and ibex_mlx5_tx.h describe the
 * rings. A "word" here has 64 bits, so a vector has four.
 */

#include "ibex_mlx5_avx2.h"
#include "ibex_mlx5_rx.h"
#include "ibex_mlx5_tx.h"

/* The mask of a blend that takes the odd 32-bit elements from its second operand. */
#define ODD_LANES 0xaa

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

	const __m256i chained = _mm256_set1_epi64x(ABOVE_ONE << NB_SEGS_SHIFT);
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
		const struct tx_fields four = load_tx_fields(&packets[done]);
		__m256i rejected = outside(in_mr, four.addresses) |
				   outside(sendable, four.lengths) | (four.rearm & chained);

		if (unlikely(!_mm256_testz_si256(rejected, rejected)))
			break;
		if (!fast_free) {
			any_front |= four.any_front;
			other_pools |= four.pools ^ pool;
		}
		bytes = _mm256_add_epi64(bytes, four.lengths);
		store_data_segs(&data[done].data, byte_counts_and_keys(four.lengths, lkey),
				four.addresses);
		_mm256_storeu_si256((void *)&stored[done], load256(&packets[done]));
	}
	other_pools |= any_front & shared_or_attached();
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
