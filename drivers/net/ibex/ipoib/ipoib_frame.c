/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The general path of a burst function, which handles any one packet. The verbs bursts call it for
 * every packet, and the direct bursts for those that their fast loops do not take. Nothing here
 * locks or blocks.
 */

#include "ipoib_frame.h"
#include "pkt/ibex_pkt.h"

#define GRH_VERSION_SHIFT 28
#define GRH_VERSION 6

uint16_t
ipoib_rx_segments(const struct ibex_rxq *rxq)
{
	if ((rxq->queue.offloads & RTE_ETH_RX_OFFLOAD_SCATTER) == 0)
		return 1;
	return (IPOIB_MAX_IB_MTU + rxq->buffer_size - 1) / rxq->buffer_size;
}

static struct rte_mbuf *
rx_drop(struct ipoib_rxq *rxq, struct rte_mbuf *packet, unsigned int reason)
{
	ibex_queue_drop(&rxq->base->queue, packet, reason);
	return NULL;
}

/* Not every adapter verifies checksums on a UD QP, so software does. */
static struct rte_mbuf *
rx_finish(const struct ipoib_rxq *rxq, struct rte_mbuf *packet)
{
	if ((rxq->base->queue.offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM) != 0)
		packet->ol_flags |= ibex_pkt_verify_cksums(packet);
	return packet;
}

/*
 * Whether a multicast packet is the port's own. Functions can share a LID, so this compares the
 * GUID, which multicast always has in its GRH.
 */
static bool
is_own_qp(const struct ipoib *ipoib, const struct ipoib_sender *sender)
{
	if (ipoib_guid_of(&sender->gid) != __atomic_load_n(&ipoib->guid, __ATOMIC_RELAXED))
		return false;
	for (unsigned int i = 0; i < ipoib->qp_count; i++)
		if (__atomic_load_n(&ipoib->qps[i].qpn, __ATOMIC_RELAXED) == sender->qpn)
			return true;
	return false;
}

static struct rte_mbuf *
rx_to_slow_path(struct ipoib_rxq *rxq, struct rte_mbuf *packet, const struct ipoib_sender *sender)
{
	/* The count covers both rings and what the control thread holds, so no enqueue can fail. */
	if (rxq->slow_path_count >= rte_ring_get_capacity(rxq->to_control))
		return rx_drop(rxq, packet, IPOIB_COUNT_BACKLOG);
	ipoib_rx_meta_of(packet)->sender = *sender;
	rte_ring_sp_enqueue(rxq->to_control, packet);
	rxq->slow_path_count++;
	return NULL;
}

/* Tell the control thread if the sender's LID and QPN are unknown, or are another neighbour's. */
static void
report_sender(struct ipoib_rxq *rxq, const struct ipoib_sender *sender, ipoib_index_t index)
{
	ipoib_key_t key = ipoib_unresolved_key(sender->lid, sender->qpn);
	ipoib_index_t owner = sender->has_grh ? ipoib_table_find(&rxq->ipoib->table, key) : index;

	/* If a GRH has shown that the sender is no neighbour, the SA has nothing to add. */
	if (owner == 0 && (index != 0 || !sender->has_grh))
		__atomic_store_n(&rxq->unknown_sender, key, __ATOMIC_RELAXED);
	else if (owner != index)
		__atomic_store_n(&rxq->lid_conflict, owner, __ATOMIC_RELAXED);
}

