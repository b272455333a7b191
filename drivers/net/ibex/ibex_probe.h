/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What a bus does with the driver's ports. Nothing here depends on the bus. */

#ifndef IBEX_PROBE_H
#define IBEX_PROBE_H

#include <ethdev_driver.h>

#include "port/ibex_devargs.h"

/* Create the port `name` in the primary process. device->driver must be set already. */
int ibex_probe(struct rte_device *device, const char *name, const struct ibex_devargs *args);
/* NULL if there is no such port, or the application has closed it. */
struct rte_eth_dev *ibex_find_ethdev(const char *name);
/* Close and release the port, in either kind of process, unless the application has done so. */
int ibex_remove(const char *name);

/*
 * rte_dev_dma_map() and rte_dev_dma_unmap(), for all ports of the device. These return -1 and set
 * rte_errno, as a bus expects.
 */
int ibex_dma_map(struct rte_device *device, void *start, size_t length);
int ibex_dma_unmap(struct rte_device *device, void *start, size_t length);

#endif /* IBEX_PROBE_H */
