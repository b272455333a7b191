/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The changes that `ip link set` makes to a netdev, and the bond that `ip link add` creates. */

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>

#include "fabric/fabric.h"
#include "kernel/net/netlink.h"
#include "kernel/netdev.h"
#include "kernel/sysfs/sysfs.h"

/* The rules of Linux's dev_get_valid_name(). */
static int
check_name(const struct nlattr *attribute)
{
	const char *name = mnl_attr_get_str(attribute);
	struct netdev_link other;

	if (mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING) < 0 || name[0] == '\0' ||
	    strlen(name) >= IFNAMSIZ || strpbrk(name, "/:% \t\n") != NULL ||
	    strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return -EINVAL;
	return netdev_find(name, strlen(name), 0, &other) ? -EEXIST : 0;
}

/* Since Linux 6.2, a netdev that is up can be renamed too. */
static int
set_name(struct lab_device *device, const struct nlattr *attribute)
{
	const struct lab_netdev before = device->netdev;
	int result;

	if (strncmp(mnl_attr_get_str(attribute), before.name,
		    mnl_attr_get_payload_len(attribute)) == 0)
		return 0;
	result = check_name(attribute);
	if (result < 0)
		return result;
	snprintf(device->netdev.name, IFNAMSIZ, "%s", mnl_attr_get_str(attribute));
	return sysfs_rename_netdev(device, before.name);
}

static int
set_master(struct lab_device *device, int index)
{
	if (index != 0 && index != lab->bond.index)
		return LAB_ERROR(device, EOPNOTSUPP, "not modelled: a master but the lab's bond");
	/* bond_enslave() takes only a netdev that is down, and opens it. */
	if (index != 0 && !device->netdev.bonded && device->vport.up)
		return -EPERM;
	if (index != 0)
		netdev_set_flags(device, IFF_UP, IFF_UP);
	device->netdev.bonded = index != 0;
	return sysfs_update_master(device);
}

static int
set_attribute(struct lab_device *device, const struct nlattr *attribute)
{
	const bool is_number = mnl_attr_validate(attribute, MNL_TYPE_U32) == 0;
	const uint16_t type = mnl_attr_get_type(attribute);

	if (type == IFLA_IFNAME)
		return set_name(device, attribute);
	if (type == IFLA_VFINFO_LIST)
		return vf_settings_apply(device, attribute);
	if (device->model.infiniband ||
	    (type != IFLA_ADDRESS && type != IFLA_MTU && type != IFLA_MASTER))
		return LAB_ERROR(device, EOPNOTSUPP, "not modelled: a change of link attribute %u",
				 type);
	if (type == IFLA_ADDRESS ? mnl_attr_get_payload_len(attribute) < ETH_ALEN : !is_number)
		return -EINVAL;
	if (type == IFLA_MASTER)
		return set_master(device, mnl_attr_get_u32(attribute));
	if (type == IFLA_MTU)
		return lab_count_call(device, CALL_set_mtu) ?:
			       netdev_set_mtu(device, mnl_attr_get_u32(attribute));
	return lab_count_call(device, CALL_set_mac) ?:
		       netdev_set_mac(device, mnl_attr_get_payload(attribute));
}

int
netdev_change(const struct netlink_call *call, struct lab_device *device)
{
	const struct ifinfomsg *link = mnl_nlmsg_get_payload(call->request);
	/* rtnl_dev_combine_flags() treats an empty mask as a full one, if any flag is set. */
	const unsigned int mask = link->ifi_change ?: link->ifi_flags != 0 ? ~0U : 0;
	const struct nlattr *attribute;
	int result = 0;

	if (lab->options.no_cap_net_admin)
		return -EPERM;
	mnl_attr_for_each(attribute, call->request, sizeof(*link))
		result = result ?: set_attribute(device, attribute);
	if (result == 0 && mask != 0)
		result = lab_count_call(device, CALL_set_flags);
	if (result == 0)
		netdev_set_flags(device, mask & NETDEV_SETTABLE_FLAGS, link->ifi_flags);
	link_update();
	return result;
}

static bool
asks_for_bond(const struct netlink_call *call)
{
	const struct nlattr *info =
		netlink_attribute(call, sizeof(struct ifinfomsg), IFLA_LINKINFO);
	const struct nlattr *attribute;

	if (info == NULL || !(call->request->nlmsg_flags & NLM_F_CREATE))
		return false;
	mnl_attr_for_each_nested(attribute, info)
		if (mnl_attr_get_type(attribute) == IFLA_INFO_KIND)
			return strnlen(mnl_attr_get_str(attribute),
				       mnl_attr_get_payload_len(attribute)) == strlen("bond") &&
			       memcmp(mnl_attr_get_str(attribute), "bond", strlen("bond")) == 0;
	return false;
}

int
netdev_create(const struct netlink_call *call)
{
	const struct nlattr *name = netlink_attribute(call, sizeof(struct ifinfomsg), IFLA_IFNAME);
	int result;

	if (!asks_for_bond(call))
		return NETLINK_FOR_KERNEL;
	if (lab->options.no_cap_net_admin)
		return -EPERM;
	if (name == NULL || lab->bond.index != 0)
		return LAB_ERROR(NULL, EOPNOTSUPP,
				 "not modelled: a second bond, or one without a name");
	result = check_name(name);
	if (result < 0)
		return result;
	snprintf(lab->bond.name, IFNAMSIZ, "%s", mnl_attr_get_str(name));
	lab->bond.index = netdev_next_ifindex();
	return sysfs_add_bond();
}
