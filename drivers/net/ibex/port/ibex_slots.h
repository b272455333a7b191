/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The buffers of an Rx queue whose completions name the slot that they filled. */

#ifndef IBEX_SLOTS_H
#define IBEX_SLOTS_H

#include <infiniband/verbs.h>

#include "ibex_queue.h"

/* With the sink. */
#define IBEX_MAX_SLOT_PIECES (IBEX_MAX_RX_SEGMENTS + 1)

/*
 * A slot is a head mbuf, `segments - 1` tails, and perhaps the sink: one buffer for all slots, that
 * takes the end of a packet which is too long to keep. A slot is never empty.
 */
struct ibex_slots {
	struct ibex_rxq rxq;

	/* The datapath sets these before it fills the slots. */
	uint32_t count;
	uint16_t segments;
	uint16_t head_offset; /* where in a head's buffer the adapter starts to write */
	struct ibv_sge sink; /* its length, which may be 0 */

	uint32_t head_room;
	uint32_t capacity; /* of a slot's mbufs */
	struct rte_mbuf **heads;
	void *sink_buffer;
};

/* It needs ibex_slots_free() even after a failure. */
int ibex_slots_fill(struct ibex_slots *slots);
void ibex_slots_free(struct ibex_slots *slots);

/* List a slot's buffers for the adapter. Returns how many. */
unsigned int ibex_slot_list(struct ibex_slots *slots, uint32_t slot, struct ibv_sge *pieces);

/*
 * Take a packet that fits the capacity out of its slot, and put new mbufs in. Short of mbufs it
 * returns NULL and changes nothing, so the packet can wait.
 */
struct rte_mbuf *ibex_slot_take(struct ibex_slots *slots, uint32_t slot, uint32_t length);

static inline unsigned int
ibex_slot_pieces(const struct ibex_slots *slots)
{
	return slots->segments + (slots->sink.length > 0);
}

#endif /* IBEX_SLOTS_H */
