/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Failover between the IPoIB ports of a process, as under net_bonding.
 *
 * An Ethernet bond moves its MAC to the new member, and the switches follow. Here the peers must
 * learn the new member's link address, and that member must learn the MACs which the old one made
 * up for them. No ethdev call says that a port has taken over: net_bonding does not even set the
 * MAC when it returns to its primary member. So a port takes over from a sibling, which is another
 * port in its partition, when all of these hold:
 * - The application polls this port, and its link is up.
 * - The sibling's link is down. In a net_bonding port, it is enough that it is no longer polled.
 * - The two have served the same application: see is_partner().
 */

#include <rte_cycles.h>

#include "ipoib_frame.h"

#define CHECK_MS 20U
/* A port that has not been polled for this long is taken to stand by. */
#define STANDBY_MS 200U

#define SIBLING_TRIES 50U
#define SIBLING_POLL_US 100U

/* Only its holder blocks on the IPoIB lock of a second port, so those need no order. */
static pthread_mutex_t ports_lock = PTHREAD_MUTEX_INITIALIZER;
/* Either lock keeps the list as it is. This one may be taken under an IPoIB lock. */
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ipoib) ports;

static void
count_siblings(void)
{
	const bool several =
		!LIST_EMPTY(&ports) && LIST_NEXT(LIST_FIRST(&ports), bond.next) != NULL;
	struct ipoib *ipoib;

	LIST_FOREACH(ipoib, &ports, bond.next)
		__atomic_store_n(&ipoib->has_siblings, several, __ATOMIC_RELAXED);
}

void
ipoib_bond_open(struct ipoib *ipoib)
{
	pthread_mutex_lock(&ports_lock);
	pthread_mutex_lock(&list_lock);
	LIST_INSERT_HEAD(&ports, ipoib, bond.next);
	pthread_mutex_unlock(&list_lock);
	count_siblings();
	pthread_mutex_unlock(&ports_lock);
}

void
ipoib_bond_close(struct ipoib *ipoib)
{
	pthread_mutex_lock(&ports_lock);
	pthread_mutex_lock(&list_lock);
	if (ipoib->bond.next.le_prev != NULL)
		LIST_REMOVE(ipoib, bond.next);
	pthread_mutex_unlock(&list_lock);
	count_siblings();
	pthread_mutex_unlock(&ports_lock);
}

bool
ipoib_bond_look_for_polls(struct ipoib *ipoib)
{
	bool polled = false;

	for (unsigned int i = 0; ipoib->link.started && i < ipoib->rxq_count; i++) {
		struct ipoib_rxq *rxq = ipoib->rxqs[i];
		const uint64_t packets =
			__atomic_load_n(&rxq->base->queue.packets, __ATOMIC_RELAXED);

		polled |= __atomic_exchange_n(&rxq->polled, false, __ATOMIC_RELAXED) ||
			  packets != rxq->packets_seen;
		rxq->packets_seen = packets;
	}
	if (polled) {
		ipoib->bond.polled_ms = ipoib->now_ms;
		ipoib->local.awaits_poll = false;
	}
	return polled;
}

static bool
are_members(const struct ipoib *ipoib, const struct ipoib *sibling)
{
	return (ipoib->port->data->dev_flags & sibling->port->data->dev_flags &
		IBEX_DEV_BONDING_MEMBER) != 0;
}

/* Two ports on one physical port have the same MAC by default, and cannot back each other up. */
static bool
may_be_bonded(const struct ipoib *ipoib, const struct ipoib *sibling)
{
	return sibling->link.pkey == ipoib->link.pkey &&
	       (are_members(ipoib, sibling) || sibling->guid != ipoib->guid);
}

static bool
stands_by(const struct ipoib *ipoib, struct ipoib *sibling)
{
	return !ipoib_link_is_up(sibling) ||
	       (are_members(ipoib, sibling) && !ipoib_bond_look_for_polls(sibling) &&
		sibling->now_ms > sibling->bond.polled_ms + STANDBY_MS);
}

/*
 * Whether this port has the MAC of a sibling's address, sends from it, or has served the address.
 */
static bool
shares(struct ipoib *ipoib, const struct ipoib_local_ip *theirs)
{
	const struct ipoib_local_ip *ours;

	if (ipoib_key_of_mac(&theirs->mac) == ipoib->local_macs[0] ||
	    rte_is_same_ether_addr(&theirs->mac, &ipoib->bond.last_source))
		return true;
	ours = ipoib_local_find_ip(ipoib, &theirs->ip);
	return ours != NULL && rte_is_same_ether_addr(&ours->mac, &theirs->mac);
}

