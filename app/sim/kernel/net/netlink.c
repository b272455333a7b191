/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Netlink's framing, and generic netlink, whose one family is devlink. */

#include <errno.h>
#include <linux/devlink.h>
#include <linux/genetlink.h>
#include <string.h>

#include "kernel/net/netlink.h"
#include "lab/channel.h"

#define DEVLINK_FAMILY 0x16

bool
exchange_is_dump(const struct exchange *exchange)
{
	return (exchange->request->nlmsg_flags & NLM_F_DUMP) == NLM_F_DUMP;
}

static void
finish_reply(struct exchange *exchange)
{
	if (exchange->latest != NULL)
		exchange->length += exchange->latest->nlmsg_len;
	exchange->latest = NULL;
}

struct nlmsghdr *
exchange_reply(struct exchange *exchange, uint16_t type)
{
	struct nlmsghdr *reply;

	finish_reply(exchange);
	reply = mnl_nlmsg_put_header(exchange->replies + exchange->length);
	reply->nlmsg_type = type;
	reply->nlmsg_flags = exchange_is_dump(exchange) ? NLM_F_MULTI : 0;
	reply->nlmsg_seq = exchange->request->nlmsg_seq;
	reply->nlmsg_pid = exchange->request->nlmsg_pid;
	exchange->latest = reply;
	return reply;
}

const struct nlattr *
exchange_attribute(const struct exchange *exchange, size_t offset, uint16_t type)
{
	const struct nlattr *attribute;

	mnl_attr_for_each(attribute, exchange->request, offset)
		if (mnl_attr_get_type(attribute) == type)
			return attribute;
	return NULL;
}

static const char *
generic_text(const struct exchange *exchange, uint16_t type)
{
	const struct nlattr *attribute = exchange_attribute(exchange, GENL_HDRLEN, type);

	return attribute != NULL && mnl_attr_validate(attribute, MNL_TYPE_NUL_STRING) == 0 ?
		       mnl_attr_get_str(attribute) :
		       NULL;
}

/* Without its own family, ethtool makes ioctls. */
static int
get_family(struct exchange *exchange)
{
	const char *name = generic_text(exchange, CTRL_ATTR_FAMILY_NAME);
	struct nlmsghdr *reply;

	if (name == NULL || strcmp(name, DEVLINK_GENL_NAME) != 0)
		return -ENOENT;
	reply = exchange_reply(exchange, GENL_ID_CTRL);
	*(struct genlmsghdr *)mnl_nlmsg_put_extra_header(reply, GENL_HDRLEN) =
		(struct genlmsghdr){.cmd = CTRL_CMD_NEWFAMILY, .version = 2};
	mnl_attr_put_strz(reply, CTRL_ATTR_FAMILY_NAME, name);
	mnl_attr_put_u16(reply, CTRL_ATTR_FAMILY_ID, DEVLINK_FAMILY);
	mnl_attr_put_u32(reply, CTRL_ATTR_MAXATTR, DEVLINK_ATTR_MAX);
	return 0;
}

