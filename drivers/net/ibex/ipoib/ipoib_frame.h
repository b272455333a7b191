/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * What the bursts of both datapaths share, to turn datagrams into frames and back.
 *
 * The adapter writes a datagram as 40 bytes for a GRH, the IPoIB header of 4, and the payload. It
 * is placed so that the payload begins 4 bytes after the headroom. The Ethernet header then
 * overwrites the IPoIB header and the end of the GRH, and the payload never moves:
 *
 *           IPOIB_GRH_OFFSET                RTE_PKTMBUF_HEADROOM
 *           |                               |
 *   before  | GRH, 40                       | IPoIB, 4 | payload
 *   after   | metadata, 30      | Ethernet, 14         | payload
 *                               |
 *                               IPOIB_FRAME_OFFSET
 */

#ifndef IPOIB_FRAME_H
#define IPOIB_FRAME_H

#include "ipoib.h"
#include "pkt/ibex_pkt.h"

/*
 * A received frame starts this far inside the headroom. The frame of a 2,048-byte datagram then
 * fits a default mbuf, and that of a 4,096-byte one fits two.
 */
#define IPOIB_BORROWED_HEADROOM (RTE_ETHER_HDR_LEN - sizeof(struct ipoib_header))
#define IPOIB_FRAME_OFFSET (RTE_PKTMBUF_HEADROOM - IPOIB_BORROWED_HEADROOM)
#define IPOIB_GRH_TO_FRAME (IPOIB_RX_PREFIX - RTE_ETHER_HDR_LEN)
#define IPOIB_GRH_OFFSET (IPOIB_FRAME_OFFSET - IPOIB_GRH_TO_FRAME)

static_assert(RTE_PKTMBUF_HEADROOM >= sizeof(struct ipoib_grh), "the GRH must fit the headroom");

/* The metadata of a received packet on the slow path. It lies where the GRH began. */
struct ipoib_rx_meta {
	struct ipoib_sender sender;
	uint32_t since_ms; /* when it began to wait for the SA to verify its sender */
	uint8_t counter; /* The control thread's result: IBEX_PACKETS, or the drop counter. */
} __attribute__((packed));

static_assert(sizeof(struct ipoib_rx_meta) <= IPOIB_GRH_TO_FRAME, "it must end before the frame");

/* The metadata of a Tx frame's copy on the slow path. It lies in the mbuf's private area. */
struct ipoib_tx_meta {
	/* The Tx queue whose counters the frame belongs in. */
	struct ibex_queue *origin;
	uint32_t since_ms; /* when it entered the pending queue */
	uint32_t frame_length; /* before translation */
	/* Its destination, and the generation of that table entry. */
	ipoib_index_t index;
	uint16_t generation;
};

/* What the adapter reports of a received packet, on any datapath. */
struct ipoib_completion {
	uint32_t local_qpn;
	uint32_t source_qpn;
	uint16_t source_lid;
	bool has_grh;
	bool checksums_ok; /* The adapter has verified the IP checksum, and that of TCP or UDP. */
};

/* How many mbufs a received packet may take. */
uint16_t ipoib_rx_segments(const struct ibex_rxq *rxq);

/*
 * Turn an mbuf that starts at its GRH into a frame. Returns NULL if the packet was dropped or went
 * to the slow path. The caller is inside an RCU read section, and counts what it delivers.
 */
struct rte_mbuf *ipoib_rx_frame(struct ipoib_rxq *rxq, struct rte_mbuf *packet,
				const struct ipoib_completion *completion);
/* Count a packet that is too long for the queue. The port's own multicast is no loss. */
void ipoib_rx_count_too_long(struct ipoib_rxq *rxq, const struct ipoib_grh *grh,
			     const struct ipoib_completion *completion);

/*
 * Take and count the packets that have come back from the slow path. The caller is outside any RCU
 * read section.
 */
unsigned int ipoib_rx_from_slow_path(struct ipoib_rxq *rxq, struct rte_mbuf **packets,
				     unsigned int wanted);

/*
 * Look up the destination of a frame, of which `length` bytes can be read. If this returns 0,
 * *counter is the drop counter, or IBEX_PACKETS if the control thread can add the destination.
 */
ipoib_index_t ipoib_tx_lookup(const struct ipoib *ipoib, const struct rte_ether_hdr *frame,
			      uint32_t length, unsigned int *counter);

/*
 * Decide what a Tx burst does with a frame. The caller is inside an RCU read section. Returns:
 * - a positive index, if the frame can go to that destination as it is;
 * - 0, if the frame has been dropped or has gone to the slow path;
 * - -EAGAIN, if the burst must not take it yet.
 */
int ipoib_tx_resolve(struct ibex_txq *txq, struct rte_mbuf *packet, rte_be16_t *ether_type);

static inline struct ipoib_rx_meta *
ipoib_rx_meta_of(const struct rte_mbuf *packet)
{
	return RTE_PTR_ADD(packet->buf_addr, IPOIB_GRH_OFFSET);
}

static inline struct ipoib_tx_meta *
ipoib_tx_meta_of(struct rte_mbuf *copy)
{
	return rte_mbuf_to_priv(copy);
}

