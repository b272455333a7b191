/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What an Ethernet port can do to the packets that it receives, on either datapath. */

#ifndef IBEX_RX_OFFLOAD_H
#define IBEX_RX_OFFLOAD_H

#include <ethdev_driver.h>

#include "ibex_queue.h"

/* With one of these, packet types and checksum flags tell of what is inside a tunnel. */
#define IBEX_RX_TUNNEL_OFFLOADS \
	(RTE_ETH_RX_OFFLOAD_OUTER_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_OUTER_UDP_CKSUM)
/* With any of these, a packet gets all of its checksum flags. */
#define IBEX_RX_CHECKSUM_OFFLOADS (RTE_ETH_RX_OFFLOAD_CHECKSUM | IBEX_RX_TUNNEL_OFFLOADS)

void ibex_rx_offload_describe(const struct ibex_port *port, struct rte_eth_dev_info *info);

/* Fill in what the bursts need to know of a new queue's offloads. */
int ibex_rx_offload_prepare(struct ibex_rxq *rxq);

/* The IBV_WQ_FLAGS_* of a queue. */
uint32_t ibex_rx_offload_wq_flags(const struct ibex_rxq *rxq);

int ibex_rxq_set_vlan_strip(struct ibex_rxq *rxq, bool on);

static inline uint32_t
ibex_rx_crc_length(uint64_t offloads)
{
	return (offloads & RTE_ETH_RX_OFFLOAD_KEEP_CRC) != 0 ? RTE_ETHER_CRC_LEN : 0;
}

static inline uint64_t
ibex_rx_tag_flags(uint32_t tag)
{
	return tag == IBEX_TAG_NONE ? 0 :
	       tag == IBEX_TAG_FLAG ? RTE_MBUF_F_RX_FDIR :
				      RTE_MBUF_F_RX_FDIR | RTE_MBUF_F_RX_FDIR_ID;
}

static inline void
ibex_rx_set_mark(struct rte_mbuf *packet, uint32_t tag)
{
	packet->hash.fdir.hi = tag - 1;
}

static inline void
ibex_rx_set_timestamp(const struct ibex_rxq *rxq, struct rte_mbuf *packet, uint64_t clock)
{
	*RTE_MBUF_DYNFIELD(packet, rxq->timestamp_offset, rte_mbuf_timestamp_t *) = clock;
	packet->ol_flags |= rxq->timestamp_flag;
}

#endif /* IBEX_RX_OFFLOAD_H */
