/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Listing the host's RDMA ports, and finding one by its device, netdev or PCI address. */

#include <stdlib.h>
#include <string.h>

#include <rte_pci.h>
#include <rte_string_fns.h>

#include "device/discovery.h"
#include "device/name.h"
#include "device/port_netdev.h"
#include "device/smi.h"
#include "device/sysfs.h"

#define SYSFS_NETDEV SYSFS_DEVICE "/device/net/%s"
#define LIST_SIZE 256

/* Without a PCI function, as on Soft-RoCE or a subfunction, the address stays empty. */
static void
read_pci_address(const char *device, char address[RTE_IBMGMT_NAME_SIZE])
{
	static const char key[] = "PCI_SLOT_NAME=";
	char uevent[1024];
	const char *value;

	address[0] = '\0';
	ibmgmt_sysfs_text(uevent, sizeof(uevent), SYSFS_DEVICE "/device/uevent", device);
	value = strstr(uevent, key);
	if (value == NULL)
		return;
	value += strlen(key);
	snprintf(address, RTE_IBMGMT_NAME_SIZE, "%.*s", (int)strcspn(value, "\n"), value);
}

/* Returns the RDMA port number of a netdev of the device's function. dev_port counts from 0. */
static unsigned int
port_of_netdev(const char *device, const char *netdev)
{
	uint64_t dev_port;

	if (ibmgmt_sysfs_uint(&dev_port, SYSFS_NETDEV "/dev_port", device, netdev) != 0)
		return 1;
	return dev_port + 1;
}

static void
describe_port(const char *device, uint8_t port_num, struct rte_ibmgmt_port_info *info)
{
	char link_layer[RTE_IBMGMT_NAME_SIZE];
	struct rte_ibmgmt_gid gid;

	*info = (struct rte_ibmgmt_port_info){.port_num = port_num};
	strlcpy(info->device, device, sizeof(info->device));
	snprintf(info->name, sizeof(info->name), "%s/%u", info->device, port_num);
	read_pci_address(device, info->pci_address);
	/* As in libibumad, a port without a link_layer file is InfiniBand. */
	ibmgmt_sysfs_text(link_layer, sizeof(link_layer), SYSFS_PORT "/link_layer",
			  SYSFS_PORT_OF(info));
	info->link_layer = strcmp(link_layer, "Ethernet") == 0 ? RTE_IBMGMT_LINK_ETHERNET :
								 RTE_IBMGMT_LINK_INFINIBAND;
	ibmgmt_find_netdev(info);
	if (ibmgmt_sysfs_gid(&gid, SYSFS_PORT "/gids/0", SYSFS_PORT_OF(info)) == 0)
		info->port_guid = ibmgmt_gid_guid(&gid);
}

/* Returns the uplink's port. If verbs cannot address that, the PF's unused port 1 stands in. */
static unsigned int
first_uplink(const char *device)
{
	const unsigned int uplink = ibmgmt_next_uplink(device, 0);

	return uplink <= UINT8_MAX ? uplink : 1;
}

static int
each_uplink(const char *device, int (*visit)(const struct rte_ibmgmt_port_info *info, void *arg),
	    void *arg)
{
	struct rte_ibmgmt_port_info info;
	int ret = 0;

	for (unsigned int port_num = first_uplink(device);
	     port_num != 0 && port_num <= UINT8_MAX && ret == 0;
	     port_num = ibmgmt_next_uplink(device, port_num)) {
		describe_port(device, port_num, &info);
		ret = visit(&info, arg);
	}
	return ret;
}

int
ibmgmt_each_port(int (*visit)(const struct rte_ibmgmt_port_info *info, void *arg), void *arg)
{
	struct ibmgmt_folder devices, ports;
	struct rte_ibmgmt_port_info info;
	uint64_t port_num;
	int ret = 0;

	ibmgmt_sysfs_list(&devices, SYSFS_DEVICES);
	for (unsigned int d = 0; d < devices.count && ret == 0; d++) {
		if (ibmgmt_smi_is_device(devices.names[d]))
			continue;
		if (ibmgmt_is_switchdev(devices.names[d])) {
			ret = each_uplink(devices.names[d], visit, arg);
			continue;
		}
		ibmgmt_sysfs_list(&ports, SYSFS_DEVICE "/ports", devices.names[d]);
		for (unsigned int p = 0; p < ports.count && ret == 0; p++) {
			if (ibmgmt_parse_uint(ports.names[p], UINT8_MAX, &port_num) != 0)
				continue;
			describe_port(devices.names[d], port_num, &info);
			ret = visit(&info, arg);
		}
		free(ports.names);
	}
	free(devices.names);
	return ret;
}