static inline void
ipoib_copy_drop(struct rte_mbuf *copy, unsigned int reason)
{
	ibex_queue_count_ctrl(ipoib_tx_meta_of(copy)->origin, reason, 1);
	rte_pktmbuf_free(copy);
}

#define IPOIB_GRH_VERSION_SHIFT 28
#define IPOIB_GRH_VERSION 6

/* RoCE v2 over IPv4 leaves an IPv4 header in place of the GRH, and so no GID. */
static __rte_always_inline bool
ipoib_grh_is_valid(const struct ipoib_grh *grh)
{
	return rte_be_to_cpu_32(grh->version_class_flow) >> IPOIB_GRH_VERSION_SHIFT ==
	       IPOIB_GRH_VERSION;
}

/*
 * Returns the neighbour that sent a packet, or 0. If the GID and the LID disagree, the GID decides,
 * because the LID may have passed to another host.
 */
static inline ipoib_index_t
ipoib_find_sender(const struct ipoib_table *table, const struct ipoib_sender *sender)
{
	ipoib_index_t index = 0;

	if (!sender->by_gid)
		index = ipoib_table_find(table, ipoib_unresolved_key(sender->lid, sender->qpn));
	if (sender->has_grh &&
	    (index == 0 ||
	     !ipoib_same_gid(&table->destinations[index].address.gid, &sender->gid))) {
		const ipoib_address_t address = ipoib_address(&sender->gid, sender->qpn);

		index = ipoib_table_find_sender(table, &address);
	}
	return index;
}

/* Returns the enum ipoib_unverified flags that apply to the result of ipoib_find_sender(). */
static inline uint8_t
ipoib_sender_unverified(const struct ipoib_table *table, const struct ipoib_sender *sender,
			ipoib_index_t index)
{
	if (sender->has_grh)
		return 0;
	return __atomic_load_n(&table->paths[index].unverified, __ATOMIC_ACQUIRE);
}

/*
 * The destination MAC of the unicast that one of the port's QPs receives. A burst that finds
 * `has_further_macs` clear after it has read a CQE may take local_macs[0] without this lookup.
 */
static __rte_always_inline ipoib_key_t
ipoib_local_mac(const struct ipoib *ipoib, uint32_t qpn)
{
	const ipoib_index_t index = __atomic_load_n(&ipoib->has_further_macs, __ATOMIC_ACQUIRE) ?
					    ipoib_table_find(&ipoib->table, ipoib_local_key(qpn)) :
					    0;

	return __atomic_load_n(&ipoib->local_macs[index], __ATOMIC_RELAXED);
}

#define IPOIB_RX_SOFTWARE_OFFLOADS (RTE_ETH_RX_OFFLOAD_CHECKSUM | RTE_ETH_RX_OFFLOAD_RSS_HASH)

/* Do these offloads in software. The caller is inside an RCU read section. */
static __rte_always_inline void
ipoib_rx_do_offloads(const struct ipoib *ipoib, struct rte_mbuf **frames, unsigned int count,
		     uint64_t offloads)
{
	if ((offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM) != 0)
		ibex_pkt_verify_burst(frames, count, offloads);
	if ((offloads & RTE_ETH_RX_OFFLOAD_RSS_HASH) != 0)
		ibex_hash_burst(
			&ipoib->hashes[__atomic_load_n(&ipoib->current_hash, __ATOMIC_ACQUIRE)],
			frames, count);
}

/* An Rx burst that finds no packet calls this. The others show in the queue's packet counter. */
static __rte_always_inline void
ipoib_rxq_mark_polled(struct ipoib_rxq *rxq)
{
	__atomic_store_n(&rxq->polled, true, __ATOMIC_RELAXED);
}

/*
 * A Tx burst calls this with the 40-byte header of each IPv6 packet, so that the port joins the
 * solicited-node group of its source. Stacks start with a hop limit of 64, 128 or 255, so a packet
 * with another one is taken to be forwarded.
 */
static __rte_always_inline void
ipoib_note_ipv6_source(struct ipoib *ipoib, const uint8_t *ip)
{
	const uint8_t *source = ip + offsetof(struct rte_ipv6_hdr, src_addr);
	const uint8_t hop_limit = ip[offsetof(struct rte_ipv6_hdr, hop_limits)];
	const uint32_t *slot = &ipoib->ipv6_sources[source[IPV6_ADDRESS_SIZE - 1]];

	if (likely(__atomic_load_n(slot, __ATOMIC_RELAXED) == ipoib_solicited_suffix(source)) ||
	    (hop_limit != 64 && hop_limit != 128 && hop_limit != UINT8_MAX))
		return;
	ipoib_record_ipv6_source(ipoib, source);
}

static __rte_always_inline uint32_t
ipoib_packet_type(rte_be16_t ether_type)
{
	if (likely(ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)))
		return RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV4_EXT_UNKNOWN;
	if (ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return RTE_PTYPE_L2_ETHER | RTE_PTYPE_L3_IPV6_EXT_UNKNOWN;
	return RTE_PTYPE_L2_ETHER;
}

#endif /* IPOIB_FRAME_H */
