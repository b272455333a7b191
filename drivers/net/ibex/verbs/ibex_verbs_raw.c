/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The Ethernet queues of the verbs datapath: their operations, and the offloads of each packet.
 * ibex_verbs_rx.c and ibex_verbs_tx.c describe the rings.
 */

#include <rte_malloc.h>

#include "ibex_verbs.h"
#include "pkt/ibex_pkt.h"
#include "port/ibex_raw.h"
#include "port/ibex_rx.h"

/* libmlx5 copies this much of a frame into the WQE, and rejects a shorter frame. */
#define MIN_FRAME_LENGTH (RTE_ETHER_HDR_LEN + RTE_VLAN_HLEN)

/*
 * Set the packet type and the checksum flags. A work completion has no packet type, and its one
 * checksum bit does not say which headers it covers. So that bit is trusted only for TCP or UDP.
 */
static void
classify(struct rte_mbuf *packet, uint64_t offloads, bool hw_verified)
{
	struct ibex_pkt_headers outer = ibex_pkt_parse_outer(packet);
	uint32_t l4 = outer.type & RTE_PTYPE_L4_MASK;
	struct ibex_pkt_headers inner;

	packet->packet_type = ibex_pkt_ptype(&outer);
	if ((offloads & IBEX_RX_CHECKSUM_OFFLOADS) == 0)
		return;
	if ((offloads & IBEX_RX_TUNNEL_OFFLOADS) != 0 &&
	    ibex_pkt_parse_inner(packet, &outer, &inner)) {
		packet->packet_type =
			ibex_pkt_tunnel_ptype(packet->packet_type, ibex_pkt_ptype(&inner));
		packet->ol_flags |= ibex_pkt_verify_tunnel(packet, &outer, &inner);
	} else if (hw_verified && (l4 == RTE_PTYPE_L4_TCP || l4 == RTE_PTYPE_L4_UDP)) {
		packet->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	} else {
		packet->ol_flags |= ibex_pkt_verify_parsed(packet, &outer);
	}
}

