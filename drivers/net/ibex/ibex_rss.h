/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Receive side scaling: the configuration, and the QPs that steering rules deliver to. */

#ifndef IBEX_RSS_H
#define IBEX_RSS_H

#include "ibex.h"

#define IBEX_RSS_KEY_SIZE 40
#define IBEX_RSS_MAX_TABLE_SIZE 512

/* A verbs QP hashes one fixed set of fields, so each class of packet has its own. */
enum ibex_rss_class {
	IBEX_RSS_TCP4,
	IBEX_RSS_UDP4,
	IBEX_RSS_TCP6,
	IBEX_RSS_UDP6,
	IBEX_RSS_IPV4,
	IBEX_RSS_IPV6,
	IBEX_RSS_UNHASHED, /* all else, which goes to queue 0 */
	IBEX_RSS_CLASSES
};

struct ibex_rss {
	uint64_t types; /* RTE_ETH_RSS_* */
	uint8_t key[IBEX_RSS_KEY_SIZE];
	struct ibv_rwq_ind_table *all_queues;
	struct ibv_rwq_ind_table *first_queue;
	struct ibv_qp *qps[IBEX_RSS_CLASSES]; /* NULL for a class that is not hashed */
};

void ibex_rss_describe(const struct ibex_port *port, struct rte_eth_dev_info *info);
int ibex_rss_configure(struct ibex_port *port);
int ibex_rss_start(struct ibex_port *port);
void ibex_rss_stop(struct ibex_port *port);

/* Whether packets of this type get a hash. */
bool ibex_rss_hashes(const struct ibex_port *port, uint32_t packet_type);

int ibex_rss_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int ibex_rss_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
			uint16_t size);

#endif /* IBEX_RSS_H */
