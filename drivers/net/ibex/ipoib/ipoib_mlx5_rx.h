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
 * - The CQ has an entry for each WQE. Both may be longer than the queue: see ipoib_queue.c.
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

/* The fast loop of an underlay shares what follows. */

/* The shortest datagram, and its frame, that has all the bytes which ipoib_is_fast_path() reads. */
#define MIN_FAST_LENGTH (IPOIB_RX_PREFIX + IPOIB_FAST_PATH_BYTES)
#define MIN_FAST_FRAME (uint32_t)(MIN_FAST_LENGTH - IPOIB_GRH_TO_FRAME)

static __rte_always_inline bool
has_grh(const struct cqe *cqe)
{
	return (cqe->flags_source_qpn & RTE_BE32(CQE_HAS_GRH)) != 0;
}

static __rte_always_inline bool
is_received(const struct cqe *cqe, uint8_t owner)
{
	if (unlikely(!ibex_cqe_is_ok_uncompressed(ibex_cqe_op_own(cqe), owner)))
		return false;
	rte_io_rmb();
	return true;
}

static __rte_always_inline ipoib_key_t
lid_key(const struct cqe *cqe)
{
	return ipoib_unresolved_key_be(cqe->source_lid, cqe->flags_source_qpn);
}

/* Find the sender of a packet without a GRH. Returns false if receive_one() must take it. */
static __rte_always_inline bool
find_by_lid(struct ipoib_table *table, const struct cqe *cqe, struct ipoib_path **path)
{
	return likely(!has_grh(cqe) && ipoib_table_try_path(table, lid_key(cqe), path) &&
		      ipoib_path_use_for_rx(*path));
}

static __rte_always_inline ipoib_address_t
source_address(const struct cqe *cqe, const struct ipoib_grh *grh)
{
	return ipoib_address(&grh->sgid, rte_be_to_cpu_32(cqe->flags_source_qpn) & CQE_QPN_MASK);
}

/* The same with a GRH. Whether the neighbour's LID is verified does not matter then. */
static __rte_always_inline bool
find_by_gid(struct ipoib_table *table, const struct cqe *cqe, const struct ipoib_grh *grh,
	    struct ipoib_path **path)
{
	ipoib_address_t address;
	ipoib_index_t index;

	if (unlikely(!has_grh(cqe)))
		return false;
	address = source_address(cqe, grh);
	index = ipoib_table_find_sender(table, &address);
	if (unlikely(index == 0))
		return false;
	*path = &table->paths[index];
	ipoib_path_mark_used(*path);
	return true;
}

static __rte_always_inline ipoib_key_t
own_mac(const struct ipoib *ipoib)
{
	return __atomic_load_n(&ipoib->local_macs[0], __ATOMIC_RELAXED);
}

/*
 * An Ethernet header, as the last 14 bytes of a vector whose first two land on the GRH. A key has
 * its MAC in its last six bytes, so the destination is in its place already.
 */
static __rte_always_inline vec16_t
ipv4_header(ipoib_key_t destination, ipoib_key_t source)
{
	const uint64_t ether_type = (uint64_t)rte_le_to_cpu_16(RTE_BE16(RTE_ETHER_TYPE_IPV4))
				    << RTE_ETHER_ADDR_LEN * CHAR_BIT;

	return (vec16_t){rte_cpu_to_le_64(destination),
			 rte_cpu_to_le_64(source >> IPOIB_KEY_SHIFT | ether_type)};
}

/* Write the Ethernet header and the packet type. Returns false if receive_one() must take it. */
static __rte_always_inline bool
make_frame(struct rte_mbuf *mbuf, struct ipoib_grh *grh, vec16_t header, vec16_t ipv4)
{
	uint8_t *ip = (uint8_t *)grh + IPOIB_RX_PREFIX;
	const struct ipoib_header *start = (const void *)(grh + 1);
	struct rte_ether_hdr *ether = (void *)(ip - sizeof(*ether));

	if (likely(start->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))) {
		if (unlikely(!ipoib_is_fast_path(RTE_BE16(RTE_ETHER_TYPE_IPV4), ip)))
			return false;
		vec16_store(ip - sizeof(header), header);
		vec16_store(&mbuf->packet_type, ipv4);
		return true;
	}
	/* Without this, GCC would prepare for IPv6 in registers, at a cost to IPv4. */
	rte_compiler_barrier();
	if (unlikely(start->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV6) ||
		     !ipoib_is_fast_path(RTE_BE16(RTE_ETHER_TYPE_IPV6), ip)))
		return false;
	vec16_store(&mbuf->packet_type, ipv4);
	mbuf->packet_type = ipoib_packet_type(RTE_BE16(RTE_ETHER_TYPE_IPV6));
	vec16_store(ip - sizeof(header), header);
	ether->ether_type = RTE_BE16(RTE_ETHER_TYPE_IPV6);
	return true;
}

static inline struct ipoib_completion
completion_of(const struct cqe *cqe)
{
	return (struct ipoib_completion){
		.local_qpn = rte_be_to_cpu_32(cqe->opcode_qpn) & CQE_QPN_MASK,
		.source_qpn = rte_be_to_cpu_32(cqe->flags_source_qpn) & CQE_QPN_MASK,
		.source_lid = rte_be_to_cpu_16(cqe->source_lid),
		.has_grh = has_grh(cqe),
	};
}

static inline bool
is_lost_packet(const struct cqe *cqe)
{
	return !ibex_cqe_is_error(cqe) || cqe->syndrome != MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
}

/*
 * Take any CQE, and set *frame if it yields one. Returns false if the burst should end, for lack of
 * mbufs or after an error.
 */
bool ipoib_mlx5_receive_one(struct ipoib_mlx5_rxq *q, const struct cqe *cqe,
			    struct rte_mbuf **frame);

/* Point the scatter list of a WQE, which has `size` bytes, to its buffers. */
void ipoib_mlx5_write_sges(struct ibex_rx_elts *elts, uint32_t wqe_index,
			   struct mlx5_wqe_data_seg *segs, size_t size);

/* Add the CQEs that wait in a CQ to `occupancy`, until it has `enough` or is full. */
struct ibex_rx_occupancy ipoib_mlx5_count_cqes(struct ibex_cq cq,
					       struct ibex_rx_occupancy occupancy, uint32_t enough);

/* Add a batch of mbufs to a cache that has fewer, if the fast loop can use them. */
void ipoib_mlx5_refill_cache(struct ipoib_mlx5_rxq *q);

struct ibex_rx_burst ipoib_mlx5_select_rx_burst(const struct ibex_port *port);

#endif /* IPOIB_MLX5_RX_H */
