/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* `ibex doctor`: what keeps a port from working, and the cure. No check leaves a change behind. */

#ifndef IBMGMT_DOCTOR_H
#define IBMGMT_DOCTOR_H

#include <ibmgmt_query.h>

#include "device/port.h"

enum ibmgmt_result {
	RESULT_OK,
	RESULT_SKIPPED, /* what an earlier check found keeps this one from running */
	RESULT_WARNING, /* the port forwards, but lacks something */
	RESULT_FAILED,
	RESULTS
};

struct ibmgmt_exam {
	struct ibmgmt_value *checks;
	unsigned int counts[RESULTS];
	const char *subject;
	struct rte_ibmgmt_port *port; /* no other thread has it */
	char driver[RTE_IBMGMT_NAME_SIZE]; /* of the port's function; empty for Soft-RoCE */
	bool is_active;
};

/* Add a row. A finding that is not ok reads "cause: cure". */
void ibmgmt_exam_note(struct ibmgmt_exam *exam, const char *check, enum ibmgmt_result result,
		      const char *format, ...) __rte_format_printf(4, 5);

/* Whether the port's driver is of this family: "mlx4", "mlx5", or "mlx" for both. */
bool ibmgmt_exam_is(const struct ibmgmt_exam *exam, const char *family);

/* What the process needs of its host: modules, nodes, privileges, memory and firmware. */
void ibmgmt_exam_host(struct ibmgmt_exam *exam);

/* What the port needs of its cable and fabric: link, subnet manager and partition. */
void ibmgmt_exam_network(struct ibmgmt_exam *exam);

#endif /* IBMGMT_DOCTOR_H */
