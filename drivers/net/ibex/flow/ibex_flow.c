/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The life of the application's rules. They outlast a stop of the port, as do their counts. */

#include <stdlib.h>

#include <rte_flow_driver.h>
#include <rte_tailq.h>

#include "eth/eth.h"
#include "ibex_flow.h"

static int
counters_create(struct ibex_port *port, struct rte_flow *flow)
{
	static const enum ibv_counter_description points[] = {IBV_COUNTER_PACKETS,
							      IBV_COUNTER_BYTES};
	struct ibv_counters *counters =
		ibv_create_counters(port->dev->context, &(struct ibv_counters_init_attr){0});
	int error = counters == NULL ? errno : 0;

	flow->request.counters = counters;
	for (size_t i = 0; i < RTE_DIM(points) && error == 0; i++)
		error = ibv_attach_counters_point_flow(
			counters,
			&(struct ibv_counter_attach_attr){.counter_desc = points[i], .index = i},
			NULL);
	return error != 0 ? PORT_ERROR(port, error, "create a flow counter") : 0;
}

/* If the device has failed, the total stays what it was at the last read. */
static int
counters_read(struct rte_flow *flow)
{
	uint64_t values[2] = {0};
	int error;

	if (!flow->counts || flow->rule.count == 0)
		return 0;
	error = ibv_read_counters(flow->request.counters, values, RTE_DIM(values), 0);
	if (error != 0)
		return -error;
	flow->total.packets += values[0] - flow->last_read.packets;
	flow->total.bytes += values[1] - flow->last_read.bytes;
	flow->last_read = (struct ibex_flow_count){values[0], values[1]};
	return 0;
}

static void
flow_remove(struct rte_flow *flow)
{
	ibex_rule_remove(&flow->rule);
	if (flow->request.counters != NULL)
		ibv_destroy_counters(flow->request.counters);
	flow->request.counters = NULL;
	flow->last_read = (struct ibex_flow_count){0};
}

static void
flow_free(struct ibex_port *port, struct rte_flow *flow)
{
	flow_remove(flow);
	ibex_flow_tables_release(port, &flow->request);
	free(flow);
}

static int
flow_install(struct ibex_port *port, struct rte_flow *flow)
{
	const struct ibex_spread *spread = &flow->spread;
	int ret = 0;

	for (uint16_t i = 0; i < spread->size; i++) {
		if (spread->table[i] >= port->data->nb_rx_queues) {
			PORT_LOG(ERR, port,
				 "a flow rule leads to Rx queue %u, which is no longer "
				 "configured: destroy the rule",
				 spread->table[i]);
			return -EINVAL;
		}
	}
	if (flow->counts)
		ret = counters_create(port, flow);
	if (ret == 0)
		ret = ibex_rule_install(port, &flow->request, &flow->rule);
	if (ret < 0)
		flow_remove(flow);
	return ret;
}

int
ibex_flows_start(struct ibex_port *port)
{
	struct rte_flow *flow;

	TAILQ_FOREACH(flow, &ibex_eth_of(port)->flows, next) {
		int ret = flow_install(port, flow);

		if (ret < 0)
			return ret;
	}
	return 0;
}

void
ibex_flows_stop(struct ibex_port *port)
{
	struct rte_flow *flow;

	TAILQ_FOREACH(flow, &ibex_eth_of(port)->flows, next) {
		counters_read(flow);
		flow_remove(flow);
	}
}

void
ibex_flows_destroy(struct ibex_port *port)
{
	struct rte_flow *flow, *following;

	RTE_TAILQ_FOREACH_SAFE(flow, &ibex_eth_of(port)->flows, next, following)
		flow_free(port, flow);
	TAILQ_INIT(&ibex_eth_of(port)->flows);
	ibex_eth_of(port)->flow_count = 0;
}

static int
refused(struct rte_flow_error *error, int ret)
{
	const char *message = "the kernel refused: see the driver's log";

	if (ret == -EEXIST)
		message = "a rule with the same pattern and priority has other actions";
	return rte_flow_error_set(error, -ret, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL, message);
}

#define SURE_SIZE RTE_STR(IBEX_FLOW_TABLE_SURE_SIZE)
#define TABLE_IS_FULL \
	"this priority's table is full: it holds from " SURE_SIZE " entries of many masks " \
	"to 65536 of one; use fewer masks, or another priority"

