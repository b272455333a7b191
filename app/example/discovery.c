/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The messages of ARP, neighbour discovery (ND) and MLD. They have Ethernet's format on both ports,
 * and the driver translates them for InfiniBand.
 */

#include <netinet/icmp6.h>
#include <netinet/ip6.h>

#include <rte_arp.h>

#include "gateway.h"

/* No router can have forwarded a packet that still has this hop limit. */
#define ND_HOP_LIMIT 255
#define ND_OPTION_UNIT 8
#define ND_ROUTER 0x80
#define ND_SOLICITED 0x40
#define ND_OVERRIDE 0x20

struct nd_option {
	uint8_t type;
	uint8_t units;
	struct rte_ether_addr mac;
};

/* A solicitation and an advertisement have the same layout. Options follow. */
struct nd_message {
	uint8_t type;
	uint8_t code;
	rte_be16_t checksum;
	uint8_t flags;
	uint8_t reserved[3];
	uint8_t target[sizeof(struct in6_addr)];
};

static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
static const struct in6_addr all_nodes = {.s6_addr = {0xff, 0x02, [15] = 1}};

static struct in6_addr
solicited_node(const struct in6_addr *address)
{
	const uint8_t *bytes = address->s6_addr;

	return (struct in6_addr){
		.s6_addr = {0xff, 0x02, [11] = 1, 0xff, bytes[13], bytes[14], bytes[15]}};
}

static struct rte_ether_addr
group_mac(struct in6_addr group)
{
	const uint8_t *bytes = group.s6_addr;

	return (struct rte_ether_addr){{0x33, 0x33, bytes[12], bytes[13], bytes[14], bytes[15]}};
}

static void
arp_send(struct worker *worker, uint16_t port, uint16_t opcode, const struct in6_addr *own,
	 const struct in6_addr *target, struct rte_ether_addr to)
{
	struct rte_mbuf *packet = packet_alloc(worker, sizeof(struct rte_arp_hdr));
	struct rte_arp_hdr *arp;

	if (packet == NULL)
		return;
	arp = packet_payload(packet);
	arp->arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER);
	arp->arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	arp->arp_hlen = RTE_ETHER_ADDR_LEN;
	arp->arp_plen = sizeof(rte_be32_t);
	arp->arp_opcode = rte_cpu_to_be_16(opcode);
	arp->arp_data.arp_sha = ports[port].mac;
	arp->arp_data.arp_sip = own->s6_addr32[3];
	arp->arp_data.arp_tip = target->s6_addr32[3];
	if (opcode == RTE_ARP_OP_REPLY)
		arp->arp_data.arp_tha = to;
	port_send(worker, port, packet, to, RTE_ETHER_TYPE_ARP);
}

void
arp_input(struct worker *worker, struct rte_mbuf *packet)
{
	const struct rte_arp_hdr *arp = packet_payload(packet);
	struct in6_addr sender, target;
	struct rte_ether_addr mac;
	bool asks_for_us;

	if (packet_length(packet) < sizeof(*arp) ||
	    arp->arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
	    arp->arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    arp->arp_hlen != RTE_ETHER_ADDR_LEN || arp->arp_plen != sizeof(rte_be32_t)) {
		packet_free(worker, packet, DROP_MALFORMED);
		return;
	}
	mac = arp->arp_data.arp_sha;
	sender = address_from_ipv4(arp->arp_data.arp_sip);
	target = address_from_ipv4(arp->arp_data.arp_tip);
	asks_for_us = arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST) &&
		      address_is_ours(packet->port, &target);
	if (asks_for_us)
		arp_send(worker, packet->port, RTE_ARP_OP_REPLY, &target, &sender, mac);
	neighbor_learn(worker, packet->port, &sender, mac,
		       asks_for_us ? CLAIM_CREATES : CLAIM_REPLACES);
	packet_free(worker, packet, CONSUMED);
}

