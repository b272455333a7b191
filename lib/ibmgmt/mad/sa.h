/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Path queries to the SA, for the library itself. ibmgmt_sa.h has the driver's SA client. */

#ifndef IBMGMT_MAD_SA_H
#define IBMGMT_MAD_SA_H

#include <ibmgmt_sa.h>

#include "mad/engine.h"

/* Wait for the SA to complete a path, in any partition, of which the two GIDs are given. */
int ibmgmt_sa_find_path(struct rte_ibmgmt_port *port, struct ibmgmt_path *path,
			struct rte_ibmgmt_error *error);

/* Encode a Get of the path from a GID to a LID, in the partition of the path's P_Key. */
int ibmgmt_sa_encode_path_query(struct ibmgmt_message *message, const struct ibmgmt_path *path,
				struct rte_ibmgmt_error *error);

#endif /* IBMGMT_MAD_SA_H */
