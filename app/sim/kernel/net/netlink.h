/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The kernel's side of rtnetlink, devlink and RDMA netlink, for the lab's netdevs and functions. */

#ifndef IBEX_SIM_NETLINK_H
#define IBEX_SIM_NETLINK_H

#include <libmnl/libmnl.h>

#include "launcher/launcher.h"

/* A request, and the replies so far. The room holds all that a lab can have to say. */
struct exchange {
	const struct nlmsghdr *request;
	char *replies;
	size_t length;
	struct nlmsghdr *latest;
	const char *explanation; /* for the extended acknowledgement */
};

struct nlmsghdr *exchange_reply(struct exchange *exchange, uint16_t type);
bool exchange_is_dump(const struct exchange *exchange);
/* An attribute of the request, after a header of `offset` bytes; or NULL. */
const struct nlattr *exchange_attribute(const struct exchange *exchange, size_t offset,
					uint16_t type);

/* 0, a negative errno, or NETLINK_FOR_KERNEL. */
int rtnetlink_answer(struct exchange *exchange);
int netdev_create(const struct exchange *exchange);
int netdev_change(const struct exchange *exchange, struct lab_device *device);
int rdma_netlink_answer(struct exchange *exchange);

/* Apply the IFLA_VFINFO_LIST of a request to the netdev of `device`. */
int vf_settings_apply(struct lab_device *device, const struct nlattr *list);

#endif
