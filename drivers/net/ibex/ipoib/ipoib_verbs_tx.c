/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The Tx burst of IPoIB through verbs, on the send ring of verbs/ibex_verbs.h. A work request has
 * one SGE for the IPoIB header, and then those of the frame after its Ethernet header. Where
 * software does an offload, the first SGE also has the headers that it has changed. The control
 * thread sends through such a queue on either datapath.
 */

#include "ipoib_tx.h"

/*
 * The burst never writes to a frame, so it sends the IPoIB header from the queue's registered copy
 * of this array.
 */
static const struct ipoib_header headers[] = {
	{RTE_BE16(RTE_ETHER_TYPE_IPV4), 0},
	{RTE_BE16(RTE_ETHER_TYPE_IPV6), 0},
	{RTE_BE16(RTE_ETHER_TYPE_ARP), 0},
};

static void
set_destination(const struct ibex_verbs_txq *q, ipoib_index_t index, struct ibv_send_wr *request)
{
	const struct ipoib_table *table = &ipoib_of(q->txq.queue.port)->table;
	const struct ipoib_destination *destination = &table->destinations[index];

	request->wr.ud.ah = destination->ah;
	request->wr.ud.remote_qpn = ipoib_qpn_of(&destination->address);
	request->wr.ud.remote_qkey = rte_be_to_cpu_32(table->paths[index].av.key.qkey.qkey);
}

static int
prepare_unchanged(struct ibex_verbs_txq *q, struct rte_mbuf *packet, rte_be16_t ether_type,
		  struct ibv_send_wr *request)
{
	unsigned int header = 0;

	while (headers[header].ether_type != ether_type)
		header++;
	ibex_verbs_tx_add_constant(q, request, header * sizeof(*headers), sizeof(*headers));
	return ibex_verbs_tx_add_packet(q, packet, RTE_ETHER_HDR_LEN, request);
}

int
ipoib_verbs_prepare(struct ibex_verbs_txq *q, struct rte_mbuf *packet, ipoib_index_t index,
		    rte_be16_t ether_type, struct ibv_send_wr *request)
{
	set_destination(q, index, request);
	return ibex_tx_check_or_drop(&q->txq, packet, 0, 0) ?:
		       prepare_unchanged(q, packet, ether_type, request);
}

/*
 * IBV_SEND_IP_CSUM asks for the outer IP and L4 checksums together. Linux's ib_ipoib uses it for
 * TCP and UDP over IPv4 alone (NETIF_F_IP_CSUM in ipoib_set_dev_features()), and so does this.
 */
static bool
adapter_writes_checksums(const struct ibex_txq *txq, uint64_t flags, rte_be16_t ether_type)
{
	return txq->queue.port->dev->has_ud_checksums && !ipoib_of(txq->queue.port)->is_roce &&
	       ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4) &&
	       (flags & RTE_MBUF_F_TX_L4_MASK) != 0 &&
	       (flags & (IBEX_TX_TUNNEL | RTE_MBUF_F_TX_OUTER_IP_CKSUM |
			 RTE_MBUF_F_TX_OUTER_UDP_CKSUM)) == 0;
}

/* Fill in the SGEs of a segmenter's next frame. */
static void
add_next_frame(struct ibex_verbs_txq *q, struct ibex_segmenter *segmenter,
	       struct ibv_send_wr *request)
{
	ibex_verbs_tx_add_header(q, request, ipoib_tx_header_length(&segmenter->header));
	request->num_sge += ibex_segmenter_next(segmenter, &request->sg_list[request->num_sge]);
	ipoib_tx_write_header(ibex_verbs_tx_header(q)->bytes, &segmenter->header);
}

static int
prepare_checksummed(struct ibex_verbs_txq *q, struct rte_mbuf *packet, uint64_t flags,
		    struct ibv_send_wr *request)
{
	struct ibex_segmenter segmenter;
	int ret = ibex_segmenter_init(&segmenter, &q->txq, packet, flags, true);

	if (ret == 0)
		add_next_frame(q, &segmenter, request);
	return ret;
}

/* This takes any packet that does not need TSO. */
static int
prepare_datagram(struct ibex_verbs_txq *q, struct rte_mbuf *packet, struct ibv_send_wr *request)
{
	const uint64_t flags = ipoib_tx_flags(&q->txq, packet);
	rte_be16_t ether_type;
	int index = ipoib_tx_resolve(&q->txq, packet, &ether_type);

	/* Any error but -EAGAIN tells the caller that the packet has been consumed. */
	if (index <= 0)
		return index == 0 ? -ENOENT : index;
	set_destination(q, index, request);
	if (flags != 0) {
		if (!adapter_writes_checksums(&q->txq, flags, ether_type))
			return prepare_checksummed(q, packet, flags, request);
		request->send_flags = IBV_SEND_IP_CSUM;
	}
	return prepare_unchanged(q, packet, ether_type, request);
}

/* The last work request frees the packet. If the queue fails, the rest is only tracked. */
static void
post_segments(struct ibex_verbs_txq *q, struct ibex_segmenter *segmenter, struct rte_mbuf *packet,
	      const struct ibv_send_wr *common)
{
	struct ibv_sge sges[VERBS_BATCH][VERBS_MAX_TX_SGES];
	struct ibv_send_wr requests[VERBS_BATCH];

	while (segmenter->frames_left > 0) {
		const unsigned int count = RTE_MIN(segmenter->frames_left, VERBS_BATCH);

		for (unsigned int i = 0; i < count; i++) {
			requests[i] = *common;
			requests[i].sg_list = sges[i];
			add_next_frame(q, segmenter, &requests[i]);
			ibex_verbs_tx_track(q, &requests[i],
					    segmenter->frames_left == 0 ? packet : NULL);
		}
		if (ibex_queue_state(&q->txq.queue) == IBEX_QUEUE_RUNNING)
			ibex_verbs_tx_post(q, requests, count);
	}
}

