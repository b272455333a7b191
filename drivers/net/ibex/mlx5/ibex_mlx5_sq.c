/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * An mlx5 send queue outside the posting of WQEs: completions, freeing mbufs, recovery, and the
 * operations that all link types share. ibex_mlx5_sq.h describes the rings.
 */

#include <unistd.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "ibex_mlx5_sq.h"
#include "port/ibex_mp.h"
#include "port/ibex_raw.h"

volatile uint64_t *ibex_doorbells[RTE_MAX_ETHPORTS * IBEX_MAX_QUEUES];

/* Record where the doorbell register is: in this process, and in the uverbs file for others. */
static void
set_doorbell(struct ibex_txq *txq, void *address, off_t page_offset)
{
	const struct ibex_port *port = txq->queue.port;

	txq->doorbell_index = port->data->port_id * IBEX_MAX_QUEUES + txq->queue.index;
	ibex_doorbells[txq->doorbell_index] = address;
	txq->queue.ctrl->doorbell_page = page_offset;
	__atomic_store_n(&txq->queue.ctrl->doorbell_offset, (uintptr_t)address % getpagesize(),
			 __ATOMIC_RELEASE);
	if (port->queues_shared)
		ibex_mp_sync_secondaries(port);
}

int
ibex_sq_create_cq(struct ibex_sq *sq, uint32_t wqebbs)
{
	struct ibex_queue *queue = &sq->txq.queue;
	/*
	 * Each mbuf takes at least one WQE segment, which bounds the completions that the threshold
	 * causes. The spare entries are for the two halves of the ring, a NOP and an error.
	 */
	const unsigned int spare_completions = 8;

	sq->packet_mask = queue->descriptors - 1;
	sq->completion_threshold = RTE_MIN(MBUFS_PER_COMPLETION, queue->descriptors / 4U);
	return ibex_cq_create(queue, &sq->cq,
			      wqebbs * WQEBB_SEGS / sq->completion_threshold + spare_completions,
			      NULL);
}

int
ibex_sq_map(struct ibex_sq *sq)
{
	struct ibex_queue *queue = &sq->txq.queue;
	struct mlx5dv_qp ring = {.comp_mask = MLX5DV_QP_MASK_UAR_MMAP_OFFSET};
	struct mlx5dv_obj object = {.qp = {.in = sq->qp, .out = &ring}};
	int error = mlx5dv_init_obj(&object, MLX5DV_OBJ_QP);

	if (error != 0)
		return PORT_ERROR(queue->port, error, "map Tx queue %u", queue->index);
	sq->segs = ring.sq.buf;
	sq->wqebb_mask = ring.sq.wqe_cnt - 1;
	sq->qpn_shifted = sq->qp->qp_num << WQE_QPN_SHIFT;
	sq->dbrec = &ring.dbrec[MLX5_SND_DBR];
	set_doorbell(&sq->txq, ring.bf.reg, ring.uar_mmap_offset);
	return 0;
}

/* Empty the CQ, and move wqebb_tail past the WQEs that were sent. This frees no mbuf. */
static void
read_completions(struct ibex_sq *sq)
{
	if (sq->cq.verbs == NULL || sq->packets == NULL)
		return;
	for (const struct cqe *cqe; (cqe = ibex_cq_peek(&sq->cq)) != NULL; sq->cq.index++) {
		const uint16_t wqebb = rte_be_to_cpu_16(cqe->wqe_counter);

		if (sq->rest_is_unsent)
			continue;
		sq->rest_is_unsent = ibex_cqe_is_error(cqe);
		sq->wqebb_tail = sq->rest_is_unsent ? wqebb : ibex_sq_wqebb_after(sq, cqe);
	}
	ibex_cq_update_ci(&sq->cq);
}

void
ibex_sq_destroy(struct ibex_txq *txq)
{
	struct ibex_sq *sq = ibex_sq_of(txq);

	if (sq->qp != NULL)
		ibex_qp_destroy(sq->qp);
	sq->qp = NULL;
	read_completions(sq);
	ibex_cq_destroy(&sq->cq);
}

