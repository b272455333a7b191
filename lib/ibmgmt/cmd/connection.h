/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The replies that a telemetry client is reading page by page, so that its pages fit together. */

#ifndef IBMGMT_CONNECTION_H
#define IBMGMT_CONNECTION_H

#include "cmd/reply.h"

/* Keep a reply whose page 0 was sent to the calling thread's client. The call takes it over. */
void ibmgmt_connection_keep(const struct ibmgmt_query *query, const struct ibmgmt_request *request,
			    struct ibmgmt_value *reply);

/* The kept reply that a request continues, valid until the next call; NULL if it needs a new one.
 */
const struct ibmgmt_value *ibmgmt_connection_resume(const struct ibmgmt_query *query,
						    const struct ibmgmt_request *request);

#endif /* IBMGMT_CONNECTION_H */
