/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Where a flow goes in its table, which decides the order among flows of one priority.
 *
 * mlx5_ib creates each table with 65,536 entries (get_flow_table()). The entries are in groups that
 * share one mask. While fewer than six groups exist, a new group gets a seventh of the table, and
 * after that it gets one entry (alloc_auto_flow_group() in mlx5_core). A group is deleted with its
 * last entry, so the groups can be derived from the entries' indexes and need no state of their
 * own.
 */

#include "kernel/uverbs/flow.h"

enum {
	TABLE_ENTRIES = 1 << 16,
	LARGE_GROUPS = 6,
	LARGE_GROUP_ENTRIES = TABLE_ENTRIES / (LARGE_GROUPS + 1),
	SMALL_GROUPS_START = LARGE_GROUPS * LARGE_GROUP_ENTRIES,
};

/* The position in the sorted rules of the first one at or after this level and index. */
static unsigned int
position_of(struct lab_device *device, unsigned int level, unsigned int index)
{
	const struct lab_rule *rules = lab_rules(device);
	unsigned int low = 0, high = device->rule_count;

	while (low < high) {
		const unsigned int middle = (low + high) / 2;

		if (rules[middle].level < level ||
		    (rules[middle].level == level && rules[middle].index < index))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The lowest unused index of a table, from `start` on. */
static unsigned int
free_index(struct lab_device *device, unsigned int level, unsigned int start)
{
	const struct lab_rule *rules = lab_rules(device);

	for (unsigned int at = position_of(device, level, start);
	     at < device->rule_count && rules[at].level == level && rules[at].index <= start; at++)
		start = rules[at].index + 1;
	return start;
}

static int
choose_index(struct lab_device *device, const struct lab_rule *rule)
{
	int unused = -1;
	unsigned int index;

	for (unsigned int start = 0; start < SMALL_GROUPS_START; start += LARGE_GROUP_ENTRIES) {
		const unsigned int end = start + LARGE_GROUP_ENTRIES;
		const unsigned int first = position_of(device, rule->level, start);

		if (first == position_of(device, rule->level, end)) {
			unused = unused < 0 ? (int)start : unused;
		} else if (flow_same_mask(&lab_rules(device)[first], rule)) {
			index = free_index(device, rule->level, start);
			if (index < end)
				return index;
		}
	}
	if (unused >= 0)
		return unused;
	index = free_index(device, rule->level, SMALL_GROUPS_START);
	return index < TABLE_ENTRIES ? (int)index : -ENOSPC;
}

/*
 * Rules with the same match are one table entry with several destinations, so they are kept
 * adjacent. Their actions must agree: see check_conflicting_ftes() in mlx5_core.
 */
int
flow_table_insert(struct lab_device *device, struct lab_rule *rule)
{
	const unsigned int end = position_of(device, rule->level + 1, 0);
	unsigned int at = position_of(device, rule->level, 0);
	const struct lab_rule *rules = lab_rules(device);

	while (at < end && !flow_same_entry(&rules[at], rule))
		at++;
	if (at < end) {
		if (rule->drops != rules[at].drops || (rule->has_tag && rule->tag != rules[at].tag))
			return LAB_ERROR(device, EEXIST,
					 "a flow with this match and priority has other actions");
		rule->tag = rules[at].tag;
		rule->index = rules[at].index;
	} else if (!device->model.mlx4 && !device->model.infiniband) {
		const int index = choose_index(device, rule);

		/* A full table is not the program's mistake, so nothing is printed. */
		if (index < 0)
			return index;
		rule->index = index;
		at = position_of(device, rule->level, index);
	}
	if (!lab_insert_rule(device, at, rule))
		return LAB_ERROR(
			device, ENOMEM,
			"a device holds %d flows or multicast attachments, and one may hold %d flows",
			LAB_RULES, LAB_MANY_RULES);
	return 0;
}

unsigned int
flow_table_find(struct lab_device *device, const struct lab_rule *rule)
{
	unsigned int at = position_of(device, rule->level, rule->index);

	while (at < device->rule_count && lab_rules(device)[at].id != rule->id)
		at++;
	return at;
}
