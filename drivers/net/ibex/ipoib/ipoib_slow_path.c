/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The control thread's side of the slow path.
 *
 * An Rx burst sends a packet here if it is ARP, ND or DHCP, if its sender is known only by a GID
 * that is not yet in the table, or if its sender's LID must be verified. The control thread
 * translates it in place, sets its source MAC, and returns it to the burst, which delivers or frees
 * it. The mbuf is the application's, so the control thread never frees it.
 *
 * A Tx burst sends a copy of a frame here if it is ARP, ND, DHCP, IGMP or MLD, or if its path is
 * not ready. The control thread translates or snoops it, and passes it on to ipoib_pending.c.
 */

#include "ipoib_frame.h"
#include "port/ibex_intr.h"

#define BATCH 64U

static struct ipoib *
ipoib_of_translator(struct ipoib_translator *translator)
{
	return container_of(translator, struct ipoib, translator);
}

/* The next three functions are the callbacks of struct ipoib_translator. */
static const ipoib_address_t *
address_of(struct ipoib_translator *translator, const struct rte_ether_addr *mac)
{
	struct ipoib *ipoib = ipoib_of_translator(translator);
	ipoib_index_t index = 0;
	int local;

	if (rte_is_unicast_ether_addr(mac))
		index = ipoib_table_find(&ipoib->table, ipoib_key_of_mac(mac));
	if (index != 0)
		return &ipoib->table.destinations[index].address;
	local = ipoib_local_find_mac(ipoib, mac);
	if (local < 0 || ipoib_receiver_address(ipoib, local, 0, &ipoib->other_address) < 0)
		return NULL;
	return &ipoib->other_address;
}

static int
mac_of(struct ipoib_translator *translator, const ipoib_address_t *peer, bool is_sender,
       struct rte_ether_addr *mac)
{
	struct ipoib *ipoib = ipoib_of_translator(translator);
	int ret = ipoib_receiver_find(ipoib, peer);
	ipoib_index_t index;

	if (ret >= 0) {
		*mac = ipoib_mac_of_key(ipoib->local_macs[ret]);
		return 0;
	}
	ret = ipoib_neighbor_learn(ipoib, peer, is_sender ? ipoib->sender : NULL, &index);
	if (ret == 0)
		*mac = ipoib_mac_of_key(ipoib->table.paths[index].mac);
	return ret;
}

static void
subscribe_by_report(struct ipoib_translator *translator, const ipoib_address_t *group, bool wanted)
{
	ipoib_group_subscribe(ipoib_of_translator(translator), group, IPOIB_JOIN_BY_REPORT, wanted);
}

static unsigned int
counter_of_result(int ret)
{
	switch (ret) {
	case 0:
		return IBEX_PACKETS;
	case -ENOSPC:
		return IPOIB_COUNT_TABLE_FULL;
	case -EALREADY:
		return IPOIB_COUNT_RX_OWN_MULTICAST;
	case -EMSGSIZE:
		return IBEX_TOO_LONG;
	default:
		return IPOIB_COUNT_MALFORMED;
	}
}

/* Returns what follows the Ethernet header in the first segment. */
static struct ipoib_packet
payload_of(const struct rte_mbuf *mbuf)
{
	uint32_t length = mbuf->data_len - RTE_ETHER_HDR_LEN;

	return (struct ipoib_packet){rte_pktmbuf_mtod_offset(mbuf, uint8_t *, RTE_ETHER_HDR_LEN),
				     length, length};
}

/* Give the mbuf the length of its translated payload. A chain's length cannot change. */
static int
set_payload(struct rte_mbuf *mbuf, const struct ipoib_packet *payload)
{
	if (mbuf->data_len == RTE_ETHER_HDR_LEN + payload->length)
		return 0;
	if (mbuf->nb_segs > 1)
		return -EBADMSG;
	mbuf->data_len = RTE_ETHER_HDR_LEN + payload->length;
	mbuf->pkt_len = mbuf->data_len;
	return 0;
}

