/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A Tx queue on a borrowed QPN. It is the send ring of mlx5/ibex_mlx5_sq.h, with the WQEs that
 * ipoib_underlay.h describes. One without TSO and with one data segment fills two WQEBBs exactly.
 *
 * The SQ has no number that a peer could know, so it exists only while the port is started and the
 * netdev is up. post_fast() takes unicast IP frames of one segment whose path is ready, with or
 * without checksums, and post_one() takes any frame.
 */

#include "ipoib_mlx5_tx.h"
#include "ipoib_underlay.h"

#define PLAIN_DATA_SEG UNDERLAY_HEADER_SEGS(sizeof(struct ipoib_header))
#define PLAIN_WQEBBS 2U
#define MAX_HEADER_SEGS UNDERLAY_HEADER_SEGS(IBEX_MAX_TX_HEADER)

static_assert(PLAIN_DATA_SEG + 1 == PLAIN_WQEBBS * WQEBB_SEGS, "a plain WQE has no gap");
static_assert(MAX_HEADER_SEGS + IBEX_MAX_TX_SEGMENTS <= WQE_MAX_SEGS, "any packet fits one WQE");

/* ipoib_note_ipv6_source() reads the whole header. */
#define MIN_FAST_IPV6_LENGTH (RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv6_hdr))

/* Post, drop or divert any frame. Returns false if the burst must not take it yet. */
static __rte_noinline bool
post_one(struct ibex_sq *sq, const struct ipoib_table *table, struct rte_mbuf *packet)
{
	const uint64_t flags = ipoib_tx_flags(&sq->txq, packet);
	/* The adapter's parser is not known to find a tunnel's headers after those of IPoIB. */
	const uint64_t software = (flags & IBEX_TX_TUNNEL) != 0 ? flags & IBEX_TX_CHECKSUMS : 0;
	uint8_t inlined[IBEX_MAX_TX_HEADER];
	union wqe_seg segs[MAX_HEADER_SEGS];
	struct ibex_tx_header header;
	struct ibex_sg_list list;
	rte_be16_t ether_type;
	unsigned int ds;
	int index = ipoib_tx_resolve(&sq->txq, packet, &ether_type);
	int ret;

	if (index <= 0)
		return index == 0;
	ibex_tx_header_build(packet, flags, software, RTE_ETHER_HDR_LEN, &header);
	ret = ibex_tx_build_sg_list(&sq->txq, packet, header.replaced, &list);
	if (ret < 0)
		return ret != -EAGAIN;
	ipoib_tx_write_header(inlined, &header);
	ds = underlay_wqe_write(segs, &table->paths[index].av,
				software == 0 ? tx_wqe_offloads(packet, flags) : 0, inlined,
				ipoib_tx_header_length(&header));
	if (ds + list.count > ibex_sq_avail_wqebbs(sq) * WQEBB_SEGS ||
	    ibex_sq_avail_packets(sq) == 0)
		return false;
	for (unsigned int i = 1; i < ds; i++)
		*ibex_sq_seg(sq, i) = segs[i];
	ibex_sq_post_sg_list(
		sq, (flags & RTE_MBUF_F_TX_TCP_SEG) != 0 ? MLX5_OPCODE_TSO : MLX5_OPCODE_SEND,
		packet, &list, ds);
	ibex_tx_count_added(&sq->txq, packet, flags);
	return true;
}

/* Whether the mbuf's fields allow the fast path. A frame below the shortest wraps to a huge one. */
static __rte_always_inline bool
is_plain(const struct tx_batch *batch, const struct rte_mbuf *mbuf, uint64_t flags,
	 uint32_t length_range)
{
	return tx_batch_can_bulk_free(batch, mbuf) && RTE_MBUF_DIRECT(mbuf) &&
	       (flags & (RTE_MBUF_F_TX_TCP_SEG | IBEX_TX_TUNNEL)) == 0 &&
	       (flags & RTE_MBUF_F_TX_L4_MASK) != RTE_MBUF_F_TX_SCTP_CKSUM &&
	       mbuf->data_len - (uint32_t)MIN_FAST_LENGTH <= length_range;
}

