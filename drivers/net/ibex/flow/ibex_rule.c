/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The expansion of a rule into flows, and their priorities.
 *
 * An mlx5 hash Rx queue (TIR) hashes one L3 and one L4 protocol: create_rss_raw_qp_tir() in Linux's
 * mlx5/qp.c rejects any mix. A rule with RSS therefore needs one flow for each RSS class that it
 * hashes, and one more for the remaining packets. These flows overlap, so each priority of a rule
 * covers three of the kernel's: flows that name an L4 header come first, then those that name an
 * IP header, then those on Ethernet fields alone.
 *
 * An mlx4 RSS QP takes all protocols at once (set_qp_rss() in mlx4/qp.c), so a rule is one flow.
 */

#include "ibex_rule.h"

#define PRIORITIES_PER_EXPANDED_RULE 3

uint16_t
ibex_rule_default_priority(const struct ibex_dev *dev)
{
	const unsigned int step = dev->rss_needs_expansion ? PRIORITIES_PER_EXPANDED_RULE : 1;

	/* The kernel's last priority stays free for default rules with alt_priority. */
	return (dev->flow_priorities - 1) / step - 1;
}

/* How many of the IP and L4 headers a match leaves unspecified. */
static unsigned int
unspecified_headers(const struct ibex_match_headers *headers)
{
	return (headers->ip_version == 0) + (headers->l4_protocol == 0);
}

/* Restrict a match to the packets of an RSS class. Returns false if it excludes all of them. */
static bool
restrict_to_class(struct ibex_match_headers *headers, const struct ibex_rss_class *rss_class)
{
	const uint8_t version = rss_class->ip_version, protocol = rss_class->l4_protocol;

	if ((headers->ip_version != 0 && headers->ip_version != version) ||
	    !ibex_match_allows_ether_type(headers,
					  version == 6 ? RTE_ETHER_TYPE_IPV6 : RTE_ETHER_TYPE_IPV4))
		return false;
	headers->ip_version = version;
	if (protocol == 0)
		return true;
	if ((headers->l4_protocol != 0 && headers->l4_protocol != protocol) ||
	    !ibex_match_allows_ip_protocol(headers, protocol))
		return false;
	headers->l4_protocol = protocol;
	return true;
}

/* An IP header implies its EtherType. Equivalent patterns must become identical table entries. */
static void
clear_implied_ether_type(struct ibex_match_headers *headers)
{
	if (headers->ip_version != 0)
		headers->value.ether_type = headers->mask.ether_type = 0;
}

static struct ibex_rule_flow
expanded_flow(const struct ibex_rule *rule, const struct ibex_match *match, uint64_t hash_fields)
{
	struct ibex_rule_flow flow = {
		.match = *match,
		.priority = rule->priority * PRIORITIES_PER_EXPANDED_RULE + rule->alt_priority +
			    unspecified_headers(match->vxlan ? &match->inner : &match->outer),
		.hash_fields = hash_fields,
	};

	clear_implied_ether_type(&flow.match.outer);
	clear_implied_ether_type(&flow.match.inner);
	return flow;
}

/*
 * The flows are installed in this order, so that no packet meets a less specific flow, with the
 * wrong hash, while the rule is incomplete.
 */
static unsigned int
expand_by_class(const struct ibex_rule *rule, struct ibex_rule_flow *flows)
{
	/*
	 * mlx5_ib puts all multicast flows of mlx5dv matchers in one table, whatever their priority
	 * (raw_fs_is_multicast() in Linux's mlx5/fs.c). Overlapping flows have no order there, so
	 * such a rule gets a single flow and no RSS.
	 */
	const bool can_expand = !rule->match.untagged || !ibex_match_is_multicast(&rule->match);
	unsigned int count = 0;

	for (int i = 0; i < IBEX_RSS_CLASSES && can_expand; i++) {
		const uint64_t hash_fields = ibex_rss_hash_fields(rule->rss, &ibex_rss_classes[i]);
		struct ibex_match match = rule->match;
		struct ibex_match_headers *hashed = rule->rss->inner ? &match.inner : &match.outer;
		const unsigned int unspecified = unspecified_headers(hashed);

		if (hash_fields == 0 || !restrict_to_class(hashed, &ibex_rss_classes[i]))
			continue;
		flows[count++] = expanded_flow(rule, &match, hash_fields);
		/* If the class added no header, this flow takes all that the rule matches. */
		if (unspecified_headers(hashed) == unspecified)
			return count;
	}
	flows[count++] = expanded_flow(rule, &rule->match, 0);
	return count;
}

unsigned int
ibex_rule_expand(const struct ibex_dev *dev, const struct ibex_rule *rule,
		 struct ibex_rule_flow flows[IBEX_RULE_MAX_FLOWS])
{
	if (dev->rss_needs_expansion)
		return expand_by_class(rule, flows);
	flows[0] = (struct ibex_rule_flow){.match = rule->match,
					   .priority = rule->priority + rule->alt_priority};
	for (int i = 0; i < IBEX_RSS_CLASSES; i++)
		flows[0].hash_fields |= ibex_rss_hash_fields(rule->rss, &ibex_rss_classes[i]);
	return 1;
}

/* Each of the kernel's priorities is a table of its own, so L4 and L3 flows do not add up. */
unsigned int
ibex_rule_entries_per_table(const struct ibex_dev *dev, const struct ibex_rss_conf *rss)
{
	unsigned int l4_flows = 0, l3_flows = 0, most;

	for (int i = 0; i < IBEX_RSS_CLASSES && dev->rss_needs_expansion; i++) {
		const bool is_hashed = ibex_rss_hash_fields(rss, &ibex_rss_classes[i]) != 0;

		if (ibex_rss_classes[i].l4_protocol != 0)
			l4_flows += is_hashed;
		else
			l3_flows += is_hashed;
	}
	most = RTE_MAX(l4_flows, l3_flows);
	return RTE_MAX(most, 1U);
}
