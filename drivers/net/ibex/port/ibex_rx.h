/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What an Ethernet port can do to the packets that it receives, on either datapath. */

#ifndef IBEX_RX_H
#define IBEX_RX_H

#include <infiniband/verbs.h>

#include <ethdev_driver.h>

#include "ibex_queue.h"

/* With one of these, packet types and checksum flags tell of what is inside a tunnel. */
#define IBEX_RX_TUNNEL_OFFLOADS \
	(RTE_ETH_RX_OFFLOAD_OUTER_IPV4_CKSUM | RTE_ETH_RX_OFFLOAD_OUTER_UDP_CKSUM)
/* With any of these, a packet gets all of its checksum flags. */
#define IBEX_RX_CHECKSUM_OFFLOADS (RTE_ETH_RX_OFFLOAD_CHECKSUM | IBEX_RX_TUNNEL_OFFLOADS)

/* Every kind of Rx queue has these. */
#define IBEX_RX_BASIC_OFFLOADS (RTE_ETH_RX_OFFLOAD_SCATTER | RTE_ETH_RX_OFFLOAD_CHECKSUM)
/* These are set for a whole port, because steering takes part in them. */
#define IBEX_RX_PORT_OFFLOADS (IBEX_RX_TUNNEL_OFFLOADS | RTE_ETH_RX_OFFLOAD_RSS_HASH)

struct ibex_dev;

/* The offloads that a WQ has on either datapath. */
uint64_t ibex_raw_rx_offloads(const struct ibex_dev *dev);

/* Returns how many mbufs the longest frame of an MTU takes, or a negative errno. */
int ibex_rx_segments(const struct ibex_port *port, uint16_t buffer_size, uint64_t offloads,
		     uint16_t mtu);

/* The size of a queue's ring. Its descriptors count mbufs, of which a WQE may hold several. */
uint32_t ibex_rxq_wqe_count(const struct ibex_rxq *rxq);

/* Log that the pool has too few mbufs to fill the ring. Returns -ENOMEM. */
int ibex_rxq_no_mbufs(const struct ibex_rxq *rxq, uint32_t needed);

/* Only the queue's datapath lcore may call these two ethdev operations. */
ibex_descriptor_count_t ibex_rx_queue_count(void *queue);
int ibex_rx_descriptor_status(void *queue, uint16_t offset);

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
ibex_rx_mark_flags(uint32_t tag)
{
	return tag == IBEX_FLOW_TAG_NONE ? 0 :
	       tag == IBEX_FLOW_TAG_FLAG ? RTE_MBUF_F_RX_FDIR :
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

/* With the sink. */
#define IBEX_MAX_RX_SGES (IBEX_MAX_RX_SEGMENTS + 1)

/*
 * A slot is a head mbuf, `segments - 1` tails, and perhaps the sink: one buffer for all slots, that
 * takes the end of a packet which is too long to keep. A slot is never empty.
 */
struct ibex_rx_elts {
	struct ibex_rxq rxq;

	/* The datapath sets these before it fills the slots. */
	uint32_t count;
	uint16_t segments;
	uint16_t first_offset; /* where in a head's buffer the adapter starts to write */
	struct ibv_sge overflow; /* its length, which may be 0 */

	uint32_t first_size;
	uint32_t capacity; /* of a slot's mbufs */
	struct rte_mbuf **mbufs;
	void *overflow_buffer;
};

/* It needs ibex_rx_elts_free() even after a failure. */
int ibex_rx_elts_alloc(struct ibex_rx_elts *slots);
void ibex_rx_elts_free(struct ibex_rx_elts *slots);

/* List a slot's buffers for the adapter. Returns how many. */
unsigned int ibex_rx_elts_to_sges(struct ibex_rx_elts *slots, uint32_t slot,
				  struct ibv_sge *pieces);

/*
 * Take a packet that fits the capacity out of its slot, and put new mbufs in. Short of mbufs it
 * returns NULL and changes nothing, so the packet can wait.
 */
struct rte_mbuf *ibex_rx_elts_take(struct ibex_rx_elts *slots, uint32_t slot, uint32_t length);

static inline unsigned int
ibex_rx_elts_sge_count(const struct ibex_rx_elts *slots)
{
	return slots->segments + (slots->overflow.length > 0);
}

#endif /* IBEX_RX_H */
