/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The general path of an Rx burst, which handles any one packet. The verbs burst calls it for
 * every packet, and the direct burst for those that its fast loop does not take. Nothing here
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
ipoib_rx_frame(struct ipoib_rxq *rxq, struct rte_mbuf *packet,
	       const struct ipoib_completion *completion)
{
	const uint32_t qpn = completion->source_qpn;
	const uint16_t lid = completion->source_lid;
	const bool has_grh = completion->has_grh;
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
		ether.dst_addr = ipoib_mac_of_key(ipoib_local_mac(ipoib, completion->local_qpn));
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
	if (completion->checksums_ok &&
	    (rxq->base->queue.offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM) != 0) {
		packet->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
		return packet;
	}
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
