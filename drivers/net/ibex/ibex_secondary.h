/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBEX_SECONDARY_H
#define IBEX_SECONDARY_H

#include <rte_dev.h>

/* Attach this secondary process to the primary's port of that name. */
int ibex_secondary_attach(struct rte_device *device, const char *name);

#endif /* IBEX_SECONDARY_H */
