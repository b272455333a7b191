/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Getting alias GUIDs from the SA, by Set and Delete of GUIDInfoRecord. A block has one request at
 * a time.
 */

#include <string.h>

#include <infiniband/umad_sa.h>

#include <rte_ibmgmt_mad.h>

#include "device/attributes.h"
#include "device/events.h"
#include "device/sysfs.h"
#include "guids/guids.h"
#include "mad/engine.h"

#define MASK_LID_AND_BLOCK 0x3
#define MASK_FIRST_GUID_BIT 4
#define TIMEOUT_MS 1000
#define NS_PER_S (1000 * NS_PER_MS)
#define MAX_BACKOFF_S 60
/* Without verbs, no event tells that the table has changed. */
#define CONFIRM_POLL_NS (100 * NS_PER_MS)

static int
accept_wish(struct ibmgmt_guids *guids, unsigned int index __rte_unused,
	    struct guid_entry *wish __rte_unused, struct rte_ibmgmt_error *error)
{
	return ibmgmt_engine_start(guids->port->engine, error);
}

static int
read_entry(struct ibmgmt_guids *guids, unsigned int index)
{
	struct rte_ibmgmt_gid gid;
	const int ret = ibmgmt_sysfs_gid(&gid, SYSFS_PORT "/gids/%u",
					 SYSFS_PORT_OF(&guids->port->info), index);

	if (ret == 0)
		guids->entries[index].active = ibmgmt_gid_guid(&gid);
	return ret;
}

static bool
asks_to_delete(const struct guid_entry *entry)
{
	return (entry->origin == RTE_IBMGMT_GUID_NONE) != entry->reverse;
}

static uint64_t
back_off(struct guid_entry *entry)
{
	entry->backoff_s = entry->backoff_s == 0 ? 1 : RTE_MIN(2 * entry->backoff_s, MAX_BACKOFF_S);
	return entry->backoff_s * NS_PER_S;
}

static void
decline(struct ibmgmt_guids *guids, struct guid_entry *entry, int cause, const char *reason)
{
	if (!entry->declined)
		IBMGMT_LOG(WARNING, "%s: alias GUID %td was declined: %s", guids->port->info.name,
			   entry - guids->entries, reason);
	entry->declined = true;
	entry->cause = cause;
	entry->due = ibmgmt_now() + back_off(entry);
}

/* OpenSM answers a duplicate with success, and with what the entry held before. */
static void
take_answer(struct ibmgmt_guids *guids, struct guid_entry *entry, uint64_t granted)
{
	if (entry->reverse) {
		entry->reverse = false;
		entry->due = 0;
	} else if (asks_to_delete(entry) ||
		   (granted != 0 && (entry->wanted ?: granted) == granted)) {
		entry->unchecked = entry->origin == RTE_IBMGMT_GUID_SM && entry->wanted == 0;
		entry->wanted = asks_to_delete(entry) ? 0 : granted;
		entry->phase = GUID_GRANTED;
		entry->declined = false;
		entry->cause = 0;
		entry->due = ibmgmt_now() + GUID_CONFIRM_NS + entry->backoff_s * NS_PER_S;
	} else {
		decline(guids, entry, -ENOTUNIQ, "another port may have that GUID");
		/* Only the administrator insists on a value. */
		if (entry->origin != RTE_IBMGMT_GUID_ADMIN)
			entry->wanted =
				entry->origin == RTE_IBMGMT_GUID_SM ? 0 : ibmgmt_guid_random();
	}
}

/* An entry whose wish changed meanwhile, or that was replayed, is no longer GUID_ASKED. */
static void
end_request(struct ibmgmt_guids *guids, const struct rte_ibmgmt_mad_reply *reply)
{
	struct guid_entry *entries = &guids->entries[reply->tag * GUIDS_PER_BLOCK];
	struct guid_info_record record = {0};

	if (reply->result == 0)
		memcpy(&record, reply->data, RTE_MIN(reply->size, sizeof(record)));
	guids->block_asked[reply->tag] = false;
	for (unsigned int i = 0; i < GUIDS_PER_BLOCK; i++) {
		struct guid_entry *entry = &entries[i];

		if (entry->phase != GUID_ASKED)
			continue;
		entry->phase = GUID_TO_ASK;
		if (reply->result == 0)
			take_answer(guids, entry, rte_be_to_cpu_64(record.guids[i]));
		else if (reply->result == -EREMOTEIO || reply->result == -ENOENT)
			decline(guids, entry, reply->result, reply->message);
		else if (!entry->declined)
			entry->cause = reply->result;
	}
}

