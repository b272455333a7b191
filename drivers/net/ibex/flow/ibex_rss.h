/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Receive side scaling: what the adapter can hash, and the port's own spread. */

#ifndef IBEX_RSS_H
#define IBEX_RSS_H

#include "ibex_target.h"

/* Packets that have the same fields to hash. */
struct ibex_rss_class {
	uint64_t types; /* RTE_ETH_RSS_* */
	uint64_t fields; /* IBV_RX_HASH_* */
	enum ibv_flow_spec_type ip_spec;
	enum ibv_flow_spec_type ports_spec; /* 0 for any transport */
};

/* TCP and UDP over each IP version, then the rest of each. */
#define IBEX_RSS_CLASSES 6
extern const struct ibex_rss_class ibex_rss_classes[IBEX_RSS_CLASSES];

/* What a spread hashes in packets of a class, or 0. */
uint64_t ibex_rss_fields(const struct ibex_spread *spread, const struct ibex_rss_class *rss_class);
uint64_t ibex_rss_supported_types(const struct ibex_port *port);

/* Fill the table with these queues in turn, or with the first `count` if `queues` is NULL. */
void ibex_rss_fill_table(const struct ibex_port *port, struct ibex_spread *spread,
			 const uint16_t *queues, uint16_t count);

void ibex_rss_open(struct ibex_port *port);
void ibex_rss_describe(const struct ibex_port *port, struct rte_eth_dev_info *info);
int ibex_rss_configure(struct ibex_port *port);

int ibex_rss_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int ibex_rss_conf_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int ibex_rss_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
			uint16_t size);
int ibex_rss_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
			 uint16_t size);

#endif /* IBEX_RSS_H */
