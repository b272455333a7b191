/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_errno.h>
#include <rte_malloc.h>

#include "ibex_port.h"
#include "ibex_rx.h"

static bool
adapter_strips(const struct ibex_port *port)
{
	return (ibex_rxq_ops(port)->software_offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) == 0;
}

int
ibex_rx_segments(const struct ibex_port *port, uint16_t room, uint64_t offloads, uint16_t mtu)
{
	uint32_t length = ibex_link_ops(port)->rx_buffer_size(mtu) + ibex_rx_crc_length(offloads);
	uint32_t segments = (length + room - 1) / room;

	if (segments > 1 && (offloads & RTE_ETH_RX_OFFLOAD_SCATTER) == 0) {
		PORT_LOG(ERR, port,
			 "MTU %u needs %u bytes, but an mbuf has room for %u: "
			 "enable the scatter offload, or use larger mbufs",
			 mtu, length, room);
		return -EINVAL;
	}
	if (segments > IBEX_MAX_RX_SEGMENTS) {
		PORT_LOG(ERR, port, "MTU %u needs %u mbufs a frame, more than %u: use larger mbufs",
			 mtu, segments, IBEX_MAX_RX_SEGMENTS);
		return -EINVAL;
	}
	return segments;
}

uint32_t
ibex_rxq_wqe_count(const struct ibex_rxq *rxq)
{
	return RTE_MAX(rxq->queue.descriptors / rte_align32pow2(rxq->segments),
		       (uint32_t)IBEX_MIN_DESCRIPTORS);
}

int
ibex_rxq_no_mbufs(const struct ibex_rxq *rxq, uint32_t needed)
{
	PORT_LOG(
		ERR, rxq->queue.port,
		"Rx queue %u needs %u mbufs, but pool %s has %u left: enlarge it, or shorten the ring",
		rxq->queue.index, needed, rxq->pool->name, rte_mempool_avail_count(rxq->pool));
	return -ENOMEM;
}

/* A ring is measured in mbufs, and one that scatters has as many for each frame. */
static uint32_t
descriptors_per_frame(const struct ibex_rxq *rxq)
{
	return RTE_MAX(rxq->queue.descriptors / ibex_rxq_wqe_count(rxq), 1U);
}

static struct ibex_rx_occupancy
rx_level(struct ibex_rxq *rxq, uint32_t enough)
{
	struct ibex_rx_occupancy level = {0};

	if (ibex_queue_begin_use(&rxq->queue) == IBEX_QUEUE_RUNNING)
		level = ibex_rxq_ops(rxq->queue.port)->occupancy(rxq, enough);
	ibex_queue_end_use(&rxq->queue);
	return level;
}

ibex_descriptor_count_t
ibex_rx_queue_count(void *queue)
{
	return rx_level(queue, UINT32_MAX).received * descriptors_per_frame(queue);
}

int
ibex_rx_descriptor_status(void *queue, uint16_t offset)
{
	struct ibex_rxq *rxq = queue;
	uint32_t frame = offset / descriptors_per_frame(rxq);
	struct ibex_rx_occupancy level;

	if (offset >= rxq->queue.descriptors)
		return -EINVAL;
	level = rx_level(rxq, frame + 1);
	return frame < level.received ? RTE_ETH_RX_DESC_DONE :
	       frame < level.posted   ? RTE_ETH_RX_DESC_AVAIL :
					RTE_ETH_RX_DESC_UNAVAIL;
}

uint64_t
ibex_raw_rx_offloads(const struct ibex_dev *dev)
{
	uint64_t offloads = IBEX_RX_BASIC_OFFLOADS;

	if ((dev->attr.raw_packet_caps & IBV_RAW_PACKET_CAP_SCATTER_FCS) != 0)
		offloads |= RTE_ETH_RX_OFFLOAD_KEEP_CRC;
	if (dev->has_rx_timestamp)
		offloads |= RTE_ETH_RX_OFFLOAD_TIMESTAMP;
	return offloads;
}

int
ibex_rx_offload_prepare(struct ibex_rxq *rxq)
{
	rxq->crc_length = ibex_rx_crc_length(rxq->queue.offloads);
	if ((rxq->queue.offloads & RTE_ETH_RX_OFFLOAD_TIMESTAMP) == 0 ||
	    rte_mbuf_dyn_rx_timestamp_register(&rxq->timestamp_offset, &rxq->timestamp_flag) == 0)
		return 0;
	PORT_LOG(ERR, rxq->queue.port,
		 "mbufs have no room for a timestamp (%s): register fewer dynamic fields",
		 rte_strerror(rte_errno));
	return -ENOSPC;
}

uint32_t
ibex_rx_offload_wq_flags(const struct ibex_rxq *rxq)
{
	bool strips = (rxq->queue.offloads & RTE_ETH_RX_OFFLOAD_VLAN_STRIP) != 0;

	return (rxq->crc_length > 0 ? IBV_WQ_FLAGS_SCATTER_FCS : 0) |
	       (strips && adapter_strips(rxq->queue.port) ? IBV_WQ_FLAGS_CVLAN_STRIPPING : 0);
}