/* Post all segments of a TSO packet, or none. Returns false if the burst must not take it yet. */
static bool
post_tso(struct ibex_verbs_txq *q, struct rte_mbuf *packet)
{
	const uint64_t flags = ipoib_tx_flags(&q->txq, packet);
	struct ibv_send_wr common = {.opcode = IBV_WR_SEND};
	struct ibex_segmenter segmenter;
	rte_be16_t ether_type;
	int index = ipoib_tx_resolve(&q->txq, packet, &ether_type);
	int ret;

	if (index <= 0)
		return index == 0;
	set_destination(q, index, &common);
	if (adapter_writes_checksums(&q->txq, flags, ether_type))
		common.send_flags = IBV_SEND_IP_CSUM;
	ret = ibex_segmenter_init(&segmenter, &q->txq, packet, flags, common.send_flags == 0);
	if (ret < 0)
		return ret != -EAGAIN;
	if (!ibex_segmenter_fits(&segmenter, VERBS_MAX_TX_SEGMENTS))
		return ipoib_tx_to_slow_path(&q->txq, packet, flags) == 0;
	if (ibex_verbs_tx_avail(q) == 0 || segmenter.frames_left > q->size - (q->head - q->tail))
		return false;
	ibex_queue_count(&q->txq.queue, IBEX_PACKETS, 1);
	ibex_queue_count(&q->txq.queue, IBEX_BYTES, packet->pkt_len);
	ibex_tx_count_added(&q->txq, packet, flags);
	post_segments(q, &segmenter, packet, &common);
	return true;
}

/* The number of packets before the first that needs TSO. */
static uint16_t
count_before_tso(const struct ibex_txq *txq, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t i = 0;

	while (i < count && (ipoib_tx_flags(txq, packets[i]) & RTE_MBUF_F_TX_TCP_SEG) == 0)
		i++;
	return i;
}

/* Even for no packets, ibex_verbs_tx() recovers the queue and takes its completions. */
static uint16_t
transmit_with_tso(struct ibex_verbs_txq *q, struct rte_mbuf **packets, uint16_t count)
{
	uint16_t left = count;

	do {
		const uint16_t wanted = count_before_tso(&q->txq, packets, left);
		const uint16_t taken = ibex_verbs_tx(q, packets, wanted, prepare_datagram);

		left -= taken;
		if (left == 0 || taken < wanted ||
		    ibex_queue_state(&q->txq.queue) != IBEX_QUEUE_RUNNING ||
		    !post_tso(q, packets[taken]))
			break;
		packets += taken + 1;
	} while (--left > 0);
	return count - left;
}

static uint16_t
tx_burst(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	struct ibex_verbs_txq *q = txq;

	ipoib_tx_enter(txq);
	if ((q->txq.offload_flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
		count = transmit_with_tso(q, packets, count);
	else
		count = ibex_verbs_tx(q, packets, count, prepare_datagram);
	ipoib_tx_exit(txq);
	return count;
}

static int
txq_cleanup(void *txq, uint32_t most)
{
	int ret;

	ipoib_tx_enter(txq);
	ret = ibex_verbs_tx_cleanup(txq, most);
	ipoib_tx_exit(txq);
	return ret;
}

static int
txq_descriptor_status(void *txq, uint16_t offset)
{
	int ret;

	ipoib_tx_enter(txq);
	ret = ibex_verbs_tx_descriptor_status(txq, offset);
	ipoib_tx_exit(txq);
	return ret;
}

static int
txq_create(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);
	int ret;

	if (q->qp != NULL)
		return 0;
	static_assert(sizeof(headers) <= sizeof(q->constants), "the headers fit");
	memcpy(q->constants, headers, sizeof(headers));
	ret = ibex_verbs_tx_cq_create(q, ipoib_tx_ring_size(txq));
	if (ret == 0)
		ret = ipoib_qp_create(txq, q->cq, VERBS_MAX_TX_SGES, &q->qp);
	if (ret < 0)
		ibex_verbs_txq_destroy(txq);
	return ret;
}

static int
txq_start(struct ibex_txq *txq)
{
	txq->software_tso = true;
	return ibex_verbs_txq_start(txq);
}

static void
txq_stop(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);

	ibex_verbs_tx_drain(q);
	ipoib_qp_halt(txq);
	ibex_verbs_tx_finish_stop(q);
}

static int
txq_restart(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);

	if (!ipoib_qp_is_quiescent(txq))
		return -EAGAIN;
	ibex_verbs_log_restart(&txq->queue, &q->error);
	ibex_verbs_tx_flush(q);
	return ipoib_qp_restart(txq);
}

static struct ibex_tx_burst
select_tx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_tx_burst){tx_burst, "Verbs, IPoIB"};
}

const struct ibex_txq_ops ipoib_verbs_txq_ops = {
	.size = sizeof(struct ibex_verbs_txq),
	.max_segments = VERBS_MAX_TX_SEGMENTS,
	.max_descriptors = VERBS_MAX_TX_DESCRIPTORS,
	.offloads = ipoib_tx_offloads,
	.create = txq_create,
	.destroy = ibex_verbs_txq_destroy,
	.start = txq_start,
	.stop = txq_stop,
	.restart = txq_restart,
	.select_burst = select_tx_burst,
	.describe = ibex_verbs_tx_describe,
	.cleanup = txq_cleanup,
	.descriptor_status = txq_descriptor_status,
};