/* Fill a zeroed flow, and reserve its entries of the adapter's tables. */
static int
flow_prepare(struct ibex_port *port, const struct rte_flow_attr *attr,
	     const struct rte_flow_item *items, const struct rte_flow_action *actions,
	     struct rte_flow *flow, struct rte_flow_error *error)
{
	int ret = ibex_flow_parse(port, attr, items, actions, flow, error);

	if (ret < 0)
		return ret;
	ret = ibex_flow_tables_reserve(port, &flow->request, flow->counts);
	if (ret == -ENOSPC)
		return rte_flow_error_set(error, ENOSPC, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr,
					  TABLE_IS_FULL);
	if (ret == -ENOMEM)
		return rte_flow_error_set(error, ENOMEM, RTE_FLOW_ERROR_TYPE_HANDLE, NULL,
					  "no memory for a rule");
	return ret < 0 ? refused(error, ret) : 0;
}

static int
flow_validate(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
	      const struct rte_flow_item *items, const struct rte_flow_action *actions,
	      struct rte_flow_error *error)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct rte_flow flow = {0};
	int ret = flow_prepare(port, attr, items, actions, &flow, error);

	if (ret == 0)
		ibex_flow_tables_release(port, &flow.request);
	return ret;
}

static struct rte_flow *
flow_create(struct rte_eth_dev *dev, const struct rte_flow_attr *attr,
	    const struct rte_flow_item *items, const struct rte_flow_action *actions,
	    struct rte_flow_error *error)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct rte_flow *flow = calloc(1, sizeof(*flow));
	int ret;

	if (flow == NULL) {
		rte_flow_error_set(error, ENOMEM, RTE_FLOW_ERROR_TYPE_HANDLE, NULL,
				   "no memory for a rule");
		return NULL;
	}
	if (flow_prepare(port, attr, items, actions, flow, error) < 0) {
		free(flow);
		return NULL;
	}
	ret = ibex_eth_of(port)->steering ? flow_install(port, flow) : 0;
	if (ret < 0) {
		flow_free(port, flow);
		refused(error, ret);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&ibex_eth_of(port)->flows, flow, next);
	ibex_eth_of(port)->flow_count++;
	return flow;
}

static int
flow_destroy(struct rte_eth_dev *dev, struct rte_flow *flow, struct rte_flow_error *error)
{
	if (flow == NULL)
		return rte_flow_error_set(error, EINVAL, RTE_FLOW_ERROR_TYPE_HANDLE, NULL,
					  "no rule is named");
	TAILQ_REMOVE(&ibex_eth_of(ibex_port_of(dev))->flows, flow, next);
	ibex_eth_of(ibex_port_of(dev))->flow_count--;
	flow_free(ibex_port_of(dev), flow);
	return 0;
}

static int
flow_flush(struct rte_eth_dev *dev, struct rte_flow_error *error __rte_unused)
{
	ibex_flows_destroy(ibex_port_of(dev));
	return 0;
}

static int
flow_query(struct rte_eth_dev *dev, struct rte_flow *flow, const struct rte_flow_action *action,
	   void *data, struct rte_flow_error *error)
{
	struct rte_flow_query_count *query = data;
	int ret;

	if (action->type != RTE_FLOW_ACTION_TYPE_COUNT || flow == NULL || !flow->counts)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, action,
					  "only a rule's count action can be queried");
	ret = counters_read(flow);
	if (ret < 0)
		return refused(error, PORT_ERROR(ibex_port_of(dev), -ret, "read a flow counter"));
	query->hits_set = 1;
	query->bytes_set = 1;
	query->hits = flow->total.packets;
	query->bytes = flow->total.bytes;
	if (query->reset)
		flow->total = (struct ibex_flow_count){0};
	return 0;
}

static int
flow_isolate(struct rte_eth_dev *dev, int set, struct rte_flow_error *error)
{
	struct ibex_port *port = ibex_port_of(dev);
	struct ibex_filter filter = ibex_eth_of(port)->filter;
	int ret;

	filter.isolated = set;
	ret = ibex_filter_change(port, &filter);
	return ret < 0 ? refused(error, ret) : 0;
}

int
ibex_flow_ops_get(struct rte_eth_dev *dev __rte_unused, const struct rte_flow_ops **ops)
{
	static const struct rte_flow_ops flow_ops = {
		.validate = flow_validate,
		.create = flow_create,
		.destroy = flow_destroy,
		.flush = flow_flush,
		.query = flow_query,
		.isolate = flow_isolate,
	};

	*ops = &flow_ops;
	return 0;
}
