/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* `ibex show vfs`. */

#include <stdlib.h>

#include "counters/firmware.h"
#include "device/link.h"
#include "device/sysfs.h"
#include "ibmgmt_query.h"
#include "sriov/vf.h"

#define ADDRESSES (RTE_IBMGMT_VF_MAC | RTE_IBMGMT_VF_NODE_GUID | RTE_IBMGMT_VF_PORT_GUID)
#define MAX_PKEYS 128U

/* In the order of the fields' bits. */
static const struct {
	const char *configured;
	const char *active;
} titles[] = {
	{"MAC", "ActiveMAC"},
	{"VLAN", NULL},
	{"Trust", NULL},
	{"Link", NULL},
	{"NodeGuid", "ActiveNodeGuid"},
	{"PortGuid", "ActivePortGuid"},
};

static const char *const counter_titles[VF_COUNTERS] = {
	"RxPackets", "RxBytes",	  "RxBroadcast", "RxMulticast",
	"RxDropped", "TxPackets", "TxBytes",	 "TxDropped",
};

static bool
lacks_port(const struct ibmgmt_pf *pf, const struct rte_ibmgmt_vf *vf)
{
	return pf->extras[vf - pf->vfs].other_port != 0;
}

static struct rte_ibmgmt_vf_config
active_addresses(const struct ibmgmt_pf *pf, const struct rte_ibmgmt_vf *vf)
{
	struct rte_ibmgmt_vf_config active = {.mac = vf->active_mac,
					      .node_guid = vf->active_node_guid,
					      .port_guid = vf->active_port_guid};

	if (lacks_port(pf, vf))
		return active;
	if (vf->device[0] != '\0')
		active.fields =
			pf->is_ethernet ? RTE_IBMGMT_VF_MAC : ADDRESSES & ~RTE_IBMGMT_VF_MAC;
	if (pf->is_mlx4 && !pf->is_ethernet)
		active.fields |= RTE_IBMGMT_VF_PORT_GUID;
	return active;
}

/* What keeps a VF from working as it is set, or NULL. */
static const char *
diagnose(const struct ibmgmt_pf *pf, const struct rte_ibmgmt_vf *vf, uint8_t pf_state)
{
	static const struct rte_ibmgmt_vf_config unassigned;
	const struct rte_ibmgmt_vf_config active = active_addresses(pf, vf);

	if (lacks_port(pf, vf))
		return "it is only on the adapter's other port";
	if (pf->is_mlx4 && !pf->is_ethernet)
		return vf->active_port_guid == 0 ?
			       "it has no port GUID yet: see 'ibex show guids'" :
			       NULL;
	FOR_EACH_FIELD(field, vf->config.fields & active.fields)
		if (ibmgmt_vf_values_differ(&vf->config, &unassigned, field) &&
		    ibmgmt_vf_values_differ(&vf->config, &active, field))
			return "it still has its old address: 'ibex vf rebind' applies the new one";
	if (vf->device[0] == '\0' || vf->state == RTE_IBMGMT_PORT_ACTIVE)
		return NULL;
	if (!pf->is_ethernet && (active.node_guid == 0 || active.port_guid == 0))
		return "it lacks a GUID: set node_guid and port_guid, then rebind it";
	if (vf->config.link == RTE_IBMGMT_VF_LINK_DISABLE)
		return "its link is disabled: set link to auto";
	if (pf_state != RTE_IBMGMT_PORT_ACTIVE)
		return "the physical port is not active: see 'ibex show port'";
	if (pf->is_ethernet)
		return "its interface is down: start a port on it, or run 'ip link set up'";
	return "the subnet manager must support virtualization, which upstream OpenSM lacks: "
	       "use NVIDIA's, with virt_enabled 2";
}

static void
add_name(struct ibmgmt_value *fields, const char *title, const char *name)
{
	if (name[0] != '\0')
		ibmgmt_add_text(fields, title, "%s", name);
}

static void
add_vf(struct ibmgmt_value *fields, const struct ibmgmt_pf *pf, const struct rte_ibmgmt_vf *vf,
       uint32_t counters)
{
	const struct rte_ibmgmt_vf_config active = active_addresses(pf, vf);
	char text[VF_VALUE_SIZE];

	add_name(fields, "PciAddress", vf->pci_address);
	ibmgmt_add_text(fields, "Driver", "%s", vf->driver[0] != '\0' ? vf->driver : "none");
	add_name(fields, "Device", vf->device);
	add_name(fields, "Netdev", vf->netdev);
	FOR_EACH_FIELD(field, vf->config.fields | active.fields) {
		if ((vf->config.fields & field) != 0)
			add_name(fields, titles[rte_bsf32(field)].configured,
				 ibmgmt_vf_value_text(&vf->config, field, text));
		if ((active.fields & field) != 0)
			add_name(fields, titles[rte_bsf32(field)].active,
				 ibmgmt_vf_value_text(&active, field, text));
	}
	if (vf->state != 0)
		add_name(fields, "LinkState", ibmgmt_state_name(vf->state));
	for (unsigned int i = 0; i < VF_COUNTERS; i++)
		if ((vf->valid_counters & counters & RTE_BIT32(i)) != 0)
			ibmgmt_add_uint(fields, counter_titles[i], vf->counters[i]);
}

