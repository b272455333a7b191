/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include "ibex_mlx5.h"
#include "port/ibex_port.h"

static struct ibex_bursts
choose_bursts(const struct ibex_port *port)
{
	bool fast_free =
		(port->data->dev_conf.txmode.offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0;
	bool offloads = port->tx_inline_size > 0 ||
			ibex_tx_offload_flags(port->data->dev_conf.txmode.offloads) != 0;
	bool mpw = port->adapter.enhanced_mpw;
	struct ibex_bursts bursts = {
		.rx = ibex_mlx5_rx_scalar,
		.rx_mode = "Scalar",
		.tx = fast_free ? ibex_mlx5_tx_scalar_fast_free : ibex_mlx5_tx_scalar,
		.tx_mode = mpw ? "Scalar, enhanced MPW" : "Scalar, inline header",
	};

	if (offloads) {
		bursts.tx = ibex_mlx5_tx_scalar_offloads;
		bursts.tx_mode =
			mpw ? "Scalar, enhanced MPW, offloads" : "Scalar, inline header, offloads";
	}
#ifdef RTE_ARCH_X86_64
	if (ibex_avx2_allowed()) {
		bursts.rx = ibex_mlx5_rx_avx2;
		bursts.rx_mode = "Vector AVX2";
		if (mpw && offloads) {
			bursts.tx = ibex_mlx5_tx_avx2_offloads;
			bursts.tx_mode = "Vector AVX2, enhanced MPW, offloads";
		} else if (mpw) {
			bursts.tx = fast_free ? ibex_mlx5_tx_avx2_fast_free : ibex_mlx5_tx_avx2;
			bursts.tx_mode = "Vector AVX2, enhanced MPW";
		}
	}
#endif
	return bursts;
}

const struct ibex_datapath ibex_mlx5_datapath = {
	.name = "direct",
	.rxq_size = sizeof(struct ibex_mlx5_rxq),
	.txq_size = sizeof(struct ibex_mlx5_txq),
	.max_tx_segments = IBEX_MAX_TX_SEGMENTS,
	.rxq_start = ibex_mlx5_rxq_start,
	.rxq_stop = ibex_mlx5_rxq_stop,
	.rxq_empty = ibex_mlx5_rxq_empty,
	.rxq_fill = ibex_mlx5_rxq_fill,
	.rxq_restart = ibex_mlx5_rxq_restart,
	.txq_start = ibex_mlx5_txq_start,
	.txq_stop = ibex_mlx5_txq_stop,
	.txq_restart = ibex_mlx5_txq_restart,
	.rxq_abandon = ibex_mlx5_rxq_abandon,
	.txq_abandon = ibex_sq_abandon,
	.choose_bursts = choose_bursts,
	.rxq_arm = ibex_mlx5_rxq_arm,
	.rxq_level = ibex_mlx5_rxq_level,
	.txq_describe = ibex_sq_describe,
	.tx_cleanup = ibex_sq_cleanup,
	.tx_descriptor_status = ibex_sq_descriptor_status,
};
