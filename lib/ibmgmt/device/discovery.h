/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* From what a user calls a port to what the kernel does. Only names are read: nothing is opened. */

#ifndef IBMGMT_DISCOVERY_H
#define IBMGMT_DISCOVERY_H

#include "base/common.h"

/* `text` and `port_num` are those of rte_ibmgmt_port_open(). */
int ibmgmt_discover(const char *text, unsigned int port_num, struct rte_ibmgmt_port_info *info,
		    struct rte_ibmgmt_error *error);

/*
 * Call `visit` for each port of each RDMA device, until it returns other than 0; return that. An
 * SMI sub-device is left out, since its ports are the planes of another's.
 */
int ibmgmt_each_port(int (*visit)(const struct rte_ibmgmt_port_info *info, void *arg), void *arg);

#endif /* IBMGMT_DISCOVERY_H */
