/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Parsing a port's name, as users type it and as other programs print it. */

#ifndef IBMGMT_NAME_H
#define IBMGMT_NAME_H

#include "base/common.h"

/*
 * Reduce `text` to an RDMA device, a netdev or a PCI address, which need not exist. `*port_num` is
 * the port that the caller asks for, or 0. It is set if `text` names a port.
 */
int ibmgmt_name_parse(const char *text, char device[RTE_IBMGMT_NAME_SIZE], unsigned int *port_num,
		      struct rte_ibmgmt_error *error);

#endif /* IBMGMT_NAME_H */
