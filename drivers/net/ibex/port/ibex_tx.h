/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * What the Tx queues of all datapaths share: checking a packet, the offloads that software has to
 * do, and turning an mbuf chain into SGEs. The direct burst functions do the usual cases inline,
 * and call these functions for any other packet.
 */

#ifndef IBEX_TX_H
#define IBEX_TX_H

#include <stdalign.h>

#include <infiniband/verbs.h>

#include "ibex_queue.h"

/* The longest headers, VLAN tag included, of a packet that needs TSO or software checksums. */
#define IBEX_MAX_TX_HEADER 192U

/* The most segments that software TSO makes of one packet, and the most SGEs of its payload. */
#define IBEX_SOFTWARE_TSO_SEGMENTS 192U
#define IBEX_SOFTWARE_TSO_SGES 160U

#define IBEX_VLAN_OFFSET offsetof(struct rte_ether_hdr, ether_type)

/* How long a wait for the packets in flight may take, and how often it polls the CQ. */
#define IBEX_TX_DRAIN_TIMEOUT_US 50000
#define IBEX_TX_DRAIN_POLL_US 100

/* Every kind of Tx queue has these. */
#define IBEX_TX_BASIC_OFFLOADS (RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE)
#define IBEX_TX_CHECKSUM_OFFLOADS \
	(RTE_ETH_TX_OFFLOAD_IPV4_CKSUM | RTE_ETH_TX_OFFLOAD_TCP_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_UDP_CKSUM | RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM | \
	 RTE_ETH_TX_OFFLOAD_OUTER_UDP_CKSUM)
#define IBEX_TX_TUNNEL_TSO_OFFLOADS \
	(RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO | RTE_ETH_TX_OFFLOAD_GRE_TNL_TSO | \
	 RTE_ETH_TX_OFFLOAD_GENEVE_TNL_TSO | RTE_ETH_TX_OFFLOAD_IP_TNL_TSO | \
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO)

#define IBEX_TX_TUNNEL \
	(RTE_MBUF_F_TX_TUNNEL_MASK | RTE_MBUF_F_TX_OUTER_IPV4 | RTE_MBUF_F_TX_OUTER_IPV6)
#define IBEX_TX_CHECKSUMS \
	(RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK | RTE_MBUF_F_TX_OUTER_IP_CKSUM | \
	 RTE_MBUF_F_TX_OUTER_UDP_CKSUM)

/* A modified copy of a packet's headers. It is sent in place of the first `replaced` bytes. */
struct ibex_tx_header {
	/* With this alignment, no element of an array spans two pages, and so two MRs. */
	alignas(256) uint8_t bytes[IBEX_MAX_TX_HEADER];
	uint16_t length;
	uint16_t replaced;
};

struct ibex_dev;

/* The offloads that a raw packet QP has on either datapath. */
uint64_t ibex_raw_tx_offloads(const struct ibex_dev *dev);

/* The ol_flags that a queue with these offloads acts on. */
uint64_t ibex_tx_offload_flags(uint64_t offloads);

uint16_t ibex_tx_prepare(void *txq, struct rte_mbuf **packets, uint16_t count);

/* A packet's ol_flags, less those of offloads that are off, and less TSO if it has no payload. */
uint64_t ibex_tx_flags(const struct ibex_txq *txq, const struct rte_mbuf *packet);

/*
 * Returns the counter of the reason why a packet cannot be sent, or IBEX_PACKETS if it can.
 * `software` holds those checksum flags among `flags` that the adapter will not act on.
 */
enum ibex_queue_counter ibex_tx_drop_reason(const struct ibex_txq *txq,
					    const struct rte_mbuf *packet, uint64_t flags,
					    uint64_t software);

/*
 * Copy the headers of a packet that has no drop reason: at least `min_length` bytes if it has them,
 * and for TSO exactly its headers. The VLAN tag and the `software` checksums go into the copy,
 * because the mbuf may be shared.
 */
void ibex_tx_header_build(const struct rte_mbuf *packet, uint64_t flags, uint64_t software,
			  uint32_t min_length, struct ibex_tx_header *header);

/* Count the packets and bytes that TSO and VLAN insertion add to one packet of pkt_len bytes. */
void ibex_tx_count_added(struct ibex_txq *txq, const struct rte_mbuf *packet, uint64_t flags);

static inline uint32_t
ibex_tx_vlan_length(uint64_t flags)
{
	return (flags & RTE_MBUF_F_TX_VLAN) != 0 ? RTE_VLAN_HLEN : 0;
}

/* The offset of the IP header. In a tunnel, this is the inner one. */
static inline uint32_t
ibex_tx_l3_offset(const struct rte_mbuf *packet, uint64_t flags)
{
	return packet->l2_len +
	       ((flags & IBEX_TX_TUNNEL) != 0 ? packet->outer_l2_len + packet->outer_l3_len : 0);
}

static inline uint32_t
ibex_tx_tso_header_length(const struct rte_mbuf *packet, uint64_t flags)
{
	return ibex_tx_l3_offset(packet, flags) + packet->l3_len + packet->l4_len;
}

/* How many frames a packet without a drop reason becomes. */
static inline uint32_t
ibex_tx_segment_count(const struct rte_mbuf *packet, uint64_t flags)
{
	if ((flags & RTE_MBUF_F_TX_TCP_SEG) == 0)
		return 1;
	return (packet->pkt_len - ibex_tx_tso_header_length(packet, flags) - 1) /
		       packet->tso_segsz +
	       1;
}

/* Write a VLAN tag after a frame's two MAC addresses. */
static inline void
ibex_tx_write_vlan(uint8_t *frame, uint16_t tci)
{
	rte_be32_t tag = rte_cpu_to_be_32((uint32_t)RTE_ETHER_TYPE_VLAN << 16 | tci);

	memcpy(frame + IBEX_VLAN_OFFSET, &tag, sizeof(tag));
}

/* The most SGEs of a packet. With the longest inline header, they still fit one mlx5 WQE. */
#define IBEX_MAX_TX_SEGMENTS 40

struct ibex_sg_list {
	unsigned int count;
	struct ibv_sge sges[IBEX_MAX_TX_SEGMENTS];
};

/* If the packet has a drop reason, count and free it, and return a negative errno. */
int ibex_tx_check_or_drop(struct ibex_txq *txq, struct rte_mbuf *packet, uint64_t flags,
			  uint64_t software);

/*
 * List the bytes of a packet after its first `skip`, in SGEs that are never empty. Returns -EAGAIN
 * while the control thread registers the packet's memory. After any other error, the packet has
 * been counted and freed.
 */
int ibex_tx_build_sg_list(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
			  struct ibex_sg_list *list);

/* The same into an array of `most` SGEs. Returns their number, or the error. */
int ibex_tx_build_sges(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
		       struct ibv_sge *sges, unsigned int most);

#endif /* IBEX_TX_H */