static bool
is_partner(struct ipoib *ipoib, const struct ipoib *sibling)
{
	for (unsigned int i = 0; i < sibling->local.ip_count; i++)
		if (!sibling->local.ips[i].is_elsewhere && shares(ipoib, &sibling->local.ips[i]))
			return true;
	return false;
}

/* The sibling may be waiting for this port's lock, so the wait is short. */
static bool
lock_briefly(struct ipoib *sibling)
{
	for (unsigned int i = 0; i < SIBLING_TRIES; i++, rte_delay_us_sleep(SIBLING_POLL_US))
		if (ipoib_trylock(sibling))
			return true;
	return false;
}

/*
 * A member that stands by overhears the active one, and the application reads those packets after a
 * failover. It would take them for those of another host with its address.
 */
bool
ipoib_bond_is_own_claim(struct ipoib *ipoib, const struct ipoib_claim *claim)
{
	const ipoib_index_t index =
		rte_is_unicast_ether_addr(&claim->mac) ?
			ipoib_table_find(&ipoib->table, ipoib_key_of_mac(&claim->mac)) :
			0;
	const ipoib_address_t *sender = &ipoib->table.destinations[index].address;
	struct ipoib *sibling;
	bool is_own = false;

	pthread_mutex_lock(&list_lock);
	LIST_FOREACH(sibling, &ports, bond.next) {
		const struct ipoib_local_ip *theirs;

		if (index == 0 || sibling == ipoib ||
		    __atomic_load_n(&sibling->guid, __ATOMIC_RELAXED) !=
			    ipoib_guid_of(&sender->gid) ||
		    !lock_briefly(sibling))
			continue;
		theirs = ipoib_local_find_ip(sibling, ipoib_ip_is_unspecified(&claim->own) ?
							      &claim->other :
							      &claim->own);
		is_own |= theirs != NULL && sibling->link.started && are_members(ipoib, sibling) &&
			  ipoib_receiver_find(sibling, sender) >= 0 && shares(ipoib, theirs);
		ipoib_unlock(sibling);
	}
	pthread_mutex_unlock(&list_lock);
	return is_own;
}

/* A learned neighbour gets the same MAC on any port, because that is a hash of its link address. */
static void
copy_neighbor(struct ipoib *ipoib, const struct ipoib *sibling, ipoib_index_t theirs)
{
	const struct ipoib_destination *neighbor = &sibling->table.destinations[theirs];
	const ipoib_key_t key = sibling->table.paths[theirs].mac;
	const struct rte_ether_addr mac = ipoib_mac_of_key(key);
	ipoib_index_t ours = ipoib_table_find(&ipoib->table, key);

	if (ours == 0 && neighbor->type == IPOIB_LEARNED)
		ipoib_neighbor_learn(ipoib, &neighbor->address, NULL, &ours);
	else if (ours == 0 && neighbor->type == IPOIB_STATIC &&
		 ipoib_neighbor_add_static(ipoib, &mac, &neighbor->address, NULL) == 0)
		ours = ipoib_table_find(&ipoib->table, key);
	if (ours != 0 && neighbor->spread.turn != 0)
		ipoib->table.destinations[ours].spread = neighbor->spread;
}

static void
move_addresses(struct ipoib *ipoib, struct ipoib *sibling)
{
	/* If no member had a link, another host may have taken an address unheard. */
	const bool was_deaf =
		!ipoib_link_is_up(sibling) && ipoib->now_ms < ipoib->link.up_since_ms + STANDBY_MS;

	ipoib->bond.stale_until_ms = was_deaf ? 0 : ipoib->now_ms + STANDBY_MS;
	for (unsigned int i = 0; i < sibling->local.ip_count; i++) {
		struct ipoib_local_ip *theirs = &sibling->local.ips[i];
		struct ipoib_local_ip *ours;

		if (theirs->is_elsewhere)
			continue;
		ours = ipoib_local_get_ip(ipoib, &theirs->ip);
		*ours = *theirs;
		/* The new owner of an IPv4 address need not have said so, as one of IPv6 must. */
		ipoib_announce_address(ipoib, ours, was_deaf || IN6_IS_ADDR_V4MAPPED(&ours->ip));
		theirs->is_elsewhere = true;
		if (!IN6_IS_ADDR_V4MAPPED(&ours->ip))
			ipoib_groups_solicit(ipoib, ours->ip.s6_addr);
	}
}

