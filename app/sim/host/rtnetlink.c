/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The lab's netdevs in rtnetlink, with the settings of their VFs. */

#include <errno.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <string.h>

#include "host/netlink.h"
#include "lab/attributes.h"
#include "lab/channel.h"

#define IPOIB_ADDRESS_BYTES 20
#define IPOIB_QPN 0x48
#define UNREPORTED UINT32_MAX
#define MAX_VLAN 4095
#define MAX_QOS 7
#define OPERSTATE_DOWN 2
#define OPERSTATE_UP 6

#define PUT(reply, type, structure, ...) \
	mnl_attr_put(reply, type, sizeof(struct structure), &(struct structure){__VA_ARGS__})

static bool
has_netdev(const struct lab_device *device)
{
	return device->netdev.index != 0 && lab_device_present(device);
}

/* Returns its length. */
static size_t
link_address(const struct lab_device *device, uint8_t *address)
{
	if (!device->model.infiniband) {
		memcpy(address, device->netdev.mac, ETH_ALEN);
		return ETH_ALEN;
	}
	memcpy(address, (uint8_t[]){0, 0, 0, IPOIB_QPN}, sizeof(uint32_t));
	lab_port_gid(device, 0, address + sizeof(uint32_t));
	return IPOIB_ADDRESS_BYTES;
}

#define VPORT(direction, kind, unit) counters[COUNTER_##direction##_vport_##kind##_##unit]
#define TOTAL(direction, unit) \
	(VPORT(direction, unicast, unit) + VPORT(direction, multicast, unit) + \
	 VPORT(direction, broadcast, unit) + VPORT(direction, rdma_unicast, unit))

static void
put_vf_counters(struct nlmsghdr *reply, const uint64_t *counters)
{
	struct nlattr *nest = mnl_attr_nest_start(reply, IFLA_VF_STATS);

	mnl_attr_put_u64(reply, IFLA_VF_STATS_RX_PACKETS, TOTAL(rx, packets));
	mnl_attr_put_u64(reply, IFLA_VF_STATS_TX_PACKETS, TOTAL(tx, packets));
	mnl_attr_put_u64(reply, IFLA_VF_STATS_RX_BYTES, TOTAL(rx, bytes));
	mnl_attr_put_u64(reply, IFLA_VF_STATS_TX_BYTES, TOTAL(tx, bytes));
	mnl_attr_put_u64(reply, IFLA_VF_STATS_BROADCAST, VPORT(rx, broadcast, packets));
	mnl_attr_put_u64(reply, IFLA_VF_STATS_MULTICAST, VPORT(rx, multicast, packets));
	mnl_attr_put_u64(reply, IFLA_VF_STATS_RX_DROPPED,
			 counters[COUNTER_rx_eswitch_discards] +
				 counters[COUNTER_rx_vport_down_discards]);
	mnl_attr_put_u64(reply, IFLA_VF_STATS_TX_DROPPED,
			 counters[COUNTER_tx_eswitch_discards] +
				 counters[COUNTER_tx_vport_down_discards]);
	mnl_attr_nest_end(reply, nest);
	/* The kernel leaves this flag out of rtnetlink's old nests, and iproute2 relies on that. */
	nest->nla_type &= ~NLA_F_NESTED;
}

/* IPoIB reports its own address for each VF, and neither trust nor spoof checking. */
static void
put_vf(struct nlmsghdr *reply, const struct lab_device *pf, const struct lab_device *device)
{
	struct nlattr *nest = mnl_attr_nest_start(reply, IFLA_VF_INFO);
	const struct lab_vf *vf = &device->vf;
	const bool ipoib = pf->model.infiniband;
	struct ifla_vf_mac mac = {.vf = vf->number};

	if (ipoib)
		link_address(pf, mac.mac);
	else
		memcpy(mac.mac, vf->mac, ETH_ALEN);
	mnl_attr_put(reply, IFLA_VF_MAC, sizeof(mac), &mac);
	PUT(reply, IFLA_VF_VLAN, ifla_vf_vlan, vf->number, vf->vlan, vf->qos);
	PUT(reply, IFLA_VF_TX_RATE, ifla_vf_tx_rate, vf->number, 0);
	PUT(reply, IFLA_VF_SPOOFCHK, ifla_vf_spoofchk, vf->number, 0);
	PUT(reply, IFLA_VF_LINK_STATE, ifla_vf_link_state, vf->number, vf->link);
	PUT(reply, IFLA_VF_TRUST, ifla_vf_trust, vf->number,
	    pf->model.mlx4 ? UNREPORTED : vf->trust);
	if (ipoib) {
		PUT(reply, IFLA_VF_IB_NODE_GUID, ifla_vf_guid, vf->number, vf->node_guid);
		PUT(reply, IFLA_VF_IB_PORT_GUID, ifla_vf_guid, vf->number, vf->port_guid);
	}
	put_vf_counters(reply, device->port.counters);
	mnl_attr_nest_end(reply, nest);
	nest->nla_type &= ~NLA_F_NESTED;
}

