/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The kernel's network interface of each Ethernet adapter, as ioctls show it. */

#include <linux/sockios.h>
#include <net/if_arp.h>
#include <string.h>

#include "lab/channel.h"
#include "preload/files.h"

#define MIN_MTU 68

static struct lab_device *
find(const char *name, size_t length, int index)
{
	if (lab_attach() < 0)
		return NULL;
	for (struct lab_device *device = lab->devices; device < lab->devices + LAB_FUNCTIONS;
	     device++) {
		const struct lab_netdev *netdev = &device->netdev;

		if (device->model.infiniband || !lab_device_present(device))
			continue;
		if (name == NULL ? netdev->index == index :
				   strlen(netdev->name) == length &&
					   memcmp(netdev->name, name, length) == 0)
			return device;
	}
	return NULL;
}

struct lab_device *
netdev_find(const char *name, size_t length)
{
	return find(name, length, 0);
}

static enum call
call_of(unsigned long request)
{
	switch (request) {
	case SIOCGIFNAME:
	case SIOCGIFINDEX:
	case SIOCGIFHWADDR:
	case SIOCGIFMTU:
	case SIOCGIFFLAGS:
		return CALL_get_netdev;
	case SIOCSIFHWADDR:
		return CALL_set_mac;
	case SIOCSIFMTU:
		return CALL_set_mtu;
	case SIOCSIFFLAGS:
		return CALL_set_flags;
	case SIOCETHTOOL:
		return CALL_ethtool;
	default:
		return CALLS;
	}
}

static int
set_mac(struct lab_netdev *netdev, const struct sockaddr *address)
{
	static const uint8_t zero[ETH_ALEN];

	if (address->sa_family != ARPHRD_ETHER)
		return -EINVAL;
	if ((address->sa_data[0] & 1) || memcmp(address->sa_data, zero, ETH_ALEN) == 0)
		return -EADDRNOTAVAIL;
	memcpy(netdev->mac, address->sa_data, ETH_ALEN);
	return 0;
}

static int
execute(struct lab_device *device, unsigned long request, struct ifreq *interface)
{
	struct lab_netdev *netdev = &device->netdev;

	switch (request) {
	case SIOCGIFNAME:
		memcpy(interface->ifr_name, netdev->name, IFNAMSIZ);
		return 0;
	case SIOCGIFINDEX:
		interface->ifr_ifindex = netdev->index;
		return 0;
	case SIOCGIFHWADDR:
		interface->ifr_hwaddr = (struct sockaddr){.sa_family = ARPHRD_ETHER};
		memcpy(interface->ifr_hwaddr.sa_data, netdev->mac, ETH_ALEN);
		return 0;
	case SIOCGIFMTU:
		interface->ifr_mtu = netdev->mtu;
		return 0;
	case SIOCGIFFLAGS:
		interface->ifr_flags = netdev_flags(device);
		return 0;
	case SIOCSIFHWADDR:
		return set_mac(netdev, &interface->ifr_hwaddr);
	case SIOCSIFMTU:
		if (interface->ifr_mtu < MIN_MTU || interface->ifr_mtu > PORT_MAX_MTU)
			return -EINVAL;
		netdev->mtu = interface->ifr_mtu;
		return 0;
	case SIOCSIFFLAGS:
		lab_set_flags(device, NETDEV_SETTABLE_FLAGS, interface->ifr_flags);
		return 0;
	default:
		return ethtool_execute(device, interface->ifr_data);
	}
}

bool
netdev_ioctl(unsigned long request, void *argument, int *result)
{
	struct ifreq *interface = argument;
	enum call call = call_of(request);
	struct lab_device *device;

	if (call == CALLS || interface == NULL)
		return false;
	device = request == SIOCGIFNAME ?
			 find(NULL, 0, interface->ifr_ifindex) :
			 netdev_find(interface->ifr_name, strnlen(interface->ifr_name, IFNAMSIZ));
	if (device == NULL)
		return false;
	*result = lab_enter_call(device, call);
	if (lab->options.no_cap_net_admin && call != CALL_get_netdev && call != CALL_ethtool)
		*result = -EPERM;
	if (*result < 0)
		return true;
	lab_lock();
	*result = execute(device, request, interface);
	lab_unlock();
	if (call == CALL_set_flags)
		*result = channel_call_once(&(struct request){.type = REQUEST_UPDATE_LINKS});
	return true;
}

/* These two make their ioctl inside the C library, past the hooks. */
HOOK(unsigned int, if_nametoindex, const char *name)
{
	const struct lab_device *device = netdev_find(name, strlen(name));

	return device != NULL ? (unsigned int)device->netdev.index : NEXT(if_nametoindex)(name);
}

HOOK(char *, if_indextoname, unsigned int index, char *name)
{
	const struct lab_device *device = find(NULL, 0, index);

	return device != NULL ? memcpy(name, device->netdev.name, IFNAMSIZ) :
				NEXT(if_indextoname)(index, name);
}
