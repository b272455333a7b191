/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBEX_ETHDEV_H
#define IBEX_ETHDEV_H

#include <ethdev_driver.h>

/* Give an opened port the ethdev operations of its link type and of its Rx and Tx modes. */
void ibex_ethdev_set_ops(struct rte_eth_dev *dev);

#endif /* IBEX_ETHDEV_H */
