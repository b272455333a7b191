/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Neighbours: how they get their MACs and their paths, when they expire, and which of them a
 * received packet came from.
 *
 * ARP and ND give a peer's link address, which makes it a resolved neighbour; so does the
 * application's static entry. A peer that is known only by the LID and QPN of its packets is
 * unresolved. The path to its LID gives its GID, and may show that it is a resolved one.
 *
 * Unicast without a GRH identifies its sender only by LID and QPN. Hosts often have the same QPN,
 * and the subnet manager may give a LID to another host without telling this port. So that pair is
 * an alias of a resolved neighbour, which the Rx burst trusts only while ARP, ND or the SA has
 * recently confirmed it. The first part of this file keeps those aliases.
 */

#include <ibmgmt_driver.h>

#include "ipoib.h"

/* A neighbour that carried data this recently is not evicted, and its path is refreshed. */
#define ACTIVE_S 60U

/* An application may use a MAC for as long as its ARP cache lasts: four hours on routers. */
#define EXPIRE_S (4U * 60 * 60)

#define MAC_ATTEMPTS 8U
#define PREFETCH_ATTEMPTS 4U
#define VISITS_PER_PASS 256U
#define VICTIMS_PER_SEARCH 32U
#define VISITS_PER_SEARCH 1024U
#define ROCE_HOP_LIMIT 64

/* A neighbour that was used this recently is assumed to be in the middle of a flow. */
#define ACTIVE_FLOW_S 1U

static bool
is_resolved(const struct ipoib_destination *neighbor)
{
	return neighbor->type == IPOIB_LEARNED || neighbor->type == IPOIB_STATIC;
}

/* A port has 2^LMC consecutive LIDs. */
static bool
same_port(const struct ipoib *ipoib, uint16_t lid, uint16_t other_lid)
{
	return lid >> ipoib->link.attr.lmc == other_lid >> ipoib->link.attr.lmc;
}

static void
set_unverified(struct ipoib *ipoib, ipoib_index_t index, uint8_t flags)
{
	struct ipoib_path *path = &ipoib->table.paths[index];

	if (path->unverified != flags)
		__atomic_store_n(&path->unverified, flags, __ATOMIC_RELEASE);
}

static void
forget_lids_except(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid)
{
	const struct rte_ether_addr *aliases = ipoib->table.destinations[index].aliases;

	for (unsigned int i = IPOIB_ALIASES; i-- > 0;) {
		const ipoib_key_t key = ipoib_key_of_mac(&aliases[i]);

		if (ipoib_key_is_unresolved(key) &&
		    !same_port(ipoib, ipoib_unresolved_lid(key), lid))
			ipoib_table_unalias(&ipoib->table, index, key);
	}
}

static void
sender_forget_lid(struct ipoib *ipoib, ipoib_index_t index)
{
	forget_lids_except(ipoib, index, 0);
	ipoib_path_invalidate(ipoib, index);
}

/* Make a LID and a QPN an alias of the neighbour, and take them from their previous owner. */
static void
assign_lid_and_qpn(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid, uint32_t qpn, bool by_sa)
{
	const struct ipoib_destination *destinations = ipoib->table.destinations;
	ipoib_key_t key = ipoib_unresolved_key(lid, qpn);
	ipoib_index_t owner = ipoib_table_find(&ipoib->table, key);

	if (owner == index)
		return;
	/*
	 * The new alias goes in before the old one goes, so that a burst always finds one of them.
	 */
	ipoib_table_alias(&ipoib->table, index, key);
	if (owner == 0)
		return;
	if (destinations[owner].type == IPOIB_UNRESOLVED) {
		ipoib_table_retire(&ipoib->table, owner);
		return;
	}
	ipoib_table_unalias(&ipoib->table, owner, key);
	/*
	 * Another host has the LID now, so the previous owner's path leads to the wrong host. But
	 * if the SA has just confirmed both, they are two GIDs of one port, and would displace each
	 * other forever.
	 */
	if (!ipoib_same_gid(&destinations[owner].address.gid, &destinations[index].address.gid) &&
	    !(by_sa && ipoib_path_is_fresh(ipoib, owner)))
		sender_forget_lid(ipoib, owner);
}

/* The neighbour is known to have this LID, from its own ARP or ND or from the SA. */
static void
set_lid(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid, bool by_sa)
{
	forget_lids_except(ipoib, index, lid);
	assign_lid_and_qpn(ipoib, index, lid,
			   ipoib_qpn_of(&ipoib->table.destinations[index].address), by_sa);
	set_unverified(ipoib, index, 0);
}

static void
sender_confirm_lid(struct ipoib *ipoib, ipoib_index_t index, uint16_t lid)
{
	set_lid(ipoib, index, lid, true);
}

