/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <rte_errno.h>
#include <rte_malloc.h>

#include "ibex_ethdev.h"
#include "ibex_lifecycle.h"
#include "ibex_probe.h"
#include "ibex_query.h"
#include "port/ibex_guard.h"
#include "port/ibex_link.h"
#include "port/ibex_mp.h"

static struct rte_eth_dev *
ethdev_allocate(struct rte_device *device, const char *name)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocate(name);

	if (dev == NULL)
		return NULL;
	dev->data->dev_private = rte_zmalloc(name, sizeof(struct ibex_port), RTE_CACHE_LINE_SIZE);
	if (dev->data->dev_private == NULL) {
		rte_eth_dev_release_port(dev);
		return NULL;
	}
	dev->device = device;
	dev->data->dev_flags |= RTE_ETH_DEV_INTR_LSC | RTE_ETH_DEV_INTR_RMV;
	return dev;
}

int
ibex_probe(struct rte_device *device, const char *name, const struct ibex_devargs *args)
{
	struct rte_eth_dev *dev = ethdev_allocate(device, name);
	struct ibex_port *port;
	int ret;

	if (dev == NULL) {
		IBEX_LOG(ERR, "%s: no room for another port: close one, or give DPDK more memory",
			 name);
		return -ENOMEM;
	}
	ret = ibex_port_open(dev, args);
	if (ret < 0) {
		rte_eth_dev_release_port(dev);
		return ret;
	}
	port = ibex_port_of(dev);
	device->numa_node = dev->data->numa_node;
	ibex_ethdev_set_ops(dev);
	ibex_link_update(dev, 0);
	ibex_query_bind(port);
	ibex_guard_open(dev);
	ibex_mp_add_port(port);
	rte_eth_dev_probing_finish(dev);
	PORT_LOG(INFO, port, "%s, %s datapath", rte_ibmgmt_port_info(port->mgmt)->name,
		 ibex_port_datapath_name(port));
	return 0;
}

/* NULL once the application has closed the port. In a secondary, a closed port keeps its name. */
static struct rte_eth_dev *
find_ethdev(const char *name)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocated(name);

	return dev != NULL && dev->state != RTE_ETH_DEV_UNUSED ? dev : NULL;
}

int
ibex_remove(const char *name)
{
	struct rte_eth_dev *dev = find_ethdev(name);

	if (dev == NULL)
		return 0;
	dev->dev_ops->dev_close(dev);
	return rte_eth_dev_release_port(dev);
}

static int
change_mapping(const char *name, void *start, size_t length, bool map)
{
	struct rte_eth_dev *dev = find_ethdev(name);
	int ret;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
		IBEX_LOG(ERR, "%s: a secondary process cannot map memory: do it in the primary",
			 name);
		ret = -ENOTSUP;
	} else if (dev == NULL) {
		/* Closing the port has unmapped everything. */
		ret = map ? -ENODEV : 0;
	} else {
		struct ibex_port *port = ibex_port_of(dev);
		struct ibex_mr_table *table = &port->dev->mr_table;

		ret = map ? ibex_mr_map(table, name, port, start, length) :
			    ibex_mr_unmap(table, port, start, length);
	}
	if (ret == 0)
		return 0;
	rte_errno = -ret;
	return -1;
}

int
ibex_dma_map(const char *name, void *start, size_t length)
{
	return change_mapping(name, start, length, true);
}

int
ibex_dma_unmap(const char *name, void *start, size_t length)
{
	return change_mapping(name, start, length, false);
}
