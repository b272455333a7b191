/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A port's link status, and the link, removal and reset events that the application may ask for. */

#ifndef IBEX_LINK_H
#define IBEX_LINK_H

#include "ibex_port.h"

/* Unsubscribing also stops the port's control thread. */
int ibex_link_subscribe(struct ibex_port *port);
void ibex_link_unsubscribe(struct ibex_port *port);

/* The driver cannot set the speed. It warns once if the link is up at none of these. */
void ibex_link_expect_speeds(struct ibex_port *port, uint32_t link_speeds);
int ibex_link_update(struct rte_eth_dev *dev, int wait_to_complete);
/* Read the link again, and raise an LSC event. The control thread may call this. */
void ibex_link_report(struct ibex_port *port);

#endif /* IBEX_LINK_H */
