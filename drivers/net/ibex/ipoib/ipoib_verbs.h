/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The portable IPoIB datapath's Rx queue. */

#ifndef IPOIB_VERBS_H
#define IPOIB_VERBS_H

#include "ipoib_frame.h"
#include "verbs/ibex_verbs.h"

/* Any datagram fits, because a longer one than its buffer would stop the QP. */
struct ibex_verbs_ud_buffer {
	alignas(RTE_CACHE_LINE_SIZE) uint8_t bytes[sizeof(struct ipoib_grh) + IPOIB_MAX_IB_MTU];
};

/*
 * Verbs cannot take a buffer back from an SRQ, and the SRQ must last as long as the QPs that keep
 * the port's QPN. A stopped port may hold no mbuf, so the queue receives into buffers of its own
 * and copies each packet.
 */
struct ibex_verbs_ud_rxq {
	struct ibex_rxq rxq;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibex_verbs_ud_buffer *buffers; /* a request's ID is an index into these */
	uint32_t count;
	struct ibv_wc error; /* the completion that failed the queue */

	/* The completions from `next` to `polled` wait for mbufs. */
	unsigned int next;
	unsigned int polled;
	struct ibv_wc completions[VERBS_BATCH];
};

uint16_t ibex_verbs_ud_rx(void *queue, struct rte_mbuf **packets, uint16_t count);
int ibex_verbs_ud_rxq_start(struct ibex_rxq *rxq);
void ibex_verbs_ud_rxq_stop(struct ibex_rxq *rxq);
int ibex_verbs_ud_rxq_restart(struct ibex_rxq *rxq);
void ibex_verbs_ud_rxq_abandon(struct ibex_rxq *rxq);
void ibex_verbs_ud_rxq_destroy(struct ibex_rxq *rxq);
void ibex_verbs_ud_rxq_save_slots(struct ibex_rxq *rxq);

#endif /* IPOIB_VERBS_H */
