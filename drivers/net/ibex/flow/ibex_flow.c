/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The rte_flow operations, and the start and stop of a port's steering. */

#include <stdlib.h>

#include <rte_flow_driver.h>
#include <rte_malloc.h>
#include <rte_tailq.h>

#include "ibex_flow.h"

#define MIN_CAPACITY RTE_STR(IBEX_FLOW_TABLE_MIN_CAPACITY)
#define TABLE_IS_FULL \
	"this priority's table is full: it holds from " MIN_CAPACITY " entries of many masks " \
	"to 65536 of one; use fewer masks, or another priority"

/*
 * Add what the hardware has counted since the last call. The total survives the hardware counters,
 * which a stop destroys. If the device has failed, the total keeps its last value.
 */
static int
flow_update_count(struct rte_flow *flow)
{
	struct ibex_flow_count now;
	int ret;

	if (!flow->rule.count || flow->handle.nb_flows == 0)
		return 0;
	ret = ibex_flow_verbs_read_count(&flow->handle, &now);
	if (ret != 0)
		return ret;
	flow->total.packets += now.packets - flow->last_read.packets;
	flow->total.bytes += now.bytes - flow->last_read.bytes;
	flow->last_read = now;
	return 0;
}

static int
flow_install(struct ibex_port *port, struct rte_flow *flow)
{
	for (uint16_t i = 0; i < flow->rss.reta_size; i++) {
		if (flow->rss.reta[i] >= port->data->nb_rx_queues) {
			PORT_LOG(ERR, port,
				 "a flow rule leads to Rx queue %u, which is no longer "
				 "configured: destroy the rule",
				 flow->rss.reta[i]);
			return -EINVAL;
		}
	}
	flow->last_read = (struct ibex_flow_count){0};
	return ibex_flow_verbs_install(port, &flow->rule, &flow->handle);
}

static void
flow_free(struct ibex_port *port, struct rte_flow *flow)
{
	ibex_flow_verbs_remove(&flow->handle);
	ibex_flow_verbs_release(port, &flow->rule);
	free(flow);
}

static void
free_all_flows(struct ibex_port *port)
{
	struct ibex_steering *steering = port->steering;
	struct rte_flow *flow, *next_flow;

	RTE_TAILQ_FOREACH_SAFE(flow, &steering->flows, next, next_flow)
		flow_free(port, flow);
	TAILQ_INIT(&steering->flows);
	steering->nb_flows = 0;
}

int
ibex_steering_open(struct ibex_port *port, int (*reinstall_default_rules)(struct ibex_port *port))
{
	port->steering = rte_zmalloc("ibex_steering", sizeof(*port->steering), 0);
	if (port->steering == NULL)
		return PORT_NO_MEMORY(port, "a port");
	port->steering->reinstall_default_rules = reinstall_default_rules;
	TAILQ_INIT(&port->steering->flows);
	ibex_rss_init(port);
	return 0;
}

void
ibex_steering_close(struct ibex_port *port)
{
	free_all_flows(port);
	rte_free(port->steering);
	port->steering = NULL;
}

int
ibex_steering_start(struct ibex_port *port)
{
	struct ibex_steering *steering = port->steering;
	struct rte_flow *flow = TAILQ_FIRST(&steering->flows);
	int ret = ibex_flow_verbs_start(port);

	steering->started = true;
	/* Ports on one function each get a copy of a frame only if their priorities are equal. */
	steering->alt_priority = false;
	/* The application's rules go in first, so that no packet slips past a rule that drops. */
	for (; flow != NULL && ret == 0; flow = TAILQ_NEXT(flow, next))
		ret = flow_install(port, flow);
	if (ret == 0)
		ret = steering->reinstall_default_rules(port);
	if (ret < 0)
		ibex_steering_stop(port);
	return ret;
}

void
ibex_steering_stop(struct ibex_port *port)
{
	struct ibex_steering *steering = port->steering;
	struct rte_flow *flow;

	steering->started = false;
	/* This cannot fail: it only removes rules, whose size has been checked before. */
	steering->reinstall_default_rules(port);
	TAILQ_FOREACH(flow, &steering->flows, next) {
		flow_update_count(flow);
		ibex_flow_verbs_remove(&flow->handle);
	}
	ibex_flow_verbs_stop(port);
}

/* Turn a negative errno from the back end into an rte_flow error. */
static int
backend_error(struct rte_flow_error *error, int ret)
{
	const char *message = "the kernel refused: see the driver's log";

	if (ret == -EEXIST)
		message = "a rule with the same pattern and priority has other actions";
	return rte_flow_error_set(error, -ret, RTE_FLOW_ERROR_TYPE_UNSPECIFIED, NULL, message);
}

