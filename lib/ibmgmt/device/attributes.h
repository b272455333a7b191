/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Reading a local port's state and tables from the kernel, and searching a P_Key table. */

#ifndef IBMGMT_ATTRIBUTES_H
#define IBMGMT_ATTRIBUTES_H

#include "device/port.h"

#define IBMGMT_PKEY_DEFAULT 0xffff
#define IBMGMT_PKEY_FULL_MEMBER 0x8000
#define IBMGMT_PKEY_BASE(pkey) ((pkey) & (IBMGMT_PKEY_FULL_MEMBER - 1))

/* Like rte_ibmgmt_port_query(), but it sends no MAD, so a MAD callback may call it too. */
int ibmgmt_port_attr_read(struct rte_ibmgmt_port *port, struct rte_ibmgmt_port_attr *attr,
			  struct rte_ibmgmt_error *error);

/* Read a whole table into memory that the caller frees. Both return its size or an error. */
int ibmgmt_pkeys_read(struct rte_ibmgmt_port *port, uint16_t **pkeys);
int ibmgmt_gids_read(struct rte_ibmgmt_port *port, struct rte_ibmgmt_gid **gids);

/* Search a table as rte_ibmgmt_pkey_find() does. Returns the index, or -ENOENT. */
int ibmgmt_pkey_search(const uint16_t *pkeys, int count, uint16_t pkey);

#endif /* IBMGMT_ATTRIBUTES_H */
