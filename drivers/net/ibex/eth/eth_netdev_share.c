/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <fcntl.h>
#include <sys/file.h>

#include <rte_cycles.h>

#include "eth_netdev_share.h"

/* The kernel takes a second or two to change an MTU, as it makes its queues anew. */
#define LOCK_WAIT_MS 5000

static off_t
offset_of(unsigned int setting, uint64_t value)
{
	return setting * (IBEX_SHARE_MAX_VALUE + 1) + value;
}

static struct flock
range_of(unsigned int setting, uint64_t low, uint64_t high, short type)
{
	return (struct flock){
		.l_type = type, .l_start = offset_of(setting, low), .l_len = high - low + 1};
}

int
ibex_share_open(const struct ibex_port *port)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/ports/%u", port->dev->context->device->ibdev_path,
		 port->port_num);
	fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? PORT_ERROR(port, errno, "open %s", path) : fd;
}

/* A process that is stopped while it has the lock must not stop this one for good. */
void
ibex_share_lock(int fd)
{
	for (int waited_ms = 0; waited_ms < LOCK_WAIT_MS; waited_ms++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			return;
		rte_delay_us_sleep(1000);
	}
}

void
ibex_share_unlock(int fd)
{
	flock(fd, LOCK_UN);
}

void
ibex_share_withdraw(int fd, unsigned int setting)
{
	struct flock all = range_of(setting, 0, IBEX_SHARE_MAX_VALUE, F_UNLCK);

	fcntl(fd, F_OFD_SETLK, &all);
}

void
ibex_share_state(int fd, unsigned int setting, uint64_t value)
{
	struct flock byte = range_of(setting, value, value, F_RDLCK);

	ibex_share_withdraw(fd, setting);
	fcntl(fd, F_OFD_SETLK, &byte);
}

/* The kernel reports any one lock in a range, so the search goes on above each. */
bool
ibex_share_find(int fd, unsigned int setting, uint64_t low, uint64_t high, uint64_t *value)
{
	bool found = false;

	while (low <= high) {
		struct flock lock = range_of(setting, low, high, F_WRLCK);

		if (fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK || lock.l_len != 1)
			break;
		*value = lock.l_start - offset_of(setting, 0);
		low = *value + 1;
		found = true;
	}
	return found;
}
