/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The other users of a multicast membership, which the SA does not count.
 *
 * Other net_ibex ports show themselves by membership locks. These are shared open file description
 * locks on bytes of one inode, so they need no file of their own and end with their process.
 *
 * If the kernel's ib_ipoib joins in a state that is already set, the SA shows no trace of it. So
 * its own lists of groups are read, although they do not say which adapter port a group is on.
 */

#include <arpa/inet.h>
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_cycles.h>

#include <ibmgmt_netdev.h>
#include <ibmgmt_parse.h>

#include "ipoib.h"

#define MODULE_FOLDER "/sys/module/ib_ipoib"
/* This lists send-only groups too, and every network namespace, but only root may read it. */
#define DEBUGFS_FOLDER "/sys/kernel/debug/ipoib"
#define DEBUGFS_SUFFIX "_mcg"
/* This lists the groups that the interfaces of a process's network namespace receive. */
#define PROC_LIST "/proc/%s/net/dev_mcast"
#define OWN_PROC_LIST "/proc/self/net/dev_mcast"

/* One snapshot of those lists serves a batch of leaves for this long. */
#define SNAPSHOT_LIFETIME_MS 100
#define NAMESPACES_REMEMBERED 256

struct ipoib_kernel_group {
	struct rte_ibmgmt_gid mgid;
	uint8_t state;
};

#define DEVICE_NODES "/dev/infiniband"

/* Each membership has a range of bytes, and a lock's bit, modulo their number, is its offset. */
#define BYTES_PER_GROUP 32U

static struct flock
byte_of(const struct ibmgmt_group *record, unsigned int bit, short type)
{
	const ipoib_address_t group = ipoib_address(&record->mgid, 0);
	uint64_t hash = ipoib_address_hash(&group, 0) ^ ipoib_guid_of(&record->port_gid);

	return (struct flock){
		.l_type = type,
		.l_start = hash % (INT64_MAX / BYTES_PER_GROUP) * BYTES_PER_GROUP +
			   bit % BYTES_PER_GROUP,
		.l_len = 1,
	};
}

void
ipoib_group_lock_set(int fd, const struct ibmgmt_group *record, uint8_t bits, bool held)
{
	for (unsigned int bit = 1; bit <= bits; bit <<= 1) {
		struct flock lock = byte_of(record, bit, held ? F_RDLCK : F_UNLCK);

		if ((bits & bit) != 0)
			fcntl(fd, F_OFD_SETLK, &lock);
	}
}

/* If the test fails, assume that another port holds each state, and that none is leaving. */
uint8_t
ipoib_group_locked_by_others(int fd, const struct ibmgmt_group *record, uint8_t bits)
{
	uint8_t held = 0;

	for (unsigned int bit = 1; bit <= bits; bit <<= 1) {
		struct flock lock = byte_of(record, bit, F_WRLCK);

		if ((bits & bit) == 0)
			continue;
		if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
			return bits & ~IPOIB_LEAVING;
		if (lock.l_type != F_UNLCK)
			held |= bit;
	}
	return held;
}

/* Soft-RoCE receives through the kernel's IPv6 stack, which counts a group's members itself. */
int
ipoib_netdev_set_membership(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, bool wanted)
{
	struct ipv6_mreq request;

	if (!ipoib->is_roce)
		return 0;
	memcpy(&request.ipv6mr_multiaddr, mgid, sizeof(*mgid));
	request.ipv6mr_interface = ibmgmt_port_netdev(ipoib->port->mgmt, NULL);
	/* With index 0, the kernel would choose an interface by its routes. */
	if (request.ipv6mr_interface == 0)
		return -ENODEV;
	if (setsockopt(ipoib->group_fd, IPPROTO_IPV6, wanted ? IPV6_JOIN_GROUP : IPV6_LEAVE_GROUP,
		       &request, sizeof(request)) < 0)
		return -errno;
	return 0;
}

/*
 * Containers that share an adapter have no file in common, but Linux gives all eventfds of a host
 * the same inode. On a kernel that does not, the ports lock the folder of the device nodes instead.
 */
