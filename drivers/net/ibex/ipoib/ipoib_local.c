/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The application's MACs and IP addresses, and the link address that each peer is given for them.
 *
 * A peer sends to the QPN that ARP or ND gave it. So the port gives it the QPN of the MAC that the
 * application put in that packet, on the peer's Rx queue. Peers take the RETA's entries in turn.
 *
 * A multicast packet can give only one link address, that of the RETA's first entry. While peers
 * are spread over several queues, the port keeps it from becoming everyone's:
 * - Linux updates its entry for the sender of any ARP request that it overhears (arp_process()). So
 *   a broadcast request goes out under another IP address, and the reply is translated back.
 * - Only its target learns from a neighbour solicitation. Whoever replies to that or to an ARP
 *   request is at once told its own link address.
 * - Router solicitations and advertisements go without the address (RFC 4861, section 4.2).
 * - An announcement must reach all hosts. Each peer is then told its own link address again.
 */

#include "flow/ibex_flow.h"
#include "ipoib.h"

/* In a full table, a MAC that ARP and ND have not shown for this long makes way for a new one. */
#define MAC_IDLE_S 300U

/* A request is a repetition, or has its reply, within this time. */
#define REQUEST_S 5U

/* A host probes for an address for at most 7 s (RFC 5227, section 1.1). */
#define PROBE_S 10U

/* No host may choose an address in 169.254.255.0/24 (RFC 3927, section 2.1). */
#define UNUSED_IPV4 RTE_BE32(RTE_IPV4(169U, 254, 255, 254))

int
ipoib_local_find_mac(const struct ipoib *ipoib, const struct rte_ether_addr *mac)
{
	const ipoib_key_t key = ipoib_key_of_mac(mac);

	for (int i = 0; i < ipoib->local.mac_count; i++)
		if (ipoib->local_macs[i] == key)
			return i;
	return -ENOENT;
}

/* A MAC that makes way leaves its QPs to the new one. */
static int
add_mac(struct ipoib *ipoib, const struct rte_ether_addr *mac)
{
	struct ipoib_local *local = &ipoib->local;
	int index = 1;

	if (local->mac_count < IPOIB_MAX_LOCAL_MACS) {
		index = local->mac_count++;
	} else {
		for (int i = index; i < local->mac_count; i++)
			if (local->mac_seen_s[i] < local->mac_seen_s[index])
				index = i;
		if (ipoib_now_s(ipoib) - local->mac_seen_s[index] < MAC_IDLE_S)
			return -ENOSPC;
	}
	__atomic_store_n(&ipoib->local_macs[index], ipoib_key_of_mac(mac), __ATOMIC_RELAXED);
	__atomic_store_n(&ipoib->has_further_macs, true, __ATOMIC_RELEASE);
	return index;
}

/* The port's own MAC stands in for one that no local station can have. */
static int
get_mac(struct ipoib *ipoib, const struct rte_ether_addr *mac)
{
	int index = 0;

	if (rte_is_valid_assigned_ether_addr(mac) &&
	    ipoib_table_find(&ipoib->table, ipoib_key_of_mac(mac)) == 0)
		index = ipoib_local_find_mac(ipoib, mac);
	if (index < 0)
		index = add_mac(ipoib, mac);
	if (index >= 0)
		ipoib->local.mac_seen_s[index] = ipoib_now_s(ipoib);
	return index;
}

struct ipoib_local_ip *
ipoib_local_find_ip(struct ipoib *ipoib, const struct in6_addr *ip)
{
	for (unsigned int i = 0; i < ipoib->local.ip_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&ipoib->local.ips[i].ip, ip))
			return &ipoib->local.ips[i];
	return NULL;
}

/* An address that drops out of a full table still works, but is not announced. */
struct ipoib_local_ip *
ipoib_local_get_ip(struct ipoib *ipoib, const struct in6_addr *ip)
{
	struct ipoib_local *local = &ipoib->local;
	struct ipoib_local_ip *entry = ipoib_local_find_ip(ipoib, ip);

	if (entry != NULL)
		return entry;
	entry = local->ips;
	if (local->ip_count < IPOIB_MAX_LOCAL_IPS) {
		entry += local->ip_count++;
	} else {
		for (unsigned int i = 0; i < local->ip_count; i++)
			if (local->ips[i].seen_s < entry->seen_s)
				entry = &local->ips[i];
	}
	*entry = (struct ipoib_local_ip){.ip = *ip, .hash = rte_raw_cksum(ip, sizeof(*ip)) ?: 1};
	return entry;
}

