/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* A copy of a sweep's findings that outlasts later sweeps, and the reply that shows it. */

#ifndef IBMGMT_REPORT_H
#define IBMGMT_REPORT_H

#include <ibmgmt_query.h>

#include "sweep/sweep.h"

#define SWEEP_PROGRESS_FORMAT "%u switches, %u adapters, %" PRIu64 " requests"
#define SWEEP_PROGRESS_OF(status) (status)->switches, (status)->adapters, (status)->requests

struct sweep_report {
	unsigned int references;
	unsigned int number; /* among the port's telemetry sweeps, from 1 */
	uint32_t flags;
	uint64_t end_time;
	struct rte_ibmgmt_sweep_status status;
	struct rte_ibmgmt_sweep_finding findings[];
};

/* Copy the sweep that has just succeeded. The caller has the one reference. */
struct sweep_report *ibmgmt_report_create(const struct rte_ibmgmt_sweep *sweep,
					  const struct rte_ibmgmt_sweep_status *status);

/* Drop the reference in `holder`, and put one to `report` there. Either may be NULL. */
void ibmgmt_report_assign(struct sweep_report **holder, struct sweep_report *report);

void ibmgmt_report_show(const struct sweep_report *report, struct ibmgmt_value *reply);

#endif /* IBMGMT_REPORT_H */
