/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A direct Tx queue outside its fast loops: start and stop, and packets that they cannot take. */

#include "ibex_mlx5.h"
#include "ibex_raw.h"

/* The most that any adapter wants inline: outer and inner headers up to TCP. */
#define MAX_INLINE_SIZE 160U

/* Write an Ethernet segment of `count` units, with the frame's start in it. */
static void
write_eth_seg(struct ibex_sq *sq, const struct rte_mbuf *packet, unsigned int inline_size,
	      unsigned int count)
{
	union wqe_unit units[1 + MAX_INLINE_SIZE / WQE_UNIT_SIZE] = {0};
	uint8_t *header = (uint8_t *)units + offsetof(struct wqe_eth_seg, inline_start);
	/* A frame shorter than the minimum is padded, as the wire would pad it. */
	unsigned int length = RTE_MIN(inline_size, packet->pkt_len);
	const void *source = rte_pktmbuf_read(packet, 0, length, header);

	if (source != header)
		memcpy(header, source, length);
	units[0].eth.inline_size = rte_cpu_to_be_16(inline_size);
	for (unsigned int i = 0; i < count; i++)
		*ibex_sq_unit(sq, 1 + i) = units[i];
}

int
ibex_mlx5_tx_post_one(struct ibex_mlx5_txq *q, struct rte_mbuf *packet)
{
	struct ibex_sq *sq = &q->sq;
	struct ibex_gather gather;
	unsigned int inline_size = q->inline_size;
	unsigned int eth_units;
	int ret;

	if (inline_size > WQE_INLINE_L2_SIZE)
		inline_size = RTE_MAX(RTE_MIN(inline_size, packet->pkt_len), WQE_INLINE_L2_SIZE);
	ret = ibex_txq_gather(&sq->txq, packet, inline_size, &gather);
	if (ret < 0)
		return ret == -EAGAIN ? ret : 0;

	eth_units = (offsetof(struct wqe_eth_seg, inline_start) + inline_size + WQE_UNIT_SIZE - 1) /
		    WQE_UNIT_SIZE;
	if (1 + eth_units + gather.count > ibex_sq_free_wqebbs(sq) * WQEBB_UNITS)
		return -ENOBUFS;
	write_eth_seg(sq, packet, inline_size, eth_units);
	ibex_sq_post_gathered(sq, packet, &gather, 1 + eth_units);
	return 0;
}

void
ibex_mlx5_txq_stop(struct ibex_txq *txq)
{
	struct ibex_sq *sq = container_of(txq, struct ibex_sq, txq);

	ibex_sq_drain(sq);
	ibex_sq_destroy(sq);
}

int
ibex_mlx5_txq_start(struct ibex_txq *txq)
{
	struct ibex_mlx5_txq *q = container_of(txq, struct ibex_mlx5_txq, sq.txq);
	struct ibex_port *port = txq->queue.port;
	struct ibex_sq *sq = &q->sq;
	int ret;

	if (port->adapter.min_inline_size > MAX_INLINE_SIZE)
		return ibex_refusal(port, EOPNOTSUPP, "inline the %u bytes that the adapter wants",
				    port->adapter.min_inline_size);
	q->enhanced_mpw = port->adapter.enhanced_mpw;
	q->inline_size = port->adapter.min_inline_size;

	/* libmlx5 gives a request with one segment one block. Longer WQEs just take several. */
	ret = ibex_sq_create(sq, txq->queue.descriptors);
	if (ret == 0)
		ret = ibex_raw_qp_create(port, sq->cq.verbs, txq->queue.descriptors, 1, &sq->qp);
	if (ret == 0)
		ret = ibex_sq_map(sq);
	if (ret < 0)
		ibex_sq_destroy(sq);
	return ret;
}

int
ibex_mlx5_txq_restart(struct ibex_txq *txq)
{
	struct ibex_sq *sq = container_of(txq, struct ibex_sq, txq);

	if (ibex_queue_should_log_restart(&txq->queue))
		ibex_sq_log_error(sq);
	return ibex_raw_qp_make_ready(txq->queue.port, sq->qp);
}
