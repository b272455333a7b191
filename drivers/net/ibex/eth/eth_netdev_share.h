/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * What other ports, in any process, need of the same netdev.
 *
 * A port states each need by a shared lock on one byte of its RDMA port's folder in sysfs, at an
 * offset made of the setting and the value. Such locks need no file of their own, and end with
 * their process. Any user can take one, so they may keep the driver from making a change, but must
 * never make it write a value.
 */

#ifndef ETH_NETDEV_SHARE_H
#define ETH_NETDEV_SHARE_H

#include "port/ibex_port.h"

/* Returns a descriptor for the other functions, or a negative errno. */
int ibex_share_open(const struct ibex_port *port);

/* Between these two, no other port reads or changes the netdev. */
void ibex_share_lock(int fd);
void ibex_share_unlock(int fd);

/* State a need, in place of this port's earlier one. A value has at most 48 bits. */
void ibex_share_state(int fd, unsigned int setting, uint64_t value);
void ibex_share_withdraw(int fd, unsigned int setting);

/* Find the largest value from `low` to `high` that another port needs; false if there is none. */
bool ibex_share_find(int fd, unsigned int setting, uint64_t low, uint64_t high, uint64_t *value);

#define IBEX_SHARE_MAX_VALUE (RTE_BIT64(48) - 1)

#endif /* ETH_NETDEV_SHARE_H */
