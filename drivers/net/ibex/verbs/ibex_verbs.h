/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The verbs datapath, which posts with ibv_post_send() and polls with ibv_poll_cq(), and so works
 * with any provider. A link type supplies a callback for what differs between raw packets and UD.
 */

#ifndef IBEX_VERBS_H
#define IBEX_VERBS_H

#include <stdalign.h>

#include "port/ibex_rx.h"
#include "port/ibex_tx.h"

/* Work requests are posted, and completions polled, this many at a time. */
#define VERBS_BATCH 32U

/*
 * The provider sizes every WQE for the longest chain, so this is kept small. The driver adds one
 * SGE of its own, for a header or for padding.
 */
#define VERBS_MAX_TX_SEGMENTS 11
#define VERBS_MAX_TX_SGES (VERBS_MAX_TX_SEGMENTS + 1)
/* libmlx5 gives a work request with that many SGEs four WQEBBs. */
#define VERBS_MAX_TX_DESCRIPTORS (IBEX_MAX_DESCRIPTORS / 4)

/* The fields of a completion that only an extended CQ reports. */
struct ibex_verbs_wc_ext {
	uint64_t timestamp;
	uint32_t flow_tag;
};

struct ibex_verbs_rxq {
	struct ibex_rx_elts elts;
	struct ibv_cq *cq;
	struct ibv_cq_ex *extended_cq; /* the same CQ, or NULL if it is not an extended one */
	struct ibv_wc error; /* the completion that failed the queue */

	/*
	 * The completions from `next` up to `polled` have left the CQ but are not yet delivered.
	 * They wait for mbufs to replace theirs, or were polled only to be counted.
	 */
	unsigned int next;
	unsigned int polled;
	struct ibv_wc *completions; /* one for each WQE */
	struct ibex_verbs_wc_ext *wc_ext; /* one for each completion, with an extended CQ */
};

struct ibex_verbs_txq {
	struct ibex_txq txq;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_wc error;

	/*
	 * The ring of work requests in flight. The indexes run free, and are the wr_ids. Of a
	 * packet's work requests, all but the last have NULL in `packets`.
	 */
	struct rte_mbuf **packets;
	uint32_t size; /* a power of two, and at least the queue's descriptors */
	uint32_t head;
	uint32_t tail;
	uint32_t sent; /* This many packets from `tail` on have been sent, but not freed. */
	bool rest_is_unsent; /* An error completion has shown that none after those was sent. */

	struct ibex_tx_header *headers; /* one for each work request, if the queue has offloads */

	/* Constant bytes to send before or after a packet's own, in registered memory. */
	uint32_t constants_lkey;
	alignas(RTE_CACHE_LINE_SIZE) uint8_t constants[16];
};

extern const struct ibex_rxq_ops ibex_verbs_rxq_ops;
extern const struct ibex_txq_ops ibex_verbs_txq_ops;

/* Fill in a received packet's fields and return it. Or consume it, and return NULL. */
typedef struct rte_mbuf *(*ibex_verbs_finish_fn)(struct ibex_rxq *rxq, struct rte_mbuf *packet,
						 const struct ibv_wc *completion);

/*
 * Fill in a work request's SGEs, and its destination or offloads. Returns -EAGAIN if the packet has
 * to wait, and another negative errno if the callback has consumed the packet.
 */
typedef int (*ibex_verbs_prepare_fn)(struct ibex_verbs_txq *q, struct rte_mbuf *packet,
				     struct ibv_send_wr *request);

/* Create the CQ, and q->completions. Destroy it even after a failure. */
int ibex_verbs_rx_cq_create(struct ibex_verbs_rxq *q);
void ibex_verbs_rx_cq_destroy(struct ibex_verbs_rxq *q);
int ibex_verbs_rx_post_all(struct ibex_verbs_rxq *q);

/* Count the errors among completions that are being discarded. Returns the number of good ones. */
uint32_t ibex_verbs_rx_discard(struct ibex_queue *queue, const struct ibv_wc *completions,
			       unsigned int count);

/* Discard all completions in the CQ. Returns the number of good ones. */
uint32_t ibex_verbs_rx_flush(struct ibex_verbs_rxq *q);

