/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The telemetry front end of the command table. */

#ifndef IBMGMT_TELEMETRY_H
#define IBMGMT_TELEMETRY_H

#include "cmd/reply.h"

/* Register the endpoint of a command that only reads. */
void ibmgmt_telemetry_register(const struct ibmgmt_cmd *cmd);

/* The number of pages that a reply needs, or -E2BIG if it cannot be split. */
int ibmgmt_telemetry_count_pages(const struct ibmgmt_value *reply);

/*
 * Add one page of a reply to the dictionary `data`. It gets the keys Page and Pages if the reply
 * has several pages, or with `always_numbered`. Returns the number of pages, or a negative errno.
 */
int ibmgmt_telemetry_render(const struct ibmgmt_value *reply, unsigned int page,
			    bool always_numbered, struct rte_tel_data *data,
			    struct rte_ibmgmt_error *error);

/* Add a string of any length. A long one continues under the keys NAME_2, NAME_3 and so on. */
int ibmgmt_telemetry_add_text(struct rte_tel_data *dict, const char *name, const char *text);

#endif /* IBMGMT_TELEMETRY_H */