struct rte_mbuf *
ipoib_rx_frame(struct ipoib_rxq *rxq, struct rte_mbuf *packet, uint16_t lid, uint32_t qpn,
	       bool has_grh)
{
	struct ipoib *ipoib = rxq->ipoib;
	const struct ipoib_grh *grh = rte_pktmbuf_mtod(packet, const struct ipoib_grh *);
	const struct ipoib_header *header = (const void *)(grh + 1);
	bool multicast = has_grh && ipoib_gid_is_multicast(&grh->dgid);
	const struct ipoib_sender sender = {qpn, lid, has_grh,
					    ipoib->is_roce || (has_grh && !multicast), grh->sgid};
	struct rte_ether_hdr ether = {.ether_type = header->ether_type};
	enum ipoib_protocol protocol;
	ipoib_index_t index;
	uint8_t unverified;

	/* RoCE v2 over IPv4 leaves an IPv4 header in place of the GRH, and so no GID. */
	if (packet->pkt_len <= IPOIB_RX_PREFIX ||
	    (ipoib->is_roce &&
	     rte_be_to_cpu_32(grh->version_class_flow) >> GRH_VERSION_SHIFT != GRH_VERSION))
		return rx_drop(rxq, packet, IPOIB_COUNT_MALFORMED);
	if (multicast && is_own_qp(ipoib, &sender))
		return rx_drop(rxq, packet, IPOIB_COUNT_RX_OWN_MULTICAST);
	protocol = ipoib_classify(ether.ether_type, (const uint8_t *)(header + 1),
				  packet->data_len - IPOIB_RX_PREFIX);
	if (protocol == IPOIB_PROTO_UNSUPPORTED)
		return rx_drop(rxq, packet, IPOIB_COUNT_ETHER_TYPE);

	if (multicast)
		ipoib_mac_of_group(&grh->dgid, &ether.dst_addr);
	else
		ether.dst_addr = ipoib_mac_of_key(__atomic_load_n(&ipoib->mac, __ATOMIC_RELAXED));
	index = ipoib_find_sender(&ipoib->table, &sender);
	unverified = ipoib_sender_unverified(&ipoib->table, &sender, index);
	ether.src_addr =
		ipoib_mac_of_key(index != 0 && unverified == 0 ? ipoib->table.paths[index].mac :
								 ipoib_unresolved_key(lid, qpn));
	memcpy(rte_pktmbuf_adj(packet, IPOIB_GRH_TO_FRAME), &ether, sizeof(ether));
	packet->packet_type = ipoib_packet_type(ether.ether_type);

	if (protocol == IPOIB_PROTO_ARP || protocol == IPOIB_PROTO_ND ||
	    protocol == IPOIB_PROTO_DHCP || (index == 0 && sender.by_gid))
		return rx_to_slow_path(rxq, packet, &sender);
	ipoib_path_mark_used(&ipoib->table.paths[index]);
	if (unlikely((unverified & IPOIB_LID_HOLD_RX) != 0) &&
	    rxq->slow_path_count < IPOIB_MAX_UNVERIFIED)
		return rx_to_slow_path(rxq, packet, &sender);
	if (unlikely(index == 0 || has_grh) && !sender.by_gid)
		report_sender(rxq, &sender, index);
	return rx_finish(rxq, packet);
}

unsigned int
ipoib_rx_from_slow_path(struct ipoib_rxq *rxq, struct rte_mbuf **packets, unsigned int wanted)
{
	unsigned int count =
		rte_ring_sc_dequeue_burst(rxq->from_control, (void **)packets, wanted, NULL);
	unsigned int delivered = 0;

	rxq->slow_path_count -= count;
	for (unsigned int i = 0; i < count; i++) {
		unsigned int counter = ipoib_rx_meta_of(packets[i])->counter;

		if (counter != IBEX_PACKETS) {
			rx_drop(rxq, packets[i], counter);
			continue;
		}
		ibex_queue_count(&rxq->base->queue, IBEX_BYTES, packets[i]->pkt_len);
		packets[delivered++] = rx_finish(rxq, packets[i]);
	}
	ibex_queue_count(&rxq->base->queue, IBEX_PACKETS, delivered);
	return delivered;
}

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
	*counter = IPOIB_COUNT_TX_UNKNOWN_DESTINATION;
	return 0;
}

static int
tx_drop(struct ibex_txq *txq, struct rte_mbuf *packet, unsigned int reason)
{
	ibex_queue_drop(&txq->queue, packet, reason);
	return 0;
}

/*
 * The control thread gets a copy, because it rewrites the frame, and because the application's
 * mempool may not be safe for a second thread.
 */
static int
tx_to_slow_path(struct ibex_txq *txq, struct rte_mbuf *packet)
{
	struct ipoib *ipoib = ipoib_of(txq->queue.port);
	struct rte_mbuf *copy = rte_pktmbuf_copy(packet, ipoib->copy_pool, 0, packet->pkt_len);

	/*
	 * The pool of copies is empty, but not for long: packets for dead peers can never hold all
	 * of its mbufs.
	 */
	if (copy == NULL)
		return -EAGAIN;
	*ipoib_tx_meta_of(copy) =
		(struct ipoib_tx_meta){.origin = &txq->queue, .frame_length = packet->pkt_len};
	rte_ring_mp_enqueue(ipoib->tx_to_control, copy);
	rte_pktmbuf_free(packet);
	return 0;
}

static unsigned int
check_lengths(const struct ibex_txq *txq, const struct rte_mbuf *packet)
{
	uint32_t total = 0;

	if (packet->pkt_len <= RTE_ETHER_HDR_LEN)
		return IBEX_TX_TOO_SHORT;
	if (packet->pkt_len > __atomic_load_n(&txq->max_length, __ATOMIC_RELAXED))
		return IBEX_TOO_LONG;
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
	unsigned int counter = check_lengths(txq, packet);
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
	/*
	 * A host does not repeat its reports, so they must be snooped even while the link is down.
	 */
	if (protocol != IPOIB_PROTO_IGMP && protocol != IPOIB_PROTO_MLD && !ipoib_link_is_up(ipoib))
		return tx_drop(txq, packet, IPOIB_COUNT_TX_LINK_DOWN);
	if (protocol != IPOIB_PROTO_DATA)
		return tx_to_slow_path(txq, packet);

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
	return policy == IPOIB_TX_BACKPRESSURE ? -EAGAIN : tx_to_slow_path(txq, packet);
}
