/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The state of an alias that another process has left. It stays in the port's table when the subnet
 * manager restarts, but no path leads to it then. Only the SA can tell.
 */

#include <infiniband/umad_sa.h>

#include <rte_ibmgmt_mad.h>

#include "device/attributes.h"
#include "guids/guids.h"

#define MASK_LID 0x1
#define ATTEMPTS 2
#define TIMEOUT_MS 500

/* Fill `known` with what the SA holds for each entry of the port. */
static int
read_records(struct rte_ibmgmt_port *port, uint64_t known[RTE_IBMGMT_GUID_TABLE_SIZE])
{
	/* GUIDCap has 8 bits, and the records may come in any order. */
	struct guid_info_record own = {0}, records[(UINT8_MAX + 1) / GUIDS_PER_BLOCK] = {0};
	const struct rte_ibmgmt_mad_request request = {
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.method = UMAD_SA_METHOD_GET_TABLE,
		.attribute = UMAD_SA_ATTR_GUID_INFO_REC,
		.attempts = ATTEMPTS,
		.timeout_ms = TIMEOUT_MS,
		.component_mask = MASK_LID,
		.data = &own,
		.size = sizeof(own),
	};
	struct rte_ibmgmt_port_attr attr;
	int ret = ibmgmt_port_attr_read(port, &attr, NULL);

	if (ret != 0)
		return ret;
	if (attr.state != RTE_IBMGMT_PORT_ACTIVE)
		return -ENETDOWN;
	own.lid = rte_cpu_to_be_16(attr.lid);
	ret = rte_ibmgmt_mad_call(port, &request, records, sizeof(records), NULL);
	if (ret < 0)
		return ret == -ENOENT ? 0 : ret;
	for (size_t i = 0; i < RTE_MIN(ret / sizeof(own), RTE_DIM(records)); i++)
		for (unsigned int slot = 0;
		     slot < GUIDS_PER_BLOCK && records[i].block < GUID_BLOCKS; slot++)
			known[records[i].block * GUIDS_PER_BLOCK + slot] =
				rte_be_to_cpu_64(records[i].guids[slot]);
	return 0;
}

void
ibmgmt_guid_confirm(struct rte_ibmgmt_port *port, struct rte_ibmgmt_guid_entry *entries,
		    unsigned int count)
{
	uint64_t known[RTE_IBMGMT_GUID_TABLE_SIZE] = {0};
	bool asked = false;
	int ret = 0;

	for (unsigned int index = 1; index < count; index++) {
		struct rte_ibmgmt_guid_entry *entry = &entries[index];

		if (entry->origin != RTE_IBMGMT_GUID_OTHER ||
		    entry->state != RTE_IBMGMT_GUID_ASSIGNED)
			continue;
		if (!asked)
			ret = read_records(port, known);
		asked = true;
		entry->cause = ret;
		if (ret != 0)
			entry->state = RTE_IBMGMT_GUID_UNCONFIRMED;
		else if (known[index] != entry->active)
			entry->state = RTE_IBMGMT_GUID_FORGOTTEN;
	}
}
