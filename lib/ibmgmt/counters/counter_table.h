/* SPDX-License-Identifier: BSD-3-Clause
 * Copyright(c) 2026 The ibex authors
 */

/* The one list of counters, and the sources that they come from. */

#ifndef IBMGMT_COUNTER_TABLE_H
#define IBMGMT_COUNTER_TABLE_H

#include <rte_ibmgmt_counters.h>
#include <rte_ibmgmt_mad.h>

#include "device/mlx5_layouts.h"
#include "device/port.h"

/* PortXmitData and PortRcvData count words of this size. */
#define BYTES_PER_WORD 4

/* In order of preference. A source is read only for what the earlier ones do not deliver. */
enum ibmgmt_source_id {
	SOURCE_DEVX,
	SOURCE_FWCTL,
	SOURCE_ETHTOOL,
	SOURCE_MLX4_EN, /* ethtool too, but with other names and meanings */
	SOURCE_HW_COUNTERS,
	SOURCE_SYSFS,
	SOURCE_PMA,
	SOURCE_COUNT
};

/* Where a source keeps a counter. */
struct ibmgmt_counter_key {
	const char *name; /* the source's own; NULL if it lacks the counter */
	unsigned int index; /* for the sources that deliver an array */
	uint8_t width; /* in bits, if this source has fewer than the others */
};

/* Where mlx5 firmware keeps a counter. firmware.h has the pages and the capabilities. */
struct ibmgmt_firmware_place {
	uint8_t page;
	uint8_t priority;
	uint8_t needs; /* a capability: without it the field reads 0 */
	struct field field; /* in its command's output, or in its register */
	uint16_t diagnostic_id; /* a diagnostic counter has this instead */
};

struct ibmgmt_counter {
	struct rte_ibmgmt_counter_info info;
	bool wraps; /* at its width; otherwise a fall means that somebody cleared it */
	bool in_words; /* the hardware counts units of four bytes */
	bool is_level; /* it is no count, and shown as it is */
	struct ibmgmt_counter_key keys[SOURCE_COUNT];
	struct ibmgmt_firmware_place firmware;
	struct ibmgmt_loss loss; /* has a cure if the counter counts lost packets */
};

/* Most important first, because /ethdev/xstats drops what does not fit its reply. */
extern const struct ibmgmt_counter ibmgmt_counter_table[];
extern const unsigned int ibmgmt_counter_count;

static inline unsigned int
ibmgmt_counter_width(const struct ibmgmt_counter *counter, enum ibmgmt_source_id source)
{
	return counter->keys[source].width ?: counter->info.width;
}

/* The catalogue's groups, each once; NULL past the last. */
const char *ibmgmt_counter_group(unsigned int index);

/* Whether a source could have a counter on this port. */
bool ibmgmt_counter_offered(const struct ibmgmt_counter *counter, enum ibmgmt_source_id source,
			    const struct rte_ibmgmt_port *port);

struct ibmgmt_reading {
	uint64_t raw;
	bool valid;
	bool saturated;
	bool skipped; /* the caller does not need it, so the source may leave it as it is */
};

/* A value as wide as the catalogue says. A counter that does not wrap stops at its maximum. */
static inline struct ibmgmt_reading
ibmgmt_reading_of(const struct ibmgmt_counter *counter, enum ibmgmt_source_id source, uint64_t raw)
{
	const bool is_full = raw == RTE_LEN2MASK(ibmgmt_counter_width(counter, source), uint64_t);

	return (struct ibmgmt_reading){
		.raw = raw, .valid = true, .saturated = is_full && !counter->wraps};
}

struct ibmgmt_source {
	const char *name;
	enum rte_ibmgmt_link_layer only_on; /* 0 if it serves both */
	/*
	 * Fill in `readings`, which is zeroed and parallels the catalogue. It may block. A source
	 * that fails in part returns the error, and its valid readings still count.
	 */
	int (*read)(struct rte_ibmgmt_port *port, struct ibmgmt_reading *readings,
		    struct rte_ibmgmt_error *error);
};

extern const struct ibmgmt_source ibmgmt_sources[SOURCE_COUNT];

/* How long to leave alone what has failed once more: 200 ms at first, 30 s at most. */
static inline uint64_t
ibmgmt_next_backoff(uint64_t backoff_ns)
{
	return RTE_MIN(2 * backoff_ns + 200 * NS_PER_MS, 30000 * NS_PER_MS);
}

/* Add the PerfMgt counters with a bit in `wanted`, as far as sysfs has them. RoCE ports do too. */
void ibmgmt_perf_from_sysfs(const struct rte_ibmgmt_port *port, uint32_t wanted,
			    struct rte_ibmgmt_perf *perf);

/* Read the local port without a MAD. Returns false if neither firmware nor sysfs has a counter. */
bool ibmgmt_perf_from_host(struct rte_ibmgmt_port *port, struct rte_ibmgmt_perf *perf);

#endif /* IBMGMT_COUNTER_TABLE_H */