/* Returns the entry that equals `name`, else one that differs only in case, else NULL. */
static const char *
find_name(const struct ibmgmt_folder *folder, const char *name)
{
	const char *similar = NULL;

	for (unsigned int i = 0; i < folder->count; i++) {
		if (strcmp(folder->names[i], name) == 0)
			return folder->names[i];
		if (strcasecmp(folder->names[i], name) == 0)
			similar = folder->names[i];
	}
	return similar;
}

static void
join_names(const struct ibmgmt_folder *folder, char list[LIST_SIZE])
{
	list[0] = '\0';
	for (unsigned int i = 0; i < folder->count; i++)
		ibmgmt_list_append(list, LIST_SIZE, folder->names[i]);
}

/* The device that the user's text names, and the port that it implies, if any. */
struct match {
	const char *text;
	char device[RTE_IBMGMT_NAME_SIZE];
	unsigned int port_num;
	/* its exact name, if the text names a representor */
	char representor[RTE_IBMGMT_NAME_SIZE];
	char bond_members[LIST_SIZE];
	unsigned int bond_size;
};

static int
match_netdev(const struct rte_ibmgmt_port_info *info, void *arg)
{
	struct match *match = arg;
	struct ibmgmt_folder netdevs;
	const char *netdev;
	bool found;

	ibmgmt_sysfs_list(&netdevs, SYSFS_DEVICE "/device/net", info->device);
	netdev = find_name(&netdevs, match->text);
	if (netdev != NULL && ibmgmt_reject_representor(netdev, NULL) != 0)
		strlcpy(match->representor, netdev, sizeof(match->representor));
	found = strcasecmp(info->netdev, match->text) == 0 ||
		(netdev != NULL && (port_of_netdev(info->device, netdev) == info->port_num ||
				    match->representor[0] != '\0'));
	free(netdevs.names);
	if (!found && !ibmgmt_is_in_bond(info->netdev, match->text))
		return 0;
	strlcpy(match->device, info->device, sizeof(match->device));
	match->port_num = info->port_num;
	if (!found) {
		ibmgmt_list_append(match->bond_members, sizeof(match->bond_members), info->name);
		match->bond_size++;
	}
	return found;
}

/* A bond names a port only if it has just one, as when the adapter does the bonding. */
static int
match_interface(struct match *match, struct rte_ibmgmt_error *error)
{
	if (ibmgmt_each_port(match_netdev, match) != 0)
		return ibmgmt_reject_representor(match->representor, error);
	if (match->bond_size > 1)
		return ibmgmt_fail(error, -EINVAL, "%s is a bond of several ports: choose from %s",
				   match->text, match->bond_members);
	if (match->bond_size == 1)
		return 0;
	return ibmgmt_reject_representor(match->text, error) ?: -ENODEV;
}

/* These are the PCI IDs of Linux's mlx4_core: ConnectX-2 and -3, and the first ConnectX. */
static const char *
driver_family(const char *address)
{
	uint64_t id = 0;

	ibmgmt_sysfs_uint(&id, "bus/pci/devices/%s/device", address);
	return (id >= 0x1002 && id <= 0x1010) || id >> 12 == 6 ? "mlx4" : "mlx5";
}

static int
explain_bound(const char *address, const char *family, struct rte_ibmgmt_error *error)
{
	struct ibmgmt_folder module;
	const bool loaded = ibmgmt_sysfs_list(&module, "module/%s_ib", family) == 0;

	free(module.names);
	if (!loaded)
		return ibmgmt_fail(error, -ENODEV,
				   "PCI function %s has no RDMA device: run 'modprobe %s_ib'",
				   address, family);
	return ibmgmt_fail(
		error, -ENODEV,
		"PCI function %s has no RDMA device in this namespace, though %s_ib is loaded: see dmesg, and if it has failed run 'devlink dev reload pci/%s'",
		address, family, address);
}

/* Explain why a PCI function has no RDMA device. Returns 0 if there is no such function. */
static int
explain_function(const char *address, struct rte_ibmgmt_error *error)
{
	const char *family = driver_family(address);
	char driver[RTE_IBMGMT_NAME_SIZE];
	uint64_t vendor;

	if (ibmgmt_sysfs_link(driver, sizeof(driver), "bus/pci/devices/%s/driver", address) != 0) {
		if (ibmgmt_sysfs_uint(&vendor, "bus/pci/devices/%s/vendor", address) != 0)
			return 0;
		strlcpy(driver, "no driver", sizeof(driver));
	}
	if (strcmp(driver, "mlx5_core") == 0 || strcmp(driver, "mlx4_core") == 0)
		return explain_bound(address, family, error);
	return ibmgmt_fail(
		error, -ENODEV,
		"PCI function %s is bound to %s, but ibex works through the kernel's RDMA driver: for a ConnectX, run 'modprobe %s_ib' and 'dpdk-devbind.py -b %s_core %s'",
		address, driver, family, family, address);
}

