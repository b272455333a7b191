/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Flows through mlx5dv matchers, for what verbs cannot express: that a frame has no VLAN tag.
 * mlx5_ib makes every verbs spec with a VLAN mask require a tag (parse_flow_attr() in Linux's
 * mlx5/fs.c). A matcher takes the firmware's own layout instead, which is struct
 * mlx5_ifc_fte_match_set_lyr_2_4_bits in Linux's mlx5_ifc.h.
 */

#include <infiniband/mlx5dv.h>

#include <device/command.h>

#include "ibex_flow_verbs.h"

#define HEADER_FIELD(name) IFC_FIELD(fte_match_set_lyr_2_4, name)
#define DMAC_START IFC_START(fte_match_set_lyr_2_4, dmac_47_16)

/* The outer headers come first in the match parameters, and the kernel zeroes what is left out. */
union match_parameters {
	struct mlx5dv_flow_match_parameters dv;
	struct {
		size_t size;
		uint8_t headers[IFC_SIZE(fte_match_set_lyr_2_4)];
	};
};

struct dv_match {
	union match_parameters *value;
	union match_parameters *mask;
};

static void
match_exactly(const struct dv_match *match, struct field field, uint64_t value)
{
	field_set(match->value->headers, field, value);
	field_set(match->mask->headers, field, UINT64_MAX);
}

static void
translate_match(const struct dv_match *match, const struct ibex_match *from, bool alt_priority)
{
	const struct ibex_match_headers *outer = &from->outer;

	match->value->size = match->mask->size = sizeof(match->value->headers);
	memcpy(match->value->headers + DMAC_START, &outer->value.dst_mac, RTE_ETHER_ADDR_LEN);
	memcpy(match->mask->headers + DMAC_START, &outer->mask.dst_mac, RTE_ETHER_ADDR_LEN);
	/* This excludes service tags too: see MLX5E_VLAN_RULE_TYPE_UNTAGGED in Linux's en_fs.c. */
	match_exactly(match, HEADER_FIELD(cvlan_tag), 0);
	/*
	 * Multicast flows share one table whatever their priority (raw_fs_is_multicast() in
	 * mlx5/fs.c). A redundant field keeps this flow from merging with the one that it replaces.
	 */
	if (alt_priority && ibex_match_is_multicast(from))
		match_exactly(match, HEADER_FIELD(svlan_tag), 0);
	if (outer->ip_version != 0)
		match_exactly(match, HEADER_FIELD(ip_version), outer->ip_version);
	if (outer->l4_protocol != 0)
		match_exactly(match, HEADER_FIELD(ip_protocol), outer->l4_protocol);
}

struct ibv_flow *
ibex_flow_dv_create(struct ibv_qp *qp, const struct ibex_rule_flow *flow, bool alt_priority,
		    struct mlx5dv_flow_matcher **matcher)
{
	union match_parameters value = {.headers = {0}}, mask = {.headers = {0}};
	struct mlx5dv_flow_matcher_attr attr = {
		.type = IBV_FLOW_ATTR_NORMAL,
		.priority = flow->priority,
		.match_criteria_enable =
			RTE_BIT32(MLX5_CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE_OUTER_HEADERS),
		.match_mask = &mask.dv,
	};
	struct mlx5dv_flow_action_attr action = {.type = MLX5DV_FLOW_ACTION_DEST_IBV_QP, .qp = qp};
	struct ibv_flow *created;
	int error;

	translate_match(&(struct dv_match){&value, &mask}, &flow->match, alt_priority);
	*matcher = mlx5dv_create_flow_matcher(qp->context, &attr);
	if (*matcher == NULL)
		return NULL;
	created = mlx5dv_create_flow(*matcher, &value.dv, 1, &action);
	if (created != NULL)
		return created;
	error = errno;
	mlx5dv_destroy_flow_matcher(*matcher);
	*matcher = NULL;
	errno = error;
	return NULL;
}