/* The same for the completions that wait in q->completions. No burst may run meanwhile. */
uint32_t ibex_verbs_rx_discard_polled(struct ibex_verbs_rxq *q);

unsigned int ibex_verbs_rx(struct ibex_verbs_rxq *q, struct rte_mbuf **packets, unsigned int wanted,
			   ibex_verbs_finish_fn finish);

int ibex_verbs_rxq_arm(struct ibex_rxq *rxq);
struct ibex_rx_occupancy ibex_verbs_rxq_occupancy(struct ibex_rxq *rxq, uint32_t enough);

/* Create the CQ. The caller then creates q->qp on it, for `size` work requests. */
int ibex_verbs_tx_cq_create(struct ibex_verbs_txq *q, uint32_t size);

/* Operations of struct ibex_txq_ops. */
void ibex_verbs_txq_destroy(struct ibex_txq *txq);
int ibex_verbs_txq_start(struct ibex_txq *txq);

/* Wait a bounded time for the packets in flight to be sent, and then flush the QP. */
void ibex_verbs_tx_drain(struct ibex_verbs_txq *q);

/*
 * Flush the QP to learn which packets it has sent, and free none. Call this before a reset of the
 * QP, in which the provider removes its completions.
 */
void ibex_verbs_tx_flush(struct ibex_verbs_txq *q);

/* The end of a stop: undo the start, and free and count what the reset QP has not sent. */
void ibex_verbs_tx_finish_stop(struct ibex_verbs_txq *q);

uint16_t ibex_verbs_tx(struct ibex_verbs_txq *q, struct rte_mbuf **packets, uint16_t count,
		       ibex_verbs_prepare_fn prepare);

/* Post the work requests that ibex_verbs_tx_track() has just taken, or fail the queue. */
void ibex_verbs_tx_post(struct ibex_verbs_txq *q, struct ibv_send_wr *requests, unsigned int count);

struct ibex_tx_ring_info ibex_verbs_tx_describe(const struct ibex_txq *txq);

/* The ethdev operations. */
int ibex_verbs_tx_cleanup(void *txq, uint32_t most);
int ibex_verbs_tx_descriptor_status(void *txq, uint16_t offset);

/* Add the SGEs of a checked packet, but for `skip` bytes. Returns as ibex_tx_build_sg_list(). */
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

/* How many packets the queue may take. Software TSO can fill more than its descriptors. */
static inline uint32_t
ibex_verbs_tx_avail(const struct ibex_verbs_txq *q)
{
	return RTE_MAX((int32_t)(q->txq.queue.descriptors - (q->head - q->tail)), 0);
}

/* The header that belongs to the next work request. */
static inline struct ibex_tx_header *
ibex_verbs_tx_header(const struct ibex_verbs_txq *q)
{
	return &q->headers[q->head & (q->size - 1)];
}

/* Add the SGE of the first bytes of that header. */
static inline void
ibex_verbs_tx_add_header(struct ibex_verbs_txq *q, struct ibv_send_wr *request, uint16_t length)
{
	struct ibex_mr_cache *cache = &q->txq.queue.mr_cache;
	const uintptr_t address = (uintptr_t)ibex_verbs_tx_header(q)->bytes;

	/* This cannot fail: the heap is registered, and a header lies within one page. */
	ibex_mr_covers(cache, address, length);
	request->sg_list[request->num_sge++] =
		(struct ibv_sge){address, length, rte_be_to_cpu_32(cache->lkey)};
}

/* Enter a work request of an array into the ring. Its completion frees `packet`, if not NULL. */
static inline void
ibex_verbs_tx_track(struct ibex_verbs_txq *q, struct ibv_send_wr *request, struct rte_mbuf *packet)
{
	request->wr_id = q->head;
	request->next = request + 1;
	q->packets[q->head & (q->size - 1)] = packet;
	IBEX_WRITE_ONCE(q->head, q->head + 1);
}

static inline struct ibex_verbs_rxq *
ibex_verbs_rxq_of(struct ibex_rxq *rxq)
{
	return container_of(rxq, struct ibex_verbs_rxq, elts.rxq);
}

static inline struct ibex_verbs_txq *
ibex_verbs_txq_of(struct ibex_txq *txq)
{
	return container_of(txq, struct ibex_verbs_txq, txq);
}

#endif /* IBEX_VERBS_H */
