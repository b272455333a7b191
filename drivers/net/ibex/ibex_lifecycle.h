/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The life of a port in the primary process: open, start, stop, reset and close. */

#ifndef IBEX_LIFECYCLE_H
#define IBEX_LIFECYCLE_H

#include "port/ibex_port.h"

/*
 * Fill the zeroed dev_private of a new ethdev. After a failure, the caller only has to call
 * rte_eth_dev_release_port().
 */
int ibex_port_open(struct rte_eth_dev *dev, const struct ibex_devargs *args);

/* Point process_private to this process's table for the port's link type. */
void ibex_port_set_link_ops(struct rte_eth_dev *dev);

/* The ethdev operations. */
int ibex_ethdev_start(struct rte_eth_dev *dev);
int ibex_ethdev_stop(struct rte_eth_dev *dev);
int ibex_ethdev_reset(struct rte_eth_dev *dev);
int ibex_ethdev_close(struct rte_eth_dev *dev);

#endif /* IBEX_LIFECYCLE_H */