/* A sender that is known only by its GID becomes a neighbour, because no MAC can hold a GID. */
static int
set_source_mac(struct ipoib *ipoib, const struct ipoib_sender *sender, struct rte_ether_addr *mac)
{
	ipoib_index_t index = ipoib_find_sender(&ipoib->table, sender);
	const ipoib_address_t given = ipoib_address(&sender->gid, sender->qpn);
	ipoib_address_t address;

	if (index != 0 && ipoib_sender_unverified(&ipoib->table, sender, index) == 0)
		*mac = ipoib_mac_of_key(ipoib->table.paths[index].mac);
	else
		*mac = ipoib_mac_of_key(ipoib_unresolved_key(sender->lid, sender->qpn));
	if (index != 0 || !sender->by_gid)
		return 0;
	if (!ipoib_read_peer_address(&given, &address))
		return -EBADMSG;
	return mac_of(&ipoib->translator, &address, false, mac);
}

static int
translate_received(struct ipoib *ipoib, struct rte_mbuf *mbuf)
{
	const struct ipoib_sender sender = ipoib_rx_meta_of(mbuf)->sender;
	const struct rte_ether_hdr *frame = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
	struct ipoib_packet payload = payload_of(mbuf);
	enum ipoib_protocol protocol =
		ipoib_classify(frame->ether_type, payload.bytes, payload.length);
	int ret = 0;

	ipoib->sender = &sender;
	ipoib->translator.local_mac = rte_is_unicast_ether_addr(&frame->dst_addr) ?
					      frame->dst_addr :
					      ipoib_mac_of_key(ipoib->local_macs[0]);
	if (protocol == IPOIB_PROTO_ARP)
		ret = ipoib_arp_from_wire(&ipoib->translator, &payload);
	else if (protocol == IPOIB_PROTO_ND)
		ret = ipoib_nd_from_wire(&ipoib->translator, &payload);
	ipoib->sender = NULL;
	if (ret == 0)
		ret = ipoib_local_on_receive(ipoib, frame, &payload);
	return ret ?: set_payload(mbuf, &payload);
}

/* DHCP is translated only once the sender is known, because a request gets its MAC as chaddr. */
static int
finish_received(struct ipoib *ipoib, struct rte_mbuf *mbuf)
{
	const struct ipoib_sender sender = ipoib_rx_meta_of(mbuf)->sender;
	struct rte_ether_hdr *frame = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
	struct ipoib_packet payload = payload_of(mbuf);
	int ret = set_source_mac(ipoib, &sender, &frame->src_addr);

	if (ret == 0 &&
	    ipoib_classify(frame->ether_type, payload.bytes, payload.length) == IPOIB_PROTO_DHCP)
		ret = ipoib_dhcp_from_wire(&ipoib->translator, &payload, &frame->src_addr);
	return ret ?: set_payload(mbuf, &payload);
}

static void
return_to_rxq(struct ipoib_rxq *rxq, struct rte_mbuf *mbuf, int ret)
{
	ipoib_rx_meta_of(mbuf)->counter = counter_of_result(ret);
	rte_ring_sp_enqueue(rxq->from_control, mbuf);
}

/*
 * Returns whether the packet should wait for the SA to verify its sender's LID, and queries the SA.
 */
static bool
must_wait_for_sa(struct ipoib *ipoib, const struct rte_mbuf *mbuf)
{
	const struct ipoib_rx_meta *meta = ipoib_rx_meta_of(mbuf);
	const struct ipoib_sender sender = meta->sender;
	ipoib_index_t index = ipoib_find_sender(&ipoib->table, &sender);

	if ((ipoib_sender_unverified(&ipoib->table, &sender, index) & IPOIB_LID_HOLD_RX) == 0)
		return false;
	ipoib_path_mark_used(&ipoib->table.paths[index]);
	if (ipoib_pending_is_overdue(ipoib, index, meta->since_ms)) {
		ipoib_sender_stop_holding(ipoib, index);
		return false;
	}
	ipoib_neighbor_resolve(ipoib, index);
	return true;
}

