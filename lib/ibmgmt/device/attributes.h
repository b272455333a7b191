/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBMGMT_ATTRIBUTES_H
#define IBMGMT_ATTRIBUTES_H

#include "device/port.h"

#define IBMGMT_PKEY_DEFAULT 0xffff
#define IBMGMT_PKEY_FULL_MEMBER 0x8000
#define IBMGMT_PKEY_BASE(pkey) ((pkey) & (IBMGMT_PKEY_FULL_MEMBER - 1))

/* As rte_ibmgmt_port_query(), but from the kernel alone: it sends no MAD, so any thread may ask. */
int ibmgmt_port_attr_read(struct rte_ibmgmt_port *port, struct rte_ibmgmt_port_attr *attr,
			  struct rte_ibmgmt_error *error);

/* Read a whole table into memory that the caller frees. Both return its size. */
int ibmgmt_pkeys_read(struct rte_ibmgmt_port *port, uint16_t **pkeys);
int ibmgmt_gids_read(struct rte_ibmgmt_port *port, struct rte_ibmgmt_gid **gids);

/* The search of rte_ibmgmt_pkey_find(), in a table at hand. */
int ibmgmt_pkey_search(const uint16_t *pkeys, int count, uint16_t pkey);

#endif /* IBMGMT_ATTRIBUTES_H */
