/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include "ibex_gather.h"
#include "ibex_port.h"
#include "ibex_tx_offload.h"

static int
drop(struct ibex_txq *txq, struct rte_mbuf *packet, enum ibex_queue_counter reason)
{
	ibex_queue_drop(&txq->queue, packet, reason);
	return -EINVAL;
}

/* A clone's buffer belongs to the pool of the mbuf that it was cloned from. */
static struct rte_mempool *
pool_of_buffer(const struct rte_mbuf *mbuf)
{
	const struct rte_mbuf *owner;
	uintptr_t distance;

	if (RTE_MBUF_CLONED(mbuf))
		return rte_mbuf_from_indirect((struct rte_mbuf *)mbuf)->pool;
	if (!RTE_MBUF_HAS_EXTBUF(mbuf) || mbuf->shinfo == NULL)
		return mbuf->pool;
	/*
	 * rte_pktmbuf_pool_create_extbuf() puts the shared info behind its mbuf's private area, and
	 * points it back at the mbuf. For other external buffers, that pointer may be anything.
	 */
	owner = mbuf->shinfo->fcb_opaque;
	distance = (uintptr_t)mbuf->shinfo - (uintptr_t)owner - sizeof(*owner);
	if (distance <= UINT16_MAX && distance == owner->priv_size &&
	    owner->shinfo == mbuf->shinfo && owner->buf_addr == mbuf->buf_addr)
		return owner->pool;
	return mbuf->pool;
}

/*
 * Pinned buffers are known only to their mbufs, and a pool without IOVAs is seldom meant for
 * packets, so both get their keys when a queue first meets them.
 */
static bool
key_may_come(struct ibex_txq *txq, struct rte_mempool *pool, uintptr_t address)
{
	/* In this order, or the control thread could finish between the two. */
	if (__atomic_load_n(&txq->wanted_pool, __ATOMIC_ACQUIRE) != NULL ||
	    ibex_mr_lookup(&txq->queue.mr_cache, address, 1) > 0)
		return true;
	if (pool == txq->examined_pool ||
	    (!ibex_pool_is_pinned(pool) && (pool->flags & RTE_MEMPOOL_F_NON_IO) == 0))
		return false;
	txq->examined_pool = pool;
	__atomic_store_n(&txq->wanted_pool, pool, __ATOMIC_RELEASE);
	ibex_port_request_service(txq->queue.port);
	return true;
}

int
ibex_txq_admit(struct ibex_txq *txq, struct rte_mbuf *packet, uint64_t flags, uint64_t software)
{
	enum ibex_queue_counter fault = ibex_tx_fault(txq, packet, flags, software);

	return fault == IBEX_PACKETS ? 0 : drop(txq, packet, fault);
}

int
ibex_txq_list(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
	      struct ibex_gather *gather)
{
	const uint32_t claimed = packet->pkt_len;
	struct ibex_mr_cache *cache = &txq->queue.mr_cache;
	uint32_t total = 0;

	gather->count = 0;
	for (const struct rte_mbuf *segment = packet; segment != NULL; segment = segment->next) {
		uint32_t skipped = RTE_MIN(skip, (uint32_t)segment->data_len);
		uintptr_t address = rte_pktmbuf_mtod_offset(segment, uintptr_t, skipped);
		uint32_t left = segment->data_len - skipped;

		skip -= skipped;
		total += segment->data_len;
		/* A buffer that spans two growths of the heap has two keys. */
		while (left > 0) {
			uint32_t length = ibex_mr_lookup(cache, address, left);

			if (length == 0)
				return key_may_come(txq, pool_of_buffer(segment), address) ?
					       -EAGAIN :
					       drop(txq, packet, IBEX_TX_NO_LKEY);
			if (gather->count == txq->queue.port->max_tx_segments)
				return drop(txq, packet, IBEX_TX_BAD_CHAIN);
			gather->pieces[gather->count++] =
				(struct ibv_sge){address, length, rte_be_to_cpu_32(cache->lkey)};
			address += length;
			left -= length;
		}
	}
	return total == claimed ? 0 : drop(txq, packet, IBEX_TX_BAD_CHAIN);
}

int
ibex_txq_gather(struct ibex_txq *txq, struct rte_mbuf *packet, uint32_t skip,
		struct ibex_gather *gather)
{
	int ret = ibex_txq_admit(txq, packet, 0, 0);

	return ret < 0 ? ret : ibex_txq_list(txq, packet, skip, gather);
}
