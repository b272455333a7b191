/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The pending queue: copies of Tx frames that wait for their paths. The control thread sends them
 * on its own QP, in their order, before it lets the bursts use the path.
 *
 * While the SA replies, no packet is dropped for lack of space. When a destination's share of the
 * queue is full, the Tx bursts return short instead. But an application offers the same packet
 * again and sends nothing behind it, so one dead peer would block all others. Once the SA has
 * failed a destination, or is late, its excess packets are therefore dropped.
 */

#include <rte_cycles.h>

#include "ipoib_frame.h"

/*
 * A packet waits at most this long for the SA. Once the SA has been found late, it also stays so
 * for this long, unless it grants a request.
 */
#define MAX_WAIT_MS 3000U

/* The SA is late once a packet has waited this long and no request was granted meanwhile. */
#define SA_LATE_MS 500U

/* A destination may queue a burst or two while the queue is mostly empty, and otherwise a few. */
#define MAX_PENDING_EACH 64U
#define MIN_PENDING_EACH 3U
/*
 * Packets that are unlikely to get a path hold at most this many copies, so others always get some.
 */
#define MAX_PENDING_UNLIKELY 192U

static int
prepare_copy(struct ibex_verbs_txq *q, struct rte_mbuf *copy, struct ibv_send_wr *request)
{
	const struct ipoib_tx_meta meta = *ipoib_tx_meta_of(copy);
	rte_be16_t ether_type = rte_pktmbuf_mtod(copy, struct rte_ether_hdr *)->ether_type;
	int ret = ipoib_verbs_prepare(q, copy, meta.index, ether_type, request);

	if (ret == 0) {
		ibex_queue_count_ctrl(meta.origin, IBEX_PACKETS, 1);
		ibex_queue_count_ctrl(meta.origin, IBEX_BYTES, meta.frame_length);
	}
	return ret;
}

/* The control queue has a descriptor for every copy, so it rejects one only while it has failed. */
static void
send_copy(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	if (ibex_verbs_tx(&ipoib->control, &copy, 1, prepare_copy) == 0)
		ipoib_copy_drop(copy, IPOIB_COUNT_BACKLOG);
}

static bool
reply_is_unlikely(const struct ipoib *ipoib, ipoib_index_t index)
{
	return ipoib->table.destinations[index].failures > 0 ||
	       ipoib->now_ms < ipoib->sa_late_until_ms;
}

/* The metadata holds 32 bits of the time, and the unsigned difference is right across a wrap. */
static uint32_t
waited_ms(const struct ipoib *ipoib, uint32_t since_ms)
{
	return (uint32_t)ipoib->now_ms - since_ms;
}

/* A destination that has failed is waiting out its backoff, which says nothing about the SA. */
static void
detect_late_sa(struct ipoib *ipoib, ipoib_index_t index, uint32_t since_ms)
{
	if (ipoib->table.destinations[index].failures == 0 &&
	    waited_ms(ipoib, since_ms) > SA_LATE_MS &&
	    ipoib->now_ms > ipoib->sa_granted_ms + SA_LATE_MS)
		ipoib->sa_late_until_ms = ipoib->now_ms + MAX_WAIT_MS;
}

bool
ipoib_pending_is_overdue(struct ipoib *ipoib, ipoib_index_t index, uint32_t since_ms)
{
	detect_late_sa(ipoib, index, since_ms);
	return reply_is_unlikely(ipoib, index) || waited_ms(ipoib, since_ms) >= MAX_WAIT_MS;
}

static void
drop_queue_full(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	ipoib_path_set_tx_policy(&ipoib->table.paths[ipoib_tx_meta_of(copy)->index], IPOIB_TX_DROP);
	ipoib_copy_drop(copy, IPOIB_COUNT_TX_NO_PATH);
}

static void
pending_enqueue(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	struct ipoib_tx_meta *meta = ipoib_tx_meta_of(copy);
	struct ipoib_destination *destination = &ipoib->table.destinations[meta->index];
	unsigned int limit = ipoib->pending_count < MAX_PENDING_UNLIKELY / 2 ? MAX_PENDING_EACH :
									       MIN_PENDING_EACH;

	if (!reply_is_unlikely(ipoib, meta->index)) {
		if (destination->pending + 1U >= MAX_PENDING_EACH)
			ipoib_path_set_tx_policy(&ipoib->table.paths[meta->index],
						 IPOIB_TX_BACKPRESSURE);
	} else if (destination->pending >= limit || ipoib->pending_count >= MAX_PENDING_UNLIKELY) {
		drop_queue_full(ipoib, copy);
		return;
	}
	meta->generation = destination->generation;
	meta->since_ms = ipoib->now_ms;
	destination->pending++;
	ipoib->pending[ipoib->pending_count++] = copy;
}

