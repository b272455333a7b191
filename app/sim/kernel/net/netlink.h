/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The kernel's side of rtnetlink, devlink and RDMA netlink, for the lab's netdevs and functions. */

#ifndef IBEX_SIM_NETLINK_H
#define IBEX_SIM_NETLINK_H

#include <libmnl/libmnl.h>

#include "lab/channel.h"
#include "lab/lab.h"

/* A request, and the replies so far. The buffer is large enough for the longest possible dump. */
struct netlink_call {
	const struct nlmsghdr *request;
	char *replies;
	size_t length;
	struct nlmsghdr *latest;
	const char *extack_message; /* text for the extended acknowledgement, or NULL */
};

/* Execute one netlink request in the daemon. Returns 0, NETLINK_FOR_KERNEL or a negative errno. */
int netlink_answer(enum request_type type, const void *request, size_t length, void *replies,
		   size_t *replies_length);

struct nlmsghdr *netlink_add_reply(struct netlink_call *call, uint16_t type);
bool netlink_is_dump(const struct netlink_call *call);
/*
 * Find an attribute of the request, whose family header has `offset` bytes. Returns NULL if absent.
 */
const struct nlattr *netlink_attribute(const struct netlink_call *call, size_t offset,
				       uint16_t type);

/* These return 0, a negative errno, or NETLINK_FOR_KERNEL. */
int rtnetlink_answer(struct netlink_call *call);
int netdev_create(const struct netlink_call *call);
int netdev_change(const struct netlink_call *call, struct lab_device *device);
int rdma_netlink_answer(struct netlink_call *call);

/* Apply the IFLA_VFINFO_LIST of a request to the netdev of `device`. */
int vf_settings_apply(struct lab_device *device, const struct nlattr *list);

#endif
