/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Allocation, lookup and traversal of the topology graph. */

#include <search.h>
#include <stdlib.h>

#include "sweep/fabric.h"

static int
compare_guids(const void *a, const void *b)
{
	const uint64_t *first = a, *second = b;

	return (*first > *second) - (*first < *second);
}

struct fabric *
ibmgmt_fabric_create(void)
{
	struct fabric *fabric = calloc(1, sizeof(*fabric));

	if (fabric != NULL)
		STAILQ_INIT(&fabric->nodes);
	return fabric;
}

void
ibmgmt_fabric_destroy(struct fabric *fabric)
{
	struct fabric_node *node, *following;

	if (fabric == NULL)
		return;
	for (node = STAILQ_FIRST(&fabric->nodes); node != NULL; node = following) {
		following = STAILQ_NEXT(node, next);
		/* Placeholders are not in the tree. tdestroy() frees all other nodes. */
		if (node->type == 0)
			free(node);
	}
	tdestroy(fabric->by_guid, free);
	free(fabric);
}

struct fabric_node *
ibmgmt_fabric_add(struct fabric *fabric, const struct rte_ibmgmt_node_attr *attr)
{
	struct fabric_node *node =
		calloc(1, sizeof(*node) + (attr->num_ports + 1) * sizeof(node->ports[0]));

	if (node == NULL)
		return NULL;
	node->guid = attr->node_guid;
	node->vendor_id = attr->vendor_id;
	node->type = attr->node_type;
	node->num_ports = attr->num_ports;
	if (node->type != 0 && tsearch(node, &fabric->by_guid, compare_guids) == NULL) {
		free(node);
		return NULL;
	}
	for (unsigned int num = 0; num <= node->num_ports; num++) {
		node->ports[num].node = node;
		node->ports[num].num = num;
	}
	STAILQ_INSERT_TAIL(&fabric->nodes, node, next);
	if (node->type == IBMGMT_NODE_SWITCH)
		fabric->switches++;
	else if (node->type != 0)
		fabric->adapters++;
	return node;
}

struct fabric_node *
ibmgmt_fabric_find(const struct fabric *fabric, uint64_t guid)
{
	struct fabric_node **found = tfind(&guid, &fabric->by_guid, compare_guids);

	return found != NULL ? *found : NULL;
}

struct fabric_port *
ibmgmt_fabric_next_port(const struct fabric *fabric, struct fabric_port *port)
{
	struct fabric_node *node;

	if (port != NULL && port < &port->node->ports[port->node->num_ports])
		return port + 1;
	node = port == NULL ? STAILQ_FIRST(&fabric->nodes) : STAILQ_NEXT(port->node, next);
	return node != NULL ? node->ports : NULL;
}

void
ibmgmt_fabric_route(struct fabric_port *port, struct rte_ibmgmt_dest *dest)
{
	const struct fabric_port *end = fabric_end_port(port);

	/* Follow the `via` links back to the local port, filling the route from its end. */
	dest->hops = end->hops;
	for (; end->via != NULL; end = fabric_end_port(end->via))
		dest->route[end->hops - 1] = end->via->num;
}
