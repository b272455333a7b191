/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Packets between processes. A packet for a QP of another process is queued in the inbox of that
 * QP's context, which is a mapped file, until the other process makes its next pass.
 */

#ifndef IBEX_SIM_INBOX_H
#define IBEX_SIM_INBOX_H

#include "lab/lab.h"

/* A packet in two parts, which a receive buffer gets one after the other. */
struct packet {
	const void *header;
	uint32_t header_bytes;
	const uint8_t *data;
	uint32_t length;
	uint32_t flow_tag;
};

typedef void inbox_deliver_fn(struct lab_device *device, uint32_t qpn, const struct packet *packet);

/* These two need no lock. */
bool inbox_is_empty(unsigned int context_id);
bool inbox_is_congested(unsigned int context_id);

/* These two need the lab's lock. */
/*
 * Queue a packet for a QP of `device`, or count it as dropped. If the inbox is now congested,
 * returns the ID of its context, and the sender must pause. Otherwise returns -1.
 */
int inbox_put(struct lab_device *device, uint32_t qpn, const struct packet *packet);
/* Pass every queued packet to `deliver`. Returns false if the inbox cannot be mapped. */
bool inbox_drain(unsigned int context_id, inbox_deliver_fn *deliver);

#endif
