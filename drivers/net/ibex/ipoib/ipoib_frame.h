/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A burst's part in turning frames into datagrams and back, on either datapath. */

#ifndef IPOIB_FRAME_H
#define IPOIB_FRAME_H

#include "ipoib.h"

/*
 * A received frame starts this much inside the headroom. Then the frame of a 2,048-byte datagram
 * fits a default mbuf, and that of a 4,096-byte one fits two.
 */
#define IPOIB_BORROWED_HEADROOM (RTE_ETHER_HDR_LEN - sizeof(struct ipoib_header))
#define IPOIB_FRAME_OFFSET (RTE_PKTMBUF_HEADROOM - IPOIB_BORROWED_HEADROOM)
#define IPOIB_GRH_TO_FRAME (IPOIB_RX_PREFIX - RTE_ETHER_HDR_LEN)
#define IPOIB_GRH_OFFSET (IPOIB_FRAME_OFFSET - IPOIB_GRH_TO_FRAME)

static_assert(RTE_PKTMBUF_HEADROOM >= sizeof(struct ipoib_grh), "the headroom takes the GRH");

/* It travels with a received packet to the control thread and back, where the GRH was. */
struct ipoib_rx_meta {
	struct ipoib_sender sender;
	uint32_t since_ms; /* when it began to wait for its sender to be verified */
	uint8_t counter; /* the counter that the packet belongs in */
} __attribute__((packed));

static_assert(sizeof(struct ipoib_rx_meta) <= IPOIB_GRH_TO_FRAME, "it ends before the frame");

/* The private area of a Tx frame's copy. */
struct ipoib_tx_meta {
	struct ibex_queue *origin;
	uint32_t since_ms; /* when it began to wait for its route */
	uint32_t frame_length; /* before translation */
	ipoib_index_t index;
	uint16_t generation;
};

/* How many mbufs a received packet may take. */
uint16_t ipoib_rx_segments(const struct ibex_rxq *rxq);

/*
 * Make a frame of a packet that starts at its GRH. Returns NULL if it was dropped, or went to the
 * control thread. The caller is a reader of the table, and counts what it delivers.
 */
struct rte_mbuf *ipoib_rx_frame(struct ipoib_rxq *rxq, struct rte_mbuf *packet, uint16_t lid,
				uint32_t qpn, bool has_grh);

/* Take and count packets that are back from the control thread. */
unsigned int ipoib_rx_from_slow_path(struct ipoib_rxq *rxq, struct rte_mbuf **packets,
				     unsigned int wanted);

/*
 * The destination of a frame, or 0. Then *verdict is the counter to drop it in, or IBEX_PACKETS if
 * the control thread can add the destination. `length` bytes of the frame can be read.
 */
ipoib_index_t ipoib_tx_lookup(const struct ipoib *ipoib, const struct rte_ether_hdr *frame,
			      uint32_t length, unsigned int *counter);

/*
 * The ready destination of a frame that may go out as it is. Otherwise 0: the frame was dropped, or
 * copied for the control thread. Or -EAGAIN: the burst must not take it yet. The caller is a reader
 * of the table.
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

/* A GID outweighs a LID, which may have passed to another host. */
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

/* Why the neighbour that ipoib_find_sender() gave may be the wrong one: enum ipoib_unverified. */
static inline uint8_t
ipoib_sender_unverified(const struct ipoib_table *table, const struct ipoib_sender *sender,
			ipoib_index_t index)
{
	if (sender->has_grh)
		return 0;
	return __atomic_load_n(&table->paths[index].unverified, __ATOMIC_ACQUIRE);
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