static void
receive(const struct rte_ibmgmt_mad_reply *reply, void *arg)
{
	struct ibmgmt_guids *guids = arg;

	pthread_mutex_lock(&guids->lock);
	end_request(guids, reply);
	pthread_cond_signal(&guids->wake);
	pthread_mutex_unlock(&guids->lock);
}

/*
 * The SA refuses a whole request for the sake of one entry, as when an alias to be deleted is in a
 * multicast group. So each entry of a refused request goes alone the next time.
 */
static bool
can_share_request(const struct guid_entry *first, const struct guid_entry *entry)
{
	return entry == first || (asks_to_delete(entry) == asks_to_delete(first) &&
				  first->cause != -EREMOTEIO && entry->cause != -EREMOTEIO);
}

static void
ask_for_block(struct ibmgmt_guids *guids, unsigned int block, uint64_t now)
{
	struct guid_entry *entries = &guids->entries[block * GUIDS_PER_BLOCK], *first = NULL;
	struct guid_info_record record = {.block = block};
	struct rte_ibmgmt_mad_request request = {
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.attribute = UMAD_SA_ATTR_GUID_INFO_REC,
		.attempts = 1,
		.timeout_ms = TIMEOUT_MS,
		.component_mask = MASK_LID_AND_BLOCK,
		.data = &record,
		.size = sizeof(record),
		.tag = block,
	};
	struct rte_ibmgmt_port_attr attr;
	int ret;

	for (unsigned int i = 0; i < GUIDS_PER_BLOCK; i++) {
		struct guid_entry *entry = &entries[i];

		if (entry->phase != GUID_TO_ASK || entry->due > now)
			continue;
		first = first ?: entry;
		if (!can_share_request(first, entry))
			continue;
		entry->phase = GUID_ASKED;
		/* If it fails for want of an SA, it is repeated once a second. */
		entry->due = now + TIMEOUT_MS * NS_PER_MS;
		record.guids[i] = rte_cpu_to_be_64(entry->wanted);
		request.component_mask |= 1U << (MASK_FIRST_GUID_BIT + i);
	}
	if (first == NULL)
		return;
	ibmgmt_events_known_attr(guids->port->events, &attr);
	record.lid = rte_cpu_to_be_16(attr.lid);
	request.method = asks_to_delete(first) ? UMAD_SA_METHOD_DELETE : UMAD_METHOD_SET;
	guids->block_asked[block] = true;
	ret = rte_ibmgmt_mad_submit(guids->port, &request, receive, guids, NULL);
	if (ret != 0)
		end_request(guids, &(struct rte_ibmgmt_mad_reply){
					   .result = ret, .message = strerror(-ret), .tag = block});
}

/*
 * A subnet manager writes the port's table only when its own copy changes. After a restart the two
 * differ, and the deletion of an alias that it has forgotten changes nothing. Asking for the
 * opposite first makes it write.
 */
static void
check_entry(struct ibmgmt_guids *guids, unsigned int index, uint64_t now)
{
	struct guid_entry *entry = &guids->entries[index];

	if (entry->phase == GUID_SETTLED && !guid_is_as_wanted(entry)) {
		entry->phase = GUID_TO_ASK;
		entry->due = 0;
	} else if (entry->phase == GUID_GRANTED) {
		read_entry(guids, index);
		if (guid_is_as_wanted(entry)) {
			guid_settle(entry);
		} else if (entry->due <= now) {
			entry->phase = GUID_TO_ASK;
			entry->reverse = true;
			back_off(entry);
		}
	}
}

/* Asked again, OpenSM would repeat its choice for the entry, so a random GUID takes its place. */
static void
resolve_duplicate(struct ibmgmt_guids *guids, unsigned int index)
{
	struct guid_entry *entry = &guids->entries[index];

	if (entry->origin == RTE_IBMGMT_GUID_ADMIN) {
		decline(guids, entry, -ENOTUNIQ, "another port of this host has that GUID");
		return;
	}
	entry->wanted = ibmgmt_guid_random();
	entry->phase = GUID_TO_ASK;
	entry->due = 0;
}

/*
 * Another port may have got a GUID while this one's wish waited. An entry that holds its GUID
 * already is left to the SA, or two ports that both hold it would give way to each other.
 */
static void
avoid_duplicates(struct ibmgmt_guids *guids, uint64_t now)
{
	for (unsigned int index = 1; index < guids->size; index++) {
		struct guid_entry *entry = &guids->entries[index];

		if (entry->origin == RTE_IBMGMT_GUID_ADMIN)
			entry->unchecked = entry->phase == GUID_TO_ASK && entry->due <= now &&
					   entry->wanted != entry->active;
	}
	ibmgmt_guid_resolve_duplicates(guids, resolve_duplicate);
}

