/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Packing a batch of IPoIB WQEs with AVX2. It must agree with pack() in ipoib_mlx5_tx.c. */

#include "ipoib_mlx5_tx.h"
#include "mlx5/ibex_mlx5_avx2.h"

/*
 * A frame's "head" is one vector of its first 16 bytes, and of the 16 that end with the UDP
 * destination port. These are its 16-bit elements.
 */
union head {
	struct {
		uint16_t destination[3];
		uint16_t source[3];
		uint16_t ether_type;
		uint16_t unused[8];
		uint16_t port;
	};
	__m256i vector;
};

#define ALL UINT16_MAX

/*
 * With the bases subtracted, a head that can take the fast path has no element above its limit. The
 * ports that ipoib_is_fast_path() refuses wrap round to the highest values.
 */
static const union head bases = {
	.ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV4),
	.port = RTE_BE16(DHCP_CLIENT_PORT) + 1,
};
static const union head limits = {
	.destination = {ALL, ALL, ALL},
	.source = {ALL, ALL, ALL},
	.unused = {ALL, ALL, ALL, ALL, ALL, ALL, ALL, ALL},
	.port = ALL - 1 - (RTE_BE16(DHCP_CLIENT_PORT) - RTE_BE16(DHCP_SERVER_PORT)),
};
static const union head group_bit = {.destination = {RTE_ETHER_GROUP_ADDR}};
static const union head unicast_mac = {.destination = {ALL - RTE_ETHER_GROUP_ADDR, ALL, ALL}};

static __rte_always_inline __m256i
load_head(const uint8_t *frame)
{
	return _mm256_loadu2_m128i((const void *)(frame + MIN_FAST_LENGTH - sizeof(__m128i)),
				   (const void *)frame);
}

/*
 * Returns whether four frames can take the fast path. Their addresses are volatile, because loading
 * them from memory takes fewer instructions than extracting them from a vector.
 * *ored gets the OR of their heads.
 */
static __rte_always_inline bool
check_heads(const uint8_t *const volatile *frames, __m256i base, __m256i *ored)
{
	const __m256i h0 = _mm256_sub_epi16(load_head(frames[0]), base);
	const __m256i h1 = _mm256_sub_epi16(load_head(frames[1]), base);
	const __m256i h2 = _mm256_sub_epi16(load_head(frames[2]), base);
	const __m256i h3 = _mm256_sub_epi16(load_head(frames[3]), base);
	const __m256i most = _mm256_max_epu16(_mm256_max_epu16(h0, h1), _mm256_max_epu16(h2, h3));
	__m256i rejected;

	*ored = h0 | h1 | h2 | h3;
	rejected = _mm256_subs_epu16(most, limits.vector) | (*ored & group_bit.vector);
	return likely(_mm256_testz_si256(rejected, rejected));
}

/* Write the second WQEBBs of four WQEs. */
static __rte_always_inline void
store_wqebbs(union wqe_seg *wqes, const struct tx_fields *four, __m256i lkey)
{
	const __m256i skipped = _mm256_set1_epi64x(RTE_ETHER_HDR_LEN);
	const __m256i fronts = byte_counts_and_keys(_mm256_sub_epi64(four->lengths, skipped), lkey);
	const __m256i backs = swap_words(_mm256_add_epi64(four->addresses, skipped));
	const __m256i data[] = {_mm256_unpacklo_epi64(fronts, backs),
				_mm256_unpackhi_epi64(fronts, backs)};

	for (size_t i = 0; i < RTE_DIM(data); i++)
		_mm256_storeu2_m128i((void *)&wqes[(2 * i + 1) * UD_WQE_SEGS + UD_HEADER_SEGS],
				     (void *)&wqes[2 * i * UD_WQE_SEGS + UD_HEADER_SEGS], data[i]);
	for (size_t i = 0; i < 4; i++)
		*(rte_le64_t *)&wqes[i * UD_WQE_SEGS + WQEBB_SEGS] =
			ud_inline_header(RTE_BE16(RTE_ETHER_TYPE_IPV4));
}