/* Remove a packet from the queue. Its table entry may have been retired and reused meanwhile. */
static struct rte_mbuf *
pending_dequeue(struct ipoib *ipoib, unsigned int position)
{
	struct rte_mbuf *copy = ipoib->pending[position];
	const struct ipoib_tx_meta *meta = ipoib_tx_meta_of(copy);
	struct ipoib_destination *destination = &ipoib->table.destinations[meta->index];

	memmove(&ipoib->pending[position], &ipoib->pending[position + 1],
		(--ipoib->pending_count - position) * sizeof(copy));
	if (meta->generation == destination->generation)
		destination->pending--;
	return copy;
}

/*
 * The same for a packet that will not take its path, so the bursts may queue another in its place.
 */
static struct rte_mbuf *
pending_cancel(struct ipoib *ipoib, unsigned int position)
{
	const struct ipoib_tx_meta *meta = ipoib_tx_meta_of(ipoib->pending[position]);

	if (meta->generation == ipoib->table.destinations[meta->index].generation)
		ipoib_path_set_tx_policy(&ipoib->table.paths[meta->index], IPOIB_TX_ENQUEUE);
	return pending_dequeue(ipoib, position);
}

static ipoib_index_t
add_destination(struct ipoib *ipoib, const struct rte_ether_hdr *frame, uint32_t length)
{
	ipoib_address_t group;

	if (rte_is_unicast_ether_addr(&frame->dst_addr))
		return ipoib_neighbor_add_unresolved(ipoib, ipoib_key_of_mac(&frame->dst_addr));
	ipoib_group_of_packet(frame->ether_type, (const uint8_t *)(frame + 1),
			      length - sizeof(*frame), &group);
	return ipoib_group_get(ipoib, &group);
}

void
ipoib_pending_add(struct ipoib *ipoib, struct rte_mbuf *copy)
{
	const struct rte_ether_hdr *frame = rte_pktmbuf_mtod(copy, const struct rte_ether_hdr *);
	unsigned int counter = IPOIB_COUNT_TX_LINK_DOWN;
	ipoib_index_t index = 0;

	if (ipoib_link_is_up(ipoib))
		index = ipoib_tx_lookup(ipoib, frame, copy->data_len, &counter);
	if (index == 0 && counter == IBEX_PACKETS &&
	    ipoib_key_is_resolved(ipoib_key_of_mac(&frame->dst_addr))) {
		RTE_BUILD_BUG_ON(RTE_DIM(ipoib->bond.strays) < IPOIB_TX_BACKLOG);
		ipoib->bond.strays[ipoib->bond.stray_count++] = copy;
		return;
	}
	if (index == 0 && counter == IBEX_PACKETS) {
		index = add_destination(ipoib, frame, copy->data_len);
		counter = IPOIB_COUNT_TABLE_FULL;
	}
	ipoib_tx_meta_of(copy)->index = index;
	if (index == 0) {
		ipoib_copy_drop(copy, counter);
		return;
	}
	if (index < IPOIB_FIRST_NEIGHBOR)
		ipoib_path_mark_used(&ipoib->table.paths[index]);
	if (!ipoib_path_is_ready(&ipoib->table.paths[index])) {
		pending_enqueue(ipoib, copy);
		return;
	}
	send_copy(ipoib, copy);
	/* ARP and ND do not mark a path as used, but one that carries them needs refreshing too. */
	if (index >= IPOIB_FIRST_NEIGHBOR)
		ipoib_neighbor_resolve(ipoib, index);
}

/* An unresolved MAC stands for a LID, which the neighbour may have lost while the packet waited. */
static bool
is_for_another_host(const struct ipoib *ipoib, struct rte_mbuf *copy)
{
	ipoib_key_t mac =
		ipoib_key_of_mac(&rte_pktmbuf_mtod(copy, struct rte_ether_hdr *)->dst_addr);

	return ipoib_key_is_unresolved(mac) &&
	       ipoib_tx_meta_of(copy)->index >= IPOIB_FIRST_NEIGHBOR &&
	       ipoib_table_find(&ipoib->table, mac) != ipoib_tx_meta_of(copy)->index;
}