static inline void
write_sg_list(struct ibex_sq *sq, const struct ibex_sg_list *list, unsigned int ds)
{
	for (unsigned int i = 0; i < list->count; i++)
		mlx5dv_set_data_seg(&ibex_sq_seg(sq, ds + i)->data, list->sges[i].length,
				    list->sges[i].lkey, list->sges[i].addr);
}

void
ibex_sq_post_part(struct ibex_sq *sq, const struct ibex_sg_list *list, unsigned int ds)
{
	write_sg_list(sq, list, ds);
	ibex_sq_commit(sq, MLX5_OPCODE_SEND, ds + list->count, 0);
}

void
ibex_sq_post_sg_list(struct ibex_sq *sq, uint8_t opcode, struct rte_mbuf *packet,
		     const struct ibex_sg_list *list, unsigned int ds)
{
	write_sg_list(sq, list, ds);
	sq->packets[sq->packet_head & sq->packet_mask] = packet;
	ibex_sq_commit(sq, opcode, ds + list->count, 1);
	sq->unsignalled_mbufs += RTE_MAX(list->count, 1U) - 1;
	ibex_sq_use_slow_free(sq, packet);
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, 1);
	ibex_queue_count(&sq->txq.queue, IBEX_BYTES, packet->pkt_len);
}

/* Free the packets before `end`. */
static inline void
free_packets(struct ibex_sq *sq, uint16_t end)
{
	while (sq->packet_tail != end) {
		unsigned int first = sq->packet_tail & sq->packet_mask;
		unsigned int count = RTE_MIN((unsigned int)(uint16_t)(end - sq->packet_tail),
					     sq->packet_mask + 1 - first);

		if (likely(sq->slow_free_count == 0)) {
			rte_mempool_put_bulk(sq->pool, (void **)&sq->packets[first], count);
		} else {
			count = RTE_MIN(count, (unsigned int)sq->slow_free_count);
			rte_pktmbuf_free_bulk(&sq->packets[first], count);
			sq->slow_free_count -= count;
		}
		IBEX_WRITE_ONCE(sq->packet_tail, sq->packet_tail + count);
	}
}

/* Free the WQEs before this WQEBB, which the adapter has executed, and their packets. */
static inline void
retire_before(struct ibex_sq *sq, uint16_t wqebb)
{
	sq->wqebb_tail = wqebb;
	free_packets(sq, sq->wqe_info[wqebb & sq->wqebb_mask].first_packet);
}

static inline const union wqe_seg *
wqe_at(const struct ibex_sq *sq, uint16_t wqebb)
{
	return &sq->segs[(wqebb & sq->wqebb_mask) * WQEBB_SEGS];
}

void
ibex_sq_complete(struct ibex_sq *sq)
{
	const struct cqe *cqe;

	while ((cqe = ibex_cq_peek(&sq->cq)) != NULL) {
		sq->cq.index++;
		if (unlikely(ibex_cqe_is_error(cqe))) {
			retire_before(sq, rte_be_to_cpu_16(cqe->wqe_counter));
			sq->error = *cqe;
			sq->rest_is_unsent = true;
			ibex_queue_fail(&sq->txq.queue);
			break;
		}
		retire_before(sq, ibex_sq_wqebb_after(sq, cqe));
	}
	ibex_cq_update_ci(&sq->cq);
}

void
ibex_sq_complete_all(struct ibex_sq *sq)
{
	ibex_sq_poll(sq);
	retire_before(sq, sq->wqebb_tail);
}

/* Empty both rings of a QP that has been reset. `reason` counts the packets that were not sent. */
static void
rings_reset(struct ibex_sq *sq, enum ibex_queue_counter reason)
{
	read_completions(sq);
	retire_before(sq, sq->wqebb_tail);
	ibex_queue_count(&sq->txq.queue, sq->rest_is_unsent ? reason : IBEX_TX_UNCONFIRMED,
			 (uint16_t)(sq->packet_head - sq->packet_tail));
	sq->rest_is_unsent = false;
	free_packets(sq, sq->packet_head);
	sq->wqebb_head = 0;
	sq->wqebb_tail = 0;
	sq->wqebb_at_doorbell = 0;
	sq->wqebb_signalled = 0;
	sq->unsignalled_mbufs = 0;
	sq->wqe_info[0].first_packet = sq->packet_head;
}