static void
process_received(struct ipoib_rxq *rxq, struct rte_mbuf *mbuf)
{
	struct ipoib *ipoib = rxq->ipoib;
	int ret = translate_received(ipoib, mbuf);

	ipoib_rx_meta_of(mbuf)->since_ms = ipoib->now_ms;
	if (ret == 0 && rxq->unverified_count < IPOIB_MAX_UNVERIFIED &&
	    must_wait_for_sa(ipoib, mbuf))
		rxq->unverified[rxq->unverified_count++] = mbuf;
	else
		return_to_rxq(rxq, mbuf, ret ?: finish_received(ipoib, mbuf));
}

/* Returns whether more packets may be waiting. */
static bool
poll_rxq(struct ipoib_rxq *rxq)
{
	struct rte_mbuf *packets[BATCH];
	unsigned int count =
		rte_ring_sc_dequeue_burst(rxq->to_control, (void **)packets, BATCH, NULL);

	for (unsigned int i = 0; i < count; i++)
		process_received(rxq, packets[i]);
	return count == BATCH;
}

static void
release_verified(struct ipoib_rxq *rxq)
{
	unsigned int kept = 0;

	for (unsigned int i = 0; i < rxq->unverified_count; i++) {
		struct rte_mbuf *mbuf = rxq->unverified[i];

		if (must_wait_for_sa(rxq->ipoib, mbuf))
			rxq->unverified[kept++] = mbuf;
		else
			return_to_rxq(rxq, mbuf, finish_received(rxq->ipoib, mbuf));
	}
	rxq->unverified_count = kept;
}

void
ipoib_slow_path_release_verified(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->rxq_count; i++) {
		release_verified(ipoib->rxqs[i]);
		/* No CQE tells a sleeping application of the packets that have come back. */
		if (ipoib->rxqs[i]->base->queue.ctrl->has_interrupt &&
		    !rte_ring_empty(ipoib->rxqs[i]->from_control))
			ibex_intr_raise(ipoib->rxqs[i]->base);
	}
}

static void
discard_received(struct ipoib_rxq *rxq)
{
	struct ibex_queue *queue = &rxq->base->queue;
	void *packet;

	while (rxq->unverified_count > 0)
		ibex_queue_drop(queue, rxq->unverified[--rxq->unverified_count],
				IBEX_STOP_DISCARDS);
	while (rte_ring_sc_dequeue(rxq->from_control, &packet) == 0 ||
	       rte_ring_sc_dequeue(rxq->to_control, &packet) == 0)
		ibex_queue_drop(queue, packet, IBEX_STOP_DISCARDS);
	rxq->slow_path_count = 0;
}

static int
translate_for_wire(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	const struct rte_ether_hdr *frame = rte_pktmbuf_mtod(copy, struct rte_ether_hdr *);
	const bool by_application = ipoib_tx_meta_of(copy)->origin != &ipoib->control.txq.queue;
	struct ipoib_translator *translator = &ipoib->translator;
	struct ipoib_packet payload = payload_of(copy);
	int ret = 0;

	payload.capacity = ipoib->control.txq.max_length - RTE_ETHER_HDR_LEN;
	if (by_application)
		ipoib->bond.last_source = frame->src_addr;
	switch (ipoib_classify(frame->ether_type, payload.bytes, payload.length)) {
	case IPOIB_PROTO_ARP:
		ret = ipoib_local_on_send(ipoib, frame, &payload, by_application) ?:
			      ipoib_arp_to_wire(translator, &payload);
		break;
	case IPOIB_PROTO_ND:
		ret = ipoib_local_on_send(ipoib, frame, &payload, by_application) ?:
			      ipoib_nd_to_wire(translator, &payload);
		break;
	case IPOIB_PROTO_DHCP:
		ret = ipoib_dhcp_to_wire(translator, &payload);
		break;
	case IPOIB_PROTO_IGMP:
		ipoib_snoop_igmp(translator, &payload);
		break;
	case IPOIB_PROTO_MLD:
		ipoib_snoop_mld(translator, &payload);
		break;
	default:
		break;
	}
	return ret ?: set_payload(copy, &payload);
}