/* Wait, for a bounded time, until the control queue's sends have completed. */
static void
await_sent(struct ipoib *ipoib)
{
	struct ibex_verbs_txq *q = &ipoib->control;

	for (unsigned int waited_us = 0; waited_us < IBEX_TX_DRAIN_TIMEOUT_US;
	     waited_us += IBEX_TX_DRAIN_POLL_US) {
		ibex_verbs_tx(q, NULL, 0, prepare_copy);
		if (q->head == q->tail || ibex_queue_state(&q->txq.queue) != IBEX_QUEUE_RUNNING)
			return;
		rte_delay_us_sleep(IBEX_TX_DRAIN_POLL_US);
	}
}

void
ipoib_pending_flush(struct ipoib *ipoib, ipoib_index_t index, bool send)
{
	const struct ipoib_destination *destination = &ipoib->table.destinations[index];

	for (unsigned int i = 0; destination->pending > 0;) {
		const struct ipoib_tx_meta *meta = ipoib_tx_meta_of(ipoib->pending[i]);

		if (meta->index != index || meta->generation != destination->generation)
			i++;
		else if (is_for_another_host(ipoib, ipoib->pending[i]))
			ipoib_pending_add(ipoib, pending_cancel(ipoib, i));
		else if (send)
			send_copy(ipoib, pending_dequeue(ipoib, i));
		else
			ipoib_copy_drop(pending_cancel(ipoib, i), IPOIB_COUNT_TX_NO_PATH);
	}
	/*
	 * The application will at once send the rest on another QP, and they must not overtake
	 * these.
	 */
	if (send && ipoib->table.paths[index].tx_policy == IPOIB_TX_BACKPRESSURE)
		await_sent(ipoib);
}

/*
 * The SA is late. Drop the newest packets beyond the limits that now apply, and end back pressure.
 */
static void
drop_excess(struct ipoib *ipoib)
{
	for (unsigned int i = ipoib->pending_count; i-- > 0;) {
		ipoib_index_t index = ipoib_tx_meta_of(ipoib->pending[i])->index;
		struct ipoib_path *path = &ipoib->table.paths[index];

		if (ipoib->pending_count > MAX_PENDING_UNLIKELY ||
		    ipoib->table.destinations[index].pending > MAX_PENDING_EACH)
			drop_queue_full(ipoib, pending_dequeue(ipoib, i));
		else if (path->tx_policy == IPOIB_TX_BACKPRESSURE)
			ipoib_path_set_tx_policy(path, IPOIB_TX_DROP);
	}
}

void
ipoib_pending_poll(struct ipoib *ipoib)
{
	for (unsigned int i = 0, left = ipoib->pending_count; left > 0 && i < ipoib->pending_count;
	     left--) {
		const struct ipoib_tx_meta *meta = ipoib_tx_meta_of(ipoib->pending[i]);
		unsigned int before = ipoib->pending_count;

		/*
		 * An unresolved neighbour is retired when it is resolved, and its MAC then finds
		 * the new entry. So the packet is looked up again, which also drops it if the link
		 * is down.
		 */
		if (meta->generation != ipoib->table.destinations[meta->index].generation ||
		    !ipoib_link_is_up(ipoib)) {
			ipoib_pending_add(ipoib, pending_cancel(ipoib, i));
			continue;
		}
		detect_late_sa(ipoib, meta->index, meta->since_ms);
		if (ipoib->table.destinations[meta->index].suspended &&
		    reply_is_unlikely(ipoib, meta->index))
			ipoib_path_resume(ipoib, meta->index);
		else if (waited_ms(ipoib, meta->since_ms) >= MAX_WAIT_MS)
			ipoib_copy_drop(pending_cancel(ipoib, i), IPOIB_COUNT_TX_NO_PATH);
		else if (meta->index >= IPOIB_FIRST_NEIGHBOR)
			ipoib_neighbor_resolve(ipoib, meta->index);
		i += ipoib->pending_count == before;
	}
	if (ipoib->now_ms < ipoib->sa_late_until_ms)
		drop_excess(ipoib);
	/* An empty burst frees the copies that have been sent. */
	ibex_verbs_tx(&ipoib->control, NULL, 0, prepare_copy);
}

void
ipoib_pending_stop(struct ipoib *ipoib)
{
	while (ipoib->bond.stray_count > 0)
		ipoib_copy_drop(ipoib->bond.strays[--ipoib->bond.stray_count], IBEX_STOP_DISCARDS);
	while (ipoib->pending_count > 0)
		ipoib_copy_drop(pending_cancel(ipoib, ipoib->pending_count - 1),
				IBEX_STOP_DISCARDS);
}