/*
 * ARP or ND from `sender` has given the neighbour's link address as its own. The sender's QPN may
 * differ from the one in that address, as a host can send on several QPs.
 */
static void
sender_learn(struct ipoib *ipoib, ipoib_index_t index, const struct ipoib_sender *sender)
{
	struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	const ipoib_address_t address = ipoib_address(&sender->gid, sender->qpn);

	if (sender->has_grh && !ipoib_same_gid(&sender->gid, &neighbor->address.gid))
		return;
	if (sender->by_gid) {
		if (ipoib_table_find_sender(&ipoib->table, &address) == 0)
			ipoib_table_alias(&ipoib->table, index, ipoib_address_key(&address));
	} else {
		set_lid(ipoib, index, sender->lid, false);
		assign_lid_and_qpn(ipoib, index, sender->lid, sender->qpn, false);
		if (!same_port(ipoib, sender->lid, neighbor->lid))
			ipoib_path_invalidate(ipoib, index);
	}
	/* The neighbour is evidently back, so the backoff after a failed path query ends. */
	if (neighbor->failures > 0)
		ipoib_request_reset_backoff(ipoib, index);
}

/* Nothing has confirmed the LID for a while, so the neighbour's next packet waits for the SA. */
static void
sender_expire_lid(struct ipoib *ipoib, ipoib_index_t index)
{
	if (is_resolved(&ipoib->table.destinations[index]))
		set_unverified(ipoib, index,
			       ipoib->table.paths[index].unverified | IPOIB_LID_HOLD_RX);
}

/*
 * A flow at full rate cannot wait for the SA, so it keeps its path, and its received packets get
 * the unresolved MAC meanwhile. The packets to and from any other neighbour wait, because its old
 * path may lead to another host.
 */
void
ipoib_sender_suspect_lid(struct ipoib *ipoib, ipoib_index_t index)
{
	bool has_active_flow;

	if (ipoib->is_roce || !is_resolved(&ipoib->table.destinations[index]))
		return;
	has_active_flow =
		ipoib->table.paths[index].ready && ipoib_path_idle_s(ipoib, index) <= ACTIVE_FLOW_S;
	set_unverified(ipoib, index, IPOIB_LID_SUSPECT | (has_active_flow ? 0 : IPOIB_LID_HOLD_RX));
	ipoib->table.destinations[index].due_ms = 0;
	if (!has_active_flow)
		ipoib_path_suspend(ipoib, index);
}

/*
 * The SA has not replied. LIDs do not change without a subnet manager, so a LID that is merely old
 * is trusted again. One that is suspect stays suspect.
 */
void
ipoib_sender_stop_holding(struct ipoib *ipoib, ipoib_index_t index)
{
	set_unverified(ipoib, index, ipoib->table.paths[index].unverified & ~IPOIB_LID_HOLD_RX);
}

static ipoib_index_t
advance(const struct ipoib *ipoib, ipoib_index_t *cursor)
{
	if (*cursor < IPOIB_FIRST_NEIGHBOR || *cursor >= ipoib->table.neighbors.end)
		*cursor = IPOIB_FIRST_NEIGHBOR;
	return (*cursor)++;
}

static bool
is_dynamic(const struct ipoib_destination *neighbor)
{
	return neighbor->type == IPOIB_LEARNED || neighbor->type == IPOIB_UNRESOLVED;
}

/*
 * ARP does not make a neighbour active, so an ARP flood evicts only entries that carried no data.
 */
static void
evict_idle_neighbors(struct ipoib *ipoib)
{
	unsigned int victims = 0;

	for (unsigned int i = 0; i < VISITS_PER_SEARCH && victims < VICTIMS_PER_SEARCH; i++) {
		ipoib_index_t index = advance(ipoib, &ipoib->next_victim);
		const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];

		if (is_dynamic(neighbor) && neighbor->pending == 0 &&
		    neighbor->learned_s + 1 < ipoib_now_s(ipoib) &&
		    ipoib_path_idle_s(ipoib, index) > ACTIVE_S) {
			ipoib_table_retire(&ipoib->table, index);
			victims++;
		}
	}
}

static ipoib_index_t
add(struct ipoib *ipoib, enum ipoib_entry_type type, ipoib_key_t mac,
    const ipoib_address_t *address)
{
	ipoib_index_t index;

	if (ipoib->table.neighbors.count == IPOIB_MAX_NEIGHBORS)
		evict_idle_neighbors(ipoib);
	index = ipoib_table_add(&ipoib->table, type, mac, address);
	if (index != 0) {
		ipoib->table.destinations[index].learned_s = ipoib_now_s(ipoib);
		ipoib->table.destinations[index].prefetch = type == IPOIB_STATIC;
	} else if (!ipoib->warned_full) {
		ipoib->warned_full = true;
		PORT_LOG(WARNING, ipoib->port,
			 "all %u neighbours are in use, so new peers are dropped: split the subnet",
			 IPOIB_MAX_NEIGHBORS);
	}
	return index;
}

