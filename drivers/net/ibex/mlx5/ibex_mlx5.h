/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The direct Ethernet datapath. */

#ifndef IBEX_MLX5_H
#define IBEX_MLX5_H

#include <stdalign.h>

#include "ibex_mlx5_sq.h"
#include "port/ibex_tx.h"

/* WQEs are refilled this many at a time, which divides every ring. */
#define RX_REFILL_BATCH 32U

/* The fields of an mbuf that reception sets, as they lie in it. */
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

/* What a CQE says of a packet's headers, checksums and hash, in nine bits: its kind. */
#define RX_KINDS 512
#define RX_KIND_HASHED 0x100U
#define RX_KIND_HEADERS_MASK 0xfcU
#define RX_KIND_CHECKS_SHIFT 1

/*
 * WQE i holds the mbuf heads[i] and, when frames may be scattered, `segments - 1` more in `tails`.
 * WQEs pass three marks, which run free: posted, then decoded (the head's fields are set), then
 * delivered. Up to seven stay decoded between bursts, as mini-CQEs are taken a slot at a time.
 */
struct ibex_mlx5_rxq {
	struct ibex_rxq rxq;

	struct ibex_cq cq;
	struct rte_mbuf **heads;
	uint32_t mask;
	uint32_t posted;
	uint32_t decoded;
	uint32_t delivered;

	/* The packets of a compressed run that are not yet decoded, and their kind. */
	uint32_t run_left;
	uint32_t run_tag;
	const struct rx_rearm *run_kind;

	uint64_t undelivered_flags; /* all ol_flags of the decoded packets, and maybe more */
	uint64_t undelivered_bytes;

	struct mlx5_wqe_data_seg *wqes;
	volatile rte_be32_t *record;
	/* With one key for the pool and buffers at a fixed offset, a refill touches no mbuf. */
	uint32_t buffer_offset; /* 0 if that is not so */
	rte_be32_t lkey;
	uint16_t wqe_segments; /* a power of two, at least `segments` */
	struct rte_mbuf **tails;
	struct rx_rearm annotated_kind; /* of a run that none of `kinds` describes */
	struct cqe error; /* the CQE that failed the queue */

	alignas(RTE_CACHE_LINE_SIZE) struct rx_rearm kinds[RX_KINDS];
};

struct ibex_mlx5_txq {
	struct ibex_sq sq;
	uint16_t inline_size; /* header bytes that a SEND must hold itself */
	uint16_t whole_inline_size; /* packets up to this long are copied into their WQE */
	bool enhanced_mpw;
	uint64_t software_flags; /* a packet with one of these gets its checksums from us */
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

/* The rare halves of a burst, which scalar and vector loops share. */
bool ibex_mlx5_rx_resume(struct ibex_mlx5_rxq *q);
void ibex_mlx5_rx_error(struct ibex_mlx5_rxq *q, const struct cqe *cqe);
void ibex_mlx5_rx_write_wqes(struct ibex_mlx5_rxq *q, uint32_t first);
unsigned int ibex_mlx5_rx_deliver_slowly(struct ibex_mlx5_rxq *q, struct rte_mbuf **packets,
					 unsigned int count);

/* ibex_mlx5_rx_kinds.c */
void ibex_mlx5_rx_kinds_init(struct ibex_mlx5_rxq *q);
/* Add what no kind tells to the packets of these uncompressed CQEs, or to the run of a title. */
void ibex_mlx5_rx_annotate(struct ibex_mlx5_rxq *q, const union cq_entry *slots,
			   struct rte_mbuf *const *packets, uint32_t count);
void ibex_mlx5_rx_annotate_run(struct ibex_mlx5_rxq *q, const struct cqe *title);
void ibex_mlx5_rx_settle_checksums(struct rte_mbuf *packet);

uint64_t ibex_mlx5_tx_tunnel_request(const struct rte_mbuf *packet, uint64_t flags);

/* Returns 0 if the packet was posted or dropped, and a negative errno if it has to wait. */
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

/* The word of the union wqe_offloads that has the adapter do what `flags` ask. */
static __rte_always_inline uint64_t
tx_request(const struct rte_mbuf *packet, uint64_t flags)
{
	union wqe_offloads request = {.word = 0};

	if (unlikely((flags & IBEX_TX_TUNNEL) != 0))
		return ibex_mlx5_tx_tunnel_request(packet, flags);
	if ((flags & (RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_TCP_SEG)) != 0)
		request.checksums |= MLX5_ETH_WQE_L3_CSUM;
	if ((flags & (RTE_MBUF_F_TX_L4_MASK | RTE_MBUF_F_TX_TCP_SEG)) != 0)
		request.checksums |= MLX5_ETH_WQE_L4_CSUM;
	if ((flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
		request.mss = rte_cpu_to_be_16(packet->tso_segsz);
	return request.word;
}

#endif /* IBEX_MLX5_H */
