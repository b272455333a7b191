/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The direct Tx burst of IPoIB. It writes UD send WQEs into the send ring of mlx5/ibex_mlx5_sq.h,
 * which also rings the doorbell and frees completed mbufs.
 *
 * Each frame becomes one WQE. The segment types are those of rdma-core's mlx5dv.h:
 *
 *    WQEBB 0   control segment; address vector, of three segments (mlx5_wqe_datagram_seg)
 *    WQEBB 1   inline data segment with the IPoIB header; up to three data segments
 *    ...       further data segments
 *
 * These hold:
 * - The data segments start after the Ethernet header. The burst never writes to a frame, which may
 *   be shared.
 * - A frame of one segment takes two WQEBBs, and none takes fewer. The ring has two WQEBBs for each
 *   descriptor, so the array of mbufs has room whenever the ring has.
 * - The whole burst is an RCU read section of the table. The control thread relies on this to know
 *   when no burst uses the QP.
 *
 * write_fast_loop() takes unicast IP frames of one segment whose path is ready. post_one() takes
 * any frame.
 */

#include "ipoib_mlx5.h"
#include "ipoib_tx.h"

/* The first WQEBB of a WQE. */
struct ud_wqe_start {
	union wqe_seg ctrl;
	struct mlx5_wqe_av av;
};

/* The segments that precede the data segments. */
#define UD_HEADER_SEGS (WQEBB_SEGS + 1)
#define UD_WQEBBS 2U
#define UD_WQE_SEGS (UD_WQEBBS * WQEBB_SEGS)

/* Every adapter takes WQEs of up to 512 bytes. */
#define UD_MAX_SEGMENTS (512 / WQE_SEG_SIZE - UD_HEADER_SEGS)

#define MIN_FAST_LENGTH (RTE_ETHER_HDR_LEN + IPOIB_FAST_PATH_BYTES)

/*
 * Write the inline data segment with one store: its byte count, the EtherType, and the two reserved
 * bytes of the IPoIB header. Both fields are big-endian, and the conversions only place them.
 */
static __rte_always_inline void
write_header(union wqe_seg *second_wqebb, rte_be16_t ether_type)
{
	const uint64_t size =
		rte_le_to_cpu_32(RTE_BE32(MLX5_INLINE_SEG | sizeof(struct ipoib_header)));

	*(rte_le64_t *)second_wqebb =
		rte_cpu_to_le_64((uint64_t)rte_le_to_cpu_16(ether_type) << 32 | size);
}

/* Post, drop or divert any frame. Returns false if the burst must not take it yet. */
static __rte_noinline bool
post_one(struct ibex_sq *sq, const struct ipoib_table *table, struct rte_mbuf *packet)
{
	struct ibex_sg_list sg_list;
	rte_be16_t ether_type;
	int index = ipoib_tx_resolve(&sq->txq, packet, &ether_type);
	int ret;

	if (index <= 0)
		return index == 0;
	ret = ibex_tx_check_and_build_sg_list(&sq->txq, packet, RTE_ETHER_HDR_LEN, &sg_list);
	if (ret < 0)
		return ret != -EAGAIN;
	if (UD_HEADER_SEGS + sg_list.count > ibex_sq_avail_wqebbs(sq) * WQEBB_SEGS)
		return false;
	((struct ud_wqe_start *)ibex_sq_seg(sq, 0))->av = table->paths[index].av;
	write_header(ibex_sq_seg(sq, WQEBB_SEGS), ether_type);
	ibex_sq_post_sg_list(sq, MLX5_OPCODE_SEND, packet, &sg_list, UD_HEADER_SEGS);
	return true;
}

/* The control segment of a WQE with one data segment, except for its index. */
static __rte_noinline vec16_t
ctrl_template(const struct ibex_sq *sq)
{
	union wqe_seg ctrl;

	ibex_wqe_set_ctrl(&ctrl, 0, MLX5_OPCODE_SEND, sq->qpn_shifted | (UD_HEADER_SEGS + 1));
	return vec16_load(&ctrl);
}

/* refcnt and nb_segs are adjacent in an mbuf, so one comparison tests both. */
static __rte_always_inline bool
is_single_and_unshared(const struct rte_mbuf *mbuf)
{
	static const uint16_t ones[2] = {1, 1};

	return memcmp(RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, refcnt)), ones, sizeof(ones)) ==
	       0;
}

