/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * What udev and a network manager do on a host. An Ethernet netdev gets the name that it has under
 * the stand-in kernel, and a PF's netdev is brought up, each time that the driver creates it.
 */

#include <argz.h>
#include <envz.h>
#include <errno.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "guest/guest.h"
#include "lab/bus.h"

#define KERNEL_EVENTS 1 /* the netlink group */
#define EVENT_BUFFER_BYTES (16 << 20)
#define PATH_TO_SLOT "/" GUEST_BUS ":"

int
udev_listen(void)
{
	const struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_EVENTS};
	const int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_KOBJECT_UEVENT);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return -errno;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &(int){EVENT_BUFFER_BYTES}, sizeof(int));
	return fd;
}

/* Whether the name is one that the kernel made up, such as eth0. */
static bool
is_numbered(const char *name, const char *kind)
{
	const size_t length = strlen(kind);

	return strncmp(name, kind, length) == 0 &&
	       name[length + strspn(name + length, "0123456789")] == '\0';
}

/* A netdev takes ioctls through a socket of any family. */
static void
set_up(int fd, const char *name, unsigned int devfn)
{
	const uint8_t bus = FIRST_PCI_BUS + devfn / DEVFNS_PER_PF;
	const uint8_t function = devfn % DEVFNS_PER_PF;
	struct ifreq request = {0};

	snprintf(request.ifr_name, IFNAMSIZ, "%s", name);
	if (is_numbered(name, "eth")) {
		if (function == 0)
			snprintf(request.ifr_newname, IFNAMSIZ, "enp%us0np0", bus);
		else
			snprintf(request.ifr_newname, IFNAMSIZ, "enp%us0v%u", bus, function - 1);
		if (ioctl(fd, SIOCSIFNAME, &request) < 0)
			return;
		memcpy(request.ifr_name, request.ifr_newname, IFNAMSIZ);
	} else if (!is_numbered(name, "ib")) {
		return;
	}
	if (function == 0 && ioctl(fd, SIOCGIFFLAGS, &request) == 0) {
		request.ifr_flags |= IFF_UP;
		ioctl(fd, SIOCSIFFLAGS, &request);
	}
}

void
udev_serve(int fd)
{
	static char event[BUFSIZ];
	const ssize_t length = recv(fd, event, sizeof(event) - 1, MSG_DONTWAIT);
	const char *name, *place;
	unsigned int slot;
	char *end;

	if (length <= 0 || strncmp(event, "add@", strlen("add@")) != 0)
		return;
	name = envz_get(event, length, "INTERFACE");
	place = strstr(event, PATH_TO_SLOT);
	if (name == NULL || place == NULL)
		return;
	slot = strtoul(place + strlen(PATH_TO_SLOT), &end, 16);
	set_up(fd, name, slot * DEVFNS_PER_SLOT + strtoul(end + 1, NULL, 10));
}
