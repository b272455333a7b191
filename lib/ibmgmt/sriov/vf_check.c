/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* What must hold before a VF is changed. The kernel takes any address, in use or not. */

#include <string.h>

#include <rte_ibmgmt_mad.h>

#include "sriov/addresses.h"
#include "sriov/vf.h"

#define MAX_VLAN 4094 /* 4095 is reserved, and switches the tag off on a ConnectX-3 */
#define ALL_FIELDS (2 * RTE_IBMGMT_VF_PORT_GUID - 1)

/* An address that one VF is to get, and who was found to have it. */
struct claim {
	const struct ibmgmt_pf *pf;
	const struct rte_ibmgmt_vf *vf;
	uint32_t field;
	uint64_t number;
	char value[VF_VALUE_SIZE];
	char owner[ADDRESS_OWNER_SIZE];
};

static int
explain_missing_field(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t field,
		      struct rte_ibmgmt_error *error)
{
	char fields[64] = "";

	if (pf->is_mlx4 && !pf->is_ethernet)
		return ibmgmt_fail(
			error, -ENOTSUP,
			"the VFs of a ConnectX-3's InfiniBand port have no %s to set: VF %u's GUID is an alias, for 'ibex guid set %s %u'",
			ibmgmt_vf_field_name(field), vf, pf->info.name, vf + 1);
	FOR_EACH_FIELD(each, ibmgmt_pf_fields(pf))
		ibmgmt_list_append(fields, sizeof(fields), ibmgmt_vf_field_name(each));
	return ibmgmt_fail(error, -ENOTSUP, "the VFs of %s have no %s: choose from %s",
			   pf->info.name, ibmgmt_vf_field_name(field), fields);
}

static int
check_values(const struct rte_ibmgmt_vf_config *config, struct rte_ibmgmt_error *error)
{
	const uint32_t fields = config->fields;

	if ((fields & RTE_IBMGMT_VF_MAC) && rte_is_multicast_ether_addr(&config->mac))
		return ibmgmt_fail(error, -EINVAL,
				   "that MAC is a group's: make its first byte even");
	if ((fields & RTE_IBMGMT_VF_VLAN) && config->vlan > MAX_VLAN)
		return ibmgmt_fail(error, -EINVAL, "there is no VLAN %u: they run from 1 to %d",
				   config->vlan, MAX_VLAN);
	if ((fields & RTE_IBMGMT_VF_LINK) && config->link > RTE_IBMGMT_VF_LINK_DISABLE)
		return ibmgmt_fail(error, -EINVAL, "there is no link state %u", config->link);
	if (((fields & RTE_IBMGMT_VF_NODE_GUID) && config->node_guid == UINT64_MAX) ||
	    ((fields & RTE_IBMGMT_VF_PORT_GUID) && config->port_guid == UINT64_MAX))
		return ibmgmt_fail(error, -EINVAL,
				   "a GUID of all ones is reserved: choose another");
	return 0;
}

/* One function may use a GUID for both its node and its port, but two may share neither. */
static bool
has_address(const struct rte_ibmgmt_vf_config *addresses, const struct claim *claim)
{
	const uint32_t rivals = claim->field == RTE_IBMGMT_VF_MAC ?
					RTE_IBMGMT_VF_MAC :
					RTE_IBMGMT_VF_NODE_GUID | RTE_IBMGMT_VF_PORT_GUID;
	char text[VF_VALUE_SIZE];

	FOR_EACH_FIELD(field, rivals)
		if (strcmp(ibmgmt_vf_value_text(addresses, field, text), claim->value) == 0)
			return true;
	return false;
}

/* A VF may have one address on both its ports, and may be using the address already. */
static void
note_owner(const struct ibmgmt_address *address, void *arg)
{
	struct claim *claim = arg;
	const bool own = address->holder == IBMGMT_HOLDER_VF ?
				 strcmp(address->port->device, claim->pf->info.device) == 0 &&
					 address->number == claim->vf - claim->pf->vfs :
				 strcmp(address->port->device, claim->vf->device) == 0;

	if (address->value == claim->number && !own && claim->owner[0] == '\0')
		ibmgmt_address_owner(address, claim->owner);
}

