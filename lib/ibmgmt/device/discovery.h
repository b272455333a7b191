/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Finding the RDMA port that a user's text names. This only reads names, and opens no device. */

#ifndef IBMGMT_DISCOVERY_H
#define IBMGMT_DISCOVERY_H

#include "base/common.h"

/*
 * Call `visit` for each port of each RDMA device until it returns nonzero, and return that value.
 * SMI sub-devices are left out, because their ports are the planes of another device's port.
 */
int ibmgmt_each_port(int (*visit)(const struct rte_ibmgmt_port_info *info, void *arg), void *arg);

#endif /* IBMGMT_DISCOVERY_H */