/* Post frames until one needs post_one(), or a ring ends. Returns how many. */
static __rte_noinline unsigned int
post_fast(struct ibex_sq *sq, struct ipoib *ipoib, struct rte_mbuf *const *packets,
	  unsigned int wanted)
{
	const unsigned int wqebbs = RTE_MIN(
		ibex_sq_avail_wqebbs(sq), sq->wqebb_mask + 1U - (sq->wqebb_head & sq->wqebb_mask));
	const uint32_t length_range = ud_length_range(sq);
	const uint64_t offload_flags = sq->txq.offload_flags;
	struct ipoib_path *path = NULL;
	/* No key has a low bit set, so the first frame always looks its path up. */
	ipoib_key_t last_mac = 1;
	struct tx_batch batch;
	unsigned int count;
	uint32_t bytes = 0;

	wanted = RTE_MIN(RTE_MIN(wanted, wqebbs / PLAIN_WQEBBS), ibex_sq_avail_packets(sq));
	wanted = tx_batch_begin(&batch, sq, wanted);
	for (count = 0; count < wanted; count++) {
		struct rte_mbuf *mbuf = packets[count];
		const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		const uint8_t *ip = frame + RTE_ETHER_HDR_LEN;
		const uint64_t flags = mbuf->ol_flags & offload_flags;
		const uint32_t length = mbuf->data_len;
		struct ipoib_header header = {0};

		if (unlikely(!is_plain(&batch, mbuf, flags, length_range)))
			break;
		if (ud_destination(frame) != last_mac) {
			last_mac = ud_destination(frame);
			if (unlikely((last_mac & IPOIB_KEY_GROUP_BIT) != 0 ||
				     !ipoib_table_find_path(&ipoib->table, last_mac, &path) ||
				     !ipoib_path_use_for_tx(path)))
				break;
		}
		header.ether_type = ud_ether_type(frame);
		if (unlikely(!ipoib_is_fast_path(header.ether_type, ip) ||
			     !tx_batch_set_data(&batch, sq, &batch.wqe[PLAIN_DATA_SEG],
						(uintptr_t)ip, length - RTE_ETHER_HDR_LEN)))
			break;
		if (header.ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
			if (unlikely(length < MIN_FAST_IPV6_LENGTH))
				break;
			ipoib_note_ipv6_source(ipoib, ip);
		}
		underlay_wqe_write(batch.wqe, &path->av, tx_wqe_offloads(mbuf, flags), &header,
				   sizeof(header));
		tx_batch_add(&batch, mbuf, MLX5_OPCODE_SEND, PLAIN_DATA_SEG + 1);
		bytes += length;
	}
	if (count > 0)
		tx_batch_end(&batch, sq, batch.wqe - PLAIN_WQEBBS * WQEBB_SEGS);
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, count);
	ibex_queue_count(&sq->txq.queue, IBEX_BYTES, bytes);
	return count;
}

static __rte_always_inline unsigned int
transmit(struct ibex_sq *sq, struct ipoib *ipoib, struct rte_mbuf **packets, unsigned int wanted)
{
	unsigned int taken = 0;

	ibex_sq_prefetch(sq);
	if (unlikely(wanted >
		     RTE_MIN(ibex_sq_avail_packets(sq), ibex_sq_avail_wqebbs(sq) / PLAIN_WQEBBS))) {
		ibex_sq_poll(sq);
		if (ibex_queue_state(&sq->txq.queue) != IBEX_QUEUE_RUNNING)
			return 0;
	}
	while (taken < wanted) {
		const unsigned int posted = post_fast(sq, ipoib, &packets[taken], wanted - taken);

		if (unlikely(posted == 0) && !post_one(sq, &ipoib->table, packets[taken]))
			break;
		taken += posted ?: 1;
	}
	ibex_sq_ring_doorbell(sq);
	ibex_sq_poll(sq);
	return taken;
}

/* A queue without an SQ still takes frames while the link is down, and counts them, as any does. */
static __rte_noinline unsigned int
transmit_without_sq(struct ibex_txq *txq, struct rte_mbuf **packets, unsigned int wanted)
{
	unsigned int taken = 0;
	rte_be16_t ether_type;

	while (taken < wanted && ibex_queue_state(&txq->queue) == IBEX_QUEUE_FAILED &&
	       !ipoib_link_is_up(ipoib_of(txq->queue.port)) &&
	       ipoib_tx_resolve(txq, packets[taken], &ether_type) == 0)
		taken++;
	return taken;
}

