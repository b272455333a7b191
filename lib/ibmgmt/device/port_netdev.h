/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Finding the netdev of an RDMA port.
 *
 * In switchdev mode, mlx5's RDMA device has a port for each vport of the embedded switch (eswitch),
 * whether it is used or not. The port that leads to the cable is the uplink. The netdevs of the
 * other ports are representors.
 */

#ifndef IBMGMT_PORT_NETDEV_H
#define IBMGMT_PORT_NETDEV_H

#include "base/common.h"

/* Set `netdev` and `if_index` from `device`, `port_num` and `link_layer`. */
void ibmgmt_find_netdev(struct rte_ibmgmt_port_info *info);

bool ibmgmt_is_switchdev(const char *device);

/* Returns the first uplink after port `after` of a device in switchdev mode, or 0. */
unsigned int ibmgmt_next_uplink(const char *device, unsigned int after);

/* Returns -ENOTSUP if the netdev is a representor, and otherwise 0. */
int ibmgmt_reject_representor(const char *netdev, struct rte_ibmgmt_error *error);

/* Whether a netdev is a member of the named bond. The case of the name is ignored. */
bool ibmgmt_is_in_bond(const char *netdev, const char *bond);

#endif /* IBMGMT_PORT_NETDEV_H */
