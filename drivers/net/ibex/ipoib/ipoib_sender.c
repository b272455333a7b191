/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Which neighbour a packet came from. Unicast without a GRH shows only its sender's LID and QPN.
 * Hosts often share a QPN, and the subnet manager may give a LID to another host without telling
 * us. So such a pair stands for a neighbour only while ARP, ND or the SA has lately confirmed it.
 */

#include "ipoib.h"

/* A neighbour that was used this recently is taken to be in the middle of a flow. */
#define FLOWING_S 1U

static bool
is_named(const struct ipoib_destination *neighbor)
{
	return neighbor->role == IPOIB_LEARNED || neighbor->role == IPOIB_STATIC;
}

static bool
same_port(const struct ipoib *ipoib, uint16_t lid, uint16_t other_lid)
{
	return lid >> ipoib->link.attr.lmc == other_lid >> ipoib->link.attr.lmc;
}

static void
set_unverified(struct ipoib *ipoib, ipoib_index_t index, uint8_t flags)
{
	struct ipoib_route *route = &ipoib->table.routes[index];

	if (route->unverified != flags)
		__atomic_store_n(&route->unverified, flags, __ATOMIC_RELEASE);
}

static void
forget_lids_except(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid)
{
	const ipoib_key_t *aliases = ipoib->table.destinations[index].aliases;

	for (unsigned int i = IPOIB_ALIASES; i-- > 0;)
		if (ipoib_key_is_provisional(aliases[i]) &&
		    !same_port(ipoib, ipoib_provisional_lid(aliases[i]), lid))
			ipoib_table_unalias(&ipoib->table, index, aliases[i]);
}

void
ipoib_sender_forget(struct ipoib *ipoib, ipoib_index_t index)
{
	forget_lids_except(ipoib, index, 0);
	ipoib_route_withdraw(ipoib, index);
}

/* From now on, the sender with this LID and QPN is that neighbour. */
static void
claim(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid, uint32_t qpn, bool by_sa)
{
	const struct ipoib_destination *destinations = ipoib->table.destinations;
	ipoib_key_t key = ipoib_provisional_key(lid, qpn);
	ipoib_index_t owner = ipoib_table_find(&ipoib->table, key);

	if (owner == index)
		return;
	/* The new word goes in first, so that a burst always finds one of the two. */
	ipoib_table_alias(&ipoib->table, index, key);
	if (owner == 0)
		return;
	if (destinations[owner].role == IPOIB_PROVISIONAL) {
		ipoib_table_retire(&ipoib->table, owner);
		return;
	}
	ipoib_table_unalias(&ipoib->table, owner, key);
	/*
	 * Another host has the LID now, so the owner's path leads astray. If the SA has just
	 * confirmed both, they are two GIDs of one port, and would displace each other forever.
	 */
	if (!ipoib_same_gid(&destinations[owner].address.gid, &destinations[index].address.gid) &&
	    !(by_sa && ipoib_path_is_fresh(ipoib, owner)))
		ipoib_sender_forget(ipoib, owner);
}

static void
locate(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid, bool by_sa)
{
	forget_lids_except(ipoib, index, lid);
	claim(ipoib, index, lid, ipoib_qpn_of(&ipoib->table.destinations[index].address), by_sa);
	set_unverified(ipoib, index, 0);
}

void
ipoib_sender_confirm(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid)
{
	locate(ipoib, index, lid, true);
}

void
ipoib_sender_adopt(struct ipoib *ipoib, ipoib_index_t index, const struct ipoib_sender *sender)
{
	struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	const ipoib_address_t address = ipoib_address(&sender->gid, sender->qpn);

	if (sender->has_grh && !ipoib_same_gid(&sender->gid, &neighbor->address.gid))
		return;
	if (sender->by_gid) {
		if (ipoib_table_find_sender(&ipoib->table, &address) == 0)
			ipoib_table_alias(&ipoib->table, index, ipoib_address_key(&address));
	} else {
		locate(ipoib, index, sender->lid, false);
		claim(ipoib, index, sender->lid, sender->qpn, false);
		if (!same_port(ipoib, sender->lid, neighbor->lid))
			ipoib_route_withdraw(ipoib, index);
	}
	/* It is back, so the wait after a failed path request is over. */
	if (neighbor->failures > 0)
		ipoib_route_forgive(ipoib, index);
}

void
ipoib_sender_expire(struct ipoib *ipoib, ipoib_index_t index)
{
	if (is_named(&ipoib->table.destinations[index]))
		set_unverified(ipoib, index,
			       ipoib->table.routes[index].unverified | IPOIB_SENDER_AWAITED);
}

/*
 * A flow at full rate cannot wait for the SA, so its packets go on under a provisional MAC. Any
 * other neighbour's next packet waits for a new path, as the old one may lead to another host.
 */
void
ipoib_sender_doubt(struct ipoib *ipoib, ipoib_index_t index)
{
	bool flowing;

	if (ipoib->is_roce || !is_named(&ipoib->table.destinations[index]))
		return;
	flowing = ipoib->table.routes[index].ready && ipoib_route_idle_s(ipoib, index) <= FLOWING_S;
	set_unverified(ipoib, index, IPOIB_SENDER_DOUBTED | (flowing ? 0 : IPOIB_SENDER_AWAITED));
	ipoib->table.destinations[index].due_ms = 0;
	if (!flowing)
		ipoib_route_suspend(ipoib, index);
}

/* Without its subnet manager a fabric keeps its LIDs, so one that is merely old still holds. */
void
ipoib_sender_stop_waiting(struct ipoib *ipoib, ipoib_index_t index)
{
	set_unverified(ipoib, index, ipoib->table.routes[index].unverified & ~IPOIB_SENDER_AWAITED);
}

void
ipoib_senders_serve(struct ipoib *ipoib)
{
	ipoib_index_t index = __atomic_load_n(&ipoib->disputed, __ATOMIC_RELAXED);
	ipoib_key_t stranger = __atomic_load_n(&ipoib->stranger, __ATOMIC_RELAXED);

	if (index != 0) {
		__atomic_store_n(&ipoib->disputed, 0, __ATOMIC_RELAXED);
		if (ipoib->table.routes[index].unverified == 0 &&
		    !ipoib_path_is_fresh(ipoib, index))
			ipoib_sender_doubt(ipoib, index);
	}
	if (stranger == 0)
		return;
	__atomic_store_n(&ipoib->stranger, 0, __ATOMIC_RELAXED);
	if (!ipoib_key_names_a_sender(stranger) || ipoib_table_find(&ipoib->table, stranger) != 0 ||
	    ipoib->table.neighbors.count == IPOIB_MAX_NEIGHBORS)
		return;
	/* The path to its LID tells its GID, and so whether it is a neighbour that has moved. */
	index = ipoib_neighbor_add_provisional(ipoib, stranger);
	ipoib_route_touch(&ipoib->table.routes[index]);
}
