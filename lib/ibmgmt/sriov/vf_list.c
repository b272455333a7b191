/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Reading a snapshot of a PF and its VFs.
 *
 * The PCI facts come from sysfs: sriov_totalvfs, sriov_numvfs, virtfnN and physfn, which Linux's
 * drivers/pci/iov.c creates. Settings and counters come from rtnetlink. A ConnectX-3 also has the
 * iov/ tree of drivers/infiniband/hw/mlx4/sysfs.c, which guids/iov.c describes.
 */

#include <stdlib.h>
#include <string.h>

#include "device/discovery.h"
#include "device/sysfs.h"
#include "sriov/vf.h"

#define SYSFS_IOV_PORT SYSFS_DEVICE "/iov/ports/%u"
#define SYSFS_GID_INDEX SYSFS_DEVICE "/iov/%s/ports/%u/gid_idx/0"
#define MAX_VFS UINT16_MAX
#define MLX4_PORTS 2

uint32_t
ibmgmt_pf_fields(const struct ibmgmt_pf *pf)
{
	const uint32_t ethernet = RTE_IBMGMT_VF_MAC | RTE_IBMGMT_VF_VLAN | RTE_IBMGMT_VF_LINK;

	if (pf->is_mlx4)
		return pf->is_ethernet ? ethernet : 0;
	if (pf->is_ethernet)
		return ethernet | RTE_IBMGMT_VF_TRUST;
	return RTE_IBMGMT_VF_LINK | RTE_IBMGMT_VF_NODE_GUID | RTE_IBMGMT_VF_PORT_GUID;
}

static void
read_active(const struct ibmgmt_pf *pf, struct rte_ibmgmt_vf *vf)
{
	char mac[RTE_IBMGMT_NAME_SIZE];
	struct rte_ibmgmt_port_info info;
	uint64_t state;

	/* A VF of a two-port adapter may have only one port, which is then its port 1. */
	if (ibmgmt_discover(vf->device, pf->info.port_num, &info, NULL) != 0 &&
	    ibmgmt_discover(vf->device, 1, &info, NULL) != 0)
		return;
	memcpy(vf->netdev, info.netdev, sizeof(vf->netdev));
	ibmgmt_sysfs_guid(&vf->active_node_guid, SYSFS_DEVICE "/node_guid", vf->device);
	if (ibmgmt_sysfs_uint(&state, SYSFS_PORT "/state", SYSFS_PORT_OF(&info)) == 0)
		vf->state = state;
	if (!pf->is_ethernet)
		vf->active_port_guid = info.port_guid;
	else if (ibmgmt_sysfs_text(mac, sizeof(mac), SYSFS_PCI "/net/%s/address", vf->pci_address,
				   vf->netdev) == 0)
		rte_ether_unformat_addr(mac, &vf->active_mac);
}

/*
 * Read a ConnectX-3 VF's port GUID. VF N uses alias N + 1, because entry 0 is the PF's own GUID.
 * All ones in admin_guids means that the alias is deleted.
 */
static void
read_alias(const struct ibmgmt_pf *pf, unsigned int number, struct rte_ibmgmt_vf *vf)
{
	char text[RTE_IBMGMT_NAME_SIZE];
	struct rte_ibmgmt_gid gid;

	if (ibmgmt_sysfs_text(text, sizeof(text), SYSFS_IOV_PORT "/admin_guids/%u",
			      SYSFS_PORT_OF(&pf->info), number + 1) == 0) {
		const uint64_t guid = strtoull(text, NULL, 16);

		vf->config.fields |= RTE_IBMGMT_VF_PORT_GUID;
		vf->config.port_guid = guid != UINT64_MAX ? guid : 0;
	}
	if (ibmgmt_sysfs_gid(&gid, SYSFS_IOV_PORT "/gids/%u", SYSFS_PORT_OF(&pf->info),
			     number + 1) == 0)
		vf->active_port_guid = ibmgmt_gid_guid(&gid);
}

static void
read_function(const struct ibmgmt_pf *pf, unsigned int number, struct rte_ibmgmt_vf *vf)
{
	struct ibmgmt_function function = {.bus = "pci"};

	if (ibmgmt_sysfs_link(function.name, sizeof(function.name), SYSFS_PCI "/virtfn%u",
			      pf->info.pci_address, number) != 0)
		return;
	memcpy(vf->pci_address, function.name, sizeof(vf->pci_address));
	ibmgmt_sysfs_link(vf->driver, sizeof(vf->driver), SYSFS_PCI "/driver", function.name);
	ibmgmt_function_child(&function, "infiniband", vf->device);
	if (pf->extras[number].other_port != 0)
		return;
	if (vf->device[0] != '\0')
		read_active(pf, vf);
	if (pf->is_mlx4 && !pf->is_ethernet)
		read_alias(pf, number, vf);
}

static int
explain_no_sriov(const struct rte_ibmgmt_port_info *info, struct rte_ibmgmt_error *error)
{
	char parent[RTE_IBMGMT_NAME_SIZE];

	if (info->pci_address[0] == '\0')
		return ibmgmt_fail(error, -ENOTSUP, "%s is no PCI function, so it has no VFs",
				   info->device);
	if (ibmgmt_sysfs_link(parent, sizeof(parent), SYSFS_PCI "/physfn", info->pci_address) == 0)
		return ibmgmt_fail(error, -ENOTSUP, "%s is itself a VF: name its PF, %s",
				   info->device, parent);
	return ibmgmt_fail(
		error, -ENOTSUP,
		"%s has no SR-IOV: enable it with 'mstconfig -d %s set SRIOV_EN=1 NUM_OF_VFS=8', and in the BIOS, then reboot",
		info->device, info->pci_address);
}

