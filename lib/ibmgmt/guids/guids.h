/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/*
 * The alias GUID service of a port. Its thread compares what is wanted with the port's table, and a
 * registrar gets the difference granted: by asking the SA, or by telling the kernel to.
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

struct guid_info_record {
	rte_be16_t lid;
	uint8_t block;
	uint8_t reserved[5];
	rte_be64_t guids[GUIDS_PER_BLOCK];
};

enum guid_phase {
	GUID_UNMANAGED, /* no wish stands */
	GUID_TO_ASK, /* when it is due */
	GUID_ASKED,
	GUID_GRANTED, /* but not yet in the port's table */
	GUID_SETTLED,
};

struct guid_entry {
	enum guid_phase phase;
	enum rte_ibmgmt_guid_origin origin;
	uint64_t wanted;
	uint64_t active;
	uint64_t due;
	int cause;
	bool declined;
	bool reverse; /* the next request is the opposite of the wish */
	bool reminded; /* through the kernel, that is tried only once */
	bool unchecked; /* the wanted GUID is yet to be compared with those of the host */
	uint8_t backoff_s;
	enum rte_ibmgmt_vf_port_state vf_state;
};

struct guid_registrar {
	/* Take a wish, before it becomes the entry. */
	int (*accept)(struct ibmgmt_guids *guids, unsigned int index, struct guid_entry *wish,
		      struct rte_ibmgmt_error *error);
	/* Read an entry of the port's table. */
	int (*read)(struct ibmgmt_guids *guids, unsigned int index);
	/* Do what is due. Returns when to be called again. */
	uint64_t (*run)(struct ibmgmt_guids *guids);
	/* The subnet manager has forgotten the aliases, or may have. */
	void (*replay)(struct ibmgmt_guids *guids);
	/* Called without the lock, once the thread has ended. */
	void (*stop)(struct ibmgmt_guids *guids);
};

struct ibmgmt_guids {
	struct rte_ibmgmt_port *port;
	const struct guid_registrar *registrar;
	unsigned int size;
	ibex_thread_t thread;

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t wake, changed;
	bool stopping;
	bool port_active;
	bool table_changed;
	bool vfs_found;
	bool block_asked[GUID_BLOCKS];
	struct guid_entry entries[RTE_IBMGMT_GUID_TABLE_SIZE];
};

extern const struct guid_registrar ibmgmt_guid_sa, ibmgmt_guid_iov;

/* The size of the kernel's table if the port is an mlx4 SR-IOV master's, else 0. */
unsigned int ibmgmt_guid_iov_size(const struct rte_ibmgmt_port *port);

/* Take the virtual functions to the states that GUIDs and link imply, with an event each step. */
void ibmgmt_guid_follow_vfs(struct ibmgmt_guids *guids);

const char *ibmgmt_vf_port_state_name(enum rte_ibmgmt_vf_port_state state);

uint64_t ibmgmt_guid_random(void);

/*
 * Fail if another port of the host, or a VF, has a GUID that is to become an entry. `wanted` has
 * one for each entry, or 0.
 */
int ibmgmt_guid_check_host(const struct ibmgmt_guids *guids, const uint64_t *wanted,
			   struct rte_ibmgmt_error *error);

/* Call `resolve` for each unchecked entry whose GUID a port of the host has. None stays unchecked.
 */
void ibmgmt_guid_resolve_duplicates(struct ibmgmt_guids *guids,
				    void (*resolve)(struct ibmgmt_guids *guids,
						    unsigned int index));

/* Correct the states of aliases that no wish stands for, by asking the SA. No lock may be held. */
void ibmgmt_guid_confirm(struct rte_ibmgmt_port *port, struct rte_ibmgmt_guid_entry *entries,
			 unsigned int count);

/* End the service, if the port has one. The event thread must have stopped. */
void ibmgmt_guids_destroy(struct rte_ibmgmt_port *port);

static inline bool
guid_is_as_wanted(const struct guid_entry *entry)
{
	return entry->active == entry->wanted &&
	       (entry->wanted != 0 || entry->origin == RTE_IBMGMT_GUID_NONE);
}

/* A deletion that is done leaves nothing to look after. */
static inline void
guid_settle(struct guid_entry *entry)
{
	entry->phase = entry->origin == RTE_IBMGMT_GUID_NONE ? GUID_UNMANAGED : GUID_SETTLED;
	entry->cause = 0;
	entry->declined = false;
	entry->backoff_s = 0;
}

#endif /* IBMGMT_GUIDS_H */
