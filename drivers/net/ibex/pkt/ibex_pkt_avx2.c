/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The checksum functions for processors with AVX2. */

#include "ibex_sum_avx2.h"
#include "ibex_verify.h"

uint16_t
ibex_sum_avx2(const void *data, uint32_t length)
{
	return ibex_sum_fold(length >= IBEX_YMM_SIZE ? ibex_sum_vectors_avx2(data, length) :
						       ibex_sum_words(data, length));
}

void
ibex_pkt_verify_burst_avx2(struct rte_mbuf **packets, unsigned int count, uint64_t offloads)
{
	verify_burst(packets, count, offloads, ibex_sum_vectors_avx2);
}
