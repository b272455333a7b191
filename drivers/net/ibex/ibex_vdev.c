/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* How a port comes and goes. */

#include <stdlib.h>

#include <ethdev_vdev.h>
#include <rte_malloc.h>

#include <ibmgmt_cmd.h>
#include <ibmgmt_driver.h>

#include "port/ibex_guard.h"
#include "port/ibex_mp.h"

static struct rte_vdev_driver ibex_driver;

static int
find_device(struct ibex_port *port, const char *devargs, struct ibex_devargs *args)
{
	struct rte_ibmgmt_error error;
	int ret = ibex_devargs_parse(devargs, args, &error);

	if (ret == 0)
		ret = rte_ibmgmt_port_open(args->device, args->port_num, &port->mgmt, &error);
	if (ret < 0)
		PORT_LOG(ERR, port, "%s", error.message);
	return ret;
}

/* A RoCE device without the work queues that raw packets need, such as Soft-RoCE, still has UD. */
static const struct ibex_medium *
choose_medium(const struct ibex_port *port)
{
	bool has_raw_queues = port->adapter.is_mlx5 || port->adapter.attr.max_wq_type_rq > 0;

	if (rte_ibmgmt_port_info(port->mgmt)->link_layer == RTE_IBMGMT_LINK_ETHERNET &&
	    has_raw_queues)
		return &ibex_ethernet_medium;
	return &ipoib_medium;
}

static int
port_open(struct ibex_port *port, const char *devargs)
{
	struct ibex_devargs args;
	int ret;

	port->data->mac_addrs = rte_calloc("ibex_mac", RTE_ETH_NUM_RECEIVE_MAC_ADDR,
					   sizeof(*port->data->mac_addrs), 0);
	if (port->data->mac_addrs == NULL)
		return ibex_no_memory(port, "a port");
	ret = find_device(port, devargs, &args);
	if (ret < 0)
		return ret;
	ret = ibex_adapter_open(port);
	if (ret < 0)
		goto close_mgmt;
	port->medium = choose_medium(port);
	port->tx_inline_size = args.tx_inline_size;
	if (port->tx_inline_size > 0 && port->medium != &ibex_ethernet_medium) {
		PORT_LOG(ERR, port,
			 "tx_inline= is for Ethernet, but this port runs IPoIB: leave it out");
		ret = -EINVAL;
		goto close_adapter;
	}
	ret = ibex_stats_open(port);
	if (ret < 0)
		goto close_adapter;
	ret = port->medium->open(port, &args);
	if (ret < 0)
		goto close_stats;
	ret = ibex_link_subscribe(port);
	if (ret < 0)
		goto close_medium;
	ibex_port_bind(port);
	return 0;

close_medium:
	port->medium->close(port);
close_stats:
	ibex_stats_close(port);
close_adapter:
	ibex_adapter_close(port);
close_mgmt:
	rte_ibmgmt_port_close(port->mgmt);
	return ret;
}

int
ibex_dev_close(struct rte_eth_dev *dev)
{
	struct ibex_port *port = ibex_port_of(dev);

	ibex_primary_withdraw(port);
	ibmgmt_ethdev_unbind(dev->data->port_id);
	ibex_link_unsubscribe(port);
	ibex_guard_close(dev);
	ibex_dev_stop(dev);
	ibex_queues_free(dev);
	port->medium->close(port);
	ibex_stats_close(port);
	ibex_adapter_close(port);
	rte_ibmgmt_port_close(port->mgmt);
	pthread_mutex_destroy(&port->queues_lock);
	pthread_mutex_destroy(&port->link_lock);
	ibex_guard_retire(dev);
	return 0;
}

