/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Forwarding with offloads: what the application asks for, and the check that it was done. */

#ifndef BENCH_OFFLOADS_H
#define BENCH_OFFLOADS_H

#include "port.h"
#include "traffic.h"

enum bench_offloads {
	BENCH_PLAIN,
	BENCH_CHECKSUMS,
	BENCH_CHECKSUMS_AND_VLAN, /* the tag is stripped, and inserted again */
	BENCH_TSO,
};

typedef unsigned int bench_forwarder(void *port);

void bench_offloads_configure(enum bench_offloads offloads, struct rte_eth_conf *conf);
bench_forwarder *bench_offloads_forwarder(enum bench_offloads offloads);

int bench_tag(struct rte_mbuf **packet);
/* Fail unless the packet came with that tag, in the frame or else stripped, and take it off. */
int bench_untag(struct rte_mbuf *packet, bool in_frame);

/* Receive the segments of `burst` packets, and compare them with what was offered. */
int bench_collect_segments(uint16_t port_id, struct bench_traffic *traffic, unsigned int burst);

#endif /* BENCH_OFFLOADS_H */
