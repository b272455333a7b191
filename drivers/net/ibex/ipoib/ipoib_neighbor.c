/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* Neighbours: how they get their MACs and their paths, and when they are forgotten. */

#include <ibmgmt_driver.h>

#include "ipoib.h"

/* One that carried data this recently keeps its place and its path. */
#define ACTIVE_S 60U

/* An application may send to a MAC for as long as its own ARP cache lasts: four hours on routers.
 */
#define FORGET_S (4U * 60 * 60)

#define MAC_ATTEMPTS 8U
#define PREFETCH_ATTEMPTS 4U
#define VISITS_PER_PASS 256U
#define VICTIMS_PER_SEARCH 32U
#define VISITS_PER_SEARCH 1024U
#define ROCE_HOP_LIMIT 64

static ipoib_index_t
advance(const struct ipoib *ipoib, ipoib_index_t *hand)
{
	if (*hand < IPOIB_FIRST_NEIGHBOR || *hand >= ipoib->table.neighbors.end)
		*hand = IPOIB_FIRST_NEIGHBOR;
	return (*hand)++;
}

static bool
is_dynamic(const struct ipoib_destination *neighbor)
{
	return neighbor->role == IPOIB_LEARNED || neighbor->role == IPOIB_PROVISIONAL;
}

/* ARP alone makes nobody active, so a flood of it pushes out only its own kind. */
static void
make_room(struct ipoib *ipoib)
{
	unsigned int victims = 0;

	for (unsigned int i = 0; i < VISITS_PER_SEARCH && victims < VICTIMS_PER_SEARCH; i++) {
		ipoib_index_t index = advance(ipoib, &ipoib->next_victim);
		const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];

		if (is_dynamic(neighbor) && neighbor->held == 0 &&
		    neighbor->heard_s + 1 < ipoib_now_s(ipoib) &&
		    ipoib_route_idle_s(ipoib, index) > ACTIVE_S) {
			ipoib_table_retire(&ipoib->table, index);
			victims++;
		}
	}
}

static ipoib_index_t
add(struct ipoib *ipoib, enum ipoib_role role, ipoib_key_t mac, const ipoib_address_t *address)
{
	ipoib_index_t index;

	if (ipoib->table.neighbors.count == IPOIB_MAX_NEIGHBORS)
		make_room(ipoib);
	index = ipoib_table_add(&ipoib->table, role, mac, address);
	if (index != 0) {
		ipoib->table.destinations[index].heard_s = ipoib_now_s(ipoib);
		ipoib->table.destinations[index].prefetch = role == IPOIB_STATIC;
	} else if (!ipoib->warned_full) {
		ipoib->warned_full = true;
		PORT_LOG(WARNING, ipoib->port,
			 "all %u neighbours are in use, so new peers are dropped: split the subnet",
			 IPOIB_MAX_NEIGHBORS);
	}
	return index;
}

/* It follows from the address alone, unless another peer has that MAC already. */
static ipoib_key_t
choose_mac(const struct ipoib *ipoib, const ipoib_address_t *address)
{
	for (unsigned int attempt = 0; attempt < MAC_ATTEMPTS; attempt++) {
		ipoib_key_t mac = (ipoib_address_hash(address, attempt) << 8 | IPOIB_NAMED_PREFIX)
				  << IPOIB_KEY_SHIFT;

		if (mac != ipoib->mac && ipoib_table_find(&ipoib->table, mac) == 0)
			return mac;
	}
	return 0;
}

int
ipoib_neighbor_learn(struct ipoib *ipoib, const ipoib_address_t *address,
		     const struct ipoib_sender *sender, ipoib_index_t *index)
{
	*index = ipoib_table_find_address(&ipoib->table, address);
	if (*index == 0) {
		ipoib_key_t mac = choose_mac(ipoib, address);

		*index = mac != 0 ? add(ipoib, IPOIB_LEARNED, mac, address) : 0;
		if (*index == 0)
			return -ENOSPC;
	}
	ipoib->table.destinations[*index].heard_s = ipoib_now_s(ipoib);
	if (sender != NULL)
		ipoib_sender_adopt(ipoib, *index, sender);
	return 0;
}

ipoib_index_t
ipoib_neighbor_add_provisional(struct ipoib *ipoib, ipoib_key_t mac)
{
	const ipoib_address_t address =
		ipoib_address(&(struct rte_ibmgmt_gid){0}, ipoib_provisional_qpn(mac));

	return add(ipoib, IPOIB_PROVISIONAL, mac, &address);
}

int
ipoib_neighbor_add_static(struct ipoib *ipoib, const struct rte_ether_addr *mac,
			  const ipoib_address_t *given, struct rte_ibmgmt_error *error)
{
	struct ipoib_table *table = &ipoib->table;
	ipoib_key_t key = ipoib_key_of_mac(mac);
	ipoib_address_t address;
	ipoib_index_t replaced;
	ipoib_index_t learned;
	ipoib_index_t index;

	if (!rte_is_valid_assigned_ether_addr(mac) || key == ipoib->mac ||
	    ipoib_key_is_provisional(key))
		return ibmgmt_fail(error, -EINVAL,
				   "a neighbour cannot have the MAC " RTE_ETHER_ADDR_PRT_FMT
				   ": choose a unicast one that is not the port's own, "
				   "and does not start with %02X",
				   RTE_ETHER_ADDR_BYTES(mac), IPOIB_PROVISIONAL_PREFIX);
	if (!ipoib_read_peer_address(given, &address))
		return ibmgmt_fail(error, -EINVAL,
				   "that link address has no peer's QPN and GID: "
				   "take it from `ip link` or `ibex show port` on the peer");
	replaced = ipoib_table_find(table, key);
	learned = ipoib_table_find_address(table, &address);
	if (learned != 0 && table->destinations[learned].role != IPOIB_LEARNED)
		learned = 0;
	if (replaced != 0)
		ipoib_table_retire(table, replaced);
	if (learned != 0 && learned != replaced) {
		/* The application may still know the peer by the MAC that it had. */
		ipoib_key_t former = table->routes[learned].mac;

		ipoib_table_retire(table, learned);
		index = add(ipoib, IPOIB_STATIC, key, &address);
		if (index != 0)
			ipoib_table_alias(table, index, former);
	} else {
		index = add(ipoib, IPOIB_STATIC, key, &address);
	}
	return index != 0 ? 0 :
			    ibmgmt_fail(error, -ENOSPC, "all %u neighbours are in use: delete one",
					IPOIB_MAX_NEIGHBORS);
}

