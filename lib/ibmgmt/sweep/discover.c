/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Discovery, breadth first by directed routes. It costs one PortInfo for each port and one NodeInfo
 * for each cable.
 */

#include "device/link.h"
#include "sweep/sweep.h"

static const struct sweep_step port_info_step, fdr10_step, peer_step;

static void
ask_port_info(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	ibmgmt_sweep_send_smp(sweep, port, UMAD_SM_ATTR_PORT_INFO, port->num);
}

/* A switch's port 0 goes first, because it says how to read the others. */
static void
explore_switch(struct rte_ibmgmt_sweep *sweep, struct fabric_node *node)
{
	for (unsigned int num = 1; num <= node->num_ports; num++)
		ibmgmt_sweep_queue(sweep, &node->ports[num], &port_info_step);
}

/* Of all adapters, only the one that sends an SMP passes it on. */
static void
follow_cable(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	if (port->peer == NULL && (fabric_on_switch(port) || port->via == NULL))
		ibmgmt_sweep_queue(sweep, port, &peer_step);
}

static void
take_end_port(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port, const uint8_t *port_info)
{
	const unsigned int state = ibmgmt_field(port_info, IB_PORT_STATE_F);
	const char *name = sweep->port->info.name;

	port->caps = ibmgmt_port_caps_decode(port_info);
	port->has_caps = true;
	port->lid = ibmgmt_field(port_info, IB_PORT_LID_F);
	/* A base port 0 has no state to speak of. */
	port->configured = ibmgmt_lid_is_assigned(port->lid) &&
			   (fabric_on_switch(port) || state >= RTE_IBMGMT_PORT_ACTIVE);
	if (port->configured || port->via != NULL)
		return;
	if (state == RTE_IBMGMT_PORT_DOWN)
		ibmgmt_sweep_fail(sweep, -ENETDOWN, "%s is down: check its cable", name);
	else
		ibmgmt_sweep_fail(sweep, -ENETDOWN,
				  "no subnet manager has configured %s: start opensm", name);
}

static void
take_port_info(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
	       const struct rte_ibmgmt_mad_reply *reply)
{
	const struct fabric_port *end = fabric_end_port(port);

	if (port == end)
		take_end_port(sweep, port, reply->data);
	if (port->num == 0) {
		explore_switch(sweep, port->node);
		return;
	}
	port->state = ibmgmt_field(reply->data, IB_PORT_STATE_F);
	if (port->state <= RTE_IBMGMT_PORT_DOWN)
		return;
	ibmgmt_link_decode(reply->data, end->caps, &port->link);
	port->has_link = end->has_caps;
	if (port->has_link && ibmgmt_link_may_be_fdr10(&port->link, port->node->vendor_id))
		ibmgmt_sweep_queue(sweep, port, &fdr10_step);
	else
		follow_cable(sweep, port);
}

static void
miss_port_info(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
	       const struct fabric_fault *fault)
{
	struct fabric_port *end = fabric_end_port(port);

	fabric_note_fault(&end->discovery_fault, fault->attribute, fault->result);
	if (port->num == 0)
		explore_switch(sweep, port->node);
}

static const struct sweep_step port_info_step = {
	.attribute = "PortInfo",
	.ask = ask_port_info,
	.answered = take_port_info,
	.failed = miss_port_info,
	.asks_port = true,
};

static void
ask_fdr10(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	ibmgmt_sweep_send_smp(sweep, port, UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, port->num);
}

static void
take_fdr10(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
	   const struct rte_ibmgmt_mad_reply *reply)
{
	ibmgmt_link_add_fdr10(reply->data, &port->link);
	follow_cable(sweep, port);
}

/* Older devices refuse the attribute, or ignore it. */
static void
miss_fdr10(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
	   const struct fabric_fault *fault __rte_unused)
{
	follow_cable(sweep, port);
}

static const struct sweep_step fdr10_step = {
	.attribute = "MlnxExtPortInfo",
	.ask = ask_fdr10,
	.answered = take_fdr10,
	.failed = miss_fdr10,
};

/* Find the port by which an SMP entered a node, and add the node if it is new. */
static int
find_entry(struct rte_ibmgmt_sweep *sweep, const uint8_t *node_info, bool over_cable,
	   struct fabric_port **entry)
{
	const unsigned int num = ibmgmt_field(node_info, IB_NODE_LOCAL_PORT_F);
	struct rte_ibmgmt_node_attr attr = {0};
	struct fabric_node *node;

	ibmgmt_node_info_decode(node_info, &attr);
	if (attr.node_type < IBMGMT_NODE_ADAPTER || attr.node_type > IBMGMT_NODE_ROUTER ||
	    num > attr.num_ports || attr.num_ports == RTE_IBMGMT_PERF_ALL_PORTS ||
	    (num == 0 && (over_cable || attr.node_type != IBMGMT_NODE_SWITCH)))
		return -EPROTO;
	node = ibmgmt_fabric_find(sweep->growing, attr.node_guid);
	if (node == NULL)
		node = ibmgmt_fabric_add(sweep->growing, &attr);
	if (node == NULL) {
		ibmgmt_sweep_fail(sweep, -ENOMEM, "out of memory");
		return -ENOMEM;
	}
	if (node->type != attr.node_type || node->num_ports != attr.num_ports)
		return -ENOTUNIQ;
	node->pkey_table_size = ibmgmt_field(node_info, IB_NODE_PARTITION_CAP_F);
	*entry = &node->ports[num];
	return 0;
}

