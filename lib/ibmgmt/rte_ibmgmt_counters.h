/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_COUNTERS_H
#define RTE_IBMGMT_COUNTERS_H

/**
 * @file
 * A port's hardware counters.
 *
 * Threads of the library sample each source. Values are 64 bits wide and never fall, whoever
 * clears the hardware. A counter that no source could read is absent from a counters; one whose
 * source was lost keeps its last value and is marked stale. A value whose unit is "percent" is a
 * level, not a count: it may fall, and has no baseline.
 */

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One user's counters of a port's counters: a fixed list, most important first, with baselines. */
struct rte_ibmgmt_counters;

/** An entry of the catalogue. */
struct rte_ibmgmt_counter_info {
	const char *name; /**< As in xstats. */
	const char *group; /**< Such as "vport". */
	const char *unit; /**< Such as "packets". */
	const char *meaning; /**< One sentence. */
	unsigned int width; /**< In bits, of the narrowest form that most adapters keep. */
};

/** How far a value can be trusted. */
struct rte_ibmgmt_counter_status {
	const char *source; /**< Where the value last came from, such as "devx". */
	uint64_t age_ms; /**< Since it was sampled. */
	bool stale; /**< Its source fails or has stopped answering. */
	bool saturated; /**< The hardware has stopped at its maximum: the true count is higher. */
	uint8_t width; /**< In bits: the catalogue's, unless this adapter keeps fewer. */
	uint64_t reserved[2]; /**< For later fields. */
};

/** How long a read may wait for its sources. */
enum rte_ibmgmt_freshness {
	/** Not at all. Sources older than 100 ms are sampled for the next read. */
	RTE_IBMGMT_READ_CACHED,
	/** At most 20 ms, for the sources older than 100 ms. */
	RTE_IBMGMT_READ_RECENT,
	/** At most 2 s, for a new sample of every source. */
	RTE_IBMGMT_READ_NOW,
};

/**
 * Sample a port and open a counters of the counters that could be read, which may be none. They
 * count from the hardware's zero as of the port's first sample, until rte_ibmgmt_counters_reset().
 * A handle that is opened while the port's failed one is still open counts on from that one's
 * values. Close the counters before its port.
 */
__rte_experimental int rte_ibmgmt_counters_open(struct rte_ibmgmt_port *port,
						struct rte_ibmgmt_counters **counters,
						struct rte_ibmgmt_error *error);

/** Close a counters, which may be NULL. */
__rte_experimental void rte_ibmgmt_counters_close(struct rte_ibmgmt_counters *counters);

/** How many counters a counters has. */
__rte_experimental unsigned int
rte_ibmgmt_counters_count(const struct rte_ibmgmt_counters *counters);

/** Describe a counter of a counters; NULL if @p index is beyond the count. */
__rte_experimental const struct rte_ibmgmt_counter_info *
rte_ibmgmt_counters_info(const struct rte_ibmgmt_counters *counters, unsigned int index);

/** The index of a counter in a counters, or -ENOENT. */
__rte_experimental int rte_ibmgmt_counters_find(const struct rte_ibmgmt_counters *counters,
						const char *name);

/**
 * Read @p count counters, from index @p first on.
 *
 * @return
 *   0, or -EINVAL if the range goes beyond the counters.
 */
__rte_experimental int rte_ibmgmt_counters_read(struct rte_ibmgmt_counters *counters,
						enum rte_ibmgmt_freshness freshness,
						unsigned int first, unsigned int count,
						uint64_t *values);

/** Tell the source, age and condition of a counter; -EINVAL if @p index is beyond the count. */
__rte_experimental int rte_ibmgmt_counters_status(struct rte_ibmgmt_counters *counters,
						  unsigned int index,
						  struct rte_ibmgmt_counter_status *status);

/** Sample as RTE_IBMGMT_READ_NOW does, and count from there. Hardware and other views go on. */
__rte_experimental void rte_ibmgmt_counters_reset(struct rte_ibmgmt_counters *counters);

#define RTE_IBMGMT_DIAGNOSTICS_PCIE (1U << 0) /**< The group "diag_pcie". */
#define RTE_IBMGMT_DIAGNOSTICS_GENERAL (1U << 1) /**< The group "diag_general". */

/**
 * Have mlx5 firmware keep these groups of diagnostic counters, or none. Views that are opened
 * afterwards have them. It needs fwctl, and it taints the kernel until the next boot. The setting
 * is the adapter's, and outlasts the process.
 *
 * @return
 *   0; -ENOTSUP without fwctl or such counters; -EBUSY while another tool captures them over time,
 *   which only @p groups of 0 ends.
 */
__rte_experimental int rte_ibmgmt_diagnostics_set(struct rte_ibmgmt_port *port, unsigned int groups,
						  struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_COUNTERS_H */
