/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The settings and counters of VFs, as rtnetlink carries them for the PF's interface. */

#include <string.h>

#include <linux/rtnetlink.h>

#include "device/netlink.h"
#include "sriov/vf.h"

#define TRUST_UNREPORTED UINT32_MAX

static_assert((int)RTE_IBMGMT_VF_LINK_AUTO == (int)IFLA_VF_LINK_STATE_AUTO &&
		      (int)RTE_IBMGMT_VF_LINK_ENABLE == (int)IFLA_VF_LINK_STATE_ENABLE &&
		      (int)RTE_IBMGMT_VF_LINK_DISABLE == (int)IFLA_VF_LINK_STATE_DISABLE,
	      "link states pass unchanged");

static const uint16_t counter_attributes[VF_COUNTERS] = {
	[RTE_IBMGMT_VF_RX_PACKETS] = IFLA_VF_STATS_RX_PACKETS,
	[RTE_IBMGMT_VF_RX_BYTES] = IFLA_VF_STATS_RX_BYTES,
	[RTE_IBMGMT_VF_RX_BROADCAST] = IFLA_VF_STATS_BROADCAST,
	[RTE_IBMGMT_VF_RX_MULTICAST] = IFLA_VF_STATS_MULTICAST,
	[RTE_IBMGMT_VF_RX_DROPPED] = IFLA_VF_STATS_RX_DROPPED,
	[RTE_IBMGMT_VF_TX_PACKETS] = IFLA_VF_STATS_TX_PACKETS,
	[RTE_IBMGMT_VF_TX_BYTES] = IFLA_VF_STATS_TX_BYTES,
	[RTE_IBMGMT_VF_TX_DROPPED] = IFLA_VF_STATS_TX_DROPPED,
};

#define GET(nest, type, value) \
	ibmgmt_netlink_get(ibmgmt_netlink_find_nested(nest, type), &(value), sizeof(value))

static struct nlmsghdr *
start_request(struct ibmgmt_netlink_request *request, uint16_t type, const struct ibmgmt_pf *pf)
{
	struct nlmsghdr *header = mnl_nlmsg_put_header(memset(request, 0, sizeof(*request)));

	header->nlmsg_type = type;
	mnl_nlmsg_put_extra_header(header, sizeof(struct ifinfomsg));
	mnl_attr_put_strz(header, IFLA_IFNAME, pf->info.netdev);
	return header;
}

static void
read_config(const struct nlattr *info, struct rte_ibmgmt_vf_config *config)
{
	struct ifla_vf_link_state link;
	struct ifla_vf_trust trust;
	struct ifla_vf_guid guid;
	struct ifla_vf_vlan vlan;
	struct ifla_vf_mac mac;

	if (GET(info, IFLA_VF_MAC, mac)) {
		config->fields |= RTE_IBMGMT_VF_MAC;
		memcpy(&config->mac, mac.mac, sizeof(config->mac));
	}
	if (GET(info, IFLA_VF_VLAN, vlan)) {
		config->fields |= RTE_IBMGMT_VF_VLAN;
		config->vlan = vlan.vlan;
	}
	if (GET(info, IFLA_VF_TRUST, trust) && trust.setting != TRUST_UNREPORTED) {
		config->fields |= RTE_IBMGMT_VF_TRUST;
		config->trust = trust.setting != 0;
	}
	if (GET(info, IFLA_VF_LINK_STATE, link) && link.link_state <= IFLA_VF_LINK_STATE_DISABLE) {
		config->fields |= RTE_IBMGMT_VF_LINK;
		config->link = link.link_state;
	}
	if (GET(info, IFLA_VF_IB_NODE_GUID, guid)) {
		config->fields |= RTE_IBMGMT_VF_NODE_GUID;
		config->node_guid = guid.guid;
	}
	if (GET(info, IFLA_VF_IB_PORT_GUID, guid)) {
		config->fields |= RTE_IBMGMT_VF_PORT_GUID;
		config->port_guid = guid.guid;
	}
}

/* The kernel sends every counter, with zeros for those that the driver does not fill in. */
static uint32_t
counters_of_driver(const struct ibmgmt_pf *pf)
{
	const uint32_t totals =
		RTE_BIT32(RTE_IBMGMT_VF_RX_PACKETS) | RTE_BIT32(RTE_IBMGMT_VF_RX_BYTES) |
		RTE_BIT32(RTE_IBMGMT_VF_TX_PACKETS) | RTE_BIT32(RTE_IBMGMT_VF_TX_BYTES);

	if (pf->is_mlx4)
		return totals;
	return pf->is_ethernet ? UINT32_MAX : totals | RTE_BIT32(RTE_IBMGMT_VF_RX_MULTICAST);
}