/* Find the function that a privileged devlink command names. */
static int
find_function(const struct exchange *exchange, struct lab_device **function)
{
	const char *bus = generic_text(exchange, DEVLINK_ATTR_BUS_NAME);
	const char *name = generic_text(exchange, DEVLINK_ATTR_DEV_NAME);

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
find_eswitch(const struct exchange *exchange, struct lab_device **pf)
{
	const int result = find_function(exchange, pf);

	if (result < 0)
		return result;
	if ((*pf)->model.mlx4 || (*pf)->model.infiniband || lab_is_vf(*pf) ||
	    !lab_device_present(*pf))
		return -EOPNOTSUPP;
	return 0;
}

static int
get_eswitch(struct exchange *exchange)
{
	struct lab_device *pf;
	struct nlmsghdr *reply;
	const int result = find_eswitch(exchange, &pf);

	if (result < 0)
		return result;
	reply = exchange_reply(exchange, DEVLINK_FAMILY);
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
set_eswitch(const struct exchange *exchange)
{
	const struct nlattr *mode =
		exchange_attribute(exchange, GENL_HDRLEN, DEVLINK_ATTR_ESWITCH_MODE);
	struct lab_device *pf;
	const int result = find_eswitch(exchange, &pf);

	if (result < 0)
		return result;
	if (mode == NULL)
		return REFUSE(pf, EOPNOTSUPP, "not modelled: eswitch settings but the mode");
	if (mnl_attr_validate(mode, MNL_TYPE_U16) < 0 ||
	    mnl_attr_get_u16(mode) > DEVLINK_ESWITCH_MODE_SWITCHDEV)
		return -EINVAL;
	return function_set_switchdev(pf, mnl_attr_get_u16(mode) == DEVLINK_ESWITCH_MODE_SWITCHDEV);
}

static int
reload(struct exchange *exchange)
{
	const struct nlattr *action =
		exchange_attribute(exchange, GENL_HDRLEN, DEVLINK_ATTR_RELOAD_ACTION);
	struct lab_device *function;
	int result = find_function(exchange, &function);

	if (result < 0)
		return result;
	if (action != NULL && mnl_attr_get_u8(action) != DEVLINK_RELOAD_ACTION_DRIVER_REINIT)
		return REFUSE(function, EOPNOTSUPP,
			      "not modelled: reload actions but driver_reinit");
	result = lab_count_call(function, CALL_reload);
	if (result == -EBUSY && !function->model.mlx4)
		exchange->explanation = "mlx5_core: Can't reload during firmware reset";
	if (result < 0)
		return result;
	function_unload(function);
	return function_load(function);
}

static int
generic_answer(struct exchange *exchange)
{
	const struct nlmsghdr *request = exchange->request;
	const struct genlmsghdr *generic = mnl_nlmsg_get_payload(request);

	if (mnl_nlmsg_get_payload_len(request) < GENL_HDRLEN ||
	    !(request->nlmsg_flags & NLM_F_REQUEST))
		return -EINVAL;
	if (request->nlmsg_type == GENL_ID_CTRL && generic->cmd == CTRL_CMD_GETFAMILY)
		return get_family(exchange);
	if (request->nlmsg_type != DEVLINK_FAMILY)
		return -ENOENT;
	/* The answer for a parameter that the driver lacks. net_mlx5 asks for this one. */
	if (generic->cmd == DEVLINK_CMD_PARAM_GET &&
	    strcmp(generic_text(exchange, DEVLINK_ATTR_PARAM_NAME) ?: "", "esw_multiport") == 0)
		return -EINVAL;
	if (generic->cmd == DEVLINK_CMD_RELOAD)
		return reload(exchange);
	if (generic->cmd == DEVLINK_CMD_ESWITCH_GET)
		return get_eswitch(exchange);
	if (generic->cmd == DEVLINK_CMD_ESWITCH_SET)
		return set_eswitch(exchange);
	/* The devlink program lists the ports before anything else. */
	if (generic->cmd == DEVLINK_CMD_PORT_GET && exchange_is_dump(exchange))
		return 0;
	return REFUSE(NULL, EOPNOTSUPP, "not modelled: devlink commands but reload and eswitch");
}

static void
acknowledge(struct exchange *exchange, int result)
{
	struct nlmsghdr *reply;

	if (result == 0 && exchange_is_dump(exchange)) {
		mnl_nlmsg_put_extra_header(exchange_reply(exchange, NLMSG_DONE), sizeof(int));
	} else if (result < 0 || (exchange->request->nlmsg_flags & NLM_F_ACK)) {
		reply = exchange_reply(exchange, NLMSG_ERROR);
		reply->nlmsg_flags = NLM_F_CAPPED;
		*(struct nlmsgerr *)mnl_nlmsg_put_extra_header(reply, sizeof(struct nlmsgerr)) =
			(struct nlmsgerr){result, *exchange->request};
		if (exchange->explanation != NULL) {
			reply->nlmsg_flags |= NLM_F_ACK_TLVS;
			mnl_attr_put_strz(reply, NLMSGERR_ATTR_MSG, exchange->explanation);
		}
	}
}

int
netlink_answer(enum request_type type, const void *request, size_t length, void *replies,
	       size_t *replies_length)
{
	struct exchange exchange = {.request = request, .replies = replies};
	int result;

	if (!mnl_nlmsg_ok(request, length))
		return -EINVAL;
	if (type == REQUEST_RTNETLINK)
		result = rtnetlink_answer(&exchange);
	else if (type == REQUEST_RDMA_NETLINK)
		result = rdma_netlink_answer(&exchange);
	else
		result = generic_answer(&exchange);
	if (result != NETLINK_FOR_KERNEL)
		acknowledge(&exchange, result);
	finish_reply(&exchange);
	*replies_length = exchange.length;
	return result == NETLINK_FOR_KERNEL ? result : 0;
}
