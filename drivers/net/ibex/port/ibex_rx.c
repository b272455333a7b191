/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The size of an Rx ring, Rx offloads, and the mbufs of a ring whose WQEs complete in any order. */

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
ibex_rx_segments(const struct ibex_port *port, uint16_t buffer_size, uint64_t offloads,
		 uint16_t mtu)
{
	uint32_t length = ibex_link_ops(port)->rx_buffer_size(mtu) + ibex_rx_crc_length(offloads);
	uint32_t segments = (length + buffer_size - 1) / buffer_size;

	if (segments > 1 && (offloads & RTE_ETH_RX_OFFLOAD_SCATTER) == 0) {
		PORT_LOG(ERR, port,
			 "MTU %u needs %u bytes, but an mbuf has room for %u: "
			 "enable the scatter offload, or use larger mbufs",
			 mtu, length, buffer_size);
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

/* ethdev's descriptors count mbufs, and a scattering queue has several for each frame. */
static uint32_t
descriptors_per_frame(const struct ibex_rxq *rxq)
{
	return RTE_MAX(rxq->queue.descriptors / ibex_rxq_wqe_count(rxq), 1U);
}

static struct ibex_rx_occupancy
rx_occupancy(struct ibex_rxq *rxq, uint32_t enough)
{
	struct ibex_rx_occupancy occupancy = {0};

	if (ibex_queue_begin_use(&rxq->queue) == IBEX_QUEUE_RUNNING)
		occupancy = ibex_rxq_ops(rxq->queue.port)->occupancy(rxq, enough);
	ibex_queue_end_use(&rxq->queue);
	return occupancy;
}

ibex_descriptor_count_t
ibex_rx_queue_count(void *queue)
{
	return rx_occupancy(queue, UINT32_MAX).received * descriptors_per_frame(queue);
}

int
ibex_rx_descriptor_status(void *queue, uint16_t offset)
{
	struct ibex_rxq *rxq = queue;
	uint32_t frame = offset / descriptors_per_frame(rxq);
	struct ibex_rx_occupancy occupancy;

	if (offset >= rxq->queue.descriptors)
		return -EINVAL;
	occupancy = rx_occupancy(rxq, frame + 1);
	return frame < occupancy.received ? RTE_ETH_RX_DESC_DONE :
	       frame < occupancy.posted	  ? RTE_ETH_RX_DESC_AVAIL :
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
mbuf_at(const struct ibex_rx_elts *elts, uint32_t wqe, unsigned int segment)
{
	return &elts->mbufs[segment * elts->count + wqe];
}

static int
overflow_buffer_create(struct ibex_rx_elts *elts)
{
	struct ibex_queue *queue = &elts->rxq.queue;

	/* Aligned to its size, the buffer lies in one page, and so has one lkey. */
	elts->overflow_buffer =
		rte_malloc_socket("ibex_rx_overflow", elts->overflow.length,
				  rte_align32pow2(elts->overflow.length), queue->ctrl->socket);
	elts->overflow.addr = (uintptr_t)elts->overflow_buffer;
	if (elts->overflow_buffer == NULL ||
	    !ibex_mr_covers(&queue->mr_cache, elts->overflow.addr, elts->overflow.length))
		return PORT_NO_MEMORY(queue->port, "an Rx queue");
	elts->overflow.lkey = rte_be_to_cpu_32(queue->mr_cache.lkey);
	return 0;
}

int
ibex_rx_elts_alloc(struct ibex_rx_elts *elts)
{
	struct ibex_rxq *rxq = &elts->rxq;
	uint32_t count = elts->count * elts->segments;
	struct rte_mbuf **mbufs = rte_malloc_socket("ibex_rx_elts", count * sizeof(*mbufs),
						    RTE_CACHE_LINE_SIZE, rxq->queue.ctrl->socket);

	if (mbufs == NULL)
		return PORT_NO_MEMORY(rxq->queue.port, "an Rx queue");
	if (rte_mempool_get_bulk(rxq->pool, (void **)mbufs, count) < 0) {
		rte_free(mbufs);
		return ibex_rxq_no_mbufs(rxq, count);
	}
	elts->mbufs = mbufs;
	elts->first_size = RTE_PKTMBUF_HEADROOM + rxq->buffer_size - elts->first_offset;
	elts->capacity = elts->first_size + (elts->segments - 1) * rxq->buffer_size;
	return elts->overflow.length > 0 ? overflow_buffer_create(elts) : 0;
}

void
ibex_rx_elts_put(struct ibex_rx_elts *elts, uint32_t wqe)
{
	for (unsigned int i = 0; i < elts->segments && *mbuf_at(elts, wqe, i) != NULL; i++) {
		rte_mempool_put(elts->rxq.pool, *mbuf_at(elts, wqe, i));
		*mbuf_at(elts, wqe, i) = NULL;
	}
}

void
ibex_rx_elts_free(struct ibex_rx_elts *elts)
{
	for (uint32_t wqe = 0; elts->mbufs != NULL && wqe < elts->count; wqe++)
		ibex_rx_elts_put(elts, wqe);
	rte_free(elts->mbufs);
	elts->mbufs = NULL;
	rte_free(elts->overflow_buffer);
	elts->overflow_buffer = NULL;
}

unsigned int
ibex_rx_elts_to_sges(struct ibex_rx_elts *elts, uint32_t wqe, struct ibv_sge *sges)
{
	struct ibex_mr_cache *cache = &elts->rxq.queue.mr_cache;

	for (unsigned int i = 0; i < elts->segments; i++) {
		uintptr_t address = (uintptr_t)(*mbuf_at(elts, wqe, i))->buf_addr +
				    (i == 0 ? elts->first_offset : RTE_PKTMBUF_HEADROOM);
		uint32_t length = i == 0 ? elts->first_size : elts->rxq.buffer_size;

		/* This cannot fail: the pool was registered at the start, and keeps its MRs. */
		ibex_mr_covers(cache, address, length);
		sges[i] = (struct ibv_sge){address, length, rte_be_to_cpu_32(cache->lkey)};
	}
	if (elts->overflow.length > 0)
		sges[elts->segments] = elts->overflow;
	return ibex_rx_elts_sge_count(elts);
}

struct rte_mbuf *
ibex_rx_elts_take(struct ibex_rx_elts *elts, uint32_t wqe, uint32_t length)
{
	struct rte_mbuf *replacements[IBEX_MAX_RX_SEGMENTS];
	struct ibex_rxq *rxq = &elts->rxq;
	struct rte_mbuf *first = elts->mbufs[wqe];
	struct rte_mbuf *last = first;
	uint32_t left = length - RTE_MIN(length, elts->first_size);
	unsigned int count = left == 0 ? 1 : 1 + (left + rxq->buffer_size - 1) / rxq->buffer_size;

	if (rte_mempool_get_bulk(rxq->pool, (void **)replacements, count) < 0) {
		ibex_queue_count(&rxq->queue, IBEX_RX_NO_MBUF, count);
		return NULL;
	}
	elts->mbufs[wqe] = replacements[0];
	rte_pktmbuf_reset(first);
	first->data_off = elts->first_offset;
	first->data_len = length - left;
	first->pkt_len = length;
	first->nb_segs = count;
	first->port = rxq->queue.port->data->port_id;
	for (unsigned int i = 1; i < count; i++) {
		last->next = *mbuf_at(elts, wqe, i);
		*mbuf_at(elts, wqe, i) = replacements[i];
		last = last->next;
		rte_pktmbuf_reset(last);
		last->data_len = RTE_MIN(left, (uint32_t)rxq->buffer_size);
		left -= last->data_len;
	}
	return first;
}