static void
read_vf(const struct ibmgmt_pf *pf, const struct nlattr *info, struct rte_ibmgmt_vf *vf)
{
	const struct nlattr *counters = ibmgmt_netlink_find_nested(info, IFLA_VF_STATS);

	read_config(info, &vf->config);
	vf->config.fields &= ibmgmt_pf_fields(pf);
	/* IPoIB puts the PF's own address there. */
	if (!pf->is_ethernet)
		vf->config.mac = (struct rte_ether_addr){0};
	for (unsigned int i = 0; i < VF_COUNTERS; i++)
		if ((counters_of_driver(pf) & RTE_BIT32(i)) != 0 &&
		    GET(counters, counter_attributes[i], vf->counters[i]))
			vf->valid_counters |= RTE_BIT32(i);
}

static int
read_interface(const struct nlmsghdr *reply, void *arg)
{
	const struct nlattr *list =
		ibmgmt_netlink_find(reply, sizeof(struct ifinfomsg), IFLA_VFINFO_LIST);
	const struct ibmgmt_pf *pf = arg;
	const struct nlattr *info;
	struct ifla_vf_mac mac;

	if (list == NULL)
		return MNL_CB_OK;
	mnl_attr_for_each_nested(info, list)
		if (GET(info, IFLA_VF_MAC, mac) && mac.vf < pf->count)
			read_vf(pf, info, &pf->vfs[mac.vf]);
	return MNL_CB_OK;
}

int
ibmgmt_vf_netlink_read(struct ibmgmt_pf *pf, struct rte_ibmgmt_error *error)
{
	struct ibmgmt_netlink_request request;
	struct nlmsghdr *header = start_request(&request, RTM_GETLINK, pf);
	struct rte_ibmgmt_error cause;
	int ret;

	mnl_attr_put_u32(header, IFLA_EXT_MASK, RTEXT_FILTER_VF);
	ret = ibmgmt_netlink_call(NETLINK_ROUTE, header, read_interface, pf, &cause);
	if (ret != 0)
		return ibmgmt_fail(error, ret, "cannot read the VFs of %s from %s (%s)",
				   pf->info.name, pf->info.netdev, cause.message);
	return 0;
}

static void
put_setting(struct nlmsghdr *header, uint32_t vf, uint32_t field,
	    const struct rte_ibmgmt_vf_config *config)
{
	const struct ifla_vf_link_state link = {vf, config->link};
	const struct ifla_vf_trust trust = {vf, config->trust};
	const struct ifla_vf_vlan vlan = {.vf = vf, .vlan = config->vlan};
	const struct ifla_vf_guid node_guid = {vf, config->node_guid};
	const struct ifla_vf_guid port_guid = {vf, config->port_guid};
	struct ifla_vf_mac mac = {.vf = vf};

	memcpy(mac.mac, &config->mac, sizeof(config->mac));
	if (field == RTE_IBMGMT_VF_MAC)
		mnl_attr_put(header, IFLA_VF_MAC, sizeof(mac), &mac);
	else if (field == RTE_IBMGMT_VF_VLAN)
		mnl_attr_put(header, IFLA_VF_VLAN, sizeof(vlan), &vlan);
	else if (field == RTE_IBMGMT_VF_TRUST)
		mnl_attr_put(header, IFLA_VF_TRUST, sizeof(trust), &trust);
	else if (field == RTE_IBMGMT_VF_LINK)
		mnl_attr_put(header, IFLA_VF_LINK_STATE, sizeof(link), &link);
	else if (field == RTE_IBMGMT_VF_NODE_GUID)
		mnl_attr_put(header, IFLA_VF_IB_NODE_GUID, sizeof(node_guid), &node_guid);
	else
		mnl_attr_put(header, IFLA_VF_IB_PORT_GUID, sizeof(port_guid), &port_guid);
}

/* One setting a request: of several, the kernel would not say which it had applied. */
int
ibmgmt_vf_netlink_write(const struct ibmgmt_pf *pf, unsigned int vf, uint32_t field,
			const struct rte_ibmgmt_vf_config *config, struct rte_ibmgmt_error *cause)
{
	struct ibmgmt_netlink_request request;
	struct nlmsghdr *header = start_request(&request, RTM_SETLINK, pf);
	struct nlattr *list = mnl_attr_nest_start(header, IFLA_VFINFO_LIST);
	struct nlattr *info = mnl_attr_nest_start(header, IFLA_VF_INFO);
	int ret;

	put_setting(header, vf, field, config);
	mnl_attr_nest_end(header, info);
	mnl_attr_nest_end(header, list);
	ret = ibmgmt_netlink_call(NETLINK_ROUTE, header, NULL, NULL, cause);
	if (ret == -EOPNOTSUPP && pf->is_ethernet && !pf->is_mlx4)
		ibmgmt_fail(cause, ret, "%s; it needs 'devlink dev eswitch set pci/%s mode legacy'",
			    strerror(-ret), pf->info.pci_address);
	return ret;
}
