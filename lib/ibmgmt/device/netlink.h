/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Requests to the kernel's rtnetlink, devlink and RDMA netlink. */

#ifndef IBMGMT_NETLINK_H
#define IBMGMT_NETLINK_H

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "base/common.h"

/* Room for any request of the library. */
struct ibmgmt_netlink_request {
	struct nlmsghdr header;
	char payload[256];
};

/* Clear a request, and give it a header of this type. */
struct nlmsghdr *ibmgmt_netlink_start(struct ibmgmt_netlink_request *request, uint16_t type);

/* The same for a request to rtnetlink about the netdev with this index. */
struct ifinfomsg *ibmgmt_netlink_start_link(struct ibmgmt_netlink_request *request, uint16_t type,
					    unsigned int index);

/*
 * Send a request, and pass each reply to `on_reply`, which may be NULL. After a failure, `cause`
 * holds the errno's text, with the kernel's own words or the cure where there are any.
 */
int ibmgmt_netlink_call(int protocol, struct nlmsghdr *request, mnl_cb_t on_reply, void *arg,
			struct rte_ibmgmt_error *cause);

/* An attribute among those that follow a header of `offset` bytes, or in a nest; or NULL. */
const struct nlattr *ibmgmt_netlink_find(const struct nlmsghdr *message, size_t offset,
					 uint16_t type);
const struct nlattr *ibmgmt_netlink_find_nested(const struct nlattr *nest, uint16_t type);

/* Copy the first `size` bytes of an attribute, unless it is NULL or too short. */
bool ibmgmt_netlink_get(const struct nlattr *attribute, void *value, size_t size);

/* Copy an attribute's text, unless it is NULL, has no end, or does not fit. */
bool ibmgmt_netlink_get_text(const struct nlattr *attribute, char *text, size_t size);

#endif /* IBMGMT_NETLINK_H */
