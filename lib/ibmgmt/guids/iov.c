/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The alias GUID back end for an mlx4 SR-IOV master.
 *
 * On such a port the kernel sends the SA requests, retries them and repeats them after a subnet
 * manager restart. A second SA client would conflict with it, so this back end hands the requests
 * to the kernel through sysfs. Every write there succeeds, and the kernel reports no outcome, so
 * the back end polls the port's table.
 *
 * The files lie under /sys/class/infiniband/DEVICE (drivers/infiniband/hw/mlx4/sysfs.c in Linux):
 *
 *   iov/ports/P/admin_guids/N       the requested GUID in hex; 0 lets the subnet manager
 *                                   choose, and all ones deletes the entry
 *   iov/ports/P/gids/N              the entry of the physical port's GID table
 *   iov/FUNCTION/ports/P/gid_idx/0  the entry that a function uses; VF V has entry V + 1
 */

#include <stdlib.h>
#include <string.h>

#include "device/sysfs.h"
#include "guids/guids.h"
#include "state/events.h"

#define IOV SYSFS_DEVICE "/iov"
#define IOV_PORT IOV "/ports/%u"
#define ADMIN_ASK_SM 0
#define ADMIN_DELETE UINT64_MAX
/*
 * Reading an entry costs two firmware commands, so polling is fast only while a request is pending.
 */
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
accept_request(struct ibmgmt_guids *guids, unsigned int index, struct guid_entry *request,
	       struct rte_ibmgmt_error *error)
{
	const struct rte_ibmgmt_port_info *info = &guids->port->info;
	const int ret = write_admin_guid(guids, index,
					 request->origin == RTE_IBMGMT_GUID_NONE ? ADMIN_DELETE :
										   request->wanted);

	if (ret != 0)
		return ibmgmt_fail(error, ret,
				   "cannot write iov/ports/%u/admin_guids/%u of %s (%s): %s",
				   info->port_num, index, info->device, strerror(-ret),
				   ibmgmt_sysfs_hint(ret));
	request->phase = GUID_REQUESTED;
	request->deadline = ibmgmt_now() + GUID_CONFIRM_NS;
	return 0;
}

/*
 * The value in admin_guids is authoritative, whoever wrote it. If it differs from our request, the
 * entry becomes unmanaged. During an inverted deletion, this waits for the subnet manager to choose
 * a GUID, and then writes the deletion again.
 */
static void
sync_admin_guid(struct ibmgmt_guids *guids, unsigned int index, uint64_t admin)
{
	struct guid_entry *entry = &guids->entries[index];
	const bool sm_is_choosing = entry->origin == RTE_IBMGMT_GUID_SM && entry->wanted == 0;
	const uint64_t wanted = admin == ADMIN_DELETE ? 0 : admin;

	if (entry->inverted) {
		if (admin != ADMIN_ASK_SM && write_admin_guid(guids, index, ADMIN_DELETE) == 0) {
			entry->inverted = false;
			entry->deadline = ibmgmt_now() + GUID_CONFIRM_NS;
		}
		return;
	}
	if (wanted != entry->wanted && !sm_is_choosing)
		*entry = (struct guid_entry){.active = entry->active, .vf_state = entry->vf_state};
	entry->needs_duplicate_check |= sm_is_choosing && wanted != 0;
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
	sync_admin_guid(guids, index, strtoull(text, NULL, 16));
	return 0;
}

/*
 * If an active port does not get a requested GUID in time, the subnet manager must have declined
 * it. If a deletion does not take effect, the subnet manager may have forgotten the alias instead.
 * The back end then has it choose a GUID for the entry, so that it can delete that.
 */
static void
check_entry(struct ibmgmt_guids *guids, struct guid_entry *entry, uint64_t now)
{
	if (entry->phase == GUID_UNMANAGED)
		return;
	if (guid_is_as_wanted(entry) && !entry->inverted) {
		guid_set_in_sync(entry);
	} else if (entry->phase == GUID_IN_SYNC || !guids->port_active) {
		entry->phase = GUID_REQUESTED;
		entry->deadline = now + GUID_CONFIRM_NS;
	} else if (entry->deadline <= now && entry->origin == RTE_IBMGMT_GUID_NONE &&
		   !entry->was_inverted) {
		entry->was_inverted = true;
		entry->inverted =
			write_admin_guid(guids, entry - guids->entries, ADMIN_ASK_SM) == 0;
		entry->deadline = now + GUID_CONFIRM_NS;
	} else if (entry->deadline <= now) {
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

/*
 * A VF goes from down to up by way of pending, as in set_and_calc_slave_port_state() of Linux's
 * mlx4_core.
 */
void
ibmgmt_guid_update_vf_states(struct ibmgmt_guids *guids)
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

/*
 * The kernel makes up the PCI addresses that name these folders, so only gid_idx identifies a VF.
 */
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

/* OpenSM chose a duplicate and would choose the same GUID again, so request a random one. */
static void
replace_duplicate(struct ibmgmt_guids *guids, unsigned int index)
{
	struct guid_entry *entry = &guids->entries[index];
	const uint64_t guid = ibmgmt_guid_random();

	if (write_admin_guid(guids, index, guid) != 0)
		return;
	entry->wanted = guid;
	entry->deadline = ibmgmt_now() + GUID_CONFIRM_NS;
}

static uint64_t
run(struct ibmgmt_guids *guids)
{
	const uint64_t now = ibmgmt_now();
	uint64_t deadline = IBMGMT_NEVER;

	/* mlx4 creates its VFs only when the module loads, so one search is enough. */
	if (!guids->vfs_found)
		find_vfs(guids);
	guids->vfs_found = true;
	for (unsigned int index = 1; index < guids->size; index++) {
		const struct guid_entry *entry = &guids->entries[index];

		if (entry->phase == GUID_REQUESTED || entry->vf_state != RTE_IBMGMT_VF_PORT_NONE) {
			read_entry(guids, index);
			deadline = RTE_MIN(deadline, now + IDLE_POLL_NS);
		}
	}
	ibmgmt_guid_resolve_duplicates(guids, replace_duplicate);
	for (unsigned int index = 1; index < guids->size; index++) {
		struct guid_entry *entry = &guids->entries[index];

		check_entry(guids, entry, now);
		if (entry->phase == GUID_REQUESTED && !entry->declined && guids->port_active)
			deadline = now + BUSY_POLL_NS;
	}
	ibmgmt_guid_update_vf_states(guids);
	return deadline;
}

/* The kernel repeats the requests by itself, so only the deadlines start again. */
static void
replay(struct ibmgmt_guids *guids)
{
	for (unsigned int index = 1; index < guids->size; index++)
		guids->entries[index].deadline = ibmgmt_now() + GUID_CONFIRM_NS;
}

/* Do not leave an inverted request with the kernel: write the deletion that was wanted. */
static void
stop(struct ibmgmt_guids *guids)
{
	for (unsigned int index = 1; index < guids->size; index++)
		if (guids->entries[index].inverted)
			write_admin_guid(guids, index, ADMIN_DELETE);
}

const struct guid_backend ibmgmt_guid_iov = {
	.accept = accept_request,
	.read = read_entry,
	.run = run,
	.replay = replay,
	.stop = stop,
};
