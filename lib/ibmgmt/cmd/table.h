/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBMGMT_TABLE_H
#define IBMGMT_TABLE_H

#include "cmd/reply.h"

/*
 * Run a query. The request's words still begin with PORT, and its port is yet to be found. The
 * caller destroys the reply.
 */
int ibmgmt_query_run(const struct ibmgmt_query *query, struct ibmgmt_request *request,
		     struct ibmgmt_value **reply, struct rte_ibmgmt_error *error);

/* What comes before the query's own arguments, where all are listed. */
const char *ibmgmt_query_lead(const struct ibmgmt_query *query);

/* Give a query its telemetry endpoint. */
void ibmgmt_telemetry_register(const struct ibmgmt_query *query);

/* How many pages telemetry makes of a reply, or -E2BIG. */
int ibmgmt_telemetry_pages(const struct ibmgmt_value *reply);

#endif /* IBMGMT_TABLE_H */
