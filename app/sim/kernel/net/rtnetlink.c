/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The lab's netdevs in rtnetlink, with the settings of their VFs. */

#include <errno.h>
#include <linux/if_link.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>

#include "kernel/net/netlink.h"
#include "kernel/netdev.h"

#define IPOIB_ADDRESS_BYTES 20
#define IPOIB_QPN 0x48
#define UNREPORTED UINT32_MAX
#define OPERSTATE_DOWN 2
#define OPERSTATE_UP 6

#define PUT(reply, type, structure, ...) \
	mnl_attr_put(reply, type, sizeof(struct structure), &(struct structure){__VA_ARGS__})

/* Write the netdev's link-layer address, and return its length. */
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

/* rtnetlink's older nests lack NLA_F_NESTED. As in nla_nest_end(), the length wraps at 64 KiB. */
static void
end_nest(struct nlmsghdr *reply, struct nlattr *nest)
{
	nest->nla_len = (uint16_t)((char *)mnl_nlmsg_get_payload_tail(reply) - (char *)nest);
	nest->nla_type &= ~NLA_F_NESTED;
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
	end_nest(reply, nest);
}

/*
 * The attributes are those of Linux's rtnl_fill_vfinfo(), in its order. IPoIB reports its own
 * address for each VF. mlx4 shows a rate only while the VF has a VLAN.
 */
static void
put_vf(struct nlmsghdr *reply, const struct lab_device *pf, const struct lab_device *device,
       bool with_counters)
{
	struct nlattr *nest = mnl_attr_nest_start(reply, IFLA_VF_INFO), *vlans;
	const struct lab_vf *vf = &device->vf;
	const bool ipoib = pf->model.infiniband, mlx4 = pf->model.mlx4;
	const uint32_t max_rate = mlx4 && vf->vlan == MLX4_NO_VLAN ? 0 : vf->max_rate;
	const uint16_t protocol = !mlx4 ? 0 : vf->service_tag ? ETH_P_8021AD : ETH_P_8021Q;
	struct ifla_vf_broadcast broadcast = {0};
	struct ifla_vf_mac mac = {.vf = vf->number};

	if (ipoib)
		link_address(pf, mac.mac);
	else
		memcpy(mac.mac, vf->mac, ETH_ALEN);
	memset(broadcast.broadcast, 0xff, ipoib ? IPOIB_ADDRESS_BYTES : ETH_ALEN);
	mnl_attr_put(reply, IFLA_VF_MAC, sizeof(mac), &mac);
	mnl_attr_put(reply, IFLA_VF_BROADCAST, sizeof(broadcast), &broadcast);
	PUT(reply, IFLA_VF_VLAN, ifla_vf_vlan, vf->number, vf->vlan, vf->qos);
	PUT(reply, IFLA_VF_RATE, ifla_vf_rate, vf->number, vf->min_rate, max_rate);
	PUT(reply, IFLA_VF_TX_RATE, ifla_vf_tx_rate, vf->number, max_rate);
	PUT(reply, IFLA_VF_SPOOFCHK, ifla_vf_spoofchk, vf->number, vf->spoofchk);
	PUT(reply, IFLA_VF_LINK_STATE, ifla_vf_link_state, vf->number, vf->link);
	PUT(reply, IFLA_VF_RSS_QUERY_EN, ifla_vf_rss_query_en, vf->number, mlx4 ? UNREPORTED : 0);
	PUT(reply, IFLA_VF_TRUST, ifla_vf_trust, vf->number, mlx4 ? UNREPORTED : vf->trust);
	if (ipoib) {
		PUT(reply, IFLA_VF_IB_NODE_GUID, ifla_vf_guid, vf->number, vf->node_guid);
		PUT(reply, IFLA_VF_IB_PORT_GUID, ifla_vf_guid, vf->number, vf->port_guid);
	}
	/* mlx5 overwrites the kernel's default of 802.1Q, and so reports protocol 0. */
	vlans = mnl_attr_nest_start(reply, IFLA_VF_VLAN_LIST);
	PUT(reply, IFLA_VF_VLAN_INFO, ifla_vf_vlan_info, vf->number, vf->vlan, vf->qos,
	    htobe16(protocol));
	end_nest(reply, vlans);
	if (with_counters)
		put_vf_counters(reply, device->port.counters);
	end_nest(reply, nest);
}

/* A VF's link, its representor and its entry in its PF's list take less than 720 bytes. */
_Static_assert(LAB_MAX_FUNCTIONS * 720 < CHANNEL_MAX_REPLY, "a dump must fit one reply");