/*
 * The num_vfs parameter of mlx4_core can give a VF a single port, and only the iov/ tree of mlx4_ib
 * shows which. A function's folder there lists only the ports that it has, and gid_idx holds the
 * VF's number plus one.
 */
static void
find_one_port_vfs(struct ibmgmt_pf *pf)
{
	const char *device = pf->info.device;
	const unsigned int own = pf->info.port_num, other = MLX4_PORTS + 1 - own;
	struct ibmgmt_folder folders;
	uint64_t index;

	ibmgmt_sysfs_list(&folders, SYSFS_DEVICE "/iov", device);
	for (unsigned int i = 0; i < folders.count; i++)
		if (ibmgmt_sysfs_uint(&index, SYSFS_GID_INDEX, device, folders.names[i], own) ==
			    -ENOENT &&
		    ibmgmt_sysfs_uint(&index, SYSFS_GID_INDEX, device, folders.names[i], other) ==
			    0 &&
		    index > 0 && index <= pf->count)
			pf->extras[index - 1].other_port = other;
	free(folders.names);
}

static int
read_settings(struct ibmgmt_pf *pf, bool with_counters, struct rte_ibmgmt_error *error)
{
	const char *address = pf->info.pci_address;
	uint64_t limit, count;

	if (ibmgmt_sysfs_uint(&limit, SYSFS_PCI "/sriov_totalvfs", address) != 0 || limit == 0 ||
	    ibmgmt_sysfs_uint(&count, SYSFS_PCI "/sriov_numvfs", address) != 0 || count > MAX_VFS)
		return explain_no_sriov(&pf->info, error);
	ibmgmt_sysfs_link(pf->driver, sizeof(pf->driver), SYSFS_PCI "/driver", address);
	pf->is_mlx4 = strcmp(pf->driver, "mlx4_core") == 0;
	pf->is_ethernet = pf->info.link_layer == RTE_IBMGMT_LINK_ETHERNET;
	pf->limit = limit;
	pf->vfs = calloc(count + 1, sizeof(*pf->vfs));
	pf->extras = calloc(count + 1, sizeof(*pf->extras));
	if (pf->vfs == NULL || pf->extras == NULL)
		return ibmgmt_no_memory(error);
	pf->count = count;
	if (pf->is_mlx4)
		find_one_port_vfs(pf);
	if (count == 0 || ibmgmt_pf_fields(pf) == 0 || pf->info.netdev[0] == '\0')
		return 0;
	return ibmgmt_vf_netlink_read(pf, with_counters, error);
}

int
ibmgmt_pf_read_settings(const struct rte_ibmgmt_port_info *info, struct ibmgmt_pf *pf,
			struct rte_ibmgmt_error *error)
{
	*pf = (struct ibmgmt_pf){.info = *info};
	return read_settings(pf, false, error);
}

int
ibmgmt_pf_read(struct rte_ibmgmt_port *port, struct ibmgmt_pf *pf, struct rte_ibmgmt_error *error)
{
	int ret = ibmgmt_port_check_alive(port, error);

	*pf = (struct ibmgmt_pf){.port = port};
	if (ret == 0)
		ret = ibmgmt_discover(port->info.device, port->info.port_num, &pf->info, error);
	if (ret == 0)
		ret = read_settings(pf, true, error);
	if (ret != 0 || pf->vfs == NULL)
		return ret;
	for (unsigned int i = 0; i < pf->count; i++)
		read_function(pf, i, &pf->vfs[i]);
	return 0;
}

void
ibmgmt_pf_free(struct ibmgmt_pf *pf)
{
	free(pf->extras);
	free(pf->vfs);
}

/*
 * mlx4 would apply a change to the port that the VF does have, and go on reporting the old value
 * for this one. See mlx4_slaves_closest_port() in Linux.
 */
int
ibmgmt_vf_check_port(const struct ibmgmt_pf *pf, unsigned int vf, struct rte_ibmgmt_error *error)
{
	if (pf->extras[vf].other_port == 0)
		return 0;
	return ibmgmt_fail(error, -ENODEV, "VF %u is only on %s/%u: name that port", vf,
			   pf->info.device, pf->extras[vf].other_port);
}

int
ibmgmt_pf_read_with(struct rte_ibmgmt_port *port, unsigned int vf, struct ibmgmt_pf *pf,
		    struct rte_ibmgmt_error *error)
{
	int ret = ibmgmt_pf_read(port, pf, error);

	if (ret != 0 || vf < pf->count)
		return ret;
	if (pf->count == 0)
		return ibmgmt_fail(error, -ENODEV, "%s has no VFs: set their count first",
				   pf->info.name);
	return ibmgmt_fail(error, -ENODEV, "%s has no VF %u: its VFs are 0 to %u", pf->info.name,
			   vf, pf->count - 1);
}

int
rte_ibmgmt_vf_list(struct rte_ibmgmt_port *port, struct rte_ibmgmt_vf *vfs, unsigned int size,
		   struct rte_ibmgmt_error *error)
{
	struct ibmgmt_pf pf;
	int ret = ibmgmt_pf_read(port, &pf, error);

	for (unsigned int i = 0; ret == 0 && i < RTE_MIN(size, pf.count); i++)
		vfs[i] = pf.vfs[i];
	ibmgmt_pf_free(&pf);
	return ret != 0 ? ret : (int)pf.count;
}
