/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * What the Rx queues of all datapaths share: the size of a ring, the meaning of the offloads, and
 * the mbufs of a ring whose WQEs can complete in any order.
 */

#ifndef IBEX_RX_H
#define IBEX_RX_H

#include <infiniband/verbs.h>

#include <ethdev_driver.h>

#include "ibex_queue.h"

/* With one of these, packet types and checksum flags describe the packet inside a tunnel. */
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

/* Set the fields of a new queue that follow from its offloads. */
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
ibex_rx_mark_flags(uint32_t flow_tag)
{
	return flow_tag == IBEX_FLOW_TAG_NONE ? 0 :
	       flow_tag == IBEX_FLOW_TAG_FLAG ? RTE_MBUF_F_RX_FDIR :
						RTE_MBUF_F_RX_FDIR | RTE_MBUF_F_RX_FDIR_ID;
}

static inline void
ibex_rx_set_mark(struct rte_mbuf *packet, uint32_t flow_tag)
{
	packet->hash.fdir.hi = flow_tag - 1;
}

static inline void
ibex_rx_set_timestamp(const struct ibex_rxq *rxq, struct rte_mbuf *packet, uint64_t clock)
{
	*RTE_MBUF_DYNFIELD(packet, rxq->timestamp_offset, rte_mbuf_timestamp_t *) = clock;
	packet->ol_flags |= rxq->timestamp_flag;
}

/* A WQE's mbufs, and the overflow buffer. */
#define IBEX_MAX_RX_SGES (IBEX_MAX_RX_SEGMENTS + 1)

/*
 * The buffers of an Rx queue whose completions give the index of their WQE. Each WQE has `segments`
 * mbufs while it is in use. It may end with the overflow buffer, which all WQEs share: that takes
 * the rest of a packet which is too long to keep, and which would otherwise fail the queue.
 */
struct ibex_rx_elts {
	struct ibex_rxq rxq;

	/* The datapath sets these four before it calls ibex_rx_elts_alloc(). */
	uint32_t count; /* of WQEs */
	uint16_t segments;
	uint16_t first_offset; /* where the adapter starts to write in a WQE's first mbuf */
	struct ibv_sge overflow; /* only its length, which is 0 for none */

	uint32_t first_size; /* the bytes that a WQE's first mbuf holds */
	uint32_t capacity; /* the bytes that a WQE's mbufs hold together */
	struct rte_mbuf **mbufs; /* Segment s of WQE i is mbufs[s * count + i]. */
	void *overflow_buffer;
};

/* Call ibex_rx_elts_free() even after a failure. */
int ibex_rx_elts_alloc(struct ibex_rx_elts *elts);
void ibex_rx_elts_free(struct ibex_rx_elts *elts);
/* Return the mbufs of a WQE that will not be posted again. */
void ibex_rx_elts_put(struct ibex_rx_elts *elts, uint32_t wqe);

/* Return where the adapter has written the start of a WQE's packet. */
static inline const void *
ibex_rx_elts_data(const struct ibex_rx_elts *elts, uint32_t wqe)
{
	return RTE_PTR_ADD(elts->mbufs[wqe]->buf_addr, elts->first_offset);
}

/* Write the SGEs of a WQE. Returns their number. */
unsigned int ibex_rx_elts_to_sges(struct ibex_rx_elts *elts, uint32_t wqe, struct ibv_sge *sges);

/*
 * Take a packet of at most `capacity` bytes out of a WQE, and give the WQE new mbufs. If the
 * mempool has too few, this returns NULL and changes nothing, so that the packet can wait.
 */
struct rte_mbuf *ibex_rx_elts_take(struct ibex_rx_elts *elts, uint32_t wqe, uint32_t length);

static inline unsigned int
ibex_rx_elts_sge_count(const struct ibex_rx_elts *elts)
{
	return elts->segments + (elts->overflow.length > 0);
}

#endif /* IBEX_RX_H */
