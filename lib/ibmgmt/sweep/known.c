/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Checking a known topology. PerfMgt goes to a LID and its answer names no port, so counters would
 * be put on the wrong node once the subnet manager has given that LID to another.
 */

#include "sweep/sweep.h"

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
