/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The reply fields for a port's attributes. Most are named after the NodeInfo and PortInfo fields
 * in rdma-core's libibmad/fields.c.
 */

#include "cmd/port_fields.h"
#include "device/attributes.h"
#include "device/link.h"

#define INDEX_SIZE sizeof("-2147483648")

static void
add_node(struct ibmgmt_value *reply, const struct rte_ibmgmt_node_attr *node)
{
	ibmgmt_add_text(reply, "NodeDesc", "%s", node->description);
	ibmgmt_add_guid(reply, "NodeGuid", node->node_guid);
	ibmgmt_add_guid(reply, "SystemGuid", node->system_image_guid);
	if (node->vendor_id != 0)
		ibmgmt_add_hex(reply, "VendorId", node->vendor_id, 6);
	if (node->device_id != 0)
		ibmgmt_add_hex(reply, "DevId", node->device_id, 4);
	ibmgmt_add_hex(reply, "Revision", node->revision, 8);
	ibmgmt_add_uint(reply, "NumPorts", node->num_ports);
}

static void
add_link(struct ibmgmt_value *reply, const struct rte_ibmgmt_port_attr *attr)
{
	ibmgmt_add_guid(reply, "PortGuid", attr->port_guid);
	ibmgmt_add_text(reply, "LinkState", "%s", ibmgmt_state_name(attr->state));
	ibmgmt_add_text(reply, "PhysLinkState", "%s", ibmgmt_phys_state_name(attr->phys_state));
	if (attr->rate_mbps != 0) {
		ibmgmt_add_text(reply, "LinkWidthActive", "%uX", attr->lanes);
		ibmgmt_add_text(reply, "LinkSpeedActive", "%s", ibmgmt_speed_name(attr->speed));
		ibmgmt_add_uint(reply, "RateMbps", attr->rate_mbps);
	}
	ibmgmt_add_hex(reply, "CapMask", attr->cap_mask, 8);
	if (!attr->detailed)
		return;
	ibmgmt_add_hex(reply, "CapabilityMask2", attr->cap_mask2, 4);
	ibmgmt_add_uint(reply, "MtuCap", attr->max_mtu);
	ibmgmt_add_uint(reply, "NeighborMTU", attr->active_mtu);
	if (attr->max_message_size != 0)
		ibmgmt_add_uint(reply, "MaxMessageSize", attr->max_message_size);
	ibmgmt_add_uint(reply, "PkeyViolations", attr->pkey_violations);
	ibmgmt_add_uint(reply, "QkeyViolations", attr->qkey_violations);
}

static void
add_subnet(struct ibmgmt_value *reply, const struct rte_ibmgmt_port_attr *attr)
{
	ibmgmt_add_guid(reply, "GidPrefix", attr->gid_prefix);
	ibmgmt_add_uint(reply, "Lid", attr->lid);
	ibmgmt_add_uint(reply, "LMC", attr->lmc);
	ibmgmt_add_uint(reply, "SMLid", attr->sm_lid);
	ibmgmt_add_uint(reply, "SMSL", attr->sm_sl);
	if (attr->detailed) {
		ibmgmt_add_uint(reply, "DataVLs", attr->data_vls);
		ibmgmt_add_uint(reply, "SubnetTimeout", attr->subnet_timeout);
		ibmgmt_add_hex(reply, "InitReply", attr->init_type_reply, 2);
	}
	if (attr->state == RTE_IBMGMT_PORT_INIT)
		ibmgmt_add_text(
			reply, "Advice",
			"the link is up, but no subnet manager has configured it: start opensm");
}

void
ibmgmt_add_port_fields(struct ibmgmt_value *reply, const struct rte_ibmgmt_node_attr *node,
		       const struct rte_ibmgmt_port_attr *attr,
		       enum rte_ibmgmt_link_layer link_layer)
{
	add_node(reply, node);
	add_link(reply, attr);
	if (link_layer == RTE_IBMGMT_LINK_INFINIBAND)
		add_subnet(reply, attr);
}

void
ibmgmt_add_pkey_table(struct ibmgmt_value *reply, const uint16_t *pkeys, int count)
{
	struct ibmgmt_value *group = count >= 0 ? ibmgmt_add_group(reply, "PKeys") : NULL;
	char index[INDEX_SIZE];

	for (int i = 0; i < count; i++) {
		snprintf(index, sizeof(index), "%d", i);
		if (IBMGMT_PKEY_BASE(pkeys[i]) != 0)
			ibmgmt_add_hex(group, index, pkeys[i], 4);
	}
}

void
ibmgmt_add_gid_table(struct ibmgmt_value *reply, const struct rte_ibmgmt_gid *gids, int count)
{
	struct ibmgmt_value *group = count >= 0 ? ibmgmt_add_group(reply, "Gids") : NULL;
	char index[INDEX_SIZE];

	for (int i = 0; i < count; i++) {
		snprintf(index, sizeof(index), "%d", i);
		if (ibmgmt_gid_guid(&gids[i]) != 0)
			ibmgmt_add_gid(group, index, &gids[i]);
	}
}
