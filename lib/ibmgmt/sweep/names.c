/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Only the nodes that a sweep reports are asked for their descriptions. Of one that does not
 * answer, the SA may still know what the subnet manager last saw.
 */

#include <infiniband/umad_sa.h>

#include <rte_byteorder.h>

#include "sweep/sweep.h"

/* One attempt: names are not worth a long wait for a subnet manager that has gone. */
#define SA_ATTEMPTS 1

#define LINK_RECORD_FROM_LID (1U << 0)
#define LINK_RECORD_FROM_PORT (1U << 1)
#define NODE_RECORD_LID (1U << 0)

struct link_record {
	rte_be16_t from_lid;
	uint8_t from_port;
	uint8_t to_port;
	rte_be16_t to_lid;
};

struct node_record {
	rte_be16_t lid;
	uint16_t reserved;
	uint8_t node_info[40];
	uint8_t description[UMAD_LEN_SMP_DATA];
};

static void
ask_sa(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end, uint16_t attribute,
       uint64_t component_mask, const void *record, size_t size)
{
	struct rte_ibmgmt_mad_request request = {
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.attempts = SA_ATTEMPTS,
		.attribute = attribute,
		.component_mask = component_mask,
		.data = record,
		.size = size,
	};

	/* The window is for SMPs. */
	end->overdue = true;
	ibmgmt_sweep_send(sweep, end, &request);
}

static void
ask_node_record(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end)
{
	const struct node_record record = {.lid = rte_cpu_to_be_16(end->lid)};

	if (end->lid != 0)
		ask_sa(sweep, end, UMAD_SA_ATTR_NODE_REC, NODE_RECORD_LID, &record, sizeof(record));
}

static void
take_node_record(struct rte_ibmgmt_sweep *sweep __rte_unused, struct fabric_port *end,
		 const struct rte_ibmgmt_mad_reply *reply)
{
	const struct node_record *record = (const void *)reply->data;
	uint64_t guid;

	if (reply->size < sizeof(*record))
		return;
	/* The LID may have passed to another port since discovery. */
	guid = ibmgmt_field64(record->node_info, IB_NODE_PORT_GUID_F);
	if (end->reached && guid != end->guid)
		return;
	end->guid = guid;
	ibmgmt_node_desc_decode(record->description, end->node->description);
	end->node->named = true;
}

static const struct sweep_step node_record_step = {
	.attribute = "NodeRecord",
	.ask = ask_node_record,
	.answered = take_node_record,
};

static void
ask_link_record(struct rte_ibmgmt_sweep *sweep, struct fabric_port *stand_in)
{
	const struct link_record record = {
		.from_lid = rte_cpu_to_be_16(fabric_end_port(stand_in->peer)->lid),
		.from_port = stand_in->peer->num,
	};

	if (record.from_lid != 0)
		ask_sa(sweep, stand_in, UMAD_SA_ATTR_LINK_REC,
		       LINK_RECORD_FROM_LID | LINK_RECORD_FROM_PORT, &record, sizeof(record));
}

static void
take_link_record(struct rte_ibmgmt_sweep *sweep, struct fabric_port *stand_in,
		 const struct rte_ibmgmt_mad_reply *reply)
{
	const struct link_record *record = (const void *)reply->data;

	if (reply->size < sizeof(*record))
		return;
	stand_in->lid = rte_be_to_cpu_16(record->to_lid);
	stand_in->num = record->to_port;
	ibmgmt_sweep_queue(sweep, stand_in, &node_record_step);
}

static const struct sweep_step link_record_step = {
	.attribute = "LinkRecord",
	.ask = ask_link_record,
	.answered = take_link_record,
};

static void
ask_description(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end)
{
	ibmgmt_sweep_send_smp(sweep, end, UMAD_SM_ATTR_NODE_DESC, 0);
}

static void
take_description(struct rte_ibmgmt_sweep *sweep __rte_unused, struct fabric_port *end,
		 const struct rte_ibmgmt_mad_reply *reply)
{
	ibmgmt_node_desc_decode(reply->data, end->node->description);
	end->node->named = true;
}

static void
miss_description(struct rte_ibmgmt_sweep *sweep, struct fabric_port *end,
		 const struct fabric_fault *fault __rte_unused)
{
	ibmgmt_sweep_queue(sweep, end, &node_record_step);
}

static const struct sweep_step description_step = {
	.attribute = "NodeDescription",
	.ask = ask_description,
	.answered = take_description,
	.failed = miss_description,
};

static void
name_node(struct rte_ibmgmt_sweep *sweep, struct fabric_port *port)
{
	struct fabric_port *end = fabric_end_port(port);

	if (end->node->named || end->asked_name)
		return;
	end->asked_name = true;
	ibmgmt_sweep_queue(sweep, end, end->reached ? &description_step : &link_record_step);
}

void
ibmgmt_sweep_name_findings(struct rte_ibmgmt_sweep *sweep)
{
	for (unsigned int i = 0; i < sweep->draft.count; i++) {
		struct fabric_port *port = sweep->draft.items[i].port;

		name_node(sweep, port);
		if (port->peer != NULL)
			name_node(sweep, port->peer);
	}
}
