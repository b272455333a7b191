/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The verbs queries of a device, a port and a GID. */

#include <endian.h>
#include <string.h>

#include "kernel/uverbs/uverbs.h"
#include "lab/planes.h"

#define RAW_PACKET_ONLY (1u << IBV_QPT_RAW_PACKET)

static struct ib_uverbs_query_device_resp
describe_device(const struct lab_device *device)
{
	const struct lab_model *model = &device->model;
	const uint16_t *firmware = model->firmware;

	return (struct ib_uverbs_query_device_resp){
		.fw_ver = (uint64_t)firmware[0] << 32 | firmware[1] << 16 | firmware[2],
		.node_guid = htobe64(device->guid),
		.sys_image_guid = htobe64(device->guid),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = -(uint64_t)PAGE_BYTES,
		.vendor_id = VENDOR_OUI,
		.vendor_part_id = model->pci_id,
		.max_qp = LAB_QPS,
		.max_qp_wr = MAX_QUEUE_ENTRIES,
		.device_cap_flags =
			IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR |
			IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
			(device->hidden & HIDE_STEERING ? 0 : IBV_DEVICE_MANAGED_FLOW_STEERING) |
			(model->infiniband ? IBV_DEVICE_UD_IP_CSUM : IBV_DEVICE_RAW_IP_CSUM),
		.max_sge = MAX_SGES,
		.max_cq = MAX_OBJECTS,
		.max_cqe = MAX_CQES - 1,
		.max_mr = MAX_OBJECTS,
		.max_pd = MAX_OBJECTS,
		.max_mcast_grp = LAB_RULES,
		.max_mcast_qp_attach = LAB_RULES,
		.max_total_mcast_qp_attach = LAB_RULES,
		.max_ah = INT32_MAX,
		.max_srq = MAX_OBJECTS,
		.max_srq_wr = MAX_QUEUE_ENTRIES - 1,
		.max_srq_sge = MAX_SGES + 1,
		.max_pkeys = PORT_PKEYS,
		.local_ca_ack_delay = 16,
		.phys_port_cnt =
			lab_port_count(device) < UINT8_MAX ? lab_port_count(device) : UINT8_MAX,
	};
}

int
query_device(const struct method_call *call)
{
	struct ib_uverbs_query_device_resp reply = describe_device(call->device);

	if (call->device->model.mlx4)
		mlx4_describe_device(&reply);
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, reply);
	return 0;
}

/* An extended reply states its own length, cut to the size of the caller's buffer. */
static uint32_t
response_length(const struct method_call *call, uint16_t id, size_t size)
{
	const struct ib_uverbs_attr *attr = attr_find(call, id);

	return attr != NULL && attr->len < size ? attr->len : size;
}

static void
describe_offloads(struct ib_uverbs_ex_query_device_resp *core,
		  struct mlx5_ib_query_device_resp *driver)
{
	core->device_cap_flags_ex |= IBV_DEVICE_RAW_SCATTER_FCS;
	core->raw_packet_caps = IBV_RAW_PACKET_CAP_IP_CSUM | IBV_RAW_PACKET_CAP_CVLAN_STRIPPING |
				IBV_RAW_PACKET_CAP_SCATTER_FCS;
	driver->tso_caps = (struct mlx5_ib_tso_caps){MAX_LSO_BYTES, RAW_PACKET_ONLY};
	driver->sw_parsing_caps = (struct mlx5_ib_sw_parsing_caps){
		MLX5_IB_SW_PARSING | MLX5_IB_SW_PARSING_CSUM | MLX5_IB_SW_PARSING_LSO,
		RAW_PACKET_ONLY};
	driver->tunnel_offloads_caps = MLX5_IB_TUNNELED_OFFLOADS_VXLAN |
				       MLX5_IB_TUNNELED_OFFLOADS_GRE |
				       MLX5_IB_TUNNELED_OFFLOADS_GENEVE;
}

