/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Checking that a general services MAD can reach its destination's partition. */

#include "mad/partition.h"
#include "mad/sa.h"

#define HINT "make it a full member of the default partition in the subnet manager"

/* A subnet manager puts every port into the default partition, at least as a limited member. */
bool
ibmgmt_partition_restricts(struct rte_ibmgmt_port *port, uint16_t *pkey)
{
	*pkey = ibmgmt_port_default_pkey(port);
	return *pkey != IBMGMT_PKEY_DEFAULT && IBMGMT_PKEY_BASE(*pkey) != 0;
}

static const char *
membership(uint16_t pkey)
{
	return (pkey & IBMGMT_PKEY_FULL_MEMBER) != 0 ? "a member only" : "a limited member";
}

int
ibmgmt_partition_check(struct rte_ibmgmt_port *port, const struct ibmgmt_message *message,
		       struct ibmgmt_message *path_query, struct rte_ibmgmt_error *error)
{
	const uint8_t mgmt_class = message->mad.header.mgmt_class;
	struct ibmgmt_path path = {.dlid = message->lid};
	struct rte_ibmgmt_port_attr attr;
	int ret;

	if (message->reachable || ibmgmt_class_is_smp(mgmt_class) ||
	    mgmt_class == UMAD_CLASS_SUBN_ADM || !ibmgmt_partition_restricts(port, &path.pkey))
		return 0;
	ibmgmt_port_cached_attr(port, &attr);
	/* Addressing rejects the first case later. The subnet manager is always a full member. */
	if (attr.grh_required || message->lid == attr.sm_lid)
		return 0;
	if (message->lid != 0 && message->lid >> attr.lmc != attr.lid >> attr.lmc) {
		path.sgid = ibmgmt_gid_make(attr.gid_prefix, attr.port_guid);
		ret = ibmgmt_sa_encode_path_query(path_query, &path, error);
		return ret != 0 ? ret : 1;
	}
	if (ibmgmt_pkeys_match(path.pkey, path.pkey))
		return 0;
	return ibmgmt_fail(
		error, -EACCES,
		"%s is a limited member of partition 0x%04x, so it cannot reach its own agents: " HINT,
		port->info.name, path.pkey);
}

int
ibmgmt_partition_check_path(struct rte_ibmgmt_port *port, const struct ibmgmt_message *message,
			    int result, const struct rte_ibmgmt_error *cause,
			    struct rte_ibmgmt_error *error)
{
	const uint16_t pkey = ibmgmt_port_default_pkey(port);

	if (result == 0)
		return 0;
	if (result == -ENOENT)
		return ibmgmt_fail(
			error, -EACCES,
			"%s is %s of partition 0x%04x, where it has no path to LID %u: check the LID, or " HINT,
			port->info.name, membership(pkey), pkey, message->lid);
	return ibmgmt_fail(
		error, result,
		"%s is %s of partition 0x%04x, and must first ask for a path to LID %u: %s",
		port->info.name, membership(pkey), pkey, message->lid, cause->message);
}
