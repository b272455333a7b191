/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Accounting for the entries that a port's rte_flow rules take in the kernel's flow tables. Entries
 * are reserved whether or not the port is started, so that a rule which would conflict or not fit
 * fails in rte_flow_create(), and not in a later rte_eth_dev_start().
 *
 * The tables belong to the RDMA device. The accounting does not see the rules of other ports and
 * programs; a conflict with those shows when the kernel rejects a flow.
 */

#include <search.h>
#include <stdlib.h>

#include "ibex_flow.h"

/*
 * mlx5_ib has one table for each priority, and a table keeps its entries in groups that have one
 * mask each. The first six groups get a seventh of the table each. After those, every entry is a
 * group of its own in the remaining seventh. See get_flow_table() in Linux's mlx5/fs.c, and
 * mlx5_create_auto_grouped_flow_table() and alloc_auto_flow_group() in mlx5_core's fs_core.c.
 */
#define TABLE_SIZE 65536U
#define LARGE_GROUPS 6U
#define LARGE_GROUP_SIZE (TABLE_SIZE / (LARGE_GROUPS + 1))
#define SMALL_GROUPS (TABLE_SIZE - LARGE_GROUPS * LARGE_GROUP_SIZE)

static_assert(LARGE_GROUPS + SMALL_GROUPS == IBEX_FLOW_TABLE_MIN_CAPACITY,
	      "the worst case is one entry in each group");

/*
 * The fields as the adapter compares them, after parse_flow_attr() in mlx5/fs.c. Different patterns
 * can become equal here, because an L4 header sets the IP protocol. TCP and UDP have separate port
 * fields, so their masks differ.
 */
struct key_headers {
	struct rte_ether_addr dst_mac;
	struct rte_ether_addr src_mac;
	rte_be16_t vlan_tci;
	rte_be16_t ether_type;
	union ibex_match_ip src_ip;
	union ibex_match_ip dst_ip;
	rte_be32_t flow_label;
	rte_be32_t vni;
	struct key_ports {
		rte_be16_t src;
		rte_be16_t dst;
	} tcp, udp;
	uint16_t ip_version;
	uint8_t ip_protocol;
	uint8_t ip_tos;
};

struct key_fields {
	struct key_headers outer;
	struct key_headers inner;
};

/* Keys are compared with memcmp(), so they must have no padding. */
struct key {
	uint32_t priority;
	struct key_fields value;
	struct key_fields mask;
};

struct ibex_flow_mask {
	LIST_ENTRY(ibex_flow_mask) next;
	struct key_fields mask;
	unsigned int entries;
};

/*
 * The kernel merges all flows with one key into one entry, which delivers a copy to each of their
 * QPs (add_rule_fg() in fs_core.c). Rules may therefore share a key only if their actions are
 * equal.
 */
struct table_entry {
	struct key key;
	unsigned int references;
	struct ibex_flow_mask *mask; /* NULL on mlx4, whose capacity is not tracked */

	bool count;
	uint32_t mark;
	uint64_t hash_fields;
	uint8_t rss_key[IBEX_RSS_KEY_SIZE];
	uint16_t reta_size;
	uint16_t reta[];
};

static struct key_headers
key_headers_of(const struct ibex_match_headers *headers, bool is_mask)
{
	const struct ibex_match_fields *fields = is_mask ? &headers->mask : &headers->value;
	struct key_headers key = {
		.dst_mac = fields->dst_mac,
		.src_mac = fields->src_mac,
		.vlan_tci = fields->vlan_tci,
		.ether_type = fields->ether_type,
		.src_ip = fields->src_ip,
		.dst_ip = fields->dst_ip,
		.flow_label = fields->flow_label,
		.vni = fields->vni,
		.ip_protocol = fields->ip_protocol,
		.ip_tos = fields->ip_tos,
	};

	if (headers->ip_version != 0)
		key.ip_version = is_mask ? UINT16_MAX : headers->ip_version;
	if (headers->l4_protocol != 0) {
		key.ip_protocol = is_mask ? UINT8_MAX : headers->l4_protocol;
		*(headers->l4_protocol == IPPROTO_TCP ? &key.tcp : &key.udp) =
			(struct key_ports){fields->src_port, fields->dst_port};
	}
	return key;
}

static struct key
key_of(const struct ibex_rule_flow *flow)
{
	const struct ibex_match *match = &flow->match;

	return (struct key){
		.priority = flow->priority,
		.value.outer = key_headers_of(&match->outer, false),
		.value.inner = key_headers_of(&match->inner, false),
		.mask.outer = key_headers_of(&match->outer, true),
		.mask.inner = key_headers_of(&match->inner, true),
	};
}

static int
compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct key));
}

/*
 * Check that a table holds its entries in whichever order they are created. It then also holds any
 * subset of them, so no later start can fail. The worst order is the one that gives the large
 * groups to the masks with the fewest entries. Finding it is a small knapsack problem.
 */
