/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the IPoIB Tx queues of both datapaths share. */

#ifndef IPOIB_TX_H
#define IPOIB_TX_H

#include "ipoib_frame.h"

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
