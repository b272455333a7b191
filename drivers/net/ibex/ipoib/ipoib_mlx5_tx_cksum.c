/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The fast path of direct IPoIB Tx for frames that ask for checksums: those of one mbuf, with no IP
 * options and no tunnel. The headers are copied straight into the WQE, and changed there. The
 * result must equal that of port/ibex_segmenter.h, which takes all other frames.
 */

#include <rte_tcp.h>

#include "ipoib_mlx5_tx.h"

/* The second WQEBB begins with an inline data segment. */
struct inline_headers {
	rte_be32_t byte_count;
	struct ipoib_header ipoib;
	uint8_t ip[];
};

/* These are constants in each copy of post(), so all lengths and offsets are too. */
struct layout {
	bool ipv6;
	uint8_t protocol; /* 0 without an L4 checksum */
};

static __rte_always_inline uint32_t
l3_length_of(struct layout layout)
{
	return layout.ipv6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr);
}

static __rte_always_inline uint32_t
inline_length_of(struct layout layout)
{
	return l3_length_of(layout) + (layout.protocol == IPPROTO_TCP ? sizeof(struct rte_tcp_hdr) :
				       layout.protocol == IPPROTO_UDP ? sizeof(struct rte_udp_hdr) :
									0);
}

/* The packet's length by its IP header. A short frame may be padded beyond it. */
static __rte_always_inline uint32_t
ip_length_of(struct layout layout, const uint8_t *ip)
{
	if (layout.ipv6)
		return sizeof(struct rte_ipv6_hdr) +
		       rte_be_to_cpu_16(
			       ibex_load16(ip + offsetof(struct rte_ipv6_hdr, payload_len)));
	return rte_be_to_cpu_16(ibex_load16(ip + offsetof(struct rte_ipv4_hdr, total_length)));
}

/* `sum` includes the field's old value, which adding its complement takes out again. */
static __rte_always_inline void
store_checksum(uint8_t *copy, const uint8_t *ip, size_t field, uint64_t sum, bool is_udp)
{
	uint16_t checksum = ~ibex_sum_fold(sum + (uint16_t)~ibex_load16(ip + field));

	if (is_udp && checksum == 0)
		checksum = UINT16_MAX;
	memcpy(copy + field, &checksum, sizeof(checksum));
}

/* The addresses end the IP header, so one sum covers them and all that follows. */
static __rte_always_inline void
write_l4_checksum(struct layout layout, uint8_t *copy, const uint8_t *ip, uint32_t ip_length)
{
	const bool is_udp = layout.protocol == IPPROTO_UDP;
	const uint32_t addresses = layout.ipv6 ? offsetof(struct rte_ipv6_hdr, src_addr) :
						 offsetof(struct rte_ipv4_hdr, src_addr);
	const uint64_t sum = (uint64_t)ibex_sum(ip + addresses, ip_length - addresses) +
			     rte_cpu_to_be_16(layout.protocol) +
			     rte_cpu_to_be_16(ip_length - l3_length_of(layout));

	store_checksum(copy, ip,
		       l3_length_of(layout) + (is_udp ? offsetof(struct rte_udp_hdr, dgram_cksum) :
							offsetof(struct rte_tcp_hdr, cksum)),
		       sum, is_udp);
}

static __rte_always_inline bool
post(struct ibex_sq *sq, struct rte_mbuf *mbuf, const struct ipoib_path *path, uint64_t flags,
     struct layout layout)
{
	const uint8_t *ip = rte_pktmbuf_mtod_offset(mbuf, const uint8_t *, RTE_ETHER_HDR_LEN);
	const uint32_t length = mbuf->data_len - RTE_ETHER_HDR_LEN;
	const uint32_t ip_length = ip_length_of(layout, ip);
	const uint32_t inlined = inline_length_of(layout);
	const unsigned int ds = WQEBB_SEGS + INLINE_SEGS(sizeof(struct ipoib_header) + inlined);
	const unsigned int wqebbs = ds / WQEBB_SEGS + 1;
	const size_t first_wqebb = sq->wqebb_head & sq->wqebb_mask;
	union wqe_seg *wqe = &sq->segs[first_wqebb * WQEBB_SEGS];
	struct inline_headers *headers = (void *)&wqe[WQEBB_SEGS];