static int
open_lock_inode(void)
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
ipoib_group_fd_open(struct ipoib *ipoib)
{
	ipoib->listeners.fd = ipoib->is_roce ? -1 : open_lock_inode();
	if (ipoib->is_roce)
		ipoib->group_fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	else
		ipoib->group_fd = ipoib->listeners.fd < 0 ? -1 : open_lock_inode();
}

void
ipoib_group_fd_close(struct ipoib *ipoib)
{
	if (ipoib->group_fd >= 0)
		close(ipoib->group_fd);
	if (ipoib->listeners.fd >= 0)
		close(ipoib->listeners.fd);
}

static void
add_group(struct ipoib_kernel_groups *kernel, const struct rte_ibmgmt_gid *mgid, uint8_t state)
{
	struct ipoib_kernel_group *grown =
		reallocarray(kernel->groups, kernel->count + 1, sizeof(*grown));

	if (grown == NULL) {
		kernel->failed = true;
		return;
	}
	kernel->groups = grown;
	grown[kernel->count++] = (struct ipoib_kernel_group){*mgid, state};
}

/*
 * A missing list is no failure: its interface or process may have ended, or may be another user's.
 */
static FILE *
open_list(struct ipoib_kernel_groups *kernel, const char *path)
{
	FILE *list = fopen(path, "re");

	if (list == NULL && errno != ENOENT && errno != ESRCH && errno != EACCES && errno != EPERM)
		kernel->failed = true;
	return list;
}

/* The format is that of ipoib_mcg_seq_show() in Linux's ipoib_fs.c. */
static void
read_debugfs_list(struct ipoib_kernel_groups *kernel, const char *path)
{
	FILE *list = open_list(kernel, path);
	char key[16], value[INET6_ADDRSTRLEN];
	struct rte_ibmgmt_gid mgid = {0};

	kernel->has_debugfs &= list != NULL;
	if (list == NULL)
		return;
	while (fscanf(list, "%15s %45s", key, value) == 2) {
		if (strcmp(key, "GID:") == 0)
			inet_pton(AF_INET6, value, &mgid);
		else if (strcmp(key, "send_only:") == 0)
			add_group(kernel, &mgid,
				  strcmp(value, "yes") == 0 ? IBMGMT_JOIN_SEND_ONLY_FULL :
							      IBMGMT_JOIN_FULL);
	}
	fclose(list);
}

static void
read_debugfs(struct ipoib_kernel_groups *kernel)
{
	DIR *folder = opendir(DEBUGFS_FOLDER);
	const struct dirent *entry;
	char path[PATH_MAX];

	kernel->has_debugfs = folder != NULL;
	if (folder == NULL)
		return;
	while ((entry = readdir(folder)) != NULL) {
		if (strcmp(strrchr(entry->d_name, '_') ?: "", DEBUGFS_SUFFIX) != 0)
			continue;
		snprintf(path, sizeof(path), DEBUGFS_FOLDER "/%s", entry->d_name);
		read_debugfs_list(kernel, path);
	}
	closedir(folder);
}

/* The format is that of dev_mc_seq_show() in Linux's net/core/net-procfs.c. */
static void
read_proc_list(struct ipoib_kernel_groups *kernel, const char *path)
{
	FILE *list = open_list(kernel, path);
	char text[2 * sizeof(ipoib_address_t) + 1];
	ipoib_address_t listed;

	if (list == NULL)
		return;
	while (fscanf(list, "%*s %*s %*s %*s %40s%*[^\n]", text) == 1)
		if (ibmgmt_parse_bytes(text, &listed, sizeof(listed)))
			add_group(kernel, &listed.gid, IBMGMT_JOIN_FULL);
	fclose(list);
}

