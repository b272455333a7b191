/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The Ethernet link type: its state for each port, and the ethdev operations that only it has. */

#ifndef ETH_H
#define ETH_H

#include "eth_filter.h"
#include "eth_netdev.h"

/* This is port->link_priv. */
struct ibex_eth {
	struct ibex_eth_filter filter;
	TAILQ_HEAD(ibex_eth_default_rules, ibex_eth_default_rule) default_rules;

	struct ibex_eth_netdev netdev;
	bool is_physical_function;
	uint32_t speed_capa; /* RTE_ETH_LINK_SPEED_* */
};

extern const struct ibex_link_ops ibex_eth_link_ops;

static inline struct ibex_eth *
ibex_eth_of(const struct ibex_port *port)
{
	return port->link_priv;
}

/* eth.c */
int ibex_eth_set_link_up(struct rte_eth_dev *dev);
int ibex_eth_set_link_down(struct rte_eth_dev *dev);
int ibex_eth_udp_tunnel_port_add(struct rte_eth_dev *dev, struct rte_eth_udp_tunnel *tunnel);

/* eth_ethtool.c */

/* Fill in the speed, the duplex and autonegotiation, as far as the kernel knows them. */
void ibex_eth_link_speed_get(const struct ibex_port *port, struct rte_eth_link *link);
/* The RTE_ETH_LINK_SPEED_* of the port's link modes, or 0 if the kernel does not report them. */
uint32_t ibex_eth_speed_capa(const struct ibex_port *port);

int ibex_eth_flow_ctrl_get(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf);
int ibex_eth_flow_ctrl_set(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf);
int ibex_eth_module_info(struct rte_eth_dev *dev, struct rte_eth_dev_module_info *info);
int ibex_eth_module_eeprom(struct rte_eth_dev *dev, struct rte_dev_eeprom_info *eeprom);

#endif /* ETH_H */
