/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Announcements: gratuitous ARP and unsolicited neighbour advertisements that the driver sends for
 * the application. On Ethernet a peer's entry would stay right, so no application sends them
 * itself. They take the slow path as the application's own would, and get their link addresses
 * there.
 */

#include "ipoib_frame.h"

/* A datagram may be lost, so all hosts are told this many times. */
#define ROUNDS 3
#define ROUND_MS 250U

/* Announcements leave this many copies for the application's frames. */
#define RESERVE_IN_BROADCAST 16U
#define RESERVE_IN_SPREAD (IPOIB_TX_BACKLOG / 2)

#define HOLDERS_PER_PASS 256U

void
ipoib_announce(struct ipoib *ipoib, const struct ipoib_local_ip *local,
	       const struct rte_ether_addr *to)
{
	const struct ipoib_claim claim = {
		.own = local->ip,
		.mac = local->follows_port_mac ? ipoib_mac_of_key(ipoib->local_macs[0]) :
						 local->mac,
		.is_router = local->is_router,
	};
	struct rte_mbuf *copy = local->is_elsewhere ? NULL : rte_pktmbuf_alloc(ipoib->copy_pool);

	if (copy == NULL)
		return;
	copy->data_len = ipoib_claim_write(&claim, to, rte_pktmbuf_mtod(copy, void *));
	copy->pkt_len = copy->data_len;
	*ipoib_tx_meta_of(copy) = (struct ipoib_tx_meta){.origin = &ipoib->control.txq.queue};
	ipoib->local.announcements++;
	ipoib_slow_path_send(ipoib, copy);
}

void
ipoib_announce_all(struct ipoib *ipoib)
{
	struct ipoib_local *local = &ipoib->local;

	for (unsigned int i = 0; i < local->ip_count; i++)
		local->ips[i].broadcasts = ROUNDS;
	local->has_broadcasts = local->ip_count > 0;
	local->next_ip = 0;
	local->next_round_ms = 0;
}

void
ipoib_announce_to_holders(struct ipoib *ipoib, struct ipoib_local_ip *only)
{
	struct ipoib_local *local = &ipoib->local;

	if (only != NULL && !only->is_held)
		return;
	for (unsigned int i = 0; i < local->ip_count; i++)
		local->ips[i].must_spread |= only == NULL || only == &local->ips[i];
	local->next_holder = IPOIB_FIRST_NEIGHBOR;
}

static bool
has_copies(const struct ipoib *ipoib, unsigned int reserve)
{
	return rte_mempool_avail_count(ipoib->copy_pool) > reserve;
}

static void
continue_round(struct ipoib *ipoib)
{
	struct ipoib_local *local = &ipoib->local;

	for (; local->next_ip < local->ip_count; local->next_ip++) {
		struct ipoib_local_ip *entry = &local->ips[local->next_ip];

		if (entry->broadcasts == 0)
			continue;
		if (!has_copies(ipoib, RESERVE_IN_BROADCAST))
			return;
		entry->broadcasts--;
		ipoib_announce(ipoib, entry, NULL);
	}
	local->next_ip = 0;
	local->next_round_ms = ipoib->now_ms + ROUND_MS;
	local->has_broadcasts = false;
	for (unsigned int i = 0; i < local->ip_count; i++)
		local->has_broadcasts |= local->ips[i].broadcasts > 0;
}

static void
tell_holder(struct ipoib *ipoib, ipoib_index_t index)
{
	/* This is a copy, because each announcement reorders the original. */
	const struct ipoib_spread spread = ipoib->table.destinations[index].spread;
	const struct rte_ether_addr mac = ipoib_mac_of_key(ipoib->table.paths[index].mac);

	for (unsigned int i = RTE_DIM(spread.held); i-- > 0;)
		for (unsigned int n = 0; spread.held[i] != 0 && n < ipoib->local.ip_count; n++)
			if (ipoib->local.ips[n].must_spread &&
			    ipoib->local.ips[n].hash == spread.held[i])
				ipoib_announce(ipoib, &ipoib->local.ips[n], &mac);
}

static void
continue_spread(struct ipoib *ipoib)
{
	struct ipoib_local *local = &ipoib->local;

	for (unsigned int i = 0; local->next_holder < ipoib->table.neighbors.end; i++) {
		if (i == HOLDERS_PER_PASS || !has_copies(ipoib, RESERVE_IN_SPREAD))
			return;
		if (ipoib->table.destinations[local->next_holder].type > IPOIB_RETIRED)
			tell_holder(ipoib, local->next_holder);
		local->next_holder++;
	}
	local->next_holder = 0;
	for (unsigned int i = 0; i < local->ip_count; i++)
		local->ips[i].must_spread = false;
}

/* Each broadcast would undo the spread, so that waits for the last. */
void
ipoib_announce_poll(struct ipoib *ipoib)
{
	const struct ipoib_local *local = &ipoib->local;

	if (!ipoib_link_is_up(ipoib))
		return;
	if (local->has_broadcasts && ipoib->now_ms >= local->next_round_ms)
		continue_round(ipoib);
	if (!local->has_broadcasts && local->next_holder != 0)
		continue_spread(ipoib);
}
