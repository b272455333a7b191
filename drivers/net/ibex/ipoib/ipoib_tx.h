/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the IPoIB Tx queues of both datapaths share. */

#ifndef IPOIB_TX_H
#define IPOIB_TX_H

#include "ipoib_frame.h"
#include "port/ibex_segmenter.h"

/* The ol_flags that ask for an offload, if the queue has it. */
#define IPOIB_TX_REQUESTS (IBEX_TX_CHECKSUMS | RTE_MBUF_F_TX_TCP_SEG)

/*
 * A QP takes at least this many work requests, however few descriptors its queue has, so that all
 * segments of a TSO packet fit at once. It cannot depend on the offloads, which it may outlast.
 */
#define IPOIB_MIN_SEND_RING 512U

static_assert(IBEX_SOFTWARE_TSO_SEGMENTS <= IPOIB_TX_BACKLOG, "they must fit the slow path too");

/*
 * Hand all frames of a packet to the control thread, and free it. Returns -EAGAIN if the burst must
 * not take it yet, and else 0. The packet has no drop reason, and `flags` are its ipoib_tx_flags().
 */
int ipoib_tx_to_slow_path(struct ibex_txq *txq, struct rte_mbuf *packet, uint64_t flags);

/* A packet's ibex_tx_flags() if it asks for an offload that the queue has, and else 0. */
static __rte_always_inline uint64_t
ipoib_tx_flags(const struct ibex_txq *txq, const struct rte_mbuf *packet)
{
	return (packet->ol_flags & txq->offload_flags & IPOIB_TX_REQUESTS) != 0 ?
		       ibex_tx_flags(txq, packet) :
		       0;
}

/* The length of a frame's copied headers, with the IPoIB header in place of the Ethernet one. */
static inline uint32_t
ipoib_tx_header_length(const struct ibex_tx_header *header)
{
	return header->length - RTE_ETHER_HDR_LEN + sizeof(struct ipoib_header);
}

static inline void
ipoib_tx_write_header(void *to, const struct ibex_tx_header *header)
{
	const struct rte_ether_hdr *frame = (const void *)header->bytes;
	const struct ipoib_header start = {frame->ether_type, 0};

	memcpy(to, &start, sizeof(start));
	memcpy(RTE_PTR_ADD(to, sizeof(start)), frame + 1, header->length - sizeof(*frame));
}

static inline uint32_t
ipoib_tx_ring_size(const struct ibex_txq *txq)
{
	return RTE_MAX((uint32_t)txq->queue.descriptors, IPOIB_MIN_SEND_RING);
}

/*
 * Whatever touches a Tx queue's QP or CQ on the datapath lcore is an RCU read section of the table.
 * The control thread relies on this to know when it may reset them.
 */
static __rte_always_inline void
ipoib_tx_enter(const struct ibex_txq *txq)
{
	ipoib_table_enter(&ipoib_of(txq->queue.port)->table, txq->queue.index);
}

static __rte_always_inline void
ipoib_tx_exit(const struct ibex_txq *txq)
{
	ipoib_table_exit(&ipoib_of(txq->queue.port)->table, txq->queue.index);
}

#endif /* IPOIB_TX_H */
