/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The queues of the direct Ethernet datapath. ibex_mlx5_rx.h and ibex_mlx5_tx.h describe their
 * rings and hold their burst functions.
 */

#ifndef IBEX_MLX5_H
#define IBEX_MLX5_H

#include <stdalign.h>

#include "ibex_mlx5_sq.h"
#include "port/ibex_tx.h"

/* Rx WQEs are refilled this many at a time. It divides every ring size, so no refill wraps. */
#define RX_REFILL_BATCH 32U

/*
 * The 32 consecutive bytes of an mbuf that Rx sets: its rearm data, ol_flags and Rx descriptor
 * fields. The AVX2 burst function writes them with one store.
 */
struct rx_rearm {
	uint16_t data_off;
	uint16_t refcnt;
	uint16_t nb_segs;
	uint16_t port;
	uint64_t ol_flags;
	uint32_t packet_type;
	uint32_t pkt_len;
	uint16_t data_len;
	uint16_t vlan_tci;
	uint32_t rss;
};

#define RX_FIELD_MATCHES(field, in_mbuf) \
	static_assert(offsetof(struct rte_mbuf, data_off) + offsetof(struct rx_rearm, field) == \
			      offsetof(struct rte_mbuf, in_mbuf), \
		      #field)
RX_FIELD_MATCHES(refcnt, refcnt);
RX_FIELD_MATCHES(nb_segs, nb_segs);
RX_FIELD_MATCHES(port, port);
RX_FIELD_MATCHES(ol_flags, ol_flags);
RX_FIELD_MATCHES(packet_type, packet_type);
RX_FIELD_MATCHES(pkt_len, pkt_len);
RX_FIELD_MATCHES(data_len, data_len);
RX_FIELD_MATCHES(vlan_tci, vlan_tci);
RX_FIELD_MATCHES(rss, hash.rss);

/*
 * Nine bits of a CQE index a table of struct rx_rearm, which gives the packet type and ol_flags.
 * Bits 0 and 1 are the L3 and L4 checksum results, bits 2 to 7 are those of cqe.headers, and bit 8
 * says that there is an RSS hash.
 */
#define RX_REARM_ENTRIES 512
#define RX_REARM_HASHED 0x100U
#define RX_REARM_HEADERS_MASK 0xfcU
#define RX_REARM_CHECKS_SHIFT 1

/* In that table, BAD means only that software has yet to verify the checksum. */
#define RX_CKSUM_GOOD (RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD)
#define RX_CKSUM_UNVERIFIED (RTE_MBUF_F_RX_IP_CKSUM_BAD | RTE_MBUF_F_RX_L4_CKSUM_BAD)

/*
 * WQE i holds the mbuf elts[i]. If frames may be scattered, it holds `segments - 1` further mbufs,
 * which are in seg_elts.
 */
struct ibex_mlx5_rxq {
	struct ibex_rxq rxq;

	struct rte_mbuf **elts;
	uint32_t mask;
	uint32_t posted;
	uint32_t decoded;
	uint32_t delivered;

	/* The current compressed session: the packets left to decode, and what they share. */
	uint32_t session_left;
	uint32_t session_flow_tag;
	const struct rx_rearm *session_rearm;

	uint64_t undelivered_flags; /* a superset of the ol_flags of the decoded packets */
	uint64_t undelivered_bytes;

	struct mlx5_wqe_data_seg *wqes;
	volatile rte_be32_t *dbrec;
	/*
	 * If the pool has one lkey and each buffer lies at a fixed offset from its mbuf, a refill
	 * need not read the mbufs. Otherwise buffer_offset is 0.
	 */
	uint32_t buffer_offset;
	rte_be32_t lkey;
	uint16_t wqe_segments; /* a power of two, at least `segments` */
	struct rte_mbuf **seg_elts;

	/* The fields from cq.verbs up to rearm_table are cold: the usual burst reads none. */
	struct ibex_cq cq;
	struct rx_rearm custom_rearm; /* for a session with a VLAN tag, a tunnel or a flow tag */
	struct cqe error; /* the CQE that failed the queue */

	alignas(RTE_CACHE_LINE_SIZE) struct rx_rearm rearm_table[RX_REARM_ENTRIES];
};

struct ibex_mlx5_txq {
	struct ibex_sq sq;
	uint16_t inline_size; /* the header bytes that the adapter needs inside a SEND WQE */
	uint16_t max_inline_packet; /* Packets up to this length are copied into their WQE. */
	bool enhanced_mpw;
	uint64_t software_flags; /* Software writes the checksums of a packet with one of these. */
};

extern const struct ibex_rxq_ops ibex_mlx5_rxq_ops;
extern const struct ibex_txq_ops ibex_mlx5_txq_ops;

int ibex_mlx5_rxq_create(struct ibex_rxq *rxq);
void ibex_mlx5_rxq_destroy(struct ibex_rxq *rxq);
int ibex_mlx5_rxq_start(struct ibex_rxq *rxq);
int ibex_mlx5_rxq_stop(struct ibex_rxq *rxq);
int ibex_mlx5_rxq_restart(struct ibex_rxq *rxq);
int ibex_mlx5_rxq_arm(struct ibex_rxq *rxq);
struct ibex_rx_occupancy ibex_mlx5_rxq_occupancy(struct ibex_rxq *rxq, uint32_t enough);
int ibex_mlx5_txq_create(struct ibex_txq *txq);
int ibex_mlx5_txq_restart(struct ibex_txq *txq);

/* The slow paths of the Rx burst function, which all instruction sets share. */
bool ibex_mlx5_rx_resume(struct ibex_mlx5_rxq *q);
void ibex_mlx5_rx_error(struct ibex_mlx5_rxq *q, const struct cqe *cqe);
void ibex_mlx5_rx_write_wqes(struct ibex_mlx5_rxq *q, uint32_t first);
unsigned int ibex_mlx5_rx_deliver_slow(struct ibex_mlx5_rxq *q, struct rte_mbuf **packets,
				       unsigned int count);

/*
 * Set the mbuf fields that the lookup table lacks: VLAN, tunnel type, flow mark and timestamp. The
 * first function takes uncompressed CQEs, and the second the title of a compressed session.
 */
void ibex_mlx5_rx_fill_offloads(struct ibex_mlx5_rxq *q, const union cq_entry *entries,
				struct rte_mbuf *const *packets, uint32_t count);
void ibex_mlx5_rx_fill_session_offloads(struct ibex_mlx5_rxq *q, const struct cqe *title);

uint64_t ibex_mlx5_tx_tunnel_offloads(const struct rte_mbuf *packet, uint64_t flags);

/* The Tx slow path. Returns 0 if it posted or dropped the packet, and a negative errno to wait. */
int ibex_mlx5_tx_post_one(struct ibex_mlx5_txq *q, struct rte_mbuf *packet);

uint16_t ibex_mlx5_rx_scalar(void *queue, struct rte_mbuf **packets, uint16_t count);
uint16_t ibex_mlx5_rx_avx2(void *queue, struct rte_mbuf **packets, uint16_t count);
uint16_t ibex_mlx5_tx_scalar(void *queue, struct rte_mbuf **packets, uint16_t count);
uint16_t ibex_mlx5_tx_scalar_fast_free(void *queue, struct rte_mbuf **packets, uint16_t count);
uint16_t ibex_mlx5_tx_scalar_offloads(void *queue, struct rte_mbuf **packets, uint16_t count);
uint16_t ibex_mlx5_tx_avx2_offloads(void *queue, struct rte_mbuf **packets, uint16_t count);
uint16_t ibex_mlx5_tx_avx2(void *queue, struct rte_mbuf **packets, uint16_t count);
uint16_t ibex_mlx5_tx_avx2_fast_free(void *queue, struct rte_mbuf **packets, uint16_t count);

static inline struct rx_rearm *
rx_rearm_of(struct rte_mbuf *mbuf)
{
	return RTE_PTR_ADD(mbuf, offsetof(struct rte_mbuf, data_off));
}

/* The word of the union wqe_offloads that makes the adapter do what `flags` ask for. */
static __rte_always_inline uint64_t
tx_wqe_offloads(const struct rte_mbuf *packet, uint64_t flags)
{
	union wqe_offloads offloads = {.word = 0};

	if (unlikely((flags & IBEX_TX_TUNNEL) != 0))
		return ibex_mlx5_tx_tunnel_offloads(packet, flags);
	if ((flags & (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_SEG)) != 0)
		offloads.checksums |= MLX5_ETH_WQE_L3_CSUM;
	if ((flags & (RTE_MBUF_F_TX_L4_MASK | RTE_MBUF_F_TX_TCP_SEG)) != 0)
		offloads.checksums |= MLX5_ETH_WQE_L4_CSUM;
	if ((flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
		offloads.mss = rte_cpu_to_be_16(packet->tso_segsz);
	return offloads.word;
}

#endif /* IBEX_MLX5_H */
