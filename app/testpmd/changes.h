/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef IBEX_TESTPMD_CHANGES_H
#define IBEX_TESTPMD_CHANGES_H

#include <ibmgmt_query.h>

/*
 * The commands that change something, up to one without words. They have the form of queries but
 * stay out of the library's table, and so out of telemetry's reach.
 */
extern const struct ibmgmt_query ibex_changes[];

#endif /* IBEX_TESTPMD_CHANGES_H */