bool
ibex_sq_resume(struct ibex_sq *sq)
{
	struct ibex_queue *queue = &sq->txq.queue;
	enum ibex_queue_state state = ibex_txq_refresh(&sq->txq);

	if (state != IBEX_QUEUE_RESTARTED)
		return state == IBEX_QUEUE_RUNNING;
	rings_reset(sq, IBEX_COMPLETION_ERRORS);
	ibex_queue_recovered(queue);
	return true;
}

/*
 * If the latest WQEs requested no completion, post a NOP that does. This waits until no other
 * completion is due, because the CQ has space for only one NOP's, and an overrun is fatal to a CQ.
 */
static void
request_completion(struct ibex_sq *sq)
{
	if (sq->wqebb_signalled == sq->wqebb_tail && sq->wqebb_signalled != sq->wqebb_head &&
	    ibex_sq_avail_wqebbs(sq) > 0) {
		ibex_sq_commit(sq, MLX5_OPCODE_NOP, 1, 0);
		ibex_sq_signal_last(sq);
		ibex_sq_ring_doorbell(sq);
	}
}

/*
 * Retire the WQEs before this WQEBB. If that would move packet_tail more than `most` beyond
 * `start`, it only frees packets up to there, and returns false.
 */
static bool
retire_at_most(struct ibex_sq *sq, uint16_t wqebb, uint16_t start, uint32_t most)
{
	const uint16_t sent = sq->wqe_info[wqebb & sq->wqebb_mask].first_packet - start;

	/* The difference wraps if an earlier call has freed some packets of later WQEs. */
	if (sent > IBEX_MAX_DESCRIPTORS)
		return true;
	if (most != 0 && sent > most) {
		free_packets(sq, start + most);
		return false;
	}
	retire_before(sq, wqebb);
	return true;
}

int
ibex_sq_cleanup(void *txq, uint32_t most)
{
	struct ibex_sq *sq = txq;
	uint16_t start = sq->packet_tail;
	const struct cqe *cqe;

	if (!ibex_sq_is_ready(sq))
		return 0;
	if (!retire_at_most(sq, sq->wqebb_tail, start, most))
		return most;
	/* A CQE stays in the CQ until all of its packets are freed, so a later call finds it. */
	while ((cqe = ibex_cq_peek(&sq->cq)) != NULL && !ibex_cqe_is_error(cqe) &&
	       retire_at_most(sq, ibex_sq_wqebb_after(sq, cqe), start, most))
		sq->cq.index++;
	ibex_cq_update_ci(&sq->cq);
	if (cqe != NULL && ibex_cqe_is_error(cqe))
		ibex_sq_complete(sq);
	else
		request_completion(sq);
	return (uint16_t)(sq->packet_tail - start);
}

int
ibex_sq_descriptor_status(void *txq, uint16_t offset)
{
	struct ibex_sq *sq = txq;

	if (offset >= sq->txq.queue.descriptors)
		return -EINVAL;
	if (!ibex_sq_is_ready(sq))
		return RTE_ETH_TX_DESC_UNAVAIL;
	if (offset >= ibex_sq_avail_packets(sq))
		ibex_sq_cleanup(sq, 0);
	return offset < ibex_sq_avail_packets(sq) ? RTE_ETH_TX_DESC_DONE : RTE_ETH_TX_DESC_FULL;
}

/* Returns whether the ring emptied, or an error CQE arrived, before the timeout. */
static bool
await_completions(struct ibex_sq *sq)
{
	for (unsigned int waited_us = 0; waited_us < IBEX_TX_DRAIN_TIMEOUT_US;
	     waited_us += IBEX_TX_DRAIN_POLL_US) {
		ibex_sq_poll(sq);
		if (ibex_queue_state(&sq->txq.queue) != IBEX_QUEUE_RUNNING ||
		    sq->wqebb_tail == sq->wqebb_head)
			return true;
		request_completion(sq);
		rte_delay_us_sleep(IBEX_TX_DRAIN_POLL_US);
	}
	return false;
}

