/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What PORT means in a command. */

#ifndef IBMGMT_TARGET_H
#define IBMGMT_TARGET_H

#include <ibmgmt_query.h>

#include "device/port.h"

/* As ibmgmt_port_open_named(). `ethdev_id` is set only if the text is a number. */
int ibmgmt_target_open(const char *text, struct rte_ibmgmt_port **port, uint16_t *ethdev_id,
		       struct rte_ibmgmt_error *error);

/* Find what PORT means, and open nothing. */
int ibmgmt_target_find(const char *text, struct rte_ibmgmt_port_info *info,
		       struct rte_ibmgmt_error *error);

/* Run one of the driver's queries, while its ethdev port cannot be unbound. */
int ibmgmt_target_run_bound(const struct ibmgmt_query *query, struct ibmgmt_request *request,
			    struct ibmgmt_value *reply, struct rte_ibmgmt_error *error);

/* Add the field "Ethdev": the numbers bound to the port of this name, if there are any. */
void ibmgmt_target_list_ethdevs(const char *port_name, struct ibmgmt_value *fields);

/* Add the driver's fields, if the request leads to one ethdev port. */
void ibmgmt_target_describe(const struct ibmgmt_request *request, struct ibmgmt_value *fields);

/* The same for an ethdev port, if that runs on the port of this name. */
void ibmgmt_target_describe_ethdev(const char *port_name, uint16_t id, struct ibmgmt_value *fields);

#endif /* IBMGMT_TARGET_H */
