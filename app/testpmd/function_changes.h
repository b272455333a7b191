/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The commands that change a PCI function or its VFs. */

#ifndef IBEX_TESTPMD_FUNCTION_CHANGES_H
#define IBEX_TESTPMD_FUNCTION_CHANGES_H

#include <ibmgmt_query.h>

typedef int ibex_change_fn(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
			   struct rte_ibmgmt_error *error);

ibex_change_fn ibex_change_vf_count, ibex_change_vf_set, ibex_change_vf_rebind, ibex_change_vf_pkey,
	ibex_change_reset;

#endif /* IBEX_TESTPMD_FUNCTION_CHANGES_H */
