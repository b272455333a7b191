/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Checking a Tx packet, offloads in software, and the SGEs of an mbuf chain. */

#include <rte_errno.h>
#include <rte_ip.h>
#include <rte_tcp.h>
#include <rte_udp.h>

#include "ibex_port.h"
#include "ibex_tx.h"
#include "pkt/ibex_pkt.h"

/* These flags only describe a packet. They request no offload. */
#define DESCRIPTIVE_FLAGS (RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_IPV6 | IBEX_TX_TUNNEL)

uint64_t
ibex_raw_tx_offloads(const struct ibex_dev *dev)
{
	return IBEX_TX_BASIC_OFFLOADS | IBEX_TX_CHECKSUM_OFFLOADS | RTE_ETH_TX_OFFLOAD_VLAN_INSERT |
	       (dev->has_tso ? RTE_ETH_TX_OFFLOAD_TCP_TSO : 0);
}

uint64_t
ibex_tx_offload_flags(uint64_t offloads)
{
	static const struct {
		uint64_t offloads;
		uint64_t flags;
	} flags_of[] = {
		{RTE_ETH_TX_OFFLOAD_VLAN_INSERT, RTE_MBUF_F_TX_VLAN},
		{RTE_ETH_TX_OFFLOAD_IPV4_CKSUM, RTE_MBUF_F_TX_IP_CKSUM},
		{RTE_ETH_TX_OFFLOAD_TCP_CKSUM, RTE_MBUF_F_TX_L4_MASK},
		{RTE_ETH_TX_OFFLOAD_UDP_CKSUM, RTE_MBUF_F_TX_L4_MASK},
		{RTE_ETH_TX_OFFLOAD_OUTER_IPV4_CKSUM, RTE_MBUF_F_TX_OUTER_IP_CKSUM},
		{RTE_ETH_TX_OFFLOAD_OUTER_UDP_CKSUM, RTE_MBUF_F_TX_OUTER_UDP_CKSUM},
		{RTE_ETH_TX_OFFLOAD_TCP_TSO | IBEX_TX_TUNNEL_TSO_OFFLOADS,
		 RTE_MBUF_F_TX_TCP_SEG | RTE_MBUF_F_TX_IP_CKSUM | RTE_MBUF_F_TX_L4_MASK},
		{IBEX_TX_TUNNEL_TSO_OFFLOADS, RTE_MBUF_F_TX_OUTER_IP_CKSUM},
	};
	uint64_t flags = 0;

	for (size_t i = 0; i < RTE_DIM(flags_of); i++)
		if ((offloads & flags_of[i].offloads) != 0)
			flags |= flags_of[i].flags | DESCRIPTIVE_FLAGS;
	return flags;
}

uint64_t
ibex_tx_flags(const struct ibex_txq *txq, const struct rte_mbuf *packet)
{
	uint64_t flags = packet->ol_flags & txq->offload_flags;

	if ((flags & RTE_MBUF_F_TX_TCP_SEG) == 0)
		return flags;
	flags = (flags & ~RTE_MBUF_F_TX_L4_MASK) | RTE_MBUF_F_TX_TCP_CKSUM;
	if (packet->pkt_len == ibex_tx_tso_header_length(packet, flags))
		flags &= ~RTE_MBUF_F_TX_TCP_SEG;
	return flags;
}

static uint32_t
l4_header_length(uint64_t flags)
{
	return (flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_UDP_CKSUM ?
		       sizeof(struct rte_udp_hdr) :
		       sizeof(struct rte_tcp_hdr);
}

/* The offset at which the last header with one of these checksums ends. */
static uint32_t
checksums_end(const struct rte_mbuf *packet, uint64_t flags, uint64_t checksums)
{
	uint32_t outer_l4 = packet->outer_l2_len + packet->outer_l3_len;
	uint32_t l4 = ibex_tx_l3_offset(packet, flags) + packet->l3_len;
	uint32_t end = 0;

	if ((checksums & RTE_MBUF_F_TX_OUTER_IP_CKSUM) != 0)
		end = outer_l4;
	if ((checksums & RTE_MBUF_F_TX_OUTER_UDP_CKSUM) != 0)
		end = outer_l4 + sizeof(struct rte_udp_hdr);
	if ((checksums & RTE_MBUF_F_TX_IP_CKSUM) != 0)
		end = RTE_MAX(end, l4);
	if ((checksums & RTE_MBUF_F_TX_L4_MASK) != 0)
		end = RTE_MAX(end, l4 + l4_header_length(flags));
	return end;
}

static bool
l3_is_valid(uint32_t l3_offset, uint32_t l3_length, bool ipv6)
{
	return l3_offset >= RTE_ETHER_HDR_LEN && (l3_offset | l3_length) % 2 == 0 &&
	       l3_length >= (ipv6 ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr));
}

