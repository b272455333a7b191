/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The solicited-node groups of the application's IPv6 addresses. An Ethernet switch floods these,
 * so many stacks never report them. The port learns the addresses from what the application sends.
 */

#include "ipoib_frame.h"

#define MAX_SOLICITED_GROUPS 256U

/* The recorded sources are forgotten this often, so that the bursts show which are still in use. */
#define SWEEP_PERIOD_MS 5000U
/* A group stays for this long after its last use, which bounds the joins that a flood can cause. */
#define SOURCE_HOLD_S 30U
/* A source may be that of a forwarded packet, but an address that ND has named is surely local. */
#define TARGET_HOLD_S 3600U

#define SOURCE_PROBES 8U
#define GOLDEN_RATIO_32 0x9e3779b1U

/* Returns whether the slot has the source now. */
static bool
claim_slot(struct ipoib *ipoib, unsigned int slot, uint32_t suffix)
{
	uint32_t found = __atomic_load_n(&ipoib->ipv6_sources[slot], __ATOMIC_RELAXED);

	if (found != 0 || !__atomic_compare_exchange_n(&ipoib->ipv6_sources[slot], &found, suffix,
						       false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		return found == suffix;
	__atomic_store_n(&ipoib->has_new_ipv6_source, true, __ATOMIC_RELEASE);
	return true;
}

/* A burst never overwrites a slot, because the control thread may not have read it yet. */
void
ipoib_record_ipv6_source(struct ipoib *ipoib, const uint8_t *address)
{
	static const uint8_t unspecified[IPV6_ADDRESS_SIZE];
	const uint32_t suffix = ipoib_solicited_suffix(address);
	const uint32_t hash = rte_be_to_cpu_32(suffix) * GOLDEN_RATIO_32 >> (32 - IPOIB_SPILL_BITS);

	if (memcmp(address, unspecified, sizeof(unspecified)) == 0 ||
	    claim_slot(ipoib, address[IPV6_ADDRESS_SIZE - 1], suffix))
		return;
	for (unsigned int i = 0; i < SOURCE_PROBES; i++)
		if (claim_slot(ipoib, IPOIB_FIRST_SPILL_SLOT + (hash + i) % IPOIB_SPILL_SLOTS,
			       suffix))
			return;
}

/* Returns whether there is room for a further group. The one whose hold ends first may go. */
static bool
make_room(struct ipoib *ipoib, bool may_break_hold)
{
	const struct ipoib_group *groups = ipoib->groups;
	ipoib_index_t victim = 0;
	unsigned int count = 0;

	for (ipoib_index_t i = IPOIB_BROADCAST; i < ipoib->table.groups.end; i++) {
		if ((groups[i].join_reasons & IPOIB_JOIN_BY_ADDRESS) == 0)
			continue;
		count++;
		if (victim == 0 || groups[i].held_until_s < groups[victim].held_until_s)
			victim = i;
	}
	if (count < MAX_SOLICITED_GROUPS)
		return true;
	if (!may_break_hold && groups[victim].held_until_s > ipoib_now_s(ipoib))
		return false;
	ipoib_group_subscribe(ipoib, &ipoib->table.destinations[victim].address,
			      IPOIB_JOIN_BY_ADDRESS, false);
	return true;
}

static void
hold_group(struct ipoib *ipoib, uint32_t suffix, uint32_t hold_s)
{
	ipoib_address_t address;
	struct ipoib_group *group;

	ipoib_solicited_group(suffix, &address);
	group = &ipoib->groups[ipoib_table_find_address(&ipoib->table, &address)];
	if ((group->join_reasons & IPOIB_JOIN_BY_ADDRESS) == 0) {
		if (!make_room(ipoib, hold_s == TARGET_HOLD_S) ||
		    ipoib_group_subscribe(ipoib, &address, IPOIB_JOIN_BY_ADDRESS, true) < 0)
			return;
		group = &ipoib->groups[ipoib_table_find_address(&ipoib->table, &address)];
		group->held_until_s = 0;
	}
	group->held_until_s = RTE_MAX(group->held_until_s, ipoib_now_s(ipoib) + hold_s);
}

void
ipoib_groups_solicit(struct ipoib *ipoib, const uint8_t address[IPV6_ADDRESS_SIZE])
{
	hold_group(ipoib, ipoib_solicited_suffix(address), TARGET_HOLD_S);
}

void
ipoib_sources_poll(struct ipoib *ipoib)
{
	struct ipoib_sources *sources = &ipoib->sources;
	const bool sweeps = ipoib->now_ms >= sources->sweep_due_ms;

	/* The Tx bursts read the flag's cache line, so it is written only if it is set. */
	if (!sweeps && !__atomic_load_n(&ipoib->has_new_ipv6_source, __ATOMIC_RELAXED))
		return;
	(void)__atomic_exchange_n(&ipoib->has_new_ipv6_source, false, __ATOMIC_ACQ_REL);
	if (sweeps)
		sources->sweep_due_ms = ipoib->now_ms + SWEEP_PERIOD_MS;
	for (unsigned int i = 0; i < IPOIB_SOURCE_SLOTS; i++) {
		const uint32_t suffix = __atomic_load_n(&ipoib->ipv6_sources[i], __ATOMIC_RELAXED);

		if (suffix == 0)
			continue;
		if (!sources->was_read[i])
			hold_group(ipoib, suffix, SOURCE_HOLD_S);
		sources->was_read[i] = !sweeps;
		if (sweeps)
			__atomic_store_n(&ipoib->ipv6_sources[i], 0, __ATOMIC_RELAXED);
	}
}
