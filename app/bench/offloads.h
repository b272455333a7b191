/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Forwarding with offloads: requests them in each mbuf, and checks that they were done. */

#ifndef BENCH_OFFLOADS_H
#define BENCH_OFFLOADS_H

#include "port.h"
#include "traffic.h"

enum bench_offloads {
	BENCH_NO_OFFLOADS,
	BENCH_CHECKSUMS,
	BENCH_CHECKSUMS_AND_VLAN, /* the tag is stripped, and inserted again */
	BENCH_TSO,
};

typedef unsigned int bench_forwarder(void *port);

void bench_offloads_configure(enum bench_offloads offloads, struct rte_eth_conf *conf);
bench_forwarder *bench_offloads_forwarder(enum bench_offloads offloads);

int bench_vlan_insert(struct rte_mbuf **packet);
/* Check and remove the tag of bench_vlan_insert(). Unless `in_frame`, the port has stripped it. */
int bench_vlan_strip(struct rte_mbuf *packet, bool in_frame);

/* Receive the segments of `burst` packets, and compare them with what was offered. */
int bench_collect_segments(uint16_t port_id, struct bench_traffic *traffic, unsigned int burst);

#endif /* BENCH_OFFLOADS_H */
