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
	for (unsigned int i = 0; i < args->ignored_count; i++)
		IBEX_LOG(WARNING, "%s: ignoring net_mlx5's %s=: %s", name, args->ignored[i].key,
			 args->ignored[i].advice);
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

/* In a secondary, a closed port keeps its name. */
struct rte_eth_dev *
ibex_find_ethdev(const char *name)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocated(name);

	return dev != NULL && dev->state != RTE_ETH_DEV_UNUSED ? dev : NULL;
}

int
ibex_remove(const char *name)
{
	struct rte_eth_dev *dev = ibex_find_ethdev(name);

	if (dev == NULL)
		return 0;
	dev->dev_ops->dev_close(dev);
	return rte_eth_dev_release_port(dev);
}

static int
bus_result(int ret)
{
	if (ret == 0)
		return 0;
	rte_errno = -ret;
	return -1;
}

static bool
may_map(const struct rte_device *device)
{
	if (rte_eal_process_type() == RTE_PROC_PRIMARY)
		return true;
	IBEX_LOG(ERR, "%s: a secondary process cannot map memory: do it in the primary",
		 rte_dev_name(device));
	return false;
}

/* Unmap for the device's ports below `end`. A port that came after the mapping does not have it. */
static int
unmap_ports(const struct rte_device *device, uint16_t end, void *start, size_t length)
{
	bool has_ports = false, unmapped = false;
	uint16_t id;

	RTE_ETH_FOREACH_DEV_OF(id, device) {
		struct ibex_port *port = ibex_port_of(&rte_eth_devices[id]);

		has_ports = true;
		if (id < end && ibex_mr_unmap(&port->dev->mr_table, port, start, length) == 0)
			unmapped = true;
	}
	/* Closing a port has unmapped everything. */
	return unmapped || !has_ports ? 0 : -EINVAL;
}

int
ibex_dma_map(struct rte_device *device, void *start, size_t length)
{
	int ret = -ENODEV;
	uint16_t id;

	if (!may_map(device))
		return bus_result(-ENOTSUP);
	RTE_ETH_FOREACH_DEV_OF(id, device) {
		struct ibex_port *port = ibex_port_of(&rte_eth_devices[id]);

		ret = ibex_mr_map(&port->dev->mr_table, port->data->name, port, start, length);
		if (ret < 0) {
			unmap_ports(device, id, start, length);
			break;
		}
	}
	return bus_result(ret);
}

int
ibex_dma_unmap(struct rte_device *device, void *start, size_t length)
{
	return bus_result(may_map(device) ? unmap_ports(device, RTE_MAX_ETHPORTS, start, length) :
					    -ENOTSUP);
}
