/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The commands that change a vport: a function's own, or for a PF that of one of its VFs. */

#include <linux/if_link.h>

#include "device/fw/hca.h"

#define NIC_GIVEN(name) \
	command_get(command, IFC_FIELD(modify_nic_vport_context_in, field_select.name))
#define NIC_FIELD(name) IFC_FIELD(modify_nic_vport_context_in, nic_vport_context.name)
#define NIC(name) command_get(command, NIC_FIELD(name))
#define HCA(name) \
	command_get(command, IFC_FIELD(modify_hca_vport_context_in, hca_vport_context.name))
#define ESW(name) command_get(command, IFC_FIELD(modify_esw_vport_context_in, name))

#define MAC_START 2 /* an address is the last six of eight bytes */

/* The PF then reads the vport's lists, and changes the e-switch: see esw_vport_change_handler(). */
static void
report_change(const struct lab_device *device)
{
	struct nic_vport *vport = nic_vport_of(device);
	uint8_t data[IFC_BYTES(comp_event)] = {0};
	const struct vport_change_event event = {
		.vport = htobe16(lab_is_vf(device) ? device->vf.number + 1 : 0)};

	if (!vport->reports_change)
		return;
	vport->reports_change = false;
	memcpy(data, &event, sizeof(event));
	eq_post(hca_of(lab_parent(device)), MLX5_EVENT_TYPE_NIC_VPORT_CHANGE, 0, data);
}

static void
read_mac(const struct command *command, struct field field, uint8_t mac[ETH_ALEN])
{
	command_read(command, field_item(field, 8, MAC_START), mac, ETH_ALEN);
}

/* Nothing reads the list of VLANs. mlx5e puts its netdev's own address first in the unicast list.
 */
static enum status
set_address_list(struct command *command)
{
	const unsigned int type = NIC(allowed_list_type), count = NIC(allowed_list_size);
	struct nic_vport *vport = nic_vport_of(command->device);
	const bool unicast = type == MLX5_NVPRT_LIST_TYPE_UC;
	struct address_list *list = unicast ? &vport->unicast : &vport->multicast;

	if (type == MLX5_NVPRT_LIST_TYPE_VLAN)
		return MLX5_CMD_STAT_OK;
	if (count > 1u << (unicast ? LOG_MAX_UNICAST_ADDRESSES : LOG_MAX_MULTICAST_ADDRESSES))
		return REFUSE(command, BAD_PARAM, "the list of addresses is too long");
	list->count = count;
	for (unsigned int i = 0; i < count; i++)
		list->macs[i] =
			command_get(command, field_item(NIC_FIELD(current_uc_mac_address), 64, i));
	if (unicast && count > 0)
		read_mac(command, NIC_FIELD(current_uc_mac_address), command->device->vport.mac);
	report_change(command->device);
	return MLX5_CMD_STAT_OK;
}

enum status
modify_nic_vport_context(struct command *command)
{
	struct lab_device *device = command->device;
	struct lab_vport *vport = &device->vport;

	if ((NIC_GIVEN(permanent_address) || NIC_GIVEN(node_guid)) &&
	    command->firmware == hca_of(device))
		return REFUSE(command, BAD_PARAM, "only its PF gives a function an address");
	if (NIC_GIVEN(permanent_address)) {
		read_mac(command, NIC_FIELD(permanent_address), vport->permanent_mac);
		memcpy(device->vf.mac, vport->permanent_mac, ETH_ALEN);
	}
	if (NIC_GIVEN(node_guid))
		device->guid = device->vf.node_guid = NIC(node_guid);
	if (NIC_GIVEN(mtu) && !device->model.infiniband)
		vport->mtu = (int)NIC(mtu) - HARDWARE_MTU_OVERHEAD;
	/* Linux switches unicast and multicast loopback together. */
	if (NIC_GIVEN(disable_uc_local_lb))
		vport->local_loopback = !NIC(disable_uc_local_lb);
	if (NIC_GIVEN(roce_en))
		nic_vport_of(device)->roce_enabled = NIC(roce_en);
	if (NIC_GIVEN(change_event))
		nic_vport_of(device)->reports_change = NIC(arm_change_event);
	if (NIC_GIVEN(promisc)) {
		vport->promiscuous = NIC(promisc_all);
		vport->all_multicast = NIC(promisc_mc);
		report_change(device);
	}
	return NIC_GIVEN(addresses_list) ? set_address_list(command) : MLX5_CMD_STAT_OK;
}

static enum status
set_link_state(struct command *command, unsigned int state)
{
	static const uint8_t states[] = {[MLX5_VPORT_ADMIN_STATE_DOWN] = IFLA_VF_LINK_STATE_DISABLE,
					 [MLX5_VPORT_ADMIN_STATE_UP] = IFLA_VF_LINK_STATE_ENABLE,
					 [MLX5_VPORT_ADMIN_STATE_AUTO] = IFLA_VF_LINK_STATE_AUTO};

	if (state >= ARRAY_SIZE(states))
		return REFUSE(command, BAD_PARAM, "there is no such state");
	if (lab_is_vf(command->device)) {
		command->device->vf.link = states[state];
		link_update();
	}
	return MLX5_CMD_STAT_OK;
}

enum status
modify_vport_state(struct command *command)
{
	return set_link_state(command,
			      command_get(command, IFC_FIELD(modify_vport_state_in, admin_state)));
}

enum status
modify_hca_vport_context(struct command *command)
{
	const uint32_t given = HCA(field_select), changed = HCA(cap_mask1_field_select);
	struct lab_device *device = command->device;

	if (!device->model.infiniband)
		return MLX5_CMD_STAT_BAD_OP_ERR;
	if (given != 0 && command->firmware == hca_of(device))
		return REFUSE(command, BAD_PARAM,
			      "only its PF gives a function GUIDs and a policy");
	if (given & MLX5_HCA_VPORT_SEL_NODE_GUID)
		device->guid = device->vf.node_guid = HCA(node_guid);
	if (given & MLX5_HCA_VPORT_SEL_PORT_GUID)
		device->port.guids[0] = device->vf.port_guid = HCA(port_guid);
	if (((device->port.cap_mask ^ HCA(cap_mask1)) & changed) != 0) {
		device->port.cap_mask =
			(device->port.cap_mask & ~changed) | (HCA(cap_mask1) & changed);
		if (!lab_is_vf(device))
			sma_report_local_change(node_of(device), false);
	}
	return given & MLX5_HCA_VPORT_SEL_STATE_POLICY ?
		       set_link_state(command, HCA(vport_state_policy)) :
		       MLX5_CMD_STAT_OK;
}

/* Linux's legacy mode switches insertion and stripping together: see modify_esw_vport_cvlan(). */
enum status
modify_esw_vport_context(struct command *command)
{
	const bool inserts = ESW(esw_vport_context.vport_cvlan_insert) != 0;

	if (!ESW(field_select.vport_cvlan_insert))
		return MLX5_CMD_STAT_OK;
	if (inserts != ESW(esw_vport_context.vport_cvlan_strip))
		return NOT_MODELLED(command, "a VLAN that is only inserted, or only stripped");
	command->device->vf.vlan = inserts ? ESW(esw_vport_context.cvlan_id) : 0;
	command->device->vf.qos = inserts ? ESW(esw_vport_context.cvlan_pcp) : 0;
	return MLX5_CMD_STAT_OK;
}
