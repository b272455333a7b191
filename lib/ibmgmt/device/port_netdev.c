/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Finding the netdev of an RDMA port, through RDMA netlink and sysfs. */

#include <ctype.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/rdma_netlink.h>

#include <rte_string_fns.h>

#include "device/netlink.h"
#include "device/port_netdev.h"
#include "device/sysfs.h"

#define SYSFS_FUNCTION_NETDEVS SYSFS_DEVICE "/device/net"
#define SYSFS_FUNCTION_NETDEV SYSFS_FUNCTION_NETDEVS "/%s"
#define SYSFS_NETDEV "class/net/%s"

#define GET(reply, type, value) \
	ibmgmt_netlink_get(ibmgmt_netlink_find(reply, 0, type), &(value), sizeof(value))
#define GET_TEXT(reply, type, text) \
	ibmgmt_netlink_get_text(ibmgmt_netlink_find(reply, 0, type), text, sizeof(text))

/*
 * Linux's devlink names a representor's port pf0vf1, pf0sf1 or pf0, with a prefix such as "c1" if
 * the function belongs to another host. Before Linux 5.2, mlx5 gave only the VF's number. The
 * uplink is p0.
 */
static bool
is_representor(const char *netdev, char port_name[RTE_IBMGMT_NAME_SIZE])
{
	ibmgmt_sysfs_text(port_name, RTE_IBMGMT_NAME_SIZE, SYSFS_NETDEV "/phys_port_name", netdev);
	return strstr(port_name, "pf") != NULL || isdigit((unsigned char)port_name[0]);
}

int
ibmgmt_reject_representor(const char *netdev, struct rte_ibmgmt_error *error)
{
	char port_name[RTE_IBMGMT_NAME_SIZE];

	if (netdev[0] == '\0' || !is_representor(netdev, port_name))
		return 0;
	return ibmgmt_fail(
		error, -ENOTSUP,
		"%s is a representor (%s), which ibex does not drive: name the function that it stands for, or the PF for the uplink",
		netdev, port_name);
}

bool
ibmgmt_is_in_bond(const char *netdev, const char *bond)
{
	char master[RTE_IBMGMT_NAME_SIZE], mode[RTE_IBMGMT_NAME_SIZE];

	return ibmgmt_sysfs_link(master, sizeof(master), SYSFS_NETDEV "/master", netdev) == 0 &&
	       strcasecmp(master, bond) == 0 &&
	       ibmgmt_sysfs_text(mode, sizeof(mode), SYSFS_NETDEV "/bonding/mode", master) == 0;
}

static struct nlmsghdr *
start_request(struct ibmgmt_netlink_request *request, uint16_t command, uint16_t flags)
{
	struct nlmsghdr *header =
		ibmgmt_netlink_start(request, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command));

	header->nlmsg_flags = flags;
	return header;
}

struct device_search {
	const char *name;
	bool found;
	uint32_t index;
};

static int
match_device(const struct nlmsghdr *reply, void *arg)
{
	struct device_search *search = arg;
	char name[RTE_IBMGMT_NAME_SIZE];

	if (GET_TEXT(reply, RDMA_NLDEV_ATTR_DEV_NAME, name) && strcmp(name, search->name) == 0)
		search->found = GET(reply, RDMA_NLDEV_ATTR_DEV_INDEX, search->index);
	return MNL_CB_OK;
}

/* Ask RDMA netlink about one port, or about all if `port_num` is 0. Returns true on success. */
static bool
query_ports(const char *device, unsigned int port_num, mnl_cb_t on_reply, void *arg)
{
	struct device_search search = {.name = device};
	struct ibmgmt_netlink_request request;
	struct nlmsghdr *header = start_request(&request, RDMA_NLDEV_CMD_GET, NLM_F_DUMP);

	ibmgmt_netlink_call(NETLINK_RDMA, header, match_device, &search, NULL);
	if (!search.found)
		return false;
	header = start_request(&request, RDMA_NLDEV_CMD_PORT_GET, port_num == 0 ? NLM_F_DUMP : 0);
	mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_DEV_INDEX, search.index);
	if (port_num != 0)
		mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_PORT_INDEX, port_num);
	return ibmgmt_netlink_call(NETLINK_RDMA, header, on_reply, arg, NULL) == 0;
}

/* The kernel leaves out a netdev that is in another network namespace. */
static int
read_netdev(const struct nlmsghdr *reply, void *arg)
{
	struct rte_ibmgmt_port_info *info = arg;

	if (GET_TEXT(reply, RDMA_NLDEV_ATTR_NDEV_NAME, info->netdev))
		GET(reply, RDMA_NLDEV_ATTR_NDEV_INDEX, info->if_index);
	return MNL_CB_OK;
}

static unsigned int
count_ports(const char *device)
{
	struct ibmgmt_folder ports;

	ibmgmt_sysfs_list(&ports, SYSFS_DEVICE "/ports", device);
	free(ports.names);
	return ports.count;
}

