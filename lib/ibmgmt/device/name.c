/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The forms of a port's name: DEVICE/PORT and its variants, devlink handles, and port GUIDs. */

#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include <rte_pci.h>
#include <rte_string_fns.h>

#include "device/discovery.h"
#include "device/name.h"
#include "device/sysfs.h"

#define DEVLINK_PCI "pci/"
#define DEVLINK_AUXILIARY "auxiliary/"
/*
 * The low half of mlx5's devlink port index is the vport: see mlx5e_devlink_port_register() in
 * Linux.
 */
#define VPORT_MASK 0xffff
#define VPORT_OWN 0
#define VPORT_UPLINK 0xffff

struct name {
	char *device; /* RTE_IBMGMT_NAME_SIZE bytes */
	unsigned int port_num; /* 0 if the text names none */
	uint64_t guid;
};

static bool
has_prefix(const char *text, const char *prefix)
{
	return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

static int
match_guid(const struct rte_ibmgmt_port_info *info, void *arg)
{
	struct name *name = arg;

	if (info->port_guid != name->guid || name->guid == 0)
		return 0;
	strlcpy(name->device, info->device, RTE_IBMGMT_NAME_SIZE);
	name->port_num = info->port_num;
	return 1;
}

/*
 * A subfunction is the parent of its RDMA device. The auxiliary device of a netdev,
 * mlx5_core.eth.N, is a child of the function that has the RDMA device.
 */
static int
find_auxiliary(const char *auxiliary, struct name *name, struct rte_ibmgmt_error *error)
{
	struct ibmgmt_folder devices;

	ibmgmt_sysfs_list(&devices, "bus/auxiliary/devices/%s%s/infiniband", auxiliary,
			  strstr(auxiliary, ".sf.") != NULL ? "" : "/..");
	if (devices.count > 0)
		strlcpy(name->device, devices.names[0], RTE_IBMGMT_NAME_SIZE);
	free(devices.names);
	if (devices.count > 0)
		return 0;
	return ibmgmt_fail(error, -ENODEV,
			   "auxiliary device %s has no RDMA device: see 'rdma link' for the names",
			   auxiliary);
}

static bool
is_mlx4(const char *address)
{
	char canonical[PCI_PRI_STR_SIZE], driver[RTE_IBMGMT_NAME_SIZE];
	struct rte_pci_addr pci;

	if (rte_pci_addr_parse(address, &pci) != 0)
		return false;
	rte_pci_device_name(&pci, canonical, sizeof(canonical));
	return ibmgmt_sysfs_link(driver, sizeof(driver), "bus/pci/devices/%s/driver", canonical) ==
		       0 &&
	       strcmp(driver, "mlx4_core") == 0;
}

/* Parse BUS/DEVICE or BUS/DEVICE/INDEX. Only on mlx4 is the index a port number. */
static int
parse_devlink(char *text, struct name *name, struct rte_ibmgmt_error *error)
{
	char *device = strchr(text, '/') + 1, *suffix = strchr(device, '/');
	uint64_t index = VPORT_UPLINK;

	if (suffix != NULL) {
		*suffix++ = '\0';
		if (ibmgmt_parse_uint(suffix, UINT32_MAX, &index) != 0)
			return ibmgmt_fail(error, -EINVAL,
					   "'%s' is not the index of a port: see 'devlink port'",
					   suffix);
	}
	if (suffix != NULL && is_mlx4(device))
		name->port_num = index;
	else if ((index & VPORT_MASK) != VPORT_UPLINK && (index & VPORT_MASK) != VPORT_OWN)
		return ibmgmt_fail(
			error, -EINVAL,
			"%s/%s is a representor's port: name the function that it stands for, or %s",
			text, suffix, text);
	if (has_prefix(text, DEVLINK_AUXILIARY))
		return find_auxiliary(device, name, error);
	strlcpy(name->device, device, RTE_IBMGMT_NAME_SIZE);
	return 0;
}

static bool
is_switch(const char *device)
{
	struct ibmgmt_folder files;
	const bool has_port_0 = ibmgmt_sysfs_list(&files, SYSFS_PORT, device, 0) == 0;

	free(files.names);
	return has_port_0;
}

/* ip also prints a netdev's alternative names, which sysfs lacks. An RDMA device has priority. */
static void
resolve_altname(char name[RTE_IBMGMT_NAME_SIZE])
{
	struct ibmgmt_folder ports;
	char netdev[IF_NAMESIZE];
	unsigned int index = 0;

	if (ibmgmt_sysfs_list(&ports, SYSFS_DEVICE "/ports", name) != 0 &&
	    strchr(name, ':') == NULL)
		index = if_nametoindex(name);
	free(ports.names);
	if (index != 0 && if_indextoname(index, netdev) != NULL)
		strlcpy(name, netdev, RTE_IBMGMT_NAME_SIZE);
}

/* DEVICE/PORT is rdma's form, DEVICE:PORT is UCX's and ibstatus's, and NETDEV@PARENT is ip's. */
static int
parse_device(const char *text, struct name *name, struct rte_ibmgmt_error *error)
{
	const char *suffix = strchr(text, '/'), *colon = strrchr(text, ':');
	uint64_t number;

	if (suffix == NULL && colon != NULL &&
	    ibmgmt_parse_uint(colon + 1, UINT64_MAX, &number) == 0)
		suffix = colon;
	strlcpy(name->device, text, RTE_IBMGMT_NAME_SIZE);
	if (suffix != NULL)
		name->device[suffix - text] = '\0';
	name->device[strcspn(name->device, "@")] = '\0';
	resolve_altname(name->device);
	if (suffix == NULL)
		return 0;
	if (ibmgmt_parse_uint(suffix + 1, UINT8_MAX, &number) != 0 ||
	    (number == 0 && !is_switch(name->device)))
		return ibmgmt_fail(
			error, -EINVAL,
			"'%s' has no valid port number: ports count from 1, as in mlx5_0/1", text);
	name->port_num = number;
	return 0;
}

int
ibmgmt_name_parse(const char *text, char device[RTE_IBMGMT_NAME_SIZE], unsigned int *port_num,
		  struct rte_ibmgmt_error *error)
{
	struct name name = {.device = device};
	char value[RTE_IBMGMT_NAME_SIZE];
	int ret = 0;

	if (!ibmgmt_parse_trim(text, value, sizeof(value)) || value[0] == '\0')
		return ibmgmt_fail(
			error, -EINVAL,
			"the device name is %s: give an RDMA device, an interface or a PCI address",
			value[0] == '\0' ? "empty" : "too long");
	if (ibmgmt_parse_guid(text, &name.guid) == 0) {
		if (ibmgmt_each_port(match_guid, &name) == 0)
			return ibmgmt_fail(error, -ENODEV,
					   "no port of this host has GUID 0x%016" PRIx64
					   ": 'ibstat -p' lists the ports' GUIDs",
					   name.guid);
	} else if (has_prefix(value, DEVLINK_PCI) || has_prefix(value, DEVLINK_AUXILIARY)) {
		ret = parse_devlink(value, &name, error);
	} else {
		ret = parse_device(value, &name, error);
	}
	if (ret != 0 || name.port_num == 0)
		return ret;
	if (*port_num != 0 && *port_num != name.port_num)
		return ibmgmt_fail(error, -EINVAL,
				   "%.64s is port %u, not port %u: leave the port number out", text,
				   name.port_num, *port_num);
	*port_num = name.port_num;
	return 0;
}