/* Returns whether the mbuf's header lengths are enough to locate these checksums. */
static bool
lengths_are_valid(const struct rte_mbuf *packet, uint64_t flags, uint64_t checksums)
{
	const uint64_t outer = RTE_MBUF_F_TX_OUTER_IP_CKSUM | RTE_MBUF_F_TX_OUTER_UDP_CKSUM;

	if ((checksums & outer) != 0 && !l3_is_valid(packet->outer_l2_len, packet->outer_l3_len,
						     (flags & RTE_MBUF_F_TX_OUTER_IPV6) != 0))
		return false;
	if ((checksums & ~outer) != 0 &&
	    !l3_is_valid(ibex_tx_l3_offset(packet, flags), packet->l3_len,
			 (flags & RTE_MBUF_F_TX_IPV6) != 0))
		return false;
	return checksums_end(packet, flags, checksums) <=
	       RTE_MIN(packet->pkt_len, IBEX_MAX_TX_HEADER - ibex_tx_vlan_length(flags));
}

static bool
tso_is_valid(const struct ibex_txq *txq, const struct rte_mbuf *packet, uint64_t flags)
{
	const uint64_t udp_over_ipv6 = RTE_MBUF_F_TX_OUTER_UDP_CKSUM | RTE_MBUF_F_TX_OUTER_IPV6;
	uint32_t header = ibex_tx_tso_header_length(packet, flags);

	if ((flags & IBEX_TX_TUNNEL) != 0 &&
	    (txq->queue.offloads & IBEX_TX_TUNNEL_TSO_OFFLOADS) == 0)
		return false;
	/* TSO gives its segments no outer UDP checksum, and only IPv4 allows that. */
	if ((flags & udp_over_ipv6) == udp_over_ipv6)
		return false;
	return packet->tso_segsz > 0 && packet->l4_len >= sizeof(struct rte_tcp_hdr) &&
	       header < packet->pkt_len &&
	       header + ibex_tx_vlan_length(flags) <= IBEX_MAX_TX_HEADER &&
	       lengths_are_valid(packet, flags, flags & IBEX_TX_CHECKSUMS);
}