/* Wait a bounded time for the packets in flight, then reset the QP and free them all. */
static void
drain(struct ibex_sq *sq)
{
	struct ibex_queue *queue = &sq->txq.queue;
	bool failed;

	/* The QP is missing if a rebuild has failed. */
	if (sq->qp == NULL) {
		rings_reset(sq, IBEX_COMPLETION_ERRORS);
		return;
	}
	if (ibex_queue_state(queue) == IBEX_QUEUE_RUNNING && !ibex_port_is_removed(queue->port) &&
	    !await_completions(sq)) {
		/* The link may be paused. A flush shows exactly which WQEs the adapter has sent. */
		if (ibex_qp_halt(sq->qp, IBV_QPS_ERR) == 0)
			await_completions(sq);
		failed = false;
	} else {
		failed = ibex_queue_state(queue) != IBEX_QUEUE_RUNNING;
	}
	/* A reset without a flush could lose the SRQ's WQEs that the QP is filling. */
	if (sq->qp->srq != NULL && sq->qp->state != IBV_QPS_RESET)
		ibex_qp_halt(sq->qp, IBV_QPS_ERR);
	ibex_qp_halt(sq->qp, IBV_QPS_RESET);
	rings_reset(sq, failed ? IBEX_COMPLETION_ERRORS : IBEX_STOP_DISCARDS);
}

int
ibex_sq_start(struct ibex_txq *txq)
{
	struct ibex_sq *sq = ibex_sq_of(txq);
	struct ibex_queue *queue = &txq->queue;
	const size_t packets_size = queue->descriptors * sizeof(*sq->packets);
	const size_t info_size = (sq->wqebb_mask + 1U) * sizeof(*sq->wqe_info);

	sq->packets = rte_zmalloc_socket("ibex_sq", packets_size + info_size, RTE_CACHE_LINE_SIZE,
					 queue->ctrl->socket);
	if (sq->packets == NULL)
		return PORT_NO_MEMORY(queue->port, "a Tx queue");
	sq->wqe_info = RTE_PTR_ADD(sq->packets, packets_size);
	IBEX_WRITE_ONCE(sq->packet_head, 0);
	IBEX_WRITE_ONCE(sq->packet_tail, 0);
	rings_reset(sq, IBEX_STOP_DISCARDS);
	return 0;
}

void
ibex_sq_stop(struct ibex_txq *txq)
{
	struct ibex_sq *sq = ibex_sq_of(txq);

	drain(sq);
	rte_free(sq->packets);
	sq->packets = NULL;
}

void
ibex_sq_log_error(const struct ibex_sq *sq)
{
	const struct ibex_queue *queue = &sq->txq.queue;
	uint16_t wqebb = rte_be_to_cpu_16(sq->error.wqe_counter);
	const uint8_t *bytes = (const uint8_t *)wqe_at(sq, wqebb);
	char dump[2 * MLX5_SEND_WQE_BB + 1];

	for (unsigned int i = 0; i < MLX5_SEND_WQE_BB; i++)
		snprintf(&dump[2 * i], 3, "%02x", bytes[i]);
	PORT_LOG(WARNING, queue->port,
		 "restarting Tx queue %u: %s (syndrome 0x%02x, vendor 0x%02x) in WQE %u: %s",
		 queue->index, ibex_cqe_syndrome_name(sq->error.syndrome), sq->error.syndrome,
		 sq->error.vendor_syndrome, wqebb, dump);
}

struct ibex_tx_ring_info
ibex_sq_describe(const struct ibex_txq *txq)
{
	const struct ibex_sq *sq = container_of(txq, const struct ibex_sq, txq);
	const uint16_t tail = __atomic_load_n(&sq->packet_tail, __ATOMIC_ACQUIRE);

	return (struct ibex_tx_ring_info){
		.qpn = sq->qp->qp_num,
		.cq_entries = sq->cq.size,
		.wqebbs = sq->wqebb_mask + 1,
		.in_flight = __atomic_load_n(&sq->packet_head, __ATOMIC_RELAXED) - tail,
	};
}
