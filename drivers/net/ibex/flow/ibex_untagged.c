/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <netinet/in.h>

#include <infiniband/mlx5dv.h>

#include <device/command.h>

#include "ibex_untagged.h"

#define HEADER(name) IFC_FIELD(fte_match_set_lyr_2_4, name)
#define DMAC_START IFC_START(fte_match_set_lyr_2_4, dmac_47_16)

/* The outer headers come first among the match parameters, and the kernel zeroes the rest. */
union parameters {
	struct mlx5dv_flow_match_parameters parameters;
	struct {
		size_t size;
		uint8_t headers[IFC_SIZE(fte_match_set_lyr_2_4)];
	};
};

struct match {
	union parameters *value;
	union parameters *mask;
};

static void
require(const struct match *match, struct field field, uint64_t value)
{
	field_set(match->value->headers, field, value);
	field_set(match->mask->headers, field, UINT64_MAX);
}

static void
describe(const struct match *match, const struct ibv_flow_spec *layers, bool shifted)
{
	const struct ibv_flow_spec_eth *eth = &layers[IBEX_LAYER_ETHERNET].eth;
	const enum ibv_flow_spec_type ip = layers[IBEX_LAYER_IP].hdr.type;
	const enum ibv_flow_spec_type ports = layers[IBEX_LAYER_PORTS].hdr.type;

	match->value->size = match->mask->size = sizeof(match->value->headers);
	memcpy(match->value->headers + DMAC_START, eth->val.dst_mac, sizeof(eth->val.dst_mac));
	memcpy(match->mask->headers + DMAC_START, eth->mask.dst_mac, sizeof(eth->mask.dst_mac));
	/* This rules out service tags too: see MLX5E_VLAN_RULE_TYPE_UNTAGGED in Linux's en_fs.c. */
	require(match, HEADER(cvlan_tag), 0);
	/* Multicast flows share one table, so the second of two needs a redundant field. */
	if (shifted && (eth->val.dst_mac[0] & RTE_ETHER_GROUP_ADDR) != 0)
		require(match, HEADER(svlan_tag), 0);
	if (ip != 0)
		require(match, HEADER(ip_version), ip == IBV_FLOW_SPEC_IPV6 ? 6 : 4);
	if (ports != 0)
		require(match, HEADER(ip_protocol),
			ports == IBV_FLOW_SPEC_TCP ? IPPROTO_TCP : IPPROTO_UDP);
}

struct ibv_flow *
ibex_untagged_flow_create(struct ibv_qp *qp, const struct ibex_rule_part *part, bool shifted,
			  struct mlx5dv_flow_matcher **matcher)
{
	union parameters value = {.headers = {0}}, mask = {.headers = {0}};
	struct mlx5dv_flow_matcher_attr attr = {
		.type = IBV_FLOW_ATTR_NORMAL,
		.priority = part->priority,
		.match_criteria_enable =
			RTE_BIT32(MLX5_CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE_OUTER_HEADERS),
		.match_mask = &mask.parameters,
	};
	struct mlx5dv_flow_action_attr action = {.type = MLX5DV_FLOW_ACTION_DEST_IBV_QP, .qp = qp};
	struct ibv_flow *flow;
	int error;

	describe(&(struct match){&value, &mask}, part->match.layers, shifted);
	*matcher = mlx5dv_create_flow_matcher(qp->context, &attr);
	if (*matcher == NULL)
		return NULL;
	flow = mlx5dv_create_flow(*matcher, &value.parameters, 1, &action);
	if (flow != NULL)
		return flow;
	error = errno;
	mlx5dv_destroy_flow_matcher(*matcher);
	*matcher = NULL;
	errno = error;
	return NULL;
}
