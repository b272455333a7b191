/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Checksums of a received packet, verified by the processor. */

#ifndef IBEX_CHECKSUM_H
#define IBEX_CHECKSUM_H

#include <rte_mbuf.h>

/* The RTE_MBUF_F_RX_*_CKSUM_* flags that are true of a packet. What cannot be told is unknown. */
uint64_t ibex_checksum_verify(const struct rte_mbuf *packet);

#endif /* IBEX_CHECKSUM_H */