/* A link with a VF's entry in its PF's list takes less than 512 bytes. */
_Static_assert(LAB_FUNCTIONS * 512 < CHANNEL_MAX_DATA, "a dump must fit one reply");

static int
put_link(struct exchange *exchange, struct lab_device *device)
{
	const struct nlattr *mask =
		exchange_attribute(exchange, sizeof(struct ifinfomsg), IFLA_EXT_MASK);
	const bool with_vfs = mask != NULL && (mnl_attr_get_u32(mask) & RTEXT_FILTER_VF);
	const struct lab_device *function = lab_function(device);
	uint8_t address[IPOIB_ADDRESS_BYTES];
	int result = lab_count_call(device, with_vfs ? CALL_get_vfs : CALL_get_netdev);
	struct nlmsghdr *reply;
	struct nlattr *list;

	if (result < 0)
		return result;
	reply = exchange_reply(exchange, RTM_NEWLINK);
	*(struct ifinfomsg *)mnl_nlmsg_put_extra_header(reply, sizeof(struct ifinfomsg)) =
		(struct ifinfomsg){.ifi_type = device->model.infiniband ? ARPHRD_INFINIBAND :
									  ARPHRD_ETHER,
				   .ifi_index = device->netdev.index,
				   .ifi_flags = netdev_flags(device)};
	mnl_attr_put_strz(reply, IFLA_IFNAME, device->netdev.name);
	mnl_attr_put_u32(reply, IFLA_TXQLEN, 1000);
	mnl_attr_put_u8(reply, IFLA_OPERSTATE,
			netdev_flags(device) & IFF_RUNNING ? OPERSTATE_UP : OPERSTATE_DOWN);
	mnl_attr_put_u32(reply, IFLA_MTU, device->netdev.mtu);
	mnl_attr_put(reply, IFLA_ADDRESS, link_address(device, address), address);
	if (!with_vfs)
		return 0;
	mnl_attr_put_u32(reply, IFLA_NUM_VF, function->vf_count);
	list = mnl_attr_nest_start(reply, IFLA_VFINFO_LIST);
	for (unsigned int i = 0; i < function->vf_count; i++)
		put_vf(reply, device, lab_vf(function, i));
	mnl_attr_nest_end(reply, list);
	list->nla_type &= ~NLA_F_NESTED;
	return 0;
}

union setting {
	uint32_t vf;
	struct ifla_vf_mac mac;
	struct ifla_vf_vlan vlan;
	struct ifla_vf_trust trust;
	struct ifla_vf_link_state link;
	struct ifla_vf_guid guid;
};

/* The size that rtnetlink's policy demands, or 0 if the netdev's driver lacks the operation. */
static size_t
setting_size(const struct lab_model *model, uint16_t type)
{
	switch (type) {
	case IFLA_VF_MAC:
		return model->infiniband ? 0 : sizeof(struct ifla_vf_mac);
	case IFLA_VF_VLAN:
		return model->infiniband ? 0 : sizeof(struct ifla_vf_vlan);
	case IFLA_VF_TRUST:
		return model->infiniband || model->mlx4 ? 0 : sizeof(struct ifla_vf_trust);
	case IFLA_VF_LINK_STATE:
		return sizeof(struct ifla_vf_link_state);
	case IFLA_VF_IB_NODE_GUID:
	case IFLA_VF_IB_PORT_GUID:
		return model->infiniband ? sizeof(struct ifla_vf_guid) : 0;
	default:
		lab_report(NULL, "not modelled: VF attribute %u", type);
		return 0;
	}
}

