/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#include <netinet/in.h>
#include <search.h>
#include <stdlib.h>

#include "eth/eth.h"

/*
 * A table's entries lie in groups of one mask. The first six groups that are needed get a seventh
 * of the table each, and every further entry is a group of its own in what is left: see
 * get_flow_table() in Linux's mlx5_ib and alloc_auto_flow_group() in mlx5_core.
 */
#define TABLE_SIZE 65536U
#define LARGE_GROUPS 6U
#define LARGE_GROUP_SIZE (TABLE_SIZE / (LARGE_GROUPS + 1))
#define SMALL_GROUPS (TABLE_SIZE - LARGE_GROUPS * LARGE_GROUP_SIZE)

static_assert(LARGE_GROUPS + SMALL_GROUPS == IBEX_FLOW_TABLE_SURE_SIZE, "the limit is stated");

/* The fields that the adapter compares. Patterns that differ can come to the same values here. */
struct headers {
	struct ibv_flow_eth_filter eth;
	uint8_t src_ip[sizeof(struct in6_addr)];
	uint8_t dst_ip[sizeof(struct in6_addr)];
	uint32_t flow_label;
	struct ibv_flow_tcp_udp_filter tcp;
	struct ibv_flow_tcp_udp_filter udp;
	uint16_t ip_version;
	uint8_t protocol;
	uint8_t tos;
};

struct fields {
	struct headers outer;
	struct headers inner;
	uint32_t vni;
};

/* Keys are compared with memcmp(), and have no padding. */
struct key {
	uint32_t priority;
	struct fields value;
	struct fields mask;
};

struct ibex_flow_mask {
	LIST_ENTRY(ibex_flow_mask) next;
	struct fields mask;
	unsigned int entries;
};

/* The kernel makes one entry of all flows with one key, and it delivers to each of their QPs. */
struct table_entry {
	struct key key;
	unsigned int rules;
	struct ibex_flow_mask *mask; /* NULL on mlx4 */
	bool counts;
	uint32_t tag;
	uint64_t hashed_fields;
	uint8_t rss_key[IBEX_RSS_KEY_SIZE];
	uint16_t queue_count;
	uint16_t queues[];
};

static void
read_headers(struct headers *headers, const struct ibv_flow_spec *layers, bool is_mask)
{
	const struct ibv_flow_spec *eth = &layers[IBEX_LAYER_ETHERNET];
	const struct ibv_flow_spec *ip = &layers[IBEX_LAYER_IP];
	const struct ibv_flow_spec *ports = &layers[IBEX_LAYER_PORTS];
	const bool is_tcp = ports->hdr.type == IBV_FLOW_SPEC_TCP;

	headers->eth = is_mask ? eth->eth.mask : eth->eth.val;
	if (ip->hdr.type == IBV_FLOW_SPEC_IPV4_EXT) {
		const struct ibv_flow_ipv4_ext_filter *v4 =
			is_mask ? &ip->ipv4_ext.mask : &ip->ipv4_ext.val;
		const size_t last_word = sizeof(headers->src_ip) - sizeof(v4->src_ip);

		memcpy(headers->src_ip + last_word, &v4->src_ip, sizeof(v4->src_ip));
		memcpy(headers->dst_ip + last_word, &v4->dst_ip, sizeof(v4->dst_ip));
		headers->protocol = v4->proto;
		headers->tos = v4->tos;
	} else if (ip->hdr.type == IBV_FLOW_SPEC_IPV6) {
		const struct ibv_flow_ipv6_filter *v6 = is_mask ? &ip->ipv6.mask : &ip->ipv6.val;

		memcpy(headers->src_ip, v6->src_ip, sizeof(v6->src_ip));
		memcpy(headers->dst_ip, v6->dst_ip, sizeof(v6->dst_ip));
		headers->flow_label = v6->flow_label;
		headers->protocol = v6->next_hdr;
		headers->tos = v6->traffic_class;
	}
	if (ip->hdr.type != 0)
		headers->ip_version = is_mask ? UINT16_MAX : ip->hdr.type;
	if (ports->hdr.type != 0) {
		headers->protocol = is_mask ? UINT8_MAX : is_tcp ? IPPROTO_TCP : IPPROTO_UDP;
		*(is_tcp ? &headers->tcp : &headers->udp) =
			is_mask ? ports->tcp_udp.mask : ports->tcp_udp.val;
	}
}

static struct key
key_of(const struct ibex_rule_part *part)
{
	const struct ibv_flow_spec *layers = part->match.layers;
	struct key key = {
		.priority = part->priority,
		.value.vni = layers[IBEX_LAYER_TUNNEL].tunnel.val.tunnel_id,
		.mask.vni = layers[IBEX_LAYER_TUNNEL].tunnel.mask.tunnel_id,
	};

	read_headers(&key.value.outer, layers, false);
	read_headers(&key.mask.outer, layers, true);
	read_headers(&key.value.inner, layers + IBEX_LAYER_INNER, false);
	read_headers(&key.mask.inner, layers + IBEX_LAYER_INNER, true);
	return key;
}

static int
compare_keys(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct key));
}

