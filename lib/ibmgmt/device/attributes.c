/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Reading a local port's state and tables from the kernel, through verbs or sysfs. */

#include <stdlib.h>
#include <string.h>

#include <infiniband/verbs.h>

#include "device/attributes.h"
#include "device/link.h"
#include "device/sysfs.h"

/* The file reads "200 Gb/sec (2X NDR)". Older kernels name no speed for SDR. */
static void
rate_from_sysfs(const struct rte_ibmgmt_port *port, struct rte_ibmgmt_port_attr *attr)
{
	char rate[RTE_IBMGMT_NAME_SIZE];
	char *cursor;

	ibmgmt_sysfs_text(rate, sizeof(rate), SYSFS_PORT "/rate", SYSFS_PORT_OF(&port->info));
	cursor = strchr(rate, '(');
	if (cursor == NULL)
		return;
	cursor[strcspn(cursor, ")")] = '\0';
	attr->lanes = strtoul(cursor + 1, &cursor, 10);
	cursor = strchr(cursor, ' ');
	attr->speed = cursor == NULL ? RTE_IBMGMT_SPEED_SDR : ibmgmt_speed_by_name(cursor + 1);
}

static uint64_t
port_number(const struct rte_ibmgmt_port *port, const char *file)
{
	uint64_t value;
	int ret = ibmgmt_sysfs_uint(&value, SYSFS_PORT "/%s", SYSFS_PORT_OF(&port->info), file);

	return ret == 0 ? value : 0;
}

static int
port_from_sysfs(const struct rte_ibmgmt_port *port, struct rte_ibmgmt_port_attr *attr)
{
	uint64_t state;
	int ret = ibmgmt_sysfs_uint(&state, SYSFS_PORT "/state", SYSFS_PORT_OF(&port->info));

	if (ret != 0)
		return ret;
	attr->state = state;
	attr->phys_state = port_number(port, "phys_state");
	attr->lid = port_number(port, "lid");
	attr->lmc = port_number(port, "lid_mask_count");
	attr->sm_lid = port_number(port, "sm_lid");
	attr->sm_sl = port_number(port, "sm_sl");
	attr->cap_mask = port_number(port, "cap_mask");
	rate_from_sysfs(port, attr);
	return 0;
}

static int
port_from_verbs(const struct rte_ibmgmt_port *port, struct rte_ibmgmt_port_attr *attr)
{
	struct ibv_port_attr verbs = {0};
	int ret = ibv_query_port(port->verbs, port->info.port_num, &verbs);

	if (ret != 0)
		return -abs(ret);
	*attr = (struct rte_ibmgmt_port_attr){
		.lid = verbs.lid,
		.sm_lid = verbs.sm_lid,
		.lmc = verbs.lmc,
		.sm_sl = verbs.sm_sl,
		.state = verbs.state,
		.phys_state = verbs.phys_state,
		.cap_mask = verbs.port_cap_flags & ~IBV_PORT_IP_BASED_GIDS,
		.speed = ibmgmt_speed_best(verbs.active_speed),
		.lanes = ibmgmt_width_lanes(verbs.active_width),
		.detailed = true,
		.cap_mask2 = verbs.port_cap_flags2,
		.max_mtu = ibmgmt_mtu_bytes(verbs.max_mtu),
		.active_mtu = ibmgmt_mtu_bytes(verbs.active_mtu),
		.pkey_violations = verbs.bad_pkey_cntr,
		.qkey_violations = verbs.qkey_viol_cntr,
		.pkey_table_size = verbs.pkey_tbl_len,
		.gid_table_size = verbs.gid_tbl_len,
		.max_message_size = verbs.max_msg_sz,
		.data_vls = ibmgmt_data_vls(verbs.max_vl_num),
		.subnet_timeout = verbs.subnet_timeout,
		.init_type_reply = verbs.init_type_reply,
		.grh_required = (verbs.flags & IBV_QPF_GRH_REQUIRED) != 0,
	};
	/* Verbs put a flag of their own in bit 26: see Linux's make_port_cap_flags(). */
	if (port->info.link_layer == RTE_IBMGMT_LINK_INFINIBAND)
		attr->cap_mask |= port_number(port, "cap_mask") & IBV_PORT_IP_BASED_GIDS;
	/* active_speed has eight bits, so the kernel reports XDR as NDR there. sysfs is exact. */
	if (attr->speed == RTE_IBMGMT_SPEED_NDR)
		rate_from_sysfs(port, attr);
	return 0;
}

