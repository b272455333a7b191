/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The rules for netdevs that ioctls and rtnetlink have in common. */

#ifndef IBEX_SIM_LAB_NETDEV_H
#define IBEX_SIM_LAB_NETDEV_H

#include "lab/lab.h"

#define NETDEV_MIN_MTU 68

/* A function's netdev, a representor or the bond. The last two carry no traffic. */
struct lab_link {
	const char *name;
	int index;
	struct lab_device *device; /* NULL unless it is a function's netdev */
	struct lab_device *represented; /* NULL unless it is a representor */
};

/* Call `visit` for each netdev of the lab until it returns true, and return whether it did. */
bool lab_each_link(bool (*visit)(const struct lab_link *link, void *arg), void *arg);
/* Find a netdev by `length` bytes of a name, or by its index if `name` is NULL. */
bool lab_find_link(const char *name, size_t length, int index, struct lab_link *link);

/* The rest need the lock. */
/* Linux does not use an index again. */
int lab_next_ifindex(void);
int lab_max_mtu(const struct lab_device *device);
int lab_set_mtu(struct lab_device *device, int mtu);
int lab_set_mac(struct lab_device *device, const uint8_t mac[ETH_ALEN]);

#endif
