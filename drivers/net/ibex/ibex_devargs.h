/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBEX_DEVARGS_H
#define IBEX_DEVARGS_H

#include <rte_ether.h>

#include <rte_ibmgmt.h>

#define IBEX_DEVARGS_USAGE \
	"dev=<RDMA device|netdev|PCI address> port=<1-255> mac=<address> datapath=auto|direct"

enum ibex_datapath_choice {
	IBEX_DATAPATH_AUTO,
	IBEX_DATAPATH_DIRECT,
};

struct ibex_devargs {
	char device[RTE_IBMGMT_NAME_SIZE];
	unsigned int port_num; /* 0 if not given */
	struct rte_ether_addr mac; /* zero if not given */
	enum ibex_datapath_choice datapath;
};

int ibex_devargs_parse(const char *text, struct ibex_devargs *args, struct rte_ibmgmt_error *error);

#endif /* IBEX_DEVARGS_H */
