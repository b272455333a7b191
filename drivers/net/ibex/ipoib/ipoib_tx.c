/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The general path of a Tx burst, which handles any one frame. The verbs burst calls it for every
 * frame, and the direct burst for those that its fast loop does not take. Nothing here locks or
 * blocks.
 */

#include "ipoib_tx.h"

ipoib_index_t
ipoib_tx_lookup(const struct ipoib *ipoib, const struct rte_ether_hdr *frame, uint32_t length,
		unsigned int *counter)
{
	ipoib_key_t mac = ipoib_key_of_mac(&frame->dst_addr);
	ipoib_address_t group;
	ipoib_index_t index;

	*counter = IBEX_PACKETS;
	if ((mac & IPOIB_KEY_GROUP_BIT) != 0) {
		ipoib_group_of_packet(frame->ether_type, (const uint8_t *)(frame + 1),
				      length - sizeof(*frame), &group);
		return ipoib_table_find_address(&ipoib->table, &group);
	}
	index = ipoib_table_find(&ipoib->table, mac);
	if (index != 0 || (!ipoib->is_roce && ipoib_key_is_valid_unresolved(mac)))
		return index;
	if (ipoib->broadcast_unknown)
		return IPOIB_BROADCAST;
	/* Another port of a bond may know the neighbour: see ipoib_bond.c. */
	if (!ipoib_key_is_resolved(mac) || !__atomic_load_n(&ipoib->has_siblings, __ATOMIC_RELAXED))
		*counter = IPOIB_COUNT_TX_UNKNOWN_DESTINATION;
	return 0;
}

static int
tx_drop(struct ibex_txq *txq, struct rte_mbuf *packet, unsigned int reason)
{
	ibex_queue_drop(&txq->queue, packet, reason);
	return 0;
}

static void
enqueue_copy(struct ibex_txq *txq, struct rte_mbuf *copy)
{
	*ipoib_tx_meta_of(copy) =
		(struct ipoib_tx_meta){.origin = &txq->queue, .frame_length = copy->pkt_len};
	rte_ring_mp_enqueue(ipoib_of(txq->queue.port)->tx_to_control, copy);
}

/* A frame that is within the queue's max_length always fits. */
static void
append(struct rte_mbuf *copy, const void *bytes, uint32_t length)
{
	memcpy(rte_pktmbuf_mtod_offset(copy, void *, copy->data_len), bytes, length);
	copy->data_len += length;
	copy->pkt_len += length;
}

/* Each copy is a finished frame, so the control thread need not know of offloads. */
static int
enqueue_offloaded(struct ibex_txq *txq, struct rte_mbuf *packet, uint64_t flags)
{
	struct rte_mbuf *copies[IBEX_SOFTWARE_TSO_SEGMENTS];
	struct ibv_sge sges[IBEX_SOFTWARE_TSO_SGES];
	struct ibex_segmenter segmenter;
	const uint32_t frames = ibex_tx_segment_count(packet, flags);
	int ret = ibex_segmenter_init(&segmenter, txq, packet, flags, true);

	if (ret < 0)
		return ret == -EAGAIN ? ret : 0;
	if (frames > RTE_DIM(copies))
		return tx_drop(txq, packet, IBEX_TOO_LONG);
	if (rte_pktmbuf_alloc_bulk(ipoib_of(txq->queue.port)->copy_pool, copies, frames) != 0)
		return -EAGAIN;
	for (struct rte_mbuf **copy = copies; copy < copies + frames; copy++) {
		const unsigned int count = ibex_segmenter_next(&segmenter, sges);

		append(*copy, segmenter.header.bytes, segmenter.header.length);
		for (unsigned int i = 0; i < count; i++)
			append(*copy, (const void *)(uintptr_t)sges[i].addr, sges[i].length);
		enqueue_copy(txq, *copy);
	}
	rte_pktmbuf_free(packet);
	return 0;
}

/*
 * The control thread gets a copy, because it rewrites the frame, and because the application's
 * mempool may not be safe for a second thread.
 */
int
ipoib_tx_to_slow_path(struct ibex_txq *txq, struct rte_mbuf *packet, uint64_t flags)
{
	struct rte_mbuf *copy;

	if (flags != 0)
		return enqueue_offloaded(txq, packet, flags);
	copy = rte_pktmbuf_copy(packet, ipoib_of(txq->queue.port)->copy_pool, 0, packet->pkt_len);
	/*
	 * The pool of copies is empty, but not for long: packets for dead peers can never hold all
	 * of its mbufs.
	 */
	if (copy == NULL)
		return -EAGAIN;
	enqueue_copy(txq, copy);
	rte_pktmbuf_free(packet);
	return 0;
}

