/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * P_Key virtualization on ConnectX-3, where each entry of a VF's P_Key table maps to an entry of
 * the physical port's table.
 *
 * The map is in sysfs, as iov/FUNCTION/ports/P/pkey_idx/N under the RDMA device. Each file holds an
 * index or "none"; see store_port_pkey() in Linux's drivers/infiniband/hw/mlx4/sysfs.c.
 */

#include <stdlib.h>
#include <string.h>

#include "device/sysfs.h"
#include "sriov/vf.h"

#define SYSFS_IOV SYSFS_DEVICE "/iov"
#define SYSFS_IOV_FUNCTION SYSFS_IOV "/%s/ports/%u"
#define NO_INDEX "none"

/*
 * The kernel makes up the folder names, which need not be the functions' PCI addresses. A VF's
 * folder is the one whose gid_idx is the VF's number plus one.
 */
static int
find_folder(const struct ibmgmt_pf *pf, unsigned int vf, char name[RTE_IBMGMT_NAME_SIZE])
{
	struct ibmgmt_folder folders;
	uint64_t guid_index;
	int ret = -ENOENT;

	ibmgmt_sysfs_list(&folders, SYSFS_IOV, pf->info.device);
	for (unsigned int i = 0; i < folders.count && ret != 0; i++) {
		memcpy(name, folders.names[i], RTE_IBMGMT_NAME_SIZE);
		if (ibmgmt_sysfs_uint(&guid_index, SYSFS_IOV_FUNCTION "/gid_idx/0", pf->info.device,
				      name, pf->info.port_num) == 0 &&
		    guid_index == vf + 1)
			ret = 0;
	}
	free(folders.names);
	return ret;
}

/* Find the VF's folder in iov/. Returns the size of its P_Key table, or a negative errno. */
static int
open_map(struct rte_ibmgmt_port *port, unsigned int vf, char folder[RTE_IBMGMT_NAME_SIZE],
	 struct rte_ibmgmt_error *error)
{
	struct ibmgmt_folder entries;
	struct ibmgmt_pf pf;
	int ret = ibmgmt_pf_read_with(port, vf, &pf, error);

	if (ret == 0)
		ret = ibmgmt_vf_check_port(&pf, vf, error);
	ibmgmt_pf_free(&pf);
	if (ret != 0)
		return ret;
	if (!pf.is_mlx4 || pf.is_ethernet)
		return ibmgmt_fail(
			error, -ENOTSUP, "only a ConnectX-3's InfiniBand port maps P_Keys: %s",
			pf.is_ethernet ?
				"on Ethernet, give the VF a vlan" :
				"add the VF's port GUID to the subnet manager's partition");
	if (find_folder(&pf, vf, folder) != 0)
		return ibmgmt_fail(error, -ENOENT, "VF %u has no share of %s", vf, pf.info.name);
	ret = ibmgmt_sysfs_list(&entries, SYSFS_IOV_FUNCTION "/pkey_idx", pf.info.device, folder,
				pf.info.port_num);
	free(entries.names);
	if (ret != 0)
		return ibmgmt_fail(error, ret, "cannot read the P_Key map of VF %u of %s (%s)", vf,
				   pf.info.name, strerror(-ret));
	return entries.count;
}

static uint16_t
read_entry(const struct rte_ibmgmt_port_info *info, const char *folder, unsigned int index)
{
	uint64_t port_index;

	if (ibmgmt_sysfs_uint(&port_index, SYSFS_IOV_FUNCTION "/pkey_idx/%u", info->device, folder,
			      info->port_num, index) != 0)
		return RTE_IBMGMT_VF_PKEY_NONE;
	return port_index;
}

static int
write_entry(const struct rte_ibmgmt_port_info *info, const char *folder, unsigned int index,
	    uint16_t port_index)
{
	char text[sizeof("65535")] = NO_INDEX;

	if (port_index != RTE_IBMGMT_VF_PKEY_NONE)
		snprintf(text, sizeof(text), "%u", port_index);
	return ibmgmt_sysfs_write(text, SYSFS_IOV_FUNCTION "/pkey_idx/%u", info->device, folder,
				  info->port_num, index);
}

int
rte_ibmgmt_vf_pkey_map(struct rte_ibmgmt_port *port, unsigned int vf, uint16_t *port_indexes,
		       unsigned int size, struct rte_ibmgmt_error *error)
{
	char folder[RTE_IBMGMT_NAME_SIZE];
	const int entries = open_map(port, vf, folder, error);

	for (int i = 0; i < entries && (unsigned int)i < size; i++)
		port_indexes[i] = read_entry(&port->info, folder, i);
	return entries;
}

int
rte_ibmgmt_vf_pkey_set(struct rte_ibmgmt_port *port, unsigned int vf, uint16_t index,
		       uint16_t port_index, struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port_info *info = &port->info;
	char folder[RTE_IBMGMT_NAME_SIZE];
	const int entries = open_map(port, vf, folder, error);
	uint16_t old;
	int ret;

	if (entries < 0)
		return entries;
	/* The kernel limits both indexes to the size of the VF's table. */
	if (index >= entries || (port_index >= entries && port_index != RTE_IBMGMT_VF_PKEY_NONE))
		return ibmgmt_fail(error, -ERANGE,
				   "%u is not an index of a P_Key table: those of %s are 0 to %d",
				   index >= entries ? index : port_index, info->name, entries - 1);
	old = read_entry(info, folder, index);
	ret = write_entry(info, folder, index, port_index);
	if (ret == 0 && read_entry(info, folder, index) != port_index)
		ret = -EIO;
	if (ret == 0)
		return 0;
	/* The kernel keeps the new index even if it then fails to notify the VF. */
	if (read_entry(info, folder, index) != old)
		write_entry(info, folder, index, old);
	return ibmgmt_fail(error, ret, "cannot map P_Key index %u of VF %u of %s (%s; %s): %s",
			   index, vf, info->name, strerror(-ret), ibmgmt_sysfs_hint(ret),
			   read_entry(info, folder, index) == old ? "nothing was changed" :
								    "that could not be undone");
}
