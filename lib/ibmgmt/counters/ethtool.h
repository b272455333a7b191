/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBMGMT_ETHTOOL_H
#define IBMGMT_ETHTOOL_H

#include "counters/catalogue.h"

/* The source that reads what `ethtool -S` shows. */
int ibmgmt_ethtool_read(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
			struct rte_ibmgmt_error *error);

#endif /* IBMGMT_ETHTOOL_H */