static bool
find_among_vfs(const struct ibmgmt_pf *pf, struct claim *claim)
{
	for (unsigned int i = 0; i < pf->count; i++) {
		if (&pf->vfs[i] != claim->vf && has_address(&pf->vfs[i].config, claim)) {
			snprintf(claim->owner, sizeof(claim->owner), "VF %u", i);
			return true;
		}
	}
	return false;
}

/* Where no SA answers, the fabric's GUIDs stay unknown. */
static bool
find_on_fabric(const struct ibmgmt_pf *pf, struct claim *claim)
{
	const struct rte_ibmgmt_vf_config own = {.port_guid = claim->vf->active_port_guid};
	struct rte_ibmgmt_dest dest;

	if (claim->field == RTE_IBMGMT_VF_MAC || has_address(&own, claim) ||
	    has_address(&claim->vf->config, claim) ||
	    rte_ibmgmt_dest_parse(pf->port, claim->value, &dest, NULL) != 0)
		return false;
	snprintf(claim->owner, sizeof(claim->owner), "the fabric's port at LID %u", dest.lid);
	return true;
}

static int
check_unique(const struct ibmgmt_pf *pf, unsigned int vf, const struct rte_ibmgmt_vf_config *config,
	     uint32_t field, struct rte_ibmgmt_error *error)
{
	const enum ibmgmt_address_kind kind =
		field == RTE_IBMGMT_VF_MAC ? IBMGMT_ADDRESS_MAC : IBMGMT_ADDRESS_GUID;
	struct claim claim = {.pf = pf, .vf = &pf->vfs[vf], .field = field};
	int ret = 0;

	if (field == RTE_IBMGMT_VF_MAC)
		claim.number = ibmgmt_mac_value(&config->mac);
	else
		claim.number =
			field == RTE_IBMGMT_VF_NODE_GUID ? config->node_guid : config->port_guid;
	if (claim.number == 0)
		return 0;
	ibmgmt_vf_value_text(config, field, claim.value);
	if (!find_among_vfs(pf, &claim)) {
		ibmgmt_each_port_address(kind, note_owner, &claim);
		ret = ibmgmt_each_vf_address(kind, note_owner, &claim, error);
	}
	if (claim.owner[0] == '\0' && (ret != 0 || !find_on_fabric(pf, &claim)))
		return ret;
	return ibmgmt_fail(error, -EADDRINUSE, "%s %s is a duplicate: %s has it. Choose another",
			   ibmgmt_vf_field_name(field), claim.value, claim.owner);
}

int
ibmgmt_vf_check(const struct ibmgmt_pf *pf, unsigned int vf,
		const struct rte_ibmgmt_vf_config *config, struct rte_ibmgmt_error *error)
{
	const uint32_t addresses =
		RTE_IBMGMT_VF_MAC | RTE_IBMGMT_VF_NODE_GUID | RTE_IBMGMT_VF_PORT_GUID;
	int ret = ibmgmt_vf_check_port(pf, vf, error);

	if (ret != 0)
		return ret;
	if ((config->fields & ~ALL_FIELDS) != 0)
		return ibmgmt_fail(error, -EINVAL, "0x%x names unknown settings", config->fields);
	FOR_EACH_FIELD(field, config->fields & ~ibmgmt_pf_fields(pf))
		return explain_missing_field(pf, vf, field, error);
	if (pf->info.netdev[0] == '\0')
		return ibmgmt_fail(
			error, -ENODEV,
			"VFs are set through the interface of %s, which has none in this network namespace%s",
			pf->info.name, pf->is_ethernet ? "" : ": run 'modprobe ib_ipoib'");
	/* mlx4 refuses this with EPERM, as if privilege were lacking. */
	if (pf->is_mlx4 && pf->extras[vf].spoofchk && (config->fields & RTE_IBMGMT_VF_MAC) != 0 &&
	    rte_is_zero_ether_addr(&config->mac))
		return ibmgmt_fail(
			error, -EINVAL,
			"a ConnectX-3 checks for spoofing only with a MAC: first run 'ip link set %s vf %u spoofchk off'",
			pf->info.netdev, vf);
	ret = check_values(config, error);
	FOR_EACH_FIELD(field, config->fields & addresses)
		ret = ret ?: check_unique(pf, vf, config, field, error);
	return ret;
}
