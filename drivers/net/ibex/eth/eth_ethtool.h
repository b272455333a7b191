/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What ethtool knows of an Ethernet port: speeds, flow control and the plugged module. */

#ifndef ETH_ETHTOOL_H
#define ETH_ETHTOOL_H

#include "port/ibex_port.h"

/* Fill in speed, duplex and autonegotiation, as far as the kernel knows them. */
void ibex_ethtool_get_speed(const struct ibex_port *port, struct rte_eth_link *link);
/* The RTE_ETH_LINK_SPEED_* of the port's link modes; 0 if the kernel does not tell. */
uint32_t ibex_ethtool_supported_speeds(const struct ibex_port *port);

int ibex_flow_control_get(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf);
int ibex_flow_control_set(struct rte_eth_dev *dev, struct rte_eth_fc_conf *conf);
int ibex_module_info(struct rte_eth_dev *dev, struct rte_eth_dev_module_info *info);
int ibex_module_eeprom(struct rte_eth_dev *dev, struct rte_dev_eeprom_info *eeprom);

#endif /* ETH_ETHTOOL_H */
