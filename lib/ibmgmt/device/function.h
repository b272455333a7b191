/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The PCI function or subfunction beneath an RDMA device. It stays when a reset removes the device.
 */

#ifndef IBMGMT_FUNCTION_H
#define IBMGMT_FUNCTION_H

#include "base/common.h"

#define SYSFS_FUNCTION "bus/%s/devices/%s"
#define SYSFS_FUNCTION_OF(function) (function)->bus, (function)->name

/* The function's devlink handle. Both names are empty for a software device such as Soft-RoCE. */
struct ibmgmt_function {
	char bus[RTE_IBMGMT_NAME_SIZE];
	char name[RTE_IBMGMT_NAME_SIZE];
};

void ibmgmt_function_of(const char *device, struct ibmgmt_function *function);

/* Get the name of the function's RDMA device ("infiniband") or first netdev ("net"), or "". */
void ibmgmt_function_child(const struct ibmgmt_function *function, const char *class,
			   char name[RTE_IBMGMT_NAME_SIZE]);

#endif /* IBMGMT_FUNCTION_H */