static struct rte_mbuf *
finish_frame(struct ibex_rxq *rxq, struct rte_mbuf *packet, const struct ibv_wc *completion)
{
	const struct ibex_verbs_rxq *q = ibex_verbs_rxq_of(rxq);
	uint64_t offloads = __atomic_load_n(&rxq->queue.offloads, __ATOMIC_RELAXED);

	if ((offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0)
		rte_vlan_strip(packet);
	classify(packet, offloads, (completion->wc_flags & IBV_WC_IP_CSUM_OK) != 0);
	if (q->extended_cq != NULL) {
		const struct ibex_verbs_wc_ext *wc_ext = &q->wc_ext[completion - q->completions];

		packet->ol_flags |= ibex_rx_mark_flags(wc_ext->flow_tag);
		ibex_rx_set_mark(packet, wc_ext->flow_tag);
		if (rxq->timestamp_flag != 0)
			ibex_rx_set_timestamp(rxq, packet, wc_ext->timestamp);
	}
	return packet;
}

static uint16_t
rx_burst(void *rxq, struct rte_mbuf **packets, uint16_t count)
{
	struct ibex_verbs_rxq *q = rxq;
	struct ibex_queue *queue = rxq;
	uint16_t received = 0;

	if (unlikely(ibex_queue_begin_use(queue) == IBEX_QUEUE_RESTARTED)) {
		ibex_queue_count(queue, IBEX_COMPLETION_ERRORS,
				 ibex_verbs_rx_discard_polled(q) + ibex_verbs_rx_flush(q));
		q->error.status = IBV_WC_SUCCESS;
		ibex_queue_recovered(queue);
		if (ibex_verbs_rx_post_all(q) < 0)
			ibex_queue_fail(queue);
	}
	if (likely(ibex_queue_state(queue) == IBEX_QUEUE_RUNNING))
		received = ibex_verbs_rx(q, packets, count, finish_frame);
	ibex_queue_end_use(queue);
	return received;
}

/* The WQ is halted before the last poll, or a later packet would be counted nowhere. */
static void
discard_completions(struct ibex_verbs_rxq *q, enum ibex_queue_counter reason)
{
	struct ibex_queue *queue = &q->elts.rxq.queue;
	const uint64_t errors = queue->ctrl->ctrl_counters[IBEX_COMPLETION_ERRORS];
	uint32_t packets = ibex_verbs_rx_discard_polled(q) + ibex_verbs_rx_flush(q);

	/* After an error completion, the adapter has already halted the WQ. */
	if (queue->ctrl->ctrl_counters[IBEX_COMPLETION_ERRORS] == errors)
		ibex_wq_halt(&q->elts.rxq);
	ibex_queue_count(queue, reason, packets + ibex_verbs_rx_flush(q));
}

static void
rxq_destroy(struct ibex_rxq *rxq)
{
	struct ibex_verbs_rxq *q = ibex_verbs_rxq_of(rxq);

	/* The provider removes a WQ's completions when it destroys the WQ, so count them first. */
	if (rxq->rq.wq != NULL)
		discard_completions(q, ibex_queue_discard_reason(&rxq->queue));
	ibex_wq_destroy(rxq);
	ibex_verbs_rx_cq_destroy(q);
}

static int
rxq_create(struct ibex_rxq *rxq)
{
	struct ibex_verbs_rxq *q = ibex_verbs_rxq_of(rxq);
	int ret;

	q->elts.count = ibex_rxq_wqe_count(rxq);
	q->elts.segments = rxq->segments;
	q->elts.first_offset = RTE_PKTMBUF_HEADROOM;
	ret = ibex_verbs_rx_cq_create(q);
	if (ret == 0)
		ret = ibex_wq_create(rxq, q->cq, q->elts.count, rxq->segments);
	if (ret < 0)
		rxq_destroy(rxq);
	return ret;
}

static int
rxq_stop(struct ibex_rxq *rxq)
{
	struct ibex_verbs_rxq *q = ibex_verbs_rxq_of(rxq);

	if (rxq->rq.wq != NULL) {
		int ret;

		/* The provider also removes a WQ's completions when it resets the WQ. */
		discard_completions(q, IBEX_STOP_DISCARDS);
		ret = ibex_wq_make_ready(rxq);
		if (ret < 0)
			return ret;
	}
	q->error.status = IBV_WC_SUCCESS;
	ibex_rx_elts_free(&q->elts);
	return 0;
}

static int
rxq_start(struct ibex_rxq *rxq)
{
	struct ibex_verbs_rxq *q = ibex_verbs_rxq_of(rxq);
	int ret = ibex_rx_elts_alloc(&q->elts);

	if (ret < 0) {
		ibex_rx_elts_free(&q->elts);
		return ret;
	}
	ret = ibex_verbs_rx_post_all(q);
	if (ret == 0)
		return 0;
	ret = PORT_ERROR(rxq->queue.port, -ret, "fill Rx queue %u", rxq->queue.index);
	rxq_stop(rxq);
	return ret;
}

static int
rxq_restart(struct ibex_rxq *rxq)
{
	ibex_verbs_log_restart(&rxq->queue, &ibex_verbs_rxq_of(rxq)->error);
	/* The provider removes a WQ's completions when it resets the WQ, so count them first. */
	ibex_queue_count_ctrl(&rxq->queue, IBEX_COMPLETION_ERRORS,
			      ibex_verbs_rx_flush(ibex_verbs_rxq_of(rxq)));
	return ibex_wq_make_ready(rxq);
}

/* IBV_SEND_IP_CSUM asks for the outer IP and L4 checksums together, and for no others. */
static bool
adapter_writes_checksums(const struct ibex_txq *txq, uint64_t flags)
{
	return (flags & RTE_MBUF_F_TX_L4_MASK) != 0 && (flags & IBEX_TX_TUNNEL) == 0 &&
	       (txq->queue.port->dev->attr.orig_attr.device_cap_flags & IBV_DEVICE_RAW_IP_CSUM) !=
		       0;
}

/* Add a modified copy of the packet's headers. Returns how many bytes of the packet it replaces. */
static uint32_t
add_header(struct ibex_verbs_txq *q, const struct rte_mbuf *packet, uint64_t flags,
	   uint64_t software, struct ibv_send_wr *request)
{
	struct ibex_tx_header *header = ibex_verbs_tx_header(q);

	ibex_tx_header_build(packet, flags, software, MIN_FRAME_LENGTH, header);
	if ((flags & RTE_MBUF_F_TX_TCP_SEG) != 0) {
		request->opcode = IBV_WR_TSO;
		request->tso.hdr = header->bytes;
		request->tso.hdr_sz = header->length;
		request->tso.mss = packet->tso_segsz;
	} else {
		ibex_verbs_tx_add_header(q, request, header->length);
	}
	return header->replaced;
}

static int
prepare_frame(struct ibex_verbs_txq *q, struct rte_mbuf *packet, struct ibv_send_wr *request)
{
	uint64_t flags = ibex_tx_flags(&q->txq, packet);
	uint64_t software = flags & IBEX_TX_CHECKSUMS;
	uint32_t length = packet->pkt_len + ibex_tx_vlan_length(flags);
	uint32_t skip = 0;
	int ret;

	if (adapter_writes_checksums(&q->txq, flags)) {
		request->send_flags = IBV_SEND_IP_CSUM;
		software = 0;
	}
	ret = ibex_tx_check_or_drop(&q->txq, packet, flags, software);
	if (ret < 0)
		return ret;
	if (software != 0 || (flags & (RTE_MBUF_F_TX_VLAN | RTE_MBUF_F_TX_TCP_SEG)) != 0)
		skip = add_header(q, packet, flags, software, request);
	ret = ibex_verbs_tx_add_packet(q, packet, skip, request);
	if (ret < 0)
		return ret;
	/* The constants are zeros here, so the frame is padded as the wire would pad it. */
	if (length < MIN_FRAME_LENGTH)
		ibex_verbs_tx_add_constant(q, request, 0, MIN_FRAME_LENGTH - length);
	if (length <= q->txq.queue.port->tx_inline_size && request->opcode == IBV_WR_SEND &&
	    length >= MIN_FRAME_LENGTH)
		request->send_flags |= IBV_SEND_INLINE;
	if (flags != 0)
		ibex_tx_count_added(&q->txq, packet, flags);
	return 0;
}

static uint16_t
tx_burst(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	return ibex_verbs_tx(txq, packets, count, prepare_frame);
}

static void
txq_stop(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);

	ibex_verbs_tx_drain(q);
	/* The QP is missing if a rebuild has failed. */
	if (q->qp != NULL)
		ibex_qp_halt(q->qp, IBV_QPS_RESET);
	ibex_verbs_tx_finish_stop(q);
}