/* An advertisement has flags and comes from its target. A solicitation has none. */
static void
nd_send(struct worker *worker, uint16_t port, uint8_t flags, const struct in6_addr *target,
	struct in6_addr to, struct rte_ether_addr to_mac)
{
	struct rte_mbuf *packet =
		packet_alloc(worker, sizeof(struct rte_ipv6_hdr) + sizeof(struct nd_message) +
					     sizeof(struct nd_option));
	struct nd_message *message;
	struct nd_option *option;

	if (packet == NULL)
		return;
	message = RTE_PTR_ADD(packet_payload(packet), sizeof(struct rte_ipv6_hdr));
	message->type = flags != 0 ? ND_NEIGHBOR_ADVERT : ND_NEIGHBOR_SOLICIT;
	message->flags = flags;
	memcpy(message->target, target, sizeof(*target));
	option = RTE_PTR_ADD(message, sizeof(*message));
	option->type = flags != 0 ? ND_OPT_TARGET_LINKADDR : ND_OPT_SOURCE_LINKADDR;
	option->units = sizeof(*option) / ND_OPTION_UNIT;
	option->mac = ports[port].mac;
	icmp6_finish(packet, flags != 0 ? *target : *address_towards(port, target), to,
		     ND_HOP_LIMIT);
	port_send(worker, port, packet, to_mac, RTE_ETHER_TYPE_IPV6);
}

static void
nd_advertise_to_all(struct worker *worker, uint16_t port, const struct in6_addr *own)
{
	nd_send(worker, port, ND_ROUTER | ND_OVERRIDE, own, all_nodes, group_mac(all_nodes));
}

/* Return 1 and the sender's MAC address if an option has it, 0 if none has, or -EINVAL. */
static int
nd_find_mac(const struct nd_message *message, size_t length, struct rte_ether_addr *mac)
{
	uint8_t wanted = message->type == ND_NEIGHBOR_ADVERT ? ND_OPT_TARGET_LINKADDR :
							       ND_OPT_SOURCE_LINKADDR;
	size_t offset = sizeof(*message);
	int found = 0;

	while (offset + sizeof(struct nd_option) <= length) {
		const struct nd_option *option = RTE_PTR_ADD(message, offset);

		if (option->units == 0)
			return -EINVAL;
		if (option->type == wanted) {
			*mac = option->mac;
			found = 1;
		}
		offset += option->units * ND_OPTION_UNIT;
	}
	return offset == length ? found : -EINVAL;
}

void
nd_input(struct worker *worker, struct rte_mbuf *packet)
{
	const struct rte_ipv6_hdr *ip = packet_payload(packet);
	const struct nd_message *message = RTE_PTR_ADD(ip, sizeof(*ip));
	struct rte_ether_addr mac = packet_ether(packet)->src_addr;
	int has_mac = nd_find_mac(message, packet_length(packet) - sizeof(*ip), &mac);
	struct in6_addr source = address_from_ipv6(&ip->src_addr);
	struct in6_addr target = address_from_ipv6(message->target);
	uint16_t port = packet->port;

	if (has_mac < 0 || ip->hop_limits != ND_HOP_LIMIT || message->code != 0 ||
	    address_is_ipv4(&target)) {
		packet_free(worker, packet, DROP_MALFORMED);
		return;
	}
	if (message->type == ND_NEIGHBOR_ADVERT) {
		neighbor_learn(worker, port, &target, mac,
			       has_mac && message->flags & ND_OVERRIDE ? CLAIM_REPLACES :
									 CLAIM_FILLS);
	} else if (address_is_ours(port, &target) && IN6_IS_ADDR_UNSPECIFIED(&source)) {
		/* Another host is about to take the address. */
		nd_advertise_to_all(worker, port, &target);
	} else if (address_is_ours(port, &target)) {
		nd_send(worker, port, ND_ROUTER | ND_SOLICITED | ND_OVERRIDE, &target, source, mac);
		if (has_mac)
			neighbor_learn(worker, port, &source, mac, CLAIM_CREATES);
	}
	packet_free(worker, packet, CONSUMED);
}

