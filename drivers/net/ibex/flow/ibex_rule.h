/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Steering rules, described without the types of any back end. A rule takes frames away from the
 * kernel's netdev and delivers them to Rx queues; a queue that no rule points to receives nothing.
 * The application's rte_flow rules and the port's default rules, which implement its MAC and VLAN
 * filter, are both built from these structures.
 *
 * A rule becomes one or more flows. A flow is one entry in the adapter's tables.
 */

#ifndef IBEX_RULE_H
#define IBEX_RULE_H

#include <netinet/in.h>

#include "ibex_rss.h"

/* One flow for each RSS class, and one for the packets that are not hashed. */
#define IBEX_RULE_MAX_FLOWS (IBEX_RSS_CLASSES + 1)

/* An IPv4 address takes the last four bytes, as in Linux's struct mlx5_ifc_ipv4_layout_bits. */
union ibex_match_ip {
	uint8_t v6[sizeof(struct in6_addr)];
	struct {
		uint8_t unused[sizeof(struct in6_addr) - sizeof(rte_be32_t)];
		rte_be32_t v4;
	};
};

/* The header fields that a rule can compare. The same structure holds values and masks. */
struct ibex_match_fields {
	struct rte_ether_addr dst_mac;
	struct rte_ether_addr src_mac;
	rte_be16_t vlan_tci; /* Any bit in the mask also requires that the frame has a tag. */
	rte_be16_t ether_type; /* In a tagged frame, this is the one behind the tag. */
	union ibex_match_ip src_ip;
	union ibex_match_ip dst_ip;
	rte_be32_t flow_label;
	uint8_t ip_protocol; /* IPv4's protocol, or IPv6's next header */
	uint8_t ip_tos; /* IPv4's type of service, or IPv6's traffic class */
	rte_be16_t src_port;
	rte_be16_t dst_port;
	rte_be32_t vni; /* in the low 24 bits; only among the outer headers */
};

/* The Ethernet, IP and L4 headers of a packet. A value has no bit set outside its mask. */
struct ibex_match_headers {
	uint8_t ip_version; /* 4 or 6 requires that header, and 0 allows any packet. */
	uint8_t l4_protocol; /* IPPROTO_TCP or IPPROTO_UDP requires that header; 0 allows any. */
	struct ibex_match_fields value;
	struct ibex_match_fields mask;
};

/* A zeroed match accepts every frame. */
struct ibex_match {
	struct ibex_match_headers outer;
	struct ibex_match_headers inner; /* zeroed unless `vxlan` is set */
	bool vxlan;
	/* Match only frames without a VLAN tag. See ibex_flow_dv_create() for the limits. */
	bool untagged;
};

struct ibex_rule {
	struct ibex_match match;
	uint16_t priority; /* The lowest number wins. */
	/* Rank just behind the same rule without this flag, so that both can be installed. */
	bool alt_priority;

	const struct ibex_rss_conf *rss; /* Where packets go. An empty RETA drops them. */
	uint32_t mark; /* The flow tag for the CQE: see IBEX_FLOW_TAG_NONE. */
	bool count;
};

/* One of the flows that a rule expands to. */
struct ibex_rule_flow {
	struct ibex_match match;
	uint16_t priority; /* on the kernel's scale */
	uint64_t hash_fields; /* IBV_RX_HASH_* */
};

static inline bool
ibex_match_has_eth_fields(const struct ibex_match_headers *headers)
{
	const struct ibex_match_fields *mask = &headers->mask;

	return !rte_is_zero_ether_addr(&mask->dst_mac) || !rte_is_zero_ether_addr(&mask->src_mac) ||
	       mask->vlan_tci != 0 || mask->ether_type != 0;
}

/* Whether a packet of this EtherType can match. The mask is either empty or full. */
static inline bool
ibex_match_allows_ether_type(const struct ibex_match_headers *headers, uint16_t ether_type)
{
	return headers->mask.ether_type == 0 ||
	       headers->value.ether_type == rte_cpu_to_be_16(ether_type);
}

/* Whether a packet of this IP protocol can match. The mask is either empty or full. */
static inline bool
ibex_match_allows_ip_protocol(const struct ibex_match_headers *headers, uint8_t protocol)
{
	return headers->mask.ip_protocol == 0 || headers->value.ip_protocol == protocol;
}

static inline bool
ibex_match_is_multicast(const struct ibex_match *match)
{
	return rte_is_multicast_ether_addr(&match->outer.value.dst_mac);
}

/* The priority of the port's default rules. All lower numbers are free for rte_flow. */
uint16_t ibex_rule_default_priority(const struct ibex_dev *dev);

/* List the flows of a rule, the most specific first, and return their number. */
unsigned int ibex_rule_expand(const struct ibex_dev *dev, const struct ibex_rule *rule,
			      struct ibex_rule_flow flows[IBEX_RULE_MAX_FLOWS]);

/* The most entries that a rule on Ethernet fields takes in any one flow table. */
unsigned int ibex_rule_entries_per_table(const struct ibex_dev *dev,
					 const struct ibex_rss_conf *rss);

#endif /* IBEX_RULE_H */
