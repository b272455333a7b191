/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

#ifndef RTE_IBMGMT_COUNTERS_H
#define RTE_IBMGMT_COUNTERS_H

/**
 * @file
 * A port's hardware counters.
 *
 * The library's threads read each source when a reader asks. They also sample the counters that are
 * narrower than 64 bits by themselves, so that no wrap is missed. Values are 64 bits wide and never
 * fall, whoever clears the hardware.
 *
 * A counter that no source could read is absent from a handle. A counter whose source has failed
 * keeps its last value and is marked stale. A value whose unit is "percent" is a gauge: it may
 * fall, and has no baseline.
 */

#include <rte_ibmgmt.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A handle to a port's counters: a fixed list, most important first, with its own baselines. */
struct rte_ibmgmt_counters;

/** The description of a counter. */
struct rte_ibmgmt_counter_info {
	const char *name; /**< Its name in xstats. */
	const char *group; /**< Such as "vport". */
	const char *unit; /**< Such as "packets". */
	const char *meaning; /**< What it counts, in one sentence. */
	unsigned int width; /**< Width in bits of the narrowest form that most adapters keep. */
};

/** The origin and the condition of a counter's value. */
struct rte_ibmgmt_counter_status {
	const char *source; /**< Where the value last came from, such as "devx". */
	uint64_t age_ms; /**< Time since the value was sampled. */
	bool stale; /**< Its source fails or has stopped answering. */
	bool saturated; /**< The hardware has stopped at its maximum: the true count is higher. */
	uint8_t width; /**< Width in bits; this adapter may keep fewer than the description says. */
	uint64_t reserved[2]; /**< Reserved for future fields. */
};

/** How long a read may wait for its sources. */
enum rte_ibmgmt_freshness {
	/** Do not wait. Sources older than 100 ms are sampled for the next read. */
	RTE_IBMGMT_READ_CACHED,
	/** Wait at most 20 ms for a sample of the sources that are older than 100 ms. */
	RTE_IBMGMT_READ_RECENT,
	/** Wait at most 2 s for a new sample of every source. */
	RTE_IBMGMT_READ_NOW,
};

/**
 * Sample a port, and open a handle to the counters that could be read, which may be none.
 *
 * The values count from the hardware's zero as of the port's first sample, until
 * rte_ibmgmt_counters_reset(). If a port is opened again while its failed handle is still open, its
 * counters continue from their earlier values. Close the counter handle before its port.
 */
__rte_experimental int rte_ibmgmt_counters_open(struct rte_ibmgmt_port *port,
						struct rte_ibmgmt_counters **counters,
						struct rte_ibmgmt_error *error);

/** Close a counter handle, which may be NULL. */
__rte_experimental void rte_ibmgmt_counters_close(struct rte_ibmgmt_counters *counters);

/** Get the number of counters in a handle. */
__rte_experimental unsigned int
rte_ibmgmt_counters_count(const struct rte_ibmgmt_counters *counters);

/** Describe a counter of a handle. Returns NULL if @p index is out of range. */
__rte_experimental const struct rte_ibmgmt_counter_info *
rte_ibmgmt_counters_info(const struct rte_ibmgmt_counters *counters, unsigned int index);

/** Find a counter by its name. Returns its index, or -ENOENT. */
__rte_experimental int rte_ibmgmt_counters_find(const struct rte_ibmgmt_counters *counters,
						const char *name);

/**
 * Read @p count counters, from index @p first on.
 *
 * @return
 *   0, or -EINVAL if the range goes beyond the handle's counters.
 */
__rte_experimental int rte_ibmgmt_counters_read(struct rte_ibmgmt_counters *counters,
						enum rte_ibmgmt_freshness freshness,
						unsigned int first, unsigned int count,
						uint64_t *values);

/** Get the source, age and condition of a counter. Returns -EINVAL if @p index is out of range. */
__rte_experimental int rte_ibmgmt_counters_status(struct rte_ibmgmt_counters *counters,
						  unsigned int index,
						  struct rte_ibmgmt_counter_status *status);

/**
 * Sample as RTE_IBMGMT_READ_NOW does, and store the values as this handle's baselines. The hardware
 * and other handles are not affected.
 */
__rte_experimental void rte_ibmgmt_counters_reset(struct rte_ibmgmt_counters *counters);

#define RTE_IBMGMT_DIAGNOSTICS_PCIE (1U << 0) /**< The group "diag_pcie". */
#define RTE_IBMGMT_DIAGNOSTICS_GENERAL (1U << 1) /**< The group "diag_general". */

/**
 * Have mlx5 firmware keep these groups of diagnostic counters, or none. Counter handles that are
 * opened afterwards have them. This needs fwctl, and taints the kernel until the next boot. The
 * setting belongs to the adapter, and outlasts the process.
 *
 * @return
 *   0; -ENOTSUP without fwctl or such counters; or -EBUSY while another tool is capturing them.
 *   Only a call with no groups ends such a capture.
 */
__rte_experimental int rte_ibmgmt_diagnostics_set(struct rte_ibmgmt_port *port, unsigned int groups,
						  struct rte_ibmgmt_error *error);

#ifdef __cplusplus
}
#endif

#endif /* RTE_IBMGMT_COUNTERS_H */
