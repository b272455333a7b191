/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Opening and holding port handles, as the library's services and commands need it. */

#ifndef IBMGMT_PORT_H
#define IBMGMT_PORT_H

#include "device/port.h"

/* Open a handle that no other caller gets, and that inherits no counters or events. */
int ibmgmt_port_open_private(const struct rte_ibmgmt_port_info *info, struct rte_ibmgmt_port **port,
			     struct rte_ibmgmt_error *error);

/* Take one more reference. The caller must know that the port is still open. */
void ibmgmt_port_hold(struct rte_ibmgmt_port *port);

#endif /* IBMGMT_PORT_H */
