/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The multicast MACs that the application asks for, and all-multicast mode. A MAC lacks some bits
 * of an MGID, so the port joins the groups that it most likely stands for. ipoib_group_listen.c
 * finds the others at the SA.
 */

#include <stdlib.h>

#include "ipoib.h"

/* Guesses leave half of the table to the groups that the application names in full. */
#define MAX_LIKELY_GROUPS (IPOIB_MAX_GROUPS / 2)
#define LIKELY_GROUPS_PER_MAC 3

/* ethdev stores a MAC only after the driver has accepted it, so a pass may read it too early. */
#define CHECK_PERIOD_MS 100

#define IPV4_LOCAL_BLOCK 224
#define IPV4_SCOPED_BLOCK 239
/* The bit of a group's second byte that its MAC lacks. */
#define IPV4_LOST_BIT 0x80

static bool
is_ipv6_mac(const struct rte_ether_addr *mac)
{
	return mac->addr_bytes[0] == 0x33 && mac->addr_bytes[1] == 0x33;
}

static bool
is_ipv4_mac(const struct rte_ether_addr *mac)
{
	static const uint8_t prefix[] = {0x01, 0x00, 0x5e};

	return memcmp(mac, prefix, sizeof(prefix)) == 0 && mac->addr_bytes[3] < IPV4_LOST_BIT;
}

static bool
is_solicited_node_mac(const struct rte_ether_addr *mac)
{
	return is_ipv6_mac(mac) && mac->addr_bytes[2] == 0xff;
}

/* RFC 2365 assigns 239.192.0.0/14 to organizations and 239.255.0.0/16 to sites. */
static bool
is_assigned_scope(uint8_t second_byte)
{
	return (second_byte >= 192 && second_byte <= 195) || second_byte == 255;
}

/* Returns how many groups it has written. */
static unsigned int
likely_groups(const struct rte_ether_addr *mac, ipoib_address_t groups[LIKELY_GROUPS_PER_MAC])
{
	const uint8_t *low = &mac->addr_bytes[RTE_ETHER_ADDR_LEN - IPV4_ADDRESS_SIZE];
	uint8_t ip[IPV6_ADDRESS_SIZE] = {0xff, [11] = is_solicited_node_mac(mac)};

	if (is_ipv6_mac(mac)) {
		memcpy(&ip[sizeof(ip) - IPV4_ADDRESS_SIZE], low, IPV4_ADDRESS_SIZE);
		ipoib_group_address(AF_INET6, ip, &groups[0]);
		return 1;
	}
	memcpy(ip, low, IPV4_ADDRESS_SIZE);
	ip[0] = IPV4_LOCAL_BLOCK;
	ipoib_group_address(AF_INET, ip, &groups[0]);
	ip[0] = IPV4_SCOPED_BLOCK;
	ipoib_group_address(AF_INET, ip, &groups[1]);
	ip[1] |= IPV4_LOST_BIT;
	ipoib_group_address(AF_INET, ip, &groups[2]);
	return is_assigned_scope(ip[1]) ? 3 : 2;
}

/* The order is descending, so that IPv6, which needs its groups for ND, comes first. */
static int
compare_macs(const void *a, const void *b)
{
	return memcmp(b, a, RTE_ETHER_ADDR_LEN);
}

static bool
has_mac_of(const struct ipoib_group_filter *filter, const struct rte_ibmgmt_gid *mgid)
{
	struct rte_ether_addr mac;

	ipoib_mac_of_group(mgid, &mac);
	return bsearch(&mac, filter->macs, filter->mac_count, sizeof(mac), compare_macs) != NULL;
}

/*
 * All-multicast mode leaves the solicited-node groups out. Each host of the fabric has its own,
 * each join makes the subnet manager route a group again, and they carry only ND for those hosts.
 */
enum ipoib_interest
ipoib_filter_interest(const struct ipoib *ipoib, const struct rte_ibmgmt_gid *mgid)
{
	const ipoib_address_t group = ipoib_group_address_of(mgid);
	ipoib_address_t solicited;

	if (has_mac_of(&ipoib->group_filter, mgid))
		return IPOIB_INTEREST_MAC;
	ipoib_solicited_group(ipoib_solicited_suffix(mgid->raw), &solicited);
	if (!ipoib->group_filter.all_multicast || ipoib_same_address(&solicited, &group))
		return IPOIB_INTEREST_NONE;
	return IPOIB_INTEREST_ALL;
}

static void
add_macs(struct ipoib_group_filter *filter, const struct rte_ether_addr *macs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		if (!is_ipv4_mac(&macs[i]) && !is_ipv6_mac(&macs[i]))
			continue;
		filter->macs[filter->mac_count++] = macs[i];
		filter->has_ambiguous_mac |= !is_solicited_node_mac(&macs[i]);
	}
}

