/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* From rte_flow's attributes, items and actions to a request for a rule, or a reason why not. */

#include <stdarg.h>

#include "eth/eth.h"
#include "ibex_flow_parse.h"

int
ibex_flow_refuse(const struct ibex_flow_parser *parser, int code, const char *format, ...)
{
	static __thread char message[160];
	const struct rte_flow_action *action = parser->cause;
	const struct rte_flow_item *item = parser->cause;
	const char *name = "?";
	int length = 0;
	va_list args;

	if (parser->type == RTE_FLOW_ERROR_TYPE_ITEM) {
		rte_flow_conv(RTE_FLOW_CONV_OP_ITEM_NAME_PTR, &name, sizeof(name),
			      (void *)(uintptr_t)item->type, NULL);
		length = snprintf(message, sizeof(message), "item %s ", name);
	} else if (parser->type == RTE_FLOW_ERROR_TYPE_ACTION) {
		rte_flow_conv(RTE_FLOW_CONV_OP_ACTION_NAME_PTR, &name, sizeof(name),
			      (void *)(uintptr_t)action->type, NULL);
		length = snprintf(message, sizeof(message), "action %s ", name);
	}
	va_start(args, format);
	vsnprintf(message + length, sizeof(message) - length, format, args);
	va_end(args);
	return rte_flow_error_set(parser->error, code, parser->type, parser->cause, message);
}

static int
parse_attributes(struct ibex_flow_parser *parser, const struct rte_flow_attr *attr)
{
	uint16_t priorities = ibex_filter_priority(parser->port);

	ibex_flow_blame(parser, RTE_FLOW_ERROR_TYPE_ATTR, attr);
	if (!attr->ingress || attr->egress || attr->transfer)
		return ibex_flow_refuse(parser, ENOTSUP,
					"a rule is for ingress alone, not egress or transfer");
	ibex_flow_blame(parser, RTE_FLOW_ERROR_TYPE_ATTR_GROUP, attr);
	if (attr->group != 0)
		return ibex_flow_refuse(parser, ENOTSUP,
					"there is only group 0: order rules by priority");
	ibex_flow_blame(parser, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr);
	if (attr->priority >= priorities)
		return ibex_flow_refuse(parser, ENOTSUP, "priorities go from 0 to %u",
					priorities - 1);
	parser->flow->request.priority = attr->priority;
	return 0;
}

/* Whether the rule needs the adapter to read the VXLAN header or what follows it. */
static bool
looks_into_tunnel(const struct rte_flow *flow)
{
	static const struct ibv_flow_eth_filter any_frame;
	const struct ibv_flow_spec *layers = flow->request.match.layers;

	return flow->spread.inner || layers[IBEX_LAYER_TUNNEL].tunnel.mask.tunnel_id != 0 ||
	       memcmp(&layers[IBEX_LAYER_INNER].eth.mask, &any_frame, sizeof(any_frame)) != 0 ||
	       layers[IBEX_LAYER_INNER + IBEX_LAYER_IP].hdr.type != 0;
}

/* The adapter finds VXLAN only behind the UDP ports that it was told: see Linux's lib/vxlan.c. */
static int
check_tunnel(struct ibex_flow_parser *parser, const struct rte_flow_item *item)
{
	const struct ibv_flow_spec *layers = parser->flow->request.match.layers;
	const struct ibv_flow_spec_tcp_udp *udp = &layers[IBEX_LAYER_PORTS].tcp_udp;
	const uint16_t udp_port = rte_be_to_cpu_16(udp->val.dst_port);

	if (layers[IBEX_LAYER_TUNNEL].hdr.type == 0)
		return 0;
	while (item->type != RTE_FLOW_ITEM_TYPE_VXLAN)
		item++;
	ibex_flow_blame(parser, RTE_FLOW_ERROR_TYPE_ITEM, item);
	if (!parser->port->dev->tunnel_offloads)
		return ibex_flow_refuse(parser, ENOTSUP,
					"needs an adapter that parses tunnels: match the UDP port");
	if (!looks_into_tunnel(parser->flow))
		return 0;
	if (udp->mask.dst_port != UINT16_MAX)
		return ibex_flow_refuse(parser, ENOTSUP,
					"is parsed only behind one whole UDP port");
	if (udp_port == RTE_VXLAN_DEFAULT_PORT)
		return 0;
	return ibex_flow_refuse(parser, ENOTSUP, "is not parsed behind UDP port %u: use port %u",
				udp_port, RTE_VXLAN_DEFAULT_PORT);
}

int
ibex_flow_parse(const struct ibex_port *port, const struct rte_flow_attr *attr,
		const struct rte_flow_item *items, const struct rte_flow_action *actions,
		struct rte_flow *flow, struct rte_flow_error *error)
{
	struct ibex_flow_parser parser = {port, flow, .error = error,
					  .type = RTE_FLOW_ERROR_TYPE_UNSPECIFIED};
	int ret;

	if (attr == NULL || items == NULL || actions == NULL)
		return ibex_flow_refuse(&parser, EINVAL,
					"a rule needs attributes, a pattern and actions");
	if (ibex_eth_of(port)->flow_count == IBEX_MAX_FLOWS)
		return ibex_flow_refuse(&parser, ENOSPC,
					"a port holds %u rules: destroy some, or use masks",
					IBEX_MAX_FLOWS);
	flow->request.spread = &flow->spread;
	ret = parse_attributes(&parser, attr);
	if (ret == 0)
		ret = ibex_flow_parse_pattern(&parser, items);
	if (ret == 0)
		ret = ibex_flow_parse_actions(&parser, actions);
	return ret < 0 ? ret : check_tunnel(&parser, items);
}
