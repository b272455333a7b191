/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Resetting a port's function through devlink, and opening the port again after a reset. */

#include <linux/devlink.h>
#include <linux/genetlink.h>

#include <rte_string_fns.h>

#include "counters/sampler.h"
#include "device/netlink.h"
#include "ibmgmt_netdev.h"

int
ibmgmt_port_reopen(const struct rte_ibmgmt_port *old, struct rte_ibmgmt_port **reopened,
		   struct rte_ibmgmt_error *error)
{
	char device[RTE_IBMGMT_NAME_SIZE];
	struct rte_ibmgmt_port_attr attr = {0};
	struct rte_ibmgmt_port *port;
	int ret;

	/* The device may return under another name, and another device may take its old one. */
	if (old->function.name[0] != '\0')
		ibmgmt_function_child(&old->function, "infiniband", device);
	else
		strlcpy(device, old->info.device, sizeof(device));
	if (device[0] == '\0')
		return ibmgmt_fail(error, -ENODEV, "function %s has no RDMA device",
				   old->function.name);
	/* Port 1 stands for the uplink, whose number changes with the eswitch's mode. */
	ret = rte_ibmgmt_port_open(
		device, old->info.port_num == old->uplink ? 1 : old->info.port_num, &port, error);
	if (ret != 0)
		return ret;
	if (port->info.link_layer != old->info.link_layer)
		ret = ibmgmt_fail(error, -EMEDIUMTYPE, "%s has changed its link layer",
				  port->info.name);
	else if (port->verbs == NULL || (port->info.link_layer == RTE_IBMGMT_LINK_ETHERNET &&
					 ibmgmt_port_netdev(port, NULL) == 0))
		ret = ibmgmt_fail(error, -ENODEV, "%s has no %s", port->info.name,
				  port->verbs == NULL ? "uverbs node that opens" : "interface");
	/* Until the fatal event arrives, opening returns the old handle. A query exposes that. */
	if (ret == 0)
		ret = rte_ibmgmt_port_query(port, &attr, error);
	if (ret == 0)
		*reopened = port;
	else
		rte_ibmgmt_port_close(port);
	return ret;
}

static struct nlmsghdr *
start_command(struct ibmgmt_netlink_request *request, uint16_t family, uint8_t command)
{
	struct nlmsghdr *header = ibmgmt_netlink_start(request, family);
	struct genlmsghdr *generic = mnl_nlmsg_put_extra_header(header, sizeof(*generic));

	generic->cmd = command;
	generic->version = DEVLINK_GENL_VERSION;
	return header;
}

static int
read_family(const struct nlmsghdr *reply, void *family)
{
	ibmgmt_netlink_get(ibmgmt_netlink_find(reply, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID), family,
			   sizeof(uint16_t));
	return MNL_CB_OK;
}

/* A reload without an action attribute restarts the driver, and leaves the firmware running. */
static int
reload(const struct ibmgmt_function *function, struct rte_ibmgmt_error *cause)
{
	struct ibmgmt_netlink_request request;
	struct nlmsghdr *header = start_command(&request, GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
	uint16_t family = 0;
	int ret;

	mnl_attr_put_strz(header, CTRL_ATTR_FAMILY_NAME, DEVLINK_GENL_NAME);
	ret = ibmgmt_netlink_call(NETLINK_GENERIC, header, read_family, &family, cause);
	if (ret != 0)
		return ret == -ENOENT ? ibmgmt_fail(cause, -ENOTSUP, "the kernel has none") : ret;
	header = start_command(&request, family, DEVLINK_CMD_RELOAD);
	mnl_attr_put_strz(header, DEVLINK_ATTR_BUS_NAME, function->bus);
	mnl_attr_put_strz(header, DEVLINK_ATTR_DEV_NAME, function->name);
	ret = ibmgmt_netlink_call(NETLINK_GENERIC, header, NULL, NULL, cause);
	if (ret == -ENODEV)
		ibmgmt_fail(cause, ret,
			    "it has left, is in another network namespace, or has another driver");
	return ret;
}

int
rte_ibmgmt_function_reset(struct rte_ibmgmt_port *port, struct rte_ibmgmt_error *error)
{
	struct rte_ibmgmt_error cause;
	int ret;

	if (port->function.name[0] == '\0')
		return ibmgmt_fail(error, -ENOTSUP, "%s has no hardware function to reset",
				   port->info.device);
	ibmgmt_sampler_flush(port->sampler);
	ret = reload(&port->function, &cause);
	if (ret != 0)
		return ibmgmt_fail(error, ret, "cannot reload %s/%s through devlink (%s)",
				   SYSFS_FUNCTION_OF(&port->function), cause.message);
	/* Wait for the fatal event, so that the next open does not return this handle again. */
	ibmgmt_port_await_failure(port);
	return 0;
}
