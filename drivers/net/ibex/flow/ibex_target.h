/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The QPs that steering rules deliver to. Rules that spread packets alike share one. */

#ifndef IBEX_TARGET_H
#define IBEX_TARGET_H

#include <sys/queue.h>

#include "port/ibex_port.h"

#define IBEX_RSS_KEY_SIZE 40
#define IBEX_RSS_MAX_TABLE_SIZE 512

/* How packets are spread over queues. One that is not hashed goes to the table's first. */
struct ibex_spread {
	uint64_t types; /* RTE_ETH_RSS_* */
	bool inner; /* hash the headers inside a tunnel */
	uint8_t key[IBEX_RSS_KEY_SIZE];
	uint16_t size; /* a power of two; 0 for no queue at all */
	uint16_t table[IBEX_RSS_MAX_TABLE_SIZE];
};

/* The entries of its table in use. The kernel takes a QP that hashes nothing only with one. */
static inline uint16_t
ibex_spread_reach(const struct ibex_spread *spread, uint64_t fields)
{
	return fields != 0 ? spread->size : RTE_MIN(spread->size, 1);
}

struct ibex_target {
	LIST_ENTRY(ibex_target) next;
	unsigned int users;
	struct ibv_qp *qp;
	struct ibv_rwq_ind_table *table;
	struct ibv_cq *cq; /* of a QP without a table */

	uint64_t fields; /* IBV_RX_HASH_* */
	bool tunnels; /* the adapter looks into tunnels */
	struct ibex_spread spread;
};

/* The queues of the spread must have their WQs. */
int ibex_target_get(struct ibex_port *port, const struct ibex_spread *spread, uint64_t fields,
		    bool tunnels, struct ibex_target **target);
void ibex_target_put(struct ibex_target *target);

/* Call these once the port's WQs exist, and when its rules have gone. */
int ibex_targets_start(struct ibex_port *port);
void ibex_targets_stop(struct ibex_port *port);

#endif /* IBEX_TARGET_H */
