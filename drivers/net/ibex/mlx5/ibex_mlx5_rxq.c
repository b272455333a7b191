/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A direct Ethernet Rx queue outside its fast path: offload fields, scattered frames, errors, and
 * the queue's operations.
 */

#include <rte_malloc.h>

#include "ibex_mlx5.h"
#include "pkt/ibex_pkt.h"
#include "port/ibex_port.h"
#include "port/ibex_raw.h"
#include "port/ibex_rx.h"

static uint32_t
packet_type_of(unsigned int headers)
{
	uint32_t type = RTE_PTYPE_L2_ETHER;

	switch (headers >> CQE_HEADERS_L3_SHIFT & CQE_HEADERS_L3_MASK) {
	case MLX5_CQE_L3_HDR_TYPE_IPV4:
		type |= RTE_PTYPE_L3_IPV4_EXT_UNKNOWN;
		break;
	case MLX5_CQE_L3_HDR_TYPE_IPV6:
		type |= RTE_PTYPE_L3_IPV6_EXT_UNKNOWN;
		break;
	default:
		return type;
	}
	if ((headers & CQE_HEADERS_FRAGMENT) != 0)
		return type | RTE_PTYPE_L4_FRAG;
	switch (headers >> CQE_HEADERS_L4_SHIFT & CQE_HEADERS_L4_MASK) {
	case CQE_L4_TCP:
	case CQE_L4_TCP_ACK:
	case CQE_L4_TCP_ACK_AND_DATA:
		return type | RTE_PTYPE_L4_TCP;
	case CQE_L4_UDP:
		return type | RTE_PTYPE_L4_UDP;
	default:
		return type | RTE_PTYPE_L4_NONFRAG;
	}
}

/*
 * The CQE does not tell a bad checksum from an unchecked one. So BAD here means only "unverified",
 * and verify_checksums() replaces it before the packet is delivered.
 */
static uint64_t
checksum_flags_of(uint32_t packet_type, unsigned int checks)
{
	uint32_t l4_type = packet_type & RTE_PTYPE_L4_MASK;
	uint64_t flags = 0;

	if ((packet_type & RTE_PTYPE_L3_MASK) != 0 && (checks & MLX5_CQE_L3_OK) != 0)
		flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD;
	else if (RTE_ETH_IS_IPV4_HDR(packet_type))
		flags |= RTE_MBUF_F_RX_IP_CKSUM_BAD;
	if (l4_type == RTE_PTYPE_L4_TCP || l4_type == RTE_PTYPE_L4_UDP)
		flags |= (checks & MLX5_CQE_L4_OK) != 0 ? RTE_MBUF_F_RX_L4_CKSUM_GOOD :
							  RTE_MBUF_F_RX_L4_CKSUM_BAD;
	return flags;
}

static void
rearm_table_init(struct ibex_mlx5_rxq *q)
{
	const struct ibex_queue *queue = &q->rxq.queue;

	for (unsigned int i = 0; i < RX_REARM_ENTRIES; i++) {
		struct rx_rearm *rearm = &q->rearm_table[i];

		*rearm = (struct rx_rearm){
			.data_off = RTE_PKTMBUF_HEADROOM,
			.refcnt = 1,
			.nb_segs = 1,
			.port = queue->port->data->port_id,
			.packet_type = packet_type_of(i & RX_REARM_HEADERS_MASK),
		};
		/* The shift moves the two checksum bits of the index to their place in a CQE. */
		if ((queue->offloads & IBEX_RX_CHECKSUM_OFFLOADS) != 0)
			rearm->ol_flags = checksum_flags_of(rearm->packet_type,
							    (i & ~RX_REARM_HEADERS_MASK)
								    << RX_REARM_CHECKS_SHIFT);
		if ((i & RX_REARM_HASHED) != 0)
			rearm->ol_flags |= RTE_MBUF_F_RX_RSS_HASH;
		if (ibex_pool_is_pinned(q->rxq.pool))
			rearm->ol_flags |= RTE_MBUF_F_EXTERNAL;
	}
}

/*
 * The CQE has one bit for both IP checksums of a tunnel, and one for both L4 checksums: see
 * mlx5e_handle_csum() in Linux's en_rx.c. So unless both bits are set, software verifies all four.
 */
