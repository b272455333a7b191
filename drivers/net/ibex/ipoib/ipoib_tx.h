/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the IPoIB Tx queues of both datapaths share. */

#ifndef IPOIB_TX_H
#define IPOIB_TX_H

#include "ipoib_frame.h"

/* The ol_flags that ask for an offload, if the queue has it. */
#define IPOIB_TX_REQUESTS (IBEX_TX_CHECKSUMS | RTE_MBUF_F_TX_TCP_SEG)

/*
 * A QP takes at least this many work requests, however few descriptors its queue has, so that all
 * segments of a TSO packet fit at once. It cannot depend on the offloads, which it may outlast.
 */
#define IPOIB_MIN_SEND_RING 512U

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
