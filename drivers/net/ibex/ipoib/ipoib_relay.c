/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Packets that pass through the control thread: to be translated, or to wait for their route. */

#include "ipoib_frame.h"

#define BATCH 64U
#define HOLD_MS 3000

/* A destination may hold a burst or two while there is plenty of room, and otherwise a few. */
#define HELD_EACH_MOST 64U
#define HELD_EACH_LEAST 3U

static struct ipoib *
ipoib_of(struct ipoib_translator *translator)
{
	return container_of(translator, struct ipoib, translator);
}

static const ipoib_address_t *
address_of(struct ipoib_translator *translator, const struct rte_ether_addr *mac)
{
	const struct ipoib_table *table = &ipoib_of(translator)->table;
	ipoib_index_t index = 0;

	if (rte_is_unicast_ether_addr(mac))
		index = ipoib_table_find(table, ipoib_key_of_mac(mac));
	if (index != 0)
		return &table->destinations[index].address;
	return rte_is_same_ether_addr(mac, &translator->mac) ? &translator->address : NULL;
}

static int
mac_of(struct ipoib_translator *translator, const ipoib_address_t *peer, bool is_sender,
       struct rte_ether_addr *mac)
{
	struct ipoib *ipoib = ipoib_of(translator);
	ipoib_index_t index;
	int ret;

	*mac = translator->mac;
	if (ipoib_same_address(peer, &translator->address))
		return 0;
	ret = ipoib_neighbor_learn(ipoib, peer, is_sender ? ipoib->sender : NULL, &index);
	if (ret == 0)
		*mac = ipoib_mac_of_key(ipoib->table.routes[index].mac);
	return ret;
}

static void
listen_by_report(struct ipoib_translator *translator, const ipoib_address_t *group, bool wanted)
{
	ipoib_group_listen(ipoib_of(translator), group, IPOIB_LISTENER_REPORT, wanted);
}

static enum ibex_queue_counter
verdict_of(int ret)
{
	switch (ret) {
	case 0:
		return IBEX_PACKETS;
	case -ENOSPC:
		return IBEX_IPOIB_TABLE_FULL;
	case -EMSGSIZE:
		return IBEX_TOO_LONG;
	default:
		return IBEX_IPOIB_MALFORMED;
	}
}

/* What follows the Ethernet header in the first segment. */
static struct ipoib_packet
payload_of(const struct rte_mbuf *mbuf)
{
	uint32_t length = mbuf->data_len - RTE_ETHER_HDR_LEN;

	return (struct ipoib_packet){rte_pktmbuf_mtod_offset(mbuf, uint8_t *, RTE_ETHER_HDR_LEN),
				     length, length};
}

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

static int
name_sender(struct ipoib *ipoib, const struct ipoib_sender *sender, struct rte_ether_addr *mac)
{
	ipoib_index_t index = ipoib_find_sender(&ipoib->table, sender);
	const ipoib_address_t given = ipoib_address(&sender->gid, sender->qpn);
	ipoib_address_t address;

	if (index != 0)
		*mac = ipoib_mac_of_key(ipoib->table.routes[index].mac);
	if (index != 0 || !sender->by_gid)
		return 0;
	if (!ipoib_read_peer_address(&given, &address))
		return -EBADMSG;
	return mac_of(&ipoib->translator, &address, false, mac);
}

static int
translate_received(struct ipoib *ipoib, struct rte_mbuf *mbuf)
{
	const struct ipoib_sender sender = ipoib_envelope_of(mbuf)->sender;
	struct rte_ether_hdr *frame = rte_pktmbuf_mtod(mbuf, struct rte_ether_hdr *);
	struct ipoib_packet payload = payload_of(mbuf);
	enum ipoib_kind kind = ipoib_kind_of(frame->ether_type, payload.bytes, payload.length);
	int ret = 0;

	ipoib->sender = &sender;
	if (kind == IPOIB_ARP)
		ret = ipoib_arp_from_wire(&ipoib->translator, &payload);
	else if (kind == IPOIB_ND)
		ret = ipoib_nd_from_wire(&ipoib->translator, &payload);
	ipoib->sender = NULL;
	if (ret == 0)
		ret = name_sender(ipoib, &sender, &frame->src_addr);
	if (ret == 0 && kind == IPOIB_DHCP)
		ret = ipoib_dhcp_from_wire(&ipoib->translator, &payload, &frame->src_addr);
	return ret ?: set_payload(mbuf, &payload);
}