static void
fill_tunnel(const struct ibex_mlx5_rxq *q, const struct cqe *cqe, struct rx_rearm *fields)
{
	fields->packet_type = ibex_pkt_tunnel_ptype((cqe->tunnel & CQE_TUNNEL_OUTER_IPV6) != 0 ?
							    RTE_PTYPE_L3_IPV6_EXT_UNKNOWN :
							    RTE_PTYPE_L3_IPV4_EXT_UNKNOWN,
						    fields->packet_type);
	if ((fields->ol_flags & RX_CKSUM_GOOD) == RX_CKSUM_GOOD)
		fields->ol_flags |= RTE_MBUF_F_RX_OUTER_L4_CKSUM_GOOD;
	else if ((q->rxq.queue.offloads & IBEX_RX_CHECKSUM_OFFLOADS) != 0)
		fields->ol_flags |= RX_CKSUM_UNVERIFIED;
}

/* Returns the flow tag. */
static __rte_always_inline uint32_t
fill_offloads(const struct ibex_mlx5_rxq *q, const struct cqe *cqe, struct rx_rearm *fields)
{
	uint32_t flow_tag = rte_be_to_cpu_32(cqe->opcode_qpn) & CQE_FLOW_TAG_MASK;

	if ((cqe->headers & CQE_HEADERS_VLAN_STRIPPED) != 0) {
		fields->ol_flags |= RTE_MBUF_F_RX_VLAN | RTE_MBUF_F_RX_VLAN_STRIPPED;
		fields->vlan_tci = rte_be_to_cpu_16(cqe->vlan_tci);
	}
	if (unlikely((cqe->tunnel & CQE_TUNNEL_FOUND) != 0))
		fill_tunnel(q, cqe, fields);
	if (unlikely(flow_tag != IBEX_FLOW_TAG_NONE))
		fields->ol_flags |= ibex_rx_mark_flags(flow_tag);
	return flow_tag;
}

void
ibex_mlx5_rx_fill_offloads(struct ibex_mlx5_rxq *q, const union cq_entry *entries,
			   struct rte_mbuf *const *packets, uint32_t count)
{
	uint64_t flags = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct rte_mbuf *packet = packets[i];
		uint32_t flow_tag = fill_offloads(q, &entries[i].cqe, rx_rearm_of(packet));

		if (unlikely(flow_tag != IBEX_FLOW_TAG_NONE))
			ibex_rx_set_mark(packet, flow_tag);
		if (q->rxq.timestamp_flag != 0)
			ibex_rx_set_timestamp(&q->rxq, packet,
					      rte_be_to_cpu_64(entries[i].cqe.timestamp));
		flags |= packet->ol_flags;
	}
	q->undelivered_flags |= flags;
}

void
ibex_mlx5_rx_fill_session_offloads(struct ibex_mlx5_rxq *q, const struct cqe *title)
{
	q->custom_rearm = *q->session_rearm;
	q->session_rearm = &q->custom_rearm;
	q->session_flow_tag = fill_offloads(q, title, &q->custom_rearm);
}

static void
verify_tunnel(struct rte_mbuf *packet)
{
	struct ibex_pkt_headers outer = ibex_pkt_parse_outer(packet);
	struct ibex_pkt_headers inner;

	/* If only the adapter can parse the tunnel, its checksums stay unknown. */
	packet->ol_flags &= ~(RX_CKSUM_GOOD | RX_CKSUM_UNVERIFIED);
	if (ibex_pkt_parse_inner(packet, &outer, &inner))
		packet->ol_flags |= ibex_pkt_verify_tunnel(packet, &outer, &inner);
}

/* Replace the flags of unverified checksums with what software finds. */
static void
verify_checksums(struct rte_mbuf *packet)
{
	uint64_t unverified = 0;

	if ((packet->ol_flags & RTE_MBUF_F_RX_IP_CKSUM_BAD) != 0)
		unverified |= RTE_MBUF_F_RX_IP_CKSUM_MASK;
	if ((packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_BAD) != 0)
		unverified |= RTE_MBUF_F_RX_L4_CKSUM_MASK;
	if (unverified == 0)
		return;
	if ((packet->packet_type & RTE_PTYPE_TUNNEL_MASK) != 0)
		verify_tunnel(packet);
	else
		packet->ol_flags = (packet->ol_flags & ~unverified) |
				   (ibex_pkt_verify_cksums(packet) & unverified);
}

static struct rte_mbuf **
seg_elts_of(const struct ibex_mlx5_rxq *q, uint32_t wqe)
{
	return &q->seg_elts[wqe * (q->rxq.segments - 1)];
}