/* Returns how many likely groups remain. */
static unsigned int
leave_unlisted_groups(struct ipoib *ipoib)
{
	unsigned int count = 0;

	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++) {
		const ipoib_address_t *group = &ipoib->table.destinations[i].address;

		if ((ipoib->groups[i].join_reasons & IPOIB_JOIN_BY_MAC) == 0)
			continue;
		if (has_mac_of(&ipoib->group_filter, &group->gid))
			count++;
		else
			ipoib_group_subscribe(ipoib, group, IPOIB_JOIN_BY_MAC, false);
	}
	return count;
}

/* Returns whether all have found room. */
static bool
update_likely_groups(struct ipoib *ipoib)
{
	const struct ipoib_group_filter *filter = &ipoib->group_filter;
	unsigned int held = leave_unlisted_groups(ipoib);

	for (unsigned int i = 0; i < filter->mac_count; i++) {
		ipoib_address_t groups[LIKELY_GROUPS_PER_MAC];
		const unsigned int count = likely_groups(&filter->macs[i], groups);

		for (const ipoib_address_t *group = groups; group < groups + count; group++) {
			const ipoib_index_t index = ipoib_table_find_address(&ipoib->table, group);

			if ((ipoib->groups[index].join_reasons & IPOIB_JOIN_BY_MAC) != 0)
				continue;
			if (held++ == MAX_LIKELY_GROUPS ||
			    ipoib_group_subscribe(ipoib, group, IPOIB_JOIN_BY_MAC, true) < 0)
				return false;
		}
	}
	return true;
}

/* Returns whether the multicast MACs among those of rte_eth_dev_mac_addr_add() have changed. */
static bool
read_added_macs(struct ipoib *ipoib)
{
	struct rte_ether_addr *added = ipoib->group_filter.added;
	bool changed = false;

	for (unsigned int i = 0; i < RTE_DIM(ipoib->group_filter.added); i++) {
		struct rte_ether_addr mac = ipoib->port->data->mac_addrs[i];

		if (!rte_is_multicast_ether_addr(&mac))
			memset(&mac, 0, sizeof(mac));
		changed |= !rte_is_same_ether_addr(&mac, &added[i]);
		added[i] = mac;
	}
	return changed;
}

void
ipoib_filter_poll(struct ipoib *ipoib)
{
	struct ipoib_group_filter *filter = &ipoib->group_filter;

	if (ipoib->now_ms < filter->next_check_ms)
		return;
	filter->next_check_ms = ipoib->now_ms + CHECK_PERIOD_MS;
	filter->changed |= read_added_macs(ipoib);
	if (filter->changed) {
		filter->mac_count = 0;
		filter->has_ambiguous_mac = false;
		add_macs(filter, filter->list, filter->list_count);
		add_macs(filter, filter->added, RTE_DIM(filter->added));
		qsort(filter->macs, filter->mac_count, sizeof(filter->macs[0]), compare_macs);
		ipoib_listeners_on_filter(ipoib);
	}
	if (filter->changed || filter->lacks_room)
		filter->lacks_room = !update_likely_groups(ipoib);
	filter->changed = false;
}

void
ipoib_groups_set_all_multicast(struct ipoib *ipoib, bool on)
{
	ipoib->group_filter.changed |= on != ipoib->group_filter.all_multicast;
	ipoib->group_filter.all_multicast = on;
	ipoib->group_filter.next_check_ms = 0;
}

int
ipoib_set_mc_addr_list(struct rte_eth_dev *dev, struct rte_ether_addr *list, uint32_t count)
{
	struct ipoib *ipoib = ipoib_of(ibex_port_of(dev));
	struct ipoib_group_filter *filter = &ipoib->group_filter;

	if (count > RTE_DIM(filter->list)) {
		PORT_LOG(ERR, ipoib->port,
			 "the multicast list holds %u addresses: join further groups with "
			 "rte_pmd_ibex_group_join()",
			 IPOIB_MAX_LISTED_MACS);
		return -ENOSPC;
	}
	for (const struct rte_ether_addr *mac = list; count > 0 && mac < list + count; mac++) {
		if (rte_is_multicast_ether_addr(mac))
			continue;
		PORT_LOG(ERR, ipoib->port,
			 RTE_ETHER_ADDR_PRT_FMT " is not multicast: add it as a MAC address",
			 RTE_ETHER_ADDR_BYTES(mac));
		return -EINVAL;
	}
	ipoib_lock(ipoib);
	filter->changed |= count != filter->list_count;
	for (uint32_t i = 0; i < count; i++) {
		filter->changed |= !rte_is_same_ether_addr(&list[i], &filter->list[i]);
		filter->list[i] = list[i];
	}
	filter->list_count = count;
	filter->next_check_ms = 0;
	ipoib_unlock(ipoib);
	return 0;
}
