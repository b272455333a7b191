/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <errno.h>
#include <string.h>

#include "kernel/netdev.h"

/* Linux takes the limit from the firmware, so it differs between adapters. */
#define CONNECTX3_MAX_MTU 9900

bool
lab_each_link(bool (*visit)(const struct lab_link *link, void *arg), void *arg)
{
	for (struct lab_device *device = lab->devices; device < lab->devices + LAB_FUNCTIONS;
	     device++) {
		const struct lab_link own = {device->netdev.name, device->netdev.index, device,
					     NULL};
		const struct lab_link representor = {device->vf.representor.name,
						     device->vf.representor.index, NULL, device};

		if (own.index != 0 && lab_device_present(device) && visit(&own, arg))
			return true;
		if (representor.index != 0 && visit(&representor, arg))
			return true;
	}
	return lab->bond.index != 0 &&
	       visit(&(struct lab_link){lab->bond.name, lab->bond.index, NULL, NULL}, arg);
}

struct search {
	const char *name;
	size_t length;
	int index;
	struct lab_link *found;
};

static bool
matches(const struct lab_link *link, void *arg)
{
	const struct search *search = arg;

	*search->found = *link;
	if (search->name == NULL)
		return link->index == search->index;
	return strlen(link->name) == search->length &&
	       memcmp(link->name, search->name, search->length) == 0;
}

bool
lab_find_link(const char *name, size_t length, int index, struct lab_link *link)
{
	return lab_attach() == 0 &&
	       lab_each_link(matches, &(struct search){name, length, index, link});
}

int
lab_next_ifindex(void)
{
	return FIRST_IFINDEX + LAB_DEVICES + lab->later_netdevs++;
}

int
lab_max_mtu(const struct lab_device *device)
{
	return device->model.mlx4 ? CONNECTX3_MAX_MTU : PORT_MAX_MTU;
}

int
lab_set_mtu(struct lab_device *device, int mtu)
{
	if (mtu < NETDEV_MIN_MTU || mtu > lab_max_mtu(device))
		return -EINVAL;
	device->netdev.mtu = mtu;
	return 0;
}

int
lab_set_mac(struct lab_device *device, const uint8_t mac[ETH_ALEN])
{
	static const uint8_t zero[ETH_ALEN];

	if ((mac[0] & 1) || memcmp(mac, zero, ETH_ALEN) == 0)
		return -EADDRNOTAVAIL;
	memcpy(device->netdev.mac, mac, ETH_ALEN);
	return 0;
}