static void
write_segment(struct ibex_mlx5_rxq *q, uint32_t wqe, unsigned int segment,
	      const struct rte_mbuf *mbuf)
{
	uintptr_t address = (uintptr_t)mbuf->buf_addr + RTE_PKTMBUF_HEADROOM;
	struct ibex_mr_cache *cache = &q->rxq.queue.mr_cache;

	/* This cannot fail: the pool was registered at the start, and keeps its MRs. */
	ibex_mr_covers(cache, address, q->rxq.buffer_size);
	mlx5dv_set_data_seg(&q->wqes[wqe * q->wqe_segments + segment], q->rxq.buffer_size,
			    rte_be_to_cpu_32(cache->lkey), address);
}

void
ibex_mlx5_rx_write_wqes(struct ibex_mlx5_rxq *q, uint32_t first)
{
	for (uint32_t wqe = first; wqe < first + RX_REFILL_BATCH; wqe++)
		write_segment(q, wqe, 0, q->elts[wqe]);
}

/* Chain the further mbufs that a frame has filled, and give their WQE new ones. */
static bool
chain_segments(struct ibex_mlx5_rxq *q, uint32_t wqe)
{
	struct rte_mbuf *replacements[IBEX_MAX_RX_SEGMENTS];
	struct rte_mbuf **seg_elts = seg_elts_of(q, wqe);
	struct rte_mbuf *first = q->elts[wqe];
	struct rte_mbuf *last = first;
	uint32_t buffer_size = q->rxq.buffer_size;
	uint32_t left = first->pkt_len - buffer_size;
	unsigned int count = (left + buffer_size - 1) / buffer_size;

	if (rte_pktmbuf_alloc_bulk(q->rxq.pool, replacements, count) < 0) {
		ibex_queue_count(&q->rxq.queue, IBEX_RX_NO_MBUF, count);
		return false;
	}
	first->data_len = buffer_size;
	first->nb_segs = 1 + count;
	for (unsigned int i = 0; i < count; i++) {
		last->next = seg_elts[i];
		last = seg_elts[i];
		last->data_len = RTE_MIN(left, buffer_size);
		left -= last->data_len;
		seg_elts[i] = replacements[i];
		write_segment(q, wqe, 1 + i, replacements[i]);
	}
	return true;
}

unsigned int
ibex_mlx5_rx_deliver_slow(struct ibex_mlx5_rxq *q, struct rte_mbuf **packets, unsigned int count)
{
	unsigned int done;

	for (done = 0; done < count; done++, q->delivered++) {
		uint32_t wqe = q->delivered & q->mask;

		/* If the mempool is empty, the frame waits in the ring and is not lost. */
		if (q->elts[wqe]->pkt_len > q->rxq.buffer_size && !chain_segments(q, wqe))
			break;
		packets[done] = q->elts[wqe];
		verify_checksums(packets[done]);
	}
	q->undelivered_flags = 0;
	for (uint32_t left = q->delivered; left != q->decoded; left++)
		q->undelivered_flags |= q->elts[left & q->mask]->ol_flags;
	return done;
}

void
ibex_mlx5_rx_error(struct ibex_mlx5_rxq *q, const struct cqe *cqe)
{
	struct ibex_queue *queue = &q->rxq.queue;

	if (cqe->syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR) {
		/* This costs one WQE. If it has also stopped the WQ, flush errors follow. */
		ibex_queue_count(queue, IBEX_TOO_LONG, 1);
		rte_mbuf_raw_free(q->elts[q->delivered & q->mask]);
		q->decoded++;
		q->delivered++;
		q->cq.index++;
		return;
	}
	q->error = *cqe;
	ibex_queue_fail(queue);
}

/* Empty the CQ of a WQ that has stopped receiving, and count its frames as lost. */
static void
discard_cqes(struct ibex_mlx5_rxq *q, enum ibex_queue_counter reason)
{
	const struct cqe *cqe;
	uint32_t lost = 0;

	if (q->cq.verbs == NULL)
		return;
	do {
		for (; q->session_left > 0; q->session_left--, lost++)
			ibex_cq_entry(&q->cq, q->cq.index++)->cqe.op_own = CQE_INVALIDATED;
		cqe = ibex_cq_peek(&q->cq);
		if (cqe != NULL && ibex_cqe_is_title(cqe)) {
			q->session_left = ibex_cqe_session_size(cqe);
		} else if (cqe != NULL) {
			if (!ibex_cqe_is_error(cqe))
				lost++;
			else if (cqe->syndrome == MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR)
				ibex_queue_count(&q->rxq.queue, IBEX_TOO_LONG, 1);
			else if (cqe->syndrome != MLX5_CQE_SYNDROME_WR_FLUSH_ERR)
				ibex_queue_count(&q->rxq.queue, IBEX_COMPLETION_ERRORS, 1);
			q->cq.index++;
		}
	} while (cqe != NULL);
	ibex_cq_update_ci(&q->cq);
	ibex_queue_count(&q->rxq.queue, reason, lost);
}

