/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The portable datapath: queues on ibv_post_send() and ibv_poll_cq(), raw or UD. */

#ifndef IBEX_VERBS_H
#define IBEX_VERBS_H

#include <stdalign.h>

#include "port/ibex_rx.h"
#include "port/ibex_tx.h"

/* Requests are posted, and completions polled, this many at a time. */
#define VERBS_BATCH 32U

/* Each WQE has room for the longest chain, so this is kept short. One more piece is our own. */
#define VERBS_MAX_TX_SEGMENTS 11
#define VERBS_MAX_TX_SGES (VERBS_MAX_TX_SEGMENTS + 1)

/* What libmlx5 tells only of an extended CQ. */
struct ibex_verbs_extras {
	uint64_t timestamp;
	uint32_t tag;
};

struct ibex_verbs_rxq {
	struct ibex_rx_elts slots;
	struct ibv_cq *cq;
	struct ibv_cq_ex *extended_cq; /* the same, or NULL */
	struct ibv_wc error; /* the completion that failed the queue */

	/* Completions wait here for mbufs to replace theirs, or once they have been counted. */
	unsigned int next;
	unsigned int polled;
	struct ibv_wc *completions; /* room for one for each slot */
	struct ibex_verbs_extras *extras; /* of each of those, with an extended CQ */
};

struct ibex_verbs_txq {
	struct ibex_txq txq;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_wc error;

	/* The packets in flight. A request's ID is its packet's index, which runs free. */
	struct rte_mbuf **packets;
	uint32_t head;
	uint32_t tail;
	uint32_t sent; /* how many from the tail on are known to be sent, but not yet freed */
	bool rest_is_unsent; /* an error completion has said so of all after those */

	struct ibex_tx_header *headers; /* one for each packet, if the queue has offloads */

	/* Bytes that go before or after a packet's own, where the adapter can read them. */
	uint32_t constants_lkey;
	alignas(RTE_CACHE_LINE_SIZE) uint8_t constants[16];
};

extern const struct ibex_rxq_ops ibex_verbs_rxq_ops;
extern const struct ibex_txq_ops ibex_verbs_txq_ops;

/* Make a received packet fit to deliver, or dispose of it and return NULL. */
typedef struct rte_mbuf *(*ibex_verbs_finish_fn)(struct ibex_rxq *rxq, struct rte_mbuf *packet,
						 const struct ibv_wc *completion);

/*
 * Fill in a SEND's pieces, and its destination or offloads. Returns -EAGAIN if the packet has to
 * wait, and another negative errno if it has been disposed of.
 */
typedef int (*ibex_verbs_prepare_fn)(struct ibex_verbs_txq *q, struct rte_mbuf *packet,
				     struct ibv_send_wr *request);

/* Create the CQ, and room for its completions. Destroy it even after a failure. */
int ibex_verbs_rx_cq_create(struct ibex_verbs_rxq *q);
void ibex_verbs_rx_cq_destroy(struct ibex_verbs_rxq *q);
int ibex_verbs_rx_post_all(struct ibex_verbs_rxq *q);

/* Count the errors among completions that no burst will return, and return how many were good. */
uint32_t ibex_verbs_rx_discard(struct ibex_queue *queue, const struct ibv_wc *completions,
			       unsigned int count);

/* Empty the CQ, and return how many good packets it held. */
uint32_t ibex_verbs_rx_flush(struct ibex_verbs_rxq *q);

/* The same for the completions that the queue has polled, which only its burst may touch. */
uint32_t ibex_verbs_rx_forget(struct ibex_verbs_rxq *q);

unsigned int ibex_verbs_rx(struct ibex_verbs_rxq *q, struct rte_mbuf **packets, unsigned int wanted,
			   ibex_verbs_finish_fn finish);

int ibex_verbs_rxq_arm(struct ibex_rxq *rxq);
struct ibex_rx_occupancy ibex_verbs_rxq_occupancy(struct ibex_rxq *rxq, uint32_t enough);

/* Create the CQ. The caller then creates q->qp on it. */
int ibex_verbs_tx_cq_create(struct ibex_verbs_txq *q);

/* Operations of struct ibex_txq_ops. */
void ibex_verbs_txq_destroy(struct ibex_txq *txq);
int ibex_verbs_txq_start(struct ibex_txq *txq);

/* Let the adapter finish, within a bounded time. */
void ibex_verbs_tx_drain(struct ibex_verbs_txq *q);

/*
 * Flush the QP, to learn what it has sent, and free nothing. This comes before a reset, in which
 * a provider takes the completions away.
 */
void ibex_verbs_tx_flush(struct ibex_verbs_txq *q);

/* The end of a stop: undo the start, and free and count what the reset QP has not sent. */
void ibex_verbs_tx_finish_stop(struct ibex_verbs_txq *q);

uint16_t ibex_verbs_tx(struct ibex_verbs_txq *q, struct rte_mbuf **packets, uint16_t count,
		       ibex_verbs_prepare_fn prepare);

struct ibex_tx_ring_info ibex_verbs_tx_describe(const struct ibex_txq *txq);

/* The ethdev operations. */
int ibex_verbs_tx_cleanup(void *txq, uint32_t most);
int ibex_verbs_tx_descriptor_status(void *txq, uint16_t offset);

/* Append the bytes of an admitted packet after its first `skip`. Returns as ibex_tx_build_sg_list()
 * does.
 */
int ibex_verbs_tx_add_packet(struct ibex_verbs_txq *q, struct rte_mbuf *packet, uint32_t skip,
			     struct ibv_send_wr *request);

void ibex_verbs_log_restart(const struct ibex_queue *queue, const struct ibv_wc *error);

static inline void
ibex_verbs_tx_add_constant(const struct ibex_verbs_txq *q, struct ibv_send_wr *request,
			   unsigned int offset, uint32_t length)
{
	request->sg_list[request->num_sge++] =
		(struct ibv_sge){(uintptr_t)&q->constants[offset], length, q->constants_lkey};
}

static inline struct ibex_verbs_rxq *
ibex_verbs_rxq_of(struct ibex_rxq *rxq)
{
	return container_of(rxq, struct ibex_verbs_rxq, slots.rxq);
}

static inline struct ibex_verbs_txq *
ibex_verbs_txq_of(struct ibex_txq *txq)
{
	return container_of(txq, struct ibex_verbs_txq, txq);
}

#endif /* IBEX_VERBS_H */
