/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The kernel's interface of an Ethernet port, which owns the link and the MTU. */

#ifndef IBEX_NETDEV_H
#define IBEX_NETDEV_H

#include "ibex.h"

int ibex_netdev_get_mac(const struct ibex_port *port, struct rte_ether_addr *mac);
int ibex_netdev_set_mac(const struct ibex_port *port, const struct rte_ether_addr *mac);

/* Returns the MTU, or a negative errno. */
int ibex_netdev_get_mtu(const struct ibex_port *port);
int ibex_netdev_set_mtu(const struct ibex_port *port, uint16_t mtu);

/* Set and clear IFF_* flags. Needs no privilege when they are as wanted already. */
int ibex_netdev_change_flags(const struct ibex_port *port, uint16_t set, uint16_t clear);

/* Unlike the others, this does not log its failure. */
int ibex_netdev_ethtool(const struct ibex_port *port, void *command);

#endif /* IBEX_NETDEV_H */