/* Empty the rings of a WQ that has been reset or destroyed, and count their frames as lost. */
static void
rings_reset(struct ibex_mlx5_rxq *q, enum ibex_queue_counter reason)
{
	discard_cqes(q, reason);
	ibex_queue_count(&q->rxq.queue, reason, q->decoded - q->delivered);
	for (; q->delivered != q->posted; q->delivered++)
		rte_mbuf_raw_free(q->elts[q->delivered & q->mask]);
	q->posted = 0;
	q->decoded = 0;
	q->delivered = 0;
	q->undelivered_flags = 0;
	q->undelivered_bytes = 0;
}

bool
ibex_mlx5_rx_resume(struct ibex_mlx5_rxq *q)
{
	struct ibex_queue *queue = &q->rxq.queue;

	if (ibex_queue_enter(queue) != IBEX_QUEUE_RESTARTED)
		return false;
	rings_reset(q, IBEX_COMPLETION_ERRORS);
	ibex_queue_recovered(queue);
	return true;
}

int
ibex_mlx5_rxq_restart(struct ibex_rxq *rxq)
{
	const struct ibex_mlx5_rxq *q = container_of(rxq, struct ibex_mlx5_rxq, rxq);

	ibex_cq_log_rx_error(&rxq->queue, &q->error);
	return ibex_wq_make_ready(rxq);
}

/*
 * The CQ is armed at the first undelivered packet, so that it interrupts at once if one is waiting.
 */
int
ibex_mlx5_rxq_arm(struct ibex_rxq *rxq)
{
	const struct ibex_mlx5_rxq *q = container_of(rxq, struct ibex_mlx5_rxq, rxq);

	ibex_cq_arm(&q->cq, q->cq.index - (q->decoded - q->delivered), rxq->queue.ctrl->interrupts);
	return 0;
}

struct ibex_rx_occupancy
ibex_mlx5_rxq_occupancy(struct ibex_rxq *rxq, uint32_t enough)
{
	const struct ibex_mlx5_rxq *q = container_of(rxq, struct ibex_mlx5_rxq, rxq);
	struct ibex_rx_occupancy occupancy = {q->decoded - q->delivered + q->session_left,
					      q->posted - q->delivered};
	struct ibex_cq ahead = q->cq;
	const struct cqe *cqe;

	ahead.index += q->session_left;
	while (occupancy.received < RTE_MIN(enough, occupancy.posted) &&
	       (cqe = ibex_cq_peek(&ahead)) != NULL) {
		uint32_t frames = ibex_cqe_is_title(cqe) ? ibex_cqe_session_size(cqe) : 1;

		occupancy.received += frames;
		ahead.index += frames;
	}
	return occupancy;
}

static int
wq_create(struct ibex_mlx5_rxq *q, uint32_t size)
{
	struct ibex_port *port = q->rxq.queue.port;
	struct mlx5dv_rwq ring = {0};
	struct mlx5dv_obj object = {.rwq.out = &ring};
	int ret = ibex_wq_create(&q->rxq, q->cq.verbs, size, q->wqe_segments);

	if (ret < 0)
		return ret;
	object.rwq.in = q->rxq.rq.wq;
	ret = mlx5dv_init_obj(&object, MLX5DV_OBJ_RWQ);
	/* libmlx5's environment variables can ask for another layout. */
	if (ret == 0 && (ring.wqe_cnt != size || q->cq.size != size ||
			 ring.stride != q->wqe_segments * sizeof(*q->wqes)))
		ret = EOPNOTSUPP;
	if (ret != 0)
		return PORT_ERROR(port, ret, "map Rx queue %u", q->rxq.queue.index);
	q->wqes = ring.buf;
	q->dbrec = &ring.dbrec[MLX5_RCV_DBR];
	return 0;
}

