/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Enumeration of the MACs and GUIDs of this host's RDMA ports and VFs, to detect duplicates. */

#ifndef IBMGMT_ADDRESSES_H
#define IBMGMT_ADDRESSES_H

#include "base/common.h"
#include "ibmgmt_netdev.h"

#define ADDRESS_OWNER_SIZE (2 * RTE_IBMGMT_NAME_SIZE)

enum ibmgmt_address_kind {
	IBMGMT_ADDRESS_MAC,
	IBMGMT_ADDRESS_GUID,
};

enum ibmgmt_address_holder {
	IBMGMT_HOLDER_PORT,
	IBMGMT_HOLDER_ALIAS,
	IBMGMT_HOLDER_VF,
};

struct ibmgmt_address {
	uint64_t value; /* never 0 */
	const struct rte_ibmgmt_port_info *port;
	enum ibmgmt_address_holder holder;
	unsigned int number; /* the index of the alias, or the number of the VF */
};

typedef void (*ibmgmt_address_fn)(const struct ibmgmt_address *address, void *arg);

/* Visit the addresses of the ports themselves, including alias GUIDs. It reads only sysfs. */
void ibmgmt_each_port_address(enum ibmgmt_address_kind kind, ibmgmt_address_fn visit, void *arg);

/*
 * Visit the addresses that the PFs have assigned to their VFs, whether bound or not. It fails if
 * the VF list of a PF cannot be read.
 */
int ibmgmt_each_vf_address(enum ibmgmt_address_kind kind, ibmgmt_address_fn visit, void *arg,
			   struct rte_ibmgmt_error *error);

/* Name the holder, as in "VF 3 of mlx5_0/1". */
void ibmgmt_address_owner(const struct ibmgmt_address *address, char text[ADDRESS_OWNER_SIZE]);

#endif /* IBMGMT_ADDRESSES_H */
