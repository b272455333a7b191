/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The direct Rx queue of IPoIB: a CQ, and an SRQ that several of the port's QPs share.
 *
 * An SRQ is not a ring but a linked list in an array of WQEs. A CQE gives the index of its WQE in
 * wqe_counter, and WQEs of different QPs may complete in any order. The doorbell record counts the
 * WQEs that have ever been posted. mlx5_post_srq_recv() in rdma-core's srq.c is the reference.
 *
 * These hold between bursts:
 * - WQE i points to the mbufs at index i of `elts`, and always has mbufs. A packet is delivered
 *   only once its replacement is at hand; otherwise its CQE stays in the CQ.
 * - All WQEs but one are posted or completed. The adapter reads a WQE's link when it takes the WQE,
 *   so the last posted one must already link to a successor: the `spare`. To consume a CQE, the
 *   burst links the spare to the completed WQE, posts the spare, and makes the completed one the
 *   new spare.
 * - The buffers of a WQE hold the longest datagram of any MTU, because a longer packet than its WQE
 *   would put the QP in error. What exceeds the mbufs lands in the overflow buffer.
 * - The CQ has an entry for each WQE. Both have the greatest size: see ipoib_queue.c.
 */

#ifndef IPOIB_MLX5_RX_H
#define IPOIB_MLX5_RX_H

#include "ipoib_mlx5.h"

/* The parts of flags_rqpn in struct mlx5_cqe64, as rdma-core's providers/mlx5/cq.c reads them. */
#define CQE_QPN_MASK 0xffffffU
#define CQE_HAS_GRH 0x30000000U

/* A WQE of the SRQ. Both segment types are from rdma-core's mlx5dv.h. */
struct srq_wqe {
	struct mlx5_wqe_srq_next_seg link;
	struct mlx5_wqe_data_seg sges[];
};

struct ipoib_mlx5_rxq {
	struct ibex_rx_elts elts;

	struct ibex_cq cq;
	void *wqes;
	size_t wqe_size;
	uint16_t spare;
	uint16_t posted; /* The doorbell record's count of WQEs, which wraps at 16 bits. */
	volatile rte_be32_t *dbrec;

	/*
	 * From an mbuf to its GRH. If this is constant and the pool has one lkey, a refill writes
	 * only the address of a WQE. Otherwise it is 0, `mbuf_cache` stays empty, and the fast loop
	 * takes nothing.
	 */
	uintptr_t buffer_offset;
	struct rx_rearm rearm; /* the mbuf fields of a new IPv4 frame */
	struct cqe error; /* the CQE that failed the queue */

	/* Free mbufs for the fast loop. They are the last `cached` of the array. */
	unsigned int cached;
	struct rte_mbuf *mbuf_cache[2 * RX_REFILL_BATCH];

	/*
	 * The queue needs the WQEs below `wanted`. No command takes a WQE back from an SRQ, so the
	 * `surplus` ones that an earlier and longer queue has posted leave only as they complete.
	 */
	uint32_t wanted;
	uint32_t surplus;
	uintptr_t later_offset; /* buffer_offset, once there is no surplus */
	bool in_ring[IBEX_MAX_DESCRIPTORS]; /* The WQE is posted, completed or the spare. */

	struct ipoib_rxq common;
};

static __rte_always_inline struct srq_wqe *
wqe_at(const struct ipoib_mlx5_rxq *q, size_t wqe_index)
{
	return RTE_PTR_ADD(q->wqes, wqe_index * q->wqe_size);
}

static __rte_always_inline struct rte_mbuf **
first_cached(struct ipoib_mlx5_rxq *q)
{
	return &q->mbuf_cache[RTE_DIM(q->mbuf_cache) - q->cached];
}

/*
 * The CQ has one entry for each WQE, so it cannot overrun if its consumer index is updated first.
 */
static inline void
update_dbrecs(const struct ipoib_mlx5_rxq *q)
{
	ibex_cq_update_ci(&q->cq);
	rte_io_wmb();
	*q->dbrec = rte_cpu_to_be_32(q->posted);
}

/*
 * Take any CQE, and set *frame if it yields one. Returns false if the burst should end, for lack of
 * mbufs or after an error.
 */
bool ipoib_mlx5_receive_one(struct ipoib_mlx5_rxq *q, const struct cqe *cqe,
			    struct rte_mbuf **frame);

struct ibex_rx_burst ipoib_mlx5_select_rx_burst(const struct ibex_port *port);

#endif /* IPOIB_MLX5_RX_H */
