/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the direct Rx and Tx bursts of IPoIB share. */

#ifndef IPOIB_MLX5_H
#define IPOIB_MLX5_H

#include "ipoib_frame.h"
#include "mlx5/ibex_mlx5.h"

/*
 * Sixteen bytes that stay in one vector register, on any CPU. A compiler would split a structure
 * and store its fields one by one.
 */
typedef uint64_t vec16_t __attribute__((vector_size(WQE_SEG_SIZE)));

static __rte_always_inline vec16_t
vec16_load(const void *address)
{
	vec16_t value;

	memcpy(&value, address, sizeof(value));
	return value;
}

static __rte_always_inline void
vec16_store(void *address, vec16_t value)
{
	memcpy(address, &value, sizeof(value));
}

#endif /* IPOIB_MLX5_H */
