/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The burst functions for any processor. ibex_mlx5_rx.h and ibex_mlx5_tx.h describe the rings. */

#include "ibex_mlx5_rx.h"
#include "ibex_mlx5_tx.h"

static __rte_always_inline void
rx_fill(struct rte_mbuf *mbuf, const struct rx_rearm *rearm, const rte_be32_t *hash,
	const rte_be32_t *length)
{
	uint32_t bytes = rte_be_to_cpu_32(*length);

	memcpy(rx_rearm_of(mbuf), rearm, sizeof(*rearm));
	mbuf->pkt_len = bytes;
	mbuf->data_len = bytes;
	mbuf->hash.rss = rte_be_to_cpu_32(*hash);
}

static __rte_always_inline uint32_t
rx_fill_array(struct rte_mbuf *const *mbufs, const struct rx_rearm *rearm,
	      const struct mini_cqe *minis)
{
	const struct rx_rearm shared = *rearm;
	uint32_t bytes = 0;

	for (unsigned int i = 0; i < MINI_CQES_PER_ARRAY; i++) {
		bytes += rte_be_to_cpu_32(minis[i].byte_count);
		rx_fill(mbufs[i], &shared, &minis[i].rss_hash, &minis[i].byte_count);
	}
	return bytes;
}

static __rte_always_inline void
rx_write_wqes(struct mlx5_wqe_data_seg *wqes, struct rte_mbuf *const *mbufs, uint32_t offset,
	      uint32_t buffer_size __rte_unused, rte_be32_t lkey __rte_unused)
{
	/* The length and the lkey never change, and were written when the queue started. */
	for (unsigned int i = 0; i < RX_REFILL_BATCH; i++)
		wqes[i].addr = rte_cpu_to_be_64((uintptr_t)mbufs[i] + offset);
}

/* There is no vector loop, so the scalar loop in tx_post_mpw() takes every packet. */
static __rte_always_inline unsigned int
tx_pack(const struct ibex_sq *sq __rte_unused, union wqe_seg *data __rte_unused,
	struct rte_mbuf **stored __rte_unused, struct rte_mbuf *const *packets __rte_unused,
	unsigned int count __rte_unused, struct tx_totals *totals __rte_unused,
	bool fast_free __rte_unused)
{
	return 0;
}

uint16_t
ibex_mlx5_rx_scalar(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return rx_burst(queue, packets, count);
}

uint16_t
ibex_mlx5_tx_scalar(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(queue, packets, count, tx_post_no_offloads, false);
}

uint16_t
ibex_mlx5_tx_scalar_fast_free(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(queue, packets, count, tx_post_no_offloads, true);
}

uint16_t
ibex_mlx5_tx_scalar_offloads(void *queue, struct rte_mbuf **packets, uint16_t count)
{
	return tx_burst(queue, packets, count, tx_post_offloaded, false);
}
