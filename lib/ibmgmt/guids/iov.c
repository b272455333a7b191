/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Alias GUIDs on an mlx4 SR-IOV master. The kernel asks the SA, retries and replays, and a second
 * client would fight it. It takes wishes in its iov/ tree, where every write succeeds, and tells of
 * no outcome: that shows only in the table, which is polled.
 */

#include <stdlib.h>
#include <string.h>

#include "device/events.h"
#include "device/sysfs.h"
#include "guids/guids.h"

#define IOV SYSFS_DEVICE "/iov"
#define IOV_PORT IOV "/ports/%u"
#define ADMIN_ASK_SM 0
#define ADMIN_DELETE UINT64_MAX
/* Each look at an entry costs two firmware commands. */
#define BUSY_POLL_NS (50 * NS_PER_MS)
#define IDLE_POLL_NS (1000 * NS_PER_MS)

unsigned int
ibmgmt_guid_iov_size(const struct rte_ibmgmt_port *port)
{
	struct ibmgmt_folder folder;

	ibmgmt_sysfs_list(&folder, IOV_PORT "/admin_guids", SYSFS_PORT_OF(&port->info));
	free(folder.names);
	return folder.count;
}

static int
write_admin_guid(const struct ibmgmt_guids *guids, unsigned int index, uint64_t guid)
{
	char text[sizeof("ffffffffffffffff")];

	snprintf(text, sizeof(text), "%" PRIx64, guid);
	return ibmgmt_sysfs_write(text, IOV_PORT "/admin_guids/%u",
				  SYSFS_PORT_OF(&guids->port->info), index);
}

static int
accept_wish(struct ibmgmt_guids *guids, unsigned int index, struct guid_entry *wish,
	    struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port_info *info = &guids->port->info;
	const int ret = write_admin_guid(
		guids, index, wish->origin == RTE_IBMGMT_GUID_NONE ? ADMIN_DELETE : wish->wanted);

	if (ret != 0)
		return ibmgmt_fail(error, ret,
				   "cannot write iov/ports/%u/admin_guids/%u of %s (%s): %s",
				   info->port_num, index, info->device, strerror(-ret),
				   ibmgmt_sysfs_cure(ret));
	wish->phase = GUID_ASKED;
	wish->due = ibmgmt_now() + GUID_CONFIRM_NS;
	return 0;
}

/* The kernel's wish is the one that counts, whoever wrote it. */
static void
follow_admin_guid(struct ibmgmt_guids *guids, unsigned int index, uint64_t admin)
{
	struct guid_entry *entry = &guids->entries[index];
	const bool choice_awaited = entry->origin == RTE_IBMGMT_GUID_SM && entry->wanted == 0;
	const uint64_t wanted = admin == ADMIN_DELETE ? 0 : admin;

	if (entry->reverse) {
		if (admin != ADMIN_ASK_SM && write_admin_guid(guids, index, ADMIN_DELETE) == 0) {
			entry->reverse = false;
			entry->due = ibmgmt_now() + GUID_CONFIRM_NS;
		}
		return;
	}
	if (wanted != entry->wanted && !choice_awaited)
		*entry = (struct guid_entry){.active = entry->active, .vf_state = entry->vf_state};
	entry->unchecked |= choice_awaited && wanted != 0;
	entry->wanted = wanted;
}

static int
read_entry(struct ibmgmt_guids *guids, unsigned int index)
{
	const struct rte_ibmgmt_port_info *info = &guids->port->info;
	char text[sizeof("ffffffffffffffff\n")];
	struct rte_ibmgmt_gid gid;
	int ret = ibmgmt_sysfs_gid(&gid, IOV_PORT "/gids/%u", SYSFS_PORT_OF(info), index);

	if (ret == 0)
		ret = ibmgmt_sysfs_text(text, sizeof(text), IOV_PORT "/admin_guids/%u",
					SYSFS_PORT_OF(info), index);
	if (ret != 0)
		return ret;
	guids->entries[index].active = ibmgmt_gid_guid(&gid);
	follow_admin_guid(guids, index, strtoull(text, NULL, 16));
	return 0;
}

/*
 * What an active port has not got in good time, the subnet manager must have declined. Or it has
 * forgotten the alias that is to be deleted: then it is first made to choose one.
 */
static void
check_entry(struct ibmgmt_guids *guids, struct guid_entry *entry, uint64_t now)
{
	if (entry->phase == GUID_UNMANAGED)
		return;
	if (guid_is_as_wanted(entry) && !entry->reverse) {
		guid_settle(entry);
	} else if (entry->phase == GUID_SETTLED || !guids->port_active) {
		entry->phase = GUID_ASKED;
		entry->due = now + GUID_CONFIRM_NS;
	} else if (entry->due <= now && entry->origin == RTE_IBMGMT_GUID_NONE && !entry->reminded) {
		entry->reminded = true;
		entry->reverse = write_admin_guid(guids, entry - guids->entries, ADMIN_ASK_SM) == 0;
		entry->due = now + GUID_CONFIRM_NS;
	} else if (entry->due <= now) {
		entry->declined = true;
		entry->cause = -ENOTUNIQ;
	}
}

