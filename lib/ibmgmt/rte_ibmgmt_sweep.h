/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_SWEEP_H
#define RTE_IBMGMT_SWEEP_H

/**
 * @file
 * Sweeps of an InfiniBand fabric: its ports with errors, its slow links, the nodes that do not
 * answer and its busiest ports. A sweep sends only Gets.
 *
 * A handle remembers the topology and the traffic counters from one sweep to the next. Any thread
 * may use it, but only one at a time.
 */

#include <rte_ibmgmt_mad.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A series of sweeps from one port. */
struct rte_ibmgmt_sweep;

#define RTE_IBMGMT_SWEEP_ERRORS (1U << 0) /**< Read the error counters. */
#define RTE_IBMGMT_SWEEP_TRAFFIC (1U << 1) /**< Read the traffic counters. */
/**
 * Take the topology from the last sweep, with its slow links and its gaps. The fabric is discovered
 * all the same if there was none, or if a port's LID, GUID or state has changed.
 */
#define RTE_IBMGMT_SWEEP_KNOWN (1U << 2)

#define RTE_IBMGMT_SWEEP_DEFAULT_SMPS 4 /**< VL15 has no flow control, so they are few. */
#define RTE_IBMGMT_SWEEP_MAX_SMPS 48 /**< The rest of the port's 64 are for second attempts. */

/** What a sweep does. */
struct rte_ibmgmt_sweep_config {
	uint32_t flags; /**< RTE_IBMGMT_SWEEP_ERRORS and its siblings. */
	uint32_t smps; /**< How many SMPs are outstanding; 0 means the default. */
	uint32_t busiest; /**< How many of the busiest ports are listed; 0 means 20. */
	uint64_t reserved[4]; /**< For later fields. */
};

/** How far a sweep has come. */
struct rte_ibmgmt_sweep_status {
	uint32_t switches; /**< That answered discovery. */
	uint32_t adapters; /**< Likewise, with routers. */
	uint32_t links; /**< Between those. */
	uint32_t findings; /**< 0 until the end. */
	uint64_t requests; /**< MADs that were asked for. */
	uint64_t elapsed_us; /**< Since the start, or from start to end. */
	uint64_t reserved[4]; /**< For later fields. */
};

/** A port in the fabric. Whatever could not be learnt is 0 or empty. */
struct rte_ibmgmt_sweep_port {
	uint64_t guid; /**< The port's, which all ports of a switch share. */
	uint16_t lid; /**< Likewise. */
	uint8_t port_num; /**< 0 is a switch's own port. */
	/** Of the node. Terminated, but otherwise as its owner set it: escape it before printing.
	 */
	char description[RTE_IBMGMT_DESCRIPTION_SIZE];
};

/** What a sweep can find. More may be added. */
enum rte_ibmgmt_sweep_kind {
	RTE_IBMGMT_SWEEP_PORT_ERRORS, /**< Error counters above 0. PortXmitWait is no error. */
	RTE_IBMGMT_SWEEP_SLOW_LINK, /**< Below what both ends enable, or not active. */
	RTE_IBMGMT_SWEEP_UNANSWERED, /**< A node that could not be read, or not wholly. */
	RTE_IBMGMT_SWEEP_BUSY_PORT, /**< One of the busiest. */
};

/** One thing found. */
struct rte_ibmgmt_sweep_finding {
	enum rte_ibmgmt_sweep_kind kind; /**< Says which fields below the two ports are set. */
	struct rte_ibmgmt_sweep_port port; /**< Where. */
	struct rte_ibmgmt_sweep_port peer; /**< At the other end of its cable. */

	/** Only the errors above 0 are valid; of a busy port, only the two data counters. */
	struct rte_ibmgmt_perf counters;

	uint16_t speed; /**< Of a slow link: an rte_ibmgmt_speed. */
	uint16_t enabled_speed; /**< The best that both ends enable. */
	uint8_t lanes; /**< Of a slow link. */
	uint8_t enabled_lanes; /**< The most that both ends enable. */

	/**
	 * Why a node could not be read: a MAD's result, -ENETDOWN if no subnet manager has
	 * configured it, -EACCES if the sweeping port is a limited member and the node is no full
	 * one, -EPERM if it is outside the port's partition, -ENOTUNIQ if another node has its
	 * GUID, -EPROTO if its answer is impossible, or -EMLINK if no directed route is long
	 * enough.
	 */
	int result;
	const char *attribute; /**< The name of what it was asked for. */

	/** Whether a busy port has rates. They need the counters of an earlier traffic sweep. */
	bool has_rates;
	uint64_t xmit_bytes_per_s; /**< Since that sweep. */
	uint64_t rcv_bytes_per_s; /**< Likewise. */

	/** The lower state of a slow link's ends. Below RTE_IBMGMT_PORT_ACTIVE it carries no data.
	 */
	uint8_t state;
};

/** Make a handle. The port must stay open until it is destroyed. */
__rte_experimental int rte_ibmgmt_sweep_create(struct rte_ibmgmt_port *port,
					       struct rte_ibmgmt_sweep **sweep,
					       struct rte_ibmgmt_error *error);

/** Cancel a running sweep and free the handle, which may be NULL. */
__rte_experimental void rte_ibmgmt_sweep_destroy(struct rte_ibmgmt_sweep *sweep);

/**
 * Start a sweep, which runs on the port's MAD thread.
 *
 * @return
 *   0, -EBUSY until rte_ibmgmt_sweep_wait() has seen the last one end, or another negative errno.
 */
__rte_experimental int rte_ibmgmt_sweep_start(struct rte_ibmgmt_sweep *sweep,
					      const struct rte_ibmgmt_sweep_config *config,
					      struct rte_ibmgmt_error *error);

/**
 * Wait for a sweep to end. If it succeeded, its findings take the place of the earlier ones.
 *
 * @param timeout_ms
 *   0 only looks.
 * @param[out] status
 *   Written whether or not it has ended.
 * @return
 *   0, -EINPROGRESS, -ENOENT if none was started since the last end, or why the sweep failed. Nodes
 *   that fail to answer are findings, not failures.
 */
__rte_experimental int rte_ibmgmt_sweep_wait(struct rte_ibmgmt_sweep *sweep, uint32_t timeout_ms,
					     struct rte_ibmgmt_sweep_status *status,
					     struct rte_ibmgmt_error *error);

/**
 * Walk the findings. They are in order of kind, and then of description; busy ports have the
 * busiest first, by their rates where they have any, else by their counters.
 *
 * @return
 *   The finding, valid until rte_ibmgmt_sweep_wait() next returns 0. NULL past the last.
 */
__rte_experimental const struct rte_ibmgmt_sweep_finding *
rte_ibmgmt_sweep_finding(const struct rte_ibmgmt_sweep *sweep, unsigned int index);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_SWEEP_H */
