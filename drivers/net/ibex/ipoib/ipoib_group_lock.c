/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Which other net_ibex ports are in a group. They find each other by shared locks on bytes of one
 * inode, which need no file of their own and end with their process.
 */

#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ibmgmt_netdev.h>

#include "ipoib.h"

#define DEVICE_NODES "/dev/infiniband"

/* A group has a byte for each bit of a join state, and one for IPOIB_LEAVING. */
#define BYTES_PER_GROUP 32U

static struct flock
byte_of(const struct ibmgmt_group *record, unsigned int bit, short type)
{
	const ipoib_address_t group = ipoib_address(&record->mgid, 0);
	uint64_t hash = ipoib_address_hash(&group, 0) ^ ipoib_guid_of(&record->port_gid);

	return (struct flock){
		.l_type = type,
		.l_start = hash % (INT64_MAX / BYTES_PER_GROUP) * BYTES_PER_GROUP + bit,
		.l_len = 1,
	};
}

void
ipoib_share_set(struct ipoib *ipoib, const struct ibmgmt_group *record, uint8_t bits, bool held)
{
	for (unsigned int bit = 1; bit <= bits; bit <<= 1) {
		struct flock lock = byte_of(record, bit, held ? F_RDLCK : F_UNLCK);

		if ((bits & bit) != 0)
			fcntl(ipoib->share_fd, F_OFD_SETLK, &lock);
	}
}

/* In doubt, somebody else holds a state, and nobody is leaving it. */
uint8_t
ipoib_share_held_by_others(const struct ipoib *ipoib, const struct ibmgmt_group *record,
			   uint8_t bits)
{
	uint8_t held = 0;

	for (unsigned int bit = 1; bit <= bits; bit <<= 1) {
		struct flock lock = byte_of(record, bit, F_WRLCK);

		if ((bits & bit) == 0)
			continue;
		if (fcntl(ipoib->share_fd, F_OFD_GETLK, &lock) < 0)
			return bits & IPOIB_FULL_STATES;
		if (lock.l_type != F_UNLCK)
			held |= bit;
	}
	return held;
}

/* Soft-RoCE receives through the kernel's IPv6 stack, which counts the members itself. */
int
ipoib_share_tell_netdev(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, bool wanted)
{
	struct ipv6_mreq request;

	if (!ipoib->is_roce)
		return 0;
	memcpy(&request.ipv6mr_multiaddr, mgid, sizeof(*mgid));
	request.ipv6mr_interface = ibmgmt_port_netdev(ipoib->port->mgmt, NULL);
	/* With index 0, the kernel would choose an interface by its routes. */
	if (request.ipv6mr_interface == 0)
		return -ENODEV;
	if (setsockopt(ipoib->share_fd, IPPROTO_IPV6, wanted ? IPV6_JOIN_GROUP : IPV6_LEAVE_GROUP,
		       &request, sizeof(request)) < 0)
		return -errno;
	return 0;
}

/*
 * Containers that share an adapter have no file in common, but Linux gives all eventfds of a host
 * one inode. On a kernel that does not, the ports meet at the folder of the device nodes.
 */
static int
open_meeting_place(void)
{
	int fd = eventfd(0, EFD_CLOEXEC);
	int other = fd < 0 ? -1 : eventfd(0, EFD_CLOEXEC);
	struct stat first, second;
	bool shared;

	if (other < 0)
		return fd;
	shared = fstat(fd, &first) == 0 && fstat(other, &second) == 0 &&
		 first.st_ino == second.st_ino;
	close(other);
	if (shared)
		return fd;
	close(fd);
	return open(DEVICE_NODES, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void
ipoib_share_open(struct ipoib *ipoib)
{
	ipoib->share_fd = ipoib->is_roce ? socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0) :
					   open_meeting_place();
}

void
ipoib_share_close(struct ipoib *ipoib)
{
	if (ipoib->share_fd >= 0)
		close(ipoib->share_fd);
}