static void
reach(struct rte_ibmgmt_sweep *sweep, struct fabric_port *entry, struct fabric_port *via,
      const uint8_t *node_info)
{
	struct fabric_port *end = fabric_end_port(entry);

	if (end->reached)
		return;
	end->reached = true;
	end->via = via;
	end->hops = via != NULL ? fabric_end_port(via)->hops + 1 : 0;
	end->guid = ibmgmt_field64(node_info, IB_NODE_PORT_GUID_F);
	ibmgmt_sweep_queue(sweep, end, &port_info_step);
}

static void
miss_peer(struct rte_ibmgmt_sweep *sweep __rte_unused, struct fabric_port *port,
	  const struct fabric_fault *fault)
{
	port->peer_fault = *fault;
}

static void
ask_peer(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	struct rte_ibmgmt_mad_request request = {
		.mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
		.attribute = UMAD_SM_ATTR_NODE_INFO,
	};

	/* The cable may have been followed from its other end meanwhile. */
	if (port->peer != NULL)
		return;
	ibmgmt_fabric_route(port, &request.dest);
	if (request.dest.hops == RTE_IBMGMT_MAX_HOPS) {
		fabric_note_fault(&port->peer_fault, peer_step.attribute, -EMLINK);
		return;
	}
	request.dest.route[request.dest.hops++] = port->num;
	ibmgmt_sweep_send(sweep, port, &request);
}

static void
take_peer(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
	  const struct rte_ibmgmt_mad_reply *reply)
{
	struct fabric_port *entry;
	int ret;

	if (port->peer != NULL)
		return;
	ret = find_entry(sweep, reply->data, true, &entry);
	if (ret == 0 && entry->peer != NULL)
		ret = -ENOTUNIQ;
	if (ret != 0) {
		fabric_note_fault(&port->peer_fault, peer_step.attribute, ret);
		return;
	}
	port->peer = entry;
	entry->peer = port;
	sweep->growing->links++;
	reach(sweep, entry, port, reply->data);
}

static const struct sweep_step peer_step = {
	.attribute = "NodeInfo",
	.ask = ask_peer,
	.answered = take_peer,
	.failed = miss_peer,
};

static void
ask_own_node(struct rte_ibmgmt_sweep *sweep, struct fabric_port *origin)
{
	ibmgmt_sweep_send_smp(sweep, origin, UMAD_SM_ATTR_NODE_INFO, 0);
}

static void
miss_own_node(struct rte_ibmgmt_sweep *sweep, struct fabric_port *origin __rte_unused,
	      const struct fabric_fault *fault)
{
	ibmgmt_sweep_fail(sweep, fault->result,
			  "%s does not answer its own SMPs: set the fabric's M_Key, or sweep from a"
			  " physical function",
			  sweep->port->info.name);
}

static void
take_own_node(struct rte_ibmgmt_sweep *sweep, struct fabric_port *origin __rte_unused,
	      const struct rte_ibmgmt_mad_reply *reply)
{
	struct fabric_port *entry;
	const int ret = find_entry(sweep, reply->data, false, &entry);

	if (ret == 0)
		reach(sweep, entry, NULL, reply->data);
	else
		ibmgmt_sweep_fail(sweep, ret, "the NodeInfo of %s makes no sense",
				  sweep->port->info.name);
}

static const struct sweep_step own_node_step = {
	.attribute = "NodeInfo",
	.ask = ask_own_node,
	.answered = take_own_node,
	.failed = miss_own_node,
};

void
ibmgmt_sweep_discover(struct rte_ibmgmt_sweep *sweep)
{
	sweep->growing = ibmgmt_fabric_create();
	if (sweep->growing == NULL)
		ibmgmt_sweep_fail(sweep, -ENOMEM, "out of memory");
	else
		ibmgmt_sweep_queue(sweep, &sweep->origin, &own_node_step);
}

/* Give the unknown end of a cable a node of its own, which can be named and reported. */
static int
add_stand_in(struct fabric *fabric, struct fabric_port *port)
{
	struct fabric_node *node = ibmgmt_fabric_add(fabric, &(struct rte_ibmgmt_node_attr){0});

	if (node == NULL)
		return -ENOMEM;
	port->peer = node->ports;
	port->peer->peer = port;
	port->peer->discovery_fault = port->peer_fault;
	return 0;
}

static void
inherit_traffic(struct fabric_node *node, const struct fabric *earlier)
{
	const struct fabric_node *same = ibmgmt_fabric_find(earlier, node->guid);

	if (same != NULL && same->num_ports == node->num_ports)
		for (unsigned int num = 1; num <= node->num_ports; num++)
			node->ports[num].traffic = same->ports[num].traffic;
}

