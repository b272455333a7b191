/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The driver on the PCI bus: -a 0000:f2:00.0, or -a 0000:f0:00.0,driver=ibex. It sees each ConnectX
 * function before net_mlx5 and net_mlx4 do, and leaves them all that is not meant for it.
 */

#include <bus_pci_driver.h>
#include <rte_class.h>
#include <rte_devargs.h>
#include <rte_memzone.h>

#include "ibex_probe.h"
#include "ibex_secondary.h"
#include "port/ibex_port.h"

#define MELLANOX_VENDOR_ID 0x15b3
#define MAX_PORTS 2
/* With this result of a probe, the bus tries the next driver. */
#define DECLINED 1

struct function {
	unsigned int nb_ports;
	unsigned int nb_infiniband;
};

/* A `number` of 0 stands for the only port of a function. */
static void
port_name(const struct rte_pci_device *pci, unsigned int number, char name[RTE_ETH_NAME_MAX_LEN])
{
	snprintf(name, RTE_ETH_NAME_MAX_LEN, number == 0 ? "%s" : "%s_port%u", pci->name, number);
}

/*
 * net_mlx5 gives its ports the same names, so a memzone tells a secondary which are this driver's.
 */
static void
marker_name(const struct rte_pci_device *pci, unsigned int number, char name[RTE_MEMZONE_NAMESIZE])
{
	snprintf(name, RTE_MEMZONE_NAMESIZE, "ibex_%s_%hhu", pci->name, (uint8_t)number);
}

/* This opens no verbs context, because a second one would turn on the function's loopback. */
static struct function
read_function(const struct rte_pci_device *pci)
{
	struct function function = {0};
	struct rte_ibmgmt_port_info info;

	while (function.nb_ports < MAX_PORTS &&
	       ibmgmt_discover(pci->name, function.nb_ports + 1, &info, NULL) == 0) {
		function.nb_infiniband += info.link_layer == RTE_IBMGMT_LINK_INFINIBAND;
		/* In switchdev mode port 1 means the uplink, which is the function's only port. */
		if (++function.nb_ports != info.port_num)
			break;
	}
	return function;
}

/* With port=, net_mlx4 can serve the Ethernet port of a function that has one of each kind. */
static bool
needs_ibex(struct function function, const struct ibex_devargs *args)
{
	return function.nb_infiniband > 0 &&
	       (function.nb_infiniband == function.nb_ports || !args->names_port);
}

static int
add_port(struct rte_pci_device *pci, unsigned int number, const struct ibex_devargs *args)
{
	char name[RTE_ETH_NAME_MAX_LEN], zone[RTE_MEMZONE_NAMESIZE];
	const struct rte_memzone *marker;
	int ret;

	port_name(pci, number, name);
	if (ibex_find_ethdev(name) != NULL)
		return -EEXIST;
	marker_name(pci, number, zone);
	marker = rte_memzone_reserve(zone, RTE_CACHE_LINE_SIZE, SOCKET_ID_ANY, 0);
	if (marker == NULL)
		return ibex_log_no_memory(name, "a port");
	ret = ibex_probe(&pci->device, name, args);
	if (ret == 0)
		ibex_port_of(ibex_find_ethdev(name))->marker = marker;
	else
		rte_memzone_free(marker);
	return ret;
}

/* A repeated probe adds the port that is missing. Returns -EEXIST if none is. */
static int
add_both_ports(struct rte_pci_device *pci, struct ibex_devargs *args)
{
	const char *key = rte_is_zero_ether_addr(&args->mac) ? args->ipoib_key : "mac";
	char name[RTE_ETH_NAME_MAX_LEN];
	int first, second;

	if (key != NULL) {
		IBEX_LOG(ERR,
			 "%s: %s= is for one port, but the function has two: "
			 "choose one with driver=ibex,port=1 or driver=ibex,port=2",
			 pci->name, key);
		return -EINVAL;
	}
	args->port_num = 1;
	first = add_port(pci, 1, args);
	if (first < 0 && first != -EEXIST)
		return first;
	args->port_num = 2;
	second = add_port(pci, 2, args);
	if (second == -EEXIST)
		return first;
	if (second < 0 && first == 0) {
		port_name(pci, 1, name);
		ibex_remove(name);
	}
	return second;
}

