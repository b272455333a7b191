/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The framing of netlink messages, and generic netlink, where devlink is the only family. */

#include <errno.h>
#include <linux/devlink.h>
#include <linux/genetlink.h>
#include <string.h>

#include "kernel/net/netlink.h"
#include "kernel/sysfs/sysfs.h"

#define DEVLINK_FAMILY 0x16

bool
netlink_is_dump(const struct netlink_call *call)
{
	return (call->request->nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
}

static void
finish_reply(struct netlink_call *call)
{
	if (call->latest != NULL)
		call->length += call->latest->nlmsg_len;
	call->latest = NULL;
}

struct nlmsghdr *
netlink_add_reply(struct netlink_call *call, uint16_t type)
{
	struct nlmsghdr *reply;

	finish_reply(call);
	reply = mnl_nlmsg_put_header(call->replies + call->length);
	reply->nlmsg_type = type;
	reply->nlmsg_flags = netlink_is_dump(call) ? NLM_F_MULTI : 0;
	reply->nlmsg_seq = call->request->nlmsg_seq;
	reply->nlmsg_pid = call->request->nlmsg_pid;
	call->latest = reply;
	return reply;
}

const struct nlattr *
netlink_attribute(const struct netlink_call *call, size_t offset, uint16_t type)
{
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, call->request, offset)
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

static const char *
generic_text(const struct netlink_call *call, uint16_t type)
{
	const struct nlattr *attribute = netlink_attribute(call, GENL_HDRLEN, type);

	return attribute != NULL && mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING) == 0 ?
		       mnl_attr_get_str(attribute) :
		       NULL;
}

/* The ethtool family is missing, so the ethtool program falls back to ioctls. */
static int
get_family(struct netlink_call *call)
{
	const char *name = generic_text(call, CTRL_ATTR_FAMILY_NAME);
	struct nlmsghdr *reply;

	if (name == NULL || strcmp(name, DEVLINK_GENL_NAME) != 0)
		return -ENOENT;
	reply = netlink_add_reply(call, GENL_ID_CTRL);
	*(struct genlmsghdr *)mnl_nlmsg_put_extra_header(reply, GENL_HDRLEN) =
		(struct genlmsghdr){.cmd = CTRL_CMD_NEWFAMILY, .version = 2};
	mnl_attr_put_strz(reply, CTRL_ATTR_FAMILY_NAME, name);
	mnl_attr_put_u16(reply, CTRL_ATTR_FAMILY_ID, DEVLINK_FAMILY);
	mnl_attr_put_u32(reply, CTRL_ATTR_MAXATTR, DEVLINK_ATTR_MAX);
	return 0;
}

/* Find the function that a privileged devlink command names. */
static int
find_function(const struct netlink_call *call, struct lab_device **function)
{
	const char *bus = generic_text(call, DEVLINK_ATTR_BUS_NAME);
	const char *name = generic_text(call, DEVLINK_ATTR_DEV_NAME);

	if (lab->options.no_cap_net_admin)
		return -EPERM;
	if (bus == NULL || name == NULL)
		return -EINVAL;
	*function = strcmp(bus, "pci") == 0 ? lab_find_function(name) : NULL;
	if (*function == NULL || lab_driver(*function) != lab_own_driver(*function))
		return -ENODEV;
	return 0;
}

/* Only an Ethernet PF of mlx5 manages an embedded switch. */
static int
find_eswitch(const struct netlink_call *call, struct lab_device **pf)
{
	const int result = find_function(call, pf);

	if (result < 0)
		return result;
	if ((*pf)->model.mlx4 || (*pf)->model.infiniband || lab_is_vf(*pf) ||
	    !lab_device_present(*pf))
		return -EOPNOTSUPP;
	return 0;
}

static int
get_eswitch(struct netlink_call *call)
{
	struct lab_device *pf;
	struct nlmsghdr *reply;
	const int result = find_eswitch(call, &pf);

	if (result < 0)
		return result;
	reply = netlink_add_reply(call, DEVLINK_FAMILY);
	*(struct genlmsghdr *)mnl_nlmsg_put_extra_header(reply, GENL_HDRLEN) = (struct genlmsghdr){
		.cmd = DEVLINK_CMD_ESWITCH_GET, .version = DEVLINK_GENL_VERSION};
	mnl_attr_put_strz(reply, DEVLINK_ATTR_BUS_NAME, "pci");
	mnl_attr_put_strz(reply, DEVLINK_ATTR_DEV_NAME, pf->pci_address);
	mnl_attr_put_u16(reply, DEVLINK_ATTR_ESWITCH_MODE,
			 pf->switchdev ? DEVLINK_ESWITCH_MODE_SWITCHDEV :
					 DEVLINK_ESWITCH_MODE_LEGACY);
	return 0;
}

