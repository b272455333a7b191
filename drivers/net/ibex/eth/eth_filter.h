/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Which frames an Ethernet port asks for. The kernel's interface keeps the rest. */

#ifndef ETH_FILTER_H
#define ETH_FILTER_H

#include "flow/ibex_rule.h"

#define IBEX_MAX_UNICAST RTE_ETH_NUM_RECEIVE_MAC_ADDR
#define IBEX_MAX_MULTICAST 1024
/*
 * Each address and broadcast take a rule on each VLAN, and each rule up to four entries of one
 * table of mlx5_ib. So many fill four of its seven groups, and leave room for IPv6 multicast, for
 * untagged frames and for one mode: see ibex_flow_tables.c.
 */
#define IBEX_MAX_FILTER_ENTRIES 32768

struct ibex_filter {
	/* The port's addresses by their index, then its multicast list. Free ones are zero. */
	struct rte_ether_addr addresses[IBEX_MAX_UNICAST + IBEX_MAX_MULTICAST];
	bool vlans[RTE_ETHER_MAX_VLAN_ID + 1];
	bool vlan_filtering;
	bool promiscuous;
	bool all_multicast;
	bool isolated; /* only rte_flow brings frames */
};

/* The rule for one pattern of destination and VLAN. */
struct ibex_filter_rule;

/* These take effect at once on a started port. On failure nothing has changed. */
int ibex_filter_change(struct ibex_port *port, const struct ibex_filter *filter);
int ibex_filter_respread(struct ibex_port *port, const struct ibex_spread *spread);

/* Whether the filter would fit with this spread, whatever the port's state and modes. */
int ibex_filter_check_size(const struct ibex_port *port, const struct ibex_filter *filter,
			   const struct ibex_spread *spread);

/* Turn VLAN filtering on or off, as the configuration of a starting port says. */
void ibex_filter_follow_conf(struct ibex_port *port);

int ibex_filter_start(struct ibex_port *port);
void ibex_filter_stop(struct ibex_port *port);

int ibex_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
		      uint32_t pool);
void ibex_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index);
int ibex_multicast_list_set(struct rte_eth_dev *dev, struct rte_ether_addr *list, uint32_t count);
int ibex_vlan_filter_set(struct rte_eth_dev *dev, uint16_t vlan, int on);
int ibex_vlan_offload_set(struct rte_eth_dev *dev, int changed);

#endif /* ETH_FILTER_H */
