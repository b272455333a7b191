/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* From rte_flow's actions to a rule's queues, tag and counter. */

#include "eth/eth.h"
#include "ibex_flow_parse.h"

static int
check_queues(const struct ibex_flow_parser *parser, const uint16_t *queues, uint32_t count)
{
	uint16_t configured = parser->port->data->nb_rx_queues;

	if (count == 0 || count > IBEX_RSS_MAX_TABLE_SIZE || queues == NULL)
		return ibex_flow_refuse(parser, EINVAL, "needs 1 to %u queues",
					IBEX_RSS_MAX_TABLE_SIZE);
	for (uint32_t i = 0; i < count; i++) {
		if (queues[i] >= configured)
			return ibex_flow_refuse(parser, EINVAL,
						"names queue %u, but the port has %u Rx queues",
						queues[i], configured);
		if (!parser->port->dev->is_mlx5 &&
		    (!rte_is_power_of_2(count) || queues[i] != queues[0] / count * count + i))
			return ibex_flow_refuse(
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

	parser->flow->spread.size = 1;
	parser->flow->spread.table[0] = queue->index;
	return check_queues(parser, &queue->index, 1);
}

static int
parse_rss(const struct ibex_flow_parser *parser, const void *conf)
{
	const struct rte_flow_action_rss *rss = conf;
	const struct ibex_port *port = parser->port;
	uint64_t supported = ibex_rss_supported_types(port);
	struct ibex_spread *spread = &parser->flow->spread;
	int ret = check_queues(parser, rss->queue, rss->queue_num);

	if (ret < 0)
		return ret;
	if (rss->func != RTE_ETH_HASH_FUNCTION_DEFAULT &&
	    rss->func != RTE_ETH_HASH_FUNCTION_TOEPLITZ)
		return ibex_flow_refuse(parser, ENOTSUP, "hashes only by Toeplitz");
	if (rss->key_len != 0 && (rss->key_len != IBEX_RSS_KEY_SIZE || rss->key == NULL))
		return ibex_flow_refuse(parser, EINVAL, "needs a key of %u bytes, or none",
					IBEX_RSS_KEY_SIZE);
	if ((rss->types & ~supported) != 0)
		return ibex_flow_refuse(parser, ENOTSUP, "cannot hash types 0x%" PRIx64,
					rss->types & ~supported);
	spread->inner = rss->level == 2;
	if (rss->level > 2 || (spread->inner && (port->dev->attr.rss_caps.rx_hash_fields_mask &
						 IBV_RX_HASH_INNER) == 0))
		return ibex_flow_refuse(parser, ENOTSUP, "cannot hash at level %u on this adapter",
					rss->level);
	if (spread->inner && parser->flow->request.match.layers[IBEX_LAYER_TUNNEL].hdr.type == 0)
		return ibex_flow_refuse(parser, EINVAL, "needs a vxlan item to hash at level 2");

	/* No types mean the driver's default, which is that of the stock driver for the adapter. */
	spread->types = rss->types;
	if (spread->types == 0)
		spread->types = port->dev->is_mlx5 ? RTE_ETH_RSS_IP : supported;
	memcpy(spread->key, rss->key_len != 0 ? rss->key : ibex_eth_of(port)->spread.key,
	       sizeof(spread->key));
	ibex_rss_fill_table(port, spread, rss->queue, rss->queue_num);
	return 0;
}

static int
set_tag(const struct ibex_flow_parser *parser, uint32_t tag)
{
	if (parser->flow->request.tag != IBEX_FLOW_TAG_NONE)
		return ibex_flow_refuse(parser, ENOTSUP,
					"follows a mark or flag: a rule takes one");
	parser->flow->request.tag = tag;
	return 0;
}

static int
parse_mark(const struct ibex_flow_parser *parser, const void *conf)
{
	const struct rte_flow_action_mark *mark = conf;

	if (mark->id >= IBEX_FLOW_TAG_FLAG - 1)
		return ibex_flow_refuse(parser, EINVAL, "takes an id up to %u",
					IBEX_FLOW_TAG_FLAG - 2);
	return set_tag(parser, mark->id + 1);
}

static int
parse_flag(const struct ibex_flow_parser *parser, const void *conf __rte_unused)
{
	return set_tag(parser, IBEX_FLOW_TAG_FLAG);
}

static int
parse_count(const struct ibex_flow_parser *parser, const void *conf __rte_unused)
{
	if (parser->flow->counts)
		return ibex_flow_refuse(parser, ENOTSUP, "comes twice: a rule has one counter");
	parser->flow->counts = true;
	return 0;
}

/* An empty spread drops. */
static int
parse_drop(const struct ibex_flow_parser *parser __rte_unused, const void *conf __rte_unused)
{
	return 0;
}

static const struct action_kind {
	int (*parse)(const struct ibex_flow_parser *parser, const void *conf);
	bool is_fate; /* these are all that mlx4 has */
	bool needs_conf;
} action_kinds[] = {
	[RTE_FLOW_ACTION_TYPE_QUEUE] = {parse_queue, true, true},
	[RTE_FLOW_ACTION_TYPE_RSS] = {parse_rss, true, true},
	[RTE_FLOW_ACTION_TYPE_DROP] = {parse_drop, true, false},
	[RTE_FLOW_ACTION_TYPE_MARK] = {parse_mark, false, true},
	[RTE_FLOW_ACTION_TYPE_FLAG] = {parse_flag, false, false},
	[RTE_FLOW_ACTION_TYPE_COUNT] = {parse_count, false, false},
};

static int
parse_action(struct ibex_flow_parser *parser, const struct rte_flow_action *action)
{
	const struct action_kind *kind;

	if ((size_t)action->type >= RTE_DIM(action_kinds) ||
	    action_kinds[action->type].parse == NULL)
		return ibex_flow_refuse(
			parser, ENOTSUP,
			"is not supported: use queue, rss, drop, mark, flag and count");
	kind = &action_kinds[action->type];
	if (!kind->is_fate && !parser->port->dev->is_mlx5)
		return ibex_flow_refuse(parser, ENOTSUP, "needs a ConnectX-4 or later");
	if (kind->is_fate && parser->has_fate)
		return ibex_flow_refuse(parser, ENOTSUP,
					"follows a queue, rss or drop: a rule takes one");
	if (kind->needs_conf && action->conf == NULL)
		return ibex_flow_refuse(parser, EINVAL, "lacks its configuration");
	parser->has_fate |= kind->is_fate;
	return kind->parse(parser, action->conf);
}

int
ibex_flow_parse_actions(struct ibex_flow_parser *parser, const struct rte_flow_action *action)
{
	for (; action->type != RTE_FLOW_ACTION_TYPE_END; action++) {
		int ret;

		ibex_flow_blame(parser, RTE_FLOW_ERROR_TYPE_ACTION, action);
		ret = action->type == RTE_FLOW_ACTION_TYPE_VOID ? 0 : parse_action(parser, action);
		if (ret < 0)
			return ret;
	}
	ibex_flow_blame(parser, RTE_FLOW_ERROR_TYPE_ACTION_NUM, NULL);
	return parser->has_fate ?
		       0 :
		       ibex_flow_refuse(parser, EINVAL, "a rule needs queue, rss or drop");
}