static int
ibex_probe(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev;
	struct ibex_port *port;
	int ret;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return ibex_secondary_attach(vdev);
	dev = rte_eth_vdev_allocate(vdev, sizeof(*port));
	if (dev == NULL) {
		IBEX_LOG(ERR, "%s: no room for another port: close one, or give DPDK more memory",
			 rte_vdev_device_name(vdev));
		return -ENOMEM;
	}
	port = ibex_port_of(dev);
	port->data = dev->data;
	pthread_mutex_init(&port->link_lock, NULL);
	pthread_mutex_init(&port->queues_lock, NULL);
	dev->data->dev_flags |= RTE_ETH_DEV_INTR_LSC | RTE_ETH_DEV_INTR_RMV;
	/* Queries can reach the port as soon as it is open. */
	dev->dev_ops = &ibex_dev_ops;
	ret = port_open(port, rte_vdev_device_args(vdev));
	if (ret < 0) {
		pthread_mutex_destroy(&port->queues_lock);
		pthread_mutex_destroy(&port->link_lock);
		rte_eth_dev_release_port(dev);
		return ret;
	}
	vdev->device.numa_node = dev->data->numa_node;
	/* The bus sets this only after the probe, but rte_eth_dev_info_get() follows it at once. */
	vdev->device.driver = &ibex_driver.driver;
	ibex_dev_set_queue_ops(dev, port->datapath);
	dev->rx_pkt_burst = rte_eth_pkt_burst_dummy;
	dev->tx_pkt_burst = rte_eth_pkt_burst_dummy;
	ibex_link_update(dev, 0);
	ibex_guard_open(dev);
	ibex_primary_serve(port);
	rte_eth_dev_probing_finish(dev);
	PORT_LOG(INFO, port, "%s, %s datapath", rte_ibmgmt_port_info(port->mgmt)->name,
		 port->datapath->name);
	return 0;
}

/* NULL once the application has closed the port. In a secondary, a closed port keeps its name. */
static struct rte_eth_dev *
dev_of_vdev(const struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev = rte_eth_dev_allocated(rte_vdev_device_name(vdev));

	return dev != NULL && dev->state != RTE_ETH_DEV_UNUSED ? dev : NULL;
}

static int
ibex_remove(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *dev = dev_of_vdev(vdev);

	if (dev == NULL)
		return 0;
	dev->dev_ops->dev_close(dev);
	return rte_eth_dev_release_port(dev);
}

static int
dma_result(int ret)
{
	if (ret == 0)
		return 0;
	rte_errno = -ret;
	return -1;
}

static int
refuse_dma(const struct rte_vdev_device *vdev)
{
	IBEX_LOG(ERR, "%s: a secondary process cannot map memory: do it in the primary",
		 rte_vdev_device_name(vdev));
	return dma_result(-ENOTSUP);
}

/* The adapter works in virtual addresses, so the IOVA does not matter. */
static int
ibex_dma_map(struct rte_vdev_device *vdev, void *start, uint64_t iova __rte_unused, size_t length)
{
	struct rte_eth_dev *dev = dev_of_vdev(vdev);

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return refuse_dma(vdev);
	return dma_result(dev != NULL ? ibex_keys_map(ibex_port_of(dev), start, length) : -ENODEV);
}

static int
ibex_dma_unmap(struct rte_vdev_device *vdev, void *start, uint64_t iova __rte_unused, size_t length)
{
	struct rte_eth_dev *dev = dev_of_vdev(vdev);

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return refuse_dma(vdev);
	return dma_result(dev != NULL ? ibex_keys_unmap(ibex_port_of(dev), start, length) : 0);
}

static struct rte_vdev_driver ibex_driver = {
	.probe = ibex_probe,
	.remove = ibex_remove,
	.dma_map = ibex_dma_map,
	.dma_unmap = ibex_dma_unmap,
};

RTE_PMD_REGISTER_VDEV(net_ibex, ibex_driver);
RTE_PMD_REGISTER_PARAM_STRING(net_ibex, IBEX_DEVARGS_USAGE);
RTE_LOG_REGISTER(ibex_logtype, pmd.net.ibex, NOTICE);