/* Write the parts of each WQE that a refill does not rewrite. */
static void
write_fixed_parts(struct ibex_mlx5_rxq *q)
{
	for (uint32_t wqe = 0; wqe <= q->mask; wqe++) {
		struct mlx5_wqe_data_seg *segments = &q->wqes[wqe * q->wqe_segments];

		/* A refill that writes only addresses relies on this length and lkey. */
		if (q->buffer_offset != 0) {
			segments[0].byte_count = rte_cpu_to_be_32(q->rxq.buffer_size);
			segments[0].lkey = q->lkey;
		}
		for (unsigned int i = 1; i < q->rxq.segments; i++)
			write_segment(q, wqe, i, seg_elts_of(q, wqe)[i - 1]);
		/* The invalid lkey ends a scatter list that is shorter than its WQE. */
		for (unsigned int i = q->rxq.segments; i < q->wqe_segments; i++)
			mlx5dv_set_data_seg(&segments[i], 0, MLX5_INVALID_LKEY, 0);
	}
}

static int
buffers_alloc(struct ibex_mlx5_rxq *q, uint32_t size)
{
	struct ibex_rxq *rxq = &q->rxq;
	uint32_t count = size * rxq->segments;
	struct rte_mbuf **mbufs = rte_malloc_socket("ibex_rq", count * sizeof(*mbufs),
						    RTE_CACHE_LINE_SIZE, rxq->queue.ctrl->socket);

	if (mbufs == NULL)
		return PORT_NO_MEMORY(rxq->queue.port, "an Rx queue");
	if (rte_pktmbuf_alloc_bulk(rxq->pool, mbufs, count) < 0) {
		rte_free(mbufs);
		return ibex_rxq_no_mbufs(rxq, count);
	}
	q->elts = mbufs;
	q->seg_elts = rxq->segments > 1 ? &mbufs[size] : NULL;
	for (uint32_t wqe = 0; wqe < size; wqe++)
		write_segment(q, wqe, 0, q->elts[wqe]);
	write_fixed_parts(q);
	q->posted = size;
	return 0;
}

int
ibex_mlx5_rxq_create(struct ibex_rxq *rxq)
{
	struct ibex_mlx5_rxq *q = container_of(rxq, struct ibex_mlx5_rxq, rxq);
	struct ibex_port *port = rxq->queue.port;
	uint32_t size = ibex_rxq_wqe_count(rxq);
	int ret;

	q->wqe_segments = rte_align32pow2(rxq->segments);
	q->mask = size - 1;
	q->buffer_offset = 0;
	if (rxq->segments == 1 && !ibex_pool_is_pinned(rxq->pool) &&
	    ibex_mr_pool_lkey(&port->dev->mr_table, rxq->pool, &q->lkey))
		q->buffer_offset = sizeof(struct rte_mbuf) + rte_pktmbuf_priv_size(rxq->pool) +
				   RTE_PKTMBUF_HEADROOM;
	rearm_table_init(q);

	ret = ibex_cq_create(&rxq->queue, &q->cq, size, rxq);
	if (ret == 0)
		ret = wq_create(q, size);
	/* A queue that is being rebuilt still has its mbufs. Its next burst refills the ring. */
	if (ret == 0 && q->elts != NULL)
		write_fixed_parts(q);
	if (ret < 0)
		ibex_mlx5_rxq_destroy(rxq);
	return ret;
}

void
ibex_mlx5_rxq_destroy(struct ibex_rxq *rxq)
{
	struct ibex_mlx5_rxq *q = container_of(rxq, struct ibex_mlx5_rxq, rxq);

	ibex_wq_destroy(rxq);
	discard_cqes(q, ibex_queue_discard_reason(&rxq->queue));
	ibex_cq_destroy(&q->cq);
}

int
ibex_mlx5_rxq_start(struct ibex_rxq *rxq)
{
	struct ibex_mlx5_rxq *q = container_of(rxq, struct ibex_mlx5_rxq, rxq);
	int ret = buffers_alloc(q, q->mask + 1);

	if (ret < 0)
		return ret;
	rte_io_wmb();
	*q->dbrec = rte_cpu_to_be_32(q->posted);
	return 0;
}

int
ibex_mlx5_rxq_stop(struct ibex_rxq *rxq)
{
	struct ibex_mlx5_rxq *q = container_of(rxq, struct ibex_mlx5_rxq, rxq);
	int ret = rxq->rq.wq != NULL ? ibex_wq_make_ready(rxq) : 0;

	if (ret < 0 || q->elts == NULL)
		return ret;
	rings_reset(q, IBEX_STOP_DISCARDS);
	if (q->seg_elts != NULL)
		rte_pktmbuf_free_bulk(q->seg_elts, (q->mask + 1) * (rxq->segments - 1));
	rte_free(q->elts);
	q->elts = NULL;
	return 0;
}
