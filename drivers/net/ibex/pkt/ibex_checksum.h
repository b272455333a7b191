/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Checksums that the processor works out. */

#ifndef IBEX_CHECKSUM_H
#define IBEX_CHECKSUM_H

#include "ibex_layers.h"

/* The ones' complement sum of a part of a packet. */
uint16_t ibex_checksum_sum(const struct rte_mbuf *packet, uint32_t offset, uint32_t length);

/* The RTE_MBUF_F_RX_*_CKSUM_* flags that are true of a packet. What cannot be told is unknown. */
uint64_t ibex_checksum_verify(const struct rte_mbuf *packet);
uint64_t ibex_checksum_verify_layers(const struct rte_mbuf *packet,
				     const struct ibex_layers *layers);

/* The same flags for the inner packet, and the OUTER ones. */
uint64_t ibex_checksum_verify_tunnel(const struct rte_mbuf *packet, const struct ibex_layers *outer,
				     const struct ibex_layers *inner);

#endif /* IBEX_CHECKSUM_H */