/* Ask for a neighbour's MAC address: at the one that is known, or else everywhere. */
void
discovery_solicit(struct worker *worker, uint16_t port, const struct in6_addr *target,
		  const struct rte_ether_addr *known)
{
	if (address_is_ipv4(target))
		arp_send(worker, port, RTE_ARP_OP_REQUEST, address_towards(port, target), target,
			 known != NULL ? *known : broadcast);
	else if (known != NULL)
		nd_send(worker, port, 0, target, *target, *known);
	else
		nd_send(worker, port, 0, target, solicited_node(target),
			group_mac(solicited_node(target)));
}

/* An InfiniBand port has a new link address in each run, and the hosts may still have the last. */
void
discovery_announce(struct worker *worker, uint16_t port)
{
	for (unsigned int i = 0; i < ports[port].address_count; i++) {
		const struct in6_addr *own = &ports[port].addresses[i].address;

		if (address_is_ipv4(own))
			arp_send(worker, port, RTE_ARP_OP_REQUEST, own, own, broadcast);
		else
			nd_advertise_to_all(worker, port, own);
	}
}

static void
mld_report(struct worker *worker, uint16_t port, struct in6_addr group)
{
	static const uint8_t router_alert[] = {IPPROTO_ICMPV6, 0, IP6OPT_ROUTER_ALERT, 2, 0, 0,
					       IP6OPT_PADN,    0};
	const struct mld_hdr report = {.mld_type = MLD_LISTENER_REPORT, .mld_addr = group};
	struct rte_mbuf *packet =
		packet_alloc(worker, sizeof(struct rte_ipv6_hdr) + sizeof(report));
	const struct prefix *link_local = &ports[port].addresses[ports[port].address_count - 1];
	struct rte_ipv6_hdr *ip;

	if (packet == NULL)
		return;
	ip = packet_payload(packet);
	memcpy(ip + 1, &report, sizeof(report));
	icmp6_finish(packet, link_local->address, group, 1);
	/* The checksum does not cover the hop-by-hop header, so that goes in afterwards. */
	rte_pktmbuf_append(packet, sizeof(router_alert));
	memmove(RTE_PTR_ADD(ip + 1, sizeof(router_alert)), ip + 1, sizeof(report));
	memcpy(ip + 1, router_alert, sizeof(router_alert));
	ip->proto = IPPROTO_HOPOPTS;
	ip->payload_len = rte_cpu_to_be_16(sizeof(router_alert) + sizeof(report));
	port_send(worker, port, packet, group_mac(group), RTE_ETHER_TYPE_IPV6);
}

/* Tell the network of the groups at which the port's IPv6 addresses are solicited. */
void
discovery_report_groups(struct worker *worker, uint16_t port)
{
	for (unsigned int i = 0; i < ports[port].address_count; i++)
		if (!address_is_ipv4(&ports[port].addresses[i].address))
			mld_report(worker, port, solicited_node(&ports[port].addresses[i].address));
}

/* Let those groups through the port's filter. */
int
discovery_listen(uint16_t port)
{
	struct rte_ether_addr macs[RTE_DIM(ports[port].addresses) + 1] = {group_mac(all_nodes)};
	unsigned int count = 1;

	for (unsigned int i = 0; i < ports[port].address_count; i++) {
		const struct in6_addr *own = &ports[port].addresses[i].address;
		unsigned int first = 0;

		macs[count] = group_mac(solicited_node(own));
		while (memcmp(&macs[first], &macs[count], sizeof(macs[0])) != 0)
			first++;
		if (first == count && !address_is_ipv4(own))
			count++;
	}
	if (rte_eth_dev_set_mc_addr_list(port, macs, count) == 0)
		return 0;
	return rte_eth_allmulticast_enable(port);
}