/* The MAC depends only on the link address, unless another peer has that MAC already. */
static ipoib_key_t
choose_mac(const struct ipoib *ipoib, const ipoib_address_t *address)
{
	for (unsigned int attempt = 0; attempt < MAC_ATTEMPTS; attempt++) {
		ipoib_key_t mac =
			(ipoib_address_hash(address, attempt) << 8 | IPOIB_RESOLVED_PREFIX)
			<< IPOIB_KEY_SHIFT;

		if (mac != ipoib->local_macs[0] && ipoib_table_find(&ipoib->table, mac) == 0)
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
	ipoib->table.destinations[*index].learned_s = ipoib_now_s(ipoib);
	if (sender != NULL)
		sender_learn(ipoib, *index, sender);
	return 0;
}

ipoib_index_t
ipoib_neighbor_add_unresolved(struct ipoib *ipoib, ipoib_key_t mac)
{
	const ipoib_address_t address =
		ipoib_address(&(struct rte_ibmgmt_gid){0}, ipoib_unresolved_qpn(mac));

	return add(ipoib, IPOIB_UNRESOLVED, mac, &address);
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

	if (!rte_is_valid_assigned_ether_addr(mac) || key == ipoib->local_macs[0] ||
	    ipoib_key_is_unresolved(key))
		return ibmgmt_fail(error, -EINVAL,
				   "a neighbour cannot have the MAC " RTE_ETHER_ADDR_PRT_FMT
				   ": choose a unicast one that is not the port's own, "
				   "and does not start with %02X",
				   RTE_ETHER_ADDR_BYTES(mac), IPOIB_UNRESOLVED_PREFIX);
	if (!ipoib_read_peer_address(given, &address))
		return ibmgmt_fail(error, -EINVAL,
				   "that link address has no peer's QPN and GID: "
				   "take it from `ip link` or `ibex show port` on the peer");
	replaced = ipoib_table_find(table, key);
	learned = ipoib_table_find_address(table, &address);
	if (learned != 0 && table->destinations[learned].type != IPOIB_LEARNED)
		learned = 0;
	if (replaced != 0)
		ipoib_table_retire(table, replaced);
	if (learned != 0 && learned != replaced) {
		/*
		 * The application may still use the peer's learned MAC, so that stays as an alias.
		 */
		ipoib_key_t former = table->paths[learned].mac;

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
apply_path_record(struct ipoib *ipoib, ipoib_index_t index, const struct ibmgmt_path *record)
{
	struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	int ret;

	neighbor->prefetch = false;
	if (neighbor->type != IPOIB_UNRESOLVED && !ipoib->is_roce)
		sender_confirm_lid(ipoib, index, record->dlid);
	ret = ipoib_path_install(ipoib, index, record);
	if (ret < 0) {
		PORT_LOG(INFO, ipoib->port, "no address handle for a neighbour: %s",
			 strerror(-ret));
		ipoib_request_failed(ipoib, index);
		return;
	}
	ipoib_request_succeeded(ipoib, index);
}

/*
 * The path to an unresolved neighbour gives its GID. Returns the resolved entry that has this GID
 * and its QPN, or else `index`.
 */
static ipoib_index_t
find_resolved_entry(const struct ipoib *ipoib, ipoib_index_t index,
		    const struct ibmgmt_path *record)
{
	const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	const ipoib_address_t address =
		ipoib_address(&record->dgid, ipoib_qpn_of(&neighbor->address));

	if (neighbor->type != IPOIB_UNRESOLVED)
		return index;
	return ipoib_table_find_address(&ipoib->table, &address) ?: index;
}

void
ipoib_neighbor_resolve(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	struct ibmgmt_path record = {
		.sgid = ipoib->translator.address.gid,
		.dgid = neighbor->address.gid,
		.pkey = ipoib->link.pkey,
		.traffic_class = ipoib->link.broadcast.traffic_class,
	};

	if (!ipoib_request_may_start(ipoib, index))
		return;
	if (ipoib->is_roce) {
		record.hop_limit = ROCE_HOP_LIMIT;
		apply_path_record(ipoib, index, &record);
		return;
	}
	if (neighbor->type == IPOIB_UNRESOLVED)
		record.dlid = ipoib_unresolved_lid(ipoib->table.paths[index].mac);
	ipoib_request_started(
		ipoib, index,
		ibmgmt_sa_path(ipoib->sa, &record, ipoib_request_tag(ipoib, index), NULL));
}

void
ipoib_neighbor_on_reply(struct ipoib *ipoib, ipoib_index_t index,
			const struct ibmgmt_sa_result *result)
{
	if (result->result == 0) {
		ipoib_index_t resolved = find_resolved_entry(ipoib, index, &result->path);

		/*
		 * The resolved entry takes over the LID and QPN, which retires the unresolved one.
		 */
		if (resolved != index)
			apply_path_record(ipoib, resolved, &result->path);
		if (ipoib->table.destinations[index].type > IPOIB_RETIRED)
			apply_path_record(ipoib, index, &result->path);
		return;
	}
	PORT_LOG(INFO, ipoib->port, "no path to a neighbour: %s", result->error.message);
	/* The peer has left the fabric, and its LID may be given to another host. */
	if (result->result == -ENOENT) {
		ipoib->table.destinations[index].prefetch = false;
		sender_forget_lid(ipoib, index);
	}
	ipoib_request_failed(ipoib, index);
}

/*
 * An idle neighbour causes no SA queries. Its last path stays valid until its next use renews it.
 */
static void
set_idle(struct ipoib *ipoib, ipoib_index_t index)
{
	ipoib->table.destinations[index].prefetch = false;
	ipoib_request_reset_backoff(ipoib, index);
	/*
	 * On RoCE a new address handle needs no SA, and picks up the peer's present Ethernet MAC.
	 */
	if (!ipoib->is_roce)
		sender_expire_lid(ipoib, index);
	else if (ipoib->table.paths[index].ready)
		ipoib_path_invalidate(ipoib, index);
}

/* Expire a neighbour, refresh its path, or let it go idle, whichever is due. */
static void
visit(struct ipoib *ipoib, ipoib_index_t index)
{
	const struct ipoib_destination *neighbor = &ipoib->table.destinations[index];
	uint32_t since_learned_s = ipoib_now_s(ipoib) - neighbor->learned_s;
	uint32_t idle_s;

	if (neighbor->type <= IPOIB_RETIRED)
		return;
	idle_s = ipoib_path_idle_s(ipoib, index);
	if (is_dynamic(neighbor) && RTE_MIN(idle_s, since_learned_s) > EXPIRE_S) {
		ipoib_table_retire(&ipoib->table, index);
	} else if (idle_s <= ACTIVE_S ||
		   (neighbor->prefetch && neighbor->failures < PREFETCH_ATTEMPTS)) {
		/*
		 * Refreshes leave half of the SA window to the peers that packets are waiting for.
		 */
		if (ipoib->sa_requests < IPOIB_SA_WINDOW / 2)
			ipoib_neighbor_resolve(ipoib, index);
	} else if (since_learned_s > ACTIVE_S && neighbor->pending == 0 &&
		   (neighbor->failures > 0 || ipoib->now_ms >= neighbor->due_ms)) {
		set_idle(ipoib, index);
	}
}

void
ipoib_neighbors_poll(struct ipoib *ipoib)
{
	unsigned int known = ipoib->table.neighbors.end - IPOIB_FIRST_NEIGHBOR;

	for (unsigned int i = 0; i < RTE_MIN(known, VISITS_PER_PASS); i++)
		visit(ipoib, advance(ipoib, &ipoib->next_visit));
}

static void
poll_sender_reports(struct ipoib *ipoib, struct ipoib_rxq *rxq)
{
	ipoib_index_t index = __atomic_load_n(&rxq->lid_conflict, __ATOMIC_RELAXED);
	ipoib_key_t unknown_sender = __atomic_load_n(&rxq->unknown_sender, __ATOMIC_RELAXED);

	if (index != 0) {
		__atomic_store_n(&rxq->lid_conflict, 0, __ATOMIC_RELAXED);
		if (ipoib->table.paths[index].unverified == 0 && !ipoib_path_is_fresh(ipoib, index))
			ipoib_sender_suspect_lid(ipoib, index);
	}
	if (unknown_sender == 0)
		return;
	__atomic_store_n(&rxq->unknown_sender, 0, __ATOMIC_RELAXED);
	if (!ipoib_key_is_valid_unresolved(unknown_sender) ||
	    ipoib_table_find(&ipoib->table, unknown_sender) != 0 ||
	    ipoib->table.neighbors.count == IPOIB_MAX_NEIGHBORS)
		return;
	/*
	 * Marking the entry as used makes visit() query its path. The reply gives its GID, and so
	 * shows whether it is a known neighbour with a new LID.
	 */
	index = ipoib_neighbor_add_unresolved(ipoib, unknown_sender);
	ipoib_path_mark_used(&ipoib->table.paths[index]);
}

void
ipoib_senders_poll(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->rxq_count; i++)
		poll_sender_reports(ipoib, ipoib->rxqs[i]);
}