/* The offloads must be possible in software, because any frame may have to take the slow path. */
static unsigned int
drop_reason(const struct ibex_txq *txq, const struct rte_mbuf *packet, uint64_t flags)
{
	const unsigned int reason =
		packet->pkt_len <= RTE_ETHER_HDR_LEN ?
			IBEX_TX_TOO_SHORT :
			ibex_tx_drop_reason(txq, packet, flags, flags & IBEX_TX_CHECKSUMS);
	uint32_t total = 0;

	if (reason != IBEX_PACKETS)
		return reason;
	for (const struct rte_mbuf *segment = packet; segment != NULL; segment = segment->next)
		total += segment->data_len;
	return total == packet->pkt_len ? IBEX_PACKETS : IBEX_TX_BAD_CHAIN;
}

static bool
is_vlan(rte_be16_t ether_type)
{
	return ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN) ||
	       ether_type == RTE_BE16(RTE_ETHER_TYPE_QINQ) ||
	       ether_type == RTE_BE16(RTE_ETHER_TYPE_QINQ1);
}

int
ipoib_tx_resolve(struct ibex_txq *txq, struct rte_mbuf *packet, rte_be16_t *ether_type)
{
	struct ipoib *ipoib = ipoib_of(txq->queue.port);
	const uint64_t flags = ipoib_tx_flags(txq, packet);
	unsigned int counter = drop_reason(txq, packet, flags);
	alignas(uint16_t) uint8_t start[RTE_ETHER_HDR_LEN + IPOIB_CLASSIFY_BYTES];
	uint32_t length = RTE_MIN(packet->pkt_len, sizeof(start));
	const struct rte_ether_hdr *frame;
	struct ipoib_path *path;
	enum ipoib_protocol protocol;
	ipoib_index_t index;
	uint8_t policy;

	if (counter != IBEX_PACKETS)
		return tx_drop(txq, packet, counter);
	frame = rte_pktmbuf_read(packet, 0, length, start);
	if (unlikely((uintptr_t)frame % alignof(struct rte_ether_hdr) != 0))
		frame = memcpy(start, (const uint8_t *)frame, length);
	*ether_type = frame->ether_type;
	protocol =
		ipoib_classify(*ether_type, (const uint8_t *)(frame + 1), length - sizeof(*frame));
	if (protocol == IPOIB_PROTO_UNSUPPORTED)
		return tx_drop(txq, packet,
			       is_vlan(*ether_type) ? IPOIB_COUNT_TX_VLAN : IPOIB_COUNT_ETHER_TYPE);
	if (*ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6) &&
	    length >= sizeof(*frame) + sizeof(struct rte_ipv6_hdr))
		ipoib_note_ipv6_source(ipoib, (const uint8_t *)(frame + 1));
	/*
	 * A host does not repeat its reports, so they must be snooped even while the link is down.
	 */
	if (protocol != IPOIB_PROTO_IGMP && protocol != IPOIB_PROTO_MLD && !ipoib_link_is_up(ipoib))
		return tx_drop(txq, packet, IPOIB_COUNT_TX_LINK_DOWN);
	if (protocol != IPOIB_PROTO_DATA)
		return ipoib_tx_to_slow_path(txq, packet, flags);

	index = ipoib_tx_lookup(ipoib, frame, length, &counter);
	if (counter != IBEX_PACKETS)
		return tx_drop(txq, packet, counter);
	path = &ipoib->table.paths[index];
	ipoib_path_mark_used(path);
	/*
	 * The control thread sets `ready` before it resets `tx_policy`. Reading them in the
	 * opposite order keeps a packet from taking the slow path while later ones overtake it.
	 */
	policy = __atomic_load_n(&path->tx_policy, __ATOMIC_ACQUIRE);
	if (likely(ipoib_path_is_ready(path)))
		return index;
	if (policy == IPOIB_TX_DROP)
		return tx_drop(txq, packet, IPOIB_COUNT_TX_NO_PATH);
	return policy == IPOIB_TX_BACKPRESSURE ? -EAGAIN :
						 ipoib_tx_to_slow_path(txq, packet, flags);
}
