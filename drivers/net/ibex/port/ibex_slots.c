/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_malloc.h>

#include "ibex_port.h"
#include "ibex_slots.h"

static struct rte_mbuf **
mbuf_at(const struct ibex_slots *slots, uint32_t slot, unsigned int segment)
{
	return &slots->heads[segment * slots->count + slot];
}

static int
sink_create(struct ibex_slots *slots)
{
	struct ibex_queue *queue = &slots->rxq.queue;

	/* Aligned to its size, it lies in one page and so under one key. */
	slots->sink_buffer = rte_malloc_socket("ibex_sink", slots->sink.length,
					       rte_align32pow2(slots->sink.length), queue->socket);
	slots->sink.addr = (uintptr_t)slots->sink_buffer;
	if (slots->sink_buffer == NULL ||
	    !ibex_mr_covers(&queue->mr_cache, slots->sink.addr, slots->sink.length))
		return PORT_NO_MEMORY(queue->port, "an Rx queue");
	slots->sink.lkey = rte_be_to_cpu_32(queue->mr_cache.lkey);
	return 0;
}

int
ibex_slots_fill(struct ibex_slots *slots)
{
	struct ibex_rxq *rxq = &slots->rxq;
	uint32_t count = slots->count * slots->segments;
	struct rte_mbuf **mbufs = rte_malloc_socket("ibex_slots", count * sizeof(*mbufs),
						    RTE_CACHE_LINE_SIZE, rxq->queue.socket);

	if (mbufs == NULL)
		return PORT_NO_MEMORY(rxq->queue.port, "an Rx queue");
	if (rte_mempool_get_bulk(rxq->pool, (void **)mbufs, count) < 0) {
		rte_free(mbufs);
		return ibex_rxq_no_mbufs(rxq, count);
	}
	slots->heads = mbufs;
	slots->head_room = RTE_PKTMBUF_HEADROOM + rxq->buffer_room - slots->head_offset;
	slots->capacity = slots->head_room + (slots->segments - 1) * rxq->buffer_room;
	return slots->sink.length > 0 ? sink_create(slots) : 0;
}

void
ibex_slots_free(struct ibex_slots *slots)
{
	if (slots->heads != NULL)
		rte_mempool_put_bulk(slots->rxq.pool, (void **)slots->heads,
				     slots->count * slots->segments);
	rte_free(slots->heads);
	slots->heads = NULL;
	rte_free(slots->sink_buffer);
	slots->sink_buffer = NULL;
}

unsigned int
ibex_slot_list(struct ibex_slots *slots, uint32_t slot, struct ibv_sge *pieces)
{
	struct ibex_mr_cache *cache = &slots->rxq.queue.mr_cache;

	for (unsigned int i = 0; i < slots->segments; i++) {
		uintptr_t address = (uintptr_t)(*mbuf_at(slots, slot, i))->buf_addr +
				    (i == 0 ? slots->head_offset : RTE_PKTMBUF_HEADROOM);
		uint32_t length = i == 0 ? slots->head_room : slots->rxq.buffer_room;

		/* The pool was registered at the start, and keeps its keys while it lives. */
		ibex_mr_covers(cache, address, length);
		pieces[i] = (struct ibv_sge){address, length, rte_be_to_cpu_32(cache->lkey)};
	}
	if (slots->sink.length > 0)
		pieces[slots->segments] = slots->sink;
	return ibex_slot_pieces(slots);
}

struct rte_mbuf *
ibex_slot_take(struct ibex_slots *slots, uint32_t slot, uint32_t length)
{
	struct rte_mbuf *fresh[IBEX_MAX_RX_SEGMENTS];
	struct ibex_rxq *rxq = &slots->rxq;
	struct rte_mbuf *head = slots->heads[slot];
	struct rte_mbuf *last = head;
	uint32_t left = length - RTE_MIN(length, slots->head_room);
	unsigned int count = left == 0 ? 1 : 1 + (left + rxq->buffer_room - 1) / rxq->buffer_room;

	if (rte_mempool_get_bulk(rxq->pool, (void **)fresh, count) < 0) {
		ibex_queue_count(&rxq->queue, IBEX_RX_NO_MBUF, count);
		return NULL;
	}
	slots->heads[slot] = fresh[0];
	rte_pktmbuf_reset(head);
	head->data_off = slots->head_offset;
	head->data_len = length - left;
	head->pkt_len = length;
	head->nb_segs = count;
	head->port = rxq->queue.port->data->port_id;
	for (unsigned int i = 1; i < count; i++) {
		last->next = *mbuf_at(slots, slot, i);
		*mbuf_at(slots, slot, i) = fresh[i];
		last = last->next;
		rte_pktmbuf_reset(last);
		last->data_len = RTE_MIN(left, (uint32_t)rxq->buffer_room);
		left -= last->data_len;
	}
	return head;
}
