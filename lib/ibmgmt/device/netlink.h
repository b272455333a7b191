/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Requests to the kernel's rtnetlink, devlink and RDMA netlink. */

#ifndef IBMGMT_NETLINK_H
#define IBMGMT_NETLINK_H

#include <libmnl/libmnl.h>
#include <linux/rtnetlink.h>

#include "base/common.h"

/* A buffer that fits any request of the library. */
struct ibmgmt_netlink_request {
	struct nlmsghdr header;
	char payload[256];
};

/* Clear a request, and give it a header of this type. */
struct nlmsghdr *ibmgmt_netlink_start(struct ibmgmt_netlink_request *request, uint16_t type);

/* Start an rtnetlink request about the netdev with this index. */
struct ifinfomsg *ibmgmt_netlink_start_link(struct ibmgmt_netlink_request *request, uint16_t type,
					    unsigned int index);

/*
 * Send a request, and pass each reply to `on_reply`, which may be NULL. After a failure, `cause`
 * holds the errno's text, with the kernel's extended message or a hint if there is one.
 */
int ibmgmt_netlink_call(int protocol, struct nlmsghdr *request, mnl_cb_t on_reply, void *arg,
			struct rte_ibmgmt_error *cause);

/* Find an attribute after a family header of `offset` bytes, or in a nest. Both may return NULL. */
const struct nlattr *ibmgmt_netlink_find(const struct nlmsghdr *message, size_t offset,
					 uint16_t type);
const struct nlattr *ibmgmt_netlink_find_nested(const struct nlattr *nest, uint16_t type);

/* Copy the first `size` bytes of an attribute. Returns false if it is NULL or too short. */
bool ibmgmt_netlink_get(const struct nlattr *attribute, void *value, size_t size);

/* Copy a string attribute. Returns false if it is NULL, unterminated or too long. */
bool ibmgmt_netlink_get_text(const struct nlattr *attribute, char *text, size_t size);

#endif /* IBMGMT_NETLINK_H */
