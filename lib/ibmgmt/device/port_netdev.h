/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Which netdev belongs to an RDMA port.
 *
 * In switchdev mode, mlx5's RDMA device has a port for each vport of the embedded switch, used or
 * not. The port of the cable is called the uplink. The netdevs of the others are representors.
 */

#ifndef IBMGMT_PORT_NETDEV_H
#define IBMGMT_PORT_NETDEV_H

#include "base/common.h"

/* Set `netdev` and `if_index` from `device`, `port_num` and `link_layer`. */
void ibmgmt_find_netdev(struct rte_ibmgmt_port_info *info);

bool ibmgmt_is_switchdev(const char *device);

/* The number of the first uplink after port `after` of a device in switchdev mode, or 0. */
unsigned int ibmgmt_next_uplink(const char *device, unsigned int after);

/* -ENOTSUP if the netdev is a representor, else 0. */
int ibmgmt_refuse_representor(const char *netdev, struct rte_ibmgmt_error *error);

/* Whether a netdev is a member of the bond with this name, in either case. */
bool ibmgmt_is_in_bond(const char *netdev, const char *bond);

#endif /* IBMGMT_PORT_NETDEV_H */