/* Returns NULL if the claim is for no address, or gives no MAC for a new one. */
static struct ipoib_local_ip *
learn(struct ipoib *ipoib, const struct ipoib_claim *claim, int mac_index)
{
	const bool has_mac = !rte_is_zero_ether_addr(&claim->mac);
	const bool is_probe = ipoib_ip_is_unspecified(&claim->own);
	struct ipoib_local_ip *entry;

	if (!IN6_IS_ADDR_V4MAPPED(&claim->own) && (!is_probe || claim->kind == IPOIB_CLAIM_REQUEST))
		ipoib_groups_solicit(ipoib, (is_probe ? claim->other : claim->own).s6_addr);
	if (is_probe)
		return NULL;
	entry = (has_mac ? ipoib_local_get_ip : ipoib_local_find_ip)(ipoib, &claim->own);
	if (entry == NULL)
		return NULL;
	entry->seen_s = ipoib_now_s(ipoib);
	entry->is_elsewhere = false;
	if (claim->tells_role)
		entry->is_router = claim->is_router;
	if (!has_mac)
		return NULL;
	entry->mac = ipoib_mac_of_key(ipoib->local_macs[mac_index]);
	return entry;
}

/* Note that a neighbour is being given an address, which may be NULL. Returns its Rx queue. */
static uint16_t
give(struct ipoib *ipoib, ipoib_index_t index, struct ipoib_local_ip *entry)
{
	struct ipoib_spread *spread = &ipoib->table.destinations[index].spread;
	unsigned int older = 0;

	if (entry == NULL)
		return ipoib->local.reta[spread->turn != 0 ? spread->turn - 1 : 0];
	if (spread->turn == 0)
		spread->turn = ipoib->local.next_turn++ % IBEX_RSS_MAX_RETA_SIZE + 1;
	while (older < RTE_DIM(spread->held) - 1 && spread->held[older] != entry->hash)
		older++;
	memmove(&spread->held[1], spread->held, older * sizeof(*spread->held));
	spread->held[0] = entry->hash;
	entry->is_held = true;
	return ipoib->local.reta[spread->turn - 1];
}

static const struct ipoib_request *
record_request(struct ipoib *ipoib, const struct ipoib_claim *claim, int mac_index)
{
	struct ipoib_local *local = &ipoib->local;
	struct ipoib_request *request = NULL;
	uint8_t repeats = 0;

	for (unsigned int i = 0; i < IPOIB_RECENT_REQUESTS && request == NULL; i++)
		if (IN6_ARE_ADDR_EQUAL(&local->requests[i].target, &claim->other) &&
		    IN6_ARE_ADDR_EQUAL(&local->requests[i].own, &claim->own))
			request = &local->requests[i];
	if (request == NULL)
		request = &local->requests[local->next_request++ % IPOIB_RECENT_REQUESTS];
	else if (request->is_open)
		repeats = request->repeats + 1;
	*request = (struct ipoib_request){claim->own, claim->other, ipoib_now_s(ipoib),
					  mac_index,  repeats,	    .is_open = true};
	return request;
}

static bool
is_being_probed(const struct ipoib *ipoib, const struct in6_addr *ip)
{
	for (unsigned int i = 0; i < IPOIB_RECENT_PROBES; i++)
		if (ipoib->local.probes[i].ip == ip->s6_addr32[3] &&
		    ipoib->local.probes[i].until_s > ipoib_now_s(ipoib))
			return true;
	return false;
}

/*
 * Choose a sender's address that no host has an entry for. Every owner answers 0.0.0.0, but no
 * proxy does, and a host that is probing for the same address takes it for a conflict. A proxy
 * answers a link-local address, but a host with strict rp_filter does not. So they alternate.
 */