const char *
ibmgmt_vf_port_state_name(enum rte_ibmgmt_vf_port_state state)
{
	static const char *const names[] = {
		[RTE_IBMGMT_VF_PORT_NONE] = "none",
		[RTE_IBMGMT_VF_PORT_DOWN] = "down",
		[RTE_IBMGMT_VF_PORT_PENDING] = "pending",
		[RTE_IBMGMT_VF_PORT_UP] = "up",
	};

	return names[state];
}

static enum rte_ibmgmt_vf_port_state
implied_state(const struct ibmgmt_guids *guids, const struct guid_entry *entry)
{
	if (!guids->port_active)
		return RTE_IBMGMT_VF_PORT_DOWN;
	return entry->active != 0 ? RTE_IBMGMT_VF_PORT_UP : RTE_IBMGMT_VF_PORT_PENDING;
}

/* As in the kernel, the way from down to up leads through pending. */
void
ibmgmt_guid_follow_vfs(struct ibmgmt_guids *guids)
{
	for (unsigned int index = 1; index < guids->size; index++) {
		struct guid_entry *entry = &guids->entries[index];

		while (entry->vf_state != RTE_IBMGMT_VF_PORT_NONE &&
		       entry->vf_state != implied_state(guids, entry)) {
			const struct rte_ibmgmt_event event = {
				.type = RTE_IBMGMT_EVENT_VF_STATE,
				.index = index - 1,
				.old_value = entry->vf_state,
				.new_value = entry->vf_state == RTE_IBMGMT_VF_PORT_DOWN ?
						     RTE_IBMGMT_VF_PORT_PENDING :
						     implied_state(guids, entry),
			};

			entry->vf_state = event.new_value;
			ibmgmt_events_post(guids->port->events, &event);
		}
	}
}

/* A function's folder has an invented PCI address, so only its gid_idx tells which it is. */
static void
find_vfs(struct ibmgmt_guids *guids)
{
	const struct rte_ibmgmt_port_info *info = &guids->port->info;
	struct ibmgmt_folder folder;
	uint64_t index;

	ibmgmt_sysfs_list(&folder, IOV, info->device);
	for (unsigned int i = 0; i < folder.count; i++)
		if (ibmgmt_sysfs_uint(&index, IOV "/%s/ports/%u/gid_idx/0", info->device,
				      folder.names[i], info->port_num) == 0 &&
		    index > 0 && index < guids->size && read_entry(guids, index) == 0)
			guids->entries[index].vf_state =
				implied_state(guids, &guids->entries[index]);
	free(folder.names);
}

/* Asked again, OpenSM would repeat its choice for the entry, so a random GUID takes its place. */
static void
replace_choice(struct ibmgmt_guids *guids, unsigned int index)
{
	struct guid_entry *entry = &guids->entries[index];
	const uint64_t guid = ibmgmt_guid_random();

	if (write_admin_guid(guids, index, guid) != 0)
		return;
	entry->wanted = guid;
	entry->due = ibmgmt_now() + GUID_CONFIRM_NS;
}

static uint64_t
run(struct ibmgmt_guids *guids)
{
	const uint64_t now = ibmgmt_now();
	uint64_t due = IBMGMT_NEVER;

	/* mlx4 makes its virtual functions when it loads, and never later. */
	if (!guids->vfs_found)
		find_vfs(guids);
	guids->vfs_found = true;
	for (unsigned int index = 1; index < guids->size; index++) {
		const struct guid_entry *entry = &guids->entries[index];

		if (entry->phase == GUID_ASKED || entry->vf_state != RTE_IBMGMT_VF_PORT_NONE) {
			read_entry(guids, index);
			due = RTE_MIN(due, now + IDLE_POLL_NS);
		}
	}
	ibmgmt_guid_resolve_duplicates(guids, replace_choice);
	for (unsigned int index = 1; index < guids->size; index++) {
		struct guid_entry *entry = &guids->entries[index];

		check_entry(guids, entry, now);
		if (entry->phase == GUID_ASKED && !entry->declined && guids->port_active)
			due = now + BUSY_POLL_NS;
	}
	ibmgmt_guid_follow_vfs(guids);
	return due;
}

/* The kernel asks again by itself, and gets its time anew. */
static void
replay(struct ibmgmt_guids *guids)
{
	for (unsigned int index = 1; index < guids->size; index++)
		guids->entries[index].due = ibmgmt_now() + GUID_CONFIRM_NS;
}

/* The kernel must not be left with the opposite of a wish. */
static void
stop(struct ibmgmt_guids *guids)
{
	for (unsigned int index = 1; index < guids->size; index++)
		if (guids->entries[index].reverse)
			write_admin_guid(guids, index, ADMIN_DELETE);
}

const struct guid_registrar ibmgmt_guid_iov = {
	.accept = accept_wish,
	.read = read_entry,
	.run = run,
	.replay = replay,
	.stop = stop,
};