/* Like the kernel, this takes an address that another function has. */
static int
apply_setting(struct lab_vf *vf, uint16_t type, const union setting *setting)
{
	switch (type) {
	case IFLA_VF_MAC:
		if (setting->mac.mac[0] & 1)
			return -EINVAL;
		memcpy(vf->mac, setting->mac.mac, ETH_ALEN);
		return 0;
	case IFLA_VF_VLAN:
		if (setting->vlan.vlan > MAX_VLAN || setting->vlan.qos > MAX_QOS)
			return -EINVAL;
		vf->vlan = setting->vlan.vlan;
		vf->qos = setting->vlan.qos;
		return 0;
	case IFLA_VF_TRUST:
		vf->trust = setting->trust.setting != 0;
		return 0;
	case IFLA_VF_LINK_STATE:
		if (setting->link.link_state > IFLA_VF_LINK_STATE_DISABLE)
			return -EINVAL;
		vf->link = setting->link.link_state;
		return 0;
	default:
		*(type == IFLA_VF_IB_NODE_GUID ? &vf->node_guid : &vf->port_guid) =
			setting->guid.guid;
		return 0;
	}
}

static int
set_vf(struct lab_device *device, const struct nlattr *attribute)
{
	const size_t size = setting_size(&device->model, mnl_attr_get_type(attribute));
	const struct lab_device *function = lab_function(device);
	union setting setting;

	if (size == 0)
		return -EOPNOTSUPP;
	if (mnl_attr_get_payload_len(attribute) < size)
		return -ERANGE;
	memcpy(&setting, mnl_attr_get_payload(attribute), size);
	if (setting.vf >= function->vf_count)
		return -EINVAL;
	return lab_count_call(device, CALL_set_vf) ?:
						     apply_setting(&lab_vf(function, setting.vf)->vf,
								   mnl_attr_get_type(attribute), &setting);
}

static int
set_vfs(struct lab_device *device, const struct nlattr *list)
{
	const struct nlattr *info, *setting;
	int result = 0;

	mnl_attr_for_each_nested(info, list) {
		if (mnl_attr_get_type(info) != IFLA_VF_INFO)
			return -EINVAL;
		mnl_attr_for_each_nested(setting, info)
			result = result ?: set_vf(device, setting);
	}
	return result;
}

static int
set_link(const struct exchange *exchange, struct lab_device *device)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(exchange->request);
	const unsigned int changed = link->ifi_change & NETDEV_SETTABLE_FLAGS;
	const struct nlattr *attribute;
	int result = 0;

	if (lab->options.no_cap_net_admin)
		return -EPERM;
	lab_set_flags(device, changed, link->ifi_flags);
	mnl_attr_for_each(attribute, exchange->request, sizeof(*link)) {
		if (mnl_attr_get_type(attribute) == IFLA_VFINFO_LIST)
			result = result ?: set_vfs(device, attribute);
		else if (mnl_attr_get_type(attribute) != IFLA_IFNAME)
			result = REFUSE(
				device, EOPNOTSUPP,
				"not modelled: changes through rtnetlink but to flags and VFs");
	}
	link_update();
	return result;
}

static bool
is_named(const struct exchange *exchange, const struct lab_netdev *netdev)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(exchange->request);
	const struct nlattr *name = exchange_attribute(exchange, sizeof(*link), IFLA_IFNAME);

	if (link->ifi_index != 0)
		return link->ifi_index == netdev->index;
	return name != NULL && mnl_attr_validate(name, MNL_TYPE_NUL_STRING) == 0 &&
	       strcmp(mnl_attr_get_str(name), netdev->name) == 0;
}

int
rtnetlink_answer(struct exchange *exchange)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(exchange->request);
	const bool get = exchange->request->nlmsg_type == RTM_GETLINK;

	if (mnl_nlmsg_get_payload_len(exchange->request) < sizeof(*link) ||
	    link->ifi_family == AF_BRIDGE)
		return NETLINK_FOR_KERNEL;
	for (struct lab_device *device = lab->devices; device < lab->devices + LAB_FUNCTIONS;
	     device++) {
		if (!has_netdev(device))
			continue;
		if (get && exchange_is_dump(exchange))
			put_link(exchange, device);
		else if (is_named(exchange, &device->netdev))
			return get ? put_link(exchange, device) : set_link(exchange, device);
	}
	return NETLINK_FOR_KERNEL;
}
