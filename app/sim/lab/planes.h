/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The ConnectX-8, whose port has several planes.
 *
 * mlx5_ib gives its RDMA device no subnet management interface (SMI): see get_core_cap_flags(). The
 * SMI is a separate sub-device, which has a port, a umad node and an issm node for each plane.
 */

#ifndef IBEX_SIM_PLANES_H
#define IBEX_SIM_PLANES_H

#include <infiniband/verbs.h>

#include "lab/lab.h"

enum {
	CONNECTX8_PCI_ID = 0x1023, /* from mlx5_core_pci_table in Linux's mlx5/core/main.c */
	PLANES = 4, /* The firmware reports the number; this one is the simulator's choice. */
	PORT_SM_DISABLED = 1 << 10, /* IB_UVERBS_PCF_SM_DISABLED in rdma/ib_user_ioctl_verbs.h */
	/*
	 * A device's umad and issm nodes take its index as their number. The planes take the
	 * highest numbers below 64, where libibumad 44 stops looking. Only VFs have those indexes,
	 * and they have no such nodes.
	 */
	FIRST_PLANE_NODE = 64 - LAB_DEVICES * PLANES,
};

static inline bool
lab_has_planes(const struct lab_device *device)
{
	return device->model.pci_id == CONNECTX8_PCI_ID;
}

static inline bool
lab_has_smi_device(const struct lab_device *device)
{
	return device->smi_name[0] != '\0';
}

/* The number of a plane's umad and issm nodes. Planes count from 1. */
static inline unsigned int
lab_plane_node(const struct lab_device *device, unsigned int plane)
{
	return FIRST_PLANE_NODE + lab_device_index(device) * PLANES + plane - 1;
}

/* The capability mask in sysfs and verbs. mlx5_query_hca_port() derives it from the firmware's. */
static inline uint32_t
lab_port_cap_flags(const struct lab_device *device, bool of_plane)
{
	const uint32_t mask = device->port.cap_mask;

	if (of_plane)
		return mask & ~IBV_PORT_CM_SUP;
	return lab_has_planes(device) ? (mask | PORT_SM_DISABLED) & ~IBV_PORT_SM : mask;
}

#endif
