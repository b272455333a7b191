/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Checksums and TSO in software. A segmenter turns a packet into the frames that go on the wire:
 * one, or with TSO one for each TCP segment. Each is a modified copy of the headers, and SGEs that
 * point to its part of the packet. The packet itself is neither copied nor written to.
 */

#ifndef IBEX_SEGMENTER_H
#define IBEX_SEGMENTER_H

#include "ibex_tx.h"

struct ibex_segmenter {
	struct ibex_tx_header header; /* of the latest frame */
	uint32_t length; /* of the latest frame, with its headers */
	uint32_t frames_left;

	const struct rte_mbuf *packet;
	uint64_t flags;
	bool writes_checksums;
	uint8_t tcp_flags; /* as the packet has them */
	uint32_t payload_done;

	/* What follows the headers. Each frame takes its bytes off the front of sges[next_sge]. */
	unsigned int next_sge;
	unsigned int sge_count;
	struct ibv_sge sges[IBEX_SOFTWARE_TSO_SGES];
};

/*
 * Begin with a packet that has no drop reason. `flags` are its ibex_tx_flags(). The caller may
 * leave the checksums to an adapter that writes them all. Returns as ibex_tx_build_sg_list().
 */
int ibex_segmenter_init(struct ibex_segmenter *segmenter, struct ibex_txq *txq,
			struct rte_mbuf *packet, uint64_t flags, bool writes_checksums);

/* Whether each frame has at most this many SGEs. Ask this before the first frame. */
bool ibex_segmenter_fits(const struct ibex_segmenter *segmenter, unsigned int most_sges);

/* Make the next frame. This stores the SGEs that follow its headers, and returns their number. */
unsigned int ibex_segmenter_next(struct ibex_segmenter *segmenter, struct ibv_sge *sges);

#endif /* IBEX_SEGMENTER_H */
