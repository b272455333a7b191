/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The choice between the portable sum and that with AVX2. */

#include <rte_cpuflags.h>
#include <rte_vect.h>

#include "ibex_sum.h"

const struct ibex_sum_constants ibex_sum_constants = {
	.masks = {[0 ... IBEX_YMM_SIZE - 1] = UINT8_MAX},
	.bias = {[0 ... RTE_DIM(ibex_sum_constants.bias) - 1] = INT16_MIN},
	.ones = {[0 ... RTE_DIM(ibex_sum_constants.ones) - 1] = 1},
};

/* Asking the processor takes thousands of cycles in a virtual machine, so it is asked once. */
static bool has_avx2;

#ifdef RTE_ARCH_X86_64
RTE_INIT(detect_avx2)
{
	has_avx2 = rte_cpu_get_flag_enabled(RTE_CPUFLAG_AVX2) == 1;
}
#endif

bool
ibex_may_use_avx2(void)
{
	return has_avx2 && rte_vect_get_max_simd_bitwidth() >= RTE_VECT_SIMD_256;
}

uint16_t
ibex_sum(const void *data, uint32_t length)
{
#ifdef RTE_ARCH_X86_64
	if (ibex_may_use_avx2())
		return ibex_sum_avx2(data, length);
#endif
	return ibex_sum_fold(ibex_sum_vectors(data, length));
}
