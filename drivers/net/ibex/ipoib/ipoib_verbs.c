/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The portable IPoIB datapath. */

#include "ipoib_verbs.h"

/* A frame is never written to, so its IPoIB header comes from among the queue's constants. */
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
	request->wr.ud.remote_qkey = rte_be_to_cpu_32(table->routes[index].av.key.qkey.qkey);
	return ibex_verbs_tx_add_packet(q, packet, RTE_ETHER_HDR_LEN, request);
}

static int
prepare_datagram(struct ibex_verbs_txq *q, struct rte_mbuf *packet, struct ibv_send_wr *request)
{
	rte_be16_t ether_type;
	int index = ipoib_tx_route(&q->txq, packet, &ether_type);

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

static void
txq_destroy(struct ibex_txq *txq)
{
	ibex_verbs_txq_destroy(ibex_verbs_txq_of(txq));
}

int
ipoib_verbs_txq_start(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);
	int ret;

	/* The port's memory may have been registered anew since the queue stopped. */
	if (q->qp != NULL)
		return ibex_verbs_tx_find_lkey(q) ? 0 :
						    PORT_NO_MEMORY(txq->queue.port, "a Tx queue");
	static_assert(sizeof(headers) <= sizeof(q->constants), "the headers fit");
	memcpy(q->constants, headers, sizeof(headers));
	ret = ibex_verbs_txq_create(q);
	if (ret == 0)
		ret = ipoib_qp_create(txq, q->cq, VERBS_MAX_TX_SGES, &q->qp);
	if (ret < 0)
		ibex_verbs_txq_unwind(q);
	return ret;
}

void
ipoib_verbs_txq_stop(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);

	ibex_verbs_tx_drain(q);
	ipoib_qp_halt(txq);
	ibex_verbs_tx_discard(q);
}

int
ipoib_verbs_txq_restart(struct ibex_txq *txq)
{
	struct ibex_verbs_txq *q = ibex_verbs_txq_of(txq);

	if (!ipoib_qp_is_left_alone(txq))
		return -EAGAIN;
	ibex_verbs_log_restart(&txq->queue, &q->error);
	ibex_verbs_tx_flush(q);
	return ipoib_qp_make_ready(txq);
}

static struct ibex_tx_burst
select_tx_burst(const struct ibex_port *port __rte_unused)
{
	return (struct ibex_tx_burst){tx_burst, "Verbs, IPoIB"};
}

const struct ibex_txq_ops ipoib_verbs_txq_ops = {
	.size = sizeof(struct ibex_verbs_txq),
	.max_segments = VERBS_MAX_TX_SEGMENTS,
	.start = ipoib_verbs_txq_start,
	.stop = ipoib_verbs_txq_stop,
	.destroy = txq_destroy,
	.restart = ipoib_verbs_txq_restart,
	.abandon = ibex_verbs_txq_abandon,
	.select_burst = select_tx_burst,
	.describe = ibex_verbs_tx_describe,
};
