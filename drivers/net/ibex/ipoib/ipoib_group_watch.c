/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * When the kernel's ib_ipoib leaves a group, the membership ends for every user of the port's GID,
 * and the SA tells none of them. So a port watches for what makes the kernel leave, and joins
 * again.
 */

#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ipoib.h"

#define CHECK_PERIOD_MS 500
#define QUERY_PERIOD_MS 1000
/* The kernel sends its leaves from a work queue, so the first joins may overtake them. */
#define REJOIN_ROUNDS 2
/* A notification holds the link's attributes, but not those of its VFs. */
#define MESSAGE_BYTES 8192
#define MESSAGES_PER_CHECK 256

int
ipoib_watch_open(struct ipoib_watch *watch)
{
	const struct sockaddr_nl links = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};

	watch->fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
	if (watch->fd < 0 || bind(watch->fd, (const struct sockaddr *)&links, sizeof(links)) < 0)
		return -errno;
	/* With CAP_NET_BROADCAST, this adds the interfaces that were moved into containers. */
	setsockopt(watch->fd, SOL_NETLINK, NETLINK_LISTEN_ALL_NSID, &(int){1}, sizeof(int));
	return 0;
}

void
ipoib_watch_close(struct ipoib_watch *watch)
{
	if (watch->fd >= 0)
		close(watch->fd);
}

/* The link address of an IPoIB interface ends in the GUID of its port. */
static bool
is_about_port(const struct ipoib *ipoib, struct nlmsghdr *message, int length)
{
	struct ifinfomsg *link = NLMSG_DATA(message);
	ipoib_address_t address;

	length -= NLMSG_SPACE(sizeof(*link));
	if (length < 0 || link->ifi_type != ARPHRD_INFINIBAND)
		return false;
	for (struct rtattr *attr = IFLA_RTA(link); RTA_OK(attr, length);
	     attr = RTA_NEXT(attr, length)) {
		if (attr->rta_type == IFLA_ADDRESS && RTA_PAYLOAD(attr) == sizeof(address)) {
			memcpy(&address, RTA_DATA(attr), sizeof(address));
			return ipoib_guid_of(&address.gid) == ipoib->guid;
		}
	}
	return false;
}

/* A notification that was lost counts as a change, since it may have been about this port. */
static bool
interface_has_changed(struct ipoib *ipoib)
{
	struct nlmsghdr message[MESSAGE_BYTES / sizeof(struct nlmsghdr)];
	bool changed = false;

	for (unsigned int i = 0; i < MESSAGES_PER_CHECK; i++) {
		const ssize_t length = recv(ipoib->watch.fd, message, sizeof(message), 0);

		if (length < 0 && errno != ENOBUFS)
			break;
		changed |= length < 0 || is_about_port(ipoib, message, length);
	}
	/* It may be the interface whose QPN the port has borrowed. */
	if (changed && ipoib->underlay != NULL)
		__atomic_store_n(&ipoib->link.has_event, true, __ATOMIC_RELEASE);
	return changed;
}

bool
ipoib_watch_poll(struct ipoib *ipoib)
{
	struct ipoib_watch *watch = &ipoib->watch;
	uint64_t shared_groups;

	if (ipoib->is_roce || ipoib->now_ms < watch->next_check_ms)
		return false;
	watch->next_check_ms = ipoib->now_ms + CHECK_PERIOD_MS;
	/* Linux 6.12 sends no notification when a socket or an address leaves a group. */
	shared_groups = ipoib_kernel_shared_groups(ipoib);
	if (interface_has_changed(ipoib) || shared_groups != watch->shared_groups)
		watch->rounds = REJOIN_ROUNDS;
	watch->shared_groups = shared_groups;
	if (watch->rounds == 0)
		return false;
	watch->rounds--;
	return true;
}

/* A container gets no notifications about the host's interfaces, so only the SA can tell it. */
bool
ipoib_watch_must_query(struct ipoib *ipoib)
{
	if (ipoib->is_roce || ipoib->now_ms < ipoib->watch.next_query_ms)
		return false;
	ipoib->watch.next_query_ms = ipoib->now_ms + QUERY_PERIOD_MS;
	return ipoib_kernel_is_hidden(ipoib);
}

void
ipoib_watch_report_leave(struct ipoib_watch *watch)
{
	watch->rounds = REJOIN_ROUNDS;
	watch->next_check_ms = 0;
}
