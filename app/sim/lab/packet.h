/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* An InfiniBand unreliable datagram as the wire carries it (IBA volume 1, chapter 5). */

#ifndef IBEX_SIM_PACKET_H
#define IBEX_SIM_PACKET_H

#include <infiniband/verbs.h>

#include "lab/lab.h"

enum {
	PACKET_MAX_PAYLOAD = 4096,
	PACKET_MAX_BYTES = PACKET_MAX_PAYLOAD + 128,
	FIRST_MULTICAST_LID = 0xc000,
	PERMISSIVE_LID = 0xffff,
	MULTICAST_QPN = 0xffffff,
	PKEY_FULL_MEMBER = 0x8000,
};

/* In host byte order, but for the GRH and the immediate. */
struct packet {
	uint16_t dlid;
	uint16_t slid;
	uint8_t vl;
	uint8_t sl;
	uint16_t pkey;
	uint32_t dest_qpn;
	uint32_t source_qpn;
	uint32_t qkey;
	uint32_t psn;
	uint32_t immediate;
	bool has_immediate;
	bool solicited;
	bool has_grh;
	struct ibv_grh grh; /* the sender leaves its length and next header to packet_grh() */
	const uint8_t *payload;
	uint32_t length;
};

static inline bool
lid_is_multicast(uint16_t lid)
{
	return lid >= FIRST_MULTICAST_LID && lid != PERMISSIVE_LID;
}

/* From the first byte of the LRH to the last of the ICRC: what the data counters count. */
uint32_t packet_bytes(const struct packet *packet);
struct ibv_grh packet_grh(const struct packet *packet);
/* Write the whole packet, with zeros for both CRCs. Returns its length. */
uint32_t packet_encode(const struct packet *packet, uint8_t wire[PACKET_MAX_BYTES]);

#endif