/*
 * Write WQEs until a frame needs post_one(), as one outside the cached MR range does. Returns the
 * first packet that was not written, and sets *needs_slow_free if any mbuf cannot go straight back
 * to the queue's pool. The caller updates the indexes.
 *
 * This is not inlined, because the loop would then run out of registers.
 */
static __rte_noinline struct rte_mbuf *const *
write_fast_loop(struct ibex_sq *sq, struct ipoib_table *table, struct rte_mbuf *const *next,
		struct rte_mbuf *const *end, bool *needs_slow_free)
{
	const struct ibex_mr_cache *cache = &sq->txq.queue.mr_cache;
	const uint32_t length_range =
		__atomic_load_n(&sq->txq.max_length, __ATOMIC_RELAXED) - MIN_FAST_LENGTH;
	const vec16_t ctrl = ctrl_template(sq);
	union wqe_seg *wqe = ibex_sq_seg(sq, 0);
	vec16_t av[WQEBB_SEGS - 1] = {0};
	uint64_t ol_flags = 0;
	uint16_t index = sq->wqebb_head;
	/* No key has a low bit set, so the first frame always looks its path up. */
	ipoib_key_t last_mac = 1;
	uint32_t bytes = 0;

#pragma GCC unroll 4
	do {
		const struct rte_mbuf *mbuf = *next;
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		uint32_t length = mbuf->data_len;
		rte_be16_t ether_type, wire_index;
		rte_le64_t start;

		if (unlikely(!is_single_and_unshared(mbuf) || mbuf->pool != sq->pool)) {
			if (mbuf->nb_segs != 1)
				break;
			*needs_slow_free = true;
		}
		ol_flags |= mbuf->ol_flags;
		/*
		 * Values below the lower limit wrap to huge ones, so each comparison tests a whole
		 * range.
		 */
		if (unlikely(length - (uint32_t)MIN_FAST_LENGTH > length_range ||
			     (uintptr_t)frame - cache->start >= cache->safe_length))
			break;
		memcpy(&start, frame, sizeof(start));
		if (rte_le_to_cpu_64(start) << IPOIB_KEY_SHIFT != last_mac) {
			struct ipoib_path *path;

			last_mac = rte_le_to_cpu_64(start) << IPOIB_KEY_SHIFT;
			if (unlikely((last_mac & IPOIB_KEY_GROUP_BIT) != 0 ||
				     !ipoib_table_find_path(table, last_mac, &path) ||
				     !ipoib_path_use_for_tx(path)))
				break;
			for (size_t i = 0; i < RTE_DIM(av); i++)
				av[i] = vec16_load(RTE_PTR_ADD(&path->av, i * WQE_SEG_SIZE));
		}
		memcpy(&ether_type, frame + 2 * RTE_ETHER_ADDR_LEN, sizeof(ether_type));
		if (unlikely(!ipoib_is_fast_path(ether_type, frame + RTE_ETHER_HDR_LEN)))
			break;
		if (ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
			if (unlikely(length < RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv6_hdr)))
				break;
			ipoib_note_ipv6_source(container_of(table, struct ipoib, table),
					       frame + RTE_ETHER_HDR_LEN);
		}

		write_header(&wqe[WQEBB_SEGS], ether_type);
		bytes += length;
		ibex_wqe_set_data(&wqe[UD_HEADER_SEGS], (uintptr_t)frame + RTE_ETHER_HDR_LEN,
				  length - RTE_ETHER_HDR_LEN, cache->lkey);
		vec16_store(wqe, ctrl);
		wire_index = htobe16(index);
		memcpy(RTE_PTR_ADD(wqe, WQE_INDEX_OFFSET), &wire_index, sizeof(wire_index));
		for (size_t i = 0; i < RTE_DIM(av); i++)
			vec16_store(&wqe[1 + i], av[i]);
		index += UD_WQEBBS;
		wqe += UD_WQE_SEGS;
	} while (++next != end);
	*needs_slow_free |= (ol_flags & (RTE_MBUF_F_INDIRECT | RTE_MBUF_F_EXTERNAL)) != 0;
	ibex_queue_count(&sq->txq.queue, IBEX_BYTES, bytes);
	return next;
}

