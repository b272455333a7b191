/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The public queries of a local port's identity, state and tables. They ask the kernel, and fall
 * back on an SMP to the port itself where that tells more than sysfs does.
 */

#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#include <rte_byteorder.h>

#include <rte_ibmgmt_mad.h>

#include "device/attributes.h"
#include "device/sysfs.h"

#define VENDOR_ID_MASK 0xffffff

/* The destination of an SMP to the port's own agent, which knows more than sysfs does. */
static const struct rte_ibmgmt_dest local_agent;

/* Returns the number in a file of the device's directory, or 0 if there is none. */
static uint64_t
device_number(const struct rte_ibmgmt_port *port, const char *file)
{
	uint64_t value;

	return ibmgmt_sysfs_uint(&value, SYSFS_DEVICE "/%s", port->info.device, file) == 0 ? value :
											     0;
}

static void
node_from_sysfs(const struct rte_ibmgmt_port *port, struct rte_ibmgmt_node_attr *attr)
{
	const char *device = port->info.device;
	struct ibmgmt_folder ports;
	char revision[RTE_IBMGMT_NAME_SIZE];

	ibmgmt_sysfs_guid(&attr->node_guid, SYSFS_DEVICE "/node_guid", device);
	ibmgmt_sysfs_guid(&attr->system_image_guid, SYSFS_DEVICE "/sys_image_guid", device);
	attr->device_id = device_number(port, "device/device");
	ibmgmt_sysfs_text(revision, sizeof(revision), SYSFS_DEVICE "/hw_rev", device);
	attr->revision = strtoul(revision, NULL, 16);
	ibmgmt_sysfs_list(&ports, SYSFS_DEVICE "/ports", device);
	attr->num_ports = ports.count;
	free(ports.names);
}

int
rte_ibmgmt_node_query(struct rte_ibmgmt_port *port, struct rte_ibmgmt_node_attr *attr,
		      struct rte_ibmgmt_error *error)
{
	struct ibv_device_attr verbs;
	int ret = ibmgmt_port_check_alive(port, error);

	if (ret != 0)
		return ret;
	*attr = (struct rte_ibmgmt_node_attr){.node_type = device_number(port, "node_type")};
	ibmgmt_sysfs_text(attr->description, sizeof(attr->description), SYSFS_DEVICE "/node_desc",
			  port->info.device);
	if (port->verbs == NULL) {
		if (rte_ibmgmt_remote_node_query(port, &local_agent, attr, NULL) != 0)
			node_from_sysfs(port, attr);
		return 0;
	}
	ret = ibv_query_device(port->verbs, &verbs);
	if (ret != 0)
		return ibmgmt_fail(error, -abs(ret), "cannot query %s: %s", port->info.device,
				   strerror(abs(ret)));
	attr->node_guid = rte_be_to_cpu_64(verbs.node_guid);
	attr->system_image_guid = rte_be_to_cpu_64(verbs.sys_image_guid);
	attr->vendor_id = verbs.vendor_id & VENDOR_ID_MASK;
	attr->device_id = verbs.vendor_part_id;
	attr->revision = verbs.hw_ver;
	attr->num_ports = verbs.phys_port_cnt;
	return 0;
}

int
rte_ibmgmt_port_query(struct rte_ibmgmt_port *port, struct rte_ibmgmt_port_attr *attr,
		      struct rte_ibmgmt_error *error)
{
	if (port->verbs == NULL &&
	    rte_ibmgmt_remote_port_query(port, &local_agent, port->info.port_num, attr, NULL) == 0)
		return 0;
	return ibmgmt_port_attr_read(port, attr, error);
}

int
rte_ibmgmt_pkey_table(struct rte_ibmgmt_port *port, uint16_t *pkeys, unsigned int size)
{
	uint16_t *table;
	const int count = ibmgmt_pkeys_read(port, &table);

	for (int i = 0; i < count && (unsigned int)i < size; i++)
		pkeys[i] = table[i];
	free(table);
	return count;
}

int
rte_ibmgmt_gid_table(struct rte_ibmgmt_port *port, struct rte_ibmgmt_gid *gids, unsigned int size)
{
	struct rte_ibmgmt_gid *table;
	const int count = ibmgmt_gids_read(port, &table);

	for (int i = 0; i < count && (unsigned int)i < size; i++)
		gids[i] = table[i];
	free(table);
	return count;
}

int
rte_ibmgmt_pkey_find(struct rte_ibmgmt_port *port, uint16_t pkey, uint16_t *found,
		     struct rte_ibmgmt_error *error)
{
	char present[128] = "", text[sizeof("0xffff")];
	uint16_t *table;
	const int count = ibmgmt_pkeys_read(port, &table);
	const int index = ibmgmt_pkey_search(table, count, pkey);

	if (count < 0)
		return ibmgmt_fail(error, count, "cannot read the P_Key table of %s: %s",
				   port->info.name, strerror(-count));
	for (int i = 0; i < count; i++) {
		snprintf(text, sizeof(text), "0x%04x", table[i]);
		if (IBMGMT_PKEY_BASE(table[i]) != 0)
			ibmgmt_list_append(present, sizeof(present), text);
		if (i == index && found != NULL)
			*found = table[i];
	}
	free(table);
	if (index >= 0)
		return index;
	return ibmgmt_fail(
		error, -ENOENT,
		"P_Key 0x%04x is not in the table of %s, which has %s: add the port to that partition in the subnet manager",
		pkey, port->info.name, present[0] != '\0' ? present : "none");
}