static bool
table_fits_in_any_order(const struct ibex_flow_table *table)
{
	/* fewest[n] is the fewest entries that n large groups can end up with. */
	unsigned int fewest[LARGE_GROUPS + 1] = {0};
	const struct ibex_flow_mask *mask;
	unsigned int groups = 0;

	if (table->size <= IBEX_FLOW_TABLE_MIN_CAPACITY)
		return true;
	for (unsigned int i = 1; i <= LARGE_GROUPS; i++)
		fewest[i] = table->size;
	LIST_FOREACH(mask, &table->masks, next) {
		const unsigned int needed =
			(mask->entries + LARGE_GROUP_SIZE - 1) / LARGE_GROUP_SIZE;

		groups += needed;
		/* Try giving this mask `taken` of `total` large groups. */
		for (unsigned int total = LARGE_GROUPS; total > 0; total--)
			for (unsigned int taken = 1; taken <= needed && taken <= total; taken++) {
				const unsigned int held =
					RTE_MIN(mask->entries, taken * LARGE_GROUP_SIZE);

				fewest[total] =
					RTE_MIN(fewest[total], fewest[total - taken] + held);
			}
	}
	return groups <= LARGE_GROUPS || table->size - fewest[LARGE_GROUPS] <= SMALL_GROUPS;
}

/* After -ENOSPC the entry is still counted, and entry_put() takes it out. */
static int
table_add(struct ibex_flow_table *table, struct table_entry *entry)
{
	struct ibex_flow_mask *mask;

	LIST_FOREACH(mask, &table->masks, next)
		if (memcmp(&mask->mask, &entry->key.mask, sizeof(mask->mask)) == 0)
			break;
	if (mask == NULL) {
		mask = calloc(1, sizeof(*mask));
		if (mask == NULL)
			return -ENOMEM;
		mask->mask = entry->key.mask;
		LIST_INSERT_HEAD(&table->masks, mask, next);
	}
	entry->mask = mask;
	mask->entries++;
	table->size++;
	return table_fits_in_any_order(table) ? 0 : -ENOSPC;
}

static void
entry_put(struct ibex_flow_verbs *verbs, struct table_entry *entry)
{
	if (--entry->references > 0)
		return;
	if (entry->mask != NULL) {
		verbs->mlx5_tables[entry->key.priority].size--;
		if (--entry->mask->entries == 0) {
			LIST_REMOVE(entry->mask, next);
			free(entry->mask);
		}
	}
	tdelete(&entry->key, &verbs->table_entries, compare_keys);
	free(entry);
}

static struct table_entry *
entry_create(const struct ibex_rule *rule, const struct ibex_rule_flow *flow)
{
	const uint16_t reta_size = ibex_rss_used_reta_size(rule->rss, flow->hash_fields);
	struct table_entry *entry = calloc(1, sizeof(*entry) + reta_size * sizeof(*entry->reta));

	if (entry == NULL)
		return NULL;
	entry->key = key_of(flow);
	entry->references = 1;
	entry->count = rule->count;
	entry->mark = rule->mark;
	entry->hash_fields = flow->hash_fields;
	if (flow->hash_fields != 0)
		memcpy(entry->rss_key, rule->rss->key, sizeof(entry->rss_key));
	entry->reta_size = reta_size;
	memcpy(entry->reta, rule->rss->reta, reta_size * sizeof(*entry->reta));
	return entry;
}

/* Each count action has a counter of its own, so two rules never share one. */
static bool
same_actions(const struct table_entry *a, const struct table_entry *b)
{
	return !a->count && !b->count && a->mark == b->mark && a->hash_fields == b->hash_fields &&
	       a->reta_size == b->reta_size &&
	       memcmp(a->rss_key, b->rss_key, sizeof(a->rss_key)) == 0 &&
	       memcmp(a->reta, b->reta, a->reta_size * sizeof(*a->reta)) == 0;
}

static int
reserve_flow(struct ibex_port *port, const struct ibex_rule *rule,
	     const struct ibex_rule_flow *flow)
{
	struct ibex_flow_verbs *verbs = &port->steering->verbs;
	struct table_entry *entry = entry_create(rule, flow);
	struct table_entry **found =
		entry != NULL ? tsearch(entry, &verbs->table_entries, compare_keys) : NULL;
	int ret = 0;

	if (found == NULL || *found != entry) {
		if (found == NULL)
			ret = -ENOMEM;
		else if (same_actions(*found, entry))
			(*found)->references++;
		else
			ret = -EEXIST;
		free(entry);
		return ret;
	}
	if (port->dev->is_mlx5)
		ret = table_add(&verbs->mlx5_tables[entry->key.priority], entry);
	if (ret < 0)
		entry_put(verbs, entry);
	return ret;
}

static void
release_flows(struct ibex_flow_verbs *verbs, const struct ibex_rule_flow *flows, unsigned int count)
{
	while (count-- > 0) {
		const struct key key = key_of(&flows[count]);
		struct table_entry **found = tfind(&key, &verbs->table_entries, compare_keys);

		if (found != NULL)
			entry_put(verbs, *found);
	}
}

int
ibex_flow_verbs_reserve(struct ibex_port *port, const struct ibex_rule *rule)
{
	struct ibex_rule_flow flows[IBEX_RULE_MAX_FLOWS];
	const unsigned int count = ibex_rule_expand(port->dev, rule, flows);

	for (unsigned int i = 0; i < count; i++) {
		const int ret = reserve_flow(port, rule, &flows[i]);

		if (ret < 0) {
			release_flows(&port->steering->verbs, flows, i);
			return ret;
		}
	}
	return 0;
}

void
ibex_flow_verbs_release(struct ibex_port *port, const struct ibex_rule *rule)
{
	struct ibex_rule_flow flows[IBEX_RULE_MAX_FLOWS];

	release_flows(&port->steering->verbs, flows, ibex_rule_expand(port->dev, rule, flows));
}
