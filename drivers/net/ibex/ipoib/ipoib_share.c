/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Who else is in a group. Membership belongs to the port's GID and the SA keeps no count, so one
 * leave would cut off every user of the port.
 *
 * net_ibex ports, in any process, find each other by shared locks on bytes of the folder of RDMA
 * device nodes. Those need no file of their own, and end with their process.
 */

#include <fcntl.h>
#include <net/if.h>
#include <unistd.h>

#include <ibmgmt_parse.h>

#include "ipoib.h"

#define MEETING_PLACE "/dev/infiniband"
#define KERNEL_IPOIB_MODULE "/sys/module/ib_ipoib"
#define KERNEL_GROUPS "/proc/net/dev_mcast"

/* A group has a byte for each bit of a join state, and one that says: somebody else joined first.
 */
#define FOREIGN_MARK 0x10U
#define BYTES_PER_GROUP 32U

static struct flock
byte_of(const struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, unsigned int bit, short type)
{
	const ipoib_address_t group = ipoib_address(mgid, 0);
	uint64_t hash = ipoib_address_hash(&group, 0) ^ ipoib->guid;

	return (struct flock){
		.l_type = type,
		.l_start = hash % (INT64_MAX / BYTES_PER_GROUP) * BYTES_PER_GROUP + bit,
		.l_len = 1,
	};
}

static void
set_byte(const struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, unsigned int bit, bool held)
{
	struct flock lock = byte_of(ipoib, mgid, bit, held ? F_RDLCK : F_UNLCK);

	fcntl(ipoib->share_fd, F_OFD_SETLK, &lock);
}

/* In doubt, somebody does. */
static bool
another_holds(const struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, unsigned int bit)
{
	struct flock lock = byte_of(ipoib, mgid, bit, F_WRLCK);

	return fcntl(ipoib->share_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

/* The kernel lists the groups that it receives, for the interfaces in this network namespace. */
static bool
kernel_may_hold(const struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint8_t state)
{
	char text[2 * sizeof(ipoib_address_t) + 1];
	ipoib_address_t listed;
	bool found = false;
	FILE *list;

	if (access(KERNEL_IPOIB_MODULE, F_OK) != 0)
		return false;
	if (state != IBMGMT_JOIN_FULL || rte_ibmgmt_port_info(ipoib->port->mgmt)->netdev[0] == '\0')
		return true;
	list = fopen(KERNEL_GROUPS, "re");
	if (list == NULL)
		return true;
	while (!found && fscanf(list, "%*s %*s %*s %*s %40s", text) == 1)
		found = ibmgmt_parse_bytes(text, &listed, sizeof(listed)) &&
			ipoib_same_gid(&listed.gid, mgid);
	fclose(list);
	return found;
}

bool
ipoib_share_enter(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint8_t state,
		  bool *foreign)
{
	set_byte(ipoib, mgid, state, true);
	*foreign = another_holds(ipoib, mgid, FOREIGN_MARK);
	return another_holds(ipoib, mgid, IBMGMT_JOIN_FULL) ||
	       another_holds(ipoib, mgid, IBMGMT_JOIN_SEND_ONLY_FULL);
}

void
ipoib_share_mark_foreign(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, bool foreign)
{
	set_byte(ipoib, mgid, FOREIGN_MARK, foreign);
}

uint8_t
ipoib_share_exit(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint8_t states)
{
	uint8_t ours_alone = 0;

	for (uint8_t state = IBMGMT_JOIN_FULL; state < FOREIGN_MARK; state <<= 1) {
		if ((states & state) == 0)
			continue;
		set_byte(ipoib, mgid, state, false);
		if (!another_holds(ipoib, mgid, state) && !kernel_may_hold(ipoib, mgid, state))
			ours_alone |= state;
	}
	return ours_alone;
}

/* Soft-RoCE receives through the kernel's IPv6 stack, which counts the members itself. */
int
ipoib_share_tell_netdev(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, bool wanted)
{
	struct ipv6_mreq request;

	if (!ipoib->is_roce)
		return 0;
	memcpy(&request.ipv6mr_multiaddr, mgid, sizeof(*mgid));
	request.ipv6mr_interface = if_nametoindex(rte_ibmgmt_port_info(ipoib->port->mgmt)->netdev);
	if (setsockopt(ipoib->share_fd, IPPROTO_IPV6, wanted ? IPV6_JOIN_GROUP : IPV6_LEAVE_GROUP,
		       &request, sizeof(request)) < 0)
		return -errno;
	return 0;
}

void
ipoib_share_open(struct ipoib *ipoib)
{
	ipoib->share_fd = ipoib->is_roce ? socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0) :
					   open(MEETING_PLACE, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void
ipoib_share_close(struct ipoib *ipoib)
{
	if (ipoib->share_fd >= 0)
		close(ipoib->share_fd);
}
