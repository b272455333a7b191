/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A direct IPoIB Tx queue outside its fast path: posting any frame, and the queue's operations. */

#include "ipoib_mlx5_tx.h"

/* Every adapter takes WQEs of up to 512 bytes. */
#define UD_MAX_WQE_SEGS (512 / WQE_SEG_SIZE)
#define UD_MAX_SEGMENTS (UD_MAX_WQE_SEGS - UD_HEADER_SEGS)

static void
write_av(struct ibex_sq *sq, ipoib_index_t index)
{
	memcpy(ibex_sq_seg(sq, 1), &ipoib_of(sq->txq.queue.port)->table.paths[index].av,
	       sizeof(struct mlx5_wqe_av));
}

bool
ipoib_mlx5_tx_post_one(struct ibex_sq *sq, struct rte_mbuf *packet)
{
	struct ibex_sg_list sg_list;
	rte_be16_t ether_type;
	int index = ipoib_tx_resolve(&sq->txq, packet, &ether_type);
	int ret;

	if (index <= 0)
		return index == 0;
	if (ud_avail_packets(sq) == 0)
		return false;
	ret = ibex_tx_check_and_build_sg_list(&sq->txq, packet, RTE_ETHER_HDR_LEN, &sg_list);
	if (ret < 0)
		return ret != -EAGAIN;
	if (UD_HEADER_SEGS + sg_list.count > ibex_sq_avail_wqebbs(sq) * WQEBB_SEGS)
		return false;
	write_av(sq, index);
	*(rte_le64_t *)ibex_sq_seg(sq, WQEBB_SEGS) = ud_inline_header(ether_type);
	ibex_sq_post_sg_list(sq, MLX5_OPCODE_SEND, packet, &sg_list, UD_HEADER_SEGS);
	return true;
}

static int
txq_cleanup(void *txq, uint32_t most)
{
	int ret;

	ipoib_tx_enter(txq);
	ret = ibex_sq_cleanup(txq, most);
	ipoib_tx_exit(txq);
	return ret;
}

static int
txq_descriptor_status(void *txq, uint16_t offset)
{
	int ret;

	ipoib_tx_enter(txq);
	ret = ibex_sq_descriptor_status(txq, offset);
	ipoib_tx_exit(txq);
	return ret;
}

static struct ibex_sq *
sq_of(struct ibex_txq *txq)
{
	return container_of(txq, struct ibex_sq, txq);
}

static int
txq_create(struct ibex_txq *txq)
{
	struct ibex_sq *sq = sq_of(txq);
	int ret;

	if (sq->qp != NULL)
		return 0;
	/*
	 * Every burst requests a completion. The QP is reset when its P_Key moves, and the queue
	 * must then know which packets have been sent.
	 */
	sq->completion_threshold = 1;
	sq->packet_mask = txq->queue.descriptors - 1;
	/*
	 * libmlx5 sizes the ring at two WQEBBs for each request with one SGE. The last check relies
	 * on it.
	 */
	ret = ibex_cq_create(&txq->queue, &sq->cq, txq->queue.descriptors, NULL);
	if (ret == 0)
		ret = ipoib_qp_create(txq, sq->cq.verbs, 1, &sq->qp);
	if (ret == 0)
		ret = ibex_sq_map(sq);
	if (ret == 0 && sq->wqebb_mask + 1U != ipoib_tx_ring_size(txq) * UD_WQEBBS)
		ret = PORT_ERROR(txq->queue.port, EOPNOTSUPP, "map Tx queue %u", txq->queue.index);
	if (ret < 0)
		ibex_sq_destroy(txq);
	return ret;
}

static int
txq_restart(struct ibex_txq *txq)
{
	struct ibex_sq *sq = sq_of(txq);

	if (!ipoib_qp_is_quiescent(txq))
		return -EAGAIN;
	if (ibex_cqe_is_error(&sq->error) && ibex_queue_should_log_restart(&txq->queue))
		ibex_sq_log_error(sq);
	sq->error.op_own = 0;
	return ipoib_qp_restart(txq);
}

const struct ibex_txq_ops ipoib_mlx5_txq_ops = {
	.size = sizeof(struct ibex_sq),
	.max_segments = UD_MAX_SEGMENTS,
	.multi_process = true,
	.offloads = ipoib_tx_offloads,
	.create = txq_create,
	.destroy = ibex_sq_destroy,
	.start = ibex_sq_start,
	.stop = ibex_sq_stop,
	.restart = txq_restart,
	.select_burst = ipoib_mlx5_tx_select_burst,
	.describe = ibex_sq_describe,
	.cleanup = txq_cleanup,
	.descriptor_status = txq_descriptor_status,
};
