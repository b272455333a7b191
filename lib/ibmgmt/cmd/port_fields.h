/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* How a port's attributes appear in a reply, be the port local or remote. */

#ifndef IBMGMT_PORT_FIELDS_H
#define IBMGMT_PORT_FIELDS_H

#include <ibmgmt_query.h>

void ibmgmt_add_port_fields(struct ibmgmt_value *reply, const struct rte_ibmgmt_node_attr *node,
			    const struct rte_ibmgmt_port_attr *attr,
			    enum rte_ibmgmt_link_layer link_layer);

/* Only the entries in use, by their index. A negative `count` adds nothing. */
void ibmgmt_add_pkey_table(struct ibmgmt_value *reply, const uint16_t *pkeys, int count);
void ibmgmt_add_gid_table(struct ibmgmt_value *reply, const struct rte_ibmgmt_gid *gids, int count);

/* show.c: name the sources of counters that are in trouble, each with the reason. */
void ibmgmt_add_unavailable(struct ibmgmt_value *reply, struct rte_ibmgmt_port *port);
struct rte_ibmgmt_counter_status;
const char *ibmgmt_counter_state(const struct rte_ibmgmt_counter_status *status);

#endif /* IBMGMT_PORT_FIELDS_H */
