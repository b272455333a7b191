/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The WQEs of IPoIB's direct Tx burst, and the batches of its fast path.
 *
 * Each datagram is one UD send WQE. The segment types are those of rdma-core's mlx5dv.h:
 *
 *    WQEBB 0   control segment; address vector, of three segments (mlx5_wqe_datagram_seg)
 *    WQEBB 1   inline data segment with the IPoIB header; up to three data segments
 *    ...       further data segments
 *
 * The data segments start after the Ethernet header. The burst never writes to a frame, which may
 * be shared: headers that an offload changes follow the IPoIB header in the inline segment.
 */

#ifndef IPOIB_MLX5_TX_H
#define IPOIB_MLX5_TX_H

#include "ipoib_mlx5.h"
#include "ipoib_tx.h"
#include "pkt/ibex_sum.h"

/* The segments that precede the data segments. */
#define UD_HEADER_SEGS (WQEBB_SEGS + 1)
#define UD_WQEBBS 2U
#define UD_WQE_SEGS (UD_WQEBBS * WQEBB_SEGS)

/* An inline data segment has its byte count, and then the bytes. */
#define INLINE_SEGS(bytes) WQE_SEGS(sizeof(rte_be32_t) + (bytes))

#define MIN_FAST_LENGTH (RTE_ETHER_HDR_LEN + IPOIB_FAST_PATH_BYTES)
#define MAX_BATCH 64U

/*
 * Consecutive WQEs of two WQEBBs, which wrap neither ring. A batch is written in two steps. Packing
 * checks each frame, writes its second WQEBB and its wqe_info, and stores its mbuf. Addressing
 * looks the destinations up, and writes the first WQEBBs.
 */
struct ud_batch {
	union wqe_seg *wqes;
	struct wqe_info *infos;
	struct rte_mbuf **stored;
	const uint8_t **frames; /* with room for MAX_BATCH */

	/* The results of packing. */
	unsigned int count;
	uint32_t bytes;
	bool needs_slow_free; /* Some mbuf cannot go straight back to the queue's pool. */
	bool has_several_macs;
};

/*
 * Pack an empty batch with unicast IPv4 frames, four at a time, as long as all four can take the
 * fast path. `wanted` is at least 4.
 */
void ipoib_mlx5_tx_pack_avx2(const struct ibex_sq *sq, const struct ipoib_table *table,
			     struct ud_batch *batch, struct rte_mbuf *const *packets,
			     unsigned int wanted);

/*
 * Post a frame with its checksums. Returns false, and has done nothing, unless it is a usual one.
 */
bool ipoib_mlx5_tx_post_checksummed(struct ibex_sq *sq, struct ipoib *ipoib, struct rte_mbuf *mbuf);

/* Post, drop or divert any frame. Returns false if the burst must not take it yet. */
bool ipoib_mlx5_tx_post_one(struct ibex_sq *sq, struct rte_mbuf *packet);

/* Log and clear the error of a failed queue. Returns false while a burst still uses the queue. */
bool ipoib_mlx5_txq_begin_restart(struct ibex_txq *txq);

/* Operations of struct ibex_txq_ops. */
int ipoib_mlx5_txq_cleanup(void *txq, uint32_t most);
int ipoib_mlx5_txq_descriptor_status(void *txq, uint16_t offset);
struct ibex_tx_burst ipoib_mlx5_tx_select_burst(const struct ibex_port *port);

static __rte_always_inline ipoib_key_t
ud_destination(const uint8_t *frame)
{
	rte_le64_t start;

	memcpy(&start, frame, sizeof(start));
	return rte_le_to_cpu_64(start) << IPOIB_KEY_SHIFT;
}

static __rte_always_inline void
ud_prefetch_destination(const struct ipoib_table *table, const uint8_t *frame)
{
	__builtin_prefetch(&table->map[ipoib_map_hash(ud_destination(frame))]);
}

static __rte_always_inline rte_be16_t
ud_ether_type(const uint8_t *frame)
{
	return ibex_load16(frame + offsetof(struct rte_ether_hdr, ether_type));
}

/* By how much a frame of the fast path may be longer than the shortest. */
static __rte_always_inline uint32_t
ud_length_range(const struct ibex_sq *sq)
{
	return __atomic_load_n(&sq->txq.max_length, __ATOMIC_RELAXED) - MIN_FAST_LENGTH;
}

/* Whether a frame is unicast IP that needs no translation, and lies in the cached MR. */
static __rte_always_inline bool
ud_frame_is_fast(const struct ibex_sq *sq, struct ipoib *ipoib, const uint8_t *frame,
		 uint32_t length, uint32_t length_range)
{
	const struct ibex_mr_cache *cache = &sq->txq.queue.mr_cache;

	/* Values below the lower limit wrap to huge ones, so each comparison tests a range. */
	if (unlikely(length - (uint32_t)MIN_FAST_LENGTH > length_range ||
		     (uintptr_t)frame - cache->start >= cache->safe_length ||
		     (frame[0] & RTE_ETHER_GROUP_ADDR) != 0 ||
		     !ipoib_is_fast_path(ud_ether_type(frame), frame + RTE_ETHER_HDR_LEN)))
		return false;
	if (ud_ether_type(frame) == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return true;
	if (unlikely(length < RTE_ETHER_HDR_LEN + sizeof(struct rte_ipv6_hdr)))
		return false;
	ipoib_note_ipv6_source(ipoib, frame + RTE_ETHER_HDR_LEN);
	return true;
}

/* One descriptor stays free, so that the CQ has room for an error besides a CQE for each packet. */
static __rte_always_inline unsigned int
ud_avail_packets(const struct ibex_sq *sq)
{
	return ibex_sq_avail_packets(sq) - 1;
}

static __rte_always_inline bool
ud_has_room(const struct ibex_sq *sq, unsigned int wqebbs)
{
	return wqebbs <= ibex_sq_avail_wqebbs(sq) && ud_avail_packets(sq) > 0;
}

/*
 * The inline data segment of a WQE without offloads: its byte count, the EtherType, and the two
 * reserved bytes of the IPoIB header. Both fields are big-endian, and the conversions only place
 * them.
 */
static __rte_always_inline rte_le64_t
ud_inline_header(rte_be16_t ether_type)
{
	const uint64_t size =
		rte_le_to_cpu_32(RTE_BE32(MLX5_INLINE_SEG | sizeof(struct ipoib_header)));

	return rte_cpu_to_le_64((uint64_t)rte_le_to_cpu_16(ether_type) << 32 | size);
}

#endif /* IPOIB_MLX5_TX_H */