static int
put_link(struct netlink_call *call, struct lab_device *device)
{
	const struct nlattr *mask =
		netlink_attribute(call, sizeof(struct ifinfomsg), IFLA_EXT_MASK);
	const bool with_vfs = mask != NULL && (mnl_attr_get_u32(mask) & RTEXT_FILTER_VF);
	const struct lab_device *function = lab_function(device);
	uint8_t address[IPOIB_ADDRESS_BYTES];
	int result = lab_count_call(device, with_vfs ? CALL_get_vfs : CALL_get_netdev);
	struct nlmsghdr *reply;
	struct nlattr *list;

	if (result < 0)
		return result;
	reply = netlink_add_reply(call, RTM_NEWLINK);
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
	if (!device->model.infiniband) {
		mnl_attr_put_u32(reply, IFLA_MIN_MTU, NETDEV_MIN_MTU);
		mnl_attr_put_u32(reply, IFLA_MAX_MTU, netdev_max_mtu(device));
	}
	if (device->netdev.bonded)
		mnl_attr_put_u32(reply, IFLA_MASTER, lab->bond.index);
	mnl_attr_put(reply, IFLA_ADDRESS, link_address(device, address), address);
	if (!with_vfs)
		return 0;
	mnl_attr_put_u32(reply, IFLA_NUM_VF, function->vf_count);
	list = mnl_attr_nest_start(reply, IFLA_VFINFO_LIST);
	for (unsigned int i = 0; i < function->vf_count; i++)
		put_vf(reply, device, lab_vf(function, i),
		       !(mnl_attr_get_u32(mask) & RTEXT_FILTER_SKIP_STATS));
	end_nest(reply, list);
	/* As in the kernel's message, further attributes follow the list of VFs. */
	mnl_attr_put_strz(reply, IFLA_PARENT_DEV_NAME, function->pci_address);
	return 0;
}

/* Describe a representor or the bond. */
static int
put_stub_link(struct netlink_call *call, const struct netdev_link *link)
{
	struct nlmsghdr *reply = netlink_add_reply(call, RTM_NEWLINK);
	char port_name[IFNAMSIZ];

	*(struct ifinfomsg *)mnl_nlmsg_put_extra_header(reply, sizeof(struct ifinfomsg)) =
		(struct ifinfomsg){.ifi_type = ARPHRD_ETHER,
				   .ifi_index = link->index,
				   .ifi_flags = IFF_BROADCAST | IFF_MULTICAST};
	mnl_attr_put_strz(reply, IFLA_IFNAME, link->name);
	mnl_attr_put_u32(reply, IFLA_TXQLEN, 1000);
	mnl_attr_put_u32(reply, IFLA_MTU, ETH_DATA_LEN);
	if (link->represented == NULL)
		return 0;
	snprintf(port_name, sizeof(port_name), REPRESENTOR_PORT_NAME, link->represented->vf.number);
	mnl_attr_put_strz(reply, IFLA_PHYS_PORT_NAME, port_name);
	return 0;
}

static int
get_link(struct netlink_call *call, const struct netdev_link *link)
{
	return link->device != NULL ? put_link(call, link->device) : put_stub_link(call, link);
}

static bool
dump_link(const struct netdev_link *link, void *call)
{
	get_link(call, link);
	return false;
}

static bool
find_link(const struct netlink_call *call, struct netdev_link *link)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(call->request);
	const struct nlattr *name = netlink_attribute(call, sizeof(*header), IFLA_IFNAME);

	if (header->ifi_index != 0)
		return netdev_find(NULL, 0, header->ifi_index, link);
	return name != NULL && mnl_attr_validate(name, MNL_TYPE_NUL_STRING) == 0 &&
	       netdev_find(mnl_attr_get_str(name), strlen(mnl_attr_get_str(name)), 0, link);
}

int
rtnetlink_answer(struct netlink_call *call)
{
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(call->request);
	const bool get = call->request->nlmsg_type == RTM_GETLINK;
	struct netdev_link link;

	if (mnl_nlmsg_get_payload_len(call->request) < sizeof(*header) ||
	    header->ifi_family == AF_BRIDGE)
		return NETLINK_FOR_KERNEL;
	if (get && netlink_is_dump(call)) {
		netdev_for_each(dump_link, call);
		return NETLINK_FOR_KERNEL;
	}
	if (!find_link(call, &link)) {
		/*
		 * An index that once belonged to a netdev of the lab must not reach one of the
		 * host's.
		 */
		if (header->ifi_index >= FIRST_IFINDEX &&
		    header->ifi_index < FIRST_IFINDEX + LAB_DEVICES + lab->added_netdevs)
			return -ENODEV;
		return get ? NETLINK_FOR_KERNEL : netdev_create(call);
	}
	if (get)
		return get_link(call, &link);
	if (call->request->nlmsg_flags & NLM_F_EXCL)
		return -EEXIST;
	if (link.device == NULL)
		return LAB_ERROR(NULL, EOPNOTSUPP,
				 "not modelled: changes to a representor or a bond");
	return netdev_change(call, link.device);
}
