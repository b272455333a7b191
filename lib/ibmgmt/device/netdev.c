/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Reading and changing a netdev by its index, through rtnetlink and the ethtool ioctl. */

#include <net/if.h>
#include <net/if_arp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/rtnetlink.h>
#include <linux/sockios.h>

#include "device/netlink.h"
#include "ibmgmt_netdev.h"

#define RENAME_RETRIES 3

#define LINK_ATTRIBUTE(reply, type) ibmgmt_netlink_find(reply, sizeof(struct ifinfomsg), type)
#define GET(reply, type, value) \
	ibmgmt_netlink_get(LINK_ATTRIBUTE(reply, type), &(value), sizeof(value))

static void
read_ipoib(const struct nlmsghdr *reply, struct ibmgmt_netdev *netdev)
{
	const struct nlattr *data =
		ibmgmt_netlink_find_nested(LINK_ATTRIBUTE(reply, IFLA_LINKINFO), IFLA_INFO_DATA);

	GET(reply, IFLA_ADDRESS, netdev->ipoib.address);
	ibmgmt_netlink_get(ibmgmt_netlink_find_nested(data, IFLA_IPOIB_PKEY), &netdev->ipoib.pkey,
			   sizeof(netdev->ipoib.pkey));
	ibmgmt_netlink_get(ibmgmt_netlink_find_nested(data, IFLA_IPOIB_MODE), &netdev->ipoib.mode,
			   sizeof(netdev->ipoib.mode));
}

static int
read_link(const struct nlmsghdr *reply, void *arg)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(reply);
	struct ibmgmt_netdev *netdev = arg;

	if (!ibmgmt_netlink_get_text(LINK_ATTRIBUTE(reply, IFLA_IFNAME), netdev->name,
				     sizeof(netdev->name)))
		return MNL_CB_OK;
	netdev->flags = link->ifi_flags;
	GET(reply, IFLA_ADDRESS, netdev->mac);
	GET(reply, IFLA_MTU, netdev->mtu);
	GET(reply, IFLA_MIN_MTU, netdev->min_mtu);
	GET(reply, IFLA_MAX_MTU, netdev->max_mtu);
	if (link->ifi_type == ARPHRD_INFINIBAND)
		read_ipoib(reply, netdev);
	return MNL_CB_OK;
}

int
ibmgmt_netdev_get(unsigned int index, struct ibmgmt_netdev *netdev)
{
	struct ibmgmt_netlink_request request;
	int ret;

	*netdev = (struct ibmgmt_netdev){0};
	if (index == 0)
		return -ENODEV;
	ibmgmt_netlink_start_link(&request, RTM_GETLINK, index);
	ret = ibmgmt_netlink_call(NETLINK_ROUTE, &request.header, read_link, netdev, NULL);
	return ret == 0 && netdev->name[0] == '\0' ? -EBADMSG : ret;
}

int
ibmgmt_netdev_set(unsigned int index, const struct ibmgmt_netdev_change *change)
{
	struct ibmgmt_netlink_request request;
	struct ifinfomsg *link = ibmgmt_netlink_start_link(&request, RTM_SETLINK, index);

	link->ifi_change = change->flags_mask;
	link->ifi_flags = change->flags & change->flags_mask;
	if (!rte_is_zero_ether_addr(&change->mac))
		mnl_attr_put(&request.header, IFLA_ADDRESS, sizeof(change->mac), &change->mac);
	if (change->mtu != 0)
		mnl_attr_put_u32(&request.header, IFLA_MTU, change->mtu);
	return ibmgmt_netlink_call(NETLINK_ROUTE, &request.header, NULL, NULL, NULL);
}

/* The ioctl takes only a name, and fails with ENODEV if a rename comes just before it. */
int
ibmgmt_netdev_ethtool(unsigned int index, void *command)
{
	const int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = {.ifr_data = command};
	int ret = -ENODEV;

	if (fd < 0)
		return -errno;
	for (int tries = 0; tries < RENAME_RETRIES && ret == -ENODEV; tries++) {
		if (if_indextoname(index, request.ifr_name) == NULL) {
			ret = errno == ENXIO ? -ENODEV : -errno;
			break;
		}
		ret = ioctl(fd, SIOCETHTOOL, &request) < 0 ? -errno : 0;
	}
	close(fd);
	return ret;
}
