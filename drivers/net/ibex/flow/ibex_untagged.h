/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Flows for frames without a VLAN tag. mlx5_ib makes every verbs spec that names a VLAN ask for a
 * tag, so these go through a matcher, in the firmware's own format.
 */

#ifndef IBEX_UNTAGGED_H
#define IBEX_UNTAGGED_H

#include "ibex_rule.h"

/*
 * Of the part's match, only the destination MAC and the types of its outer layers count. On failure
 * errno is set. Destroy the matcher after the flow.
 */
struct ibv_flow *ibex_untagged_flow_create(struct ibv_qp *qp, const struct ibex_rule_part *part,
					   bool shifted, struct mlx5dv_flow_matcher **matcher);

#endif /* IBEX_UNTAGGED_H */
