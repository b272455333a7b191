/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The copies of Tx frames that the control thread sends, and that may have to wait for their route.
 *
 * While the SA answers, no copy is dropped: when enough wait, the bursts refuse further packets.
 * An application offers a refused packet again and sends nothing behind it. So if the SA has failed
 * a destination, or is late, its surplus packets are dropped instead.
 */

#include <rte_cycles.h>

#include "ipoib_frame.h"

#define HOLD_MS 3000U

/* The SA is late once a packet has waited this long and no request was granted meanwhile. */
#define PATIENCE_MS 500U

/* A destination may hold a burst or two while there is plenty of room, and otherwise a few. */
#define HELD_EACH_MOST 64U
#define HELD_EACH_LEAST 3U
/* Packets that may never leave take no more copies than this, so the others always get some. */
#define HELD_IN_DOUBT 192U

#define SENT_TIMEOUT_US 50000
#define SENT_POLL_US 100

static int
prepare_copy(struct ibex_verbs_txq *q, struct rte_mbuf *copy, struct ibv_send_wr *request)
{
	const struct ipoib_copy_note note = *ipoib_note_of(copy);
	rte_be16_t ether_type = rte_pktmbuf_mtod(copy, struct rte_ether_hdr *)->ether_type;
	int ret = ipoib_verbs_prepare(q, copy, note.index, ether_type, request);

	if (ret == 0) {
		ibex_queue_count_ctrl(note.origin, IBEX_PACKETS, 1);
		ibex_queue_count_ctrl(note.origin, IBEX_BYTES, note.frame_length);
	}
	return ret;
}

/* The queue has room for all copies, so it refuses one only while it has failed. */
static void
send_copy(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	if (ibex_verbs_tx(&ipoib->control, &copy, 1, prepare_copy) == 0)
		ipoib_copy_drop(copy, IPOIB_COUNT_BACKLOG);
}

static bool
is_in_doubt(const struct ipoib *ipoib, ipoib_index_t index)
{
	return ipoib->table.destinations[index].failures > 0 ||
	       ipoib->now_ms < ipoib->late_until_ms;
}

static uint32_t
waited_ms(const struct ipoib *ipoib, uint32_t since_ms)
{
	return (uint32_t)ipoib->now_ms - since_ms;
}

/* A destination that has failed waits for its next attempt, which says nothing about the SA. */
static void
note_wait(struct ipoib *ipoib, ipoib_index_t index, uint32_t since_ms)
{
	if (ipoib->table.destinations[index].failures == 0 &&
	    waited_ms(ipoib, since_ms) > PATIENCE_MS &&
	    ipoib->now_ms > ipoib->answered_ms + PATIENCE_MS)
		ipoib->late_until_ms = ipoib->now_ms + HOLD_MS;
}

bool
ipoib_pending_is_overdue(struct ipoib *ipoib, ipoib_index_t index, uint32_t since_ms)
{
	note_wait(ipoib, index, since_ms);
	return is_in_doubt(ipoib, index) || waited_ms(ipoib, since_ms) >= HOLD_MS;
}

static void
drop_surplus(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	ipoib_route_set_pending(&ipoib->table.routes[ipoib_note_of(copy)->index],
				IPOIB_PENDING_DROP);
	ipoib_copy_drop(copy, IPOIB_COUNT_TX_UNRESOLVED);
}

static void
hold(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	struct ipoib_copy_note *note = ipoib_note_of(copy);
	struct ipoib_destination *destination = &ipoib->table.destinations[note->index];
	unsigned int limit =
		ipoib->held_count < HELD_IN_DOUBT / 2 ? HELD_EACH_MOST : HELD_EACH_LEAST;

	if (!is_in_doubt(ipoib, note->index)) {
		if (destination->held + 1U >= HELD_EACH_MOST)
			ipoib_route_set_pending(&ipoib->table.routes[note->index],
						IPOIB_PENDING_REFUSE);
	} else if (destination->held >= limit || ipoib->held_count >= HELD_IN_DOUBT) {
		drop_surplus(ipoib, copy);
		return;
	}
	note->generation = destination->generation;
	note->since_ms = ipoib->now_ms;
	destination->held++;
	ipoib->held[ipoib->held_count++] = copy;
}

/* Returns the packet, which no longer waits. */
static struct rte_mbuf *
unhold(struct ipoib *ipoib, unsigned int position)
{
	struct rte_mbuf *copy = ipoib->held[position];
	const struct ipoib_copy_note *note = ipoib_note_of(copy);
	struct ipoib_destination *destination = &ipoib->table.destinations[note->index];

	memmove(&ipoib->held[position], &ipoib->held[position + 1],
		(--ipoib->held_count - position) * sizeof(copy));
	if (note->generation == destination->generation)
		destination->held--;
	return copy;
}

