/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBEX_QUERY_H
#define IBEX_QUERY_H

#include "port/ibex_port.h"

/* Let commands and telemetry name the port by its number, until ibmgmt_ethdev_unbind(). */
void ibex_query_bind(struct ibex_port *port);

#endif /* IBEX_QUERY_H */