/*
 * Whether the table holds its entries in whichever order they are made. Then it also holds any
 * part of them, so no later start can fail. The worst order leaves the large groups emptiest.
 */
static bool
table_holds_all(const struct ibex_flow_table *table)
{
	/* The fewest entries that so many large groups can end up with. */
	unsigned int fewest[LARGE_GROUPS + 1] = {0};
	const struct ibex_flow_mask *mask;
	unsigned int groups = 0;

	if (table->size <= IBEX_FLOW_TABLE_SURE_SIZE)
		return true;
	for (unsigned int i = 1; i <= LARGE_GROUPS; i++)
		fewest[i] = table->size;
	LIST_FOREACH(mask, &table->masks, next) {
		const unsigned int wanted =
			(mask->entries + LARGE_GROUP_SIZE - 1) / LARGE_GROUP_SIZE;

		groups += wanted;
		for (unsigned int all = LARGE_GROUPS; all > 0; all--)
			for (unsigned int own = 1; own <= wanted && own <= all; own++) {
				const unsigned int held =
					RTE_MIN(mask->entries, own * LARGE_GROUP_SIZE);

				fewest[all] = RTE_MIN(fewest[all], fewest[all - own] + held);
			}
	}
	return groups <= LARGE_GROUPS || table->size - fewest[LARGE_GROUPS] <= SMALL_GROUPS;
}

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
	return table_holds_all(table) ? 0 : -ENOSPC;
}

static void
entry_put(struct ibex_flow_tables *tables, struct table_entry *entry)
{
	if (--entry->rules > 0)
		return;
	if (entry->mask != NULL) {
		tables->mlx5[entry->key.priority].size--;
		if (--entry->mask->entries == 0) {
			LIST_REMOVE(entry->mask, next);
			free(entry->mask);
		}
	}
	tdelete(&entry->key, &tables->entries, compare_keys);
	free(entry);
}

static struct table_entry *
entry_create(const struct ibex_rule_request *request, const struct ibex_rule_part *part,
	     bool counts)
{
	const struct ibex_spread *spread = request->spread;
	const uint16_t queue_count = ibex_spread_reach(spread, part->fields);
	struct table_entry *entry =
		calloc(1, sizeof(*entry) + queue_count * sizeof(*entry->queues));

	if (entry == NULL)
		return NULL;
	entry->key = key_of(part);
	entry->rules = 1;
	entry->counts = counts;
	entry->tag = request->tag;
	entry->hashed_fields = part->fields;
	if (part->fields != 0)
		memcpy(entry->rss_key, spread->key, sizeof(entry->rss_key));
	entry->queue_count = queue_count;
	memcpy(entry->queues, spread->table, queue_count * sizeof(*entry->queues));
	return entry;
}

/* Each count action has a counter of its own, so no two are the same. */
static bool
same_actions(const struct table_entry *a, const struct table_entry *b)
{
	return !a->counts && !b->counts && a->tag == b->tag &&
	       a->hashed_fields == b->hashed_fields && a->queue_count == b->queue_count &&
	       memcmp(a->rss_key, b->rss_key, sizeof(a->rss_key)) == 0 &&
	       memcmp(a->queues, b->queues, a->queue_count * sizeof(*a->queues)) == 0;
}

/* It takes the entry, or frees it. */
static int
entry_insert(struct ibex_port *port, struct table_entry *entry)
{
	struct ibex_flow_tables *tables = &ibex_eth_of(port)->flow_tables;
	struct table_entry **found =
		entry != NULL ? tsearch(entry, &tables->entries, compare_keys) : NULL;
	int ret = 0;

	if (found == NULL || *found != entry) {
		if (found == NULL)
			ret = -ENOMEM;
		else if (same_actions(*found, entry))
			(*found)->rules++;
		else
			ret = -EEXIST;
		free(entry);
		return ret;
	}
	if (port->dev->is_mlx5)
		ret = table_add(&tables->mlx5[entry->key.priority], entry);
	if (ret < 0)
		entry_put(tables, entry);
	return ret;
}

static void
release_parts(struct ibex_flow_tables *tables, const struct ibex_rule_part *parts,
	      unsigned int count)
{
	while (count-- > 0) {
		const struct key key = key_of(&parts[count]);
		struct table_entry **found = tfind(&key, &tables->entries, compare_keys);

		if (found != NULL)
			entry_put(tables, *found);
	}
}

int
ibex_flow_tables_reserve(struct ibex_port *port, const struct ibex_rule_request *request,
			 bool counts)
{
	struct ibex_rule_part parts[IBEX_RULE_MAX_PARTS];
	const unsigned int count = ibex_rule_expand(port, request, parts);

	for (unsigned int i = 0; i < count; i++) {
		const int ret = entry_insert(port, entry_create(request, &parts[i], counts));

		if (ret < 0) {
			release_parts(&ibex_eth_of(port)->flow_tables, parts, i);
			return ret;
		}
	}
	return 0;
}

void
ibex_flow_tables_release(struct ibex_port *port, const struct ibex_rule_request *request)
{
	struct ibex_rule_part parts[IBEX_RULE_MAX_PARTS];

	release_parts(&ibex_eth_of(port)->flow_tables, parts,
		      ibex_rule_expand(port, request, parts));
}