int
query_device_ex(const struct method_call *call)
{
	const struct lab_model *model = &call->device->model;
	struct ib_uverbs_ex_query_device_resp core = {
		.base = describe_device(call->device),
		.response_length = response_length(call, UVERBS_ATTR_CORE_OUT, sizeof(core)),
	};
	struct mlx5_ib_query_device_resp driver = {
		.response_length = response_length(call, UVERBS_ATTR_UHW_OUT, sizeof(driver)),
		.cqe_comp_caps = {MAX_CQES_PER_SESSION,
				  MLX5_IB_CQE_RES_FORMAT_HASH | MLX5_IB_CQE_RES_FORMAT_CSUM},
		.flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_COMP,
	};

	if (model->mlx4)
		return mlx4_query_device(call, &core);
	core.device_cap_flags_ex = core.base.device_cap_flags;
	core.hca_core_clock = CLOCK_KHZ;
	core.timestamp_mask = INT64_MAX;
	if (!model->infiniband) {
		core.rss_caps.supported_qpts = RAW_PACKET_ONLY;
		core.rss_caps.max_rwq_indirection_tables = LAB_QPS;
		core.rss_caps.max_rwq_indirection_table_size = MAX_IND_TABLE_SIZE;
		core.max_wq_type_rq = MAX_OBJECTS;
		describe_offloads(&core, &driver);
		driver.rss_caps.rx_hash_function = MLX5_RX_HASH_FUNC_TOEPLITZ;
		driver.rss_caps.rx_hash_fields_mask =
			(MLX5_RX_HASH_IPSEC_SPI - 1) | MLX5_RX_HASH_INNER;
	}
	if (model->empw)
		driver.mlx5_ib_support_multi_pkt_send_wqes =
			MLX5_IB_ALLOW_MPW | MLX5_IB_SUPPORT_EMPW;
	ATTR_WRITE(call, UVERBS_ATTR_CORE_OUT, core);
	ATTR_WRITE(call, UVERBS_ATTR_UHW_OUT, driver);
	return 0;
}

int
query_port(const struct method_call *call)
{
	const uint64_t number = attr_number(call, UVERBS_ATTR_QUERY_PORT_PORT_NUM);
	const struct lab_device *device = lab_function_port(call->device, number);
	struct ib_uverbs_query_port_resp_ex reply = {0};
	const struct lab_model *model;
	const struct lab_port *port;

	if (number - 1 >= lab_port_count(call->device))
		return -EINVAL;
	/* In switchdev mode, the port belongs to a representor or is unused. */
	if (device == NULL) {
		reply.legacy_resp = (struct ib_uverbs_query_port_resp){
			.state = IBV_PORT_DOWN,
			.phys_state = PHYS_DISABLED,
			.link_layer = IBV_LINK_LAYER_ETHERNET,
		};
		ATTR_WRITE(call, UVERBS_ATTR_QUERY_PORT_RESP, reply);
		return 0;
	}
	model = &device->model;
	port = &device->port;
	lab_lock();
	reply.port_cap_flags2 = port->cap_mask2;
	reply.legacy_resp = (struct ib_uverbs_query_port_resp){
		/* Verbs give one bit another meaning: see make_port_cap_flags(). */
		.port_cap_flags = (lab_port_cap_flags(device, false) & ~IBV_PORT_IP_BASED_GIDS) |
				  (model->infiniband ? 0 : IBV_PORT_IP_BASED_GIDS),
		.max_msg_sz = MAX_MESSAGE_BYTES,
		.bad_pkey_cntr = counter_get(port, COUNTER_pkey_violations),
		.qkey_viol_cntr = counter_get(port, COUNTER_qkey_violations),
		.gid_tbl_len = lab_visible_gids(device),
		.pkey_tbl_len = model->infiniband ? PORT_PKEYS : 1,
		.lid = port->lid,
		.sm_lid = port->sm_lid,
		.state = port->state,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = port->active_mtu,
		.lmc = port->lmc,
		.max_vl_num = model->infiniband ? PORT_VL_CAP : 0,
		.sm_sl = port->sm_sl,
		.subnet_timeout = port->subnet_timeout,
		.init_type_reply = port->init_type_reply,
		.active_width = port->width,
		.active_speed = port->speed < SPEED_NDR ? port->speed : SPEED_NDR,
		.phys_state = port->phys_state,
		.link_layer =
			model->infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
		.flags = model->infiniband && !model->grh_required ? 0 : IBV_QPF_GRH_REQUIRED,
	};
	/* The last word is active_speed_ex, which headers before Linux 6.7 call reserved. */
	memcpy((char *)(&reply + 1) - sizeof(uint32_t), &(uint32_t){port->speed}, sizeof(uint32_t));
	lab_unlock();
	ATTR_WRITE(call, UVERBS_ATTR_QUERY_PORT_RESP, reply);
	return 0;
}

int
query_gid(const struct method_call *call)
{
	uint64_t index = attr_number(call, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX);
	struct ib_uverbs_gid_entry entry = {
		.gid_index = index,
		.port_num = attr_number(call, UVERBS_ATTR_QUERY_GID_ENTRY_PORT)};
	const struct lab_device *device = lab_function_port(call->device, entry.port_num);

	if (device == NULL || index >= lab_visible_gids(device))
		return -EINVAL;
	lab_lock();
	lab_port_gid(device, index, (uint8_t *)entry.gid);
	lab_unlock();
	if (entry.gid[1] == 0)
		return -ENODATA;
	if (!device->model.infiniband) {
		entry.gid_type =
			index == 0 ? IB_UVERBS_GID_TYPE_ROCE_V1 : IB_UVERBS_GID_TYPE_ROCE_V2;
		entry.netdev_ifindex = device->netdev.index;
	}
	ATTR_WRITE(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, entry);
	return 0;
}