static struct in6_addr
disguise_of(const struct ipoib *ipoib, const struct ipoib_request *request)
{
	return ipoib_ip_of_ipv4(request->repeats % 2 == 1 ||
						is_being_probed(ipoib, &request->target) ?
					UNUSED_IPV4 :
					0);
}

static bool
is_disguise(const struct in6_addr *ip)
{
	return IN6_IS_ADDR_V4MAPPED(ip) &&
	       (ip->s6_addr32[3] == 0 || ip->s6_addr32[3] == UNUSED_IPV4);
}

static void
keep_spread(struct ipoib *ipoib, struct ipoib_claim *claim, struct ipoib_local_ip *entry,
	    int mac_index, struct ipoib_packet *packet)
{
	const struct ipoib_request *request;

	if (claim->kind == IPOIB_CLAIM_ROUTER) {
		ipoib->translator.omits_option = true;
		return;
	}
	if (claim->kind == IPOIB_CLAIM_REPLY) {
		ipoib_announce_to_holders(ipoib, entry);
		return;
	}
	request = record_request(ipoib, claim, mac_index);
	/*
	 * Until a peer holds the address, a true request also corrects entries from an earlier run.
	 */
	if (IN6_IS_ADDR_V4MAPPED(&claim->own) && entry->is_held) {
		claim->own = disguise_of(ipoib, request);
		claim->is_disguised = true;
		ipoib_claim_rewrite_arp(claim, packet);
	}
}

int
ipoib_local_on_send(struct ipoib *ipoib, const struct rte_ether_hdr *frame,
		    struct ipoib_packet *packet, bool by_application)
{
	uint16_t queue = ipoib->local.reta[0];
	struct ipoib_local_ip *entry;
	struct ipoib_claim claim;
	int mac_index;

	ipoib->translator.local_address = ipoib->translator.address;
	ipoib->translator.omits_option = false;
	if (!ipoib_claim_read(frame->ether_type, packet, &claim))
		return 0;
	mac_index = get_mac(ipoib, &claim.mac);
	if (mac_index < 0)
		return mac_index;
	entry = by_application ? learn(ipoib, &claim, mac_index) :
				 ipoib_local_find_ip(ipoib, &claim.own);
	if (rte_is_unicast_ether_addr(&frame->dst_addr)) {
		ipoib_index_t index =
			ipoib_table_find(&ipoib->table, ipoib_key_of_mac(&frame->dst_addr));

		if (index != 0)
			queue = give(ipoib, index, entry);
	} else if (entry != NULL && ipoib->local.is_spread) {
		keep_spread(ipoib, &claim, entry, mac_index, packet);
	}
	return ipoib_receiver_address(ipoib, mac_index, queue, &ipoib->translator.local_address);
}

static struct ipoib_request *
find_request(struct ipoib *ipoib, const struct ipoib_claim *reply, const struct rte_ether_addr *to)
{
	for (unsigned int i = 0; i < IPOIB_RECENT_REQUESTS; i++) {
		struct ipoib_request *request = &ipoib->local.requests[i];

		if (request->is_open && ipoib_now_s(ipoib) - request->sent_s <= REQUEST_S &&
		    IN6_ARE_ADDR_EQUAL(&request->target, &reply->own) &&
		    ipoib->local_macs[request->mac_index] == ipoib_key_of_mac(to) &&
		    (IN6_ARE_ADDR_EQUAL(&request->own, &reply->other) ||
		     is_disguise(&reply->other)))
			return request;
	}
	return NULL;
}

static void
on_reply(struct ipoib *ipoib, const struct rte_ether_hdr *frame, struct ipoib_claim *reply,
	 struct ipoib_packet *packet)
{
	struct ipoib_request *request = find_request(ipoib, reply, &frame->dst_addr);
	const struct ipoib_local_ip *entry;

	if (request == NULL)
		return;
	request->is_open = false;
	if (is_disguise(&reply->other)) {
		reply->other = request->own;
		ipoib_claim_rewrite_arp(reply, packet);
	}
	entry = ipoib_local_find_ip(ipoib, &request->own);
	if (entry != NULL && !rte_is_zero_ether_addr(&reply->mac))
		ipoib_announce(ipoib, entry, &reply->mac);
}

