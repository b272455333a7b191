/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Any packet that an application may hand to a Tx queue, checked and turned into keyed pieces. */

#ifndef IBEX_GATHER_H
#define IBEX_GATHER_H

#include <infiniband/verbs.h>

#include "ibex_queue.h"

/* The most pieces of a packet. With the longest inline header, they still fit one mlx5 WQE. */
#define IBEX_MAX_TX_SEGMENTS 40

struct ibex_gather {
	unsigned int count;
	struct ibv_sge pieces[IBEX_MAX_TX_SEGMENTS];
};

/* Free and count a packet in which ibex_tx_fault() finds one, and return a negative errno. */
int ibex_txq_admit(struct ibex_txq *txq, struct rte_mbuf *packet, uint64_t flags,
		   uint64_t software);

/*
 * List the bytes of a packet after its first `skip`, in pieces that are never empty. Returns
 * -EAGAIN while a memory key is being made. After any other error the packet is freed and counted.
 */
int ibex_txq_list(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
		  struct ibex_gather *gather);

/* Both, for a packet without offloads. */
int ibex_txq_gather(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
		    struct ibex_gather *gather);

#endif /* IBEX_GATHER_H */