/* The same for a packet that will not take its route, so that another may wait in its place. */
static struct rte_mbuf *
vacate(struct ipoib *ipoib, unsigned int position)
{
	const struct ipoib_copy_note *note = ipoib_note_of(ipoib->held[position]);

	if (note->generation == ipoib->table.destinations[note->index].generation)
		ipoib_route_set_pending(&ipoib->table.routes[note->index], IPOIB_PENDING_HAND_OVER);
	return unhold(ipoib, position);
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

void
ipoib_pending_add(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	const struct rte_ether_hdr *frame = rte_pktmbuf_mtod(copy, const struct rte_ether_hdr *);
	unsigned int verdict = IPOIB_COUNT_TX_LINK_DOWN;
	ipoib_index_t index = 0;

	if (ipoib_link_is_up(ipoib))
		index = ipoib_tx_find(ipoib, frame, copy->data_len, &verdict);
	if (index == 0 && verdict == IBEX_PACKETS) {
		index = add_destination(ipoib, frame, copy->data_len);
		verdict = IPOIB_COUNT_TABLE_FULL;
	}
	ipoib_note_of(copy)->index = index;
	if (index == 0) {
		ipoib_copy_drop(copy, verdict);
		return;
	}
	if (index < IPOIB_FIRST_NEIGHBOR)
		ipoib_route_touch(&ipoib->table.routes[index]);
	if (!ipoib_route_is_ready(&ipoib->table.routes[index])) {
		hold(ipoib, copy);
		return;
	}
	send_copy(ipoib, copy);
	/* ARP and ND do not count as use, but a path that carries them must be refreshed too. */
	if (index >= IPOIB_FIRST_NEIGHBOR)
		ipoib_neighbor_resolve(ipoib, index);
}

/* A provisional MAC stands for a LID, which the neighbour may have lost while the packet waited. */
static bool
is_for_another_host(const struct ipoib *ipoib, struct rte_mbuf *copy)
{
	ipoib_key_t mac =
		ipoib_key_of_mac(&rte_pktmbuf_mtod(copy, struct rte_ether_hdr *)->dst_addr);

	return ipoib_key_is_provisional(mac) &&
	       ipoib_note_of(copy)->index >= IPOIB_FIRST_NEIGHBOR &&
	       ipoib_table_find(&ipoib->table, mac) != ipoib_note_of(copy)->index;
}

static void
await_sent(struct ipoib *ipoib)
{
	struct ibex_verbs_txq *q = &ipoib->control;

	for (unsigned int waited_us = 0; waited_us < SENT_TIMEOUT_US; waited_us += SENT_POLL_US) {
		ibex_verbs_tx(q, NULL, 0, prepare_copy);
		if (q->head == q->tail || ibex_queue_state(&q->txq.queue) != IBEX_QUEUE_RUNNING)
			return;
		rte_delay_us_sleep(SENT_POLL_US);
	}
}

void
ipoib_pending_flush(struct ipoib *ipoib, ipoib_index_t index, bool send)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];

	for (unsigned int i = 0; destination->held > 0;) {
		const struct ipoib_copy_note *note = ipoib_note_of(ipoib->held[i]);

		if (note->index != index || note->generation != destination->generation)
			i++;
		else if (is_for_another_host(ipoib, ipoib->held[i]))
			ipoib_pending_add(ipoib, vacate(ipoib, i));
		else if (send)
			send_copy(ipoib, unhold(ipoib, i));
		else
			ipoib_copy_drop(vacate(ipoib, i), IPOIB_COUNT_TX_UNRESOLVED);
	}
	/* The refused packets will follow at once on another QP, and must not overtake these. */
	if (send && ipoib->table.routes[index].pending == IPOIB_PENDING_REFUSE)
		await_sent(ipoib);
}

/* Drop the newest packets that were taken in the belief that the SA would answer. */
static void
trim(struct ipoib *ipoib)
{
	for (unsigned int i = ipoib->held_count; i-- > 0;) {
		ipoib_index_t index = ipoib_note_of(ipoib->held[i])->index;
		struct ipoib_route *route = &ipoib->table.routes[index];

		if (ipoib->held_count > HELD_IN_DOUBT ||
		    ipoib->table.destinations[index].held > HELD_EACH_MOST)
			drop_surplus(ipoib, unhold(ipoib, i));
		else if (route->pending == IPOIB_PENDING_REFUSE)
			ipoib_route_set_pending(route, IPOIB_PENDING_DROP);
	}
}

void
ipoib_pending_serve(struct ipoib *ipoib)
{
	for (unsigned int i = 0, left = ipoib->held_count; left > 0 && i < ipoib->held_count;
	     left--) {
		const struct ipoib_copy_note *note = ipoib_note_of(ipoib->held[i]);
		unsigned int before = ipoib->held_count;

		/* A provisional neighbour has gone when it was named: its MAC finds that one. */
		if (note->generation != ipoib->table.destinations[note->index].generation ||
		    !ipoib_link_is_up(ipoib)) {
			ipoib_pending_add(ipoib, vacate(ipoib, i));
			continue;
		}
		note_wait(ipoib, note->index, note->since_ms);
		if (ipoib->table.destinations[note->index].suspended &&
		    is_in_doubt(ipoib, note->index))
			ipoib_route_resume(ipoib, note->index);
		else if (waited_ms(ipoib, note->since_ms) >= HOLD_MS)
			ipoib_copy_drop(vacate(ipoib, i), IPOIB_COUNT_TX_UNRESOLVED);
		else if (note->index >= IPOIB_FIRST_NEIGHBOR)
			ipoib_neighbor_resolve(ipoib, note->index);
		i += ipoib->held_count == before;
	}
	if (ipoib->now_ms < ipoib->late_until_ms)
		trim(ipoib);
	ibex_verbs_tx(&ipoib->control, NULL, 0, prepare_copy);
}

void
ipoib_pending_stop(struct ipoib *ipoib)
{
	while (ipoib->held_count > 0)
		ipoib_copy_drop(vacate(ipoib, ipoib->held_count - 1), IBEX_STOP_DISCARDS);
}
