/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Multi-plane ports, as on a ConnectX-8. Linux shows such a port as two RDMA devices. The port's
 * own device has QP1, but no subnet management interface (SMI). An SMI sub-device, which the
 * administrator adds, has one port with only QP0 for each plane. See get_core_cap_flags() in
 * Linux's drivers/infiniband/hw/mlx5/main.c.
 */

#ifndef IBMGMT_SMI_H
#define IBMGMT_SMI_H

#include "base/common.h"

struct ibmgmt_port_name {
	char device[RTE_IBMGMT_NAME_SIZE];
	uint8_t port_num;
};

/* Whether the port's SMPs need a sub-device. The result is valid only if ib_umad is loaded. */
bool ibmgmt_smi_is_separate(const struct rte_ibmgmt_port_info *info);

/* Find the sub-device's port by which SMPs leave. Returns -ENOTSUP while there is none. */
int ibmgmt_smi_find(const struct rte_ibmgmt_port_info *info, struct ibmgmt_port_name *smi,
		    struct rte_ibmgmt_error *error);

/* Whether a device is an SMI sub-device. If so, `parent` gets the port that it belongs to. */
bool ibmgmt_smi_find_parent(const char *device, struct ibmgmt_port_name *parent);

bool ibmgmt_smi_is_device(const char *device);

#endif /* IBMGMT_SMI_H */