/* A namespace's list has the same inode under each of its processes, so each is read only once. */
static void
read_namespaces(struct ipoib_kernel_groups *kernel)
{
	struct {
		dev_t device;
		ino_t inode;
	} seen[NAMESPACES_REMEMBERED];
	DIR *processes = opendir("/proc");
	const struct dirent *entry;
	unsigned int count = 0;

	while (processes != NULL && (entry = readdir(processes)) != NULL) {
		char path[PATH_MAX];
		struct stat status;
		unsigned int i = 0;

		snprintf(path, sizeof(path), PROC_LIST, entry->d_name);
		if (!isdigit((unsigned char)entry->d_name[0]) || stat(path, &status) < 0)
			continue;
		while (i < count &&
		       (seen[i].device != status.st_dev || seen[i].inode != status.st_ino))
			i++;
		if (i < count)
			continue;
		if (count < RTE_DIM(seen)) {
			seen[count].device = status.st_dev;
			seen[count++].inode = status.st_ino;
		}
		read_proc_list(kernel, path);
	}
	kernel->failed |= count == 0;
	if (processes != NULL)
		closedir(processes);
}

void
ipoib_kernel_groups_free(struct ipoib_kernel_groups *kernel)
{
	free(kernel->groups);
	*kernel = (struct ipoib_kernel_groups){0};
}

static void
read_lists(struct ipoib_kernel_groups *kernel, uint8_t states, uint64_t since)
{
	const uint64_t life = rte_get_timer_hz() * SNAPSHOT_LIFETIME_MS / MS_PER_S;
	const uint64_t now = rte_get_timer_cycles();

	if (kernel->read_at <= since || now - kernel->read_at > life) {
		ipoib_kernel_groups_free(kernel);
		kernel->read_at = now;
		read_debugfs(kernel);
	}
	/*
	 * debugfs is not enough, as interfaces of one name in several namespaces share one file
	 * there.
	 */
	if ((states & IBMGMT_JOIN_FULL) != 0 && !kernel->has_namespaces) {
		kernel->has_namespaces = true;
		read_namespaces(kernel);
	}
}

/* Every interface is in 224.0.0.1 and ff02::1, even one whose list is not visible. */
static bool
is_all_hosts(const struct rte_ibmgmt_gid *gid)
{
	static const struct ipoib_mgid all_hosts = {.group = {[9] = 1}};

	return memcmp(((const struct ipoib_mgid *)gid)->group, all_hosts.group,
		      sizeof(all_hosts.group)) == 0;
}

uint8_t
ipoib_kernel_join_states(struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid, uint8_t states,
			 uint64_t since, bool *may_send)
{
	struct ipoib_kernel_groups *kernel = &ipoib->leaves.kernel;
	uint8_t held = is_all_hosts(mgid) ? IBMGMT_JOIN_FULL : 0;

	*may_send = false;
	if (access(MODULE_FOLDER, F_OK) != 0)
		return 0;
	read_lists(kernel, states & ~held, since);
	if (kernel->failed)
		return states;
	*may_send = !kernel->has_debugfs;
	/* A container that cannot see the port's netdev may not see its list either. */
	if (!kernel->has_debugfs && ibmgmt_port_netdev(ipoib->port->mgmt, NULL) == 0)
		held = IBMGMT_JOIN_FULL;
	for (unsigned int i = 0; i < kernel->count; i++)
		if (ipoib_same_gid(&kernel->groups[i].mgid, mgid))
			held |= kernel->groups[i].state;
	return held & states;
}

uint64_t
ipoib_kernel_shared_groups(const struct ipoib *ipoib)
{
	struct ibmgmt_group record = {.port_gid = ipoib->translator.address.gid};
	struct ipoib_kernel_groups kernel = {0};
	uint64_t hash = 0;

	if (ipoib->table.groups.count <= IPOIB_PERMANENT_GROUPS || access(MODULE_FOLDER, F_OK) != 0)
		return 0;
	read_proc_list(&kernel, OWN_PROC_LIST);
	for (unsigned int i = 0; i < kernel.count; i++) {
		const ipoib_address_t group = ipoib_address(&kernel.groups[i].mgid, 0);

		record.mgid = group.gid;
		if (!is_all_hosts(&record.mgid) && ipoib_group_is_member(ipoib, &record))
			hash += ipoib_address_hash(&group, 0);
	}
	ipoib_kernel_groups_free(&kernel);
	return hash;
}

bool
ipoib_kernel_is_hidden(const struct ipoib *ipoib)
{
	return access(MODULE_FOLDER, F_OK) == 0 && ibmgmt_port_netdev(ipoib->port->mgmt, NULL) == 0;
}
