/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * A port with several planes, as on a ConnectX-8, is two RDMA devices to Linux. Its own has queue
 * pair 1 and no SMI. An SMI sub-device, which the administrator adds, has queue pair 0 on a port
 * for each plane, and nothing else (get_core_cap_flags() in mlx5_ib's main.c).
 */

#ifndef IBMGMT_SMI_H
#define IBMGMT_SMI_H

#include "base/common.h"

struct ibmgmt_port_name {
	char device[RTE_IBMGMT_NAME_SIZE];
	uint8_t port_num;
};

/* Whether the port's SMPs need a sub-device. The answer holds only while ib_umad is loaded. */
bool ibmgmt_smi_is_separate(const struct rte_ibmgmt_port_info *info);

/* Find the plane of that sub-device by which SMPs leave; -ENOTSUP while there is none. */
int ibmgmt_smi_find(const struct rte_ibmgmt_port_info *info, struct ibmgmt_port_name *smi,
		    struct rte_ibmgmt_error *error);

/* Whether a device is an SMI sub-device. If so, `parent` gets the port that it belongs to. */
bool ibmgmt_smi_find_parent(const char *device, struct ibmgmt_port_name *parent);

bool ibmgmt_smi_is_device(const char *device);

#endif /* IBMGMT_SMI_H */
