/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Detection of duplicate GUIDs on this host, which the SA does not always reject.
 *
 * A restarted OpenSM knows no aliases and leaves the ports' tables as they are, so it grants a GUID
 * that a port still has. It can even choose such a GUID itself, because the counter in
 * sm_assigned_guid() (opensm/osm_sa_guidinfo_record.c) starts from 1 again.
 */

#include <string.h>

#include "guids/guids.h"
#include "sriov/addresses.h"

struct search {
	const struct ibmgmt_guids *guids;
	const uint64_t *wanted;
	bool taken[RTE_IBMGMT_GUID_TABLE_SIZE];
	uint64_t duplicate; /* the first duplicate found; `holder` and `owner` describe it */
	enum ibmgmt_address_holder holder;
	char owner[ADDRESS_OWNER_SIZE];
};

static void
compare(const struct ibmgmt_address *address, void *arg)
{
	struct search *search = arg;

	if (address->holder != IBMGMT_HOLDER_VF &&
	    strcmp(address->port->name, search->guids->port->info.name) == 0)
		return;
	for (unsigned int index = 1; index < search->guids->size; index++) {
		if (search->wanted[index] != address->value)
			continue;
		search->taken[index] = true;
		if (search->duplicate == 0) {
			search->duplicate = address->value;
			search->holder = address->holder;
			ibmgmt_address_owner(address, search->owner);
		}
	}
}

static bool
is_empty(const struct search *search)
{
	for (unsigned int index = 1; index < search->guids->size; index++)
		if (search->wanted[index] != 0)
			return false;
	return true;
}

int
ibmgmt_guid_check_host(const struct ibmgmt_guids *guids, const uint64_t *wanted,
		       struct rte_ibmgmt_error *error)
{
	struct search search = {.guids = guids, .wanted = wanted};
	int ret;

	if (is_empty(&search))
		return 0;
	ibmgmt_each_port_address(IBMGMT_ADDRESS_GUID, compare, &search);
	ret = ibmgmt_each_vf_address(IBMGMT_ADDRESS_GUID, compare, &search, error);
	if (search.duplicate == 0)
		return ret;
	return ibmgmt_fail(error, -EEXIST, "0x%016" PRIx64 " is a duplicate: %s has it. %s",
			   search.duplicate, search.owner,
			   search.holder == IBMGMT_HOLDER_ALIAS ?
				   "Delete it there while that port is active, or choose another" :
				   "Choose another");
}

/*
 * Whether an unmanaged entry of this port still holds the GUID. Managed entries do not count,
 * because they are either known to the SA or about to be overwritten.
 */
static bool
is_in_unmanaged_entry(const struct ibmgmt_guids *guids, uint64_t guid)
{
	for (unsigned int index = 1; index < guids->size; index++)
		if (guids->entries[index].phase == GUID_UNMANAGED &&
		    guids->entries[index].active == guid)
			return true;
	return false;
}

void
ibmgmt_guid_resolve_duplicates(struct ibmgmt_guids *guids,
			       void (*resolve)(struct ibmgmt_guids *guids, unsigned int index))
{
	uint64_t wanted[RTE_IBMGMT_GUID_TABLE_SIZE] = {0};
	struct search search = {.guids = guids, .wanted = wanted};

	for (unsigned int index = 1; index < guids->size; index++) {
		if (guids->entries[index].needs_duplicate_check)
			wanted[index] = guids->entries[index].wanted;
		guids->entries[index].needs_duplicate_check = false;
	}
	if (is_empty(&search))
		return;
	ibmgmt_each_port_address(IBMGMT_ADDRESS_GUID, compare, &search);
	for (unsigned int index = 1; index < guids->size; index++)
		if (wanted[index] != 0 &&
		    (search.taken[index] || is_in_unmanaged_entry(guids, wanted[index])))
			resolve(guids, index);
}