int
ibmgmt_port_attr_read(struct rte_ibmgmt_port *port, struct rte_ibmgmt_port_attr *attr,
		      struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_gid gid = {0};
	int ret = ibmgmt_port_check_alive(port, error);

	if (ret != 0)
		return ret;
	*attr = (struct rte_ibmgmt_port_attr){0};
	ret = port->verbs != NULL ? port_from_verbs(port, attr) : port_from_sysfs(port, attr);
	if (ret != 0)
		return ibmgmt_fail(error, ret, "cannot read the state of %s: %s", port->info.name,
				   strerror(-ret));
	attr->rate_mbps = ibmgmt_rate_mbps(attr->lanes, attr->speed);
	ibmgmt_sysfs_gid(&gid, SYSFS_PORT "/gids/0", SYSFS_PORT_OF(&port->info));
	attr->gid_prefix = ibmgmt_gid_prefix(&gid);
	attr->port_guid = ibmgmt_gid_guid(&gid) != 0 ? ibmgmt_gid_guid(&gid) : port->info.port_guid;
	return 0;
}

static int
read_pkey(const struct rte_ibmgmt_port_info *info, unsigned int index, void *table)
{
	uint64_t pkey;
	int ret = ibmgmt_sysfs_uint(&pkey, SYSFS_PORT "/pkeys/%u", SYSFS_PORT_OF(info), index);

	if (ret == 0)
		((uint16_t *)table)[index] = pkey;
	return ret;
}

static int
read_gid(const struct rte_ibmgmt_port_info *info, unsigned int index, void *table)
{
	int ret = ibmgmt_sysfs_gid((struct rte_ibmgmt_gid *)table + index, SYSFS_PORT "/gids/%u",
				   SYSFS_PORT_OF(info), index);

	/* Some kernels give these errors for an entry that is not in use. */
	return ret == -EINVAL || ret == -ENODATA ? 0 : ret;
}

static int
read_table(const struct rte_ibmgmt_port *port, const char *name, size_t entry_size,
	   int (*read_entry)(const struct rte_ibmgmt_port_info *, unsigned int, void *),
	   void **table)
{
	struct ibmgmt_folder entries;
	int ret = ibmgmt_sysfs_list(&entries, SYSFS_PORT "/%s", SYSFS_PORT_OF(&port->info), name);

	free(entries.names);
	*table = NULL;
	if (ret < 0)
		return ret;
	*table = calloc(entries.count + 1, entry_size);
	if (*table == NULL)
		return -ENOMEM;
	for (unsigned int i = 0; i < entries.count && ret >= 0; i++)
		ret = read_entry(&port->info, i, *table);
	if (ret >= 0)
		return entries.count;
	free(*table);
	*table = NULL;
	return ret;
}

int
ibmgmt_pkeys_read(struct rte_ibmgmt_port *port, uint16_t **pkeys)
{
	void *table;
	int count = read_table(port, "pkeys", sizeof(**pkeys), read_pkey, &table);

	*pkeys = table;
	return count;
}

int
ibmgmt_gids_read(struct rte_ibmgmt_port *port, struct rte_ibmgmt_gid **gids)
{
	void *table;
	int count = read_table(port, "gids", sizeof(**gids), read_gid, &table);

	*gids = table;
	return count;
}

int
ibmgmt_pkey_search(const uint16_t *pkeys, int count, uint16_t pkey)
{
	int best = -ENOENT;

	if (IBMGMT_PKEY_BASE(pkey) == 0)
		return -ENOENT;
	for (int i = 0; i < count; i++)
		if (IBMGMT_PKEY_BASE(pkeys[i]) == IBMGMT_PKEY_BASE(pkey) &&
		    (best < 0 || pkeys[i] > pkeys[best]))
			best = i;
	return best;
}
