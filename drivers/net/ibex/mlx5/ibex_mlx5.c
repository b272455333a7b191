/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_cpuflags.h>
#include <rte_vect.h>

#include "ibex_mlx5.h"
#include "port/ibex_port.h"

#ifdef RTE_ARCH_X86_64
static bool
ibex_avx2_allowed(void)
{
	return rte_vect_get_max_simd_bitwidth() >= RTE_VECT_SIMD_256 &&
	       rte_cpu_get_flag_enabled(RTE_CPUFLAG_AVX2) == 1;
}
#endif

static struct ibex_rx_burst
select_rx_burst(const struct ibex_port *port __rte_unused)
{
#ifdef RTE_ARCH_X86_64
	if (ibex_avx2_allowed())
		return (struct ibex_rx_burst){ibex_mlx5_rx_avx2, "Vector AVX2"};
#endif
	return (struct ibex_rx_burst){ibex_mlx5_rx_scalar, "Scalar"};
}

static struct ibex_tx_burst
select_tx_burst(const struct ibex_port *port)
{
	bool fast_free =
		(port->data->dev_conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0;
	bool offloads = port->tx_inline_size > 0 ||
			ibex_tx_offload_flags(port->data->dev_conf.txmode.offloads) != 0;
	bool mpw = port->enhanced_mpw;

#ifdef RTE_ARCH_X86_64
	if (ibex_avx2_allowed() && mpw && offloads)
		return (struct ibex_tx_burst){ibex_mlx5_tx_avx2_offloads,
					      "Vector AVX2, enhanced MPW, offloads"};
	if (ibex_avx2_allowed() && mpw)
		return (struct ibex_tx_burst){fast_free ? ibex_mlx5_tx_avx2_fast_free :
							  ibex_mlx5_tx_avx2,
					      "Vector AVX2, enhanced MPW"};
#endif
	if (offloads)
		return (struct ibex_tx_burst){ibex_mlx5_tx_scalar_offloads,
					      mpw ? "Scalar, enhanced MPW, offloads" :
						    "Scalar, inline header, offloads"};
	return (struct ibex_tx_burst){fast_free ? ibex_mlx5_tx_scalar_fast_free :
						  ibex_mlx5_tx_scalar,
				      mpw ? "Scalar, enhanced MPW" : "Scalar, inline header"};
}

const struct ibex_rxq_ops ibex_mlx5_rxq_ops = {
	.size = sizeof(struct ibex_mlx5_rxq),
	.multi_process = true,
	.reads_cqes = true,
	.start = ibex_mlx5_rxq_start,
	.stop = ibex_mlx5_rxq_stop,
	.flush = ibex_mlx5_rxq_empty,
	.post = ibex_mlx5_rxq_fill,
	.restart = ibex_mlx5_rxq_restart,
	.abandon = ibex_mlx5_rxq_abandon,
	.select_burst = select_rx_burst,
	.arm = ibex_mlx5_rxq_arm,
	.level = ibex_mlx5_rxq_level,
};

const struct ibex_txq_ops ibex_mlx5_txq_ops = {
	.size = sizeof(struct ibex_mlx5_txq),
	.max_segments = IBEX_MAX_TX_SEGMENTS,
	.multi_process = true,
	.writes_wqes = true,
	.start = ibex_mlx5_txq_start,
	.stop = ibex_mlx5_txq_stop,
	.restart = ibex_mlx5_txq_restart,
	.abandon = ibex_sq_abandon,
	.select_burst = select_tx_burst,
	.describe = ibex_sq_describe,
	.cleanup = ibex_sq_cleanup,
	.descriptor_status = ibex_sq_descriptor_status,
};
