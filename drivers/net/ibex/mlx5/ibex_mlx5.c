/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The operation tables of the direct Ethernet queues, and the choice of their burst functions. */

#include "ibex_mlx5.h"
#include "pkt/ibex_sum.h"
#include "port/ibex_port.h"
#include "port/ibex_rx.h"

/* What a burst variant may need of the processor, the device or the port's configuration. */
enum {
	AVX2 = 1 << 0,
	EMPW = 1 << 1, /* enhanced multi-packet WQEs */
	TX_OFFLOADS = 1 << 2, /* offloads that a packet's flags ask for, or tx_inline */
	FAST_FREE = 1 << 3,
};

/* A port gets the first variant whose needs it meets. The last of each table needs nothing. */
static const struct {
	unsigned int needs;
	struct ibex_rx_burst burst;
} rx_variants[] = {
#ifdef RTE_ARCH_X86_64
	{AVX2, {ibex_mlx5_rx_avx2, "Vector AVX2"}},
#endif
	{0, {ibex_mlx5_rx_scalar, "Scalar"}},
};

/*
 * Only the TX_OFFLOADS variants act on ol_flags, so each must precede the variants that would
 * otherwise be chosen for the same port.
 */
static const struct {
	unsigned int needs;
	struct ibex_tx_burst burst;
} tx_variants[] = {
#ifdef RTE_ARCH_X86_64
	{AVX2 | EMPW | TX_OFFLOADS,
	 {ibex_mlx5_tx_avx2_offloads, "Vector AVX2, enhanced MPW, offloads"}},
	{AVX2 | EMPW | FAST_FREE, {ibex_mlx5_tx_avx2_fast_free, "Vector AVX2, enhanced MPW"}},
	{AVX2 | EMPW, {ibex_mlx5_tx_avx2, "Vector AVX2, enhanced MPW"}},
#endif
	{EMPW | TX_OFFLOADS, {ibex_mlx5_tx_scalar_offloads, "Scalar, enhanced MPW, offloads"}},
	{EMPW | FAST_FREE, {ibex_mlx5_tx_scalar_fast_free, "Scalar, enhanced MPW"}},
	{EMPW, {ibex_mlx5_tx_scalar, "Scalar, enhanced MPW"}},

	{TX_OFFLOADS, {ibex_mlx5_tx_scalar_offloads, "Scalar, inline header, offloads"}},
	{FAST_FREE, {ibex_mlx5_tx_scalar_fast_free, "Scalar, inline header"}},
	{0, {ibex_mlx5_tx_scalar, "Scalar, inline header"}},
};

/* The needs that a port meets in the calling process, whose EAL has its own SIMD limit. */
static unsigned int
needs_met(const struct ibex_port *port)
{
	const uint64_t offloads = port->data->dev_conf.txmode.offloads;
	unsigned int met = 0;

	if (ibex_may_use_avx2())
		met |= AVX2;
	if (port->enhanced_mpw)
		met |= EMPW;
	if (port->tx_inline_size > 0 || ibex_tx_offload_flags(offloads) != 0)
		met |= TX_OFFLOADS;
	if ((offloads & RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE) != 0)
		met |= FAST_FREE;
	return met;
}

static struct ibex_rx_burst
select_rx_burst(const struct ibex_port *port)
{
	const unsigned int met = needs_met(port);
	size_t i = 0;

	while ((rx_variants[i].needs & ~met) != 0)
		i++;
	return rx_variants[i].burst;
}

static struct ibex_tx_burst
select_tx_burst(const struct ibex_port *port)
{
	const unsigned int met = needs_met(port);
	size_t i = 0;

	while ((tx_variants[i].needs & ~met) != 0)
		i++;
	return tx_variants[i].burst;
}

static uint64_t
rx_offloads(const struct ibex_dev *dev)
{
	uint64_t offloads = ibex_raw_rx_offloads(dev) | RTE_ETH_RX_OFFLOAD_RSS_HASH;

	if ((dev->attr.raw_packet_caps & IBV_RAW_PACKET_CAP_CVLAN_STRIPPING) != 0)
		offloads |= RTE_ETH_RX_OFFLOAD_VLAN_STRIP;
	if (dev->tunnel_offloads)
		offloads |= IBEX_RX_TUNNEL_OFFLOADS;
	return offloads;
}

/* To segment a tunnel's packet, the adapter must be told where its headers lie. */
static uint64_t
tx_offloads(const struct ibex_dev *dev)
{
	return ibex_raw_tx_offloads(dev) |
	       (dev->has_tso && dev->software_parser ? IBEX_TX_TUNNEL_TSO_OFFLOADS : 0);
}

/*
 * The answer may be wrong while a burst runs. That is harmless: ibex_stats_poll() then sees the
 * traffic in the queue's packet counter.
 */
static bool
rxq_has_cqe(const struct ibex_rxq *rxq)
{
	return ibex_cq_peek(&container_of(rxq, const struct ibex_mlx5_rxq, rxq)->cq) != NULL;
}

const struct ibex_rxq_ops ibex_mlx5_rxq_ops = {
	.size = sizeof(struct ibex_mlx5_rxq),
	.multi_process = true,
	.offloads = rx_offloads,
	.select_burst = select_rx_burst,
	.create = ibex_mlx5_rxq_create,
	.destroy = ibex_mlx5_rxq_destroy,
	.start = ibex_mlx5_rxq_start,
	.stop = ibex_mlx5_rxq_stop,
	.restart = ibex_mlx5_rxq_restart,
	.has_cqe = rxq_has_cqe,
	.arm = ibex_mlx5_rxq_arm,
	.occupancy = ibex_mlx5_rxq_occupancy,
};

const struct ibex_txq_ops ibex_mlx5_txq_ops = {
	.size = sizeof(struct ibex_mlx5_txq),
	.max_segments = IBEX_MAX_TX_SEGMENTS,
	.max_descriptors = IBEX_MAX_DESCRIPTORS,
	.multi_process = true,
	.offloads = tx_offloads,
	.select_burst = select_tx_burst,
	.create = ibex_mlx5_txq_create,
	.destroy = ibex_sq_destroy,
	.start = ibex_sq_start,
	.stop = ibex_sq_stop,
	.restart = ibex_mlx5_txq_restart,
	.describe = ibex_sq_describe,
	.cleanup = ibex_sq_cleanup,
	.descriptor_status = ibex_sq_descriptor_status,
};