static struct ipoib_copy_note *
note_of(struct rte_mbuf *copy)
{
	return rte_mbuf_to_priv(copy);
}

static void
drop(struct rte_mbuf *copy, enum ibex_queue_counter reason)
{
	ibex_queue_count_relayed(note_of(copy)->origin, reason, 1);
	rte_pktmbuf_free(copy);
}

static int
prepare_copy(struct ibex_verbs_txq *q, struct rte_mbuf *copy, struct ibv_send_wr *request)
{
	const struct ipoib_copy_note note = *note_of(copy);
	rte_be16_t ether_type = rte_pktmbuf_mtod(copy, struct rte_ether_hdr *)->ether_type;
	int ret = ipoib_verbs_prepare(q, copy, note.index, ether_type, request);

	if (ret == 0) {
		ibex_queue_count_relayed(note.origin, IBEX_PACKETS, 1);
		ibex_queue_count_relayed(note.origin, IBEX_BYTES, note.frame_length);
	}
	return ret;
}

static void
send_copy(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	if (ibex_verbs_tx(&ipoib->control, &copy, 1, prepare_copy) == 0)
		drop(copy, IBEX_IPOIB_BACKLOG);
}

static void
hold(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	struct ipoib_copy_note *note = note_of(copy);
	struct ipoib_destination *destination = &ipoib->table.destinations[note->index];
	unsigned int limit =
		ipoib->held_count < IPOIB_MAX_HELD / 2 ? HELD_EACH_MOST : HELD_EACH_LEAST;

	if (destination->held >= limit)
		__atomic_store_n(&ipoib->table.routes[note->index].crowded, true, __ATOMIC_RELAXED);
	if (destination->held >= limit || ipoib->held_count == IPOIB_MAX_HELD) {
		drop(copy, IBEX_IPOIB_TX_UNRESOLVED);
		return;
	}
	note->generation = destination->generation;
	note->expiry_ms = ipoib->now_ms + HOLD_MS;
	destination->held++;
	ipoib->held[ipoib->held_count++] = copy;
}

static ipoib_index_t
add_destination(struct ipoib *ipoib, const struct rte_ether_hdr *frame, uint32_t length)
{
	ipoib_address_t group;

	if (rte_is_unicast_ether_addr(&frame->dst_addr))
		return ipoib_neighbor_add_provisional(ipoib, ipoib_key_of_mac(&frame->dst_addr));
	ipoib_group_of_packet(frame->ether_type, (const uint8_t *)(frame + 1),
			      length - sizeof(*frame), &group);
	return ipoib_group_get(ipoib, &group);
}

static void
dispatch(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	const struct rte_ether_hdr *frame = rte_pktmbuf_mtod(copy, const struct rte_ether_hdr *);
	enum ibex_queue_counter verdict = IBEX_IPOIB_TX_LINK_DOWN;
	ipoib_index_t index = 0;

	if (ipoib_link_is_up(ipoib))
		index = ipoib_tx_find(ipoib, frame, copy->data_len, &verdict);
	if (index == 0 && verdict == IBEX_PACKETS) {
		index = add_destination(ipoib, frame, copy->data_len);
		verdict = IBEX_IPOIB_TABLE_FULL;
	}
	note_of(copy)->index = index;
	if (index == 0)
		drop(copy, verdict);
	else if (ipoib_route_is_ready(&ipoib->table.routes[index]))
		send_copy(ipoib, copy);
	else
		hold(ipoib, copy);
	if (index != 0 && index < IPOIB_FIRST_NEIGHBOR)
		ipoib_route_touch(&ipoib->table.routes[index]);
}