static int
add_ports(struct rte_pci_device *pci, struct function function, struct ibex_devargs *args)
{
	if (args->device[0] != '\0') {
		IBEX_LOG(ERR, "%s: the PCI address names the device: leave dev= out", pci->name);
		return -EINVAL;
	}
	strlcpy(args->device, pci->name, sizeof(args->device));
	if (function.nb_ports < MAX_PORTS)
		return add_port(pci, 0, args);
	return args->port_num != 0 ? add_port(pci, args->port_num, args) :
				     add_both_ports(pci, args);
}

static int
pci_remove(struct rte_pci_device *pci)
{
	char name[RTE_ETH_NAME_MAX_LEN];

	for (unsigned int number = MAX_PORTS + 1; number-- > 0;) {
		port_name(pci, number, name);
		ibex_remove(name);
	}
	return 0;
}

/* Each port of a function may have its own -a, of which the bus passes on only the first. */
static int
add_ports_of_later_devargs(struct rte_pci_device *pci, struct function function)
{
	struct rte_ibmgmt_error error;
	struct rte_devargs *devargs;
	struct rte_pci_addr address;
	struct ibex_devargs args;

	RTE_EAL_DEVARGS_FOREACH("pci", devargs) {
		int ret;

		if (devargs == pci->device.devargs ||
		    rte_pci_addr_parse(devargs->name, &address) != 0 ||
		    rte_pci_addr_cmp(&address, &pci->addr) != 0)
			continue;
		ret = ibex_devargs_parse(devargs->args, &args, &error);
		if (ret < 0)
			IBEX_LOG(ERR, "%s: %s", pci->name, error.message);
		else
			ret = add_ports(pci, function, &args);
		if (ret == -EEXIST) {
			IBEX_LOG(WARNING, "%s: ignoring a second -a for the same port", pci->name);
		} else if (ret < 0) {
			pci_remove(pci);
			return ret;
		}
	}
	return 0;
}

static int
probe_primary(struct rte_pci_driver *driver, struct rte_pci_device *pci)
{
	const struct rte_devargs *devargs = pci->device.devargs;
	const struct rte_driver *holder = pci->device.driver;
	const bool held = holder == &driver->driver;
	struct rte_ibmgmt_error error;
	struct function function;
	struct ibex_devargs args;
	int ret;

	if (devargs == NULL || (devargs->cls != NULL && strcmp(devargs->cls->name, "eth") != 0))
		return held ? -EEXIST : DECLINED;
	ret = ibex_devargs_parse(devargs->args, &args, &error);
	if (holder != NULL && !held && args.names_ibex) {
		IBEX_LOG(ERR, "%s: %s holds the function: detach it, or keep it away with -a or -b",
			 pci->name, holder->name);
		return -EBUSY;
	}
	function = read_function(pci);
	/* A function that this driver holds is never declined, or a second driver would open it. */
	if (!held && !args.names_ibex &&
	    (holder != NULL || args.names_other || !needs_ibex(function, &args)))
		return DECLINED;
	if (ret < 0) {
		IBEX_LOG(ERR, "%s: %s", pci->name, error.message);
		return ret;
	}
	/* The bus sets this only after the probe, but rte_eth_dev_info_get() may read it sooner. */
	pci->device.driver = &driver->driver;
	ret = add_ports(pci, function, &args);
	if (ret == 0 && !held)
		ret = add_ports_of_later_devargs(pci, function);
	if (ret < 0)
		pci->device.driver = holder;
	return ret;
}

