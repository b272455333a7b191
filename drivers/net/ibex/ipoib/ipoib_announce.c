/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Announcements: gratuitous ARP and unsolicited neighbour advertisements that the driver sends for
 * the application. On Ethernet a peer's entry would stay right, so no application sends them
 * itself. They take the slow path as the application's own would, and get their link addresses
 * there.
 *
 * A host may have taken an address while the port could not hear it, as in a VRRP failover. So the
 * port first probes for each, and announces only those for which nobody answers.
 */

#include "ipoib_frame.h"

/* A datagram may be lost, so all hosts are told this many times. */
#define ROUNDS 3
#define ROUND_MS 250U

/* Announcements leave this many copies for the application's frames. */
#define RESERVE_IN_BROADCAST 16U
#define RESERVE_IN_SPREAD (IPOIB_TX_BACKLOG / 2)

#define PROBE_WAIT_MS 150U

/* All hosts receive these, and ib_ipoib's Rx ring has only 256 entries. */
#define BROADCASTS_PER_PASS 8U
#define HOLDERS_PER_PASS 256U

static void
send_claim(struct ipoib *ipoib, const struct ipoib_claim *claim, const struct rte_ether_addr *to)
{
	struct rte_mbuf *copy = rte_pktmbuf_alloc(ipoib->copy_pool);
	struct rte_ether_hdr *frame;

	if (copy == NULL)
		return;
	frame = rte_pktmbuf_mtod(copy, struct rte_ether_hdr *);
	copy->data_len = ipoib_claim_write(claim, frame);
	copy->pkt_len = copy->data_len;
	if (to != NULL)
		frame->dst_addr = *to;
	*ipoib_tx_meta_of(copy) = (struct ipoib_tx_meta){.origin = &ipoib->control.txq.queue};
	ipoib_slow_path_send(ipoib, copy);
}

void
ipoib_announce(struct ipoib *ipoib, const struct ipoib_local_ip *local,
	       const struct rte_ether_addr *to)
{
	const struct ipoib_claim claim = {IPOIB_CLAIM_REPLY, local->ip, local->ip, local->mac,
					  .is_router = local->is_router};

	if (local->is_elsewhere)
		return;
	ipoib->local.announcements++;
	send_claim(ipoib, &claim, to);
}

static void
probe(struct ipoib *ipoib, const struct ipoib_local_ip *local)
{
	const struct ipoib_claim claim = {IPOIB_CLAIM_REQUEST,
					  IN6_IS_ADDR_V4MAPPED(&local->ip) ? ipoib_ip_of_ipv4(0) :
									     in6addr_any,
					  local->ip, local->mac, .is_router = false};

	if (!local->is_elsewhere)
		send_claim(ipoib, &claim, NULL);
}

void
ipoib_announce_address(struct ipoib *ipoib, struct ipoib_local_ip *entry, bool probes_first)
{
	struct ipoib_local *local = &ipoib->local;

	entry->broadcasts = ROUNDS + probes_first;
	local->has_broadcasts = true;
	local->next_ip = 0;
	local->next_round_ms = 0;
}

void
ipoib_announce_all(struct ipoib *ipoib)
{
	for (unsigned int i = 0; i < ipoib->local.ip_count; i++)
		ipoib_announce_address(ipoib, &ipoib->local.ips[i], true);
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
	unsigned int sent = 0;

	for (; local->next_ip < local->ip_count; local->next_ip++) {
		struct ipoib_local_ip *entry = &local->ips[local->next_ip];

		if (entry->broadcasts == 0)
			continue;
		if (sent++ == BROADCASTS_PER_PASS || !has_copies(ipoib, RESERVE_IN_BROADCAST))
			return;
		if (entry->broadcasts-- <= ROUNDS) {
			ipoib_announce(ipoib, entry, NULL);
			continue;
		}
		probe(ipoib, entry);
		/* Forget earlier Rx bursts: only one after the probes can see the answers. */
		ipoib_bond_look_for_polls(ipoib);
		local->awaits_poll = true;
	}
	local->next_ip = 0;
	local->next_round_ms = ipoib->now_ms + (local->awaits_poll ? PROBE_WAIT_MS : ROUND_MS);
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

/*
 * The answers to probes pass through the Rx bursts. An application that sleeps is woken for them.
 */
static bool
hears_answers(struct ipoib *ipoib)
{
	struct ipoib_local *local = &ipoib->local;

	if (ipoib->port->data->dev_conf.intr_conf.rxq != 0)
		local->awaits_poll = false;
	if (!local->awaits_poll)
		return true;
	local->next_round_ms = ipoib->now_ms + PROBE_WAIT_MS;
	ipoib_bond_look_for_polls(ipoib);
	return !local->awaits_poll;
}

/* A broadcast moves all peers to one Rx queue, so each is told its own only after the last. */
void
ipoib_announce_poll(struct ipoib *ipoib)
{
	const struct ipoib_local *local = &ipoib->local;

	if (!ipoib_link_is_up(ipoib))
		return;
	if (local->has_broadcasts &&
	    (local->next_ip > 0 || (hears_answers(ipoib) && ipoib->now_ms >= local->next_round_ms)))
		continue_round(ipoib);
	if (!local->has_broadcasts && local->next_holder != 0)
		continue_spread(ipoib);
}
