/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The Toeplitz hash of RSS in software, for when the adapter does not compute it. */

#ifndef IBEX_HASH_H
#define IBEX_HASH_H

#include <rte_mbuf.h>

/* The longest input: two IPv6 addresses and two ports. The key has four bytes more. */
#define IBEX_HASH_MAX_INPUT 36

/* The fields that may be hashed, in the order in which they form the input. */
enum ibex_hash_field {
	IBEX_HASH_SOURCE = 1 << 0,
	IBEX_HASH_DESTINATION = 1 << 1,
	IBEX_HASH_SOURCE_PORT = 1 << 2,
	IBEX_HASH_DESTINATION_PORT = 1 << 3,
};

/* The fields of one IP version's packets. Those that have none get no hash. */
struct ibex_hash_fields {
	uint8_t tcp;
	uint8_t udp;
	uint8_t other; /* Fragments are among these. It has no ports. */
};

struct ibex_hash {
	struct ibex_hash_fields ipv4;
	struct ibex_hash_fields ipv6;
	/* The hash is linear, so it is the XOR of a term for each byte, by its place and value. */
	uint32_t terms[IBEX_HASH_MAX_INPUT][UINT8_MAX + 1];
};

void ibex_hash_set_key(struct ibex_hash *hash, const uint8_t *key);

/* Set hash.rss and RTE_MBUF_F_RX_RSS_HASH in each packet that has fields to hash. */
void ibex_hash_burst(const struct ibex_hash *hash, struct rte_mbuf **packets, unsigned int count);

#endif /* IBEX_HASH_H */