static int
translate_for_wire(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	rte_be16_t ether_type = rte_pktmbuf_mtod(copy, struct rte_ether_hdr *)->ether_type;
	struct ipoib_translator *translator = &ipoib->translator;
	struct ipoib_packet payload = payload_of(copy);
	int ret = 0;

	payload.capacity = ipoib->control.txq.max_length - RTE_ETHER_HDR_LEN;
	switch (ipoib_kind_of(ether_type, payload.bytes, payload.length)) {
	case IPOIB_ARP:
		ret = ipoib_arp_to_wire(translator, &payload);
		break;
	case IPOIB_ND:
		ret = ipoib_nd_to_wire(translator, &payload);
		break;
	case IPOIB_DHCP:
		ret = ipoib_dhcp_to_wire(translator, &payload);
		break;
	case IPOIB_IGMP:
		ipoib_snoop_igmp(translator, &payload);
		break;
	case IPOIB_MLD:
		ipoib_snoop_mld(translator, &payload);
		break;
	default:
		break;
	}
	return ret ?: set_payload(copy, &payload);
}

/* Returns the packet, which no longer waits. */
static struct rte_mbuf *
unhold(struct ipoib *ipoib, unsigned int position)
{
	struct rte_mbuf *copy = ipoib->held[position];
	const struct ipoib_copy_note *note = note_of(copy);
	struct ipoib_destination *destination = &ipoib->table.destinations[note->index];

	memmove(&ipoib->held[position], &ipoib->held[position + 1],
		(--ipoib->held_count - position) * sizeof(copy));
	if (note->generation == destination->generation) {
		destination->held--;
		__atomic_store_n(&ipoib->table.routes[note->index].crowded, false,
				 __ATOMIC_RELAXED);
	}
	return copy;
}

void
ipoib_relay_flush(struct ipoib *ipoib, ipoib_index_t index, bool send)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];

	for (unsigned int i = 0; destination->held > 0;) {
		const struct ipoib_copy_note *note = note_of(ipoib->held[i]);

		if (note->index != index || note->generation != destination->generation)
			i++;
		else if (send)
			send_copy(ipoib, unhold(ipoib, i));
		else
			drop(unhold(ipoib, i), IBEX_IPOIB_TX_UNRESOLVED);
	}
}

static void
review_held(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->held_count;) {
		const struct ipoib_copy_note *note = note_of(ipoib->held[i]);
		unsigned int before = ipoib->held_count;

		/* A provisional neighbour has gone when ARP named it: its MAC now finds that one.
		 */
		if (note->generation != ipoib->table.destinations[note->index].generation ||
		    !ipoib_link_is_up(ipoib))
			dispatch(ipoib, unhold(ipoib, i));
		else if (ipoib->now_ms >= note->expiry_ms)
			drop(unhold(ipoib, i), IBEX_IPOIB_TX_UNRESOLVED);
		else if (note->index >= IPOIB_FIRST_NEIGHBOR)
			ipoib_neighbor_resolve(ipoib, note->index);
		i += ipoib->held_count == before;
	}
}

/* The control thread's queue is no queue of the port: its losses show in the first that is. */
static void
report_losses(struct ipoib *ipoib)
{
	uint64_t *counters = ipoib->control.txq.queue.counters;

	for (int i = IBEX_TOO_LONG; i < IBEX_QUEUE_COUNTERS; i++) {
		if (counters[i] == 0 || i == IBEX_RECOVERIES)
			continue;
		if (ipoib->port->data->nb_tx_queues > 0)
			ibex_queue_count_relayed(ipoib->port->data->tx_queues[0], i, counters[i]);
		counters[i] = 0;
	}
}

