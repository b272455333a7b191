/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What mlx4_ib and libmlx4 tell each other, beside the common verbs commands. */

#include <rdma/mlx4-abi.h>

#include "preload/uverbs.h"

int
mlx4_get_context(const struct method_call *call)
{
	struct mlx4_ib_alloc_ucontext_resp reply = {
		.dev_caps = MLX4_USER_DEV_CAP_LARGE_CQE,
		.qp_tab_size = 1 << 17,
		.bf_reg_size = BF_REGISTER_BYTES,
		.bf_regs_per_page = PAGE_BYTES / BF_REGISTER_BYTES,
		.cqe_size = 64,
	};

	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, reply);
	return 0;
}