enum ibex_queue_counter
ibex_tx_drop_reason(const struct ibex_txq *txq, const struct rte_mbuf *packet, uint64_t flags,
		    uint64_t software)
{
	uint32_t max_length = __atomic_load_n(&txq->max_length, __ATOMIC_RELAXED);
	uint32_t longest = packet->pkt_len;

	if (packet->pkt_len < RTE_ETHER_HDR_LEN)
		return IBEX_TX_TOO_SHORT;
	if ((flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_SCTP_CKSUM ||
	    (software != 0 && !lengths_are_valid(packet, flags, software)))
		return IBEX_TX_BAD_OFFLOAD;
	if ((flags & RTE_MBUF_F_TX_TCP_SEG) != 0) {
		uint32_t header = ibex_tx_tso_header_length(packet, flags);

		if (!tso_is_valid(txq, packet, flags))
			return IBEX_TX_BAD_OFFLOAD;
		if (txq->software_tso ?
			    ibex_tx_segment_count(packet, flags) > IBEX_SOFTWARE_TSO_SEGMENTS :
			    packet->pkt_len - header > txq->max_tso_payload)
			return IBEX_TOO_LONG;
		longest = RTE_MIN(longest, header + packet->tso_segsz);
	}
	return longest > max_length - ibex_tx_vlan_length(flags) ? IBEX_TOO_LONG : IBEX_PACKETS;
}

/* Returns 0, or the errno that rte_eth_tx_prepare() reports for the packet. */
static int
prepare_error(const struct ibex_txq *txq, const struct rte_mbuf *packet)
{
	uint64_t flags = ibex_tx_flags(txq, packet);
	unsigned int most_mbufs = txq->software_tso && (flags & RTE_MBUF_F_TX_TCP_SEG) != 0 ?
					  IBEX_SOFTWARE_TSO_SGES :
					  txq->queue.port->max_tx_segments;

	if ((packet->ol_flags & RTE_MBUF_F_TX_OFFLOAD_MASK &
	     ~(txq->offload_flags | DESCRIPTIVE_FLAGS)) != 0 ||
	    (flags & RTE_MBUF_F_TX_L4_MASK) == RTE_MBUF_F_TX_SCTP_CKSUM)
		return ENOTSUP;
	if (rte_validate_tx_offload(packet) != 0 || packet->nb_segs > most_mbufs ||
	    ibex_tx_drop_reason(txq, packet, flags, flags & IBEX_TX_CHECKSUMS) != IBEX_PACKETS)
		return EINVAL;
	return 0;
}

/* Neither the adapter nor the driver needs a pseudo-header checksum, so this only checks. */
uint16_t
ibex_tx_prepare(void *txq, struct rte_mbuf **packets, uint16_t count)
{
	for (uint16_t i = 0; i < count; i++) {
		int error = prepare_error(txq, packets[i]);

		if (error != 0) {
			rte_errno = error;
			return i;
		}
	}
	return count;
}

static void
write_ipv4_checksum(uint8_t *ip, uint32_t length)
{
	uint8_t *field = ip + offsetof(struct rte_ipv4_hdr, hdr_checksum);
	uint16_t checksum = 0;

	memcpy(field, &checksum, sizeof(checksum));
	checksum = ~rte_raw_cksum(ip, length);
	memcpy(field, &checksum, sizeof(checksum));
}

/* The sum covers the L4 header and what follows it in the copy, and then the rest of the mbuf. */
static void
write_l4_checksum(const struct rte_mbuf *packet, struct ibex_tx_header *header, uint32_t l3_offset,
		  uint32_t l3_length, bool ipv6, uint8_t protocol)
{
	uint32_t offset = l3_offset + l3_length;
	uint8_t *field = &header->bytes[offset] +
			 (protocol == IPPROTO_UDP ? offsetof(struct rte_udp_hdr, dgram_cksum) :
						    offsetof(struct rte_tcp_hdr, cksum));
	uint16_t checksum = 0;
	uint32_t sum, end;

	if (ipv6) {
		struct rte_ipv6_hdr ip;

		memcpy(&ip, &header->bytes[l3_offset], sizeof(ip));
		end = l3_offset + sizeof(ip) + rte_be_to_cpu_16(ip.payload_len);
		sum = rte_raw_cksum(&ip.src_addr, sizeof(ip.src_addr) + sizeof(ip.dst_addr));
	} else {
		struct rte_ipv4_hdr ip;

		memcpy(&ip, &header->bytes[l3_offset], sizeof(ip));
		end = l3_offset + rte_be_to_cpu_16(ip.total_length);
		sum = rte_raw_cksum(&ip.src_addr, sizeof(ip.src_addr) + sizeof(ip.dst_addr));
	}
	/* A short frame may be padded beyond the end of its IP packet. */
	end = RTE_MAX(RTE_MIN(end, packet->pkt_len), offset);
	memcpy(field, &checksum, sizeof(checksum));
	sum += rte_cpu_to_be_16(protocol) + rte_cpu_to_be_16(end - offset);
	sum += rte_raw_cksum(&header->bytes[offset], RTE_MIN(end, header->replaced) - offset);
	if (end > header->replaced)
		sum += ibex_pkt_raw_cksum(packet, header->replaced, end - header->replaced);
	checksum = ~rte_raw_cksum(&sum, sizeof(sum));
	if (checksum == 0 && protocol == IPPROTO_UDP)
		checksum = UINT16_MAX;
	memcpy(field, &checksum, sizeof(checksum));
}

/* The inner checksums come first, because the outer UDP checksum covers them. */
static void
write_checksums(const struct rte_mbuf *packet, uint64_t flags, uint64_t software,
		struct ibex_tx_header *header)
{
	uint32_t l3_offset = ibex_tx_l3_offset(packet, flags);
	uint64_t l4 = software & RTE_MBUF_F_TX_L4_MASK;

	if ((software & RTE_MBUF_F_TX_IP_CKSUM) != 0 && (flags & RTE_MBUF_F_TX_IPV6) == 0)
		write_ipv4_checksum(&header->bytes[l3_offset], packet->l3_len);
	if (l4 != 0)
		write_l4_checksum(packet, header, l3_offset, packet->l3_len,
				  (flags & RTE_MBUF_F_TX_IPV6) != 0,
				  l4 == RTE_MBUF_F_TX_UDP_CKSUM ? IPPROTO_UDP : IPPROTO_TCP);
	if ((software & RTE_MBUF_F_TX_OUTER_IP_CKSUM) != 0 &&
	    (flags & RTE_MBUF_F_TX_OUTER_IPV6) == 0)
		write_ipv4_checksum(&header->bytes[packet->outer_l2_len], packet->outer_l3_len);
	if ((software & RTE_MBUF_F_TX_OUTER_UDP_CKSUM) != 0)
		write_l4_checksum(packet, header, packet->outer_l2_len, packet->outer_l3_len,
				  (flags & RTE_MBUF_F_TX_OUTER_IPV6) != 0, IPPROTO_UDP);
}

void
ibex_tx_header_build(const struct rte_mbuf *packet, uint64_t flags, uint64_t software,
		     uint32_t min_length, struct ibex_tx_header *header)
{
	uint32_t vlan_length = ibex_tx_vlan_length(flags);
	uint32_t length =
		RTE_MAX(min_length, vlan_length > 0 ? RTE_ETHER_HDR_LEN + vlan_length : 0) -
		vlan_length;

	if ((flags & RTE_MBUF_F_TX_TCP_SEG) != 0)
		length = ibex_tx_tso_header_length(packet, flags);
	else if (software != 0)
		/* With an even length, the sum of the rest can be added without a byte swap. */
		length = RTE_ALIGN_CEIL(RTE_MAX(length, checksums_end(packet, flags, software)), 2);
	header->replaced = RTE_MIN(length, packet->pkt_len);
	header->length = header->replaced + vlan_length;
	/* ibex_tx_build_sg_list() drops a chain that is shorter than its pkt_len. */
	if (!ibex_pkt_read(packet, 0, header->replaced, header->bytes))
		return;

	if ((flags & RTE_MBUF_F_TX_TCP_SEG) == 0)
		write_checksums(packet, flags, software, header);
	else if ((flags & RTE_MBUF_F_TX_OUTER_UDP_CKSUM) != 0)
		memset(&header->bytes[packet->outer_l2_len + packet->outer_l3_len +
				      offsetof(struct rte_udp_hdr, dgram_cksum)],
		       0, sizeof(rte_be16_t));
	if (vlan_length > 0) {
		memmove(&header->bytes[IBEX_VLAN_OFFSET + vlan_length],
			&header->bytes[IBEX_VLAN_OFFSET], header->replaced - IBEX_VLAN_OFFSET);
		ibex_tx_write_vlan(header->bytes, packet->vlan_tci);
	}
}

void
ibex_tx_count_added(struct ibex_txq *txq, const struct rte_mbuf *packet, uint64_t flags)
{
	uint32_t vlan_length = ibex_tx_vlan_length(flags);
	uint64_t bytes = vlan_length;

	if ((flags & RTE_MBUF_F_TX_TCP_SEG) != 0) {
		uint32_t header = ibex_tx_tso_header_length(packet, flags);
		uint32_t extra_segments = ibex_tx_segment_count(packet, flags) - 1;

		ibex_queue_count(&txq->queue, IBEX_PACKETS, extra_segments);
		bytes += (uint64_t)extra_segments * (header + vlan_length);
	}
	ibex_queue_count(&txq->queue, IBEX_BYTES, bytes);
}

static int
drop(struct ibex_txq *txq, struct rte_mbuf *packet, enum ibex_queue_counter reason)
{
	ibex_queue_drop(&txq->queue, packet, reason);
	return -EINVAL;
}

/* A clone's buffer belongs to the pool of the mbuf that it was cloned from. */
static struct rte_mempool *
pool_of_buffer(const struct rte_mbuf *mbuf)
{
	const struct rte_mbuf *owner;
	uintptr_t distance;

	if (RTE_MBUF_CLONED(mbuf))
		return rte_mbuf_from_indirect((struct rte_mbuf *)(uintptr_t)mbuf)->pool;
	if (!RTE_MBUF_HAS_EXTBUF(mbuf) || mbuf->shinfo == NULL)
		return mbuf->pool;
	/*
	 * rte_pktmbuf_pool_create_extbuf() puts the shared info behind its mbuf's private area, and
	 * points it back at the mbuf. For other external buffers, that pointer may be anything.
	 */
	owner = mbuf->shinfo->fcb_opaque;
	distance = (uintptr_t)mbuf->shinfo - (uintptr_t)owner - sizeof(*owner);
	if (distance <= UINT16_MAX && distance == owner->priv_size &&
	    owner->shinfo == mbuf->shinfo && owner->buf_addr == mbuf->buf_addr)
		return owner->pool;
	return mbuf->pool;
}

/*
 * Returns whether a packet without an lkey should wait for one. Two kinds of pool are registered
 * only when a queue first meets them: one with pinned external buffers, which only its mbufs point
 * to, and one without IOVAs, which seldom holds packets.
 */
static bool
lkey_is_pending(struct ibex_txq *txq, struct rte_mempool *pool, uintptr_t address)
{
	/*
	 * The control thread registers the pool and then clears the request. So the request is
	 * tested first: in the other order, it could do both between the two tests, and both would
	 * fail.
	 */
	if (__atomic_load_n(&txq->queue.ctrl->pool_to_register, __ATOMIC_ACQUIRE) != NULL ||
	    ibex_mr_lookup(&txq->queue.mr_cache, address, 1) > 0)
		return true;
	if (pool == txq->queue.ctrl->last_requested_pool ||
	    (!ibex_pool_is_pinned(pool) && (pool->flags & RTE_MEMPOOL_F_NON_IO) == 0))
		return false;
	txq->queue.ctrl->last_requested_pool = pool;
	__atomic_store_n(&txq->queue.ctrl->pool_to_register, pool, __ATOMIC_RELEASE);
	ibex_port_request_service(txq->queue.port);
	return true;
}

int
ibex_tx_check_or_drop(struct ibex_txq *txq, struct rte_mbuf *packet, uint64_t flags,
		      uint64_t software)
{
	enum ibex_queue_counter reason = ibex_tx_drop_reason(txq, packet, flags, software);

	return reason == IBEX_PACKETS ? 0 : drop(txq, packet, reason);
}

int
ibex_tx_build_sges(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
		   struct ibv_sge *sges, unsigned int most)
{
	const uint32_t pkt_len = packet->pkt_len;
	struct ibex_mr_cache *cache = &txq->queue.mr_cache;
	unsigned int count = 0;
	uint32_t total = 0;

	for (const struct rte_mbuf *segment = packet; segment != NULL; segment = segment->next) {
		uint32_t skipped = RTE_MIN(skip, (uint32_t)segment->data_len);
		uintptr_t address = rte_pktmbuf_mtod_offset(segment, uintptr_t, skipped);
		uint32_t left = segment->data_len - skipped;

		skip -= skipped;
		total += segment->data_len;
		/* A buffer that spans two growths of the heap has two lkeys, and takes two SGEs. */
		while (left > 0) {
			uint32_t length = ibex_mr_lookup(cache, address, left);

			if (length == 0)
				return lkey_is_pending(txq, pool_of_buffer(segment), address) ?
					       -EAGAIN :
					       drop(txq, packet, IBEX_TX_NO_LKEY);
			if (count == most)
				return drop(txq, packet, IBEX_TX_BAD_CHAIN);
			sges[count++] =
				(struct ibv_sge){address, length, rte_be_to_cpu_32(cache->lkey)};
			address += length;
			left -= length;
		}
	}
	return total == pkt_len ? (int)count : drop(txq, packet, IBEX_TX_BAD_CHAIN);
}

int
ibex_tx_build_sg_list(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
		      struct ibex_sg_list *list)
{
	int ret =
		ibex_tx_build_sges(txq, packet, skip, list->sges, txq->queue.port->max_tx_segments);

	list->count = RTE_MAX(ret, 0);
	return RTE_MIN(ret, 0);
}