	if (unlikely(mbuf->l3_len != l3_length_of(layout) || ip_length < inlined ||
		     ip_length > length || first_wqebb + wqebbs > sq->wqebb_mask + 1U ||
		     !ud_has_room(sq, wqebbs)))
		return false;
	memcpy(&wqe[1], &path->av, sizeof(path->av));
	headers->byte_count =
		RTE_BE32(MLX5_INLINE_SEG) | rte_cpu_to_be_32(sizeof(headers->ipoib) + inlined);
	headers->ipoib = (struct ipoib_header){ud_ether_type(ip - RTE_ETHER_HDR_LEN), 0};
	memcpy(headers->ip, ip, inlined);
	if (!layout.ipv6 && (flags & RTE_MBUF_F_TX_IP_CKSUM) != 0)
		store_checksum(headers->ip, ip, offsetof(struct rte_ipv4_hdr, hdr_checksum),
			       ibex_sum_words(ip, sizeof(struct rte_ipv4_hdr)), false);
	if (layout.protocol != 0)
		write_l4_checksum(layout, headers->ip, ip, ip_length);
	/* To the adapter, a data segment of length 0 has 2 GiB, so an empty one is left out. */
	ibex_wqe_set_data(&wqe[ds], (uintptr_t)ip + inlined, length - inlined,
			  sq->txq.queue.mr_cache.lkey);
	sq->packets[sq->packet_head & sq->packet_mask] = mbuf;
	ibex_sq_commit(sq, MLX5_OPCODE_SEND, ds + (length > inlined), 1);
	if (unlikely(ibex_sq_needs_slow_free(sq, mbuf) != 0))
		ibex_sq_use_slow_free(sq, mbuf);
	ibex_queue_count(&sq->txq.queue, IBEX_PACKETS, 1);
	ibex_queue_count(&sq->txq.queue, IBEX_BYTES, RTE_ETHER_HDR_LEN + length);
	return true;
}

bool
ipoib_mlx5_tx_post_checksummed(struct ibex_sq *sq, struct ipoib *ipoib, struct rte_mbuf *mbuf)
{
	const uint64_t flags = mbuf->ol_flags & sq->txq.offload_flags;
	const uint8_t *frame = rte_pktmbuf_mtod(mbuf, const uint8_t *);
	struct ipoib_path *path;

	if (unlikely(mbuf->nb_segs != 1 || mbuf->l2_len != RTE_ETHER_HDR_LEN ||
		     !ud_frame_is_fast(sq, ipoib, frame, mbuf->data_len, ud_length_range(sq)) ||
		     !ipoib_table_find_path(&ipoib->table, ud_destination(frame), &path) ||
		     !ipoib_path_use_for_tx(path)))
		return false;
	switch (flags & ~(RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IP_CKSUM)) {
	case 0:
		return post(sq, mbuf, path, flags, (struct layout){false, 0});
	case RTE_MBUF_F_TX_TCP_CKSUM:
		return post(sq, mbuf, path, flags, (struct layout){false, IPPROTO_TCP});
	case RTE_MBUF_F_TX_UDP_CKSUM:
		return post(sq, mbuf, path, flags, (struct layout){false, IPPROTO_UDP});
	case RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_TCP_CKSUM:
		return post(sq, mbuf, path, flags, (struct layout){true, IPPROTO_TCP});
	case RTE_MBUF_F_TX_IPV6 | RTE_MBUF_F_TX_UDP_CKSUM:
		return post(sq, mbuf, path, flags, (struct layout){true, IPPROTO_UDP});
	default:
		return false;
	}
}
