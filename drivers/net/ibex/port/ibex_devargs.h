/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The device arguments, and their parser. */

#ifndef IBEX_DEVARGS_H
#define IBEX_DEVARGS_H

#include <net/if.h>

#include <rte_ether.h>
#include <rte_kvargs.h>

#include "rte_pmd_ibex.h"

#define IBEX_DEVARGS_USAGE \
	"dev=<RDMA device|netdev|PCI address> driver=ibex port=<1-255> mac=<address> " \
	"datapath=auto|direct|verbs tx_inline=<0-188> pkey=<P_Key> " \
	"neighbor=<MAC>@<link address> unknown=drop|broadcast underlay=<netdev>"

/* A frame of this length and a VLAN tag fill three cache lines. */
#define IBEX_MAX_TX_INLINE 188

enum ibex_datapath_choice {
	IBEX_DATAPATH_AUTO,
	IBEX_DATAPATH_DIRECT,
	IBEX_DATAPATH_VERBS,
};

struct ibex_static_neighbor {
	struct rte_ether_addr mac;
	struct rte_pmd_ibex_link_address address;
};

/* A key of net_mlx5 that has no effect here. */
struct ibex_ignored_devarg {
	char key[32];
	const char *advice;
};

struct ibex_devargs {
	/*
	 * These three tell whom a PCI function is meant for, so they are set even after an error.
	 */
	bool names_ibex; /* driver=ibex */
	bool names_other; /* another driver, or only classes other than eth */
	bool names_port;

	char device[RTE_IBMGMT_NAME_SIZE]; /* empty if not given */
	unsigned int port_num; /* 0 if not given */
	struct rte_ether_addr mac; /* zero if not given */
	enum ibex_datapath_choice datapath;
	unsigned int tx_inline_size;

	const char *ipoib_key; /* The name of an IPoIB argument that was given, or NULL. */
	uint16_t pkey; /* 0 if not given */
	bool broadcast_unknown;
	char underlay[IF_NAMESIZE]; /* empty if not given */
	unsigned int neighbor_count;
	struct ibex_static_neighbor neighbors[RTE_KVARGS_MAX];

	unsigned int ignored_count;
	struct ibex_ignored_devarg ignored[RTE_KVARGS_MAX];
};

int ibex_devargs_parse(const char *text, struct ibex_devargs *args, struct rte_ibmgmt_error *error);

#endif /* IBEX_DEVARGS_H */
