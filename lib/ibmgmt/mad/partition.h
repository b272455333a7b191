/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Checking that a general services MAD (GMP) can reach its destination's partition. A port drops a
 * packet whose P_Key matches none in its table, and counts a violation. Operators would take that
 * for a fault of that host, so the library avoids sending such packets.
 */

#ifndef IBMGMT_PARTITION_H
#define IBMGMT_PARTITION_H

#include "device/attributes.h"
#include "mad/message.h"

/* Two limited members cannot communicate, nor can a limited member with itself. */
static inline bool
ibmgmt_pkeys_match(uint16_t first, uint16_t second)
{
	return IBMGMT_PKEY_BASE(first) == IBMGMT_PKEY_BASE(second) &&
	       ((first | second) & IBMGMT_PKEY_FULL_MEMBER) != 0;
}

/* Store the P_Key of the port's GMPs, and return whether some nodes may reject it. */
bool ibmgmt_partition_restricts(struct rte_ibmgmt_port *port, uint16_t *pkey);

/*
 * Returns 0 if the message may be sent, or a negative errno. Returns 1 if only the SA can tell, and
 * then stores the request for the SA in `path_query`.
 */
int ibmgmt_partition_check(struct rte_ibmgmt_port *port, const struct ibmgmt_message *message,
			   struct ibmgmt_message *path_query, struct rte_ibmgmt_error *error);

/* Returns 0 if the message may be sent, given that query's result and its error, `cause`. */
int ibmgmt_partition_check_path(struct rte_ibmgmt_port *port, const struct ibmgmt_message *message,
				int result, const struct rte_ibmgmt_error *cause,
				struct rte_ibmgmt_error *error);

#endif /* IBMGMT_PARTITION_H */
