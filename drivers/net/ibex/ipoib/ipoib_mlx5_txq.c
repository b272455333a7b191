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

#define MAX_INLINE_SEGS \
	INLINE_SEGS(IBEX_MAX_TX_HEADER - RTE_ETHER_HDR_LEN + sizeof(struct ipoib_header))

/*
 * At most so many WQEBBs hold the frames of a packet. Each frame may split one SGE in two, and may
 * leave all but one segment of its last WQEBB empty.
 */
#define WQEBBS_OF(frames, header_segs, sges) \
	(((frames) * ((header_segs) + WQEBB_SEGS) + (sges)) / WQEBB_SEGS)

static_assert(WQEBBS_OF(IBEX_SOFTWARE_TSO_SEGMENTS, WQEBB_SEGS + MAX_INLINE_SEGS,
			IBEX_SOFTWARE_TSO_SGES) < IPOIB_MIN_SEND_RING * UD_WQEBBS,
	      "any TSO packet must fit an empty ring");

/* Returns whether one more packet fits. It takes completions first if that is needed. */
static bool
make_room(struct ibex_sq *sq, unsigned int wqebbs)
{
	if (ud_has_room(sq, wqebbs))
		return true;
	ibex_sq_complete_all(sq);
	return ibex_queue_state(&sq->txq.queue) == IBEX_QUEUE_RUNNING && ud_has_room(sq, wqebbs);
}

/* The segments may wrap round the end of the ring. */
static void
write_inline_header(struct ibex_sq *sq, const struct ibex_tx_header *header)
{
	const uint32_t length = ipoib_tx_header_length(header);
	union wqe_seg segs[MAX_INLINE_SEGS];

	segs[INLINE_SEGS(length) - 1] = (union wqe_seg){0};
	segs[0].data.byte_count = rte_cpu_to_be_32(MLX5_INLINE_SEG | length);
	ipoib_tx_write_header(RTE_PTR_ADD(segs, sizeof(rte_be32_t)), header);
	for (unsigned int i = 0; i < INLINE_SEGS(length); i++)
		*ibex_sq_seg(sq, WQEBB_SEGS + i) = segs[i];
}

/* An ordinary UD QP of mlx5 has no offloads. This posts all frames of the packet, or none. */
static bool
post_offloaded(struct ibex_sq *sq, struct rte_mbuf *packet, uint64_t flags, ipoib_index_t index)
{
	struct ibex_segmenter segmenter;
	struct ibex_sg_list list;
	unsigned int header_segs;
	int ret = ibex_segmenter_init(&segmenter, &sq->txq, packet, flags, true);

	if (ret < 0)
		return ret != -EAGAIN;
	header_segs = WQEBB_SEGS + INLINE_SEGS(ipoib_tx_header_length(&segmenter.header));
	if (!ibex_segmenter_fits(&segmenter, UD_MAX_WQE_SEGS - header_segs))
		return ipoib_tx_to_slow_path(&sq->txq, packet, flags) == 0;
	if (!make_room(sq, WQEBBS_OF(segmenter.frames_left, header_segs, segmenter.sge_count)))
		return false;
	for (;;) {
		list.count = ibex_segmenter_next(&segmenter, list.sges);
		write_av(sq, index);
		write_inline_header(sq, &segmenter.header);
		if (segmenter.frames_left == 0)
			break;
		ibex_sq_post_part(sq, &list, header_segs);
	}
	ibex_sq_post_sg_list(sq, MLX5_OPCODE_SEND, packet, &list, header_segs);
	ibex_tx_count_added(&sq->txq, packet, flags);
	return true;
}

bool
ipoib_mlx5_tx_post_one(struct ibex_sq *sq, struct rte_mbuf *packet)
{
	const uint64_t flags = ipoib_tx_flags(&sq->txq, packet);
	struct ibex_sg_list list;
	rte_be16_t ether_type;
	int index = ipoib_tx_resolve(&sq->txq, packet, &ether_type);
	int ret;

	if (index <= 0)
		return index == 0;
	if (flags != 0)
		return post_offloaded(sq, packet, flags, index);
	ret = ibex_tx_build_sg_list(&sq->txq, packet, RTE_ETHER_HDR_LEN, &list);
	if (ret < 0)
		return ret != -EAGAIN;
	if (!make_room(sq, (UD_HEADER_SEGS + list.count + WQEBB_SEGS - 1) / WQEBB_SEGS))
		return false;
	write_av(sq, index);
	*(rte_le64_t *)ibex_sq_seg(sq, WQEBB_SEGS) = ud_inline_header(ether_type);
	ibex_sq_post_sg_list(sq, MLX5_OPCODE_SEND, packet, &list, UD_HEADER_SEGS);
	return true;
}

int
ipoib_mlx5_txq_cleanup(void *txq, uint32_t most)
{
	int ret;

	ipoib_tx_enter(txq);
	ret = ibex_sq_cleanup(txq, most);
	ipoib_tx_exit(txq);
	return ret;
}

int
ipoib_mlx5_txq_descriptor_status(void *txq, uint16_t offset)
{
	int ret;

	ipoib_tx_enter(txq);
	ret = ibex_sq_descriptor_status(txq, offset);
	ipoib_tx_exit(txq);
	return ret;
}

static int
txq_create(struct ibex_txq *txq)
{
	struct ibex_sq *sq = ibex_sq_of(txq);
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
txq_start(struct ibex_txq *txq)
{
	txq->software_tso = true;
	return ibex_sq_start(txq);
}

bool
ipoib_mlx5_txq_begin_restart(struct ibex_txq *txq)
{
	struct ibex_sq *sq = ibex_sq_of(txq);

	if (!ipoib_qp_is_quiescent(txq))
		return false;
	if (ibex_cqe_is_error(&sq->error) && ibex_queue_should_log_restart(&txq->queue))
		ibex_sq_log_error(sq);
	sq->error.op_own = 0;
	return true;
}

static int
txq_restart(struct ibex_txq *txq)
{
	return ipoib_mlx5_txq_begin_restart(txq) ? ipoib_qp_restart(txq) : -EAGAIN;
}

const struct ibex_txq_ops ipoib_mlx5_txq_ops = {
	.size = sizeof(struct ibex_sq),
	.max_segments = UD_MAX_SEGMENTS,
	.max_descriptors = IBEX_MAX_DESCRIPTORS / UD_WQEBBS,
	.multi_process = true,
	.offloads = ipoib_tx_offloads,
	.create = txq_create,
	.destroy = ibex_sq_destroy,
	.start = txq_start,
	.stop = ibex_sq_stop,
	.restart = txq_restart,
	.select_burst = ipoib_mlx5_tx_select_burst,
	.describe = ibex_sq_describe,
	.cleanup = ipoib_mlx5_txq_cleanup,
	.descriptor_status = ipoib_mlx5_txq_descriptor_status,
};