static void
take_path(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_path *path)
{
	struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	int ret;

	neighbor->prefetch = false;
	if (neighbor->role != IPOIB_PROVISIONAL && !ipoib->is_roce)
		ipoib_sender_confirm(ipoib, index, path->dlid);
	ret = ipoib_route_publish(ipoib, index, path);
	if (ret < 0) {
		PORT_LOG(INFO, ipoib->port, "no address handle for a neighbour: %s",
			 strerror(-ret));
		ipoib_route_failed(ipoib, index);
		return;
	}
	ipoib_route_confirmed(ipoib, index);
}

/* The path to a provisional neighbour tells its GID. Returns the neighbour that it really is. */
static ipoib_index_t
identify(const struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_path *path)
{
	const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	const ipoib_address_t address =
		ipoib_address(&path->dgid, ipoib_qpn_of(&neighbor->address));

	if (neighbor->role != IPOIB_PROVISIONAL)
		return index;
	return ipoib_table_find_address(&ipoib->table, &address) ?: index;
}

void
ipoib_neighbor_resolve(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	struct ibmgmt_path path = {
		.sgid = ipoib->translator.address.gid,
		.dgid = neighbor->address.gid,
		.pkey = ipoib->link.pkey,
		.traffic_class = ipoib->link.broadcast.traffic_class,
	};

	if (!ipoib_route_may_ask(ipoib, index))
		return;
	if (ipoib->is_roce) {
		path.hop_limit = ROCE_HOP_LIMIT;
		take_path(ipoib, index, &path);
		return;
	}
	if (neighbor->role == IPOIB_PROVISIONAL)
		path.dlid = ipoib_provisional_lid(ipoib->table.routes[index].mac);
	ipoib_route_asked(ipoib, index,
			  ibmgmt_sa_path(ipoib->sa, &path, ipoib_route_tag(ipoib, index), NULL));
}

void
ipoib_neighbor_answered(struct ipoib *ipoib, ipoib_index_t index,
			const struct ibmgmt_sa_result *result)
{
	if (result->result == 0) {
		ipoib_index_t named = identify(ipoib, index, &result->path);

		/* The named neighbour takes the provisional one's place, which retires that one. */
		if (named != index)
			take_path(ipoib, named, &result->path);
		if (ipoib->table.destinations[index].role > IPOIB_RETIRED)
			take_path(ipoib, index, &result->path);
		return;
	}
	PORT_LOG(INFO, ipoib->port, "no path to a neighbour: %s", result->error.message);
	/* The peer has left, and its LID may be given to another. */
	if (result->result == -ENOENT) {
		ipoib->table.destinations[index].prefetch = false;
		ipoib_sender_forget(ipoib, index);
	}
	ipoib_route_failed(ipoib, index);
}

/* The SA hears no more of an idle neighbour. Its last path serves until use brings a new one. */
static void
set_idle(struct ipoib *ipoib, ipoib_index_t index)
{
	ipoib->table.destinations[index].prefetch = false;
	ipoib_route_forgive(ipoib, index);
	/* On RoCE a new address handle needs no SA, and it takes the peer's present MAC. */
	if (!ipoib->is_roce)
		ipoib_sender_expire(ipoib, index);
	else if (ipoib->table.routes[index].ready)
		ipoib_route_withdraw(ipoib, index);
}

static void
visit(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	uint32_t unheard_s = ipoib_now_s(ipoib) - neighbor->heard_s;
	uint32_t idle_s;

	if (neighbor->role <= IPOIB_RETIRED)
		return;
	idle_s = ipoib_route_idle_s(ipoib, index);
	if (is_dynamic(neighbor) && RTE_MIN(idle_s, unheard_s) > FORGET_S) {
		ipoib_table_retire(&ipoib->table, index);
	} else if (idle_s <= ACTIVE_S ||
		   (neighbor->prefetch && neighbor->failures < PREFETCH_ATTEMPTS)) {
		/* Half of the window stays free for peers that packets are waiting for. */
		if (ipoib->asking < IPOIB_SA_WINDOW / 2)
			ipoib_neighbor_resolve(ipoib, index);
	} else if (unheard_s > ACTIVE_S && neighbor->held == 0 &&
		   (neighbor->failures > 0 || ipoib->now_ms >= neighbor->due_ms)) {
		set_idle(ipoib, index);
	}
}

void
ipoib_neighbors_serve(struct ipoib *ipoib)
{
	unsigned int known = ipoib->table.neighbors.end - IPOIB_FIRST_NEIGHBOR;

	for (unsigned int i = 0; i < RTE_MIN(known, VISITS_PER_PASS); i++)
		visit(ipoib, advance(ipoib, &ipoib->next_visit));
}
