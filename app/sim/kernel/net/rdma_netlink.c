/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The device and port queries of RDMA netlink, as in Linux's drivers/infiniband/core/nldev.c. */

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_netlink.h>

#include "kernel/net/netlink.h"

#define NLDEV(command) RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_##command)
/* An RDMA device that is registered again gets a new index. */
#define INDEXES_PER_GENERATION 1024

_Static_assert(LAB_MAX_FUNCTIONS <= INDEXES_PER_GENERATION, "each device needs its own index");

static bool
has_rdma_device(const struct lab_device *device)
{
	return device->port_index == 0 && lab_device_present(device) &&
	       !lab->options.unloaded[device->model.mlx4 ? MODULE_MLX4_IB : MODULE_MLX5_IB];
}

static uint32_t
index_of(const struct lab_device *function)
{
	return function->generation * INDEXES_PER_GENERATION + lab_device_index(function);
}

static struct nlmsghdr *
start_reply(struct netlink_call *call, uint16_t type, const struct lab_device *function,
	    uint32_t port_index)
{
	struct nlmsghdr *reply = netlink_add_reply(call, type);

	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_DEV_INDEX, index_of(function));
	mnl_attr_put_strz(reply, RDMA_NLDEV_ATTR_DEV_NAME, function->name);
	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_PORT_INDEX, port_index);
	return reply;
}

static void
put_device(struct netlink_call *call, const struct lab_device *function)
{
	struct nlmsghdr *reply = start_reply(call, NLDEV(GET), function, lab_port_count(function));

	mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_NODE_GUID, function->guid);
	mnl_attr_put_u64(reply, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, function->guid);
	mnl_attr_put_u8(reply, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, IBV_NODE_CA);
}

static void
put_netdev(struct nlmsghdr *reply, int index, const char *name)
{
	mnl_attr_put_u32(reply, RDMA_NLDEV_ATTR_NDEV_INDEX, index);
	mnl_attr_put_strz(reply, RDMA_NLDEV_ATTR_NDEV_NAME, name);
}

/*
 * An InfiniBand port reports no netdev, because IPoIB does not tie its netdevs to a port. A bonded
 * port reports its own netdev, and not the bond.
 */
static int
put_port(struct netlink_call *call, uint16_t type, struct lab_device *function, uint32_t number)
{
	const struct lab_device *port = lab_function_port(function, number);
	const uint32_t vf = number - FIRST_REPRESENTOR_PORT;
	const int result = lab_count_call(function, CALL_query_port);
	struct nlmsghdr *reply;

	if (result < 0)
		return result;
	reply = start_reply(call, type, function, number);
	mnl_attr_put_u8(reply, RDMA_NLDEV_ATTR_PORT_STATE,
			port != NULL ? port->port.state : IBV_PORT_DOWN);
	mnl_attr_put_u8(reply, RDMA_NLDEV_ATTR_PORT_PHYS_STATE,
			port != NULL ? port->port.phys_state : PHYS_DISABLED);
	if (port != NULL && !port->model.infiniband)
		put_netdev(reply, port->netdev.index, port->netdev.name);
	else if (port == NULL && vf < function->vf_count)
		put_netdev(reply, lab_vf(function, vf)->vf.representor.index,
			   lab_vf(function, vf)->vf.representor.name);
	return 0;
}

static bool
get_number(const struct netlink_call *call, uint16_t type, uint32_t *number)
{
	const struct nlattr *attribute = netlink_attribute(call, 0, type);

	if (attribute == NULL || mnl_attr_validate(attribute, MNL_TYPE_U32) < 0)
		return false;
	*number = mnl_attr_get_u32(attribute);
	return true;
}

static struct lab_device *
find_device(const struct netlink_call *call)
{
	struct lab_device *function;
	uint32_t index;

	if (!get_number(call, RDMA_NLDEV_ATTR_DEV_INDEX, &index) ||
	    index % INDEXES_PER_GENERATION >= LAB_FUNCTIONS)
		return NULL;
	function = &lab->devices[index % INDEXES_PER_GENERATION];
	return has_rdma_device(function) && index_of(function) == index ? function : NULL;
}

static int
get_devices(struct netlink_call *call)
{
	const struct lab_device *named = find_device(call);

	for (unsigned int i = 0; i < LAB_FUNCTIONS; i++)
		if (netlink_is_dump(call) ? has_rdma_device(&lab->devices[i]) :
					    named == &lab->devices[i])
			put_device(call, &lab->devices[i]);
	return netlink_is_dump(call) || named != NULL ? 0 : -EINVAL;
}

/*
 * The reply for a single port has the message type of a device reply. A dump ends without an error
 * at the first port that fails.
 */
static int
get_ports(struct netlink_call *call)
{
	struct lab_device *function = find_device(call);
	uint32_t number;

	if (function == NULL)
		return -EINVAL;
	if (netlink_is_dump(call)) {
		for (number = 1; number <= lab_port_count(function); number++)
			if (put_port(call, NLDEV(PORT_GET), function, number) < 0)
				break;
		return 0;
	}
	if (!get_number(call, RDMA_NLDEV_ATTR_PORT_INDEX, &number) ||
	    number - 1 >= lab_port_count(function))
		return -EINVAL;
	return put_port(call, NLDEV(GET), function, number);
}

int
rdma_netlink_answer(struct netlink_call *call)
{
	switch (call->request->nlmsg_type) {
	case NLDEV(GET):
		return get_devices(call);
	case NLDEV(PORT_GET):
		return get_ports(call);
	case NLDEV(GET_CHARDEV):
	case NLDEV(SYS_GET):
		/*
		 * libibverbs always tries these, and falls back when they fail as on an old kernel.
		 */
		return -EINVAL;
	default:
		return LAB_ERROR(
			NULL, EOPNOTSUPP,
			"not modelled: RDMA netlink's commands but device and port queries");
	}
}