static uint16_t
tx_burst(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	struct ibex_sq *sq = txq;

	ipoib_tx_enter(txq);
	count = ibex_sq_is_ready(sq) ? transmit(sq, ipoib_of(sq->txq.queue.port), packets, count) :
				       transmit_without_sq(txq, packets, count);
	ipoib_tx_exit(txq);
	return count;
}

/* libmlx5 allots three WQEBBs or fewer to each request, and rounds up to a power of two. */
#define REQUEST_WQEBBS 4

static int
txq_create(struct ibex_txq *txq)
{
	struct ibex_port *port = txq->queue.port;
	struct ipoib *ipoib = ipoib_of(port);
	struct ibex_sq *sq = ibex_sq_of(txq);
	const struct ibv_qp_cap cap = {.max_send_wr = txq->queue.descriptors, .max_send_sge = 1};
	int ret = ipoib->link.started ? 0 : ipoib_underlay_prepare(ipoib);

	if (ret == 0)
		ret = ibex_sq_create_cq(sq, txq->queue.descriptors * REQUEST_WQEBBS);
	if (ret == 0) {
		int error = ipoib_underlay_qp_create(port, ipoib->borrowed_qpn, sq->cq.verbs, cap,
						     &sq->qp);

		ret = error != 0 ? PORT_ERROR(port, error, "send from the QPN of %s",
					      ipoib->underlay->name) :
				   ibex_sq_map(sq);
	}
	if (ret < 0)
		ibex_sq_destroy(txq);
	return ret;
}

static int
txq_start(struct ibex_txq *txq)
{
	int ret = ibex_sq_start(txq);

	/* Verbs reports no limit for InfiniBand. This is the most that Linux gives the adapter. */
	txq->max_tso_payload = UINT16_MAX;
	if (ret < 0)
		ibex_sq_destroy(txq);
	return ret;
}

static void
txq_stop(struct ibex_txq *txq)
{
	ibex_sq_stop(txq);
	ibex_sq_destroy(txq);
}

static int
txq_restart(struct ibex_txq *txq)
{
	int error;

	if (!ipoib_mlx5_txq_begin_restart(txq))
		return -EAGAIN;
	error = ipoib_underlay_qp_restart(ibex_sq_of(txq)->qp);
	if (error != 0)
		return PORT_ERROR(txq->queue.port, error, "restart Tx queue %u", txq->queue.index);
	return 0;
}

/* The queue is failed and not parked, because parking needs a burst, and it may be idle. */
void
ipoib_underlay_txq_poll(struct ibex_txq *txq)
{
	struct ibex_queue *queue = &txq->queue;

	/* The event of a failed SQ looks like that of a UD QP, but a reset does not cure it. */
	if (queue->ctrl->needs_reset)
		ibex_queue_set_broken(queue, true);
	queue->ctrl->needs_reset = false;
	if (!ibex_queue_is_broken(queue))
		return;
	if (ibex_sq_of(txq)->qp != NULL) {
		ibex_queue_fail(queue);
		if (!ipoib_qp_is_quiescent(txq))
			return;
		ibex_sq_destroy(txq);
	}
	if (ipoib_of(queue->port)->underlay->is_up && ibex_queue_wants_rebuild(queue))
		ibex_queue_rebuild_done(queue, txq_create(txq));
}

static struct ibex_tx_burst
select_tx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_tx_burst){tx_burst, "Scalar, IPoIB underlay"};
}

const struct ibex_txq_ops ipoib_underlay_txq_ops = {
	.size = sizeof(struct ibex_sq),
	.max_segments = IBEX_MAX_TX_SEGMENTS,
	.max_descriptors = IBEX_MAX_DESCRIPTORS / REQUEST_WQEBBS,
	.multi_process = true,
	.offloads = ipoib_tx_offloads,
	.create = txq_create,
	.destroy = ibex_sq_destroy,
	.start = txq_start,
	.stop = txq_stop,
	.restart = txq_restart,
	.select_burst = select_tx_burst,
	.describe = ibex_sq_describe,
	.cleanup = ipoib_mlx5_txq_cleanup,
	.descriptor_status = ipoib_mlx5_txq_descriptor_status,
};
