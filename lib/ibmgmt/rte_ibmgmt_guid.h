/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_GUID_H
#define RTE_IBMGMT_GUID_H

/**
 * @file
 * Alias GUIDs: further GUIDs of an InfiniBand port, which the subnet manager must grant.
 *
 * The first call starts a service that keeps the port's table as it is wanted, until the port is
 * closed. The aliases then stay, but nobody asks for them again after the next subnet manager
 * starts. On an mlx4 SR-IOV master the kernel has such a service, and this one drives it. Only one
 * process should look after an entry.
 *
 * Every function fails with -ENOTSUP on an Ethernet port.
 */

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

#define RTE_IBMGMT_GUID_TABLE_SIZE 128 /**< The most entries. Entry 0 is the port's own GUID. */

/** Who chooses an entry's GUID. */
enum rte_ibmgmt_guid_origin {
	RTE_IBMGMT_GUID_NONE, /**< Nobody: the entry is to be empty. */
	RTE_IBMGMT_GUID_ADMIN, /**< The caller. */
	RTE_IBMGMT_GUID_SM, /**< The subnet manager. Its choice is kept across its restarts. */
	RTE_IBMGMT_GUID_RANDOM, /**< The library, which draws a locally administered one. */
	RTE_IBMGMT_GUID_OTHER, /**< The manufacturer, the kernel or another program. Not a wish. */
};

/** What an entry is to hold. */
struct rte_ibmgmt_guid_wish {
	uint32_t index; /**< From 1. */
	enum rte_ibmgmt_guid_origin origin; /**< RTE_IBMGMT_GUID_NONE deletes it. */
	uint64_t guid; /**< For RTE_IBMGMT_GUID_ADMIN. */
	uint64_t reserved[2]; /**< For later fields. */
};

/** How an entry compares with what is wanted. */
enum rte_ibmgmt_guid_state {
	RTE_IBMGMT_GUID_FREE, /**< Empty, as wanted. */
	RTE_IBMGMT_GUID_ASSIGNED, /**< Granted, and in the port's table. */
	RTE_IBMGMT_GUID_PENDING, /**< Waiting for the port or the subnet manager. */
	/** Refused, as a duplicate is. It is asked for again after 1, 2, 4... at most 60 s. */
	RTE_IBMGMT_GUID_DECLINED,
	/** Another's alias that is in the port's table, but that the SA does not know. */
	RTE_IBMGMT_GUID_FORGOTTEN,
	/** Another's alias that is in the port's table, while the SA cannot be asked. */
	RTE_IBMGMT_GUID_UNCONFIRMED,
};

/** The port of an mlx4 virtual function, as its GUID and the link imply. */
enum rte_ibmgmt_vf_port_state {
	RTE_IBMGMT_VF_PORT_NONE, /**< No virtual function uses the entry. */
	RTE_IBMGMT_VF_PORT_DOWN, /**< The physical port is not active. */
	RTE_IBMGMT_VF_PORT_PENDING, /**< It is, but the function has no GUID. */
	RTE_IBMGMT_VF_PORT_UP, /**< It has both. */
};

/** An entry of the table. */
struct rte_ibmgmt_guid_entry {
	uint64_t wanted; /**< 0 for none, or until the subnet manager has chosen. */
	uint64_t active; /**< What the port's table holds. */
	enum rte_ibmgmt_guid_origin origin; /**< Of the wanted GUID. */
	enum rte_ibmgmt_guid_state state; /**< Whether the two agree. */
	/**
	 * Why it is pending, declined or unconfirmed: 0 if a request is under way; -ENETDOWN for a
	 * port that is not active; -ENOTUNIQ if the GUID was not granted; else as the result of a
	 * MAD.
	 */
	int cause;
	uint32_t retry_ms; /**< Until this library asks again for a declined entry, or 0. */
	enum rte_ibmgmt_vf_port_state vf_state; /**< Of virtual function `index - 1`. */
	uint64_t reserved[2]; /**< For later fields. */
};

/**
 * Parse a GUID that is to be written, in a form that ibstat, ibnetdiscover, ip or sysfs prints:
 * "0x0002c90300a1b2c3", "2c90300a1b2c3", "0002:c903:00a1:b2c3" or "00:02:c9:03:00:a1:b2:c3".
 *
 * @return
 *   0, or -EINVAL. A leading zero with fewer than 16 digits is refused: a digit was lost.
 */
__rte_experimental int rte_ibmgmt_guid_parse(const char *text, uint64_t *guid,
					     struct rte_ibmgmt_error *error);

/**
 * Change what entries are to hold. It returns at once, and the service sends one request for each
 * block of eight entries.
 *
 * @return
 *   0. Or, with nothing changed: -ERANGE for an index beyond GUIDCap, -EEXIST for a GUID that
 *   another entry, port or VF of the host has, -EINVAL, or -EACCES where the kernel's table is
 *   root's.
 */
__rte_experimental int rte_ibmgmt_guid_set(struct rte_ibmgmt_port *port,
					   const struct rte_ibmgmt_guid_wish *wishes,
					   unsigned int count, struct rte_ibmgmt_error *error);

/**
 * Wait until nothing that this process wishes for is pending.
 *
 * @return
 *   0, also if some were declined; -ENETDOWN at once while the port is not active; or -ETIMEDOUT.
 */
__rte_experimental int rte_ibmgmt_guid_wait(struct rte_ibmgmt_port *port, uint32_t timeout_ms,
					    struct rte_ibmgmt_error *error);

/**
 * Read the table. From then on the port has an RTE_IBMGMT_EVENT_VF_STATE for each change of a
 * `vf_state`. If the table has aliases that this process did not wish for, the call asks the SA
 * about them, and waits up to a second for the answer.
 *
 * @return
 *   Its size, of which at most @p size entries were stored, or a negative errno.
 */
__rte_experimental int rte_ibmgmt_guid_table(struct rte_ibmgmt_port *port,
					     struct rte_ibmgmt_guid_entry *entries,
					     unsigned int size, struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_GUID_H */