void
ipoib_slow_path_send(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	int ret = translate_for_wire(ipoib, copy);

	if (ret == 0)
		ipoib_pending_add(ipoib, copy);
	else
		ipoib_copy_drop(copy, counter_of_result(ret));
}

/* The application cannot see the control thread's Tx queue, so its drops count in Tx queue 0. */
static void
move_drop_counters(struct ipoib *ipoib)
{
	uint64_t *counters = ipoib->control_ctrl.burst_counters;

	for (int i = IBEX_TOO_LONG; i < IBEX_QUEUE_COUNTERS; i++) {
		if (counters[i] == 0 || i == IBEX_RECOVERIES)
			continue;
		if (ipoib->port->data->nb_tx_queues > 0)
			ibex_queue_count_ctrl(ipoib->port->data->tx_queues[0], i, counters[i]);
		counters[i] = 0;
	}
}

bool
ipoib_slow_path_poll(struct ipoib *ipoib)
{
	struct rte_mbuf *packets[IPOIB_TX_BACKLOG];
	unsigned int copied;
	bool more = false;

	for (unsigned int i = 0; i < ipoib->rxq_count; i++)
		more |= poll_rxq(ipoib->rxqs[i]);

	/* This takes all copies, so that none is still in the ring when its path becomes ready. */
	copied = rte_ring_sc_dequeue_burst(ipoib->tx_to_control, (void **)packets, RTE_DIM(packets),
					   NULL);
	for (unsigned int i = 0; i < copied; i++)
		ipoib_slow_path_send(ipoib, packets[i]);
	ipoib_pending_poll(ipoib);
	move_drop_counters(ipoib);
	return more || copied >= BATCH;
}

void
ipoib_slow_path_stop(struct ipoib *ipoib)
{
	void *packet;

	ipoib_pending_stop(ipoib);
	while (rte_ring_sc_dequeue(ipoib->tx_to_control, &packet) == 0)
		ipoib_copy_drop(packet, IBEX_STOP_DISCARDS);
	for (unsigned int i = 0; i < ipoib->rxq_count; i++)
		discard_received(ipoib->rxqs[i]);
	ipoib_verbs_txq_ops.stop(&ipoib->control.txq);
	move_drop_counters(ipoib);
}

int
ipoib_slow_path_open(struct ipoib *ipoib)
{
	const struct rte_eth_dev_data *data = ipoib->port->data;
	char name[RTE_MEMPOOL_NAMESIZE];

	ipoib->translator.address_of = address_of;
	ipoib->translator.mac_of = mac_of;
	ipoib->translator.subscribe = subscribe_by_report;
	snprintf(name, sizeof(name), "ibex%u_copies", data->port_id);
	ipoib->copy_pool = rte_pktmbuf_pool_create(
		name, IPOIB_TX_BACKLOG, 0,
		RTE_ALIGN(sizeof(struct ipoib_tx_meta), RTE_MBUF_PRIV_ALIGN),
		RTE_PKTMBUF_HEADROOM + RTE_ETHER_HDR_LEN + IPOIB_MAX_MTU, SOCKET_ID_ANY);
	snprintf(name, sizeof(name), "ibex%u_tx", data->port_id);
	/* The ring has room for every mbuf of the pool, so no enqueue can fail. */
	ipoib->tx_to_control = rte_ring_create(name, IPOIB_TX_BACKLOG + 1, SOCKET_ID_ANY, 0);
	if (ipoib->copy_pool == NULL || ipoib->tx_to_control == NULL)
		return PORT_NO_MEMORY(ipoib->port, "IPoIB's slow path");
	return 0;
}

void
ipoib_slow_path_close(struct ipoib *ipoib)
{
	rte_ring_free(ipoib->tx_to_control);
	rte_mempool_free(ipoib->copy_pool);
}