/*
 * The wqe_info of the next four WQEs, with a word for each. The upper half of a word belongs to the
 * second WQEBB, where no WQE starts.
 */
static __rte_always_inline __m256i
first_infos(const struct ibex_sq *sq)
{
	const struct wqe_info head = {sq->packet_head, sq->wqebb_head};

	return _mm256_add_epi16(_mm256_set1_epi32(ibex_load32(&head)),
				_mm256_setr_epi16(0, UD_WQEBBS, 0, 0, 1, 2 * UD_WQEBBS, 0, 0, 2,
						  3 * UD_WQEBBS, 0, 0, 3, 4 * UD_WQEBBS, 0, 0));
}

void
ipoib_mlx5_tx_pack_avx2(const struct ibex_sq *sq, const struct ipoib_table *table,
			struct ud_batch *batch, struct rte_mbuf *const *packets,
			unsigned int wanted)
{
	const struct ibex_mr_cache *cache = &sq->txq.queue.mr_cache;

	if (unlikely(cache->safe_length == 0 || packets[0]->data_len < MIN_FAST_LENGTH))
		return;

	const struct ud_batch out = *batch;
	const uint32_t max_length = __atomic_load_n(&sq->txq.max_length, __ATOMIC_RELAXED);
	const struct bounds in_mr = bounds_of(cache->start, cache->safe_length - 1);
	const struct bounds sendable = bounds_of(MIN_FAST_LENGTH, max_length - MIN_FAST_LENGTH);
	const __m256i chained_or_offloaded = _mm256_setr_epi64x(
		0, 0, ABOVE_ONE << NB_SEGS_SHIFT, sq->txq.offload_flags & IPOIB_TX_REQUESTS);
	/* With the first MAC in the base, the same MAC gives zeros, and a group keeps its bit. */
	const __m256i base = bases.vector | (load256(rte_pktmbuf_mtod(packets[0], const void *)) &
					     unicast_mac.vector);
	const __m256i lkey = _mm256_set1_epi64x((uint64_t)cache->lkey << 32);
	const __m256i pool = _mm256_set1_epi64x((uintptr_t)sq->pool);
	const __m256i info_step = _mm256_set1_epi64x(4 * UD_WQEBBS << 16 | 4);
	__m256i infos = first_infos(sq);
	__m256i bytes = _mm256_setzero_si256();
	__m256i slow_free = _mm256_setzero_si256();
	size_t done = 0;

	do {
		const struct tx_fields four = load_tx_fields(&packets[done]);
		const __m256i rejected = outside(in_mr, four.addresses) |
					 outside(sendable, four.lengths) |
					 (four.any_front & chained_or_offloaded);
		__m256i heads;

		if (unlikely(!_mm256_testz_si256(rejected, rejected)))
			break;
		_mm256_storeu_si256(
			(void *)&out.frames[done],
			_mm256_permute4x64_epi64(four.addresses, _MM_SHUFFLE(3, 1, 2, 0)));
		if (!check_heads(&out.frames[done], base, &heads))
			break;
		if (!_mm256_testz_si256(heads, unicast_mac.vector)) {
			batch->has_several_macs = true;
			for (size_t i = 0; i < 4; i++)
				ud_prefetch_destination(table, out.frames[done + i]);
		}
		slow_free |= (four.any_front & shared_or_attached()) | (four.pools ^ pool);
		bytes = _mm256_add_epi64(bytes, four.lengths);
		store_wqebbs(&out.wqes[done * UD_WQE_SEGS], &four, lkey);
		_mm256_storeu_si256((void *)&out.stored[done], load256(&packets[done]));
		_mm256_storeu_si256((void *)&out.infos[done * UD_WQEBBS], infos);
		infos = _mm256_add_epi16(infos, info_step);
		done += 4;
	} while (done < (wanted & ~3U));
	batch->count = done;
	batch->bytes = sum_words(bytes);
	batch->needs_slow_free = !_mm256_testz_si256(slow_free, slow_free);
}
