/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The MAC and VLAN filter of an Ethernet port. It becomes the port's default steering rules, which
 * rank behind all rte_flow rules. The kernel's netdev receives the frames that no rule takes.
 */

#ifndef ETH_FILTER_H
#define ETH_FILTER_H

#include "port/ibex_port.h"

#define IBEX_ETH_MAX_UNICAST RTE_ETH_NUM_RECEIVE_MAC_ADDR
#define IBEX_ETH_MAX_MULTICAST 1024
/*
 * Each address, and broadcast, needs a rule for each VLAN, and with RSS a rule takes up to four
 * entries of one mlx5_ib flow table. This many entries fill four of the table's seven large groups.
 * The others remain for IPv6 multicast, for untagged frames, and for promiscuous or all-multicast
 * mode. See ibex_flow_verbs_tables.c.
 */
#define IBEX_ETH_MAX_FILTER_ENTRIES 32768

struct ibex_eth_filter {
	/* The port's MAC addresses by index, then its multicast list. Unused entries are zero. */
	struct rte_ether_addr addresses[IBEX_ETH_MAX_UNICAST + IBEX_ETH_MAX_MULTICAST];
	bool vlans[RTE_ETHER_MAX_VLAN_ID + 1];
	bool vlan_filtering;
	bool promiscuous;
	bool all_multicast;
};

/* Replace the filter. This takes effect at once on a started port. A failure changes nothing. */
int ibex_eth_filter_set(struct ibex_port *port, const struct ibex_eth_filter *filter);

/* Turn VLAN filtering on or off, as the configuration of a port that is about to start says. */
void ibex_eth_filter_configure(struct ibex_port *port);

/* This is the reinstall_default_rules hook of struct ibex_steering. */
int ibex_eth_filter_reinstall(struct ibex_port *port);

int ibex_eth_mac_addr_add(struct rte_eth_dev *dev, struct rte_ether_addr *mac, uint32_t index,
			  uint32_t pool);
void ibex_eth_mac_addr_remove(struct rte_eth_dev *dev, uint32_t index);
int ibex_eth_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *list, uint32_t count);
int ibex_eth_vlan_filter_set(struct rte_eth_dev *dev, uint16_t vlan, int on);
int ibex_eth_vlan_offload_set(struct rte_eth_dev *dev, int changed);
void ibex_eth_vlan_strip_queue_set(struct rte_eth_dev *dev, uint16_t index, int on);

#endif /* ETH_FILTER_H */