/* Do what ibex_sq_commit() does, for a batch of WQEs that wraps neither the ring nor `packets`. */
static __rte_always_inline void
commit_batch(struct ibex_sq *sq, struct rte_mbuf *const *packets, unsigned int count)
{
	struct wqe_info *infos = &sq->wqe_info[sq->wqebb_head & sq->wqebb_mask];
	struct wqe_info info = {sq->packet_head, sq->wqebb_head};

	memcpy(&sq->packets[sq->packet_head & sq->packet_mask], packets, count * sizeof(*packets));
	for (size_t i = 0; i < count; i++, info.first_packet++) {
		info.next_wqebb += UD_WQEBBS;
		/*
		 * No WQE starts at the second WQEBB, but without gaps the loop can be vectorized.
		 */
		infos[i * UD_WQEBBS] = info;
		infos[i * UD_WQEBBS + 1] = info;
	}
	sq->last_wqe = ibex_sq_seg(sq, (count - 1) * UD_WQE_SEGS);
	sq->wqebb_head += count * UD_WQEBBS;
	IBEX_WRITE_ONCE(sq->packet_head, sq->packet_head + count);
	sq->unsignalled_mbufs += count;
	sq->wqe_info[sq->wqebb_head & sq->wqebb_mask].first_packet = sq->packet_head;
}

/*
 * Run the fast loop, as far as the end of the ring or of the mbuf array. Returns how many it
 * posted.
 */
static __rte_always_inline unsigned int
post_fast(struct ibex_sq *sq, struct ipoib_table *table, struct rte_mbuf *const *packets,
	  unsigned int wanted)
{
	unsigned int first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	unsigned int first_packet = sq->packet_head & sq->packet_mask;
	unsigned int wqebbs = RTE_MIN(ibex_sq_avail_wqebbs(sq), sq->wqebb_mask + 1 - first_wqebb);
	bool needs_slow_free = false;
	unsigned int count;

	wanted = RTE_MIN(RTE_MIN(wanted, wqebbs / UD_WQEBBS), sq->packet_mask + 1 - first_packet);
	if (unlikely(wanted == 0))
		return 0;
	count = write_fast_loop(sq, table, packets, packets + wanted, &needs_slow_free) - packets;
	if (unlikely(count == 0))
		return 0;
	commit_batch(sq, packets, count);
	if (unlikely(needs_slow_free))
		ibex_sq_use_slow_free(sq, packets[count - 1]);
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, count);
	return count;
}

static __rte_always_inline unsigned int
transmit(struct ibex_sq *sq, struct ipoib_table *table, struct rte_mbuf **packets,
	 unsigned int wanted)
{
	unsigned int taken = 0;

	if (!ibex_sq_is_ready(sq))
		return 0;
	ibex_sq_prefetch(sq);
	if (unlikely(wanted > ibex_sq_avail_wqebbs(sq) / UD_WQEBBS)) {
		ibex_sq_poll(sq);
		if (ibex_queue_state(&sq->txq.queue) != IBEX_QUEUE_RUNNING)
			return 0;
	}
	while (taken < wanted) {
		unsigned int posted = post_fast(sq, table, &packets[taken], wanted - taken);

		if (unlikely(posted == 0) && !post_one(sq, table, packets[taken]))
			break;
		taken += posted ?: 1;
	}
	ibex_sq_ring_doorbell(sq);
	ibex_sq_poll(sq);
	return taken;
}

static uint16_t
tx_burst(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	const struct ibex_queue *queue = txq;
	struct ipoib_table *table = &ipoib_of(queue->port)->table;

	ipoib_table_enter(table, queue->index);
	count = transmit(txq, table, packets, count);
	ipoib_table_exit(table, queue->index);
	return count;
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
	if (ret == 0 && sq->wqebb_mask + 1U != txq->queue.descriptors * UD_WQEBBS)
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

static struct ibex_tx_burst
select_tx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_tx_burst){tx_burst, "Scalar, IPoIB"};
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
	.select_burst = select_tx_burst,
	.describe = ibex_sq_describe,
	.cleanup = txq_cleanup,
	.descriptor_status = txq_descriptor_status,
};