/* A host that claims an address has ended its probes for it. */
static void
track_probes(struct ipoib *ipoib, const struct in6_addr *ip, bool is_probe)
{
	struct ipoib_local *local = &ipoib->local;

	if (!IN6_IS_ADDR_V4MAPPED(ip))
		return;
	for (unsigned int i = 0; i < IPOIB_RECENT_PROBES; i++)
		if (local->probes[i].ip == ip->s6_addr32[3])
			local->probes[i].until_s = 0;
	if (is_probe)
		local->probes[local->next_probe++ % IPOIB_RECENT_PROBES] =
			(struct ipoib_probe){ip->s6_addr32[3], ipoib_now_s(ipoib) + PROBE_S};
}

int
ipoib_local_on_receive(struct ipoib *ipoib, const struct rte_ether_hdr *frame,
		       struct ipoib_packet *packet)
{
	struct ipoib_local_ip *entry;
	const struct in6_addr *taken;
	struct ipoib_claim claim;
	bool is_probe, answers_probe;

	if (!ipoib_claim_read(frame->ether_type, packet, &claim) ||
	    ipoib_local_find_mac(ipoib, &claim.mac) >= 0)
		return 0;
	if (ipoib_bond_is_own_claim(ipoib, &claim))
		return -EALREADY;
	is_probe = claim.kind == IPOIB_CLAIM_REQUEST && ipoib_ip_is_unspecified(&claim.own) &&
		   !claim.is_disguised;
	answers_probe = claim.kind == IPOIB_CLAIM_REPLY && is_disguise(&claim.other);
	taken = is_probe ? &claim.other : &claim.own;
	track_probes(ipoib, taken, is_probe);
	/*
	 * An application that still has the address will defend it, and so claim it again. A port
	 * that has just taken the address over may be reading claims that have long waited in its
	 * ring.
	 */
	entry = ipoib_local_find_ip(ipoib, taken);
	if (entry != NULL && (ipoib->now_ms >= ipoib->bond.stale_until_ms || answers_probe))
		entry->is_elsewhere = true;
	if (claim.kind == IPOIB_CLAIM_REPLY)
		on_reply(ipoib, frame, &claim, packet);
	return 0;
}

/*
 * The port's QPNs now stand for the new MAC. In promiscuous mode the application may go on using
 * the old one, whose addresses then need other QPNs.
 */
void
ipoib_local_set_mac(struct ipoib *ipoib, const struct rte_ether_addr *mac, bool promiscuous)
{
	const ipoib_key_t old = ipoib->local_macs[0];

	__atomic_store_n(&ipoib->local_macs[0], ipoib_key_of_mac(mac), __ATOMIC_RELAXED);
	for (unsigned int i = 0; i < ipoib->local.ip_count && old != ipoib->local_macs[0]; i++) {
		struct ipoib_local_ip *entry = &ipoib->local.ips[i];

		if (ipoib_key_of_mac(&entry->mac) != old || entry->is_elsewhere)
			continue;
		if (promiscuous)
			ipoib_announce_address(ipoib, entry, !ipoib_link_is_up(ipoib));
		else
			entry->mac = *mac;
	}
}

void
ipoib_local_poll(struct ipoib *ipoib)
{
	const struct ibex_rss_conf *rss = &ipoib->port->steering->rss;
	struct ipoib_local *local = &ipoib->local;
	bool has_changed = false;

	if (!__atomic_exchange_n(&ipoib->rss_changed, false, __ATOMIC_ACQ_REL))
		return;
	local->is_spread = false;
	pthread_mutex_lock(&ipoib->port->queues_lock);
	for (unsigned int i = 0; i < IBEX_RSS_MAX_RETA_SIZE; i++) {
		const uint8_t queue =
			rss->reta[rss->types != 0 && ipoib->borrowed_qpn == 0 ? i % rss->reta_size :
										0];

		has_changed |= local->reta[i] != queue;
		local->reta[i] = queue;
		local->is_spread |= queue != local->reta[0];
	}
	pthread_mutex_unlock(&ipoib->port->queues_lock);
	if (has_changed)
		ipoib_announce_to_holders(ipoib, NULL);
}
