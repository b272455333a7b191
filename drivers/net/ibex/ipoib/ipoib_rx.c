/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The general path of an Rx burst, which handles any one packet. The verbs burst calls it for
 * every packet, and the direct burst for those that its fast loop does not take. No burst
 * locks or blocks here. The last part prepares the RSS hash for them.
 */

#include "flow/ibex_flow.h"
#include "ipoib_frame.h"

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
	return sender->qpn == __atomic_load_n(&ipoib->borrowed_qpn, __ATOMIC_RELAXED);
}

void
ipoib_rx_count_too_long(struct ipoib_rxq *rxq, const struct ipoib_grh *grh,
			const struct ipoib_completion *completion)
{
	const struct ipoib_sender sender = {.qpn = completion->source_qpn, .gid = grh->sgid};
	const bool is_own = completion->has_grh && ipoib_gid_is_multicast(&grh->dgid) &&
			    is_own_qp(rxq->ipoib, &sender);

	ibex_queue_count(&rxq->base->queue, is_own ? IPOIB_COUNT_RX_OWN_MULTICAST : IBEX_TOO_LONG,
			 1);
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

/*
 * The adapter has found the checksums of an IPv4 packet good, which libmlx4 reports for any UD QP
 * on InfiniBand (providers/mlx4/cq.c). That says nothing of the whole of a fragmented datagram, so
 * this takes the verdict only for TCP and UDP that are no fragments. Returns the offloads that are
 * left to software.
 */
static uint64_t
take_adapters_verdict(struct rte_mbuf *packet, uint64_t offloads)
{
	const struct rte_ipv4_hdr *ip =
		rte_pktmbuf_mtod_offset(packet, const struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN);

	if (!RTE_ETH_IS_IPV4_HDR(packet->packet_type) || ibex_ipv4_is_fragment(ip) ||
	    (ip->next_proto_id != IPPROTO_TCP && ip->next_proto_id != IPPROTO_UDP))
		return offloads;
	if ((offloads & RTE_ETH_RX_OFFLOAD_CHECKSUM) != 0)
		packet->ol_flags |= RTE_MBUF_F_RX_IP_CKSUM_GOOD | RTE_MBUF_F_RX_L4_CKSUM_GOOD;
	return offloads & ~RTE_ETH_RX_OFFLOAD_CHECKSUM;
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
	uint64_t offloads = rxq->base->queue.offloads;
	enum ipoib_protocol protocol;
	ipoib_index_t index;
	uint8_t unverified;

	if (packet->pkt_len <= IPOIB_RX_PREFIX || (ipoib->is_roce && !ipoib_grh_is_valid(grh)))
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
	if (completion->checksums_ok)
		offloads = take_adapters_verdict(packet, offloads);
	ipoib_rx_do_offloads(ipoib, &packet, 1, offloads);
	return packet;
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
		packets[delivered++] = packets[i];
	}
	if (delivered == 0)
		return 0;
	ipoib_table_enter(&rxq->ipoib->table, rxq->reader);
	ipoib_rx_do_offloads(rxq->ipoib, packets, delivered, rxq->base->queue.offloads);
	ipoib_table_exit(&rxq->ipoib->table, rxq->reader);
	ibex_queue_count(&rxq->base->queue, IBEX_PACKETS, delivered);
	return delivered;
}

static uint8_t
fields_to_hash(const struct ibex_rss_conf *rss, uint8_t ip_version, uint8_t l4_protocol)
{
	static const struct {
		uint64_t verbs;
		enum ibex_hash_field software;
	} names[] = {
		{IBV_RX_HASH_SRC_IPV4 | IBV_RX_HASH_SRC_IPV6, IBEX_HASH_SOURCE},
		{IBV_RX_HASH_DST_IPV4 | IBV_RX_HASH_DST_IPV6, IBEX_HASH_DESTINATION},
		{IBV_RX_HASH_SRC_PORT_TCP | IBV_RX_HASH_SRC_PORT_UDP, IBEX_HASH_SOURCE_PORT},
		{IBV_RX_HASH_DST_PORT_TCP | IBV_RX_HASH_DST_PORT_UDP, IBEX_HASH_DESTINATION_PORT},
	};
	const uint64_t verbs = ibex_rss_packet_fields(rss, ip_version, l4_protocol);
	uint8_t fields = 0;

	for (size_t i = 0; i < RTE_DIM(names); i++)
		if ((verbs & names[i].verbs) != 0)
			fields |= names[i].software;
	return fields;
}

static struct ibex_hash_fields
fields_of_version(const struct ibex_rss_conf *rss, uint8_t ip_version)
{
	return (struct ibex_hash_fields){
		.tcp = fields_to_hash(rss, ip_version, IPPROTO_TCP),
		.udp = fields_to_hash(rss, ip_version, IPPROTO_UDP),
		.other = fields_to_hash(rss, ip_version, 0),
	};
}

int
ipoib_rx_set_hash(struct ipoib *ipoib)
{
	const struct ibex_rss_conf *rss = &ipoib->port->steering->rss;
	const unsigned int next = !ipoib->current_hash;
	struct ibex_hash *hash = &ipoib->hashes[next];

	static_assert(IBEX_HASH_MAX_INPUT + sizeof(uint32_t) <= IBEX_RSS_KEY_SIZE, "a short key");
	/* A burst that began before the last change may still read these tables. */
	if (ipoib->port->data->dev_started && !ipoib_table_await_readers(&ipoib->table)) {
		PORT_LOG(
			ERR, ipoib->port,
			"a burst has stalled, so RSS cannot change now: try again, or stop the port");
		return -EBUSY;
	}
	hash->ipv4 = fields_of_version(rss, 4);
	hash->ipv6 = fields_of_version(rss, 6);
	ibex_hash_set_key(hash, rss->key);
	__atomic_store_n(&ipoib->current_hash, next, __ATOMIC_RELEASE);
	return 0;
}
