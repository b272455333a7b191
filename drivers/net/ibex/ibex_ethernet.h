/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What a port on an Ethernet link has besides struct ibex_port. */

#ifndef IBEX_ETHERNET_H
#define IBEX_ETHERNET_H

#include "ibex_steering.h"

struct ibex_ethernet {
	struct ibex_rss rss;
	struct ibex_rules rules;
	struct ibex_filter filter;
	bool steering; /* the rules follow the filter */
	bool is_physical_function;
	uint16_t netdev_flags; /* those that the filter set */
};

#endif /* IBEX_ETHERNET_H */
