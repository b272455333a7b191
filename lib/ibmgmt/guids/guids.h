/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * Internal interface of a port's alias GUID service.
 *
 * The service compares the requested GUIDs with the port's table, and a back end gets the
 * difference granted. The SA back end (sa.c) sends the SA requests itself. On an mlx4 SR-IOV
 * master, the iov back end (iov.c) leaves that to the kernel.
 */

#ifndef IBMGMT_GUIDS_H
#define IBMGMT_GUIDS_H

#include <rte_byteorder.h>

#include <rte_ibmgmt_guid.h>

#include "device/port.h"

#define GUIDS_PER_BLOCK 8
#define GUID_BLOCKS (RTE_IBMGMT_GUID_TABLE_SIZE / GUIDS_PER_BLOCK)
/* How long a subnet manager may take to write what it granted into the port's table. */
#define GUID_CONFIRM_NS (2000 * NS_PER_MS)

/* The SA's GUIDInfoRecord: ib_guidinfo_record_t in OpenSM's include/iba/ib_types.h. */
struct guid_info_record {
	rte_be16_t lid;
	uint8_t block;
	uint8_t reserved[5];
	rte_be64_t guids[GUIDS_PER_BLOCK];
};

enum guid_phase {
	GUID_UNMANAGED, /* this process has no request for the entry */
	GUID_TO_REQUEST, /* a request is to be sent at `deadline` */
	GUID_REQUESTED, /* the SA, or the kernel, has the request */
	GUID_GRANTED, /* granted by the SA, but not yet in the port's table */
	GUID_IN_SYNC, /* the port's table holds the requested GUID */
};

struct guid_entry {
	enum guid_phase phase;
	enum rte_ibmgmt_guid_origin origin;
	uint64_t wanted; /* 0 for a deletion, or until the subnet manager has chosen */
	uint64_t active; /* the GUID in the port's table */
	uint64_t deadline; /* when to send the request, or to stop waiting for the table */
	int cause; /* see rte_ibmgmt_guid_entry */
	bool declined;
	/*
	 * The next request is the opposite of the wanted one: a Set before a Delete, or the
	 * reverse. This forces a restarted subnet manager to write the port's table; see
	 * check_entry() in sa.c.
	 */
	bool inverted;
	bool was_inverted; /* the iov back end inverts a request only once */
	bool needs_duplicate_check; /* `wanted` must still be checked against the host's GUIDs */
	uint8_t backoff_s;
	enum rte_ibmgmt_vf_port_state vf_state;
};

/* The operations run with the service's lock held, except for `stop`. */
struct guid_backend {
	/* Accept a new request, before it replaces the entry. It may modify `request`. */
	int (*accept)(struct ibmgmt_guids *guids, unsigned int index, struct guid_entry *request,
		      struct rte_ibmgmt_error *error);
	/* Refresh an entry's `active` from the port's table. */
	int (*read)(struct ibmgmt_guids *guids, unsigned int index);
	/* Do the work that is due. Returns the time of the next call, or IBMGMT_NEVER. */
	uint64_t (*run)(struct ibmgmt_guids *guids);
	/* Register all aliases again, because the subnet manager may have forgotten them. */
	void (*replay)(struct ibmgmt_guids *guids);
	/* Clean up. It is called without the lock, after the service has stopped. */
	void (*stop)(struct ibmgmt_guids *guids);
};

struct ibmgmt_guids {
	struct rte_ibmgmt_port *port;
	const struct guid_backend *backend;
	unsigned int size;
	struct ibmgmt_work work;

	pthread_mutex_t lock; /* protects the fields below */
	pthread_cond_t changed;
	bool started;
	bool port_active;
	bool table_changed; /* an event says that the port's table must be read again */
	uint64_t watch_due; /* when the SA back end next reads the aliases that are in sync */
	bool vfs_found; /* the iov back end has looked for the VFs */
	bool block_busy[GUID_BLOCKS]; /* an SA request for the block is outstanding */
	struct guid_entry entries[RTE_IBMGMT_GUID_TABLE_SIZE];
};

extern const struct guid_backend ibmgmt_guid_sa, ibmgmt_guid_iov;

/* The size of the kernel's table if the port is an mlx4 SR-IOV master's, else 0. */
unsigned int ibmgmt_guid_iov_size(const struct rte_ibmgmt_port *port);

/* Move each VF to the state that its GUID and the link imply, posting an event for each step. */
void ibmgmt_guid_update_vf_states(struct ibmgmt_guids *guids);

const char *ibmgmt_vf_port_state_name(enum rte_ibmgmt_vf_port_state state);

uint64_t ibmgmt_guid_random(void);

/*
 * Fail with -EEXIST if another port or a VF of this host has one of the GUIDs in `wanted`. That
 * array has an element for each entry, which is 0 if the entry needs no check.
 */
int ibmgmt_guid_check_host(const struct ibmgmt_guids *guids, const uint64_t *wanted,
			   struct rte_ibmgmt_error *error);

/*
 * Check each entry that has `needs_duplicate_check`, and clear that flag. Call `resolve` if a port
 * of this host already has the entry's GUID.
 */
void ibmgmt_guid_resolve_duplicates(struct ibmgmt_guids *guids,
				    void (*resolve)(struct ibmgmt_guids *guids,
						    unsigned int index));

/*
 * Ask the SA whether it knows the aliases that this process did not request, and correct their
 * states. The call blocks, so the caller must not hold the service's lock.
 */
void ibmgmt_guid_confirm(struct rte_ibmgmt_port *port, struct rte_ibmgmt_guid_entry *entries,
			 unsigned int count);

/* Have the service run soon. The caller holds its lock. */
static inline void
ibmgmt_guid_wake(struct ibmgmt_guids *guids)
{
	if (guids->started)
		ibmgmt_work_schedule(&guids->work, 0);
}

static inline bool
guid_is_as_wanted(const struct guid_entry *entry)
{
	return entry->active == entry->wanted &&
	       (entry->wanted != 0 || entry->origin == RTE_IBMGMT_GUID_NONE);
}

/* The port's table now matches the request. A deleted entry needs no further management. */
static inline void
guid_set_in_sync(struct guid_entry *entry)
{
	entry->phase = entry->origin == RTE_IBMGMT_GUID_NONE ? GUID_UNMANAGED : GUID_IN_SYNC;
	entry->cause = 0;
	entry->declined = false;
	entry->backoff_s = 0;
}

#endif /* IBMGMT_GUIDS_H */