bool
ipoib_relay_serve(struct ipoib *ipoib)
{
	struct rte_mbuf *packets[BATCH];
	unsigned int received;
	unsigned int copied;

	received = rte_ring_sc_dequeue_burst(ipoib->rx_to_control, (void **)packets, BATCH, NULL);
	for (unsigned int i = 0; i < received; i++)
		ipoib_envelope_of(packets[i])->verdict =
			verdict_of(translate_received(ipoib, packets[i]));
	rte_ring_sp_enqueue_bulk(ipoib->rx_from_control, (void **)packets, received, NULL);

	copied = rte_ring_sc_dequeue_burst(ipoib->tx_to_control, (void **)packets, BATCH, NULL);
	for (unsigned int i = 0; i < copied; i++) {
		int ret = translate_for_wire(ipoib, packets[i]);

		if (ret == 0)
			dispatch(ipoib, packets[i]);
		else
			drop(packets[i], verdict_of(ret));
	}
	review_held(ipoib);
	ibex_verbs_tx(&ipoib->control, NULL, 0, prepare_copy);
	report_losses(ipoib);
	return received == BATCH || copied == BATCH;
}

void
ipoib_relay_stop(struct ipoib *ipoib)
{
	void *packet;

	while (ipoib->held_count > 0)
		drop(unhold(ipoib, ipoib->held_count - 1), IBEX_STOP_DISCARDS);
	while (rte_ring_sc_dequeue(ipoib->tx_to_control, &packet) == 0)
		drop(packet, IBEX_STOP_DISCARDS);
	while (rte_ring_sc_dequeue(ipoib->rx_from_control, &packet) == 0 ||
	       rte_ring_sc_dequeue(ipoib->rx_to_control, &packet) == 0)
		ibex_queue_drop(ipoib->port->data->rx_queues[0], packet, IBEX_STOP_DISCARDS);
	ipoib->rx_away = 0;
	ipoib_verbs_txq_stop(&ipoib->control.txq);
	report_losses(ipoib);
}

static struct rte_ring *
ring_create(const struct ipoib *ipoib, const char *purpose, unsigned int capacity)
{
	char name[RTE_RING_NAMESIZE];

	snprintf(name, sizeof(name), "ibex%u_%s", ipoib->port->data->port_id, purpose);
	return rte_ring_create(name, capacity + 1, SOCKET_ID_ANY, 0);
}

int
ipoib_relay_open(struct ipoib *ipoib)
{
	const struct rte_eth_dev_data *data = ipoib->port->data;
	char name[RTE_MEMPOOL_NAMESIZE];

	ipoib->translator.address_of = address_of;
	ipoib->translator.mac_of = mac_of;
	ipoib->translator.listen = listen_by_report;
	snprintf(name, sizeof(name), "ibex%u_copies", data->port_id);
	ipoib->copies = rte_pktmbuf_pool_create(
		name, IPOIB_TX_BACKLOG, 0, sizeof(struct ipoib_copy_note),
		RTE_PKTMBUF_HEADROOM + RTE_ETHER_HDR_LEN + IPOIB_MAX_MTU, SOCKET_ID_ANY);
	ipoib->tx_to_control = ring_create(ipoib, "tx", IPOIB_TX_BACKLOG);
	ipoib->rx_to_control = ring_create(ipoib, "rx", IPOIB_RX_BACKLOG);
	ipoib->rx_from_control = ring_create(ipoib, "rx_back", IPOIB_RX_BACKLOG);
	if (ipoib->copies == NULL || ipoib->tx_to_control == NULL || ipoib->rx_to_control == NULL ||
	    ipoib->rx_from_control == NULL)
		return ibex_no_memory(ipoib->port, "IPoIB's rings");
	return 0;
}

void
ipoib_relay_close(struct ipoib *ipoib)
{
	rte_ring_free(ipoib->rx_from_control);
	rte_ring_free(ipoib->rx_to_control);
	rte_ring_free(ipoib->tx_to_control);
	rte_mempool_free(ipoib->copies);
}
