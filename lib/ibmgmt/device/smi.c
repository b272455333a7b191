/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Pairing a multi-plane port with its SMI sub-device. The rule is that of libibumad's
 * umad_get_smi_gsi_pairs(), which rdma-core 44 lacks: both show the same port GUID, and only the
 * one without an SMI has IsSMdisabled.
 */

#include <stdlib.h>
#include <string.h>

#include <rte_string_fns.h>

#include "device/smi.h"
#include "device/sysfs.h"

/* This is IB_PORT_SM_DISABLED in Linux's include/rdma/ib_mad.h. */
#define CAP_IS_SM_DISABLED (1U << 10)
#define SYSFS_MAD_NODES "class/infiniband_mad"

static uint64_t
port_number(const char *device, unsigned int port_num, const char *file)
{
	uint64_t value;

	return ibmgmt_sysfs_uint(&value, SYSFS_PORT "/%s", device, port_num, file) == 0 ? value : 0;
}

static bool
is_sm_disabled(const char *device, unsigned int port_num)
{
	return (port_number(device, port_num, "cap_mask") & CAP_IS_SM_DISABLED) != 0;
}

static uint64_t
port_guid(const char *device, unsigned int port_num)
{
	struct rte_ibmgmt_gid gid;

	return ibmgmt_sysfs_gid(&gid, SYSFS_PORT "/gids/0", device, port_num) == 0 ?
		       ibmgmt_gid_guid(&gid) :
		       0;
}

/* Find a device's first port with this GUID and IsSMdisabled value, preferring one with a link. */
static bool
find_port(const char *device, uint64_t guid, bool sm_disabled, struct ibmgmt_port_name *found)
{
	uint8_t chosen = 0;
	uint64_t state;

	for (unsigned int num = 1;
	     num <= UINT8_MAX && (state = port_number(device, num, "state")) != 0; num++) {
		if (is_sm_disabled(device, num) != sm_disabled || port_guid(device, num) != guid)
			continue;
		if (chosen == 0 || state > RTE_IBMGMT_PORT_DOWN)
			chosen = num;
		if (state > RTE_IBMGMT_PORT_DOWN)
			break;
	}
	strlcpy(found->device, device, sizeof(found->device));
	found->port_num = chosen;
	return chosen != 0;
}

/* Both devices are children of one function. */
static bool
find_sibling(const char *device, unsigned int port_num, bool sm_disabled,
	     struct ibmgmt_port_name *sibling)
{
	struct ibmgmt_folder siblings;
	bool found = false;

	ibmgmt_sysfs_list(&siblings, SYSFS_DEVICE "/device/infiniband", device);
	for (unsigned int i = 0; i < siblings.count && !found; i++)
		found = strcmp(siblings.names[i], device) != 0 &&
			find_port(siblings.names[i], port_guid(device, port_num), sm_disabled,
				  sibling);
	free(siblings.names);
	return found;
}

/* ib_umad_init_port() in Linux creates an issm node only for the ports that have QP0. */
static bool
has_issm_node(const struct rte_ibmgmt_port_info *info)
{
	char device[RTE_IBMGMT_NAME_SIZE];
	struct ibmgmt_folder nodes;
	bool found = false;
	uint64_t port_num;

	ibmgmt_sysfs_list(&nodes, SYSFS_MAD_NODES);
	for (unsigned int i = 0; i < nodes.count && !found; i++) {
		const char *node = nodes.names[i];

		found = strncmp(node, "issm", strlen("issm")) == 0 &&
			ibmgmt_sysfs_text(device, sizeof(device), SYSFS_MAD_NODES "/%s/ibdev",
					  node) == 0 &&
			strcmp(device, info->device) == 0 &&
			ibmgmt_sysfs_uint(&port_num, SYSFS_MAD_NODES "/%s/port", node) == 0 &&
			port_num == info->port_num;
	}
	free(nodes.names);
	return found;
}

/* IsSMdisabled is not enough, because a virtual function may have it and still has QP0. */
bool
ibmgmt_smi_is_separate(const struct rte_ibmgmt_port_info *info)
{
	return is_sm_disabled(info->device, info->port_num) && !has_issm_node(info);
}

int
ibmgmt_smi_find(const struct rte_ibmgmt_port_info *info, struct ibmgmt_port_name *smi,
		struct rte_ibmgmt_error *error)
{
	if (find_sibling(info->device, info->port_num, false, smi))
		return 0;
	return ibmgmt_fail(
		error, -ENOTSUP,
		"%s has several planes, so its SMPs need an SMI device: run 'rdma dev add smi_%s type SMI parent %s'",
		info->name, info->device, info->device);
}

bool
ibmgmt_smi_find_parent(const char *device, struct ibmgmt_port_name *parent)
{
	return find_sibling(device, 1, true, parent) && !is_sm_disabled(device, 1);
}

bool
ibmgmt_smi_is_device(const char *device)
{
	struct ibmgmt_port_name parent;

	return ibmgmt_smi_find_parent(device, &parent);
}