/* sysfs shows the network namespace in which it was mounted, so check that the index is ours. */
static bool
take_from_function(struct rte_ibmgmt_port_info *info, const char *netdev)
{
	uint64_t index;

	if (ibmgmt_sysfs_uint(&index, SYSFS_FUNCTION_NETDEV "/ifindex", info->device, netdev) !=
		    0 ||
	    index != if_nametoindex(netdev))
		return false;
	strlcpy(info->netdev, netdev, sizeof(info->netdev));
	info->if_index = index;
	return true;
}

static bool
has_master(const char *device, const char *netdev)
{
	char master[RTE_IBMGMT_NAME_SIZE];

	return ibmgmt_sysfs_link(master, sizeof(master), SYSFS_FUNCTION_NETDEV "/master", device,
				 netdev) == 0;
}

/* dev_port counts from 0. An IPoIB child interface has a `parent` file, and is left out. */
static bool
serves_port(const struct rte_ibmgmt_port_info *info, const char *netdev)
{
	char text[RTE_IBMGMT_NAME_SIZE];
	uint64_t dev_port = 0;

	ibmgmt_sysfs_uint(&dev_port, SYSFS_FUNCTION_NETDEV "/dev_port", info->device, netdev);
	return dev_port + 1 == info->port_num &&
	       ibmgmt_sysfs_text(text, sizeof(text), SYSFS_FUNCTION_NETDEV "/parent", info->device,
				 netdev) != 0 &&
	       !is_representor(netdev, text);
}

/* Soft-RoCE has no function, so without RDMA netlink only its first GID names its netdev. */
static void
take_from_gid(struct rte_ibmgmt_port_info *info)
{
	char netdev[RTE_IBMGMT_NAME_SIZE];

	if (ibmgmt_sysfs_text(netdev, sizeof(netdev), SYSFS_PORT "/gid_attrs/ndevs/0",
			      SYSFS_PORT_OF(info)) == 0)
		info->if_index = if_nametoindex(netdev);
	if (info->if_index != 0)
		strlcpy(info->netdev, netdev, sizeof(info->netdev));
}

static bool
take_only_netdev(struct rte_ibmgmt_port_info *info, const struct ibmgmt_folder *netdevs)
{
	return netdevs->count == 1 && count_ports(info->device) == 1 &&
	       !has_master(info->device, netdevs->names[0]) &&
	       take_from_function(info, netdevs->names[0]);
}

/*
 * RDMA netlink knows an Ethernet port's netdev. The GID table may not, because a bond's GIDs name
 * the bond, and switchdev mode has none. A port query costs firmware commands, so it is skipped if
 * the function has just one port and one netdev. Only sysfs knows IPoIB's netdevs.
 */
void
ibmgmt_find_netdev(struct rte_ibmgmt_port_info *info)
{
	struct ibmgmt_folder netdevs;

	info->netdev[0] = '\0';
	info->if_index = 0;
	ibmgmt_sysfs_list(&netdevs, SYSFS_FUNCTION_NETDEVS, info->device);
	/* Try the function's only netdev, then RDMA netlink, then the netdev of the first GID. */
	if (info->link_layer == RTE_IBMGMT_LINK_ETHERNET && !take_only_netdev(info, &netdevs) &&
	    !query_ports(info->device, info->port_num, read_netdev, info) && netdevs.count == 0)
		take_from_gid(info);
	for (unsigned int i = 0; i < netdevs.count && info->if_index == 0; i++)
		if (serves_port(info, netdevs.names[i]))
			take_from_function(info, netdevs.names[i]);
	free(netdevs.names);
}

/*
 * A switchdev device has a port for each vport, and so a port 2. It has no RoCE, and so no GID
 * table: see Linux's mlx5_port_rep_immutable().
 */
bool
ibmgmt_is_switchdev(const char *device)
{
	char text[RTE_IBMGMT_NAME_SIZE];

	ibmgmt_sysfs_text(text, sizeof(text), SYSFS_PORT "/link_layer", device, 2);
	return strcmp(text, "Ethernet") == 0 &&
	       ibmgmt_sysfs_text(text, sizeof(text), SYSFS_PORT "/gids/0", device, 2) == -ENOENT;
}

struct uplink_search {
	unsigned int after;
	unsigned int found;
};

static int
match_uplink(const struct nlmsghdr *reply, void *arg)
{
	char netdev[IF_NAMESIZE], port_name[RTE_IBMGMT_NAME_SIZE];
	struct uplink_search *search = arg;
	uint32_t port_num;

	/* A netdev that is being renamed has no port name to read, and may be a representor. */
	if (search->found == 0 && GET(reply, RDMA_NLDEV_ATTR_PORT_INDEX, port_num) &&
	    port_num > search->after && GET_TEXT(reply, RDMA_NLDEV_ATTR_NDEV_NAME, netdev) &&
	    !is_representor(netdev, port_name) && port_name[0] != '\0')
		search->found = port_num;
	return MNL_CB_OK;
}

unsigned int
ibmgmt_next_uplink(const char *device, unsigned int after)
{
	struct uplink_search search = {.after = after};

	query_ports(device, 0, match_uplink, &search);
	/*
	 * As a fallback, rely on Linux's mlx5_esw_vports_init(), which makes the uplink the last
	 * port.
	 */
	return search.found == 0 && after == 0 ? count_ports(device) : search.found;
}
