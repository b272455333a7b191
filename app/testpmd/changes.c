/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include "changes.h"

const struct ibmgmt_query ibex_changes[] = {
	{0},
};