static int
set_eswitch(const struct netlink_call *call)
{
	const struct nlattr *mode = netlink_attribute(call, GENL_HDRLEN, DEVLINK_ATTR_ESWITCH_MODE);
	struct lab_device *pf;
	const int result = find_eswitch(call, &pf);

	if (result < 0)
		return result;
	if (mode == NULL)
		return LAB_ERROR(pf, EOPNOTSUPP, "not modelled: eswitch settings but the mode");
	if (mnl_attr_validate(mode, MNL_TYPE_U16) < 0 ||
	    mnl_attr_get_u16(mode) > DEVLINK_ESWITCH_MODE_SWITCHDEV)
		return -EINVAL;
	return function_set_switchdev(pf, mnl_attr_get_u16(mode) == DEVLINK_ESWITCH_MODE_SWITCHDEV);
}

static int
reload(struct netlink_call *call)
{
	const struct nlattr *action =
		netlink_attribute(call, GENL_HDRLEN, DEVLINK_ATTR_RELOAD_ACTION);
	struct lab_device *function;
	int result = find_function(call, &function);

	if (result < 0)
		return result;
	if (action != NULL && mnl_attr_get_u8(action) != DEVLINK_RELOAD_ACTION_DRIVER_REINIT)
		return LAB_ERROR(function, EOPNOTSUPP,
				 "not modelled: reload actions but driver_reinit");
	result = lab_count_call(function, CALL_reload);
	if (result == -EBUSY && !function->model.mlx4)
		call->extack_message = "mlx5_core: Can't reload during firmware reset";
	if (result < 0)
		return result;
	function_unload(function);
	return function_load(function);
}

static int
generic_answer(struct netlink_call *call)
{
	const struct nlmsghdr *request = call->request;
	const struct genlmsghdr *generic = mnl_nlmsg_get_payload(request);

	if (mnl_nlmsg_get_payload_len(request) < GENL_HDRLEN ||
	    !(request->nlmsg_flags & NLM_F_REQUEST))
		return -EINVAL;
	if (request->nlmsg_type == GENL_ID_CTRL && generic->cmd == CTRL_CMD_GETFAMILY)
		return get_family(call);
	if (request->nlmsg_type != DEVLINK_FAMILY)
		return -ENOENT;
	/* net_mlx5 asks for this parameter. EINVAL is Linux's answer when the driver lacks one. */
	if (generic->cmd == DEVLINK_CMD_PARAM_GET &&
	    strcmp(generic_text(call, DEVLINK_ATTR_PARAM_NAME) ?: "", "esw_multiport") == 0)
		return -EINVAL;
	if (generic->cmd == DEVLINK_CMD_RELOAD)
		return reload(call);
	if (generic->cmd == DEVLINK_CMD_ESWITCH_GET)
		return get_eswitch(call);
	if (generic->cmd == DEVLINK_CMD_ESWITCH_SET)
		return set_eswitch(call);
	/* The devlink program dumps the ports before any command, so return an empty list. */
	if (generic->cmd == DEVLINK_CMD_PORT_GET && netlink_is_dump(call))
		return 0;
	return LAB_ERROR(NULL, EOPNOTSUPP, "not modelled: devlink commands but reload and eswitch");
}

static void
acknowledge(struct netlink_call *call, int result)
{
	struct nlmsghdr *reply;

	if (result == 0 && netlink_is_dump(call)) {
		mnl_nlmsg_put_extra_header(netlink_add_reply(call, NLMSG_DONE), sizeof(int));
	} else if (result < 0 || (call->request->nlmsg_flags & NLM_F_ACK)) {
		reply = netlink_add_reply(call, NLMSG_ERROR);
		reply->nlmsg_flags = NLM_F_CAPPED;
		*(struct nlmsgerr *)mnl_nlmsg_put_extra_header(reply, sizeof(struct nlmsgerr)) =
			(struct nlmsgerr){result, *call->request};
		if (call->extack_message != NULL) {
			reply->nlmsg_flags |= NLM_F_ACK_TLVS;
			mnl_attr_put_strz(reply, NLMSGERR_ATTR_MSG, call->extack_message);
		}
	}
}

int
netlink_answer(enum request_type type, const void *request, size_t length, void *replies,
	       size_t *replies_length)
{
	struct netlink_call call = {.request = request, .replies = replies};
	int result;

	if (!mnl_nlmsg_ok(request, length))
		return -EINVAL;
	if (type == REQUEST_RTNETLINK)
		result = rtnetlink_answer(&call);
	else if (type == REQUEST_RDMA_NETLINK)
		result = rdma_netlink_answer(&call);
	else
		result = generic_answer(&call);
	if (result != NETLINK_FOR_KERNEL)
		acknowledge(&call, result);
	finish_reply(&call);
	*replies_length = call.length;
	return result == NETLINK_FOR_KERNEL ? result : 0;
}
