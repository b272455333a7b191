/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The parser of rte_flow's attributes and actions, which become a rule's priority, queues, mark and
 * counter. This file also words the errors of the whole parser.
 */

#include <stdarg.h>

#include "ibex_flow.h"

int
ibex_flow_error(const struct ibex_flow_parser *parser, int code, const char *format, ...)
{
	static __thread char message[160];
	const struct rte_flow_action *action = parser->cause;
	const struct rte_flow_item *item = parser->cause;
	const char *name = "?";
	int length = 0;
	va_list args;

	if (parser->cause_type == RTE_FLOW_ERROR_TYPE_ITEM) {
		rte_flow_conv(RTE_FLOW_CONV_OP_ITEM_NAME_PTR, &name, sizeof(name),
			      (void *)(uintptr_t)item->type, NULL);
		length = snprintf(message, sizeof(message), "item %s ", name);
	} else if (parser->cause_type == RTE_FLOW_ERROR_TYPE_ACTION) {
		rte_flow_conv(RTE_FLOW_CONV_OP_ACTION_NAME_PTR, &name, sizeof(name),
			      (void *)(uintptr_t)action->type, NULL);
		length = snprintf(message, sizeof(message), "action %s ", name);
	}
	va_start(args, format);
	vsnprintf(message + length, sizeof(message) - length, format, args);
	va_end(args);
	return rte_flow_error_set(parser->error, code, parser->cause_type, parser->cause, message);
}

int
ibex_flow_parse_attributes(struct ibex_flow_parser *parser, const struct rte_flow_attr *attr)
{
	const uint16_t priorities = ibex_rule_default_priority(parser->port->dev);

	ibex_flow_set_cause(parser, RTE_FLOW_ERROR_TYPE_ATTR, attr);
	if (!attr->ingress || attr->egress || attr->transfer)
		return ibex_flow_error(parser, ENOTSUP,
				       "a rule is for ingress alone, not egress or transfer");
	ibex_flow_set_cause(parser, RTE_FLOW_ERROR_TYPE_ATTR_GROUP, attr);
	if (attr->group != 0)
		return ibex_flow_error(parser, ENOTSUP,
				       "there is only group 0: order rules by priority");
	ibex_flow_set_cause(parser, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr);
	if (attr->priority >= priorities)
		return ibex_flow_error(parser, ENOTSUP, "priorities go from 0 to %u",
				       priorities - 1);
	parser->flow->rule.priority = attr->priority;
	return 0;
}

static int
check_queues(const struct ibex_flow_parser *parser, const uint16_t *queues, uint32_t count)
{
	uint16_t configured = parser->port->data->nb_rx_queues;

	if (count == 0 || count > IBEX_RSS_MAX_RETA_SIZE || queues == NULL)
		return ibex_flow_error(parser, EINVAL, "needs 1 to %u queues",
				       IBEX_RSS_MAX_RETA_SIZE);
	for (uint32_t i = 0; i < count; i++) {
		if (queues[i] >= configured)
			return ibex_flow_error(parser, EINVAL,
					       "names queue %u, but the port has %u Rx queues",
					       queues[i], configured);
		/* See mlx4_ib_create_rwq_ind_table() in Linux's mlx4/qp.c. */
		if (parser->port->dev->rss_needs_range &&
		    (!rte_is_power_of_2(count) || queues[i] != queues[0] / count * count + i))
			return ibex_flow_error(
				parser, ENOTSUP,
				"on a ConnectX-3 takes 2, 4, 8... consecutive queues, "
				"from a multiple of that number");
	}
	return 0;
}

static int
parse_queue(const struct ibex_flow_parser *parser, const void *conf)
{
	const struct rte_flow_action_queue *queue = conf;

	parser->flow->rss.reta_size = 1;
	parser->flow->rss.reta[0] = queue->index;
	return check_queues(parser, &queue->index, 1);
}

static int
parse_rss(const struct ibex_flow_parser *parser, const void *conf)
{
	const struct rte_flow_action_rss *action = conf;
	const struct ibex_dev *dev = parser->port->dev;
	const uint64_t supported = ibex_rss_supported_types(parser->port);
	struct ibex_rss_conf *rss = &parser->flow->rss;
	int ret = check_queues(parser, action->queue, action->queue_num);

	if (ret < 0)
		return ret;
	if (action->func != RTE_ETH_HASH_FUNCTION_DEFAULT &&
	    action->func != RTE_ETH_HASH_FUNCTION_TOEPLITZ)
		return ibex_flow_error(parser, ENOTSUP, "hashes only by Toeplitz");
	if (action->key_len != 0 && (action->key_len != IBEX_RSS_KEY_SIZE || action->key == NULL))
		return ibex_flow_error(parser, EINVAL, "needs a key of %u bytes, or none",
				       IBEX_RSS_KEY_SIZE);
	if ((action->types & ~supported) != 0)
		return ibex_flow_error(parser, ENOTSUP, "cannot hash types 0x%" PRIx64,
				       action->types & ~supported);
	rss->inner = action->level == 2;
	if (action->level > 2 ||
	    (rss->inner && (dev->attr.rss_caps.rx_hash_fields_mask & IBV_RX_HASH_INNER) == 0))
		return ibex_flow_error(parser, ENOTSUP, "cannot hash at level %u on this adapter",
				       action->level);
	if (rss->inner && !parser->flow->rule.match.vxlan)
		return ibex_flow_error(parser, EINVAL, "needs a vxlan item to hash at level 2");

	/* rte_flow leaves the default types to the driver. These are net_mlx5's and net_mlx4's. */
	rss->types = action->types;
	if (rss->types == 0)
		rss->types = dev->is_mlx5 ? RTE_ETH_RSS_IP : supported;
	memcpy(rss->key, action->key_len != 0 ? action->key : parser->port->steering->rss.key,
	       sizeof(rss->key));
	ibex_rss_fill_reta(parser->port, rss, action->queue, action->queue_num);
	return 0;
}

