/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Notifications about the link of an Ethernet port.
 *
 * mlx5_ib takes a new port's link for down, and raises an event only when the state differs from
 * the last that it raised (last_port_state in mlx5_netdev_event()). If the link came up before the
 * RDMA device was ready, its first loss is therefore told only by rtnetlink.
 */

#include <sys/socket.h>
#include <unistd.h>

#include "device/netlink.h"
#include "state/link_watch.h"

/* Only the headers of a notification are read. */
struct link_message {
	struct nlmsghdr header;
	struct ifinfomsg link;
};

static bool
read_message(void *arg)
{
	const struct ibmgmt_link_watch *watch = arg;
	struct link_message message;
	const ssize_t length = recv(watch->fd, &message, sizeof(message), 0);

	/* A notification that was lost may have been about this link. */
	if (length < 0 ? errno == ENOBUFS :
			 length == sizeof(message) && message.link.ifi_index == watch->index)
		watch->notify(watch->arg);
	return true;
}

int
ibmgmt_link_watch_start(struct ibmgmt_link_watch *watch, unsigned int index,
			void (*notify)(void *arg), void *arg)
{
	const struct sockaddr_nl links = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
	const int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);

	if (fd < 0)
		return -errno;
	*watch = (struct ibmgmt_link_watch){
		.fd = fd, .index = (int)index, .notify = notify, .arg = arg};
	if (bind(fd, (const struct sockaddr *)&links, sizeof(links)) < 0)
		return -errno;
	return ibmgmt_watch_start(&watch->watch, fd, read_message, watch);
}

void
ibmgmt_link_watch_stop(struct ibmgmt_link_watch *watch)
{
	if (watch->notify == NULL)
		return;
	ibmgmt_watch_stop(&watch->watch);
	close(watch->fd);
}
