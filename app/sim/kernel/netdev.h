/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The lab's netdevs, as the ioctls, rtnetlink and sysfs all see them. */

#ifndef IBEX_SIM_NETDEV_H
#define IBEX_SIM_NETDEV_H

#include "lab/lab.h"

#define NETDEV_MIN_MTU 68
#define NETDEV_SETTABLE_FLAGS (IFF_UP | IFF_PROMISC | IFF_ALLMULTI | IFF_MULTICAST | IFF_NOARP)

/* A function's netdev, a representor or the bond. The last two carry no traffic. */
struct netdev_link {
	const char *name;
	int index;
	struct lab_device *device; /* NULL unless it is a function's netdev */
	struct lab_device *represented; /* the VF, or NULL unless it is a representor */
};

/* Call `visit` for each netdev of the lab until it returns true, and return whether it did. */
bool netdev_for_each(bool (*visit)(const struct netdev_link *link, void *arg), void *arg);
/* Find a netdev by `length` bytes of a name, or by its index if `name` is NULL. */
bool netdev_find(const char *name, size_t length, int index, struct netdev_link *link);

/* The rest need the lock. */
/* Allocate an interface index. Like Linux, the lab does not reuse one. */
int netdev_next_ifindex(void);
/* The netdev's flags, IFF_RUNNING included. */
unsigned short netdev_flags(const struct lab_device *device);
/* Copy the netdev's addresses, MTU and Rx mode to the vport context, as the driver does. */
void netdev_update_vport(struct lab_device *device);
/* Change the flags that are in `mask`. */
void netdev_set_flags(struct lab_device *device, unsigned int mask, unsigned int flags);
int netdev_max_mtu(const struct lab_device *device);
int netdev_set_mtu(struct lab_device *device, int mtu);
int netdev_set_mac(struct lab_device *device, const uint8_t mac[ETH_ALEN]);

#endif
