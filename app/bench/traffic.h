/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Numbered IPv4 packets. Each one's bytes follow from its number, so no copy is kept. */

#ifndef BENCH_TRAFFIC_H
#define BENCH_TRAFFIC_H

#include <stdbool.h>
#include <stdint.h>

#define BENCH_MAX_PACKET_SIZE 2044

struct bench_traffic {
	uint16_t size; /* from the IP header on */
	bool mixed; /* TCP and UDP take turns, so the adapter cannot compress their CQEs */
	bool tcp; /* send TCP instead of UDP */
	uint32_t written;
	uint32_t checked;
};

void bench_traffic_write(struct bench_traffic *traffic, void *packet);

/* Fail unless this is the oldest packet not yet checked, byte for byte. */
int bench_traffic_check(struct bench_traffic *traffic, const void *packet, uint32_t size);

#endif /* BENCH_TRAFFIC_H */