static int
match_device(const struct ibmgmt_folder *devices, struct match *match,
	     struct rte_ibmgmt_error *error)
{
	char wanted[RTE_IBMGMT_NAME_SIZE], address[RTE_IBMGMT_NAME_SIZE], present[LIST_SIZE];
	const char *device = find_name(devices, match->text);
	struct rte_pci_addr pci;
	int ret;

	if (device == NULL && rte_pci_addr_parse(match->text, &pci) == 0) {
		rte_pci_device_name(&pci, wanted, sizeof(wanted));
		for (unsigned int i = 0; i < devices->count && device == NULL; i++) {
			read_pci_address(devices->names[i], address);
			if (strcasecmp(address, wanted) == 0 &&
			    !ibmgmt_smi_is_device(devices->names[i]))
				device = devices->names[i];
		}
		if (device == NULL && explain_function(wanted, error) != 0)
			return -ENODEV;
	}
	if (device != NULL) {
		strlcpy(match->device, device, sizeof(match->device));
		return 0;
	}
	ret = match_interface(match, error);
	if (ret != -ENODEV)
		return ret;
	if (devices->count == 0)
		return ibmgmt_fail(error, -ENODEV,
				   "no device '%s', and no RDMA device at all in %s/" SYSFS_DEVICES
				   ": load the adapter's driver, as with 'modprobe mlx5_ib'",
				   match->text, ibmgmt_sysfs_root());
	join_names(devices, present);
	return ibmgmt_fail(
		error, -ENODEV,
		"'%s' is not an RDMA device, nor the interface or PCI address of one: choose from %s",
		match->text, present);
}

/* Port 1 of an eswitch is the PF's own vport. It has a netdev only on a DPU, as a representor. */
static int
choose_uplink(const char *device, unsigned int port_num, struct rte_ibmgmt_port_info *info,
	      struct rte_ibmgmt_error *error)
{
	const unsigned int uplink = first_uplink(device);

	if (port_num <= 1)
		port_num = uplink;
	if (port_num <= UINT8_MAX) {
		describe_port(device, port_num, info);
		if (port_num == uplink || info->if_index != 0)
			return ibmgmt_reject_representor(info->netdev, error);
	}
	return ibmgmt_fail(
		error, -ENODEV,
		"%s is in switchdev mode, and port %u is not its uplink: leave the port number out",
		device, port_num);
}

static int
choose_port(const struct match *match, unsigned int port_num, struct rte_ibmgmt_port_info *info,
	    struct rte_ibmgmt_error *error)
{
	char name[RTE_IBMGMT_NAME_SIZE], present[LIST_SIZE];
	struct ibmgmt_folder ports;
	int ret = 0;

	if (ibmgmt_is_switchdev(match->device) && (match->port_num == 0 || port_num <= 1))
		return choose_uplink(match->device, match->port_num ?: port_num, info, error);
	if (match->port_num != 0 && port_num != 0 && port_num != match->port_num)
		return ibmgmt_fail(error, -EINVAL,
				   "%s is port %u of %s, not port %u: leave the port number out",
				   match->text, match->port_num, match->device, port_num);
	ibmgmt_sysfs_list(&ports, SYSFS_DEVICE "/ports", match->device);
	/* An InfiniBand switch has only port 0. */
	if (port_num == 0 && find_name(&ports, "0") == NULL)
		port_num = RTE_MAX(match->port_num, 1U);
	snprintf(name, sizeof(name), "%u", port_num);
	if (port_num <= UINT8_MAX && find_name(&ports, name) != NULL) {
		describe_port(match->device, port_num, info);
	} else {
		join_names(&ports, present);
		ret = ibmgmt_fail(error, -ENODEV, "%s has no port %u: choose from %s",
				  match->device, port_num, present);
	}
	free(ports.names);
	return ret;
}

int
ibmgmt_discover(const char *text, unsigned int port_num, struct rte_ibmgmt_port_info *info,
		struct rte_ibmgmt_error *error)
{
	char trimmed[RTE_IBMGMT_NAME_SIZE];
	struct match match = {.text = trimmed};
	struct ibmgmt_folder devices;
	int ret = ibmgmt_name_parse(text, trimmed, &port_num, error);

	if (ret != 0)
		return ret;
	if (ibmgmt_sysfs_list(&devices, SYSFS_DEVICES) == -ENOMEM)
		return ibmgmt_no_memory(error);
	ret = match_device(&devices, &match, error);
	free(devices.names);
	return ret != 0 ? ret : choose_port(&match, port_num, info, error);
}
