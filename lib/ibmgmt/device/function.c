/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Finding the function beneath an RDMA device, and telling its reset from its removal. */

#include <stdlib.h>
#include <string.h>

#include <rte_string_fns.h>

#include "device/port.h"
#include "device/smi.h"
#include "device/sysfs.h"

/*
 * A function that no longer answers reads as all ones. So do the IDs of every VF (see Linux's
 * pci_device_is_present()), and only the Command register after them tells the two apart.
 */
#define PCI_NO_ANSWER "\xff\xff\xff\xff\xff\xff"

void
ibmgmt_function_of(const char *device, struct ibmgmt_function *function)
{
	if (ibmgmt_sysfs_link(function->bus, sizeof(function->bus),
			      SYSFS_DEVICE "/device/subsystem", device) != 0 ||
	    ibmgmt_sysfs_link(function->name, sizeof(function->name), SYSFS_DEVICE "/device",
			      device) != 0)
		*function = (struct ibmgmt_function){0};
}

void
ibmgmt_function_child(const struct ibmgmt_function *function, const char *class,
		      char name[RTE_IBMGMT_NAME_SIZE])
{
	struct ibmgmt_folder children;
	unsigned int first = 0;

	ibmgmt_sysfs_list(&children, SYSFS_FUNCTION "/%s", SYSFS_FUNCTION_OF(function), class);
	/* A multi-plane adapter also lists its SMI sub-device here, which is skipped. */
	while (first + 1 < children.count && ibmgmt_smi_is_device(children.names[first]))
		first++;
	strlcpy(name, children.count > 0 ? children.names[first] : "", RTE_IBMGMT_NAME_SIZE);
	free(children.names);
}

/* The kernel removes the `driver` link before the driver lets go, so an unbind shows at once. */
bool
ibmgmt_function_is_present(const struct rte_ibmgmt_port *port)
{
	const struct ibmgmt_function *function = &port->function;
	char driver[RTE_IBMGMT_NAME_SIZE], header[sizeof(PCI_NO_ANSWER)];

	if (ibmgmt_sysfs_link(driver, sizeof(driver), SYSFS_FUNCTION "/driver",
			      SYSFS_FUNCTION_OF(function)) != 0 ||
	    strstr(driver, "vfio") != NULL)
		return false;
	ibmgmt_sysfs_text(header, sizeof(header), SYSFS_FUNCTION "/config",
			  SYSFS_FUNCTION_OF(function));
	return strcmp(header, PCI_NO_ANSWER) != 0;
}
