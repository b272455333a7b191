/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What the adapter can hash, and the RSS configuration of a port or a rule. */

#ifndef IBEX_RSS_H
#define IBEX_RSS_H

#include "port/ibex_port.h"

#define IBEX_RSS_KEY_SIZE 40
#define IBEX_RSS_MAX_RETA_SIZE 512

/* A packet that is not hashed goes to the first queue of the RETA. */
struct ibex_rss_conf {
	uint64_t types; /* RTE_ETH_RSS_* */
	bool inner; /* Hash the headers inside a tunnel. */
	uint8_t key[IBEX_RSS_KEY_SIZE];
	uint16_t reta_size; /* a power of two, or 0 to drop all packets */
	uint16_t reta[IBEX_RSS_MAX_RETA_SIZE];
};

/* An RSS class is a set of packets that have the same header fields to hash. */
struct ibex_rss_class {
	uint64_t types; /* RTE_ETH_RSS_* */
	uint64_t hash_fields; /* IBV_RX_HASH_* */
	uint8_t ip_version;
	uint8_t l4_protocol; /* 0 for any */
};

/* TCP and UDP over each IP version come first, then all other packets of each version. */
#define IBEX_RSS_CLASSES 6
extern const struct ibex_rss_class ibex_rss_classes[IBEX_RSS_CLASSES];

/* The IBV_RX_HASH_* fields that a configuration hashes in the packets of a class, or 0. */
uint64_t ibex_rss_hash_fields(const struct ibex_rss_conf *rss,
			      const struct ibex_rss_class *rss_class);
/* The same for a packet. TCP or UDP that has no hash of its own gets that of its IP version. */
uint64_t ibex_rss_packet_fields(const struct ibex_rss_conf *rss, uint8_t ip_version,
				uint8_t l4_protocol);
uint64_t ibex_rss_supported_types(const struct ibex_port *port);

/* Fill the RETA round-robin from `queues`, or from the first `count` queues if that is NULL. */
void ibex_rss_fill_reta(const struct ibex_port *port, struct ibex_rss_conf *rss,
			const uint16_t *queues, uint16_t count);

/*
 * The number of RETA entries that a flow uses. mlx5_ib accepts a QP without hash fields only if its
 * indirection table has a single entry (create_rss_raw_qp_tir() in Linux's mlx5/qp.c).
 */
static inline uint16_t
ibex_rss_used_reta_size(const struct ibex_rss_conf *rss, uint64_t hash_fields)
{
	return hash_fields != 0 ? rss->reta_size : RTE_MIN(rss->reta_size, 1);
}

/* The remaining functions concern the port's own configuration, which its default rules use. */

void ibex_rss_init(struct ibex_port *port);
void ibex_rss_info_get(const struct ibex_port *port, struct rte_eth_dev_info *info);
int ibex_rss_configure(struct ibex_port *port);

int ibex_rss_hash_conf_get(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int ibex_rss_hash_update(struct rte_eth_dev *dev, struct rte_eth_rss_conf *conf);
int ibex_rss_reta_query(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
			uint16_t size);
int ibex_rss_reta_update(struct rte_eth_dev *dev, struct rte_eth_rss_reta_entry64 *groups,
			 uint16_t size);

#endif /* IBEX_RSS_H */