/* The flow's RETA is already empty, which means drop. */
static int
parse_drop(const struct ibex_flow_parser *parser __rte_unused, const void *conf __rte_unused)
{
	return 0;
}

static int
set_mark(const struct ibex_flow_parser *parser, uint32_t mark)
{
	if (parser->flow->rule.mark != IBEX_FLOW_TAG_NONE)
		return ibex_flow_error(parser, ENOTSUP, "follows a mark or flag: a rule takes one");
	parser->flow->rule.mark = mark;
	return 0;
}

/*
 * The flow tag has 24 bits (parse_flow_attr() in Linux's mlx5/fs.c). Its lowest value means no mark
 * and its highest means the flag action, so it holds the mark's ID plus one.
 */
static int
parse_mark(const struct ibex_flow_parser *parser, const void *conf)
{
	const struct rte_flow_action_mark *mark = conf;

	if (mark->id >= IBEX_FLOW_TAG_FLAG - 1)
		return ibex_flow_error(parser, EINVAL, "takes an id up to %u",
				       IBEX_FLOW_TAG_FLAG - 2);
	return set_mark(parser, mark->id + 1);
}

static int
parse_flag(const struct ibex_flow_parser *parser, const void *conf __rte_unused)
{
	return set_mark(parser, IBEX_FLOW_TAG_FLAG);
}

static int
parse_count(const struct ibex_flow_parser *parser, const void *conf __rte_unused)
{
	if (parser->flow->rule.count)
		return ibex_flow_error(parser, ENOTSUP, "comes twice: a rule has one counter");
	parser->flow->rule.count = true;
	return 0;
}

static const struct action_info {
	int (*parse)(const struct ibex_flow_parser *parser, const void *conf);
	bool is_fate; /* It decides where the packet goes. A rule has exactly one such action. */
	bool needs_conf;
} action_infos[] = {
	[RTE_FLOW_ACTION_TYPE_QUEUE] = {parse_queue, .is_fate = true, .needs_conf = true},
	[RTE_FLOW_ACTION_TYPE_RSS] = {parse_rss, .is_fate = true, .needs_conf = true},
	[RTE_FLOW_ACTION_TYPE_DROP] = {parse_drop, .is_fate = true},
	[RTE_FLOW_ACTION_TYPE_MARK] = {parse_mark, .needs_conf = true},
	[RTE_FLOW_ACTION_TYPE_FLAG] = {.parse = parse_flag},
	[RTE_FLOW_ACTION_TYPE_COUNT] = {.parse = parse_count},
};

static int
parse_action(struct ibex_flow_parser *parser, const struct rte_flow_action *action)
{
	const struct action_info *info;

	if ((size_t)action->type >= RTE_DIM(action_infos) ||
	    action_infos[action->type].parse == NULL)
		return ibex_flow_error(
			parser, ENOTSUP,
			"is not supported: use queue, rss, drop, mark, flag and count");
	info = &action_infos[action->type];
	if (!info->is_fate && !parser->port->dev->has_mark_and_count)
		return ibex_flow_error(parser, ENOTSUP, "needs a ConnectX-4 or later");
	if (info->is_fate && parser->has_fate)
		return ibex_flow_error(parser, ENOTSUP,
				       "follows a queue, rss or drop: a rule takes one");
	if (info->needs_conf && action->conf == NULL)
		return ibex_flow_error(parser, EINVAL, "lacks its configuration");
	parser->has_fate |= info->is_fate;
	return info->parse(parser, action->conf);
}

int
ibex_flow_parse_actions(struct ibex_flow_parser *parser, const struct rte_flow_action *action)
{
	for (; action->type != RTE_FLOW_ACTION_TYPE_END; action++) {
		int ret;

		ibex_flow_set_cause(parser, RTE_FLOW_ERROR_TYPE_ACTION, action);
		ret = action->type == RTE_FLOW_ACTION_TYPE_VOID ? 0 : parse_action(parser, action);
		if (ret < 0)
			return ret;
	}
	ibex_flow_set_cause(parser, RTE_FLOW_ERROR_TYPE_ACTION_NUM, NULL);
	if (!parser->has_fate)
		return ibex_flow_error(parser, EINVAL, "a rule needs queue, rss or drop");
	return 0;
}