static int
flow_parse(const struct ibex_port *port, const struct rte_flow_attr *attr,
	   const struct rte_flow_item *items, const struct rte_flow_action *actions,
	   struct rte_flow *flow, struct rte_flow_error *error)
{
	struct ibex_flow_parser parser = {port, flow, .error = error,
					  .cause_type = RTE_FLOW_ERROR_TYPE_UNSPECIFIED};
	int ret;

	if (attr == NULL || items == NULL || actions == NULL)
		return ibex_flow_error(&parser, EINVAL,
				       "a rule needs attributes, a pattern and actions");
	if (port->steering->nb_flows == IBEX_MAX_FLOWS)
		return ibex_flow_error(&parser, ENOSPC,
				       "a port holds %u rules: destroy some, or use masks",
				       IBEX_MAX_FLOWS);
	flow->rule.rss = &flow->rss;
	ret = ibex_flow_parse_attributes(&parser, attr);
	if (ret == 0)
		ret = ibex_flow_parse_pattern(&parser, items);
	if (ret == 0)
		ret = ibex_flow_parse_actions(&parser, actions);
	return ret < 0 ? ret : ibex_flow_check_tunnel(&parser, items);
}

/* Fill in a zeroed flow, and reserve its entries in the flow tables. */
static int
flow_prepare(struct ibex_port *port, const struct rte_flow_attr *attr,
	     const struct rte_flow_item *items, const struct rte_flow_action *actions,
	     struct rte_flow *flow, struct rte_flow_error *error)
{
	int ret = flow_parse(port, attr, items, actions, flow, error);

	if (ret < 0)
		return ret;
	ret = ibex_flow_verbs_reserve(port, &flow->rule);
	if (ret == -ENOSPC)
		return rte_flow_error_set(error, ENOSPC, RTE_FLOW_ERROR_TYPE_ATTR_PRIORITY, attr,
					  TABLE_IS_FULL);
	if (ret == -ENOMEM)
		return rte_flow_error_set(error, ENOMEM, RTE_FLOW_ERROR_TYPE_HANDLE, NULL,
					  "no memory for a rule");
	return ret < 0 ? backend_error(error, ret) : 0;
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
		ibex_flow_verbs_release(port, &flow.rule);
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
	ret = port->steering->started ? flow_install(port, flow) : 0;
	if (ret < 0) {
		flow_free(port, flow);
		backend_error(error, ret);
		return NULL;
	}
	TAILQ_INSERT_TAIL(&port->steering->flows, flow, next);
	port->steering->nb_flows++;
	return flow;
}

static int
flow_destroy(struct rte_eth_dev *dev, struct rte_flow *flow, struct rte_flow_error *error)
{
	struct ibex_port *port = ibex_port_of(dev);

	if (flow == NULL)
		return rte_flow_error_set(error, EINVAL, RTE_FLOW_ERROR_TYPE_HANDLE, NULL,
					  "no rule is named");
	TAILQ_REMOVE(&port->steering->flows, flow, next);
	port->steering->nb_flows--;
	flow_free(port, flow);
	return 0;
}

static int
flow_flush(struct rte_eth_dev *dev, struct rte_flow_error *error __rte_unused)
{
	free_all_flows(ibex_port_of(dev));
	return 0;
}

static int
flow_query(struct rte_eth_dev *dev, struct rte_flow *flow, const struct rte_flow_action *action,
	   void *data, struct rte_flow_error *error)
{
	struct rte_flow_query_count *query = data;
	int ret;

	if (action->type != RTE_FLOW_ACTION_TYPE_COUNT || flow == NULL || !flow->rule.count)
		return rte_flow_error_set(error, ENOTSUP, RTE_FLOW_ERROR_TYPE_ACTION, action,
					  "only a rule's count action can be queried");
	ret = flow_update_count(flow);
	if (ret < 0)
		return backend_error(error,
				     PORT_ERROR(ibex_port_of(dev), -ret, "read a flow counter"));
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
	struct ibex_steering *steering = port->steering;
	const bool was_isolated = steering->isolated;
	int ret;

	pthread_mutex_lock(&port->queues_lock);
	steering->isolated = set;
	ret = steering->reinstall_default_rules(port);
	if (ret < 0)
		steering->isolated = was_isolated;
	pthread_mutex_unlock(&port->queues_lock);
	return ret < 0 ? backend_error(error, ret) : 0;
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