/* A host does not repeat its IGMP and MLD reports for a failover that it does not see. */
static void
move_reported_groups(struct ipoib *ipoib, struct ipoib *sibling)
{
	for (ipoib_index_t i = IPOIB_BROADCAST; i < sibling->table.groups.end; i++) {
		const ipoib_address_t group = sibling->table.destinations[i].address;

		if (sibling->table.destinations[i].type != IPOIB_GROUP ||
		    (sibling->groups[i].join_reasons & IPOIB_JOIN_BY_REPORT) == 0)
			continue;
		ipoib_group_subscribe(ipoib, &group, IPOIB_JOIN_BY_REPORT, true);
		ipoib_group_subscribe(sibling, &group, IPOIB_JOIN_BY_REPORT, false);
	}
}

static void
take_over(struct ipoib *ipoib, struct ipoib *sibling)
{
	PORT_LOG(NOTICE, ipoib->port, "taking the application's addresses over from %s",
		 sibling->port->data->name);
	for (ipoib_index_t i = IPOIB_FIRST_NEIGHBOR; i < sibling->table.neighbors.end; i++)
		if (sibling->table.destinations[i].type > IPOIB_RETIRED)
			copy_neighbor(ipoib, sibling, i);
	ipoib->local.next_turn = sibling->local.next_turn;
	move_addresses(ipoib, sibling);
	move_reported_groups(ipoib, sibling);
}

static ipoib_key_t
destination_of(const struct rte_mbuf *copy)
{
	return ipoib_key_of_mac(&rte_pktmbuf_mtod(copy, struct rte_ether_hdr *)->dst_addr);
}

static void
consult(struct ipoib *ipoib, struct ipoib *sibling, bool is_polled)
{
	if (sibling->link.pkey != ipoib->link.pkey || sibling->is_roce != ipoib->is_roce)
		return;
	for (unsigned int i = 0; i < ipoib->bond.stray_count; i++) {
		ipoib_index_t index =
			ipoib_table_find(&sibling->table, destination_of(ipoib->bond.strays[i]));

		if (index != 0)
			copy_neighbor(ipoib, sibling, index);
	}
	if (is_polled && ipoib_link_is_up(ipoib) && may_be_bonded(ipoib, sibling) &&
	    stands_by(ipoib, sibling) && is_partner(ipoib, sibling))
		take_over(ipoib, sibling);
}

static void
finish_strays(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->bond.stray_count; i++) {
		struct rte_mbuf *copy = ipoib->bond.strays[i];

		if (ipoib_table_find(&ipoib->table, destination_of(copy)) != 0)
			ipoib_pending_add(ipoib, copy);
		else
			ipoib_copy_drop(copy, IPOIB_COUNT_TX_UNKNOWN_DESTINATION);
	}
	ipoib->bond.stray_count = 0;
}

void
ipoib_bond_poll(struct ipoib *ipoib)
{
	struct ipoib *sibling;
	bool is_polled = false;
	bool has_strays;

	ipoib_lock(ipoib);
	if (__atomic_load_n(&ipoib->has_siblings, __ATOMIC_RELAXED) &&
	    ipoib->now_ms >= ipoib->bond.next_check_ms) {
		ipoib->bond.next_check_ms = ipoib->now_ms + CHECK_MS;
		is_polled = ipoib_bond_look_for_polls(ipoib);
	}
	has_strays = ipoib->bond.stray_count > 0;
	ipoib_unlock(ipoib);
	if (!is_polled && !has_strays)
		return;

	pthread_mutex_lock(&ports_lock);
	ipoib_lock(ipoib);
	LIST_FOREACH(sibling, &ports, bond.next) {
		if (sibling == ipoib)
			continue;
		/*
		 * A sibling may hold its lock for long while it stops. That wait is worth it only
		 * for Tx frames whose destination the sibling may know.
		 */
		if (has_strays)
			ipoib_lock(sibling);
		else if (!ipoib_trylock(sibling))
			continue;
		consult(ipoib, sibling, is_polled);
		ipoib_unlock(sibling);
	}
	finish_strays(ipoib);
	ipoib_unlock(ipoib);
	pthread_mutex_unlock(&ports_lock);
}