static int
txq_create(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);
	struct ibex_queue *queue = &txq->queue;
	bool tso = (txq->offload_flags & RTE_MBUF_F_TX_TCP_SEG) != 0;
	struct ibv_qp_cap cap = {.max_send_sge = VERBS_MAX_TX_SGES,
				 .max_inline_data = queue->port->tx_inline_size};
	int ret;

	/*
	 * With space for TSO's headers, a work request takes up to twice as much of the send ring.
	 */
	if (tso)
		queue->descriptors = RTE_MIN(queue->descriptors, VERBS_MAX_TX_DESCRIPTORS / 2);
	cap.max_send_wr = queue->descriptors;
	ret = ibex_verbs_tx_cq_create(q, queue->descriptors);
	if (ret == 0)
		ret = ibex_raw_qp_create(queue->port, q->cq, cap, tso ? IBEX_MAX_TX_HEADER : 0,
					 &q->qp);
	if (ret < 0)
		ibex_verbs_txq_destroy(txq);
	return ret;
}

static int
txq_restart(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);

	ibex_verbs_log_restart(&txq->queue, &q->error);
	return ibex_raw_qp_make_ready(txq->queue.port, q->qp);
}

static struct ibex_rx_burst
select_rx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_rx_burst){rx_burst, "Verbs"};
}

static struct ibex_tx_burst
select_tx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_tx_burst){tx_burst, "Verbs"};
}

/* A work completion reports no stripped VLAN tag and no tunnel, so the burst function does both. */
#define SOFTWARE_RX_OFFLOADS (RTE_ETH_RX_OFFLOAD_VLAN_STRIP | IBEX_RX_TUNNEL_OFFLOADS)

/* RSS_HASH is missing because a work completion does not report the hash. */
static uint64_t
rx_offloads(const struct ibex_dev *dev)
{
	return ibex_raw_rx_offloads(dev) | SOFTWARE_RX_OFFLOADS;
}

const struct ibex_rxq_ops ibex_verbs_rxq_ops = {
	.size = sizeof(struct ibex_verbs_rxq),
	.marks_use = true,
	.software_offloads = SOFTWARE_RX_OFFLOADS,
	.offloads = rx_offloads,
	.select_burst = select_rx_burst,
	.create = rxq_create,
	.destroy = rxq_destroy,
	.start = rxq_start,
	.stop = rxq_stop,
	.restart = rxq_restart,
	.arm = ibex_verbs_rxq_arm,
	.occupancy = ibex_verbs_rxq_occupancy,
};

const struct ibex_txq_ops ibex_verbs_txq_ops = {
	.size = sizeof(struct ibex_verbs_txq),
	.max_segments = VERBS_MAX_TX_SEGMENTS,
	.max_descriptors = VERBS_MAX_TX_DESCRIPTORS,
	/* Tunnel TSO is missing because a work request cannot ask for inner checksums. */
	.offloads = ibex_raw_tx_offloads,
	.select_burst = select_tx_burst,
	.create = txq_create,
	.destroy = ibex_verbs_txq_destroy,
	.start = ibex_verbs_txq_start,
	.stop = txq_stop,
	.restart = txq_restart,
	.describe = ibex_verbs_tx_describe,
	.cleanup = ibex_verbs_tx_cleanup,
	.descriptor_status = ibex_verbs_tx_descriptor_status,
};
