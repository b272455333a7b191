/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The Tx burst of IPoIB through verbs, on the send ring of verbs/ibex_verbs.h. A work request has
 * one SGE for the IPoIB header, and then those of the frame after its Ethernet header. The control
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

int
ipoib_verbs_prepare(struct ibex_verbs_txq *q, struct rte_mbuf *packet, ipoib_index_t index,
		    rte_be16_t ether_type, struct ibv_send_wr *request)
{
	const struct ipoib_table *table = &ipoib_of(q->txq.queue.port)->table;
	const struct ipoib_destination *destination = &table->destinations[index];
	unsigned int header = 0;
	int ret = ibex_tx_check_or_drop(&q->txq, packet, 0, 0);

	if (ret < 0)
		return ret;
	while (headers[header].ether_type != ether_type)
		header++;
	ibex_verbs_tx_add_constant(q, request, header * sizeof(*headers), sizeof(*headers));
	request->wr.ud.ah = destination->ah;
	request->wr.ud.remote_qpn = ipoib_qpn_of(&destination->address);
	request->wr.ud.remote_qkey = rte_be_to_cpu_32(table->paths[index].av.key.qkey.qkey);
	return ibex_verbs_tx_add_packet(q, packet, RTE_ETHER_HDR_LEN, request);
}

static int
prepare_datagram(struct ibex_verbs_txq *q, struct rte_mbuf *packet, struct ibv_send_wr *request)
{
	rte_be16_t ether_type;
	int index = ipoib_tx_resolve(&q->txq, packet, &ether_type);

	/* Any error but -EAGAIN tells the caller that the packet has been consumed. */
	if (index <= 0)
		return index == 0 ? -ENOENT : index;
	return ipoib_verbs_prepare(q, packet, index, ether_type, request);
}

static uint16_t
tx_burst(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	const struct ibex_queue *queue = txq;
	const struct ipoib_table *table = &ipoib_of(queue->port)->table;

	ipoib_table_enter(table, queue->index);
	count = ibex_verbs_tx(txq, packets, count, prepare_datagram);
	ipoib_table_exit(table, queue->index);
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
	ret = ibex_verbs_tx_cq_create(q);
	if (ret == 0)
		ret = ipoib_qp_create(txq, q->cq, VERBS_MAX_TX_SGES, &q->qp);
	if (ret < 0)
		ibex_verbs_txq_destroy(txq);
	return ret;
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
	.offloads = ipoib_tx_offloads,
	.create = txq_create,
	.destroy = ibex_verbs_txq_destroy,
	.start = ibex_verbs_txq_start,
	.stop = txq_stop,
	.restart = txq_restart,
	.select_burst = select_tx_burst,
	.describe = ibex_verbs_tx_describe,
	.cleanup = txq_cleanup,
	.descriptor_status = txq_descriptor_status,
};
