/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_GUID_H
#define RTE_IBMGMT_GUID_H

/**
 * @file
 * Alias GUIDs are additional GUIDs of an InfiniBand port, which the subnet manager must grant.
 *
 * The first call on a port starts a background service. It keeps the port's GUID table as the
 * caller has requested, until the port is closed. The aliases stay in the table after that, but
 * nothing registers them again when the next subnet manager starts. On an mlx4 SR-IOV master the
 * kernel has such a service, and the library passes the requests to it. Only one process should
 * manage a given entry.
 *
 * Every function that takes a port fails with -ENOTSUP on an Ethernet port.
 */

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The largest number of entries. Entry 0 is the port's own GUID. */
#define RTE_IBMGMT_GUID_TABLE_SIZE 128

/** Who chooses an entry's GUID. */
enum rte_ibmgmt_guid_origin {
	RTE_IBMGMT_GUID_NONE, /**< Nobody: the entry is to be deleted or stay empty. */
	RTE_IBMGMT_GUID_ADMIN, /**< The caller. */
	RTE_IBMGMT_GUID_SM, /**< The subnet manager. Its choice is kept across its restarts. */
	/** The library, which generates a random, locally administered GUID. */
	RTE_IBMGMT_GUID_RANDOM,
	/**
	 * The manufacturer, the kernel or another program. It is reported, and cannot be requested.
	 */
	RTE_IBMGMT_GUID_OTHER,
};

/** The requested content of one entry. */
struct rte_ibmgmt_guid_wish {
	uint32_t index; /**< Index in the GUID table, from 1. */
	enum rte_ibmgmt_guid_origin origin; /**< RTE_IBMGMT_GUID_NONE deletes the entry. */
	uint64_t guid; /**< Used only with RTE_IBMGMT_GUID_ADMIN. */
	uint64_t reserved[2]; /**< Reserved for future fields. */
};

/** How the port's entry compares with the requested one. */
enum rte_ibmgmt_guid_state {
	RTE_IBMGMT_GUID_FREE, /**< Empty, and nothing is requested. */
	RTE_IBMGMT_GUID_ASSIGNED, /**< Granted, and in the port's table. */
	RTE_IBMGMT_GUID_PENDING, /**< Waiting for the port or the subnet manager. */
	/** Rejected, for example as a duplicate. Retries follow after 1, 2, 4... up to 60 s. */
	RTE_IBMGMT_GUID_DECLINED,
	/** The port's table has an alias that another process set, and the SA does not know it. */
	RTE_IBMGMT_GUID_FORGOTTEN,
	/** The port's table has an alias that another process set, and the SA is unreachable. */
	RTE_IBMGMT_GUID_UNCONFIRMED,
};

/** The port state of an mlx4 virtual function, derived from its GUID and the physical link. */
enum rte_ibmgmt_vf_port_state {
	RTE_IBMGMT_VF_PORT_NONE, /**< No virtual function uses the entry. */
	RTE_IBMGMT_VF_PORT_DOWN, /**< The physical port is not active. */
	RTE_IBMGMT_VF_PORT_PENDING, /**< The physical port is active; the VF has no GUID. */
	RTE_IBMGMT_VF_PORT_UP, /**< The physical port is active, and the VF has a GUID. */
};

/** An entry of the table. */
struct rte_ibmgmt_guid_entry {
	/** The requested GUID; 0 if there is none, or until the subnet manager has chosen one. */
	uint64_t wanted;
	uint64_t active; /**< The GUID that is in the port's table. */
	enum rte_ibmgmt_guid_origin origin; /**< Who chose the requested GUID. */
	enum rte_ibmgmt_guid_state state; /**< Whether `wanted` and `active` agree. */
	/**
	 * Why the entry is pending, declined or unconfirmed: 0 if a request is in progress,
	 * -ENETDOWN if the port is not active, -ENOTUNIQ if the GUID was not granted, or else the
	 * result of the MAD that failed.
	 */
	int cause;
	uint32_t retry_ms; /**< Time until the library retries a declined entry, or 0. */
	enum rte_ibmgmt_vf_port_state vf_state; /**< State of virtual function `index - 1`. */
	uint64_t reserved[2]; /**< Reserved for future fields. */
};

/**
 * Parse a GUID that is to be written, in a form that ibstat, ibnetdiscover, ip or sysfs prints:
 * "0x0002c90300a1b2c3", "2c90300a1b2c3", "0002:c903:00a1:b2c3" or "00:02:c9:03:00:a1:b2:c3".
 *
 * @return
 *   0, or -EINVAL. A leading zero with fewer than 16 digits is rejected as a likely typo.
 */
__rte_experimental int rte_ibmgmt_guid_parse(const char *text, uint64_t *guid,
					     struct rte_ibmgmt_error *error);

/**
 * Request new contents for entries of the GUID table. The call returns at once, and the service
 * then sends one SA request for each block of eight entries.
 *
 * @return
 *   0, or one of these errors, after which nothing has changed: -ERANGE for an index beyond
 *   GUIDCap, -EEXIST for a GUID that another entry, port or VF of the host has, -EINVAL, or
 *   -EACCES if the kernel manages the table and only root may write it.
 */
__rte_experimental int rte_ibmgmt_guid_set(struct rte_ibmgmt_port *port,
					   const struct rte_ibmgmt_guid_wish *requests,
					   unsigned int count, struct rte_ibmgmt_error *error);

/**
 * Wait until no entry that this process has requested is pending.
 *
 * @return
 *   0, also if some were declined; -ENETDOWN at once while the port is not active; or -ETIMEDOUT.
 */
__rte_experimental int rte_ibmgmt_guid_wait(struct rte_ibmgmt_port *port, uint32_t timeout_ms,
					    struct rte_ibmgmt_error *error);

/**
 * Read the GUID table. From the first call on, the port raises RTE_IBMGMT_EVENT_VF_STATE whenever a
 * `vf_state` changes. If the table has aliases that this process did not request, the call asks the
 * SA about them, and waits up to a second for the reply.
 *
 * @return
 *   The size of the table, of which at most @p size entries were stored, or a negative errno.
 */
__rte_experimental int rte_ibmgmt_guid_table(struct rte_ibmgmt_port *port,
					     struct rte_ibmgmt_guid_entry *entries,
					     unsigned int size, struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_GUID_H */