static uint64_t
run(struct ibmgmt_guids *guids)
{
	const uint64_t now = ibmgmt_now();
	uint64_t due = IBMGMT_NEVER;

	if (!guids->port_active)
		return due;
	avoid_duplicates(guids, now);
	for (unsigned int index = 1; index < guids->size; index++)
		check_entry(guids, index, now);
	for (unsigned int block = 0; block < GUID_BLOCKS; block++)
		if (!guids->block_asked[block])
			ask_for_block(guids, block, now);
	for (unsigned int index = 1; index < guids->size; index++) {
		const struct guid_entry *entry = &guids->entries[index];

		if (entry->phase == GUID_GRANTED)
			due = RTE_MIN(due, now + CONFIRM_POLL_NS);
		else if (entry->phase == GUID_TO_ASK &&
			 !guids->block_asked[index / GUIDS_PER_BLOCK])
			due = RTE_MIN(due, entry->due);
	}
	return due;
}

static void
replay(struct ibmgmt_guids *guids)
{
	for (struct guid_entry *entry = guids->entries; entry < guids->entries + guids->size;
	     entry++) {
		if (entry->phase == GUID_UNMANAGED)
			continue;
		entry->phase = GUID_TO_ASK;
		entry->reverse = false;
		entry->due = 0;
		entry->backoff_s = 0;
	}
}

static void
stop(struct ibmgmt_guids *guids)
{
	rte_ibmgmt_mad_cancel(guids->port, guids);
}

const struct guid_registrar ibmgmt_guid_sa = {
	.accept = accept_wish,
	.read = read_entry,
	.run = run,
	.replay = replay,
	.stop = stop,
};

/*
 * The state of an alias that another process has left. It stays in the port's table when the subnet
 * manager restarts, but no path leads to it then. Only the SA can tell.
 */

#define MASK_LID 0x1
#define TABLE_ATTEMPTS 2
#define TABLE_TIMEOUT_MS 500

/* Fill `known` with what the SA holds for each entry of the port. */
static int
read_records(struct rte_ibmgmt_port *port, uint64_t known[RTE_IBMGMT_GUID_TABLE_SIZE])
{
	/* GUIDCap has 8 bits, and the records may come in any order. */
	struct guid_info_record own = {0}, records[(UINT8_MAX + 1) / GUIDS_PER_BLOCK] = {0};
	const struct rte_ibmgmt_mad_request request = {
		.mgmt_class = UMAD_CLASS_SUBN_ADM,
		.method = UMAD_SA_METHOD_GET_TABLE,
		.attribute = UMAD_SA_ATTR_GUID_INFO_REC,
		.attempts = TABLE_ATTEMPTS,
		.timeout_ms = TABLE_TIMEOUT_MS,
		.component_mask = MASK_LID,
		.data = &own,
		.size = sizeof(own),
	};
	struct rte_ibmgmt_port_attr attr;
	int ret = ibmgmt_port_attr_read(port, &attr, NULL);

	if (ret != 0)
		return ret;
	if (attr.state != RTE_IBMGMT_PORT_ACTIVE)
		return -ENETDOWN;
	own.lid = rte_cpu_to_be_16(attr.lid);
	ret = rte_ibmgmt_mad_call(port, &request, records, sizeof(records), NULL);
	if (ret < 0)
		return ret == -ENOENT ? 0 : ret;
	for (size_t i = 0; i < RTE_MIN(ret / sizeof(own), RTE_DIM(records)); i++)
		for (unsigned int slot = 0;
		     slot < GUIDS_PER_BLOCK && records[i].block < GUID_BLOCKS; slot++)
			known[records[i].block * GUIDS_PER_BLOCK + slot] =
				rte_be_to_cpu_64(records[i].guids[slot]);
	return 0;
}

void
ibmgmt_guid_confirm(struct rte_ibmgmt_port *port, struct rte_ibmgmt_guid_entry *entries,
		    unsigned int count)
{
	uint64_t known[RTE_IBMGMT_GUID_TABLE_SIZE] = {0};
	bool asked = false;
	int ret = 0;

	for (unsigned int index = 1; index < count; index++) {
		struct rte_ibmgmt_guid_entry *entry = &entries[index];

		if (entry->origin != RTE_IBMGMT_GUID_OTHER ||
		    entry->state != RTE_IBMGMT_GUID_ASSIGNED)
			continue;
		if (!asked)
			ret = read_records(port, known);
		asked = true;
		entry->cause = ret;
		if (ret != 0)
			entry->state = RTE_IBMGMT_GUID_UNCONFIRMED;
		else if (known[index] != entry->active)
			entry->state = RTE_IBMGMT_GUID_FORGOTTEN;
	}
}
