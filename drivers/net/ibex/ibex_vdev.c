/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The driver on the vdev bus: --vdev net_ibex0,dev=mlx5_0. */

#include <bus_vdev_driver.h>
#include <rte_eal.h>

#include <ibmgmt_driver.h>

#include "dev/ibex_log.h"
#include "ibex_probe.h"
#include "ibex_secondary.h"

static struct rte_vdev_driver ibex_driver;

static int
vdev_probe(struct rte_vdev_device *vdev)
{
	const char *name = rte_vdev_device_name(vdev);
	struct rte_ibmgmt_error error;
	struct ibex_devargs args;
	int ret;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return ibex_secondary_attach(&vdev->device, name);
	ret = ibex_devargs_parse(rte_vdev_device_args(vdev), &args, &error);
	if (ret == 0 && args.device[0] == '\0')
		ret = ibmgmt_fail(
			&error, -EINVAL,
			"no device is named: add dev= with an RDMA device (see ibv_devices), "
			"a netdev or a PCI address");
	if (ret < 0) {
		IBEX_LOG(ERR, "%s: %s", name, error.message);
		return ret;
	}
	/* The bus sets this only after the probe, but rte_eth_dev_info_get() may read it sooner. */
	vdev->device.driver = &ibex_driver.driver;
	ret = ibex_probe(&vdev->device, name, &args);
	if (ret < 0)
		vdev->device.driver = NULL;
	return ret;
}

static int
vdev_remove(struct rte_vdev_device *vdev)
{
	return ibex_remove(rte_vdev_device_name(vdev));
}

/* The adapter works with virtual addresses, so the IOVA does not matter. */
static int
vdev_dma_map(struct rte_vdev_device *vdev, void *start, uint64_t iova __rte_unused, size_t length)
{
	return ibex_dma_map(&vdev->device, start, length);
}

static int
vdev_dma_unmap(struct rte_vdev_device *vdev, void *start, uint64_t iova __rte_unused, size_t length)
{
	return ibex_dma_unmap(&vdev->device, start, length);
}

static struct rte_vdev_driver ibex_driver = {
	.probe = vdev_probe,
	.remove = vdev_remove,
	.dma_map = vdev_dma_map,
	.dma_unmap = vdev_dma_unmap,
};

RTE_PMD_REGISTER_VDEV(net_ibex, ibex_driver);
RTE_PMD_REGISTER_PARAM_STRING(net_ibex, IBEX_DEVARGS_USAGE);