/* A node may keep its LID and its state while every link towards it waits to be activated. */
static void
mark_connected(struct fabric *fabric)
{
	STAILQ_HEAD(, fabric_port) ends = STAILQ_HEAD_INITIALIZER(ends);
	struct fabric_port *end = STAILQ_FIRST(&fabric->nodes)->ports;

	while (!end->reached || end->via != NULL)
		end++;
	end->connected = true;
	STAILQ_INSERT_TAIL(&ends, end, next);
	STAILQ_FOREACH(end, &ends, next) {
		const unsigned int last = fabric_on_switch(end) ? end->node->num_ports : end->num;

		for (unsigned int num = end->num; num <= last; num++) {
			const struct fabric_port *port = &end->node->ports[num];
			struct fabric_port *far;

			if (port->peer == NULL || fabric_awaits_activation(port) ||
			    fabric_awaits_activation(port->peer))
				continue;
			far = fabric_end_port(port->peer);
			if (!far->connected)
				STAILQ_INSERT_TAIL(&ends, far, next);
			far->connected = true;
		}
	}
}

void
ibmgmt_sweep_adopt_topology(struct rte_ibmgmt_sweep *sweep)
{
	struct fabric *earlier = sweep->fabric;
	struct fabric_port *port;

	sweep->fabric = sweep->growing;
	sweep->growing = NULL;
	mark_connected(sweep->fabric);
	FABRIC_FOREACH_PORT(port, sweep->fabric) {
		if (port->num == 0 && earlier != NULL)
			inherit_traffic(port->node, earlier);
		if (port->peer == NULL && port->peer_fault.result != 0 &&
		    add_stand_in(sweep->fabric, port) != 0)
			ibmgmt_sweep_fail(sweep, -ENOMEM, "out of memory");
	}
	ibmgmt_fabric_destroy(earlier);
}

/*
 * Checking a known topology. PerfMgt goes to a LID and its answer names no port, so counters would
 * be put on the wrong node once the subnet manager has given that LID to another.
 */

static void
ask_guid(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end)
{
	struct rte_ibmgmt_mad_request request = {
		.dest.lid = end->lid,
		.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
		.attribute = UMAD_SM_ATTR_NODE_INFO,
	};

	if (!sweep->must_discover)
		ibmgmt_sweep_send(sweep, end, &request);
}

static void
take_guid(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end,
	  const struct rte_ibmgmt_mad_reply *reply)
{
	if (ibmgmt_field64(reply->data, IB_NODE_PORT_GUID_F) == end->guid)
		return;
	sweep->must_discover = true;
	/* The last samples may be the other node's, and would give false rates. */
	for (unsigned int num = 0; num <= end->node->num_ports; num++)
		end->node->ports[num].traffic = (struct fabric_traffic){0};
}

static const struct sweep_step guid_step = {
	.attribute = "NodeInfo",
	.ask = ask_guid,
	.answered = take_guid,
	.failed = ibmgmt_sweep_miss_counters,
};

static void
check_guid(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end)
{
	if (!end->configured || end->asked_guid)
		return;
	end->asked_guid = true;
	ibmgmt_sweep_queue(sweep, end, &guid_step);
}

/* The SMP takes a directed route, since a switch counts a packet to an unused LID as an error. */
static void
ask_lid(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	if (!sweep->must_discover)
		ibmgmt_sweep_send_smp(sweep, port, UMAD_SM_ATTR_PORT_INFO, port->num);
}

static void
take_lid(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
	 const struct rte_ibmgmt_mad_reply *reply)
{
	if ((port->reached && ibmgmt_field(reply->data, IB_PORT_LID_F) != port->lid) ||
	    (port->num != 0 && ibmgmt_field(reply->data, IB_PORT_STATE_F) != port->state))
		sweep->must_discover = true;
}

/* The route may be broken while the subnet manager has found another way to the node. */
static void
miss_lid(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port,
	 const struct fabric_fault *fault __rte_unused)
{
	check_guid(sweep, port);
}

static const struct sweep_step lid_step = {
	.attribute = "PortInfo",
	.ask = ask_lid,
	.answered = take_lid,
	.failed = miss_lid,
};

void
ibmgmt_sweep_check_lids(struct rte_ibmgmt_sweep *sweep)
{
	struct fabric_port *port;

	FABRIC_FOREACH_PORT(port, sweep->fabric) {
		port->asked_guid = false;
		port->counter_fault.result = 0;
		if (port->has_caps || fabric_awaits_activation(port))
			ibmgmt_sweep_queue(sweep, port, &lid_step);
	}
}

/* An adapter that has taken another's place may have its LID too. */
void
ibmgmt_sweep_check_guids(struct rte_ibmgmt_sweep *sweep)
{
	for (unsigned int i = 0; i < sweep->draft.count; i++)
		check_guid(sweep, fabric_end_port(sweep->draft.items[i].port));
}