/* A secondary follows the primary, whatever its own devargs say. */
static int
probe_secondary(struct rte_pci_driver *driver, struct rte_pci_device *pci)
{
	const bool held = pci->device.driver == &driver->driver;
	char name[RTE_ETH_NAME_MAX_LEN], zone[RTE_MEMZONE_NAMESIZE];
	int ret = held ? -EEXIST : DECLINED;

	for (unsigned int number = 0; number <= MAX_PORTS; number++) {
		port_name(pci, number, name);
		marker_name(pci, number, zone);
		if (rte_memzone_lookup(zone) == NULL || ibex_find_ethdev(name) != NULL)
			continue;
		ret = ibex_secondary_attach(&pci->device, name);
		if (ret < 0 && !held)
			pci_remove(pci);
		if (ret < 0)
			break;
	}
	return ret;
}

static int
pci_probe(struct rte_pci_driver *driver, struct rte_pci_device *pci)
{
	return rte_eal_process_type() == RTE_PROC_PRIMARY ? probe_primary(driver, pci) :
							    probe_secondary(driver, pci);
}

static int
pci_dma_map(struct rte_pci_device *pci, void *start, uint64_t iova __rte_unused, size_t length)
{
	return ibex_dma_map(&pci->device, start, length);
}

static int
pci_dma_unmap(struct rte_pci_device *pci, void *start, uint64_t iova __rte_unused, size_t length)
{
	return ibex_dma_unmap(&pci->device, start, length);
}

#define MELLANOX_CLASS(class) \
	{ \
		.class_id = (class), .vendor_id = MELLANOX_VENDOR_ID, .device_id = RTE_PCI_ANY_ID, \
		.subsystem_vendor_id = RTE_PCI_ANY_ID, .subsystem_device_id = RTE_PCI_ANY_ID \
	}

/*
 * The kernel's driver knows the models, so this matches by class. The vendor alone would not do:
 * a matching function that is bound to UIO changes EAL's IOVA mode (rte_pci_get_iommu_class()).
 */
static const struct rte_pci_id pci_ids[] = {
	MELLANOX_CLASS(0x020000), /* Ethernet controller */
	MELLANOX_CLASS(0x020700), /* InfiniBand controller */
	MELLANOX_CLASS(0x028000), /* other network controller */
	MELLANOX_CLASS(0x0c0600), /* InfiniBand, as a serial bus */
	{0},
};

static struct rte_pci_driver pci_driver = {
	.driver.name = "net_ibex",
	.id_table = pci_ids,
	.probe = pci_probe,
	.remove = pci_remove,
	.dma_map = pci_dma_map,
	.dma_unmap = pci_dma_unmap,
	/* Without this, the bus would end a repeated probe here, even one meant for net_mlx5. */
	.drv_flags = RTE_PCI_DRV_PROBE_AGAIN,
};

/*
 * The bus asks its drivers in the order of their registration, and stops at the first that fails,
 * as net_mlx5 does on InfiniBand. So the earlier drivers register again, in their old order.
 */
RTE_INIT(ibex_pci_register)
{
	TAILQ_HEAD(driver_list, rte_pci_driver);
	struct rte_pci_driver *first = &pci_driver;

	rte_pci_register(&pci_driver);
	while (TAILQ_PREV(first, driver_list, next) != NULL)
		first = TAILQ_PREV(first, driver_list, next);
	while (first != &pci_driver) {
		struct rte_pci_driver *second = TAILQ_NEXT(first, next);

		rte_pci_unregister(first);
		rte_pci_register(first);
		first = second;
	}
}

/* pmdinfogen reads each object file alone, and the vdev's has taken the name net_ibex. */
IBEX_PMD_EXPORT_NAME(net_ibex_pci);
RTE_PMD_REGISTER_PCI_TABLE(net_ibex_pci, pci_ids);
RTE_PMD_REGISTER_KMOD_DEP(net_ibex_pci, "* ib_uverbs & (mlx5_ib | mlx4_ib)");
