/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Plain verbs on an InfiniBand port: UD queue pairs that all talk to one other port. */

#ifndef BENCH_UD_H
#define BENCH_UD_H

#include <infiniband/verbs.h>

#include "port.h"

/* This is the Q_Key that OpenSM gives the IPoIB broadcast group. */
#define BENCH_QKEY 0x0b1b

#define BENCH_IPOIB_HEADER_SIZE 4

struct __rte_cache_aligned bench_ud_buffer {
	struct ibv_grh grh; /* a UD receive reserves these bytes, with or without a GRH */
	rte_be16_t ether_type;
	rte_be16_t reserved;
	uint8_t packet[2044];
};

struct bench_ud {
	struct ibv_context *context;
	uint16_t lid;
	union ibv_gid gid;
	struct ibv_pd *pd;
	struct ibv_cq *receive_cq;
	struct ibv_cq *send_cq;
	struct ibv_ah *ah;
	uint32_t lkey;
	/* There are BENCH_DESCRIPTORS buffers. A work request's wr_id is its buffer's index. */
	struct bench_ud_buffer *buffers;
};

int bench_ud_open(struct bench_ud *ud, const char *device);
/* This replaces any earlier address handle. */
int bench_ud_create_ah(struct bench_ud *ud, const struct bench_ud *other, bool with_grh);
struct ibv_qp *bench_ud_create_qp(const struct bench_ud *ud, uint32_t depth);

/* Post one buffer, for reception or with a packet of `size` bytes after its IPoIB header. */
int bench_ud_receive(const struct bench_ud *ud, struct ibv_qp *qp, unsigned int buffer);
int bench_ud_send(const struct bench_ud *ud, struct ibv_qp *qp, unsigned int buffer, uint32_t size,
		  uint32_t remote_qpn);

/* The reference for net_ibex's IPoIB: the least that a verbs program must do to forward. */
struct bench_ud_echo {
	struct bench_ud ud;
	struct ibv_qp *qp;
	unsigned int next_to_post; /* buffers come back in the order in which they were posted */
};

int bench_ud_echo_start(struct bench_ud_echo *echo);

/* Send a burst back to its senders, and post the buffers of earlier ones again. */
unsigned int bench_ud_echo_forward(struct bench_ud_echo *echo);

#endif /* BENCH_UD_H */