int
ibex_rxq_set_vlan_strip(struct ibex_rxq *rxq, bool on)
{
	struct ibv_wq_attr attr = {
		.attr_mask = IBV_WQ_ATTR_FLAGS,
		.flags = on ? IBV_WQ_FLAGS_CVLAN_STRIPPING : 0,
		.flags_mask = IBV_WQ_FLAGS_CVLAN_STRIPPING,
	};
	struct ibex_queue *queue = &rxq->queue;
	uint64_t offloads = (queue->offloads & ~RTE_ETH_RX_OFFLOAD_VLAN_STRIP) |
			    (on ? RTE_ETH_RX_OFFLOAD_VLAN_STRIP : 0);
	int error = 0;

	/* The control thread may be replacing the WQ. */
	pthread_mutex_lock(&queue->port->queues_lock);
	if (offloads != queue->offloads && rxq->rq.wq != NULL && adapter_strips(queue->port))
		error = ibv_modify_wq(rxq->rq.wq, &attr);
	if (error == 0)
		__atomic_store_n(&queue->offloads, offloads, __ATOMIC_RELAXED);
	pthread_mutex_unlock(&queue->port->queues_lock);
	if (error != 0)
		return PORT_ERROR(queue->port, error, "change VLAN stripping on Rx queue %u",
				  queue->index);
	return 0;
}

static struct rte_mbuf **
mbuf_at(const struct ibex_rx_elts *slots, uint32_t slot, unsigned int segment)
{
	return &slots->mbufs[segment * slots->count + slot];
}

static int
sink_create(struct ibex_rx_elts *slots)
{
	struct ibex_queue *queue = &slots->rxq.queue;

	/* Aligned to its size, it lies in one page and so under one key. */
	slots->overflow_buffer =
		rte_malloc_socket("ibex_sink", slots->overflow.length,
				  rte_align32pow2(slots->overflow.length), queue->ctrl->socket);
	slots->overflow.addr = (uintptr_t)slots->overflow_buffer;
	if (slots->overflow_buffer == NULL ||
	    !ibex_mr_covers(&queue->mr_cache, slots->overflow.addr, slots->overflow.length))
		return PORT_NO_MEMORY(queue->port, "an Rx queue");
	slots->overflow.lkey = rte_be_to_cpu_32(queue->mr_cache.lkey);
	return 0;
}

int
ibex_rx_elts_alloc(struct ibex_rx_elts *slots)
{
	struct ibex_rxq *rxq = &slots->rxq;
	uint32_t count = slots->count * slots->segments;
	struct rte_mbuf **mbufs = rte_malloc_socket("ibex_rx_elts", count * sizeof(*mbufs),
						    RTE_CACHE_LINE_SIZE, rxq->queue.ctrl->socket);

	if (mbufs == NULL)
		return PORT_NO_MEMORY(rxq->queue.port, "an Rx queue");
	if (rte_mempool_get_bulk(rxq->pool, (void **)mbufs, count) < 0) {
		rte_free(mbufs);
		return ibex_rxq_no_mbufs(rxq, count);
	}
	slots->mbufs = mbufs;
	slots->first_size = RTE_PKTMBUF_HEADROOM + rxq->buffer_size - slots->first_offset;
	slots->capacity = slots->first_size + (slots->segments - 1) * rxq->buffer_size;
	return slots->overflow.length > 0 ? sink_create(slots) : 0;
}

void
ibex_rx_elts_free(struct ibex_rx_elts *slots)
{
	if (slots->mbufs != NULL)
		rte_mempool_put_bulk(slots->rxq.pool, (void **)slots->mbufs,
				     slots->count * slots->segments);
	rte_free(slots->mbufs);
	slots->mbufs = NULL;
	rte_free(slots->overflow_buffer);
	slots->overflow_buffer = NULL;
}

unsigned int
ibex_rx_elts_to_sges(struct ibex_rx_elts *slots, uint32_t slot, struct ibv_sge *pieces)
{
	struct ibex_mr_cache *cache = &slots->rxq.queue.mr_cache;

	for (unsigned int i = 0; i < slots->segments; i++) {
		uintptr_t address = (uintptr_t)(*mbuf_at(slots, slot, i))->buf_addr +
				    (i == 0 ? slots->first_offset : RTE_PKTMBUF_HEADROOM);
		uint32_t length = i == 0 ? slots->first_size : slots->rxq.buffer_size;

		/* The pool was registered at the start, and keeps its keys while it lives. */
		ibex_mr_covers(cache, address, length);
		pieces[i] = (struct ibv_sge){address, length, rte_be_to_cpu_32(cache->lkey)};
	}
	if (slots->overflow.length > 0)
		pieces[slots->segments] = slots->overflow;
	return ibex_rx_elts_sge_count(slots);
}

struct rte_mbuf *
ibex_rx_elts_take(struct ibex_rx_elts *slots, uint32_t slot, uint32_t length)
{
	struct rte_mbuf *fresh[IBEX_MAX_RX_SEGMENTS];
	struct ibex_rxq *rxq = &slots->rxq;
	struct rte_mbuf *head = slots->mbufs[slot];
	struct rte_mbuf *last = head;
	uint32_t left = length - RTE_MIN(length, slots->first_size);
	unsigned int count = left == 0 ? 1 : 1 + (left + rxq->buffer_size - 1) / rxq->buffer_size;

	if (rte_mempool_get_bulk(rxq->pool, (void **)fresh, count) < 0) {
		ibex_queue_count(&rxq->queue, IBEX_RX_NO_MBUF, count);
		return NULL;
	}
	slots->mbufs[slot] = fresh[0];
	rte_pktmbuf_reset(head);
	head->data_off = slots->first_offset;
	head->data_len = length - left;
	head->pkt_len = length;
	head->nb_segs = count;
	head->port = rxq->queue.port->data->port_id;
	for (unsigned int i = 1; i < count; i++) {
		last->next = *mbuf_at(slots, slot, i);
		*mbuf_at(slots, slot, i) = fresh[i];
		last = last->next;
		rte_pktmbuf_reset(last);
		last->data_len = RTE_MIN(left, (uint32_t)rxq->buffer_size);
		left -= last->data_len;
	}
	return head;
}