static void
add_pkey_map(struct ibmgmt_value *reply, const struct ibmgmt_pf *pf, unsigned int vf)
{
	uint16_t map[MAX_PKEYS];
	const int entries = rte_ibmgmt_vf_pkey_map(pf->port, vf, map, MAX_PKEYS, NULL);
	struct ibmgmt_value *table, *row;
	char index[sizeof("4294967295")];
	uint64_t pkey;

	if (entries < 0)
		return;
	table = ibmgmt_add_table(reply, "PKeys", "Index");
	for (unsigned int i = 0; i < RTE_MIN((unsigned int)entries, MAX_PKEYS); i++) {
		if (map[i] == RTE_IBMGMT_VF_PKEY_NONE)
			continue;
		snprintf(index, sizeof(index), "%u", i);
		row = ibmgmt_add_row(table, index);
		ibmgmt_add_uint(row, "PortIndex", map[i]);
		if (ibmgmt_sysfs_uint(&pkey, SYSFS_DEVICE "/iov/ports/%u/pkeys/%u",
				      SYSFS_PORT_OF(&pf->info), map[i]) == 0)
			ibmgmt_add_hex(row, "PKey", pkey, 4);
	}
}

static void
add_one(struct ibmgmt_value *reply, const struct ibmgmt_pf *pf, unsigned int number,
	uint8_t pf_state)
{
	uint64_t rx_down, tx_down;

	ibmgmt_add_uint(reply, "VF", number);
	add_vf(reply, pf, &pf->vfs[number], UINT32_MAX);
	if (ibmgmt_vf_down_discards(pf->port, number, &rx_down, &tx_down, NULL) == 0) {
		ibmgmt_add_uint(reply, "RxVportDown", rx_down);
		ibmgmt_add_uint(reply, "TxVportDown", tx_down);
	}
	add_name(reply, "Diagnosis", diagnose(pf, &pf->vfs[number], pf_state) ?: "");
	if (pf->is_mlx4)
		add_pkey_map(reply, pf, number);
}

static void
add_all(struct ibmgmt_value *reply, const struct ibmgmt_pf *pf, uint8_t pf_state)
{
	struct ibmgmt_value *table, *findings = NULL;
	char number[sizeof("4294967295")];

	ibmgmt_add_uint(reply, "Count", pf->count);
	ibmgmt_add_uint(reply, "Limit", pf->limit);
	table = ibmgmt_add_table(reply, "VFs", "VF");
	for (unsigned int i = 0; i < pf->count; i++) {
		const char *diagnosis = diagnose(pf, &pf->vfs[i], pf_state);

		snprintf(number, sizeof(number), "%u", i);
		add_vf(ibmgmt_add_row(table, number), pf, &pf->vfs[i],
		       RTE_BIT32(RTE_IBMGMT_VF_RX_PACKETS) | RTE_BIT32(RTE_IBMGMT_VF_TX_PACKETS));
		if (diagnosis == NULL)
			continue;
		findings = findings ?: ibmgmt_add_table(reply, "Findings", "VF");
		add_name(ibmgmt_add_row(findings, number), "Diagnosis", diagnosis);
	}
}

static int
show_vfs(const struct ibmgmt_request *request, struct ibmgmt_value *reply,
	 struct rte_ibmgmt_error *error)
{
	const bool one = request->argc > 0;
	struct rte_ibmgmt_port_attr attr = {0};
	unsigned int number = 0;
	struct ibmgmt_pf pf;
	int ret = one ? ibmgmt_number_parse(request->argv[0], "a VF", &number, error) : 0;

	if (ret != 0)
		return ret;
	ret = one ? ibmgmt_pf_read_with(request->port, number, &pf, error) :
		    ibmgmt_pf_read(request->port, &pf, error);
	if (ret == 0)
		ret = rte_ibmgmt_port_query(request->port, &attr, error);
	if (ret == 0) {
		add_name(reply, "Port", pf.info.name);
		if (one)
			add_one(reply, &pf, number, attr.state);
		else
			add_all(reply, &pf, attr.state);
	}
	ibmgmt_pf_free(&pf);
	return ret;
}

static struct ibmgmt_query vfs_query = {
	.name = "vfs",
	.command = "show vfs",
	.arguments = "[VF]",
	.help = "List the virtual functions of a port, or show one in full",
	.subject = IBMGMT_QUERY_PORT,
	.max_arguments = 1,
	.run = show_vfs,
};
IBMGMT_QUERY_REGISTER(vfs_query)
