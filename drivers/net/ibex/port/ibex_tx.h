/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What a packet's flags ask of a Tx queue, and the part of it that the processor has to do. */

#ifndef IBEX_TX_H
#define IBEX_TX_H

#include <infiniband/verbs.h>
#include <stdalign.h>

#include "ibex_queue.h"

/* The longest headers of a segmented packet, or of one whose checksums we write, with a tag. */
#define IBEX_MAX_TX_HEADER 192U

#define IBEX_VLAN_OFFSET offsetof(struct rte_ether_hdr, ether_type)

/* Every kind of Tx queue has these. */
#define IBEX_TX_BASIC_OFFLOADS (RTE_ETH_TX_OFFLOAD_MULTI_SEGS | RTE_ETH_TX_OFFLOAD_MBUF_FAST_FREE)
#define IBEX_TX_TUNNEL_TSO_OFFLOADS \
	(RTE_ETH_TX_OFFLOAD_VXLAN_TNL_TSO | RTE_ETH_TX_OFFLOAD_GRE_TNL_TSO | \
	 RTE_ETH_TX_OFFLOAD_GENEVE_TNL_TSO | RTE_ETH_TX_OFFLOAD_IP_TNL_TSO | \
	 RTE_ETH_TX_OFFLOAD_UDP_TNL_TSO)

#define IBEX_TX_TUNNEL \
	(RTE_MBUF_F_TX_TUNNEL_MASK | RTE_MBUF_F_TX_OUTER_IPV4 | RTE_MBUF_F_TX_OUTER_IPV6)
#define IBEX_TX_CHECKSUMS \
	(RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK | RTE_MBUF_F_TX_OUTER_IP_CKSUM | \
	 RTE_MBUF_F_TX_OUTER_UDP_CKSUM)

/* Bytes that are sent in place of a packet's first `replaced`. */
struct ibex_tx_header {
	/* So aligned, none in an array spans two pages. */
	alignas(256) uint8_t bytes[IBEX_MAX_TX_HEADER];
	uint16_t length;
	uint16_t replaced;
};

struct ibex_dev;

/* The offloads that a raw packet QP has on either datapath. */
uint64_t ibex_raw_tx_offloads(const struct ibex_dev *dev);

/* The flags that mean something to a queue with these offloads. */
uint64_t ibex_tx_offload_flags(uint64_t offloads);

uint16_t ibex_tx_prepare(void *txq, struct rte_mbuf **packets, uint16_t count);

/* The flags to act on: without those that the queue lacks, and TSO only if there is a payload. */
uint64_t ibex_tx_flags(const struct ibex_txq *txq, const struct rte_mbuf *packet);

/*
 * Why a packet cannot be sent, or IBEX_PACKETS if it can. `software` holds the checksums among
 * `flags` that the adapter will not write.
 */
enum ibex_queue_counter ibex_tx_drop_reason(const struct ibex_txq *txq,
					    const struct rte_mbuf *packet, uint64_t flags,
					    uint64_t software);

/*
 * Copy at least `min_length` bytes of a faultless packet, if it has them; for TSO, exactly its
 * headers. The copy gets the VLAN tag and the `software` checksums, as the mbuf may be shared.
 */
void ibex_tx_header_build(const struct rte_mbuf *packet, uint64_t flags, uint64_t software,
			  uint32_t min_length, struct ibex_tx_header *header);

/* Count what the wire carries beyond one packet of pkt_len bytes. */
void ibex_tx_count_added(struct ibex_txq *txq, const struct rte_mbuf *packet, uint64_t flags);

static inline uint32_t
ibex_tx_vlan_length(uint64_t flags)
{
	return (flags & RTE_MBUF_F_TX_VLAN) != 0 ? RTE_VLAN_HLEN : 0;
}

/* Where the IP header lies: in a tunnel, the inner one. */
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

/* Write a VLAN tag behind a frame's addresses. */
static inline void
ibex_tx_write_vlan(uint8_t *frame, uint16_t tci)
{
	rte_be32_t tag = rte_cpu_to_be_32((uint32_t)RTE_ETHER_TYPE_VLAN << 16 | tci);

	memcpy(frame + IBEX_VLAN_OFFSET, &tag, sizeof(tag));
}

/* The most pieces of a packet. With the longest inline header, they still fit one mlx5 WQE. */
#define IBEX_MAX_TX_SEGMENTS 40

struct ibex_sg_list {
	unsigned int count;
	struct ibv_sge sges[IBEX_MAX_TX_SEGMENTS];
};

/* Free and count a packet in which ibex_tx_drop_reason() finds one, and return a negative errno. */
int ibex_tx_check_or_drop(struct ibex_txq *txq, struct rte_mbuf *packet, uint64_t flags,
			  uint64_t software);

/*
 * List the bytes of a packet after its first `skip`, in pieces that are never empty. Returns
 * -EAGAIN while a memory key is being made. After any other error the packet is freed and counted.
 */
int ibex_tx_build_sg_list(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
			  struct ibex_sg_list *gather);

/* Both, for a packet without offloads. */
int ibex_tx_check_and_build_sg_list(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
				    struct ibex_sg_list *gather);

#endif /* IBEX_TX_H */
