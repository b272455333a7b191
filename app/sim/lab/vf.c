/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The slots of VFs, and what a VF inherits from its PF. */

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lab/lab.h"

#define MLX4_VF_PCI_ID 0x1004
#define CONNECTX4_LX_PCI_ID 0x1015
#define CONNECTX4_LX_VF_PCI_ID 0x1016
#define MLX5_VF_PCI_ID 0x101e

uint64_t
lab_guid_of_mac(const uint8_t mac[ETH_ALEN])
{
	const uint8_t bytes[] = {mac[0], mac[1], mac[2], 0xff, 0xfe, mac[3], mac[4], mac[5]};
	uint64_t guid;

	memcpy(&guid, bytes, sizeof(guid));
	return be64toh(guid);
}

/*
 * The state file grows only on demand, because mlockall() makes a program keep all of it in memory.
 */
static int
add_device_slot(const struct lab_device *pf)
{
	struct lab_device *device = &lab->devices[LAB_FUNCTIONS];
	char path[PATH_MAX];

	if (LAB_FUNCTIONS == LAB_MAX_FUNCTIONS)
		return LAB_ERROR(pf, ENOMEM, "a lab holds %d VFs", LAB_VFS);
	snprintf(path, sizeof(path), "%s/" LAB_STATE_FILE, lab_folder());
	if (truncate(path, LAB_BYTES(LAB_FUNCTIONS + 1)) < 0)
		return LAB_ERROR(pf, ENOMEM, "cannot enlarge %s: %m", path);
	device->absent = device->removed = true;
	lab->function_count++;
	return 0;
}

struct lab_device *
lab_add_vf(struct lab_device *pf, unsigned int number)
{
	struct lab_device *device = &lab->devices[LAB_DEVICES];

	while (device < lab->devices + LAB_FUNCTIONS && !device->absent)
		device++;
	if (device == lab->devices + LAB_FUNCTIONS && add_device_slot(pf) < 0)
		return NULL;
	device->vf = (struct lab_vf){.parent = lab_device_index(pf), .number = number};
	device->vf.node_guid = lab->vf_guids[device->vf.parent][number].node;
	device->vf.port_guid = lab->vf_guids[device->vf.parent][number].port;
	if (pf->model.mlx4)
		device->vf.vlan = MLX4_NO_VLAN;
	/* mlx4_core numbers the VFs of port 1 first, then those of port 2, then those of both. */
	if (pf->model.one_port_vfs && number <= pf->model.extra_ports)
		device->vf.only_port = number + 1;
	memset(device->vf.pkey_map + 1, NO_PKEY_INDEX, PORT_PKEYS - 1);
	device->model = pf->model;
	device->model.pci_id = pf->model.mlx4			       ? MLX4_VF_PCI_ID :
			       pf->model.pci_id == CONNECTX4_LX_PCI_ID ? CONNECTX4_LX_VF_PCI_ID :
									 MLX5_VF_PCI_ID;
	device->model.extra_ports = 0;
	device->model.no_smi = true;
	device->peer = lab_device_index(device);
	device->absent = false;
	device->fault = (struct lab_fault){0};
	pf->vfs[number] = lab_device_index(device);
	return device;
}

static bool
name_is_taken(const char *name)
{
	for (unsigned int i = 0; i < LAB_FUNCTIONS; i++)
		if (strcmp(lab->devices[i].name, name) == 0)
			return true;
	return false;
}

void
lab_load_vf(struct lab_device *device)
{
	static const uint8_t unassigned[ETH_ALEN];
	const struct lab_device *pf = lab_parent(device);
	const struct lab_vf *vf = &device->vf;
	const bool has_mac = memcmp(vf->mac, unassigned, ETH_ALEN) != 0;
	char name[sizeof(device->name)];

	for (unsigned int number = 0; device->name[0] == '\0'; number++) {
		snprintf(name, sizeof(name), "mlx5_%u", number);
		if (!name_is_taken(name))
			memcpy(device->name, name, sizeof(name));
	}
	snprintf(device->description, sizeof(device->description), "ibex-sim %s", device->name);
	device->port = (struct lab_port){.state = IBV_PORT_DOWN,
					 .active_mtu = pf->port.active_mtu,
					 .cap_mask = pf->port.cap_mask & ~IBV_PORT_SM,
					 .gid_prefix = LINK_LOCAL_PREFIX,
					 .guids = {vf->port_guid},
					 .pkeys = {DEFAULT_PKEY}};
	device->guid = has_mac ? lab_guid_of_mac(vf->mac) : vf->node_guid;
}
