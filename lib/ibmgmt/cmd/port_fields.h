/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The reply fields for a port's attributes, shared by the commands for local and remote ports. */

#ifndef IBMGMT_PORT_FIELDS_H
#define IBMGMT_PORT_FIELDS_H

#include <ibmgmt_cmd.h>

void ibmgmt_add_port_fields(struct ibmgmt_value *reply, const struct rte_ibmgmt_node_attr *node,
			    const struct rte_ibmgmt_port_attr *attr,
			    enum rte_ibmgmt_link_layer link_layer);

/* Add the entries that are in use, keyed by their index. A negative `count` adds nothing. */
void ibmgmt_add_pkey_table(struct ibmgmt_value *reply, const uint16_t *pkeys, int count);
void ibmgmt_add_gid_table(struct ibmgmt_value *reply, const struct rte_ibmgmt_gid *gids, int count);

#endif /* IBMGMT_PORT_FIELDS_H */
